//! A caller's own conversation, as a task's prompt holds it.

use serde_json::json;

use crate::model::Message;
use crate::shape::{Answer, without_thinking};

/// The turns that take the place of a document in the prompt.
pub(super) struct Conversation {
    pub system: String,
    pub earlier: Vec<Message>,
    pub question: String,
    /// The names of the tools, if the model may also call none.
    pub optional_tools: Option<Vec<String>>,
}

impl Conversation {
    /// Puts the caller's instructions before ours, and the earlier turns after them.
    pub fn open(&self, messages: &mut Vec<Message>) {
        if let Some(system) = messages.first_mut().filter(|_| !self.system.is_empty()) {
            system.content = format!("{}\n\n{}", self.system, system.content);
        }
        messages.extend(self.earlier.iter().cloned());
    }

    /// Prose is an abstention, unless it names a tool or might be a call that went wrong.
    pub fn abstention(&self, text: &str) -> Option<Answer> {
        let reply = without_thinking(text).trim();
        let words = |text: &str| text.to_lowercase().replace(['_', '-'], " ");
        let said = words(reply);
        let may_be_a_call = said.contains('{')
            || said.contains("tool:")
            || self.optional_tools.as_ref()?.iter().any(|name| said.contains(&words(name)));
        (!may_be_a_call && reply.contains(char::is_alphanumeric))
            .then(|| Answer { value: json!({"tool": null, "reply": reply}), ..Answer::default() })
    }
}
