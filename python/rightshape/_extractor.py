"""A task on a model: single documents, batches and calibration."""

import functools
import json
import os
import pickle
import uuid
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar, Unpack

from . import _json, _native
from ._progress import Progress
from ._record import Record
from ._scratch import Scratch
from ._sources import Copy, Input, Source, Sources, Text, input_of, inputs_of
from ._steps import Steps, result, result_async, results, results_async
from ._task import Name, Schema, class_of, reader_of, task_of
from ._tiers import Model, forget_tiers, tiers_of, with_carried_ocr
from .errors import GateError, InputError, ModelError

T = TypeVar("T")


class Options(TypedDict, total=False):
    """Each means what the command's flag of that name does."""

    base_url: str
    escalate_to: Model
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
    ocr: Name
    ocr_language: str
    encoding: str
    split: bool


class Gate(NamedTuple):
    """With probability `assurance`, at most `max_error` of the documents that it accepts have a wrong field or row."""

    path: Path
    """For the option `gate`."""
    threshold: float
    max_error: float
    assurance: float
    documents: int
    """The labelled documents that it was calibrated on. It accepts `accepted` of them, of which `wrong` are wrong."""
    accepted: int
    wrong: int


class Extractor(Generic[T]):
    """A task on a model, for any number of documents.

    Threads, tasks and processes may share it. Each process loads the model anew, and all count against one `max_spend`.
    """

    def __init__(
        self,
        *,
        schema: Schema[T] | None = None,
        task: Name | None = None,
        model: Model | None = None,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}; use {', '.join(Options.__annotations__)}")
        self._set_up(schema, task, model, options, None, uuid.uuid4().hex)

    def _set_up(
        self, schema: Any, task: Name | None, model: Model | None, options: Options, ledger: Path | None, token: str
    ) -> None:
        """`token` keeps apart the copies of two extractors that have the same arguments."""
        self._model, self._options, self._shape = model, options, class_of(schema)
        self._reader = with_carried_ocr(reader_of(options), model, options)
        own = task_of(schema, task, options.get("locale"))
        own = own.with_policy(options.get("max_spend"), options.get("max_daily_spend"), options.get("redact", False))
        if examples := options.get("examples"):
            own = own.with_examples(self._reader, examples)
        if gate := options.get("gate"):
            own = own.with_gate(gate)
        if ledger is None and own.caps_spending:
            scratch = Scratch()
            ledger = scratch.new_file()
            weakref.finalize(self, scratch.close)
        self._task, self._ledger = own, ledger
        self._arguments = schema, task, model, options, ledger, token
        self._natives: dict[int, _native.Extractor] = {}
        self._in_this_process()

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy_of, (pickle.dumps(self._arguments),)

    def extract(self, source: Source, *, name: str | None = None) -> Record[T]:
        """The record of one document. `name` is its id, and tells the format where the bytes do not."""
        return result(self._one(source, name))

    async def aextract(self, source: Source, *, name: str | None = None) -> Record[T]:
        """`extract`, while the event loop goes on. Cancelling it stops the model."""
        return await result_async(self._one(source, name))

    def run(
        self,
        sources: Sources,
        *,
        out: Name | None = None,
        duplicates: bool = False,
        allow_duplicates: bool = False,
        learn: bool = True,
        progress: bool | None = None,
    ) -> Generator[Record[T], None, None]:
        """Yields the records of paths, then those of bytes and open files, then those of texts. A mapping gives ids.

        With `out`, records are kept in that run file, and another call does only what is left. Progress is shown on a
        terminal and in a notebook, unless `progress` says otherwise.
        """
        return results(self._many(sources, out, duplicates, allow_duplicates, learn, progress))

    def arun(
        self,
        sources: Sources,
        *,
        out: Name | None = None,
        duplicates: bool = False,
        allow_duplicates: bool = False,
        learn: bool = True,
        progress: bool | None = None,
    ) -> AsyncGenerator[Record[T], None]:
        """`run`, for `async for`. Cancelling it stops the batch; `out` keeps what is done."""
        return results_async(self._many(sources, out, duplicates, allow_duplicates, learn, progress))

    def calibrate(
        self,
        labelled: Name | Iterable[Mapping[str, Any]],
        *,
        max_error: float,
        out: Name,
        records: Name | None = None,
        cross_fit: bool = True,
        progress: bool | None = None,
    ) -> Gate:
        """Writes a gate to `out` that bounds the share of wrong documents among those that it accepts.

        `labelled` is a file of rows with `text` and `expected`, or those rows. `records` is a run file that keeps the
        answers, so that another `max_error` calls no model. Without `cross_fit`, the examples are not counted.
        """
        if records is not None and Path(records).resolve() == Path(out).resolve():
            raise GateError("`records` and `out` must be two files", "Invalid")
        with closing(Scratch()) as scratch, closing(Progress(progress, counts=True)) as shown:
            if not isinstance(labelled, str | os.PathLike):
                rows, labelled = labelled, scratch.new_file(".jsonl")
                labelled.write_text("".join(_json.dumps(row) + "\n" for row in rows))
            file = labelled
            texts = self._texts(lambda native: native.calibrate(file, max_error, out, records, cross_fit), shown)
            for message in map(json.loads, results(texts)):
                shown.total = message.get("total", shown.total)
                if "accepted" in message:
                    shown.count(accepted=message["accepted"])
        return Gate(Path(out), *(message["gate"][name] for name in Gate._fields[1:]))

    def _in_this_process(self) -> _native.Extractor:
        """A forked child has none of the threads of its parent's models, so it gets its own."""
        if os.getpid() not in self._natives:
            tiers, options = tiers_of(self._model, self._options), self._options
            readings = options.get("single_reading", False), options.get("read_whole", False)
            self._natives = {os.getpid(): _native.Extractor(tiers, self._task, self._reader, *readings, self._ledger)}
        return self._natives[os.getpid()]

    def _one(self, source: Source, name: str | None) -> Steps[Record[T]]:
        with closing(Scratch()) as scratch, closing(Progress(None, counts=False)) as shown:
            own = input_of(source, name, scratch)
            label = own if isinstance(own, Path) else own.name
            several = InputError(f"{label} does not hold exactly one document; use `Extractor.run`", "Invalid")
            if (self._count([own]) or 0) > 1:
                raise several
            only = None
            with closing(self._texts(lambda native: native.run([own], None, False, False, False), shown)) as texts:
                for text in texts:
                    if text and only:
                        raise several
                    only = only or text
                    yield None
        if not only:
            raise several
        yield Record(only, self._shape)

    def _many(
        self,
        sources: Sources,
        out: Name | None,
        duplicates: bool,
        allow_duplicates: bool,
        learn: bool,
        progress: bool | None,
    ) -> Steps[Record[T]]:
        if duplicates and allow_duplicates:
            raise TypeError("`duplicates` refuses repeats and `allow_duplicates` accepts them; give one")
        with closing(Scratch()) as scratch, closing(Progress(progress, counts=True)) as shown:
            inputs = inputs_of(sources, scratch)
            if shown.needs_total:
                shown.total = self._count(inputs)
            texts = self._texts(lambda native: native.run(inputs, out, duplicates, allow_duplicates, learn), shown)
            with closing(texts):
                for text in texts:
                    record: Record[T] | None = None
                    if text:
                        record = Record(text, self._shape)
                        shown.count(accepted=record.accepted)
                        shown.make_way()
                    yield record

    def _texts(self, start: Callable[[_native.Extractor], _native.Stream], shown: Progress) -> Steps[str]:
        try:
            with closing(start(self._in_this_process())) as stream:
                for text in stream:
                    yield text or None
                    shown.update()
        except ModelError:
            forget_tiers()
            raise

    def _count(self, inputs: list[Input]) -> int | None:
        paths = [own.path if isinstance(own, Copy) else own for own in inputs if not isinstance(own, Text)]
        files = self._reader.count(paths)
        return None if files is None else files + len(inputs) - len(paths)


@functools.lru_cache(maxsize=1)
def _copy_of(arguments: bytes) -> Extractor[Any]:
    """A pool sends its extractor along with each piece of work, and examples take a while to learn."""
    copy = Extractor.__new__(Extractor)
    copy._set_up(*pickle.loads(arguments))
    return copy
