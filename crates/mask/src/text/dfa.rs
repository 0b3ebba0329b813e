//! A deterministic automaton over the characters of a decoded string, with what regex-automata lacks: products,
//! complements, and the distance from each state to acceptance.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::UNBOUNDED;
use crate::error::TooComplex;

const MAX_STATES: usize = 50_000;
const MAX_TRANSITIONS: usize = 2_000_000;
pub(super) const TOO_MANY_STATES: TooComplex = TooComplex("its automaton has too many states");

/// The characters, split into classes that an automaton need not tell apart.
#[derive(Clone, Debug, Hash)]
pub(super) struct Alphabet {
    /// Where each interval of code points starts, and its class. No interval holds only surrogates.
    intervals: Vec<(u32, u32)>,
    ascii: [u8; 128],
    pub classes: usize,
}

impl Alphabet {
    /// Cuts the code points at `starts`; intervals with equal `signature` share a class.
    /// Also returns a member of each class.
    pub fn new<S: std::hash::Hash + Eq>(mut starts: Vec<u32>, mut signature: impl FnMut(u32) -> S) -> (Self, Vec<u32>) {
        starts.push(0);
        starts.retain(|&start| start <= char::MAX.into());
        starts.iter_mut().filter(|start| char::from_u32(**start).is_none()).for_each(|start| *start = 0xE000);
        starts.sort_unstable();
        starts.dedup();
        let (mut ids, mut members, mut intervals) = (FxHashMap::default(), Vec::new(), Vec::<(u32, u32)>::new());
        for start in starts {
            let class = *ids.entry(signature(start)).or_insert_with(|| {
                members.push(start);
                members.len() as u32 - 1
            });
            if intervals.last().is_none_or(|last| last.1 != class) {
                intervals.push((start, class));
            }
        }
        // Classes are numbered by their first member, so those of ASCII fit a byte.
        let mut ascii = [0; 128];
        for &(start, class) in intervals.iter().take_while(|interval| interval.0 < 128) {
            ascii[start as usize..].fill(class as u8);
        }
        (Self { intervals, ascii, classes: members.len() }, members)
    }

    fn interval(&self, code: u32) -> usize {
        match self.intervals.last() {
            // Few patterns tell apart the characters beyond ASCII.
            Some(last) if last.0 <= code => self.intervals.len() - 1,
            _ => self.intervals.partition_point(|interval| interval.0 <= code) - 1,
        }
    }

    #[inline]
    fn class(&self, code: u32) -> usize {
        self.ascii.get(code as usize).map_or_else(|| self.intervals[self.interval(code)].1 as usize, |&id| id.into())
    }
}

/// State 0 is the start. Every state has a transition for every class.
#[derive(Debug)]
pub(crate) struct Dfa {
    alphabet: Alphabet,
    next: Vec<u32>,
    /// The fewest characters from each state to an accepting one; `UNBOUNDED` for a dead state.
    pub(super) distance: Vec<u32>,
    margin: OnceLock<Vec<u32>>,
    fingerprint: OnceLock<u128>,
}

impl Dfa {
    pub fn any() -> Arc<Self> {
        static ANY: LazyLock<Arc<Dfa>> = LazyLock::new(|| {
            let alphabet = Alphabet::new(Vec::new(), |_| ()).0;
            Arc::new(Dfa {
                alphabet,
                next: vec![0],
                distance: vec![0],
                margin: OnceLock::new(),
                fingerprint: OnceLock::new(),
            })
        });
        ANY.clone()
    }

    /// Builds the states reachable from `start`. `expand` lists a state's successor for each class and says
    /// whether the state accepts.
    pub(super) fn explore<S: Copy + Eq + std::hash::Hash>(
        alphabet: Alphabet,
        start: S,
        mut expand: impl FnMut(&S, &mut Vec<S>) -> Result<bool, TooComplex>,
    ) -> Result<Arc<Self>, TooComplex> {
        let mut ids = FxHashMap::from_iter([(start, 0)]);
        let (mut states, mut next, mut accepts, mut row) = (vec![start], Vec::new(), Vec::new(), Vec::new());
        while accepts.len() < states.len() {
            accepts.push(expand(&states[accepts.len()], &mut row)?);
            // Neighbouring classes mostly lead to one state, the dead one above all, so a run is looked up once.
            for run in row.chunk_by(S::eq) {
                let id = *ids.entry(run[0]).or_insert_with(|| {
                    states.push(run[0]);
                    states.len() as u32 - 1
                });
                next.extend(std::iter::repeat_n(id, run.len()));
            }
            row.clear();
            if states.len() > MAX_STATES || next.len() > MAX_TRANSITIONS {
                return Err(TOO_MANY_STATES);
            }
        }
        Ok(Self::new(alphabet, next, &accepts))
    }

    fn new(alphabet: Alphabet, next: Vec<u32>, accepts: &[bool]) -> Arc<Self> {
        if accepts.iter().all(|&accept| accept) {
            return Self::any();
        }
        let distance = distances(&next, alphabet.classes, |state| accepts[state]);
        Arc::new(Self { alphabet, next, distance, margin: OnceLock::new(), fingerprint: OnceLock::new() })
    }

    /// The fewest characters from each state to a dead one.
    pub(super) fn margins(&self) -> &[u32] {
        self.margin.get_or_init(|| distances(&self.next, self.alphabet.classes, |state| !self.is_live(state as u32)))
    }

    /// Accepts exactly `strings`.
    pub fn of_strings(strings: &[&str]) -> Result<Arc<Self>, TooComplex> {
        let used: rustc_hash::FxHashSet<u32> = strings.iter().flat_map(|text| text.chars()).map(u32::from).collect();
        let starts = used.iter().flat_map(|&code| [code, code + 1]).collect();
        let (alphabet, _) = Alphabet::new(starts, |code| used.get(&code).copied());
        const DEAD: u32 = 1;
        let (mut next, mut accepts) = (vec![DEAD; 2 * alphabet.classes], vec![false; 2]);
        for text in strings {
            let mut state = 0;
            for character in text.chars() {
                let cell = state * alphabet.classes + alphabet.class(character.into());
                if next[cell] == DEAD {
                    next[cell] = accepts.len() as u32;
                    accepts.push(false);
                    next.resize(accepts.len() * alphabet.classes, DEAD);
                }
                if next.len() > MAX_TRANSITIONS {
                    return Err(TOO_MANY_STATES);
                }
                state = next[cell] as usize;
            }
            accepts[state] = true;
        }
        Ok(Self::new(alphabet, next, &accepts))
    }

    pub fn size(&self) -> usize {
        self.next.len()
    }

    pub fn is_any(&self) -> bool {
        self.distance == [0]
    }

    pub(super) fn complement(&self) -> Arc<Self> {
        let accepts: Vec<bool> = self.distance.iter().map(|&distance| distance != 0).collect();
        Self::new(self.alphabet.clone(), self.next.clone(), &accepts)
    }

    pub(super) fn intersect(self: &Arc<Self>, other: &Arc<Self>) -> Result<Arc<Self>, TooComplex> {
        if self.is_any() || Arc::ptr_eq(self, other) {
            return Ok(other.clone());
        }
        if other.is_any() {
            return Ok(self.clone());
        }
        let starts = self.alphabet.intervals.iter().chain(&other.alphabet.intervals).map(|interval| interval.0);
        let classes = |code| (self.alphabet.class(code), other.alphabet.class(code));
        let (alphabet, members) = Alphabet::new(starts.collect(), classes);
        let pairs: Vec<_> = members.into_iter().map(classes).collect();
        Self::explore(alphabet, Some((0, 0)), |state, row| {
            row.extend(pairs.iter().map(|&(left, right)| {
                let (a, b) = (*state)?;
                let (a, b) = (self.row(a)[left], other.row(b)[right]);
                (self.is_live(a) && other.is_live(b)).then_some((a, b))
            }));
            Ok(state.is_some_and(|(a, b)| self.accepts(a) && other.accepts(b)))
        })
    }

    /// A state's successors, by class.
    #[inline]
    pub fn row(&self, state: u32) -> &[u32] {
        &self.next[state as usize * self.alphabet.classes..][..self.alphabet.classes]
    }

    #[inline]
    pub(super) fn next(&self, state: u32, code: u32) -> u32 {
        self.next[state as usize * self.alphabet.classes + self.alphabet.class(code)]
    }

    /// [`next`](Self::next) for a tight loop, which can then keep the table's place in registers.
    pub(super) fn transitions(&self) -> impl Fn(u32, u32) -> u32 {
        let (next, alphabet, classes) = (&self.next[..], &self.alphabet, self.alphabet.classes);
        move |state, code| next[state as usize * classes + alphabet.class(code)]
    }

    pub(super) fn run(&self, text: &str) -> u32 {
        text.chars().fold(0, |state, character| self.next(state, character.into()))
    }

    pub(super) fn accepts(&self, state: u32) -> bool {
        self.distance[state as usize] == 0
    }

    pub(super) fn is_live(&self, state: u32) -> bool {
        self.distance[state as usize] != UNBOUNDED
    }

    /// The classes of the code points `low..=high`, with repeats.
    pub fn classes_in(&self, (low, high): (u32, u32)) -> impl Iterator<Item = usize> {
        let from = if low <= high { self.alphabet.interval(low) } else { self.alphabet.intervals.len() };
        let intervals = self.alphabet.intervals[from..].iter();
        intervals.take_while(move |interval| interval.0 <= high).map(|interval| interval.1 as usize)
    }

    /// How many characters each class holds.
    pub(super) fn class_sizes(&self) -> Vec<u64> {
        let rank = |code: u32| u64::from(if code >= 0xE000 { code - 0x800 } else { code });
        let mut sizes = vec![0; self.alphabet.classes];
        let mut end = u32::from(char::MAX) + 1;
        for &(start, class) in self.alphabet.intervals.iter().rev() {
            sizes[class as usize] += rank(end) - rank(start);
            end = start;
        }
        sizes
    }

    /// Names the automaton by its content, so that schemas share masks. The hash is keyed at random, which
    /// stops a schema from being made to collide with another.
    pub(super) fn fingerprint(&self) -> u128 {
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        *self.fingerprint.get_or_init(|| {
            let half = |salt: u8| u128::from(KEYS.hash_one((salt, &self.alphabet, &self.next, &self.distance)));
            half(0) << 64 | half(1)
        })
    }
}

/// The fewest transitions from each state to a goal, or `UNBOUNDED`.
fn distances(next: &[u32], classes: usize, is_goal: impl Fn(usize) -> bool) -> Vec<u32> {
    let states = next.len() / classes;
    // The states that lead to each state, as linked lists of (source, earlier edge). A run of classes is one edge.
    let (mut last, mut edges) = (vec![UNBOUNDED; states], Vec::with_capacity(4 * states));
    for (source, row) in next.chunks_exact(classes).enumerate() {
        for run in row.chunk_by(u32::eq) {
            let earlier = std::mem::replace(&mut last[run[0] as usize], edges.len() as u32);
            edges.push((source as u32, earlier));
        }
    }
    let mut distance: Vec<u32> = (0..states).map(|state| if is_goal(state) { 0 } else { UNBOUNDED }).collect();
    let mut queue: std::collections::VecDeque<usize> = (0..states).filter(|&state| is_goal(state)).collect();
    while let Some(state) = queue.pop_front() {
        let mut edge = last[state];
        while let Some(&(source, earlier)) = edges.get(edge as usize) {
            let source = source as usize;
            if distance[source] == UNBOUNDED {
                distance[source] = distance[state] + 1;
                queue.push_back(source);
            }
            edge = earlier;
        }
    }
    distance
}
