"""One document in one call."""

import asyncio
import json
from contextlib import closing
from typing import Any, TypeVar, Unpack

from ._extractor import Extractor, Options
from ._record import Record
from ._scratch import Scratch
from ._sources import Source, input_of
from ._task import Name, Schema, class_of, reader_of, task_of
from ._tiers import Model
from .errors import TaskError

T = TypeVar("T")


def extract(
    source: Source,
    *,
    schema: Schema[T] | None = None,
    task: Name | None = None,
    model: Model | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> Record[T]:
    """The record of one document: a `Path`, bytes, an open file, or its text. For a class, `value` is an instance."""
    return _extractor(schema, task, model, options).extract(source, name=name)


async def aextract(
    source: Source,
    *,
    schema: Schema[T] | None = None,
    task: Name | None = None,
    model: Model | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> Record[T]:
    """`extract`, while the event loop goes on. Cancelling it stops the model."""
    extractor = await asyncio.to_thread(_extractor, schema, task, model, options)
    return await extractor.aextract(source, name=name)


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
    with closing(Scratch()) as scratch:
        source = None if document is None else input_of(document, None, scratch)
        with closing(task_of(schema, task, locale).triage(text, reader_of({}), source)) as stream:
            return Record(next(own for own in stream if own), class_of(schema))


def _extractor(schema: Any, task: Name | None, model: Model | None, options: Options) -> Extractor[Any]:
    if "max_spend" in options or "max_daily_spend" in options:
        raise TaskError("a spending cap would start anew with each call; give it to one `Extractor`", "Invalid")
    return Extractor(schema=schema, task=task, model=model, **options)
