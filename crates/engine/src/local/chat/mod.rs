//! Messages to tokens and tokens to bytes, from a GGUF file's metadata alone.

mod merge;
mod template;
mod tokenizer;

use std::path::Path;

use self::template::{Part, Template};
use self::tokenizer::{Fragment, Tokenizer};
use super::LoadError;
use super::store::{Metadata, read_gguf_file};
use crate::model::{Message, ModelError};

/// A model's vocabulary and chat template.
pub struct Chat {
    tokenizer: Tokenizer,
    template: Template,
}

/// A chat as tokens, up to where the assistant's answer starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prompt {
    /// The whole conversation, as the model's template writes it.
    pub tokens: Vec<u32>,
    /// How many leading tokens come from the shared messages alone. It never counts the last token.
    pub shared: usize,
}

impl Chat {
    pub(crate) fn new(metadata: &Metadata) -> Result<Self, LoadError> {
        let tokenizer = Tokenizer::new(metadata)?;
        let source = metadata.get("tokenizer.chat_template").and_then(|source| source.to_string().ok());
        let template = Template::new(source.map(String::as_str), &tokenizer.bos_text, &tokenizer.eos_text)?;
        Ok(Self { tokenizer, template })
    }

    /// Reads only the file's header.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        Self::new(&read_gguf_file(path)?.metadata)
    }

    /// Lays out a chat with the model's template. Only the template can place a control token.
    pub fn prompt(&self, messages: &[Message], shared_messages: usize) -> Result<Prompt, ModelError> {
        let parts = self.template.render(messages).map_err(ModelError::Failed)?;
        let mut tokens = Vec::new();
        // Text since the last control token. Merges cross from the template into a message, so it is encoded as one.
        let mut text = String::new();
        let mut shared_tokens = None;
        for part in &parts {
            match part {
                Part::Markup(markup) => {
                    for fragment in self.tokenizer.fragments(markup) {
                        match fragment {
                            Fragment::Text(plain) => text.push_str(plain),
                            Fragment::Token(token) => {
                                self.tokenizer.encode_run(&std::mem::take(&mut text), &mut tokens);
                                tokens.push(token);
                            }
                        }
                    }
                }
                Part::Content(index) => {
                    if *index >= shared_messages && shared_tokens.is_none() {
                        // Spaces may join the first word of the message.
                        self.tokenizer.encode_run(text.trim_end(), shared_tokens.insert(tokens.clone()));
                    }
                    text.push_str(messages[*index].content.trim());
                }
            }
        }
        self.tokenizer.encode_run(&text, &mut tokens);

        let mut shared = shared_tokens
            .map_or(tokens.len(), |shared: Vec<u32>| shared.iter().zip(&tokens).take_while(|(a, b)| a == b).count());
        if let Some(bos) = self.tokenizer.opening.filter(|bos| tokens.first() != Some(bos)) {
            tokens.insert(0, bos);
            shared += 1;
        }
        let last = tokens.len().checked_sub(1).ok_or_else(|| ModelError::Failed("the prompt is empty".into()))?;
        Ok(Prompt { shared: if shared_messages == 0 { 0 } else { shared.min(last) }, tokens })
    }

    /// Plain text as tokens: no control tokens, and no space put in front.
    /// A byte that the vocabulary cannot spell is left out.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut tokens = Vec::new();
        self.tokenizer.encode(text, &mut tokens);
        tokens
    }

    /// What each token adds to an answer; `None` for control tokens and padding.
    pub fn token_bytes(&self) -> &[Option<Vec<u8>>] {
        &self.tokenizer.bytes
    }

    /// The tokens that end an answer.
    pub fn end_tokens(&self) -> &[u32] {
        &self.tokenizer.ends
    }
}
