//! A slice's tokens as a trie of characters, laid out level by level. The children of a run of nodes are a run again,
//! so a walk reads memory in order, and no step waits for the one before it.

use std::ops::Range;

use super::bitmask;
use crate::text::{Cursor, Language};

pub(super) struct LevelTrie {
    /// The root comes first. One more node at the end marks where the last one's children and ids stop.
    nodes: Vec<Node>,
    ids: Vec<u32>,
}

#[derive(Default)]
struct Node {
    character: char,
    parent: u32,
    first_child: u32,
    /// Where the tokens that end here start in `ids`.
    first_id: u32,
}

/// The nodes of one level that the automaton has survived.
#[derive(Default)]
struct Survivors {
    runs: Vec<Range<usize>>,
    /// The state at each, run after run.
    states: Vec<u32>,
}

impl LevelTrie {
    /// `tokens` are sorted.
    pub fn new(tokens: &[(&str, u32)]) -> Self {
        let (mut nodes, mut ids) = (vec![Node::default()], Vec::new());
        // For each node: the tokens that pass through it, and the bytes of its text.
        let (mut passing, mut parent) = (vec![(tokens, 0)], 0);
        while let Some(&(tokens, length)) = passing.get(parent) {
            let (own, longer) = tokens.split_at(tokens.partition_point(|token| token.0.len() == length));
            (nodes[parent].first_child, nodes[parent].first_id) = (nodes.len() as u32, ids.len() as u32);
            ids.extend(own.iter().map(|token| token.1));
            let next = |token: &(&str, u32)| token.0[length..].chars().next().unwrap_or_default();
            for group in longer.chunk_by(|a, b| next(a) == next(b)) {
                let character = next(&group[0]);
                nodes.push(Node { character, parent: parent as u32, ..Node::default() });
                passing.push((group, length + character.len_utf8()));
            }
            parent += 1;
        }
        nodes.push(Node { first_child: nodes.len() as u32, first_id: ids.len() as u32, ..Node::default() });
        Self { nodes, ids }
    }

    /// Adds the tokens that may follow `cursor` to `words`.
    pub fn add_allowed(&self, language: &Language, cursor: Cursor, words: &mut [u32]) {
        let mut level = Survivors { runs: std::iter::once(0..1).collect(), states: vec![cursor.state] };
        let (mut next, mut count) = (Survivors::default(), cursor.count);
        while !level.runs.is_empty() {
            count += 1;
            self.descend(&level, language.step_to_count(count), &mut next);
            for run in &next.runs {
                let ids = self.nodes[run.start].first_id as usize..self.nodes[run.end].first_id as usize;
                self.ids[ids].iter().for_each(|&id| bitmask::set(words, id));
            }
            std::mem::swap(&mut level, &mut next);
        }
    }

    fn descend(&self, level: &Survivors, step: impl Fn(u32, char) -> Option<u32>, next: &mut Survivors) {
        next.runs.clear();
        next.states.clear();
        let mut states = &level.states[..];
        for run in &level.runs {
            let children = self.nodes[run.start].first_child as usize..self.nodes[run.end].first_child as usize;
            let mut start = children.start;
            for (index, node) in children.clone().zip(&self.nodes[children.clone()]) {
                if let Some(state) = step(states[node.parent as usize - run.start], node.character) {
                    next.states.push(state);
                    continue;
                }
                if start < index {
                    next.runs.push(start..index);
                }
                start = index + 1;
            }
            if start < children.end {
                next.runs.push(start..children.end);
            }
            states = &states[run.len()..];
        }
    }
}
