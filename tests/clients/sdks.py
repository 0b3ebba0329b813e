"""The openai and instructor packages, unmodified, against the server at the URL given.

tests/it/serve/clients.rs starts that server, and scripts its first tier.
"""

import json
import sys
import unittest
from typing import Literal

import instructor
import openai
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from pydantic import BaseModel, Field

URL = sys.argv.pop(1) + "/v1"
CLIENT = openai.OpenAI(base_url=URL, api_key="sesame")
CHAT = CLIENT.chat.completions
MODEL = "rightshape"
WEATHER: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


class Pet(BaseModel):
    kind: Literal["cat", "dog"]
    name: str | None


class Person(BaseModel):
    name: str
    age: int = Field(le=120)
    pets: list[Pet]


ADA = Person(name="Ada", age=36, pets=[Pet(kind="cat", name=None)])


def ask(question: str) -> list[ChatCompletionMessageParam]:
    return [{"role": "user", "content": question}]


class OpenAI(unittest.TestCase):
    def test_models_and_the_key(self) -> None:
        self.assertIn(MODEL, [model.id for model in CLIENT.models.list()])
        self.assertRaises(openai.NotFoundError, CLIENT.models.retrieve, "other")
        self.assertRaises(openai.AuthenticationError, openai.OpenAI(base_url=URL, api_key="wrong").models.list)

    def test_parse(self) -> None:
        completion = CHAT.parse(model=MODEL, messages=ask("Ada"), response_format=Person)
        self.assertEqual((completion.choices[0].message.parsed, completion.model), (ADA, "small"))
        self.assertEqual((completion.model_extra or {})["rightshape"]["path"], "repaired")

    def test_json_object(self) -> None:
        completion = CHAT.create(model=MODEL, messages=ask("Ada"), response_format={"type": "json_object"})
        self.assertEqual(json.loads(completion.choices[0].message.content or "")["name"], "Ada")

    def test_a_failed_check_is_typed(self) -> None:
        with self.assertRaises(openai.UnprocessableEntityError) as caught:
            CHAT.parse(model=MODEL, messages=ask("Methuselah"), response_format=Person)
        self.assertEqual((caught.exception.type, caught.exception.code), ("check_failed", "out_of_range"))

    def test_a_call_and_its_result(self) -> None:
        messages = ask("Is it cold in Ghent?")
        message = CHAT.create(model=MODEL, messages=messages, tools=[WEATHER]).choices[0].message
        [call] = message.tool_calls or []
        assert call.type == "function"
        self.assertEqual((call.function.name, json.loads(call.function.arguments)), ("get_weather", {"city": "Ghent"}))
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": "9 degrees"}]  # type: ignore[list-item]
        choice = CHAT.create(model=MODEL, messages=messages, tools=[WEATHER]).choices[0]
        self.assertEqual((choice.message.content, choice.message.tool_calls), ("It is 9 degrees.", None))

    def test_streams(self) -> None:
        chunks = CHAT.create(model=MODEL, messages=ask("Hi"), stream=True)
        self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in chunks), "Hello there.")
        with CHAT.stream(model=MODEL, messages=ask("Ada"), response_format=Person) as parsed:
            self.assertEqual(parsed.get_final_completion().choices[0].message.parsed, ADA)
        with CHAT.stream(model=MODEL, messages=ask("Ghent"), tools=[WEATHER]) as called:
            [call] = called.get_final_completion().choices[0].message.tool_calls or []
            self.assertEqual(json.loads(call.function.arguments), {"city": "Ghent"})


class Instructor(unittest.TestCase):
    def test_every_mode(self) -> None:
        for mode in instructor.Mode.TOOLS, instructor.Mode.JSON_SCHEMA, instructor.Mode.JSON:
            with self.subTest(mode):
                client = instructor.from_openai(CLIENT, mode=mode)
                # The last mode sends no schema, so it is Pydantic that would turn "Cat" down.
                shape = Name if mode == instructor.Mode.JSON else Person
                answer = client.create(model=MODEL, messages=ask("Ada"), response_model=shape)
                self.assertEqual(answer.model_dump(), ADA.model_dump(include=set(shape.model_fields)))

    def test_partial_streaming(self) -> None:
        parts = instructor.from_openai(CLIENT).create_partial(model=MODEL, messages=ask("Ada"), response_model=Person)
        self.assertEqual(list(parts)[-1].model_dump(), ADA.model_dump())


class Name(BaseModel):
    name: str


if __name__ == "__main__":
    unittest.main()
