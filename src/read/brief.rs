//! What the readers need to know of a task.

use std::sync::Arc;

use serde_json::Value;

use super::Arbiter;
use crate::document::Document;
use crate::lint::{Linter, Subject};
use crate::shape::{Answer, Context, FieldInfo, FieldKind, Locale, Outline, RepairError, Types, read_answer};

/// The fields that are wanted, with their rules, and how a document is to be read for them.
#[derive(Clone)]
pub(crate) struct Brief {
    pub linter: Arc<Linter>,
    pub locale: Locale,
    /// Whether values must stand in the document.
    pub grounds: bool,
    /// Whether the text is a caller's conversation, in which the readers find nothing.
    pub is_chat: bool,
    pub arbiter: Arbiter,
}

impl Brief {
    pub fn new(linter: Linter, locale: Locale) -> Self {
        Self { linter: Arc::new(linter), locale, grounds: true, is_chat: false, arbiter: Arbiter::default() }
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

    /// Whether an answer may leave the field out, or give null for it.
    pub fn may_be_absent(&self, field: &FieldInfo) -> bool {
        let outline = self.outline();
        let mut shape = outline.root;
        for name in &field.path.0 {
            // An object that may be null, or have other members, may lack this one.
            let properties = outline[shape].properties();
            let property = properties.iter().find(|property| property.name == *name && property.required);
            match property {
                Some(property) if outline[shape].variants.len() == 1 && !outline[shape].allows(Types::NULL) => {
                    shape = property.shape
                }
                _ => return true,
            }
        }
        outline[shape].allows(Types::NULL)
    }

    /// Whether the model can be asked to point at the field's value: one scalar that the document itself gives.
    pub fn can_be_pointed_at(&self, field: &FieldInfo, subject: &Subject<'_>) -> bool {
        let is_looked_up = self.linter.source_name(&field.path, subject).is_some();
        let is_scalar = !field.in_list && !matches!(field.kind, FieldKind::Any | FieldKind::Object);
        is_scalar && !field.path.0.is_empty() && self.is_copied(field) && !is_looked_up
    }

    /// Prepares `document` for checking. One with no text only brings its source sets.
    pub fn subject<'a>(&'a self, document: &'a Document) -> Subject<'a> {
        let mut subject = self.linter.subject(document.layout(self.locale), self.grounds, &document.context);
        subject.is_scored = document.is_scored;
        subject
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
