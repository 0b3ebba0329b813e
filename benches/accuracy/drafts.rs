//! A model whose answers are kept on disk, by request.

use std::path::PathBuf;
use std::sync::Arc;

use rightshape::Document;
use rightshape::cascade::Tier;
use rightshape::model::{Asked, Completion, Finish, Model, ModelError, Request, Usage};
use serde_json::json;

pub struct KeptDrafts {
    model: Arc<Tier>,
    folder: PathBuf,
}

impl KeptDrafts {
    pub fn new(model: Arc<Tier>, folder: PathBuf) -> std::io::Result<Self> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self { model, folder })
    }
}

impl Model for KeptDrafts {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        let messages: Vec<_> = request.messages.iter().map(|message| &message.content).collect();
        let key = json!([self.model.fingerprint(), messages, request.schema, request.max_tokens]);
        let path = self.folder.join(Document::new("request", key.to_string()).hash());
        let kept = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        // A draft that was ended at a known list will not do once that list is wanted.
        let is_whole = |(text, finish, _): &(String, Finish, Usage)| {
            *finish != Finish::Complete
                || !text.contains('[')
                || text.contains(']')
                || request.stop.as_ref().is_none_or(|stop| stop(text))
        };
        if let Some((text, finish, usage)) = kept.filter(is_whole) {
            let mut completion = Completion::new(text);
            (completion.finish, completion.usage) = (finish, usage);
            return Ok(completion);
        }
        let completion = self.model.generate(request)?;
        let entry = json!([completion.text, completion.finish, completion.usage]).to_string();
        std::fs::write(&path, entry).map_err(|error| ModelError::Failed(format!("{}: {error}", path.display())))?;
        Ok(completion)
    }

    fn asked(&self) -> Asked {
        self.model.asked()
    }

    fn context_tokens(&self) -> Option<usize> {
        self.model.context_tokens()
    }

    fn count_tokens(&self, text: &str) -> usize {
        self.model.count_tokens(text)
    }
}
