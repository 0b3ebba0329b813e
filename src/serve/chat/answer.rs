//! What a chat comes to, before it is put in the words of one API.

use serde_json::{Value, json};

use crate::cascade::{Attempt, Path, Record};
use crate::model::Finish;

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
    notes: Vec<String>,
}

impl Account {
    pub fn add_record(&mut self, record: &Record) {
        self.attempts.extend(record.attempts.iter().cloned());
        self.path = self.path.max(Some(record.path));
        (self.confidence, self.fields) = (record.confidence, json!(record.fields));
        self.notes.clone_from(&record.notes);
    }

    pub fn add_attempt(&mut self, attempt: Attempt) {
        self.attempts.push(attempt);
    }

    /// In and out.
    pub fn tokens(&self) -> (u64, u64) {
        let sum = |tokens: fn(&Attempt) -> u64| self.attempts.iter().map(tokens).sum::<u64>();
        (sum(|attempt| attempt.input_tokens), sum(|attempt| attempt.output_tokens))
    }

    /// The one that answered last.
    pub fn model(&self) -> Option<&String> {
        self.attempts.last()?.model.as_ref()
    }

    pub fn usage(&self) -> Value {
        let (input, output) = self.tokens();
        json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output})
    }

    pub fn summary(&self) -> Value {
        json!({
            "path": self.path,
            "cost_usd": self.attempts.iter().fold(0.0, |cost, attempt| cost + attempt.cost_usd),
            "attempts": self.attempts.len(),
            "confidence": self.confidence,
            "fields": self.fields,
            "notes": self.notes,
        })
    }
}

pub(super) fn call_id() -> String {
    format!("call_{:024x}", fastrand::u128(..1 << 96))
}
