//! The three chats: draft, reshape and escalation.
//!
//! Fields are described in a plain list, since a small model that is shown a JSON Schema echoes it back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rightshape_page::Layout;
use serde_json::Value;

use super::guidance::DOCUMENT_HEADING;
use super::{Disclosure, Task};
use crate::document::Document;
use crate::lint::{Linter, Subject, Violation};
use crate::model::{Message, Role};
use crate::read::Evidence;
use crate::shape::{FieldKind, FieldPath, Property, ShapeId, Types};

const MAX_LISTED_CHOICES: usize = 40;
const MAX_LISTED_FIELDS: usize = 500;
const MAX_LISTED_VIOLATIONS: usize = 20;

/// An invented example from `task.toml`.
pub(super) struct Demonstration {
    pub text: String,
    pub context: BTreeMap<String, Vec<String>>,
    pub answer: String,
    pub value: Value,
}

/// Where a prompt puts the lists that are copied from the document.
#[derive(Clone, Copy)]
pub(super) enum ListOrder {
    AsDeclared,
    /// After the other fields. A model that starts with the rows runs on into the totals, and then gives none.
    Last,
}

impl ListOrder {
    fn arrange<'a>(self, linter: &Linter, parent: &FieldPath, mut fields: Vec<&'a Property>) -> Vec<&'a Property> {
        if let Self::Last = self {
            fields.sort_by_key(|field| {
                linter.outline[field.shape].list_items().is_some() && linter.needs_grounding(&parent.child(&field.name))
            });
        }
        fields
    }
}

impl Task {
    /// The chat that a first tier which is always asked drafts from, for a document that fits its context.
    pub fn messages(&self, document: &Document) -> Vec<Message> {
        let mut messages = self.shared_messages(true);
        let subject = self.subject(document);
        let likely = self.examples().map(|_| {
            Evidence::gather(self.brief(), self.examples(), &subject)
                .learned_values()
                .unwrap_or_else(|| serde_json::json!({}))
        });
        messages.push(self.question(&document.text, &self.notes(&subject, likely.as_ref())));
        messages
    }

    pub(super) fn system_prompt(&self) -> String {
        let instructions = self.definition.instructions.as_deref().unwrap_or("Extract data from the document.");
        let copying = match self.copied_fields().is_empty() {
            true => "",
            false => "\nCopy each value exactly as the document prints it. Use null for a value that it does not give.",
        };
        format!("{instructions}\nAnswer with {}{copying}", self.definition.fields)
    }

    /// The part of the draft's chat that is the same for every document.
    pub(crate) fn shared_messages(&self, is_hinted: bool) -> Vec<Message> {
        if self.is_guided() {
            return self.guided_messages();
        }
        let mut messages = vec![Message::new(Role::System, self.system_prompt())];
        for example in &self.definition.demonstrations {
            let subject = self.linter().subject(Layout::new(&example.text, self.locale()), true, &example.context);
            let likely = self.examples().filter(|_| is_hinted).map(|examples| examples.covered_values(&example.value));
            let notes = self.notes(&subject, likely.as_ref());
            messages.push(self.question(&example.text, &notes));
            messages.push(Message::new(Role::Assistant, &example.answer));
        }
        self.conversation.iter().for_each(|conversation| conversation.open(&mut messages));
        messages
    }

    pub(crate) fn question(&self, text: &str, notes: &str) -> Message {
        let text = self.conversation.as_ref().map_or(text, |conversation| &conversation.question);
        if self.is_guided() {
            return self.guided_question(text, notes);
        }
        // Without examples, a small model has forgotten the format by the end of the document.
        let reminder = match self.definition.demonstrations.is_empty() {
            true => format!("\n\nAnswer in JSON only{}.", key_list(&self.asked_keys(ListOrder::AsDeclared))),
            false => String::new(),
        };
        Message::new(Role::User, format!("{}{notes}{reminder}", text.trim()))
    }

    /// The start of [`question`](Self::question): the document, with no order to answer.
    pub(crate) fn showing(&self, text: &str) -> Message {
        let heading = if self.is_guided() { DOCUMENT_HEADING } else { "" };
        Message::new(Role::User, format!("{heading}{}", text.trim()))
    }

    /// What code knows about the document before the model reads it. One `likely` value a field: offered two, a small
    /// model copies both.
    pub(crate) fn notes(&self, subject: &Subject<'_>, likely: Option<&Value>) -> String {
        let hint = likely.map(|values| format!("\n\nLikely values: {}{}", spaced(values), self.unhinted_note()));
        self.source_notes(subject.layout.text, subject) + &hint.unwrap_or_default()
    }

    /// Shown likely values for some fields, a small model leaves the others out unless it is told of them.
    fn unhinted_note(&self) -> String {
        let Some(examples) = self.examples() else { return String::new() };
        let mut names = Vec::new();
        for field in self.asked_fields().iter().filter(|field| !examples.covers(&field.path)) {
            let name =
                if field.in_list { field.path.0.first().cloned().unwrap_or_default() } else { field.path.to_string() };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() { String::new() } else { format!("\nAlso read from the document: {}", names.join(", ")) }
    }

    /// `answer` as a model writes it for `text`: on one line, with its keys in the order that they are asked in.
    pub(crate) fn as_written(&self, answer: &Value, text: &str) -> String {
        let keys = if self.is_guided() { self.guided_keys(text) } else { self.asked_keys(ListOrder::AsDeclared) };
        if keys.is_empty() {
            return spaced(answer);
        }
        spaced(&Value::Object(keys.into_iter().map(|key| (key.to_owned(), answer[key].clone())).collect()))
    }

    pub(crate) fn reshape_messages(&self, draft: &str) -> Vec<Message> {
        let system = format!(
            "Rewrite the text as {}\nCopy each value exactly as the text gives it. Use null only for a value that it does not give.",
            self.definition.fields
        );
        let keys = key_list(&self.asked_keys(ListOrder::AsDeclared));
        let question = format!("{}\n\nRewrite this in JSON{keys}.", draft.trim());
        vec![Message::new(Role::System, system), Message::new(Role::User, question)]
    }

    /// `failed` is the object that failed, or the raw draft; `None` if the first tier was passed over.
    pub(crate) fn escalation_messages(
        &self,
        document: &Document,
        subject: &Subject<'_>,
        failed: Option<(&str, &[Violation])>,
    ) -> Vec<Message> {
        let (mut messages, mut question) = (vec![Message::new(Role::System, self.system_prompt())], String::new());
        if let Some(conversation) = self.conversation.as_ref().filter(|_| self.policy.send == Disclosure::Document) {
            conversation.open(&mut messages);
            question = format!("{}\n\n", conversation.question.trim());
        } else if self.policy.send == Disclosure::Document {
            question = format!("Document:\n{}{}\n\n", document.text.trim(), self.source_notes(&document.text, subject));
        }
        if let Some((answer, violations)) = failed {
            let _ = write!(question, "This answer failed its checks:\n{answer}\n\nViolations:\n");
            for Violation { rule, field, message, .. } in violations.iter().take(MAX_LISTED_VIOLATIONS) {
                // A long value is quoted cut off, and half an address or account number would pass redaction.
                let rest = message.split_once('…').filter(|_| self.policy.redact);
                let message = rest.map_or(message.clone(), |(_, rest)| format!("the value{rest}"));
                let _ =
                    writeln!(question, "- {} ({rule}): {message}", if field.is_empty() { "the answer" } else { field });
            }
            if let Some(more @ 1..) = violations.len().checked_sub(MAX_LISTED_VIOLATIONS) {
                let _ = writeln!(question, "- and {more} more");
            }
            question.push_str("\nFix those fields, and give the whole answer again in the same schema. Do not guess. ");
        }
        question.push_str("Answer in JSON only.");
        messages.push(Message::new(Role::User, question));
        messages
    }

    /// The top-level keys that the model is asked for.
    pub(crate) fn keys(&self) -> Vec<String> {
        self.asked_keys(ListOrder::AsDeclared).into_iter().map(str::to_owned).collect()
    }

    pub(super) fn asked_keys(&self, order: ListOrder) -> Vec<&str> {
        let root = &self.outline()[self.outline().root];
        let is_asked = |name: &&str| !self.linter().is_computed(&FieldPath::default().child(name));
        let properties = order.arrange(self.linter(), &FieldPath::default(), root.properties());
        properties.into_iter().map(|property| property.name.as_str()).filter(is_asked).collect()
    }

    fn source_notes(&self, text: &str, subject: &Subject<'_>) -> String {
        let mut fields: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for field in &self.linter().leaves {
            if let Some((set, name)) = self.linter().source_name(&field.path, subject).zip(field.path.0.last()) {
                fields.entry(set).or_default().insert(name);
            }
        }
        let note = |(set, names): (&str, BTreeSet<&str>)| {
            let entry = |(id, name): &(String, Option<String>)| match name {
                Some(name) => format!("{} ({name})", Value::from(id.as_str())),
                None => Value::from(id.as_str()).to_string(),
            };
            let entries: Vec<_> = subject.sources.get(set)?.nearest(text).into_iter().map(entry).collect();
            Some(format!("\n\nLegal values for {}: {}", Vec::from_iter(names).join(", "), entries.join(", ")))
        };
        fields.into_iter().filter_map(note).collect()
    }
}

/// JSON with a space after each colon and comma, as models write it, so that an answer can repeat it token for token.
pub(super) fn spaced(value: &Value) -> String {
    let member = |(name, member): (&String, &Value)| format!("{}: {}", Value::from(name.as_str()), spaced(member));
    match value {
        Value::Object(members) => format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", ")),
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        _ => value.to_string(),
    }
}

pub(super) fn key_list(keys: &[&str]) -> String {
    if keys.is_empty() { String::new() } else { format!(", with the keys {}", keys.join(", ")) }
}

/// `one JSON object with these fields:` and a line for each.
pub(super) fn describe_fields(linter: &Linter, order: ListOrder) -> String {
    let outline = &linter.outline;
    let root = &outline[outline.root];
    let mut lines = Vec::new();
    list_members(linter, order, outline.root, &FieldPath::default(), &mut Vec::new(), &mut lines);
    match (root.list_items(), lines.join("\n")) {
        (None, fields) if !fields.is_empty() => format!("one JSON object with these fields:\n{fields}"),
        (Some(_), fields) if !fields.is_empty() => format!("one JSON list of objects with these fields:\n{fields}"),
        _ => format!("one JSON value: {}.", type_name(linter, outline.root, 0)),
    }
}

fn list_members(
    linter: &Linter,
    order: ListOrder,
    id: ShapeId,
    path: &FieldPath,
    open: &mut Vec<ShapeId>,
    lines: &mut Vec<String>,
) {
    let id = linter.outline[id].list_items().unwrap_or(id);
    if open.contains(&id) {
        return;
    }
    let indent = "  ".repeat(open.len());
    open.push(id);
    let variants: Vec<_> =
        linter.outline[id].variants_of(Types::OBJECT).filter(|object| !object.properties.is_empty()).collect();
    for (index, object) in variants.iter().enumerate() {
        if index > 0 {
            lines.push(format!("{indent}or with these:"));
        }
        for property in order.arrange(linter, path, object.properties.iter().collect()) {
            let path = path.child(&property.name);
            if linter.is_computed(&path) || lines.len() >= MAX_LISTED_FIELDS {
                continue;
            }
            let optional = if property.required { "" } else { ", optional" };
            let description =
                linter.outline[property.shape].description.as_ref().map(|text| format!(": {}", text.trim()));
            let kind = type_name(linter, property.shape, 0);
            lines.push(format!("{indent}- {} ({kind}{optional}){}", property.name, description.unwrap_or_default()));
            list_members(linter, order, property.shape, &path, open, lines);
        }
    }
    open.pop();
}

fn type_name(linter: &Linter, id: ShapeId, depth: usize) -> String {
    let shape = &linter.outline[id];
    let choices: Vec<_> = shape.choices().take(MAX_LISTED_CHOICES + 1).map(Value::to_string).collect();
    match linter.outline.kind(id) {
        _ if let Some(items) = shape.list_items().filter(|_| depth < 3) => {
            format!("list of {}", type_name(linter, items, depth + 1))
        }
        FieldKind::Choice | FieldKind::Number if (1..=MAX_LISTED_CHOICES).contains(&choices.len()) => {
            choices.join(" or ")
        }
        FieldKind::Text | FieldKind::Choice => {
            let format = shape.variants.iter().find_map(|variant| variant.format.as_deref());
            format.unwrap_or("text").to_owned()
        }
        FieldKind::Number if !shape.allows(Types::FRACTION) => "whole number".into(),
        FieldKind::Number => "number".into(),
        FieldKind::Date => "date".into(),
        FieldKind::Boolean => "true or false".into(),
        FieldKind::Object => if depth > 0 { "objects" } else { "object" }.into(),
        FieldKind::Any => "any value".into(),
    }
}
