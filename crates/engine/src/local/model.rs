//! [`LocalModel`]: requests are prepared on their callers' threads, and decoded together on one.

use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use rightshape_mask::{Grammar, Matcher, Mode, Vocabulary, Whitespace};
use serde_json::Value;

use super::chat::Chat;
use super::decoder::{Backend, Config, Decoder, ModelFile, STACK_BYTES, STEP_OUTPUTS, cannot_run};
use super::scheduler::{Event, Limits, SavedPrefixes, Scheduler, Sequence, failed};
use super::{LoadError, LocalOptions, UseDecoder, store};
use crate::model::{Asked, Completion, LocalEntry, Model, ModelError, Request};

const DEFAULT_BATCH: usize = 8;
const DEFAULT_MEMORY_BUDGET: usize = 3 << 29;
/// A budget that holds fewer tokens is a mistake.
const FEWEST_TOKENS: usize = 64;
/// How many compiled schemas are kept.
const GRAMMARS: usize = 16;

/// A model that runs in this process. Calls from many threads are decoded in one batch.
pub struct LocalModel {
    name: String,
    path: PathBuf,
    /// The hash of that file, worked out on first use.
    weights: OnceLock<String>,
    chat: Arc<Chat>,
    engine: Engine,
    /// Built on first use, since most runs never mask.
    vocabulary: OnceLock<Result<Vocabulary, ModelError>>,
    /// Least recently used first.
    grammars: Mutex<Vec<(String, Grammar)>>,
}

/// The scheduler's thread, which ends when this is dropped.
struct Engine {
    requests: Sender<Sequence>,
    thread: Option<JoinHandle<()>>,
    kernels: &'static str,
    context: usize,
    batch: usize,
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.requests = channel().0;
        // A request's callback may have held the last reference, and then this is that thread.
        if let Some(thread) = self.thread.take().filter(|thread| thread.thread().id() != std::thread::current().id()) {
            let _ = thread.join();
        }
    }
}

impl LocalModel {
    /// Fetches and converts the model if it has to, and loads it.
    pub fn load(name: &str, entry: &LocalEntry, options: &LocalOptions) -> Result<Self, LoadError> {
        // A device that is not there should not cost a download.
        options.device.open()?;
        let path = store::gguf_path(entry, options.offline)?;
        let (mut identity, file) = (store::identity(&path)?, ModelFile::open(&path)?);
        let config = Config::read(&file, entry.context)?;
        if config.positions.has_short_factors {
            // The same file gives other keys in a longer context, so their saved prefixes must not meet.
            identity.push_str(" short");
        }
        let (chat, engine) = std::thread::scope(|scope| {
            let chat = scope.spawn(|| Chat::new(&file.content.metadata));
            let engine = super::with_decoder(&file, config, options, Start { options, identity });
            (chat.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), engine)
        });
        let (engine, chat) = (engine?, Arc::new(chat?));
        Ok(Self {
            name: name.into(),
            path,
            weights: OnceLock::new(),
            chat,
            engine,
            vocabulary: OnceLock::new(),
            grammars: Mutex::default(),
        })
    }

    /// What the model runs on, such as `AVX2` or `CUDA`.
    pub fn kernels(&self) -> &'static str {
        self.engine.kernels
    }

    fn vocabulary(&self) -> Result<&Vocabulary, ModelError> {
        let build = || Vocabulary::new(self.chat.token_bytes().to_vec(), self.chat.end_tokens()).map_err(failed);
        self.vocabulary.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    fn grammar(&self, schema: &Value) -> Result<Grammar, ModelError> {
        // By text, since values that compare equal may order their keys differently.
        let text = schema.to_string();
        let grammars = || self.grammars.lock().unwrap_or_else(PoisonError::into_inner);
        let known = grammars().iter().find(|(known, _)| *known == text).map(|(_, grammar)| grammar.clone());
        let grammar = known.map_or_else(|| Grammar::compile(schema, Mode::Relaxed), Ok);
        let grammar = grammar.map_err(|error| ModelError::Failed(format!("the schema cannot be used: {error}")))?;
        let mut grammars = grammars();
        grammars.retain(|(known, _)| *known != text);
        if grammars.len() == GRAMMARS {
            grammars.remove(0);
        }
        grammars.push((text, grammar.clone()));
        Ok(grammar)
    }

    /// A matcher, and the seconds that it took beyond the vocabulary's one-time set-up.
    fn matcher(&self, schema: &Value, max_tokens: usize) -> Result<(Matcher, f64), ModelError> {
        let (vocabulary, start) = (self.vocabulary()?, Instant::now());
        let matcher = self.grammar(schema)?.matcher(vocabulary).with_whitespace(Whitespace::Spaced);
        // If no instance fits, the answer runs into the limit like a free one.
        Ok((matcher.clone().with_budget(max_tokens).unwrap_or(matcher), start.elapsed().as_secs_f64()))
    }
}

impl Model for LocalModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn weights(&self) -> String {
        self.weights.get_or_init(|| store::checksum(&self.path).unwrap_or_default()).clone()
    }

    fn asked(&self) -> Asked {
        Asked::WhenInDoubt
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        let prompt = self.chat.prompt(&request.messages, request.shared_messages)?;
        let (tokens, context) = (prompt.tokens.len(), self.engine.context);
        if tokens >= context {
            return Err(ModelError::ContextOverflow(format!(
                "the prompt takes {tokens} tokens, and {} has room for {context} with its answer. Shorten the \
                 document, or use a model with a longer context",
                self.name
            )));
        } else if tokens == 0 {
            return Err(failed("the prompt is empty"));
        }
        let max_tokens = request.max_tokens.min(context - tokens);
        let (matcher, seconds) =
            request.schema.as_ref().map(|schema| self.matcher(schema, max_tokens)).transpose()?.unzip();
        let (mut sequence, events) = Sequence::new(request, self.chat.clone(), prompt, max_tokens, matcher);
        match sequence.begin().transpose() {
            Some(outcome) => sequence.finish(outcome),
            None => self.engine.requests.send(sequence).map_err(failed)?,
        }
        loop {
            match events.recv().map_err(failed)? {
                Event::Text(text) => request.on_text.iter().for_each(|on_text| on_text(&text)),
                Event::Done(result) => {
                    let mut completion = result?;
                    completion.mask_seconds += seconds.unwrap_or(0.0);
                    return Ok(completion);
                }
            }
        }
    }

    fn concurrency(&self) -> usize {
        self.engine.batch
    }

    fn context_tokens(&self) -> Option<usize> {
        Some(self.engine.context)
    }

    fn count_tokens(&self, text: &str) -> usize {
        self.chat.encode(text).len()
    }
}

struct Start<'a> {
    options: &'a LocalOptions,
    /// That of the weights' file.
    identity: String,
}

impl UseDecoder for Start<'_> {
    type Output = Engine;

    fn with<B: Backend>(self, decoder: Decoder<B>) -> Result<Engine, LoadError> {
        let &LocalOptions { batch, memory_budget, speculation, .. } = self.options;
        let token_bytes = decoder.backend.cache_bytes_per_token();
        let cache_tokens = memory_budget.unwrap_or(DEFAULT_MEMORY_BUDGET) / token_bytes;
        if memory_budget.is_some() && cache_tokens < FEWEST_TOKENS {
            let cause = format!("the memory budget holds {cache_tokens} tokens, at {token_bytes} bytes each");
            return Err(LoadError::new(cause, "Raise it to hold a prompt and its answer"));
        }
        let context = decoder.config.context.min(memory_budget.map_or(usize::MAX, |_| cache_tokens));
        let (kernels, batch) = (decoder.backend.name(), batch.unwrap_or(DEFAULT_BATCH).clamp(1, STEP_OUTPUTS));
        let saved = SavedPrefixes::new(&decoder.backend, &self.identity);
        let scheduler = Scheduler::new(decoder, Limits { sequences: batch, cache_tokens, speculation }, saved);
        let (requests, receiver) = channel();
        let thread = std::thread::Builder::new().name("rightshape-model".into()).stack_size(STACK_BYTES);
        let thread = Some(thread.spawn(move || scheduler.serve(receiver)).map_err(cannot_run)?);
        Ok(Engine { requests, thread, kernels, context, batch })
    }
}
