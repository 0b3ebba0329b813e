//! Models behind an HTTP API: OpenAI, servers compatible with it, and Anthropic.

mod anthropic;
mod breaker;
mod endpoint;
mod failure;
mod openai;
mod schema;
mod transport;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::Value;

pub use self::endpoint::SetupError;

use self::breaker::Breaker;
use self::endpoint::Endpoint;
use self::failure::Failure;
use self::schema::Rewritten;
use self::transport::Transport;
use crate::model::{
    Completion, Finish, Message, Model, ModelError, Prices, Provider, RemoteEntry, Request, Role, SchemaMode,
};

const DEFAULT_CONCURRENCY: usize = 4;
const DEFAULT_RETRIES: u32 = 2;
const MAX_REJECTED_SCHEMAS: usize = 1024;

/// Which parameters and which subset of JSON Schema an endpoint takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    OpenAi,
    /// vLLM, Ollama, llama-server and the like.
    Compatible,
    Anthropic,
}

/// One request, ready to be put in a dialect's words.
struct Call<'a> {
    entry: &'a RemoteEntry,
    request: &'a Request,
    /// The request's messages, with the schema among them where it is needed there.
    messages: &'a [Message],
    schema: Option<&'a Value>,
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
        Ok(Self {
            name: name.to_owned(),
            entry: entry.clone(),
            transport: Transport::new(endpoint, entry).map_err(invalid)?,
            breaker: Breaker::default(),
            is_compatible: is_compatible.into(),
            rejected_schemas: Mutex::default(),
        })
    }

    fn dialect(&self) -> Dialect {
        match self.entry.provider {
            Provider::Anthropic => Dialect::Anthropic,
            Provider::OpenAi if self.is_compatible.load(Ordering::Relaxed) => Dialect::Compatible,
            Provider::OpenAi => Dialect::OpenAi,
        }
    }

    /// Asks, and asks again in other words if the server objects to the dialect or to the schema.
    fn negotiate(&self, request: &Request, retries: u32) -> Result<Completion, Failure> {
        let rejected = || self.rejected_schemas.lock().expect("no holder panics");
        let hash = request.schema.as_ref().map(|schema| crate::text::sha256(schema.to_string())).unwrap_or_default();
        let mut is_native = self.entry.schema_mode == SchemaMode::Native && !rejected().contains(&hash);
        let mut dialect = self.dialect();
        let mut may_switch = !self.transport.endpoint.is_vendor;
        loop {
            let native = request.schema.as_ref().filter(|_| is_native).and_then(|s| Rewritten::new(s, dialect));
            match self.ask(request, dialect, native.as_ref(), retries) {
                Err(failure) if native.is_some() && failure.objects_to_schema() => {
                    let mut rejected = rejected();
                    if rejected.len() >= MAX_REJECTED_SCHEMAS {
                        rejected.clear();
                    }
                    rejected.insert(hash.clone());
                    is_native = false;
                }
                Err(failure) if may_switch && failure.objects_to(dialect) => {
                    dialect = if dialect == Dialect::OpenAi { Dialect::Compatible } else { Dialect::OpenAi };
                    may_switch = false;
                }
                Err(failure) => return Err(failure),
                Ok(completion) => {
                    self.is_compatible.store(dialect == Dialect::Compatible, Ordering::Relaxed);
                    return Ok(completion);
                }
            }
        }
    }

    fn ask(
        &self,
        request: &Request,
        dialect: Dialect,
        native: Option<&Rewritten>,
        retries: u32,
    ) -> Result<Completion, Failure> {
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
        let call = Call { entry: &self.entry, request, messages: &messages, schema };
        if let Some(context) = self.entry.context.filter(|&context| call.least_tokens() >= context as u64) {
            let cause = format!("the prompt has at least {} tokens; the context holds {context}", call.least_tokens());
            return Err(ModelError::ContextOverflow(cause).into());
        }

        let post = |body| self.transport.post(&body, retries, &request.cancel, || self.breaker.is_open());
        let mut completion = match dialect {
            Dialect::Anthropic => anthropic::completion(&post(anthropic::body(&call)?)?)?,
            _ => openai::completion(&post(openai::body(&call, dialect))?, &call, dialect)?,
        };
        // A server that reports no usage must not look free to a spending cap.
        if completion.usage.input_tokens == 0 && completion.usage.output_tokens == 0 {
            completion.usage.input_tokens = messages.iter().map(|m| self.count_tokens(&m.content) as u64).sum();
            completion.usage.output_tokens = self.count_tokens(&completion.text) as u64;
        }
        match (&mut completion.finish, native) {
            (Finish::Complete, Some(native)) => completion.text = native.restore(&completion.text),
            (Finish::Refused(reason), _) => *reason = self.transport.endpoint.quote(reason),
            _ => {}
        }
        Ok(completion)
    }
}

impl Call<'_> {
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
        let pass = self.breaker.admit(Instant::now())?;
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

/// The text among a list of content blocks; thinking is left out.
fn text_of(blocks: &[Value]) -> String {
    blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}
