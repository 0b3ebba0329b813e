//! A field's second reading: the model picks among the values that the document offers.

use std::fmt::Write;
use std::sync::Arc;

use rightshape_page::name_as_phrase;
use serde_json::{Value, json};

use super::{Doubt, Opinion, Shown, probability};
use crate::cascade::Stage;
use crate::cascade::job::Job;
use crate::lint::Violation;
use crate::read::{Candidate, candidates, is_alike};
use crate::shape::{FieldInfo, FieldKind};
use crate::task::Task;

/// One is enough, but the mask closes an answer early that is about to run out.
const CHOICE_TOKENS: usize = 8;
/// How many bytes on either side of a candidate stand for a document that is too long to show.
const SURROUNDINGS: usize = 400;

impl Job<'_> {
    /// `None` for a field that is not copied from the document, or that is empty and has no candidate.
    pub(super) fn choose(
        &mut self,
        field: &FieldInfo,
        answer: &Value,
        drafted: Option<&Value>,
    ) -> Result<Option<Opinion>, Violation> {
        let (task, subject, pointer) = (self.judge.task, &self.judge.subject, field.path.pointer());
        let is_looked_up = task.linter().source_name(&field.path, subject).is_some();
        if !task.is_copied(field) || is_looked_up || matches!(field.kind, FieldKind::Any | FieldKind::Object) {
            return Ok(None);
        }
        let own = answer.pointer(&pointer).unwrap_or(&Value::Null);
        let drafted = drafted.and_then(|drafted| drafted.pointer(&pointer)).unwrap_or(&Value::Null);
        let by_code = self.judge.evidence().by_code(&field.path).map_or(&Value::Null, |proposal| &proposal.value);
        let candidates = candidates(field, &[own, drafted, by_code], task.linter(), subject);
        if candidates.is_empty() {
            return Ok(None);
        }

        let text = subject.layout.text;
        let mut question = format!("Which is {}?\n", introduction(task, field));
        for (candidate, number) in candidates.iter().zip(1..) {
            let _ = writeln!(question, "{number}. {}", print(candidate, field, text));
        }
        let none = candidates.len() + 1;
        let _ = write!(question, "{none}. None of these\nAnswer with its number.");
        let shown = match &self.shown {
            Some(shown) => shown.clone(),
            None if self.parts("").is_some() => Shown::new(&excerpt(&candidates, text)),
            None => self.shown.insert(Shown::new(text)).clone(),
        };
        let mut request =
            self.question_about(&shown, question, json!({"enum": Vec::from_iter(1..=none)}), CHOICE_TOKENS);
        // JSON lets `1` go on as `1.0`, which would share out its probability.
        request.stop = Some(Arc::new(|text| text.contains(|c: char| c.is_ascii_digit())));
        let completion = self.ask(Stage::SecondReading, request)?;

        let number = completion.text.trim().parse().unwrap_or(none);
        let chosen = candidates.get(number.wrapping_sub(1)).map_or(&Value::Null, |candidate| &candidate.value);
        Ok(Some(opinion(own, chosen, probability(&completion))))
    }
}

fn opinion(own: &Value, chosen: &Value, probability: f64) -> Opinion {
    let said = |value: &Value| if value.is_null() { "no value".into() } else { value.to_string() };
    if !is_alike(own, chosen) {
        let message = format!("one reading gives {}, and a second {}; see which is meant", said(own), said(chosen));
        let probability = probability.min(1.0 - probability);
        return Opinion::Doubts(Doubt { probability, other: Some(chosen.clone()), message });
    }
    Opinion::Supports(probability)
}

/// `the due date (when it must be paid)`.
pub(super) fn introduction(task: &Task, field: &FieldInfo) -> String {
    let shape = &task.outline()[field.shape];
    let name = name_as_phrase(&field.path.0.join(" "));
    match shape.description.as_ref().or(shape.title.as_ref()) {
        Some(description) => format!("the {name} ({})", description.trim()),
        None => format!("the {name}"),
    }
}

/// On one line, and as the document prints it.
fn print(candidate: &Candidate, field: &FieldInfo, text: &str) -> String {
    let print = match (&candidate.value, &candidate.place) {
        (Value::String(value), _) if field.kind != FieldKind::Date => value.clone(),
        (_, Some(place)) => text[place.clone()].to_owned(),
        (value, None) => value.to_string(),
    };
    print.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn excerpt(candidates: &[Candidate], text: &str) -> String {
    let (mut excerpt, mut shown_up_to) = (String::new(), 0);
    let opening = std::iter::once(0..0);
    for place in opening.chain(candidates.iter().filter_map(|candidate| candidate.place.clone())) {
        let start = text.ceil_char_boundary(place.start.saturating_sub(SURROUNDINGS)).max(shown_up_to);
        let end = text.floor_char_boundary(place.end + SURROUNDINGS).max(start);
        if start > shown_up_to {
            excerpt.push_str("\n[…]\n");
        }
        excerpt.push_str(&text[start..end]);
        shown_up_to = end;
    }
    excerpt
}
