//! The keys and values of prompt prefixes that requests repeat.

use std::sync::Arc;

use crate::local::decoder::Cache;

const MOST_PREFIXES: usize = 16;
/// Where a prompt departs from a cached one, it shares only whole blocks of this many tokens. Otherwise the time of an
/// answer would let one caller work out another's prompt, a token at a time.
const BLOCK: usize = 32;

/// Least recently used first.
pub struct Prefixes<C>(Vec<Prefix<C>>);

struct Prefix<C> {
    tokens: Lease,
    cache: C,
}

/// Keeps a prefix in the cache, and so in the memory budget, while a sequence shares it.
pub type Lease = Arc<[u32]>;

/// How many leading tokens two sequences have in common.
pub fn common_length(one: &[u32], other: &[u32]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}

/// How many leading tokens of `prompt` may come from the cache of `kept`, which may be another caller's.
pub fn reusable_length(kept: &[u32], prompt: &[u32]) -> usize {
    let common = common_length(kept, prompt);
    let departs = common < kept.len().min(prompt.len());
    if departs { common / BLOCK * BLOCK } else { common }
}

impl<C: Cache> Prefixes<C> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn tokens(&self) -> usize {
        self.0.iter().map(|prefix| prefix.tokens.len()).sum()
    }

    /// The longest cached start of `tokens`.
    pub fn find(&mut self, tokens: &[u32]) -> Option<(C, Lease)> {
        let usable = |prefix: &Prefix<C>| reusable_length(&prefix.tokens, tokens);
        let (length, index) = self.0.iter().map(usable).zip(0..).max().filter(|&(length, _)| length > 0)?;
        self.0[index..].rotate_left(1);
        let prefix = self.0.last()?;
        let mut cache = prefix.cache.clone();
        cache.truncate(length);
        Some((cache, prefix.tokens.clone()))
    }

    /// Keeps the start of `cache`, which holds at least `tokens`.
    pub fn insert(&mut self, tokens: &[u32], cache: &C) -> Lease {
        while self.0.len() >= MOST_PREFIXES && self.evict() {}
        let (tokens, mut cache) = (Lease::from(tokens), cache.clone());
        cache.truncate(tokens.len());
        self.0.push(Prefix { tokens: tokens.clone(), cache });
        tokens
    }

    /// Drops the least recently used prefix that no sequence shares, if there is one.
    pub fn evict(&mut self) -> bool {
        let unused = self.0.iter().position(|prefix| Arc::strong_count(&prefix.tokens) == 1);
        unused.map(|index| self.0.remove(index)).is_some()
    }
}
