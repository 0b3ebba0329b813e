//! What a tier is: one trait for local and remote models.

mod entry;
mod meter;
mod request;

pub use entry::LocalEntry;
pub use meter::{Bill, Meter};
pub use request::{Cancel, Completion, Finish, Message, Recall, Request, Role, TokenScore, Usage};
use serde::Deserialize;

/// A model that answers chats. Calls block, and may come from many threads at once.
pub trait Model: Send + Sync {
    /// The name that records carry.
    fn name(&self) -> &str;

    /// Answers one chat.
    fn generate(&self, request: &Request) -> Result<Completion, ModelError>;

    /// Changes whenever the name comes to stand for another model.
    fn fingerprint(&self) -> String {
        String::new()
    }

    /// Identifies the weights, wherever they are stored. A gate is bound to it.
    fn weights(&self) -> String {
        self.fingerprint()
    }

    /// Loads the model, if that was put off until it is needed.
    fn ready(&self) -> Result<(), ModelError> {
        Ok(())
    }

    /// Where requests go, or `None` if they stay in this process.
    fn endpoint(&self) -> Option<&str> {
        None
    }

    /// Whether its requests leave the site, so that a policy's `redact` applies to them.
    fn is_off_site(&self) -> bool {
        self.endpoint().is_some()
    }

    /// Whether it is a server of the user's own, whose calls cost nothing, so that it can be asked many small questions.
    fn is_own_server(&self) -> bool {
        false
    }

    /// Whether it takes [`Request::pictures`].
    fn sees_pictures(&self) -> bool {
        false
    }

    /// What `request` would be sent as.
    #[doc(hidden)]
    fn body_of(&self, request: &Request) -> serde_json::Value {
        let messages: Vec<_> = request.messages.iter().map(|message| &message.content).collect();
        serde_json::json!({"messages": messages, "schema": request.schema})
    }

    /// When a cascade asks it, as its first tier.
    fn asked(&self) -> Asked {
        Asked::Always
    }

    /// What tokens cost.
    fn prices(&self) -> Prices {
        Prices::default()
    }

    /// Whether it accounts for each request that a call sends. Only this crate's remote models can.
    #[doc(hidden)]
    fn meters_itself(&self) -> bool {
        false
    }

    /// How many calls are worth making at once.
    fn concurrency(&self) -> usize {
        1
    }

    /// The most tokens that prompt and answer may take together, if known.
    fn context_tokens(&self) -> Option<usize> {
        None
    }

    /// Room that [`Request::max_tokens`] should leave for reasoning that the answer does not show.
    fn reasoning_tokens(&self) -> usize {
        0
    }

    /// The length of `text` in tokens. Without a tokenizer, an estimate that errs high for prose.
    fn count_tokens(&self, text: &str) -> usize {
        text.len().div_ceil(2)
    }
}

/// How a first tier shares the work with the readers that are code or examples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Asked {
    /// For every document. Its answer is judged, and never replaced.
    Always,
    /// Only if the readers leave something in doubt. A value that they are sure of replaces its own.
    WhenInDoubt,
    /// It has no answers to give.
    Never,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Prices {
    /// For a million tokens of prompt.
    pub input: f64,
    /// For a million tokens written.
    pub output: f64,
    /// Input read from the provider's cache; the input price if absent.
    pub cache_read: Option<f64>,
    /// Input written to the provider's cache; the input price if absent.
    pub cache_write: Option<f64>,
}

impl Prices {
    /// Prices with no discount for cached input.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// The cost of one call in US dollars.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let fresh = usage.input_tokens.saturating_sub(usage.cache_read_tokens + usage.cache_write_tokens);
        (fresh as f64 * self.input
            + usage.cache_read_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write_tokens as f64 * self.cache_write.unwrap_or(self.input)
            + usage.output_tokens as f64 * self.output)
            / 1e6
    }
}

/// Why a model gave no answer. Messages never hold a key.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The prompt does not fit the model's context.
    #[error("{0}")]
    ContextOverflow(String),
    /// An outage, a rate limit or a time-out: the same call may work later.
    #[error("{0}")]
    Unavailable(String),
    /// A bad key, no credit or an unknown model: no call works until a person acts.
    #[error("{0}")]
    Denied(String),
    /// This request cannot be answered; others may be.
    #[error("{0}")]
    Failed(String),
    /// The request's [`Cancel`] was set.
    #[error("the request was cancelled")]
    Cancelled,
}
