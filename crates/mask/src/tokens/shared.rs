//! Whole masks that all schemas share. Most steps are in or before a string without constraints, or at the end of a
//! key. Only what may follow the string tells their masks apart, so a few hundred serve, and need not even be copied.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use rustc_hash::FxBuildHasher;

use super::bitmask::{self, Mask};
use super::split::Split;
use super::trie::NodeId;
use super::vocabulary::Tables;

/// The most masks that are kept. None is evicted, so that reading needs no lock.
const SLOTS: usize = 512;
/// A mask that finds so many slots taken is computed anew each time.
const SLOTS_TRIED: usize = 16;

/// All that decides a shared mask.
#[derive(Clone, Copy, Hash)]
pub(super) struct Recipe<'a> {
    /// The trie node below which tokens are inside the string.
    pub root: NodeId,
    /// How many of the tokens of whitespace fit before the string, if it has yet to open.
    pub spaces: usize,
    /// The tails that may follow if the string closes at once.
    pub tails_now: &'a [u32],
    /// Those that may follow more text. Empty unless the string is free.
    pub tails_later: &'a [u32],
}

pub(super) struct SharedMask {
    root: NodeId,
    spaces: usize,
    tails_now: Box<[u32]>,
    tails_later: Box<[u32]>,
    pub mask: Mask,
    /// The greatest reach among `tails_later`.
    pub reach: u8,
}

pub(super) struct SharedMasks {
    slots: Box<[OnceLock<SharedMask>]>,
}

impl SharedMasks {
    pub fn new() -> Self {
        Self { slots: (0..SLOTS).map(|_| OnceLock::new()).collect() }
    }

    /// `free` is the split below the recipe's root, if the string is free.
    pub fn get(&self, tables: &Tables, recipe: Recipe, free: Option<&Split>) -> Option<&SharedMask> {
        let first = FxBuildHasher.hash_one(recipe) as usize % SLOTS;
        (first..first + SLOTS_TRIED)
            .map(|slot| self.slots[slot % SLOTS].get_or_init(|| SharedMask::new(tables, recipe, free)))
            .find(|known| known.follows(recipe))
    }
}

impl SharedMask {
    fn new(tables: &Tables, recipe: Recipe, free: Option<&Split>) -> Self {
        let Recipe { root, spaces, tails_now, tails_later } = recipe;
        let mask = Mask::build(tables.words, None, None, |words| {
            tables.tries.own_ids(root).iter().for_each(|&token| bitmask::set(words, token));
            tables.spaces[..spaces].iter().for_each(|space| bitmask::set(words, space.0));
            if let Some(quote) = tables.tries.child(root, b'"') {
                add_closers(tables, quote, tables.tails, tails_now, words);
            }
            if let Some(split) = free {
                split.inside.add_to(words);
                for exit in split.exits.iter().filter(|exit| !exit.text.is_empty()) {
                    add_closers(tables, exit.node, tables.tails, tails_later, words);
                }
            }
        });
        let reach = bitmask::members(tails_later).map(|tail| tables.tail_reach[tail as usize]).max().unwrap_or(0);
        Self { root, spaces, tails_now: tails_now.into(), tails_later: tails_later.into(), mask, reach }
    }

    fn follows(&self, recipe: Recipe) -> bool {
        // A few words are compared sooner in a loop than by a call.
        (self.root, self.spaces) == (recipe.root, recipe.spaces)
            && self.tails_now.iter().eq(recipe.tails_now)
            && self.tails_later.iter().eq(recipe.tails_later)
    }
}

/// Adds the tokens at or below `node` whose tails are among `tails`. `tail` is the same place in the trie of tails.
fn add_closers(tables: &Tables, node: NodeId, tail: NodeId, tails: &[u32], words: &mut [u32]) {
    let tries = &tables.tries;
    if tries.own_ids(tail).iter().any(|&id| bitmask::get(tails, id)) {
        tries.own_ids(node).iter().for_each(|&token| bitmask::set(words, token));
    }
    for child in tries.children(node) {
        if let Some(tail) = tries.child(tail, tries.node(child).byte) {
            add_closers(tables, child, tail, tails, words);
        }
    }
}
