"""Uses the page as a person would. Arguments: the server's URL, a browser, and the server's working folder.

tests/it/serve/clients.rs starts that server. Its first tier misreads the receipt's total.
"""

import json
import sys
from pathlib import Path

from browser import opened, picture
from playwright.sync_api import Page, expect

GRAMMARS = Path(__file__).parents[2] / "grammars"
# The emoji takes two UTF-16 units, and would shift every mark after it. The markup must stay text.
RECEIPT = "🧾 <img src=x onerror=alert(1)>\n" + (GRAMMARS / "receipt/sample.txt").read_text()
DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "<b>till.txt"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
SELECT = """text => {
    const node = [...document.querySelector("#text pre").childNodes].find(node => node.data?.includes(text));
    const start = node.data.indexOf(text);
    getSelection().setBaseAndExtent(node, start, node, start + text.length);
}"""


def save(page: Page, file: Path) -> dict:
    page.get_by_role("button", name="Save as example").click()
    expect(page.locator("#saved")).to_contain_text("Saved to")
    return json.loads(file.read_text().splitlines()[-1])


def paste(page: Page, task: str, text: str) -> None:
    page.get_by_label("A document's text").fill(text)
    page.get_by_label("Task").select_option(task)
    page.get_by_role("button", name="Extract").click()
    expect(page.locator("#text")).to_contain_text(text[:30])
    expect(page.locator("#result")).to_be_visible()


def enter_the_key(page: Page) -> None:
    expect(page.locator("#status")).to_have_text("Enter the server's key.")
    for key, message in ("open", "That key is wrong."), ("sesame", ""):
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text(message)


def correct_a_receipt(page: Page, corrections: Path) -> None:
    page.get_by_label("Task").select_option("receipt")
    page.evaluate(DROP, RECEIPT)
    marks = ["QUILLBY PAPER SDN BHD", "18, JALAN KENARI 5, 47100 PUCHONG, SELANGOR", "25/11/2026"]
    expect(page.locator("mark")).to_have_text(marks)
    expect(page.locator(".field").first).to_contain_text("Not found in the document")
    assert page.locator("#text").text_content() == RECEIPT
    assert page.locator("img, b").count() == 0
    picture(page, "receipt.png")

    page.get_by_label("total").fill("lots")
    page.get_by_role("button", name="Save as example").click()
    expect(page.locator("#saved")).to_contain_text("Not saved")
    page.evaluate(SELECT, "RM 21.40")
    page.evaluate("getSelection().removeAllRanges()")
    page.get_by_role("button", name="Use selection").click()
    expect(page.locator("#saved")).to_contain_text("Select some")
    page.evaluate(SELECT, "RM 21.40")
    page.get_by_role("button", name="Use selection").click()
    expect(page.locator("mark.current")).to_have_text("RM 21.40")
    expect(page.locator(".field.current")).to_contain_text("will be saved as 21.4")

    # Each of these asks first, and is told no.
    asked: list[str] = []
    page.on("dialog", lambda dialog: asked.append(dialog.type))
    page.on("dialog", lambda dialog: dialog.dismiss())
    page.get_by_label("Task").select_option("invoice")
    page.evaluate(DROP, "Another")
    with page.expect_event("dialog"):
        page.evaluate("setTimeout(() => location.reload())")
    expect(page.get_by_label("Task")).to_have_value("receipt")
    assert asked == ["confirm", "confirm", "beforeunload"], asked

    file = corrections / "receipt.jsonl"
    assert save(page, file)["expected"] == json.loads((GRAMMARS / "receipt/sample.json").read_text())
    page.get_by_label("company").fill("QUILLBY PAPER")
    expect(page.locator("#saved")).to_have_text("Unsaved changes.")
    save(page, file)
    expect(page.locator("#saved")).to_contain_text("replaces the earlier example")


def keep_an_invoice(page: Page, corrections: Path) -> None:
    page.set_viewport_size({"width": 1200, "height": 420})
    page.get_by_label("A document's text").fill(" ")
    page.get_by_label("Task").select_option("invoice")
    page.locator("#file").set_input_files(GRAMMARS / "invoice/sample.txt")
    expect(page.locator("#status")).to_contain_text("Accepted")
    page.get_by_role("button", name="Add a row").scroll_into_view_if_needed()
    expect(page.locator("#text")).to_be_in_viewport(ratio=0.5)
    assert "%" not in page.locator("#fields").inner_text()
    page.set_viewport_size({"width": 1280, "height": 900})
    picture(page, "invoice.png")
    saved = save(page, corrections / "invoice.jsonl")["expected"]
    assert saved == json.loads((GRAMMARS / "invoice/sample.json").read_text()), saved


def edit_the_rows_of_a_ticket(page: Page, corrections: Path) -> None:
    row = json.loads((GRAMMARS / "ticket/sample.jsonl").read_text())
    page.get_by_text("Context").click()
    page.get_by_label("Context, as JSON").fill(json.dumps(row["context"]))
    paste(page, "ticket", row["text"])
    rows = page.locator("tbody tr")
    expect(rows.first.get_by_label("amount")).not_to_be_editable()
    rows.first.get_by_role("button", name="Remove").click()
    rows.first.get_by_label("quantity").fill("0")
    page.get_by_role("button", name="Save as example").click()
    expect(rows.first.locator(".field", has=page.get_by_label("quantity"))).to_contain_text("Out of range")

    rows.first.get_by_label("quantity").fill("3")
    rows.first.get_by_label("unit price").fill("2.50")
    expect(rows.first.get_by_label("amount")).to_have_value("7.5")
    expect(page.locator("tfoot")).to_contain_text("Sum 7.50")
    [item] = save(page, corrections / "ticket.jsonl")["expected"]["items"]
    assert (item["quantity"], item["amount"]) == (3, 7.5), item
    page.get_by_label("Context, as JSON").fill("")


def keep_exact_numbers_under_ids_of_their_own(page: Page, corrections: Path) -> None:
    ids = set()
    for text in "Serial 9007199254740993\nLot 1270, 27 in all\nBay 5 of 5", "Serial 9007199254740993\nLot 27":
        paste(page, "meter", text)
        expect(page.locator(".problems p")).to_have_count(5)
        page.get_by_label("count").fill("27")
        expect(page.locator("mark.current")).to_have_text("27")
        before = page.locator("mark.current").evaluate("mark => mark.previousSibling.data")
        assert before.endswith(" "), before
        page.get_by_label("count").fill("5")
        saved = save(page, corrections / "meter.jsonl")
        expect(page.locator("mark.current")).to_have_count(0)
        assert saved["expected"]["serial"] == 2**53 + 1, saved
        ids.add(saved["id"])
    assert len(ids) == 2, ids


def main(url: str, browser: str, folder: str) -> None:
    with opened(url, browser) as page:
        enter_the_key(page)
        steps = correct_a_receipt, keep_an_invoice, edit_the_rows_of_a_ticket, keep_exact_numbers_under_ids_of_their_own
        for step in steps:
            step(page, Path(folder, "corrections"))


if __name__ == "__main__":
    main(*sys.argv[1:])
