//! The parts of a line of a statement: its dates, its text and its amounts.

use std::ops::Range;

use rust_decimal::Decimal;
use rustc_hash::FxHashSet;

use super::Content;
use super::patterns::{Token, has_cents, typed_tokens};
use crate::Layout;

/// How many lines below its date an entry's amount may stand.
pub(super) const AMOUNT_REACH: usize = 4;

/// The parts of one line.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub line: usize,
    pub dates: Vec<Range<usize>>,
    pub text: Vec<Range<usize>>,
    pub amounts: Vec<Range<usize>>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Form {
    pub opens_with_words: bool,
    /// The amounts follow the dates at once, and the text comes last.
    pub ends_with_words: bool,
    /// The rows of a statement may print no year, where its balances do.
    pub has_year: bool,
}

impl Entry {
    pub fn new(line: usize, tokens: &[Token], layout: &Layout<'_>) -> Self {
        let text = |token: &Token| &layout.text[token.range.clone()];
        let is_amount =
            |token: &&Token| token.content == Content::Number && has_cents(text(token)) && !text(token).contains('%');
        let is_weekday =
            |word: &str| word.trim_end_matches(['.', ',']).len() <= 3 && word.starts_with(char::is_uppercase);
        let mut entry = Self { line, ..Self::default() };
        let first = tokens.iter().position(|token| token.content == Content::Date);
        let mut after = 0;
        if let Some(first) = first {
            // A slash or a short number may stand between two dates.
            let is_link = |token: &Token| {
                token.content == Content::Blank || (token.content == Content::Number && !is_amount(&token))
            };
            let mut next = (first + 1..tokens.len())
                .take(2)
                .take_while(|&index| index == first + 1 || is_link(&tokens[index - 1]));
            let second = next.find(|&index| tokens[index].content == Content::Date);
            entry.dates =
                [Some(first), second].into_iter().flatten().map(|index| tokens[index].range.clone()).collect();
            entry.form.opens_with_words =
                first > 1 || (first == 1 && tokens[0].content == Content::Words && !is_weekday(text(&tokens[0])));
            entry.form.has_year = !layout.dates_in(&tokens[first].range).is_empty();
            after = second.unwrap_or(first) + 1;
        }
        let rest = &tokens[after..];
        let leading = rest.iter().take_while(is_amount).count();
        // The value date may stand between an amount and the balance, or end the line.
        let tail = rest.iter().rev().take_while(|token| is_amount(token) || token.content == Content::Date);
        let trailing = tail.enumerate().filter(|(_, token)| is_amount(token)).last().map_or(0, |(place, _)| place + 1);
        entry.form.ends_with_words = first.is_some() && leading > 0 && trailing < rest.len();
        let (amounts, words) = match entry.form.ends_with_words {
            true => (&rest[..leading], &rest[leading..]),
            false => (&rest[rest.len() - trailing..], &rest[..rest.len() - trailing]),
        };
        let (amounts, dates): (Vec<_>, Vec<_>) = amounts.iter().partition(is_amount);
        entry.amounts = amounts.into_iter().map(|token| token.range.clone()).collect();
        if entry.dates.len() == 1 {
            entry.dates.extend(dates.first().map(|token| token.range.clone()));
        }
        let before = if entry.form.opens_with_words { &tokens[..first.unwrap_or(0)] } else { &[] };
        let whole = |tokens: &[Token]| Some(tokens.first()?.range.start..tokens.last()?.range.end);
        entry.text = [before, words].into_iter().filter_map(whole).collect();
        entry
    }
}

pub(super) fn is_balance(entry: &Entry, layout: &Layout<'_>) -> bool {
    let text = layout.joined(&entry.text);
    let is_caption = entry.form.opens_with_words || entry.dates.is_empty();
    layout.mentions("tables.balances", &text)
        || (is_caption && (layout.mentions("tables.carried", &text) || layout.mentions("tables.sums", &text)))
}

/// The entries whose amount stands on a later line than their date.
pub(super) fn split_entries(entries: &[Entry], layout: &Layout<'_>) -> Vec<Entry> {
    let opens = |entry: &&Entry| !entry.dates.is_empty() && entry.amounts.is_empty() && !entry.form.opens_with_words;
    let completed = |entry: &Entry| {
        let mut below = entries[entry.line + 1..].iter().take(AMOUNT_REACH).take_while(|next| next.dates.is_empty());
        let last = below.find(|next| !next.amounts.is_empty()).filter(|last| !is_balance(last, layout))?;
        Some(Entry { amounts: last.amounts.clone(), ..entry.clone() })
    };
    entries.iter().filter(opens).filter_map(completed).collect()
}

/// Adds the entries that leave out the date of the one above. Only a balance beside each amount tells them from details.
pub(super) fn add_dateless_entries(own: &mut Vec<Entry>, entries: &[Entry], layout: &Layout<'_>) {
    if own.iter().any(|entry| entry.amounts.len() < 2) {
        return;
    }
    let taken: FxHashSet<_> = own.iter().map(|entry| entry.amounts[0].start).collect();
    let is_entry = |entry: &&Entry| {
        entry.dates.is_empty()
            && entry.amounts.len() > 1
            && !taken.contains(&entry.amounts[0].start)
            && !is_balance(entry, layout)
    };
    let between = entries[own[0].line..].iter().take(own[own.len() - 1].line - own[0].line + 2);
    own.extend(between.filter(is_entry).cloned());
    own.sort_by_key(|entry| entry.line);
}

impl Layout<'_> {
    /// The amounts that are captioned as an account's balance, in the order of print. An overdraft is negative.
    pub fn balances(&self) -> Vec<Decimal> {
        let lines = &self.grid().lines;
        let amount = |index: usize| {
            let tokens = typed_tokens(&lines.get(index)?.range, self);
            let last = tokens
                .iter()
                .rfind(|token| token.content == Content::Number && has_cents(&self.text[token.range.clone()]))?;
            Some(self.amount(&self.text[last.range.clone()], self.locale, false).value()?.signed())
        };
        let captioned =
            (0..lines.len()).filter(|&index| self.mentions("tables.balances", &self.text[lines[index].range.clone()]));
        captioned.filter_map(|index| amount(index).or_else(|| amount(index + 1))).collect()
    }
}
