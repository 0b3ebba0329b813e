//! What an interrupted run must not forget: the answers that it paid for, and what it spent.

use std::collections::HashSet;
use std::fmt::Debug;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rightshape_base::files;
use serde::{Deserialize, Serialize};

use super::log::{Keyed, Log, about, to_line};
use crate::parallel::lock;
use crate::policy::ledger::{Ledger, LedgerStore, today};

/// The key of the run's name on a queue, which is kept for as long as the broker holds anything of that run.
pub(crate) const QUEUE_RUN: &str = "queue run";
const SPENDING: &str = "spending";
/// A journal that has grown by this much is rid of the answers that records hold.
const SHRINK_BYTES: u64 = 32 << 20;

/// Keeps paid answers until their document has its record.
pub(crate) trait Answers: Debug + Send + Sync {
    fn recall(&self, key: &str) -> io::Result<Option<String>>;
    fn remember(&self, key: &str, text: &str) -> io::Result<()>;

    /// Makes sure that `bytes` more can be remembered, until they are released.
    fn hold(&self, _bytes: u64) -> io::Result<()> {
        Ok(())
    }

    fn release(&self, _bytes: u64) {}
}

/// Room for one answer, from before its call.
pub(crate) struct Room<'a> {
    answers: &'a dyn Answers,
    bytes: u64,
}

impl<'a> Room<'a> {
    pub fn take(answers: &'a dyn Answers, bytes: u64) -> io::Result<Self> {
        answers.hold(bytes).map(|()| Self { answers, bytes })
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.answers.release(self.bytes);
    }
}

/// A hidden file beside a run's records. It exists only while it has something to keep.
#[derive(Debug)]
pub(crate) struct Journal {
    path: PathBuf,
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Debug, Default)]
struct State {
    log: Option<Log>,
    ledger: Ledger,
    /// The room of the calls in flight.
    held: u64,
    /// The log's size when it was last shrunk.
    shrunk_to: u64,
    /// The keys that an earlier run left, and that this one has had no use for.
    unclaimed: HashSet<String>,
    /// Whether a document was left half done for want of room.
    was_full: bool,
}

#[derive(Deserialize, Serialize)]
struct Saved {
    format: u32,
    key: String,
    text: String,
}

impl Keyed for Saved {
    const NAME: &str = "saved answer";
    const FORMAT: u32 = 1;
    fn format_and_key(&self) -> (u32, &str) {
        (self.format, &self.key)
    }
}

impl Journal {
    pub(crate) fn beside(records: &Path) -> io::Result<Self> {
        let path = records.with_file_name(format!(".{}.journal", records.file_name().unwrap_or_default().display()));
        let log = path.exists().then(|| Log::open::<Saved>(&path)).transpose().map_err(|error| about(&path, error))?;
        let mut unclaimed = HashSet::new();
        if let Some(log) = &log {
            log.visit(|_, saved: Saved| unclaimed.extend([saved.key])).map_err(|error| about(&path, error))?;
        }
        let state = Mutex::new(State { log, unclaimed, ..State::default() });
        let journal = Self { path, state, released: Condvar::new() };
        if let Some(spent) = journal.recall(SPENDING)? {
            lock(&journal.state).ledger = serde_json::from_str(&spent)?;
        }
        Ok(journal)
    }

    pub fn forget<'a>(&self, keys: impl IntoIterator<Item = &'a str>) {
        let State { log: Some(log), unclaimed, .. } = &mut *lock(&self.state) else { return };
        for key in keys {
            log.forget(key);
            unclaimed.remove(key);
        }
    }

    pub(crate) fn has_unclaimed(&self) -> bool {
        !lock(&self.state).unclaimed.is_empty()
    }

    /// Now and then drops what was forgotten, so that a server's journal does not grow for ever.
    pub(crate) fn shrink_after(&self, sync_records: impl FnOnce() -> io::Result<()>) {
        let state = &mut *lock(&self.state);
        let Some(log) = &mut state.log else { return };
        if log.bytes() > 2 * state.shrunk_to + SHRINK_BYTES {
            let kept: Vec<_> = log.offsets().collect();
            // If this fails, the journal only stays as long as it is.
            let _ = sync_records().and_then(|()| keep_only(log, &kept)).and_then(|()| log.make_room(state.held));
            state.shrunk_to = log.bytes();
        }
    }

    /// Keeps only what a later run may still need.
    pub(crate) fn finish(&self) -> io::Result<()> {
        let state = &mut *lock(&self.state);
        // The next run starts from zero, but not the day.
        let day = state.ledger.day.filter(|(day, _)| *day >= today());
        if day.is_some() && !state.was_full {
            self.save(state, SPENDING, &serde_json::to_string(&Ledger { day, ..Ledger::default() })?)?;
        }
        let Some(log) = state.log.as_mut().filter(|_| !state.was_full) else { return Ok(()) };
        let keys = state.unclaimed.iter().map(String::as_str).filter(|&key| key != QUEUE_RUN).chain([QUEUE_RUN]);
        let keys = keys.chain(day.and(Some(SPENDING)));
        let kept: Vec<_> = keys.filter_map(|key| log.offset_of(key)).collect();
        let outcome = if kept.is_empty() {
            state.log = None;
            fs::remove_file(&self.path)
        } else {
            keep_only(log, &kept)
        };
        outcome.map_err(|error| about(&self.path, error))
    }

    fn log<'a>(&self, state: &'a mut State) -> io::Result<&'a mut Log> {
        Ok(match &mut state.log {
            Some(log) => log,
            absent => absent.insert(Log::open::<Saved>(&self.path)?),
        })
    }

    fn save(&self, state: &mut State, key: &str, text: &str) -> io::Result<()> {
        let line = to_line(&Saved { format: Saved::FORMAT, key: key.into(), text: text.into() })?;
        let outcome = self.log(state).and_then(|log| log.append(key, &line, Duration::ZERO));
        outcome.map_err(|error| about(&self.path, error))
    }
}

fn keep_only(log: &mut Log, offsets: &[u64]) -> io::Result<()> {
    files::replace(log.path(), |out| {
        offsets.iter().try_for_each(|&offset| out.write_all(&to_line(&log.at::<Saved>(offset)?)?))
    })?;
    log.reopen::<Saved>()
}

impl Answers for Journal {
    fn recall(&self, key: &str) -> io::Result<Option<String>> {
        let mut state = lock(&self.state);
        state.unclaimed.remove(key);
        let saved = state.log.as_ref().map_or(Ok(None), |log| log.find::<Saved>(key));
        let saved = saved.map_err(|error| about(&self.path, error))?;
        Ok(saved.filter(|saved| saved.key == key).map(|saved| saved.text))
    }

    fn remember(&self, key: &str, text: &str) -> io::Result<()> {
        self.save(&mut lock(&self.state), key, text)
    }

    fn hold(&self, bytes: u64) -> io::Result<()> {
        let mut state = lock(&self.state);
        loop {
            let wanted = state.held + bytes;
            match self.log(&mut state).and_then(|log| log.make_room(wanted)) {
                Ok(()) => break,
                Err(error) if state.held == 0 => {
                    state.was_full = true;
                    return Err(about(&self.path, error));
                }
                // Most answers leave most of their room.
                Err(_) => state = self.released.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
        state.held += bytes;
        Ok(())
    }

    fn release(&self, bytes: u64) {
        lock(&self.state).held -= bytes;
        self.released.notify_all();
    }
}

impl LedgerStore for Journal {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        let mut state = lock(&self.state);
        let mut ledger = state.ledger.clone();
        change(&mut ledger);
        if (ledger.committed, ledger.dearest) != (state.ledger.committed, state.ledger.dearest) {
            self.save(&mut state, SPENDING, &serde_json::to_string(&ledger)?)?;
            state.ledger = ledger;
        }
        Ok(())
    }
}
