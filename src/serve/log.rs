//! One log line for each request, under an id that its response carries. Nothing that a caller sent is logged.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::Response;
use tracing::Instrument;

use crate::cascade::Record;

/// Monitors and the page ask for these every few seconds.
const POLLED: [&str; 3] = ["/health", "/metrics", "/app/status"];

pub(super) async fn request(request: Request, next: Next) -> Response {
    let (id, started) = (format!("req_{:016x}", fastrand::u64(..)), Instant::now());
    let route = request.extensions().get::<MatchedPath>().cloned();
    // At this level, the id stands beside warnings and errors too.
    let span = tracing::error_span!("request", request_id = id);
    let mut response = next.run(request).instrument(span.clone()).await;
    let (route, status) = (route.as_ref().map_or("other", MatchedPath::as_str), response.status().as_u16());
    if !POLLED.contains(&route) {
        tracing::info!(parent: &span, route, status, milliseconds = started.elapsed().as_millis() as u64, "answered");
    }
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert("x-request-id", id);
    }
    response
}

/// A violation's message may quote the document, so only its rule is named.
pub(super) fn record(record: &Record) {
    let rules: Vec<_> = record.violations.iter().map(|violation| violation.rule.as_str()).collect();
    tracing::info!(
        task = record.task.name,
        accepted = record.is_accepted(),
        path = record.path.as_str(),
        rules = rules.join(","),
        cost_usd = record.cost_usd,
        "checked"
    );
}
