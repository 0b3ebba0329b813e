//! What kind of thing a cell holds, by its looks.

use std::ops::Range;

use super::Cell;
use super::years::DayAndMonth;
use crate::Layout;
use crate::print::currency;

/// A currency, a unit or a mark beside a number has at most this many letters: `EUR`, `Stk`, `Dr`.
const AFFIX_LETTERS: usize = 3;
/// A longer cell is words, whatever it holds.
const LONGEST_VALUE: usize = 48;
/// Beside a date, there may be a weekday or a time.
const LETTERS_BESIDE_A_DATE: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    /// Nothing, a dash or `n.a.`.
    #[default]
    Blank,
    Number,
    Date,
    /// Something short with digits: `HX-204`, `14-17`.
    Code,
    Words,
}

impl Content {
    /// Whether a heading over it can be told from a cell.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Number | Self::Date)
    }

    /// What most of `cells` hold. Numbers among codes are codes, and a column with a fair share of words is words.
    pub(super) fn of_column(cells: impl Iterator<Item = Self>) -> Self {
        let mut counts = [0; 5];
        cells.for_each(|content| counts[content as usize] += 1);
        let [_, numbers, dates, codes, words] = counts;
        let all = numbers + dates + codes + words;
        if all == 0 {
            Self::Blank
        } else if 2 * numbers > all {
            Self::Number
        } else if 2 * dates > all {
            Self::Date
        } else if 4 * words <= all {
            Self::Code
        } else {
            Self::Words
        }
    }
}

/// How the cells of a line compare with their columns.
#[derive(Clone, Copy, Default)]
pub(super) struct Likeness {
    pub agreeing: usize,
    /// Words under numbers or dates.
    pub clashing: usize,
    /// Words under codes, which may only be a code without a digit.
    pub odd: usize,
}

impl Likeness {
    pub fn add(&mut self, cell: Content, column: Content) {
        match (column, cell) {
            (Content::Blank | Content::Words, _) => {}
            (Content::Code, Content::Words) => self.odd += 1,
            (Content::Code, Content::Blank) => {}
            (Content::Code, _) | (_, Content::Blank) => self.agreeing += 1,
            _ if cell == column => self.agreeing += 1,
            _ => self.clashing += 1,
        }
    }

    pub fn is_of_a_header(self) -> bool {
        self.clashing > self.agreeing || (self.agreeing == 0 && self.odd > 0)
    }
}

/// Whether `texts` are years that run up or down, or count from 1 in brackets, as over the columns of statistics.
pub(super) fn are_headings<'t>(texts: impl Iterator<Item = &'t str>) -> bool {
    let texts: Vec<_> = texts.collect();
    let counts_from = |first: usize| texts.iter().zip(first..).all(|(text, number)| *text == format!("({number})"));
    if texts.len() > 1 && (counts_from(1) || counts_from(2)) {
        return true;
    }
    let year = |text: &str| {
        let text = text.trim_end_matches(['*', '†']);
        text.parse::<u16>().ok().filter(|year| text.len() == 4 && (1900..2100).contains(year))
    };
    let Some(years) = texts.into_iter().map(year).collect::<Option<Vec<_>>>() else { return false };
    years.len() > 1 && years.windows(2).all(|pair| (1..=20).contains(&pair[0].abs_diff(pair[1])))
}

/// Digits with the marks that group them, and perhaps a sign, brackets or a percent sign.
pub(super) fn is_figure(token: &str) -> bool {
    let token = token.split('^').next().unwrap_or(token);
    let core = token.trim_matches(|c: char| !c.is_alphanumeric() || "¹²³⁴⁵⁶⁷⁸⁹⁰".contains(c));
    !core.is_empty() && core.chars().all(|c| c.is_numeric() || ".,'’\u{a0}\u{202f}".contains(c))
}

impl Layout<'_> {
    pub(super) fn content_of(&self, cell: &Cell) -> Content {
        match (&cell.exact, &cell.pieces[..]) {
            (Some(exact), _) if exact.get(4..5) == Some("-") => Content::Date,
            (Some(_), _) => Content::Number,
            (None, []) => Content::Blank,
            (None, pieces) => {
                // A currency or a bracket may be a piece of its own.
                let mut contents = pieces.iter().map(|piece| self.content_at(piece));
                contents.find(|content| *content != Content::Blank).unwrap_or_default()
            }
        }
    }

    pub(super) fn content_at(&self, range: &Range<usize>) -> Content {
        let text = &self.text[range.clone()];
        let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
        if text.len() > LONGEST_VALUE {
            return Content::Words;
        }
        if !text.contains(char::is_numeric) {
            let is_blank = letters(text) == 0 || self.is_blank_word(text);
            return if is_blank { Content::Blank } else { Content::Words };
        }
        if let Some(date) = self.dates_in(range).first().filter(|date| !date.is_compact && date.range.end <= range.end)
            && letters(text) - letters(&self.text[date.range.clone()]) <= LETTERS_BESIDE_A_DATE
        {
            return Content::Date;
        }
        if DayAndMonth::parse(text, self.locale).is_some() {
            return Content::Date;
        }
        if is_number(text) {
            return Content::Number;
        }
        let digits = text.chars().filter(|c| c.is_numeric()).count();
        if text.split_whitespace().count() <= 2 || digits >= letters(text) { Content::Code } else { Content::Words }
    }
}

/// One figure, perhaps grouped by spaces, between a currency and a unit or a mark.
fn is_number(text: &str) -> bool {
    let Some(first) = text.find(|c: char| c.is_numeric()) else { return false };
    let end = text.trim_end_matches(|c: char| !c.is_numeric() || "²³".contains(c)).len().max(first);
    let (before, after) = (text[..first].trim_matches(|c: char| !c.is_alphabetic()), &text[end..]);
    let has_currency = before.is_empty() || currency::is_code_or_sign(before);
    let unit_letters = after.chars().filter(|c| c.is_alphabetic()).count();
    let mut groups = text[first..end].split(' ');
    let opens = groups.next().is_some_and(is_figure);
    let is_group = |group: &str| is_figure(group) && group.chars().take_while(|c| c.is_numeric()).count() == 3;
    has_currency && unit_letters <= AFFIX_LETTERS && opens && groups.all(is_group)
}
