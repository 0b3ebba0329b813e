//! The tasks that callers may name, and the schemas that they may bring.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::Shared;
use super::error::{ApiError, Result};
use crate::task::{Task, TaskError};

const MAX_SCHEMA_BYTES: usize = 100_000;

pub(crate) struct Tasks {
    pub named: Vec<Task>,
    /// The task of a request that names none.
    pub default: Option<String>,
    /// These two lend their name, locale and policy to callers' own schemas. A caller who could choose the name
    /// could start a fresh escalation window with each request.
    pub inline: Task,
    pub chat: Task,
}

impl Tasks {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.named.iter().map(|task| task.id().name.as_str())
    }

    pub fn all(&self) -> impl Iterator<Item = &Task> {
        self.named.iter().chain([&self.inline, &self.chat])
    }

    pub(super) fn find(&self, name: Option<&str>) -> Result<&Task> {
        let names = || self.names().collect::<Vec<_>>().join(", ");
        let Some(name) = name.or(self.default.as_deref()) else {
            return Err(ApiError::invalid("task", format!("give a `schema`, or a `task`: one of {}", names())));
        };
        let named = |is_same: fn(&str, &str) -> bool| self.named.iter().find(|task| is_same(&task.id().name, name));
        named(str::eq).or_else(|| named(str::eq_ignore_ascii_case)).ok_or_else(|| {
            let message = format!("that task is not served here; use one of {}", names());
            ApiError::new(StatusCode::NOT_FOUND, "task_not_found", message).about("task")
        })
    }
}

pub(super) fn ensure_schema_fits(schema: &Value, parameter: &'static str) -> Result<()> {
    if schema.to_string().len() > MAX_SCHEMA_BYTES {
        let message = format!("`{parameter}` is over the limit of {MAX_SCHEMA_BYTES} bytes; serve it with --task");
        return Err(ApiError::new(StatusCode::BAD_REQUEST, "schema_too_large", message).about(parameter));
    }
    Ok(())
}

/// Puts a caller's task under the operator's locale and policy.
pub(super) fn governed(task: Task, template: &Task) -> Result<Task> {
    task.with_locale(template.locale()).with_policy(template.policy().clone()).map_err(ApiError::internal)
}

pub(super) fn bad_schema(parameter: &'static str) -> impl Fn(TaskError) -> ApiError {
    move |error| ApiError::new(StatusCode::BAD_REQUEST, "invalid_schema", error).about(parameter)
}

pub(super) async fn list(State(server): Shared) -> Json<Value> {
    let describe = |task: &Task| {
        let id = task.id();
        json!({"name": id.name, "version": id.version, "hash": id.hash, "schema": task.schema(), "form": task.form()})
    };
    Json(json!({"object": "list", "data": server.config.tasks.named.iter().map(describe).collect::<Vec<_>>()}))
}
