//! What the readers need to know of a task.

use std::sync::Arc;

use serde_json::Value;

use crate::document::Document;
use crate::lint::{Linter, Subject};
use crate::shape::{Answer, Context, FieldInfo, Locale, Outline, RepairError, read_answer};

/// The fields that are wanted, with their rules, and how a document is to be read for them.
#[derive(Clone)]
pub(crate) struct Brief {
    pub linter: Arc<Linter>,
    pub locale: Locale,
    /// Whether values must stand in the document.
    pub grounds: bool,
    /// Whether the text is a caller's conversation, in which the readers find nothing.
    pub is_chat: bool,
}

impl Brief {
    pub fn new(linter: Linter, locale: Locale) -> Self {
        Self { linter: Arc::new(linter), locale, grounds: true, is_chat: false }
    }

    pub fn outline(&self) -> &Outline {
        &self.linter.outline
    }

    /// The leaf fields that the model is asked for.
    pub fn asked_fields(&self) -> Vec<FieldInfo> {
        self.linter.leaves.iter().filter(|field| !self.linter.is_computed(&field.path)).cloned().collect()
    }

    /// Whether the field's value must stand in the document.
    pub fn is_copied(&self, field: &FieldInfo) -> bool {
        self.grounds && !self.linter.is_computed(&field.path) && self.linter.needs_grounding(&field.path)
    }

    /// Prepares `document` for checking. One with no text only brings its source sets.
    pub fn subject<'a>(&'a self, document: &'a Document) -> Subject<'a> {
        self.linter.subject(document.layout(self.locale), self.grounds, &document.context)
    }

    /// Repairs and normalises the text of an answer.
    pub fn parse(&self, text: &str, subject: &Subject<'_>) -> Result<Answer, RepairError> {
        let computed: Vec<_> = self.linter.computed.iter().map(|field| field.name.as_str()).collect();
        let context = Context {
            locale: subject.locale,
            document: subject.document(),
            placeholders: &self.linter.placeholders,
            computed: &computed,
        };
        read_answer(text, self.outline(), &context)
    }

    /// Puts labels into the form that answers have.
    pub fn normalise(&self, labels: &Value, document: &Document) -> Value {
        let subject = self.subject(document);
        self.parse(&labels.to_string(), &subject)
            .map_or_else(|_| labels.clone(), |answer| self.linter.with_currency_codes(answer.value, &subject))
    }
}
