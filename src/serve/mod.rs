//! The cascade over HTTP.

mod access;
mod app;
mod chat;
mod corrections;
mod error;
mod extract;
mod keep;
mod log;
mod metrics;
mod pages;
mod review;
mod saved;
mod tasks;
mod turn;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use app::{App, Project, Workspace};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router, middleware};
use futures_util::FutureExt;
pub(crate) use keep::Keeper;
pub(crate) use saved::Corrections;
use serde_json::{Value, json};
pub(crate) use tasks::Tasks;

use self::error::{ApiError, Result};
use self::keep::Named;
use self::metrics::Metrics;
use self::turn::Lanes;
use crate::cascade::{Cascade, Options, Record};
use crate::document::{Document, Reader};
use crate::eval::bucket::Forecaster;
use crate::lint::rules;
use crate::task::Task;

/// The `model` that stands for the whole cascade.
const CASCADE: &str = "rightshape";
/// At shutdown, the time that clients get to read their answers.
const LAST_READ: Duration = Duration::from_secs(3);

/// What the operator decided.
pub(crate) struct Config {
    pub cascade: Arc<Cascade>,
    /// The page.
    pub app: Arc<App>,
    pub forecaster: Forecaster,
    pub tasks: Tasks,
    pub reader: Reader,
    pub keeper: Option<Keeper>,
    pub key: Option<String>,
    /// Every structured chat is grounded, whatever it asks.
    pub grounds_chats: bool,
    pub aliases: Vec<String>,
    pub corrections: Corrections,
    pub limits: Limits,
}

pub(crate) struct Limits {
    pub queue: usize,
    pub body_bytes: usize,
    pub time: Duration,
}

pub(crate) struct Server {
    config: Config,
    lanes: Lanes,
    metrics: Metrics,
    is_ready: AtomicBool,
}

type Shared = State<Arc<Server>>;

impl Server {
    pub fn new(config: Config) -> Self {
        let lanes = Lanes::new(config.cascade.concurrency(), config.limits.queue);
        Self { config, lanes, metrics: Metrics::new(), is_ready: AtomicBool::new(false) }
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
    }

    /// Answers until `stop`, then finishes every request that it has taken.
    pub async fn serve(
        self: Arc<Self>,
        listener: std::net::TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = axum::serve::ListenerExt::tap_io(tokio::net::TcpListener::from_std(listener)?, |stream| {
            // Without it, each streamed token would wait for the client's delayed acknowledgement.
            let _ = stream.set_nodelay(true);
        });
        let stop = stop.shared();
        // A connection that never finishes its request must not keep the process alive.
        let drained = async {
            stop.clone().await;
            self.lanes.close().await;
            tokio::time::sleep(LAST_READ).await;
        };
        tokio::select! {
            outcome = axum::serve(listener, self.clone().routes()).with_graceful_shutdown(stop.clone()) => outcome,
            () = drained => Ok(()),
        }
    }

    pub fn close(&self) -> io::Result<()> {
        self.config.app.close();
        self.config.keeper.iter().try_for_each(|keeper| keeper.run.finish())
    }

    fn routes(self: Arc<Self>) -> Router {
        let description = ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
        let page = self.config.app.clone().routes();
        Router::new()
            .merge(page)
            .route("/openapi.json", get(description))
            .route("/health", get(health))
            .route("/metrics", get(metrics::render))
            .route("/v1/models", get(models))
            .route("/v1/models/{*name}", get(model))
            .route("/v1/tasks", get(tasks::list))
            .route("/v1/chat/completions", post(chat::complete))
            .route("/v1/responses", post(chat::respond))
            .route("/v1/responses/{*id}", any(chat::refuse_stored))
            .route("/v1/extract", post(extract::extract))
            .route("/v1/bucket", post(extract::bucket))
            .route("/v1/check", post(corrections::check))
            .route("/v1/examples", post(corrections::save))
            .route("/v1/kill-switch/reset", post(reset_kill_switch))
            .fallback(async |request: Request| {
                let error = ApiError::new(StatusCode::NOT_FOUND, "unknown_route", "no such route; see /openapi.json");
                error.after_draining(request.into_body()).await
            })
            .method_not_allowed_fallback(async || {
                ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "the route takes another method")
            })
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(self.config.key.as_deref().map(Arc::from), access::guard))
            .layer(middleware::from_fn_with_state(self.clone(), metrics::count_response))
            .layer(middleware::from_fn(log::request))
            .with_state(self)
    }

    /// Takes one document through the cascade, and keeps account of it. Blocks.
    fn extract(&self, task: &Task, document: &Document, named: Named, mut options: Options) -> Result<Record> {
        if let Some(keeper) = &self.config.keeper {
            options.earlier = keeper.unfinished(&document.id, named, &document.hash(), task).map_err(not_kept)?;
        }
        let Config { forecaster, cascade, corrections, .. } = &self.config;
        let lesson = corrections.lesson(task).map_err(not_kept)?;
        let taught = lesson.as_ref().and_then(|lesson| Some((lesson, lesson.applied_to(task)?)));
        let mut record = forecaster.extract(cascade, taught.map_or(task, |(_, taught)| taught), document, options);
        if let Some((lesson, _)) = taught {
            lesson.mark(task, &mut record);
        }
        self.keep(record, task, Some(document), named)
    }

    fn keep(&self, mut record: Record, task: &Task, document: Option<&Document>, named: Named) -> Result<Record> {
        self.metrics.count_record(&record);
        log::record(&record);
        if let Some(full) = record.violations.iter().find(|violation| violation.rule == rules::DISK_FULL) {
            return Err(not_kept(&full.message));
        }
        if let Some(keeper) = &self.config.keeper {
            keeper.keep(&mut record, task, document, named).map_err(not_kept)?;
        }
        Ok(record)
    }

    /// The upper tier is not among them: only the escalation policy reaches it.
    fn model_names(&self) -> impl Iterator<Item = &str> {
        let aliases = self.config.aliases.iter().map(String::as_str);
        [CASCADE, self.config.cascade.first_tier().name()].into_iter().chain(aliases).chain(self.config.tasks.names())
    }

    /// Refuses a `model` that is not listed. Returns the task, if it names one.
    fn task_of_model(&self, model: Option<&str>) -> Result<Option<&Task>> {
        match model {
            Some(name) if self.model_names().all(|listed| listed != name) => {
                let listed = self.model_names().collect::<Vec<_>>().join(", ");
                let message = format!("that model is not served here; use one of {listed}, or add it with --alias");
                Err(ApiError::new(StatusCode::NOT_FOUND, "model_not_found", message).about("model"))
            }
            _ => Ok(model.and_then(|name| self.config.tasks.named.iter().find(|task| task.id().name == name))),
        }
    }
}

/// The cause names the server's files, so only the operator reads it.
fn not_kept(cause: impl std::fmt::Display) -> ApiError {
    tracing::error!("error: {cause}");
    let message = "the server cannot write to its --out file; send the request again later";
    ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "not_kept", message).retry_after(5)
}

async fn health(State(server): Shared) -> Response {
    match server.is_ready.load(Ordering::Relaxed) {
        true => Json(json!({"status": "ready"})).into_response(),
        false => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "loading"}))).into_response(),
    }
}

fn describe_model(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": CASCADE})
}

async fn models(State(server): Shared) -> Json<Value> {
    Json(json!({"object": "list", "data": server.model_names().map(describe_model).collect::<Vec<_>>()}))
}

async fn model(State(server): Shared, axum::extract::Path(name): axum::extract::Path<String>) -> Result<Json<Value>> {
    server.task_of_model(Some(&name)).map(|_| Json(describe_model(&name)))
}

async fn reset_kill_switch(State(server): Shared) -> Result<Json<Value>> {
    if server.config.key.is_none() {
        let message = "resetting takes the key, and this server has none; delete the kill switch's file instead";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "no_key", message));
    }
    let mut was_tripped = false;
    for task in server.config.tasks.all() {
        was_tripped |= server.config.cascade.reset_kill_switch(task).map_err(ApiError::internal)?;
    }
    if was_tripped {
        tracing::warn!("the kill switch was reset");
    }
    Ok(Json(json!({"was_tripped": was_tripped})))
}
