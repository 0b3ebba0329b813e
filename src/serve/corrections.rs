//! `/v1/check` and `/v1/examples`: check a person's answer, and keep it as a labelled example.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use rightshape_base::files;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{ApiError, Result};
use super::turn::{Turn, parse_json};
use super::{Server, Shared};
use crate::cascade::{Correction, Spans};
use crate::document::{Document, read_context};
use crate::lint::rules;
use crate::task::Task;

const MAX_FILE_BYTES: u64 = 200_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Labelled {
    task: Option<String>,
    id: Option<String>,
    text: String,
    context: Option<Value>,
    expected: Value,
    #[serde(default)]
    spans: Spans,
}

/// The document has the request's `id`, or the start of its hash.
fn checked<'a>(server: &'a Server, body: &[u8]) -> Result<(&'a Task, Document, Correction)> {
    let Labelled { task, id, text, context, expected, spans } = parse_json(body)?;
    let task = server.config.tasks.find(task.as_deref())?;
    if text.trim().is_empty() {
        return Err(ApiError::invalid("text", "an example needs its document's text"));
    }
    let context = read_context(context).map_err(|message| ApiError::invalid("context", message))?;
    let mut document = Document { context, ..Document::new("", text) };
    document.id = id.unwrap_or_else(|| document.hash()[..16].to_owned());
    let mut correction = Correction::check(task, &expected.to_string(), &document, &spans);
    // A blank teaches nothing. Any other rule may be wrong where the person is right.
    let blanks = correction.warnings.extract_if(.., |warning| warning.rule == rules::HOLLOW_FIELD);
    correction.faults.extend(blanks);
    Ok((task, document, correction))
}

pub(super) async fn check(State(server): Shared, body: Body) -> Result<Json<Correction>> {
    let (turn, body) = Turn::begin(&server, body).await?;
    turn.prepare(move |server| checked(server, &body).map(|(_, _, correction)| Json(correction))).await
}

pub(super) async fn save(State(server): Shared, body: Body) -> Result<Json<Value>> {
    let (turn, body) = Turn::begin(&server, body).await?;
    turn.prepare(move |server| {
        let (task, document, Correction { value: expected, faults, warnings, .. }) = checked(server, &body)?;
        if !faults.is_empty() {
            return Err(ApiError::failed(&faults));
        }
        let id = &document.id;
        let mut row = json!({"id": id, "text": document.text, "expected": expected});
        if !document.context.is_empty() {
            row["context"] = json!(document.context);
        }
        let name = task.id().name.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        let path = server.config.corrections.join(format!("{name}.jsonl"));
        let (examples, replaced) = put(&path, &row).map_err(|error| {
            ApiError::internal(format!("{}: {error}; name another folder with --corrections", path.display()))
        })?;
        let file = path.display().to_string();
        Ok(Json(json!({"file": file, "examples": examples, "replaced": replaced, "expected": expected, "warnings": warnings})))
    })
    .await
}

/// Adds `row` in place of any earlier one with its text, all or nothing. Returns the number of rows, and
/// whether one was replaced.
fn put(path: &Path, row: &Value) -> io::Result<(usize, bool)> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    // Other threads and other servers save here too. The file itself is replaced, so it cannot hold the lock.
    let name = path.file_name().unwrap_or_default().display();
    let lock = File::options().append(true).create(true).open(path.with_file_name(format!(".{name}.lock")))?;
    lock.lock()?;
    let rows = files::replace(path, |copy| {
        let (mut rows, mut has_replaced) = (1, false);
        if let Ok(metadata) = path.metadata() {
            if metadata.len() > MAX_FILE_BYTES {
                return Err(io::Error::other("the file is over the limit of 200 MB"));
            }
            for line in BufReader::new(File::open(path)?).lines() {
                let line = line?;
                let is_replaced = serde_json::from_str::<Value>(&line).is_ok_and(|old| old["text"] == row["text"]);
                has_replaced |= is_replaced;
                if !is_replaced && !line.trim().is_empty() {
                    writeln!(copy, "{line}")?;
                    rows += 1;
                }
            }
        }
        writeln!(copy, "{row}")?;
        Ok((rows, has_replaced))
    });
    // Closing alone would leave the lock with a parser that another thread is just starting.
    lock.unlock()?;
    rows
}
