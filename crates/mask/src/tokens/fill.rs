//! Computes a mask. It starts from the largest part that is known already, and walks only what that leaves open.

use smallvec::{SmallVec, smallvec};

use super::bitmask::{self, Mask};
use super::shared::Recipe;
use super::split::Split;
use super::tails;
use super::trie::NodeId;
use super::vocabulary::{SHORT_SPACE, Vocabulary};
use super::walk::{Walk, digits_taken, is_roomy_gap};
use crate::bits::ByteSet;
use crate::machine::{Head, MAX_GAP, Machine, Text, Thread, Threads, Whitespace};
use crate::program::Tails;

const QUOTE: u128 = 1 << b'"';

/// What one mask leaves for the next step. A clone starts without it.
#[derive(Default)]
pub(crate) struct Scratch {
    /// Memory for the next mask.
    pub spare: Option<Mask>,
    /// The threads after an opening quote, if the mask needed them. They know what may follow their string.
    pub opened: Threads,
}

impl Clone for Scratch {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// The mask after `threads`.
pub(crate) fn fill_mask(machine: Machine, vocabulary: &Vocabulary, threads: &[Thread], scratch: &mut Scratch) -> Mask {
    let (tables, filler) = (&*vocabulary.tables, Filler { machine, vocabulary, threads });
    scratch.opened.clear();
    // All threads have read the same text, so the first one tells where in it they are.
    match threads.first() {
        Some(Thread { head: Head::Text(_) | Head::Choice(_), .. }) => filler.in_string(&mut scratch.spare),
        Some(first) if is_roomy_gap(machine, first, tables.longest_lead) => filler.in_gap(first.gap, scratch),
        _ => filler.elsewhere(&mut scratch.spare),
    }
}

/// A reading of the string that takes any text.
struct FreeString<'a> {
    thread: &'a Thread,
    split: &'a Split,
    tails: &'a [u32],
    /// False if the text so far is taken, so that it must grow before it closes.
    may_close: bool,
    /// A tail that reaches further depends on the text.
    safe_reach: u8,
}

/// A shared mask, and the readings of the string that may allow more.
struct Base<'a> {
    mask: &'a Mask,
    others: SmallVec<[&'a Thread; 4]>,
}

#[derive(Clone, Copy)]
struct Filler<'a> {
    machine: Machine<'a>,
    vocabulary: &'a Vocabulary,
    threads: &'a [Thread],
}

impl<'a> Filler<'a> {
    /// A copy of `base`, with what `add` finds.
    fn build(self, base: Option<&[u32]>, spare: &mut Option<Mask>, add: impl FnOnce(&mut Walk)) -> Mask {
        let tables = &*self.vocabulary.tables;
        Mask::build(tables.words, base, spare.take(), |words| {
            add(&mut Walk::new(self.machine, self.vocabulary, words));
            if Machine::is_complete(self.threads) {
                tables.end_of_text.iter().for_each(|&token| bitmask::set(words, token));
            }
        })
    }

    fn in_string(self, spare: &mut Option<Mask>) -> Mask {
        let rest = self.vocabulary.tables.slices.rest;
        if let Some(Base { mask, others }) = self.shared_base(self.threads, rest, 0) {
            if others.is_empty() {
                return mask.clone();
            }
            return self.build(Some(mask.words()), spare, |walk| {
                others.iter().for_each(|thread| walk.all_tokens_but_closers(thread));
            });
        }
        // The largest part is the inside of the string that refuses least.
        let strings = self.threads.iter().filter_map(|thread| match &thread.head {
            Head::Text(text) if text.cursor.is_between_chars() => Some((thread, text)),
            _ => None,
        });
        let margin = |text: &Text| text.language.margin(text.cursor.state);
        let Some((widest, text)) = strings.max_by(|a, b| margin(a.1).cmp(&margin(b.1))) else {
            return self.elsewhere(spare);
        };
        let split = self.vocabulary.split(rest, &text.language, text.cursor);
        self.build(split.inside.dense(), spare, |walk| {
            if split.inside.dense().is_none() {
                split.inside.add_to(walk.found);
            }
            walk.closers(widest, text, &split);
            let others = self.threads.iter().filter(|&thread| !std::ptr::eq(widest, thread));
            others.for_each(|thread| walk.all_tokens(thread));
        })
    }

    /// After `gap` bytes of whitespace, where a token's leading whitespace makes no difference.
    fn in_gap(self, gap: u8, scratch: &mut Scratch) -> Mask {
        let (machine, tables) = (self.machine, &*self.vocabulary.tables);
        let candidates = self.threads.iter().fold(0, |all, thread| all | machine.candidates(thread));
        let Scratch { spare, opened } = scratch;
        let quote = match tables.tries.child(tables.trimmed, b'"') {
            Some(quote) if candidates & QUOTE != 0 => quote,
            _ => return self.elsewhere(spare),
        };
        machine.step_all(self.threads, b'"', opened);
        let room = usize::from(MAX_GAP - gap);
        let spaces = tables.spaces.partition_point(|space| space.1 <= room);
        let (base, spaces, others) = match self.shared_base(opened, quote, spaces) {
            Some(Base { mask, others }) if others.is_empty() && candidates == QUOTE => return mask.clone(),
            Some(Base { mask, others }) => (Some(mask.words()), room, others),
            None if room >= SHORT_SPACE => (Some(&tables.short_spaces[..]), SHORT_SPACE, opened.iter().collect()),
            None => (None, 0, opened.iter().collect()),
        };
        self.build(base, spare, |walk| {
            walk.spaces = spaces;
            others.iter().for_each(|thread| walk.visit(quote, thread));
            self.threads.iter().for_each(|thread| walk.roomy_gap(thread, machine.candidates(thread) & !QUOTE));
        })
    }

    /// The largest parts here are whitespace and digits, where they are allowed.
    fn elsewhere(self, spare: &mut Option<Mask>) -> Mask {
        let (machine, tables) = (self.machine, &*self.vocabulary.tables);
        let takes_spaces = |thread: &&Thread| match &thread.head {
            Head::Number { range, prefix } => {
                machine.whitespace == Whitespace::Flexible && prefix.value(range).is_some()
            }
            _ => is_roomy_gap(machine, thread, SHORT_SPACE.max(tables.longest_lead)),
        };
        let add_all = |walk: &mut Walk| self.threads.iter().for_each(|thread| walk.all_tokens(thread));
        let Some(first) = self.threads.first().filter(takes_spaces) else { return self.build(None, spare, add_all) };
        let digits = digits_taken(machine, tables, first);
        self.build(Some(digits.map_or(&tables.short_spaces, |digits| &digits.with_spaces)), spare, |walk| {
            (walk.spaces, walk.digits) = (SHORT_SPACE, digits.map_or(0, |digits| digits.initials));
            add_all(walk);
        })
    }

    /// The shared mask for the readings of a string, if one is free or can end here. `root` and `spaces` are those of
    /// its [`Recipe`].
    fn shared_base(self, threads: &'a [Thread], root: NodeId, spaces: usize) -> Option<Base<'a>> {
        let (machine, vocabulary, tables) = (self.machine, self.vocabulary, &*self.vocabulary.tables);
        let free = self.free_string(threads, root);
        let mut tails_now: Tails = match &free {
            Some(free) if free.may_close => Tails::from_slice(free.tails),
            _ => smallvec![0; tables.tail_words()],
        };
        let (mut others, mut can_end) = (SmallVec::new(), false);
        for thread in threads {
            let Head::Choice(choice) = &thread.head else {
                if free.as_ref().is_none_or(|free| !std::ptr::eq(free.thread, thread)) {
                    others.push(thread);
                }
                continue;
            };
            if let Some(index) = choice.spelled() {
                let add = &mut |next| tails::add_after(machine, vocabulary, &next, &mut tails_now);
                machine.finish(&thread.below, choice.value(index), add);
                can_end = true;
            }
            // A free string takes each token that stays within a spelling, so only one that ends it can add anything.
            let initials = free.as_ref().map_or(ByteSet::ALL, |free| free.split.initials);
            if choice.literals.may_end_later(choice.span, initials) {
                others.push(thread);
            }
        }
        if free.is_none() && !can_end {
            return None;
        }
        let tails_later = free.as_ref().map_or(&[][..], |free| free.tails);
        let recipe = Recipe { root, spaces, tails_now: &tails_now, tails_later };
        let shared = tables.shared_masks.get(tables, recipe, free.as_ref().map(|free| free.split))?;
        free.is_none_or(|free| shared.reach <= free.safe_reach).then_some(Base { mask: &shared.mask, others })
    }

    /// The first free string among `threads`, unless its text matters in more ways than that it is taken as it stands.
    fn free_string(self, threads: &'a [Thread], root: NodeId) -> Option<FreeString<'a>> {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let (thread, text, split) = threads.iter().find_map(|thread| {
            let Head::Text(text) = &thread.head else { return None };
            Some((thread, text, &**vocabulary.tables.free_split(root, &text.language, text.cursor)?))
        })?;
        let (mut may_close, mut safe_reach) = (true, u8::MAX);
        if let Some(kept) = &text.kept {
            let [parent] = thread.waiting() else { return None };
            let mut bars_later_exit = false;
            machine.taken_endings(parent, kept, split.initials, |ending| match ending {
                [] => may_close = false,
                _ => bars_later_exit |= !split.exits_by(ending).is_empty(),
            });
            safe_reach = machine.safe_reach(parent);
            if safe_reach == 0 || bars_later_exit {
                return None;
            }
        }
        let tails = thread.below.as_ref()?.sequels.get_or_init(|| tails::after_text(machine, vocabulary, thread, text));
        Some(FreeString { thread, split, tails, may_close, safe_reach })
    }
}
