//! The review page's server. It loads no model, and its routes serve only that page.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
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
use crate::run::{self, Action, ReviewError, Reviewer, revision};

const MAX_BODY_BYTES: usize = 20_000_000;
/// Of each state. Decided documents make room for more.
const MAX_LISTED: usize = 1_000;
const LAST_REQUESTS: Duration = Duration::from_secs(3);

pub(crate) struct ReviewServer {
    pub reviewer: Reviewer,
    /// The run file's.
    pub name: String,
    /// The name that the page offers for decisions.
    pub by: String,
    pub key: Option<String>,
}

type Shared = State<Arc<ReviewServer>>;

#[derive(Deserialize)]
struct Place {
    id: String,
    #[serde(default)]
    page: usize,
}

/// A decision is one of `answer`, `reject` and `undo`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Posted {
    id: String,
    revision: Option<String>,
    by: Option<String>,
    answer: Option<Value>,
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
            ReviewError::Incomplete(_) => Self::malformed(error),
        }
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| ApiError::internal("rightshape failed on this request; please report it"))?
}

async fn queue(State(server): Shared) -> Result<Json<Value>> {
    off_thread(move || {
        let listed = server.reviewer.with_queue(|queue| {
            let (mut counts, mut items) = (BTreeMap::<run::State, usize>::new(), queue.list());
            items.retain(|item| *counts.entry(item.state).and_modify(|count| *count += 1).or_insert(1) <= MAX_LISTED);
            json!({"run": server.name, "by": server.by, "counts": counts, "items": items})
        });
        Ok(Json(listed.map_err(ReviewError::from)?))
    })
    .await
}

async fn document(State(server): Shared, Query(Place { id, .. }): Query<Place>) -> Result<Json<Value>> {
    off_thread(move || {
        let record = server.reviewer.record(&id)?;
        let (task, found) = (server.reviewer.task(&record)?, server.reviewer.documents.find(&record));
        let document = found.map(|found| shown(&found.document));
        let (revision, state) = (revision(&record), run::State::of(&record));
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
        let (record, documents) = (server.reviewer.record(&id)?, &server.reviewer.documents);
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
        let record = server.reviewer.record(&id)?;
        Ok(Json(server.reviewer.check(&record, &answer.unwrap_or_default().to_string(), spans.as_ref())?))
    })
    .await
}

async fn decide(State(server): Shared, body: Bytes) -> Result<Json<Value>> {
    off_thread(move || {
        let posted: Posted = parse_json(&body)?;
        let answer = posted.answer.as_ref().map(Value::to_string);
        let action = match (&answer, &posted.reject, posted.undo) {
            (Some(answer), None, false) => Action::Accept(answer, posted.spans.as_ref()),
            (None, Some(reason), false) => Action::Reject(reason),
            (None, None, true) => Action::Undo,
            _ => return Err(ApiError::malformed("give one of `answer`, `reject` and `undo`")),
        };
        let by = posted.by.as_ref().unwrap_or(&server.by);
        let record = server.reviewer.decide(&posted.id, posted.revision.as_deref(), by, action)?;
        Ok(Json(json!({"revision": revision(&record), "state": run::State::of(&record)})))
    })
    .await
}
