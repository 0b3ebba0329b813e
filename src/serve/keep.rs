//! The records of `serve --out`: no request's record takes the place of a better one, or of another document's.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;

use rightshape_base::text::sha256;

use crate::cascade::{Attempt, Record, RunFile};
use crate::document::{Document, Reader};
use crate::parallel::lock;
use crate::run::{Repeats, begin, same_key};
use crate::store::Db;
use crate::task::Task;

/// Who chose a document's id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Named {
    /// So the same id means the same document, however its text has changed.
    ByClient,
    /// After its upload or its text. Other documents may have that name too.
    ByServer,
    /// As by the server, but it is its caller's conversation: its text is not kept, and it is never a repeat.
    AsAChat,
}

pub(crate) struct Keeper {
    pub(super) run: RunFile,
    /// The hashes of the tasks that this process has put into the store.
    tasks: Mutex<HashSet<String>>,
    repeats: Repeats,
}

impl Keeper {
    pub fn new(run: RunFile, reader: &Reader, repeats: Repeats) -> io::Result<Self> {
        if let Some(store) = run.store() {
            store.guard_texts()?;
            begin(store, &[], Some(reader), repeats)?;
        }
        Ok(Self { run, tasks: Mutex::default(), repeats })
    }

    /// The calls that were made for this document before an outage, a cap or a hang-up stopped it.
    pub(super) fn unfinished(&self, id: &str, named: Named, hash: &str, task: &Task) -> io::Result<Vec<Attempt>> {
        let Some(store) = self.run.store() else { return Ok(Vec::new()) };
        let (_, earlier) = store.read(|db| place(db, id, named, hash, &task.id().name))?;
        Ok(earlier.filter(Record::is_retryable).map(|record| record.attempts).unwrap_or_default())
    }

    /// Gives `record` the id under which it is kept, and fails it if another document has its key.
    pub(super) fn keep(
        &self,
        record: &mut Record,
        task: &Task,
        document: Option<&Document>,
        named: Named,
    ) -> io::Result<()> {
        let is_known = task.is_chat() || lock(&self.tasks).contains(&task.id().hash);
        let is_a_document = named != Named::AsAChat;
        let kept = self.run.write(record, |db| {
            if !is_known {
                db.keep_task(task)?;
            }
            let (id, earlier) = place(db, &record.id, named, &record.document_hash, &record.task.name)?;
            let mut record = Record { id, ..record.clone() };
            if is_a_document
                && self.repeats.are_refused(task)
                && let Some(key) = db.key_held_by(&record)?
                && let Some(first) = db.first_with_key(&key, &record.id, None)?
            {
                record = record.failed_for(same_key(task, &first));
            }
            if !earlier.is_some_and(|earlier| is_better(&earlier, &record)) {
                let number = db.put(&record, None)?;
                if let Some(document) = document.filter(|_| is_a_document) {
                    db.keep_text(number, document, !record.is_accepted())?;
                }
            }
            Ok(record)
        })?;
        if !is_known {
            lock(&self.tasks).insert(task.id().hash.clone());
        }
        if let Some(kept) = kept {
            *record = kept;
        }
        Ok(())
    }
}

fn is_better(earlier: &Record, record: &Record) -> bool {
    if earlier.document_hash != record.document_hash {
        // An upload that could not be read is no next version of one that was.
        return record.document_hash == crate::store::no_text();
    }
    let is_same_job = earlier.task == record.task && earlier.setup == record.setup;
    earlier.review.is_some()
        || !earlier.settled.is_empty()
        || (record.is_retryable() && !earlier.is_retryable())
        || (is_same_job && earlier.is_accepted() && !record.is_accepted())
}

/// The id in the run for a document, and the record that it has now.
pub(super) fn place(
    db: Db<'_>,
    id: &str,
    named: Named,
    hash: &str,
    task: &str,
) -> io::Result<(String, Option<Record>)> {
    let earlier = db.current(id)?;
    let is_own = |earlier: &Record| earlier.document_hash == hash && earlier.task.name == task;
    if named == Named::ByClient || earlier.as_ref().is_none_or(is_own) {
        return Ok((id.to_owned(), earlier));
    }
    let id = format!("{id}#{}", &sha256([hash, task].concat())[..16]);
    let earlier = db.current(&id)?;
    Ok((id, earlier))
}
