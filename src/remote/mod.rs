//! Models behind an HTTP API: OpenAI, servers compatible with it, and Anthropic.

mod anthropic;
mod breaker;
mod endpoint;
mod failure;
mod openai;
mod schema;
mod scores;
mod transport;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use self::breaker::Breaker;
use self::endpoint::Endpoint;
pub use self::endpoint::SetupError;
use self::failure::Failure;
use self::schema::Rewritten;
use self::transport::{Transport, with_retries};
use crate::model::{
    Bill, Completion, Finish, Message, Model, ModelError, Prices, Provider, RemoteEntry, Request, Role, SchemaMode,
    Usage,
};

const DEFAULT_CONCURRENCY: usize = 4;
const DEFAULT_RETRIES: u32 = 2;
/// Further tries of an answer that the provider discarded.
const RESENDS: u32 = 2;
/// What a chat template adds to a prompt, and what Anthropic adds about a schema.
const TEMPLATE_TOKENS: usize = 48;
const SCHEMA_PROMPT_TOKENS: usize = 256;
const MAX_REJECTED_SCHEMAS: usize = 1024;

/// Which parameters and which subset of JSON Schema an endpoint takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    OpenAi,
    /// vLLM, Ollama, llama-server and the like.
    Compatible,
    Anthropic,
}

/// What can be changed in a request that a server objects to.
#[derive(Clone, Copy)]
struct Wording {
    dialect: Dialect,
    has_reasoning_room: bool,
    has_seed: bool,
    has_logprobs: bool,
}

/// One request, ready to be put in a dialect's words.
struct Call<'a> {
    entry: &'a RemoteEntry,
    request: &'a Request,
    /// The request's messages, with the schema among them where it is needed there.
    messages: Vec<Message>,
    schema: Option<&'a Value>,
    max_tokens: usize,
    has_seed: bool,
    has_logprobs: bool,
}

/// A model behind an HTTP API.
pub struct RemoteModel {
    name: String,
    entry: RemoteEntry,
    transport: Transport,
    breaker: Breaker,
    /// For the provider `openai`: a guess at first, corrected if the server objects.
    is_compatible: AtomicBool,
    /// Hashes of the schemas that the server has turned down.
    rejected_schemas: Mutex<HashSet<String>>,
    /// The shortest prompt, in bytes, beside which the server had no room for reasoning.
    tight_from: AtomicUsize,
    /// Whether to ask for the tokens' probabilities: an own server is, until it refuses.
    gives_logprobs: AtomicBool,
}

impl std::fmt::Debug for RemoteModel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("RemoteModel").field("name", &self.name).field("endpoint", &self.endpoint()).finish()
    }
}

impl RemoteModel {
    /// Reads the key and the base URL from the environment. Nothing is sent until the first call.
    pub fn new(name: &str, entry: &RemoteEntry) -> Result<Self, SetupError> {
        let invalid = |cause| SetupError::new(name, cause);
        let endpoint = Endpoint::new(entry).map_err(invalid)?;
        let is_compatible = !endpoint.is_vendor && !openai::is_vendor_model(&entry.model);
        let gives_logprobs = entry.provider == Provider::OpenAi && entry.is_own_server() && !endpoint.is_vendor;
        Ok(Self {
            name: name.to_owned(),
            entry: entry.clone(),
            transport: Transport::new(endpoint, entry).map_err(invalid)?,
            breaker: Breaker::default(),
            is_compatible: is_compatible.into(),
            rejected_schemas: Mutex::default(),
            tight_from: usize::MAX.into(),
            gives_logprobs: gives_logprobs.into(),
        })
    }

    fn dialect(&self) -> Dialect {
        match self.entry.provider {
            Provider::Anthropic => Dialect::Anthropic,
            Provider::OpenAi if self.is_compatible.load(Ordering::Relaxed) => Dialect::Compatible,
            Provider::OpenAi => Dialect::OpenAi,
        }
    }

    /// The words in which `request` is tried first.
    fn wording(&self, request: &Request) -> Wording {
        Wording {
            dialect: self.dialect(),
            has_reasoning_room: request.reasoning_room > 0,
            has_seed: request.temperature > 0.0,
            has_logprobs: self.gives_logprobs.load(Ordering::Relaxed),
        }
    }

    /// Asks, and asks again in other words if the server objects to a parameter or to the schema.
    fn negotiate(&self, request: &Request, retries: u32) -> Result<Completion, Failure> {
        let rejected = || self.rejected_schemas.lock().expect("no holder panics");
        let hash =
            request.schema.as_ref().map(|schema| rightshape_base::text::sha256(schema.to_string())).unwrap_or_default();
        let mut is_native = self.entry.schema_mode == SchemaMode::Native && !rejected().contains(&hash);
        let bytes = request.messages.iter().map(|message| message.content.len()).sum();
        let mut wording = self.wording(request);
        wording.has_reasoning_room &= bytes < self.tight_from.load(Ordering::Relaxed);
        let mut may_switch = !self.transport.endpoint.is_vendor;
        loop {
            let dialect = wording.dialect;
            let native = request.schema.as_ref().filter(|_| is_native).and_then(|s| Rewritten::new(s, dialect));
            match self.ask(request, wording, native.as_ref(), retries) {
                Err(failure) if wording.has_logprobs && failure.objects_to_logprobs() => wording.has_logprobs = false,
                Err(failure) if wording.has_reasoning_room && failure.objects_to_length() => {
                    self.tight_from.fetch_min(bytes, Ordering::Relaxed);
                    wording.has_reasoning_room = false;
                }
                Err(failure) if wording.has_seed && failure.objects_to_seed() => wording.has_seed = false,
                Err(failure) if native.is_some() && failure.objects_to_schema() => {
                    let mut rejected = rejected();
                    if rejected.len() >= MAX_REJECTED_SCHEMAS {
                        rejected.clear();
                    }
                    rejected.insert(hash.clone());
                    is_native = false;
                }
                Err(failure) if may_switch && failure.objects_to(dialect) => {
                    wording.dialect = if dialect == Dialect::OpenAi { Dialect::Compatible } else { Dialect::OpenAi };
                    may_switch = false;
                }
                Err(failure) => return Err(failure),
                Ok(completion) => {
                    self.is_compatible.store(dialect == Dialect::Compatible, Ordering::Relaxed);
                    self.gives_logprobs.fetch_and(wording.has_logprobs, Ordering::Relaxed);
                    return Ok(completion);
                }
            }
        }
    }

    /// `request` in the words of one dialect.
    fn call<'a>(
        &'a self,
        request: &'a Request,
        Wording { dialect, has_reasoning_room, has_seed, has_logprobs }: Wording,
        native: Option<&'a Rewritten>,
    ) -> Call<'a> {
        let schema = native.map(Rewritten::schema);
        let mut messages = request.messages.clone();
        // A compatible server constrains its model without showing it the schema.
        if let Some(shown) = schema.or(request.schema.as_deref())
            && (schema.is_none() || dialect == Dialect::Compatible)
        {
            let order = format!("Answer with JSON alone. It must follow this JSON Schema:\n{shown}");
            match messages.first_mut().filter(|first| first.role == Role::System) {
                Some(system) => system.content.extend(["\n\n", &order]),
                None => messages.insert(0, Message::new(Role::System, order)),
            }
        }
        let mut room = if has_reasoning_room { request.reasoning_room } else { 0 };
        let answer = request.max_tokens.saturating_sub(request.reasoning_room);
        if let Some(context) = self.entry.context {
            let prompt: usize = messages.iter().map(|message| self.count_tokens(&message.content)).sum();
            room = room.min(context.saturating_sub(prompt + request.picture_tokens() + answer));
        }
        let max_tokens = answer + room;
        Call { entry: &self.entry, request, messages, schema, max_tokens, has_seed, has_logprobs }
    }

    fn ask(
        &self,
        request: &Request,
        wording: Wording,
        native: Option<&Rewritten>,
        retries: u32,
    ) -> Result<Completion, Failure> {
        let (call, dialect) = (self.call(request, wording, native), wording.dialect);
        if let Some(context) = self.entry.context.filter(|&context| call.least_tokens() >= context as u64) {
            let cause = format!("the prompt has at least {} tokens; the context holds {context}", call.least_tokens());
            return Err(ModelError::ContextOverflow(cause).into());
        }

        let body = call.body(dialect)?;
        let send =
            || with_retries(retries, &request.cancel, || self.breaker.is_open(), || self.send(&body, &call, dialect));
        let mut completion = send()?;
        for _ in 0..RESENDS {
            if dialect == Dialect::Anthropic && anthropic::was_discarded(&completion) {
                completion = send()?;
            }
        }
        if completion.usage.input_tokens == 0 && completion.usage.output_tokens == 0 {
            completion.usage.input_tokens = call.messages.iter().map(|m| self.count_tokens(&m.content) as u64).sum();
            completion.usage.input_tokens += request.picture_tokens() as u64;
            completion.usage.output_tokens = self.count_tokens(&completion.text) as u64;
        }
        match (&mut completion.finish, native) {
            (Finish::Complete, Some(native)) => {
                let restored = native.restore(&completion.text);
                completion.scores =
                    scores::carry_over(std::mem::take(&mut completion.scores), &completion.text, &restored);
                completion.text = restored;
            }
            (Finish::Refused(reason), _) => *reason = self.transport.endpoint.quote(reason),
            _ => {}
        }
        Ok(completion)
    }

    /// One request, paid for whatever becomes of it.
    fn send(&self, body: &Value, call: &Call, dialect: Dialect) -> Result<Completion, Failure> {
        let meter = call.request.meter.as_deref();
        let most = Usage::new(call.most_tokens(dialect), call.max_tokens as u64);
        if meter.is_some_and(|meter| !meter.reserve(most)) {
            return Err(ModelError::Cancelled.into());
        }
        let response = self.transport.post(body, &call.request.cancel);
        let usage = response.as_ref().map(if dialect == Dialect::Anthropic { anthropic::usage } else { openai::usage });
        let bill = match usage {
            Ok(usage) if usage != Usage::default() => Bill::For(usage),
            Err(failure) if !failure.may_be_billed => Bill::Nothing,
            _ => Bill::Unknown,
        };
        if let Some(meter) = meter {
            meter.settle(bill);
        }
        Ok(match dialect {
            Dialect::Anthropic => anthropic::completion(&response?)?,
            _ => openai::completion(&response?, call, dialect)?,
        })
    }
}

impl Call<'_> {
    fn body(&self, dialect: Dialect) -> Result<Value, Failure> {
        Ok(match dialect {
            Dialect::Anthropic => anthropic::body(self)?,
            _ => openai::body(self, dialect),
        })
    }

    /// Each in Base64.
    fn pictures(&self) -> impl Iterator<Item = String> {
        self.request.pictures.iter().map(|jpeg| BASE64_STANDARD.encode(jpeg))
    }

    /// For text, a true bound: no token is shorter than a byte.
    fn most_tokens(&self, dialect: Dialect) -> u64 {
        let messages: usize = self.messages.iter().map(|message| message.content.len() + 8).sum();
        let schema = self.schema.map_or(0, |schema| match dialect {
            // It is among the messages.
            Dialect::Compatible => 0,
            Dialect::OpenAi => schema.to_string().len(),
            Dialect::Anthropic => schema.to_string().len() + SCHEMA_PROMPT_TOKENS,
        });
        (TEMPLATE_TOKENS + messages + schema + self.request.picture_tokens()) as u64
    }

    /// A count that errs low: every word takes a token, and no tokens are long on average.
    fn least_tokens(&self) -> u64 {
        let words = self.messages.iter().flat_map(|message| message.content.split_whitespace());
        words.map(|word| 1 + word.chars().filter(|c| c.is_alphanumeric()).count() as u64 / 16).sum()
    }
}

impl Model for RemoteModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        let pass = self.breaker.admit(Instant::now(), request.is_waiting)?;
        let retries = if pass.is_probe { 0 } else { self.entry.retries.unwrap_or(DEFAULT_RETRIES) };
        let outcome = self.negotiate(request, retries).map_err(|failure| failure.at(&self.transport.endpoint.shown));
        self.breaker.record(pass, outcome.as_ref().err(), Instant::now());
        let completion = outcome.map_err(|failure| failure.error)?;
        if let Some(on_text) = &request.on_text {
            on_text(&completion.text);
        }
        Ok(completion)
    }

    fn endpoint(&self) -> Option<&str> {
        Some(&self.transport.endpoint.shown)
    }

    fn is_off_site(&self) -> bool {
        !self.entry.on_site
    }

    fn is_own_server(&self) -> bool {
        self.entry.is_own_server() && !self.transport.endpoint.is_vendor
    }

    fn sees_pictures(&self) -> bool {
        self.entry.sees_pictures
    }

    fn body_of(&self, request: &Request) -> Value {
        let wording = self.wording(request);
        let dialect = wording.dialect;
        let schema = request.schema.as_ref().filter(|_| self.entry.schema_mode == SchemaMode::Native);
        let native = schema.and_then(|schema| Rewritten::new(schema, dialect));

        self.call(request, wording, native.as_ref()).body(dialect).unwrap_or_default()
    }

    fn meters_itself(&self) -> bool {
        true
    }

    fn prices(&self) -> Prices {
        self.entry.prices.unwrap_or_default()
    }

    fn concurrency(&self) -> usize {
        self.entry.concurrency.unwrap_or(DEFAULT_CONCURRENCY).max(1)
    }

    fn context_tokens(&self) -> Option<usize> {
        self.entry.context
    }
}

/// A count in a response, where it may be null or absent. The cap keeps sums of counts from overflowing.
fn tokens(count: &Value) -> u64 {
    count.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// Puts `pictures` before the text of the last message, where both APIs advise them.
fn add_pictures(messages: &mut [Value], pictures: impl Iterator<Item = Value>) {
    let mut blocks: Vec<Value> = pictures.collect();
    if let Some(last) = messages.last_mut()
        && !blocks.is_empty()
    {
        blocks.push(serde_json::json!({"type": "text", "text": last["content"]}));
        last["content"] = blocks.into();
    }
}

/// The text among a list of content blocks; thinking is left out.
fn text_of(blocks: &[Value]) -> String {
    blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}
