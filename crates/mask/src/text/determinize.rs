//! From a parsed pattern to a [`Dfa`]. regex-automata builds the NFA and does the subset construction, over the
//! pattern's [`Codes`]. Its states are then copied into a table by class.

use std::sync::Arc;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Hir};
use rustc_hash::FxHashMap;

use super::UNBOUNDED;
use super::codes::Codes;
use super::dfa::{Dfa, TOO_MANY_STATES};
use super::pattern::Regex;
use crate::error::TooComplex;

/// Room for an NFA that counts up to the most states that a [`Dfa`] may have, over classes of many ranges.
const MAX_NFA_BYTES: usize = 32 << 20;
/// Room for the largest table that a [`Dfa`] may have, in regex-automata's wider rows, and for its subsets.
const MAX_CACHE_BYTES: usize = 64 << 20;
/// How many NFA states the subset construction may visit: under a second's work.
const MAX_VISITS: usize = 100_000_000;
/// Each branch copies the rest of the pattern. Sixteen that loop side by side are past the limit on states already.
const MAX_BRANCHES: usize = 64;
/// What regex-automata 0.4 keeps for each state beside its row and its subset: two pointers, an id and a header.
const STATE_OVERHEAD_BYTES: usize = 45;

/// Accepts the strings that hold a match of `regex`.
pub(super) fn determinize(regex: &Regex) -> Result<Arc<Dfa>, TooComplex> {
    match any_of(std::slice::from_ref(regex)) {
        Err(TOO_MANY_STATES) => any_of(&branches(regex).ok_or(TOO_MANY_STATES)?),
        built => built,
    }
}

fn any_of(regexes: &[Regex]) -> Result<Arc<Dfa>, TooComplex> {
    let (alphabet, codes) = Codes::new(regexes)?;
    let patterns: Vec<Hir> = regexes.iter().map(|regex| codes.rewrite(regex)).collect::<Result<_, _>>()?;
    let mut search = Search::new(&patterns, alphabet.classes)?;
    Dfa::explore(alphabet, search.start()?, |&state, row| {
        for &code in &codes.by_class {
            row.push(search.next(state, code)?);
        }
        search.accepts(state)
    })
}

/// `x(a|b)y` as `[^]*xay` and `[^]*xby`, split at its widest alternation.
///
/// regex-automata keeps a subset in the order in which its members began to match, so `a.*A|b.*B|…` has n! states
/// where 2ⁿ would do. Branches that all begin at the start of the text keep one order.
fn branches(regex: &Regex) -> Option<Vec<Regex>> {
    let parts = match regex {
        Regex::Sequence(parts) => parts,
        other => std::slice::from_ref(other),
    };
    let alternations = parts.iter().enumerate().filter_map(|(at, part)| match part {
        Regex::Either(options) if options.len() <= MAX_BRANCHES => Some((at, options)),
        _ => None,
    });
    let (at, options) = alternations.max_by_key(|(_, options)| options.len())?;
    let anything = Regex::Class(ClassUnicode::new([ClassUnicodeRange::new('\0', char::MAX)]));
    let before = [&[Regex::Repeat(Box::new(anything), 0, UNBOUNDED)], &parts[..at]].concat();
    let branch = |option| Regex::Sequence([&before, std::slice::from_ref(option), &parts[at + 1..]].concat());
    Some(options.iter().map(branch).collect())
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Searching(LazyStateID),
    /// A pattern is unanchored, so nothing that follows a match can undo it.
    Matched,
}

/// A search for the pattern, one code at a time. It uses the lazy DFA, because the dense one would also build all
/// that can follow a match, which for `a.{0,30}` and the like is most of the states.
struct Search {
    dfa: DFA,
    cache: Cache,
    classes: usize,
    /// For each state met: about how many NFA states it holds, and what it is to the mask.
    met: FxHashMap<LazyStateID, (usize, State)>,
    visits: usize,
}

impl Search {
    fn new(patterns: &[Hir], classes: usize) -> Result<Self, TooComplex> {
        let config = thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(Some(MAX_NFA_BYTES));
        let nfa = thompson::Compiler::new().configure(config).build_many_from_hir(patterns).map_err(too_large)?;
        // Clearing a full cache would void the ids that we hold, so it must be an error.
        let config = DFA::config().cache_capacity(MAX_CACHE_BYTES).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config.match_kind(MatchKind::All)).build_from_nfa(nfa).map_err(too_large)?;
        Ok(Self { cache: dfa.create_cache(), dfa, classes, met: FxHashMap::default(), visits: 0 })
    }

    fn start(&mut self) -> Result<State, TooComplex> {
        let config = start::Config::new().anchored(Anchored::No);
        let before = self.cache.memory_usage();
        let id = self.dfa.start_state(&mut self.cache, &config).map_err(too_large)?;
        self.arrive(id, before)
    }

    fn next(&mut self, state: State, code: char) -> Result<State, TooComplex> {
        let State::Searching(mut id) = state else { return Ok(state) };
        if id.is_dead() {
            return Ok(state);
        }
        let before = self.cache.memory_usage();
        for (index, byte) in code.encode_utf8(&mut [0; 4]).bytes().enumerate() {
            id = self.dfa.next_state(&mut self.cache, id, byte).map_err(too_large)?;
            // A match shows one byte late. One that shows later in a code is a `\B` inside it, which is no match.
            if index == 0 && id.is_match() {
                return Ok(State::Matched);
            }
        }
        if id.is_dead() { Ok(State::Searching(id)) } else { self.arrive(id, before) }
    }

    fn accepts(&mut self, state: State) -> Result<bool, TooComplex> {
        let State::Searching(id) = state else { return Ok(true) };
        Ok(self.dfa.next_eoi_state(&mut self.cache, id).map_err(too_large)?.is_match())
    }

    /// Counts the work of reaching `id`, from when the cache held `before` bytes.
    fn arrive(&mut self, id: LazyStateID, before: usize) -> Result<State, TooComplex> {
        let (size, state) = match self.met.get(&id) {
            Some(&known) => known,
            None => {
                // regex-automata limits memory, not time. A subset takes about a byte for each of its NFA states,
                // and is read once for each class.
                let row = size_of::<LazyStateID>() << self.dfa.byte_classes().stride2();
                let size = self.cache.memory_usage().saturating_sub(before + row + STATE_OVERHEAD_BYTES);
                self.visits += size * self.classes;
                let state = if self.has_matched(id)? { State::Matched } else { State::Searching(id) };
                self.met.insert(id, (size, state));
                (size, state)
            }
        };
        self.visits += size;
        if self.visits > MAX_VISITS { Err(TOO_MANY_STATES) } else { Ok(state) }
    }

    /// Whether a match ends here whatever follows: the end, a word character or another.
    fn has_matched(&mut self, id: LazyStateID) -> Result<bool, TooComplex> {
        if !self.accepts(State::Searching(id))? {
            return Ok(false);
        }
        for byte in [b'\0', b'0'] {
            if !self.dfa.next_state(&mut self.cache, id, byte).map_err(too_large)?.is_match() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// With these options regex-automata fails only at a limit on size.
fn too_large(_: impl std::error::Error) -> TooComplex {
    TOO_MANY_STATES
}
