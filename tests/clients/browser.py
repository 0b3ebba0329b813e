"""What the tests of both pages share. Set SCREENSHOTS to a folder to keep pictures."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright


def picture(page: Page, name: str) -> None:
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, name))


@contextmanager
def opened(url: str, browser: str) -> Iterator[Page]:
    """The page at `url`, which must raise no error and ask no other address for anything."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_context().new_page()
        faults: list[object] = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: None if request.url.startswith((url, "file:")) else faults.append(request))
        page.goto(url)
        try:
            yield page
        finally:
            assert not faults, faults
