//! A document as a person sees it: lines, cells and words, with its numbers, dates, captions and tables.
//!
//! | Type | Is |
//! |---|---|
//! | [`Layout`] | One text. Every rule and every reader finds values through it |
//! | [`PlacedWord`], [`PageBox`] | Where a word stands, if the format tells |
//! | [`print::Locale`] | How to read a number or a date that reads two ways |
//! | [`packs::Packs`] | The words that the readers go by |
//!
//! ```
//! use rightshape_page::{Layout, print::Locale};
//!
//! let layout = Layout::new("Paid on 25 Dec 2031: 1.250,00", Locale::default());
//! assert_eq!(layout.dates()[0].readings[0].to_string(), "2031-12-25");
//! assert_eq!(layout.numbers()[0].readings[0].to_string(), "1250.00");
//! ```

#![deny(unsafe_code)]

mod boxes;
pub mod captions;
mod compare;
mod currencies;
mod equations;
mod geometry;
pub mod grids;
pub mod kinds;
mod marks;
pub mod packs;
mod pairs;
pub mod print;
mod reply;
mod search;
mod spelled;
pub mod table;
mod words;
mod wrapped;

use std::cell::OnceCell;
use std::ops::Range;

pub use boxes::{PageBox, PlacedWord};
pub use compare::{loose, strict};
pub use equations::Equations;
use jiff::civil::{Date, DateTime, Time};
pub use marks::Mark;
use packs::{Country, Packs};
pub use pairs::Captions;
use print::{Locale, PrintedDate, PrintedNumber, SpelledNumber, decimal_of, find_dates, find_numbers, parse_number};
use rust_decimal::Decimal;
use rustc_hash::FxHashMap;
use search::Letters;
use serde_json::Value;
use table::Statement;
pub use words::{Grid, Line, loose_words, name_as_phrase, trimmed};

/// A document or a draft. Each index is built on first use, and all ranges are in bytes.
pub struct Layout<'a> {
    pub text: &'a str,
    /// The task's locale, completed from the text.
    pub locale: Locale,
    placed: &'a [PlacedWord],
    markup: &'a grids::Markup,
    grids: OnceCell<Vec<grids::Grid>>,
    grid: OnceCell<Grid>,
    letters: OnceCell<Letters>,
    numbers: OnceCell<Vec<PrintedNumber>>,
    places: OnceCell<FxHashMap<Decimal, Vec<Range<usize>>>>,
    spelled: OnceCell<Vec<SpelledNumber>>,
    dates: OnceCell<Vec<PrintedDate>>,
    statement: OnceCell<Statement>,
    countries: OnceCell<Vec<&'static Country>>,
    char_starts: OnceCell<Vec<usize>>,
    thread: OnceCell<reply::Thread>,
}

/// Why a text does not support a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Absent,
    /// It is one of two readings of a printed date.
    DateReadsTwoWays,
    /// It is one of the currencies that share a printed sign, or that sign itself.
    SignOfSeveralCurrencies,
}

impl<'a> Layout<'a> {
    pub fn new(text: &'a str, locale: Locale) -> Self {
        Self {
            text,
            locale: locale.or_inferred(text),
            placed: &[],
            markup: grids::Markup::NONE,
            grids: OnceCell::new(),
            grid: OnceCell::new(),
            letters: OnceCell::new(),
            statement: OnceCell::new(),
            countries: OnceCell::new(),
            numbers: OnceCell::new(),
            places: OnceCell::new(),
            spelled: OnceCell::new(),
            dates: OnceCell::new(),
            char_starts: OnceCell::new(),
            thread: OnceCell::new(),
        }
    }

    /// The same text, with the boxes of its words, which must be in the text's order.
    pub fn with_boxes(self, placed: &'a [PlacedWord]) -> Self {
        Self { placed, ..self }
    }

    /// The same text, with the rules and the real tables of its file.
    pub fn with_markup(self, markup: &'a grids::Markup) -> Self {
        Self { markup, ..self }
    }

    /// Its tables, in the order of the text.
    pub fn grids(&self) -> &[grids::Grid] {
        self.grids.get_or_init(|| grids::find(self))
    }

    /// The words that it is read by: those of its locale.
    pub fn packs(&self) -> &'static Packs {
        self.locale.packs
    }

    pub fn grid(&self) -> &Grid {
        self.grid.get_or_init(|| Grid::new(self.text))
    }

    pub fn line(&self, index: usize) -> Option<&Line> {
        self.grid().lines.get(index)
    }

    /// The table of items, and the sums around it.
    pub fn statement(&self) -> &Statement {
        self.statement.get_or_init(|| Statement::new(self))
    }

    /// The text of `pieces` on one line.
    pub fn joined(&self, pieces: &[Range<usize>]) -> String {
        let words = pieces.iter().flat_map(|piece| self.text[piece.clone()].split_whitespace());
        words.collect::<Vec<_>>().join(" ")
    }

    fn letters(&self) -> &Letters {
        self.letters.get_or_init(|| Letters::new(self.text))
    }

    /// A byte range in Unicode characters.
    pub fn span(&self, range: &Range<usize>) -> [usize; 2] {
        let starts = self.char_starts.get_or_init(|| self.text.char_indices().map(|(start, _)| start).collect());
        [range.start, range.end].map(|byte| starts.partition_point(|&start| start < byte))
    }

    pub fn numbers(&self) -> &[PrintedNumber] {
        self.numbers.get_or_init(|| {
            let mut numbers = find_numbers(self.text, self.locale);
            numbers.retain(|number| !self.is_in_date(number.range.start));
            print::typed::set_numbers(&mut numbers, self.text, self.markup);
            numbers
        })
    }

    /// Whether the byte at `at` is part of a date. Eight bare digits may as well be a number or a code.
    pub fn is_in_date(&self, at: usize) -> bool {
        let date = self.dates().get(self.dates().partition_point(|date| date.range.end <= at));
        date.is_some_and(|date| date.range.contains(&at) && !date.is_compact)
    }

    pub fn dates(&self) -> &[PrintedDate] {
        self.dates.get_or_init(|| print::typed::with_dates(find_dates(self.text, self.locale), self.markup))
    }

    /// Where a scalar stands: at or after `from` if it can, so that the rows of a list get their own spans.
    pub fn find(&self, value: &Value, from: usize) -> Result<Range<usize>, Miss> {
        let text = match value {
            Value::Number(number) => {
                let number = decimal_of(number).ok_or(Miss::Absent)?;
                return self.find_number(number, from).or_else(|| self.find_in_words(number)).ok_or(Miss::Absent);
            }
            Value::String(text) => text,
            _ => return Err(Miss::Absent),
        };
        let as_amount = || {
            let range = self.find_number(parse_number(text, self.locale).ok()?, from)?;
            (self.text[range.clone()] == **text).then_some(range)
        };
        let as_time = || {
            let time: Time = text.parse().ok().filter(|_| text.get(2..3) == Some(":"))?;
            times(self.text).find(|(printed, _)| *printed == (time.hour(), time.minute())).map(|(_, range)| range)
        };
        let as_wrapped = || {
            let pieces = self.find_wrapped(text, from)?;
            Some(pieces.first()?.start..pieces.last()?.end)
        };
        match text.parse::<DateTime>().ok().or_else(|| text.strip_suffix('Z')?.parse().ok()) {
            _ if let Some(range) = self.find_text(text, from) => Ok(range),
            Some(moment) if text.get(4..5) == Some("-") => {
                let date = self.find_date(moment.date(), from)?;
                if text.len() == "2031-12-25".len() { Ok(date) } else { self.find_moment(moment).ok_or(Miss::Absent) }
            }
            _ => as_amount().or_else(as_time).or_else(|| self.find_count(text)).or_else(as_wrapped).ok_or(Miss::Absent),
        }
    }

    pub fn find_text(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let letters = self.letters();
        letters.find(text, from).or_else(|| letters.find(text, 0))
    }

    /// Every place where `text` stands, in order.
    pub fn find_all(&self, text: &str) -> Vec<Range<usize>> {
        self.letters().find_all(text)
    }

    /// Every run of whole words that has the letters and digits of `text`, however it is punctuated.
    pub fn find_loosely(&self, text: &str) -> Vec<Range<usize>> {
        self.letters().find_loosely(text)
    }

    /// The numbers that start in `range`.
    pub fn numbers_in(&self, range: &Range<usize>) -> &[PrintedNumber] {
        let index = |at| self.numbers().partition_point(|number| number.range.start < at);
        self.numbers().get(index(range.start)..index(range.end)).unwrap_or_default()
    }

    /// The dates that start in `range`.
    pub fn dates_in(&self, range: &Range<usize>) -> &[PrintedDate] {
        let index = |at| self.dates().partition_point(|date| date.range.start < at);
        self.dates().get(index(range.start)..index(range.end)).unwrap_or_default()
    }

    pub fn places_of(&self, number: Decimal) -> &[Range<usize>] {
        let places = self.places.get_or_init(|| {
            let mut places: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for printed in self.numbers() {
                printed.readings.iter().for_each(|&value| places.entry(value).or_default().push(printed.range.clone()));
            }
            places
        });
        places.get(&number).map_or(&[], Vec::as_slice)
    }

    pub fn find_number(&self, number: Decimal, from: usize) -> Option<Range<usize>> {
        let ranges = self.places_of(number);
        ranges.get(ranges.partition_point(|range| range.start < from)).or(ranges.first()).cloned()
    }

    fn find_date(&self, date: Date, from: usize) -> Result<Range<usize>, Miss> {
        let (before, after) = self.dates().split_at(self.dates().partition_point(|printed| printed.range.start < from));
        match after.iter().chain(before).find(|printed| printed.readings[..] == [date]) {
            Some(printed) => Ok(printed.range.clone()),
            None if self.dates().iter().any(|printed| printed.readings.contains(&date)) => Err(Miss::DateReadsTwoWays),
            None => Err(Miss::Absent),
        }
    }

    /// A date with its time: one on the date's own line, or anywhere if that has none. No time at all is midnight.
    fn find_moment(&self, moment: DateTime) -> Option<Range<usize>> {
        let wanted = (moment.hour(), moment.minute());
        let has_time = |text| times(text).any(|(time, _)| time == wanted);
        let is_elsewhere = wanted == (0, 0) || has_time(self.text);
        let dates = self.dates().iter().filter(|printed| printed.readings[..] == [moment.date()]);
        dates.map(|printed| printed.range.clone()).find(|range| {
            let line = &self.text[line_around(self.text, range.start)];
            if times(line).next().is_some() { has_time(line) } else { is_elsewhere }
        })
    }
}

/// The line that holds the byte at `at`, without its line end.
pub fn line_around(text: &str, at: usize) -> Range<usize> {
    text[..at].rfind('\n').map_or(0, |end| end + 1)..text[at..].find('\n').map_or(text.len(), |length| at + length)
}

/// Each hour and minute in `text`, from the 12- or 24-hour clock.
fn times(text: &str) -> impl Iterator<Item = ((i8, i8), Range<usize>)> {
    text.match_indices(':').filter_map(move |(colon, _)| {
        let before = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let (hour, minute): (i8, i8) =
            (text[before.len()..colon].parse().ok()?, text.get(colon + 1..colon + 3)?.parse().ok()?);
        let after = &text[colon + 3..];
        let after = after.strip_prefix(':').and_then(|seconds| seconds.get(2..)).unwrap_or(after);
        let hour = match after.strip_prefix(' ').unwrap_or(after).get(..2).map(str::to_ascii_lowercase).as_deref() {
            Some("pm" | "p.") => hour % 12 + 12,
            Some("am" | "a.") => hour % 12,
            _ => hour,
        };
        let is_minute = before.strip_suffix(':').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()));
        (!is_minute).then_some(((hour, minute), before.len()..colon + 3))
    })
}
