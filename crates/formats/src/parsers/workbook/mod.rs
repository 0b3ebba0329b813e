//! Spreadsheets: each visible sheet is a page, each cell reads as it is shown, and a typed cell keeps its value.

mod biff;
mod formulas;
mod looks;
pub(super) mod ods;
mod typed;
pub(super) mod xls;
pub(super) mod xlsx;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use rightshape_page::grids::{MarkedCell, MarkedTable, Markup};

pub(super) use self::biff::Record;
use super::ink::{Ink, Omissions};
use super::{Limits, Member, Pages, Parsed, check_text, mark_before_cents};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

/// A row and a column, counted from 0.
type Position = (u32, u32);

/// The rows and the columns from one corner to the other.
#[derive(Clone, Copy)]
struct Area {
    first: Position,
    last: Position,
}

impl Area {
    /// `B7` or `$B$7:C9`.
    fn named(name: &str) -> Option<Self> {
        let (first, last) = name.split_once(':').unwrap_or((name, name));
        Some(Self { first: position(first)?, last: position(last)? })
    }

    fn contains(&self, (row, column): Position) -> bool {
        (self.first.0..=self.last.0).contains(&row) && (self.first.1..=self.last.1).contains(&column)
    }
}

fn position(name: &str) -> Option<Position> {
    let name = name.replace('$', "");
    let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).filter(|&at| at <= 3)?);
    let column = letters.chars().try_fold(0, |column, letter| Some(26 * column + letter.to_digit(36)? - 9))?;
    digits.parse::<u32>().ok()?.checked_sub(1).zip(column.checked_sub(1))
}

fn name_of((row, column): Position) -> String {
    let places = std::iter::successors(Some(column), |column| (column / 26).checked_sub(1));
    let letters: Vec<char> = places.map(|place| char::from(b'A' + (place % 26) as u8)).collect();
    format!("{}{}", letters.iter().rev().collect::<String>(), u64::from(row) + 1)
}

struct Cell {
    shown: String,
    /// Its value, if it is a number or a date.
    exact: Option<Box<str>>,
}

/// One sheet, as a format's reader fills it.
#[derive(Default)]
struct Sheet {
    cells: BTreeMap<Position, Cell>,
    hidden_rows: BTreeSet<u32>,
    hidden_columns: Vec<RangeInclusive<u32>>,
    merged: Vec<Area>,
    /// The text of controls and boxes, by the cell that each lies on.
    on_top: Vec<(Position, String)>,
    /// Where conditions or a table's style may paint the cells, so that their own fill says nothing.
    repainted: Vec<Area>,
    /// The formulas that have no true saved value.
    unsaved: BTreeSet<Position>,
    omissions: Omissions,
    text_bytes: usize,
}

impl Sheet {
    fn hides(&self, (row, column): Position) -> bool {
        self.hidden_rows.contains(&row) || self.hidden_columns.iter().any(|hidden| hidden.contains(&column))
    }

    /// Adds what is seen of a cell's runs.
    fn put(
        &mut self,
        at: Position,
        runs: &[(String, Ink)],
        exact: Option<Box<str>>,
        limits: &Limits,
    ) -> Result<(), Unreadable> {
        if self.hides(at) || self.unsaved.contains(&at) {
            return Ok(());
        }
        let mut text = String::new();
        for (run, ink) in runs {
            // Raised digits are cents, a power or a footnote's mark, and no more digits of the number.
            if ink.is_raised && text.ends_with(char::is_numeric) && run.starts_with(char::is_numeric) {
                text.push_str(mark_before_cents(&text, run).unwrap_or("^"));
            }
            let is_repainted = !ink.is_seen() && self.repainted.iter().any(|area| area.contains(at));
            text.push_str(
                &self.omissions.read(run, &Ink { ground: if is_repainted { None } else { ink.ground }, ..*ink }),
            );
        }
        let shown = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if shown.is_empty() {
            return Ok(());
        }
        self.text_bytes += shown.len() + 1;
        self.cells.insert(at, Cell { shown, exact });
        check_text(self.text_bytes, limits)
    }

    fn add_what_lies_on_top(&mut self) {
        for (at, text) in std::mem::take(&mut self.on_top) {
            if self.hides(at) || text.trim().is_empty() {
                continue;
            }
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            let cell = self.cells.entry(at).or_insert(Cell { shown: String::new(), exact: None });
            cell.shown = format!("{} {text}", cell.shown).trim_start().into();
        }
    }

    /// A merged cell shows only what its first cell holds.
    fn drop_covered_cells(&mut self) {
        for area in self.merged.iter().filter(|area| area.first <= area.last) {
            let inside = self.cells.range(area.first..=area.last).map(|(at, _)| *at);
            let covered: Vec<_> = inside.filter(|at| area.contains(*at) && *at != area.first).collect();
            covered.iter().for_each(|at| drop(self.cells.remove(at)));
        }
    }

    /// Within each block of rows, a cell keeps its place among the columns that the block uses.
    fn text(&self, limits: &Limits) -> Result<Parsed, Unreadable> {
        let (cells, mut text): (Vec<_>, _) = (self.cells.iter().collect(), String::new());
        let merged: BTreeMap<_, _> = self.merged.iter().map(|area| (area.first, area.last)).collect();
        // A hidden row is no blank one.
        let hidden: Vec<_> = self.hidden_rows.iter().collect();
        let seen_row = |row: u32| row as usize - hidden.partition_point(|&&own| own < row);
        let (mut table, mut columns) = (MarkedTable::default(), BTreeSet::new());
        for block in cells.chunk_by(|(above, _), (below, _)| below.0 - above.0 <= 1) {
            let own: BTreeSet<u32> = block.iter().map(|(at, _)| at.1).collect();
            // A table goes on after an empty row.
            if columns.len() < 3 || !own.is_subset(&columns) {
                columns = own;
            }
            for row in block.chunk_by(|(left, _), (right, _)| left.0 == right.0) {
                let mut previous = 0;
                for &(&at, cell) in row {
                    text.extend(columns.range(previous..at.1).map(|_| '\t'));
                    previous = at.1;
                    let last = merged.get(&at).copied().unwrap_or(at);
                    table.cells.push(MarkedCell {
                        range: text.len()..text.len() + cell.shown.len(),
                        rows: seen_row(at.0)..seen_row(last.0.saturating_add(1)),
                        columns: at.1 as usize..last.1 as usize + 1,
                        exact: cell.exact.clone(),
                    });
                    text.push_str(&cell.shown);
                }
                text.push('\n');
                check_text(text.len(), limits)?;
            }
            text.push('\n');
        }
        let markup = Markup { tables: vec![table], ..Markup::default() };
        Ok(Parsed { markup, ..text.trim_end().to_owned().into() })
    }
}

/// The sheets so far.
#[derive(Default)]
struct Book {
    pages: Pages,
    fault: Option<Unreadable>,
}

impl Book {
    fn pass_over(&mut self, name: &str, reason: Reason) {
        self.pages.parsed.pass_over(PassedOver::new(format!("the sheet {name}"), reason));
    }

    fn add(&mut self, name: &str, mut sheet: Sheet, limits: &Limits) -> Result<(), Unreadable> {
        let mut notes = sheet.omissions.notes();
        if !sheet.hidden_rows.is_empty() || !sheet.hidden_columns.is_empty() {
            notes.push("hidden rows or columns were not read".into());
        }
        if let Some(&at) = sheet.unsaved.iter().find(|&&at| !sheet.hides(at)) {
            let cause = format!(
                "the formula in {} has no saved value that can be trusted; open the file in Excel and save it",
                name_of(at)
            );
            self.fault.get_or_insert(Unreadable::invalid(&cause).within(format!("sheet {name}")));
            notes.push(cause);
        }
        sheet.drop_covered_cells();
        sheet.add_what_lies_on_top();
        let notes = notes.into_iter().map(|note| format!("sheet {name}: {note}")).collect();
        self.pages.push(Parsed { notes, ..sheet.text(limits)? }, limits)
    }

    fn finish(self) -> Parsed {
        let mut parsed = self.pages.parsed;
        if self.fault.is_some() {
            parsed.members.push(Member { range: 0..parsed.text.len(), fault: self.fault, ..Member::default() });
        }
        parsed
    }
}
