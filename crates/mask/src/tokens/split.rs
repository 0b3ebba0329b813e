//! The tokens below a trie node, split by what they do to a string: stay inside it, or close it.
//!
//! That depends on nothing outside the string, so a split serves every schema with the same automaton.

use smallvec::SmallVec;

use super::bitmask::{self, TokenSet};
use super::trie::{NodeId, Tries};
use super::vocabulary::Tables;
use crate::bits::ByteSet;
use crate::text::{Cursor, Language, Step};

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
    pub inside: TokenSet,
    /// Sorted by text.
    pub exits: Box<[Exit]>,
    /// Only for a split of whole tokens. Sorted by tail.
    pub closers: Box<[Closer]>,
    /// Where the closers of each tail start, and where the last ones end.
    run_starts: Box<[u32]>,
    /// Which bytes start an exit's text.
    pub initials: ByteSet,
}

struct Search<'a> {
    tries: &'a Tries,
    language: &'a Language,
    inside: Vec<u32>,
    exits: Vec<Exit>,
    text: String,
}

impl Search<'_> {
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
                Step::Closed => self.exits.push(Exit { node: child, text: SmallVec::from_slice(self.text.as_bytes()) }),
                Step::Rejected => {}
            }
        }
    }
}

impl Split {
    /// Splits what is below `node`. The root of the slices' remainder stands for the whole vocabulary.
    pub fn new(tables: &Tables, node: NodeId, language: &Language, cursor: Cursor) -> Self {
        let tries = &tables.tries;
        let mut search =
            Search { tries, language, inside: vec![0; tables.words], exits: Vec::new(), text: String::new() };
        if node == tables.slices.rest {
            tables.slices.add_allowed(language, cursor, &mut search.inside);
        }
        search.descend(node, cursor);
        let Search { inside, mut exits, .. } = search;
        exits.sort_unstable_by(|a, b| a.text.cmp(&b.text));

        let (mut closers, mut initials) = (Vec::new(), ByteSet::default());
        for (exit, index) in exits.iter().zip(0..) {
            exit.text.iter().take(1).for_each(|&byte| initials.insert(byte));
            if tables.slices.is_rest(node) {
                closers.extend(tries.all_ids(exit.node).iter().map(|&token| Closer {
                    token,
                    tail: tables.tail_of[&token],
                    exit: index,
                }));
            }
        }
        closers.sort_unstable_by_key(|closer| closer.tail);
        let mut run_starts = Vec::new();
        for (closer, index) in closers.iter().zip(0..) {
            run_starts.resize(closer.tail as usize + 1, index);
        }
        run_starts.push(closers.len() as u32);
        let (inside, run_starts) = (TokenSet::new(inside), run_starts.into());
        Self { inside, exits: exits.into(), closers: closers.into(), run_starts, initials }
    }

    pub fn closers_with(&self, tail: u32) -> &[Closer] {
        match self.run_starts.get(tail as usize..tail as usize + 2) {
            Some(&[start, end]) => &self.closers[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The indices of the exits that are reached by `text`.
    pub fn exits_by(&self, text: &[u8]) -> std::ops::Range<usize> {
        if text.first().is_some_and(|&byte| !self.initials.contains(byte)) {
            return 0..0;
        }
        let start = self.exits.partition_point(|exit| &exit.text[..] < text);
        start..start + self.exits[start..].iter().take_while(|exit| &exit.text[..] == text).count()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.inside.bytes()
            + size_of_val(&*self.exits)
            + size_of_val(&*self.closers)
            + size_of_val(&*self.run_starts)
    }
}
