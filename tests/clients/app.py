"""Whole jobs on the page of `rightshape app` and of `rightshape serve`."""

import csv
import json
import re
import threading
import urllib.error
import urllib.request
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from browser import accept_button, button, field, main, pdf, picture, records, run, serving, shows
from playwright.sync_api import BrowserContext, Page, expect

GRAMMARS = Path(__file__).parents[2] / "grammars"
DROP = """texts => {
    const dataTransfer = new DataTransfer();
    texts.forEach(text => dataTransfer.items.add(new File([text], "a.txt")));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
FIRMS = ["Pell Dairy", "Ossel Tools", "Quillby Paper", "Fenland Mutual", "Harrow Freight", "Tansy Foods"]


def policy(number: int, caption: str = "Premium:") -> bytes:
    return pdf(
        "Certificate of motor insurance",
        f"Policy no: MP-{4100 + number}",
        f"Insured: {FIRMS[number % len(FIRMS)]} Ltd",
        f"Starts: {13 + number} March 2031",
        "",
        "Vehicle\tSeats\tValue",
        f"Panel van\t3\t{18 + number},500.00",
        f"Minibus\t16\t{41 + number},250.00",
        "",
        f"{caption} {900 + 35 * number}.50",
        f"Excess: {150 + number}.00",
    )


def start_project(page: Page, url: str, name: str, kind: str) -> None:
    page.goto(url)
    page.get_by_role("link", name="New project").click()
    field(page, "Project name").fill(name)
    page.get_by_role("radio", name=kind).check()


def download(page: Page, name: str, path: Path) -> Path:
    button(page, "Download").click()
    with page.expect_download() as coming:
        button(page, name).click()
    coming.value.save_as(path)
    return path


def from_a_sample_to_a_spreadsheet(context: BrowserContext, folder: Path) -> None:
    (folder / "pile/late").mkdir(parents=True)
    (folder / "first.pdf").write_bytes(policy(0))
    for number in 1, 2:
        (folder / f"pile/p{number}.pdf").write_bytes(policy(number))
    # These call the premium by a word that the task does not have.
    for number in 3, 4, 5:
        (folder / f"pile/late/p{number}.pdf").write_bytes(policy(number, "Payable yearly:"))
    (folder / "pile/.DS_Store").write_text("clutter")

    with serving(folder, "app projects --model none --by clerk") as server:
        page = context.new_page()
        page.goto(server.url)
        expect(page.get_by_role("heading", level=1)).to_contain_text("From a pile of files")
        picture(page, "welcome")
        start_project(page, server.url, "Policies", "Your own fields")
        page.locator("input[type=file]").set_input_files(folder / "first.pdf")
        for name in "Policy no", "Insured", "Starts", "Premium", "Rows":
            button(page, f"Add {name}").click()
        expect(field(page, "Insured in the sample")).to_have_text("Pell Dairy Ltd")
        expect(field(page, "Rows in the sample")).to_have_text("2 rows")
        expect(field(page, "Kind of Starts")).to_have_value("date")
        expect(page.locator(".sheet.drawn")).to_have_count(1)
        picture(page, "setup")
        button(page, "Add a field").click()
        field(page, "Field name").last.fill("Excess")
        field(page, "Kind of Excess").select_option("number")
        expect(field(page, "Excess in the sample")).to_have_text("150")
        button(page, "Create the project").click()

        expect(page.get_by_role("link", name="first.pdf")).to_be_visible()
        page.locator("input[webkitdirectory]").set_input_files(folder / "pile")
        expect(page.get_by_role("link", name="All 6")).to_be_visible()
        expect(page.locator("td.doubt")).to_have_count(3)
        page.locator("input[multiple]").set_input_files(folder / "first.pdf")
        expect(page.locator(".toast")).to_have_text("1 file was in this project already.")
        picture(page, "results")
        for order in "ascending", "descending":
            button(page, "Starts").click()
            expect(page.locator(f"th[aria-sort={order}]")).to_have_text("Starts")
        expect(page.locator("tbody th").first).to_have_text("pile/late/p5.pdf")
        page.get_by_role("searchbox").fill("quillby")
        expect(page.locator("tbody th")).to_have_text(["pile/p2.pdf"])

        # A file that had come in when the server was killed, and a draft, outlast that.
        button(page, "Check 3 documents").click()
        expect(field(page, "Premium")).to_be_focused()
        name = page.locator(".document-bar h1").inner_text()
        premium = f"{900 + 35 * int(name[-5])}.50"
        server.kill()
        field(page, "Premium").fill(premium)
        expect(page.locator(".banner")).to_contain_text("not answering")
        (folder / "projects/Policies/documents/p6.pdf").write_bytes(policy(6))
        server.start()
        expect(page.locator(".banner")).to_have_count(0)
        page.reload()
        shows(page, name)
        expect(field(page, "Premium")).to_have_value(premium)
        accept_button(page).click()
        expect(page.locator(".last")).to_contain_text(f"Accepted {name}")

        # The correction shows in the two that are like it.
        page.get_by_role("navigation", name="Project").get_by_role("link").click()
        expect(page.get_by_role("link", name="All 7")).to_be_visible()
        for number in 3, 4, 5:
            expect(page.locator("tr", has_text=f"p{number}.pdf")).to_contain_text(f"{900 + 35 * number:,}.50")

        with zipfile.ZipFile(download(page, "Excel workbook", folder / "out.xlsx")) as book:
            assert b"MP-4106" in b"".join(book.read(own) for own in book.namelist())
        rows = list(csv.DictReader(download(page, "CSV", folder / "out.csv").open(encoding="utf-8-sig")))
        assert (len(rows), {row["premium"] for row in rows if row["id"] == name}) == (14, {premium[:-1]}), rows

        # Another set of fields is read from every file, and keeps the decision.
        page.get_by_role("link", name="Fields").click()
        expect(field(page, "Insured in the sample")).to_have_text("Pell Dairy Ltd")
        button(page, "Remove Excess").click()
        button(page, "Save, and read again").click()
        expect(page.get_by_role("columnheader", name="Premium")).to_be_visible()
        expect(page.get_by_role("columnheader", name="Excess")).to_have_count(0)
        expect(page.locator("tr", has_text=name)).to_contain_text("Corrected")
        page.get_by_role("link", name="rightshape: start").click()
        expect(page.locator(".card")).to_contain_text("7 documents")
        picture(page, "projects")

    record = json.loads(run(folder, "extract --task projects/Policies --model none first.pdf").stdout)
    assert (record["status"], record["value"]["premium"]) == ("accepted", 900.5), record


def with_the_smallest_model(context: BrowserContext, folder: Path) -> None:
    with serving(folder, "app projects --model smollm2-135m --threads 1") as server:
        page = context.new_page()
        start_project(page, server.url, "Till", "Receipts")
        # No caption has this, so the model is asked.
        button(page, "Add a field").click()
        field(page, "Field name").last.fill("Town")
        button(page, "Create the project").click()
        expect(page.get_by_role("heading", name="Drop files or a folder here")).to_be_visible()
        picture(page, "empty")
        page.locator("input[multiple]").set_input_files(GRAMMARS / "receipt/sample.txt")
        expect(page.locator(".progress", has_text=re.compile("model|Reading"))).to_be_visible()
        page.close()

        page = context.new_page()
        page.goto(f"{server.url}#project=Till")
        page.get_by_role("link", name="sample.txt").click(timeout=300_000)
        shows(page, "sample.txt")
        expect(field(page, "Date")).to_have_value("2026-11-25")
        field(page, "Town").fill("PUCHONG")
        accept_button(page).click()
        expect(page.get_by_role("link", name="Checked 1")).to_be_visible()
        [row] = csv.DictReader(download(page, "CSV", folder / "out.csv").open(encoding="utf-8-sig"))
        assert (row["town"], row["total"]) == ("PUCHONG", "21.4"), row
    record = records(folder / "projects/Till/run.jsonl")["sample.txt"]
    assert record["attempts"][0]["model"] == "smollm2-135m", record


def while_a_model_is_downloaded(context: BrowserContext, folder: Path) -> None:
    finished = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        """Sends the first 3 MB of a model, and then stalls."""

        def do_HEAD(self) -> None:
            self.send_response(200)
            for name, value in ("content-length", "12000000"), ("etag", "a" * 64), ("x-repo-commit", "b" * 40):
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self) -> None:
            if "/api/" in self.path:
                listing = json.dumps({"sha": "b" * 40, "siblings": [{"rfilename": "tiny.gguf"}]}).encode()
                self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(listing), listing))
                return
            self.do_HEAD()
            self.wfile.write(b"GGUF" * 750_000)
            finished.wait()

    hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    places = {"HF_HOME": str(folder / "hub"), "HF_HUB_CACHE": str(folder / "hub"), "RIGHTSHAPE_CACHE": str(folder)}
    places |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0", "no_proxy": "*"}
    with serving(folder, "app projects --model acme/tiny-gguf", **places) as server:
        page = context.new_page()
        start_project(page, server.url, "Till", "Receipts")
        button(page, "Create the project").click()
        page.locator("input[multiple]").set_input_files(GRAMMARS / "receipt/sample.txt")
        expect(page.locator(".progress")).to_contain_text(re.compile("Downloading the model.*3 MB of 12 MB, .* left"))
        picture(page, "download")
    finished.set()


def across_a_restart(context: BrowserContext, folder: Path) -> None:
    turns = threading.Semaphore(0)

    class Model(BaseHTTPRequestHandler):
        """Answers only when it is let."""

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            turns.acquire()
            choice = {"message": {"role": "assistant", "content": '{"town": "Ghent"}'}, "finish_reason": "stop"}
            body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 9}}).encode()
            with suppress(ConnectionError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    flags = f"--model own --base-url http://127.0.0.1:{model.server_port}/v1 --single-reading"
    with serving(folder, f"app projects {flags}") as server:
        page = context.new_page()
        start_project(page, server.url, "Letters", "Your own fields")
        button(page, "Add a field").click()
        field(page, "Field name").fill("Town")
        page.reload()
        expect(field(page, "Field name")).to_have_value("Town")
        button(page, "Create the project").click()
        expect(page.get_by_role("heading", name="Drop files or a folder here")).to_be_visible()
        page.evaluate(DROP, [f"We met in Ghent, {times} times." for times in ("three", "four", "five")])
        expect(page.get_by_text("0 of 3 done")).to_be_visible()
        expect(page.locator(".progress")).to_have_count(1)
        turns.release()
        expect(page.locator(".progress")).to_contain_text(re.compile("1 of 3 done, .* left. You can close this tab"))
        picture(page, "reading")
        server.kill()
        turns.release(100)
        server.start()
        expect(page.locator("td.text")).to_have_text(["Ghent"] * 3)
        expect(page.locator(".progress")).to_have_count(0)
        assert sorted(page.locator("tbody th").all_inner_texts()) == ["a (2).txt", "a (3).txt", "a.txt"]


def status_of(url: str, body: bytes | None = None, **headers: str) -> int:
    request = urllib.request.Request(url, body, {name.replace("_", "-"): value for name, value in headers.items()})
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
    except urllib.error.HTTPError as error:
        return error.code


def on_a_server_with_a_key(context: BrowserContext, folder: Path) -> None:
    (folder / "private.txt").write_text("Not for the page")
    (folder / "list.csv").write_text(f"file\n{folder / 'private.txt'}\n")
    with serving(folder, "serve --model none --api-key sesame --out run.jsonl") as server:
        key, receipt = "Bearer sesame", (GRAMMARS / "receipt/sample.txt").read_text()
        posted = json.dumps({"task": "receipt", "id": "posted", "text": receipt}).encode()
        assert status_of(f"{server.url}v1/extract", posted, authorization=key) == 200
        for route in "app/home", "app/projects", "app/file?name=a", "review/documents", "review/export?format=csv":
            body = b"{}" if route in ("app/projects", "app/file?name=a") else None
            assert status_of(server.url + route, body) == 401, route
            assert status_of(server.url + route, body, authorization=key, sec_fetch_site="cross-site") == 403, route

        page = context.new_page()
        page.goto(server.url)
        field(page, "Access key").press_sequentially("open\n")
        expect(page.get_by_role("alert")).to_have_text("That key is wrong.")
        picture(page, "key")
        field(page, "Access key").fill("sesame")
        button(page, "Open").click()
        expect(field(page, "Access key")).to_be_hidden()
        # What callers of the API have sent is not for all who have the key.
        assert status_of(f"{server.url}review/documents", None, authorization=key) == 404
        start_project(page, server.url, "<b>Till", "Receipts")
        button(page, "Create the project").click()

        # The emoji takes two UTF-16 units, and would shift every mark after it. The markup must stay text.
        text = receipt.replace("(552081-T)", "🧾 <img src=x onerror=alert(1)>")
        button(page, "Paste text").click()
        page.get_by_label("Its text").fill(text)
        button(page, "Add").click()
        expect(page.get_by_role("link", name="All 1")).to_be_visible()
        page.locator("input[multiple]").set_input_files(folder / "list.csv")
        expect(page.locator("tr", has_text="list.csv")).to_contain_text("Not readable")
        page.get_by_role("link", name="Pasted").click()
        expect(page.locator("mark", has_text="25/11")).to_have_text("25/11/2026")
        assert page.locator(".paper").text_content() == text
        assert page.locator("img").count() == 0
    assert "Not for the page" not in json.dumps(records(folder / "projects/_b_Till/run.jsonl"))


if __name__ == "__main__":
    main(
        from_a_sample_to_a_spreadsheet,
        with_the_smallest_model,
        while_a_model_is_downloaded,
        across_a_restart,
        on_a_server_with_a_key,
    )
