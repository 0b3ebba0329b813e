"""A caller's values as JSON."""

import datetime
import decimal
import enum
import json
import uuid
from collections.abc import Mapping
from typing import Any


def dumps(value: Any) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        # Pydantic's own JSON has a Decimal as text, and "1.250" reads two ways.
        return value.model_dump(by_alias=True, round_trip=True)
    if isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if hasattr(value, "tolist"):
        # NumPy's numbers, as a data frame gives them.
        return value.tolist()
    try:
        from pydantic_core import to_jsonable_python

        return to_jsonable_python(value)
    except (ImportError, ValueError):
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON") from None
