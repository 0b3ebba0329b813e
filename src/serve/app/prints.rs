//! What a person points at, types or pastes, as values. It is read as the cells of a table are.

use std::ops::Range;

use jiff::civil::Date;
use rightshape_page::grids::{Amount, Cell, Column, Content, Grid, Reading, Role, Row, Side};
use rightshape_page::print::{Misprint, json_number, parse_date};
use rightshape_page::{Layout, line_around};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::shape::FieldKind;
use crate::task::Task;

/// A mark such as `S` or `Cr` that stands further from a figure belongs to another column.
const MAX_SPACES_BEFORE_MARK: usize = 3;

/// The kind of field that a print is wanted for.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::serve) enum Wanted {
    Number,
    Date,
    #[serde(other)]
    Text,
}

#[derive(Serialize)]
pub(in crate::serve) struct Picked {
    span: [usize; 2],
    text: String,
    /// Empty if it is no value of that kind.
    readings: Vec<Value>,
    /// Whether there is one reading, and nothing in it is guessed.
    is_sure: bool,
}

/// The value at `range`. After a click, which can only hit one word, that is the whole print which the word is part of.
pub(in crate::serve) fn pick(layout: &Layout<'_>, range: Range<usize>, wanted: Wanted, is_click: bool) -> Picked {
    let (range, readings, is_guess) = match wanted {
        Wanted::Number => {
            let range = if is_click { whole_amount(layout, range) } else { range };
            let readings = amounts_at(layout, &range).into_iter().map(number).collect();
            (range, readings, false)
        }
        Wanted::Date => {
            let (range, dates, is_guess) = dates_at(layout, range);
            (range, dates.iter().map(|date| date.to_string().into()).collect(), is_guess)
        }
        Wanted::Text => {
            let range = range.start..range.start + layout.text[range].trim_end_matches([',', ';', ':']).len();
            (range.clone(), vec![layout.joined(&[range]).into()], false)
        }
    };
    let is_sure = readings.len() == 1 && !is_guess;
    Picked { span: layout.span(&range), text: layout.joined(&[range]), readings, is_sure }
}

fn number(value: Decimal) -> Value {
    json_number(&value.normalize().to_string()).map_or(Value::Null, Value::Number)
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// A table of one column, with a row for each place.
fn column_of(places: impl IntoIterator<Item = Range<usize>>) -> Grid {
    let row = |place| Row { cells: vec![Cell { pieces: vec![place], ..Cell::default() }], ..Row::default() };
    Grid { columns: vec![Column::default()], rows: places.into_iter().map(row).collect(), ..Grid::default() }
}

fn amount_at(layout: &Layout<'_>, range: &Range<usize>) -> Reading<Amount> {
    layout.amounts(&column_of([range.clone()]), 0, false)[0]
}

/// The table, the row and the column of the cell that holds `range`. Only headings prove where columns part.
fn cell_around<'a>(layout: &'a Layout<'_>, range: &Range<usize>) -> Option<(&'a Grid, usize, usize)> {
    let holds = |cell: &Cell| cell.pieces.iter().any(|piece| piece.start <= range.start && range.end <= piece.end);
    layout.grids().iter().filter(|grid| grid.has_header()).find_map(|grid| {
        grid.rows.iter().enumerate().find_map(|(row, own)| Some((grid, row, own.cells.iter().position(holds)?)))
    })
}

/// `25 000.00` for `25`, and `400,00 S` for `400,00`.
fn whole_amount(layout: &Layout<'_>, word: Range<usize>) -> Range<usize> {
    let line = line_around(layout.text, word.start);
    let cell = cell_around(layout, &word).and_then(|(grid, row, column)| grid.rows[row].cells[column].place());
    let bounds = cell.unwrap_or(line.clone());
    let prints = layout.numbers_in(&bounds).iter().map(|printed| &printed.range);
    let widest = prints.filter(|own| overlap(own, &word) && own.end <= bounds.end).max_by_key(|own| own.len());
    let figure = widest.map_or(word.clone(), |own| own.start.min(word.start)..own.end.max(word.end));

    let rest = layout.text.get(figure.end..line.end).unwrap_or_default();
    let spaces = rest.len() - rest.trim_start_matches(' ').len();
    let mark = rest[spaces..].split(char::is_whitespace).next().unwrap_or_default();
    let marked = figure.start..figure.end + spaces + mark.len();
    let is_mark = spaces <= MAX_SPACES_BEFORE_MARK && Side::of_mark(mark, layout.packs()).is_some();
    if is_mark && amount_at(layout, &marked).value().is_some_and(|own| own.side.is_some()) { marked } else { figure }
}

fn amounts_at(layout: &Layout<'_>, range: &Range<usize>) -> Vec<Decimal> {
    // The rest of its column tells how `1.250` is meant, and a spreadsheet's cell has its exact value.
    let in_column = cell_around(layout, range).and_then(|(grid, row, column)| {
        let is_whole_cell = grid.rows[row].cells[column].place().as_ref() == Some(range);
        is_whole_cell.then(|| layout.amounts(grid, column, false)[row])
    });
    let printed = layout.numbers_in(range).iter().filter(|own| own.range.end <= range.end);
    let printed = printed.max_by_key(|own| own.range.len()).map(|own| own.readings.to_vec()).unwrap_or_default();
    match in_column.unwrap_or_else(|| amount_at(layout, range)) {
        // The sign may stand outside what was picked.
        Reading::Sure(own) if own.side.is_none() && own.value.is_sign_positive() && printed.contains(&-own.value) => {
            printed
        }
        Reading::Sure(own) => vec![own.signed()],
        Reading::Unsure(own) => printed.into_iter().map(|value| Amount { value, ..own }.signed()).collect(),
        _ => printed,
    }
}

/// Also the place of the whole date, and whether its year is a guess.
fn dates_at(layout: &Layout<'_>, range: Range<usize>) -> (Range<usize>, Vec<Date>, bool) {
    let printed = layout.dates().iter().find(|date| overlap(&date.range, &range));
    let in_column = cell_around(layout, &range)
        .and_then(|(grid, row, column)| Some((grid.rows[row].cells[column].place()?, layout.days(grid, column)[row])));
    let (place, reading) = match (printed, in_column) {
        (Some(date), _) => return (date.range.clone(), date.readings.to_vec(), false),
        (None, Some((place, reading))) if reading.value().is_some() => (place, reading),
        _ => (range.clone(), layout.days(&column_of([range]), 0)[0]),
    };
    (place, Vec::from_iter(reading.value()), matches!(reading, Reading::Unsure(_)))
}

/// Turns into values the typed texts that only a table's conventions explain: `400,00 S`, `17.700,00+`, `01.06.`.
/// The check of an answer reads all others.
pub(in crate::serve) fn read_typed(task: &Task, document: &str, answer: &mut Value) {
    let (mut text, mut columns) = (document.to_owned(), Vec::new());
    for field in task.asked_fields() {
        let is_special = |typed: &str| match field.kind {
            FieldKind::Number => typed.ends_with(|c: char| c.is_alphabetic() || "+.".contains(c)),
            FieldKind::Date => parse_date(typed, task.locale()) == Err(Misprint::Unreadable),
            _ => false,
        };
        let (mut pointers, mut places) = (Vec::new(), Vec::new());
        for (pointer, value) in field.path.select(answer, "") {
            let Some(typed) = value.as_str().map(str::trim).filter(|typed| is_special(typed)) else { continue };
            // They are put after the document, whose period gives a date its year.
            text.push('\n');
            places.push(text.len()..text.len() + typed.len());
            text.push_str(typed);
            pointers.push(pointer);
        }
        if !pointers.is_empty() {
            columns.push((field.kind, pointers, column_of(places)));
        }
    }
    if columns.is_empty() {
        return;
    }
    let layout = Layout::new(&text, task.locale());
    for (kind, pointers, column) in columns {
        let of_amount = |reading: Reading<Amount>| match reading {
            Reading::Sure(own) if own.side.is_some() => Some(number(own.signed())),
            _ => None,
        };
        let of_day = |reading: Reading<Date>| match reading {
            Reading::Sure(date) => Some(Value::from(date.to_string())),
            _ => None,
        };
        let values: Vec<_> = if kind == FieldKind::Number {
            layout.amounts(&column, 0, false).into_iter().map(of_amount).collect()
        } else {
            layout.days(&column, 0).into_iter().map(of_day).collect()
        };
        for (pointer, value) in pointers.iter().zip(values) {
            if let Some((slot, value)) = answer.pointer_mut(pointer).zip(value) {
                *slot = value;
            }
        }
    }
}

/// The document's tables. Each cell has its text, its span, and what it is as a number and as a date.
pub(in crate::serve) fn grids(layout: &Layout<'_>) -> Vec<Value> {
    let describe = |grid: &Grid| {
        let readings = |(index, column): (usize, &Column)| match column.content {
            Content::Words | Content::Blank => (Vec::new(), Vec::new()),
            _ => (layout.amounts(grid, index, false), layout.days(grid, index)),
        };
        let readings: Vec<_> = grid.columns.iter().enumerate().map(readings).collect();
        let rows = grid.rows.iter().enumerate().map(|(index, row)| {
            let cells = row.cells.iter().zip(&readings).map(|(cell, (amounts, days))| {
                json!({
                    "text": layout.cell_text(cell),
                    "span": cell.place().map(|place| layout.span(&place)),
                    "number": amounts.get(index).and_then(|own| own.value()).map(|own| number(own.signed())),
                    "date": days.get(index).and_then(|own| own.value()),
                    "is_blank": cell.is_empty() || amounts.get(index) == Some(&Reading::Blank),
                })
            });
            json!({"is_data": row.role == Role::Data, "cells": cells.collect::<Vec<_>>()})
        });
        let columns = grid.columns.iter().map(|column| {
            let kind = match column.content {
                Content::Number => "number",
                Content::Date => "date",
                _ => "text",
            };
            let side = column.heading.last().and_then(|heading| Side::of_heading(heading, layout.packs()));
            let side = side.map(|side| if side == Side::Out { "out" } else { "in" });
            json!({"heading": column.heading.join(" › "), "kind": kind, "side": side})
        });
        let strays = grid.strays.iter().map(|line| layout.joined(std::slice::from_ref(line)));
        json!({
            "columns": columns.collect::<Vec<_>>(),
            "rows": rows.collect::<Vec<_>>(),
            "strays": strays.collect::<Vec<_>>(),
        })
    };
    layout.grids().iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATEMENT: &str =
        "Kontoauszug vom 30.06.2031\nAlter Saldo 17.700,00+\nMiete am 01.06. 400,00 S\nGebühr 12,50 H";

    fn picked(text: &str, word: &str, wanted: Wanted, is_click: bool) -> String {
        let start = text.find(word).unwrap();
        let own = pick(&Layout::new(text, Default::default()), start..start + word.len(), wanted, is_click);
        format!("{} = {}", own.text, Value::from(own.readings))
    }

    #[test]
    fn a_click_takes_the_whole_print() {
        for (text, word, wanted, is_click, expected) in [
            ("Limit 25 000.00", "25", Wanted::Number, true, "25 000.00 = [25000]"),
            ("Solde 1 250 000,50 €", "250", Wanted::Number, true, "1 250 000,50 = [1250000.5]"),
            ("2 150.00", "150.00", Wanted::Number, false, "150.00 = [150]"),
            ("Refund (120.00)", "(120.00)", Wanted::Number, false, "(120.00) = [-120]"),
            (STATEMENT, "400,00", Wanted::Number, true, "400,00 S = [-400]"),
            (STATEMENT, "400,00 S", Wanted::Number, false, "400,00 S = [-400]"),
            (STATEMENT, "17.700,00+", Wanted::Number, true, "17.700,00+ = [17700]"),
            (STATEMENT, "01.06.", Wanted::Date, true, "01.06. = [\"2031-06-01\"]"),
            (STATEMENT, "Miete", Wanted::Number, true, "Miete = []"),
            ("Due 4 March 2031", "March", Wanted::Date, true, "4 March 2031 = [\"2031-03-04\"]"),
        ] {
            assert_eq!(picked(text, word, wanted, is_click), expected);
        }
    }

    #[test]
    fn typed_texts_are_read_as_cells_are() {
        let mut answer = json!({"opening_balance": "17.700,00+", "transactions": [
            {"date": "01.06.", "description": "400,00 S", "amount": "400,00 S"},
            {"date": "soon", "description": "", "amount": "12 apples"},
        ]});
        read_typed(&Task::load("statement").unwrap(), STATEMENT, &mut answer);
        let expected = json!({"opening_balance": 17700, "transactions": [
            {"date": "2031-06-01", "description": "400,00 S", "amount": -400},
            {"date": "soon", "description": "", "amount": "12 apples"},
        ]});
        assert_eq!(answer, expected);
    }
}
