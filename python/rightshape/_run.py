"""A run file: its records, the decisions on them, and its exports."""

import getpass
import json
import os
import sys
from collections.abc import Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from . import _frames, _json, _native
from ._record import Record
from ._task import Name, Schema, class_of, reader_of, task_of
from .errors import InputError, RunError

if TYPE_CHECKING:
    import pandas
    import polars

T = TypeVar("T")


class Run(Generic[T]):
    """The run file that `Extractor.run(out=…)` or the command wrote. A batch may still be writing to it.

    A run keeps its schema, but not a class's validators. With that class as `schema`, values are its instances, and no
    decision can break a validator. `by` is the name that decisions carry; by default, the user's login.
    """

    def __init__(
        self,
        path: Name,
        *,
        schema: Schema[T] | None = None,
        task: Name | None = None,
        by: str | None = None,
        offline: bool = False,
    ) -> None:
        self.path = Path(path).absolute()
        if not self.path.is_file():
            raise RunError(f"{path}: no such run file", "NotFound")
        own = None if schema is None and task is None else task_of(schema, task)
        self._native = _native.Run(self.path, reader_of({"offline": offline}), own)
        self._shape, self._by = class_of(schema), _login() if by is None else by

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __iter__(self) -> Generator[Record[T], None, None]:
        """Each document's current record, in the order in which they came."""
        with closing(self._native.records()) as stream:
            for text in stream:
                if text:
                    yield Record(text, self._shape)

    def __getitem__(self, id: str) -> Record[T]:
        try:
            return self._record(self._native.record(id))
        except InputError:
            raise KeyError(id) from None

    def __contains__(self, id: str) -> bool:
        try:
            self[id]
        except KeyError:
            return False
        return True

    def waiting(self) -> list[Record[T]]:
        """The records that have failed, and that no person has turned down."""
        return [record for record in self if not record.accepted and not record.breaks("rejected")]

    def accept(self, id: str, answer: T | Mapping[str, Any] | None = None, *, replace: bool = False) -> Record[T]:
        """Accepts a document as it was read, or with a whole `answer`. One that lacks values needs `replace`."""
        if answer is None:
            return self.correct(id, {})
        return self._record(self._native.accept(id, self._by, _json.dumps(answer), replace))

    def correct(self, id: str, changes: Mapping[str, Any]) -> Record[T]:
        """Accepts a document with some values changed. Each key is a field's name, or a pointer such as `/items/0/qty`."""
        values = [(_pointer(key), value) for key, value in changes.items()]
        return self._record(self._native.set(id, self._by, _json.dumps(values)))

    def reject(self, id: str, reason: str) -> Record[T]:
        """Turns a document down."""
        return self._record(self._native.reject(id, self._by, reason))

    def undo(self, id: str) -> Record[T]:
        """Takes back the latest decision on a document."""
        return self._record(self._native.undo(id))

    def review(self, port: int = 8080) -> None:
        """Serves the review page on this machine, until Ctrl-C or a notebook's interrupt. Port 0 takes a free one."""
        key = os.environ.get("RIGHTSHAPE_API_KEY", "").strip() or None
        with closing(self._native.serve_page(port, key, self._by)) as stream:
            try:
                for text in stream:
                    if text:
                        print(f"listening on {json.loads(text)}; stop with Ctrl-C", file=sys.stderr, flush=True)
            except KeyboardInterrupt:
                pass

    def export(
        self,
        file: Name,
        *,
        separator: Literal[",", ";", "|", "\t"] | None = None,
        decimal_comma: bool = False,
        bom: bool = False,
        row_per_document: bool = False,
        sure_fields: bool = False,
    ) -> Path:
        """Writes .csv, .xlsx, .jsonl, .sqlite or .db, by the ending. The keywords are the command's flags for CSV.

        A file that is not this run's own last export is left alone, and one beside it is written. Returns which.
        """
        if separator not in (None, ",", ";", "|", "\t"):
            raise ValueError("`separator` is `,`, `;`, `|` or a tab")
        csv = {
            "separator": ord(separator or (";" if decimal_comma else ",")),
            "decimal_comma": decimal_comma,
            "byte_order_mark": bom,
            "row_per_document": row_per_document,
            "sure_fields": sure_fields,
        }
        [name] = _texts(self._native.export(file, json.dumps(csv)))
        return Path(file).with_name(json.loads(name))

    def to_pandas(self, *, sure_fields: bool = False) -> dict[str, "pandas.DataFrame"]:
        """The frame `documents`, and one for each list, joined by `id`. The columns have the schema's types.

        A failed document has no values. With `sure_fields`, it has those that are not in doubt.
        """
        pandas = _frames.library("pandas")
        return {name: _frames.pandas_frame(pandas, columns) for name, columns in self._tables(sure_fields).items()}

    def to_polars(self, *, sure_fields: bool = False) -> dict[str, "polars.DataFrame"]:
        """As `to_pandas`. A column whose values have no one type holds them as JSON."""
        polars = _frames.library("polars")
        return {name: _frames.polars_frame(polars, columns) for name, columns in self._tables(sure_fields).items()}

    def _tables(self, sure_fields: bool) -> dict[str, Any]:
        tables = map(json.loads, _texts(self._native.tables(sure_fields)))
        return {table["name"]: table["columns"] for table in tables}

    def _record(self, stream: _native.Stream) -> Record[T]:
        [text] = _texts(stream)
        return Record(text, self._shape)


def _texts(stream: _native.Stream) -> list[str]:
    with closing(stream):
        return [text for text in stream if text]


def _pointer(key: str) -> str:
    return key if key.startswith("/") else "/" + key.replace("~", "~0").replace("/", "~1")


def _login() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):
        return "reviewer"
