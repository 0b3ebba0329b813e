//! `/v1/examples`: keeps a corrected answer as a labelled example.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::error::{ApiError, Result};
use super::turn::{Turn, parse_json};
use crate::cascade::triage;
use crate::document::{Document, read_context};
use crate::files;
use crate::lint::rules;

const MAX_FILE_BYTES: u64 = 200_000_000;
/// A label that breaks one of these is a slip. Any other rule may be wrong where the person is right.
const SLIPS: [&str; 6] =
    [rules::SCHEMA, rules::BAD_ENUM, rules::OUT_OF_RANGE, rules::HOLLOW_FIELD, rules::AMBIGUOUS, rules::UNREADABLE];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Correction {
    task: Option<String>,
    id: Option<String>,
    text: String,
    context: Option<Value>,
    expected: Value,
}

pub(super) async fn save(State(server): Shared, body: Body) -> Result<Json<Value>> {
    let (turn, body) = Turn::begin(&server, body).await?;
    turn.prepare(move |server| {
        let Correction { task, id, text, context, expected } = parse_json(&body)?;
        let task = server.config.tasks.find(task.as_deref())?;
        if text.trim().is_empty() {
            return Err(ApiError::invalid("text", "an example needs its document's text"));
        }
        let context = read_context(context).map_err(|message| ApiError::invalid("context", message))?;
        let document = Document { context, ..Document::new("", text) };
        let record = triage(task, &expected.to_string(), Some(&document));
        let (slips, warnings): (Vec<_>, Vec<_>) =
            record.violations.iter().cloned().partition(|violation| SLIPS.contains(&violation.rule.as_str()));
        let Some(expected) = record.answer().filter(|_| slips.is_empty()) else {
            return Err(ApiError::failed(&record.violations).with("violations", json!(slips)));
        };
        let id = id.unwrap_or_else(|| record.document_hash[..16].to_owned());
        let mut row = json!({"id": id, "text": document.text, "expected": expected});
        if !document.context.is_empty() {
            row["context"] = json!(document.context);
        }
        let name = task.id().name.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        let path = server.config.corrections.join(format!("{name}.jsonl"));
        let examples = put(&path, &row).map_err(|error| {
            ApiError::internal(format!("{}: {error}; name another folder with --corrections", path.display()))
        })?;
        let file = path.display().to_string();
        Ok(Json(json!({"file": file, "examples": examples, "expected": expected, "warnings": warnings})))
    })
    .await
}

/// Adds `row` in place of any earlier one with its text, all or nothing. Returns the number of rows.
fn put(path: &Path, row: &Value) -> io::Result<usize> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    // Other threads and other servers save here too. The file itself is replaced, so it cannot hold the lock.
    let name = path.file_name().unwrap_or_default().display();
    let lock = File::options().append(true).create(true).open(path.with_file_name(format!(".{name}.lock")))?;
    lock.lock()?;
    let rows = files::replace(path, |copy| {
        let mut rows = 1;
        if let Ok(metadata) = path.metadata() {
            if metadata.len() > MAX_FILE_BYTES {
                return Err(io::Error::other("the file is over the limit of 200 MB"));
            }
            for line in BufReader::new(File::open(path)?).lines() {
                let line = line?;
                let is_replaced = serde_json::from_str::<Value>(&line).is_ok_and(|old| old["text"] == row["text"]);
                if !is_replaced && !line.trim().is_empty() {
                    writeln!(copy, "{line}")?;
                    rows += 1;
                }
            }
        }
        writeln!(copy, "{row}")?;
        Ok(rows)
    });
    // Closing alone would leave the lock with a parser that another thread is just starting.
    lock.unlock()?;
    rows
}
