//! Numbers that a text spells out, as contracts do.

use std::ops::Range;

use rust_decimal::Decimal;

use super::{Layout, loose, loose_words};
use crate::print::{SpelledNumber, find_spelled};

impl Layout<'_> {
    pub fn spelled(&self) -> &[SpelledNumber] {
        self.spelled.get_or_init(|| find_spelled(self.text, self.packs()))
    }

    fn cardinals(&self, value: Decimal) -> impl Iterator<Item = &SpelledNumber> {
        self.spelled().iter().filter(move |number| !number.is_ordinal && Decimal::from(number.value) == value)
    }

    /// A term of years often ends on `the second anniversary`.
    pub fn is_anniversary(&self, number: &SpelledNumber) -> bool {
        loose_words(&self.text[number.range.end..]).take(3).any(|word| self.packs().has("numbers.anniversary", &word))
    }

    /// 6, in `six months`.
    pub fn find_in_words(&self, value: Decimal) -> Option<Range<usize>> {
        let counts_something = |number: &&SpelledNumber| {
            number.value != 1
                || loose_words(&self.text[number.range.end..])
                    .next()
                    .is_some_and(|word| self.packs().has("numbers.periods", &word))
        };
        let is_anniversary =
            |number: &&SpelledNumber| Decimal::from(number.value) == value && self.is_anniversary(number);
        self.cardinals(value)
            .find(counts_something)
            .or_else(|| self.spelled().iter().find(is_anniversary))
            .map(|number| number.range.clone())
    }

    /// `3 years` or `three years`, in `three (3) years`, `3 (three) years` or either of those two.
    pub fn find_count(&self, text: &str) -> Option<Range<usize>> {
        let (value, unit) = match find_spelled(text, self.packs()).first() {
            Some(number) if number.range.start == 0 && !number.is_ordinal => (number.value, &text[number.range.end..]),
            _ => text.split_once([' ', '-']).and_then(|(digits, unit)| Some((digits.parse().ok()?, unit)))?,
        };
        let unit = loose(unit);
        let digits = value.to_string();
        let in_words = self.cardinals(value.into()).map(|number| &number.range);
        in_words.chain(self.places_of(value.into())).find_map(|number| {
            // The same number may follow again, in figures.
            let mut wanted = unit.as_str();
            let mut end = number.end;
            for piece in self.text[number.end..].split_inclusive(|c: char| c.is_whitespace() || "()-,.;:".contains(c)) {
                let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
                let repeats = word == digits && wanted == unit && piece.ends_with(')');
                if !repeats {
                    wanted = wanted.strip_prefix(&loose(word))?;
                }
                if wanted.is_empty() {
                    return (!unit.is_empty()).then_some(number.start..end + word.len());
                }
                if piece.ends_with([',', '.', ';', ':']) {
                    return None;
                }
                end += piece.len();
            }
            None
        })
    }
}
