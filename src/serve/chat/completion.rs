//! The response of `/v1/chat/completions`.

use axum::response::sse::Event;
use serde_json::{Value, json};

use super::answer::{Account, Answer, Said, call_id};
use super::request::Plan;
use super::wire::Wire;
use crate::model::Finish;
use crate::serve::error::Result;

impl Said {
    /// The message, without the `sent` bytes of its text that a stream has already carried.
    fn message(&self, sent: usize) -> Value {
        match self {
            Self::Text { finish: Finish::Refused(reason), .. } => json!({"content": null, "refusal": reason}),
            Self::Text { text, .. } => json!({"content": text.get(sent..).unwrap_or_default(), "refusal": null}),
            Self::Call { name, arguments } => {
                let (id, function) = (call_id(), json!({"name": name, "arguments": arguments}));
                json!({"content": null, "refusal": null, "tool_calls": [{"id": id, "type": "function", "function": function}]})
            }
        }
    }

    fn finish_reason(&self) -> &'static str {
        match self {
            Self::Call { .. } => "tool_calls",
            Self::Text { finish: Finish::Complete | Finish::Refused(_), .. } => "stop",
            Self::Text { .. } => "length",
        }
    }
}

/// What every chunk of one response repeats.
pub(super) struct Completion {
    id: String,
    created: i64,
    model: String,
    include_usage: bool,
    has_begun: bool,
    sent: usize,
}

impl Completion {
    pub fn new(plan: &Plan, first_tier: &str) -> Self {
        let (id, created, model) = (plan.id.clone(), jiff::Timestamp::now().as_second(), first_tier.to_owned());
        Self { id, created, model, include_usage: plan.include_usage, has_begun: false, sent: 0 }
    }

    fn last_chunks(&mut self, Answer { said, account }: &Answer) -> Vec<Value> {
        self.credit(account);
        let mut delta = said.message(self.sent);
        if let Some(call) = delta.pointer_mut("/tool_calls/0") {
            call["index"] = 0.into();
        }
        let mut chunks = vec![self.chunk(delta, None), self.chunk(json!({}), Some(said.finish_reason()))];
        chunks[1]["rightshape"] = account.summary();
        if self.include_usage {
            chunks.push(self.wrap("chat.completion.chunk", json!([])));
            chunks[2]["usage"] = account.usage();
        }
        chunks
    }

    fn chunk(&mut self, mut delta: Value, finish_reason: Option<&str>) -> Value {
        if !std::mem::replace(&mut self.has_begun, true) {
            delta["role"] = "assistant".into();
        }
        self.wrap("chat.completion.chunk", json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]))
    }

    fn credit(&mut self, account: &Account) {
        if let Some(model) = account.model() {
            self.model.clone_from(model);
        }
    }

    fn wrap(&self, object: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": object, "created": self.created, "model": self.model, "choices": choices})
    }
}

impl Wire for Completion {
    fn whole(mut self, Answer { said, account }: &Answer) -> Value {
        self.credit(account);
        let mut message = said.message(0);
        message["role"] = "assistant".into();
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": said.finish_reason()});
        let mut completion = self.wrap("chat.completion", json!([choice]));
        (completion["usage"], completion["rightshape"]) = (account.usage(), account.summary());
        completion
    }

    fn piece(&mut self, text: &str) -> Vec<Event> {
        self.sent += text.len();
        vec![Event::default().data(self.chunk(json!({"content": text}), None).to_string())]
    }

    fn ending(mut self, outcome: Result<Answer>) -> Vec<Event> {
        let chunks = outcome.map_or_else(|error| vec![error.body()], |answer| self.last_chunks(&answer));
        let data = chunks.iter().map(Value::to_string).chain(["[DONE]".to_owned()]);
        data.map(|data| Event::default().data(data)).collect()
    }
}
