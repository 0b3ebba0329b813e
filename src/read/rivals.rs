//! The other values that a document offers for a field: what a second reading chooses among.

use std::ops::Range;

use rightshape_page::captions::{Print, Wanted};
use rightshape_page::table::letter_count;
use rightshape_page::{Layout, loose};
use serde_json::Value;

use super::evidence::agree;
use crate::lint::{Linter, Subject};
use crate::shape::{FieldInfo, FieldKind};

/// More make the question dearer, and a small model's choice worse.
const MAX_CANDIDATES: usize = 4;
const MAX_CHOICES: usize = 8;
/// A longer cell is prose, and no candidate.
const LONGEST_CELL: usize = 100;
/// The most words that a text is taken to have wrapped into the next line.
const LONGEST_REST: usize = 4;

/// A value, and where it stands if it is printed.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub value: Value,
    pub place: Option<Range<usize>>,
}

/// The `given` values, then those under the field's captions, then the nearest of their kind. They come in printed
/// order, so that a place in the list says nothing about who gave a value.
pub(crate) fn candidates(
    field: &FieldInfo,
    given: &[&Value],
    linter: &Linter,
    subject: &Subject<'_>,
) -> Vec<Candidate> {
    let layout = &subject.layout;
    let located = |value: &Value| Candidate { value: value.clone(), place: layout.find(value, 0).ok() };
    let mut all: Vec<_> = given.iter().copied().filter(|value| !value.is_null()).map(located).collect();
    let choices: Vec<_> = match field.kind {
        FieldKind::Boolean => vec![true.into(), false.into()],
        FieldKind::Choice => linter.outline[field.shape].choices().filter(|own| !own.is_null()).cloned().collect(),
        _ => Vec::new(),
    };
    let unprinted = |value: Value| Candidate { value, place: None };
    if !choices.is_empty() {
        if choices.len() <= MAX_CHOICES {
            return choices.into_iter().map(unprinted).collect();
        }
        all.extend(choices.iter().map(located).filter(|choice| choice.place.is_some()));
    } else {
        // A value that a model made up is no rival.
        all.retain(|candidate| candidate.place.is_some() || given.first() == Some(&&candidate.value));
        let mut captioned = linter.captioned(&field.path, subject);
        captioned.sort_by_key(|value| std::cmp::Reverse(value.strength));
        let place = all.first().and_then(|first| first.place.clone());
        let others = of_the_kind(field.kind, place, layout);
        let prints = captioned.into_iter().map(|value| value.print).chain(others);
        all.extend(
            prints.filter_map(|print| {
                Some(Candidate { value: print.readings.first()?.clone(), place: Some(print.range) })
            }),
        );
    }

    let mut distinct: Vec<Candidate> = Vec::new();
    for candidate in all {
        if distinct.len() < MAX_CANDIDATES && !distinct.iter().any(|known| is_alike(&known.value, &candidate.value)) {
            distinct.push(candidate);
        }
    }
    distinct.sort_by_key(|candidate| candidate.place.as_ref().map(|place| (place.start, place.end)));
    distinct
}

/// Whether two readings differ at most in the marks around a text, such as the `#` of a code.
pub(crate) fn is_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::String(one), Value::String(other)) => loose(one) == loose(other),
        _ => agree(one, other),
    }
}

/// The prints that could be taken for the one at `place`, the nearest first.
fn of_the_kind(kind: FieldKind, place: Option<Range<usize>>, layout: &Layout<'_>) -> Vec<Print> {
    let first = |range: &Range<usize>, wanted| layout.prints_in(range, wanted).into_iter().next();
    let (mut ranges, wanted): (Vec<_>, _) = match (kind, &place) {
        (FieldKind::Date, _) => (layout.dates().iter().map(|date| date.range.clone()).collect(), Wanted::Date),
        (FieldKind::Number, Some(_)) => {
            (layout.numbers().iter().map(|number| number.range.clone()).collect(), Wanted::Number)
        }
        (FieldKind::Text, Some(place)) => return other_cuts(place, layout),
        _ => return Vec::new(),
    };
    let at = place.map_or(0, |place| place.start);
    ranges.sort_by_key(|range| range.start.abs_diff(at));
    ranges.iter().take(8 * MAX_CANDIDATES).filter_map(|range| first(range, wanted)).collect()
}

/// A text may be cut short, or be taken from the wrong line.
fn other_cuts(place: &Range<usize>, layout: &Layout<'_>) -> Vec<Print> {
    let cell = |index: usize| {
        let first = layout.line(index)?.cells.first().cloned();
        layout.cell_in_column(place, index).or(first).filter(|cell| cell.len() <= LONGEST_CELL)
    };
    // A line with a caption holds another field.
    let neighbour = |index: usize| cell(index).filter(|cell| !layout.text[cell.clone()].contains(':'));
    let print = &layout.text[place.clone()];
    let is_code = !print.contains(' ') && print.contains(char::is_numeric);
    let read = |cell: Range<usize>| {
        layout.prints_in(&cell, if is_code { Wanted::Code } else { Wanted::Text }).into_iter().next()
    };

    let (line, last) = (layout.grid().line_at(place.start), layout.grid().line_at(place.end - 1));
    let whole = cell(line).filter(|cell| !place.contains(&cell.start) || cell.end > place.end);
    let (below, above) = (neighbour(last + 1), line.checked_sub(1).and_then(neighbour));
    let wrapped = below.clone().filter(|below| {
        let words = layout.text[below.clone()].split(' ');
        let is_rest = words.clone().count() <= LONGEST_REST && words.clone().any(|word| letter_count(word) > 3);
        let follows = layout.text.get(place.end..below.start).is_some_and(|gap| gap.trim().is_empty());
        !is_code && is_rest && follows
    });
    let wrapped = wrapped.map(|below| {
        let range = place.start..below.end;
        let value = layout.joined(std::slice::from_ref(&range)).into();
        Print { range, readings: vec![value] }
    });
    [whole.and_then(read), wrapped, below.and_then(read), above.and_then(read)].into_iter().flatten().collect()
}
