//! A local model whose answers are kept on disk, by request.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::{Asked, Completion, Finish, Model, ModelError, Request, TokenScore, Usage};

/// Measures a change to what follows the draft without drafting again. For `tune` and the benchmarks.
#[doc(hidden)]
pub struct KeptAnswers {
    model: Arc<dyn Model>,
    folder: PathBuf,
}

type Kept = (String, Finish, Usage, Vec<TokenScore>);

impl KeptAnswers {
    pub fn new(model: Arc<dyn Model>, folder: PathBuf) -> io::Result<Self> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self { model, folder })
    }
}

impl Model for KeptAnswers {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        let messages: Vec<_> = request.messages.iter().map(|message| &message.content).collect();
        let Request { schema, max_tokens, temperature, seed, .. } = request;
        let key = json!([self.model.fingerprint(), messages, schema, max_tokens, temperature, seed]);
        let path = self.folder.join(rightshape_base::text::sha256(key.to_string()));
        let kept = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        // A draft that was ended at a known list will not do once that list is wanted.
        let is_whole = |(text, finish, ..): &Kept| {
            *finish != Finish::Complete
                || !text.contains('[')
                || text.contains(']')
                || request.stop.as_ref().is_none_or(|stop| stop(text))
        };
        if let Some((text, finish, usage, scores)) = kept.filter(is_whole) {
            let mut completion = Completion::ended(text, finish, usage);
            completion.scores = scores;
            return Ok(completion);
        }
        let completion = self.model.generate(request)?;
        let entry = json!([completion.text, completion.finish, completion.usage, completion.scores]);
        rightshape_base::files::replace(&path, |file| write!(file, "{entry}"))
            .map_err(|error| ModelError::Unavailable(format!("{}: {error}", path.display())))?;
        Ok(completion)
    }

    fn fingerprint(&self) -> String {
        self.model.fingerprint()
    }

    fn ready(&self) -> Result<(), ModelError> {
        self.model.ready()
    }

    fn is_off_site(&self) -> bool {
        self.model.is_off_site()
    }

    fn is_own_server(&self) -> bool {
        self.model.is_own_server()
    }

    fn asked(&self) -> Asked {
        self.model.asked()
    }

    fn concurrency(&self) -> usize {
        self.model.concurrency()
    }

    fn context_tokens(&self) -> Option<usize> {
        self.model.context_tokens()
    }

    fn count_tokens(&self, text: &str) -> usize {
        self.model.count_tokens(text)
    }
}
