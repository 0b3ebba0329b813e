//! The loop that byte-pair encoding and SentencePiece share: join the best neighbours until none are left.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A stretch of the text, and its token if it has one.
#[derive(Clone, Copy)]
pub(super) struct Symbol {
    pub start: usize,
    pub end: usize,
    pub token: Option<u32>,
}

/// What two neighbours become. Lower ranks merge first, and among equals the leftmost.
#[derive(Clone, Copy)]
pub(super) struct Merge {
    pub rank: u32,
    pub token: u32,
}

/// Merges `symbols` in place, in O(n log n).
pub(super) fn merge(symbols: &mut Vec<Symbol>, lookup: impl Fn(Symbol, Symbol) -> Option<Merge>) {
    let count = symbols.len();
    if count < 2 {
        return;
    }
    // A linked list over the symbols. One that was merged into its left neighbour is empty.
    let mut links: Vec<(usize, usize)> = (0..count).map(|at| (at.wrapping_sub(1), at + 1)).collect();
    let candidate = |symbols: &[Symbol], left: usize, right: usize| {
        let merge = lookup(*symbols.get(left)?, *symbols.get(right)?)?;
        Some(Reverse((merge.rank, left, symbols[right].end, merge.token)))
    };
    let mut queue: BinaryHeap<_> = (1..count).filter_map(|right| candidate(symbols, right - 1, right)).collect();
    while let Some(Reverse((_, left, end, token))) = queue.pop() {
        let (before, right) = links[left];
        let is_stale = symbols[left].start == symbols[left].end || symbols.get(right).is_none_or(|r| r.end != end);
        if is_stale {
            continue;
        }
        let after = links[right].1;
        symbols[left] = Symbol { end, token: Some(token), ..symbols[left] };
        symbols[right].start = end;
        links[left].1 = after;
        if let Some(link) = links.get_mut(after) {
            link.0 = left;
        }
        queue.extend(candidate(symbols, before, left));
        queue.extend(candidate(symbols, left, after));
    }
    symbols.retain(|symbol| symbol.start < symbol.end);
}
