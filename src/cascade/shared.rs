//! What a long-lived cascade needs: caps that can be shared and read, and chats with no schema.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::{Attempt, Cascade, Stage};
use crate::lint::{Violation, rules};
use crate::model::{Completion, Finish, Model, Request};
use crate::policy::budget::max_share;
use crate::policy::ledger::{LedgerStore, Window};
use crate::policy::spending::prompt_tokens;
use crate::policy::spending::{Charged, Spending};
use crate::task::{Policy, Task};

/// Where one task stands against its caps.
#[derive(Debug, Default)]
pub(crate) struct Caps {
    /// The share of the latest documents that failed on content.
    pub asking_share: f64,
    pub max_share: Option<f64>,
    pub is_over: bool,
    pub is_tripped: bool,
    /// By all tasks, in US dollars.
    pub committed: f64,
}

impl Cascade {
    pub(crate) fn with_ledger(mut self, store: Arc<dyn LedgerStore>) -> Self {
        self.spending = Arc::new(Spending::in_store(store.clone()));
        self.budget.store = store;
        self
    }

    /// Counts what is spent in `store`.
    pub(crate) fn spending_in(self, store: Arc<dyn LedgerStore>) -> Self {
        Self { spending: Arc::new(Spending::in_store(store)), ..self }
    }

    /// Puts this cascade's calls under one spending cap with those of `other`.
    pub(crate) fn spending_with(self, other: &Self) -> Self {
        Self { spending: other.spending.clone(), ..self }
    }

    /// One call that is about no document, under the spending cap of `task`.
    pub(crate) fn call(&self, task: &Task, model: &dyn Model, request: &Request) -> Result<Completion, Violation> {
        self.off_site.send(&self.spending, task.policy(), model, request, None).outcome
    }

    pub(crate) fn caps(&self, task: &Task) -> io::Result<Caps> {
        let mut caps = Caps {
            max_share: self.upper.as_deref().and_then(|upper| max_share(task, upper)),
            is_tripped: task.policy().kill_switch.as_ref().is_some_and(|switch| self.budget.store.is_tripped(switch)),
            ..Caps::default()
        };
        self.budget.store.update(&mut |ledger| {
            let window = ledger.windows.get(&task.id().name);
            caps.asking_share = window.map_or(0.0, Window::asking_share);
            caps.is_over = window.is_some_and(|window| window.over_for > 0);
        })?;
        caps.committed = self.spending.committed()?;
        Ok(caps)
    }

    /// Says whether the switch was tripped.
    pub(crate) fn reset_kill_switch(&self, task: &Task) -> io::Result<bool> {
        let tripped = task.policy().kill_switch.as_ref().filter(|switch| self.budget.store.is_tripped(switch));
        Ok(tripped.map(|switch| self.budget.store.reset(switch)).transpose()?.is_some())
    }

    /// Asks the first tier under the caps on tokens and spending. There is nothing to check, so nothing goes up.
    pub(crate) fn chat(&self, policy: &Policy, mut request: Request) -> Result<(Attempt, Finish), Violation> {
        let (model, started) = (&*self.first, Instant::now());
        if let Some(cap) = policy.max_document_tokens {
            let prompt = prompt_tokens(model, &request);
            request.max_tokens = request.max_tokens.min((cap as usize).saturating_sub(prompt));
            if request.max_tokens == 0 {
                let message = format!("the prompt has about {prompt} tokens, against a cap of {cap}");
                return Err(Violation::new(rules::TOKEN_CAPPED, "", message));
            }
        }
        let Charged { outcome, cost, .. } = self.off_site.send(&self.spending, policy, model, &request, None);
        let completion = outcome?;
        let attempt = Attempt {
            stage: Stage::Draft,
            model: Some(model.name().to_owned()),
            violations: Vec::new(),
            input_tokens: completion.usage.input_tokens,
            output_tokens: completion.usage.output_tokens,
            seconds: started.elapsed().as_secs_f64(),
            cost_usd: cost,
            mask_seconds: completion.mask_seconds,
            output: completion.text,
            request_hash: None,
            finish: None,
        };
        Ok((attempt, completion.finish))
    }
}
