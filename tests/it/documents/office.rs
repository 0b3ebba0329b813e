//! Workbooks, photos from phones, archives, mailboxes, and text in other encodings.

use rightshape::Document;
use rightshape::document::{ReadError, Reader};

use super::markup::archive;
use super::{assert_fails, fixture, limited, read};

pub fn read_file(reader: &Reader, name: &str, bytes: impl AsRef<[u8]>) -> Vec<Result<Document, ReadError>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    reader.read(&[folder.path().join(name)]).collect()
}

fn texts(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_file(&Reader::new(), name, bytes).into_iter().map(|document| document.unwrap().text).collect()
}

#[test]
fn a_workbook_reads_as_it_is_shown() {
    let bytes = std::fs::read(fixture("bill.xlsx")).unwrap();
    let document = read("upload", &bytes);
    assert_eq!(
        document.text,
        "Ossel Tools Ltd\nDate\t2031-04-03\nDue\t02/05/2031 (2031-05-02)\n\nItem\tDebit\tCredit\nSaw\t£1,234.50\nRefund\t\t0.30\n\n\
         Old price\nVAT\t19%\nAccount\t123456789012345\nSum"
    );
    for cause in ["hidden rows", "struck out", "no saved value", "Margins is hidden"] {
        assert!(document.notes.iter().any(|note| note.contains(cause)), "{cause}: {:?}", document.notes);
    }
    assert_fails(&limited(|limits| limits.unpacked_bytes = 2000), "a.xlsx", &bytes, "too large");
    assert_fails(&Reader::new(), "a.xlsx", &bytes[..bytes.len() / 2], "cut off");
}

#[test]
fn a_heic_photo_goes_through_ocr() {
    let has_converter = std::process::Command::new("heif-convert").output().is_ok();
    assert!(has_converter || std::env::var_os("CI").is_none(), "CI must install libheif-examples");
    if has_converter && super::ocr::has_tesseract() {
        let bytes = std::fs::read(fixture("scan.heic")).unwrap();
        let text = read("IMG_1", &bytes).text;
        assert!(text.contains("Oak desk\t2\t400.00"), "{text}");
        assert_fails(&Reader::new(), "a.heic", &bytes[..200], "cannot be decoded");
    }
}

#[test]
fn an_archive_is_a_folder_whose_bad_files_fail_alone() {
    let bytes =
        archive(&[("b/2.html", "<s>x</s>two"), ("1.txt", "one"), ("3.pdf", "broken"), ("__MACOSX/._1.txt", "x")]);
    let [one, broken, two] = &read_file(&Reader::new(), "a.zip", &bytes)[..] else { panic!() };
    let (one, broken, two) = (one.as_ref().unwrap(), broken.as_ref().unwrap_err(), two.as_ref().unwrap());
    assert!(
        one.id.ends_with("a.zip/1.txt") && broken.id.ends_with("a.zip/3.pdf") && two.id.ends_with("a.zip/b/2.html")
    );
    assert_eq!((&*one.text, one.notes.len(), &*two.text, two.notes.len()), ("one", 0, "two", 1));

    let task = rightshape::Task::from_schema("any", serde_json::json!({})).unwrap();
    assert_eq!(rightshape::triage(&task, "{}", Some(&read("a.zip", &bytes))).violations[0].rule, "several_documents");
    assert_fails(
        &limited(|limits| limits.unpacked_bytes = 100),
        "a.zip",
        archive(&[("a.txt", &"a".repeat(999))]),
        "too large",
    );
}

#[test]
fn a_mailbox_and_an_array_give_a_document_for_each() {
    let message =
        |body| format!("From a@example.com Thu Apr  3 09:12:00 2031\nSubject: {body}\n\n{body}\n>From here\n\n");
    let both = ["Subject: one\n\none\nFrom here", "Subject: two\n\ntwo\nFrom here"];
    for name in ["in.mbox", "Inbox"] {
        assert_eq!(texts(name, message("one") + &message("two")), both);
    }
    assert_eq!(
        texts("rows.json", "\u{feff}[\n {\"id\": 1, \"text\": \"one\"},\n {\"Text\": \"two\"}\n]"),
        ["one", "two"]
    );
    assert_eq!(texts("order.json", r#"[{"sku": 1}, {"sku": 2}]"#).len(), 1);
}

#[test]
fn a_quote_in_a_tab_separated_cell_is_text() {
    let rows = "id\ttext\n1\t\"Deluxe lamp\n\n2\t\"Oak\" desk\n3\t\"two\nlines\"\n4\t\"a\tb \"\"c\"\"\"\n5\tpipe 3\"\n6\t\"open\n";
    let expected = ["\"Deluxe lamp", "\"Oak\" desk", "two\nlines", "a\tb \"c\"", "pipe 3\"", "\"open"];
    for rows in [rows.to_owned(), rows.replace('\n', "\r\n")] {
        assert_eq!(texts("a.tsv", rows), expected);
    }
}

#[test]
fn a_bad_rows_line_is_the_same_with_any_line_end() {
    for end in ["\n", "\r\n"] {
        let rows = read_file(&Reader::new(), "a.csv", "id,text\n1,one\n2,two,extra\n".replace('\n', end));
        assert!(rows[1].as_ref().unwrap_err().message.contains("line 3 "), "{:?}", rows[1]);
    }
}

#[test]
fn text_that_is_not_unicode_needs_its_encoding_named() {
    let named = Reader::new().encoding("Windows-1252").unwrap();
    let mail = b"Subject: a\nMIME-Version: 1.0\n\nCaf\xe9 \x805";
    for (name, bytes) in [
        ("a.txt", &b"Caf\xe9 \x805"[..]),
        ("a.csv", b"text\r\nCaf\xe9 \x805"),
        ("a.html", b"Caf\xe9 \x805"),
        ("a.eml", mail),
    ] {
        assert!(read_file(&named, name, bytes)[0].as_ref().unwrap().text.ends_with("Café €5"), "{name}");
        let told = read_file(&Reader::new(), name, bytes)
            .remove(0)
            .map_or_else(|error| error.message, |read| read.notes.concat());
        assert!(told.contains("--encoding"), "{name}: {told}");
    }
    assert_eq!(named.read_bytes("a.txt", "Café".as_bytes()).unwrap().text, "Café");
    assert!(Reader::new().encoding("ansi").is_err());
}
