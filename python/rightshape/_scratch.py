"""Private files that last as long as their owner."""

import os
import shutil
import tempfile
from pathlib import Path


class Scratch:
    """A folder, which is made on first use. A forked child leaves it to its parent."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._files = 0
        self._process = os.getpid()

    def new_file(self, ending: str = "") -> Path:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="rightshape-"))
        self._files += 1
        file = self._folder / f"{self._files}{ending}"
        file.touch()
        return file

    def close(self) -> None:
        if self._folder is not None and self._process == os.getpid():
            shutil.rmtree(self._folder, ignore_errors=True)
