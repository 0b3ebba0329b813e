//! The keys and values of the last requests, for a later one that starts as one of them did: a chat's next turn, or a
//! second reading of a document.

use std::collections::VecDeque;

use super::prefixes::reusable_length;
use super::recall::Kept;
use crate::local::decoder::Cache;

/// As many as a batch has by default, so that each of its documents finds its own first reading.
const MOST_RECENT: usize = 8;

/// Oldest first. They live in what is left of the memory budget, so no request ever waits for them.
pub struct Recent<C>(VecDeque<Kept<C>>);

impl<C: Cache> Recent<C> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// The longest start of `tokens` that one of them holds, on shared pages.
    pub fn find(&self, tokens: &[u32]) -> Option<C> {
        let lengths = self.0.iter().map(|kept| (reusable_length(&kept.tokens, tokens), kept));
        let (length, kept) = lengths.max_by_key(|(length, _)| *length)?;
        let mut cache = kept.cache.clone();
        cache.truncate(length);
        Some(cache)
    }

    /// Keeps a prompt and its answer, in place of those that it continues.
    pub fn insert(&mut self, kept: Kept<C>) {
        self.0.retain(|earlier| !kept.tokens.starts_with(&earlier.tokens));
        if self.0.len() == MOST_RECENT {
            self.0.pop_front();
        }
        self.0.push_back(kept);
    }

    /// Drops the oldest, and with it its hold on a prefix. False if there is none.
    pub fn evict(&mut self) -> bool {
        self.0.pop_front().is_some()
    }

    /// Drops the oldest until the rest hold at most `room` tokens.
    pub fn shrink(&mut self, room: usize) {
        while self.0.iter().map(Kept::own_tokens).sum::<usize>() > room {
            self.evict();
        }
    }
}
