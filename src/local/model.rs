//! [`LocalModel`]: requests are prepared on their callers' threads, and decoded together on one.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use super::chat::Chat;
use super::decoder::{Backend, Config, Decoder, ModelFile, STEP_OUTPUTS, cannot_run};
use super::scheduler::{Event, Limits, Scheduler, Sequence, failed};
use super::{LoadError, LocalOptions, UseDecoder, store};
use crate::model::{Completion, LocalEntry, Model, ModelError, Request};

const DEFAULT_BATCH: usize = 8;
const DEFAULT_MEMORY_BUDGET: usize = 3 << 29;
/// A budget that holds fewer tokens is a mistake.
const FEWEST_TOKENS: usize = 64;

/// A model that runs in this process. Calls from many threads are decoded in one batch.
pub struct LocalModel {
    name: String,
    chat: Arc<Chat>,
    engine: Engine,
}

/// The scheduler's thread, which ends when this is dropped.
struct Engine {
    requests: Sender<Sequence>,
    kernels: &'static str,
    context: usize,
    batch: usize,
}

impl LocalModel {
    /// Fetches and converts the model if it has to, and loads it.
    pub fn load(name: &str, entry: &LocalEntry, options: &LocalOptions) -> Result<Self, LoadError> {
        // A device that is not there should not cost a download.
        options.device.open()?;
        let file = ModelFile::open(&store::gguf_path(entry, options.offline)?)?;
        let mut config = Config::read(&file)?;
        config.context = config.context.min(entry.context.unwrap_or(usize::MAX));
        let (chat, engine) = std::thread::scope(|scope| {
            let chat = scope.spawn(|| Chat::new(&file.content.metadata));
            let engine = super::with_decoder(&file, config, options, Start(options));
            (chat.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), engine)
        });
        let (engine, chat) = (engine?, Arc::new(chat?));
        Ok(Self { name: name.into(), chat, engine })
    }

    /// What the model runs on, such as `AVX2` or `CUDA`.
    pub fn kernels(&self) -> &'static str {
        self.engine.kernels
    }
}

impl Model for LocalModel {
    fn name(&self) -> &str {
        &self.name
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
        let (mut sequence, events) = Sequence::new(request, self.chat.clone(), prompt, max_tokens);
        match sequence.begin().transpose() {
            Some(outcome) => sequence.finish(outcome),
            None => self.engine.requests.send(sequence).map_err(failed)?,
        }
        loop {
            match events.recv().map_err(failed)? {
                Event::Text(text) => request.on_text.iter().for_each(|on_text| on_text(&text)),
                Event::Done(result) => return result,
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

struct Start<'a>(&'a LocalOptions);

impl UseDecoder for Start<'_> {
    type Output = Engine;

    fn with<B: Backend>(self, decoder: Decoder<B>) -> Result<Engine, LoadError> {
        let &LocalOptions { batch, memory_budget, speculation, .. } = self.0;
        let token_bytes = decoder.backend.cache_bytes_per_token();
        let cache_tokens = memory_budget.unwrap_or(DEFAULT_MEMORY_BUDGET) / token_bytes;
        if memory_budget.is_some() && cache_tokens < FEWEST_TOKENS {
            let cause = format!("the memory budget holds {cache_tokens} tokens, at {token_bytes} bytes each");
            return Err(LoadError::new(cause, "Raise it to hold a prompt and its answer"));
        }
        let context = decoder.config.context.min(memory_budget.map_or(usize::MAX, |_| cache_tokens));
        let (kernels, batch) = (decoder.backend.name(), batch.unwrap_or(DEFAULT_BATCH).clamp(1, STEP_OUTPUTS));
        let scheduler = Scheduler::new(decoder, Limits { sequences: batch, cache_tokens, speculation });
        let (requests, receiver) = channel();
        let thread = std::thread::Builder::new().name("rightshape-model".into());
        thread.spawn(move || scheduler.serve(receiver)).map_err(cannot_run)?;
        Ok(Engine { requests, kernels, context, batch })
    }
}
