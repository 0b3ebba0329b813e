//! `/v1/check` and `/v1/examples`: check a person's answer, and keep it as a decision that is learned from.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{ApiError, Result};
use super::saved::Saved;
use super::turn::{Turn, parse_json};
use super::{Server, Shared};
use crate::cascade::{Correction, Spans};
use crate::document::{Document, read_context};
use crate::lint::rules;
use crate::task::Task;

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
        let (task, document, correction) = checked(server, &body)?;
        if !correction.faults.is_empty() {
            return Err(ApiError::failed(&correction.faults));
        }
        let (expected, warnings) = (correction.value.clone(), correction.warnings.clone());
        let Saved { file, examples, replaced } = server.config.corrections.save(task, &document, correction).map_err(|error| {
            ApiError::internal(format!("{error}; name another folder with --corrections"))
        })?;
        let file = file.display().to_string();
        Ok(Json(json!({"file": file, "examples": examples, "replaced": replaced, "expected": expected, "warnings": warnings})))
    })
    .await
}
