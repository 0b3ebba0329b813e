//! What a page has of a field's type: all that the model may point at.

use std::collections::BTreeSet;
use std::ops::Range;

use rightshape_page::{Layout, loose_words};
use rust_decimal::Decimal;
use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::lint::Linter;
use crate::read::number;
use crate::shape::{FieldInfo, FieldKind, Types};

/// The longest run of words that is offered.
const MAX_RUN_WORDS: usize = 24;
/// Runs start within this many words of the places that resemble what the model wrote.
const MAX_RUN_STARTS: usize = 120;
/// Around such a place, in bytes.
const RUN_REACH: usize = 200;

/// One answer that the mask allows.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    /// As the model writes it: a print in quotes, or a member of an enum.
    pub written: Value,
    pub value: Value,
    pub place: Option<Range<usize>>,
}

/// Every number or date of the page, or every member. `None` for a field of free text.
pub(crate) fn offers(field: &FieldInfo, linter: &Linter, layout: &Layout<'_>) -> Option<Vec<Offer>> {
    let shape = &linter.outline[field.shape];
    let member = |value: Value| Offer { written: value.clone(), value, place: None };
    let printed = |written: String, value: Value, place: &Range<usize>| Offer {
        written: written.into(),
        value,
        place: Some(place.clone()),
    };
    let mut offers = Vec::new();
    match field.kind {
        FieldKind::Boolean => offers.extend([true, false].map(|flag| member(flag.into()))),
        FieldKind::Choice => offers.extend(shape.choices().filter(|own| !own.is_null()).cloned().map(member)),
        FieldKind::Date => {
            for date in layout.dates() {
                for reading in &date.readings {
                    let print = layout.joined(std::slice::from_ref(&date.range));
                    offers.push(printed(print, reading.to_string().into(), &date.range));
                    // A model that thinks of the ISO form must not be led by it to another date's digits.
                    if date.readings.len() == 1 {
                        offers.push(printed(reading.to_string(), reading.to_string().into(), &date.range));
                    }
                }
            }
        }
        FieldKind::Number => {
            let fits = |value: &Decimal| shape.allows(Types::FRACTION) || value.is_integer();
            let typed = |value: Decimal| {
                linter.as_wanted(&field.path, number(if shape.allows(Types::FRACTION) { value } else { value.trunc() }))
            };
            for figure in layout.numbers() {
                let digits = &layout.text[figure.range.clone()];
                for &reading in figure.readings.iter().filter(|reading| fits(reading)) {
                    let is_negative = reading.is_sign_negative() && !digits.starts_with('-');
                    if is_negative {
                        offers.push(printed(format!("-{digits}"), typed(reading), &figure.range));
                    }
                    // Code gives the digits their sign, unless the page leaves that open.
                    if !is_negative || !figure.readings.contains(&-reading) {
                        offers.push(printed(digits.into(), typed(reading), &figure.range));
                    }
                }
            }
            for spelled in
                layout.spelled().iter().filter(|spelled| !spelled.is_ordinal || layout.is_anniversary(spelled))
            {
                let words = layout.joined(std::slice::from_ref(&spelled.range));
                offers.push(printed(words, spelled.value.into(), &spelled.range));
                offers.push(printed(spelled.value.to_string(), spelled.value.into(), &spelled.range));
            }
        }
        _ => return None,
    }
    let mut seen = FxHashSet::default();
    offers.retain(|offer| {
        (field.kind != FieldKind::Number || offer.value.is_number())
            && seen.insert((offer.written.to_string(), offer.value.to_string()))
    });
    Some(offers)
}

/// The runs of the page's words around those that `miswritten` has too, the rarest first.
pub(crate) fn runs_like(miswritten: &str, layout: &Layout<'_>) -> Vec<Offer> {
    let mut places: Vec<_> = loose_words(miswritten).map(|word| layout.find_loosely(&word)).collect();
    places.sort_by_key(Vec::len);
    let mut seen = BTreeSet::new();
    let mut runs = Vec::new();
    for place in places.into_iter().flatten() {
        let line = &layout.grid().lines[layout.grid().line_at(place.start)].range;
        let from = layout.text.ceil_char_boundary(place.start.saturating_sub(RUN_REACH).max(line.start));
        let tokens = layout.tokens_in(&(from..layout.text.floor_char_boundary(place.end + RUN_REACH)));
        for (index, first) in tokens.iter().enumerate().take_while(|(_, token)| token.start <= place.start) {
            if seen.len() == MAX_RUN_STARTS || !seen.insert(first.start) {
                continue;
            }
            for last in tokens[index..].iter().take(MAX_RUN_WORDS) {
                let run = first.start..last.start + layout.text[last.clone()].trim_end_matches([',', ';', '*']).len();
                let words = Value::from(layout.joined(std::slice::from_ref(&run)));
                runs.push(Offer { written: words.clone(), value: words, place: Some(run) });
            }
        }
    }
    runs
}
