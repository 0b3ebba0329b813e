"""Work is written once, as a generator of steps, and driven here by a caller who blocks or by one who awaits."""

import asyncio
import contextvars
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from typing import Any, TypeVar

R = TypeVar("R")
Steps = Generator[R | None, None, None]
"""Yields results, and None for each tick that brought none. Closing it stops the work."""

_END: Any = object()


def results(steps: Steps[R]) -> Generator[R, None, None]:
    with closing(steps):
        for step in steps:
            if step is not None:
                yield step


async def results_async(steps: Steps[R]) -> AsyncGenerator[R, None]:
    # A thread of its own keeps the steps in order, and leaves the loop's few threads to others.
    loop, thread, context = asyncio.get_running_loop(), ThreadPoolExecutor(1), contextvars.copy_context()

    def advance() -> R | None:
        return context.run(lambda: next(steps, _END))

    try:
        while (step := await loop.run_in_executor(thread, advance)) is not _END:
            if step is not None:
                yield step
    finally:
        # Whoever cancels may go straight on with the same run, so this waits until that is free.
        closed = loop.run_in_executor(thread, context.run, steps.close)
        thread.shutdown(wait=False)
        await asyncio.shield(closed)


def result(steps: Steps[R]) -> R:
    [only] = results(steps)
    return only


async def result_async(steps: Steps[R]) -> R:
    async with aclosing(results_async(steps)) as every:
        [only] = [own async for own in every]
    return only
