//! The countries that a text shows, by its addresses, telephone numbers, tax numbers, IBANs, domains and currencies.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{PackError, Packs};
use crate::loose;
use crate::print::{DateOrder, currency, digit_runs};

/// A longer stretch between commas, in bytes, is no name of a place with its postcode.
const LONGEST_PLACE: usize = 48;

/// A `[countries.CODE]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Country {
    /// `None` if both orders are in use there.
    pub date_order: Option<DateOrder>,
    pub currency: Option<String>,
    /// A language whose tag, with no region, means this country.
    language: Option<String>,
    calling_code: Option<u16>,
    /// Patterns for its area codes within the North American plan.
    area_codes: Vec<String>,
    domain: Option<String>,
    /// Its own names, and those of its regions and large cities.
    places: Vec<String>,
    patterns: Vec<String>,
}

#[derive(Default)]
pub(super) struct Countries {
    by_code: BTreeMap<String, Country>,
    /// Most documents have nothing to settle, so it is built on first use.
    finder: OnceLock<Finder>,
}

struct Finder {
    patterns: Regex,
    /// The country of each pattern.
    codes: Vec<String>,
    /// By their loose spelling.
    places: FxHashMap<String, String>,
}

impl Country {
    fn all_patterns(&self, code: &str) -> Vec<String> {
        let mut patterns = self.patterns.clone();
        patterns.push(format!(r"\b{}\d\d( ?[0-9A-Z]{{4}}){{3}}", regex_syntax::escape(code)));
        // It takes the whole number, so that no part of it is read as another country's.
        patterns.extend(self.calling_code.map(|number| format!(r"\+ ?{number}\)?[ .-]?\(?\d[\d ()/-]{{6,}}")));
        if !self.area_codes.is_empty() {
            let area = self.area_codes.join("|");
            patterns.push(format!(r"(\(({area})\) ?\d{{3}}[ .-]|\b({area})[.-]\d{{3}}[.-]) ?\d{{4}}\b"));
            patterns.push(format!(r"\+1[ .-]?\(?({area})\)?[ .-]?\d{{3}}[ .-]?\d{{4}}\b"));
        }
        if let Some(domain) = &self.domain {
            let domain = regex_syntax::escape(domain);
            patterns.push(format!(r"(?i)(www\.|://|@)([a-z0-9-]+\.)+{domain}\.?([^a-z0-9.-]|$)"));
        }
        patterns
    }
}

/// `\b` and `\d` are ASCII, which keeps the automaton small.
fn pattern_syntax() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

impl Countries {
    /// A known country gains the places and patterns, and takes the other values that are given.
    pub fn merge(&mut self, added: BTreeMap<String, Country>, is_trusted: bool) -> Result<(), PackError> {
        for (code, country) in added {
            for pattern in if is_trusted { Vec::new() } else { country.all_patterns(&code) } {
                let built = Regex::builder().syntax(pattern_syntax()).build(&pattern);
                if let Err(error) = built {
                    let cause = error.syntax_error().map_or(error.to_string(), ToString::to_string);
                    return Err(PackError::Pattern { country: code, cause });
                }
            }
            if let Some(currency) = country.currency.as_ref().filter(|own| !currency::is_code(own)) {
                return Err(PackError::UnknownCurrency(currency.clone()));
            }
            let known = self.by_code.entry(code).or_default();
            known.date_order = country.date_order.or(known.date_order);
            known.currency = country.currency.or(known.currency.take());
            known.language = country.language.or(known.language.take());
            known.calling_code = country.calling_code.or(known.calling_code);
            known.domain = country.domain.or(known.domain.take());
            known.area_codes.extend(country.area_codes);
            known.places.extend(country.places);
            known.patterns.extend(country.patterns);
        }
        Ok(())
    }

    fn finder(&self) -> &Finder {
        self.finder.get_or_init(|| {
            let (mut patterns, mut codes, mut places) = (Vec::new(), Vec::new(), FxHashMap::default());
            for (code, country) in &self.by_code {
                patterns.extend(country.all_patterns(code));
                codes.resize(patterns.len(), code.clone());
                places.extend(country.places.iter().map(|place| (loose(place), code.clone())));
            }
            // Only where a pattern matches is asked for. Each is within the limit of size, so the set needs none.
            let config = Regex::config()
                .utf8_empty(false)
                .nfa_size_limit(None)
                .which_captures(regex_automata::nfa::thompson::WhichCaptures::Implicit);
            let patterns = Regex::builder().syntax(pattern_syntax()).configure(config).build_many(&patterns);
            Finder { patterns: patterns.expect("each pattern was checked"), codes, places }
        })
    }
}

impl Packs {
    /// The country of a language tag: its region, or else the one where that language is at home.
    pub(crate) fn country_of_tag(&self, language: &str, region: &str) -> Option<&Country> {
        let countries = &self.countries.by_code;
        let at_home = || countries.values().find(|country| country.language.as_deref() == Some(language));
        countries.get(&region.to_ascii_uppercase()).or_else(at_home)
    }

    /// Every country that `text` shows a sign of. A currency is a sign of all that use it.
    pub fn countries_in(&self, text: &str) -> Vec<&Country> {
        let finder = self.countries.finder();
        let matches: Vec<_> = finder.patterns.find_iter(text).collect();
        let mut codes: BTreeSet<&str> = matches.iter().map(|found| &*finder.codes[found.pattern()]).collect();

        // A postcode says more than the name beside it: `Paris, TX 75460`.
        let has_match = |cell: &Range<usize>| {
            let next = matches.get(matches.partition_point(|found| found.start() < cell.start));
            next.is_some_and(|found| found.start() < cell.end)
        };
        for line in crate::Grid::new(text).lines {
            // `Chile 4.50` is an item.
            if digit_runs(&text[line.range.clone()]).any(|run| is_amount(&text[line.range.clone()][run])) {
                continue;
            }
            for cell in line.cells.iter().filter(|cell| !has_match(cell)) {
                codes.extend(finder.places_in(&text[cell.clone()]));
            }
        }

        let amounts = digit_runs(text).filter(|run| is_amount(&text[run.clone()]));
        let signs: BTreeSet<_> = amounts.filter_map(|run| currency::printed_with(text, &run, self)).collect();
        for currency in signs.into_iter().chain(currency::in_brackets(text)).filter_map(currency::usual_code) {
            if !self.has("money.international", currency) {
                let users = self.countries.by_code.iter().filter(|(_, own)| own.currency.as_deref() == Some(currency));
                codes.extend(users.map(|(code, _)| code.as_str()));
            }
        }
        codes.into_iter().map(|code| &self.countries.by_code[code]).collect()
    }
}

impl Finder {
    /// The countries of the places that stand between the commas of `cell`, alone or with a postcode.
    fn places_in(&self, cell: &str) -> Vec<&str> {
        let parts: Vec<_> = cell.split([',', '·', '•', '，']).flat_map(|part| part.split(" - ")).collect();
        let mut codes = Vec::new();
        for (index, part) in parts.iter().enumerate().filter(|(_, part)| part.len() <= LONGEST_PLACE) {
            let name: String = part.split_whitespace().filter(|word| !word.contains(char::is_numeric)).collect();
            let Some(code) = self.places.get(&loose(&name)) else { continue };
            // In `Paris, KY`, the state makes it another Paris.
            let next = parts.get(index + 1).map_or("", |next| next.trim());
            let is_elsewhere = next.len() == 2 && next.bytes().all(|byte| byte.is_ascii_uppercase()) && next != code;
            if !is_elsewhere {
                codes.push(code.as_str());
            }
        }
        codes
    }
}

/// Whether a run of digits has cents or a group, as `4.50` and `16.500` have, and the `204` of `RM 204` has not.
fn is_amount(run: &str) -> bool {
    run.rsplit_once(['.', ',']).is_some_and(|(_, last)| matches!(last.len(), 2 | 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_embedded_country_is_valid_and_is_found_by_its_places() {
        let embedded = &Packs::base().countries.by_code;
        Countries::default().merge(embedded.clone(), false).unwrap();
        for country in embedded.values() {
            for place in &country.places {
                let found = Packs::base().countries_in(&format!("4 Mill Yard, {place}"));
                assert!(matches!(found[..], [only] if std::ptr::eq(only, country)), "{place}");
            }
        }
    }
}
