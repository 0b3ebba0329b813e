//! Which currency a text's signs and codes mean.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::{Layout, Miss};
use crate::packs::Country;
use crate::print::currency::{self, Sign};
use crate::print::{PrintedNumber, decimal_of};

impl Layout<'_> {
    /// Where an ISO currency stands, as its code or as a sign that can mean nothing else here.
    pub fn find_currency(&self, code: &str) -> Result<Range<usize>, Miss> {
        if let Some(named) = self.find_named(code) {
            return Ok(named);
        }
        let mut miss = Miss::Absent;
        for sign in currency::signs().iter().filter(|sign| sign.may_mean(code) || sign.is(code)) {
            let Some(place) = self.find_sign(&sign.sign) else { continue };
            match self.settle(sign) {
                Some(own) if own == code => return Ok(place),
                Some(_) => {}
                None if self.may_be_abroad(sign, code) => return Ok(place),
                None => miss = Miss::SignOfSeveralCurrencies,
            }
        }
        Err(miss)
    }

    /// Whether `code` is used everywhere, and the text shows no country that has `sign` for its own currency. No reader
    /// makes that code of the sign, but nothing speaks against an answer that names it.
    fn may_be_abroad(&self, sign: &Sign, code: &str) -> bool {
        let has_sign = |country: &&Country| country.currency.as_deref().is_some_and(|own| sign.may_mean(own));
        let is_named = |other: &String| self.find_named(other).is_some();
        self.packs().has("money.international", code)
            && !self.countries().iter().any(has_sign)
            && !sign.codes.iter().any(is_named)
    }

    fn countries(&self) -> &[&'static Country] {
        self.countries.get_or_init(|| self.packs().countries_in(self.text))
    }

    /// The code that `sign` stands for in this text.
    pub fn currency_of(&self, sign: &str) -> Option<&'static str> {
        self.settle(currency::sign(sign)?)
    }

    /// A sign that several currencies share means the one that the text names, or the locale's, or that of its country.
    fn settle(&self, sign: &'static Sign) -> Option<&'static str> {
        let codes = sign.codes.iter().map(String::as_str);
        let first = codes.clone().next()?;
        if sign.codes.len() == 1 {
            return Some(first);
        }
        let has_own_sign =
            |code: &str| currency::signs().iter().any(|own| own.codes == [code] && self.find_sign(&own.sign).is_some());
        let named: Vec<_> =
            codes.clone().filter(|code| self.find_named(code).is_some() || has_own_sign(code)).collect();
        match named[..] {
            [code] => return Some(code),
            [] => {}
            _ => return None,
        }
        if let Some(code) = self.locale.currency.filter(|code| sign.may_mean(code)) {
            return Some(code);
        }

        let at_home = |own: Option<&str>| codes.clone().find(|code| Some(*code) == own);
        let meant: BTreeSet<_> = self.countries().iter().map(|country| at_home(country.currency.as_deref())).collect();
        match Vec::from_iter(meant)[..] {
            [] | [None] if sign.usual => Some(first),
            [Some(code)] => Some(code),
            // Between Berlin and Boston, `$` is the US dollar. Between Berlin and Sydney, it may be either.
            [None, Some(code)] if code == first => Some(code),
            _ => None,
        }
    }

    /// The currencies that are printed with `amount`, or, if it has none, with any amount or heading: each as its code, or as
    /// its sign if nothing settles that.
    pub fn currencies_beside(&self, amount: Option<&Value>) -> BTreeSet<&str> {
        let amount = amount.and_then(Value::as_number).and_then(decimal_of);
        let signs = |is_wanted: &dyn Fn(&PrintedNumber) -> bool| -> BTreeSet<_> {
            let numbers = self.numbers().iter().filter(|number| is_wanted(number));
            numbers.filter_map(|number| currency::printed_with(self.text, &number.range, self.packs())).collect()
        };
        let own = signs(&|number| amount.is_some_and(|amount| number.readings.contains(&amount)));
        let mut signs =
            if own.is_empty() { signs(&|number| number.readings.iter().any(|value| value.scale() == 2)) } else { own };
        if signs.is_empty() {
            signs.extend(currency::in_brackets(self.text));
        }
        signs.into_iter().map(|sign| self.currency_of(sign).unwrap_or(sign)).collect()
    }

    /// The currency whose code the text prints, if it prints one only.
    pub fn only_currency(&self) -> Option<&str> {
        let words = self.grid().words.iter().map(|word| &self.text[word.range.clone()]);
        let codes: BTreeSet<_> = words.filter(|word| word.len() == 3 && currency::is_code(word)).collect();
        let mut named = codes.into_iter().filter(|code| self.find_sign(code).is_some());
        let only = named.next()?;
        named.next().is_none().then_some(only)
    }

    fn find_named(&self, code: &str) -> Option<Range<usize>> {
        // A sign names no currency.
        if currency::sign(code).is_some() {
            return None;
        }
        let by_name = |plural| self.find_text(&format!("{}{plural}", currency::name_of(code)?), 0);
        self.find_sign(code).or_else(|| ["", "s"].into_iter().find_map(by_name))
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
                && !self.packs().has("money.leads", currency::last_word(before));
            !before.ends_with(is_letter)
                && !after.starts_with(is_letter)
                && (!opens_phrase || !currency::is_code(sign))
                && !currency::ends_a_name(self.text, range, self.packs())
        })
    }
}
