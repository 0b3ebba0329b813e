use std::fs;

use rightshape::document::{Document, ReadError, Reader};
use serde_json::json;

use super::limited;

/// The rows of a file, with its folder taken out of ids and messages.
fn rows_with(reader: &Reader, name: &str, content: impl AsRef<[u8]>) -> Vec<Result<Document, ReadError>> {
    let folder = tempfile::tempdir().unwrap();
    let inputs = [folder.path().join(name)];
    fs::write(&inputs[0], content).unwrap();
    fs::write(folder.path().join("beside.txt"), "from a file").unwrap();
    let shorten = |text: &mut String| *text = text.replace(&format!("{}/", folder.path().display()), "");
    let mut rows: Vec<_> = reader.read(&inputs).collect();
    assert_eq!(reader.count(&inputs), Some(rows.len() as u64));
    for row in &mut rows {
        match row {
            Ok(document) => shorten(&mut document.id),
            Err(error) => [&mut error.id, &mut error.message].into_iter().for_each(shorten),
        }
    }
    rows
}

fn rows(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let show = |row: Result<Document, ReadError>| {
        row.map_or_else(|error| error.to_string(), |row| format!("{}={}", row.id, row.text))
    };
    rows_with(&Reader::new(), name, content).into_iter().map(show).collect()
}

#[test]
fn every_row_gets_an_id_of_its_own() {
    let lines = r#"{"id": 7, "text": "a"}

        {"id": "7", "text": "b"}
        {"text": "c"}
        {"file": "beside.txt"}
        {"id": "7#2", "text": "d"}"#;
    assert_eq!(rows("r.jsonl", lines), ["7=a", "7#2=b", "r.jsonl#3=c", "beside.txt=from a file", "7#2#2=d"]);
    let second = rows_with(&Reader::new(), "r.jsonl", lines).remove(1).unwrap();
    assert_eq!(second.notes, ["an earlier document has the id `7`, so this one is `7#2`"]);
}

#[test]
fn a_bad_line_fails_alone() {
    let lines = [
        &b"{\"id\": \"a\", \"text\": \"cut"[..],
        b"[1]",
        b"{\"id\": \"c\", \"text\": \" \"}",
        b"{\"id\": \"d\", \"file\": \"absent.pdf\"}",
        b"{\"id\": \"e\", \"text\": \"x\", \"context\": [1]}",
        b"{\"text\": \"\xff\"}",
        b"{\"id\": \"g\", \"text\": \"fine\"}",
    ];
    let starts = [
        "r.jsonl#1: r.jsonl, line 1 is not valid JSON",
        "r.jsonl#2: r.jsonl, line 2 is not a JSON object",
        "c: r.jsonl, line 3: the row is empty",
        "d: absent.pdf: the file cannot be opened",
        "e: r.jsonl, line 5: `context` must list",
        "r.jsonl#6: r.jsonl, line 6: the text is not UTF-8",
        "g=fine",
    ];
    let found = rows("r.jsonl", lines.join(&b'\n'));
    assert_eq!(found.len(), starts.len());
    found.iter().zip(starts).for_each(|(found, start)| assert!(found.starts_with(start), "{found}"));
}

#[test]
fn json_lines_take_any_line_end_but_no_array() {
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            rows("r.jsonl", format!("\u{feff}{}{end}{}", json!({"id": 1, "text": "a"}), json!({"ID": 2, "Text": "b"}))),
            ["1=a", "2=b"]
        );
    }
    let array = rows("r.jsonl", "[\n  {\"text\": \"a\"}\n]");
    assert!(matches!(&array[..], [error] if error.contains("a JSON array")), "{array:?}");
}

#[test]
fn an_oversized_line_fails_alone() {
    let lines = format!("{}\n{}\n", json!({"text": "x".repeat(500)}), json!({"text": "small"}));
    let found = rows_with(&limited(|limits| limits.text_bytes = 100), "r.jsonl", lines);
    assert!(found[0].as_ref().unwrap_err().message.contains("line 1 is too large"));
    assert_eq!(found[1].as_ref().unwrap().text, "small");
}

#[test]
fn csv_reads_the_same_however_it_was_saved() {
    let clean = "id,text\n1,\"Total: 1,50\nPaid\"\n2,Café\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        clean.as_bytes(),
        &utf16,
        "id, text\r1,\"Total: 1,50\nPaid\"\r2, \"Café\" \r".as_bytes(),
        "\u{feff}ID;Text\r\n1;\"Total: 1,50\r\nPaid\"\r\n;\r\n\r\n2;Café".as_bytes(),
        "Document\nExported today, by hand\n\n Text \t Id \t\n\"Total: 1,50\nPaid\"\t1\t\nCafé\t2\t\n".as_bytes(),
        "sep=|\nid|note|body\n1||\"Total: 1,50\nPaid\"\nid|note|body\n2|x|Café\n".as_bytes(),
    ] {
        assert_eq!(rows("r.CSV", content), ["1=Total: 1,50\nPaid", "2=Café"]);
    }
    assert_eq!(rows("r.csv", "text\nTotal: 1,50; paid\n"), ["r.csv#1=Total: 1,50; paid"]);
}

#[test]
fn csv_carries_labels_and_source_sets() {
    let by_columns = "text,expected.total,expected.vendor.name,context.vendors\nx,5.00,North,V1; V2\n";
    let as_json = r#"text,Expected,context
x,"{""total"": ""5.00"", ""vendor"": {""name"": ""North""}}","{""vendors"": [""V1"", ""V2""]}""#;
    for content in [by_columns, as_json, &by_columns.replace("expected.total", "EXPECTED.TOTAL")] {
        let document = rows_with(&Reader::new(), "r.csv", content).remove(0).unwrap();
        assert_eq!(document.expected, Some(json!({"total": "5.00", "vendor": {"name": "North"}})));
        assert_eq!(json!(document.context), json!({"vendors": ["V1", "V2"]}));
    }
}

#[test]
fn csv_that_would_lose_text_says_where() {
    let found = rows("r.csv", "Title\nid,text\n1,Total 1,50\n\n2,fine\n3,\"cut\noff");
    assert!(found[0].contains("line 3 has 3 cells under 2 columns"), "{found:?}");
    assert_eq!(found[1], "2=fine");
    assert!(found[2].contains("line 6 opens a quote that is never closed"), "{found:?}");
    assert!(
        rows("r.csv", "date;amount\n1;2\n")[0].contains("no column is named `text` or `file` (found `date`, `amount`)")
    );
    assert!(rows("r.csv", "id, text\n1, \"two\nlines\"")[0].contains("line 2: a space stands before an opening quote"));
    assert_eq!(rows("r.csv", "id,text\n"), ["r.csv: the file is empty: it has no rows"]);
}

#[test]
fn a_labelled_table_may_have_a_row_of_units_and_one_of_sums() {
    let texts = |content: &str| -> Vec<_> {
        rows_with(&Reader::new(), "a.csv", content).into_iter().map(|row| row.map(|own| own.text).ok()).collect()
    };
    let both = [Some("one".to_owned()), Some("two".into())];
    assert_eq!(texts("id,text,expected.total\n,,EUR\na,one,1\nb,two,2\nTotal,,3\n"), both);
    assert_eq!(texts("text;expected.total\none;1\ntwo;2\nSumme:;3\n"), both);
    // A row that lost its text is still told.
    assert_eq!(texts("id,text,expected.total\na,,1\n,,2\n"), [None, None]);
}

#[test]
fn a_cell_just_past_the_limit_fails_its_row() {
    let rows =
        rows_with(&limited(|limits| limits.text_bytes = 100), "a.csv", format!("text\n{}\nshort\n", "a".repeat(101)));
    assert!(rows[0].as_ref().unwrap_err().message.contains("line 2: the row is too large"), "{rows:?}");
    assert_eq!(rows[1].as_ref().unwrap().text, "short");
}
