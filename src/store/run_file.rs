//! A run, as the process that runs its batch has it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rightshape_base::files;

use super::payments::{Answers, Payments};
use super::{Db, Flush, Store, about, lines, open_lock};
use crate::parallel::lock;
use crate::record::Record;

/// The output of a batch: a file with one record a line, where the last line for an id is the current one. It is
/// written from a store in the hidden folder beside it.
///
/// It keeps other batches out until it is dropped, and may be shared between threads. Reviewers may add decisions.
#[derive(Debug)]
pub struct RunFile {
    path: PathBuf,
    sink: Sink,
    /// Then the store may hold an answer that no record does.
    has_failed: AtomicBool,
}

#[derive(Debug)]
enum Sink {
    /// A pipe or a terminal: nothing can be read back.
    Stream(Mutex<File>),
    Store {
        store: Arc<Store>,
        payments: Arc<Payments>,
        _lock: BatchLock,
    },
}

#[derive(Debug)]
struct BatchLock(File);

impl RunFile {
    /// Opens or creates the run. A file that has no store yet, such as an earlier release's, is taken in whole.
    ///
    /// Fails, and changes nothing, if another batch has it open or it holds anything but records.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let sink = if files::is_stream(path) {
            Sink::Stream(Mutex::new(File::options().append(true).open(path).map_err(|error| about(path, error))?))
        } else {
            let (store, lock) = open_store(path).map_err(|error| about(path, error))?;
            let store = Arc::new(store);
            Sink::Store { payments: Arc::new(Payments::of(store.clone())?), store, _lock: lock }
        };
        Ok(Self { path: path.into(), sink, has_failed: AtomicBool::new(false) })
    }

    /// Makes `record` the current one of its id. A person's decision on the same document stays current.
    pub fn append(&self, record: &Record) -> io::Result<()> {
        self.write(record, |db| {
            let is_decision = |current: &Record| {
                current.review.is_some() && current.is_about(&record.document_hash, record.file_hash.as_deref())
            };
            if record.review.is_some() || !db.current(&record.id)?.as_ref().is_some_and(is_decision) {
                db.put(record, None)?;
            }
            Ok(())
        })
        .map(drop)
    }

    /// Makes `change` to the store. A stream gets `record` instead, and the outcome is `None`.
    pub(crate) fn write<T>(
        &self,
        record: &Record,
        change: impl FnOnce(Db<'_>) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let outcome = match &self.sink {
            Sink::Stream(stream) => {
                let line = serde_json::to_string(record)? + "\n";
                lock(stream).write_all(line.as_bytes()).map(|()| None).map_err(|error| about(&self.path, error))
            }
            Sink::Store { store, .. } => store.write(Flush::Soon, change).map(Some),
        };
        self.has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
        outcome
    }

    /// The current record for `id`.
    pub fn current(&self, id: &str) -> io::Result<Option<Record>> {
        self.store().map_or(Ok(None), |store| store.read(|db| db.current(id)))
    }

    /// Saves a paid answer to disk, so that a run that dies before it writes the record need not pay again.
    pub fn remember(&self, key: &str, text: &str) -> io::Result<()> {
        self.payments().map_or(Ok(()), |payments| payments.remember(key, text, true))
    }

    /// The answer saved under `key` by this run, or by an earlier one that did not [`finish`](Self::finish).
    pub fn recall(&self, key: &str) -> io::Result<Option<String>> {
        self.payments().map_or(Ok(None), |payments| payments.recall(key))
    }

    /// Ends a run: syncs the records, then drops the saved answers and the count of what was spent. If a record could
    /// not be written, those stay for the next run. So does an earlier run's answer that this one did not come to.
    pub fn finish(&self) -> io::Result<()> {
        self.store().into_iter().try_for_each(|store| store.guard_the_rest())?;
        let finished = self.sync().and_then(|()| match self.payments() {
            Some(payments) if !self.has_failed.load(Ordering::Relaxed) => payments.finish(),
            _ => Ok(()),
        });
        match finished {
            // Every record is in the store, which is synced when it is closed. The count errs on the safe side.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Ok(()),
            finished => finished,
        }
    }

    /// Streams the current records of a run, which may still be going, in the order in which they were written. `-` is
    /// standard input.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Records> {
        let store = Store::view(path.as_ref())?;
        let mut numbers = store.read(|db| db.current_records())?;
        numbers.sort_unstable();
        Ok(Records { store, numbers: numbers.into_iter() })
    }

    /// Returns once every record so far would outlast a power cut.
    pub(crate) fn sync(&self) -> io::Result<()> {
        // A commit that changes nothing is not synced.
        let mark = |db: Db<'_>| db.set_note("synced", &db.last_record()?);
        self.store().map_or(Ok(()), |store| store.write_notes(Flush::Now, mark))
    }

    /// `None` for a stream.
    pub(crate) fn store(&self) -> Option<&Arc<Store>> {
        match &self.sink {
            Sink::Stream(_) => None,
            Sink::Store { store, .. } => Some(store),
        }
    }

    /// `None` for a stream.
    pub(crate) fn payments(&self) -> Option<&Arc<Payments>> {
        match &self.sink {
            Sink::Stream(_) => None,
            Sink::Store { payments, .. } => Some(payments),
        }
    }
}

fn open_store(run: &Path) -> io::Result<(Store, BatchLock)> {
    if run.exists() {
        lines::ensure_is_a_run(run)?;
    }
    run.parent().into_iter().try_for_each(fs::create_dir_all)?;
    let kept = files::kept_folder(run);
    fs::create_dir_all(&kept)?;
    let batch_lock = BatchLock::take(&kept.join("batch.lock"))?;
    let store = Store::open(run)?;
    // Whoever deletes or renames a run file means to begin anew.
    if !run.exists() {
        lock(&store.database).write(Flush::Soon, |db| lines::set_aside(db, run, &kept))?;
    }
    store.mend()?;
    Ok((store, batch_lock))
}

impl BatchLock {
    fn take(path: &Path) -> io::Result<Self> {
        let file = open_lock(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(
                io::ErrorKind::WouldBlock,
                "it is locked: another run is writing to it; wait for that run, or choose another output file",
            ),
            TryLockError::Error(error) => error,
        })?;
        Ok(Self(file))
    }
}

impl Drop for BatchLock {
    /// Closing alone would leave the lock with a child that another thread is just starting.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The current records of a run, as they were when it was opened.
#[derive(Debug)]
pub struct Records {
    store: Store,
    numbers: std::vec::IntoIter<i64>,
}

impl Iterator for Records {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let number = self.numbers.next()?;
        Some(self.store.read(|db| db.record(number)))
    }
}
