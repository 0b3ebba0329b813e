"""What a caller may give as documents, in the three forms that the library takes."""

import hashlib
import inspect
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ._scratch import Scratch
from .errors import InputError

_CHUNK = 1 << 20
_ID_DIGITS = 16


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str: ...


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Readable
"""A `Path` is a file or a folder. Bytes and an open file are a file's content. A `str` is a document's text."""
Sources = os.PathLike[str] | bytes | Readable | Iterable[Source] | Mapping[str, Source]
"""One source, several, or a mapping that names each."""


class Text(NamedTuple):
    name: str
    text: str


class Copy(NamedTuple):
    """A file's name, and where its bytes are for now."""

    name: str
    path: Path


Input = Path | Text | Copy


def inputs_of(sources: Any, scratch: Scratch) -> list[Input]:
    if isinstance(sources, str):
        raise TypeError("a `str` would be read as one text; give `Path(…)` for a folder, or a list of texts")
    if isinstance(sources, Mapping):
        return [input_of(source, str(name), scratch) for name, source in sources.items()]
    # Bytes and files can be iterated too.
    if isinstance(sources, os.PathLike | bytes | bytearray | memoryview) or hasattr(sources, "read"):
        sources = [sources]
    return [input_of(source, None, scratch) for source in sources]


def input_of(source: Any, name: str | None, scratch: Scratch) -> Input:
    if isinstance(source, str):
        return _text(source, name)
    if isinstance(source, os.PathLike):
        return _path(Path(source), name)
    if isinstance(source, bytes | bytearray | memoryview):
        return _copy([bytes(source)], name, scratch)
    if hasattr(source, "read"):
        return _copy(_chunks(source), name or _name_of(source), scratch)
    raise TypeError(f"a source is a `Path`, bytes, an open file or a document's text, not {type(source).__name__}")


def _text(text: str, name: str | None) -> Text:
    if "\n" not in text and os.path.exists(text):
        raise InputError(
            f"a `str` is a document's text, but {text!r} names a file or folder; pass `Path({text!r})` to read that",
            "Invalid",
        )
    return Text(hashlib.sha256(text.encode()).hexdigest()[:_ID_DIGITS] if name is None else name, text)


def _path(path: Path, name: str | None) -> Path | Copy:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder", "NotFound")
    if name is None:
        return path
    if not path.is_file():
        raise InputError(f"{path}: only a file can be given a name", "Invalid")
    return Copy(name, path)


def _copy(chunks: Iterable[bytes], name: str | None, scratch: Scratch) -> Copy:
    """It goes to disk, so that a batch need not fit in memory."""
    ending = re.search(r"\.[A-Za-z0-9]{1,8}\Z", name or "")
    path, digest = scratch.new_file(ending[0] if ending else ""), hashlib.sha256()
    with path.open("wb") as copy:
        for chunk in chunks:
            copy.write(chunk)
            digest.update(chunk)
    return Copy(name or digest.hexdigest()[:_ID_DIGITS], path)


def _chunks(file: Any) -> Iterable[bytes]:
    if inspect.iscoroutinefunction(file.read):
        raise TypeError("this file is read asynchronously; give `await file.read()`")
    try:
        chunk = file.read(_CHUNK)
        if isinstance(chunk, str):
            text = chunk + file.read(-1)
            # The mark outranks an encoding that the text declares, which it no longer has.
            yield text.encode("ascii") if text.isascii() else text.removeprefix("\ufeff").encode("utf-8-sig")
            return
    except UnicodeDecodeError as error:
        raise InputError('the file is open as text, but holds none; open it with "rb"', "Invalid") from error
    while chunk:
        yield chunk
        chunk = file.read(_CHUNK)


def _name_of(file: Any) -> str | None:
    """An upload's `name` may be that of its form field, and a pipe's is a number or `<stdin>`."""
    name = getattr(file, "filename", None) or getattr(file, "name", None)
    if not isinstance(name, str | os.PathLike) or str(name).startswith("<"):
        return None
    return os.fsencode(Path(name).name).decode(errors="backslashreplace")
