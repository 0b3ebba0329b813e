//! Finds the tokens that a thread survives. What stays inside a string comes from the cache; the little that crosses
//! the end of a lexeme is walked against the live stack.

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use super::bitmask;
use super::digits::Digits;
use super::plausible::string_end;
use super::split::{Closer, Split};
use super::tails;
use super::trie::{NodeId, Tries};
use super::vocabulary::{Tables, Vocabulary};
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

/// Whether `thread` is between lexemes, where any `room` bytes of whitespace may follow.
pub(super) fn is_roomy_gap(machine: Machine, thread: &Thread, room: usize) -> bool {
    machine.whitespace == Whitespace::Flexible && usize::from(MAX_GAP - thread.gap) >= room && thread.head.is_gap()
}

/// The tokens of digits, if `thread` takes them all. It is in a number or in a roomy gap.
pub(super) fn digits_taken<'a>(machine: Machine, tables: &'a Tables, thread: &Thread) -> Option<&'a Digits> {
    if let Head::Number { range, prefix } = &thread.head {
        let digits = &tables.more_digits;
        return prefix.takes_all_digits(range, digits.longest).then_some(digits);
    }
    let (digits, mut takes_all) = (&tables.first_digits, false);
    machine.step(thread, b'1', &mut |next| {
        takes_all |= matches!(&next.head, Head::Number { range, .. } if range.has_all_counts(digits.longest));
    });
    takes_all.then_some(digits)
}

fn find_starts(tables: &Tables, literals: &Literals) -> Starts {
    let (mut tokens, mut ends) = (Vec::with_capacity(4 * literals.values().len()), Vec::new());
    let spellings = literals.completions(literals.root());
    let mut open: Vec<_> = spellings.map(|(index, rest)| (index as u32, rest, tables.all)).collect();
    // Most nodes are not in the CPU's cache. With a byte of each spelling at a time, it waits for them side by side.
    while !open.is_empty() {
        open.retain_mut(|(index, rest, node)| {
            let Some(child) = tables.tries.child(*node, rest[0]) else { return false };
            (*rest, *node) = (&rest[1..], child);
            if rest.is_empty() {
                ends.push((*index, child));
            }
            !rest.is_empty()
        });
        for &(index, _, node) in &open {
            tokens.extend(tables.tries.own_ids(node).iter().map(|&token| (index, token)));
        }
    }
    Starts { vocabulary: tables.id, tokens, ends }
}

pub(super) struct Walk<'a> {
    machine: Machine<'a>,
    vocabulary: &'a Vocabulary,
    tries: &'a Tries,
    /// The ids that some thread has survived.
    pub found: &'a mut [u32],
    /// The tokens of whitespace up to this length have been found.
    pub spaces: usize,
    /// So have the tokens that start with one of these digits.
    pub digits: u128,
}

impl<'a> Walk<'a> {
    pub fn new(machine: Machine<'a>, vocabulary: &'a Vocabulary, found: &'a mut [u32]) -> Self {
        Self { machine, vocabulary, tries: &vocabulary.tables.tries, found, spaces: 0, digits: 0 }
    }

    pub fn all_tokens(&mut self, thread: &Thread) {
        let (machine, tables) = (self.machine, &*self.vocabulary.tables);
        match &thread.head {
            Head::Text(text) if text.cursor.is_between_chars() => self.further_string(thread, text),
            Head::Number { range, prefix } => {
                self.settle_digits(thread);
                for (_, child) in tables.tries.children_among(tables.all, NUMBER_BYTES & !self.digits) {
                    self.number_child(child, thread, range, *prefix);
                }
                if let Some(value) = prefix.value(range) {
                    machine.finish(&thread.below, Scalar::Number(value), &mut |next| self.all_tokens(&next));
                }
            }
            Head::Choice(choice) if choice.span == choice.literals.root() => self.fresh_choice(thread, choice),
            _ if is_roomy_gap(machine, thread, tables.longest_lead) => {
                self.roomy_gap(thread, machine.candidates(thread))
            }
            _ => self.visit(tables.all, thread),
        }
    }

    /// Like `all_tokens`, but it may leave out those that close a listed string at once.
    pub fn all_tokens_but_closers(&mut self, thread: &Thread) {
        if let Head::Choice(choice) = &thread.head
            && let Some(index) = choice.spelled()
        {
            let mut longer = choice.clone();
            longer.barred.set(index);
            return self.choice_below(self.vocabulary.tables.all, thread, &longer);
        }
        self.all_tokens(thread);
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

    /// Whitespace, and the tokens that go on with one of `candidates`, from a gap in which their leading whitespace
    /// makes no difference.
    pub fn roomy_gap(&mut self, thread: &Thread, candidates: u128) {
        let tables = &*self.vocabulary.tables;
        let room = usize::from(MAX_GAP - thread.gap);
        let new = tables.spaces.iter().rev().take_while(|space| space.1 > self.spaces);
        new.filter(|space| space.1 <= room).for_each(|space| bitmask::set(self.found, space.0));
        self.spaces = self.spaces.max(room);

        if candidates & tables.first_digits.initials != 0 {
            self.settle_digits(thread);
        }
        // The digits are settled only as a token's first bytes, and no token of this trie starts with whitespace.
        self.gap(tables.trimmed, thread, candidates & !self.digits, thread.gap);
    }

    fn settle_digits(&mut self, thread: &Thread) {
        if self.digits == 0
            && let Some(digits) = digits_taken(self.machine, &self.vocabulary.tables, thread)
        {
            digits.tokens.add_to(self.found);
            self.digits = digits.initials;
        }
    }

    #[inline]
    fn mark(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| bitmask::set(self.found, id));
    }

    /// `thread` has survived the bytes that lead to `node`.
    pub fn visit(&mut self, node: NodeId, thread: &Thread) {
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

    /// Whether nothing below the opening quote at `node` can follow `thread`.
    fn ends_at_quote(&self, node: NodeId, thread: &Thread) -> bool {
        let has_none = |keys: &Literals| !keys.may_go_on_with(keys.root(), self.tries.child_bytes(node));
        self.tries.node(node).height == 0 || self.machine.only_keys(thread).is_some_and(has_none)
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
                b'"' if self.ends_at_quote(child, thread) => self.mark(tries.own_ids(child)),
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
        if !literals.may_go_on_with(choice.span, tries.child_bytes(node)) {
            return;
        }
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
        self.machine.taken_endings(parent, kept, split.initials, |ending| {
            split.exits_by(ending).for_each(|exit| exits.set(exit))
        });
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
    pub fn closers(&mut self, thread: &Thread, text: &Text, split: &Split) {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let tables = &*vocabulary.tables;
        if split.closers.is_empty() {
            return;
        }
        let width = tables.tail_words();
        let at_root = OnceLock::new();
        let tails = thread
            .below
            .as_ref()
            .map_or(&at_root, |stack| &stack.sequels)
            .get_or_init(|| tails::after_text(machine, vocabulary, thread, text));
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
