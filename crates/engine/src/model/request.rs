//! One call to a model, and its result.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Meter;

/// Who speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Instructions.
    System,
    /// The one who asks.
    User,
    /// The model.
    Assistant,
}

/// One turn of a chat. Its content is always text: control tokens in it have no effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Message {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: String,
}

impl Message {
    /// A message of plain text.
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into() }
    }
}

/// A flag that stops a call from another thread. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Stops every call that holds a clone of this. It cannot be undone.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether any clone was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Where a local model leaves what it computed for a prompt, so that later requests with the same recall do not
/// pay for their common start again. Dropping it frees that memory.
#[derive(Default)]
pub struct Recall(Mutex<Option<Box<dyn Any + Send>>>);

impl Recall {
    #[doc(hidden)]
    pub fn replace(&self, kept: Option<Box<dyn Any + Send>>) -> Option<Box<dyn Any + Send>> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), kept)
    }
}

type TextCallback<T> = Arc<dyn Fn(&str) -> T + Send + Sync>;

/// One call to a [`Model`](super::Model).
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// JPEGs of a scan's pages, which go with the last message to a model that [sees them](super::Model::sees_pictures).
    pub pictures: Vec<Arc<[u8]>>,
    /// How many leading messages other requests will repeat, and so are worth caching.
    pub shared_messages: usize,
    /// A JSON Schema to decode under, as far as the model can. `None` decodes freely.
    pub schema: Option<Arc<Value>>,
    /// The most tokens to generate. Less room in the context lowers it.
    pub max_tokens: usize,
    /// Zero is greedy.
    pub temperature: f32,
    /// Decides the draws when the temperature is above zero.
    pub seed: u64,
    /// Text that the answer will probably repeat, beyond the prompt. It only affects speed.
    pub guesses: Vec<String>,
    /// Sees the whole answer so far after each token, and ends it by returning true.
    pub stop: Option<TextCallback<bool>>,
    /// Receives the answer piece by piece.
    pub on_text: Option<TextCallback<()>>,
    /// Stops the call early.
    pub cancel: Cancel,
    /// The part of `max_tokens` that is room for hidden reasoning, and can go if the server has none to give.
    #[doc(hidden)]
    pub reasoning_room: usize,
    /// Its caller waits out an outage, so the server is probed often.
    #[doc(hidden)]
    pub is_waiting: bool,
    #[doc(hidden)]
    pub meter: Option<Arc<dyn Meter>>,
    #[doc(hidden)]
    pub recall: Option<Arc<Recall>>,
    /// Each token comes with its alternatives among those that the schema allows.
    #[doc(hidden)]
    pub weighs_choices: bool,
    /// The shared messages hold no document, so what is computed for them may be kept on disk.
    #[doc(hidden)]
    pub shares_only_the_task: bool,
}

impl Request {
    /// What its pictures count as against a cap, before the bill is known.
    pub fn picture_tokens(&self) -> usize {
        /// The largest page, of 2,200 by 2,200 pixels, at Anthropic's rate of a token for 750 pixels.
        const EACH: usize = 6_500;
        EACH * self.pictures.len()
    }

    /// A free, greedy request.
    pub fn new(messages: Vec<Message>, max_tokens: usize) -> Self {
        Self {
            messages,
            pictures: Vec::new(),
            shared_messages: 0,
            schema: None,
            max_tokens,
            temperature: 0.0,
            seed: 0,
            guesses: Vec::new(),
            stop: None,
            on_text: None,
            cancel: Cancel::default(),
            reasoning_room: 0,
            is_waiting: false,
            meter: None,
            recall: None,
            weighs_choices: false,
            shares_only_the_task: false,
        }
    }
}

/// Why an answer ended.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// The model ended it, or [`Request::stop`] did.
    #[default]
    Complete,
    /// It ran into the token limit or the end of the context.
    Length,
    /// It was stopped in a repetition loop.
    Repetition,
    /// The mask closed it to stay inside the token limit: valid, but not what the model meant.
    ForcedClose,
    /// The provider declined to answer, or discarded the answer, for this reason.
    Refused(String),
}

/// The tokens of one call.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    /// The part of the prompt that came from a cache.
    pub cache_read_tokens: u64,
    /// The part of the prompt that was added to a cache.
    pub cache_write_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
}

/// How sure the model was of one token.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TokenScore {
    /// The token's bytes in [`Completion::text`].
    pub bytes: Range<usize>,
    /// Its natural logarithm, before any mask.
    pub log_probability: f32,
    /// The likeliest other tokens at this step, each with its log-probability. Only questions that weigh choices get them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<(String, f32)>,
}

impl TokenScore {
    /// The score of a token, with no alternatives.
    pub fn new(bytes: Range<usize>, log_probability: f32) -> Self {
        Self { bytes, log_probability, alternatives: Vec::new() }
    }
}

impl Usage {
    /// The tokens of a call that used no cache.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }
}

/// A model's answer.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Completion {
    /// What it wrote.
    pub text: String,
    /// Why it stopped.
    pub finish: Finish,
    /// The tokens that it took.
    pub usage: Usage,
    /// Empty if the model gives no probabilities.
    pub scores: Vec<TokenScore>,
    /// Time spent computing and applying token masks.
    pub mask_seconds: f64,
}

impl Completion {
    /// A complete answer with no usage.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// An answer that ended for this reason, and took these tokens.
    pub fn ended(text: impl Into<String>, finish: Finish, usage: Usage) -> Self {
        Self { finish, usage, ..Self::new(text) }
    }
}
