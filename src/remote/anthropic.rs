//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Call, add_pictures, text_of, tokens};
use crate::model::{Completion, Finish, ModelError, RemoteEntry, Role, Usage};

pub(super) const VERSION: &str = "2026-10-21";
/// Longer answers have to be streamed.
const MAX_TOKENS: usize = 21_333;
const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

pub(super) fn check(entry: &RemoteEntry) -> Result<(), String> {
    match &entry.effort {
        Some(effort) if !EFFORTS.contains(&&*effort.to_lowercase()) => {
            Err(format!("unknown `effort` {effort:?}; use one of {}", EFFORTS.join(", ")))
        }
        _ => Ok(()),
    }
}

pub(super) fn body(call: &Call) -> Result<Value, ModelError> {
    let (mut system, mut messages) = (Vec::new(), Vec::new());
    for message in call.messages.iter().filter(|message| !message.content.trim().is_empty()) {
        match message.role {
            Role::System => system.push(message.content.as_str()),
            Role::Assistant => messages.push(json!({"role": "assistant", "content": message.content})),
            _ => messages.push(json!({"role": "user", "content": message.content})),
        }
    }
    if messages.last().is_none_or(|last| last["role"] != "user") {
        return Err(ModelError::Failed("the chat must end with a user's message that is not empty".into()));
    }
    let picture =
        |data| json!({"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data}});
    add_pictures(&mut messages, call.pictures().map(picture));
    let max_tokens = call.max_tokens.min(MAX_TOKENS);
    let mut body = json!({"model": call.entry.model, "max_tokens": max_tokens, "messages": messages});
    if !system.is_empty() {
        body["system"] = system.join("\n\n").into();
    }
    if let Some(effort) = &call.entry.effort {
        body["output_config"]["effort"] = effort.to_lowercase().into();
    }
    if let Some(schema) = call.schema {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    Ok(body)
}

pub(super) fn completion(response: &Value) -> Result<Completion, ModelError> {
    let Some(blocks) = response["content"].as_array() else {
        return Err(ModelError::Failed("the response is not a message; check `base_url`".into()));
    };
    let (finish, text) = match response["stop_reason"].as_str() {
        Some("end_turn") => (Finish::Complete, text_of(blocks)),
        Some("max_tokens" | "model_context_window_exceeded") => (Finish::Length, text_of(blocks)),
        reason => {
            let details = ["category", "explanation"].map(|key| response["stop_details"][key].as_str());
            let reason: Vec<_> = [reason.or(Some("no stop reason"))].into_iter().chain(details).flatten().collect();
            (Finish::Refused(reason.join(": ")), String::new())
        }
    };
    Ok(Completion::ended(text, finish, usage(response)))
}

pub(super) fn usage(response: &Value) -> Usage {
    let usage = &response["usage"];
    let cache_read_tokens = tokens(&usage["cache_read_input_tokens"]);
    let cache_write_tokens = tokens(&usage["cache_creation_input_tokens"]);
    let input_tokens = tokens(&usage["input_tokens"]) + cache_read_tokens + cache_write_tokens;
    let mut counted = Usage::new(input_tokens, tokens(&usage["output_tokens"]));
    (counted.cache_read_tokens, counted.cache_write_tokens) = (cache_read_tokens, cache_write_tokens);
    counted
}

/// Whether the API threw the answer away for breaking the schema, and asks for the request again.
pub(super) fn was_discarded(completion: &Completion) -> bool {
    matches!(&completion.finish, Finish::Refused(reason) if reason.starts_with("schema_enforcement_failed"))
}
