//! Scores a run's records against labelled documents.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Value;

use super::calibration::{Outcome, cuts};
use super::statistics::Share;
use super::tally::{Tally, ending, is_accepted_locally};
use crate::cascade::{Path, Record, Stage};
use crate::document::Document;
use crate::layout::loose;
use crate::lint::rules;
use crate::read::examples::labels;
use crate::shape::{Types, child_pointer, same_value};
use crate::task::Task;

/// A document with its normalised labels, if it has any.
#[derive(Clone)]
pub(crate) struct Case {
    pub document: Document,
    pub labels: Option<Value>,
}

impl Case {
    pub fn all(task: &Task, documents: Vec<Document>) -> Vec<Self> {
        let labels = labels(task, &documents);
        documents.into_iter().zip(labels).map(|(document, labels)| Self { document, labels }).collect()
    }

    /// Each labelled field, and whether `answer` has it right. A list is one field. No answer has nothing right.
    pub(super) fn marks(&self, answer: Option<&Value>) -> Vec<(String, bool)> {
        fn mark(label: &Value, answer: Option<&Value>, pointer: String, marks: &mut Vec<(String, bool)>) {
            match label {
                Value::Object(members) => members.iter().for_each(|(name, label)| {
                    mark(label, answer.map(|answer| &answer[name]), child_pointer(&pointer, name), marks);
                }),
                _ => marks.push((pointer, answer.is_some_and(|answer| agrees(answer, label)))),
            }
        }
        let mut marks = Vec::new();
        if let Some(labels) = &self.labels {
            mark(labels, answer, String::new(), &mut marks);
        }
        marks
    }

    /// What a gate would weigh: `None` unless the document is labelled and its answer passed lint.
    pub(super) fn outcome(&self, record: &Record) -> Option<Outcome> {
        let only_gated = record.violations.iter().all(|violation| violation.rule == rules::LOW_CONFIDENCE);
        let answer = record.answer().filter(|_| self.labels.is_some() && (record.is_accepted() || only_gated))?;
        let is_wrong = self.marks(Some(answer)).iter().any(|(_, is_right)| !is_right);
        Some(Outcome { confidence: record.confidence.unwrap_or(0.0), is_wrong })
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Accuracy {
    pub fields_right: Share,
    /// Documents with every labelled field right.
    pub documents_right: Share,
    #[serde(serialize_with = "as_object")]
    pub by_field: Vec<(String, Share)>,
    #[serde(skip)]
    places: FxHashMap<String, usize>,
}

fn as_object<S: serde::Serializer>(fields: &[(String, Share)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().map(|(pointer, share)| (pointer, share)))
}

impl Accuracy {
    fn add(&mut self, marks: &[(String, bool)]) {
        if !marks.is_empty() {
            self.documents_right.add(marks.iter().all(|(_, is_right)| *is_right));
        }
        for (pointer, is_right) in marks {
            self.fields_right.add(*is_right);
            let place = *self.places.entry(pointer.clone()).or_insert_with(|| {
                self.by_field.push((pointer.clone(), Share::default()));
                self.by_field.len() - 1
            });
            self.by_field[place].1.add(*is_right);
        }
    }

    pub fn of_field(&self, pointer: &str) -> Share {
        self.places.get(pointer).map(|&place| self.by_field[place].1).unwrap_or_default()
    }

    /// What the examples' likeliest values score with no model, on the fields that they cover.
    pub fn of_examples<'a>(task: &Task, cases: impl Iterator<Item = &'a Case>) -> Option<Self> {
        let examples = task.examples()?;
        let mut accuracy = Self::default();
        for case in cases {
            let reading = examples.read(&case.document);
            let covered: BTreeSet<_> = reading.pointers().collect();
            let mut marks = case.marks(Some(&reading.best()));
            marks.retain(|(pointer, _)| covered.contains(pointer.as_str()));
            accuracy.add(&marks);
        }
        Some(accuracy)
    }
}

/// One point of the curve of error against share accepted.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct CurvePoint {
    pub threshold: f64,
    pub accepted: Share,
    pub wrong: Share,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct DocumentScore {
    pub id: String,
    pub path: &'static str,
    pub confidence: Option<f64>,
    /// `None` if the document has no labels.
    pub wrong_fields: Option<Vec<String>>,
    pub rules: Vec<String>,
    pub tokens: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Score {
    /// Of the final answers, accepted or not.
    pub content: Accuracy,
    /// Drafts that are bare, strict JSON of the schema's type.
    pub format_compliance: Share,
    /// Of the drafts alone, where one that is not strict JSON has nothing right.
    pub parse_first: Accuracy,
    pub wrong_among_accepted: Share,
    /// The exact 95% interval.
    pub wrong_among_accepted_interval: [f64; 2],
    pub wrong_among_accepted_locally: Share,
    #[serde(flatten)]
    pub tally: Tally,
    pub curve: Vec<CurvePoint>,
    pub documents: Vec<DocumentScore>,
}

impl Score {
    pub fn new<'a>(task: &Task, answered: impl Iterator<Item = (&'a Case, &'a Record)>) -> Self {
        let mut score = Self::default();
        let mut outcomes = Vec::new();
        for (case, record) in answered {
            score.add(task, case, record);
            outcomes.extend(case.outcome(record));
        }
        score.wrong_among_accepted_interval = score.wrong_among_accepted.interval();
        let labelled = score.content.documents_right.of;
        score.curve.extend(cuts(outcomes).into_iter().map(|cut| CurvePoint {
            threshold: cut.threshold,
            accepted: Share { count: cut.accepted, of: labelled },
            wrong: Share { count: cut.wrong, of: cut.accepted },
        }));
        score
    }

    fn add(&mut self, task: &Task, case: &Case, record: &Record) {
        self.tally.add(record);
        let marks = case.marks(record.answer());
        self.content.add(&marks);
        let wrong: Vec<_> = marks.into_iter().filter(|(_, is_right)| !is_right).map(|(pointer, _)| pointer).collect();
        if case.labels.is_some() && record.is_accepted() {
            self.wrong_among_accepted.add(!wrong.is_empty());
        }
        if case.labels.is_some() && is_accepted_locally(record) {
            self.wrong_among_accepted_locally.add(!wrong.is_empty());
        }

        let drafts = record.attempts.iter().filter(|attempt| attempt.stage == Stage::Draft);
        let fits = |draft: &Value| task.outline()[task.outline().root].allows(Types::of(draft));
        let parsed: Option<Vec<Value>> =
            drafts.map(|draft| serde_json::from_str(&draft.output).ok().filter(fits)).collect();
        let strict = match parsed.as_deref() {
            None | Some([]) => None,
            Some([draft]) if record.path != Path::FirstPass => Some(task.normalise(draft, &case.document)),
            // Only the record has the computed fields, and the parts of a long document merged.
            Some(_) => Some(record.answer().cloned().unwrap_or_default()),
        };
        if !record.attempts.is_empty() {
            self.format_compliance.add(strict.is_some());
        }
        self.parse_first.add(&case.marks(strict.as_ref()));

        let mut own = Tally::default();
        own.add(record);
        self.documents.push(DocumentScore {
            id: record.id.clone(),
            path: ending(record),
            confidence: record.confidence,
            wrong_fields: case.labels.is_some().then_some(wrong),
            rules: own.rules.into_keys().collect(),
            tokens: own.input_tokens.saturating_add(own.output_tokens),
            seconds: own.seconds,
        });
    }
}

/// Strings compare on their letters and digits, ignoring case; lists in order; objects on the labelled members.
fn agrees(answer: &Value, label: &Value) -> bool {
    match (answer, label) {
        (Value::String(answer), Value::String(label)) => match loose(label) {
            letters if letters.is_empty() => answer.trim() == label.trim(),
            letters => loose(answer) == letters,
        },
        (Value::Array(answers), Value::Array(labels)) => {
            answers.len() == labels.len() && answers.iter().zip(labels).all(|(answer, label)| agrees(answer, label))
        }
        (Value::Null, Value::Array(items)) | (Value::Array(items), Value::Null) => items.is_empty(),
        (Value::Object(_) | Value::Null, Value::Object(labels)) => {
            labels.iter().all(|(name, label)| agrees(&answer[name], label))
        }
        _ => same_value(answer, label),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn agreement_forgives_print_only() {
        assert!(agrees(&json!("Acme  Sdn. Bhd."), &json!("ACME SDN BHD")));
        assert!(agrees(&json!([{"total": 9, "note": "x"}]), &json!([{"total": 9.0}])));
        assert!(!agrees(&json!("Acme Sdn"), &json!("ACME SDN BHD")));
        assert!(!agrees(&json!("$"), &json!("€")));
        assert!(!agrees(&json!("9"), &json!(9)));
        assert!(!agrees(&json!([1, 2]), &json!([1])));
        assert!(!agrees(&json!("x"), &Value::Null));
    }
}
