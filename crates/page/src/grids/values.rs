//! The numbers and the dates of a column. One cell may read two ways where the whole column does not.

use std::ops::Range;

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::years::{DayAndMonth, with_years};
use super::{Cell, Content, Grid};
use crate::packs::Packs;
use crate::print::{DecimalMark, Locale, Misprint, find_numbers, parse_number};
use crate::{Layout, loose};

const MINUS: [char; 3] = ['-', '−', '–'];
const SAMPLE_ROWS: usize = 100;
const NOTE_MARKS: &str = "*†‡§¶¹²³⁴⁵⁶⁷⁸⁹⁰";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading<T> {
    /// The cell is empty, or has a dash or `n.a.`.
    Blank,
    Sure(T),
    /// The likelier of two readings.
    Unsure(T),
    /// `<0.5`, which is not 0.5.
    Bound,
    Unreadable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Out,
    In,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    /// With its printed minus or brackets.
    pub value: Decimal,
    /// What a mark such as `Dr`, `H` or `+` says.
    pub side: Option<Side>,
}

impl<T: Copy> Reading<T> {
    pub fn value(self) -> Option<T> {
        match self {
            Self::Sure(value) | Self::Unsure(value) => Some(value),
            _ => None,
        }
    }
}

impl Amount {
    /// Negative for money out.
    pub fn signed(self) -> Decimal {
        if self.side == Some(Side::Out) { -self.value.abs() } else { self.value }
    }
}

impl Side {
    /// The side that `Debit`, `Paid in (£)` or `Credit amount` names.
    pub fn of_heading(heading: &str, packs: &Packs) -> Option<Self> {
        let first = heading.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let whole = loose(heading.split('(').next().unwrap_or_default());
        [&whole, first].into_iter().find_map(|name| Self::listed("sides", name, packs))
    }

    /// The side that `Dr`, `H` or `+` gives to the amount beside it.
    pub fn of_mark(mark: &str, packs: &Packs) -> Option<Self> {
        if mark == "+" { Some(Self::In) } else { Self::listed("side_marks", mark.trim_end_matches('.'), packs) }
    }

    fn listed(group: &str, word: &str, packs: &Packs) -> Option<Self> {
        Some(if packs.words(group).list_of(word)? == "out" { Self::Out } else { Self::In })
    }
}

impl Layout<'_> {
    /// The text of `cell` on one line.
    pub fn cell_text(&self, cell: &Cell) -> String {
        self.joined(&cell.pieces)
    }

    /// The number in each row of a column. With `are_whole`, a mark before three digits can only group.
    pub fn amounts(&self, grid: &Grid, column: usize, are_whole: bool) -> Vec<Reading<Amount>> {
        // A figure may have a remark under it, such as the unit that a price is for.
        let figure = |cell: &Cell| {
            let is_remark =
                |piece: &Range<usize>| self.text[piece.clone()].chars().filter(|c| c.is_alphabetic()).count() > 4;
            let end = cell.pieces.iter().skip(1).position(is_remark).map_or(cell.pieces.len(), |place| place + 1);
            self.joined(&cell.pieces[..end])
        };
        let texts: Vec<_> = grid.rows.iter().map(|row| figure(&row.cells[column])).collect();
        let mut locale = self.locale;
        // The column's own print counts first, then that of the table's other figures, and then the document's.
        let others = || {
            let cells = grid.rows.iter().take(SAMPLE_ROWS).flat_map(|row| row.cells.iter().zip(&grid.columns));
            cells
                .filter(|(_, column)| column.content == Content::Number)
                .map(|(cell, _)| figure(cell))
                .collect::<Vec<_>>()
        };
        locale.decimal_mark = self.shown_mark(&texts).or_else(|| self.shown_mark(&others())).or(locale.decimal_mark);
        let read = |(row, text): (&super::Row, &String)| match &row.cells[column].exact {
            Some(exact) => {
                exact.parse().map_or(Reading::Unreadable, |value| Reading::Sure(Amount { value, side: None }))
            }
            None => self.amount(text, locale, are_whole),
        };
        grid.rows.iter().zip(&texts).map(read).collect()
    }

    /// The decimal mark of those of `texts` that read only one way, if they agree.
    fn shown_mark(&self, texts: &[String]) -> Option<DecimalMark> {
        let shown = |text: &String| {
            let digits = text.trim_matches(|c: char| !c.is_ascii_digit());
            let (whole, last) = digits.rsplit_once(['.', ','])?;
            let is_point = digits[whole.len()..].starts_with('.');
            let is_decimal = match last.len() {
                3 if whole.contains(if is_point { '.' } else { ',' }) => false,
                3 if whole != "0" => return None,
                _ => true,
            };
            let is_number = digits.chars().all(|c| c.is_ascii_digit() || ".,' ".contains(c));
            is_number.then_some(if is_point == is_decimal { DecimalMark::Point } else { DecimalMark::Comma })
        };
        let mut marks = texts.iter().filter_map(shown);
        let first = marks.next()?;
        marks.all(|mark| mark == first).then_some(first)
    }

    pub(super) fn amount(&self, text: &str, locale: Locale, is_whole: bool) -> Reading<Amount> {
        if !text.contains(char::is_alphanumeric) || self.is_blank_word(text) {
            return Reading::Blank;
        }
        if text.starts_with(['<', '>', '≤', '≥']) {
            return Reading::Bound;
        }
        let text = text.split('^').next().unwrap_or(text).trim_matches(|c| NOTE_MARKS.contains(c) || c == ' ');
        let (text, side) = self.without_side(text);
        // The closing bracket may have had a cell of its own, and the currency may stand outside.
        let is_bracketed =
            text.contains(')') && text.split('(').next().is_some_and(|lead| !lead.contains(char::is_numeric));
        let text = if is_bracketed { text.replace(['(', ')'], "") } else { text.to_owned() };
        let of = |value: Decimal| Amount { value: if is_bracketed { -value.abs() } else { value }, side };
        let error = match parse_number(&text, locale) {
            Ok(value) => return Reading::Sure(of(value)),
            Err(error) => error,
        };

        // What is left has a unit, as `3 m²` has, or reads two ways.
        let numbers = find_numbers(&text, locale);
        let Some(number) = numbers.first() else { return Reading::Unreadable };
        let (before, after) = (&text[..number.range.start], &text[number.range.end..]);
        let has_more = after.contains(|c: char| c.is_ascii_digit()) && !after.trim().ends_with(['2', '3']);
        let has_more =
            has_more || (after.contains(|c: char| c.is_ascii_digit()) && !after.contains(char::is_alphabetic));
        if has_more || (error == Misprint::Unreadable && before.contains(char::is_alphanumeric)) {
            return Reading::Unreadable;
        }
        let largest = number.readings.iter().copied().max_by_key(|value| value.abs()).unwrap_or_default();
        let value = if before.contains(MINUS) { -largest.abs() } else { largest };
        let is_open = number.readings.iter().any(|other| other.abs() != largest.abs());
        if is_open && !is_whole { Reading::Unsure(of(value)) } else { Reading::Sure(of(value)) }
    }

    /// Takes off a mark before or after the figure. One letter is a mark only after cents: `12 h` are hours.
    fn without_side<'t>(&self, text: &'t str) -> (&'t str, Option<Side>) {
        if let Some(rest) = text.strip_suffix('+') {
            return (rest.trim_end(), Some(Side::In));
        }
        let figure = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '.');
        let mark = &text[figure.len()..];
        let has_cents = figure.trim_end().chars().rev().nth(2).is_some_and(|c| c == '.' || c == ',');
        let is_mark = mark.len() > 1 || (has_cents && mark.starts_with(char::is_uppercase));
        match Side::of_mark(mark, self.packs()) {
            Some(side) if is_mark => (figure.trim_end(), Some(side)),
            _ => (text, text.contains('+').then_some(Side::In)),
        }
    }

    /// The date in each row of a column. One with no year gets that of the document's period.
    pub fn days(&self, grid: &Grid, column: usize) -> Vec<Reading<Date>> {
        let mut readings = Vec::new();
        let (mut yearless, mut prints) = (Vec::new(), Vec::new());
        for (index, row) in grid.rows.iter().enumerate() {
            let cell = &row.cells[column];
            let reading = self.day(cell);
            if reading == Reading::Unreadable
                && let Some(print) = DayAndMonth::parse(&self.cell_text(cell), self.locale)
            {
                yearless.push(index);
                prints.push(print);
            }
            readings.push(reading);
        }
        if let Some((dates, is_sure)) = with_years(&prints, self) {
            for (index, date) in yearless.into_iter().zip(dates) {
                readings[index] = if is_sure { Reading::Sure(date) } else { Reading::Unsure(date) };
            }
        }
        readings
    }

    fn day(&self, cell: &Cell) -> Reading<Date> {
        if let Some(date) = cell.exact.as_ref().and_then(|exact| exact.parse().ok()) {
            return Reading::Sure(date);
        }
        if self.content_of(cell) == Content::Blank {
            return Reading::Blank;
        }
        // A date may wrap within its cell.
        let dates = match &cell.pieces[..] {
            [piece] if !self.dates_in(piece).is_empty() => self.dates_in(piece).to_vec(),
            _ => crate::print::find_dates(&self.cell_text(cell), self.locale),
        };
        match &dates[..] {
            [] => Reading::Unreadable,
            [date] if date.readings.len() == 1 => Reading::Sure(date.readings[0]),
            [first, ..] => Reading::Unsure(first.readings[0]),
        }
    }
}
