"""A JSON Schema as a token mask, for `transformers` or any other engine. It needs NumPy."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy
from numpy.typing import NDArray

from . import _native
from ._native import Matcher, Vocabulary
from .errors import MaskError

__all__ = ["Grammar", "LogitsProcessor", "Matcher", "Vocabulary", "bitmask", "vocabulary_of"]

Whitespace = Literal["flexible", "spaced", "compact"]
_vocabularies: WeakKeyDictionary[Any, dict[tuple[int, ...], Vocabulary]] = WeakKeyDictionary()


class Grammar:
    """A compiled schema: a Pydantic class, a dict or JSON text.

    Unless `strict`, a keyword that the mask cannot enforce is listed in `unenforced` and left to your validator.
    """

    def __init__(self, schema: type | Mapping[str, Any] | str, *, strict: bool = True, any_order: bool = False) -> None:
        plain = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
        self._native = _native.Grammar(plain if isinstance(plain, str) else json.dumps(plain), strict, any_order)
        self.unenforced = self._native.unenforced()

    def matcher(
        self, vocabulary: Vocabulary, *, whitespace: Whitespace = "flexible", max_tokens: int | None = None
    ) -> Matcher:
        """Starts an output. With `max_tokens`, the mask closes the value in time."""
        return self._native.matcher(vocabulary, whitespace, max_tokens)


def vocabulary_of(tokenizer: Any, end_of_text: int | Sequence[int] | None = None) -> Vocabulary:
    """That of a `transformers` tokenizer, which is built once. By default, its `eos_token_id` ends the text."""
    ends = tokenizer.eos_token_id if end_of_text is None else end_of_text
    key = (ends,) if isinstance(ends, int) else tuple(ends or ())
    known = _vocabularies.setdefault(tokenizer, {})
    if key not in known:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise MaskError("the tokenizer has no `tokenizer.json`; give its tokens' bytes to `Vocabulary`")
        known[key] = Vocabulary.from_tokenizer_json(tokenizer.backend_tokenizer.to_str(), key)
    return known[key]


def bitmask(rows: int, tokens: int) -> NDArray[numpy.int32]:
    """Room for `Matcher.fill_bitmask`, in the layout that vLLM, llguidance and XGrammar use."""
    return numpy.zeros((rows, -(-tokens // 32)), numpy.int32)


class LogitsProcessor:
    """For `model.generate(…, logits_processor=[LogitsProcessor(schema, tokenizer)])`.

    It follows batches, sampling, beam search and assisted decoding, and starts anew with each call of `generate`.
    """

    def __init__(
        self,
        schema: Grammar | type | Mapping[str, Any] | str,
        tokenizer: Any,
        *,
        whitespace: Whitespace = "spaced",
        max_tokens: int | None = None,
        end_of_text: int | Sequence[int] | None = None,
    ) -> None:
        grammar = schema if isinstance(schema, Grammar) else Grammar(schema)
        self._vocabulary = vocabulary_of(tokenizer, end_of_text)
        self._start = grammar.matcher(self._vocabulary, whitespace=whitespace, max_tokens=max_tokens)
        self._matchers: dict[int, Matcher] = {}

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        rows = input_ids.cpu().numpy()
        # Beam search reorders rows and assisted decoding steps back, so each row finds its matcher by its tokens.
        known = [self._find(row) for row in rows]
        if any(matcher is None for matcher in known):
            self._matchers, known = {}, [None] * len(rows)
        bits = bitmask(len(rows), max(scores.shape[-1], len(self._vocabulary)))
        for index, (row, matcher) in enumerate(zip(rows, known)):
            matcher = matcher or self._start
            # Only a copy keeps the mask, so that memory does not grow by one for each token.
            matcher.copy().fill_bitmask(bits, index)
            self._matchers[hash(row.tobytes())] = matcher
        barred = numpy.unpackbits(~bits.view(numpy.uint8), axis=1, count=scores.shape[-1], bitorder="little")
        return scores.masked_fill(_torch().from_numpy(barred.view(bool)).to(scores.device), float("-inf"))

    def _find(self, row: NDArray[Any]) -> Matcher | None:
        if seen := self._matchers.get(hash(row.tobytes())):
            return seen
        before = self._matchers.get(hash(row[:-1].tobytes()))
        if before is None:
            return None
        # A row that has ended is padded, and a dead beam goes on with any token: those are passed over.
        matcher = before.copy()
        matcher.advance(int(row[-1]))
        return matcher


def _torch() -> Any:
    import torch

    return torch
