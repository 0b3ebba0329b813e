//! Numbers in words, built as in English, up to 999: `six`, `twenty-four`, `one hundred and eighty`, `twenty-first`.

use std::ops::Range;

use super::is_letter;
use crate::packs::{Packs, Words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpelledNumber {
    /// In bytes.
    pub range: Range<usize>,
    pub value: u32,
    pub is_ordinal: bool,
}

/// Every number in words, in order. A piece of a larger number, or of a fraction, is none.
pub fn find_spelled(text: &str, packs: &Packs) -> Vec<SpelledNumber> {
    let numerals = Numerals::new(packs);
    let mut found = Vec::new();
    let mut position = 0;
    while let Some(offset) = text[position..].find(is_letter) {
        let start = position + offset;
        let words = numerals.run(text, start);
        let Some(last) = words.last() else {
            position = word_at(text, start).end;
            continue;
        };
        position = last.end;
        let words: Vec<_> = words.iter().map(|word| &text[word.clone()]).collect();
        found.extend(numerals.value_of(&words).map(|(value, is_ordinal)| SpelledNumber {
            range: start..position,
            value,
            is_ordinal,
        }));
    }
    found
}

fn word_at(text: &str, start: usize) -> Range<usize> {
    start..text[start..].find(|c| !is_letter(c)).map_or(text.len(), |length| start + length)
}

/// The words that numbers are made of.
struct Numerals<'a> {
    packs: &'a Packs,
    cardinals: &'a Words,
    ordinals: &'a Words,
    scales: &'a Words,
}

impl<'a> Numerals<'a> {
    fn new(packs: &'a Packs) -> Self {
        let [cardinals, ordinals, scales] = ["cardinals", "ordinals", "numbers.scales"].map(|list| packs.words(list));
        Self { packs, cardinals, ordinals, scales }
    }

    /// The run of number words from `start`. It passes over the `and` of `hundred and six` and of `two and a half`.
    fn run(&self, text: &str, start: usize) -> Vec<Range<usize>> {
        const LINKS: [&str; 2] = ["numbers.and", "numbers.a"];
        let mut words: Vec<Range<usize>> = Vec::new();
        let mut word = word_at(text, start);
        let mut links = 0;
        loop {
            let print = &text[word.clone()];
            let next = || {
                let rest = text[word.end..].trim_start_matches([' ', '\u{a0}', '\r', '\n', '-', '‐', '‑']);
                word_at(text, text.len() - rest.len())
            };
            // After a link, `two and three` are two numbers.
            let goes_on = || {
                links == 0
                    || words.last().is_some_and(|last| self.scales.contains(&text[last.clone()]))
                    || self.packs.has("numbers.half", &text[next()])
            };
            if self.scales.contains(print) || (self.one_word(print).is_some() && goes_on()) {
                words.push(word.clone());
                links = 0;
            } else if !words.is_empty() && LINKS.get(links).is_some_and(|link| self.packs.has(link, print)) {
                links += 1;
            } else {
                return words;
            }
            word = next();
        }
    }

    /// Its value, and whether it is an ordinal.
    fn one_word(&self, word: &str) -> Option<(u32, bool)> {
        match self.cardinals.list_of(word) {
            Some(value) => Some((value.parse().ok()?, false)),
            None => Some((self.ordinals.list_of(word)?.parse().ok()?, true)),
        }
    }

    fn value_of(&self, words: &[&str]) -> Option<(u32, bool)> {
        match *words {
            [count, hundred, ref rest @ ..] if self.packs.has("numbers.hundred", hundred) && rest.len() <= 2 => {
                let (count @ 1..=9, false) = self.one_word(count)? else { return None };
                let (rest, is_ordinal) = if rest.is_empty() { (0, false) } else { self.value_of(rest)? };
                (rest < 100).then_some((count * 100 + rest, is_ordinal))
            }
            [word] => self.one_word(word),
            [tens, units] => match (self.one_word(tens)?, self.one_word(units)?) {
                ((tens @ 20.., false), (units @ 1..=9, is_ordinal)) => Some((tens + units, is_ordinal)),
                _ => None,
            },
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<u32> {
        find_spelled(text, Packs::base()).iter().map(|number| number.value).collect()
    }

    #[test]
    fn reads_whole_numbers_only() {
        assert_eq!(found("Six months, twenty-\nfour days, ONE HUNDRED AND EIGHTY, the thirty-first"), [6, 24, 180, 31]);
        assert_eq!(found("two and three"), [2, 3]);
        assert_eq!(found("someone, two thousand and six, two and a half, one-third, five million"), [0; 0]);
    }
}
