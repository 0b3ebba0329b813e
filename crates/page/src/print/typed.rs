//! A spreadsheet's numbers and dates keep the values of their cells, whatever a locale would make of their print.

use std::ops::Range;

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::digits::digit_runs;
use super::{Marking, PrintedDate, PrintedNumber};
use crate::Layout;
use crate::grids::Markup;

impl Layout<'_> {
    /// The value of the typed cells that are shown as `print`, if they all have one: `-1250.5` or `2031-04-03`.
    pub fn typed_value(&self, print: &str) -> Option<&str> {
        let print = print.trim();
        // A date may be copied without the ISO form beside it, and a number without its currency.
        let is_shown = |shown: &str| {
            let digits = shown.trim_matches(|c: char| !c.is_ascii_digit());
            shown == print || shown.split(" (").next() == Some(print) || digits == print
        };
        let mut values =
            cells(self.markup).filter(|(range, _)| is_shown(&self.text[(*range).clone()])).map(|(_, own)| own);
        let first = values.next()?;
        values.all(|other| other == first).then_some(first)
    }
}

fn cells(markup: &Markup) -> impl Iterator<Item = (&Range<usize>, &str)> {
    let cells = markup.tables.iter().flat_map(|table| &table.cells);
    cells.filter_map(|cell| Some((&cell.range, cell.exact.as_deref()?)))
}

/// Gives each number in a typed cell that cell's value. `numbers` are in the order of `text`, and stay so.
pub(crate) fn set_numbers(numbers: &mut Vec<PrintedNumber>, text: &str, markup: &Markup) {
    let mut typed = cells(markup).filter_map(|(range, exact)| Some((range, exact.parse::<Decimal>().ok()?))).peekable();
    if typed.peek().is_none() {
        return;
    }
    let mut read = std::mem::take(numbers).into_iter().peekable();
    for (cell, value) in typed {
        numbers.extend(std::iter::from_fn(|| read.next_if(|number| number.range.start < cell.start)));
        let inside: Vec<_> = std::iter::from_fn(|| read.next_if(|number| number.range.start < cell.end)).collect();
        let runs: Vec<_> = digit_runs(&text[cell.clone()]).collect();
        let Some((first, last)) = runs.first().zip(runs.last()) else { continue };
        let mut number = PrintedNumber {
            range: cell.start + first.start..cell.start + last.end,
            readings: [value].into_iter().collect(),
            marking: Marking::None,
        };
        // The cell beside it may hold its minus.
        if let (Some(printed), true) = (inside.first(), value.is_sign_positive()) {
            number.readings =
                printed.readings.iter().map(|own| if own.is_sign_negative() { -value } else { value }).collect();
            number.readings.dedup();
            number.marking = printed.marking;
        }
        numbers.push(number);
    }
    numbers.extend(read);
}

/// `dates`, with the day of its cell for each that stands in a typed one, and without those that are a cell's number.
pub(crate) fn with_dates(dates: Vec<PrintedDate>, markup: &Markup) -> Vec<PrintedDate> {
    let (mut read, mut dates) = (dates.into_iter().peekable(), Vec::new());
    for (cell, exact) in cells(markup) {
        dates.extend(std::iter::from_fn(|| read.next_if(|date| date.range.start < cell.start)));
        let inside: Vec<_> = std::iter::from_fn(|| read.next_if(|date| date.range.start < cell.end)).collect();
        let Some(day) = exact.parse::<Date>().ok().filter(|day| day.to_string() == exact) else {
            // Eight digits may be a date that was typed as a number.
            dates.extend(inside.into_iter().filter(|date| date.is_compact));
            continue;
        };
        let range = if let [only] = &inside[..] { only.range.clone() } else { cell.clone() };
        dates.push(PrintedDate { range, readings: [day].into_iter().collect(), is_compact: false });
    }
    dates.extend(read);
    dates
}
