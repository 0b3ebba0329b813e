//! Holds a reshaped answer to its draft: reshaping may only transcribe.

use std::ops::Range;

use rightshape_page::print::{Misprint, PrintedNumber, parse_number};
use rightshape_page::{Layout, line_around, loose};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::places::Place;
use super::{Violation, excerpt, rules};
use crate::shape::Locale;

const NEGATIONS: [&str; 9] = ["not", "no", "never", "t", "false", "nicht", "pas", "niet", "without"];
const NOTHING: [&str; 7] = ["", "null", "none", "nil", "na", "unknown", "notfound"];

/// A draft, with the stretch of text that follows each `name:` in it.
pub(crate) struct Draft<'a> {
    source: Layout<'a>,
    /// By the letters of the name.
    stretches: FxHashMap<String, Vec<&'a str>>,
}

impl<'a> Draft<'a> {
    pub fn new(text: &'a str, locale: Locale, field_names: impl Iterator<Item = &'a str>) -> Self {
        let mut stretches: FxHashMap<_, Vec<_>> = field_names.map(|name| (loose(name), Vec::new())).collect();
        let mut keys: Vec<(String, Range<usize>)> = Vec::new();
        let mut previous = 0;
        for (colon, _) in text.match_indices([':', '=']) {
            let start =
                text[previous..colon].rfind(['\n', '{', '[', ',', ';', '(']).map_or(previous, |at| previous + at + 1);
            let key = text[start..colon].trim();
            let name = loose(key.trim_start_matches(|c: char| c.is_ascii_digit()));
            if stretches.contains_key(&name) || (key.len() > 2 && key.starts_with('"') && key.ends_with('"')) {
                keys.push((name, start..colon + 1));
            }
            previous = colon + 1;
        }
        for (index, (name, key)) in keys.iter().enumerate() {
            let stretch = text[key.end..keys.get(index + 1).map_or(text.len(), |(_, next)| next.start)].trim();
            // What opens an object says nothing of its own: the values stand under the keys inside.
            if stretch.is_empty() || !stretch.chars().all(|c| c.is_whitespace() || "[{".contains(c)) {
                stretches.entry(name.clone()).or_default().push(stretch.trim_start_matches(['*', ' ']));
            }
        }
        Self { source: Layout::new(text, locale), stretches }
    }

    /// Whether the draft has `name:` in it.
    pub fn has_key(&self, name: &str) -> bool {
        self.stretches.get(&loose(name)).is_some_and(|stretches| !stretches.is_empty())
    }

    /// `places` are those of the transcript. `field_names` has each asked field's name and pointer.
    pub(super) fn violations(&self, places: &[Place<'_>], field_names: &[(String, String)]) -> Vec<Violation> {
        let mut by_name: FxHashMap<String, Vec<&Place<'_>>> = FxHashMap::default();
        for place in places.iter().filter(|place| place.value.is_some_and(|value| !value.is_null())) {
            by_name.entry(loose(place.path.0.last().map_or("", String::as_str))).or_default().push(place);
        }
        let mut found = Vec::new();
        for (name, places) in &by_name {
            let mut stretches = self.filled_stretches(name);
            if stretches.is_empty() {
                // Where the draft says that a field has no value, one from further on is not its value.
                stretches.extend(self.stretches.get(name).into_iter().flatten().map(|stretch| first_line(stretch)));
            }
            let mut from = 0;
            for (index, place) in places.iter().enumerate() {
                let own = match stretches.len() {
                    count if count == places.len() => &stretches[index..=index],
                    count if count > places.len() && !place.in_list && places.len() == 1 => &stretches[..],
                    _ => &[],
                };
                let is_text = place.value.is_some_and(Value::is_string) && !place.shape.has_format("date");
                let gives = |stretch: &&str| {
                    let stretch = if is_text { stretch } else { first_line(stretch) };
                    supports(&Layout::new(stretch, self.source.locale), place, true)
                };
                let is_held = match own {
                    [] => supports(&self.source, place, false) && self.keeps_order(place, &mut from),
                    _ => own.iter().all(gives),
                };
                if !is_held {
                    let value = place.value.map(Value::to_string).unwrap_or_default();
                    let message = format!("the draft does not give {} for this field", excerpt(&value));
                    found.push(Violation::new(rules::ALTERED_VALUE, &place.pointer, message));
                }
            }
        }
        for (name, pointer) in field_names {
            let kept = by_name.get(&loose(name)).map_or(&[][..], Vec::as_slice);
            let is_reported = kept.iter().any(|place| found.iter().any(|violation| violation.field == place.pointer));
            if !is_reported && drops_something(&self.filled_stretches(&loose(name)), kept) {
                let pointer = kept.first().map_or(pointer, |place| &place.pointer);
                found.push(Violation::new(
                    rules::ALTERED_VALUE,
                    pointer,
                    format!("part of the draft's `{name}` was left out"),
                ));
            }
        }
        if found.is_empty()
            && let Some(number) = self.number_left_out(places)
        {
            found.push(Violation::new(rules::ALTERED_VALUE, "", format!("no row holds the draft's {number}")));
        }
        found.sort_by(|a, b| a.field.cmp(&b.field));
        found
    }

    /// Rows are transcribed in order, so each value of a field stands after the one before it.
    fn keeps_order(&self, place: &Place<'_>, from: &mut usize) -> bool {
        let Some(value) = place.value.filter(|_| place.in_list && !place.is_choice()) else { return true };
        let Ok(range) = self.source.find(value, *from) else { return true };
        range.start >= std::mem::replace(from, range.end)
    }

    /// With rows of numbers and no keys to count, a number that the transcript lacks is a dropped row.
    fn number_left_out(&self, places: &[Place<'_>]) -> Option<&str> {
        let is_unlabelled = |place: &Place<'_>| !self.has_key(place.path.0.last().map_or("", String::as_str));
        places
            .iter()
            .find(|place| place.in_list && place.value.is_some_and(Value::is_number) && is_unlabelled(place))?;
        let transcript: Vec<_> = places.iter().filter_map(|place| place.value).map(Value::to_string).collect();
        let transcript = transcript.join("\n");
        let kept = Layout::new(&transcript, "en".parse().ok()?);
        let text = self.source.text;
        let is_bullet = |number: &PrintedNumber| {
            text[number.range.end..].starts_with(['.', ')'])
                && line_around(text, number.range.start).start == number.range.start
        };
        let is_kept = |number: &&PrintedNumber| {
            is_bullet(number) || number.readings.iter().any(|&value| kept.find_number(value, 0).is_some())
        };
        self.source.numbers().iter().find(|number| !is_kept(number)).map(|number| &text[number.range.clone()])
    }

    fn filled_stretches(&self, name: &str) -> Vec<&'a str> {
        let is_filled = |stretch: &&str| {
            let value = if stretch.starts_with('[') { stretch } else { first_line(stretch) };
            !NOTHING.contains(&loose(value.split(['}', ']']).next().unwrap_or("")).as_str())
        };
        self.stretches.get(name).into_iter().flatten().copied().filter(is_filled).collect()
    }
}

/// Whether the draft gives more under a name than the transcript kept: a value, a row, or the rest of a string.
fn drops_something(stretches: &[&str], kept: &[&Place<'_>]) -> bool {
    let delimited = |stretch: &&str| {
        let line = first_line(stretch);
        match stretch.chars().next() {
            Some('[') => loose(&stretch[..stretch.find(']').unwrap_or(0)]).len(),
            Some('"') => loose(&line[..line.rfind('"').unwrap_or(0)].replace("\\n", " ")).len(),
            _ => 0,
        }
    };
    let Some(first) = kept.first() else { return !stretches.is_empty() };
    let stretches = if first.in_list || kept.len() > 1 { stretches } else { &stretches[..stretches.len().min(1)] };
    let is_verbatim = |place: &&Place<'_>| !place.shape.has_format("date") && !place.is_choice();
    let kept_letters: Option<usize> =
        kept.iter().map(|place| Some(loose(place.value?.as_str().filter(|_| is_verbatim(place))?).len())).sum();
    stretches.len() > kept.len() || kept_letters.is_some_and(|kept| kept < stretches.iter().map(delimited).sum())
}

/// Whether `source` gives the value at `place`. `is_own` says that all of it is about this field.
fn supports(source: &Layout<'_>, place: &Place<'_>, is_own: bool) -> bool {
    let text = source.text;
    let find_words =
        |words: &str| source.find_text(words, 0).or_else(|| source.find_text(&words.replace(['_', '-'], " "), 0));
    match place.value {
        Some(Value::Bool(value)) => {
            let name = place.path.0.last().map_or("", |name| name.trim_start_matches("is_").trim_start_matches("has_"));
            let stated = match is_own {
                true => words(text).next().and_then(|word| match word.as_str() {
                    "true" | "yes" => Some(true),
                    "false" | "no" => Some(false),
                    _ => None,
                }),
                false => find_words(name).map(|range| !is_negated(clause(text, &range))),
            };
            stated == Some(*value)
        }
        Some(Value::String(value)) if place.is_choice() => {
            let affirmed = |choice: &str| {
                find_words(choice).filter(|range| !is_negated(&text[clause_start(text, range)..range.start]))
            };
            let Some(own) = affirmed(value) else { return false };
            let mut others =
                place.shape.choices().filter_map(Value::as_str).filter(|other| other != value).filter_map(affirmed);
            // `paid` inside `partly paid` is no second mention.
            place.in_list || others.all(|other| own.start <= other.start && other.end <= own.end)
        }
        Some(Value::String(value)) if !place.shape.has_format("date") => {
            source.find(&value.as_str().into(), 0).is_ok_and(|range| {
                !is_own || !(text[range.end..].starts_with(" or ") || text[..range.start].ends_with(" or "))
            })
        }
        Some(value) => source.find(value, 0).is_ok_and(|range| {
            let mut numbers = source.numbers().iter().filter(|number| is_own || number.range == range);
            let is_rival = |number: &PrintedNumber| {
                let reads_two_ways =
                    parse_number(&text[number.range.clone()], source.locale) == Err(Misprint::TwoReadings);
                reads_two_ways || number.range.end <= range.start || range.end <= number.range.start
            };
            let has_rival = if value.is_number() { numbers.any(is_rival) } else { is_own && source.dates().len() > 1 };
            !has_rival && !is_one_of_two(text, &range)
        }),
        None => true,
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or("")
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

const CLAUSE_ENDS: [char; 4] = ['.', ',', ';', '\n'];

fn clause_start(text: &str, range: &Range<usize>) -> usize {
    text[..range.start].rfind(CLAUSE_ENDS).map_or(0, |at| at + 1)
}

fn clause<'a>(text: &'a str, range: &Range<usize>) -> &'a str {
    &text[clause_start(text, range)..text[range.end..].find(CLAUSE_ENDS).map_or(text.len(), |at| range.end + at)]
}

fn is_negated(clause: &str) -> bool {
    words(clause).any(|word| NEGATIONS.contains(&word.as_str()))
}

/// `18.20 or 81.20`.
fn is_one_of_two(text: &str, range: &Range<usize>) -> bool {
    let is_filler = |c: char| !c.is_alphanumeric() && c != '\n';
    let is_digit = |c: char| c.is_ascii_digit();
    let after = text[range.end..].trim_start_matches(is_filler).strip_prefix("or ");
    let before = text[..range.start].trim_end_matches(is_filler).strip_suffix(" or");
    after.is_some_and(|rest| rest.trim_start_matches(is_filler).starts_with(is_digit))
        || before.is_some_and(|rest| rest.trim_end_matches(is_filler).ends_with(is_digit))
}
