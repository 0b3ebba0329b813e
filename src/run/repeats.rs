//! Refuses a document that repeats an earlier one. The store knows those that have a record; here are those in flight.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use serde_json::Value;

use super::input::{Input, Standing};
use crate::cascade::{Record, Screen};
use crate::document::fingerprint;
use crate::lint::{Violation, rules};
use crate::parallel::lock;
use crate::store::{Db, Place, Store, key_of};
use crate::task::Task;

/// What a batch does with repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// It refuses them for a task that has key fields.
    #[default]
    ByTask,
    Refused,
    Allowed,
}

impl Repeats {
    pub fn are_refused(self, task: &Task) -> bool {
        self == Self::Refused || (self == Self::ByTask && !task.key_fields().is_empty())
    }

    /// The start of a document repeats it, whatever the task: its last figure may be cut short.
    pub(super) fn cut_off(self, input: &Input) -> Option<Violation> {
        let Standing::StartOf(whole) = &input.standing else { return None };
        let message = format!("it is only the start of `{}`, as a file is while it is being copied", whole.id);
        (self != Self::Allowed).then(|| Violation::new(rules::DUPLICATE, "", message))
    }
}

/// The texts and keys that documents have claimed.
#[derive(Debug, Default)]
pub(crate) struct Claims {
    state: Mutex<State>,
    passed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// The id of the first document with each text or key.
    firsts: HashMap<u64, String>,
    /// The tickets that have not claimed a key yet, and how many were given out.
    waiting: BTreeSet<u64>,
    tickets: u64,
}

/// A document's place in the order of the inputs, which decides who is first however long each one takes.
#[derive(Debug)]
pub(crate) struct Ticket {
    claims: Arc<Claims>,
    store: Option<Arc<Store>>,
    number: u64,
    id: String,
    /// If it may prove the next version of the document there.
    version_at: Option<Place>,
    text: u64,
    /// That of the first tier's answer, which the upper tier may correct.
    key: Mutex<Option<u64>>,
    /// If an earlier document has the same text.
    pub repeats: Option<Violation>,
}

impl Claims {
    /// Must be called in the order of the inputs. `hash` is that of the document's text.
    pub fn admit(self: &Arc<Self>, input: &Input, hash: &str, store: Option<&Arc<Store>>) -> io::Result<Ticket> {
        let (mut state, id) = (lock(&self.state), &input.id);
        let stored = store.map_or(Ok(None), |store| store.read(|db| db.first_with_text(hash, id)))?;
        let first = stored.or_else(|| state.claim(fingerprint(hash), id));
        state.tickets += 1;
        let number = state.tickets;
        state.waiting.insert(number);
        Ok(Ticket {
            claims: self.clone(),
            store: store.cloned(),
            number,
            id: id.clone(),
            version_at: matches!(input.standing, Standing::New { may_replace: true, .. }).then(|| input.place.clone()),
            text: fingerprint(hash),
            key: Mutex::default(),
            repeats: first.map(|first| Violation::new(rules::DUPLICATE, "", format!("it is a copy of `{first}`"))),
        })
    }
}

impl State {
    /// The other document that has `claim`, or else `None`, and then `id` has it.
    fn claim(&mut self, claim: u64, id: &str) -> Option<String> {
        let first = self.firsts.entry(claim).or_insert_with(|| id.to_owned());
        (first != id).then(|| first.clone())
    }

    fn release(&mut self, claim: Option<u64>, id: &str) {
        if let Some(claim) = claim.filter(|claim| self.firsts.get(claim).is_some_and(|first| first == id)) {
            self.firsts.remove(&claim);
        }
    }
}

impl Ticket {
    /// Why `record` is a repeat, if an earlier document has its key.
    pub fn check_key(&self, task: &Task, record: &Record) -> io::Result<Option<Violation>> {
        let key = record.answer().and_then(|answer| key_of(task, answer, &record.violations));
        Ok(self.claim_key(key)?.map(|first| same_key(task, &first)))
    }

    fn claim_key(&self, key: Option<String>) -> io::Result<Option<String>> {
        let has_to_wait =
            |state: &mut State| key.is_some() && state.waiting.first().is_some_and(|&next| next < self.number);
        let state = self.claims.passed.wait_while(lock(&self.claims.state), has_to_wait);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let earlier = std::mem::replace(&mut *lock(&self.key), key.as_deref().map(fingerprint));
        state.release(earlier, &self.id);
        self.pass(&mut state);
        let Some(key) = key else { return Ok(None) };
        let first = |db: Db<'_>| db.first_with_key(&key, &self.id, self.version_at.as_ref());
        let stored = self.store.as_ref().map_or(Ok(None), |store| store.read(first))?;
        Ok(stored.or_else(|| state.claim(fingerprint(key.as_str()), &self.id)))
    }

    fn pass(&self, state: &mut State) {
        state.waiting.remove(&self.number);
        self.claims.passed.notify_all();
    }
}

impl Screen for Ticket {
    fn is_repeat(&self, task: &Task, answer: &Value, violations: &[Violation]) -> bool {
        self.claim_key(key_of(task, answer, violations)).is_ok_and(|first| first.is_some())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = lock(&self.claims.state);
        // The store has its record now, and sees what reviewers do to it.
        if self.store.is_some() {
            state.release(Some(self.text), &self.id);
            state.release(*lock(&self.key), &self.id);
        }
        self.pass(&mut state);
    }
}

pub(super) fn same_key(task: &Task, first: &str) -> Violation {
    let fields: Vec<_> = task.key_fields().iter().map(ToString::to_string).collect();
    Violation::new(rules::DUPLICATE, "", format!("it has the same {} as `{first}`", fields.join(" and ")))
}

/// A record that is to be current again, or a failure if another document has taken its key meanwhile.
pub(super) fn unless_repeated(db: Db<'_>, record: Record) -> io::Result<Record> {
    let Some(key) = db.key_held_by(&record)? else { return Ok(record) };
    let is_overruled =
        record.review.iter().flat_map(|review| &review.overruled).any(|own| own.rule == rules::DUPLICATE);
    let holds_it = db.entry(&record.id)?.is_some_and(|entry| entry.key.as_ref() == Some(&key));
    if is_overruled || holds_it || db.note(ALLOWED)? == Some(true) {
        return Ok(record);
    }
    Ok(match db.first_with_key(&key, &record.id, None)? {
        Some(first) => {
            let repeat = Violation::new(rules::DUPLICATE, "", format!("it has the same key fields as `{first}`"));
            Record { review: None, ..record.failed_for(repeat) }
        }
        None => record,
    })
}

/// The note that says whether the run's latest batch let repeats pass.
pub(super) const ALLOWED: &str = "repeats allowed";
