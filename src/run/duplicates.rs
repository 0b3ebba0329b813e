//! Which earlier document a document repeats: by its text, or by the values of its task's key fields.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rightshape_page::loose;
use serde_json::Value;

use crate::cascade::{Record, RunFile, Screen};
use crate::document::{Document, fingerprint};
use crate::lint::{Violation, rules};
use crate::task::Task;

/// The first document with each text and with each key.
#[derive(Debug, Default)]
pub(super) struct Firsts {
    state: Mutex<State>,
    passed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    is_loaded: bool,
    by_text: HashMap<u64, First>,
    by_key: HashMap<u64, First>,
    /// The tickets that have not claimed a key yet, and how many were given out.
    waiting: BTreeSet<u64>,
    tickets: u64,
}

#[derive(Debug)]
struct First {
    id: String,
    /// This batch saw it, so its record may still be to come.
    is_live: bool,
}

/// A document's place in the order of the inputs, which decides who is first however long each one takes.
#[derive(Debug)]
pub(super) struct Ticket {
    firsts: Arc<Firsts>,
    number: u64,
    id: String,
    /// That of the first tier's answer, which the upper tier may correct.
    claimed: Mutex<Option<u64>>,
    /// If an earlier document has the same text.
    pub repeats: Option<Violation>,
}

impl Firsts {
    /// Must be called in the order of the inputs.
    pub fn admit(
        self: &Arc<Self>,
        id: &str,
        document: &Document,
        tasks: &[&Task],
        run: Option<&RunFile>,
    ) -> io::Result<Ticket> {
        let mut state = self.state();
        if let Some(run) = run {
            state.catch_up(run, tasks)?;
        }
        let hash = document.hash();
        let holds = |record: &Record| record.document_hash == hash && !record.breaks(rules::DUPLICATE);
        let first = claim(&mut state.by_text, fingerprint(&hash), id, run, holds)?;
        let repeats = first.map(|first| Violation::new(rules::DUPLICATE, "", format!("it is a copy of `{first}`")));
        state.tickets += 1;
        let number = state.tickets;
        state.waiting.insert(number);
        Ok(Ticket { firsts: self.clone(), number, id: id.to_owned(), claimed: Mutex::default(), repeats })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Learns from the run's records, and later from those that reviewers add.
    fn catch_up(&mut self, run: &RunFile, tasks: &[&Task]) -> io::Result<()> {
        if let Some(path) = run.path().filter(|_| !self.is_loaded) {
            for record in RunFile::read(path)? {
                self.learn(&record?, tasks);
            }
            self.is_loaded = true;
        }
        for id in run.take_added()? {
            run.current(&id)?.iter().for_each(|record| self.learn(record, tasks));
        }
        Ok(())
    }

    fn learn(&mut self, record: &Record, tasks: &[&Task]) {
        if record.breaks(rules::DUPLICATE) {
            return;
        }
        let key = tasks.iter().find(|task| task.id().name == record.task.name).and_then(|task| key_of(task, record));
        for (firsts, key) in [(&mut self.by_text, Some(fingerprint(&record.document_hash))), (&mut self.by_key, key)] {
            let Some(key) = key else { continue };
            // A run that let repeats pass has them in the order in which they finished.
            if firsts.get(&key).is_none_or(|first| !self.is_loaded && record.id < first.id) {
                firsts.insert(key, First { id: record.id.clone(), is_live: false });
            }
        }
    }
}

/// The other document that has `key`, or else `None`, and then `id` has it. `holds` says if a record still does.
fn claim(
    firsts: &mut HashMap<u64, First>,
    key: u64,
    id: &str,
    run: Option<&RunFile>,
    holds: impl Fn(&Record) -> bool,
) -> io::Result<Option<String>> {
    if let Some(first) = firsts.get(&key).filter(|first| first.id != id) {
        let record = run.map(|run| run.current(&first.id)).transpose()?.flatten();
        if record.filter(|record| !first.is_live || record.review.is_some()).is_none_or(|record| holds(&record)) {
            return Ok(Some(first.id.clone()));
        }
    }
    firsts.insert(key, First { id: id.to_owned(), is_live: true });
    Ok(None)
}

impl Ticket {
    /// Why `record` is a repeat, if an earlier document has its key.
    pub fn check_key(&self, task: &Task, record: &Record, run: Option<&RunFile>) -> io::Result<Option<Violation>> {
        let key = record.answer().and_then(|answer| key(task, answer, &record.violations));
        let holds = |other: &Record| key_of(task, other) == key;
        Ok(self.claim_key(key, run, holds)?.map(|first| same_key(task, &first)))
    }

    fn claim_key(
        &self,
        key: Option<u64>,
        run: Option<&RunFile>,
        holds: impl Fn(&Record) -> bool,
    ) -> io::Result<Option<String>> {
        let has_to_wait =
            |state: &mut State| key.is_some() && state.waiting.first().is_some_and(|&next| next < self.number);
        let state = self.firsts.passed.wait_while(self.firsts.state(), has_to_wait);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let earlier = std::mem::replace(&mut *self.claimed.lock().unwrap_or_else(PoisonError::into_inner), key);
        if let Some(earlier) =
            earlier.filter(|earlier| state.by_key.get(earlier).is_some_and(|first| first.id == self.id))
        {
            state.by_key.remove(&earlier);
        }
        self.pass(&mut state);
        key.map_or(Ok(None), |key| claim(&mut state.by_key, key, &self.id, run, holds))
    }

    fn pass(&self, state: &mut State) {
        state.waiting.remove(&self.number);
        self.firsts.passed.notify_all();
    }
}

impl Screen for Ticket {
    fn is_repeat(&self, task: &Task, answer: &Value, violations: &[Violation]) -> bool {
        self.claim_key(key(task, answer, violations), None, |_| true).is_ok_and(|first| first.is_some())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.pass(&mut self.firsts.state());
    }
}

pub(super) fn same_key(task: &Task, first: &str) -> Violation {
    let fields: Vec<_> = task.key_fields().iter().map(ToString::to_string).collect();
    Violation::new(rules::DUPLICATE, "", format!("it has the same {} as `{first}`", fields.join(" and ")))
}

/// The key that a record holds against later ones. A document that was turned down may come again, in a better scan.
pub(super) fn key_of(task: &Task, record: &Record) -> Option<u64> {
    let is_void = record.breaks(rules::DUPLICATE) || record.breaks(rules::REJECTED);
    key(task, record.answer().filter(|_| !is_void)?, &record.violations)
}

/// `None` unless every key field has a value that breaks no rule. Letter case and punctuation do not count.
pub(super) fn key(task: &Task, answer: &Value, violations: &[Violation]) -> Option<u64> {
    let part = |pointer: String| {
        let is_broken = violations.iter().any(|other| other.field == pointer && other.rule != rules::LOW_CONFIDENCE);
        match answer.pointer(&pointer).filter(|value| !value.is_null() && !is_broken)? {
            Value::String(text) => Some(loose(text)).filter(|text| !text.is_empty()),
            other => {
                Some(other.as_f64().filter(|_| other.is_f64()).map_or(other.to_string(), |number| number.to_string()))
            }
        }
    };
    let parts: Vec<_> = task.key_fields().iter().map(|path| part(path.pointer())).collect::<Option<_>>()?;
    (!parts.is_empty()).then(|| fingerprint(&(&task.id().name, parts)))
}
