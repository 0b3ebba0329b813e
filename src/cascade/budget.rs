//! The rolling cap, the kill switch and the spending cap.

use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::alert::Alert;
use super::calls::{no_answer, prompt_tokens};
use super::ledger::{Entry, Ledger, LedgerStore};
use crate::lint::{Violation, rules};
use crate::model::{Completion, Model, Prices, Request};
use crate::task::{Disclosure, Gate, Policy, Task};

const DEFAULT_MAX_SHARE: f64 = 0.2;

pub(super) struct Budget {
    pub store: Arc<dyn LedgerStore>,
    pub on_alert: Box<dyn Fn(&Alert) + Send + Sync>,
    /// This process's capped calls in flight.
    in_flight: Mutex<usize>,
    settled: Condvar,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            store: Arc::new(Mutex::new(Ledger::default())),
            on_alert: Box::new(|alert| eprintln!("alert: {alert}")),
            in_flight: Mutex::new(0),
            settled: Condvar::new(),
        }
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
        let entered = self.with_ledger(|ledger| {
            let window = ledger.windows.entry(task.id().name.clone()).or_default();
            let mut tried = window.clone();
            tried.enter(true, max_share, task.policy().window).goes_up.then(|| *window = tried).is_some()
        });
        entered.unwrap_or(false)
    }

    /// Counts one document, and says whether it goes up.
    pub fn admit(&self, task: &Task, upper: &dyn Model, asks: bool) -> Result<bool, Violation> {
        let Some(max_share) = max_share(task, upper) else { return Ok(asks) };
        let (policy, name) = (task.policy(), &task.id().name);
        let entry = self.with_ledger(|ledger| {
            let entry = ledger.windows.entry(name.clone()).or_default().enter(asks, max_share, policy.window);
            if entry.has_been_over_for_a_window && policy.kill_switch.is_some() {
                // After a reset, the first tier gets a fresh window.
                ledger.windows.remove(name);
            }
            entry
        });
        let entry = entry.or_else(|error| if asks { Err(unreachable_ledger(&error)) } else { Ok(Entry::default()) })?;
        let state = format!(
            "{:.0}% of the last {} documents failed on content, over the escalation cap of {:.0}%",
            entry.asking_share * 100.0,
            policy.window,
            max_share * 100.0
        );
        let alert = |kind, message| {
            let alert = Alert { kind, task: name.clone(), message, share: entry.asking_share, max_share };
            (self.on_alert)(&alert);
            if let Some(Err(cause)) = policy.webhook.as_ref().map(|url| alert.post(url)) {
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

    /// Makes a call, if the most that it can cost fits under the spending cap.
    pub fn spend(&self, policy: &Policy, model: &dyn Model, request: &Request) -> Result<Completion, Violation> {
        let prices = model.prices();
        let call = || model.generate(request).map_err(|error| no_answer(model, &error));
        let Some(cap) = policy.max_spend.filter(|_| prices != Prices::default()) else { return call() };

        let input_price = prices.input.max(prices.cache_write.unwrap_or(0.0));
        let most =
            (prompt_tokens(model, request) as f64 * input_price + request.max_tokens as f64 * prices.output) / 1e6;
        let mut reservation = self.reserve(most, cap)?;
        let is_sent = !request.cancel.is_cancelled();
        let outcome = call();
        reservation.cost = match &outcome {
            Ok(completion) => Some(prices.cost(&completion.usage)),
            // The provider bills a call that its caller walked away from, and nobody learns for how much.
            Err(_) => (is_sent && request.cancel.is_cancelled()).then_some(reservation.amount),
        };
        outcome
    }

    fn reserve(&self, most: f64, cap: f64) -> Result<Reservation<'_>, Violation> {
        let mut in_flight = self.in_flight.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let outcome = self.with_ledger(|ledger| {
                // The prompt's size is an estimate, so the first call runs alone and its bill corrects the rest.
                let amount = most.max(ledger.dearest.unwrap_or(0.0));
                let fits = ledger.committed + amount <= cap && (ledger.dearest.is_some() || *in_flight == 0);
                ledger.committed += if fits { amount } else { 0.0 };
                (fits, amount, ledger.committed)
            });
            match outcome.map_err(|error| unreachable_ledger(&error))? {
                (true, amount, _) => {
                    *in_flight += 1;
                    return Ok(Reservation { budget: self, amount, cost: None });
                }
                (false, amount, spent) if *in_flight == 0 => {
                    let message =
                        format!("${spent:.4} of the run's ${cap} is spent, and this call could cost ${amount:.4}");
                    return Err(Violation::new(rules::SPEND_CAPPED, "", message));
                }
                _ => in_flight = self.settled.wait(in_flight).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    fn with_ledger<T>(&self, mut change: impl FnMut(&mut Ledger) -> T) -> io::Result<T> {
        let mut result = None;
        self.store.update(&mut |ledger| result = Some(change(ledger)))?;
        result.ok_or_else(|| io::Error::other("the store did not apply the change"))
    }
}

/// Money set aside for one call. Dropping it books what the call cost.
struct Reservation<'a> {
    budget: &'a Budget,
    amount: f64,
    cost: Option<f64>,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        // If the store is out of reach, the reservation stays booked, which errs on the safe side.
        let _ = self.budget.with_ledger(|ledger| {
            ledger.committed += self.cost.unwrap_or(0.0) - self.amount;
            ledger.dearest = ledger.dearest.into_iter().chain(self.cost).reduce(f64::max);
        });
        *self.budget.in_flight.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        self.budget.settled.notify_all();
    }
}

fn unreachable_ledger(error: &io::Error) -> Violation {
    Violation::new(rules::TIER_UNAVAILABLE, "", format!("the caps cannot be checked, so nothing was sent: {error}"))
}
