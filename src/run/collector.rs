//! A run whose documents are read on other machines: what to send there, and what to keep of what comes back.

use std::io;
use std::sync::Arc;

use super::decided::{carry, gained_fields, unsettled_fields};
use super::input::{Input, Standing};
use super::keeping::{self, Outcome};
use super::repeats::{Claims, Repeats};
use crate::cascade::{Record, RunFile};
use crate::document::Reader;
use crate::lint::{Violation, rules};
use crate::shape::FieldPath;
use crate::store::{Store, no_text};
use crate::task::Task;

pub(crate) struct Collector {
    task: Task,
    reader: Reader,
    run: Option<Arc<RunFile>>,
    repeats: Repeats,
    claims: Arc<Claims>,
}

/// What an input needs.
pub(crate) enum Next {
    /// Nothing, and its outcome is kept.
    Done(Box<Outcome>),
    /// Its record is of this document and task, and may be unfinished.
    Resume,
    Read,
}

impl Collector {
    pub fn new(task: Task, reader: Reader, run: Option<Arc<RunFile>>, repeats: Repeats) -> io::Result<Self> {
        let this = Self { task, reader, run, repeats, claims: Arc::default() };
        if let Some(store) = this.store() {
            keeping::begin(store, &[&this.task], Some(&this.reader), repeats)?;
        }
        Ok(this)
    }

    /// The record that `input` has, and what it needs.
    pub fn next(&self, input: &Input) -> io::Result<(Option<Record>, Next)> {
        let previous = self.run.as_ref().map(|run| run.current(&input.id)).transpose()?.flatten();
        let own = previous.as_ref().filter(|previous| input.is_in(previous));
        let outcome = match (&input.read, own, &input.standing) {
            (Err(error), ..) => Outcome::unread(&self.task, error, input, previous.clone()),
            (_, Some(own), _) if own.review.is_some() && self.open_fields(own)?.is_empty() => {
                Outcome::known(own.clone())
            }
            (_, Some(own), _) if own.breaks(rules::DUPLICATE) && self.stays_a_repeat(input, own)? => {
                Outcome::known(own.clone())
            }
            (_, None, Standing::CopyOf(decided)) if !decided.is_accepted() || !self.repeats.are_refused(&self.task) => {
                Outcome::made(Record { attempts: Vec::new(), cost_usd: 0.0, ..(**decided).clone() }, input, None)
            }
            (_, Some(own), _) if self.task.had_hash(&own.task.hash) && !own.breaks(rules::DUPLICATE) => {
                // A worker that could not parse the file may have lacked a program.
                let next = if own.document_hash == no_text() && !own.breaks(rules::INTERNAL_ERROR) {
                    Next::Read
                } else {
                    Next::Resume
                };
                return Ok((previous, next));
            }
            _ => return Ok((previous, Next::Read)),
        };
        let outcome = self.save(input, previous.as_ref(), outcome)?;
        Ok((previous, Next::Done(Box::new(outcome))))
    }

    /// Keeps a worker's record, with what a person has decided on its document. Repeats are refused in the order in
    /// which their records come.
    pub fn collect(&self, input: &Input, previous: Option<&Record>, mut record: Record) -> io::Result<Outcome> {
        if let Some(own) = previous.filter(|previous| input.is_in(previous) && previous.document_hash != no_text()) {
            if record.document_hash == no_text() {
                let cause = record.violations.first().map_or("", |violation| &violation.message);
                let warning = Some(format!("{}: {cause}. Its earlier record stays.", input.id));
                return Ok(Outcome { warning, ..Outcome::known(own.clone()) });
            }
            if own.review.is_some() || !own.settled.is_empty() {
                let document = input.read.clone().and_then(|document| self.reader.finish(document));
                record = carry(&self.task, &document.unwrap_or_default(), own, record, &self.open_fields(own)?);
            }
        }
        if record.review.is_none()
            && let Some(repeat) = self.repeat(input, &record)?
        {
            record = record.failed_for(repeat);
        }
        self.save(input, previous, Outcome::made(record, input, previous))
    }

    fn open_fields(&self, record: &Record) -> io::Result<Vec<FieldPath>> {
        match self.store() {
            Some(store) if record.review.is_some() => gained_fields(store, &self.task, record),
            _ => Ok(unsettled_fields(&self.task, record)),
        }
    }

    fn stays_a_repeat(&self, input: &Input, record: &Record) -> io::Result<bool> {
        // A run without the check must not let in what one with it kept out.
        let is_unchecked = self.repeats == Repeats::ByTask && !self.repeats.are_refused(&self.task);
        Ok(is_unchecked || self.repeat(input, record)?.is_some())
    }

    fn repeat(&self, input: &Input, record: &Record) -> io::Result<Option<Violation>> {
        if let Some(cut_off) = self.repeats.cut_off(input) {
            return Ok(Some(cut_off));
        }
        if !self.repeats.are_refused(&self.task) || record.document_hash == no_text() {
            return Ok(None);
        }
        let ticket = self.claims.admit(input, &record.document_hash, self.store())?;
        ticket.repeats.clone().map_or_else(|| ticket.check_key(&self.task, record), |copy| Ok(Some(copy)))
    }

    fn save(&self, input: &Input, seen: Option<&Record>, outcome: Outcome) -> io::Result<Outcome> {
        let Some(run) = &self.run else { return Ok(outcome) };
        keeping::save(run, input, seen, outcome, self.repeats.are_refused(&self.task).then_some(&self.task))
    }

    fn store(&self) -> Option<&Arc<Store>> {
        self.run.as_deref().and_then(RunFile::store)
    }
}
