//! The formats that offices still hold. `tests/data/documents/office_files.py` writes the same content in each.

use fastrand::Rng;
use rightshape::ErrorKind;
use rightshape::document::{Reader, Reason};
use serde_json::json;

use super::markup::archive;
use super::{assert_fails, by_code, fixture, limited, read, task_for};

const TABLE: &str = "Item\tQty\tAmount\nSäge\t2\t1,250.00\nŁom\t1\t34.50";

fn order(ending: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("order.{ending}"))).unwrap()
}

#[test]
fn a_letter_reads_alike_in_each_format() {
    let expected = format!(
        "Ossel Tools Ltd Order number: PL-2280 Price: −12.50 € Parking: [ ] Yes [x] No {} Total\t1,284.50 Tarnwick",
        TABLE.replace('\n', " ")
    );
    for ending in ["docx", "doc", "rtf", "odt"] {
        let text = read("upload", order(ending)).text;
        assert_eq!(text.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" "), expected, "{ending}");
    }
}

#[test]
fn a_workbook_reads_alike_in_each_format() {
    let task = task_for("weight", json!({"type": "number"})).with_locale("de".parse().unwrap());
    for ending in ["xlsx", "xls", "ods"] {
        let document = read("upload", order(ending));
        let expected = format!(
            "Order number\tPL-2280\nDelivery date\t31/04/03\nShip by sea\n\n{TABLE}\nTotal\t\t1,284.50\n\nWeight\t1,250"
        );
        assert_eq!(document.text, expected, "{ending}");
        assert_eq!(by_code(&task, &document).value["weight"].as_f64(), Some(1250.0), "{ending}");
        let [hidden] = document.passed_over() else { panic!("{ending}") };
        assert_eq!((&*hidden.part, hidden.reason), ("the sheet Margins", Reason::Hidden));
    }
}

#[test]
fn a_deck_gives_a_page_for_each_slide() {
    let document = read("upload", order("pptx"));
    assert_eq!(document.text, format!("Ossel Tools Ltd\nOrder number\tPL-2280\n{TABLE}\n\nTotal 1,284.50"));
    assert_eq!(document.page_of(document.text.chars().count() - 1), Some(3));
    assert_eq!(document.passed_over()[0].reason, Reason::Hidden);
}

#[test]
fn rtf_is_read_in_its_code_pages() {
    let file = r"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Arial;}{\f1\fcharset128 Mincho;}}\'c8\'f2\'ee\'e3\'ee {\f1\'89\'7e} \u8364? \uc0\u-10179\u-8704\endash 5}";
    assert_eq!(read("a.doc", file).text, "Итого 円 € 😀–5");
    assert_eq!(read("a.rtf", r"{\rtf1\ansi Gr\'fc\'dfe –5 €}").text, "Grüße –5 €");
}

#[test]
fn the_limits_and_the_refusals_hold_for_each_format() {
    for ending in ["doc", "rtf", "odt", "xls", "ods", "pptx"] {
        let (name, bytes) = (format!("a.{ending}"), order(ending));
        assert_fails(&Reader::new(), &name, &bytes[..bytes.len() / 2], "cut off");
        assert_fails(&limited(|limits| limits.text_bytes = 40), &name, &bytes, "the text is too large");
        if ending != "rtf" {
            assert_fails(
                &limited(|limits| limits.unpacked_bytes = 2000),
                &name,
                &bytes,
                "unpacked content is too large",
            );
        }
    }
    assert_fails(&limited(|limits| limits.pages = 2), "a.pptx", order("pptx"), "too many pages");
    assert_fails(&limited(|limits| limits.pages = 2), "a.txt", "a\x0cb\x0cc", "too many pages");
    assert_fails(&Reader::new(), "a.rtf", format!("{{\\rtf1{}", "{".repeat(100_000)), "nested too deeply");
    let locked = archive(&[("mimetype", ""), ("content.xml", "?"), ("META-INF/manifest.xml", "<encryption-data/>")]);
    assert_eq!(Reader::new().read_bytes("a.odt", &locked).unwrap_err().kind(), ErrorKind::Encrypted);
    let cell = "<table-cell number-columns-repeated='9999'><p>a</p></table-cell>";
    let endless = format!(
        "<a><body><spreadsheet><table><table-row number-rows-repeated='999999'>{cell}</table-row></table></spreadsheet></body></a>"
    );
    let endless = archive(&[("mimetype", ""), ("content.xml", &*endless)]);
    assert_fails(&limited(|limits| limits.text_bytes = 10_000), "a.ods", endless, "too large");
}

#[test]
fn a_changed_byte_gives_a_text_or_a_cause() {
    for (ending, seed) in ["doc", "rtf", "xls"].into_iter().cycle().zip(0..90) {
        let (mut bytes, mut random) = (order(ending), Rng::with_seed(seed));
        for _ in 0..8 {
            let at = random.usize(8..bytes.len());
            bytes[at] = random.u8(..);
        }
        match Reader::new().read_bytes("a", &bytes) {
            Ok(document) => assert!(document.text.len() < 4 * bytes.len(), "{ending} {seed}"),
            Err(error) => assert!(error.message.contains("; "), "{ending} {seed}: {error}"),
        }
    }
}
