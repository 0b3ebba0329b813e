"""Reviews a run as a clerk would. Arguments: the page's URL, a browser, and the folder with the run.

tests/it/review/page.rs makes that run, and checks what was decided.
"""

import sys
from pathlib import Path

from browser import opened, picture
from playwright.sync_api import Page, expect


def press(page: Page, *keys: str) -> None:
    for key in keys:
        page.keyboard.press(key)


def shows(page: Page, name: str) -> None:
    expect(page.locator("#name")).to_have_text(name)


def pick_on_the_page(page: Page) -> None:
    shows(page, "inbox/a.pdf")
    expect(page.locator(".sheet.drawn")).to_have_count(1)
    expect(page.locator(".field").first).to_contain_text("Not found in the document")
    picture(page, "review-pdf.png")
    document = page.evaluate(
        """async () => (await (await fetch("review/document?id=inbox/a.pdf",
            { headers: { authorization: "Bearer sesame" } })).json()).document"""
    )

    def middle(word: str) -> tuple[float, float]:
        sheet = page.locator(".sheet").bounding_box()
        left, top, right, bottom = next(
            own[3:] for own in document["words"] if document["text"][own[0] : own[1]] == word
        )
        assert sheet
        return sheet["x"] + sheet["width"] * (left + right) / 2, sheet["y"] + sheet["height"] * (top + bottom) / 2

    page.mouse.click(*middle("9.00"))
    expect(page.get_by_label("total")).to_have_value("9.00")
    box, (x, y) = page.locator(".box.current").bounding_box(), middle("9.00")
    assert box and box["x"] < x < box["x"] + box["width"] and box["y"] < y < box["y"] + box["height"], box
    is_inked = """([x, y]) => {
        const canvas = document.querySelector("canvas"), own = canvas.getBoundingClientRect(), scale = canvas.width / own.width;
        return canvas.getContext("2d").getImageData((x - own.x) * scale - 10, (y - own.y) * scale - 10, 20, 20).data.some(shade => shade < 99);
    }"""
    assert page.evaluate(is_inked, [x, y]) and not page.evaluate(is_inked, [x + 200, y])

    page.get_by_label("company").fill("")
    page.mouse.move(middle("Pell")[0] - 5, middle("Pell")[1])
    page.mouse.down()
    page.mouse.move(middle("Dairy")[0] + 5, middle("Dairy")[1] + 1)
    page.mouse.up()
    expect(page.get_by_label("company")).to_have_value("Pell Dairy")
    press(page, "Control+Enter")


def go_through_fifty_by_keyboard(page: Page) -> None:
    shows(page, "r00")
    assert page.locator("img, b").count() == 0
    press(page, "o")
    expect(page.get_by_label("total")).to_have_value("9")
    press(page, "a")

    shows(page, "r01")
    press(page, "e")
    expect(page.get_by_label("total")).to_be_focused()
    page.keyboard.type("8.88")
    press(page, "Control+Enter")
    expect(page.locator("#status")).to_contain_text("accept again to overrule")
    press(page, "Alt+s")
    shows(page, "r02")
    press(page, "b")
    shows(page, "r01")
    expect(page.get_by_label("total")).to_have_value("8.88")
    press(page, "a")

    for again in False, True:
        shows(page, "r02")
        press(page, "r")
        expect(page.get_by_label("Reason")).to_be_focused()
        page.keyboard.type("not ours" if again else "a slip")
        press(page, "Enter")
        shows(page, "r03")
        press(page, *([] if again else ["u"]))
    for number in range(3, 49):
        shows(page, f"r{number:02}")
        press(page, "Enter")
        expect(page.get_by_label("total")).to_be_focused()
        page.keyboard.type("9.00")
        press(page, "Enter", "a")
    shows(page, "r49")


def lose_no_decision_to_another_reviewer(page: Page) -> None:
    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_label("Key", exact=True).fill("sesame")
    press(other, "Enter")
    shows(other, "r49")
    other.get_by_label("Your name").fill("second")
    other.locator("#accept").click()
    expect(other.locator("#status")).to_contain_text("Nothing else waits")
    press(page, "a")
    expect(page.locator("#status")).to_contain_text("second decided on it in the meantime")

    # With no decision of one's own to take back, it asks, and is told no.
    other.reload()
    other.get_by_label("Key", exact=True).fill("sesame")
    press(other, "Enter")
    shows(other, "r49")
    other.get_by_label("Your name").fill("third")
    other.on("dialog", lambda dialog: dialog.dismiss())
    with other.expect_event("dialog"):
        other.locator("#undo").click()


def spot_check(page: Page) -> None:
    press(page, "s")
    shows(page, "good")
    press(page, "a")
    expect(page.locator("#about")).to_contain_text("Accepted by clerk")


def read_the_report_on_a_phone(page: Page, report: Path) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(report.as_uri())
    expect(page.locator("h2").first).to_contain_text("Failed documents")
    expect(page.locator("summary").first).to_contain_text("failed")
    overflows = "[document.documentElement, ...document.querySelectorAll('.scroll')].some(own => own.scrollWidth > own.clientWidth)"
    assert not page.evaluate(overflows)
    assert "c_s" not in page.locator("main").inner_text()
    page.get_by_text("Paths").evaluate("own => own.scrollIntoView()")
    picture(page, "report.png")


def main(url: str, browser: str, folder: str) -> None:
    with opened(url, browser) as page:
        page.get_by_label("Key", exact=True).fill("sesame")
        press(page, "Enter")
        pick_on_the_page(page)
        go_through_fifty_by_keyboard(page)
        lose_no_decision_to_another_reviewer(page)
        spot_check(page)
        read_the_report_on_a_phone(page, Path(folder, "report.html"))


if __name__ == "__main__":
    main(*sys.argv[1:])
