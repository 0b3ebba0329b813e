//! The page's routes for a run's documents and decisions. They load no model.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use rightshape_formats::structure::Sheet;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::app::{App, Opened, Project, Shared, not_kept, off_thread, prints};
use super::error::{ApiError, Result};
use super::turn::parse_json;
use crate::cascade::{Correction, Record, Spans};
use crate::document::Document;
use crate::export::{self, CsvFormat, Format};
use crate::run::{Action, Current, ReviewError};
use crate::store::{self, Listing, Order};

/// Of one page of a list.
const MAX_LISTED: u32 = 1_000;
/// In a list of documents, a longer list of values is given as its length.
const MAX_LISTED_ITEMS: usize = 5;

#[derive(Deserialize)]
struct Place {
    id: String,
    #[serde(default)]
    page: usize,
    /// Leaves out the document itself, which a page that has it need not fetch again.
    #[serde(default)]
    record_only: bool,
}

/// A page of the run's documents.
#[derive(Deserialize)]
struct Wanted {
    /// One, or several between commas.
    state: Option<String>,
    task: Option<String>,
    search: Option<String>,
    search_in: Option<String>,
    /// `arrival`, `id` or a field's JSON Pointer.
    sort: Option<String>,
    #[serde(default)]
    descending: bool,
    #[serde(default)]
    offset: u32,
    limit: Option<u32>,
}

/// A decision is one of `answer`, `fields`, `reject` and `undo`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Posted {
    id: String,
    revision: Option<i64>,
    by: Option<String>,
    answer: Option<Value>,
    /// Single values, by JSON Pointer.
    fields: Option<Map<String, Value>>,
    spans: Option<Spans>,
    reject: Option<String>,
    #[serde(default)]
    undo: bool,
}

#[derive(Deserialize)]
struct Pick {
    id: String,
    /// In characters.
    span: [usize; 2],
    kind: prints::Wanted,
    is_click: bool,
}

#[derive(Deserialize)]
#[serde(tag = "format", rename_all = "snake_case")]
enum Download {
    Xlsx,
    Csv,
    /// As Excel opens it where the decimal mark is a comma.
    CsvSemicolons,
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/review/forms", get(forms))
        .route("/review/documents", get(documents))
        .route("/review/document", get(document))
        .route("/review/page", get(page))
        .route("/review/file", get(file))
        .route("/review/grids", get(grids))
        .route("/review/pick", post(pick))
        .route("/review/check", post(check))
        .route("/review/decision", post(decide))
        .route("/review/export", get(download))
}

impl From<ReviewError> for ApiError {
    fn from(error: ReviewError) -> Self {
        match &error {
            ReviewError::RunFile(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, "not_kept", error),
            ReviewError::UnknownId(_) | ReviewError::NoTask(_) => not_found(error),
            ReviewError::Unfit(faults) => Self::failed(faults),
            ReviewError::Changed(_) => Self::new(StatusCode::CONFLICT, "changed", error),
            ReviewError::Drops(_) | ReviewError::Incomplete(_) => Self::malformed(error),
        }
    }
}

fn not_found(cause: impl ToString) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "not_found", cause)
}

fn not_at_hand() -> ApiError {
    not_found("the document is not at hand")
}

/// The fields of each task that the run uses, by its name.
async fn forms(Opened(project): Opened) -> Result<Json<Value>> {
    off_thread(move || {
        let (reviewer, mut forms) = (&project.reviewer, Map::new());
        for (name, hash) in reviewer.store.read(|db| db.tasks_in_use()).map_err(not_kept)? {
            if forms.contains_key(&name) {
                continue;
            }
            let task = match reviewer.store.read(|db| db.task(&hash)).map_err(not_kept)? {
                Some(task) => task,
                // A run of an earlier release does not keep its task.
                None => {
                    let listing = Listing { task: Some(name.clone()), limit: 1, ..Listing::default() };
                    let Some(first) = reviewer.store.read(|db| db.list(&listing)).map_err(not_kept)?.pop() else {
                        continue;
                    };
                    // A server's run keeps no task for a chat, which nobody reviews.
                    let Ok(task) = reviewer.task(&reviewer.current(&first.id)?.record) else { continue };
                    task
                }
            };
            forms.insert(name, json!(task.form()));
        }
        Ok(Json(forms.into()))
    })
    .await
}

async fn documents(Opened(project): Opened, Query(wanted): Query<Wanted>) -> Result<Json<Value>> {
    let Wanted { state, task, search, search_in, sort, descending, offset, limit } = wanted;
    let order = match sort {
        None => Order::Queue,
        Some(name) if name == "arrival" => Order::Arrival,
        Some(name) if name == "id" => Order::Id,
        Some(pointer) => Order::Field(pointer),
    };
    let states = state.iter().flat_map(|names| names.split(',')).map(|name| store::State::deserialize(json!(name)));
    let states = states.collect::<serde_json::Result<_>>().map_err(|error| ApiError::invalid("state", error))?;
    let limit = limit.unwrap_or(MAX_LISTED).min(MAX_LISTED);
    let listing = Listing { states, task, search, search_in, order, is_descending: descending, offset, limit };
    off_thread(move || {
        let listed = project.reviewer.store.read(|db| {
            let items = db.list(&listing)?;
            // A page that is not full is the last, which spares a search its second pass.
            let is_last = items.len() < limit as usize && (offset == 0 || !items.is_empty());
            Ok((if is_last { i64::from(offset) + items.len() as i64 } else { db.count(&listing)? }, items))
        });
        let (total, mut items) = listed.map_err(not_kept)?;
        items.iter_mut().for_each(|item| shorten(&mut item.answer));
        Ok(Json(json!({"total": total, "items": items})))
    })
    .await
}

fn shorten(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(shorten),
        Value::Array(items) if items.len() > MAX_LISTED_ITEMS || items.iter().any(Value::is_object) => {
            *value = json!({"rows": items.len()});
        }
        _ => {}
    }
}

async fn document(Opened(project): Opened, Query(Place { id, record_only, .. }): Query<Place>) -> Result<Json<Value>> {
    off_thread(move || {
        let reviewer = &project.reviewer;
        let Current { record, revision, state } = reviewer.current(&id)?;
        let form = reviewer.task(&record)?.form();
        let found = if record_only { None } else { reviewer.documents.find(&record) };
        let (record, document) = (Record { attempts: Vec::new(), ..record }, found.map(|found| shown(&found.document)));
        Ok(Json(json!({"record": record, "revision": revision, "state": state, "form": form, "document": document})))
    })
    .await
}

/// The text, the pages that can be drawn, and each word as `[start, end, page, left, top, right, bottom]`.
pub(super) fn shown(document: &Document) -> Value {
    let layout = document.layout(Default::default());
    let words = document.placed_words().iter().map(|word| {
        let ([start, end], area) = (layout.span(&word.range), word.area);
        (start, end, area.page, area.left, area.top, area.right, area.bottom)
    });
    let drawn: Vec<_> = document.sheets().iter().map(|sheet| sheet.page).collect();
    json!({"text": document.text, "page_starts": document.page_starts, "drawn": drawn, "words": words.collect::<Vec<_>>()})
}

pub(super) fn jpeg(picture: std::result::Result<Vec<u8>, String>) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, "image/jpeg")], picture.map_err(not_found)?).into_response())
}

async fn page(Opened(project): Opened, Query(Place { id, page, .. }): Query<Place>) -> Result<Response> {
    off_thread(move || {
        let (record, documents) = (project.reviewer.current(&id)?.record, &project.reviewer.documents);
        jpeg(match documents.find(&record) {
            Some(found) => documents.draw(&found, page),
            None => draw_unread(&project, &record, page),
        })
    })
    .await
}

/// A page of a file in which no text was found.
fn draw_unread(project: &Project, record: &Record, page: usize) -> std::result::Result<Vec<u8>, String> {
    let (file, hash) =
        project.reviewer.documents.file(record).zip(record.file_hash.clone()).ok_or("the file is not at hand")?;
    let draw = |page: usize| {
        let sheet = Sheet { page, file: hash.clone(), index: page.saturating_sub(1), is_scan: false };
        project.reader.draw(&file, &sheet).map_err(|error| error.message)
    };
    let picture = draw(page)?;
    // A picture of one page gives that page for any number.
    if page > 1 && picture == draw(1)? {
        return Err("the file has no such page".into());
    }
    Ok(picture)
}

/// Bytes that no browser shows or runs.
fn attachment(bytes: Vec<u8>) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")];
    (headers, bytes).into_response()
}

async fn file(Opened(project): Opened, Query(Place { id, .. }): Query<Place>) -> Result<Response> {
    off_thread(move || {
        let path = project.reviewer.documents.file(&project.reviewer.current(&id)?.record).ok_or_else(not_at_hand)?;
        Ok(attachment(std::fs::read(path).map_err(not_found)?))
    })
    .await
}

async fn grids(Opened(project): Opened, Query(Place { id, .. }): Query<Place>) -> Result<Json<Vec<Value>>> {
    off_thread(move || {
        let (reviewer, record) = (&project.reviewer, project.reviewer.current(&id)?.record);
        let (task, found) = (reviewer.task(&record)?, reviewer.documents.find(&record));
        Ok(Json(found.map(|found| prints::grids(&found.document.layout(task.locale()))).unwrap_or_default()))
    })
    .await
}

async fn pick(Opened(project): Opened, body: Bytes) -> Result<Json<prints::Picked>> {
    off_thread(move || {
        let Pick { id, span, kind, is_click } = parse_json(&body)?;
        let (reviewer, record) = (&project.reviewer, project.reviewer.current(&id)?.record);
        let (task, found) = (reviewer.task(&record)?, reviewer.documents.find(&record).ok_or_else(not_at_hand)?);
        let text = &found.document.text;
        let [start, end] = span.map(|at| text.char_indices().nth(at).map_or(text.len(), |(byte, _)| byte));
        if start >= end {
            return Err(ApiError::invalid("span", "the span holds no text"));
        }
        Ok(Json(prints::pick(&found.document.layout(task.locale()), start..end, kind, is_click)))
    })
    .await
}

async fn check(Opened(project): Opened, body: Bytes) -> Result<Json<Correction>> {
    off_thread(move || {
        let Posted { id, answer, spans, .. } = parse_json(&body)?;
        let (reviewer, mut answer) = (&project.reviewer, answer.unwrap_or_default());
        let record = reviewer.current(&id)?.record;
        let found = reviewer.documents.find(&record);
        let text = found.as_ref().map_or("", |found| found.document.text.as_str());
        prints::read_typed(&reviewer.task(&record)?, text, &mut answer);
        Ok(Json(reviewer.check(&record, &answer.to_string(), spans.as_ref())?))
    })
    .await
}

async fn decide(State(app): Shared, Opened(project): Opened, body: Bytes) -> Result<Json<Value>> {
    off_thread(move || {
        let posted: Posted = parse_json(&body)?;
        let answer = posted.answer.as_ref().map(Value::to_string);
        let (spans, fields) = (posted.spans.as_ref(), posted.fields.map(Vec::from_iter));
        let action = match (&answer, &fields, &posted.reject, posted.undo) {
            // The page shows every value, so one that is missing was removed.
            (Some(answer), None, None, false) => Action::Accept { answer, spans, may_drop: true },
            (None, Some(fields), None, false) => Action::Settle(fields, spans),
            (None, None, Some(reason), false) => Action::Reject(reason),
            (None, None, None, true) => Action::Undo,
            _ => return Err(ApiError::malformed("give one of `answer`, `fields`, `reject` and `undo`")),
        };
        let by = posted.by.as_ref().unwrap_or(&app.by);
        let Current { revision, state, .. } = project.reviewer.decide(&posted.id, posted.revision, by, action)?;
        Ok(Json(json!({"revision": revision, "state": state})))
    })
    .await
}

async fn download(Opened(project): Opened, Query(wanted): Query<Download>) -> Result<Response> {
    // Without the mark, Excel takes UTF-8 for another encoding.
    let csv = CsvFormat { byte_order_mark: true, sure_fields: true, ..CsvFormat::default() };
    let format = match wanted {
        Download::Xlsx => Format::Xlsx,
        Download::Csv => Format::Csv(csv),
        Download::CsvSemicolons => Format::Csv(CsvFormat { separator: b';', decimal_comma: true, ..csv }),
    };
    off_thread(move || {
        let mut bytes = Vec::new();
        export::write(&project.reviewer.store, &format, &mut bytes).map_err(not_kept)?;
        Ok(attachment(bytes))
    })
    .await
}
