//! A request to `/v1/responses`, as the chat that it amounts to.

use axum::http::StatusCode;
use serde_json::{Map, Value, json};

use crate::serve::chat::request::Body;
use crate::serve::error::{ApiError, Result};

/// These name something that an earlier request left on the server, or ask it to keep something.
const NEED_STATE: [&str; 5] = ["previous_response_id", "conversation", "prompt", "background", "store"];

pub(in crate::serve::chat) fn needs_state(what: &str) -> ApiError {
    let message =
        format!("{what} needs stored state, and this server keeps none; send the whole conversation as `input`");
    ApiError::new(StatusCode::BAD_REQUEST, "unsupported_parameter", message)
}

pub(in crate::serve::chat) fn as_chat(request: &Map<String, Value>) -> Result<Body> {
    let get = |key: &str| request.get(key).unwrap_or(&Value::Null);
    if let Some(key) = NEED_STATE.into_iter().find(|key| !get(key).is_null() && *get(key) != false) {
        return Err(needs_state(&format!("`{key}`")).about(key));
    }
    let mut messages =
        Vec::from_iter(get("instructions").as_str().map(|text| json!({"role": "system", "content": text})));
    match get("input") {
        Value::String(text) => messages.push(json!({"role": "user", "content": text})),
        Value::Array(items) => {
            for item in items {
                messages.extend(message(item)?);
            }
        }
        _ => return Err(ApiError::invalid("input", "`input` is a string or a list of items")),
    }
    let tools = get("tools").as_array().into_iter().flatten().map(|tool| match tool["type"].as_str() {
        Some("function") => Ok(json!({"type": "function", "function": tool})),
        _ => Err(ApiError::invalid("tools", format!("the tool {} is not supported; only `function` is", tool["type"]))),
    });
    let (choice, format) = (get("tool_choice"), &get("text")["format"]);
    let chat = json!({
        "model": get("model"),
        "messages": messages,
        "tools": tools.collect::<Result<Vec<_>>>()?,
        "tool_choice": if choice.is_object() { json!({"function": choice}) } else { choice.clone() },
        "response_format": format.is_object().then(|| json!({"type": format["type"], "json_schema": format})),
        "stream": get("stream"),
        "max_tokens": get("max_output_tokens"),
        "temperature": get("temperature"),
        "rightshape": get("rightshape"),
    });
    serde_json::from_value(chat).map_err(ApiError::malformed)
}

/// `None` for another model's reasoning, which means nothing to this one.
fn message(item: &Value) -> Result<Option<Value>> {
    Ok(Some(match item["type"].as_str() {
        None | Some("message") if item["role"].is_string() => json!({"role": item["role"], "content": item["content"]}),
        Some("function_call") => {
            json!({"role": "assistant", "tool_calls": [{"id": item["call_id"], "function": item}]})
        }
        Some("function_call_output") => {
            json!({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        }
        Some("reasoning") => return Ok(None),
        None | Some("item_reference") if item["id"].is_string() => {
            return Err(needs_state("`item_reference`").about("input"));
        }
        _ => return Err(ApiError::invalid("input", format!("an item of the type {} is not supported", item["type"]))),
    }))
}
