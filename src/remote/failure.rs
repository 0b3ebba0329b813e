//! What an error response means: who must act, and whether trying again can help.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, LOCATION, RETRY_AFTER};
use serde_json::Value;

use super::Dialect;
use super::endpoint::Endpoint;
use crate::model::ModelError;

/// Error types, codes and phrases, in lower case. Billing errors come as 400, 402 or 429.
const BILLING: [&str; 8] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "api usage limits",
    "billing_error",
    "credit balance is too low",
];
const OVERFLOW: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size_error",
    "maximum context length",
    "exceeds the context",
    "exceeds the maximum number of tokens",
    "prompt is too long",
    "request_too_large",
];
/// What a server names when it has no room for as long an answer as was asked for.
const ANSWER_LENGTH: [&str; 4] = ["max_tokens", "max_completion_tokens", "in the completion", "output tokens"];
const SCHEMA: [&str; 5] = ["schema", "response_format", "output_config.format", "grammar", "structured output"];

#[derive(Debug)]
pub(super) struct Failure {
    pub error: ModelError,
    pub may_retry: bool,
    /// How long the server asks us to wait.
    pub hint: Option<Duration>,
    /// Whether the server may have worked on the request, and so may charge for it.
    pub may_be_billed: bool,
    /// If the server found fault with the request itself: its words, in lower case.
    objection: String,
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        let may_retry = matches!(error, ModelError::Unavailable(_));
        Self { error, may_retry, hint: None, may_be_billed: false, objection: String::new() }
    }
}

impl Failure {
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &[u8], endpoint: &Endpoint) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        // Gemini puts its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let detail = json.get("error").unwrap_or(json);
        let message = detail["message"].as_str().or(detail.as_str());
        let whole = String::from_utf8_lossy(body);
        let words = whole.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));

        let kind = detail["code"]
            .as_str()
            .or(detail["type"].as_str())
            .or(detail["status"].as_str())
            .map(|kind| format!(" {kind}"));
        let id = header("x-request-id").or(json["request_id"].as_str()).map(|id| format!(" (request {id})"));
        let said = endpoint.quote(&format!(
            "HTTP {}{}{}: {}",
            status.as_u16(),
            kind.unwrap_or_default(),
            id.unwrap_or_default(),
            message.unwrap_or(&whole)
        ));
        let denied = |remedy: &str| ModelError::Denied(format!("{}. {remedy}", said.trim_end_matches(['.', ':'])));

        let is_billing = status == StatusCode::PAYMENT_REQUIRED || says(&BILLING);
        let error = match status.as_u16() {
            _ if is_billing => denied("Add credit or raise the account's spending limit"),
            300..400 => {
                let target = header(LOCATION.as_str()).unwrap_or_default().split('?').next().unwrap_or_default();
                let target = endpoint.quote(target);
                denied(&format!("The redirect to {target} was not followed; if you trust it, make it the `base_url`"))
            }
            401 | 404 if endpoint.shown.contains("/openai/deployments/") => {
                denied("For Azure, end `base_url` in /openai/v1, and give the deployment as `model`")
            }
            400 if says(&["api_key_invalid", "api key not valid"]) => denied("Check the API key"),
            401 | 403 if endpoint.authorization().is_none() => denied("Name the key's variable in `api_key_env`"),
            401 | 403 => denied("Check the API key and what it is allowed to use"),
            404 if says(&["' not found"]) => {
                denied("Check the model's name. Ollama fetches one with `ollama pull NAME`")
            }
            404 | 405 => denied("Check `model` and `base_url` (a compatible server's usually ends in /v1)"),
            407 => denied("Check the user name and password in HTTPS_PROXY"),
            400 if says(&["model_not_found", "retention"]) => denied("Choose a model that this account may use"),
            413 => ModelError::ContextOverflow(said),
            400 | 422 | 500 if says(&OVERFLOW) => ModelError::ContextOverflow(said),
            // llama-server reports a schema that it cannot compile as its own fault.
            500 if says(&SCHEMA) => ModelError::Failed(said),
            408 | 409 | 429 | 500.. => ModelError::Unavailable(said),
            _ => ModelError::Failed(said),
        };

        let mut failure = Self::from(error);
        // A gateway that gave up says nothing of the model behind it.
        failure.may_be_billed = status.is_success() || matches!(status.as_u16(), 504 | 524);
        if matches!(failure.error, ModelError::Failed(_) | ModelError::ContextOverflow(_)) {
            failure.objection = words;
        }
        if let Some(should_retry) = header("x-should-retry").and_then(|value| value.parse().ok()) {
            failure.may_retry = should_retry && !is_billing;
        }
        let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
        let until = |date: &str| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
        failure.hint = header("retry-after-ms")
            .and_then(|hint| seconds(hint, 0.001))
            .or_else(|| header(RETRY_AFTER.as_str()).and_then(|hint| seconds(hint, 1.0).or_else(|| until(hint))));
        failure
    }

    /// Whether the server names a parameter that only this dialect sends.
    pub fn objects_to(&self, dialect: Dialect) -> bool {
        let parameters: &[&str] = match dialect {
            Dialect::OpenAi => &["max_completion_tokens", "developer", "'store'", "\"store\""],
            Dialect::Compatible => &["max_completion_tokens", "max_tokens", "temperature"],
            Dialect::Anthropic => &[],
        };
        self.names(parameters)
    }

    pub fn objects_to_schema(&self) -> bool {
        self.names(&SCHEMA)
    }

    pub fn objects_to_logprobs(&self) -> bool {
        self.names(&["logprob", "log prob"])
    }

    pub fn objects_to_seed(&self) -> bool {
        self.names(&["seed"])
    }

    /// Whether the server asks for a lower limit on the answer, rather than for another name for that limit.
    pub fn objects_to_length(&self) -> bool {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.objection.contains(phrase));
        says(&ANSWER_LENGTH) && !says(&["unsupported", "not supported", "unknown", "unrecognized", "not permitted"])
    }

    fn names(&self, phrases: &[&str]) -> bool {
        matches!(self.error, ModelError::Failed(_)) && phrases.iter().any(|phrase| self.objection.contains(phrase))
    }

    /// For a request that went out, and whose outcome is not known.
    pub fn in_flight(error: ModelError) -> Self {
        Self { may_be_billed: true, ..error.into() }
    }

    /// Names the endpoint in the message.
    pub fn at(mut self, endpoint: &str) -> Self {
        if let Some(message) = message_of(&mut self.error) {
            *message = format!("{endpoint}: {message}");
        }
        self
    }
}

pub(super) fn message_of(error: &mut ModelError) -> Option<&mut String> {
    match error {
        ModelError::ContextOverflow(message)
        | ModelError::Unavailable(message)
        | ModelError::Denied(message)
        | ModelError::Failed(message) => Some(message),
        _ => None,
    }
}
