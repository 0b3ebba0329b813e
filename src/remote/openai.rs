//! Chat completions, as OpenAI takes them and as compatible servers do.

use serde_json::{Value, json};

use super::{Call, Dialect, add_pictures, scores, text_of, tokens};
use crate::model::{Completion, Finish, ModelError, Role, Usage};

/// No server's context is smaller, so a lower count is no sign of a cut.
const SMALLEST_CONTEXT: u64 = 512;

/// The most that vLLM and Ollama give by default.
const MOST_ALTERNATIVES: u32 = 20;

/// Names such as `gpt-6-luna` and `o4-mini` mean OpenAI behind a gateway; `gpt-oss` does not.
pub(super) fn is_vendor_model(model: &str) -> bool {
    let model = model.rsplit('/').next().unwrap_or(model);
    ["gpt-", "o"].iter().filter_map(|start| model.strip_prefix(start)).any(|rest| rest.starts_with(char::is_numeric))
}

pub(super) fn body(call: &Call, dialect: Dialect) -> Value {
    let messages = call.messages.iter().map(|message| {
        let role = match message.role {
            Role::System if dialect == Dialect::OpenAi => "developer",
            Role::System => "system",
            Role::Assistant => "assistant",
            _ => "user",
        };
        json!({"role": role, "content": message.content})
    });
    let mut messages: Vec<_> = messages.collect();
    let picture = |data| json!({"type": "image_url", "image_url": {"url": format!("data:image/jpeg;base64,{data}")}});
    add_pictures(&mut messages, call.pictures().map(picture));
    let mut body = json!({"model": call.entry.model, "messages": messages});
    if dialect == Dialect::OpenAi {
        body["max_completion_tokens"] = call.max_tokens.into();
        // Documents stay out of the project's logs, whatever its settings.
        body["store"] = false.into();
    } else {
        body["max_tokens"] = call.max_tokens.into();
        body["temperature"] = call.request.temperature.into();
        if call.has_seed {
            // The largest seed that every server takes.
            body["seed"] = (call.request.seed & i32::MAX as u64).into();
        }
    }
    if call.has_logprobs {
        body["logprobs"] = true.into();
        // With none, llama-server does not score the chosen token either.
        body["top_logprobs"] = if call.request.weighs_choices { MOST_ALTERNATIVES } else { 1 }.into();
    }
    if let Some(effort) = &call.entry.effort {
        body["reasoning_effort"] = effort.to_lowercase().into();
    }
    if let Some(schema) = call.schema {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}});
    }
    body
}

pub(super) fn completion(response: &Value, call: &Call, dialect: Dialect) -> Result<Completion, ModelError> {
    let (choice, usage) = (&response["choices"][0], usage(response));
    let message = &choice["message"];
    if !message.is_object() {
        return Err(ModelError::Failed("the response is not a chat completion; check `base_url`".into()));
    }
    if dialect == Dialect::Compatible
        && was_cut(call, usage.input_tokens, response["system_fingerprint"] == "fp_ollama")
    {
        return Err(ModelError::ContextOverflow(format!(
            "the server read only {} tokens and dropped the rest of the prompt; \
             give it a longer context (Ollama: OLLAMA_CONTEXT_LENGTH)",
            usage.input_tokens
        )));
    }

    let refusal = message["refusal"].as_str().filter(|reason| !reason.is_empty());
    let finish = match (refusal, choice["finish_reason"].as_str()) {
        (Some(reason), _) => Finish::Refused(reason.into()),
        (_, None | Some("stop" | "eos" | "eos_token" | "end_turn")) => Finish::Complete,
        (_, Some("length")) => Finish::Length,
        (_, Some(reason)) => Finish::Refused(reason.into()),
    };
    let text = match &message["content"] {
        _ if matches!(finish, Finish::Refused(_)) => String::new(),
        Value::Array(blocks) => text_of(blocks),
        content => content.as_str().unwrap_or_default().into(),
    };
    let mut completion = Completion::ended(text, finish, usage);
    if call.has_logprobs {
        completion.scores = scores::read(choice, &completion.text, call.request.weighs_choices);
    }
    Ok(completion)
}

pub(super) fn usage(response: &Value) -> Usage {
    let usage = &response["usage"];
    let input_tokens = tokens(&usage["prompt_tokens"]);
    // Gemini bills its thinking, but shows it only in the total.
    let unexplained = tokens(&usage["total_tokens"]).saturating_sub(input_tokens);
    let mut counted = Usage::new(input_tokens, tokens(&usage["completion_tokens"]).max(unexplained));
    counted.cache_read_tokens = tokens(&usage["prompt_tokens_details"]["cached_tokens"]);
    counted.cache_write_tokens = tokens(&usage["prompt_tokens_details"]["cache_write_tokens"]);
    counted
}

/// Ollama cuts a long prompt without a word. It shows as a count that is too low, or as one of those that a cut
/// leaves: half the context and two or three, or in older versions the context less one.
fn was_cut(call: &Call, read: u64, is_ollama: bool) -> bool {
    let is_too_low = read < call.least_tokens() && (read >= SMALLEST_CONTEXT || is_ollama && read > 0);
    let fills_context = match call.entry.context {
        Some(context) => read + 1 >= context as u64,
        None => is_ollama && read >= 2047 && (read.is_power_of_two() || (read + 1).is_power_of_two()),
    };
    let is_halved = [2, 3].into_iter().map(|kept| read.saturating_sub(kept)).any(|half| {
        let is_half_a_context = call.entry.context.is_some_and(|context| context as u64 / 2 == half)
            || (is_ollama && half.is_power_of_two() && 2 * half >= SMALLEST_CONTEXT);
        is_half_a_context && call.most_tokens(Dialect::Compatible) > 2 * half
    });
    is_too_low || fills_context || is_halved
}
