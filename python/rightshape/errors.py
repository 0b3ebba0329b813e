"""What keeps a job from starting or going on. A document that fails is a record, not an exception."""

from collections.abc import Iterable

from ._record import Violation


class RightshapeError(Exception):
    """`kind` names the cause where the library knows it, such as "NotFound" or "Invalid"."""

    def __init__(self, message: str, kind: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind


class TaskError(RightshapeError):
    """The schema, task, locale, policy or examples cannot be used."""


class ModelError(RightshapeError):
    """A model cannot be found, downloaded or loaded."""


class GateError(RightshapeError):
    """The gate cannot be read or certified, or was calibrated for something else."""


class InputError(RightshapeError):
    """A source cannot be used, or a run has no record with an id."""


class RunError(RightshapeError):
    """The run file or an export cannot be opened or written."""


class DecisionError(RightshapeError):
    """A decision was refused, and nothing was saved. `violations` has what the schema or the class objects to."""

    def __init__(self, message: str, kind: str | None = None, violations: Iterable[tuple[str, str, str]] = ()) -> None:
        super().__init__(message, kind)
        self.violations = [Violation(*violation) for violation in violations]


class MaskError(RightshapeError):
    """A schema, tokenizer or token does not fit the mask."""
