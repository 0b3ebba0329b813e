//! Puts what a batch has made into its run.

use std::io;

use super::input::{Input, Standing};
use super::repeats::{ALLOWED, Repeats, same_key};
use crate::cascade::{Attempt, Record, RunFile};
use crate::document::{ReadError, Reader};
use crate::lint::{Violation, rules};
use crate::store::{Db, Entry, Flush, Store};
use crate::task::Task;

/// A document's current record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The document's latest record.
    pub record: Record,
    /// Whether this batch made it.
    pub is_new: bool,
    /// The part of the record's cost that its earlier record did not hold.
    pub cost_usd: f64,
    /// Why the run's records were left as they are, though the input could not be read.
    pub warning: Option<String>,
    /// What became of the document that had its name before.
    pub namesake: Option<Namesake>,
}

/// What becomes of a document whose name comes again with other content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Namesake {
    /// Its record stays, and the new document has another id.
    Kept,
    /// The new document is its next version, and has its id.
    Replaced,
}

impl Outcome {
    pub(crate) fn known(record: Record) -> Self {
        Self { record, is_new: false, cost_usd: 0.0, warning: None, namesake: None }
    }

    /// `record` as the run keeps it, in place of `previous`.
    pub(crate) fn made(mut record: Record, input: &Input, previous: Option<&Record>) -> Self {
        record.id.clone_from(&input.id);
        record.source = input.source().or(previous.and_then(|previous| previous.source.clone()));
        record.file_hash.clone_from(&input.place.file_hash);
        record.notes.extend(input.note.clone());
        let earlier = previous.map_or(&[][..], |previous| &previous.attempts);
        let is_paid_now = |attempt: &&Attempt| {
            let is_same =
                |other: &Attempt| attempt.request_hash.is_some() && other.request_hash == attempt.request_hash;
            !earlier.iter().any(|other| other == *attempt || is_same(other))
        };
        let cost_usd = record.attempts.iter().filter(is_paid_now).fold(0.0, |cost, attempt| cost + attempt.cost_usd);
        let namesake = input.note.is_some().then_some(Namesake::Kept);
        Self { record, is_new: true, cost_usd, warning: None, namesake }
    }

    /// For an input that could not be read. It never takes the place of a document that was.
    pub(crate) fn unread(task: &Task, error: &ReadError, input: &Input, previous: Option<Record>) -> Self {
        let record = Record::bad_input(task, &input.id, &error.message);
        let warning = |stays| Some(format!("{error}. {stays}"));
        match previous {
            _ if matches!(input.standing, Standing::Emptied) => {
                Self { warning: warning("The records from it stay."), ..Self::known(record) }
            }
            Some(previous) if previous.document_hash != record.document_hash => {
                Self { warning: warning("Its earlier record stays."), ..Self::known(previous) }
            }
            Some(previous) if previous.review.is_some() || previous.violations == record.violations => {
                Self::known(previous)
            }
            _ => Self::made(record, input, None),
        }
    }

    /// `previous`, or a blank record, failed as a repeat.
    pub(crate) fn repeated(task: &Task, input: &Input, previous: Option<Record>, repeat: Violation) -> Self {
        let blank = || Record { document_hash: input.hash.clone(), ..Record::bad_input(task, &input.id, "") };
        let record = previous.filter(|previous| input.is_in(previous)).unwrap_or_else(blank);
        if record.violations == [repeat.clone()] {
            return Self::known(record);
        }
        Self::made(record.clone().failed_for(repeat), input, Some(&record))
    }
}

/// Keeps the set-up of a batch that is about to start, so that its run can be reviewed and exported with no flags.
pub(crate) fn begin(store: &Store, tasks: &[&Task], reader: Option<&Reader>, repeats: Repeats) -> io::Result<()> {
    store.write_notes(Flush::Soon, |db| {
        tasks.iter().try_for_each(|task| db.keep_task(task))?;
        db.set_note(ALLOWED, &(repeats == Repeats::Allowed))?;
        reader.map_or(Ok(()), |reader| db.set_note(crate::store::READER, &reader.settings()))
    })
}

/// Saves a new outcome. `seen` is the record that the work began from, and `refusing` the task, if it refuses repeats.
pub(crate) fn save(
    run: &RunFile,
    input: &Input,
    seen: Option<&Record>,
    outcome: Outcome,
    refusing: Option<&Task>,
) -> io::Result<Outcome> {
    // A caller who stops the batch has not failed the documents in flight.
    if !outcome.is_new || outcome.record.breaks(rules::CANCELLED) {
        return Ok(outcome);
    }
    // Every further document would fail too. What this one was answered so far stays in the store.
    if let Some(full) = outcome.record.violations.iter().find(|violation| violation.rule == rules::DISK_FULL) {
        return Err(io::Error::new(io::ErrorKind::StorageFull, full.message.clone()));
    }
    if let Some(store) = run.store() {
        input.keep_bytes(store, !outcome.record.is_accepted())?;
    }
    let saved = run.write(&outcome.record, |db| put(db, input, seen, outcome.clone(), refusing))?;
    Ok(saved.unwrap_or(outcome))
}

fn put(
    db: Db<'_>,
    input: &Input,
    seen: Option<&Record>,
    mut outcome: Outcome,
    refusing: Option<&Task>,
) -> io::Result<Outcome> {
    let mut own = db.entry(&input.id)?;
    let key = db.key_held_by(&outcome.record)?;
    if let Some(forerunner) = forerunner(db, input, &outcome.record, key.as_deref())? {
        // It had taken the id of its own first half.
        own.iter().filter(|own| own.number != forerunner.number).try_for_each(|own| db.withdraw(own))?;
        outcome.record.id.clone_from(&forerunner.id);
        outcome.record.notes.retain(|note| Some(note) != input.note.as_ref());
        own = Some(forerunner);
    }

    let mut undo = None;
    if let Some(own) = &own {
        let current = db.record(own.record)?;
        if !input.is_in(&current) {
            if !own.is_blank() && !current.withdrawn && (own.id != input.id || matches!(input.standing, Standing::Own))
            {
                outcome.namesake = Some(Namesake::Replaced);
                super::decided::hold_against(&current, &mut outcome.record);
            }
        } else if has_new_decisions(&current, seen) {
            return Ok(Outcome { record: keep_decision(db, own, current, &outcome.record)?, ..outcome });
        } else if outcome.record.review.is_some() || !outcome.record.settled.is_empty() {
            undo = db.undo_of(own.record)?;
        }
    }
    // A reviewer may have given its key to another document since it was checked.
    if let (Some(task), Some(key), None) = (refusing, &key, &outcome.record.review)
        && let Some(first) = db.first_with_key(key, &outcome.record.id, None)?
    {
        outcome.record = outcome.record.failed_for(same_key(task, &first));
    }

    let number = db.put(&outcome.record, undo)?;
    if let Ok(document) = &input.read {
        db.keep_text(number, document, !outcome.record.is_accepted() || outcome.record.review.is_some())?;
    }
    if let Standing::StartOf(whole) = &input.standing {
        db.set_start_of(number, whole.number)?;
    }
    Ok(outcome)
}

/// The document that a new one is plainly the next version of.
fn forerunner(db: Db<'_>, input: &Input, record: &Record, key: Option<&str>) -> io::Result<Option<Entry>> {
    let Standing::New { may_replace: true, grown_from } = &input.standing else { return Ok(None) };
    // A number that was misread may be that of the last document.
    let key_fields = db.key_fields_of(&record.task.name)?.unwrap_or_default();
    let sure_key = key.filter(|_| record.violations.iter().all(|own| !key_fields.fields.contains(&own.field)));
    let earlier = match (sure_key, grown_from) {
        (_, Some(start)) if start.is_cut_off => db.entry_numbered(start.number)?,
        (Some(key), _) => db.forerunner(key, &input.place)?,
        _ => None,
    };
    let Some(earlier) = earlier else { return Ok(None) };
    // What was put after a whole document may be another one, which must not take its record or its decision.
    let is_appended_to = grown_from.as_ref().is_some_and(|start| start.number == earlier.number);
    if is_appended_to && (!record.is_accepted() || earlier.state.is_decided()) {
        return Ok(None);
    }
    Ok(Some(earlier))
}

fn has_new_decisions(current: &Record, seen: Option<&Record>) -> bool {
    match seen {
        Some(seen) => (&current.review, &current.settled) != (&seen.review, &seen.settled),
        None => current.review.is_some() || !current.settled.is_empty(),
    }
}

/// What was paid for while the person decided is still counted.
fn keep_decision(db: Db<'_>, own: &Entry, decided: Record, made: &Record) -> io::Result<Record> {
    if made.cost_usd <= decided.cost_usd {
        return Ok(decided);
    }
    db.amend(own, |decided| (decided.attempts, decided.cost_usd) = (made.attempts.clone(), made.cost_usd))
}
