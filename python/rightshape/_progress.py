"""How far a batch or a model's download has come: one line in a terminal, a bar in a notebook."""

import html
import shutil
import sys
import time
from typing import Any, Protocol

from . import _native

_BAR_CELLS = 20


class _Display(Protocol):
    pause: float
    """Seconds between two updates."""

    def show(self, text: str, share: float | None) -> None: ...
    def make_way(self) -> None: ...
    def end(self, text: str) -> None: ...


class _Terminal:
    pause = 0.2

    def __init__(self) -> None:
        self._width = 0

    def show(self, text: str, share: float | None) -> None:
        if share is not None:
            text = f"[{'#' * int(share * _BAR_CELLS):{_BAR_CELLS}}] {text}"
        # A line that wraps cannot be written over.
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(text)

    def make_way(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0

    def end(self, text: str) -> None:
        self.make_way()
        if text:
            print(text, file=sys.stderr)


class _Log:
    pause = 10.0

    def show(self, text: str, share: float | None) -> None:
        self.end(text)

    def make_way(self) -> None:
        pass

    def end(self, text: str) -> None:
        if text:
            print(text, file=sys.stderr, flush=True)


class _Notebook:
    pause = 0.5

    def __init__(self) -> None:
        self._output: Any = None

    def show(self, text: str, share: float | None) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        self._put(text, f"<progress{value}></progress> {html.escape(text)}")

    def make_way(self) -> None:
        pass

    def end(self, text: str) -> None:
        if text or self._output is not None:
            self._put(text, html.escape(text))

    def _put(self, text: str, markup: str) -> None:
        from IPython.display import display

        bundle = {"text/plain": text, "text/html": markup}
        if self._output is None:
            self._output = display(bundle, raw=True, display_id=True)
        else:
            self._output.update(bundle, raw=True)


def _display(is_wanted: bool | None) -> _Display | None:
    if is_wanted is False or sys.stderr is None:
        return None
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook()
    if sys.stderr.isatty():
        return _Terminal()
    return _Log() if is_wanted else None


class Progress:
    """With `is_wanted` None, it shows where a person looks. Unless it `counts`, it shows only a model's download."""

    def __init__(self, is_wanted: bool | None, *, counts: bool) -> None:
        self.total: int | None = None
        self._display, self._counts = _display(is_wanted), counts
        self._done = self._failed = 0
        self._started = self._shown = time.monotonic()
        self._pace: tuple[float, int] | None = None
        """When the pace was first taken, and how many documents were done by then."""

    @property
    def needs_total(self) -> bool:
        return self._display is not None and self._counts

    def count(self, *, accepted: bool) -> None:
        self._done += 1
        self._failed += not accepted
        # The model's start, and the records that a resumed run has at once, say nothing of the pace.
        if self._pace is None or time.monotonic() - self._started < 1:
            self._pace = time.monotonic(), self._done

    def update(self) -> None:
        if self._display is None or time.monotonic() - self._shown < self._display.pause:
            return
        self._shown = time.monotonic()
        if preparation := _native.preparation():
            step, done, total = preparation
            text = f"{step}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB" if total else step
            self._display.show(text, done / total if total else None)
        elif self._counts:
            self._display.show(self._tally() + self._time(), min(self._done / self.total, 1) if self.total else None)
        else:
            self._display.end("")

    def make_way(self) -> None:
        """For whatever the caller prints."""
        if self._display is not None:
            self._display.make_way()

    def close(self) -> None:
        if self._display is not None:
            self._display.end(self._tally() if self._counts and self._done else "")

    def _tally(self) -> str:
        total = "" if self.total is None else f" of {max(self.total, self._done)}"
        return f"{self._done}{total} documents, {self._failed} failed"

    def _time(self) -> str:
        now = time.monotonic()
        text = f", {_clock(now - self._started)}"
        if self._pace is None or self.total is None or not self._pace[1] < self._done < self.total:
            return text
        since, before = self._pace
        return f"{text}, {_clock((now - since) / (self._done - before) * (self.total - self._done))} left"


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
