//! Scores a run's records against labelled documents.

use serde::Serialize;
use serde_json::Value;

use super::accuracy::{Accuracy, Mark, mark};
use super::calibration::{Outcome, cuts};
use super::statistics::Share;
use super::tally::{Tally, ending, is_accepted_locally};
use crate::cascade::{Path, Record, Stage};
use crate::document::Document;
use crate::lint::rules;
use crate::read::Evidence;
use crate::read::examples::labels;
use crate::shape::{FieldPath, Types};
use crate::task::Task;

/// A document with its normalised labels, if it has any.
#[derive(Clone)]
pub(crate) struct Case {
    pub document: Document,
    pub labels: Option<Value>,
}

impl Case {
    pub fn all(task: &Task, documents: Vec<Document>) -> Vec<Self> {
        let labels = labels(task.brief(), &documents);
        documents
            .into_iter()
            .zip(labels)
            .map(|(document, labels)| Self { document: Document { is_scored: true, ..document }, labels })
            .collect()
    }

    /// Each labelled field or list, and whether `answer` has it right.
    pub(super) fn marks(&self, answer: Option<&Value>) -> Vec<Mark> {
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
        let is_wrong = self.marks(Some(answer)).iter().any(|mark| !mark.is_right);
        Some(Outcome { confidence: record.confidence.unwrap_or(0.0), is_wrong })
    }
}

impl Accuracy {
    /// What the examples' likeliest values score with no model, on the fields that they cover.
    pub(super) fn of_examples<'a>(task: &Task, cases: impl Iterator<Item = &'a Case>) -> Option<Self> {
        let examples = task.examples()?;
        let mut accuracy = Self::default();
        for case in cases {
            let learned =
                Evidence::gather(task.brief(), task.examples(), &task.subject(&case.document)).learned_values();
            let mut marks = case.marks(learned.as_ref());
            marks.retain(|mark| examples.covers(&FieldPath::parse(&mark.pointer)));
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

/// How a run did against labels. It serialises as `eval --json` prints it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// Of the final answers, accepted or not.
    pub content: Accuracy,
    /// Drafts that are bare, strict JSON of the schema's type.
    pub(super) format_compliance: Share,
    /// Of the drafts alone, where one that is not strict JSON has nothing right.
    pub(super) parse_first: Accuracy,
    /// The accepted documents with a wrong field or row.
    pub wrong_among_accepted: Share,
    /// The exact 95% interval.
    pub(super) wrong_among_accepted_interval: [f64; 2],
    pub(super) wrong_among_accepted_locally: Share,
    #[serde(flatten)]
    pub(super) tally: Tally,
    pub(super) curve: Vec<CurvePoint>,
    pub(super) documents: Vec<DocumentScore>,
}

impl Score {
    /// Scores each record against the `expected` of the document at the same index.
    pub fn of(task: &Task, documents: &[Document], records: &[Record]) -> Self {
        Self::new(task, Case::all(task, documents.to_vec()).iter().zip(records))
    }

    /// The documents that were accepted, of all.
    pub fn accepted(&self) -> Share {
        self.tally.accepted
    }

    pub(super) fn new<'a>(task: &Task, answered: impl Iterator<Item = (&'a Case, &'a Record)>) -> Self {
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
        let wrong: Vec<_> = marks.into_iter().filter(|mark| !mark.is_right).map(|mark| mark.pointer).collect();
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
        if !record.attempts.iter().all(|attempt| matches!(attempt.stage, Stage::Question | Stage::SecondReading)) {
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
