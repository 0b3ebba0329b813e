//! The grid of dated entries in text whose columns are lost, as in a statement that was copied out of a PDF.
//!
//! An entry opens with a line that has a date and an amount, and runs on over any number of lines. All such lines of one
//! form are one grid, wherever in the document they stand.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::patterns::{Token, has_cents, typed_tokens};
use super::sheet::tokens;
use super::{Cell, Column, Content, Grid, Role, Row, Side, phrase_in};
use crate::{Layout, loose, loose_words, trimmed};

/// How far above the first entry its header may stand, and how far below its date an entry's amount.
const HEADER_REACH: usize = 20;
const AMOUNT_REACH: usize = 4;
const MAX_HEADER_WORDS: usize = 16;
/// The most lines of one entry.
const MAX_ENTRY_LINES: usize = 12;

/// The parts of one line.
#[derive(Clone, Default)]
struct Entry {
    line: usize,
    dates: Vec<Range<usize>>,
    text: Vec<Range<usize>>,
    amounts: Vec<Range<usize>>,
    form: Form,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Form {
    opens_with_words: bool,
    /// The amounts follow the dates at once, and the text comes last.
    ends_with_words: bool,
    /// The rows of a statement may print no year, where its balances do.
    has_year: bool,
}

pub(super) fn grids(layout: &Layout<'_>, others: &[Grid], is_taken: &mut [bool]) -> Vec<Grid> {
    let lines = &layout.grid().lines;
    let entry = |(index, line): (usize, &crate::Line)| match layout.text[line.range.clone()].contains(char::is_numeric)
    {
        true => Entry::new(index, &typed_tokens(&line.range, layout), layout),
        false => Entry { line: index, ..Entry::default() },
    };
    let entries: Vec<_> = lines.iter().enumerate().map(entry).collect();
    let mut by_form: FxHashMap<Form, Vec<Entry>> = FxHashMap::default();
    for entry in entries.iter().filter(|entry| !entry.dates.is_empty() && !entry.amounts.is_empty()) {
        if !is_balance(entry, layout) {
            by_form.entry(entry.form).or_default().push(entry.clone());
        }
    }
    let mut forms: Vec<_> = by_form.into_iter().collect();
    forms.sort_by_key(|(form, own)| (form.opens_with_words, std::cmp::Reverse(own.len()), *form));

    let is_date = |cell: &&Cell| cell.pieces.iter().all(|piece| layout.content_at(piece) == Content::Date);
    let is_headed =
        |grid: &&Grid| grid.has_header() && grid.columns.iter().filter(|own| own.heading.is_empty()).count() < 2;
    let cells = others.iter().filter(is_headed).flat_map(|grid| &grid.rows).flat_map(|row| &row.cells);
    let dated_cells: FxHashSet<_> =
        cells.filter(is_date).flat_map(|cell| &cell.pieces).map(|piece| piece.start).collect();

    let mut grids = Vec::new();
    for (form, mut own) in forms {
        // Where a table with a header has the entries, its columns say more than their order can.
        let is_in_table = |entry: &&Entry| dated_cells.contains(&entry.dates[0].start);
        if 2 * own.iter().filter(is_in_table).count() >= own.len() {
            continue;
        }
        // A sentence may have a date and an amount too, so that form needs more than one line, and the last word.
        let is_in_other = |entry: &Entry| {
            grids.iter().any(|grid: &Grid| {
                grid.rows[0].place().start < entry.dates[0].start
                    && entry.dates[0].start < grid.rows[grid.rows.len() - 1].place().end
            })
        };
        if form.opens_with_words && (own.len() < 2 && !grids.is_empty() || own.iter().all(is_in_other)) {
            continue;
        }
        if !form.opens_with_words && !form.ends_with_words {
            add_split_entries(&mut own, &entries, layout);
        }
        let grid = Ledger { layout, entries: &entries, own: &own }.grid();
        if own.len() > 1 || (grid.has_header() && grids.is_empty()) {
            own.iter().for_each(|entry| is_taken[entry.line] = true);
            grids.push(grid);
        }
    }
    grids
}

impl Entry {
    fn new(line: usize, tokens: &[Token], layout: &Layout<'_>) -> Self {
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
            let second = (first + 1..tokens.len())
                .take(2)
                .take_while(|&index| index == first + 1 || is_link(&tokens[index - 1]));
            let second = second.into_iter().find(|&index| tokens[index].content == Content::Date);
            entry.dates =
                [Some(first), second].into_iter().flatten().map(|index| tokens[index].range.clone()).collect();
            entry.form.opens_with_words =
                first > 1 || (first == 1 && tokens[0].content == Content::Words && !is_weekday(text(&tokens[0])));
            entry.form.has_year = !layout.dates_in(&tokens[first].range).is_empty();
            after = second.unwrap_or(first) + 1;
        }
        let rest = &tokens[after..];
        let leading = rest.iter().take_while(is_amount).count();
        let trailing = rest.iter().rev().take_while(is_amount).count();
        entry.form.ends_with_words = first.is_some() && leading > 0 && leading < rest.len();
        let (amounts, words) = match entry.form.ends_with_words {
            true => (&rest[..leading], &rest[leading..]),
            false => (&rest[rest.len() - trailing..], &rest[..rest.len() - trailing]),
        };
        entry.amounts = amounts.iter().map(|token| token.range.clone()).collect();
        let before = if entry.form.opens_with_words { &tokens[..first.unwrap_or(0)] } else { &[] };
        let whole = |tokens: &[Token]| Some(tokens.first()?.range.start..tokens.last()?.range.end);
        entry.text = [before, words].into_iter().filter_map(whole).collect();
        entry
    }
}

fn is_balance(entry: &Entry, layout: &Layout<'_>) -> bool {
    let text = layout.joined(&entry.text);
    let is_caption = entry.form.opens_with_words || entry.dates.is_empty();
    layout.mentions("tables.balances", &text)
        || (is_caption && (layout.mentions("tables.carried", &text) || layout.mentions("tables.sums", &text)))
}

/// Adds the entries whose amount stands on a later line than their date, if that is how the document prints them, and
/// those that leave out the date of the entry above.
fn add_split_entries(own: &mut Vec<Entry>, entries: &[Entry], layout: &Layout<'_>) {
    let is_dateless_amount =
        |entry: &&Entry| entry.dates.is_empty() && !entry.amounts.is_empty() && !is_balance(entry, layout);
    let length = own[0].dates[0].len();
    let mut split = Vec::new();
    for entry in entries
        .iter()
        .filter(|entry| entry.amounts.is_empty() && !entry.form.opens_with_words && !entry.text.is_empty())
    {
        let below = entries[entry.line + 1..].iter().take(AMOUNT_REACH).take_while(|next| next.dates.is_empty());
        let is_dated_alike = entry.dates.first().is_some_and(|date| date.len().abs_diff(length) <= 1);
        if let Some(last) = below.into_iter().find(is_dateless_amount).filter(|_| is_dated_alike) {
            split.push(Entry { amounts: last.amounts.clone(), ..entry.clone() });
        }
    }
    if 4 * split.len() >= own.len() {
        own.extend(split);
    }
    own.sort_by_key(|entry| entry.line);
    let taken: FxHashSet<_> = own.iter().map(|entry| entry.amounts[0].start).collect();
    if own.iter().all(|entry| entry.amounts.len() > 1) {
        let between = entries[own[0].line..].iter().take(own[own.len() - 1].line - own[0].line + 2);
        own.extend(
            between
                .filter(is_dateless_amount)
                .filter(|entry| entry.amounts.len() > 1 && !taken.contains(&entry.amounts[0].start))
                .cloned(),
        );
        own.sort_by_key(|entry| entry.line);
    }
}

struct Ledger<'l> {
    layout: &'l Layout<'l>,
    /// One for each line of the document.
    entries: &'l [Entry],
    own: &'l [Entry],
}

impl Ledger<'_> {
    fn line(&self, index: usize) -> Range<usize> {
        trimmed(self.layout.text, self.layout.grid().lines[index].range.clone())
    }

    fn grid(&self) -> Grid {
        // The value date may open the entry's second line.
        let second_date = |entry: &Entry| {
            let next = self
                .entries
                .get(entry.line + 1)
                .filter(|next| next.amounts.is_empty() && !next.form.opens_with_words)?;
            next.dates.first().cloned()
        };
        let is_stacked = self.own.iter().all(|entry| entry.dates.len() < 2)
            && 3 * self.own.iter().filter_map(second_date).count() > 2 * self.own.len();
        let dates = if is_stacked { 2 } else { self.own.iter().map(|entry| entry.dates.len()).max().unwrap_or(1) };
        let amounts = self.own.iter().map(|entry| entry.amounts.len()).min().unwrap_or(1);
        let (header, date_headings) = self.header(dates);
        let header_key = header.map(|header| loose(&self.layout.text[self.line(header)]));

        let mut grid = Grid::default();
        for (place, entry) in self.own.iter().enumerate() {
            let mut cells = vec![Cell::default(); dates + 1 + amounts];
            let stacked = is_stacked.then(|| second_date(entry)).flatten();
            for (cell, date) in cells.iter_mut().zip(entry.dates.iter().cloned().chain(stacked.clone())) {
                *cell = Cell::at(date);
            }
            let (extra, own) = entry.amounts.split_at(entry.amounts.len() - amounts);
            cells[dates + 1..].iter_mut().zip(own).for_each(|(cell, amount)| *cell = Cell::at(amount.clone()));
            let next = self.own.get(place + 1).map(|next| next.line);
            cells[dates] = self.text(entry, next, stacked.is_some(), header_key.as_deref(), &mut grid.strays);
            // A further amount may be the foreign one, or this one may be a balance that only some entries print.
            grid.rows.push(Row { cells, role: Role::Data, is_unsure: !extra.is_empty() });
        }

        let column = |heading: Option<String>, content| Column {
            heading: Vec::from_iter(heading),
            content,
            ..Column::default()
        };
        grid.columns.extend((0..dates).map(|index| column(date_headings.get(index).cloned(), Content::Date)));
        grid.columns.push(column(None, Content::Words));
        let amount_headings = header.map(|header| self.amount_headings(header, amounts)).unwrap_or_default();
        grid.columns.extend((0..amounts).map(|index| column(amount_headings.get(index).cloned(), Content::Number)));
        grid.title = header
            .map(|header| (header.saturating_sub(1)..=header).map(|index| self.line(index)).collect())
            .unwrap_or_default();
        grid
    }

    /// The text of `entry`, up to the entry on the line `next`. Amounts on the way that may be entries become `strays`.
    fn text(
        &self,
        entry: &Entry,
        next: Option<usize>,
        has_stacked_date: bool,
        header: Option<&str>,
        strays: &mut Vec<Range<usize>>,
    ) -> Cell {
        let (layout, lines) = (self.layout, &self.layout.grid().lines);
        let mut cell = Cell { pieces: entry.text.clone(), ..Cell::default() };
        let end = next.unwrap_or(lines.len().min(entry.line + MAX_ENTRY_LINES + 1));
        let mut is_open = true;
        for index in entry.line + 1..end {
            let (own, range) = (&self.entries[index], self.line(index));
            let text = &layout.text[range.clone()];
            let is_balance =
                layout.mentions("tables.balances", text) || (!own.amounts.is_empty() && is_balance(own, layout));
            let is_furniture = layout.is_page_number(text) || !text.contains(char::is_alphabetic) && text.len() < 4;
            if is_open && (is_balance || is_furniture || lines[index].follows_blank) {
                is_open = false;
            } else if is_open
                && (header == Some(&loose(text))
                    || index - entry.line >= MAX_ENTRY_LINES
                    || index + 1 == end && next.is_none())
            {
                // Somewhere above, the entry ended and the page's foot or the small print began.
                (is_open, cell.is_unsure) = (false, cell.pieces.len() > entry.text.len());
            } else if is_open {
                let is_part = (has_stacked_date && index == entry.line + 1) || own.amounts == entry.amounts;
                cell.pieces.extend(if is_part { own.text.clone() } else { vec![range.clone()] });
            }
            if is_balance && next.is_none() {
                break;
            }
            let is_alike = own
                .amounts
                .last()
                .zip(entry.amounts.last())
                .is_some_and(|(one, other)| one != other && self.style(one) == self.style(other));
            if is_alike
                && !is_balance
                && own.form.opens_with_words <= entry.form.opens_with_words
                && !own.text.is_empty()
            {
                strays.push(range);
            }
        }
        cell
    }

    /// Whether an amount is printed with a currency, with a mark after it, and with a decimal comma.
    fn style(&self, amount: &Range<usize>) -> [bool; 3] {
        let text = &self.layout.text[amount.clone()];
        let last = text.rsplit(' ').next().unwrap_or_default();
        let has_mark = text.ends_with(['+', '-']) || Side::of_mark(last, self.layout.packs()).is_some();
        let has_currency = text
            .split(|c: char| c.is_ascii_digit() || " .,+-".contains(c))
            .any(crate::print::currency::is_code_or_sign);
        [has_currency, has_mark, text.trim_end_matches(|c: char| !c.is_ascii_digit()).chars().rev().nth(2) == Some(',')]
    }

    /// The line of the header, and the headings of the dates if it has one for each.
    fn header(&self, dates: usize) -> (Option<usize>, Vec<String>) {
        let first = self.own[0].line;
        let words = |index: usize| -> Option<Vec<String>> {
            let words: Vec<_> = loose_words(&self.layout.text[self.line(index)]).take(MAX_HEADER_WORDS + 1).collect();
            (words.len() <= MAX_HEADER_WORDS && !words.iter().any(|word| word.starts_with(char::is_numeric)))
                .then_some(words)
        };
        let headings = |index: usize| {
            let (mut rest, mut found) = (words(index).unwrap_or_default(), Vec::new());
            while let Some(own) = phrase_in(self.layout.packs().words("tables.date_headings"), &rest) {
                found.push(rest[own.clone()].join(" "));
                rest.drain(..own.end);
            }
            found
        };
        let above = (first.saturating_sub(HEADER_REACH)..first).rev();
        if let Some(line) =
            above.clone().find(|&index| headings(index).len() == dates && words(index).is_some_and(|own| own.len() > 1))
        {
            return (Some(line), headings(line));
        }
        let Some(line) = above.clone().find(|&index| !headings(index).is_empty()) else {
            // In another language, the first words of the line above are most likely those over the dates.
            let line = above.take(2).find(|&index| words(index).is_some_and(|own| own.len() > dates + 1));
            let own = line.and_then(words).filter(|_| !self.own[0].form.opens_with_words).unwrap_or_default();
            return (line, own.into_iter().take(dates).collect());
        };
        // Two headings may stand under each other, as their dates do.
        let both = [line.checked_sub(1).map(headings).unwrap_or_default(), headings(line)].concat();
        if both.len() == dates { (Some(line - 1), both) } else { (Some(line), Vec::new()) }
    }

    /// The last words of the header are over the amounts. Those of the two sides stand over one.
    fn amount_headings(&self, header: usize, amounts: usize) -> Vec<String> {
        let (layout, line) = (self.layout, self.line(header));
        let words: Vec<_> = tokens(layout.text, &line).map(|word| &layout.text[word]).collect();
        let words: Vec<_> = words
            .into_iter()
            .filter(|word| !crate::print::currency::is_code_or_sign(word.trim_matches(['(', ')'])))
            .collect();
        let sides: Vec<_> =
            words.iter().copied().filter(|word| Side::of_heading(word, layout.packs()).is_some()).collect();
        let find = |list: &str| {
            words.iter().find(|word| layout.packs().has(list, &loose(word))).map(|word| (*word).to_owned())
        };
        let amount = if sides.len() > 1 { Some(sides.join(" / ")) } else { find("tables.amounts") };
        match (amounts, amount, find("tables.carried")) {
            (1, Some(amount), _) => vec![amount],
            (2, Some(amount), Some(balance)) => vec![amount, balance],
            (1, ..) => Vec::new(),
            _ => words[words.len().saturating_sub(amounts)..].iter().map(|word| (*word).to_owned()).collect(),
        }
    }
}
