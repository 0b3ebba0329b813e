//! The keys and values of a prompt that its caller will ask more about.

use std::sync::{Arc, Weak};

use super::prefixes::{Lease, common_length};
use crate::local::decoder::Cache;
use crate::model::Recall;

/// Tokens with their keys and values, as a [`Recall`] holds them for this scheduler.
pub struct Kept<C> {
    pub tokens: Vec<u32>,
    pub cache: C,
    pub lease: Option<(Lease, usize)>,
}

impl<C> Kept<C> {
    /// The tokens that its prefix does not hold.
    pub fn own_tokens(&self) -> usize {
        self.tokens.len().saturating_sub(self.lease.as_ref().map_or(0, |(_, tokens)| *tokens))
    }
}

/// The recalls that were filled, each with the tokens that it alone holds. Their callers free them.
#[derive(Default)]
pub struct Recalls(Vec<(Weak<Recall>, usize)>);

impl Recalls {
    pub fn tokens(&mut self) -> usize {
        self.0.retain(|(recall, _)| recall.strong_count() > 0);
        self.0.iter().map(|(_, tokens)| tokens).sum()
    }

    pub fn is_filled(&self, recall: &Arc<Recall>) -> bool {
        self.0.iter().any(|(filled, _)| filled.as_ptr() == Arc::as_ptr(recall))
    }

    pub fn fill<C: Cache>(&mut self, recall: &Arc<Recall>, mut kept: Kept<C>) {
        kept.cache.truncate(kept.tokens.len());
        kept.tokens.truncate(kept.cache.length());
        self.forget(recall);
        self.0.push((Arc::downgrade(recall), kept.own_tokens()));
        recall.replace(Some(Box::new(kept)));
    }

    /// As much of `recall` as `prompt` starts with, on shared pages. The last token is left to give logits.
    pub fn share<C: Cache>(&mut self, recall: &Arc<Recall>, prompt: &[u32]) -> Option<(C, Option<(Lease, usize)>)> {
        let Some(kept) = recall.replace(None).and_then(|kept| kept.downcast::<Kept<C>>().ok()) else {
            self.forget(recall);
            return None;
        };
        let common = common_length(&kept.tokens, prompt);
        let (mut cache, lease) = (kept.cache.clone(), kept.lease.clone());
        cache.truncate(common.min(prompt.len() - 1));
        recall.replace(Some(kept));
        Some((cache, lease))
    }

    fn forget(&mut self, recall: &Arc<Recall>) {
        self.0.retain(|(filled, _)| filled.as_ptr() != Arc::as_ptr(recall));
    }

    /// Frees the oldest, if there is one. Its caller's next prompt is then read again.
    pub fn evict(&mut self) -> bool {
        if self.0.is_empty() {
            return false;
        }
        if let Some(recall) = self.0.remove(0).0.upgrade() {
            recall.replace(None);
        }
        true
    }
}
