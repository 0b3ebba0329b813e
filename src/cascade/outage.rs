//! A batch waits for a first tier that is down, rather than fail one document after another.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Alert;
use super::job::Job;
use crate::lint::rules;
use crate::model::Request;
use crate::parallel::lock;
use crate::policy::spending::Charged;

/// The model's own breaker decides how often the server is really asked.
const PAUSE: Duration = Duration::from_millis(250);
/// So that it is asked once more after the limit.
const LAST_PROBE: Duration = Duration::from_millis(2500);
/// A document that fails this often while others are answered is itself the cause.
const FAILURES_AMONG_ANSWERS: u32 = 2;

#[derive(Default)]
pub(super) struct Outage(Mutex<State>);

#[derive(Default)]
struct State {
    /// When the first of the calls that have failed in a row began.
    since: Option<Instant>,
    answers: u64,
    is_announced: bool,
}

impl Job<'_> {
    /// Calls the first tier until it answers, or has been down for the options' `outage_wait`.
    pub fn call_through_outage(&self, request: &Request) -> Charged {
        let (cascade, task, limit) = (self.cascade, self.judge.task, self.options.outage_wait);
        let patience = if limit.is_zero() { limit } else { limit.saturating_add(LAST_PROBE) };
        let (mut cost, mut answers_seen, mut failures_among_answers) = (0.0, None, 0);
        loop {
            let started = Instant::now();
            let is_waiting = lock(&cascade.outage.0).since.is_some_and(|since| since.elapsed() < patience);
            let mut request = request.clone();
            request.is_waiting = is_waiting;
            let charged = self.send(&*cascade.first, &request);
            cost += charged.cost;
            let mut state = lock(&cascade.outage.0);
            let Err(violation) = &charged.outcome else {
                *state = State { answers: state.answers + 1, ..State::default() };
                return Charged { cost, ..charged };
            };
            if answers_seen.replace(state.answers).is_some_and(|seen| seen != state.answers) {
                failures_among_answers += 1;
            }
            if !charged.is_outage || failures_among_answers >= FAILURES_AMONG_ANSWERS {
                return Charged { cost, ..charged };
            }
            let down_for = state.since.get_or_insert(started).elapsed();
            if down_for >= patience {
                return Charged { cost, ..charged };
            }
            let is_due = down_for >= 4 * PAUSE && !state.is_announced;
            state.is_announced |= is_due;
            drop(state);
            if is_due {
                let message = format!("{}; waiting for it, up to {} s", violation.message, limit.as_secs_f64());
                let (kind, task) = (rules::TIER_UNAVAILABLE, task.id().name.clone());
                (cascade.budget.on_alert)(&Alert { kind, task, message, share: 0.0, max_share: 0.0 });
            }
            std::thread::sleep(PAUSE);
        }
    }
}
