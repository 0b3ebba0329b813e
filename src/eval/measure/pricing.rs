//! What the same documents would cost under three policies.

use serde::Serialize;

use super::tally::is_accepted_locally;
use crate::cascade::{Path, Record, Stage};

/// Costs are US dollars a document, and shares run from 0 to 1. `None` is a rate that is not known.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Rates {
    pub calls: Option<u64>,
    pub small_cost: Option<f64>,
    pub reshape_cost: Option<f64>,
    pub flagship_cost: Option<f64>,
    /// Drafts that do not pass as they are, for shape or for content.
    pub failing: Option<f64>,
    pub reshaped: Option<f64>,
    /// Documents that the first tier cannot accept.
    pub escalated: Option<f64>,
    /// Of the escalated, those that fail too.
    pub escalated_failing: Option<f64>,
}

/// Sums a run's records into its own rates.
#[derive(Default)]
pub(super) struct Meter {
    drafts: Spend,
    reshapes: Spend,
    escalations: Spend,
    failing: u64,
    unaccepted: u64,
    failed_above: u64,
}

#[derive(Default)]
struct Spend {
    documents: u64,
    dollars: f64,
}

impl Spend {
    fn add(&mut self, record: &Record, stage: Stage) -> bool {
        let attempts = record.attempts.iter().filter(|attempt| attempt.stage == stage);
        let cost = attempts.map(|attempt| attempt.cost_usd).reduce(|a, b| a + b);
        self.documents += u64::from(cost.is_some());
        self.dollars += cost.unwrap_or(0.0);
        cost.is_some()
    }

    fn per_document(&self, total: f64) -> Option<f64> {
        (self.documents > 0).then(|| total / self.documents as f64)
    }
}

impl Meter {
    pub fn add(&mut self, record: &Record) {
        if !self.drafts.add(record, Stage::Draft) {
            return;
        }
        self.reshapes.add(record, Stage::Reshape);
        let went_up = self.escalations.add(record, Stage::Escalation);
        self.failing += u64::from(!record.is_accepted() || record.path != Path::FirstPass);
        self.unaccepted += u64::from(!is_accepted_locally(record));
        self.failed_above += u64::from(went_up && !record.is_accepted());
    }

    /// The run's rates, except those that `given` has.
    pub fn rates(&self, given: Rates) -> Rates {
        let cost = |spend: &Spend| spend.per_document(spend.dollars);
        let share = |count: u64| self.drafts.per_document(count as f64);
        let small_cost = given.small_cost.or(cost(&self.drafts));
        // A local run records no cost, so a given small cost has to stand for its reshapes too.
        let measured_reshape_cost = cost(&self.reshapes).filter(|&cost| cost > 0.0);
        Rates {
            calls: given.calls.or(Some(self.drafts.documents).filter(|&calls| calls > 0)),
            small_cost,
            reshape_cost: given.reshape_cost.or(measured_reshape_cost).or(small_cost),
            flagship_cost: given.flagship_cost.or(cost(&self.escalations)),
            failing: given.failing.or(share(self.failing)),
            reshaped: given.reshaped.or(share(self.reshapes.documents)),
            escalated: given.escalated.or(share(self.unaccepted)),
            escalated_failing: given.escalated_failing.or(self.escalations.per_document(self.failed_above as f64)),
        }
    }
}

/// US dollars. `None` where a rate is missing.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Pricing {
    pub rates: Rates,
    pub flagship_only: Option<f64>,
    pub escalate_every_failure: Option<f64>,
    pub triage: Option<f64>,
    /// The cost of one accepted answer: `(c_s + f·c_l) / (1 − f·e)`.
    pub blended_cost: Option<f64>,
    /// A cascade is cheaper than the flagship while it escalates less than this share: `1 − c_s/c_l`.
    pub break_even: Option<f64>,
}

impl Pricing {
    pub fn new(rates: Rates) -> Self {
        let in_all = |per_call: Option<f64>| Some(per_call? * rates.calls? as f64);
        let sending_up = |share: Option<f64>| Some(rates.small_cost? + share? * rates.flagship_cost?);
        let reshaping = rates.reshaped.unwrap_or(0.0) * rates.reshape_cost.unwrap_or(0.0);
        let answered = 1.0 - rates.escalated.unwrap_or(0.0) * rates.escalated_failing.unwrap_or(0.0);
        let cost_ratio = rates.small_cost.zip(rates.flagship_cost.filter(|&cost| cost > 0.0));
        Self {
            rates,
            flagship_only: in_all(rates.flagship_cost),
            escalate_every_failure: in_all(sending_up(rates.failing)),
            triage: in_all(sending_up(rates.escalated).map(|cost| cost + reshaping)),
            blended_cost: sending_up(rates.escalated).filter(|_| answered > 0.0).map(|cost| cost / answered),
            break_even: cost_ratio.map(|(small, flagship)| 1.0 - small / flagship),
        }
    }

    pub fn policies(&self) -> [(&'static str, Option<f64>); 3] {
        [
            ("flagship only", self.flagship_only),
            ("escalate every failure", self.escalate_every_failure),
            ("triage", self.triage),
        ]
    }
}
