//! Computes a mask. What stays inside a string comes from the cache; the little that crosses the end of a lexeme is
//! walked against the live stack.

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use super::bitmask::{self, Mask};
use super::plausible::string_end;
use super::split::{Closer, Split};
use super::trie::{NodeId, Tries};
use super::vocabulary::{SHORT_SPACE, Tables, Vocabulary};
use crate::algebra::WORDS;
use crate::bits::{Bits, byte_set};
use crate::machine::{Choice, Head, MAX_GAP, Machine, SPACES, Scalar, Text, Thread, Whitespace, is_space};
use crate::number::{Prefix, Range};
use crate::text::{Literals, Starts};

/// Below so few ids, stepping is quicker than asking the cache.
const SMALL_SUBTREE: usize = 3;
/// A longer list is likely a page's own values, which are asked for once.
const MOST_LITERALS_REMEMBERED: usize = 512;

const NUMBER_BYTES: u128 = byte_set(Prefix::BYTES);
const NUMBER_ENDS: u128 = byte_set(b",]}") | SPACES;

/// The mask after `threads`, in the memory of `spare` if possible.
pub(crate) fn fill_mask(machine: Machine, vocabulary: &Vocabulary, threads: &[Thread], spare: Option<Mask>) -> Mask {
    let tables = &*vocabulary.tables;
    // The mask starts as a copy of its largest part: whitespace, or the inside of the string that refuses least.
    let strings = threads.iter().filter_map(|thread| match &thread.head {
        Head::Text(text) if text.cursor.is_between_chars() => Some((thread, text)),
        _ => None,
    });
    let margin = |text: &Text| text.language.margin(text.cursor.state);
    let widest = strings.max_by(|a, b| margin(a.1).cmp(&margin(b.1)));
    let split = widest.map(|(_, text)| vocabulary.split(tables.slices.rest, &text.language, text.cursor));
    let takes_spaces = threads.first().is_some_and(|thread| match &thread.head {
        Head::Number { range, prefix } => machine.whitespace == Whitespace::Flexible && prefix.value(range).is_some(),
        _ => is_roomy_gap(machine, thread, SHORT_SPACE),
    });
    let inside = split.as_ref().and_then(|split| split.inside.dense());
    let mut mask = Mask::new(tables.words, if takes_spaces { Some(&tables.short_spaces) } else { inside }, spare);

    let mut walk = Walk::new(machine, vocabulary, mask.words_mut());
    walk.spaces = if takes_spaces { SHORT_SPACE } else { 0 };
    if let (Some((thread, text)), Some(split)) = (widest, &split) {
        if inside.is_none() {
            split.inside.add_to(walk.found);
        }
        walk.closers(thread, text, split);
    }
    let is_done = |thread: &Thread| widest.is_some_and(|widest| std::ptr::eq(widest.0, thread));
    threads.iter().filter(|thread| !is_done(thread)).for_each(|thread| walk.all_tokens(thread));
    if Machine::is_complete(threads) {
        tables.end_of_text.iter().for_each(|&token| bitmask::set(walk.found, token));
    }
    mask
}

/// Whether `thread` is between lexemes, where any `room` bytes of whitespace may follow.
fn is_roomy_gap(machine: Machine, thread: &Thread, room: usize) -> bool {
    machine.whitespace == Whitespace::Flexible && usize::from(MAX_GAP - thread.gap) >= room && thread.head.is_gap()
}

fn find_starts(tables: &Tables, literals: &Literals) -> Starts {
    let (mut tokens, mut ends) = (Vec::with_capacity(4 * literals.values().len()), Vec::new());
    for (index, spelling) in literals.completions(literals.root()) {
        let (index, mut node) = (index as u32, tables.all);
        for (length, &byte) in (1..).zip(spelling) {
            let Some(child) = tables.tries.child(node, byte) else { break };
            if length == spelling.len() {
                ends.push((index, child));
            } else {
                tokens.extend(tables.tries.own_ids(child).iter().map(|&token| (index, token)));
            }
            node = child;
        }
    }
    Starts { vocabulary: tables.id, tokens, ends }
}

struct Walk<'a> {
    machine: Machine<'a>,
    vocabulary: &'a Vocabulary,
    tries: &'a Tries,
    /// The ids that some thread has survived.
    found: &'a mut [u32],
    /// The tokens of whitespace up to this length have been found.
    spaces: usize,
}

impl<'a> Walk<'a> {
    fn new(machine: Machine<'a>, vocabulary: &'a Vocabulary, found: &'a mut [u32]) -> Self {
        Self { machine, vocabulary, tries: &vocabulary.tables.tries, found, spaces: 0 }
    }

    fn all_tokens(&mut self, thread: &Thread) {
        let (machine, tables) = (self.machine, &*self.vocabulary.tables);
        match &thread.head {
            Head::Text(text) if text.cursor.is_between_chars() => self.further_string(thread, text),
            Head::Number { range, prefix } => {
                let (digits, mut bytes) = (&tables.more_digits, NUMBER_BYTES);
                if prefix.takes_all_digits(range, digits.longest) {
                    digits.tokens.add_to(self.found);
                    bytes &= !digits.initials;
                }
                for (_, child) in tables.tries.children_among(tables.all, bytes) {
                    self.number_child(child, thread, range, *prefix);
                }
                if let Some(value) = prefix.value(range) {
                    machine.finish(&thread.below, Scalar::Number(value), &mut |next| self.all_tokens(&next));
                }
            }
            Head::Choice(choice) if choice.span == choice.literals.root() => self.fresh_choice(thread, choice),
            _ if is_roomy_gap(machine, thread, tables.longest_lead) => self.roomy_gap(thread),
            _ => self.visit(tables.all, thread),
        }
    }

    /// All tokens, for another reading of the string. The readings under `oneOf` or a negation take nearly the same
    /// tokens, so it is often enough to try those that the earlier ones refused.
    fn further_string(&mut self, thread: &Thread, text: &Text) {
        let vocabulary = self.vocabulary;
        let slices = &vocabulary.tables.slices;
        let missing = slices.few_missing(self.found);
        for &token in missing.iter().flatten() {
            if text.language.stays_inside(text.cursor, vocabulary.token(token).unwrap_or_default()) {
                bitmask::set(self.found, token);
            }
        }
        let node = if missing.is_some() { slices.rest_alone } else { slices.rest };
        let split = vocabulary.split(node, &text.language, text.cursor);
        split.inside.add_to(self.found);
        self.closers(thread, text, &split);
    }

    /// All tokens, from just after the quote that opens one of a list of strings.
    fn fresh_choice(&mut self, thread: &Thread, choice: &Choice) {
        let (tables, literals) = (&*self.vocabulary.tables, &*choice.literals);
        if literals.values().len() > MOST_LITERALS_REMEMBERED {
            return self.choice_below(tables.all, thread, choice);
        }
        let starts = literals.starts.get_or_init(|| find_starts(tables, literals));
        if starts.vocabulary != tables.id {
            return self.choice_below(tables.all, thread, choice);
        }
        let is_allowed = |entry: &&(u32, u32)| !choice.barred.get(entry.0 as usize);
        starts.tokens.iter().filter(is_allowed).for_each(|&(_, token)| bitmask::set(self.found, token));
        for &(index, node) in starts.ends.iter().filter(is_allowed) {
            self.machine.finish(&thread.below, choice.value(index as usize), &mut |next| self.visit(node, &next));
        }
    }

    /// All tokens, from a gap in which their leading whitespace makes no difference.
    fn roomy_gap(&mut self, thread: &Thread) {
        let tables = &*self.vocabulary.tables;
        let room = usize::from(MAX_GAP - thread.gap);
        let new = tables.spaces.iter().rev().take_while(|space| space.1 > self.spaces);
        new.filter(|space| space.1 <= room).for_each(|space| bitmask::set(self.found, space.0));
        self.spaces = self.spaces.max(room);

        let (digits, mut candidates) = (&tables.first_digits, self.machine.candidates(thread));
        if candidates & digits.initials != 0 {
            self.machine.step(thread, b'1', &mut |next| {
                if matches!(&next.head, Head::Number { range, .. } if range.has_all_counts(digits.longest)) {
                    digits.tokens.add_to(self.found);
                    candidates &= !digits.initials;
                }
            });
        }
        // The digits are settled only as a token's first bytes, and no token of this trie starts with whitespace.
        self.gap(tables.trimmed, thread, candidates, thread.gap);
    }

    #[inline]
    fn mark(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| bitmask::set(self.found, id));
    }

    /// `thread` has survived the bytes that lead to `node`.
    fn visit(&mut self, node: NodeId, thread: &Thread) {
        let tries = self.tries;
        self.mark(tries.own_ids(node));
        if tries.node(node).height == 0 {
            return;
        }
        match &thread.head {
            Head::Text(text) if text.language.is_any() || tries.all_ids(node).len() > SMALL_SUBTREE => {
                self.string_below(node, thread, text);
            }
            Head::Text(_) => tries.children(node).for_each(|child| self.step(child, thread)),
            Head::Choice(choice) => self.choice_below(node, thread, choice),
            Head::Number { range, prefix } => self.number_below(node, thread, range, *prefix),
            Head::Word { word, read } => {
                if let Some(child) = tries.child(node, WORDS[usize::from(*word)][usize::from(*read)]) {
                    self.step(child, thread);
                }
            }
            _ => self.gap(node, thread, self.machine.candidates(thread), thread.gap),
        }
    }

    /// Whether only whitespace is below `node`, and all of it fits after `gap` bytes.
    #[inline]
    fn ends_in_spaces(&self, node: NodeId, gap: u8) -> bool {
        let node = self.tries.node(node);
        self.machine.whitespace == Whitespace::Flexible
            && node.has_only_spaces_below()
            && node.height <= u16::from(MAX_GAP - gap)
    }

    /// Like `visit`, between lexemes. `gap` stands in for the one in `thread`, which spares a clone for each byte of
    /// flexible whitespace.
    fn gap(&mut self, node: NodeId, thread: &Thread, candidates: u128, gap: u8) {
        let tries = self.tries;
        if self.ends_in_spaces(node, gap) {
            return self.mark(tries.all_ids(node));
        }
        self.mark(tries.own_ids(node));
        for (byte, child) in tries.children_among(node, candidates | SPACES) {
            // Punctuation among the candidates is sure to survive. It needs a step only if more than whitespace follows.
            match byte {
                _ if self.machine.whitespace != Whitespace::Flexible => self.step(child, thread),
                b',' | b':' | b'[' | b']' | b'{' | b'}' if self.ends_in_spaces(child, 0) => {
                    self.mark(tries.all_ids(child));
                }
                b'"' if tries.node(child).height == 0 => self.mark(tries.own_ids(child)),
                _ if !is_space(byte) => self.step(child, thread),
                _ if gap < MAX_GAP => self.gap(child, thread, candidates, gap + 1),
                _ => {}
            }
        }
    }

    #[inline]
    fn step(&mut self, child: NodeId, thread: &Thread) {
        self.machine.step(thread, self.tries.node(child).byte, &mut |next| self.visit(child, &next));
    }

    /// Follows each spelling down the trie. They are sorted, so each starts where it parts from the last one followed.
    fn choice_below(&mut self, node: NodeId, thread: &Thread, choice: &Choice) {
        let (literals, tries) = (&*choice.literals, self.tries);
        // Where the bytes of that last one led, and how many of them the current one has too.
        let (mut path, mut shared): (SmallVec<[NodeId; 32]>, _) = (smallvec![node], 0);
        for ((index, rest), overlap) in literals.completions(choice.span).zip(literals.overlaps(choice.span)) {
            shared = overlap.min(shared);
            if shared >= path.len() || choice.barred.get(index) {
                continue;
            }
            path.truncate(shared + 1);
            let mut node = path[shared];
            for &byte in &rest[shared..] {
                let Some(child) = tries.child(node, byte) else { break };
                if path.len() == rest.len() {
                    self.machine.finish(&thread.below, choice.value(index), &mut |next| self.visit(child, &next));
                    break;
                }
                self.mark(tries.own_ids(child));
                path.push(child);
                node = child;
            }
            shared = usize::MAX;
        }
    }

    fn number_below(&mut self, node: NodeId, thread: &Thread, range: &Range, prefix: Prefix) {
        let (tries, summary) = (self.tries, self.tries.node(node));
        if summary.has_only_digits_below() && prefix.takes_all_digits(range, summary.height) {
            self.mark(tries.all_ids(node));
        } else if !(summary.has_only_digits_below() && prefix.takes_no_digit(range)) {
            for (_, child) in tries.children_among(node, NUMBER_BYTES | NUMBER_ENDS) {
                self.number_child(child, thread, range, prefix);
            }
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
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let split = vocabulary.split(node, &text.language, text.cursor);
        split.inside.add_to(self.found);
        if split.exits.is_empty() {
            return;
        }
        let Some(kept) = &text.kept else {
            return machine.finish(&thread.below, Scalar::UNSEEN_TEXT, &mut |next| {
                let candidates = machine.candidates(&next);
                split.exits.iter().for_each(|exit| self.gap(exit.node, &next, candidates, 0));
            });
        };
        for parent in thread.waiting() {
            let (repeating, safe_reach) = (self.repeating_exits(&split, parent, kept), machine.safe_reach(parent));
            machine.resume(parent, Scalar::UNSEEN_TEXT, &mut |next| {
                let candidates = machine.candidates(&next);
                for (_, exit) in split.exits.iter().enumerate().filter(|(index, _)| !repeating.get(*index)) {
                    if self.tries.node(exit.node).reach > safe_reach {
                        let whole: SmallVec<[u8; 64]> = kept.iter().chain(&exit.text).copied().collect();
                        machine.resume(parent, Scalar::Text(&whole), &mut |next| self.visit(exit.node, &next));
                    } else {
                        self.gap(exit.node, &next, candidates, 0);
                    }
                }
            });
        }
    }

    /// The tokens that close a string, from between two of its characters. They are hundreds, with few distinct tails.
    fn closers(&mut self, thread: &Thread, text: &Text, split: &Split) {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let tables = &*vocabulary.tables;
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
            return bitmask::members(tails).for_each(|tail| {
                split.closers_with(tail).iter().for_each(|closer| bitmask::set(self.found, closer.token));
            });
        };
        for (parent, tails) in thread.waiting().iter().zip(tails.chunks(width)) {
            let (repeating, safe_reach) = (self.repeating_exits(split, parent, kept), machine.safe_reach(parent));
            // What follows the string may depend on its text, so the token is tried with it.
            let survives = |closer: &Closer| {
                let token = vocabulary.token(closer.token).unwrap_or_default();
                let tail = &token[string_end(token).map_or(0, |end| end + 1)..];
                let ending = &split.exits[closer.exit as usize].text;
                let whole: SmallVec<[u8; 64]> = kept.iter().chain(ending).copied().collect();
                let mut survives = false;
                machine.resume(parent, Scalar::Text(&whole), &mut |next| survives |= machine.survives(&next, tail));
                survives
            };
            bitmask::members(tails).for_each(|tail| {
                let is_safe = tables.tail_reach[tail as usize] <= safe_reach;
                for closer in split.closers_with(tail).iter().filter(|closer| !repeating.get(closer.exit as usize)) {
                    if is_safe || bitmask::get(self.found, closer.token) || survives(closer) {
                        bitmask::set(self.found, closer.token);
                    }
                }
            });
        }
    }
}
