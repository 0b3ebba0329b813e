//! The part of a submitter's policy that travels with its jobs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cascade::Cascade;
use crate::model::Prices;
use crate::policy::budget::max_share;
use crate::task::{Disclosure, Policy, Task};

/// What may leave the site, and what may be spent. A webhook and a kill switch are the worker's own.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Terms {
    sends_only_the_object: bool,
    redact: bool,
    patterns: BTreeMap<String, String>,
    max_share: Option<f64>,
    max_document_tokens: Option<u64>,
    max_spend: Option<f64>,
    max_daily_spend: Option<f64>,
}

impl Terms {
    /// `None` if `policy` asks for nothing.
    pub fn of(policy: &Policy) -> Option<Self> {
        let Policy { send, redact, patterns, max_share, max_document_tokens, max_spend, max_daily_spend, .. } =
            policy.clone();
        let sends_only_the_object = send == Disclosure::Object;
        let terms = Self {
            sends_only_the_object,
            redact,
            patterns,
            max_share,
            max_document_tokens,
            max_spend,
            max_daily_spend,
        };
        (terms != Self::default()).then_some(terms)
    }

    /// A worker's `task`, under the stricter of its own policy and these terms in each point.
    pub fn applied_to(self, task: &Task, cascade: &Cascade) -> Result<Task, String> {
        let mut policy = task.policy().clone();
        if self.sends_only_the_object {
            // A tripped switch would send whole documents.
            (policy.send, policy.kill_switch) = (Disclosure::Object, None);
        }
        policy.redact |= self.redact;
        for (mut name, pattern) in self.patterns {
            while policy.patterns.get(&name).is_some_and(|own| *own != pattern) {
                name.push('X');
            }
            policy.patterns.insert(name, pattern);
        }
        // A worker that names no share still has the default one.
        let own_share = cascade.upper_tier().and_then(|upper| max_share(task, &**upper));
        policy.max_share = least(own_share, self.max_share);
        policy.max_document_tokens = least(policy.max_document_tokens, self.max_document_tokens);
        policy.max_spend = least(policy.max_spend, self.max_spend);
        policy.max_daily_spend = least(policy.max_daily_spend, self.max_daily_spend);

        let mut tiers = std::iter::once(cascade.first_tier()).chain(cascade.upper_tier());
        match tiers.find(|tier| tier.is_off_site() && tier.prices() == Prices::default()) {
            Some(tier) if policy.caps_spending() => {
                Err(format!("the job caps spending, and its worker has no `prices` for `{}`", tier.name()))
            }
            _ => task.clone().with_policy(policy).map_err(|error| format!("the job's policy cannot be used: {error}")),
        }
    }
}

fn least<T: PartialOrd>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).reduce(|one, other| if other < one { other } else { one })
}
