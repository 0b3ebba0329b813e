"""What the tests of the page share. Each script takes the command and a browser. Set SCREENSHOTS to keep pictures."""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import BrowserContext, Locator, Page, expect, sync_playwright

COMMAND, BROWSER = sys.argv[1:3]
PATIENCE_MS = 90_000
Job = Callable[[BrowserContext, Path], None]


class Server:
    """The command, serving on loopback."""

    def __init__(self, folder: Path, line: str, **environment: str) -> None:
        self.folder, self.line, self.environment, self.address = folder, line, environment, "127.0.0.1:0"
        self.start()

    def start(self) -> None:
        """Again at the same address, once it has had one."""
        arguments = [COMMAND, *self.line.split(), "--listen", self.address]
        self.process = subprocess.Popen(
            arguments, cwd=self.folder, env=os.environ | self.environment, stderr=subprocess.PIPE, text=True
        )
        assert self.process.stderr
        log = ""
        while not (found := re.search(r"listening on http://(\S+)\n", log)):
            line = self.process.stderr.readline()
            assert line, log
            log += line
        self.address, self.url = found[1], f"http://{found[1]}/"
        threading.Thread(target=sys.stderr.writelines, args=[self.process.stderr], daemon=True).start()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(folder: Path, line: str, **environment: str) -> Iterator[Server]:
    server = Server(folder, line, **environment)
    try:
        yield server
        server.process.terminate()
        assert server.process.wait() == 0
    finally:
        server.kill()


def run(folder: Path, line: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([COMMAND, *line.split()], check=False, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done


def records(path: Path) -> dict[str, dict]:
    """The current record of each document in a run file."""
    return {record["id"]: record for record in map(json.loads, path.read_text().splitlines())}


def pdf(*lines: str) -> bytes:
    """One page, with a tab between cells."""
    cells = [(row, column, cell) for row, line in enumerate(lines) for column, cell in enumerate(line.split("\t"))]
    content = "".join(f"BT /F 13 Tf {60 + 170 * x} {770 - 26 * y} Td ({cell}) Tj ET\n" for y, x, cell in cells)
    font = "<</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources {font} /Contents 4 0 R>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{own}\nendobj\n" for number, own in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()


def grey_photo() -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header, pixels = struct.pack(">IIBBBBB", 120, 80, 8, 0, 0, 0, 0), zlib.compress((b"\0" + b"\x90" * 120) * 80)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True)


def field(page: Page, name: str) -> Locator:
    return page.get_by_label(name, exact=True)


def accept_button(page: Page) -> Locator:
    return page.get_by_role("button", name=re.compile("^Accept"))


def shows(page: Page, name: str) -> None:
    """Waits until the document is on screen and can be decided on."""
    expect(page.locator(".document-bar h1")).to_have_text(name)
    expect(accept_button(page)).to_be_enabled()


def picture(page: Page, name: str) -> None:
    """Also holds that every control has a name, and that nothing is wider than the window."""
    faults = """() => [
        ...[...document.querySelectorAll("button, a, input:not([hidden]), select, textarea")]
            .filter(own => !(own.ariaLabel || own.labels?.length || own.matches("button, a") && own.textContent.trim()))
            .map(own => own.outerHTML),
        ...document.documentElement.scrollWidth > innerWidth ? ["too wide"] : [],
    ]"""
    assert page.evaluate(faults) == [], (name, page.evaluate(faults))
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(faults) == [], (name, page.evaluate(faults))
    if folder:
        page.emulate_media(color_scheme="dark")
        page.screenshot(path=Path(folder, f"{name}-phone.png"))
        page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1360, "height": 820})


def do(job: Job, context: BrowserContext) -> None:
    """No page may raise an error, or call another address."""
    faults: list[object] = []
    own = ("http://127.0.0.1:", "blob:", "file:")
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("request", lambda request: None if request.url.startswith(own) else faults.append(request))
    with tempfile.TemporaryDirectory() as folder, context:
        try:
            job(context, Path(folder))
        finally:
            assert not faults, faults


def main(*jobs: Job) -> None:
    """Runs the jobs that the command line names, or else all."""
    by_name = {job.__name__: job for job in jobs}
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        for name in sys.argv[3:] or by_name:
            do(by_name[name], browser.new_context(viewport={"width": 1360, "height": 820}))
