//! A figure is read with all that touches it, across cells and runs, in every format.

use fastrand::Rng;
use rightshape::{Document, triage};
use serde_json::json;

use super::markup::docx;
use super::pdf::{draw, pdf};
use super::{by_code, pick, read, sheets, task_for};

/// `#` is the figure, and `|` the edge of a cell.
const NEGATIVE: [&str; 16] = [
    "-#",
    "−$#",
    "$-#",
    "(#)",
    "($#)",
    "$(#)",
    "(# €)",
    "-$|#",
    "(|#|)",
    "$|(#|)",
    "#-",
    "£#Cr",
    "#|CR",
    "‐#",
    "&lt;#&gt;",
    "—#",
];
const IN_DOUBT: [&str; 8] = ["-|#", "-|$|#", "–|$#", "#|-", "\u{f02d}#", "±#", "(#", "▼#"];
const POSITIVE: [&str; 7] = ["#", "$#", "$|#", "#|EUR", "#*", "€ #", ":|#"];

/// One row in each format. A cell's characters are parted into runs at random.
fn document(random: &mut Rng, cells: &[&str]) -> Document {
    let plain: Vec<_> = cells.iter().map(|cell| cell.replace("&lt;", "<").replace("&gt;", ">")).collect();
    let mut in_runs = |cell: &str, open: &str, close: &str| {
        let cut = if cell.contains('&') { 0 } else { cell.floor_char_boundary(random.usize(..cell.len())) };
        format!("{open}{}{close}{open}{}{close}", &cell[..cut], &cell[cut..])
    };
    let html: String = cells.iter().map(|cell| format!("<td>{}", in_runs(cell, "<span>", "</span>"))).collect();
    let word: String = cells
        .iter()
        .map(|cell| format!("<w:tc><w:p>{}</w:p></w:tc>", in_runs(cell, "<w:r><w:t>", "</w:t></w:r>")))
        .collect();
    let is_in_pdf_font = plain.iter().all(|cell| cell.is_ascii() && !cell.contains(['(', ')']));
    match random.u8(..6) {
        0 => read("a.html", format!("<table><tr>{html}</table>")),
        1 => read("a.docx", docx(&format!("<w:tbl><w:tr>{word}</w:tr></w:tbl>"))),
        2 => {
            let row: String =
                cells.iter().zip('A'..).map(|(cell, column)| sheets::text(&format!("{column}1"), cell)).collect();
            read("a.xlsx", sheets::workbook(&format!("<sheetData><row r='1'>{row}</row></sheetData>"), "", ""))
        }
        3 => {
            let escaped =
                |cell: &String| cell.encode_utf16().map(|unit| format!("\\u{}?", unit as i16)).collect::<String>();
            read(
                "a.rtf",
                format!(
                    "{{\\rtf1\\trowd\\intbl {}\\row}}",
                    plain.iter().map(|cell| escaped(cell) + "\\cell ").collect::<String>()
                ),
            )
        }
        4 if is_in_pdf_font => {
            let placed: Vec<_> =
                plain.iter().zip(0..).map(|(cell, column)| (50 + 90 * column, 100, cell.as_str())).collect();
            read("a.pdf", pdf(&[&draw(&placed)]))
        }
        _ => read("a.txt", plain.join(pick(random, &["\t", "    ", " | "]))),
    }
}

#[test]
fn a_marked_figure_is_negative_or_in_doubt_and_never_positive() {
    let marks = NEGATIVE.map(|own| (own, Some(-1.0))).into_iter().chain(IN_DOUBT.map(|own| (own, None)));
    for (seed, (mark, sign)) in marks.chain(POSITIVE.map(|own| (own, Some(1.0)))).cycle().take(248).enumerate() {
        let random = &mut Rng::with_seed(seed as u64);
        let (thousands, cents) = (random.u32(1..9), random.u32(10_000..99_999));
        let figure = format!("{thousands},{}.{:02}", cents / 100, cents % 100);
        let amount: f64 = figure.replace(',', "").parse().unwrap();
        let (caption, name) = pick(random, &[("Total", "total"), ("Adjustment", "adjustment")]);
        let row = format!("{caption}|{}", mark.replace('#', &figure));
        let document = document(random, &row.split('|').collect::<Vec<_>>());
        let task = task_for(name, json!({"type": "number"}));
        let passes = |value: f64| triage(&task, &json!({name: value}).to_string(), Some(&document)).is_accepted();
        let about = format!("{seed}: {:?}", document.text);
        assert_eq!([passes(amount), passes(-amount)], [sign == Some(1.0), sign == Some(-1.0)], "{about}");
        let read = by_code(&task, &document).value[name].as_f64();
        assert!(read.is_none() || read == sign.map(|sign| sign * amount), "{about}: {read:?}");
    }
}

#[test]
fn a_minus_may_be_a_symbol_or_come_from_a_style() {
    let figure = "<w:r><w:t>120.00</w:t></w:r>";
    for minus in [
        "<w:sym w:font='Symbol' w:char='F02D'/>",
        "<w:sym w:font='Arial' w:char='2212'/>",
        "<w:noBreakHyphen/>",
        "<w:t>\u{ad}</w:t>",
    ] {
        let text = read("a.docx", docx(&format!("<w:p><w:r>{minus}</w:r>{figure}</w:p>"))).text;
        assert_eq!(text.replace('−', "-"), "-120.00");
    }
    assert_eq!(
        read("a.html", "<style>.less::before{content:'\\2212'}</style><span class=less>120.00</span>").text,
        "−120.00"
    );
}

#[test]
fn a_blank_a_remark_and_an_account_s_own_credit_are_no_doubt() {
    let passes = |name: &str, text: &str| {
        triage(
            &task_for(name, json!({"type": "number"})),
            &json!({name: 120}).to_string(),
            Some(&Document::new("a", text)),
        )
        .is_accepted()
    };
    assert!(passes("total", "Item\tQty\tAmount\nSaw\t2\t120.00\nTotal\t-\t120.00"));
    assert!(passes("total", "Total - 120.00"));
    assert!(passes("rent", "The rent is one hundred and twenty dollars ($120.00)"));
    assert!(passes("closing_balance", "Closing balance £120.00Cr"));
    assert!(!passes("closing_balance", "Closing balance £120.00 DR"));
    assert!(!passes("amount_due", "Balance £120.00Cr"));
}
