//! The response of `/v1/responses`.

pub(super) mod request;

use axum::response::sse::Event;
use serde_json::{Map, Value, json};

use super::answer::{Answer, Said, call_id};
use super::wire::Wire;
use crate::model::Finish;
use crate::serve::error::Result;

/// A response holds one output item: a message or a call.
pub(super) struct Responses {
    /// As it is before any output.
    response: Value,
    item_id: String,
    events: u64,
    /// The bytes of text that were streamed; `None` until the message is opened.
    sent: Option<usize>,
}

impl Responses {
    pub fn new(id: &str, first_tier: &str, request: &Map<String, Value>) -> Self {
        let given =
            |key: &str, default: Value| request.get(key).filter(|value| !value.is_null()).cloned().unwrap_or(default);
        let response = json!({
            "id": id,
            "object": "response",
            "created_at": jiff::Timestamp::now().as_second(),
            "status": "in_progress",
            "model": first_tier,
            "output": [],
            "error": null,
            "incomplete_details": null,
            "usage": null,
            "store": false,
            "parallel_tool_calls": false,
            "instructions": given("instructions", Value::Null),
            "max_output_tokens": given("max_output_tokens", Value::Null),
            "metadata": given("metadata", json!({})),
            "temperature": given("temperature", json!(0)),
            "text": given("text", json!({"format": {"type": "text"}})),
            "tool_choice": given("tool_choice", json!("auto")),
            "tools": given("tools", json!([])),
        });
        Self { response, item_id: format!("{:032x}", fastrand::u128(..)), events: 0, sent: None }
    }

    fn message(&self, status: &str, content: Value) -> Value {
        json!({"type": "message", "id": format!("msg_{}", self.item_id), "role": "assistant", "status": status, "content": content})
    }

    fn finished(&self, Answer { said, account }: &Answer) -> Value {
        let is_cut =
            matches!(said, Said::Text { finish: Finish::Length | Finish::Repetition | Finish::ForcedClose, .. });
        let status = if is_cut { "incomplete" } else { "completed" };
        let item = match said {
            Said::Text { finish: Finish::Refused(reason), .. } => {
                self.message(status, json!([{"type": "refusal", "refusal": reason}]))
            }
            Said::Text { text, .. } => self.message(status, json!([text_part(text)])),
            Said::Call { name, arguments } => json!({
                "type": "function_call",
                "id": format!("fc_{}", self.item_id),
                "call_id": call_id(),
                "name": name,
                "arguments": arguments,
                "status": status,
            }),
        };
        let (mut response, (input, output)) = (self.response.clone(), account.tokens());
        (response["status"], response["output"]) = (status.into(), json!([item]));
        response["incomplete_details"] = json!(is_cut.then(|| json!({"reason": "max_output_tokens"})));
        response["usage"] = json!({
            "input_tokens": input,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input + output,
        });
        if let Some(model) = account.model() {
            response["model"] = model.as_str().into();
        }
        response["rightshape"] = account.summary();
        response
    }

    fn event(&mut self, kind: &str, mut data: Value) -> Event {
        let kind = format!("response.{kind}");
        (data["type"], data["sequence_number"]) = (kind.as_str().into(), self.events.into());
        self.events += 1;
        Event::default().event(kind).data(data.to_string())
    }

    /// An event about the message's one part.
    fn part_event(&mut self, kind: &str, mut data: Value) -> Event {
        data["item_id"] = format!("msg_{}", self.item_id).into();
        (data["output_index"], data["content_index"]) = (0.into(), 0.into());
        self.event(kind, data)
    }

    fn open(&mut self, item: Value) -> Vec<Event> {
        let response = json!({"response": self.response});
        let (created, begun) = (self.event("created", response.clone()), self.event("in_progress", response));
        vec![created, begun, self.event("output_item.added", json!({"output_index": 0, "item": item}))]
    }

    fn open_message(&mut self, part: &Value) -> Vec<Event> {
        if self.sent.is_some() {
            return Vec::new();
        }
        self.sent = Some(0);
        let mut events = self.open(self.message("in_progress", json!([])));
        events.push(self.part_event("content_part.added", json!({"part": part})));
        events
    }

    fn close_message(&mut self, part: &Value) -> Vec<Event> {
        let mut events;
        if let Some(text) = part["text"].as_str() {
            events = self.piece(text.get(self.sent.unwrap_or(0)..).unwrap_or_default());
            events.push(self.part_event("output_text.done", json!({"text": text, "logprobs": []})));
        } else {
            events = self.open_message(&json!({"type": "refusal", "refusal": ""}));
            events.push(self.part_event("refusal.done", json!({"refusal": part["refusal"]})));
        }
        events.push(self.part_event("content_part.done", json!({"part": part})));
        events
    }

    fn send_call(&mut self, call: &Value) -> Vec<Event> {
        let (id, arguments, mut begun) = (&call["id"], &call["arguments"], call.clone());
        (begun["arguments"], begun["status"]) = ("".into(), "in_progress".into());
        let mut events = self.open(begun);
        events.push(
            self.event("function_call_arguments.delta", json!({"item_id": id, "output_index": 0, "delta": arguments})),
        );
        let done = json!({"item_id": id, "output_index": 0, "name": call["name"], "arguments": arguments});
        events.push(self.event("function_call_arguments.done", done));
        events
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

impl Wire for Responses {
    fn whole(self, answer: &Answer) -> Value {
        self.finished(answer)
    }

    fn piece(&mut self, text: &str) -> Vec<Event> {
        let mut events = self.open_message(&text_part(""));
        if !text.is_empty() {
            self.sent = self.sent.map(|sent| sent + text.len());
            events.push(self.part_event("output_text.delta", json!({"delta": text, "logprobs": []})));
        }
        events
    }

    fn ending(mut self, outcome: Result<Answer>) -> Vec<Event> {
        let response = match outcome {
            Ok(answer) => self.finished(&answer),
            Err(error) => {
                let mut response = self.response.clone();
                response["status"] = "failed".into();
                response["error"] = json!({"code": "server_error", "message": error.body()["error"]["message"]});
                return vec![self.event("failed", json!({"response": response}))];
            }
        };
        let item = &response["output"][0];
        let mut events =
            if item["type"] == "message" { self.close_message(&item["content"][0]) } else { self.send_call(item) };
        events.push(self.event("output_item.done", json!({"output_index": 0, "item": item})));
        events.push(self.event(response["status"].as_str().unwrap_or_default(), json!({"response": response})));
        events
    }
}
