//! Errors in the form that OpenAI's clients read.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::lint::{Violation, rules};

const DRAIN_TIME: Duration = Duration::from_secs(2);

pub(super) type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub(super) struct ApiError {
    status: StatusCode,
    /// What stands under `error`.
    details: Box<Value>,
    retry_after: Option<u64>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &str, message: impl ToString) -> Self {
        let kind = match status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::FORBIDDEN => "permission_error",
            StatusCode::PAYMENT_REQUIRED => "insufficient_quota",
            StatusCode::UNPROCESSABLE_ENTITY => "check_failed",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            _ if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        let details = json!({"message": message.to_string(), "type": kind, "param": null, "code": code});
        Self { status, details: Box::new(details), retry_after: None }
    }

    pub fn invalid(parameter: &'static str, message: impl ToString) -> Self {
        Self::malformed(message).about(parameter)
    }

    pub fn malformed(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, rules::INTERNAL_ERROR, cause)
    }

    /// Why there is no answer. Only an outage is worth a retry: the same draft would fail the same check.
    pub fn failed(violations: &[Violation]) -> Self {
        let cause = violations.iter().find(|violation| violation.is_content_failure()).or(violations.first());
        let (status, code) = match cause.map_or(rules::INTERNAL_ERROR, |violation| &violation.rule) {
            rules::CONTEXT_OVERFLOW => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            rule @ (rules::BAD_INPUT | rules::TOKEN_CAPPED) => (StatusCode::BAD_REQUEST, rule),
            rule @ rules::SPEND_CAPPED => (StatusCode::PAYMENT_REQUIRED, rule),
            rule @ rules::TIER_UNAVAILABLE => (StatusCode::SERVICE_UNAVAILABLE, rule),
            rule @ rules::MODEL_ERROR => (StatusCode::BAD_GATEWAY, rule),
            rule @ (rules::INTERNAL_ERROR | rules::CANCELLED) => (StatusCode::INTERNAL_SERVER_ERROR, rule),
            rule => (StatusCode::UNPROCESSABLE_ENTITY, rule),
        };
        let describe = |Violation { rule, field, message, .. }: &Violation| match field.as_str() {
            "" => format!("{rule}: {message}"),
            _ => format!("{rule} at {field}: {message}"),
        };
        let message = violations.iter().take(5).map(describe).collect::<Vec<_>>().join("; ");
        let error = Self::new(status, code, message).with("violations", json!(violations));
        if status == StatusCode::SERVICE_UNAVAILABLE { error.retry_after(1) } else { error }
    }

    pub fn about(self, parameter: &'static str) -> Self {
        self.with("param", parameter.into())
    }

    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.details[key] = value;
        self
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// A client that is still sending would see a broken connection in place of the error.
    pub async fn after_draining(self, body: Body) -> Self {
        let rest = body.into_data_stream().all(|chunk| std::future::ready(chunk.is_ok()));
        let _ = tokio::time::timeout(DRAIN_TIME, rest).await;
        self
    }

    pub fn body(&self) -> Value {
        json!({"error": self.details})
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        let headers = response.headers_mut();
        match self.retry_after {
            Some(seconds) => headers.insert(header::RETRY_AFTER, seconds.into()),
            // OpenAI's SDKs obey this header before they look at the status.
            None => headers.insert("x-should-retry", HeaderValue::from_static("false")),
        };
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
