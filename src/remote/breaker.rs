//! Spares each document the wait for an endpoint that is known to be down.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::failure::{Failure, message_of};
use super::transport::LONGEST_HINT;
use crate::model::ModelError;

/// Calls in a row, each with its retries. One alone may be its document's fault.
const FAILURES_TO_OPEN: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_HINTED_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    failures: u32,
    outage: Option<Outage>,
}

struct Outage {
    error: ModelError,
    pause: Duration,
    next_probe: Instant,
    /// For a caller that is waiting.
    earliest_probe: Instant,
    is_probing: bool,
}

/// Leave to make one call, whose outcome must be recorded.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub is_probe: bool,
    started: Instant,
}

impl Breaker {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub fn is_open(&self) -> bool {
        self.state().outage.is_some()
    }

    /// During an outage, lets one call through after each pause, and gives the others the last error.
    pub fn admit(&self, now: Instant, is_waiting: bool) -> Result<Pass, ModelError> {
        match &mut self.state().outage {
            None => Ok(Pass { is_probe: false, started: now }),
            Some(outage)
                if outage.is_probing || now < if is_waiting { outage.earliest_probe } else { outage.next_probe } =>
            {
                Err(outage.error.clone())
            }
            Some(outage) => {
                outage.is_probing = true;
                Ok(Pass { is_probe: true, started: now })
            }
        }
    }

    pub fn record(&self, pass: Pass, failure: Option<&Failure>, now: Instant) {
        let state = &mut *self.state();
        let Some(failure) = failure else { return *state = State::default() };
        if let Some(outage) = &mut state.outage {
            if !pass.is_probe {
                return;
            }
            outage.is_probing = false;
        }
        let hint = failure.hint.filter(|&hint| hint > LONGEST_HINT);
        match failure.error {
            ModelError::Unavailable(_) if hint.is_none() => state.failures += 1,
            ModelError::Unavailable(_) | ModelError::Denied(_) => state.failures = FAILURES_TO_OPEN,
            // The fault was this request's own, and says nothing about the endpoint.
            _ => return,
        }
        if state.failures >= FAILURES_TO_OPEN {
            // The longer a failure takes, the less often it is risked.
            let last_pause = state.outage.as_ref().map_or(Duration::ZERO, |outage| outage.pause);
            let pause = (2 * last_pause.max(now - pass.started)).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            let hinted = failure.hint.unwrap_or_default().min(LONGEST_HINTED_PAUSE);
            let [next_probe, earliest_probe] = [pause, FIRST_PAUSE].map(|pause| now + pause.max(hinted));
            let mut error = failure.error.clone();
            if let Some(message) = message_of(&mut error) {
                message.insert_str(0, "not sent, since an earlier call failed: ");
            }
            state.outage = Some(Outage { error, pause, next_probe, earliest_probe, is_probing: false });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_and_one_probe_goes_at_a_time() {
        let (breaker, start) = (Breaker::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let down = Failure::from(ModelError::Unavailable("down".into()));
        for _ in 0..FAILURES_TO_OPEN {
            breaker.record(breaker.admit(at(0), false).unwrap(), Some(&down), at(0));
        }
        assert!(breaker.admit(at(1), false).is_err());

        let probe = breaker.admit(at(2), false).unwrap();
        assert!(probe.is_probe && breaker.admit(at(2), false).is_err());
        breaker.record(probe, Some(&down), at(2));
        assert!(breaker.admit(at(5), false).is_err() && breaker.admit(at(3), true).is_err());
        breaker.record(breaker.admit(at(4), true).unwrap(), Some(&ModelError::Cancelled.into()), at(4));

        breaker.record(breaker.admit(at(6), false).unwrap(), Some(&ModelError::Cancelled.into()), at(6));
        breaker.record(breaker.admit(at(6), false).unwrap(), None, at(6));
        assert!(!breaker.admit(at(6), false).unwrap().is_probe);
    }
}
