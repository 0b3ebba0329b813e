//! What a run's records say without any labels.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::Share;
use crate::cascade::{Path, Record};

/// How a document ended: on the path that got it accepted, accepted by a person, or failed.
pub(super) const ENDINGS: [&str; 6] = ["first_pass", "repaired", "reshaped", "escalated", "reviewed", "failed"];

pub(super) fn ending(record: &Record) -> &'static str {
    match (record.is_accepted(), record.needed_a_person()) {
        (true, false) => record.path.as_str(),
        (true, true) => "reviewed",
        (false, _) => "failed",
    }
}

pub(super) fn is_accepted_locally(record: &Record) -> bool {
    record.is_accepted() && record.path != Path::Escalated && !record.needed_a_person()
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Tally {
    pub accepted: Share,
    /// Accepted without escalation.
    pub accepted_locally: Share,
    /// Accepted documents by path, and the failed.
    pub paths: BTreeMap<&'static str, usize>,
    pub calls: usize,
    /// How often each rule was broken, by any attempt.
    pub rules: BTreeMap<String, usize>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Summed over calls, which may have overlapped.
    pub seconds: f64,
    pub cost_usd: f64,
}

impl Tally {
    pub fn add(&mut self, record: &Record) {
        self.accepted.add(record.is_accepted());
        self.accepted_locally.add(is_accepted_locally(record));
        *self.paths.entry(ending(record)).or_default() += 1;
        self.cost_usd += record.cost_usd;
        let mut broken = Vec::new();
        for attempt in &record.attempts {
            self.calls += 1;
            self.input_tokens = self.input_tokens.saturating_add(attempt.input_tokens);
            self.output_tokens = self.output_tokens.saturating_add(attempt.output_tokens);
            self.seconds += attempt.seconds;
            broken.extend(&attempt.violations);
        }
        // The record repeats its attempts' violations, and adds those that no attempt caused.
        let counted: std::collections::BTreeSet<_> =
            broken.iter().map(|broken| (&broken.rule, &broken.field)).collect();
        broken.extend(
            record.violations.iter().filter(|violation| !counted.contains(&(&violation.rule, &violation.field))),
        );
        for violation in broken {
            *self.rules.entry(violation.rule.clone()).or_default() += 1;
        }
    }

    pub fn documents(&self) -> usize {
        self.accepted.of
    }

    pub fn ended(&self, ending: &str) -> usize {
        self.paths.get(ending).copied().unwrap_or(0)
    }

    pub fn per_document(&self, total: f64) -> f64 {
        total / self.documents().max(1) as f64
    }

    pub fn per_100_calls(&self, rule: &str) -> Option<f64> {
        (self.calls > 0).then(|| 100.0 * self.rules.get(rule).copied().unwrap_or(0) as f64 / self.calls as f64)
    }

    pub fn cost_per_accepted(&self) -> Option<f64> {
        (self.accepted.count > 0).then(|| self.cost_usd / self.accepted.count as f64)
    }
}
