"""Extraction of one document or of a batch, and the check of an answer from elsewhere."""

import functools
import json
import os
import sys
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from . import _native
from ._parser import PARSER, PARSER_ARGUMENTS
from ._record import Record, faults
from .errors import InputError, ModelError, TaskError

T = TypeVar("T")
Name = str | os.PathLike[str]
Source = str | os.PathLike[str]
"""A `Path` is a file or a folder. A `str` is a document's text."""
Schema = type[T] | Mapping[str, Any] | os.PathLike[str]
"""A Pydantic class, a JSON Schema, or the path of one."""


class Options(TypedDict, total=False):
    """Each means what the command's flag of that name does."""

    escalate_to: str
    models: Name
    examples: Name
    gate: Name
    locale: str
    single_reading: bool
    read_whole: bool
    offline: bool
    threads: int
    max_spend: float
    max_daily_spend: float
    redact: bool
    names_model: Name
    ocr_language: str
    encoding: str
    split: bool


class Extractor(Generic[T]):
    """A task on a model, for any number of documents. Threads may share it."""

    def __init__(
        self,
        *,
        schema: Schema[T] | None = None,
        task: Name | None = None,
        model: Name | None = None,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}; use {', '.join(Options.__annotations__)}")
        self._shape = schema if isinstance(schema, type) else None
        self._reader = _reader(options)
        own = _task(schema, task, options.get("locale"))
        own = own.with_policy(options.get("max_spend"), options.get("max_daily_spend"), options.get("redact", False))
        if examples := options.get("examples"):
            own = own.with_examples(self._reader, examples)
        if gate := options.get("gate"):
            own = own.with_gate(gate)
        models = _text(options.get("models") or os.environ.get("RIGHTSHAPE_MODELS"))
        names = [_text(name) for name in (model, options.get("escalate_to"), options.get("names_model"))]
        tiers = _tiers(*names, models, options.get("offline", False), options.get("threads"), _stamp(models))
        single_reading, read_whole = options.get("single_reading", False), options.get("read_whole", False)
        self._native = _native.Extractor(tiers, own, self._reader, single_reading, read_whole)

    def extract(self, source: Source) -> Record[T]:
        """The record of one document."""
        several = InputError(f"{source} does not hold exactly one document; use `Extractor.run`", "Invalid")
        if isinstance(source, os.PathLike) and (self._reader.count([source]) or 0) > 1:
            raise several
        records = list(self._records([_source(source)], None, False, False, False, True))
        if len(records) != 1:
            raise several
        return records[0]

    def run(
        self,
        sources: os.PathLike[str] | Iterable[Source] | Mapping[str, str],
        *,
        out: Name | None = None,
        duplicates: bool = False,
        allow_duplicates: bool = False,
        learn: bool = True,
        progress: bool | None = None,
    ) -> Generator[Record[T], None, None]:
        """Yields the records of files and folders, then those of texts. A mapping gives texts their ids.

        With `out`, records are kept in that run file, and another call does only what is left. Progress is shown on a
        terminal and in a notebook, unless `progress` says otherwise.
        """
        if isinstance(sources, str):
            raise TypeError("a `str` would be read as one text; give `Path(…)` for a folder, or a list of texts")
        if duplicates and allow_duplicates:
            raise TypeError("`duplicates` refuses repeats and `allow_duplicates` accepts them; give one")
        if isinstance(sources, Mapping):
            inputs: list[Any] = [(str(name), text) for name, text in sources.items()]
        else:
            inputs = [_source(source) for source in ([sources] if isinstance(sources, os.PathLike) else sources)]
        if progress is None:
            progress = sys.stderr.isatty() or "ipykernel" in sys.modules
        paths = [source for source in inputs if isinstance(source, os.PathLike)]
        files = self._reader.count(paths) if progress else None
        total = "" if files is None else f" of {files + len(inputs) - len(paths)}"
        done = failed = 0
        with closing(self._records(inputs, out, duplicates, allow_duplicates, learn, progress)) as records:
            for record in records:
                done, failed = done + 1, failed + (not record.accepted)
                if progress:
                    print(f"\r{done}{total} documents, {failed} failed", end="", file=sys.stderr, flush=True)
                yield record
        if progress and done:
            print(file=sys.stderr)

    def _records(
        self, inputs: list[Any], out: Name | None, duplicates: bool, allow_duplicates: bool, learn: bool, progress: bool
    ) -> Generator[Record[T], None, None]:
        try:
            with closing(self._native.run(inputs, out, duplicates, allow_duplicates, learn, progress)) as stream:
                for text in stream:
                    yield Record[T](text, self._shape)
        except ModelError:
            # The tiers remember a failed load, and the next extractor should try again.
            _tiers.cache_clear()
            raise


def extract(
    source: Source,
    *,
    schema: Schema[T] | None = None,
    task: Name | None = None,
    model: Name | None = None,
    **options: Unpack[Options],
) -> Record[T]:
    """The record of one document: a `Path`, or its text. For a Pydantic class, `value` is an instance."""
    if "max_spend" in options or "max_daily_spend" in options:
        raise TaskError("a spending cap would start anew with each call; give it to one `Extractor`", "Invalid")
    return Extractor[T](schema=schema, task=task, model=model, **options).extract(source)


def triage(
    answer: Any,
    *,
    schema: Schema[T] | None = None,
    task: Name | None = None,
    document: Source | None = None,
    locale: str | None = None,
) -> Record[T]:
    """Repairs and checks another model's text, or its parsed JSON. Values must stand in `document`, if that is given."""
    text = answer if isinstance(answer, str) else json.dumps(answer)
    source = None if document is None else _source(document)
    with closing(_task(schema, task, locale).triage(text, _reader({}), source)) as stream:
        return Record(next(stream), schema if isinstance(schema, type) else None)


def _source(source: Source) -> Any:
    if isinstance(source, str):
        # Only here, since a parser's process imports this module for each file.
        import hashlib

        return hashlib.sha256(source.encode()).hexdigest()[:16], source
    if not isinstance(source, os.PathLike):
        raise TypeError(f"a source is a `Path` or a document's text, not {type(source).__name__}")
    if not os.path.exists(source):
        raise InputError(f"{source}: no such file or folder", "NotFound")
    return source


def _reader(options: Options) -> _native.Reader:
    language, split = options.get("ocr_language", "eng"), options.get("split", False)
    return _native.Reader(PARSER, PARSER_ARGUMENTS, language, options.get("encoding"), split)


def _task(schema: Any, task: Name | None, locale: str | None) -> _native.Task:
    if (schema is None) == (task is None):
        raise TaskError("give either `schema` or `task`", "Invalid")
    if task is not None or isinstance(schema, str | os.PathLike):
        own = _native.Task.load(task or schema)
    elif isinstance(schema, Mapping):
        own = _native.Task.from_schema(str(schema.get("title", "schema")), json.dumps(dict(schema)))
    elif hasattr(schema, "model_json_schema"):
        own = _native.Task.from_schema(schema.__name__, json.dumps(schema.model_json_schema()))
        own = own.with_rule("pydantic", functools.partial(faults, schema))
    else:
        raise TaskError("`schema` is a Pydantic class, a JSON Schema as a dict, or the path of one", "Invalid")
    return own if locale is None else own.with_locale(locale)


def _text(name: Name | None) -> str | None:
    return os.fspath(name) if name else None


def _stamp(path: Name | None) -> tuple[str, int] | None:
    return (os.path.abspath(path), os.stat(path).st_mtime_ns) if path and os.path.exists(path) else None


@functools.lru_cache(maxsize=1)
def _tiers(*arguments: Any) -> _native.Tiers:
    """The latest model stays loaded, so that `extract` in a loop loads it once. The last argument is only a key."""
    return _native.Tiers(*arguments[:-1])
