//! The spending cap: every request reserves the most that it can cost, and then settles for what it did.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::calls::{TOKENS_PER_MESSAGE, no_answer};
use super::ledger::{Ledger, LedgerStore, unreachable_ledger};
use super::lock;
use crate::lint::{Violation, rules};
use crate::model::{Bill, Completion, Meter, Model, ModelError, Prices, Request, Usage};
use crate::task::Policy;

pub(super) struct Spending {
    store: Arc<dyn LedgerStore>,
    /// This process's capped requests in flight.
    in_flight: Mutex<usize>,
    settled: Condvar,
}

/// The result of a call, and the price of all its requests in US dollars, answered or not.
pub(super) struct Charged {
    pub outcome: Result<Completion, Violation>,
    pub cost: f64,
    /// Whether the model is down for now, rather than until a person acts.
    pub is_outage: bool,
}

impl Default for Spending {
    fn default() -> Self {
        Self::in_store(Arc::new(Mutex::new(Ledger::default())))
    }
}

impl Spending {
    pub fn in_store(store: Arc<dyn LedgerStore>) -> Self {
        Self { store, in_flight: Mutex::new(0), settled: Condvar::new() }
    }

    #[cfg(feature = "cli")]
    pub fn committed(&self) -> std::io::Result<f64> {
        self.store.change(|ledger| ledger.committed)
    }

    /// The only way in which a cascade calls a model.
    pub fn call(self: &Arc<Self>, policy: &Policy, model: &dyn Model, request: &Request) -> Charged {
        let prices = model.prices();
        let cap = policy.max_spend.filter(|_| prices != Prices::default());
        let tab = Arc::new(Tab { spending: self.clone(), prices, cap, state: Mutex::default() });
        let outcome = if model.meters_itself() {
            model.generate(&Request { meter: Some(tab.clone()), ..request.clone() })
        } else {
            generate_on(&tab, model, request)
        };
        let is_outage = matches!(outcome, Err(ModelError::Unavailable(_)));
        let mut state = lock(&tab.state);
        let outcome = outcome.map_err(|error| state.refusal.take().unwrap_or_else(|| no_answer(model, &error)));
        Charged { outcome, cost: state.cost, is_outage }
    }

    /// Returns the amount that was set aside.
    fn reserve(&self, most: f64, cap: f64) -> Result<f64, Violation> {
        let mut in_flight = lock(&self.in_flight);
        loop {
            let outcome = self.store.change(|ledger| {
                // A server may add a prompt of its own, so the first call runs alone and its bill corrects the rest.
                let amount = most.max(ledger.dearest.unwrap_or(0.0));
                let fits = ledger.committed + amount <= cap && (ledger.dearest.is_some() || *in_flight == 0);
                if fits {
                    ledger.committed += amount;
                }
                (fits, amount, ledger.committed)
            });
            let (fits, amount, spent) = outcome.map_err(|error| unreachable_ledger(&error))?;
            if fits {
                *in_flight += 1;
                return Ok(amount);
            }
            if *in_flight == 0 {
                let spent = spent.max(0.0);
                let message =
                    format!("${spent:.4} of the run's ${cap} is spent, and this call could cost ${amount:.4}");
                return Err(Violation::new(rules::SPEND_CAPPED, "", message));
            }
            in_flight = self.settled.wait(in_flight).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn settle(&self, reserved: f64, cost: f64, is_reported: bool) {
        // If the store is out of reach, the reservation stays booked, which errs on the safe side.
        let _ = self.store.change(|ledger| {
            ledger.committed += cost - reserved;
            if is_reported {
                ledger.dearest = Some(cost.max(ledger.dearest.unwrap_or(0.0)));
            }
        });
        *lock(&self.in_flight) -= 1;
        self.settled.notify_all();
    }
}

/// Counts the call of a model that does not meter itself as one request.
fn generate_on(tab: &Tab, model: &dyn Model, request: &Request) -> Result<Completion, ModelError> {
    if !tab.reserve(most_of(request)) {
        return Err(ModelError::Cancelled);
    }
    let is_sent = !request.cancel.is_cancelled();
    let outcome = model.generate(request);
    tab.settle(match &outcome {
        Ok(completion) => Bill::For(completion.usage),
        Err(_) if is_sent && request.cancel.is_cancelled() => Bill::Unknown,
        Err(_) => Bill::Nothing,
    });
    outcome
}

/// No token is shorter than a byte.
fn most_of(request: &Request) -> Usage {
    let messages: usize = request.messages.iter().map(|message| message.content.len() + TOKENS_PER_MESSAGE).sum();
    let schema = request.schema.as_ref().map_or(0, |schema| schema.to_string().len());
    Usage { input_tokens: (messages + schema) as u64, output_tokens: request.max_tokens as u64, ..Usage::default() }
}

/// The account of one call.
struct Tab {
    spending: Arc<Spending>,
    prices: Prices,
    cap: Option<f64>,
    state: Mutex<TabState>,
}

#[derive(Default)]
struct TabState {
    /// The most that the request in flight can cost, and what the ledger holds for it.
    open: Option<(f64, Option<f64>)>,
    cost: f64,
    refusal: Option<Violation>,
}

impl Meter for Tab {
    fn reserve(&self, most: Usage) -> bool {
        let Prices { input, output, cache_read, cache_write } = self.prices;
        let input = [cache_read, cache_write].into_iter().flatten().fold(input, f64::max);
        let most = Prices::new(input, output).cost(&most);
        let reserved = self.cap.map(|cap| self.spending.reserve(most, cap)).transpose();
        let mut state = lock(&self.state);
        match reserved {
            Ok(reserved) => state.open = Some((most, reserved)),
            Err(refusal) => state.refusal = Some(refusal),
        }
        state.open.is_some()
    }

    fn settle(&self, bill: Bill) {
        let mut state = lock(&self.state);
        let Some((most, reserved)) = state.open.take() else { return };
        let cost = match bill {
            Bill::Nothing => 0.0,
            Bill::For(usage) => self.prices.cost(&usage),
            Bill::Unknown => reserved.unwrap_or(most),
        };
        state.cost += cost;
        if let Some(reserved) = reserved {
            self.spending.settle(reserved, cost, matches!(bill, Bill::For(_)));
        }
    }
}

impl Drop for Tab {
    /// After a panic in the model, other calls must not wait for this one.
    fn drop(&mut self) {
        self.settle(Bill::Unknown);
    }
}
