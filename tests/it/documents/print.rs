//! What a reader of the page sees, in each format where it can differ from what the file holds.

use rightshape::document::Reader;

use super::markup::{docx, paragraph};
use super::pdf::{assemble, deflate, draw, pdf};
use super::{assert_fails, read};

fn page(content: &str) -> String {
    read("a.pdf", pdf(&[content])).text
}

#[test]
fn struck_out_text_is_left_out_with_a_note() {
    let struck_run = "<w:p><w:r><w:t>Total </w:t></w:r><w:r><w:rPr><w:strike/></w:rPr><w:t>120.00 </w:t></w:r><w:r><w:t>96.00</w:t></w:r></w:p>";
    let line = draw(&[(50, 100, "Total"), (76, 100, "120.00"), (110, 100, "96.00")]) + "76 703 m 107 703 l S";
    for document in [
        read("a.html", "Total <s>120.00</s> 96.00"),
        read(
            "a.html",
            "<style>/* } */ .Old { text-decoration: line-through }</style>Total <b class=old>120.00</b> 96.00",
        ),
        read(
            "a.html",
            "<style>p .a.b{text-decoration:line-through} .c{display:none} .c.d{display:inline}</style><p>Total <b class='a b'>120.00</b> <i class='c d'>96.00</i><i class=c>7</i>",
        ),
        read("a.docx", docx(struck_run)),
        read("a.pdf", pdf(&[&line])),
    ] {
        assert_eq!(document.text.replace('\t', " "), "Total 96.00");
        assert_eq!(document.notes.len(), 1);
    }
}

#[test]
fn a_line_strikes_the_row_that_it_runs_through_unless_it_is_ruling() {
    let rows = draw(&[(50, 100, "Desk 120.00"), (50, 114, "Lamp 16.00"), (50, 128, "Total 96.00")]);
    let all = "Desk 120.00\nLamp 16.00\nTotal 96.00";
    for (before, after, expected) in [
        ("", "10 703 m 590 703 l S", "Lamp 16.00\nTotal 96.00"),
        ("10 703 m 590 703 l S ", "10 711 m 590 711 l S 10 697 m 590 697 l S", "Lamp 16.00\nTotal 96.00"),
        ("", "30 702.5 250 0.6 re f", "Lamp 16.00\nTotal 96.00"),
        // An underline, a form's ruling out of place, a line to write on, and lines that leave no ink.
        ("", "50 698.5 m 105 698.5 l S", all),
        ("", "10 703 m 590 703 l S 10 689 m 590 689 l S 10 675 m 590 675 l S", all),
        ("30 702 m 250 702 l S ", "", all),
        ("", "1 G 10 703 m 590 703 l S", all),
        ("10 703 m 590 703 l S 1 g 45 695 70 14 re f 0 g ", "", all),
    ] {
        assert_eq!(page(&format!("{before}{rows}{after}")), expected, "{before}{after}");
    }
}

#[test]
fn only_what_is_really_hidden_is_left_out() {
    let (text, white, dark) =
        (draw(&[(50, 100, "Total 96.00")]), "1 g 40 690 100 30 re f 0 g ", "0.2 g 40 690 100 30 re f ");
    let other = draw(&[(50, 50, "Bill")]);
    for (content, is_seen) in [
        (format!("{text}{white}"), false),
        (format!("1 g {text}"), false),
        (format!("{text}1 G 14 w 40 703 m 140 703 l S"), false),
        (format!("{text}1 g 0 0 9 9 re 40 690 100 30 re f"), false),
        (format!("{white}{text}"), true),
        (format!("{dark}1 g {text}"), true),
        (format!("{text}q 0 0 10 10 re W n {white}Q"), true),
        (format!("{text}40 690 100 30 re S"), true),
        (format!("{text}1 0 0 1 0.4 0 cm {text}"), true),
    ] {
        assert_eq!(
            page(&format!("{other}{content}")),
            if is_seen { "Bill\n\nTotal 96.00" } else { "Bill" },
            "{content}"
        );
    }
}

#[test]
fn raised_cents_get_their_mark() {
    let raised_run =
        "<w:p><w:r><w:t>$49</w:t></w:r><w:r><w:rPr><w:vertAlign w:val='superscript'/></w:rPr><w:t>95</w:t></w:r></w:p>";
    assert_eq!(read("a.docx", docx(raised_run)).text, "$49.95");
    assert_eq!(page("BT /F 12 Tf 50 700 Td ($49) Tj /F 8 Tf 4 Ts (95) Tj ET"), "$49.95");
    let html = "1.249<sup>95</sup> €, 12.50<sup>1</sup>, 4 m<sup>2</sup>";
    assert_eq!(read("a.html", html).text, "1.249,95 €, 12.50^1, 4 m2");
}

#[test]
fn an_empty_cell_keeps_its_column() {
    let expected = "Item\tDebit\tCredit\nRent\t500.00\nRefund\t\t20.00\n\t\t5.00";
    let cells = [(50, 100, "Item"), (200, 100, "Debit"), (300, 100, "Credit"), (50, 114, "Rent"), (200, 114, "500.00")];
    let content = draw(&cells) + &draw(&[(50, 128, "Refund"), (300, 128, "20.00"), (300, 142, "5.00")]);
    assert_eq!(page(&content), expected);
    assert_eq!(page(&content.replace("200 686", "262 686")), expected);
    assert_eq!(
        page(&content.replace("Debit", "Ann").replace("Credit", "Bob")),
        expected.replace("Debit\tCredit", "Ann\tBob")
    );

    let head = "<table><tr><th>Item<th>Debit<th>Credit<tr><td>Rent<td>500.00<td>";
    for rest in [
        "<tr><td colspan=2>Refund<td>20.00<tr><td><td><td>5.00",
        "<tr><td rowspan=2>Refund<td><td>20.00<tr><td><td>5.00",
    ] {
        assert_eq!(read("a.html", format!("{head}{rest}")).text, expected);
    }
    let cell = |span, text| format!("<w:tc><w:tcPr><w:gridSpan w:val='{span}'/></w:tcPr>{}</w:tc>", paragraph(text));
    let rows = [vec![(1, "Item"), (1, "Debit"), (1, "Credit")], vec![(2, "Refund"), (1, "20.00")]];
    let rows = rows.map(|row| {
        format!("<w:tr>{}</w:tr>", row.into_iter().map(|(span, text)| cell(span, text)).collect::<String>())
    });
    assert!(read("a.docx", docx(&format!("<w:tbl>{}</w:tbl>", rows.concat()))).text.ends_with("Refund\t\t20.00"));
}

#[test]
fn an_xfa_form_is_refused_by_name() {
    let notice = assemble(&[deflate(draw(&[(50, 100, "Please wait...")]).as_bytes())], "", "");
    let at = notice.windows(13).position(|window| window == b"/Type/Catalog").unwrap();
    let form = [&notice[..at], b"/AcroForm<</XFA[]/Fields[]>>", &notice[at..]].concat();
    assert_fails(&Reader::new(), "form.pdf", form, "XFA form");
}
