"""What keeps a job from starting or going on. A document that fails is a record, not an exception."""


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
    """The gate cannot be read, or was calibrated for something else."""


class InputError(RightshapeError):
    """A path does not exist, or does not hold the one document that was asked for."""


class RunError(RightshapeError):
    """The run file cannot be opened or written."""


class MaskError(RightshapeError):
    """A schema, tokenizer or token does not fit the mask."""
