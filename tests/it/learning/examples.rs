//! What examples teach, seen through the prompt that a task builds.

use rightshape::document::Document;
use rightshape::task::{Examples, Task};
use serde_json::{Value, json};

use super::{Folder, bookings};

fn documents(rows: &[Value]) -> Vec<Document> {
    let document = |row: &Value| {
        let mut document = Document::new(row["id"].as_str().unwrap(), row["text"].as_str().unwrap());
        document.expected = row.get("expected").cloned();
        document
    };
    rows.iter().map(document).collect()
}

fn task() -> Task {
    Task::load(Folder::new().path("bookings")).unwrap()
}

fn taught(rows: &[Value]) -> Task {
    task().with_examples(Examples::learn(&task(), documents(rows)).unwrap())
}

fn likely_values(task: &Task, document: &Document) -> Value {
    let question = task.messages(document).pop().unwrap().content;
    let (_, hint) = question.rsplit_once("Likely values: ").unwrap();
    serde_json::from_str(hint.lines().next().unwrap()).unwrap()
}

#[test]
fn finds_names_codes_dates_counts_and_absences_in_new_mails() {
    let task = taught(&bookings::rows(1, 100));
    let unseen = documents(&bookings::rows(2, 100));
    let likely: Vec<_> = unseen.iter().map(|document| likely_values(&task, document)).collect();
    for field in ["guest", "reference", "arrival", "nights", "voucher"] {
        let pairs = likely.iter().zip(&unseen);
        let right =
            pairs.filter(|(likely, document)| likely[field] == document.expected.as_ref().unwrap()[field]).count();
        assert!(right >= 90, "{field}: {right} of 100");
    }
}

#[test]
fn an_example_is_not_shown_its_own_label() {
    let mut rows = bookings::rows(1, 30);
    let odd = json!({"id": "odd", "text": "Zebra Quartz\nGuest: Mira Tell", "expected": {"guest": "Zebra Quartz"}});
    rows.extend(vec![odd; 5]);
    let task = taught(&rows);
    let guest = |text| likely_values(&task, &Document::new("new", text))["guest"].clone();
    assert_eq!(guest("Zebra Quartz\nGuest: Mira Tell\nThanks"), "Zebra Quartz");
    assert_eq!(guest("Zebra Quartz\nGuest: Mira Tell"), "Mira Tell");
    assert_eq!(guest("Zebra Quartz\r\nGuest:  Mira Tell\r\n"), "Mira Tell");
}

#[test]
fn the_hash_follows_the_labels_and_not_their_order_or_spelling() {
    let hash = |rows: &[Value]| Examples::learn(&task(), documents(rows)).unwrap().hash().to_owned();
    let mut rows = bookings::rows(1, 12);
    let first = hash(&rows);
    rows.reverse();
    rows[0]["expected"]["nights"] = rows[0]["expected"]["nights"].to_string().into();
    assert_eq!(hash(&rows), first);
    rows[0]["expected"]["nights"] = 99.into();
    assert_ne!(hash(&rows), first);
}

#[test]
fn says_what_it_could_not_learn() {
    let mut rows = bookings::rows(1, 12);
    rows[3]["expected"]["guest"] = "Nobody Here".into();
    rows.push(json!({"id": "bare", "text": "No labels."}));
    assert_eq!(
        Examples::learn(&task(), documents(&rows)).unwrap().to_string(),
        "learned guest, reference, arrival, nights, voucher from 12 examples\n  \
         guest: 1 of 12 labels not found in their text: mail-1-3\n  \
         room: not covered, as no example has a value for it\n  \
         extras: not covered, as no example has a value for it\n  \
         rows without labels, left out: 1"
    );
}

#[test]
fn refuses_examples_that_teach_nothing() {
    let error = |row| Examples::learn(&task(), documents(&[row])).unwrap_err().to_string();
    assert!(error(json!({"id": "a", "text": "Hello"})).contains("no row has labels"));
    assert!(error(json!({"id": "a", "text": "", "expected": {"gust": "Ann"}})).contains("teach no field"));
}

#[test]
fn reads_any_text_with_one_example() {
    let rows = bookings::rows(1, 1);
    let task = taught(&rows);
    for text in [
        "",
        "()",
        "\u{301}",
        "合計１２８０円 (é",
        "½ ﬁ İ 1e999 -0 79228162514264337593543950335",
        rows[0]["text"].as_str().unwrap(),
    ] {
        assert!(likely_values(&task, &Document::new("odd", text)).is_object());
    }
}

#[test]
fn the_hint_names_the_fields_that_the_examples_do_not_cover() {
    let mut schema = task().schema().clone();
    schema["properties"]["extras"] = json!({"type": "array", "items": {"type": "string"}});
    let task = Task::from_schema("bookings", schema).unwrap();
    let examples = documents(&bookings::rows(1, 20));
    let task = task.clone().with_examples(Examples::learn(&task, examples.clone()).unwrap());
    let question = task.messages(&examples[0]).pop().unwrap().content;
    let names = question.lines().find_map(|line| line.strip_prefix("Also read from the document: ")).unwrap();
    assert!(names.ends_with("extras") && !names.contains("guest"), "{names}");
}
