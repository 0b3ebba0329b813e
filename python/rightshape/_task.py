"""Tasks and readers, from the arguments that name them."""

import functools
import json
import os
from collections.abc import Mapping
from typing import Any, TypeVar

from . import _native
from ._parser import PARSER, PARSER_ARGUMENTS
from ._record import faults
from .errors import TaskError

T = TypeVar("T")
Name = str | os.PathLike[str]
Schema = type[T] | Mapping[str, Any] | os.PathLike[str]
"""A Pydantic class, a JSON Schema, or the path of one."""


def task_of(schema: Any, task: Name | None, locale: str | None = None) -> _native.Task:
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


def class_of(schema: Any) -> type | None:
    return schema if isinstance(schema, type) else None


def reader_of(options: Mapping[str, Any]) -> _native.Reader:
    language, split = options.get("ocr_language", "eng"), options.get("split", False)
    ocr, offline = os.fspath(options["ocr"]) if options.get("ocr") else None, options.get("offline", False)
    return _native.Reader(PARSER, PARSER_ARGUMENTS, ocr, language, offline, options.get("encoding"), split)
