//! One count behind the caps, for a program that makes many cascades.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::ledger::{Ledger, LedgerStore};
use crate::cascade::{Cascade, RunFile};
use crate::store::{DailyLedger, about};

/// What has been spent and escalated so far. All cascades that are charged to one account stay under a task's caps
/// together, whichever runs they keep.
#[derive(Clone)]
pub struct Account {
    own: Arc<dyn LedgerStore>,
    day: Option<Arc<DailyLedger>>,
}

impl Default for Account {
    /// One in memory.
    fn default() -> Self {
        Self { own: Arc::new(Mutex::new(Ledger::default())), day: None }
    }
}

impl Account {
    /// One that processes share through `file`, which starts empty. Without that file, no capped call is made.
    pub fn in_file(file: impl Into<PathBuf>) -> Self {
        Self { own: Arc::new(InFile(file.into())), day: None }
    }

    /// Also counts the day's spending where the command does, so that a restart gets no new daily cap.
    pub fn with_lasting_day(self) -> io::Result<Self> {
        Ok(Self { day: Some(Arc::new(DailyLedger::open()?)), ..self })
    }

    /// Puts `cascade` on this account. With `run`, it is also [journalled](Cascade::journal_in) there.
    pub fn charge(&self, mut cascade: Cascade, run: Option<&RunFile>) -> Cascade {
        let mut spending = self.own.clone();
        if let Some(day) = &self.day {
            spending = Arc::new(Both(spending, day.clone()));
        }
        if let Some(run) = run
            && let Some(payments) = run.payments()
        {
            cascade = cascade.journal_of(run);
            spending = Arc::new(Both(spending, payments.clone()));
        }
        cascade.with_ledger(self.own.clone()).spending_in(spending)
    }
}

/// Books each amount in two ledgers, and holds the higher of their sums against a cap.
struct Both(Arc<dyn LedgerStore>, Arc<dyn LedgerStore>);

impl LedgerStore for Both {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        self.0.change(|one| {
            self.1.update(&mut |other| {
                let before = higher(one, other);
                let mut after = before.clone();
                change(&mut after);
                book(one, &before, &after);
                book(other, &before, &after);
            })
        })?
    }
}

fn higher(one: &Ledger, other: &Ledger) -> Ledger {
    Ledger {
        committed: one.committed.max(other.committed),
        dearest: if one.dearest > other.dearest { one.dearest } else { other.dearest },
        day: if one.day > other.day { one.day } else { other.day },
        ..Ledger::default()
    }
}

fn book(ledger: &mut Ledger, before: &Ledger, after: &Ledger) {
    ledger.committed += after.committed - before.committed;
    ledger.dearest = after.dearest;
    if let Some((date, sum)) = after.day
        && after.day != before.day
    {
        ledger.commit_on(date, sum - before.committed_on(date));
    }
}

struct InFile(PathBuf);

impl LedgerStore for InFile {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        update_file(&self.0, change).map_err(|error| about(&self.0, error))
    }
}

fn update_file(path: &Path, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
    // A handle that a fork has copied shares its lock, so each change opens its own.
    let mut file = File::options().read(true).write(true).open(path)?;
    file.lock()?;
    let mut rewrite = || {
        let mut old = Vec::new();
        file.read_to_end(&mut old)?;
        let mut ledger = if old.is_empty() { Ledger::default() } else { serde_json::from_slice(&old)? };
        change(&mut ledger);
        // It is padded and not cut, so that a kill cannot leave it empty.
        let mut new = serde_json::to_vec(&ledger)?;
        new.resize(new.len().max(old.len()), b' ');
        file.rewind()?;
        file.write_all(&new)
    };
    let outcome = rewrite();
    // Closing alone would leave the lock with a child that another thread is just starting.
    file.unlock().and(outcome)
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn two_ledgers_show_the_higher_sum_and_each_keeps_its_own() {
        let (earlier, today) = (date(2031, 3, 1), date(2031, 3, 2));
        let ledger = |committed, day| Arc::new(Mutex::new(Ledger { committed, day: Some(day), ..Ledger::default() }));
        let (one, other) = (ledger(3.0, (earlier, 9.0)), ledger(1.0, (today, 1.0)));
        let both: Arc<dyn LedgerStore> = Arc::new(Both(one.clone(), other.clone()));
        let seen = both.change(|ledger| {
            let seen = (ledger.committed, ledger.committed_on(today));
            ledger.committed += 0.5;
            ledger.commit_on(today, 0.5);
            seen
        });
        assert_eq!(seen.unwrap(), (3.0, 1.0));
        let sums = [one, other].map(|own| own.lock().map(|own| (own.committed, own.day)).unwrap());
        assert_eq!(sums, [(3.5, Some((today, 0.5))), (1.5, Some((today, 1.5)))]);
    }
}
