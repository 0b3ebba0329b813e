//! When a watch reads a document again: after an outage or a cap, and once the run has learned something.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::lint::rules;
use crate::run::Batch;
use crate::store::Store;

/// The pause before a document that an outage or a cap stopped is tried again. It doubles each time, up to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(3600)];
/// The pause between two looks at the store.
const LOOK: Duration = Duration::from_secs(2);

pub(crate) struct Retries {
    /// For each stopped document: when it is due, and how often it was tried.
    due: HashMap<i64, (Instant, u32)>,
    looked: Instant,
    /// The store's last record when its decisions were last looked at.
    last_record: Option<i64>,
}

impl Retries {
    pub fn new() -> Self {
        Self { due: HashMap::new(), looked: Instant::now(), last_record: None }
    }

    /// The documents to read again now.
    pub fn take(&mut self, batch: &Batch<'_>, store: &Store, inputs: &[PathBuf]) -> io::Result<Vec<i64>> {
        if self.looked.elapsed() < LOOK {
            return Ok(Vec::new());
        }
        let now = Instant::now();
        self.looked = now;
        let (stopped, last_record) = store.read(|db| Ok((db.stopped()?, db.last_record()?)))?;
        self.due.retain(|number, _| stopped.binary_search(number).is_ok());
        let mut numbers = Vec::new();
        for number in stopped {
            let (at, tries) = self.due.entry(number).or_insert((now + RETRY[0], 0));
            if *at <= now {
                *tries += 1;
                *at = now + RETRY[1].min(RETRY[0] * (1 << (*tries).min(8)));
                numbers.push(number);
            }
        }

        let earlier = self.last_record.replace(last_record);
        let mut has_news = earlier.is_none();
        if let Some(lessons) = batch.lessons.as_ref().filter(|_| earlier != Some(last_record)) {
            for task in &batch.tasks {
                has_news |= lessons.refresh(store, task)?;
            }
        }
        if has_news {
            let mut unfinished = batch.unfinished(store, inputs, |_| true)?;
            unfinished.retain(|number| !self.due.contains_key(number));
            numbers.append(&mut unfinished);
        }
        let mut due = Vec::new();
        for number in numbers {
            let record =
                store.read(|db| db.entry_numbered(number)?.map(|entry| db.record(entry.record)).transpose())?;
            // Another try would send it up past the rolling cap.
            if record.is_some_and(|record| !record.breaks(rules::ESCALATION_CAPPED)) {
                due.push(number);
            }
        }
        Ok(due)
    }
}
