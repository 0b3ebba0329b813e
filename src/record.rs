//! The record: everything that happened to one document.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::{Document, PageBox};
use crate::lint::Violation;
use crate::model::Finish;
use crate::read::Hearing;
use crate::task::TaskId;

/// Whether the JSON Pointer `inner` is `outer`, or leads on from it.
pub(crate) fn is_within(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// What became of one document: its answer or its faults, the evidence, and the cost. `docs/runs.md` gives its JSON.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// The version of the record format.
    pub format: u32,
    /// The document's id.
    pub id: String,
    /// Whether `value` can be used.
    pub status: Status,
    /// The last step that the document reached.
    pub path: Path,
    /// The model that gave the value or the candidate; `None` if no model ran.
    pub model: Option<String>,
    /// When the record was made.
    pub time: Timestamp,
    /// The SHA-256 of the document's text.
    pub document_hash: String,
    /// Where the document was read from, in a record that a batch keeps in a run file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The SHA-256 of the file that held the document, in such a record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_hash: Option<String>,
    /// The task that it was made with.
    pub task: TaskId,
    /// The checked answer; null in a failed record.
    pub value: Value,
    /// The best parsed answer of a failed record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Value>,
    /// Evidence for the value or the candidate, by JSON Pointer.
    pub fields: BTreeMap<String, Field>,
    /// The readers that ran: `captions`, `tables`, `examples` and `model`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readers: Vec<String>,
    /// The OCR engine that read the document, if it is a scan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ocr: Option<String>,
    /// Why it failed; empty in an accepted record.
    pub violations: Vec<Violation>,
    /// Each model call, in order.
    pub attempts: Vec<Attempt>,
    /// What all attempts cost, in US dollars.
    pub cost_usd: f64,
    /// The evidence that every field is right: what a gate compares with its threshold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// What produced it, besides the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// What the reader passed over or changed, such as an attachment that it cannot read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The parts of its file that no record was made from, each with its reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<crate::document::PassedOver>,
    /// A person's decision, which gave the record its status and value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// The values that a person gave or confirmed one by one, by JSON Pointer. No later reading changes them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settled: BTreeMap<String, Settled>,
    /// Whether it turned out to stand for no document, as the failure of a folder that came late does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
    /// What a studied arbiter was told.
    #[doc(hidden)]
    #[serde(skip)]
    pub hearings: Vec<Hearing>,
}

/// Who decided on a document, when, and how.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The name that the person gave.
    pub by: String,
    /// When the decision was saved.
    pub time: Timestamp,
    /// What was decided.
    pub decision: Decision,
    /// The rules that the accepted answer breaks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overruled: Vec<Violation>,
}

/// Who decided on one field, and when.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settled {
    /// The name that the person gave.
    pub by: String,
    /// When the decision was saved.
    pub time: Timestamp,
    /// What had been read there.
    pub was: Value,
}

/// What a person made of a record.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Its answer is right as it was.
    Accepted,
    /// The person gave another answer.
    Corrected,
    /// The document is to have no answer. The violation `rejected` holds the reason.
    Rejected,
}

/// A file, or a row of one, however its path was typed.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// Relative to the run file's folder, unless the two share only the root. `-` is standard input.
    pub file: String,
    /// The `id` that the row has in its file; empty for a row with none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<String>,
}

/// Whether a record has an answer.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The answer passed every check, or a person accepted it.
    Accepted,
    /// There is no checked answer; the violations say why.
    Failed,
}

/// The steps of the cascade, in order.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Path {
    /// The first answer had the right shape as it was.
    #[default]
    FirstPass,
    /// Code mended its shape.
    Repaired,
    /// The model wrote its draft again, under the schema's mask.
    Reshaped,
    /// The upper tier answered.
    Escalated,
}

impl Path {
    /// The name that records use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FirstPass => "first_pass",
            Self::Repaired => "repaired",
            Self::Reshaped => "reshaped",
            Self::Escalated => "escalated",
        }
    }
}

/// What produced a record, besides the task. A later run skips the document only if this is unchanged.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Setup {
    /// The name of the first tier.
    pub model: String,
    /// Changes with the first tier's entry.
    pub model_hash: String,
    /// The hash of the examples, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub examples_hash: Option<String>,
    /// The hash of the run's own reviewed documents, if it learned from any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learned_hash: Option<String>,
    /// The hash of the gate, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate_hash: Option<String>,
    /// Whether values needed a second reading. `None` where none is ever asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_reading: Option<bool>,
    /// The revision of the readers and checks. Only a calibration redoes a record for this, or for `reads_whole`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) revision: Option<u32>,
    /// Whether passages were turned off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reads_whole: bool,
}

/// The evidence for one value.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Field {
    /// Where the document holds it, in Unicode characters, end excluded.
    pub span: Option<[usize; 2]>,
    /// The page that holds the value, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    /// Where the pages show it: a box for each line. Empty if the format has no geometry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub boxes: Vec<PageBox>,
    /// The chance that it is right, from 0 to 1; `None` where there is no evidence to weigh.
    pub confidence: Option<f64>,
    /// Of a value in doubt: the answer's own, then the likeliest others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Value>,
}

/// What a model was asked for.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// An answer from the document.
    Draft,
    /// The draft again, in the schema's shape.
    Reshape,
    /// The upper tier's answer.
    Escalation,
    /// A short question about a table's columns.
    Question,
    /// A short question that reads one field or list another way.
    SecondReading,
}

/// One model call and its verdict.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// What was asked for.
    pub stage: Stage,
    /// The model's name; `None` for a step that only code took.
    pub model: Option<String>,
    /// The text as the model gave it.
    pub output: String,
    /// What the check found in it.
    pub violations: Vec<Violation>,
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    /// The tokens written, reasoning included.
    pub output_tokens: u64,
    /// From the request to the checked answer, waiting included.
    pub seconds: f64,
    /// In US dollars; 0 for a model with no prices.
    #[serde(default)]
    pub cost_usd: f64,
    /// The part of `seconds` spent on token masks.
    #[serde(default)]
    pub mask_seconds: f64,
    /// Of a request that a remote model answered. A later run that has to make it again takes this answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_hash: Option<String>,
    /// Why that answer ended, unless it was complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish: Option<Finish>,
}

impl Record {
    /// The version of the record format that this release writes.
    pub const FORMAT: u32 = 1;

    /// Whether `value` holds a checked answer.
    pub fn is_accepted(&self) -> bool {
        self.status == Status::Accepted
    }

    /// The value of an accepted record, or the candidate of a failed one.
    pub fn answer(&self) -> Option<&Value> {
        if self.is_accepted() { Some(&self.value) } else { self.candidate.as_ref() }
    }

    /// Whether it failed through an outage or a cap, so that another run may do better.
    pub fn is_retryable(&self) -> bool {
        self.violations.iter().any(Violation::is_retryable)
    }

    pub(crate) fn breaks(&self, rule: &str) -> bool {
        self.violations.iter().any(|violation| violation.rule == rule)
    }

    /// Whether it is about the document with this text, or from a file with these bytes, which OCR may read otherwise.
    pub(crate) fn is_about(&self, document_hash: &str, file_hash: Option<&str>) -> bool {
        match self.file_hash.as_deref().zip(file_hash) {
            Some((own, other)) if own == other => true,
            // All files that cannot be read have the same text.
            Some(_) if document_hash == Document::default().hash() => false,
            _ => self.document_hash == document_hash,
        }
    }

    /// Whether a person who saw `other` has seen all that a decision on this record rests on.
    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool {
        (&self.document_hash, &self.value, &self.candidate, &self.violations)
            == (&other.document_hash, &other.value, &other.candidate, &other.violations)
            && (&self.review, &self.settled, self.withdrawn) == (&other.review, &other.settled, other.withdrawn)
    }

    /// The JSON Pointers that its violations name. An empty one puts the whole answer in doubt.
    pub(crate) fn in_doubt(&self) -> Vec<&str> {
        // An outage or a cap beside other faults only says why those were not mended.
        let is_own_fault = self.violations.iter().any(|violation| !violation.is_retryable());
        let faults = self.violations.iter().filter(|violation| !(is_own_fault && violation.is_retryable()));
        let mut pointers: Vec<_> = faults.map(|violation| violation.field.as_str()).collect();
        pointers.sort_unstable();
        pointers.dedup();
        pointers
    }

    /// Whether a person had to correct, overrule or turn down what the cascade gave.
    pub(crate) fn needed_a_person(&self) -> bool {
        self.review.as_ref().is_some_and(|review| review.decision != Decision::Accepted || !review.overruled.is_empty())
    }

    /// Failed for `violation` alone, with its answer as the candidate.
    pub(crate) fn failed_for(self, violation: Violation) -> Self {
        let candidate = self.answer().cloned();
        Self { status: Status::Failed, value: Value::Null, candidate, violations: vec![violation], ..self }
    }
}
