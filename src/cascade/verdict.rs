//! What the content check made of one answer, and the record that follows from it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Attempt, Field, Path, Record, Status};
use crate::document::Document;
use crate::lint::{Subject, Violation, rules};
use crate::model::{Completion, Finish};
use crate::shape::{Answer, RepairError};
use crate::task::{Gate, Reading, Task};

#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub path: Path,
    pub model: Option<String>,
    /// The normalised answer, if there was one.
    pub value: Option<Value>,
    pub fields: BTreeMap<String, Field>,
    pub confidence: Option<f64>,
    pub violations: Vec<Violation>,
    pub notes: Vec<String>,
}

/// Checks answers to one document.
pub(super) struct Judge<'a> {
    pub task: &'a Task,
    pub document: &'a Document,
    pub subject: Subject<'a>,
    /// What the task's examples make of the document.
    pub reading: Option<Reading>,
}

/// Repairs and checks an answer from any source, with no model. Without a document, nothing is grounded.
///
/// ```
/// let task = rightshape::Task::load("receipt")?;
/// let answer = "{company: 'Pell Dairy', date: '25/12/18', address: '4 Mill Yard', total: 'RM 9.00',}";
/// let record = rightshape::triage(&task, answer, None);
/// assert_eq!(record.value["date"], "2018-12-25");
/// # Ok::<(), rightshape::task::TaskError>(())
/// ```
pub fn triage(task: &Task, answer: &str, document: Option<&Document>) -> Record {
    let no_document = Document::new("answer", "");
    let document = document.unwrap_or(&no_document);
    Judge::new(task, document).completion(&Completion::new(answer)).into_record(task, document, Vec::new())
}

impl<'a> Judge<'a> {
    pub fn new(task: &'a Task, document: &'a Document) -> Self {
        let reading = task.examples().filter(|_| !document.text.is_empty()).map(|examples| examples.read(document));
        Self { task, document, subject: task.subject(document), reading }
    }

    pub fn completion(&self, completion: &Completion) -> Verdict {
        let answer = self.task.read(&completion.text, &self.subject);
        let verdict = match &answer {
            Ok(answer) => self.answer(answer, |pointer| token_probability(completion, answer, pointer)),
            Err(error) => Verdict::failed(unmendable(*error)),
        };
        let (rule, message) = match &completion.finish {
            Finish::Complete => return verdict,
            Finish::Length => (rules::TRUNCATED, "the answer ran into the token limit; raise the task's `max_tokens`"),
            Finish::Repetition => (rules::TRUNCATED, "the model repeated itself and was stopped"),
            Finish::ForcedClose => (rules::TRUNCATED, "the answer was closed early to fit the token limit"),
            Finish::Refused(reason) => (rules::REFUSED, reason.as_str()),
        };
        let unfinished = Violation::new(rule, "", message);
        if answer.is_ok() { verdict.with(unfinished) } else { Verdict::failed(unfinished) }
    }

    /// `own_probability` is how sure the model was of the value at a pointer.
    pub fn answer(&self, answer: &Answer, own_probability: impl Fn(&str) -> Option<f64>) -> Verdict {
        let mut findings = self.task.check(answer, self.document, &self.subject);
        self.task.restore_order(&mut findings.value);
        let evidence = |pointer: &str| {
            self.reading.as_ref()?.evidence(pointer, findings.value.pointer(pointer).unwrap_or(&Value::Null))
        };
        let field = |(pointer, span): (String, Option<[usize; 2]>)| {
            let evidence = evidence(&pointer);
            let span = evidence.as_ref().and_then(|evidence| evidence.span).or(span);
            let page = span.and_then(|[start, _]| self.document.page_of(start));
            let confidence = evidence.map(|evidence| evidence.probability).or_else(|| own_probability(&pointer));
            (pointer, Field { span, page, confidence })
        };
        let mut fields: BTreeMap<_, _> = findings.spans.into_iter().map(field).collect();
        // Leaving a field out is a claim too.
        let left_out = self.reading.iter().flat_map(Reading::pointers).filter(|pointer| !fields.contains_key(*pointer));
        let absences = left_out.filter_map(evidence).map(|evidence| evidence.probability);
        let confidence = fields.values().filter_map(|field| field.confidence).chain(absences).reduce(|a, b| a * b);
        // A computed field is as sure as all that it may have been computed from.
        fields.values_mut().for_each(|field| field.confidence = field.confidence.or(confidence));
        Verdict {
            path: if answer.repaired { Path::Repaired } else { Path::FirstPass },
            model: None,
            value: Some(findings.value),
            fields,
            confidence,
            violations: findings.violations,
            notes: answer.notes.clone(),
        }
    }
}

fn token_probability(completion: &Completion, answer: &Answer, pointer: &str) -> Option<f64> {
    let range = answer.ranges.get(pointer)?;
    let from = completion.scores.partition_point(|token| token.bytes.end <= range.start);
    let tokens = completion.scores[from..].iter().take_while(|token| token.bytes.start < range.end);
    tokens.map(|token| f64::from(token.log_probability)).reduce(|a, b| a + b).map(f64::exp)
}

fn unmendable(error: RepairError) -> Violation {
    let rule = match error {
        RepairError::Truncated => rules::TRUNCATED,
        RepairError::Ambiguous => rules::AMBIGUOUS,
        RepairError::Unreadable => rules::UNREADABLE,
        RepairError::TooLarge => rules::SCHEMA,
    };
    Violation::new(rule, "", error.to_string())
}

impl Verdict {
    pub fn failed(violation: Violation) -> Self {
        Self {
            path: Path::FirstPass,
            model: None,
            value: None,
            fields: BTreeMap::new(),
            confidence: None,
            violations: vec![violation],
            notes: Vec::new(),
        }
    }

    pub fn with(mut self, violation: Violation) -> Self {
        self.violations.push(violation);
        self
    }

    /// Fails the answer at the gate, and blames its least certain field.
    pub fn below(self, gate: &Gate) -> Self {
        let certainty = |field: &Field| field.confidence.unwrap_or(1.0);
        let weakest = self.fields.iter().min_by(|(_, a), (_, b)| certainty(a).total_cmp(&certainty(b)));
        let message = format!(
            "this is the least certain field of an answer whose confidence, {:.3}, is below the gate's {:.3}",
            self.confidence.unwrap_or(0.0),
            gate.threshold()
        );
        let violation = Violation::new(rules::LOW_CONFIDENCE, weakest.map_or("", |(pointer, _)| pointer), message);
        self.with(violation)
    }

    pub fn breaks(&self, rule: &str) -> bool {
        self.violations.iter().any(|violation| violation.rule == rule)
    }

    pub fn into_record(self, task: &Task, document: &Document, attempts: Vec<Attempt>) -> Record {
        let (status, value, candidate) = match self.value {
            Some(value) if self.violations.is_empty() => (Status::Accepted, value, None),
            candidate => (Status::Failed, Value::Null, candidate),
        };
        let unused_sets = document.context.keys().filter(|name| !task.linter().uses_source(name));
        let unused_sets = unused_sets.map(|name| format!("no field is checked against the `context` set `{name}`"));
        Record {
            format: Record::FORMAT,
            id: document.id.clone(),
            status,
            path: self.path,
            model: self.model,
            time: jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default(),
            document_hash: document.hash(),
            task: task.id().clone(),
            value,
            candidate,
            fields: self.fields,
            violations: self.violations,
            cost_usd: attempts.iter().fold(0.0, |cost, attempt| cost + attempt.cost_usd),
            attempts,
            confidence: self.confidence,
            setup: None,
            notes: document.notes.iter().cloned().chain(unused_sets).chain(self.notes).collect(),
        }
    }
}

impl Record {
    /// The failed record of an input that could not be read.
    pub fn bad_input(task: &Task, id: &str, message: &str) -> Self {
        Verdict::failed(Violation::new(rules::BAD_INPUT, "", message)).into_record(
            task,
            &Document::new(id, ""),
            Vec::new(),
        )
    }
}
