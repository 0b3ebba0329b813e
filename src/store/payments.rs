//! What an interrupted run must not forget: the answers that it paid for, and what it spent.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::{Db, Flush, Store, about, earlier};
use crate::document::fingerprint;
use crate::parallel::lock;
use crate::policy::ledger::{Ledger, LedgerStore, today};

pub(super) const LEDGER: &str = "ledger";
/// Disk space that is taken before a call. SQLite cannot set space aside, so an answer that it refuses goes here.
const SPARE: &str = "spare";
/// After this many more answers, the keys of those that records have taken are forgotten.
const KEYS_BETWEEN_SWEEPS: usize = 10_000;

/// Keeps remote answers until their document has its record.
pub(crate) trait Answers: Debug + Send + Sync {
    fn recall(&self, key: &str) -> io::Result<Option<String>>;

    /// One that `is_paid` must also outlast a power cut.
    fn remember(&self, key: &str, text: &str, is_paid: bool) -> io::Result<()>;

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

/// A line of the spare file, and of the journal of earlier releases.
#[derive(Deserialize, Serialize)]
pub(super) struct Saved {
    format: u32,
    pub key: String,
    pub text: String,
}

/// The answers and the ledger of a run, for the one process that runs its batch.
#[derive(Debug)]
pub(crate) struct Payments {
    store: Arc<Store>,
    ledger: Mutex<Ledger>,
    /// At least the keys of the saved answers, so that a new request needs no query; and their count at the last sweep.
    keys: Mutex<(HashSet<u64>, usize)>,
    spare: Mutex<Spare>,
    released: Condvar,
}

#[derive(Debug, Default)]
struct Spare {
    file: Option<File>,
    length: u64,
    /// The room of the calls in flight.
    held: u64,
    /// The answers that the store could not take, and the length of their lines.
    answers: HashMap<String, String>,
    used: u64,
}

impl Payments {
    pub(super) fn of(store: Arc<Store>) -> io::Result<Self> {
        let spare = store.kept(SPARE);
        let has_spare = spare.exists();
        let ledger = store.write_notes(if has_spare { Flush::Now } else { Flush::Soon }, |db| {
            if has_spare {
                earlier::take_in_answers(db, &spare)?;
            }
            db.run("UPDATE answers SET is_claimed = 0 WHERE is_claimed", ())?;
            db.note(LEDGER)
        })?;
        if has_spare {
            fs::remove_file(&spare)?;
        }
        let ledger = Mutex::new(ledger.unwrap_or_default());
        let keys = Mutex::new(store.read(saved_keys)?);
        Ok(Self { store, ledger, keys, spare: Mutex::default(), released: Condvar::new() })
    }

    /// Keeps only what a later run may still need: the day's spending, and answers that this run did not come to.
    pub(super) fn finish(&self) -> io::Result<()> {
        let mut spare = lock(&self.spare);
        if !spare.answers.is_empty() {
            return Ok(());
        }
        let day = lock(&self.ledger).day.filter(|(day, _)| *day >= today());
        self.store.write_notes(Flush::Now, |db| {
            db.run("DELETE FROM answers WHERE is_claimed", ())?;
            db.set_note(LEDGER, &Ledger { day, ..Ledger::default() })
        })?;
        if spare.held == 0 && std::mem::take(&mut *spare).file.is_some() {
            fs::remove_file(self.store.kept(SPARE))?;
        }
        Ok(())
    }

    fn save(&self, key: &str, text: &str, flush: Flush) -> io::Result<()> {
        self.store.write_notes(flush, |db| {
            let mut keys = lock(&self.keys);
            if keys.0.len() > keys.1 + KEYS_BETWEEN_SWEEPS {
                *keys = saved_keys(db)?;
            }
            keys.0.insert(fingerprint(key));
            db.run("INSERT OR REPLACE INTO answers VALUES (?, ?, 1)", (key, text))
        })
    }

    /// Makes the spare file at least `length` long.
    fn reserve(&self, spare: &mut Spare, length: u64) -> io::Result<()> {
        if length <= spare.length {
            return Ok(());
        }
        let (path, offset) = (self.store.kept(SPARE), spare.length);
        let mut grow = || {
            let file = match &mut spare.file {
                Some(file) => file,
                absent => absent.insert(File::create(&path)?),
            };
            super::privacy::match_mode(&path, self.store.path())?;
            write_at(file, offset, io::repeat(b' ').take(length - offset))
        };
        grow().map_err(|error| {
            let message = format!("{error}; free some space and run the same command again to resume");
            about(&path, io::Error::new(error.kind(), message))
        })?;
        spare.length = length;
        Ok(())
    }
}

fn saved_keys(db: Db<'_>) -> io::Result<(HashSet<u64>, usize)> {
    let keys = db.all("SELECT key FROM answers", (), |row| Ok(fingerprint(row.get::<_, String>(0)?.as_str())))?;
    let count = keys.len();
    Ok((keys.into_iter().collect(), count))
}

/// A file system may grant space only when it is synced.
fn write_at(file: &mut File, offset: u64, mut bytes: impl Read) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut bytes, file)?;
    file.flush()?;
    file.sync_data()
}

impl Answers for Payments {
    fn recall(&self, key: &str) -> io::Result<Option<String>> {
        if let Some(text) = lock(&self.spare).answers.get(key) {
            return Ok(Some(text.clone()));
        }
        if !lock(&self.keys).0.contains(&fingerprint(key)) {
            return Ok(None);
        }
        let text = self.store.read(|db| db.one("SELECT text FROM answers WHERE key = ?", [key], |row| row.get(0)))?;
        if text.is_some() {
            // If this fails, the answer only stays for longer.
            let claim = "UPDATE answers SET is_claimed = 1 WHERE key = ?";
            let _ = self.store.write_notes(Flush::Soon, |db| db.run(claim, [key]));
        }
        Ok(text)
    }

    fn remember(&self, key: &str, text: &str, is_paid: bool) -> io::Result<()> {
        let Err(error) = self.save(key, text, if is_paid { Flush::Now } else { Flush::Soon }) else { return Ok(()) };
        let Spare { file, answers, used, length, .. } = &mut *lock(&self.spare);
        answers.insert(key.into(), text.into());
        let line = serde_json::to_string(&Saved { format: 1, key: key.into(), text: text.into() })? + "\n";
        write_at(file.as_mut().ok_or(error)?, *used, line.as_bytes())?;
        *used += line.len() as u64;
        *length = (*length).max(*used);
        Ok(())
    }

    fn hold(&self, bytes: u64) -> io::Result<()> {
        let mut spare = lock(&self.spare);
        // No more is sent while the store cannot take what has come.
        spare.answers.iter().try_for_each(|(key, text)| self.save(key, text, Flush::Now))?;
        spare.answers.clear();
        loop {
            let wanted = spare.used + spare.held + bytes;
            match self.reserve(&mut spare, wanted) {
                Ok(()) => break,
                Err(error) if spare.held == 0 => return Err(error),
                Err(_) => spare = self.released.wait(spare).unwrap_or_else(PoisonError::into_inner),
            }
        }
        spare.held += bytes;
        Ok(())
    }

    fn release(&self, bytes: u64) {
        lock(&self.spare).held -= bytes;
        self.released.notify_all();
    }
}

impl LedgerStore for Payments {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        let mut kept = lock(&self.ledger);
        let mut ledger = kept.clone();
        change(&mut ledger);
        if (ledger.committed, ledger.dearest) != (kept.committed, kept.dearest) {
            // A refund that a power cut loses errs on the safe side.
            let flush = if ledger.committed > kept.committed { Flush::Now } else { Flush::Soon };
            self.store.write_notes(flush, |db| db.set_note(LEDGER, &ledger))?;
            *kept = ledger;
        }
        Ok(())
    }
}
