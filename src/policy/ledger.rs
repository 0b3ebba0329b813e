//! The running counts behind the caps, and where they are kept.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::lint::{Violation, rules};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Ledger {
    /// By task name.
    pub windows: BTreeMap<String, Window>,
    /// In US dollars, with the most that calls in flight may cost.
    pub committed: f64,
    /// The cost of the dearest call so far.
    pub dearest: Option<f64>,
    /// The latest day with a call under a daily cap, in UTC, and its part of `committed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<(Date, f64)>,
}

impl Ledger {
    /// A later day counts too, so that a machine whose clock is behind does not open the cap again.
    pub fn committed_on(&self, date: Date) -> f64 {
        self.day.filter(|(day, _)| *day >= date).map_or(0.0, |(_, committed)| committed)
    }

    pub(crate) fn commit_on(&mut self, date: Date, amount: f64) {
        self.day = Some((self.day.map_or(date, |(day, _)| day.max(date)), self.committed_on(date) + amount));
    }
}

pub(crate) fn today() -> Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}

/// The latest documents of one task.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Window {
    /// For each: whether it failed on content, and whether it went up.
    recent: VecDeque<(bool, bool)>,
    /// For how many documents in a row more have asked than the cap allows.
    pub over_for: usize,
    /// How many documents must pass before the next alert.
    quiet_for: usize,
}

/// Why a document would go up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    None,
    /// It takes room under the cap, but is no sign that the first tier is failing.
    Doubt,
    Failure,
}

/// What one more document did to a window.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Admission {
    pub goes_up: bool,
    pub alerts: bool,
    pub has_been_over_for_a_window: bool,
    pub asking_share: f64,
}

impl Window {
    /// The share of the latest documents that asked to go up.
    pub fn asking_share(&self) -> f64 {
        self.recent.iter().filter(|(asked, _)| *asked).count() as f64 / self.recent.len().max(1) as f64
    }

    pub(crate) fn enter(&mut self, need: Need, max_share: f64, size: usize) -> Admission {
        let asks = need != Need::None;
        // Against rounding in sums such as 0.1 + 0.2.
        let max_share = max_share + 1e-9;
        let was_full = self.recent.len() >= size;
        self.recent.drain(..(self.recent.len() + 1).saturating_sub(size));
        let sent = self.recent.iter().filter(|(_, went)| *went).count();
        // The share is of the whole window, so a window that is still filling allows as many as a full one.
        let goes_up = asks && (sent + 1) as f64 / size as f64 <= max_share;
        self.recent.push_back((need == Need::Failure, goes_up));

        let asking_share = self.asking_share();
        self.over_for = if was_full && asking_share > max_share { self.over_for + 1 } else { 0 };
        let alerts = asks && !goes_up && self.quiet_for == 0;
        self.quiet_for = if alerts { size } else { self.quiet_for.saturating_sub(1) };
        Admission { goes_up, alerts, has_been_over_for_a_window: self.over_for >= size, asking_share }
    }
}

/// Keeps the ledger and the kill switch: for one process, for a run, or for a fleet.
pub(crate) trait LedgerStore: Send + Sync {
    /// Applies `change` atomically. It may be called again if another writer came first.
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()>;

    fn is_tripped(&self, switch: &Path) -> bool {
        switch.exists()
    }

    fn trip(&self, switch: &Path, reason: &str) -> io::Result<()> {
        std::fs::write(switch, format!("{reason}\n"))
    }

    /// What ends the sentence "all go up until".
    fn reset_condition(&self, switch: &Path) -> String {
        format!("{} is deleted", switch.display())
    }

    #[cfg(feature = "cli")]
    fn reset(&self, switch: &Path) -> io::Result<()> {
        std::fs::remove_file(switch)
    }
}

impl dyn LedgerStore {
    /// [`update`](LedgerStore::update), with the result of the change that took effect.
    pub(crate) fn change<T>(&self, mut change: impl FnMut(&mut Ledger) -> T) -> io::Result<T> {
        let mut result = None;
        self.update(&mut |ledger| result = Some(change(ledger)))?;
        result.ok_or_else(|| io::Error::other("the store did not apply the change"))
    }
}

pub(crate) fn unreachable_ledger(error: &io::Error) -> Violation {
    Violation::new(rules::TIER_UNAVAILABLE, "", format!("the caps cannot be checked, so nothing was sent: {error}"))
}

impl LedgerStore for Mutex<Ledger> {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        change(&mut self.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(())
    }
}
