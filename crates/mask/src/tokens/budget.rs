//! Closing the text inside a token budget.
//!
//! The matcher always holds a plan: tokens that finish the text in time. A token stays in the mask only if there is
//! such a plan after it too.

use std::sync::Arc;

use super::bitmask::{self, Mask};
use super::fill::{Scratch, fill_mask};
use super::vocabulary::Vocabulary;
use crate::machine::{Head, Machine, Thread};

/// Only so many readings of the text are tried for a way to close it.
const THREADS_TRIED: usize = 4;

/// Tokens that finish the text.
pub(crate) type Plan = Arc<[u32]>;

#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    pub machine: Machine<'a>,
    pub vocabulary: &'a Vocabulary,
}

impl Budget<'_> {
    /// The most bytes that one token can add to the closing, given the program's steepest steps.
    pub fn steepest_token(self, (container, other): (u64, u64)) -> usize {
        let openings = self.vocabulary.tables.most_openings as u64;
        // Costs are of compact text; spaces and escapes add to them.
        usize::try_from(container.saturating_mul(openings + 1).saturating_mul(2).saturating_add(other))
            .unwrap_or(usize::MAX)
    }

    /// A short closing, unless it cannot fit in `tokens`.
    pub fn closing(self, threads: &[Thread], tokens: usize) -> Option<Vec<u8>> {
        let tables = &*self.vocabulary.tables;
        let limit = tokens.saturating_mul(tables.tries.node(tables.all).height.into()).min(1 << 22);
        let mut likely: Vec<&Thread> = threads.iter().collect();
        if likely.len() > THREADS_TRIED {
            likely.sort_by_cached_key(|thread| self.machine.estimate(thread));
        }
        likely
            .into_iter()
            .take(THREADS_TRIED)
            .filter_map(|thread| self.machine.closing(thread, limit))
            .min_by_key(Vec::len)
    }

    /// The fewest tokens that spell `bytes`.
    pub fn spell(self, bytes: &[u8]) -> Option<Plan> {
        let tables = &*self.vocabulary.tables;
        // For each start: the count of tokens from there, the first of them, and where that ends.
        let mut best = vec![None; bytes.len() + 1];
        best[bytes.len()] = Some((0, 0, 0));
        for start in (0..bytes.len()).rev() {
            let path = bytes[start..].iter().scan(tables.all, |node, &byte| {
                *node = tables.tries.child(*node, byte)?;
                Some(*node)
            });
            let options = path.zip(start + 1..).filter_map(|(node, end)| {
                let (count, ..): (usize, u32, usize) = best[end]?;
                Some((count + 1, *tables.tries.own_ids(node).first()?, end))
            });
            best[start] = options.min_by_key(|&(count, _, end)| (count, std::cmp::Reverse(end)));
        }
        let steps = std::iter::successors(Some(best[0]?), |&(_, _, end)| best[end]);
        Some(steps.take_while(|step| step.0 > 0).map(|step| step.1).collect())
    }

    pub fn plan(self, threads: &[Thread], tokens: usize) -> Option<Plan> {
        self.spell(&self.closing(threads, tokens)?)
    }

    /// The tokens needed to close, or an upper bound on them that is within `tokens`.
    pub fn needed(self, threads: &[Thread], tokens: usize) -> usize {
        match self.closing(threads, tokens) {
            Some(bytes) if bytes.len() <= tokens / 2 => bytes.len(),
            Some(bytes) => self.spell(&bytes).map_or(usize::MAX, |plan| plan.len()),
            None => usize::MAX,
        }
    }

    /// The part of `mask` after which `left` tokens suffice to close, and the most that any of it needs.
    pub fn narrow(self, threads: &[Thread], mask: &Mask, left: usize) -> (Mask, usize) {
        let (vocabulary, tables) = (self.vocabulary, &*self.vocabulary.tables);
        let (mut kept, mut decided, mut most) = (Mask::empty(tables.words), vec![0; tables.words], 0);
        let words = kept.words_mut();
        // The tokens that stay inside a string are too many to try, and stand or fall together.
        for thread in threads {
            let Head::Text(text) = &thread.head else { continue };
            let node = if text.cursor.is_between_chars() { tables.slices.rest } else { tables.all };
            let split = vocabulary.split(node, &text.language, text.cursor);
            split.inside.add_to(&mut decided);
            let ending = text.language.closing_bytes().1 as usize;
            let needed = self.needed(std::slice::from_ref(thread), left).saturating_add(ending);
            if needed <= left {
                split.inside.add_to(words);
                most = most.max(needed);
            }
        }
        let others: Vec<Thread> =
            threads.iter().filter(|thread| !matches!(thread.head, Head::Text(_))).cloned().collect();
        let of_others = fill_mask(self.machine, vocabulary, &others, &mut Scratch::default());
        for (((word, all), other), kept) in decided.iter_mut().zip(mask.words()).zip(of_others.words()).zip(&*words) {
            *word = (all & !*word | other) & !kept;
        }
        let mut known = Vec::new();
        for token in bitmask::members(&decided) {
            let needed = vocabulary.token(token).map_or(0, |bytes| {
                let mut after = self.machine.feed(threads, bytes);
                after.iter_mut().for_each(|thread| thread.gap = thread.gap.min(1));
                if let Some((_, needed)) = known.iter().rev().take(16).find(|(threads, _)| *threads == after) {
                    return *needed;
                }
                let needed = self.needed(&after, left);
                known.push((after, needed));
                needed
            });
            if needed <= left {
                bitmask::set(words, token);
                most = most.max(needed);
            }
        }
        (kept, most)
    }

    /// Adds the plan's first token to `mask`.
    pub fn allow_plan(mask: &mut Mask, plan: &[u32]) {
        if let Some(&first) = plan.first().filter(|&&first| !mask.allows(first)) {
            bitmask::set(mask.words_mut(), first);
        }
    }

    /// Only the end of text, if that is allowed.
    pub fn exhausted(self, threads: &[Thread]) -> Mask {
        let tables = &*self.vocabulary.tables;
        let mut mask = Mask::empty(tables.words);
        if Machine::is_complete(threads) {
            tables.end_of_text.iter().for_each(|&token| bitmask::set(mask.words_mut(), token));
        }
        mask
    }
}
