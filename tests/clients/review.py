"""The page of `rightshape review`: it loses no work, and decides nothing unseen."""

import json
from pathlib import Path

from browser import accept_button, button, field, grey_photo, main, pdf, picture, records, run, serving, shows
from playwright.sync_api import BrowserContext, Page, expect

PASTE = """(node, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    node.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""


def write_schema(folder: Path, **properties: object) -> None:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    (folder / "schema.json").write_text(json.dumps(schema))
    (folder / "inbox").mkdir()


def open_document(context: BrowserContext, url: str, name: str) -> Page:
    page = context.new_page()
    page.goto(f"{url}#project=run.jsonl&show=waiting&document={name}")
    shows(page, name)
    return page


def middle(page: Page, word: str) -> tuple[float, float]:
    """Of a word on the first page."""
    expect(page.locator(".sheet.drawn")).to_have_count(1)
    name, sheet = page.locator(".document-bar h1").inner_text(), page.locator(".sheet").bounding_box()
    shown = page.evaluate("async id => (await (await fetch(`review/document?id=${id}`)).json()).document", name)
    left, top, right, bottom = next(own[3:] for own in shown["words"] if shown["text"][own[0] : own[1]] == word)
    assert sheet
    return sheet["x"] + sheet["width"] * (left + right) / 2, sheet["y"] + sheet["height"] * (top + bottom) / 2


def decide_once_and_lose_nothing(context: BrowserContext, folder: Path) -> None:
    text = {"type": "string"}
    write_schema(folder, holder=text, serial={"type": "integer"}, ceiling={"type": "number"})
    for name in "abcd":
        lines = f"Holder: Pell {name.upper()} Ltd", "Serial: 9007199254740993", "Up to 25 000.00 a year", "Fee 400,00 S"
        (folder / f"inbox/{name}.pdf").write_bytes(pdf(*lines))
    (folder / "inbox/photo.png").write_bytes(grey_photo())
    run(folder, "extract --schema schema.json --model none inbox --out run.jsonl --csv run.csv")

    def decided() -> dict[str, str]:
        own = records(folder / "run.jsonl").items()
        return {name[6:]: record["review"]["decision"] for name, record in own if "review" in record}

    with serving(folder, "review run.jsonl inbox --by clerk") as server:
        page = context.new_page()
        page.goto(server.url)
        expect(page.get_by_role("heading", name="to check")).to_be_visible()
        page.goto(f"{server.url}#project=run.jsonl&show=waiting&sort=id&document=inbox/a.pdf")
        shows(page, "inbox/a.pdf")
        ceiling, holder = field(page, "Ceiling"), field(page, "Holder")
        expect(ceiling).to_be_focused()

        # A click takes the whole figure. Blank space and another value's box change nothing. Letters only type.
        page.mouse.click(*middle(page, "25"))
        expect(ceiling).to_have_value("25000")
        x, y = middle(page, "Pell")
        page.mouse.click(x + 300, y + 300)
        page.mouse.click(x, y)
        expect(page.locator(".offer")).to_contain_text("is the value of Holder")
        expect(ceiling).to_have_value("25000")
        page.locator(".canvas").focus()
        page.keyboard.type("a rush")
        expect(ceiling).to_have_value("a rush")
        page.keyboard.press("Control+z")
        picture(page, "review")
        page.mouse.move(*middle(page, "400,00"))
        page.mouse.down()
        page.mouse.move(*middle(page, "S"))
        page.mouse.up()
        button(page, "Use -400 for Ceiling").click()
        for keys, value in ("Control+z", "25000"), ("Control+Shift+z", "-400"), ("Control+z", "25000"):
            page.keyboard.press(keys)
            expect(ceiling).to_have_value(value)

        # A refusal points at its field, in plain words, and goes when the value is mended.
        field(page, "Serial").fill("9.5")
        ceiling.focus()
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        expect(field(page, "Serial")).to_be_focused()
        expect(field(page, "Serial")).to_have_accessible_description("Enter a whole number.")
        page.keyboard.press("Control+z")
        expect(page.get_by_role("alert")).to_have_count(0)
        assert decided() == {}

        accept_button(page).dblclick(delay=150)
        shows(page, "inbox/b.pdf")
        assert decided() == {"a.pdf": "corrected"}
        assert records(folder / "run.jsonl")["inbox/a.pdf"]["value"]["serial"] == 2**53 + 1

        # A Mac gives another letter for the key. Ctrl+Enter in the reason accepts nothing.
        ceiling.fill("77")
        ceiling.dispatch_event("keydown", {"key": "®", "code": "KeyR", "altKey": True})
        field(page, "Reason").fill("not ours")
        page.keyboard.press("Control+Enter")
        assert decided().get("b.pdf") in (None, "rejected")
        if page.get_by_role("dialog").count():
            button(page, "Reject").dblclick()
        shows(page, "inbox/c.pdf")
        button(page, "Take back").dblclick(delay=150)
        shows(page, "inbox/b.pdf")
        expect(ceiling).to_have_value("77")
        assert decided() == {"a.pdf": "corrected"}

        # Two tabs: the second sees both versions, and keeps the other's value where it does not pick its own.
        other = open_document(context, server.url, "inbox/c.pdf")
        page.keyboard.press("Alt+j")
        shows(page, "inbox/c.pdf")
        ceiling.fill("25000")
        other.get_by_role("button", name="Your name").click()
        field(other, "Your name").press_sequentially("-2\n")
        field(other, "Holder").fill("Pell C")
        field(other, "Ceiling").fill("400")
        (folder / "run.csv").write_text("edited by hand")
        accept_button(other).click()
        expect(other.locator(".last")).to_contain_text("Accepted")
        other.close()
        dialog = page.get_by_role("dialog")
        expect(dialog.locator("tbody tr")).to_have_text(["HolderPell CPell C Ltd", "Ceiling40025000"])
        picture(page, "conflict")
        dialog.get_by_role("radio", name="25000").check()
        button(page, "Go on with these").click()
        expect(holder).to_have_value("Pell C")
        expect(page.locator(".notice.doubt")).to_contain_text("run.new.csv")
        accept_button(page).click()
        expect(page.locator(".last")).to_contain_text("Accepted inbox/c.pdf")
        saved = records(folder / "run.jsonl")["inbox/c.pdf"]["value"]
        assert (saved["holder"], saved["ceiling"]) == ("Pell C", 25000), saved

        page.goto(f"{server.url}#project=run.jsonl&document=inbox/photo.png")
        shows(page, "inbox/photo.png")
        expect(page.locator(".sheet.drawn")).to_have_count(1)
        picture(page, "photo")
        for name, value in ("Holder", "Ossel"), ("Serial", "7"), ("Ceiling", "17.700,00+"):
            field(page, name).fill(value)
        expect(page.get_by_text("Saved as 17700")).to_be_visible()
        accept_button(page).click()
        expect(page.locator(".last")).to_contain_text("Accepted inbox/photo.png")
    assert records(folder / "run.jsonl")["inbox/photo.png"]["value"] == {
        "holder": "Ossel",
        "serial": 7,
        "ceiling": 17700,
    }


def settle_by_keyboard_alone(context: BrowserContext, folder: Path) -> None:
    day, note = {"type": "string", "format": "date"}, {"type": "string"}
    lines = {"type": "array", "items": {"properties": {"note": note}, "type": "object"}}
    boxes = {"type": "array", "items": {"properties": {"name": note, "lines": lines}, "type": "object"}}
    write_schema(folder, due=day, boxes=boxes, remark={"type": ["string", "null"]})
    (folder / "inbox/a.txt").write_text("Due: 03/04/2031\nRemark: fragile\nCrate with glass")
    run(folder, "extract --schema schema.json --model none inbox --out run.jsonl")
    with serving(folder, "review run.jsonl inbox") as server:
        page = open_document(context, server.url, "inbox/a.txt")
        expect(field(page, "Due")).to_be_focused()
        expect(page.get_by_role("group", name="Readings").first.get_by_role("button")).to_have_count(2)
        picture(page, "readings")
        page.keyboard.press("Alt+v")
        expect(page.get_by_role("button", pressed=True).first).to_have_text("4 March 2031")

        # A list inside a list.
        button(page, "Add one").press("Enter")
        field(page, "Boxes 1 › Name").fill("Crate")
        button(page, "Add a row").press("Enter")
        expect(field(page, "Note, row 1")).to_be_focused()
        page.keyboard.type("glass")
        field(page, "Remark").fill("")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("link", name="Checked 1")).to_be_visible()
    expected = {"due": "2031-03-04", "boxes": [{"name": "Crate", "lines": [{"note": "glass"}]}], "remark": None}
    assert records(folder / "run.jsonl")["inbox/a.txt"]["value"] == expected


def statement(count: int) -> tuple[str, list[dict]]:
    """Its text and its rows. No heading says what the schema's members are."""
    lines, rows = ["Kontoauszug vom 30.06.2031", "", f"{'Tag':10}{'Vorgang':28}{'Ref':>8}{'Soll':>12}{'Haben':>12}"], []
    for index in range(count):
        day, amount, is_out = 1 + index * 28 // count, 10.25 + index % 900, index % 3 > 0
        party, print_ = f"Zahlung {chr(65 + index % 26)} Kunde", f"{amount:.2f}".replace(".", ",")
        lines.append(
            f"{day:02}.06.    {party:28}{7000 + index:8}{print_ if is_out else '':>12}{'' if is_out else print_:>12}"
        )
        rows.append({"when": f"2031-06-{day:02}", "party": party, "change": -amount if is_out else amount})
    return "\n".join(lines) + "\n", rows


def write_statement(folder: Path, count: int) -> list[dict]:
    members = {"when": {"type": "string", "format": "date"}, "party": {"type": "string"}, "change": {"type": "number"}}
    write_schema(
        folder, moves={"type": "array", "items": {"properties": members, "required": list(members), "type": "object"}}
    )
    text, rows = statement(count)
    (folder / "inbox/june.txt").write_text(text)
    run(folder, "extract --schema schema.json --model none inbox --out run.jsonl")
    return rows


def mend_a_table_by_its_columns(context: BrowserContext, folder: Path) -> None:
    rows = write_statement(folder, 56)
    with serving(folder, "review run.jsonl inbox --by clerk") as server:
        page = open_document(context, server.url, "inbox/june.txt")
        # The page guesses these, and then each is set by hand as well.
        uses = {"Tag": "When", "Vorgang": "Party", "Ref": "Leave out", "Soll": "Minus Change", "Haben": "Change"}
        button(page, "Take from the document").click()
        for heading, use in uses.items():
            expect(field(page, f"Use of {heading}").locator("option:checked")).to_have_text(use)
            field(page, f"Use of {heading}").select_option(label="Leave out")
        for heading, use in uses.items():
            field(page, f"Use of {heading}").select_option(label=use)
        field(page, "Take line 3").uncheck()
        picture(page, "columns")
        button(page, "Take 55 rows").click()
        expect(field(page, "Change, row 2")).to_have_value("-11.25")
        picture(page, "table")
        expect(accept_button(page)).to_have_text("Accept anyway")
        accept_button(page).click()
        expect(page.get_by_role("link", name="Checked 1")).to_be_visible()
        assert records(folder / "run.jsonl")["inbox/june.txt"]["value"]["moves"] == rows[:2] + rows[3:]

        page.get_by_role("link", name="june.txt").click()
        heading = page.get_by_role("heading", name="Moves")
        field(page, "Change, row 1").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(field(page, "When, row 3")).to_be_focused()
        button(page, "Remove the row").dblclick()
        expect(heading).to_have_text("Moves 54 rows")
        button(page, "Add a row").click(delay=100)
        expect(field(page, "When, row 55")).to_be_in_viewport()
        expect(page.get_by_role("columnheader", name="Party")).to_be_in_viewport()
        field(page, "When, row 55").evaluate(PASTE, '01.06.\t"Rent,\nJune"\t400,00 S\r\n2031-06-02\tFee\t-1.5\r\n')
        expect(heading).to_have_text("Moves 56 rows")
        expect(field(page, "Party, row 55")).to_have_value("Rent, June")
        expect(page.locator(".cell-bar")).to_contain_text("Saved as 2031-06-01")
        for _ in "paste", "add", "remove":
            page.keyboard.press("Control+z")
        expect(heading).to_have_text("Moves 55 rows")
        expect(button(page, "Undo the last edit")).to_be_disabled()

    run(folder, "report run.jsonl inbox --html report.html --flagship-cost 0.02")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((folder / "report.html").as_uri())
    expect(page.locator(".exhibit th")).to_have_text(["Field", "Value", "Confidence"])
    numbers = [int(name.split("/")[2]) for name in page.locator(".exhibit td.name").all_inner_texts()]
    assert numbers == sorted(numbers) and numbers[-1] == 54, numbers
    expect(page.locator(".exhibit td.figure").first).to_have_css("white-space", "nowrap")
    assert not page.evaluate(
        "[...document.querySelectorAll('html, .scroll')].some(own => own.scrollWidth > own.clientWidth)"
    )


if __name__ == "__main__":
    main(decide_once_and_lose_nothing, settle_by_keyboard_alone, mend_a_table_by_its_columns)
