//! The records of `serve --out`: no request's record takes the place of a better one, or of another document's.

use std::io;
use std::sync::{Mutex, PoisonError};

use rightshape_base::text::sha256;

use crate::cascade::{Attempt, Record, RunFile};
use crate::task::Task;

/// Who chose a document's id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Named {
    /// So the same id means the same document, however its text has changed.
    ByClient,
    /// After its upload or its text. Other documents may have that name too.
    ByServer,
}

pub(crate) struct Keeper {
    pub(super) run: RunFile,
    /// Choosing an id and taking it are one step.
    turn: Mutex<()>,
}

impl Keeper {
    pub fn new(run: RunFile) -> Self {
        Self { run, turn: Mutex::new(()) }
    }

    /// The calls that were made for this document before an outage, a cap or a hang-up stopped it.
    pub(super) fn unfinished(&self, id: &str, named: Named, hash: &str, task: &Task) -> io::Result<Vec<Attempt>> {
        let (_, earlier) = self.place(id, named, hash, &task.id().name)?;
        Ok(earlier.filter(Record::is_retryable).map(|record| record.attempts).unwrap_or_default())
    }

    /// Gives `record` the id under which it is kept.
    pub(super) fn keep(&self, record: &mut Record, named: Named) -> io::Result<()> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let (id, earlier) = self.place(&record.id, named, &record.document_hash, &record.task.name)?;
        record.id = id;
        let is_better = |earlier: Record| {
            let is_same_job = earlier.task == record.task && earlier.setup == record.setup;
            earlier.document_hash == record.document_hash
                && ((record.is_retryable() && !earlier.is_retryable())
                    || (is_same_job && earlier.is_accepted() && !record.is_accepted()))
        };
        if earlier.is_some_and(is_better) { Ok(()) } else { self.run.append(record) }
    }

    fn place(&self, id: &str, named: Named, hash: &str, task: &str) -> io::Result<(String, Option<Record>)> {
        let earlier = self.run.current(id)?;
        let is_own = |earlier: &Record| earlier.document_hash == hash && earlier.task.name == task;
        if named == Named::ByClient || earlier.as_ref().is_none_or(is_own) {
            return Ok((id.to_owned(), earlier));
        }
        let id = format!("{id}#{}", &sha256([hash, task].concat())[..16]);
        let earlier = self.run.current(&id)?;
        Ok((id, earlier))
    }
}
