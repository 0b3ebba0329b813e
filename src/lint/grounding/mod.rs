//! Finds values in a text, as whole tokens and however they are printed.

mod currencies;
mod words;

use std::cell::OnceCell;
use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use rust_decimal::Decimal;
use rustc_hash::FxHashMap;
use serde_json::Value;

use words::Words;
pub(super) use words::letters;

use crate::shape::Locale;
use crate::shape::print::{PrintedDate, PrintedNumber, decimal_of, find_dates, find_numbers, parse_number};

/// A document or a draft, indexed on first use. All ranges are in bytes.
pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// The task's locale, completed from the text.
    pub locale: Locale,
    words: OnceCell<Words<'a>>,
    numbers: OnceCell<Vec<PrintedNumber>>,
    places: OnceCell<FxHashMap<Decimal, Vec<Range<usize>>>>,
    dates: OnceCell<Vec<PrintedDate>>,
    char_starts: OnceCell<Vec<usize>>,
}

/// Why a text does not support a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    Absent,
    /// It is one of two readings of a printed date.
    DateReadsTwoWays,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, locale: Locale) -> Self {
        Self {
            text,
            locale: locale.or_inferred(text),
            words: OnceCell::new(),
            numbers: OnceCell::new(),
            places: OnceCell::new(),
            dates: OnceCell::new(),
            char_starts: OnceCell::new(),
        }
    }

    /// A byte range in Unicode characters.
    pub fn span(&self, range: &Range<usize>) -> [usize; 2] {
        let starts = self.char_starts.get_or_init(|| self.text.char_indices().map(|(start, _)| start).collect());
        [range.start, range.end].map(|byte| starts.partition_point(|&start| start < byte))
    }

    pub(super) fn numbers(&self) -> &[PrintedNumber] {
        self.numbers.get_or_init(|| find_numbers(self.text, self.locale))
    }

    pub(super) fn dates(&self) -> &[PrintedDate] {
        self.dates.get_or_init(|| find_dates(self.text, self.locale))
    }

    /// Where a scalar stands: at or after `from` if it can, so that the rows of a list get their own spans.
    pub(super) fn find(&self, value: &Value, from: usize) -> Result<Range<usize>, Miss> {
        let text = match value {
            Value::Number(number) => {
                return decimal_of(number).and_then(|n| self.find_number(n, from)).ok_or(Miss::Absent);
            }
            Value::String(text) => text,
            _ => return Err(Miss::Absent),
        };
        let as_amount = || {
            let range = self.find_number(parse_number(text, self.locale).ok()?, from)?;
            text.contains(&self.text[range.clone()]).then_some(range)
        };
        let as_time = || self.find_time(text.parse().ok().filter(|_| text.get(2..3) == Some(":"))?);
        match text.parse::<DateTime>().ok().or_else(|| text.strip_suffix('Z')?.parse().ok()) {
            _ if let Some(range) = self.find_text(text, from) => Ok(range),
            Some(moment) if text.get(4..5) == Some("-") => {
                let has_time = moment.time() == Time::midnight() || self.find_time(moment.time()).is_some();
                self.find_date(moment.date(), from).and_then(|range| has_time.then_some(range).ok_or(Miss::Absent))
            }
            _ => as_amount().or_else(as_time).ok_or(Miss::Absent),
        }
    }

    pub(super) fn find_text(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let words = self.words.get_or_init(|| Words::new(self.text));
        words.find(text, from).or_else(|| words.find(text, 0).filter(|_| from > 0))
    }

    /// Every place where `text` stands, in order.
    pub(super) fn find_all(&self, text: &str) -> Vec<Range<usize>> {
        let words = self.words.get_or_init(|| Words::new(self.text));
        std::iter::successors(words.find(text, 0), |last| words.find(text, last.end).filter(|next| next.end > last.end))
            .collect()
    }

    pub(super) fn find_number(&self, number: Decimal, from: usize) -> Option<Range<usize>> {
        let places = self.places.get_or_init(|| {
            let mut places: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for printed in self.numbers() {
                printed.readings.iter().for_each(|&value| places.entry(value).or_default().push(printed.range.clone()));
            }
            places
        });
        let ranges = places.get(&number)?;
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

    /// Matches hour and minute, on the 12- or 24-hour clock.
    fn find_time(&self, time: Time) -> Option<Range<usize>> {
        self.text.match_indices(&format!(":{:02}", time.minute())).find_map(|(colon, minute)| {
            let before = self.text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
            let hour: i8 = self.text[before.len()..colon].parse().ok()?;
            let end = colon + minute.len();
            let after = self.text[end..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == ' ');
            let hour = match after.get(..2).map(str::to_ascii_lowercase).as_deref() {
                Some("pm" | "p.") => hour % 12 + 12,
                Some("am" | "a.") => hour % 12,
                _ => hour,
            };
            (hour == time.hour()).then_some(before.len()..end)
        })
    }
}
