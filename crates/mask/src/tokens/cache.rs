//! The bounded cache of splits.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::split::Split;
use super::trie::NodeId;
use crate::text::Outlook;

pub(super) type Key = (NodeId, Outlook);

/// An entry's slots in the table and the queue, their slack, and the allocator's headers.
const ENTRY_OVERHEAD: usize = 384;

#[derive(Default)]
struct Entries {
    /// Each with whether it was used since it last came up for eviction.
    splits: FxHashMap<Key, (Arc<Split>, AtomicBool)>,
    queue: VecDeque<Key>,
    bytes: usize,
}

/// Evicts by second chance: a hit needs no exclusive lock, and no one mask pays for freeing much.
pub(super) struct Cache {
    entries: RwLock<Entries>,
    limit: usize,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { entries: RwLock::default(), limit }
    }

    pub fn bytes(&self) -> usize {
        self.entries.read().unwrap_or_else(PoisonError::into_inner).bytes
    }

    pub fn get_or_make(&self, key: Key, make: impl FnOnce() -> Split) -> Arc<Split> {
        if let Some((split, is_used)) = self.entries.read().unwrap_or_else(PoisonError::into_inner).splits.get(&key) {
            is_used.store(true, Ordering::Relaxed);
            return split.clone();
        }
        let split = Arc::new(make());
        let bytes = split.bytes() + ENTRY_OVERHEAD;
        let entries = &mut *self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if bytes > self.limit || entries.splits.contains_key(&key) {
            return split;
        }
        while entries.bytes + bytes > self.limit
            && let Some(oldest) = entries.queue.pop_front()
        {
            if entries.splits[&oldest].1.swap(false, Ordering::Relaxed) {
                entries.queue.push_back(oldest);
            } else if let Some((evicted, _)) = entries.splits.remove(&oldest) {
                entries.bytes -= evicted.bytes() + ENTRY_OVERHEAD;
            }
        }
        entries.splits.insert(key, (split.clone(), AtomicBool::new(false)));
        entries.queue.push_back(key);
        entries.bytes += bytes;
        split
    }
}
