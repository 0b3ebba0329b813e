//! Holds each item of a list to one place in the document: a row of a table, or a stretch of a sentence.
//!
//! An item's first text anchors it. Its numbers must stand around that anchor, before the anchor of any other item.

use std::ops::Range;

use rust_decimal::Decimal;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Violation, rules};
use crate::layout::Layout;
use crate::layout::print::decimal_of;

/// A row has its figures within this many lines under its name, and this many bytes of it.
const MAX_LINES: usize = 3;
const REACH: usize = 600;
/// How many prints of its name and rarest number an item tries. It keeps the time linear.
const MAX_TRIES: usize = 16;

/// One print of an item's name.
struct Anchor {
    name: usize,
    place: Range<usize>,
    /// The numbers that stand with it.
    numbers: FxHashMap<Decimal, Range<usize>>,
}

/// Where an item stands.
pub(super) struct Seat {
    pub name: Range<usize>,
    pub numbers: FxHashMap<Decimal, Range<usize>>,
}

/// The seat of each item, and a violation for each that has none. An item without a printed name is not judged.
pub(super) fn seat(items: &[(String, &Value)], layout: &Layout<'_>, found: &mut Vec<Violation>) -> Vec<Option<Seat>> {
    let mut ids: FxHashMap<String, usize> = FxHashMap::default();
    let mut anchors = Vec::new();
    let mut names = Vec::new();
    let mut from = 0;
    for (_, item) in items {
        let name = members(item).find_map(Value::as_str).filter(|name| !name.trim().is_empty());
        let next = ids.len();
        let id = name.map(|name| *ids.entry(crate::layout::strict(name)).or_insert(next));
        let mut places = name.filter(|_| id == Some(next)).map(|name| layout.find_all(name)).unwrap_or_default();
        // A wrapped name is anchored by its first line.
        let is_whole = name.and_then(|name| layout.find_text(name, from)).inspect(|place| from = place.end).is_some();
        if let Some(pieces) = name.filter(|_| !is_whole).and_then(|name| layout.find_wrapped(name, from)) {
            from = pieces[pieces.len() - 1].end;
            places.push(pieces[0].clone());
        } else if !is_whole {
            names.push(None);
            continue;
        }
        anchors.extend(
            id.into_iter().flat_map(|name| places.drain(..).map(move |place| (name, place)).collect::<Vec<_>>()),
        );
        names.push(id);
    }
    let mut anchors: Vec<_> = with_numbers(anchors, layout).into_iter().map(Some).collect();

    // The prints of each name, alone and by each number that stands with them; the first last.
    let mut prints: FxHashMap<(usize, Option<Decimal>), Vec<usize>> = FxHashMap::default();
    for (index, anchor) in anchors.iter().flatten().enumerate().collect::<Vec<_>>().into_iter().rev() {
        for number in anchor.numbers.keys().copied().map(Some).chain([None]) {
            prints.entry((anchor.name, number)).or_default().push(index);
        }
    }
    let mut seats = Vec::new();
    for ((pointer, item), name) in items.iter().zip(names) {
        let Some(name) = name else {
            seats.push(None);
            continue;
        };
        let wanted = own_numbers(item, items, layout);
        let keys = wanted.iter().map(|&number| (name, Some(number))).chain([(name, None)]);
        let rarest = keys.min_by_key(|key| prints.get(key).map_or(0, Vec::len));
        let candidates = prints.entry(rarest.unwrap_or((name, None))).or_default();
        while candidates.pop_if(|last| anchors[*last].is_none()).is_some() {}
        let holds_all = |anchor: &Anchor| wanted.iter().all(|number| anchor.numbers.contains_key(number));
        let index =
            candidates.iter().rev().take(MAX_TRIES).find(|&&index| anchors[index].as_ref().is_some_and(holds_all));
        let anchor = index.and_then(|&index| anchors[index].take());
        if anchor.is_none() {
            found.push(Violation::new(
                rules::UNGROUNDED,
                pointer,
                "no further row of the document holds these values together",
            ));
        }
        seats.push(anchor.map(|anchor| Seat { name: anchor.place, numbers: anchor.numbers }));
    }
    seats
}

fn members(item: &Value) -> impl Iterator<Item = &Value> {
    item.as_object().into_iter().flat_map(|members| members.values())
}

/// The printed numbers of `item`. One that a few items all share may be printed once, as in `both at 4.50`.
fn own_numbers(item: &Value, items: &[(String, &Value)], layout: &Layout<'_>) -> Vec<Decimal> {
    const FEW: usize = 8;
    let is_shared = |key: &String, number: Decimal| {
        let is_prose = layout.places_of(number).iter().all(|place| {
            layout
                .line(layout.grid().line_at(place.start))
                .is_some_and(|line| line.words.len() > FEW && line.cells.len() == 1)
        });
        (2..=FEW).contains(&items.len()) && items.iter().all(|(_, other)| other[key] == item[key]) && is_prose
    };
    let numbers =
        item.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, decimal_of(value.as_number()?)?)));
    let own = numbers.filter(|(key, number)| {
        !layout.places_of(*number).is_empty() && (items.len() > FEW || !is_shared(key, *number))
    });
    own.map(|(_, number)| number).collect()
}

fn with_numbers(mut places: Vec<(usize, Range<usize>)>, layout: &Layout<'_>) -> Vec<Anchor> {
    // `Tea` is no item where it is part of `Lemon Tea`.
    places.sort_by_key(|(_, place)| (place.start, std::cmp::Reverse(place.end)));
    places.dedup_by(|(_, next), (_, kept)| next.start < kept.end);
    let anchor = |index: usize| {
        let (name, place) = places[index].clone();
        let previous = index.checked_sub(1).map(|previous| &places[previous].1);
        let next = places.get(index + 1).map(|(_, next)| next);
        let zone = zone(&place, previous, next, layout);
        let mut numbers = FxHashMap::default();
        for number in layout.numbers_in(&zone).iter().filter(|number| !place.contains(&number.range.start)) {
            numbers.extend(number.readings.iter().map(|&value| (value, number.range.clone())));
        }
        Anchor { name, place, numbers }
    };
    (0..places.len()).map(anchor).collect()
}

/// The bytes whose numbers may belong to the name at `place`.
fn zone(
    place: &Range<usize>,
    previous: Option<&Range<usize>>,
    next: Option<&Range<usize>>,
    layout: &Layout<'_>,
) -> Range<usize> {
    let (grid, statement) = (layout.grid(), layout.statement());
    let (first, last) = (grid.line_at(place.start), grid.line_at(place.end - 1));
    let table = statement.table.as_ref();
    let row_of = |line: usize| table.and_then(|table| table.row_at(line)).map(|row| row.lines.start);
    // A line with its own name and amount is another row, or a sum.
    let has_amount = |line: usize| statement.line(line).is_some_and(|own| own.money().next().is_some() && !own.runs_on);
    let is_tabular =
        |line: usize| grid.lines[line].cells.len() > 1 || (has_amount(line) && grid.lines[line].words.len() <= 8);
    let is_foreign = |line: usize| {
        let is_named = statement.line(line).is_some_and(|own| !own.name.is_empty());
        let is_same_row = row_of(line).is_some() && row_of(line) == row_of(first);
        let is_next_row = row_of(line).is_some() && row_of(first).is_some();
        !is_same_row
            && is_tabular(line)
            && has_amount(line)
            && (is_next_row || (is_named && (line < first || has_amount(last))))
    };

    let above = first.checked_sub(1).filter(|&above| !is_foreign(above)).unwrap_or(first);
    let below =
        (last + 1..grid.lines.len()).take(MAX_LINES).take_while(|&line| !is_foreign(line)).last().unwrap_or(last);
    let start = grid.lines[above].range.start.max(previous.map_or(0, |previous| previous.end));
    let end = grid.lines[below].range.end.min(next.map_or(usize::MAX, |next| next.start));
    start.max(place.start.saturating_sub(REACH))..end.min(place.end + REACH)
}
