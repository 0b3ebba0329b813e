//! The tokens below a trie node, split by what they do to a string: stay inside it, or close it.
//!
//! That depends on nothing outside the string, so a split serves every schema with the same automaton.

use smallvec::SmallVec;

use super::bitmask;
use super::trie::{Node, NodeId, Tries};
use super::vocabulary::Tables;
use crate::text::{Cursor, Language, Step};

enum TokenSet {
    /// The words that are not zero, with their indices.
    Sparse(Box<[(u32, u32)]>),
    Dense(Box<[u32]>),
}

/// A closing quote in the trie.
pub(super) struct Exit {
    pub node: NodeId,
    /// The decoded text on the way to it.
    pub text: SmallVec<[u8; 16]>,
}

/// A token that closes the string and may go on.
#[derive(Clone, Copy)]
pub(super) struct Closer {
    pub token: u32,
    /// The id of its bytes after the quote, among the vocabulary's tails.
    pub tail: u32,
    pub exit: u32,
}

pub(super) struct Split {
    inside: TokenSet,
    /// Sorted by text.
    pub exits: Box<[Exit]>,
    /// Only for a split of the whole vocabulary. Sorted by tail.
    pub closers: Box<[Closer]>,
    /// Where each run of closers with one tail ends.
    run_ends: Box<[u32]>,
    /// Which bytes start an exit's text.
    initials: [u32; 8],
}

struct Search<'a> {
    tries: &'a Tries,
    language: &'a Language,
    inside: Vec<u32>,
    exits: Vec<Exit>,
    text: Vec<char>,
}

impl Search<'_> {
    /// A slice holds only whole characters that need no escape, so its trie takes a leaner walk than the rest.
    /// `partial` holds the bits of an unfinished character, and `left` counts its missing bytes.
    fn descend_slice(&mut self, node: NodeId, (state, count): (u32, u32), (partial, left): (u32, u32)) {
        for child in self.tries.children(node) {
            let &Node { byte, height, .. } = self.tries.node(child);
            let (code, left) = match byte.leading_ones() {
                0 => (byte.into(), 0),
                1 => (partial << 6 | u32::from(byte & 63), left - 1),
                length => (u32::from(byte) & 0x7F >> length, length - 1),
            };
            if left > 0 {
                self.descend_slice(child, (state, count), (code, left));
            } else if let Some(state) = self.language.after(state, count + 1, code) {
                let is_settled = height == 0 || self.language.takes_all(state, count + 1, height.into());
                let ids = if is_settled { self.tries.all_ids(child) } else { self.tries.own_ids(child) };
                ids.iter().for_each(|&id| bitmask::set(&mut self.inside, id));
                if !is_settled {
                    self.descend_slice(child, (state, count + 1), (0, 0));
                }
            }
        }
    }

    fn descend(&mut self, node: NodeId, cursor: Cursor) {
        for child in self.tries.children(node) {
            match self.language.step(cursor, self.tries.node(child).byte) {
                Step::Inside(next, character) => {
                    self.tries.own_ids(child).iter().for_each(|&id| bitmask::set(&mut self.inside, id));
                    if self.tries.node(child).height > 0 {
                        let length = self.text.len();
                        self.text.extend(character);
                        self.descend(child, next);
                        self.text.truncate(length);
                    }
                }
                Step::Closed => {
                    self.exits.push(Exit { node: child, text: String::from_iter(&self.text).as_bytes().into() })
                }
                Step::Rejected => {}
            }
        }
    }
}

impl Split {
    /// Splits what is below `node`. The root of the slices' remainder stands for the whole vocabulary.
    pub fn new(tables: &Tables, node: NodeId, language: &Language, cursor: Cursor) -> Self {
        let tries = &tables.tries;
        let mut search = Search { tries, language, inside: vec![0; tables.words], exits: Vec::new(), text: Vec::new() };
        let is_whole = node == tables.slices.rest;
        if is_whole {
            for trie in tables.slices.settle(language, cursor, &mut search.inside) {
                search.descend_slice(trie, (cursor.state, cursor.count), (0, 0));
            }
        }
        search.descend(node, cursor);
        let Search { inside, mut exits, .. } = search;
        exits.sort_unstable_by(|a, b| a.text.cmp(&b.text));

        let (mut closers, mut initials) = (Vec::new(), [0; 8]);
        for (exit, index) in exits.iter().zip(0..) {
            exit.text.iter().take(1).for_each(|&byte| bitmask::set(&mut initials, byte.into()));
            if is_whole {
                closers.extend(tries.all_ids(exit.node).iter().map(|&token| Closer {
                    token,
                    tail: tables.tail_of[&token],
                    exit: index,
                }));
            }
        }
        closers.sort_unstable_by_key(|closer| closer.tail);
        let runs = closers.chunk_by(|a, b| a.tail == b.tail);
        let run_ends = runs
            .scan(0, |end, run| {
                *end += run.len() as u32;
                Some(*end)
            })
            .collect();
        let used = || (0..).zip(inside.iter().copied()).filter(|&(_, word)| word != 0);
        let is_sparse = inside.iter().filter(|&&word| word != 0).count() < inside.len() / 8;
        let inside = if is_sparse { TokenSet::Sparse(used().collect()) } else { TokenSet::Dense(inside.into()) };
        Self { inside, exits: exits.into(), closers: closers.into(), run_ends, initials }
    }

    /// The tokens that stay inside, if they are kept as a whole mask.
    pub fn dense(&self) -> Option<&[u32]> {
        if let TokenSet::Dense(all) = &self.inside { Some(all) } else { None }
    }

    pub fn add_inside(&self, words: &mut [u32]) {
        match &self.inside {
            TokenSet::Sparse(used) => used.iter().for_each(|&(index, word)| words[index as usize] |= word),
            TokenSet::Dense(all) => bitmask::add(words, all),
        }
    }

    /// The closers that have one of `tails`, in runs.
    pub fn closers_of(&self, tails: &[u32]) -> impl Iterator<Item = &[Closer]> {
        let runs = self
            .run_ends
            .iter()
            .scan(0, |start, &end| Some(&self.closers[std::mem::replace(start, end as usize)..end as usize]));
        runs.filter(|run| bitmask::get(tails, run[0].tail))
    }

    /// The indices of the exits that are reached by `text`.
    pub fn exits_by(&self, text: &[u8]) -> std::ops::Range<usize> {
        if text.first().is_some_and(|&byte| !bitmask::get(&self.initials, byte.into())) {
            return 0..0;
        }
        let start = self.exits.partition_point(|exit| &exit.text[..] < text);
        start..start + self.exits[start..].iter().take_while(|exit| &exit.text[..] == text).count()
    }

    pub fn bytes(&self) -> usize {
        let inside = match &self.inside {
            TokenSet::Sparse(used) => size_of_val(&**used),
            TokenSet::Dense(all) => size_of_val(&**all),
        };
        size_of::<Self>()
            + inside
            + size_of_val(&*self.exits)
            + size_of_val(&*self.closers)
            + size_of_val(&*self.run_ends)
    }
}
