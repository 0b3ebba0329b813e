//! Quoted mail is older than the reply above it. A value that stands only in the quote is in doubt if the reply gives
//! another of its type.

use std::ops::Range;

use rightshape_page::packs::Packs;
use rightshape_page::print::decimal_of;
use rightshape_page::{Layout, Line, loose_words, name_as_phrase};
use rust_decimal::Decimal;
use serde_json::Value;

use super::verdict::Judge;
use crate::lint::{Findings, Violation, rules};
use crate::shape::{FieldInfo, FieldKind};

/// A shorter line is a greeting, a name or a line of an address.
const SENTENCE_WORDS: usize = 4;
/// A figure that is this many times more or less than a value is about something else, as a telephone number is.
const OTHER_MAGNITUDE: Decimal = Decimal::ONE_HUNDRED;

pub(super) fn outdated(judge: &Judge<'_>, findings: &Findings) -> Vec<Violation> {
    let (task, layout) = (judge.task, &judge.subject.layout);
    if task.is_chat() || layout.quote_start().is_none() {
        return Vec::new();
    }
    let place_of = |pointer: &str| findings.places.iter().find(|(own, _)| own == pointer)?.1.clone();
    let mut violations = Vec::new();
    // What a reply says of a bill's total is weighed with covering notes.
    for field in
        task.linter().leaves.iter().filter(|own| !own.in_list && !task.totals().any(|total| *total == own.path))
    {
        let pointer = field.path.pointer();
        let Some(value) = findings.value.pointer(&pointer) else { continue };
        let Some(place) = place_of(&pointer).or_else(|| layout.find(value, 0).ok()) else { continue };
        // The first print is the newest.
        let place =
            layout.find(value, 0).ok().filter(|first| layout.is_newer(first.start, place.start)).unwrap_or(place);
        let is_free = |rival: &Range<usize>| {
            let print = &layout.text[rival.clone()];
            let is_taken = findings
                .places
                .iter()
                .filter_map(|(_, own)| own.as_ref())
                .any(|own| own.start < rival.end && rival.start < own.end);
            let is_repeated = field.kind != FieldKind::Choice
                && layout.find_all(print).iter().any(|own| layout.is_newer(rival.start, own.start));
            !is_taken && !is_repeated
        };
        let newer = layout.grid().lines.iter().filter(|line| layout.is_newer(line.range.start, place.start));
        let mut rivals = newer.flat_map(|line| rivals(judge, field, value, &place, line));
        if let Some(rival) = rivals.find(is_free) {
            let rival: String = layout.text[rival].chars().take(80).collect();
            let message = format!("the quoted mail gives {value}, and the newer reply says \"{rival}\"");
            violations.push(Violation::new(rules::CONFLICTING_VALUES, pointer, message));
        }
    }
    violations
}

/// What a line of the reply offers in place of `value`, which stands at `place`.
fn rivals(judge: &Judge<'_>, field: &FieldInfo, value: &Value, place: &Range<usize>, line: &Line) -> Vec<Range<usize>> {
    let layout = &judge.subject.layout;
    let text = &layout.text[line.range.clone()];
    let name = name_as_phrase(field.path.0.last().map_or("", String::as_str));
    let names_field = loose_words(text).any(|word| word.len() > 2 && name.split(' ').any(|own| own == word));
    let amends = Packs::ready().words("payments.amending").occur_in(text);
    let is_sentence = text.split_whitespace().count() >= SENTENCE_WORDS;
    // A bill is mostly passed on, with the day of payment or the like, so a change to it must be named as one.
    let is_about_it = if judge.task.reads_business_documents() {
        names_field && amends
    } else {
        names_field || amends || is_sentence
    };
    if !is_about_it {
        return Vec::new();
    }
    match (field.kind, value) {
        (FieldKind::Date, _) => layout.dates_in(&line.range).iter().map(|date| date.range.clone()).collect(),
        (FieldKind::Number, Value::Number(number)) => {
            // A signature's address has figures, and no sentence's end.
            let is_said =
                names_field || amends || text.trim_end().ends_with(['.', '!', '?', ',']) || text.contains(". ");
            let size = decimal_of(number).unwrap_or_default().abs().max(Decimal::ONE);
            let is_near =
                |other: &Decimal| other.abs() / OTHER_MAGNITUDE < size && size / OTHER_MAGNITUDE < other.abs();
            let near =
                layout.numbers_in(&line.range).iter().filter(|other| is_said && other.readings.iter().any(is_near));
            near.map(|other| other.range.clone()).collect()
        }
        (FieldKind::Choice, _) => {
            let others =
                judge.task.outline()[field.shape].choices().filter(|own| *own != value).filter_map(Value::as_str);
            let places = others.flat_map(|other| layout.find_all(other));
            places.filter(|own| line.range.contains(&own.start)).collect()
        }
        _ if names_field && amends => vec![line.range.clone()],
        _ => codes_like(&layout.text[place.clone()], line, layout),
    }
}

/// The words of a line that have letters, digits and marks in the same places as the code `print`.
fn codes_like(print: &str, line: &Line, layout: &Layout<'_>) -> Vec<Range<usize>> {
    let shape = |code: &str| code.replace(char::is_numeric, "0").replace(char::is_alphabetic, "a");
    if !print.contains(char::is_numeric) {
        return Vec::new();
    }
    let words = layout.text[line.range.clone()]
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let place = |word: &str| {
        let start = word.as_ptr().addr() - layout.text.as_ptr().addr();
        start..start + word.len()
    };
    words.filter(|word| shape(word) == shape(print)).map(place).filter(|own| !layout.is_in_date(own.start)).collect()
}
