//! The spending caps: every request reserves the most that it can cost, and then settles for what it did.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use jiff::civil::Date;

use super::ledger::{Ledger, LedgerStore, today, unreachable_ledger};
use crate::lint::{Violation, rules};
use crate::model::{Bill, Completion, Meter, Model, ModelError, Prices, Request, Usage};
use crate::parallel::lock;
use crate::task::Policy;

/// What a chat template adds to each message, at most.
const TOKENS_PER_MESSAGE: usize = 12;

pub(crate) struct Spending {
    store: Arc<dyn LedgerStore>,
    /// This process's capped requests in flight.
    in_flight: Mutex<usize>,
    settled: Condvar,
}

/// The result of a call, and the price of all its requests in US dollars, answered or not.
pub(crate) struct Charged {
    pub outcome: Result<Completion, Violation>,
    pub cost: f64,
    /// Whether the model is down for now, rather than until a person acts.
    pub is_outage: bool,
}

/// In US dollars.
#[derive(Clone, Copy)]
struct Caps {
    run: Option<f64>,
    day: Option<f64>,
}

/// What the ledger holds for a request in flight.
#[derive(Clone, Copy)]
struct Reservation {
    amount: f64,
    /// If a daily cap counts it.
    day: Option<Date>,
}

impl Charged {
    pub fn unsent(violation: Violation) -> Self {
        Self { outcome: Err(violation), cost: 0.0, is_outage: false }
    }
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

    pub fn call(self: &Arc<Self>, policy: &Policy, model: &dyn Model, request: &Request) -> Charged {
        let prices = model.prices();
        let is_capped = policy.caps_spending() && prices != Prices::default();
        let caps = is_capped.then_some(Caps { run: policy.max_spend, day: policy.max_daily_spend });
        let tab = Arc::new(Tab { spending: self.clone(), prices, caps, state: Mutex::default() });
        let outcome = if model.meters_itself() {
            let mut metered = request.clone();
            metered.meter = Some(tab.clone());
            model.generate(&metered)
        } else {
            generate_on(&tab, model, request)
        };
        let is_outage = matches!(outcome, Err(ModelError::Unavailable(_)));
        let mut state = lock(&tab.state);
        let outcome = outcome.map_err(|error| state.refusal.take().unwrap_or_else(|| no_answer(model, &error)));
        Charged { outcome, cost: state.cost, is_outage }
    }

    fn reserve(&self, most: f64, caps: Caps, date: Date) -> Result<Reservation, Violation> {
        let mut in_flight = lock(&self.in_flight);
        loop {
            let outcome = self.store.change(|ledger| {
                let amount = most.max(ledger.dearest.unwrap_or(0.0));
                let sums =
                    [("the run's", ledger.committed, caps.run), ("today's", ledger.committed_on(date), caps.day)];
                for (whose, spent, cap) in sums {
                    if let Some(cap) = cap.filter(|&cap| spent + amount > cap) {
                        let spent = spent.max(0.0);
                        return Err(format!(
                            "${spent:.4} of {whose} ${cap} is spent, and this call could cost ${amount:.4}"
                        ));
                    }
                }
                // A server may add a prompt of its own, so the first call runs alone and its bill corrects the rest.
                if ledger.dearest.is_none() && *in_flight > 0 {
                    return Err("the first call is in flight".into());
                }
                ledger.committed += amount;
                if caps.day.is_some() {
                    ledger.commit_on(date, amount);
                }
                Ok(Reservation { amount, day: caps.day.and(Some(date)) })
            });
            match outcome.map_err(|error| unreachable_ledger(&error))? {
                Ok(reservation) => {
                    *in_flight += 1;
                    return Ok(reservation);
                }
                Err(message) if *in_flight == 0 => return Err(Violation::new(rules::SPEND_CAPPED, "", message)),
                Err(_) => in_flight = self.settled.wait(in_flight).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    fn settle(&self, reserved: Reservation, cost: f64, is_reported: bool) {
        // If the store is out of reach, the reservation stays booked, which errs on the safe side.
        let _ = self.store.change(|ledger| {
            ledger.committed += cost - reserved.amount;
            // A call across midnight belongs to the day on which it began.
            if let Some((_, committed)) = ledger.day.as_mut().filter(|(day, _)| Some(*day) == reserved.day) {
                *committed += cost - reserved.amount;
            }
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
    Usage::new((messages + schema) as u64, request.max_tokens as u64)
}

/// The account of one call.
struct Tab {
    spending: Arc<Spending>,
    prices: Prices,
    caps: Option<Caps>,
    state: Mutex<TabState>,
}

#[derive(Default)]
struct TabState {
    /// The most that the request in flight can cost, and what the ledger holds for it.
    open: Option<(f64, Option<Reservation>)>,
    cost: f64,
    refusal: Option<Violation>,
}

impl Meter for Tab {
    fn reserve(&self, most: Usage) -> bool {
        let Prices { input, output, cache_read, cache_write, .. } = self.prices;
        let input = [cache_read, cache_write].into_iter().flatten().fold(input, f64::max);
        let most = Prices::new(input, output).cost(&most);
        let reserved = self.caps.map(|caps| self.spending.reserve(most, caps, today())).transpose();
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
            Bill::Unknown => reserved.map_or(most, |reserved| reserved.amount),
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

pub(crate) fn prompt_tokens(model: &dyn Model, request: &Request) -> usize {
    let messages = request.messages.iter().map(|message| model.count_tokens(&message.content) + TOKENS_PER_MESSAGE);
    // A provider puts the schema into the prompt, and bills for it.
    let schema = request.schema.as_ref().filter(|_| model.endpoint().is_some());
    messages.sum::<usize>()
        + request.picture_tokens()
        + schema.map_or(0, |schema| model.count_tokens(&schema.to_string()))
}

fn no_answer(model: &dyn Model, error: &ModelError) -> Violation {
    let rule = match error {
        ModelError::ContextOverflow(_) => rules::CONTEXT_OVERFLOW,
        ModelError::Unavailable(_) | ModelError::Denied(_) => rules::TIER_UNAVAILABLE,
        ModelError::Cancelled => rules::CANCELLED,
        _ => rules::MODEL_ERROR,
    };
    Violation::new(rule, "", format!("{}: {error}", model.name()))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_daily_cap_opens_again_the_next_day_and_the_runs_cap_does_not() {
        let (spending, caps) = (Spending::default(), Caps { run: Some(2.5), day: Some(1.0) });
        let spend = |day| {
            let reserved = spending.reserve(1.0, caps, date(2031, 3, day)).map_err(|refusal| refusal.message)?;
            spending.settle(reserved, 1.0, true);
            Ok::<_, String>(())
        };
        assert_eq!(spend(1), Ok(()));
        assert!(spend(1).unwrap_err().contains("$1.0000 of today's $1 is spent"));
        assert_eq!(spend(2), Ok(()));
        assert!(spend(3).unwrap_err().contains("of the run's $2.5"));
    }
}
