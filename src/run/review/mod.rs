//! A person's decisions on a run's records. Each is one more line in the run file, which a batch may still be writing.

mod queue;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

pub(crate) use self::queue::{Queue, State, revision};
use super::documents::Found;
use super::duplicates::{key, key_of, same_key};
use super::{Documents, Kept};
use crate::cascade::{Correction, Decision, Record, Review, RunFile, Spans, Status};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::store::RunGuest;
use crate::task::Task;

/// A run, with the tasks and the documents that its decisions are checked against. It needs no model.
pub(crate) struct Reviewer {
    run: Mutex<RunGuest<Queue>>,
    path: PathBuf,
    kept: Kept,
    /// Those that the person named, which outrank the run's own.
    given: Vec<Task>,
    /// By hash.
    tasks: Mutex<HashMap<String, Task>>,
    pub documents: Documents,
}

pub(crate) enum Action<'a> {
    /// With this JSON, whose values were found at these spans. Without spans, those of unchanged values are kept.
    Accept(&'a str, Option<&'a Spans>),
    /// For this reason.
    Reject(&'a str),
    /// Takes back the latest decision.
    Undo,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReviewError {
    #[error(transparent)]
    RunFile(#[from] io::Error),
    #[error("the run has no record with the id `{0}`; the first column of `rightshape export` lists the ids")]
    UnknownId(String),
    #[error("the run does not keep its task `{0}`; give it with --task or --schema")]
    NoTask(String),
    #[error("the answer does not fit the schema: {}", describe(.0))]
    Unfit(Vec<Violation>),
    #[error("{0} in the meantime; look at it again")]
    Changed(String),
    #[error("{0}")]
    Incomplete(&'static str),
}

fn describe(faults: &[Violation]) -> String {
    let one = |fault: &Violation| format!("{} {}", fault.field, fault.message).trim_start().to_owned();
    faults.iter().map(one).collect::<Vec<_>>().join("; ")
}

impl Reviewer {
    pub fn open(run: &Path, given: Vec<Task>, documents: Documents) -> io::Result<Self> {
        Ok(Self {
            run: Mutex::new(RunGuest::join(run)?),
            path: run.into(),
            kept: Kept::beside(run),
            given,
            tasks: Mutex::default(),
            documents,
        })
    }

    /// Shows the queue as it stands now.
    pub fn with_queue<T>(&self, look: impl FnOnce(&Queue) -> T) -> io::Result<T> {
        lock(&self.run).in_turn(|turn| Ok(look(turn.follower)))
    }

    pub fn record(&self, id: &str) -> Result<Record, ReviewError> {
        let record =
            lock(&self.run).in_turn(|turn| turn.follower.offset(id, 0).map(|offset| turn.at(offset)).transpose())?;
        record.ok_or_else(|| ReviewError::UnknownId(id.into()))
    }

    pub fn task(&self, record: &Record) -> Result<Task, ReviewError> {
        let (name, hash) = (&record.task.name, &record.task.hash);
        if let Some(task) = self.given.iter().find(|task| task.id().name == *name) {
            return Ok(task.clone());
        }
        if let Some(task) = lock(&self.tasks).get(hash) {
            return Ok(task.clone());
        }
        let ready = || Task::ready_names().find(|ready| ready == name).and_then(|name| Task::load(name).ok());
        let only_given = || self.given.first().filter(|_| self.given.len() == 1).cloned();
        let task = self.kept.task(hash)?.or_else(only_given).or_else(|| ready().filter(|task| task.had_hash(hash)));
        let task = task.ok_or_else(|| ReviewError::NoTask(name.clone()))?;
        lock(&self.tasks).insert(hash.clone(), task.clone());
        Ok(task)
    }

    /// What accepting `answer` would save.
    pub fn check(&self, record: &Record, answer: &str, spans: Option<&Spans>) -> Result<Correction, ReviewError> {
        let (task, found) = (self.task(record)?, self.documents.find(record));
        let no_document = Document::default();
        let document = found.as_ref().map_or(&no_document, |found: &Arc<Found>| &found.document);
        let mut correction = Correction::check(&task, answer, document, spans.unwrap_or(&Spans::new()));
        // A key that was misspelt holds a value that would be lost.
        let unknown =
            correction.dropped.iter().map(|key| Violation::new(rules::SCHEMA, key, "is no field of the schema"));
        correction.faults.extend(unknown);
        correction.warnings.extend(self.repeat(&task, record, &correction.value)?);
        if spans.is_none() {
            let is_unchanged = |pointer: &str| {
                let [old, new] = [record.answer(), Some(&correction.value)].map(|answer| answer?.pointer(pointer));
                old.zip(new).is_some_and(|(old, new)| is_same(old, new))
            };
            for (pointer, field) in correction.fields.iter_mut().filter(|(pointer, _)| is_unchanged(pointer)) {
                if let Some(old) = record.fields.get(pointer).filter(|old| old.span.is_some()) {
                    (field.span, field.page, field.boxes) = (old.span, old.page, old.boxes.clone());
                }
            }
        }
        Ok(correction)
    }

    /// Whether a correction gives `record` the key of another document. The run is read only if the key changes.
    fn repeat(&self, task: &Task, record: &Record, answer: &Value) -> io::Result<Option<Violation>> {
        let corrected = key(task, answer, &[]);
        if corrected.is_none() || corrected == key_of(task, record) || record.breaks(rules::DUPLICATE) {
            return Ok(None);
        }
        for other in RunFile::read(&self.path)? {
            let other = other?;
            if other.id != record.id && other.task.name == record.task.name && key_of(task, &other) == corrected {
                return Ok(Some(same_key(task, &other.id)));
            }
        }
        Ok(None)
    }

    /// Saves a decision of the person `by`, unless the record is no longer at the `revision` that they saw.
    pub fn decide(&self, id: &str, seen: Option<&str>, by: &str, action: Action<'_>) -> Result<Record, ReviewError> {
        let record = self.record(id)?;
        let seen = seen.map_or_else(|| revision(&record), str::to_owned);
        let review = |decision, overruled| {
            Some(Review { by: by.trim().to_owned(), time: jiff::Timestamp::now(), decision, overruled })
        };
        let decided = match action {
            Action::Undo if record.review.is_none() => {
                return Err(ReviewError::Incomplete("there is no decision to undo"));
            }
            Action::Undo => None,
            _ if by.trim().is_empty() => {
                return Err(ReviewError::Incomplete("a decision needs the name of who makes it"));
            }
            Action::Reject(reason) if reason.trim().is_empty() => {
                return Err(ReviewError::Incomplete("a rejection needs a reason"));
            }
            Action::Reject(reason) => {
                let rejected = record.failed_for(Violation::new(rules::REJECTED, "", reason.trim()));
                Some(Record { review: review(Decision::Rejected, Vec::new()), ..rejected })
            }
            Action::Accept(answer, spans) => {
                let Correction { value, fields, faults, warnings, .. } = self.check(&record, answer, spans)?;
                if !faults.is_empty() {
                    return Err(ReviewError::Unfit(faults));
                }
                let (decision, overruled) = judge(&record, &value, warnings);
                let (status, review) = (Status::Accepted, review(decision, overruled));
                Some(Record {
                    status,
                    value,
                    candidate: None,
                    fields,
                    violations: Vec::new(),
                    confidence: None,
                    review,
                    ..record
                })
            }
        };
        lock(&self.run).in_turn(|turn| {
            let Some(offset) = turn.follower.offset(id, 0) else { return Ok(Err(ReviewError::UnknownId(id.into()))) };
            let current = turn.at(offset)?;
            if revision(&current) != seen {
                let who =
                    current.review.map_or("the record changed".into(), |review| format!("{} decided on it", review.by));
                return Ok(Err(ReviewError::Changed(who)));
            }
            let Some(next) = decided.map(Ok).or_else(|| Some(turn.at(turn.follower.offset(id, 1)?))).transpose()?
            else {
                return Ok(Err(ReviewError::Incomplete("the run no longer has the record from before this decision")));
            };
            // A batch may have added calls, or followed a file that moved.
            let next =
                Record { attempts: current.attempts, cost_usd: current.cost_usd, source: current.source, ..next };
            turn.append(&next).map(|()| Ok(next))
        })?
    }
}

/// What it means to accept `value` for `record`, and the rules that are overruled by it.
fn judge(record: &Record, value: &Value, mut overruled: Vec<Violation>) -> (Decision, Vec<Violation>) {
    let is_unchanged = record.answer().is_some_and(|answer| is_same(answer, value));
    let earlier = record.review.iter().flat_map(|review| &review.overruled).chain(&record.violations);
    for violation in earlier.filter(|violation| is_unchanged || violation.rule == rules::DUPLICATE) {
        if overruled.iter().all(|other| other.rule != violation.rule || other.field != violation.field) {
            overruled.push(violation.clone());
        }
    }
    let was_corrected = record.review.as_ref().is_some_and(|review| review.decision == Decision::Corrected);
    (if is_unchanged && !was_corrected { Decision::Accepted } else { Decision::Corrected }, overruled)
}

/// A browser writes `9.0` as `9`, and null is the same as a missing key.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_same(&one[key], &other[key])),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        _ if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        _ => one == other,
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
