//! Reads a drafted value against the print that it was copied from.

use jiff::civil::Date;
use rightshape_page::captions::without_emphasis;
use rightshape_page::print::{Locale, find_dates, find_numbers, find_spelled};
use rightshape_page::{Layout, loose_words};
use rust_decimal::Decimal;

const MAX_CAPTION_WORDS: usize = 4;

/// The document that an answer is about.
pub(super) struct Page<'a> {
    layout: &'a Layout<'a>,
    text: &'a str,
    locale: Locale,
}

impl<'a> Page<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        Self { layout, text: layout.text, locale: layout.locale }
    }

    pub fn has_number(&self, value: Decimal) -> bool {
        !self.layout.places_of(value).is_empty()
    }

    /// The values that the document allows for a number that it prints just so.
    pub fn readings_of(&self, print: &str) -> Vec<Decimal> {
        let digits = print.trim_start_matches('-');
        let places = self.layout.numbers().iter().filter(|number| self.text[number.range.clone()] == *digits);
        let signed = |value: &Decimal| if digits == print { value.abs() } else { -value.abs() };
        let mut readings: Vec<_> = places.flat_map(|number| &number.readings).map(signed).collect();
        readings.sort();
        readings.dedup();
        readings
    }

    /// The value of the spreadsheet's cell that is shown as `print`.
    pub fn typed_number(&self, print: &str) -> Option<Decimal> {
        self.layout.typed_value(print)?.parse().ok()
    }

    /// The same, for a date.
    pub fn typed_date(&self, print: &str) -> Option<Date> {
        self.layout.typed_value(print).filter(|value| value.get(4..5) == Some("-"))?.parse().ok()
    }

    /// Whether `text` fills a cell, or all that follows a caption, as in `Allergies: None`.
    pub fn prints_as_value(&self, text: &str) -> bool {
        const EDGES: [char; 7] = ['\n', '\r', '\t', ':', '|', ';', ','];
        let is_alone = |place: &std::ops::Range<usize>| {
            let (before, after) = (&self.text[..place.start], self.text[place.end..].trim_start_matches('.'));
            let (left, right) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
            (left.is_empty() || left.ends_with(EDGES) || before.ends_with("  "))
                && (right.is_empty() || right.starts_with(EDGES) || after.starts_with("  "))
        };
        self.layout.find_all(text).iter().any(is_alone)
    }

    /// The one number in a copied stretch such as `Total 16.50`, `2 pcs` or `six months`.
    pub fn number_in(&self, copied: &str) -> Option<Decimal> {
        let (numbers, spelled) = (find_numbers(copied, self.locale), find_spelled(copied, self.locale.packs));
        let (range, value) = match (&numbers[..], &spelled[..]) {
            ([number], []) if number.readings.len() == 1 => (&number.range, number.readings[0]),
            ([], [words]) if !words.is_ordinal => (&words.range, words.value.into()),
            // `three (3) years`
            ([number], [words]) if number.readings.contains(&words.value.into()) => (&number.range, words.value.into()),
            _ => return None,
        };
        self.is_plain_copy(copied, range).then_some(value)
    }

    /// The one date in a copied stretch such as `Issued 4 May 2031`.
    pub fn date_in(&self, copied: &str) -> Option<Date> {
        let dates = find_dates(copied, self.locale);
        let [date] = dates.as_slice() else { return None };
        let [value] = date.readings[..] else { return None };
        self.is_plain_copy(copied, &date.range).then_some(value)
    }

    /// Whether the document prints `copied`, and what surrounds the value in it leaves the value as it is.
    fn is_plain_copy(&self, copied: &str, value: &std::ops::Range<usize>) -> bool {
        let rest = format!("{} {}", &copied[..value.start], &copied[value.end..]);
        let words: Vec<_> = copied.split_whitespace().collect();
        let is_printed = self.text.match_indices(words[0]).any(|(start, _)| {
            let mut printed = self.text[start..].split_whitespace();
            words.iter().all(|word| printed.next().is_some_and(|next| next.starts_with(word)))
        });
        is_printed
            && !rest.contains(|c: char| c.is_numeric() || "<>≤≥~+%".contains(c))
            && !self.locale.packs.words("hedges").occur_in(&rest)
    }

    /// `IcedTea`, for `Iced Tea`, where the document prints only the former.
    pub fn without_added_spaces(&self, copied: &str) -> Option<&'a str> {
        if !copied.contains(' ') || !copied.contains(char::is_alphabetic) {
            return None;
        }
        let glued = copied.replace(' ', "");
        let place = self.layout.find_text(&glued, 0)?;
        let token = Some(&self.text[place]).filter(|token| token.to_lowercase() == glued.to_lowercase())?;
        (!self.text.contains(copied)).then_some(token)
    }

    /// `4471`, for `Invoice No: 4471` in the field `invoice_number`.
    pub fn without_caption<'t>(&self, copied: &'t str, field: &str) -> Option<&'t str> {
        let (caption, value) = copied.split_once([':', '\t'])?;
        let caption: Vec<_> = loose_words(caption).collect();
        let is_of_field = |word: &String| loose_words(field).any(|own| own == *word);
        let is_caption = caption.len() <= MAX_CAPTION_WORDS
            && caption.iter().any(is_of_field)
            && caption.iter().all(|word| is_of_field(word) || self.locale.packs.has("captions.endings", word));
        let value = &copied[without_emphasis(copied, copied.len() - value.len()..copied.len())];
        (is_caption && !value.is_empty() && self.text.contains(value)).then_some(value)
    }
}
