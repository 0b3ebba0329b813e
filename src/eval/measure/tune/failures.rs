//! What a task got wrong, and the changes that follow from that: demonstrations, and a proposer's wording.

use std::fmt::Write;

use rightshape_page::{Layout, line_around};
use serde_json::{Value, json};

use super::super::accuracy::Mark;
use super::super::score::Case;
use super::change::Change;
use crate::cascade::{Record, triage};
use crate::read::{is_alike, is_within};
use crate::shape::{FieldInfo, FieldKind};
use crate::task::{Disclosure, Task};

/// Every document's prompt starts with the demonstrations.
const MAX_DEMONSTRATIONS: usize = 4;
const DEMONSTRATIONS_AT_ONCE: usize = 2;
const LONGEST_DEMONSTRATION: usize = 2500;
const SHOWN_LABELS: usize = 4;
const SHOWN_MISTAKES: usize = 3;
/// How many bytes of its line are shown on either side of a value.
const CONTEXT: usize = 40;
const LONGEST_WORDING: usize = 200;

/// Answers a prompt under a schema.
pub(super) type Proposer<'a> = dyn FnMut(String, Value) -> Option<Value> + 'a;

/// The documents that changes are drawn from, each with its index and its record under the task.
pub(super) struct Failures<'a> {
    pub task: &'a Task,
    pub answered: Vec<(usize, &'a Case, &'a Record)>,
}

impl Failures<'_> {
    /// Short documents with many mistakes, whose labels pass the task's check.
    pub fn demonstrations(&self) -> Vec<Change> {
        let room = MAX_DEMONSTRATIONS.saturating_sub(self.task.source().demonstrations());
        let mut wrong = self.answered.clone();
        wrong.retain(|(_, case, record)| {
            case.document.text.len() <= LONGEST_DEMONSTRATION && !wrong_marks(case, record).is_empty()
        });
        wrong.sort_by_cached_key(|(_, case, record)| case.document.text.len() / wrong_marks(case, record).len());
        let demonstration = |(index, case, _): (usize, &Case, &Record)| {
            let answer = self.as_printed(case)?;
            let is_sound = triage(self.task, &answer.to_string(), Some(&case.document)).is_accepted();
            is_sound.then(|| Change::Demonstration(index, Box::new(case.document.clone()), answer))
        };
        wrong.into_iter().filter_map(demonstration).take(room.min(DEMONSTRATIONS_AT_ONCE)).collect()
    }

    /// The labels as a model should give them: it copies print, and code makes the number and the date.
    fn as_printed(&self, case: &Case) -> Option<Value> {
        let labels = self.task.without_computed(case.labels.as_ref()?);
        let (mut answer, layout) = (labels.clone(), self.layout(case));
        let figures = self.task.copied_fields().into_iter();
        for field in figures.filter(|field| matches!(field.kind, FieldKind::Number | FieldKind::Date)) {
            for (pointer, label) in field.path.select(&labels, "") {
                if let Ok(place) = layout.find(label, 0) {
                    *answer.pointer_mut(&pointer)? = layout.text[place].into();
                }
            }
        }
        Some(answer)
    }

    /// A description for each field that is wrong somewhere.
    pub fn descriptions(&self, proposer: &mut Proposer<'_>) -> Vec<Change> {
        let mut changes = Vec::new();
        for field in self.task.asked_fields() {
            let mistakes = self.mistakes(&field);
            if mistakes.is_empty() {
                continue;
            }
            let mut prompt = format!("A field of a form is filled from documents.\n{}\n", self.introduction(&field));
            prompt.push_str("\nIts right values in some documents:\n");
            self.labels(&field).iter().for_each(|label| _ = writeln!(prompt, "- {label}"));
            prompt.push_str("\nMistakes that were made:\n");
            mistakes.iter().take(SHOWN_MISTAKES).for_each(|mistake| _ = writeln!(prompt, "- {mistake}"));
            prompt.push_str(
                "\nSay in one short phrase what kind of value the field holds, so that a clerk finds it in any such \
                 document. Quote none of the values.",
            );
            changes.extend(wording(proposer, prompt, "description").map(|text| Change::Description(field.path, text)));
        }
        changes
    }

    /// One rule against the commonest mistakes.
    pub fn instruction(&self, proposer: &mut Proposer<'_>) -> Vec<Change> {
        let mut fields: Vec<_> = self.task.asked_fields().into_iter().map(|own| (self.mistakes(&own), own)).collect();
        fields.retain(|(mistakes, _)| !mistakes.is_empty());
        fields.sort_by_key(|(mistakes, _)| std::cmp::Reverse(mistakes.len()));
        let mut prompt = String::from("A clerk copies values from documents into a form, and made these mistakes.\n");
        for (mistakes, field) in fields.iter().take(SHOWN_MISTAKES) {
            let _ = writeln!(prompt, "\n{}", self.introduction(field));
            mistakes.iter().take(SHOWN_MISTAKES).for_each(|mistake| _ = writeln!(prompt, "- {mistake}"));
        }
        prompt.push_str("\nGive the clerk one short rule that avoids most of them in any document. Quote no value.");
        Vec::from_iter(wording(proposer, prompt, "rule").map(Change::Instruction))
    }

    fn introduction(&self, field: &FieldInfo) -> String {
        let shape = &self.task.outline()[field.shape];
        let said: String =
            [&shape.title, &shape.description].into_iter().flatten().map(|own| format!(": {own}")).collect();
        format!("Field `{}`{said}", field.path)
    }

    fn labels(&self, field: &FieldInfo) -> Vec<String> {
        let first = |(_, case, _): &(usize, &Case, &Record)| {
            Some(self.shown(field.path.select(case.labels.as_ref()?, "").first()?.1, case))
        };
        self.answered.iter().filter_map(first).take(SHOWN_LABELS).collect()
    }

    /// For each document that has `field` wrong, the first wrong value and the right one.
    fn mistakes(&self, field: &FieldInfo) -> Vec<String> {
        let mistake = |(_, case, record): &(usize, &Case, &Record)| {
            wrong_marks(case, record).iter().find(|mark| is_within(&field.path.pointer(), &mark.pointer))?;
            let values =
                |answer| -> Vec<&Value> { field.path.select(answer, "").into_iter().map(|(_, own)| own).collect() };
            let (given, right) = (record.answer().map(values).unwrap_or_default(), values(case.labels.as_ref()?));
            let only_in = |own: &[&Value], other: &[&Value]| {
                let value = own.iter().find(|value| !other.iter().any(|other| is_alike(value, other)));
                value.map(|value| self.shown(value, case))
            };
            match (only_in(&given, &right), only_in(&right, &given)) {
                (Some(given), Some(right)) => Some(format!("Wrong: {given}. Right: {right}")),
                (Some(given), None) => Some(format!("Wrong: {given}. Right: no value")),
                (None, Some(right)) => Some(format!("Missed: {right}")),
                (None, None) => None,
            }
        };
        self.answered.iter().filter_map(mistake).collect()
    }

    /// A value, with the words around it unless the policy keeps documents from the upper tier.
    fn shown(&self, value: &Value, case: &Case) -> String {
        let text = &case.document.text;
        let place = self.layout(case).find(value, 0).ok();
        let Some(place) = place.filter(|_| self.task.policy().send == Disclosure::Document) else {
            return value.to_string();
        };
        let start =
            line_around(text, place.start).start.max(text.ceil_char_boundary(place.start.saturating_sub(CONTEXT)));
        let end = line_around(text, place.end).end.min(text.floor_char_boundary(place.end + CONTEXT));
        if text[start..end].trim().len() == place.len() {
            return value.to_string();
        }
        format!("{value} (in the line {})", Value::from(on_one_line(&text[start..end])))
    }

    fn layout<'c>(&self, case: &'c Case) -> Layout<'c> {
        case.document.layout(self.task.locale())
    }
}

fn wrong_marks(case: &Case, record: &Record) -> Vec<Mark> {
    case.marks(record.answer()).into_iter().filter(|mark| !mark.is_right).collect()
}

fn wording(proposer: &mut Proposer<'_>, prompt: String, key: &str) -> Option<String> {
    let text = json!({"type": "string"});
    let schema = json!({"type": "object", "properties": {key: text}, "required": [key], "additionalProperties": false});
    let answer = proposer(format!("{prompt} Answer in JSON only, with the key {key}."), schema)?;
    let text = on_one_line(answer[key].as_str()?);
    (1..=LONGEST_WORDING).contains(&text.chars().count()).then_some(text)
}

fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
