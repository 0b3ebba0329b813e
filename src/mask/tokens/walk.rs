//! Computes a mask. What stays inside a string comes from the cache; the little that crosses the end of a lexeme is
//! walked against the live stack.

use smallvec::SmallVec;

use super::bitmask::{self, Mask};
use super::split::Split;
use super::trie::{NodeId, Tries};
use super::vocabulary::Vocabulary;
use crate::mask::algebra::WORDS;
use crate::mask::machine::{Bits, Choice, Head, MAX_GAP, Machine, Scalar, Text, Thread, Whitespace};
use crate::mask::number::{Prefix, Range};
use crate::mask::text::Span;

/// Below so few ids, stepping is quicker than asking the cache.
const SMALL_SUBTREE: usize = 3;

/// The mask after `threads`, in the memory of `spare` if possible.
pub(crate) fn fill_mask(machine: Machine, vocabulary: &Vocabulary, threads: &[Thread], spare: Option<Mask>) -> Mask {
    let tables = &*vocabulary.tables;
    let mut mask = Mask::empty(tables.words, spare);
    let mut walk = Walk::new(machine, vocabulary, mask.words_mut());
    threads.iter().for_each(|thread| walk.all_tokens(thread));
    if Machine::is_complete(threads) {
        tables.end_of_text.iter().for_each(|&token| bitmask::set(walk.found, token));
    }
    mask
}

struct Walk<'a> {
    machine: Machine<'a>,
    vocabulary: &'a Vocabulary,
    tries: &'a Tries,
    /// The ids that some thread has survived.
    found: &'a mut [u32],
    has_spaces: bool,
}

impl<'a> Walk<'a> {
    fn new(machine: Machine<'a>, vocabulary: &'a Vocabulary, found: &'a mut [u32]) -> Self {
        Self { machine, vocabulary, tries: &vocabulary.tables.tries, found, has_spaces: false }
    }

    fn all_tokens(&mut self, thread: &Thread) {
        let (machine, tables) = (self.machine, &*self.vocabulary.tables);
        let room = usize::from(MAX_GAP - thread.gap);
        match &thread.head {
            Head::Text(text) if text.cursor.is_between_chars() => self.whole_string(thread, text),
            Head::Text(_) | Head::Choice(_) | Head::Word { .. } => self.below(tables.all, thread),
            Head::Number { range, prefix } => {
                for child in Prefix::BYTES.iter().filter_map(|&byte| tables.tries.child(tables.all, byte)) {
                    self.number_child(child, thread, range, *prefix);
                }
                if let Some(value) = prefix.value(range) {
                    machine.finish(&thread.below, Scalar::Number(value), &mut |next| self.all_tokens(&next));
                }
            }
            _ if machine.whitespace == Whitespace::Flexible && room >= tables.longest_lead => {
                // All threads are in the same gap, so once is enough.
                if !std::mem::replace(&mut self.has_spaces, true) {
                    let fitting = tables.spaces.iter().take_while(|space| space.1 <= room);
                    fitting.for_each(|space| bitmask::set(self.found, space.0));
                }
                self.below(tables.trimmed, thread);
            }
            _ => self.below(tables.all, thread),
        }
    }

    #[inline]
    fn mark(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| bitmask::set(self.found, id));
    }

    /// `thread` has survived the bytes that lead to `node`.
    #[inline]
    fn visit(&mut self, node: NodeId, thread: &Thread) {
        self.mark(self.tries.own_ids(node));
        if self.tries.node(node).height > 0 {
            self.below(node, thread);
        }
    }

    fn below(&mut self, node: NodeId, thread: &Thread) {
        match &thread.head {
            Head::Text(text) if self.tries.all_ids(node).len() > SMALL_SUBTREE => self.string_below(node, thread, text),
            Head::Choice(choice) => self.choice_below(node, thread, choice, choice.span),
            Head::Number { range, prefix } => self.number_below(node, thread, range, *prefix),
            Head::Word { word, read } => {
                if let Some(child) = self.tries.child(node, WORDS[usize::from(*word)][usize::from(*read)]) {
                    self.step(child, thread);
                }
            }
            _ => self.tries.children(node).for_each(|child| self.step(child, thread)),
        }
    }

    #[inline]
    fn step(&mut self, child: NodeId, thread: &Thread) {
        self.machine.step(thread, self.tries.node(child).byte, &mut |next| self.visit(child, &next));
    }

    fn choice_below(&mut self, node: NodeId, thread: &Thread, choice: &Choice, span: Span) {
        for (byte, span) in choice.literals.children(span) {
            let Some(child) = self.tries.child(node, byte) else { continue };
            if byte == b'"' {
                self.machine.choose(choice, span, &thread.below, &mut |next| self.visit(child, &next));
            } else if choice.is_live(span) {
                self.mark(self.tries.own_ids(child));
                if self.tries.node(child).height > 0 {
                    self.choice_below(child, thread, choice, span);
                }
            }
        }
    }

    fn number_below(&mut self, node: NodeId, thread: &Thread, range: &Range, prefix: Prefix) {
        let summary = self.tries.node(node);
        if summary.only_digits_below && prefix.takes_all_digits(range, summary.height) {
            self.mark(self.tries.all_ids(node));
        } else if !(summary.only_digits_below && prefix.takes_no_digit(range)) {
            self.tries.children(node).for_each(|child| self.number_child(child, thread, range, prefix));
        }
    }

    /// `prefix` stands in for the one in `thread`, which spares a clone for each digit.
    fn number_child(&mut self, child: NodeId, thread: &Thread, range: &Range, prefix: Prefix) {
        let (machine, byte) = (self.machine, self.tries.node(child).byte);
        if let Some(next) = prefix.step(range, byte) {
            self.mark(self.tries.own_ids(child));
            if self.tries.node(child).height > 0 {
                self.number_below(child, thread, range, next);
            }
        } else if Machine::ends_number(byte)
            && let Some(value) = prefix.value(range)
        {
            machine.finish(&thread.below, Scalar::Number(value), &mut |next| self.step(child, &next));
        }
    }

    /// The exits at which the string would repeat one that `parent` has had or has declared.
    fn repeating_exits(&self, split: &Split, parent: &Thread, kept: &[u8]) -> Bits {
        let mut exits = Bits::default();
        self.machine.taken_endings(parent, kept, |ending| split.exits_by(ending).for_each(|exit| exits.set(exit)));
        exits
    }

    fn string_below(&mut self, node: NodeId, thread: &Thread, text: &Text) {
        let (machine, split) = (self.machine, self.vocabulary.split(node, &text.language, text.cursor));
        split.add_inside(self.found);
        if split.exits.is_empty() {
            return;
        }
        let Some(kept) = &text.kept else {
            let visit_all = &mut |next| split.exits.iter().for_each(|exit| self.visit(exit.node, &next));
            return machine.finish(&thread.below, Scalar::UNSEEN_TEXT, visit_all);
        };
        for parent in thread.waiting() {
            let repeating = self.repeating_exits(&split, parent, kept);
            machine.resume(parent, Scalar::UNSEEN_TEXT, &mut |next| {
                for (_, exit) in split.exits.iter().enumerate().filter(|(index, _)| !repeating.get(*index)) {
                    // Only past a comma can it matter which string this was.
                    if self.tries.node(exit.node).has_comma_below {
                        let whole: SmallVec<[u8; 64]> = kept.iter().chain(&exit.text).copied().collect();
                        machine.resume(parent, Scalar::Text(&whole), &mut |next| self.visit(exit.node, &next));
                    } else {
                        self.visit(exit.node, &next);
                    }
                }
            });
        }
    }

    /// All tokens, from between two characters of a string. Hundreds close it, but they have few distinct tails.
    fn whole_string(&mut self, thread: &Thread, text: &Text) {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let tables = &*vocabulary.tables;
        let split = vocabulary.split(tables.slices.rest, &text.language, text.cursor);
        split.add_inside(self.found);
        if split.closers.is_empty() {
            return;
        }
        let no_tails = || SmallVec::<[u32; 8]>::from_elem(0, tables.tail_has_comma.len().div_ceil(32));
        let walk_tails =
            |next: Thread, tails: &mut [u32]| Walk::new(machine, vocabulary, tails).visit(tables.tails, &next);
        let Some(kept) = &text.kept else {
            let mut tails = no_tails();
            machine.finish(&thread.below, Scalar::UNSEEN_TEXT, &mut |next| walk_tails(next, &mut tails));
            for closer in &split.closers {
                self.found[closer.token as usize / 32] |=
                    u32::from(bitmask::get(&tails, closer.tail)) << (closer.token % 32);
            }
            return;
        };
        for parent in thread.waiting() {
            let (mut tails, repeating) = (no_tails(), self.repeating_exits(&split, parent, kept));
            machine.resume(parent, Scalar::UNSEEN_TEXT, &mut |next| walk_tails(next, &mut tails));
            for closer in split.closers.iter().filter(|closer| bitmask::get(&tails, closer.tail)) {
                let survives = || {
                    vocabulary
                        .token(closer.token)
                        .is_some_and(|bytes| !machine.feed(std::slice::from_ref(thread), bytes).is_empty())
                };
                if !repeating.get(closer.exit as usize) && (!tables.tail_has_comma[closer.tail as usize] || survives())
                {
                    bitmask::set(self.found, closer.token);
                }
            }
        }
    }
}
