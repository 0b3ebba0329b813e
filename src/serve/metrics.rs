//! `/metrics`. No label comes from a caller, so the number of series is bounded.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::error::{ApiError, Result};
use super::{Server, Shared};
use crate::cascade::{Attempt, Record};

const PREFIX: &str = "rightshape";

type By<M> = Family<Vec<(&'static str, String)>, M>;
type Sum = Counter<f64, AtomicU64>;
type Level = Gauge<f64, AtomicU64>;

pub(super) struct Metrics {
    registry: Registry,
    responses: By<Counter>,
    documents: By<Counter>,
    violations: By<Counter>,
    tokens: By<Counter>,
    cost: By<Sum>,
    mask_seconds: Sum,
    model_seconds: Histogram,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Vec<(&'static str, String)> {
    pairs.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let model_seconds = Histogram::new(exponential_buckets(0.05, 2.0, 14));
        registry.register("model_call_seconds", "The time of one call to a model", model_seconds.clone());
        Self {
            responses: add(&mut registry, "http_responses", "Responses by route and status"),
            documents: add(&mut registry, "documents", "Checked requests by task, status and path"),
            violations: add(&mut registry, "violations", "Documents that broke a rule in any attempt"),
            tokens: add(&mut registry, "tokens", "Tokens by model and direction"),
            cost: add(&mut registry, "cost_usd", "US dollars spent by model"),
            mask_seconds: add(&mut registry, "mask_seconds", "Time spent on token masks"),
            model_seconds,
            registry,
        }
    }

    pub fn count_record(&self, record: &Record) {
        let (task, status) = (record.task.name.as_str(), if record.is_accepted() { "accepted" } else { "failed" });
        self.documents
            .get_or_create(&labels([("task", task), ("status", status), ("path", record.path.as_str())]))
            .inc();
        let violations = record.attempts.iter().flat_map(|attempt| &attempt.violations).chain(&record.violations);
        for rule in violations.map(|violation| &violation.rule).collect::<BTreeSet<_>>() {
            self.violations.get_or_create(&labels([("task", task), ("rule", rule)])).inc();
        }
        record.attempts.iter().for_each(|attempt| self.count_attempt(attempt));
    }

    pub fn count_attempt(&self, attempt: &Attempt) {
        let model = attempt.model.as_deref().unwrap_or_default();
        for (direction, tokens) in [("input", attempt.input_tokens), ("output", attempt.output_tokens)] {
            self.tokens.get_or_create(&labels([("model", model), ("direction", direction)])).inc_by(tokens);
        }
        self.cost.get_or_create(&labels([("model", model)])).inc_by(attempt.cost_usd);
        self.mask_seconds.inc_by(attempt.mask_seconds);
        self.model_seconds.observe(attempt.seconds);
    }
}

pub(super) async fn count_response(State(server): Shared, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let response = next.run(request).await;
    let (route, status) = (route.as_ref().map_or("other", MatchedPath::as_str), response.status());
    server.metrics.responses.get_or_create(&labels([("route", route), ("status", status.as_str())])).inc();
    response
}

pub(super) async fn render(State(server): Shared) -> Result<impl IntoResponse> {
    let mut text = String::new();
    encode_registry(&mut text, &server.metrics.registry).map_err(ApiError::internal)?;
    encode(&mut text, &levels(&server).map_err(ApiError::internal)?).map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

/// The gauges, as they stand now.
fn levels(server: &Server) -> std::io::Result<Registry> {
    let mut registry = Registry::with_prefix(PREFIX);
    for (name, help, level) in [
        ("queue_depth", "Requests that wait for the model", server.lanes.waiting()),
        ("queue_limit", "Requests that may wait", server.lanes.queue),
        ("in_flight", "Requests that the cascade is working on", server.lanes.working()),
    ] {
        add::<Level>(&mut registry, name, help).set(level as f64);
    }
    let committed: Level = add(&mut registry, "spend_committed_usd", "US dollars counted against the spending cap");
    let [share, cap, is_over, is_tripped, spend_cap] = [
        ("escalation_share", "The share of the cap's window that failed on content"),
        ("escalation_cap", "The share that may go up"),
        ("escalation_capped", "1 while more ask to go up than the cap allows"),
        ("kill_switch_tripped", "1 while every document goes up"),
        ("spend_cap_usd", "The spending cap"),
    ]
    .map(|(name, help)| add::<By<Level>>(&mut registry, name, help));
    for task in server.config.tasks.all() {
        let (caps, label) = (server.config.cascade.caps(task)?, labels([("task", &task.id().name)]));
        committed.set(caps.committed);
        for (gauge, level) in [
            (&share, Some(caps.asking_share)),
            (&cap, caps.max_share),
            (&is_over, Some(caps.is_over.into())),
            (&is_tripped, Some(caps.is_tripped.into())),
            (&spend_cap, task.policy().max_spend),
        ] {
            if let Some(level) = level {
                gauge.get_or_create(&label).set(level);
            }
        }
    }
    Ok(registry)
}
