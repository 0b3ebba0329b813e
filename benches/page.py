"""How quick the page is with many documents, and with a long table.

    PYTHONPATH=tests/clients target/clients/bin/python benches/page.py target/release/rightshape /usr/bin/chromium

Each step's figures are CPU seconds of the page's own thread, and of the server. Linux only.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from browser import Server, accept_button, button, field, main, run, serving
from playwright.sync_api import BrowserContext, Page, expect
from review import write_schema, write_statement

DOCUMENTS = 100_000
ROWS = 2_000


class Meter:
    def __init__(self, page: Page, server: Server) -> None:
        self.server, self.session = server, page.context.new_cdp_session(page)
        self.session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def used(self) -> tuple[float, float, float]:
        metrics = {own["name"]: own["value"] for own in self.session.send("Performance.getMetrics")["metrics"]}
        ticks = Path(f"/proc/{self.server.process.pid}/stat").read_text().rsplit(")")[-1].split()[11:13]
        return metrics["TaskDuration"], sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), time.monotonic()

    @contextmanager
    def step(self, name: str, times: int = 1) -> Iterator[None]:
        before = self.used()
        yield
        page, server, wall = ((after - own) / times for after, own in zip(self.used(), before))
        print(f"{name:32} page {page:6.3f} s   server {server:6.3f} s   wall {wall:6.2f} s", flush=True)


def many_documents(context: BrowserContext, folder: Path) -> None:
    """One real record, repeated with other values."""
    write_schema(folder, vendor={"type": "string"}, total={"type": "number"})
    (folder / "inbox/a.txt").write_text("Vendor: Pell Ltd\nTotal: 5.00\n")
    record = json.loads(run(folder, "extract --schema schema.json --model none inbox").stdout)
    with (folder / "run.jsonl").open("w") as lines:
        for number in range(DOCUMENTS):
            value = {"vendor": f"Firm {number * 7919 % DOCUMENTS}", "total": number * 31 % 9973 + 0.25}
            own = {"id": f"d{number}", "document_hash": f"{number:064x}", "value": value}
            print(json.dumps(record | own), file=lines)

    with serving(folder, "review run.jsonl --schema schema.json") as server:
        page = context.new_page()
        page.goto(f"{server.url}#project=none")
        meter, first = Meter(page, server), page.locator("tbody th").first
        with meter.step("open the results"):
            page.goto(f"{server.url}#project=run.jsonl")
            expect(first).to_have_text("d0")
        with meter.step("turn a page"):
            button(page, "Next page").click()
            expect(first).to_have_text("d100")
        with meter.step("sort by a field"):
            button(page, "Total").click()
            expect(page.locator("tbody th").nth(1)).to_have_text("d9973")
        with meter.step("search every value"):
            page.get_by_role("searchbox").fill("firm 99999")
            expect(page.locator("tbody th")).to_have_count(1)


def long_table(context: BrowserContext, folder: Path) -> None:
    write_statement(folder, ROWS)
    with serving(folder, "review run.jsonl inbox") as server:
        page = context.new_page()
        page.goto(f"{server.url}#project=run.jsonl&document=inbox/june.txt")
        meter = Meter(page, server)
        with meter.step("list the document's tables"):
            button(page, "Take from the document").click()
            expect(field(page, "Use of Tag")).to_be_visible()
        with meter.step("take and check the rows"), page.expect_response("**/review/check*"):
            button(page, f"Take {ROWS:,} rows").click()
        with meter.step("scroll to the last row"):
            page.locator(".grid").evaluate("own => own.scrollTop = own.scrollHeight")
            page.locator(f"[aria-label='Party, row {ROWS}']").click()
        with meter.step("type a letter", times=20):
            page.keyboard.type("abcdefghijklmnopqrst")
        expect(accept_button(page)).to_have_text("Accept anyway")
        with meter.step("check and accept"):
            accept_button(page).click()
            page.locator(".results").wait_for()
        with meter.step("open the document"):
            page.goto(f"{server.url}#project=run.jsonl&document=inbox/june.txt")
            page.locator("[aria-label='Party, row 1']").wait_for()


if __name__ == "__main__":
    main(many_documents, long_table)
