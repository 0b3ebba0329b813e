//! The review page's server. It loads no model, and its routes serve only that page.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, middleware};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{ApiError, Result};
use super::turn::parse_json;
use super::{access, pages};
use crate::cascade::{Correction, Spans};
use crate::document::Document;
use crate::parallel::lock;
use crate::run::{Action, Current, ReviewError, Reviewer};
use crate::store::{self, Listing, Order};

const MAX_BODY_BYTES: usize = 20_000_000;
/// Of each state. Decided documents make room for more.
const MAX_LISTED: u32 = 1_000;
const LAST_REQUESTS: Duration = Duration::from_secs(3);

pub(crate) struct ReviewServer {
    pub reviewer: Reviewer,
    /// The run file's.
    pub name: String,
    /// The name that the page offers for decisions.
    pub by: String,
    pub key: Option<String>,
    /// What a person should know of the export that follows the run.
    pub export_remark: Arc<Mutex<Option<String>>>,
}

type Shared = State<Arc<ReviewServer>>;

#[derive(Deserialize)]
struct Place {
    id: String,
    #[serde(default)]
    page: usize,
}

/// A page of the run's documents.
#[derive(Deserialize)]
struct Wanted {
    state: Option<store::State>,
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
    fields: Option<serde_json::Map<String, Value>>,
    spans: Option<Spans>,
    reject: Option<String>,
    #[serde(default)]
    undo: bool,
}

impl ReviewServer {
    pub async fn serve(
        self,
        listener: std::net::TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let routes = pages::routes(pages::REVIEW)
            .route("/review/queue", get(queue))
            .route("/review/documents", get(documents))
            .route("/review/document", get(document))
            .route("/review/page", get(page))
            .route("/review/check", post(check))
            .route("/review/decision", post(decide))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(self.key.as_deref().map(Arc::from), access::guard))
            .with_state(Arc::new(self));
        let stop = stop.shared();
        let serving =
            axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).with_graceful_shutdown(stop.clone());
        tokio::select! {
            outcome = serving => outcome,
            () = stop.then(|()| tokio::time::sleep(LAST_REQUESTS)) => Ok(()),
        }
    }
}

impl From<ReviewError> for ApiError {
    fn from(error: ReviewError) -> Self {
        match &error {
            ReviewError::RunFile(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, "not_kept", error),
            ReviewError::UnknownId(_) | ReviewError::NoTask(_) => Self::new(StatusCode::NOT_FOUND, "not_found", error),
            ReviewError::Unfit(faults) => Self::failed(faults),
            ReviewError::Changed(_) => Self::new(StatusCode::CONFLICT, "changed", error),
            ReviewError::Drops(_) | ReviewError::Incomplete(_) => Self::malformed(error),
        }
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| ApiError::internal("rightshape failed on this request; please report it"))?
}

async fn queue(State(server): Shared) -> Result<Json<Value>> {
    off_thread(move || {
        let listed = server.reviewer.store.read(|db| {
            let (counts, mut items) = (db.counts()?, Vec::new());
            for &state in counts.keys() {
                let listed = db.list(&Listing { states: vec![state], limit: MAX_LISTED, ..Listing::default() })?;
                items.extend(
                    listed.into_iter().map(|item| json!({"id": item.id, "state": item.state, "rule": item.rule})),
                );
            }
            let remark = lock(&server.export_remark).clone();
            Ok(json!({"run": server.name, "by": server.by, "counts": counts, "items": items, "export_remark": remark}))
        });
        Ok(Json(listed.map_err(ReviewError::from)?))
    })
    .await
}

async fn documents(State(server): Shared, Query(wanted): Query<Wanted>) -> Result<Json<Value>> {
    let Wanted { state, task, search, search_in, sort, descending, offset, limit } = wanted;
    let order = match sort {
        None => Order::Queue,
        Some(name) if name == "arrival" => Order::Arrival,
        Some(name) if name == "id" => Order::Id,
        Some(pointer) => Order::Field(pointer),
    };
    let (states, limit) = (Vec::from_iter(state), limit.unwrap_or(MAX_LISTED).min(MAX_LISTED));
    let listing = Listing { states, task, search, search_in, order, is_descending: descending, offset, limit };
    off_thread(move || {
        let listed =
            server.reviewer.store.read(|db| Ok(json!({"total": db.count(&listing)?, "items": db.list(&listing)?})));
        Ok(Json(listed.map_err(ReviewError::from)?))
    })
    .await
}

async fn document(State(server): Shared, Query(Place { id, .. }): Query<Place>) -> Result<Json<Value>> {
    off_thread(move || {
        let Current { record, revision, state } = server.reviewer.current(&id)?;
        let (task, found) = (server.reviewer.task(&record)?, server.reviewer.documents.find(&record));
        let document = found.map(|found| shown(&found.document));
        Ok(Json(
            json!({"record": record, "revision": revision, "state": state, "form": task.form(), "document": document}),
        ))
    })
    .await
}

/// The text, the pages that can be drawn, and each word as `[start, end, page, left, top, right, bottom]`.
fn shown(document: &Document) -> Value {
    let layout = document.layout(Default::default());
    let words = document.placed_words().iter().map(|word| {
        let ([start, end], area) = (layout.span(&word.range), word.area);
        (start, end, area.page, area.left, area.top, area.right, area.bottom)
    });
    let drawn: Vec<_> = document.sheets().iter().map(|sheet| sheet.page).collect();
    json!({"text": document.text, "page_starts": document.page_starts, "drawn": drawn, "words": words.collect::<Vec<_>>()})
}

async fn page(State(server): Shared, Query(Place { id, page }): Query<Place>) -> Result<impl IntoResponse> {
    off_thread(move || {
        let (record, documents) = (server.reviewer.current(&id)?.record, &server.reviewer.documents);
        let picture = documents
            .find(&record)
            .ok_or("the document is not at hand".into())
            .and_then(|found| documents.draw(&found, page));
        let picture = picture.map_err(|cause| ApiError::new(StatusCode::NOT_FOUND, "not_found", cause))?;
        Ok(([(header::CONTENT_TYPE, "image/jpeg")], picture))
    })
    .await
}

async fn check(State(server): Shared, body: Bytes) -> Result<Json<Correction>> {
    off_thread(move || {
        let Posted { id, answer, spans, .. } = parse_json(&body)?;
        let record = server.reviewer.current(&id)?.record;
        Ok(Json(server.reviewer.check(&record, &answer.unwrap_or_default().to_string(), spans.as_ref())?))
    })
    .await
}

async fn decide(State(server): Shared, body: Bytes) -> Result<Json<Value>> {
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
        let by = posted.by.as_ref().unwrap_or(&server.by);
        let Current { revision, state, .. } = server.reviewer.decide(&posted.id, posted.revision, by, action)?;
        Ok(Json(json!({"revision": revision, "state": state})))
    })
    .await
}
