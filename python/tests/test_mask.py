"""The mask alone, with a real `generate` of SmolLM2-135M."""

import unittest
from typing import Literal

import numpy
import torch
from pydantic import BaseModel, ConfigDict, Field
from rightshape import MaskError
from rightshape.mask import Grammar, LogitsProcessor, Vocabulary, bitmask, vocabulary_of
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Pet(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str = Field(max_length=12)
    kind: Literal["cat", "dog"]
    age: int = Field(ge=0, le=30)


class Generate(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.tokenizer = AutoTokenizer.from_pretrained(NAME, padding_side="left")
        cls.model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)

    def test_greedy_sampled_and_beam_outputs_are_valid(self):
        chats = [[{"role": "user", "content": text}] for text in ("My dog Rex is 4. Describe him.", "Write a poem.")]
        prompts = self.tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        processor = LogitsProcessor(Pet, self.tokenizer, max_tokens=39)
        torch.manual_seed(1)
        for way in {}, {"do_sample": True, "temperature": 1.5}, {"num_beams": 2}:
            with self.subTest(way):
                output = self.model.generate(**prompts, logits_processor=[processor], max_new_tokens=40, **way)
                texts = self.tokenizer.batch_decode(
                    output[:, prompts["input_ids"].shape[1] :], skip_special_tokens=True
                )
                pets = [Pet.model_validate_json(text) for text in texts]
                self.assertEqual(len(pets), 2)
                if not way:
                    self.assertEqual((pets[0].name, pets[0].kind), ("Rex", "dog"))

    def test_decoding_that_steps_back_gives_the_same(self):
        chat = [{"role": "user", "content": 'Like {"name": "Tom", "kind": "cat", "age": 2}, describe my dog Rex, 4.'}]
        prompt = self.tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        plain, assisted = (
            self.model.generate(
                **prompt, logits_processor=[LogitsProcessor(Pet, self.tokenizer)], max_new_tokens=40, **way
            )
            for way in ({}, {"prompt_lookup_num_tokens": 4})
        )
        self.assertEqual(plain.tolist(), assisted.tolist())

    def test_the_vocabulary_spells_as_the_tokenizer_does(self):
        text, vocabulary = "Grüße,\t世界\n", vocabulary_of(self.tokenizer)
        self.assertEqual(b"".join(map(vocabulary.token, self.tokenizer.encode(text))), text.encode())


class Bitmasks(unittest.TestCase):
    VOCABULARY = Vocabulary([b"tr", b"ue", b"7", None], [3])

    def test_a_row_is_filled_for_each_step(self):
        matcher, bits = Grammar({"type": "boolean"}).matcher(self.VOCABULARY), bitmask(3, 40)
        for row, token in enumerate([0, 1, 3]):
            matcher.fill_bitmask(bits, row)
            self.assertEqual((matcher.advance(2), matcher.advance(token)), (False, True))
        self.assertEqual((bits.tolist(), matcher.is_finished), ([[1, 0], [2, 0], [8, 0]], True))

    def test_what_does_not_fit_is_refused(self):
        matcher = Grammar({}).matcher(self.VOCABULARY)
        for bits, row in (numpy.zeros((1, 1), numpy.float32), 0), (bitmask(1, 4), 1):
            self.assertRaises(MaskError, matcher.fill_bitmask, bits, row)
        unique = {"type": "array", "uniqueItems": True}
        self.assertRaisesRegex(MaskError, "uniqueItems", Grammar, unique)
        self.assertEqual(len(Grammar(unique, strict=False).unenforced), 1)
