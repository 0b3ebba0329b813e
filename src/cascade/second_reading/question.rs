//! How one field is asked for. docs/accuracy.md has the wordings that were tried.

use rightshape_page::{Layout, Mark, name_as_phrase};
use serde_json::{Value, json};

use crate::read::Offer;
use crate::shape::{FieldInfo, FieldKind};
use crate::task::Task;

/// A question repeats an enum's members, or the ticked boxes, if they are no more than this.
const MOST_LISTED: usize = 12;
/// In characters.
const LONGEST_QUOTE: usize = 40;

/// One field to point at.
pub(super) struct Question<'a> {
    pub field: &'a FieldInfo,
    /// `None` for any text.
    pub offers: Option<Vec<Offer>>,
    /// Whether "none" is among them, and the question may speak of the document.
    pub is_of_the_document: bool,
    /// Whether it is the only one in its request.
    pub is_alone: bool,
    /// What the model will probably write.
    pub guess: Value,
}

impl Question<'_> {
    pub fn is_of_members(&self) -> bool {
        matches!(self.field.kind, FieldKind::Choice | FieldKind::Boolean)
    }

    pub fn key(&self) -> String {
        self.field.path.to_string()
    }

    /// The key of the printed words that the model gives as its evidence for a member, before the member itself.
    pub fn quote_key(&self) -> Option<String> {
        if !self.is_of_members() || !self.is_of_the_document {
            return None;
        }
        Some(if self.is_alone && self.key() != "word" { "word".into() } else { format!("{}_word", self.key()) })
    }

    pub fn quote_schema() -> Value {
        json!({"type": "string", "maxLength": LONGEST_QUOTE})
    }

    pub fn wording(&self, task: &Task, layout: &Layout<'_>) -> String {
        // Prints are offered in quotes. A model that has begun a bare number must leave it, and then picks at random.
        if self.field.kind == FieldKind::Number {
            return format!("What is {}? Copy it as printed, in quotes.", introduction(task, self.field));
        }
        if !self.is_of_members() {
            return format!("What is {}?", introduction(task, self.field));
        }
        let members: Vec<_> = self.offers.iter().flatten().map(|offer| offer.written.to_string()).collect();
        let members = if members.len() <= MOST_LISTED { members.join(" or ") } else { "which it is".into() };
        // The field list has the description. A member that a question names twice is the one that a small model answers.
        let name = name(self.field);
        if !self.is_of_the_document {
            return format!("For the {name}: say {members}.");
        }
        let ticked = ticked_boxes(layout);
        if self.field.kind == FieldKind::Boolean {
            let meant = introduction(task, self.field);
            return format!(
                "{ticked}Is {meant} true or false? Copy the words of the document that say so, then answer."
            );
        }
        format!(
            "{ticked}For the {name}: which word of the document says {members}, in any language? Copy that word, then \
             give its meaning."
        )
    }

    /// The schema of its answer. With more than `most_offers`, the model writes freely and code looks its answer up.
    pub fn allowed(&self, most_offers: usize) -> Value {
        let Some(offers) = self.offers.as_ref().filter(|offers| self.is_of_members() || offers.len() <= most_offers)
        else {
            return json!({"type": ["string", "null"]});
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let written = offers.iter().map(|offer| offer.written.clone()).filter(|own| seen.insert(own.to_string()));
        let none = self.is_of_the_document.then_some(Value::Null);
        let kind = if self.field.kind == FieldKind::Boolean { "boolean" } else { "string" };
        json!({"type": [kind, "null"], "enum": written.chain(none).collect::<Vec<_>>()})
    }
}

fn name(field: &FieldInfo) -> String {
    name_as_phrase(&field.path.0.join(" "))
}

/// `the due date (when it must be paid)`.
pub(super) fn introduction(task: &Task, field: &FieldInfo) -> String {
    let shape = &task.outline()[field.shape];
    match shape.description.as_ref().or(shape.title.as_ref()) {
        Some(description) => format!("the {} ({})", name(field), description.trim()),
        None => format!("the {}", name(field)),
    }
}

/// A small model loses track of which box belongs to which label.
fn ticked_boxes(layout: &Layout<'_>) -> String {
    let label = |mark: &Mark| {
        let pieces: Vec<_> = mark.question.iter().chain([&mark.label]).cloned().collect();
        Value::from(layout.joined(&pieces)).to_string()
    };
    let labels: Vec<_> = layout.marks().iter().filter(|mark| mark.is_ticked).map(label).collect();
    if !(1..=MOST_LISTED).contains(&labels.len()) {
        return String::new();
    }
    format!("Only these boxes are ticked: {}.\n", labels.join(", "))
}
