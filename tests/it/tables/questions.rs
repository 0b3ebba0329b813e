//! What a model is asked about a table, and what it is spared.

use std::sync::Arc;

use rightshape::cascade::Stage;
use rightshape::{Cascade, Document, Record, Task};
use serde_json::json;

use super::{list, list_task, rows};
use crate::readers::joining::Overruled;
use crate::remote::mock::{Api, Mock, Reply};

fn cascade(mock: &Mock) -> Cascade {
    Cascade::new(Arc::new(Overruled(Arc::new(mock.model("retries = 0"))))).single_reading()
}

fn stages(record: &Record) -> Vec<Stage> {
    record.attempts.iter().map(|attempt| attempt.stage).collect()
}

#[test]
fn one_header_is_asked_about_once_in_a_run() {
    let mock = Mock::scripted(Api::Compatible, [Reply::text(r#"{"guest": "Gast", "employer": "Firma"}"#)]);
    let (cascade, task) = (cascade(&mock), list_task("guests", "", "guest employer"));
    let read = |row: &str| {
        cascade.extract(&task, &Document::new("test", format!("Gast\tPlatz\tFirma\n{row}\nOdo Penn\tB2\tWren")))
    };
    let (first, second) = (read("Mira Tell\tA1\tPell"), read("Ada Holt\tC3\tOssel"));
    assert_eq!(rows(&first.value), ["Mira Tell|Pell", "Odo Penn|Wren"]);
    assert_eq!(rows(&second.value), ["Ada Holt|Ossel", "Odo Penn|Wren"]);
    assert_eq!((stages(&first), stages(&second)), (vec![Stage::Question], vec![]));
}

#[test]
fn the_model_picks_among_tables_that_fit_alike() {
    let replies = [r#"{"answer": "B"}"#, r#"{"ship": "Schiff", "tons": "Tonnen"}"#].map(Reply::text);
    let mock = Mock::scripted(Api::Compatible, replies);
    let text = "Lastwagen\tFahrten\nVan\t14\nTruck\t9\n\nSchiff\tTonnen\nWren\t300\nTarn\t120";
    let record = cascade(&mock).extract(&list_task("ships", "", "ship tons:integer"), &Document::new("test", text));
    assert_eq!(rows(&record.value), ["Wren|300", "Tarn|120"], "{:?}", record.violations);
}

#[test]
fn the_other_fields_are_drafted_without_the_middle_of_a_long_table() {
    let schema = json!({"type": "object", "properties": {"keeper": {"type": "string"}, "stock": list("", "part count:integer")}});
    let table: String = (100..400).map(|part| format!("HX-{part}\t{}\n", part % 7 + 1)).collect();
    let text = format!("Mira Tell counted these.\n\nPart\tCount\n{table}");
    let mock = Mock::scripted(Api::Compatible, [Reply::text(r#"{"keeper": "Mira Tell", "stock": ["#)]);
    let record = cascade(&mock).extract(&Task::from_schema("own", schema).unwrap(), &Document::new("test", text));
    assert_eq!(
        (record.value["keeper"].as_str(), rows(&record.value).len()),
        (Some("Mira Tell"), 300),
        "{:?}",
        record.violations
    );
    let prompt = mock.requests()[0].body.to_string();
    assert!(prompt.contains("HX-101") && prompt.contains("HX-399") && !prompt.contains("HX-250"), "{prompt}");
}

#[test]
fn the_rows_that_a_draft_lacks_are_copied_from_the_columns_that_it_used() {
    let draft =
        r#"{"guests": [{"guest": "Mira Tell", "employer": "Pell"}, {"guest": "Ada Holt", "employer": "Ossel"}]}"#;
    let mock = Mock::scripted(Api::Compatible, ["I cannot tell.", draft].map(Reply::text));
    let text = "Gast\tPlatz\tFirma\nMira Tell\tA1\tPell\nOdo Penn\tB2\tWren\nAda Holt\tC3\tOssel";
    let record = cascade(&mock).extract(&list_task("guests", "", "guest employer"), &Document::new("test", text));
    assert_eq!(rows(&record.value), ["Mira Tell|Pell", "Odo Penn|Wren", "Ada Holt|Ossel"], "{:?}", record.violations);
}
