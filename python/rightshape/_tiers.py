"""The models of an extractor."""

import functools
import math
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from . import _native
from .errors import ModelError


@dataclass(frozen=True)
class Server:
    """A model at a server that speaks OpenAI's API, such as vLLM or llama-server: a `model` or an `escalate_to`.

    Each keyword means what that key of `models.toml` does.
    """

    model: str
    base_url: str
    _: KW_ONLY
    api_key_env: str | None = None
    """The environment variable that holds its key."""
    on_site: bool | None = None
    """Whether `offline` allows it, and `redact` leaves its requests alone. By default, if it is on loopback."""
    prices: tuple[float, float] | None = None
    """US dollars for a million tokens, in and out."""
    context: int | None = None
    concurrency: int | None = None
    timeout_seconds: float | None = None

    def __post_init__(self) -> None:
        if self.prices is None:
            return
        is_pair = isinstance(self.prices, tuple) and len(self.prices) == 2
        if not is_pair or not all(0 <= price < math.inf for price in self.prices):
            raise ModelError("`prices` is a tuple of two amounts of at least 0, such as (0.5, 2)", "Invalid")


Model = str | os.PathLike[str] | Server
"""A name from `models.toml`, `ollama/NAME`, a hub id, a folder, a GGUF file, `none`, or a `Server`."""


def tiers_of(model: Model | None, options: Mapping[str, Any]) -> _native.Tiers:
    if base_url := options.get("base_url"):
        if not isinstance(model, str):
            raise ModelError("`base_url` needs the name of its `model`", "Invalid")
        model = Server(model, base_url)
    models = _models_file(options)
    names = [_plain(name) for name in (model, options.get("escalate_to"), options.get("names_model"))]
    stamp = (os.path.abspath(models), os.stat(models).st_mtime_ns) if models and os.path.exists(models) else None
    key = os.getpid(), stamp, os.environ.get("OLLAMA_HOST")
    return _latest(key, *names, models, options.get("offline", False), options.get("threads"))


def with_carried_ocr(reader: _native.Reader, model: Model | None, options: Mapping[str, Any]) -> _native.Reader:
    return reader.with_carried_ocr(None if isinstance(model, Server) else _plain(model), _models_file(options))


def forget_tiers() -> None:
    """The tiers remember a failed load, and the next extractor should try again."""
    _latest.cache_clear()


def _models_file(options: Mapping[str, Any]) -> str | None:
    return _plain(options.get("models") or os.environ.get("RIGHTSHAPE_MODELS"))


def _plain(name: Any) -> Any:
    return os.fspath(name) if isinstance(name, os.PathLike) else name or None


@functools.lru_cache(maxsize=1)
def _latest(_key: object, *arguments: Any) -> _native.Tiers:
    """The latest model stays loaded, so that `extract` in a loop loads it once."""
    return _native.Tiers(*arguments)
