//! A program's rule for the answers of a run. A run cannot store it, and no person can overrule it.

use std::collections::HashSet;
use std::io;

use serde_json::Value;

use crate::cascade::Record;
use crate::lint::Violation;
use crate::run::repeats::unless_repeated;
use crate::store::{Flush, Store};
use crate::task::Task;

/// Gives a JSON Pointer and a message for each fault of an answer.
type Check = Box<dyn Fn(&Value) -> Vec<(String, String)> + Send + Sync>;

pub(in crate::run) struct OwnRule {
    pub name: String,
    /// The task whose answers it is for.
    pub task: Task,
    pub check: Check,
}

impl OwnRule {
    /// Whether it is for this task, or for another version of it.
    pub fn is_for(&self, task: &Task) -> bool {
        task.id().name == self.task.id().name || task.schema() == self.task.schema()
    }

    pub fn broken_by(&self, answer: &Value) -> Vec<Violation> {
        let faults = (self.check)(answer).into_iter();
        faults.map(|(pointer, message)| Violation::of_content(&self.name, pointer, message)).collect()
    }

    /// Fails the accepted records that break it. Those that it has failed so, and now lets pass, are accepted again.
    pub fn hold(&self, store: &Store) -> io::Result<()> {
        // A record of another schema is a batch's to bring up to date, with the decisions on it.
        let mut hashes = HashSet::new();
        for (_, hash) in store.read(|db| db.tasks_in_use())? {
            if store.read(|db| db.schema(&hash))?.as_ref() == Some(self.task.schema()) {
                hashes.insert(hash);
            }
        }
        for number in store.read(|db| db.current_records())? {
            let record = store.read(|db| db.record(number))?;
            if !hashes.contains(&record.task.hash) {
                continue;
            }
            let Some((next, undo)) = self.next(store, number, record)? else { continue };
            store.write(Flush::Soon, |db| {
                // A reviewer may have come in between.
                if db.entry(&next.id)?.is_some_and(|entry| entry.record == number) {
                    db.put(&if next.is_accepted() { unless_repeated(db, next)? } else { next }, undo)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// What should follow the record `number`, and the record that an undo then leads back to.
    fn next(&self, store: &Store, number: i64, record: Record) -> io::Result<Option<(Record, Option<i64>)>> {
        if record.is_accepted() {
            let violations = self.broken_by(&record.value);
            let Some(first) = violations.first().cloned() else { return Ok(None) };
            return Ok(Some((Record { violations, review: None, ..record.failed_for(first) }, Some(number))));
        }
        if record.violations.iter().any(|violation| violation.rule != self.name) {
            return Ok(None);
        }
        let Some(before) = store.read(|db| db.undo_of(number))? else { return Ok(None) };
        let (earlier, undo) = store.read(|db| Ok((db.record(before)?, db.undo_of(before)?)))?;
        if !earlier.is_accepted() || earlier.answer() != record.answer() || !self.broken_by(&earlier.value).is_empty() {
            return Ok(None);
        }
        let Record { attempts, cost_usd, source, file_hash, document_hash, .. } = record;
        Ok(Some((Record { attempts, cost_usd, source, file_hash, document_hash, ..earlier }, undo)))
    }
}
