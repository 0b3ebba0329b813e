//! From a parsed pattern to a [`Dfa`], by Thompson's construction and then subsets.
//!
//! Both work on classes of characters, not on UTF-8 bytes: the automata stay small, and a transition is one
//! unit of `minLength`.

use std::sync::Arc;

use regex_syntax::hir::ClassUnicode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::UNBOUNDED;
use super::dfa::{Alphabet, Dfa, MAX_STATES, TOO_MANY_STATES};
use super::pattern::{Assertion, Regex, word_characters};
use crate::error::TooComplex;

const MAX_WORK: usize = 20_000_000;
const MATCH: u32 = 0;

enum State {
    Match,
    Read { set: usize, next: u32 },
    Fork(SmallVec<[u32; 2]>),
    Assert(Assertion, u32),
}

#[derive(Default)]
struct Nfa<'a> {
    states: Vec<State>,
    sets: Vec<&'a ClassUnicode>,
    set_ids: FxHashMap<SmallVec<[(char, char); 4]>, usize>,
    has_word_edges: bool,
    /// The closure in which each state was last met.
    visited: Vec<usize>,
    work: usize,
}

/// What is known around a position when assertions are tested there.
#[derive(Clone, Copy)]
struct Around {
    at_start: bool,
    word_before: bool,
    /// `None` until the next character is known; then whether this is the end, and whether a word character follows.
    ahead: Option<(bool, bool)>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Subset {
    states: SmallVec<[u32; 6]>,
    at_start: bool,
    word_before: bool,
}

impl<'a> Nfa<'a> {
    fn push(&mut self, state: State) -> Result<u32, TooComplex> {
        self.states.push(state);
        if self.states.len() > 2 * MAX_STATES { Err(TOO_MANY_STATES) } else { Ok(self.states.len() as u32 - 1) }
    }

    fn set(&mut self, set: &'a ClassUnicode) -> usize {
        *self.set_ids.entry(set.iter().map(|range| (range.start(), range.end())).collect()).or_insert_with(|| {
            self.sets.push(set);
            self.sets.len() - 1
        })
    }

    /// The state that reads `regex` and goes on to `next`.
    fn add(&mut self, regex: &'a Regex, next: u32) -> Result<u32, TooComplex> {
        self.work += 1;
        if self.work > MAX_WORK / 16 {
            return Err(TOO_MANY_STATES);
        }
        match regex {
            Regex::Class(set) => {
                let set = self.set(set);
                self.push(State::Read { set, next })
            }
            Regex::Sequence(parts) => parts.iter().rev().try_fold(next, |next, part| self.add(part, next)),
            Regex::Either(options) => {
                let starts = options.iter().map(|option| self.add(option, next)).collect::<Result<_, _>>()?;
                self.push(State::Fork(starts))
            }
            Regex::Repeat(inner, min, max) => {
                let mut start = next;
                if *max == UNBOUNDED {
                    start = self.push(State::Match)?;
                    self.states[start as usize] = State::Fork([self.add(inner, start)?, next].into());
                } else {
                    for _ in *min..*max {
                        let once_more = self.add(inner, start)?;
                        start = self.push(State::Fork([once_more, next].into()))?;
                    }
                }
                (0..*min).try_fold(start, |next, _| self.add(inner, next))
            }
            Regex::Assert(assertion) => {
                self.has_word_edges |= matches!(assertion, Assertion::WordEdge(_));
                self.push(State::Assert(*assertion, next))
            }
            Regex::Ahead { .. } => Err(TooComplex("it looks ahead other than straight after `^`")),
        }
    }

    /// The states reachable from `pending` without reading. An assertion that cannot be tested yet stays in the set.
    fn closure(&mut self, pending: &mut Vec<u32>, around: Around) -> SmallVec<[u32; 6]> {
        self.work += 1;
        let (mark, mut found) = (self.work, SmallVec::new());
        while let Some(id) = pending.pop() {
            self.work += 1;
            if std::mem::replace(&mut self.visited[id as usize], mark) == mark {
                continue;
            }
            match (&self.states[id as usize], around.ahead) {
                (State::Match, _) => {
                    // The pattern is unanchored, so nothing that follows a match can undo it.
                    pending.clear();
                    return SmallVec::from_slice(&[MATCH]);
                }
                (State::Fork(options), _) => pending.extend(options),
                (State::Assert(Assertion::Start, next), _) => pending.extend(around.at_start.then_some(next)),
                (State::Assert(Assertion::End, next), Some((at_end, _))) => pending.extend(at_end.then_some(next)),
                (State::Assert(Assertion::WordEdge(edge), next), Some((_, word))) => {
                    pending.extend(((around.word_before != word) == *edge).then_some(next));
                }
                _ => found.push(id),
            }
        }
        found.sort_unstable();
        found
    }
}

fn holds(set: &ClassUnicode, code: u32) -> bool {
    let ranges = set.ranges();
    ranges.get(ranges.partition_point(|range| u32::from(range.end()) < code)).is_some_and(|r| code >= r.start().into())
}

/// Accepts the strings that hold a match of `regex`.
pub(super) fn determinize(regex: &Regex) -> Result<Arc<Dfa>, TooComplex> {
    let words = word_characters();
    let mut nfa = Nfa { states: vec![State::Match], ..Nfa::default() };
    let start = nfa.add(regex, MATCH)?;
    if nfa.has_word_edges {
        nfa.set(&words);
    }
    nfa.visited = vec![0; nfa.states.len()];

    let ranges = nfa.sets.iter().flat_map(|set| set.ranges());
    let starts: Vec<u32> = ranges.flat_map(|range| [range.start().into(), u32::from(range.end()) + 1]).collect();
    if starts.len() * nfa.sets.len() > MAX_WORK {
        return Err(TOO_MANY_STATES);
    }
    let signature = |code| nfa.sets.iter().map(|set| holds(set, code)).collect::<SmallVec<[bool; 32]>>();
    let (alphabet, members) = Alphabet::new(starts, signature);
    let classes_of = |set: &&ClassUnicode| (0..members.len()).filter(|&class| holds(set, members[class])).collect();
    let set_classes: Vec<SmallVec<[usize; 4]>> = nfa.sets.iter().map(classes_of).collect();
    let is_word: Vec<bool> = members.iter().map(|&code| nfa.has_word_edges && holds(&words, code)).collect();

    let mut pending = vec![start];
    let states = nfa.closure(&mut pending, Around { at_start: true, word_before: false, ahead: None });
    let mut moves = vec![Vec::new(); members.len()];
    Dfa::explore(alphabet, Subset { states, at_start: true, word_before: false }, |subset, row| {
        let mut settle = |nfa: &mut Nfa, at_end, word| {
            pending.extend(&subset.states);
            let Subset { at_start, word_before, .. } = *subset;
            nfa.closure(&mut pending, Around { at_start, word_before, ahead: Some((at_end, word)) })
        };
        let accepts = settle(&mut nfa, true, false)[..] == [MATCH];
        for word in [false, true].into_iter().take(1 + usize::from(nfa.has_word_edges)) {
            for id in settle(&mut nfa, false, word) {
                match nfa.states[id as usize] {
                    State::Read { set, next } => {
                        let classes = set_classes[set].iter().filter(|&&class| is_word[class] == word);
                        classes.for_each(|&class| moves[class].push(next));
                    }
                    _ => moves.iter_mut().zip(&is_word).filter(|m| *m.1 == word).for_each(|m| m.0.push(MATCH)),
                }
            }
        }
        for (targets, &word_before) in moves.iter_mut().zip(&is_word) {
            // A match may begin at any position.
            targets.push(start);
            let states = nfa.closure(targets, Around { at_start: false, word_before, ahead: None });
            row.push(Subset { states, at_start: false, word_before });
        }
        if nfa.work > MAX_WORK { Err(TOO_MANY_STATES) } else { Ok(accepts) }
    })
}
