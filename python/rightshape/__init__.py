"""Turns documents into checked JSON, on your own machine.

    record = rightshape.extract(Path("invoice.pdf"), schema=Invoice)
    if record.accepted:
        print(record.value.total)

An `Extractor` takes batches and calibrates gates. A `Run` has a batch's decisions, exports and data frames.
`rightshape.mask` offers the JSON Schema token mask alone.
"""

from ._extractor import Extractor, Gate, Options
from ._record import Record, Violation, rows
from ._run import Run
from ._single import aextract, extract, triage
from ._tiers import Server
from .errors import DecisionError, GateError, InputError, MaskError, ModelError, RightshapeError, RunError, TaskError

__all__ = [
    "DecisionError",
    "Extractor",
    "Gate",
    "GateError",
    "InputError",
    "MaskError",
    "ModelError",
    "Options",
    "Record",
    "RightshapeError",
    "Run",
    "RunError",
    "Server",
    "TaskError",
    "Violation",
    "aextract",
    "extract",
    "rows",
    "triage",
]
