//! The tokens that are all digits. Most numbers take them all, which spares a step for each.

use std::ops::RangeInclusive;

use super::bitmask::{self, TokenSet};
use super::trie::{NodeId, Tries};

pub(super) struct Digits {
    pub tokens: TokenSet,
    /// Those and the short tokens of whitespace, as a mask to start from.
    pub with_spaces: Vec<u32>,
    /// The first digits whose tokens are all here. Another may start a token that goes on past the number.
    pub initials: u128,
    /// The most digits in a token.
    pub longest: u16,
}

impl Digits {
    /// Those below `root` that start with one of `first`.
    pub fn new(tries: &Tries, root: NodeId, first: RangeInclusive<u8>, short_spaces: &[u32]) -> Self {
        let (mut tokens, mut initials, mut longest) = (vec![0; short_spaces.len()], 0, 0);
        for child in first.filter_map(|digit| tries.child(root, digit)) {
            let node = tries.node(child);
            if node.has_only_digits_below() {
                tries.all_ids(child).iter().for_each(|&token| bitmask::set(&mut tokens, token));
                initials |= 1 << node.byte;
                longest = longest.max(node.height + 1);
            }
        }
        let mut with_spaces = tokens.clone();
        bitmask::add(&mut with_spaces, short_spaces);
        Self { tokens: TokenSet::new(tokens), with_spaces, initials, longest }
    }
}
