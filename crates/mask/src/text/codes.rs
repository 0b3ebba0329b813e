//! Rewrites a pattern so that regex-automata, which reads bytes, takes one step for each character.
//!
//! Each class of characters that the pattern tells apart gets a *code*. So `\p{L}`, hundreds of states in UTF-8,
//! becomes one transition.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, Look, Repetition};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::UNBOUNDED;
use super::dfa::{Alphabet, TOO_MANY_STATES};
use super::pattern::{Regex, word_characters};
use crate::error::TooComplex;

/// How many times a character may be looked up in a set, to find the classes: under a second's work.
const MAX_LOOKUPS: usize = 20_000_000;

/// A character to stand for each class. The first 128 are one byte each; a pattern with more classes gets longer
/// codes, which regex-automata compiles as it does any UTF-8.
pub(super) struct Codes<'a> {
    pub by_class: Vec<char>,
    /// Each set of characters in the pattern, as the codes of its classes.
    by_set: FxHashMap<Set<'a>, ClassUnicode>,
}

/// Lets a set of characters be a key.
#[derive(PartialEq, Eq)]
struct Set<'a>(&'a [ClassUnicodeRange]);

impl std::hash::Hash for Set<'_> {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|range| (range.start(), range.end()).hash(hasher));
    }
}

impl Set<'_> {
    fn holds(&self, point: u32) -> bool {
        let at = self.0.partition_point(|range| u32::from(range.end()) < point);
        self.0.get(at).is_some_and(|range| point >= range.start().into())
    }
}

impl<'a> Codes<'a> {
    pub fn new(regexes: &'a [Regex]) -> Result<(Alphabet, Self), TooComplex> {
        let (mut by_set, mut has_word_edges) = (FxHashMap::default(), false);
        let mut pending = Vec::from_iter(regexes);
        while let Some(regex) = pending.pop() {
            match regex {
                Regex::Class(set) => _ = by_set.insert(Set(set.ranges()), ClassUnicode::empty()),
                Regex::Sequence(parts) | Regex::Either(parts) => pending.extend(parts),
                // What is repeated no times is not part of the pattern.
                Regex::Repeat(_, _, 0) | Regex::Assert(Look::Start | Look::End) | Regex::Ahead { .. } => {}
                Regex::Repeat(inner, ..) => pending.push(inner),
                Regex::Assert(_) => has_word_edges = true,
            }
        }
        let words = if has_word_edges { word_characters() } else { ClassUnicode::empty() };
        let words = Set(words.ranges());

        let sets: Vec<&Set> = by_set.keys().chain([&words]).collect();
        let ranges = sets.iter().flat_map(|set| set.0);
        let starts: Vec<u32> = ranges.flat_map(|range| [range.start().into(), u32::from(range.end()) + 1]).collect();
        if starts.len() * by_set.len() > MAX_LOOKUPS {
            return Err(TOO_MANY_STATES);
        }
        let signature = |point| sets.iter().map(|set| set.holds(point)).collect::<SmallVec<[bool; 32]>>();
        let (alphabet, members) = Alphabet::new(starts, signature);

        // regex-automata tests `\b` on the codes, so a class of word characters needs a word character as its code.
        // Codes cannot run out: there are no more classes of either kind than characters.
        let mut word_codes = words.0.iter().flat_map(|range| range.start()..=range.end());
        let mut other_codes = ('\0'..=char::MAX).filter(|&code| !words.holds(code.into()));
        let code = |&member: &u32| if words.holds(member) { word_codes.next() } else { other_codes.next() };
        let by_class: Vec<char> = members.iter().map(code).collect::<Option<_>>().ok_or(TOO_MANY_STATES)?;
        for (set, codes) in &mut by_set {
            let held = members.iter().zip(&by_class).filter(|(member, _)| set.holds(**member));
            *codes = ClassUnicode::new(held.map(|(_, &code)| ClassUnicodeRange::new(code, code)));
        }
        Ok((alphabet, Self { by_class, by_set }))
    }

    /// The same pattern over codes.
    pub fn rewrite(&self, regex: &'a Regex) -> Result<Hir, TooComplex> {
        let each = |parts: &'a [Regex]| parts.iter().map(|part| self.rewrite(part)).collect::<Result<_, _>>();
        Ok(match regex {
            Regex::Class(set) => Hir::class(Class::Unicode(self.by_set[&Set(set.ranges())].clone())),
            Regex::Sequence(parts) => Hir::concat(each(parts)?),
            Regex::Either(options) => Hir::alternation(each(options)?),
            Regex::Repeat(_, _, 0) => Hir::empty(),
            Regex::Repeat(inner, min, max) => {
                let (max, sub) = ((*max != UNBOUNDED).then_some(*max), Box::new(self.rewrite(inner)?));
                Hir::repetition(Repetition { min: *min, max, greedy: true, sub })
            }
            Regex::Assert(look) => Hir::look(*look),
            Regex::Ahead { .. } => return Err(TooComplex("it looks ahead other than straight after `^`")),
        })
    }
}
