//! OpenAI's response, whole or as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::request::Plan;
use crate::cascade::{Attempt, Path, Record};
use crate::model::Finish;
use crate::serve::error::Result;

pub(super) struct Answer {
    pub said: Said,
    pub account: Account,
}

pub(super) enum Said {
    Text { text: String, finish: Finish },
    Call { name: String, arguments: String },
}

/// What answering took, over every run of the cascade and every plain chat.
#[derive(Default)]
pub(super) struct Account {
    attempts: Vec<Attempt>,
    /// `None` if nothing was checked.
    path: Option<Path>,
    confidence: Option<f64>,
    fields: Value,
}

impl Account {
    pub fn add_record(&mut self, record: &Record) {
        self.attempts.extend(record.attempts.iter().cloned());
        self.path = self.path.max(Some(record.path));
        (self.confidence, self.fields) = (record.confidence, json!(record.fields));
    }

    pub fn add_attempt(&mut self, attempt: Attempt) {
        self.attempts.push(attempt);
    }

    pub fn usage(&self) -> Value {
        let sum = |tokens: fn(&Attempt) -> u64| self.attempts.iter().map(tokens).sum::<u64>();
        let (input, output) = (sum(|attempt| attempt.input_tokens), sum(|attempt| attempt.output_tokens));
        json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output})
    }

    pub fn summary(&self) -> Value {
        json!({
            "path": self.path,
            "cost_usd": self.attempts.iter().fold(0.0, |cost, attempt| cost + attempt.cost_usd),
            "attempts": self.attempts.len(),
            "confidence": self.confidence,
            "fields": self.fields,
        })
    }
}

impl Said {
    /// The message, without the `sent` bytes of its text that a stream has already carried.
    fn message(&self, sent: usize) -> Value {
        match self {
            Self::Text { finish: Finish::Refused(reason), .. } => json!({"content": null, "refusal": reason}),
            Self::Text { text, .. } => json!({"content": text.get(sent..).unwrap_or_default(), "refusal": null}),
            Self::Call { name, arguments } => {
                let (id, function) =
                    (format!("call_{:024x}", fastrand::u128(..1 << 96)), json!({"name": name, "arguments": arguments}));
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
pub(super) struct Envelope {
    id: String,
    created: i64,
    model: String,
    include_usage: bool,
    has_begun: bool,
    sent: usize,
}

impl Envelope {
    pub fn new(plan: &Plan, first_tier: &str) -> Self {
        let (id, created, model) = (plan.id.clone(), jiff::Timestamp::now().as_second(), first_tier.to_owned());
        Self { id, created, model, include_usage: plan.include_usage, has_begun: false, sent: 0 }
    }

    pub fn completion(mut self, Answer { said, account }: &Answer) -> Value {
        self.credit(account);
        let mut message = said.message(0);
        message["role"] = "assistant".into();
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": said.finish_reason()});
        let mut completion = self.wrap("chat.completion", json!([choice]));
        (completion["usage"], completion["rightshape"]) = (account.usage(), account.summary());
        completion
    }

    /// Sends `first` and the other `pieces` as they come, then what is left of the answer. The stream owns `work`,
    /// so a hang-up cancels it.
    pub fn stream(
        mut self,
        first: String,
        pieces: UnboundedReceiver<String>,
        work: BoxFuture<'static, Result<Answer>>,
    ) -> Response {
        let opening = (!first.is_empty()).then(|| self.piece(&first));
        let rest = stream::unfold(Some((self, pieces, work)), |state| async move {
            let (mut envelope, mut pieces, mut work) = state?;
            let answer = tokio::select! {
                biased;
                Some(piece) = pieces.recv() => return Some((vec![envelope.piece(&piece)], Some((envelope, pieces, work)))),
                answer = &mut work => answer,
            };
            Some((answer.map_or_else(|error| vec![error.body()], |answer| envelope.ending(&answer)), None))
        });
        let chunks = stream::iter(opening).chain(rest.flat_map(stream::iter)).map(|chunk| chunk.to_string());
        let events = chunks.chain(stream::iter(["[DONE]".to_owned()]));
        Sse::new(events.map(|data| Ok::<_, Infallible>(Event::default().data(data)))).into_response()
    }

    fn piece(&mut self, text: &str) -> Value {
        self.sent += text.len();
        self.chunk(json!({"content": text}), None)
    }

    fn ending(&mut self, Answer { said, account }: &Answer) -> Vec<Value> {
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
        if let Some(model) = account.attempts.last().and_then(|attempt| attempt.model.as_ref()) {
            self.model.clone_from(model);
        }
    }

    fn wrap(&self, object: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": object, "created": self.created, "model": self.model, "choices": choices})
    }
}
