//! A person's decisions on a run's documents. Each is one more record in the store, which a batch may still be using.

mod edits;
mod own_rule;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub(super) use self::own_rule::OwnRule;
use super::Documents;
use super::decided::is_same;
use super::repeats::{ALLOWED, same_key, unless_repeated};
use crate::cascade::{Correction, Decision, Record, Review, Settled, Spans, Status};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::parallel::lock;
use crate::record::is_within;
use crate::store::{Db, Flush, State, Store, key_of};
use crate::task::Task;

/// A run, with the tasks and the documents that its decisions are checked against. It needs no model.
pub(crate) struct Reviewer {
    pub store: Arc<Store>,
    pub documents: Documents,
    /// Those that the person named, which outrank the run's own.
    pub(super) given: Vec<Task>,
    pub(super) own_rule: Option<OwnRule>,
    /// By hash.
    tasks: Mutex<HashMap<String, Task>>,
}

/// A document's record, and the revision that a decision on it must name.
pub(crate) struct Current {
    pub record: Record,
    pub revision: i64,
    pub state: State,
}

pub(crate) enum Action<'a> {
    /// Accepts the document with this JSON, whose values were found at these spans. Without spans, those of unchanged
    /// values are kept. Unless it `may_drop`, it must have every value that the record has.
    Accept { answer: &'a str, spans: Option<&'a Spans>, may_drop: bool },
    /// Accepts the document with these values changed, by JSON Pointer.
    Set(&'a [(String, Value)]),
    /// Decides on these values alone. The document waits on while another is in doubt.
    Settle(&'a [(String, Value)], Option<&'a Spans>),
    /// For this reason.
    Reject(&'a str),
    /// Takes back the latest decision.
    Undo,
}

/// Why a decision was not saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewError {
    /// The run cannot be read or written.
    #[error(transparent)]
    RunFile(#[from] io::Error),
    /// No record has this id.
    #[error("the run has no record with the id `{0}`; the first column of `rightshape export` lists the ids")]
    UnknownId(String),
    /// The task of this name is not at hand.
    #[error("the run does not keep its task `{0}`; give it with --task or --schema")]
    NoTask(String),
    /// What keeps the answer from being saved.
    #[error("the answer does not fit the schema: {}", describe(.0))]
    Unfit(Vec<Violation>),
    /// The JSON Pointers of the values that the answer lacks.
    #[error("the answer would drop {}; change single fields with --set, or give --replace", .0.join(", "))]
    Drops(Vec<String>),
    /// Somebody else came first.
    #[error("{0} in the meantime; look at it again")]
    Changed(String),
    /// The decision lacks something, or names no field.
    #[error("{0}")]
    Incomplete(String),
}

fn describe(faults: &[Violation]) -> String {
    let one = |fault: &Violation| format!("{} {}", fault.field, fault.message).trim_start().to_owned();
    faults.iter().map(one).collect::<Vec<_>>().join("; ")
}

impl Reviewer {
    pub fn new(store: Arc<Store>, given: Vec<Task>, documents: Documents) -> Self {
        Self { store, documents, given, own_rule: None, tasks: Mutex::default() }
    }

    pub fn current(&self, id: &str) -> Result<Current, ReviewError> {
        self.store.read(|db| current(db, id))?.ok_or_else(|| ReviewError::UnknownId(id.into()))
    }

    pub fn task(&self, record: &Record) -> Result<Task, ReviewError> {
        let (name, hash) = (&record.task.name, &record.task.hash);
        if let Some(task) = lock(&self.tasks).get(hash) {
            return Ok(task.clone());
        }
        let named = self.given.iter().find(|task| task.id().name == *name).cloned();
        let kept = if named.is_none() { self.store.read(|db| db.task(hash))? } else { None };
        let ready = || Task::ready_names().find(|ready| ready == name).and_then(|name| Task::load(name).ok());
        let only_given = || self.given.first().filter(|_| self.given.len() == 1).cloned();
        let task = named.or(kept).or_else(only_given).or_else(|| ready().filter(|task| task.had_hash(hash)));
        let task = task.ok_or_else(|| ReviewError::NoTask(name.clone()))?;
        // A run of an earlier release has no keys yet.
        if self.store.read(|db| db.key_fields_of(name))?.is_none() {
            self.store.write_notes(Flush::Soon, |db| db.use_key_fields(&task))?;
        }
        lock(&self.tasks).insert(hash.clone(), task.clone());
        Ok(task)
    }

    /// What accepting `answer` would save.
    pub fn check(&self, record: &Record, answer: &str, spans: Option<&Spans>) -> Result<Correction, ReviewError> {
        let (task, found) = (self.task(record)?, self.documents.find(record));
        let no_document = Document::default();
        let document = found.as_ref().map_or(&no_document, |found| &found.document);
        let mut correction = Correction::check(&task, answer, document, spans.unwrap_or(&Spans::new()));
        // A key that was misspelt holds a value that would be lost.
        let unknown =
            correction.dropped.iter().map(|key| Violation::new(rules::SCHEMA, key, "is no field of the schema"));
        correction.faults.extend(unknown);
        if let Some(rule) = &self.own_rule
            && correction.faults.is_empty()
            && rule.is_for(&task)
        {
            correction.faults = rule.broken_by(&correction.value);
        }
        correction.warnings.extend(self.store.read(|db| repeat(db, &task, record, &correction.value))?);
        if spans.is_none() {
            for (pointer, field) in &mut correction.fields {
                let old = record.fields.get(pointer).filter(|old| old.span.is_some());
                if let Some(old) = old.filter(|_| is_unchanged(record, &correction.value, pointer)) {
                    (field.span, field.page, field.boxes) = (old.span, old.page, old.boxes.clone());
                }
            }
        }
        Ok(correction)
    }

    /// The record's answer with `values` in it, as JSON.
    fn edited(&self, record: &Record, values: &[(String, Value)]) -> Result<String, ReviewError> {
        let (task, mut answer) = (self.task(record)?, record.answer().cloned().unwrap_or_default());
        for (pointer, value) in values {
            if answer.pointer(pointer).is_none() {
                edits::ensure_is_declared(task.outline(), pointer).map_err(ReviewError::Incomplete)?;
            }
            edits::set(&mut answer, pointer, value.clone()).map_err(ReviewError::Incomplete)?;
        }
        Ok(answer.to_string())
    }

    /// Saves a decision of the person `by`, unless the record is no longer at the revision that they have `seen`. So a
    /// request that comes twice acts once.
    pub fn decide(&self, id: &str, seen: Option<i64>, by: &str, action: Action<'_>) -> Result<Current, ReviewError> {
        let Current { record, revision, .. } = self.current(id)?;
        if seen.is_some_and(|seen| seen != revision) {
            return Err(changed(&record));
        }
        let (by, incomplete) = (by.trim(), |cause: &str| Err(ReviewError::Incomplete(cause.into())));
        let decided = match action {
            Action::Undo if record.review.is_none() && record.settled.is_empty() => {
                return incomplete("there is no decision to undo");
            }
            Action::Undo => None,
            _ if by.is_empty() => return incomplete("a decision needs the name of who makes it"),
            Action::Reject(reason) if reason.trim().is_empty() => return incomplete("a rejection needs a reason"),
            Action::Reject(reason) => {
                let rejected = record.clone().failed_for(Violation::new(rules::REJECTED, "", reason.trim()));
                Some(Record { review: Some(review(by, Decision::Rejected, Vec::new())), ..rejected })
            }
            Action::Accept { answer, spans, may_drop } => {
                let correction = self.check(&record, answer, spans)?;
                if !may_drop && !correction.value.is_null() {
                    ensure_nothing_is_dropped(&record, &correction.value, answer)?;
                }
                Some(accepted(&record, correction, by)?)
            }
            Action::Set(values) => {
                Some(accepted(&record, self.check(&record, &self.edited(&record, values)?, None)?, by)?)
            }
            Action::Settle(values, spans) => {
                Some(settled(&record, self.check(&record, &self.edited(&record, values)?, spans)?, values, by)?)
            }
        };
        // A rejection and an undo need no task, but it says what a repeat is.
        let task = self.task(&record).ok();
        let found = decided.as_ref().filter(|next| next.answer().is_some() && !next.breaks(rules::REJECTED));
        let found = found.and_then(|_| self.documents.find(&record));
        self.store.write(Flush::Now, |db| {
            let Some(entry) = db.entry(id)? else { return Ok(Err(ReviewError::UnknownId(id.into()))) };
            let now = db.record(entry.record)?;
            if entry.revision != revision {
                return Ok(Err(changed(&now)));
            }
            let (next, undo) = match (decided, db.undo_of(entry.record)?) {
                (Some(next), _) => (next, Some(entry.record)),
                (None, Some(earlier)) => (unless_repeated(db, db.record(earlier)?)?, db.undo_of(earlier)?),
                (None, None) => return Ok(incomplete("the run does not have the record from before this decision")),
            };
            // Another document may have taken its key since it was checked.
            if let (Some(task), true, Some(review)) = (&task, next.is_accepted(), &next.review)
                && review.overruled.iter().all(|own| own.rule != rules::DUPLICATE)
                && repeat(db, task, &now, &next.value)?.is_some()
            {
                return Ok(Err(ReviewError::Changed("another document got the same key fields".into())));
            }
            // A batch may have added calls, or followed a file that moved.
            let Record { attempts, cost_usd, source, file_hash, document_hash, .. } = now;
            db.put(&Record { attempts, cost_usd, source, file_hash, document_hash, ..next }, undo)?;
            // The run learns from it, also once its file is gone.
            if let Some(found) = &found {
                db.keep_text(entry.number, &found.document, true)?;
            }
            Ok(current(db, id)?.ok_or_else(|| ReviewError::UnknownId(id.into())))
        })?
    }
}

fn current(db: Db<'_>, id: &str) -> io::Result<Option<Current>> {
    let Some(entry) = db.entry(id)?.filter(|entry| entry.state != State::Withdrawn) else { return Ok(None) };
    Ok(Some(Current { record: db.record(entry.record)?, revision: entry.revision, state: entry.state }))
}

fn changed(record: &Record) -> ReviewError {
    let who = record.review.as_ref().map(|review| format!("{} decided on it", review.by));
    ReviewError::Changed(who.unwrap_or("the record changed".into()))
}

fn review(by: &str, decision: Decision, overruled: Vec<Violation>) -> Review {
    Review { by: by.to_owned(), time: jiff::Timestamp::now(), decision, overruled }
}

/// Whether `answer` would give `record` the key of another document.
fn repeat(db: Db<'_>, task: &Task, record: &Record, answer: &Value) -> io::Result<Option<Violation>> {
    let Some(key) = key_of(task, answer, &[]) else { return Ok(None) };
    if db.key_held_by(record)?.as_ref() == Some(&key) || db.note(ALLOWED)? == Some(true) {
        return Ok(None);
    }
    Ok(db.first_with_key(&key, &record.id, None)?.map(|first| same_key(task, &first)))
}

fn is_unchanged(record: &Record, value: &Value, pointer: &str) -> bool {
    let [old, new] = [record.answer(), Some(value)].map(|answer| answer?.pointer(pointer));
    old.zip(new).is_some_and(|(old, new)| is_same(old, new))
}

fn ensure_nothing_is_dropped(record: &Record, value: &Value, answer: &str) -> Result<(), ReviewError> {
    let (given, mut dropped) = (serde_json::from_str(answer).ok(), Vec::new());
    edits::dropped(record.answer().unwrap_or(&Value::Null), value, given.as_ref(), "", &mut dropped);
    if dropped.is_empty() { Ok(()) } else { Err(ReviewError::Drops(dropped)) }
}

/// `record`, with the person `by` noted at each of `pointers`.
fn with_settled(record: &Record, pointers: impl IntoIterator<Item = String>, by: &str) -> Record {
    let (mut next, time) = (record.clone(), jiff::Timestamp::now());
    for pointer in pointers {
        let read = record.answer().and_then(|answer| answer.pointer(&pointer)).cloned().unwrap_or_default();
        let was = next.settled.get(&pointer).map_or(read, |earlier| earlier.was.clone());
        // The rows of a list that is given anew may have shifted.
        next.settled.retain(|inner, _| !is_within(inner, &pointer));
        next.settled.insert(pointer, Settled { by: by.to_owned(), time, was });
    }
    next
}

fn accepted(record: &Record, correction: Correction, by: &str) -> Result<Record, ReviewError> {
    let Correction { value, fields, faults, warnings: mut overruled, .. } = correction;
    if !faults.is_empty() {
        return Err(ReviewError::Unfit(faults));
    }
    // A doubt stays overruled for as long as the value that it is about stays.
    let earlier = record.review.iter().flat_map(|review| &review.overruled).chain(&record.violations);
    for violation in earlier.filter(|own| own.rule == rules::DUPLICATE || is_unchanged(record, &value, &own.field)) {
        let is_listed =
            overruled.iter().any(|other| (&other.rule, &other.field) == (&violation.rule, &violation.field));
        if !is_listed {
            overruled.push(violation.clone());
        }
    }
    let mut changes = Vec::new();
    edits::changed(record.answer().unwrap_or(&Value::Null), &value, "", &mut changes);
    let next = with_settled(record, changes, by);
    let was_corrected = record.review.as_ref().is_some_and(|review| review.decision == Decision::Corrected);
    let is_changed =
        |(pointer, own): (&String, &Settled)| !is_same(&own.was, value.pointer(pointer).unwrap_or(&Value::Null));
    let decision =
        if was_corrected || next.settled.iter().any(is_changed) { Decision::Corrected } else { Decision::Accepted };
    let (status, review) = (Status::Accepted, Some(review(by, decision, overruled)));
    Ok(Record { status, value, candidate: None, fields, violations: Vec::new(), confidence: None, review, ..next })
}

fn settled(
    record: &Record,
    correction: Correction,
    values: &[(String, Value)],
    by: &str,
) -> Result<Record, ReviewError> {
    let is_given = |own: &&Violation| values.iter().any(|(pointer, _)| is_within(&own.field, pointer));
    let unfit: Vec<_> = correction.faults.iter().filter(is_given).cloned().collect();
    if !unfit.is_empty() || correction.value.is_null() {
        return Err(ReviewError::Unfit(if unfit.is_empty() { correction.faults } else { unfit }));
    }
    let next = with_settled(record, values.iter().map(|(pointer, _)| pointer.clone()), by);
    let is_open = |own: &&Violation| !next.settled.keys().any(|pointer| is_within(&own.field, pointer));
    // Whether values add up is found anew.
    let is_relation = |own: &Violation| [rules::AGGREGATE_MISMATCH, rules::DATE_ORDER].contains(&own.rule.as_str());
    let doubts = record.violations.iter().filter(|own| !is_relation(own) && !own.is_retryable()).filter(is_open);
    let mut violations: Vec<_> = doubts.cloned().collect();
    for found in correction.faults.iter().chain(correction.warnings.iter().filter(is_open)) {
        if !record.is_accepted() && violations.iter().all(|own| own.field != found.field) {
            violations.push(found.clone());
        }
    }
    if violations.is_empty() {
        return accepted(&next, correction, by);
    }
    // Values in doubt keep their other readings.
    let mut fields = correction.fields;
    for (pointer, field) in &mut fields {
        if let Some(old) = record.fields.get(pointer).filter(|_| violations.iter().any(|own| own.field == *pointer)) {
            field.clone_from(old);
        }
    }
    Ok(Record { candidate: Some(correction.value), fields, violations, ..next })
}
