//! Captions, tables and examples, with no language model; and the check of rows.

mod accuracy;
mod bills;
mod captions;
pub mod corrections;
mod countries;
pub(crate) mod joining;
mod packs;
mod pointing;
mod row_check;
mod second_reading;
mod tables;
mod taught;

use std::sync::Arc;

use rightshape::model::NoModel;
use rightshape::{Cascade, Document, Record, Task};
use serde_json::Value;

/// The start of an invoice, up to its table.
const HEAD: &str = "Ossel Tools Ltd\nInvoice no: A-17\nInvoice date: 2031-03-20\nCurrency: EUR\n";

fn read(task: &Task, text: &str) -> Record {
    Cascade::new(Arc::new(NoModel)).extract(task, &Document::new("test", text))
}

#[track_caller]
fn accepted(task: &Task, text: &str) -> Value {
    let record = read(task, text);
    assert!(record.is_accepted(), "{text}\n{:?}\n{:?}", record.candidate, record.violations);
    record.value
}

fn bare(schema: Value) -> Task {
    Task::from_schema("own", schema).unwrap()
}

/// Each row's cells, joined by bars.
fn rows(list: &Value) -> Vec<String> {
    let cell = |cell: &Value| {
        cell.as_f64().map_or_else(|| cell.as_str().unwrap_or("").to_owned(), |number| number.to_string())
    };
    let row = |row: &Value| row.as_object().unwrap().values().map(cell).collect::<Vec<_>>().join("|");
    list.as_array().unwrap().iter().map(row).collect()
}
