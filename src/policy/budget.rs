//! The rolling cap and the kill switch.

use std::sync::{Arc, Mutex};

use super::alert::Alert;
use super::ledger::{Admission, Ledger, LedgerStore, Need, unreachable_ledger};
use super::off_site::OffSite;
use crate::lint::{Violation, rules};
use crate::model::Model;
use crate::task::{Disclosure, Gate, Task};

const DEFAULT_MAX_SHARE: f64 = 0.2;

pub(crate) struct Budget {
    pub store: Arc<dyn LedgerStore>,
    pub on_alert: Box<dyn Fn(&Alert) + Send + Sync>,
}

impl Default for Budget {
    fn default() -> Self {
        let on_alert = Box::new(|alert: &Alert| tracing::warn!(kind = alert.kind, "alert: {alert}"));
        Self { store: Arc::new(Mutex::new(Ledger::default())), on_alert }
    }
}

/// The cap on the share of `task`'s documents that may go to `upper`.
pub(crate) fn max_share(task: &Task, upper: &dyn Model) -> Option<f64> {
    task.policy()
        .max_share
        .or(upper.endpoint().map(|_| (DEFAULT_MAX_SHARE + task.gate().map_or(0.0, Gate::reject_share)).min(1.0)))
}

impl Budget {
    /// Whether the kill switch is tripped, or the caller asks to pass the first tier over and the cap allows it.
    pub fn goes_straight_up(&self, task: &Task, upper: &dyn Model, is_asked: bool) -> bool {
        let policy = task.policy();
        policy.kill_switch.as_ref().is_some_and(|switch| self.store.is_tripped(switch))
            || (is_asked && policy.send == Disclosure::Document && self.has_room(task, upper))
    }

    /// Counts an escalation only if the cap allows it; otherwise the first tier gets its turn, and is counted then.
    fn has_room(&self, task: &Task, upper: &dyn Model) -> bool {
        let Some(max_share) = max_share(task, upper) else { return true };
        let entered = self.store.change(|ledger| {
            let window = ledger.windows.entry(task.id().name.clone()).or_default();
            let mut tried = window.clone();
            let goes_up = tried.enter(Need::Failure, max_share, task.policy().window).goes_up;
            if goes_up {
                *window = tried;
            }
            goes_up
        });
        entered.unwrap_or(false)
    }

    /// Counts one document, and says whether it goes up.
    pub fn admit(&self, task: &Task, upper: &dyn Model, need: Need, off_site: &OffSite) -> Result<bool, Violation> {
        let asks = need != Need::None;
        let Some(max_share) = max_share(task, upper) else { return Ok(asks) };
        let (policy, name) = (task.policy(), &task.id().name);
        let entry = self.store.change(|ledger| {
            let entry = ledger.windows.entry(name.clone()).or_default().enter(need, max_share, policy.window);
            if entry.has_been_over_for_a_window && policy.kill_switch.is_some() {
                // After a reset, the first tier gets a fresh window.
                ledger.windows.remove(name);
            }
            entry
        });
        let entry =
            entry.or_else(|error| if asks { Err(unreachable_ledger(&error)) } else { Ok(Admission::default()) })?;
        let (failed, cap, window) = (entry.asking_share * 100.0, max_share * 100.0, policy.window);
        let state = if entry.asking_share > max_share {
            format!(
                "{failed:.0}% of the last {window} documents failed on content, over the escalation cap of {cap:.0}%"
            )
        } else {
            format!("failures and doubts among the last {window} documents fill the escalation cap of {cap:.0}%")
        };
        let alert = |kind, message| {
            let alert = Alert { kind, task: name.clone(), message, share: entry.asking_share, max_share };
            (self.on_alert)(&alert);
            if let Err(cause) = off_site.post(policy, &alert) {
                (self.on_alert)(&Alert {
                    kind: "webhook_failed",
                    message: format!("the webhook was not reached: {cause}"),
                    ..alert
                });
            }
        };
        if entry.alerts {
            alert(rules::ESCALATION_CAPPED, format!("{state}; those over the cap fail until the share falls"));
        }
        if let Some(switch) = policy.kill_switch.as_ref().filter(|_| entry.has_been_over_for_a_window) {
            let until = self.store.reset_condition(switch);
            let reason = format!("{state}, for a full window; all go to {} until {until}", upper.name());
            match self.store.trip(switch, &reason) {
                Ok(()) => alert("kill_switch", reason),
                Err(error) => {
                    alert("kill_switch_failed", format!("{state}, but {} cannot be written: {error}", switch.display()))
                }
            }
        }
        if asks && !entry.goes_up { Err(Violation::new(rules::ESCALATION_CAPPED, "", state)) } else { Ok(asks) }
    }
}
