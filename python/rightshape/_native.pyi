from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, final

_Path: TypeAlias = str | PathLike[str]
_Source: TypeAlias = tuple[str, str] | PathLike[str]

def command(arguments: Sequence[str], parser: _Path, parser_arguments: Sequence[str]) -> int: ...
def parse_for_parent() -> int: ...
def rows(record: str) -> str: ...

@final
class Stream:
    def __iter__(self) -> Self: ...
    def __next__(self) -> str: ...
    def close(self) -> None: ...

@final
class Reader:
    def __new__(
        cls, parser: _Path, parser_arguments: Sequence[str], ocr_language: str, encoding: str | None, split: bool
    ) -> Self: ...
    def count(self, paths: Sequence[_Path]) -> int | None: ...

@final
class Task:
    @staticmethod
    def load(name: _Path) -> Task: ...
    @staticmethod
    def from_schema(name: str, schema: str) -> Task: ...
    def with_locale(self, tag: str) -> Task: ...
    def with_rule(self, name: str, rule: Callable[[str], list[tuple[str, str]]]) -> Task: ...
    def with_policy(self, max_spend: float | None, max_daily_spend: float | None, redact: bool) -> Task: ...
    def with_examples(self, reader: Reader, path: _Path) -> Task: ...
    def with_gate(self, path: _Path) -> Task: ...
    def triage(self, answer: str, reader: Reader, source: _Source | None) -> Stream: ...

@final
class Tiers:
    def __new__(
        cls,
        model: str | None,
        escalate_to: str | None,
        names_model: str | None,
        models: _Path | None,
        offline: bool,
        threads: int | None,
    ) -> Self: ...

@final
class Extractor:
    def __new__(cls, tiers: Tiers, task: Task, reader: Reader, single_reading: bool, read_whole: bool) -> Self: ...
    def run(
        self,
        sources: Sequence[_Source],
        out: _Path | None,
        duplicates: bool,
        allow_duplicates: bool,
        learn: bool,
        progress: bool,
    ) -> Stream: ...

@final
class Vocabulary:
    """A model's tokens, with the cache of masks that all schemas share."""

    def __new__(cls, tokens: Sequence[bytes | None], end_of_text: Sequence[int]) -> Self:
        """`tokens[id]` holds the token's bytes, or None for a control token."""
    @staticmethod
    def from_tokenizer_json(json: str, end_of_text: Sequence[int]) -> Vocabulary: ...
    def __len__(self) -> int: ...
    def token(self, id: int) -> bytes | None: ...

@final
class Grammar:
    def __new__(cls, schema: str, strict: bool, any_order: bool) -> Self: ...
    def unenforced(self) -> list[str]: ...
    def matcher(self, vocabulary: Vocabulary, whitespace: str, max_tokens: int | None) -> Matcher: ...

@final
class Matcher:
    """Follows one output, token by token."""

    def copy(self) -> Matcher: ...
    def fill_bitmask(self, bitmask: Any, row: int = 0) -> None:
        """Writes the tokens that may come next into a row of an int32 array: token `id` is bit `id % 32` of `id // 32`."""
    def advance(self, token: int) -> bool:
        """Takes a token, or changes nothing and returns False."""
    def roll_back(self, tokens: int) -> None: ...
    @property
    def is_complete(self) -> bool:
        """Whether the text so far is a valid instance."""
    @property
    def is_finished(self) -> bool:
        """Whether it is complete and cannot grow."""
    @property
    def was_forced_to_close(self) -> bool:
        """Whether `max_tokens` cut it short. It is then valid, but may not be what the model meant."""
