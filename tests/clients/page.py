"""Uses the page as a person would. Arguments: the server's URL, a browser, and the server's working folder.

tests/it/serve/clients.rs starts that server. Its first tier misreads the receipt's total.
Set SCREENSHOTS to a folder to keep pictures.
"""

import json
import os
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

GRAMMARS = Path(__file__).parents[2] / "grammars"
# The emoji takes two UTF-16 units, and would shift every mark after it. The markup must stay text.
RECEIPT = "🧾 <img src=x onerror=alert(1)>\n" + (GRAMMARS / "receipt/sample.txt").read_text()
DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "<b>till.txt"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
SELECT = """text => {
    const node = [...document.getElementById("text").childNodes].find(node => node.data?.includes(text));
    const start = node.data.indexOf(text);
    getSelection().setBaseAndExtent(node, start, node, start + text.length);
}"""


def picture(page: Page, name: str) -> None:
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, name))


def save(page: Page, file: Path) -> object:
    page.get_by_role("button", name="Save as example").click()
    expect(page.locator("#saved")).to_contain_text("Saved to")
    return json.loads(file.read_text())["expected"]


def correct_a_receipt(page: Page, corrections: Path) -> None:
    page.get_by_label("Task").select_option("receipt")
    page.evaluate(DROP, RECEIPT)
    marks = ["QUILLBY PAPER SDN BHD", "18, JALAN KENARI 5, 47100 PUCHONG, SELANGOR", "25/11/2026"]
    expect(page.locator("mark")).to_have_text(marks)
    expect(page.locator("#status")).to_contain_text("Failed")
    assert page.locator("#text").text_content() == RECEIPT
    assert page.locator("img, b").count() == 0
    picture(page, "receipt.png")

    page.get_by_label("total").fill("lots")
    page.get_by_role("button", name="Save as example").click()
    expect(page.locator("#saved")).to_contain_text("Not saved")
    page.evaluate(SELECT, "RM 21.40")
    page.locator(".field", has=page.get_by_label("total")).get_by_role("button").click()
    expect(page.locator("mark").last).to_have_text("RM 21.40")
    assert save(page, corrections / "receipt.jsonl") == json.loads((GRAMMARS / "receipt/sample.json").read_text())


def keep_an_invoice(page: Page, corrections: Path) -> None:
    page.get_by_label("A document's text").fill(" ")
    page.get_by_label("Task").select_option("invoice")
    page.locator("#file").set_input_files(GRAMMARS / "invoice/sample.txt")
    expect(page.locator("#status")).to_contain_text("Accepted")
    picture(page, "invoice.png")
    saved, sample = (
        save(page, corrections / "invoice.jsonl"),
        json.loads((GRAMMARS / "invoice/sample.json").read_text()),
    )
    assert isinstance(saved, dict) and all(saved[key] == value for key, value in sample.items()), saved


def main(url: str, browser: str, folder: str) -> None:
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        faults: list[object] = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: None if request.url.startswith(url) else faults.append(request.url))
        page.goto(url)
        page.get_by_label("Key").fill("sesame")
        page.keyboard.press("Enter")
        correct_a_receipt(page, Path(folder, "corrections"))
        keep_an_invoice(page, Path(folder, "corrections"))
        assert not faults, faults


if __name__ == "__main__":
    main(*sys.argv[1:])
