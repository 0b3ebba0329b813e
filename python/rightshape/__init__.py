"""Turns documents into checked JSON, on your own machine.

    record = rightshape.extract(Path("invoice.pdf"), schema=Invoice)
    if record.accepted:
        print(record.value.total)

`rightshape.mask` offers the JSON Schema token mask alone.
"""

from ._extractor import Extractor, Options, extract, triage
from ._record import Record, Violation, rows
from .errors import GateError, InputError, MaskError, ModelError, RightshapeError, RunError, TaskError

__all__ = [
    "Extractor",
    "GateError",
    "InputError",
    "MaskError",
    "ModelError",
    "Options",
    "Record",
    "RightshapeError",
    "RunError",
    "TaskError",
    "Violation",
    "extract",
    "rows",
    "triage",
]
