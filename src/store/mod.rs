//! A run's store: one SQLite database in a hidden folder beside the run file.
//!
//! | File | Job |
//! |---|---|
//! | `schema.sql`, `database.rs` | The tables, and transactions on them |
//! | `documents.rs`, `keys.rs`, `texts.rs` | Documents with their records, what makes a repeat, and what is kept of each |
//! | `sets.rs`, `listing.rs` | Documents for a batch or an export, and pages of them for a person |
//! | `lines.rs` | The run file, which is written from the store and can be taken into one |
//! | `payments.rs`, `daily.rs` | Paid answers and the ledger |
//! | `earlier.rs` | The hidden files of earlier releases |
//! | `privacy.rs` | File modes |
//!
//! Any number of processes on one machine may use a store at once. [`RunFile`] is the one that runs a batch.

#[cfg(feature = "cli")]
mod daily;
mod database;
mod documents;
mod earlier;
mod keys;
mod lines;
#[cfg(feature = "cli")]
mod listing;
mod payments;
pub(crate) mod privacy;
mod run_file;
mod sets;
mod texts;

use std::fs::{self, File};
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

use rightshape_base::files;

#[cfg(feature = "cli")]
pub(crate) use self::daily::DailyLedger;
use self::database::Database;
pub(crate) use self::database::{Db, Flush};
pub(crate) use self::documents::{Entry, Place, State, no_text};
#[cfg(feature = "cli")]
pub(crate) use self::earlier::EARLIER_CSV;
pub(crate) use self::keys::key_of;
#[cfg(feature = "cli")]
pub(crate) use self::listing::{Listing, Order};
pub(crate) use self::payments::{Answers, Room};
pub use self::run_file::{Records, RunFile};
use crate::document::Reader;
use crate::parallel::lock;
use crate::task::{StoredTask, Task};

const FORMAT: i64 = 1;
const DATABASE: &str = "store.sqlite";
/// The note with the options that decide a file's text.
pub(crate) const READER: &str = "reader";
/// The note with the export that follows the run.
pub(crate) const FOLLOWING: &str = "following";
/// The note with the run's name on a queue, kept for as long as the broker holds anything of that run.
pub(crate) const QUEUE_RUN: &str = "queue run";

#[derive(Debug)]
pub(crate) struct Store {
    /// The run file, as it was typed.
    name: PathBuf,
    /// The run file, with its links resolved.
    path: PathBuf,
    /// The hidden folder.
    kept: PathBuf,
    database: Mutex<Database>,
    /// It holds only a copy of the run file's lines, and writes nothing back.
    is_temporary: bool,
    /// The bits that this process has taken from the modes of its files.
    shut_out: AtomicU32,
}

impl Store {
    /// Opens the store of the run file at `run`. A run that has none yet is taken in.
    pub fn join(run: &Path) -> io::Result<Self> {
        let join = || {
            // A mistyped path must not get a folder beside it.
            lines::ensure_is_a_run(run)?;
            let store = Self::open(run)?;
            store.mend()?;
            Ok(store)
        };
        join().map_err(|error| about(run, error))
    }

    /// For reading alone: it makes no store, and so also takes `-`, a pipe, and a run that may not be written to.
    pub fn view(run: &Path) -> io::Result<Self> {
        if run.is_file() && files::kept_folder(run).join(DATABASE).exists() {
            match Self::join(run) {
                // The run file has every record too.
                Err(error) if error.kind() != io::ErrorKind::InvalidData => {}
                joined => return joined,
            }
        }
        let copy = || {
            let input: Box<dyn BufRead> = if run == Path::new("-") {
                Box::new(io::stdin().lock())
            } else {
                Box::new(io::BufReader::new(File::open(run)?))
            };
            let store = Self::with(run, Database::temporary()?, true)?;
            lock(&store.database).write(Flush::Soon, |db| {
                earlier::take_in(db, &store.kept)?;
                lines::take_in(db, input, |_| Ok(true))
            })?;
            Ok(store)
        };
        copy().map_err(|error| about(run, error))
    }

    /// Leaves the run file alone.
    fn open(run: &Path) -> io::Result<Self> {
        let kept = files::kept_folder(run);
        let database = kept.join(DATABASE);
        if !database.exists() {
            fs::create_dir_all(&kept)?;
            privacy::match_mode(&kept, run)?;
            // Closing any handle on a database would drop this process's locks on it, so only a new one is opened.
            match File::create_new(&database) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => privacy::match_mode(&database, run)?,
            }
        }
        let store = Self::with(run, Database::open(&database)?, false)?;
        let earlier = earlier::files(&kept);
        if !earlier.is_empty() {
            lock(&store.database).write(Flush::Now, |db| earlier::take_in(db, &kept))?;
            // After a kill here, they are taken in once more, which changes nothing.
            earlier::remove(&earlier);
        }
        Ok(store)
    }

    fn with(run: &Path, mut database: Database, is_temporary: bool) -> io::Result<Self> {
        database.lay_out(include_str!("schema.sql"), FORMAT)?;
        let path = run.canonicalize().unwrap_or_else(|_| files::place(run));
        let (kept, database) = (files::kept_folder(run), Mutex::new(database));
        Ok(Self { name: run.into(), path, kept, database, is_temporary, shut_out: AtomicU32::new(0) })
    }

    /// Runs `look` on one state of the run. Keep it short: on a share, nobody can write meanwhile.
    pub fn read<T>(&self, look: impl FnOnce(Db<'_>) -> io::Result<T>) -> io::Result<T> {
        lock(&self.database).read(look).map_err(|error| about(&self.name, error))
    }

    /// Makes all of `change` or none, and then gives the run file the records that it added.
    pub fn write<T>(&self, flush: Flush, change: impl FnOnce(Db<'_>) -> io::Result<T>) -> io::Result<T> {
        let mut database = lock(&self.database);
        let outcome = database.write(flush, change).and_then(|outcome| {
            if !self.is_temporary {
                lines::bring_up_to_date(&mut database, &self.path, &self.kept)?;
            }
            Ok(outcome)
        });
        outcome.map_err(|error| about(&self.name, error))
    }

    /// [`write`](Self::write), for a change that adds no record.
    pub fn write_notes<T>(&self, flush: Flush, change: impl FnOnce(Db<'_>) -> io::Result<T>) -> io::Result<T> {
        lock(&self.database).write(flush, change).map_err(|error| about(&self.name, error))
    }

    fn mend(&self) -> io::Result<()> {
        lines::bring_up_to_date(&mut lock(&self.database), &self.path, &self.kept)
    }

    /// The run file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that places are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// A place in the hidden folder.
    pub fn kept(&self, name: impl AsRef<Path>) -> PathBuf {
        self.kept.join(name)
    }

    #[cfg(feature = "cli")]
    pub fn is_temporary(&self) -> bool {
        self.is_temporary
    }

    /// `reader`, keeping what OCR reads beside the run.
    pub fn with_scans(&self, reader: &Reader) -> Reader {
        reader.clone().keeping_scans_in(self.kept("scans"))
    }
}

impl Db<'_> {
    pub fn keep_task(self, task: &Task) -> io::Result<()> {
        // Rules that are no part of the hash may have changed.
        let sql = "INSERT INTO tasks VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body";
        self.run(sql, (&task.id().hash, serde_json::to_string(&StoredTask::of(task))?))?;
        self.use_key_fields(task)
    }

    #[cfg(feature = "cli")]
    pub fn task(self, hash: &str) -> io::Result<Option<Task>> {
        let stored: Option<StoredTask> = self.json("SELECT body FROM tasks WHERE hash = ?", [hash])?;
        stored.map(|task| task.load().map_err(io::Error::other)).transpose()
    }

    pub fn schema(self, task_hash: &str) -> io::Result<Option<serde_json::Value>> {
        self.json("SELECT body -> 'schema' FROM tasks WHERE hash = ?", [task_hash])
    }
}

pub(crate) fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Opens or makes a file whose only job is to be locked. Windows cannot lock one that is open only for appending.
pub(crate) fn open_lock(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}
