//! An answer from any source is held against the table that has its rows.

use std::path::Path;

use rightshape::document::Reader;
use rightshape::{Document, Task, triage};
use serde_json::{Value, json};

use super::{by_code, list_task};
use crate::content::broken;

const STOCK: &str = "Name\tOrdered\tHeld\nHinge\t14\t3\nBolt\t250\t40\nKnob\t9\t9\nLatch\t6\t2\nTotal\t279\t54";
const RIGHT: [(&str, u32, u32); 4] = [("Hinge", 14, 3), ("Bolt", 250, 40), ("Knob", 9, 9), ("Latch", 6, 2)];

fn broken_by(description: &str, text: &str, rows: &[(&str, u32, u32)]) -> Vec<String> {
    let rows: Vec<_> =
        rows.iter().map(|(name, wanted, held)| json!({"name": name, "wanted": wanted, "held": held})).collect();
    let task = list_task("stock", description, "name wanted:integer held:integer");
    broken(&triage(&task, &json!({"stock": rows}).to_string(), Some(&Document::new("test", text))))
}

#[test]
fn each_item_must_be_one_row_and_each_row_one_item() {
    let [hinge, bolt, knob, latch] = RIGHT;
    assert!(broken_by("", STOCK, &RIGHT).is_empty());
    assert!(broken_by("", STOCK, &[latch, bolt, hinge, knob]).is_empty());
    assert_eq!(broken_by("", STOCK, &[hinge, bolt, knob]), ["aggregate_mismatch /stock"]);
    assert_eq!(broken_by("", STOCK, &[hinge, bolt, knob, latch, ("Total", 279, 54)]), ["aggregate_mismatch /stock"]);
    assert_eq!(broken_by("Totals included", STOCK, &RIGHT), ["aggregate_mismatch /stock"]);
    assert_eq!(broken_by("", STOCK, &[hinge, bolt, knob, latch, bolt]), ["ungrounded /stock/4"]);
    assert_eq!(broken_by("", STOCK, &[hinge, bolt, knob, ("Latch", 6, 3)]), ["uncued /stock/3/held"]);
}

#[test]
fn the_rows_of_the_next_page_count_too() {
    for page_break in ["\n\nPage 1\n\n", "\n\nPage 1\n\nName\tOrdered\tHeld\n", "\n\n"] {
        let text = STOCK.replace("\nKnob", &format!("{page_break}Knob"));
        assert!(broken_by("", &text, &RIGHT).is_empty(), "{text}");
        assert_eq!(broken_by("", &text, &RIGHT[..2]), ["aggregate_mismatch /stock"], "{text}");
    }
}

#[test]
fn a_list_that_asks_for_some_rows_need_not_have_all() {
    assert!(broken_by("Only what is short", STOCK, &RIGHT[..2]).is_empty());
}

#[test]
fn lines_that_align_by_chance_do_not_hold_a_list() {
    let text = "Flight 352\n  from  Zurich    07:25\n  to    Helsinki  11:10\n\nFlight 641\n  from  Helsinki  14:15\n  to    Zurich    15:50";
    let answer = json!({"legs": [{"origin": "Zurich", "goal": "Helsinki"}, {"origin": "Helsinki", "goal": "Zurich"}]});
    let record = triage(&list_task("legs", "", "origin goal"), &answer.to_string(), Some(&Document::new("test", text)));
    assert!(record.is_accepted(), "{:?}", record.violations);
}

#[test]
fn a_sign_must_be_that_of_its_column() {
    let task = list_task("entries", "", "date:date amount:signed");
    let document =
        Document::new("test", "Date\tDebit\tCredit\n2031-03-03\t42.10\t\n2031-03-07\t\t9.00\n2031-03-08\t5.00\t");
    let answer = |first: f64| {
        let rows = [("2031-03-03", first), ("2031-03-07", 9.0), ("2031-03-08", -5.0)];
        json!({"entries": rows.map(|(date, amount)| json!({"date": date, "amount": amount}))}).to_string()
    };
    assert!(triage(&task, &answer(-42.1), Some(&document)).is_accepted());
    assert_eq!(broken(&triage(&task, &answer(42.1), Some(&document))), ["uncued /entries/0/amount"]);
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .filter(|(_, own)| !own.is_null())
            .map(|(name, own)| (name.clone(), without_nulls(own)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.as_f64().map_or_else(|| value.clone(), Value::from),
    }
}

/// The model-labelled cases of `tests/data/tables`: one file for each kind of table that similar tools misread.
#[test]
fn each_case_is_read_and_checked() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/tables");
    for line in std::fs::read_to_string(folder.join("cases.jsonl")).unwrap().lines() {
        let case: Value = line.parse().unwrap();
        let document = Reader::new().read(&[folder.join(case["file"].as_str().unwrap())]).next().unwrap().unwrap();
        let each = |key: &str| case[key].as_array().into_iter().flatten();
        assert!(each("contains").all(|part| document.text.contains(part.as_str().unwrap())), "{}", case["id"]);
        assert!(each("lacks").all(|part| !document.text.contains(part.as_str().unwrap())), "{}", case["id"]);
        let Some(schema) = case.get("schema") else { continue };
        let task = Task::from_schema("case", schema.clone()).unwrap();
        if let Some(expected) = case.get("expected") {
            let record = by_code(&task, &document);
            assert_eq!(
                without_nulls(&record.value),
                without_nulls(expected),
                "{}: {:?}",
                case["id"],
                record.violations
            );
        }
        for (key, is_right) in [("accept", true), ("reject", false)] {
            for answer in each(key) {
                let record = triage(&task, &answer.to_string(), Some(&document));
                assert_eq!(record.is_accepted(), is_right, "{}: {:?}", case["id"], record.violations);
            }
        }
    }
}
