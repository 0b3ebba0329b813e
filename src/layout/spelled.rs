//! Numbers that a text spells out, as contracts do.

use std::ops::Range;

use rust_decimal::Decimal;

use super::{Layout, loose};
use crate::shape::print::{SpelledNumber, find_spelled, is_among};

/// `one` is mostly a pronoun, so it is a number only before one of these.
const PERIODS: &str = "year month week day hour calendar business working full night";

impl Layout<'_> {
    fn cardinals(&self, value: Decimal) -> impl Iterator<Item = &SpelledNumber> {
        let spelled = self.spelled.get_or_init(|| find_spelled(self.text));
        spelled.iter().filter(move |number| !number.is_ordinal && Decimal::from(number.value) == value)
    }

    /// 6, in `six months`.
    pub fn find_in_words(&self, value: Decimal) -> Option<Range<usize>> {
        let counts_something = |number: &&SpelledNumber| {
            let mut next =
                self.text[number.range.end..].split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            number.value != 1 || next.next().is_some_and(|word| is_among(PERIODS, word))
        };
        self.cardinals(value).find(counts_something).map(|number| number.range.clone())
    }

    /// `3 years` or `three years`, in `three (3) years`, `3 (three) years` or either of those two.
    pub fn find_count(&self, text: &str) -> Option<Range<usize>> {
        let (value, unit) = match find_spelled(text).first() {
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
