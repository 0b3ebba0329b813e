//! Turns checked answers into labelled examples.

use serde_json::{Value, json};

use crate::cascade::{Path, Record};
use crate::document::Document;

/// Whether the upper tier gave the accepted answer, which the first tier therefore has yet to learn.
pub(crate) fn is_teaching(record: &Record) -> bool {
    record.is_accepted() && record.path == Path::Escalated
}

/// A row for `--examples`.
pub(crate) fn example(record: &Record, document: &Document) -> Value {
    let mut row =
        json!({"id": record.id, "provenance": "model-labelled", "model": record.model, "text": document.text});
    if !document.context.is_empty() {
        row["context"] = json!(document.context);
    }
    row["expected"] = record.value.clone();
    row
}
