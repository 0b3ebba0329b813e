"""Writes the `order.*` files: one letter, one workbook and one deck, each with text that no reader sees.

Needs python-docx, XlsxWriter, python-pptx and LibreOffice. Run it in this folder.
"""
import datetime
import os
import subprocess

import docx
import pptx
import xlsxwriter
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt, RGBColor
from pptx.dml.color import RGBColor as SlideColor
from pptx.util import Cm

ROWS = [("Item", "Qty", "Amount"), ("Säge", "2", "1,250.00"), ("Łom", "1", "34.50")]


def letter() -> None:
    document = docx.Document()
    section = document.sections[0]
    section.header.paragraphs[0].text = "Ossel Tools Ltd"
    section.footer.paragraphs[0].text = "Tarnwick"
    section.first_page_footer.paragraphs[0].text = "UNSEEN first page"
    document.styles.add_style("Pale", WD_STYLE_TYPE.PARAGRAPH).font.color.rgb = RGBColor(255, 255, 255)
    document.add_paragraph("Order number: PL-2280")
    document.add_paragraph("UNSEEN by style", "Pale")
    line = document.add_paragraph("Price: ")
    line.add_run("UNSEEN struck ").font.strike = True
    line.add_run("UNSEEN hidden ").font.hidden = True
    line.add_run("UNSEEN tiny ").font.size = Pt(1)
    line._p.append(parse_xml(f'<w:del {nsdecls("w")} w:id="1" w:author="A"><w:r><w:delText>UNSEEN</w:delText></w:r></w:del>'))
    line.add_run()._r.append(parse_xml(f'<w:sym {nsdecls("w")} w:font="Symbol" w:char="F02D"/>'))
    line.add_run("12.50 €")
    boxes = document.add_paragraph("Parking: ")
    for code, label in [("F0A8", " Yes "), ("F0FE", " No")]:
        boxes.add_run()._r.append(parse_xml(f'<w:sym {nsdecls("w")} w:font="Wingdings" w:char="{code}"/>'))
        boxes.add_run(label)
    table = document.add_table(len(ROWS), 3)
    for row, texts in enumerate(ROWS):
        for column, text in enumerate(texts):
            run = table.cell(row, column).paragraphs[0].add_run(text)
            if row == 0:
                run.font.color.rgb = RGBColor(255, 255, 255)
                shading = parse_xml(f'<w:shd {nsdecls("w")} w:val="clear" w:fill="203864"/>')
                table.cell(row, column)._tc.get_or_add_tcPr().append(shading)
    document.add_paragraph("Total\t1,284.50")
    document.save("order.docx")


def workbook() -> None:
    book = xlsxwriter.Workbook("order.xlsx")
    sheet, look = book.add_worksheet("Order"), book.add_format
    sheet.write_row(0, 0, ["Order number", "PL-2280"])
    sheet.write(0, 2, "UNSEEN white", look({"font_color": "white"}))
    sheet.write(1, 0, "Delivery date")
    sheet.write(1, 1, datetime.date(2031, 4, 3), look({"num_format": "yy/mm/dd"}))
    sheet.write_rich_string(2, 0, "Ship by ", look({"font_strikeout": True}), "UNSEEN ", "sea")
    sheet.write(3, 0, "UNSEEN row")
    sheet.set_row(3, None, None, {"hidden": True})
    sheet.write_row(5, 0, ROWS[0], look({"font_color": "white", "bg_color": "#203864"}))
    for row, (name, count, amount) in enumerate(ROWS[1:], 6):
        sheet.write_row(row, 0, [name, int(count)])
        sheet.write(row, 2, float(amount.replace(",", "")), look({"num_format": "#,##0.00"}))
    sheet.write(8, 0, "Total")
    sheet.write_formula(8, 2, "=SUM(C7:C8)", look({"num_format": "#,##0.00"}), 1284.5)
    sheet.write(10, 0, "Weight")
    sheet.write(10, 1, 1250, look({"num_format": "#,##0"}))
    sheet.write(10, 2, 999, look({"num_format": ";;;"}))
    hidden = book.add_worksheet("Margins")
    hidden.write(0, 0, "UNSEEN sheet")
    hidden.hide()
    book.close()


def deck() -> None:
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[5])
    slide.shapes.title.text = "Ossel Tools Ltd"
    boxes = [(8, 5, "PL-2280"), (1, 5, "Order number"), (1, 16, "UNSEEN white"), (-20, 5, "UNSEEN outside")]
    for left, top, text in boxes:
        frame = slide.shapes.add_textbox(Cm(left), Cm(top), Cm(6), Cm(1)).text_frame
        frame.text = text
        if text.endswith("white"):
            frame.paragraphs[0].runs[0].font.color.rgb = SlideColor(255, 255, 255)
    table = slide.shapes.add_table(len(ROWS), 3, Cm(1), Cm(8), Cm(20), Cm(4)).table
    for row, texts in enumerate(ROWS):
        for column, text in enumerate(texts):
            table.cell(row, column).text = text
    slide.notes_slide.notes_text_frame.text = "UNSEEN note"
    for title, show in [("UNSEEN slide", "0"), ("Total 1,284.50", "1")]:
        slide = presentation.slides.add_slide(presentation.slide_layouts[5])
        slide.shapes.title.text = title
        slide._element.set("show", show)
    presentation.save("order.pptx")


letter()
workbook()
deck()
for source, endings in [("order.docx", ["doc", "rtf", "odt"]), ("order.xlsx", ["xls", "ods"])]:
    for ending in endings:
        subprocess.run(["soffice", "--headless", "--convert-to", ending, source], check=True, env={**os.environ, "LC_ALL": "C"})
