use std::fs;
use std::process::Command;

use rightshape::document::Reader;

use super::pdf::{draw, with_character_map};
use super::{assert_fails, fixture, limited, read};

pub const PAGE: &str =
    "Invoice number:\t20417\nItem\tQuantity\tAmount\nOak desk\t2\t400.00\nReading lamp\t3\t75.00\nTotal\t475.00";

pub fn has_tesseract() -> bool {
    let is_found = Command::new("tesseract").arg("--version").output().is_ok();
    assert!(is_found || std::env::var_os("CI").is_none(), "CI must install tesseract");
    if !is_found {
        eprintln!("skipped: `tesseract` is not installed");
    }
    is_found
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

#[test]
fn scans_keep_their_rows() {
    if !has_tesseract() {
        return;
    }
    for name in ["scan.png", "skewed.jpg", "scan.pdf"] {
        let document = read(name, bytes(name));
        assert!(document.text.contains(PAGE), "{name}: {}", document.text);
        assert_eq!(document.page_starts, [0]);
    }
}

#[test]
fn each_page_of_a_tiff_is_read_whichever_way_up() {
    if !has_tesseract() {
        return;
    }
    let document = read("fax.tiff", bytes("fax.tiff"));
    let pages: Vec<_> = document.text.match_indices("Total\t475.00").map(|(at, _)| document.page_of(at)).collect();
    assert_eq!(pages, [Some(1), Some(2)], "{}", document.text);
}

#[test]
fn text_in_a_font_with_no_character_map_is_read_from_its_picture() {
    if !has_tesseract() {
        return;
    }
    let map = "1 begincodespacerange <00> <ff> endcodespacerange 1 beginbfrange <30> <39> <e000> endbfrange";
    let file = with_character_map(
        &draw(&[(50, 100, "The whole amount that is due for this order is"), (300, 100, "4750")]),
        map,
    );
    assert_eq!(read("a.pdf", file).text, "The whole amount that is due for this order is\t4750");
}

#[test]
fn a_bad_scan_names_the_cause() {
    if !has_tesseract() {
        return;
    }
    for name in ["scan.png", "skewed.jpg", "fax.tiff"] {
        let whole = bytes(name);
        assert_fails(&Reader::new(), name, &whole[..whole.len() * 3 / 4], "cut off");
    }
    assert_fails(
        &Reader::new().ocr_language("eng+xyz"),
        "scan.png",
        bytes("scan.png"),
        "apt install tesseract-ocr-xyz",
    );
    assert_fails(&limited(|limits| limits.pages = 1), "fax.tiff", bytes("fax.tiff"), "too many pages");
}

#[test]
fn a_scanned_value_has_its_box() {
    if !has_tesseract() {
        return;
    }
    let task =
        rightshape::Task::from_schema("sum", serde_json::json!({"properties": {"total": {"type": "number"}}})).unwrap();
    for name in ["scan.png", "scan.pdf"] {
        let document = read(name, fs::read(fixture(name)).unwrap());
        let record = rightshape::triage(&task, r#"{"total": 475}"#, Some(&document));
        let [found] = record.fields["/total"].boxes[..] else { panic!("{name}: {:?}", record.fields) };
        assert!(
            0.3 < found.left && found.left < found.right && found.right < 1.0 && found.top < found.bottom,
            "{name}: {found:?}"
        );
    }
}
