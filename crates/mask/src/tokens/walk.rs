//! Computes a mask. What stays inside a string comes from the cache; the little that crosses the end of a lexeme is
//! walked against the live stack.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::bitmask::{self, Mask};
use super::plausible::string_end;
use super::split::Split;
use super::trie::{NodeId, Tries};
use super::vocabulary::{SHORT_SPACE, Vocabulary};
use crate::algebra::WORDS;
use crate::machine::{Bits, Choice, Head, MAX_GAP, Machine, Scalar, Text, Thread, Whitespace, is_space};
use crate::number::{Prefix, Range};
use crate::text::Span;

/// Below so few ids, stepping is quicker than asking the cache.
const SMALL_SUBTREE: usize = 3;

/// The mask after `threads`, in the memory of `spare` if possible.
pub(crate) fn fill_mask(machine: Machine, vocabulary: &Vocabulary, threads: &[Thread], spare: Option<Mask>) -> Mask {
    let tables = &*vocabulary.tables;
    // The mask starts as a copy of its largest part: the inside of a string, or whitespace.
    let split = threads.iter().find_map(|thread| match &thread.head {
        Head::Text(text) if text.cursor.is_between_chars() => {
            Some(vocabulary.split(tables.slices.rest, &text.language, text.cursor))
        }
        _ => None,
    });
    let in_gap = threads.first().is_some_and(|thread| is_roomy_gap(machine, thread, SHORT_SPACE));
    let base = if in_gap { Some(&tables.short_spaces[..]) } else { split.as_deref().and_then(Split::dense) };
    let mut mask = Mask::new(tables.words, base, spare);
    let mut walk = Walk::new(machine, vocabulary, mask.words_mut());
    walk.spaces = if in_gap { SHORT_SPACE } else { 0 };
    walk.copied = split.as_deref().filter(|split| split.dense().is_some());
    threads.iter().for_each(|thread| walk.all_tokens(thread));
    if Machine::is_complete(threads) {
        tables.end_of_text.iter().for_each(|&token| bitmask::set(walk.found, token));
    }
    mask
}

/// Whether `thread` is between lexemes, where any `room` bytes of whitespace may follow.
fn is_roomy_gap(machine: Machine, thread: &Thread, room: usize) -> bool {
    machine.whitespace == Whitespace::Flexible
        && usize::from(MAX_GAP - thread.gap) >= room
        && matches!(thread.head, Head::Start | Head::Done | Head::Array(_) | Head::Object(_))
}

struct Walk<'a> {
    machine: Machine<'a>,
    vocabulary: &'a Vocabulary,
    tries: &'a Tries,
    /// The ids that some thread has survived.
    found: &'a mut [u32],
    /// The tokens of whitespace up to this length have been found.
    spaces: usize,
    /// So has the inside of this split.
    copied: Option<&'a Split>,
}

impl<'a> Walk<'a> {
    fn new(machine: Machine<'a>, vocabulary: &'a Vocabulary, found: &'a mut [u32]) -> Self {
        Self { machine, vocabulary, tries: &vocabulary.tables.tries, found, spaces: 0, copied: None }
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
            _ if is_roomy_gap(machine, thread, tables.longest_lead) => {
                let new = &tables.spaces[tables.spaces.partition_point(|space| space.1 <= self.spaces)..];
                new.iter().take_while(|space| space.1 <= room).for_each(|space| bitmask::set(self.found, space.0));
                self.spaces = self.spaces.max(room);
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
            Head::Text(_) => self.tries.children(node).for_each(|child| self.step(child, thread)),
            _ => self.gap_below(node, thread, Machine::candidates(thread), thread.gap),
        }
    }

    /// `gap` stands in for the one in `thread`, which spares a clone for each byte of flexible whitespace.
    fn gap_below(&mut self, node: NodeId, thread: &Thread, candidates: u128, gap: u8) {
        for child in self.tries.children(node) {
            match self.tries.node(child).byte {
                0x80.. => break,
                byte if candidates >> byte & 1 != 0 => self.step(child, thread),
                byte if !is_space(byte) => {}
                _ if self.machine.whitespace != Whitespace::Flexible => self.step(child, thread),
                _ if gap < MAX_GAP => {
                    self.mark(self.tries.own_ids(child));
                    self.gap_below(child, thread, candidates, gap + 1);
                }
                _ => {}
            }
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
            let (repeating, safe_reach) = (self.repeating_exits(&split, parent, kept), machine.safe_reach(parent));
            machine.resume(parent, Scalar::UNSEEN_TEXT, &mut |next| {
                for (_, exit) in split.exits.iter().enumerate().filter(|(index, _)| !repeating.get(*index)) {
                    if self.tries.node(exit.node).reach > safe_reach {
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
        if !self.copied.is_some_and(|copied| std::ptr::eq(copied, &*split)) {
            split.add_inside(self.found);
        }
        if split.closers.is_empty() {
            return;
        }
        let width = tables.tail_reach.len().div_ceil(32);
        // The tails that may follow: for each waiting container if the text matters to it, and otherwise for all as one.
        let find_tails = || {
            let groups = if text.kept.is_some() { thread.waiting().len() } else { 1 };
            let mut tails: Box<[u32]> = vec![0; groups * width].into();
            for (group, found) in tails.chunks_mut(width).enumerate() {
                let visit = &mut |next| Walk::new(machine, vocabulary, found).visit(tables.tails, &next);
                match text.kept {
                    Some(_) => machine.resume(&thread.waiting()[group], Scalar::UNSEEN_TEXT, visit),
                    None => machine.finish(&thread.below, Scalar::UNSEEN_TEXT, visit),
                }
            }
            tails
        };
        let at_root = OnceLock::new();
        let tails = thread.below.as_ref().map_or(&at_root, |stack| &stack.sequels).get_or_init(find_tails);
        let Some(kept) = &text.kept else {
            for closers in split.closers_of(tails) {
                closers.iter().for_each(|closer| bitmask::set(self.found, closer.token));
            }
            return;
        };
        for (parent, tails) in thread.waiting().iter().zip(tails.chunks(width)) {
            let (repeating, safe_reach) = (self.repeating_exits(&split, parent, kept), machine.safe_reach(parent));
            for closer in split.closers_of(tails).flatten() {
                if bitmask::get(self.found, closer.token) || repeating.get(closer.exit as usize) {
                    continue;
                }
                let exit = &split.exits[closer.exit as usize];
                let mut survives = tables.tail_reach[closer.tail as usize] <= safe_reach;
                if !survives {
                    let token = vocabulary.token(closer.token).unwrap_or_default();
                    let tail = &token[string_end(token).map_or(0, |end| end + 1)..];
                    let whole: SmallVec<[u8; 64]> = kept.iter().chain(&exit.text).copied().collect();
                    machine.resume(parent, Scalar::Text(&whole), &mut |next| survives |= machine.survives(&next, tail));
                }
                if survives {
                    bitmask::set(self.found, closer.token);
                }
            }
        }
    }
}
