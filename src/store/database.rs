//! One SQLite file: how it is opened, and its transactions.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long to wait for another process, which may be taking in a large run.
const PATIENCE: Duration = Duration::from_secs(600);
/// A commit outlives its process at once. Only a power cut needs a sync, so fast runs share one among many commits.
const SYNC_INTERVAL: Duration = Duration::from_millis(500);
/// Set to `1`, it makes every folder count as a network share.
const SHARE_VARIABLE: &str = "RIGHTSHAPE_ON_A_SHARE";

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    has_write_ahead_log: bool,
    synced: Instant,
}

/// When a commit must have reached the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flush {
    /// Before it returns: for what a person or a paid model gave.
    Now,
    /// For what can be made again at no cost.
    Soon,
}

/// The store inside one transaction.
#[derive(Clone, Copy)]
pub(crate) struct Db<'a>(&'a Connection);

impl Database {
    /// Opens the file at `path`, which must exist so that its mode is the caller's choice.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(explain)?;
        let has_write_ahead_log = !is_on_a_share(path);
        let pragmas = if has_write_ahead_log {
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000"
        } else {
            // The log needs shared memory, which a share lacks. Under an exclusive lock, SQLite can fold in one that
            // the share's own machine left, without that memory.
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; PRAGMA locking_mode = NORMAL"
        };
        connection.busy_timeout(PATIENCE).map_err(explain)?;
        // A change of journal mode does not wait for other processes by itself.
        let started = Instant::now();
        while let Err(error) = connection.execute_batch(pragmas) {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > PATIENCE {
                return Err(explain(error));
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(1..20)));
        }
        Self::ready(connection, has_write_ahead_log)
    }

    /// One that is deleted when it is dropped.
    pub fn temporary() -> io::Result<Self> {
        Self::ready(Connection::open("").map_err(explain)?, false)
    }

    fn ready(connection: Connection, has_write_ahead_log: bool) -> io::Result<Self> {
        connection.set_prepared_statement_cache_capacity(96);
        connection.execute_batch("PRAGMA cache_size = -16000").map_err(explain)?;
        Ok(Self { connection, has_write_ahead_log, synced: Instant::now() })
    }

    /// Makes the tables of `schema` in an empty database, and refuses one of a later `format`.
    pub fn lay_out(&mut self, schema: &str, format: i64) -> io::Result<()> {
        let found = |db: Db<'_>| db.number("PRAGMA user_version", ());
        match self.read(found)? {
            0 => self.write(Flush::Soon, |db| {
                // Another process may have come first.
                if found(db)? == 0 {
                    db.0.execute_batch(&format!("{schema}; PRAGMA user_version = {format}")).map_err(explain)?;
                }
                Ok(())
            }),
            own if own <= format => Ok(()),
            own => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("its store has format {own}, from a newer release; upgrade rightshape"),
            )),
        }
    }

    /// Runs `look` on one state of the database.
    pub fn read<T>(&mut self, look: impl FnOnce(Db<'_>) -> io::Result<T>) -> io::Result<T> {
        self.transaction("BEGIN", look)
    }

    /// Makes all of `change` or, on an error, none of it. No other process writes meanwhile.
    pub fn write<T>(&mut self, flush: Flush, change: impl FnOnce(Db<'_>) -> io::Result<T>) -> io::Result<T> {
        let is_due = flush == Flush::Now || self.synced.elapsed() >= SYNC_INTERVAL;
        // With a rollback journal, every commit is synced.
        if !is_due || !self.has_write_ahead_log {
            return self.transaction("BEGIN IMMEDIATE", change);
        }
        self.connection.execute_batch("PRAGMA synchronous = FULL").map_err(explain)?;
        let outcome = self.transaction("BEGIN IMMEDIATE", change);
        self.connection.execute_batch("PRAGMA synchronous = NORMAL").map_err(explain)?;
        self.synced = Instant::now();
        outcome
    }

    /// rusqlite's own transactions parse `BEGIN` and `COMMIT` anew each time, which costs more than most queries here.
    fn transaction<T>(&mut self, begin: &str, step: impl FnOnce(Db<'_>) -> io::Result<T>) -> io::Result<T> {
        let open = Transaction(Db(&self.connection));
        open.0.run(begin, ())?;
        let outcome = step(open.0)?;
        open.0.run("COMMIT", ())?;
        Ok(outcome)
    }
}

/// Takes back what an error or a panic has left half done.
struct Transaction<'a>(Db<'a>);

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let Db(connection) = self.0;
        if !connection.is_autocommit() {
            let _ = connection.execute_batch("ROLLBACK");
        }
    }
}

impl Db<'_> {
    pub(super) fn run(self, sql: &str, parameters: impl Params) -> io::Result<()> {
        self.0.prepare_cached(sql).and_then(|mut statement| statement.execute(parameters)).map(drop).map_err(explain)
    }

    pub(super) fn one<T>(
        self,
        sql: &str,
        parameters: impl Params,
        take: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> io::Result<Option<T>> {
        let mut statement = self.0.prepare_cached(sql).map_err(explain)?;
        statement.query_row(parameters, take).optional().map_err(explain)
    }

    pub(super) fn all<T>(
        self,
        sql: &str,
        parameters: impl Params,
        take: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> io::Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(sql).map_err(explain)?;
        statement.query_map(parameters, take).and_then(Iterator::collect).map_err(explain)
    }

    /// The first cell, or 0 if there is none.
    pub(super) fn number(self, sql: &str, parameters: impl Params) -> io::Result<i64> {
        Ok(self.one(sql, parameters, |row| row.get::<_, Option<i64>>(0))?.flatten().unwrap_or(0))
    }

    /// The first cell, as JSON.
    pub(super) fn json<T: DeserializeOwned>(self, sql: &str, parameters: impl Params) -> io::Result<Option<T>> {
        let text = self.one(sql, parameters, |row| row.get::<_, String>(0))?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    pub fn note<T: DeserializeOwned>(self, name: &str) -> io::Result<Option<T>> {
        self.json("SELECT body FROM notes WHERE name = ?", [name])
    }

    /// The notes whose names start with `folder` and a slash, in the order of their names.
    pub fn notes_in<T: DeserializeOwned>(self, folder: &str) -> io::Result<Vec<T>> {
        let sql = "SELECT body FROM notes WHERE name > ?1 || '/' AND name < ?1 || '0' ORDER BY name";
        let bodies = self.all(sql, [folder], |row| row.get::<_, String>(0))?;
        bodies.iter().map(|body| Ok(serde_json::from_str(body)?)).collect()
    }

    pub fn set_note(self, name: &str, body: &impl Serialize) -> io::Result<()> {
        self.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, serde_json::to_string(body)?))
    }

    pub fn drop_note(self, name: &str) -> io::Result<()> {
        self.run("DELETE FROM notes WHERE name = ?", [name])
    }
}

/// SQLite's error, with its remedy.
fn explain(error: rusqlite::Error) -> io::Error {
    let (kind, remedy) = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            (io::ErrorKind::StorageFull, "free some space and run the same command again to resume")
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            (io::ErrorKind::WouldBlock, "close the program that holds it, and try again")
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            (io::ErrorKind::PermissionDenied, "check that you may write to its hidden folder")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            (io::ErrorKind::Other, "move its hidden folder away, and the store is made again from the run file")
        }
        _ => (io::ErrorKind::Other, "please report it"),
    };
    io::Error::new(kind, format!("its store failed: {error}; {remedy}"))
}

pub(super) fn is_on_a_share(path: &Path) -> bool {
    std::env::var(SHARE_VARIABLE).as_deref() == Ok("1") || !is_on_a_local_disk(path)
}

/// An unknown file system counts as a share, which only costs speed.
#[cfg(target_os = "linux")]
fn is_on_a_local_disk(path: &Path) -> bool {
    // From linux/magic.h: ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs and F2FS. The last is ZFS.
    const LOCAL: [u32; 7] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0xF2F5_2010, 0x2FC1_2FC1];
    rustix::fs::statfs(path).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

#[cfg(target_os = "macos")]
fn is_on_a_local_disk(path: &Path) -> bool {
    // From sys/mount.h.
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|found| found.f_flags & MNT_LOCAL != 0)
}

/// On Windows, a mapped drive resolves to its UNC path.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn is_on_a_local_disk(path: &Path) -> bool {
    use std::path::{Component, Prefix};
    let Ok(path) = path.canonicalize() else { return false };
    let Some(Component::Prefix(drive)) = path.components().next() else { return false };
    matches!(drive.kind(), Prefix::VerbatimDisk(_))
}
