//! A regular language with bounds on length. The length is a counter beside the automaton's state.

use std::sync::Arc;

use super::escape::{Decoded, Partial};
use super::{Dfa, UNBOUNDED};
use crate::error::TooComplex;

const MAX_LENGTH_TABLE: usize = 20_000_000;

/// Never empty.
#[derive(Debug)]
pub(crate) struct Language {
    dfa: Arc<Dfa>,
    min: u32,
    max: u32,
    /// For a format whose rare forms `dfa` leaves out: a superset of it, for use when it is negated.
    outer: Option<Arc<Dfa>>,
    /// Row `n - 1` holds, for each state, the fewest characters to acceptance that number at least `n`.
    needs: Vec<u32>,
    /// The most characters that any live position needs.
    deepest: u32,
}

/// A place inside a string.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cursor {
    pub state: u32,
    pub count: u32,
    partial: Partial,
}

impl Cursor {
    pub fn is_between_chars(self) -> bool {
        self.partial == Partial::None
    }
}

pub(crate) enum Step {
    /// With the character that the byte completed, if any.
    Inside(Cursor, Option<char>),
    Closed,
    Rejected,
}

/// All that decides which short texts may follow a cursor, whatever the schema.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Outlook {
    automaton: u128,
    state: u32,
    partial: Partial,
    at_least: u32,
    at_most: u32,
}

type Built = Result<Option<Arc<Language>>, TooComplex>;

impl Language {
    /// Every string. Each call gives its own, so that grammars do not contend for one reference count.
    pub fn any() -> Arc<Self> {
        Arc::new(Self { dfa: Dfa::any(), min: 0, max: UNBOUNDED, outer: None, needs: Vec::new(), deepest: 0 })
    }

    /// `None` if no string fits.
    pub fn new(dfa: Arc<Dfa>, min: u32, max: u32) -> Built {
        Self::with_outer(dfa, None, min, max)
    }

    pub(super) fn with_outer(dfa: Arc<Dfa>, outer: Option<Arc<Dfa>>, min: u32, max: u32) -> Built {
        if min > max || !dfa.is_live(0) {
            return Ok(None);
        }
        let min = if min <= dfa.distance[0] { 0 } else { min };
        let states = dfa.distance.len();
        let mut needs = Vec::new();
        if !dfa.is_any() {
            if min as usize * states * dfa.row(0).len() > MAX_LENGTH_TABLE {
                return Err(TooComplex("its minimum length is too great to combine with a pattern"));
            }
            for row in 0..min as usize {
                for state in 0..states as u32 {
                    let before = if row == 0 { &dfa.distance[..] } else { &needs[(row - 1) * states..] };
                    let best = dfa.row(state).iter().map(|&next| before[next as usize]).min();
                    needs.push(best.unwrap_or(UNBOUNDED).saturating_add(1));
                }
            }
        }
        let deepest = dfa.distance.iter().chain(&needs).filter(|&&need| need != UNBOUNDED).fold(min, |a, &b| a.max(b));
        let language = Self { dfa, min, max, outer, needs, deepest };
        Ok(language.is_viable(0, 0).then(|| Arc::new(language)))
    }

    pub fn dfa(&self) -> &Dfa {
        &self.dfa
    }

    pub fn is_any(&self) -> bool {
        self.dfa.is_any() && self.min == 0 && self.max == UNBOUNDED
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.dfa, &other.dfa) && (self.min, self.max) == (other.min, other.max)
    }

    /// Whether the counter can still make a difference.
    pub fn is_counting(&self, count: u32) -> bool {
        count < self.min || self.max != UNBOUNDED
    }

    /// The fewest characters that finish the string, or `UNBOUNDED`.
    #[inline]
    fn need(&self, state: u32, count: u32) -> u32 {
        match self.min.saturating_sub(count) {
            0 => self.dfa.distance[state as usize],
            short if self.needs.is_empty() => short,
            short => self.needs[(short as usize - 1) * self.dfa.distance.len() + state as usize],
        }
    }

    #[inline]
    pub fn is_viable(&self, state: u32, count: u32) -> bool {
        let need = self.need(state, count);
        need != UNBOUNDED && count.saturating_add(need) <= self.max
    }

    /// The fewest characters that lead from `state` to a dead one.
    pub fn margin(&self, state: u32) -> u32 {
        self.dfa.margins()[state as usize]
    }

    /// True only if every text of up to `length` characters may follow.
    #[inline]
    pub fn takes_all(&self, state: u32, count: u32, length: u32) -> bool {
        let margin = self.margin(state);
        margin > length
            && (count >= self.min || margin == UNBOUNDED)
            && count.saturating_add(length).saturating_add(self.deepest) <= self.max
    }

    /// True only if, for the next `horizon` bytes, `cursor` is as good as the start of a string without constraints.
    #[inline]
    pub fn is_free(&self, cursor: Cursor, horizon: u32) -> bool {
        let Cursor { state, count, .. } = cursor;
        cursor.is_between_chars()
            && count >= self.min
            && self.max - count >= horizon
            && self.dfa.accepts(state)
            && self.dfa.row(state).iter().all(|&next| next == state)
    }

    /// The step by a character that is the `count`th: the next state, if the string can still be finished from it.
    /// It agrees with [`is_viable`](Self::is_viable), and settles once all that depends on the count.
    pub fn step_to_count(&self, count: u32) -> impl Fn(u32, char) -> Option<u32> {
        let needs = match self.min.saturating_sub(count) {
            short if short == 0 || self.needs.is_empty() => &self.dfa.distance[..],
            short => &self.needs[(short as usize - 1) * self.dfa.distance.len()..],
        };
        let too_many = self.max.checked_sub(count).map_or(0, |room| room.saturating_add(1));
        let next = self.dfa.transitions();
        move |state, character| Some(next(state, character.into())).filter(|&state| needs[state as usize] < too_many)
    }

    /// Whether `states`, viable at count `from`, stay so up to count `to`.
    pub fn is_steady(&self, states: &[u32], from: u32, to: u32) -> bool {
        from >= self.min && states.iter().all(|&state| self.is_viable(state, to))
    }

    #[inline]
    pub fn step(&self, cursor: Cursor, byte: u8) -> Step {
        match cursor.partial.feed(byte) {
            Decoded::Char(code) => {
                let state = self.dfa.next(cursor.state, code);
                // A count that no longer matters stands still, so that the place repeats and its mask is reused.
                let count = cursor.count + u32::from(self.is_counting(cursor.count));
                if self.is_viable(state, count) {
                    Step::Inside(Cursor { state, count, partial: Partial::None }, char::from_u32(code))
                } else {
                    Step::Rejected
                }
            }
            Decoded::More(partial) if self.successors(Cursor { partial, ..cursor }).next().is_some() => {
                Step::Inside(Cursor { partial, ..cursor }, None)
            }
            Decoded::Quote if self.need(cursor.state, cursor.count) == 0 => Step::Closed,
            _ => Step::Rejected,
        }
    }

    /// Whether `bytes` may follow `cursor` without closing the string.
    pub fn stays_inside(&self, cursor: Cursor, bytes: &[u8]) -> bool {
        let step = |cursor, &byte| if let Step::Inside(next, _) = self.step(cursor, byte) { Some(next) } else { None };
        bytes.iter().try_fold(cursor, step).is_some()
    }

    /// Whether another character may come.
    pub fn can_grow(&self, cursor: Cursor) -> bool {
        if self.dfa.is_any() { cursor.count < self.max } else { self.successors(cursor).next().is_some() }
    }

    /// The viable states after the next character.
    fn successors(&self, cursor: Cursor) -> impl Iterator<Item = u32> {
        let classes = cursor.partial.candidates().into_iter().flat_map(|range| self.dfa.classes_in(range));
        let row = self.dfa.row(cursor.state);
        classes.map(|class| row[class]).filter(move |&state| self.is_viable(state, cursor.count + 1))
    }

    /// The byte that leads soonest to the string's end, other than the closing quote.
    pub fn best_byte(&self, cursor: Cursor) -> Option<u8> {
        let goal = self.need(cursor.state, cursor.count).saturating_sub(1);
        let rest = (b' '..=u8::MAX).filter(|&byte| byte != b'\\');
        let mut best = None;
        for byte in (b'0'..=b'9').chain(b'a'..=b'z').chain(rest).chain([b'\\']) {
            let Step::Inside(next, done) = self.step(cursor, byte) else { continue };
            let need = match done {
                Some(_) => self.need(next.state, next.count),
                None => self.successors(next).map(|state| self.need(state, next.count + 1)).min()?,
            };
            if need == goal {
                return Some(byte);
            }
            if best.is_none_or(|(least, _)| need < least) {
                best = Some((need, byte));
            }
        }
        best.map(|(_, byte)| byte)
    }

    /// Upper bounds on the bytes that finish the string: from its start, and from anywhere.
    pub fn closing_bytes(&self) -> (u64, u64) {
        let width = if self.dfa.is_any() { 1 } else { "\\u0000".len() as u64 };
        (u64::from(self.need(0, 0)) * width + 1, u64::from(self.deepest) * width + "ud83d\\ude00\"".len() as u64)
    }

    /// The outlook over the next `horizon` bytes.
    pub fn outlook(&self, cursor: Cursor, horizon: u32) -> Outlook {
        let (mut at_least, room) = (self.min.saturating_sub(cursor.count), self.max - cursor.count);
        let mut reach = horizon;
        if self.dfa.is_any() {
            at_least = at_least.min(horizon);
        } else {
            reach = reach.saturating_add(self.deepest);
        }
        let at_most = if room >= reach { UNBOUNDED } else { room };
        Outlook { automaton: self.dfa.fingerprint(), state: cursor.state, partial: cursor.partial, at_least, at_most }
    }

    fn fits(&self, dfa: &Dfa, text: &str) -> bool {
        self.is_any() || ((self.min..=self.max).contains(&(text.chars().count() as u32)) && dfa.accepts(dfa.run(text)))
    }

    pub fn contains(&self, text: &str) -> bool {
        self.fits(&self.dfa, text)
    }

    /// Like `contains`, but also true for a format's rare forms.
    pub fn may_contain(&self, text: &str) -> bool {
        self.fits(self.widest(), text)
    }

    fn widest(&self) -> &Arc<Dfa> {
        self.outer.as_ref().unwrap_or(&self.dfa)
    }

    pub fn intersect(self: &Arc<Self>, other: &Arc<Self>) -> Built {
        if other.is_any() || self.is_same(other) {
            return Ok(Some(self.clone()));
        }
        if self.is_any() {
            return Ok(Some(other.clone()));
        }
        let inexact = self.outer.is_some() || other.outer.is_some();
        let outer = inexact.then(|| self.widest().intersect(other.widest())).transpose()?;
        Self::with_outer(self.dfa.intersect(&other.dfa)?, outer, self.min.max(other.min), self.max.min(other.max))
    }

    /// The difference, in pieces that do not overlap.
    pub fn subtract(self: &Arc<Self>, other: &Self) -> Result<Vec<Arc<Self>>, TooComplex> {
        let mut pieces = Vec::new();
        if other.is_any() || self.is_same(other) {
            return Ok(pieces);
        }
        if other.min > 0 {
            pieces.extend(Self::new(self.dfa.clone(), self.min, self.max.min(other.min - 1))?);
        }
        if other.max != UNBOUNDED {
            pieces.extend(Self::new(self.dfa.clone(), self.min.max(other.max + 1), self.max)?);
        }
        if !other.dfa.is_any() {
            let dfa = self.dfa.intersect(&other.widest().complement())?;
            pieces.extend(Self::new(dfa, self.min.max(other.min), self.max.min(other.max))?);
        }
        Ok(pieces)
    }

    pub fn without<'a>(self: &Arc<Self>, strings: impl Iterator<Item = &'a str>) -> Built {
        let members: Vec<&str> = strings.filter(|text| self.contains(text)).collect();
        if members.is_empty() {
            return Ok(Some(self.clone()));
        }
        let dfa = self.dfa.intersect(&Dfa::of_strings(&members)?.complement())?;
        Self::with_outer(dfa, self.outer.clone(), self.min, self.max)
    }

    /// Whether `text` is a member that no other member starts with.
    pub fn is_final(&self, text: &str) -> bool {
        if self.is_any() {
            return false;
        }
        let cursor = Cursor { state: self.dfa.run(text), count: text.chars().count() as u32, ..Cursor::default() };
        self.successors(cursor).next().is_none() && self.contains(text)
    }

    /// A language in which refusing the closing quote after any of `taken` leads to no dead end. As long as each
    /// of them can be extended, that is this one, whose masks are cached already.
    pub fn avoiding<'a>(self: &Arc<Self>, taken: impl Iterator<Item = &'a str> + Clone) -> Option<Arc<Self>> {
        if !taken.clone().any(|text| self.is_final(text)) {
            return Some(self.clone());
        }
        self.without(taken).ok().flatten()
    }

    /// How many strings there are, counting no further than `enough`.
    pub fn count_up_to(&self, enough: u64) -> u64 {
        if self.dfa.is_any() && self.max >= 4 {
            return enough;
        }
        let (states, sizes) = (self.dfa.distance.len(), self.dfa.class_sizes());
        let (mut total, mut level) = (0u64, vec![(0u32, 1u64)]);
        for length in 0..=self.max {
            let accepted = level.iter().filter(|(state, _)| self.need(*state, length) == 0);
            total = accepted.fold(total, |sum, (_, ways)| sum.saturating_add(*ways));
            let loops = self.max == UNBOUNDED && length as usize > states;
            if level.is_empty() {
                break;
            } else if loops || total >= enough || level.iter().any(|&(_, ways)| ways >= enough) {
                return enough;
            }
            let mut next = rustc_hash::FxHashMap::<u32, u64>::default();
            for (state, ways) in level {
                for (&target, size) in self.dfa.row(state).iter().zip(&sizes) {
                    if self.is_viable(target, length + 1) {
                        let sum = next.entry(target).or_default();
                        *sum = sum.saturating_add(ways.saturating_mul(*size));
                    }
                }
            }
            level = next.into_iter().collect();
            if length as usize > states + (1 << 16) {
                break;
            }
        }
        total
    }
}
