//! The bounded cache of splits.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::split::Split;
use super::trie::NodeId;
use crate::mask::text::Outlook;

pub(super) type Key = (NodeId, Outlook);

/// A table's slot, its slack and the allocator's headers.
const ENTRY_OVERHEAD: usize = 256;

#[derive(Default)]
struct Generation {
    splits: FxHashMap<Key, Arc<Split>>,
    bytes: usize,
}

/// Two generations of half the limit each. When the young one fills, the old one is dropped; a hit in the old one
/// moves the entry on. That keeps what is in use, and a hit in the young one needs no write.
pub(super) struct Cache {
    generations: RwLock<[Generation; 2]>,
    limit: usize,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { generations: RwLock::default(), limit }
    }

    pub fn bytes(&self) -> usize {
        self.generations.read().unwrap_or_else(PoisonError::into_inner).iter().map(|generation| generation.bytes).sum()
    }

    pub fn get_or_make(&self, key: Key, make: impl FnOnce() -> Split) -> Arc<Split> {
        let aged = {
            let [young, old] = &*self.generations.read().unwrap_or_else(PoisonError::into_inner);
            if let Some(split) = young.splits.get(&key) {
                return split.clone();
            }
            old.splits.get(&key).cloned()
        };
        let split = aged.unwrap_or_else(|| Arc::new(make()));
        let bytes = split.bytes() + ENTRY_OVERHEAD;
        if bytes <= self.limit / 2 {
            let mut generations = self.generations.write().unwrap_or_else(PoisonError::into_inner);
            let [young, old] = &mut *generations;
            let dropped = (young.bytes + bytes > self.limit / 2).then(|| std::mem::replace(old, std::mem::take(young)));
            if young.splits.insert(key, split.clone()).is_none() {
                young.bytes += bytes;
            }
            // Other threads need not wait while the memory is freed.
            drop(generations);
            drop(dropped);
        }
        split
    }
}
