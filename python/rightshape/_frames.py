"""The library's tables as data frames. pandas and Polars are imported only when they are asked for."""

import datetime
import importlib
import json
from types import ModuleType
from typing import Any

_PANDAS_TYPES = {"text": "string", "integer": "Int64", "number": "float64", "boolean": "boolean", "mixed": "object"}
_POLARS_TYPES = {"text": "String", "integer": "Int64", "number": "Float64", "boolean": "Boolean"}


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"`to_{name}` needs {name}: pip install {name}", name=name) from error


def pandas_frame(pandas: ModuleType, columns: list[dict[str, Any]]) -> Any:
    def series(kind: str, values: list[Any]) -> Any:
        if kind == "date":
            # Nanoseconds end in 2262.
            return pandas.Series(_dates(values), dtype="datetime64[s]")
        return pandas.Series(values, dtype=_PANDAS_TYPES[kind])

    return pandas.DataFrame({column["name"]: series(column["kind"], column["values"]) for column in columns})


def polars_frame(polars: ModuleType, columns: list[dict[str, Any]]) -> Any:
    def series(name: str, kind: str, values: list[Any]) -> Any:
        if kind == "date":
            return polars.Series(name, _dates(values), polars.Date)
        if kind == "mixed":
            texts = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
            return polars.Series(name, texts, polars.String)
        return polars.Series(name, values, getattr(polars, _POLARS_TYPES[kind]))

    return polars.DataFrame([series(**column) for column in columns])


def _dates(values: list[str | None]) -> list[datetime.date | None]:
    return [None if value is None else datetime.date.fromisoformat(value) for value in values]
