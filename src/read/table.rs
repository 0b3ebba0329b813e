//! Reads a list from the document's table: its items, its taxes by rate, or any grid.

use std::ops::Range;

use rightshape_page::table::{Column, Figure, Role, Row, Sum, Table};
use rightshape_page::{Layout, name_as_phrase};
use serde_json::{Map, Value};

use super::{Proposal, TABLES, number};
use crate::lint::{Linter, List, ListKind, Member, Subject};
use crate::lists::{Copied, copied};
use crate::shape::{FieldKind, Types, child_pointer};

/// A value, and where it stands.
pub(super) type Cell = (Value, Range<usize>);

/// Ranks, as those of the other readers are: of a grid that leaves no doubt, of one that does but adds up, of any other in doubt, and of a mere guess.
const CLEAN_GRID: f64 = 0.9;
const SUMMED_GRID: f64 = 0.48;
const DOUBTED_GRID: f64 = 0.45;
const GUESSED_GRID: f64 = 0.3;

pub(super) fn propose(list: &List, linter: &Linter, subject: &Subject<'_>) -> Option<Proposal> {
    let by_amounts = by_amounts(list, linter, subject);
    if by_amounts.as_ref().is_some_and(|proposal| proposal.is_sure) {
        return by_amounts;
    }
    let by_grid = copied(list, linter, subject).map(|copy| {
        // A bill's items may add up to its total in another way than the grid has them.
        let table = subject.layout.statement().table.as_ref().filter(|_| list.kind != ListKind::Other);
        let is_contested = table.is_some_and(|table| table.is_confirmed() && table.rows.len() != copy.rows.len());
        let probability = match (&copy.doubt, list.kind) {
            (None, _) if !is_contested => CLEAN_GRID,
            (Some(_), ListKind::Items) if copy.adds_up && !copy.is_guess => SUMMED_GRID,
            (Some(_), ListKind::Other) if !copy.is_guess => DOUBTED_GRID,
            _ => GUESSED_GRID,
        };
        let proposal =
            Proposal { places: copy.places.clone(), ..Proposal::new(TABLES, copy.value.clone(), probability) };
        // No model copies a long table better. The cascade adds its doubt to the verdict.
        Proposal { is_sure: proposal.is_sure || (copy.is_long() && list.kind == ListKind::Other), ..proposal }
    });
    [by_grid, by_amounts].into_iter().flatten().max_by(|a, b| a.probability.total_cmp(&b.probability))
}

/// Whether `list` is left to the grids. A till's receipt has none that its arithmetic would not read better.
pub(crate) fn needs_grid(list: &List, linter: &Linter, subject: &Subject<'_>) -> bool {
    let may_have_grid = || subject.layout.grids().iter().any(|grid| grid.has_header() && grid.columns.len() > 2);
    match list.kind {
        ListKind::Other => true,
        ListKind::Items => by_amounts(list, linter, subject).is_none_or(|own| !own.is_sure) && may_have_grid(),
        ListKind::Taxes => false,
    }
}

fn by_amounts(list: &List, linter: &Linter, subject: &Subject<'_>) -> Option<Proposal> {
    match list.kind {
        ListKind::Items => items(list, linter, subject),
        ListKind::Taxes => taxes(list, linter, &subject.layout),
        ListKind::Other => None,
    }
}

/// The proposal of rows that have a cell, or none, for each member of `list`.
pub(super) fn of_rows(
    reader: &'static str,
    list: &List,
    linter: &Linter,
    rows: Vec<Vec<Option<Cell>>>,
    probability: f64,
) -> Proposal {
    let (mut items, mut places) = (Vec::new(), Vec::new());
    for (index, cells) in rows.into_iter().enumerate() {
        let mut item = Value::Object(Map::new());
        for (member, cell) in list.members.iter().zip(cells) {
            let pointer =
                member.key.as_ref().map_or(format!("/{index}"), |key| child_pointer(&format!("/{index}"), key));
            places.extend(cell.as_ref().map(|(_, place)| (pointer, place.clone())));
            let may_be_null = linter.outline[member.field.shape].allows(Types::NULL);
            match (&member.key, cell) {
                (Some(key), Some((value, _))) => item[key] = value,
                (Some(key), None) if may_be_null => item[key] = Value::Null,
                (None, Some((value, _))) => item = value,
                _ => {}
            }
        }
        items.push(item);
    }
    // A member of an enum need not be printed.
    places.retain(|(_, place)| !place.is_empty());
    Proposal { places, ..Proposal::new(reader, items.into(), probability) }
}

fn figure_cell(figure: &Figure) -> Cell {
    (number(figure.value), figure.range.clone())
}

fn items(list: &List, linter: &Linter, subject: &Subject<'_>) -> Option<Proposal> {
    let layout = &subject.layout;
    let table = layout.statement().table.as_ref()?;
    // A discount that is printed without its sign would count the wrong way as a row.
    let is_left_out = |row: &Row| {
        row.role == Some(Role::Discount) && (list.leaves_out_discounts || row.amount.value.is_sign_positive())
    };
    let kept = table.rows.iter().filter(|row| !is_left_out(row));
    let cells = |row: &Row| list.members.iter().map(|member| cell(member, row, list, linter, subject)).collect();
    let rows: Vec<Vec<_>> = kept.map(cells).collect();

    // Only a language model can fill a member that the table has no column for.
    let is_read = |(index, member): (usize, &Member)| {
        let filled = rows.iter().filter(|row| row[index].is_some()).count();
        let is_understood = matches!(member.column, Some(Column::Quantity | Column::Price)) || filled > 0;
        is_understood
            && (filled == rows.len() || !member.required || linter.outline[member.field.shape].allows(Types::NULL))
    };
    let probability = if list.members.iter().enumerate().all(is_read) { certainty(table, layout) } else { 0.3 };
    Some(of_rows(TABLES, list, linter, rows, probability))
}

fn certainty(table: &Table, layout: &Layout<'_>) -> f64 {
    let has_header = layout.statement().header_of(table.rows[0].lines.start).is_some();
    let has_total = layout.statement().sums().get(Role::Total).figure().is_some();
    if table.is_confirmed() {
        return if table.skipped == 0 { 0.95 } else { 0.85 };
    }
    if has_header && !has_total && table.skipped == 0 { 0.6 } else { 0.45 }
}

/// The cell of `member` in the grid's row that has the amount of `row`.
fn in_grid(member: &Member, row: &Row, list: &List, copy: &Copied) -> Option<Cell> {
    let place = list.members.iter().position(|other| other.key == member.key).filter(|&place| copy.is_named[place])?;
    let index = copy.rows.partition_point(|own| own.end <= row.amount.range.start);
    let own = copy.rows.get(index).filter(|own| own.contains(&row.amount.range.start))?;
    let value = &copy.value[index][list.members[place].key.as_ref()?];
    let pointer = child_pointer(&format!("/{index}"), member.key.as_ref()?);
    let first = copy.places.partition_point(|(_, place)| place.end <= own.start);
    let (_, place) = copy.places[first..].iter().take(list.members.len()).find(|(own, _)| *own == pointer)?;
    Some((value.clone(), place.clone()))
}

fn cell(member: &Member, row: &Row, list: &List, linter: &Linter, subject: &Subject<'_>) -> Option<Cell> {
    let first_text = list.members.iter().find(|member| member.field.kind == FieldKind::Text);
    let is_first_text = list.member(Column::Name).is_none()
        && member.column.is_none()
        && first_text.is_some_and(|first| first.key == member.key);
    let by_heading = || in_grid(member, row, list, &*copied(list, linter, subject)?);
    let layout = &subject.layout;
    let name = || Some((layout.joined(&row.name).into(), row.name.first()?.start..row.name.last()?.end));
    match member.column {
        Some(Column::Name) => name(),
        Some(Column::Quantity) => row.quantity.as_ref().map(figure_cell),
        Some(Column::Price) => row.price.as_ref().map(figure_cell).or_else(by_heading),
        Some(Column::Amount) if list.members.iter().filter(|other| is_amount(other, linter)).count() > 1 => {
            by_heading()
        }
        Some(Column::Amount) => Some(figure_cell(&row.amount)),
        Some(Column::Tax) if is_rate(member, linter) => row.percent.as_ref().map(figure_cell).or_else(by_heading),
        _ if is_first_text => by_heading().or_else(name),
        _ => by_heading(),
    }
}

fn is_amount(member: &Member, linter: &Linter) -> bool {
    let name = name_as_phrase(member.key.as_deref().unwrap_or(""));
    Column::named(&name, linter.packs) == Some(Column::Amount) || member.is_called("items.gross", linter.packs)
}

fn is_rate(member: &Member, linter: &Linter) -> bool {
    let description = linter.outline[member.field.shape].description.as_deref().unwrap_or("");
    let is_described = description.contains('%') || linter.packs.words("items.rates").occur_in(description);
    member.is_called("items.rates", linter.packs) || (is_described && !member.is_called("items.amounts", linter.packs))
}

/// A row for each printed rate of tax. It is sure if the taxes are what parts the net from the total.
fn taxes(list: &List, linter: &Linter, layout: &Layout<'_>) -> Option<Proposal> {
    let sums = layout.statement().sums();
    let (taxes, is_borne_out) = sums.taxes_by_rate();
    if taxes.is_empty() {
        return matches!(sums.get(Role::Tax), Sum::Absent)
            .then(|| Proposal::new(TABLES, Value::Array(Vec::new()), 0.9));
    }

    let mut is_read = true;
    let mut rows = Vec::new();
    for (line, amount) in &taxes {
        let base = line
            .money()
            .find(|money| money.range != amount.range && line.rate().is_none_or(|rate| rate.range != money.range));
        let cell = |member: &Member| {
            if member.is_called("items.bases", linter.packs) {
                return base.map(figure_cell);
            }
            if is_rate(member, linter) {
                return line.rate().map(figure_cell);
            }
            let is_amount = matches!(member.column, Some(Column::Amount | Column::Tax));
            is_read &= is_amount;
            is_amount.then(|| figure_cell(amount))
        };
        rows.push(list.members.iter().map(cell).collect());
    }
    let probability = match (is_read, is_borne_out) {
        (true, true) => 0.9,
        (true, false) => 0.6,
        (false, _) => 0.3,
    };
    Some(of_rows(TABLES, list, linter, rows, probability))
}
