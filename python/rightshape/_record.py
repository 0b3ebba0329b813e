"""What happened to one document."""

import json
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from . import _native

T = TypeVar("T")


class Violation(NamedTuple):
    rule: str
    field: str
    """A JSON Pointer; empty for the answer as a whole."""
    message: str


class Record(Generic[T]):
    """`value` is the checked answer, or None unless `accepted`. `data` is the whole record, as a run file has it."""

    def __init__(self, text: str, shape: Any = None) -> None:
        self.data: dict[str, Any] = json.loads(text)
        self.id: str = self.data["id"]
        self.accepted: bool = self.data["status"] == "accepted"
        self.violations = [Violation(own["rule"], own["field"], own["message"]) for own in self.data["violations"]]
        self.candidate: Any = self.data.get("candidate")
        self.confidence: float | None = self.data.get("confidence")
        self.fields: dict[str, Any] = self.data["fields"]
        self._shape = shape
        # A reviewer, or an earlier run with other validators, may have accepted what the class refuses.
        if shape is not None and self.accepted:
            self.violations = [Violation("pydantic", *fault) for fault in faults(shape, json.dumps(self.data["value"]))]
            if self.violations:
                self.accepted, self.candidate = False, self.data["value"]
                violations = [violation._asdict() for violation in self.violations]
                self.data |= {"status": "failed", "value": None, "candidate": self.candidate, "violations": violations}

    @property
    def value(self) -> T | None:
        if self._shape is None or not self.accepted:
            return self.data["value"]
        return self._shape.model_validate_json(json.dumps(self.data["value"]))

    def breaks(self, rule: str) -> bool:
        return any(violation.rule == rule for violation in self.violations)

    def __repr__(self) -> str:
        outcome = f"value={self.data['value']!r}" if self.accepted else f"violations={self.violations!r}"
        return f"Record(id={self.id!r}, accepted={self.accepted}, {outcome})"


def faults(shape: Any, answer: str) -> list[tuple[str, str]]:
    """A class may have validators that its JSON Schema does not show."""
    from pydantic import ValidationError

    try:
        shape.model_validate_json(answer)
    except ValidationError as error:
        return [(_pointer(fault["loc"]), fault["msg"]) for fault in error.errors()]
    return []


def _pointer(steps: Iterable[int | str]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def rows(records: Iterable[Record[Any]]) -> list[dict[str, Any]]:
    """The rows of the CSV with typed values, as `pandas.DataFrame` takes them: one for each item of a list."""
    return [row for record in records for row in json.loads(_native.rows(json.dumps(record.data)))]
