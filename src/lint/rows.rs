//! Holds each item of a list to one place in the document: a row of a table, or a stretch of a sentence.
//!
//! An item's name anchors it. Its numbers must stand around that anchor, before the anchor of any other item.

use std::ops::Range;

use rightshape_page::print::decimal_of;
use rightshape_page::table::Column;
use rightshape_page::{Layout, strict};
use rust_decimal::Decimal;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::lists::List;
use super::{Violation, rules};

/// A row has its figures within this many lines under its name, and this many bytes of it.
const MAX_LINES: usize = 3;
const REACH: usize = 600;
/// How many prints of its name and rarest number an item tries. It keeps the time linear.
const MAX_TRIES: usize = 16;
/// Items in prose are compared in pairs, up to this many.
const MAX_IN_PROSE: usize = 32;

/// A name's id, and one of its places.
type NamePrint = (usize, Range<usize>);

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

/// An item whose name is printed: that name's id, and the numbers that must stand with it.
struct Claim {
    name: usize,
    numbers: Vec<Decimal>,
}

impl Anchor {
    fn holds(&self, claim: &Claim) -> bool {
        claim.numbers.iter().all(|number| self.numbers.contains_key(number))
    }
}

/// The seat of each item, and a violation for each whose cells are apart. One without a printed name is not judged.
pub(super) fn seat(
    list: &List,
    items: &[(String, &Value)],
    layout: &Layout<'_>,
    found: &mut Vec<Violation>,
) -> Vec<Option<Seat>> {
    let (names, places) = find_names(list, items, layout);
    let claim = |((_, item), name): (&(String, &Value), Option<usize>)| {
        Some(Claim { name: name?, numbers: own_numbers(list, item, layout) })
    };
    let claims: Vec<_> = items.iter().zip(names).map(claim).collect();
    let anchors = with_numbers(places, layout);
    let mut is_taken = vec![false; anchors.len()];

    // The prints of each name, alone and by each number that stands with them; the first last.
    let mut prints: FxHashMap<(usize, Option<Decimal>), Vec<usize>> = FxHashMap::default();
    for (index, anchor) in anchors.iter().enumerate().rev() {
        for number in anchor.numbers.keys().copied().map(Some).chain([None]) {
            prints.entry((anchor.name, number)).or_default().push(index);
        }
    }
    let table = layout.statement().table.as_ref().filter(|table| table.is_confirmed());
    let is_in_table =
        |anchor: &&Anchor| table.is_some_and(|table| table.row_at(layout.grid().line_at(anchor.place.start)).is_some());
    let tabled: FxHashSet<_> = anchors.iter().filter(is_in_table).map(|anchor| anchor.name).collect();

    let mut seats = Vec::new();
    for ((pointer, _), claim) in items.iter().zip(&claims) {
        let Some(claim) = claim else {
            seats.push(None);
            continue;
        };
        let keys = claim.numbers.iter().map(|&number| (claim.name, Some(number))).chain([(claim.name, None)]);
        let rarest = keys.min_by_key(|key| prints.get(key).map_or(0, Vec::len));
        let candidates = prints.entry(rarest.unwrap_or((claim.name, None))).or_default();
        while candidates.pop_if(|last| is_taken[*last]).is_some() {}
        let mut tried = candidates.iter().rev().take(MAX_TRIES).copied();
        let index = tried.find(|&index| !is_taken[index] && anchors[index].holds(claim));
        if let Some(index) = index {
            is_taken[index] = true;
        } else if list.is_table || tabled.contains(&claim.name) || is_swapped(claim, &claims, &anchors) {
            found.push(Violation::new(
                rules::UNGROUNDED,
                pointer,
                "no further row of the document holds these values together",
            ));
        }
        seats.push(
            index.map(|index| Seat { name: anchors[index].place.clone(), numbers: anchors[index].numbers.clone() }),
        );
    }
    seats
}

/// Prose may give an item's numbers anywhere. So it fails only if they stand with another name, and its own name
/// stands with another item's.
fn is_swapped(claim: &Claim, claims: &[Option<Claim>], anchors: &[Anchor]) -> bool {
    if claims.len() > MAX_IN_PROSE || claim.numbers.is_empty() {
        return false;
    }
    let others = || claims.iter().flatten().filter(|other| other.name != claim.name && !other.numbers.is_empty());
    anchors.iter().any(|anchor| anchor.name != claim.name && anchor.holds(claim))
        && anchors.iter().any(|anchor| anchor.name == claim.name && others().any(|other| anchor.holds(other)))
}

/// The id of each item's name if that is printed, and every print of each name.
fn find_names(list: &List, items: &[(String, &Value)], layout: &Layout<'_>) -> (Vec<Option<usize>>, Vec<NamePrint>) {
    let key = list.member(Column::Name).or(list.member(Column::Code)).and_then(|member| member.key.as_ref());
    let mut ids: FxHashMap<String, usize> = FxHashMap::default();
    let (mut places, mut from) = (Vec::new(), 0);
    let find = |(_, item): &(String, &Value)| {
        let name =
            key.and_then(|key| item[key].as_str()).or_else(|| item.as_object()?.values().find_map(Value::as_str));
        let name = name.filter(|name| !name.trim().is_empty())?;
        let next = ids.len();
        let id = *ids.entry(strict(name)).or_insert(next);
        if let Some(place) = layout.find_text(name, from) {
            from = place.end;
            if id == next {
                places.extend(layout.find_all(name).into_iter().map(|place| (id, place)));
            }
            return Some(id);
        }
        // A wrapped name is anchored by its first line.
        let pieces = layout.find_wrapped(name, from)?;
        from = pieces.last()?.end;
        places.push((id, pieces[0].clone()));
        Some(id)
    };
    (items.iter().map(find).collect(), places)
}

/// The printed numbers of `item` that are its row's own. A rate may be printed once for all, and a quantity of 1 not at all.
fn own_numbers(list: &List, item: &Value, layout: &Layout<'_>) -> Vec<Decimal> {
    let own = |(key, value): (&String, &Value)| {
        let number = decimal_of(value.as_number()?)?;
        let is_own = match list
            .members
            .iter()
            .find(|member| member.key.as_ref() == Some(key))
            .and_then(|member| member.column)
        {
            Some(Column::Quantity) => number != Decimal::ONE,
            Some(Column::Price | Column::Amount) => true,
            _ => list.is_table,
        };
        (is_own && !layout.places_of(number).is_empty()).then_some(number)
    };
    item.as_object().into_iter().flatten().filter_map(own).collect()
}

fn with_numbers(mut places: Vec<NamePrint>, layout: &Layout<'_>) -> Vec<Anchor> {
    // `Tea` is no item where it is part of `Lemon Tea`.
    places.sort_by_key(|(_, place)| (place.start, std::cmp::Reverse(place.end)));
    places.dedup_by(|(_, next), (_, kept)| next.start < kept.end);
    // Nor is `Printer` one in the row `Toner for the Printer`.
    let row_of = |place: &Range<usize>| layout.statement().table.as_ref()?.row_at(layout.grid().line_at(place.start));
    places.dedup_by(|(_, next), (_, kept)| {
        row_of(next).is_some_and(|row| {
            row.name[0].contains(&next.start)
                && row.name[0].contains(&kept.start)
                && layout.line(row.lines.start).is_some_and(|line| line.cells.len() > 1)
        })
    });
    let anchor = |index: usize| {
        let (name, place) = places[index].clone();
        let previous = index.checked_sub(1).map(|previous| &places[previous].1);
        let next = places.get(index + 1).map(|(_, next)| next);
        let zone = zone(&place, previous, next, layout);
        let mut numbers: FxHashMap<Decimal, Range<usize>> = FxHashMap::default();
        let line_of = |place: &Range<usize>| layout.grid().line_at(place.start);
        for number in layout.numbers_in(&zone).iter().filter(|number| !place.contains(&number.range.start)) {
            for &value in &number.readings {
                // An amount is the last print on the first line that has it. Further down it is a sum.
                let is_final =
                    |known: &Range<usize>| (line_of(&place)..line_of(&number.range)).contains(&line_of(known));
                if !numbers.get(&value).is_some_and(is_final) {
                    numbers.insert(value, number.range.clone());
                }
            }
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
