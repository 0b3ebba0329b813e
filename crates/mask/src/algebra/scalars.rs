//! Sets of nulls, booleans, numbers and strings.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::TooComplex;
use crate::number::Range;
use crate::text::{Language, Literals};

/// The values that are written as a word. Bit `n` of [`Scalars::words`] stands for entry `n`.
pub(crate) const WORDS: [&[u8]; 3] = [b"null", b"true", b"false"];
pub(crate) const NULL: u8 = 1;
pub(crate) const TRUE: u8 = 2;
pub(crate) const FALSE: u8 = 4;

const MAX_PIECES: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct Scalars {
    pub words: u8,
    pub numbers: SmallVec<[Arc<Range>; 1]>,
    pub literals: Option<Arc<Literals>>,
    pub languages: SmallVec<[Arc<Language>; 1]>,
}

fn capped<T>(pieces: &[T]) -> Result<(), TooComplex> {
    if pieces.len() > MAX_PIECES { Err(super::TOO_MANY_ALTERNATIVES) } else { Ok(()) }
}

impl Scalars {
    pub fn is_empty(&self) -> bool {
        self.words == 0 && self.numbers.is_empty() && self.literals.is_none() && self.languages.is_empty()
    }

    pub fn literal_values(&self) -> &[Arc<str>] {
        self.literals.as_deref().map_or(&[], Literals::values)
    }

    pub fn has_string(&self, text: &str) -> bool {
        self.literals.as_ref().is_some_and(|literals| literals.contains(text.as_bytes()))
            || self.languages.iter().any(|language| language.contains(text))
    }

    /// A lower bound on the number of values, counting no further than needed to reach `enough`.
    pub fn count_at_least(&self, enough: u64) -> u64 {
        let singles: std::collections::BTreeSet<_> = self.numbers.iter().filter_map(|range| range.single()).collect();
        // Ranges may overlap, and so may languages: only the largest of each is certain.
        let numbers = self
            .numbers
            .iter()
            .map(|range| range.count_up_to(enough.min(1 << 16)))
            .fold(singles.len() as u64, u64::max);
        let strings = self.languages.iter().map(|language| language.count_up_to(enough));
        u64::from(self.words.count_ones()) + numbers + strings.fold(self.literal_values().len() as u64, u64::max)
    }

    /// The size of the automata.
    pub fn transitions(&self) -> usize {
        self.languages.iter().map(|language| language.dfa().size()).sum()
    }

    /// A rough measure of the work of combining the two.
    pub fn effort(&self, other: &Self) -> usize {
        self.numbers.len() * other.numbers.len()
            + self.literal_values().len()
            + self.transitions() * other.languages.len()
            + other.transitions() * self.languages.len()
    }

    pub fn union<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        let (mut all, mut literals) = (Self::default(), Vec::new());
        for set in sets {
            all.words |= set.words;
            // Only the latest are compared, which keeps a long list of constants linear.
            for range in &set.numbers {
                if !all.numbers.iter().rev().take(32).any(|known| known == range) {
                    all.numbers.push(range.clone());
                }
            }
            for language in &set.languages {
                if !all.languages.iter().rev().take(32).any(|known| known.is_same(language)) {
                    all.languages.push(language.clone());
                }
            }
            literals.extend_from_slice(set.literal_values());
        }
        match all.languages.iter().find(|language| language.is_any()) {
            Some(any) => all.languages = [any.clone()].into(),
            None => all.literals = Literals::shared(literals),
        }
        all
    }

    pub fn intersect(&self, other: &Self) -> Result<Self, TooComplex> {
        let mut both = Self { words: self.words & other.words, ..Self::default() };
        for a in &self.numbers {
            for b in &other.numbers {
                both.numbers.extend(if Arc::ptr_eq(a, b) { Some(a.clone()) } else { a.intersect(b)?.map(Arc::new) });
            }
        }
        for a in &self.languages {
            for b in &other.languages {
                both.languages.extend(a.intersect(b)?);
                capped(&both.languages)?;
            }
        }
        // An enum beside `"type": "string"` keeps its list, which may be long.
        for (listed, free) in [(self, other), (other, self)] {
            if listed.languages.is_empty() && free.languages.iter().any(|language| language.is_any()) {
                return Ok(Self { literals: listed.literals.clone(), ..both });
            }
        }
        let ours = self.literal_values().iter().filter(|text| other.has_string(text));
        let theirs = other.literal_values().iter().filter(|text| self.languages.iter().any(|set| set.contains(text)));
        both.literals = Literals::shared(ours.chain(theirs).cloned().collect());
        Ok(both)
    }

    pub fn subtract(&self, other: &Self) -> Result<Self, TooComplex> {
        let mut rest = Self { words: self.words & !other.words, ..self.clone() };
        for taken in &other.numbers {
            for range in std::mem::take(&mut rest.numbers) {
                rest.numbers.extend(range.subtract(taken)?.into_iter().map(Arc::new));
            }
            capped(&rest.numbers)?;
        }
        for taken in &other.languages {
            for language in std::mem::take(&mut rest.languages) {
                rest.languages.extend(language.subtract(taken)?);
            }
            capped(&rest.languages)?;
        }
        for language in std::mem::take(&mut rest.languages) {
            rest.languages.extend(language.without(other.literal_values().iter().map(|text| &**text))?);
        }
        let is_taken = |text: &&Arc<str>| {
            other.literals.as_ref().is_some_and(|literals| literals.contains(text.as_bytes()))
                || other.languages.iter().any(|language| language.may_contain(text))
        };
        if self.literal_values().iter().any(|text| is_taken(&text)) {
            let kept = self.literal_values().iter().filter(|text| !is_taken(text));
            rest.literals = Literals::shared(kept.cloned().collect());
        }
        Ok(rest)
    }
}
