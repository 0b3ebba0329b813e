//! Turns checked answers into labelled examples.

use serde_json::{Value, json};

use crate::cascade::{Path, Record};
use crate::document::Document;

/// Whether a person or the upper tier gave the accepted answer, which the first tier therefore has yet to learn.
pub(crate) fn is_teaching(record: &Record) -> bool {
    record.is_accepted() && (record.path == Path::Escalated || record.review.is_some())
}

/// A row for `--examples`.
pub(crate) fn example(record: &Record, document: &Document) -> Value {
    let mut row = match record.review {
        Some(_) => json!({"id": record.id, "provenance": "reviewed", "text": document.text}),
        None => json!({"id": record.id, "provenance": "model-labelled", "model": record.model, "text": document.text}),
    };
    if !document.context.is_empty() {
        row["context"] = json!(document.context);
    }
    row["expected"] = record.value.clone();
    row
}
