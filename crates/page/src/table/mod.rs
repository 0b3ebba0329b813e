//! The table of items in a bill, a receipt or an order, and the sums under it. It knows no schema.

mod figures;
mod header;
mod names;
mod rows;
mod search;
mod sums;
mod terms;

pub use figures::{Figure, FigureLine, letter_count};
pub use header::{Column, Header};
pub use rows::Row;
use rust_decimal::Decimal;
pub use sums::Sum;
pub use terms::{Caption, Role};

use super::Layout;

/// How many money columns, from the right, may hold the rows' amounts.
const AMOUNT_COLUMNS: usize = 3;

/// The amounts of a document.
#[derive(Default)]
pub struct Statement {
    /// The lines that have figures, in order.
    pub lines: Vec<FigureLine>,
    /// Those of the grids that hold items.
    headers: Vec<Header>,
    pub table: Option<Table>,
    /// The printed sums of the items' other money columns, such as the net beside the gross.
    pub other_sums: Vec<Decimal>,
}

#[derive(Debug)]
pub struct Table {
    /// In printed order; never empty.
    pub rows: Vec<Row>,
    pub sum: Decimal,
    /// The line that prints the sum, as it is or with the taxes and charges between.
    pub closing: Option<usize>,
    /// How many lines that look like items had to be left out.
    pub skipped: usize,
    /// Whether its rows have names. Under captions such as `Price`, the amounts are those of blocks, not of rows.
    is_named: bool,
}

impl Statement {
    pub(super) fn new(layout: &Layout<'_>) -> Self {
        let lines = (0..layout.grid().lines.len()).filter_map(|index| FigureLine::new(layout, index));
        let mut statement = Self {
            lines: lines.flat_map(|line| line.split(layout)).collect(),
            headers: layout.grids().iter().filter_map(|grid| Header::of(grid, layout)).collect(),
            ..Self::default()
        };
        statement.headers.sort_by_key(|header| header.line);
        let columns = statement.lines.iter().map(|line| line.money().count()).max().unwrap_or(0);
        let search = |from_right: usize| {
            let (score, table) = statement.search(layout, from_right)?;
            Some((score - 0.1 * from_right as f32, table))
        };
        let mut tables: Vec<_> = (0..columns.clamp(1, AMOUNT_COLUMNS)).filter_map(search).collect();
        tables.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        statement.table = tables.pop().map(|(_, table)| table);
        let rows = statement.table.as_ref().map_or(0, |table| table.rows.len());
        let others = tables.iter().filter(|(_, other)| other.is_confirmed() && other.rows.len() >= rows);
        // A column of tax adds up too, but to much less.
        let half = statement.table.as_ref().map_or(Decimal::ZERO, |table| table.sum.abs() / Decimal::TWO);
        statement.other_sums = others.map(|(_, other)| other.sum).filter(|sum| sum.abs() >= half).collect();
        statement
    }

    /// The figures on the layout's line `index`.
    pub fn line(&self, index: usize) -> Option<&FigureLine> {
        self.lines.binary_search_by_key(&index, |line| line.line).ok().map(|found| &self.lines[found])
    }

    /// The last header above `line`.
    pub fn header_of(&self, line: usize) -> Option<&Header> {
        self.headers[..self.headers.partition_point(|header| header.line < line)].last()
    }
}

impl Table {
    /// Whether the document prints its sum. Leaving out many lines can make any sum.
    pub fn is_confirmed(&self) -> bool {
        self.closing.is_some() && self.skipped <= 1 + self.rows.len() / 10 && self.is_named
    }

    pub fn row_at(&self, line: usize) -> Option<&Row> {
        self.rows.get(self.rows.partition_point(|row| row.lines.end <= line)).filter(|row| row.lines.contains(&line))
    }
}
