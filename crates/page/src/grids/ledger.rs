//! The grid of dated entries in text whose columns are lost, as in a statement that was copied out of a PDF.
//!
//! An entry opens with a line that has a date and an amount, and runs on over any number of lines. All such lines of one
//! form are one grid, wherever in the document they stand.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entries::{AMOUNT_REACH, Entry, Form, add_dateless_entries, is_balance, split_entries};
use super::patterns::typed_tokens;
use super::sheet::tokens;
use super::{Cell, Column, Content, Grid, Role, Row, Side, phrase_in};
use crate::{Layout, loose, loose_words, trimmed};

/// How far above the first entry its header may stand.
const HEADER_REACH: usize = 20;
const MAX_HEADER_WORDS: usize = 16;
/// The most lines of one entry.
const MAX_ENTRY_LINES: usize = 12;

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
    // Entries on several lines count where that is how the document prints them. A lone one may be a letter's date.
    let mut split: FxHashMap<Form, Vec<Entry>> = FxHashMap::default();
    split_entries(&entries, layout).into_iter().for_each(|entry| split.entry(entry.form).or_default().push(entry));
    for (form, more) in split {
        let whole = by_form.get(&form).map_or(0, Vec::len);
        let has_text = more.iter().all(|entry| !entry.text.is_empty());
        if 4 * more.len() >= whole && (more.len() > 1 || (whole > 0 && has_text)) {
            let own = by_form.entry(form).or_default();
            own.extend(more);
            own.sort_by_key(|entry| entry.line);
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
            add_dateless_entries(&mut own, &entries, layout);
        }
        let grid = Ledger { layout, entries: &entries, own: &own }.grid();
        if grid.data_rows().count() + usize::from(grid.has_header() && grids.is_empty()) > 1 {
            own.iter().for_each(|entry| is_taken[entry.line] = true);
            grids.push(grid);
        }
    }
    grids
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

    /// The line under `entry` that has its value date: at the start of the next line, or alone under a caption.
    fn second_date(&self, entry: &Entry) -> Option<&Entry> {
        let below = self.entries[entry.line + 1..].iter().take(AMOUNT_REACH);
        let next = below
            .take_while(|next| next.amounts.is_empty() || next.dates.is_empty())
            .find(|next| !next.dates.is_empty())?;
        let is_captioned = self.layout.packs().has("tables.date_headings", &loose(&self.layout.joined(&next.text)));
        (is_captioned || (next.line == entry.line + 1 && !next.form.opens_with_words)).then_some(next)
    }

    /// How many columns of dates there are, with the line of the header and their headings.
    fn date_columns(&self, is_stacked: bool) -> (usize, Option<usize>, Vec<String>) {
        let with_two = self.own.iter().filter(|entry| entry.dates.len() > 1).count();
        if is_stacked
            && let Some(caption) =
                self.own.iter().find_map(|entry| self.second_date(entry)).map(|next| self.layout.joined(&next.text))
            && self.layout.packs().has("tables.date_headings", &loose(&caption))
        {
            let (header, first) = self.header(1);
            return (2, header, vec![first.concat(), caption]);
        }
        let (header, headings) = self.header(2);
        // A date that opens the text of a few entries has no column.
        if is_stacked
            || 2 * with_two > self.own.len()
            || (with_two > 0 && headings.len() == 2 && header == self.header(1).0)
        {
            return (2, header, headings);
        }
        let (header, headings) = self.header(1);
        (1, header, headings)
    }

    fn grid(&self) -> Grid {
        let is_stacked = self.own.iter().all(|entry| entry.dates.len() < 2)
            && 2 * self.own.iter().filter_map(|entry| self.second_date(entry)).count() >= self.own.len();
        let (dates, header, date_headings) = self.date_columns(is_stacked);
        let amounts = self.own.iter().map(|entry| entry.amounts.len()).min().unwrap_or(1);
        let header_key = header.map(|header| loose(&self.layout.text[self.line(header)]));

        let mut grid = Grid::default();
        for (place, entry) in self.own.iter().enumerate() {
            let mut cells = vec![Cell::default(); dates + 1 + amounts];
            let second = if is_stacked { self.second_date(entry) } else { None };
            for (cell, date) in
                cells[..dates].iter_mut().zip(entry.dates.iter().chain(second.map(|next| &next.dates[0])))
            {
                *cell = Cell::at(date.clone());
            }
            let (extra, own) = entry.amounts.split_at(entry.amounts.len() - amounts);
            cells[dates + 1..].iter_mut().zip(own).for_each(|(cell, amount)| *cell = Cell::at(amount.clone()));
            let next = self.own.get(place + 1).map(|next| next.line);
            let has_stacked_date = second.is_some_and(|next| !next.form.opens_with_words);
            cells[dates] = self.text(entry, next, has_stacked_date, header_key.as_deref(), &mut grid.strays);

            // `Balance` may open the text of a real entry, but hardly of one that lacks a date, or stands at either end.
            let words: Vec<_> = loose_words(&self.layout.joined(&entry.text)).collect();
            let is_captioned =
                phrase_in(self.layout.packs().words("tables.carried"), &words).is_some_and(|own| own.start == 0);
            let lacks_date = cells[..dates].iter().any(Cell::is_empty);
            let (role, is_unsure) = match is_captioned && (lacks_date || place == 0 || next.is_none()) {
                true => (Role::Carried, !lacks_date),
                // A further amount may be the foreign one, or this one may be a balance that only some entries print.
                false => (Role::Data, !extra.is_empty()),
            };
            grid.rows.push(Row { cells, role, is_unsure });
        }

        let column = |heading: Option<String>, content| Column {
            heading: heading.into_iter().filter(|own| !own.is_empty()).collect(),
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
        for (index, line) in lines.iter().enumerate().take(end).skip(entry.line + 1) {
            let (own, range) = (&self.entries[index], self.line(index));
            let text = &layout.text[range.clone()];
            let is_balance =
                layout.mentions("tables.balances", text) || (!own.amounts.is_empty() && is_balance(own, layout));
            let is_furniture = layout.is_page_number(text) || !text.contains(char::is_alphabetic) && text.len() < 4;
            if is_open && (is_balance || is_furniture || line.follows_blank) {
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
            // Of two lines, the shorter holds what the headings wrap over.
            let lines = above.take(2).filter(|&index| words(index).is_some_and(|own| own.len() > dates + 1));
            let line = lines.max_by_key(|&index| self.line(index).len());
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
        // The `in` of `Amount in EUR` names no side.
        let side = |word: &&str| Side::of_heading(word, layout.packs());
        let mut sides: Vec<_> = words.iter().copied().filter(|word| side(word).is_some()).collect();
        if sides.iter().all(|word| side(word) == side(&sides[0])) {
            sides.clear();
        }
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
