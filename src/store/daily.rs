//! The day's spending of commands that keep no run.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use super::database::Database;
use super::{Flush, about, privacy};
use crate::parallel::lock;
use crate::policy::ledger::{Ledger, LedgerStore};

const FORMAT: i64 = 1;
const SCHEMA: &str = "CREATE TABLE notes (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT, WITHOUT ROWID";

/// A ledger that lasts as long as its process, but for the day's count. That is shared by all such commands that one
/// user starts in one folder.
pub(crate) struct DailyLedger {
    path: PathBuf,
    name: String,
    kept: Mutex<Ledger>,
}

impl DailyLedger {
    pub fn open() -> io::Result<Self> {
        let own = std::env::var_os("RIGHTSHAPE_STATE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("rightshape"));
        let remedy = "the day's spending cannot be kept; give --out, or name a folder in RIGHTSHAPE_STATE";
        let folder = own.or_else(usual).ok_or_else(|| io::Error::other(remedy))?;
        let path = folder.join("spending.sqlite");
        let open = || {
            fs::create_dir_all(&folder)?;
            if File::create_new(&path).is_ok() {
                privacy::make_private(&path)?;
            }
            Database::open(&path)?.lay_out(SCHEMA, FORMAT)?;
            Ok(format!("day/{}", std::env::current_dir()?.display()))
        };
        let explain = |error: io::Error| about(&path, io::Error::new(error.kind(), format!("{remedy} ({error})")));
        let name = open().map_err(explain)?;
        Ok(Self { path, name, kept: Mutex::default() })
    }
}

impl LedgerStore for DailyLedger {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        let mut kept = lock(&self.kept);
        // It is not held open, since a connection must not cross a fork.
        let mut database = Database::open(&self.path).map_err(|error| about(&self.path, error))?;
        let changed = database.write(Flush::Now, |db| {
            let day = db.note(&self.name)?;
            let mut ledger = Ledger { day, ..kept.clone() };
            change(&mut ledger);
            if ledger.day != day {
                db.set_note(&self.name, &ledger.day)?;
            }
            Ok(ledger)
        });
        *kept = changed.map_err(|error| about(&self.path, error))?;
        Ok(())
    }
}
