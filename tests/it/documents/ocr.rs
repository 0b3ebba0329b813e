use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rightshape::document::Reader;

use super::pdf::{draw, with_character_map};
use super::{assert_fails, fixture, limited};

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

/// The folder of PP-OCR's models that `tests/scans/install.sh` fills, so that no test depends on the hub.
pub fn models() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/ocr-models");
    assert!(folder.is_dir() || std::env::var_os("CI").is_none(), "CI must run tests/scans/install.sh");
    if !folder.is_dir() {
        eprintln!("skipped in part: run tests/scans/install.sh");
    }
    folder.is_dir().then_some(folder)
}

pub fn in_process() -> Option<Reader> {
    models().map(|folder| Reader::new().ocr(folder.to_str().unwrap()).unwrap())
}

/// With PP-OCR if its models are installed, and otherwise with Tesseract.
pub fn reader() -> Reader {
    in_process().unwrap_or_else(|| Reader::new().ocr("tesseract").unwrap())
}

/// A reader for each engine that is installed.
pub fn engines() -> impl Iterator<Item = Reader> {
    in_process().into_iter().chain(has_tesseract().then(|| Reader::new().ocr("tesseract").unwrap()))
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

#[test]
fn scans_keep_their_rows() {
    for reader in engines() {
        for name in ["scan.png", "skewed.jpg", "scan.pdf"] {
            let document = reader.read_bytes(name, &bytes(name)).unwrap();
            assert!(document.text.contains(PAGE), "{name}: {}", document.text);
            assert_eq!(document.page_starts, [0]);
        }
    }
}

#[test]
fn each_page_of_a_tiff_is_read_whichever_way_up() {
    for reader in engines() {
        let document = reader.read_bytes("fax.tiff", &bytes("fax.tiff")).unwrap();
        let pages: Vec<_> = document.text.match_indices("Total\t475.00").map(|(at, _)| document.page_of(at)).collect();
        assert_eq!(pages, [Some(1), Some(2)], "{}", document.text);
    }
}

#[test]
fn text_in_a_font_with_no_character_map_is_read_from_its_picture() {
    for reader in engines() {
        let map = "1 begincodespacerange <00> <ff> endcodespacerange 1 beginbfrange <30> <39> <e000> endbfrange";
        let file = with_character_map(
            &draw(&[(50, 100, "The whole amount that is due for this order is"), (300, 100, "4750")]),
            map,
        );
        assert_eq!(
            reader.read_bytes("a.pdf", &file).unwrap().text,
            "The whole amount that is due for this order is\t4750"
        );
    }
}

#[test]
fn a_bad_scan_names_the_cause() {
    for reader in engines() {
        for name in ["scan.png", "skewed.jpg", "fax.tiff"] {
            let whole = bytes(name);
            assert_fails(&reader, name, &whole[..whole.len() * 3 / 4], "cut off");
        }
        if has_tesseract() {
            assert_fails(
                &reader.ocr_language("eng+xyz"),
                "scan.png",
                bytes("scan.png"),
                "apt install tesseract-ocr-xyz",
            );
        }
        assert_fails(&limited(|limits| limits.pages = 1), "fax.tiff", bytes("fax.tiff"), "too many pages");
    }
}

#[test]
fn a_scanned_value_has_its_box() {
    for reader in engines() {
        let task =
            rightshape::Task::from_schema("sum", serde_json::json!({"properties": {"total": {"type": "number"}}}))
                .unwrap();
        for name in ["scan.png", "scan.pdf"] {
            let document = reader.read_bytes(name, &bytes(name)).unwrap();
            let record = rightshape::triage(&task, r#"{"total": 475}"#, Some(&document));
            let [found] = record.fields["/total"].boxes[..] else { panic!("{name}: {:?}", record.fields) };
            assert!(
                0.3 < found.left && found.left < found.right && found.right < 1.0 && found.top < found.bottom,
                "{name}: {found:?}"
            );
        }
    }
}
