//! Which currency a text's signs and codes mean.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::Layout;
use crate::print::{PrintedNumber, currency, decimal_of};

impl Layout<'_> {
    /// Where an ISO currency stands, as its code or as a sign that can mean nothing else here.
    pub fn find_currency(&self, code: &str) -> Option<Range<usize>> {
        let mut signs = currency::SIGNS.iter().map(|(sign, _)| *sign);
        self.find_named(code)
            .or_else(|| signs.find_map(|sign| self.find_sign(sign).filter(|_| self.currency_of(sign) == Some(code))))
    }

    /// The code that `sign` stands for in this text.
    pub fn currency_of(&self, sign: &str) -> Option<&'static str> {
        let codes = currency::codes_of(sign)?;
        let has_own_sign =
            |code: &&str| currency::SIGNS.iter().any(|(own, only)| *only == [*code] && self.find_sign(own).is_some());
        let mut named = codes.iter().filter(|code| self.find_named(code).is_some() || has_own_sign(code));
        match (named.next(), named.next()) {
            (Some(_), Some(_)) => None,
            (named, _) => named.or(codes.first()).copied(),
        }
    }

    /// The codes of the currencies that are printed beside `amount`, or, if it has none, beside any number.
    pub fn currencies_beside(&self, amount: Option<&Value>) -> BTreeSet<&str> {
        let amount = amount.and_then(Value::as_number).and_then(decimal_of);
        let signs = |is_wanted: &dyn Fn(&PrintedNumber) -> bool| -> BTreeSet<_> {
            let numbers = self.numbers().iter().filter(|number| is_wanted(number));
            numbers.flat_map(|number| currency::beside(self.text, &number.range)).collect()
        };
        let own = signs(&|number| amount.is_some_and(|amount| number.readings.contains(&amount)));
        let signs =
            if own.is_empty() { signs(&|number| number.readings.iter().any(|value| value.scale() == 2)) } else { own };
        signs
            .into_iter()
            .filter_map(|sign| Some(sign).filter(|sign| currency::is_code(sign)).or_else(|| self.currency_of(sign)))
            .collect()
    }

    /// The currency whose code the text prints, if it prints one only.
    pub fn only_currency(&self) -> Option<&str> {
        let words = self.grid().words.iter().map(|word| &self.text[word.range.clone()]);
        let codes: BTreeSet<_> = words.filter(|word| word.len() == 3 && currency::is_code(word)).collect();
        let mut named = codes.into_iter().filter(|code| self.find_sign(code).is_some());
        named.next().filter(|_| named.next().is_none())
    }

    fn find_named(&self, code: &str) -> Option<Range<usize>> {
        let name = currency::NAMES.iter().find(|(named, _)| *named == code).map(|(_, name)| name);
        self.find_sign(code)
            .or_else(|| ["", "s"].iter().find_map(|plural| self.find_text(&format!("{}{plural}", name?), 0)))
    }

    fn find_sign(&self, sign: &str) -> Option<Range<usize>> {
        let is_letter = |c: char| c.is_ascii_alphabetic();
        let upper = sign.to_uppercase();
        let places = self.text.match_indices(sign).chain(self.text.match_indices(&upper));
        places.map(|(start, found)| start..start + found.len()).find(|range| {
            let (before, after) = (&self.text[..range.start], &self.text[range.end..]);
            // `CAD drawings` and `ALL PRICES` name no currency.
            let opens_phrase = after.strip_prefix(' ').is_some_and(|next| next.starts_with(is_letter))
                && !before.trim_end_matches(' ').ends_with(|c: char| c.is_ascii_digit())
                && !before.ends_with("in ")
                && !before.ends_with("IN ");
            !before.ends_with(is_letter) && !after.starts_with(is_letter) && (!opens_phrase || !currency::is_code(sign))
        })
    }
}
