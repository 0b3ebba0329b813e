//! The tables of a document, as grids of cells. They are found by rules, alignment and repetition, with no schema.
//!
//! ```text
//! words with boxes, aligned text ─ sheet ─ regions ─ columns, headings ─┐
//! real tables, delimited text ──── matrix ──────────────────────────────┼─ blocks ─ join ─ rows ─ roles ─▶ grids
//! text with single spaces ──────── patterns, ledger ────────────────────┘
//! ```
//!
//! A block is one stretch of a table as it is printed: lines of cells. A grid is the whole table: rows of cells.

mod aligned;
mod block;
mod columns;
mod content;
mod delimited;
mod entries;
mod headings;
mod join;
mod ledger;
mod markup;
mod matrix;
mod patterns;
mod phrases;
mod regions;
mod reshape;
mod roles;
mod rows;
mod sheet;
mod strays;
mod values;
mod years;

use std::ops::Range;

pub use content::Content;
pub use markup::{MarkedCell, MarkedTable, Markup};
pub use phrases::{names_two_sides, phrase_in};
use rustc_hash::FxHashSet;
pub use values::{Amount, Reading, Side};

use crate::Layout;

/// A table, over all its pages.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    /// The lines above it, from the top.
    pub title: Vec<Range<usize>>,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// Lines that look like its rows, and could be given no role.
    pub strays: Vec<Range<usize>>,
    /// A line of another grid that may as well go on with this one.
    pub sequel: Option<Range<usize>>,
    /// Whether only the repetition of its lines tells the columns, so that an empty cell leaves no trace.
    pub is_pattern: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// From the top: `["Redemption", "Handgun"]`. Empty if it has none.
    pub heading: Vec<String>,
    /// Where that is printed.
    pub heading_cell: Cell,
    /// What most of its cells hold.
    pub content: Content,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// One for each column.
    pub cells: Vec<Cell>,
    pub role: Role,
    /// Whether it may as well have another role, or its cells other columns.
    pub is_unsure: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Data,
    /// It names the rows under it.
    GroupHeading,
    Sum,
    /// A balance, or a sum that is carried over a page.
    Carried,
    /// A remark, or one of the charges under the last sum.
    Note,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    /// A piece for each line that it wraps over. A merged cell gives the same pieces to each row that it spans.
    pub pieces: Vec<Range<usize>>,
    /// The value of a spreadsheet's typed cell: `-1250.5` or `2031-04-03`.
    pub exact: Option<Box<str>>,
    /// Whether one of its lines may belong to something else.
    pub is_unsure: bool,
}

impl Cell {
    fn at(piece: Range<usize>) -> Self {
        Self { pieces: vec![piece], ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// From its first piece to its last.
    pub fn place(&self) -> Option<Range<usize>> {
        around(self.pieces.iter())
    }

    fn append(&mut self, other: Self) {
        self.exact = if self.is_empty() { other.exact } else { self.exact.take() };
        self.pieces.extend(other.pieces);
        self.is_unsure |= other.is_unsure;
    }
}

impl Row {
    pub fn place(&self) -> Range<usize> {
        around(self.cells.iter().flat_map(|cell| &cell.pieces)).unwrap_or_default()
    }
}

impl Grid {
    pub fn has_header(&self) -> bool {
        self.columns.iter().any(|column| !column.heading.is_empty())
    }

    pub fn data_rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().filter(|row| row.role == Role::Data)
    }
}

fn around<'r>(ranges: impl Iterator<Item = &'r Range<usize>>) -> Option<Range<usize>> {
    ranges.cloned().reduce(|all, range| all.start.min(range.start)..all.end.max(range.end))
}

/// The grids of `layout`, in the order of the text.
pub(crate) fn find(layout: &Layout<'_>) -> Vec<Grid> {
    // The surer sources come first, and each leaves the others only the lines that it has not taken.
    let mut is_taken = vec![false; layout.grid().lines.len()];
    let mut blocks = Vec::new();
    for source in [matrix::marked, aligned::on_pages, delimited::blocks, aligned::in_text] {
        let found = source(layout, &is_taken);
        found.iter().for_each(|block| block.take_lines(layout, &mut is_taken));
        blocks.extend(found);
    }
    let mut grids = finish(blocks, layout);

    // A stretch with no header is often only a chance alignment, which must not hide a pattern.
    is_taken.fill(false);
    for row in grids.iter().filter(|grid| grid.has_header()).flat_map(|grid| &grid.rows) {
        for piece in row.cells.iter().flat_map(|cell| &cell.pieces) {
            is_taken[layout.grid().line_at(piece.start)] = true;
        }
    }
    let ledgers = ledger::grids(layout, &grids, &mut is_taken);
    let patterns = finish(patterns::blocks(layout, &is_taken), layout);
    ledgers.into_iter().for_each(|ledger| replace(&mut grids, ledger, |_| true, layout));
    for pattern in patterns {
        let (rows, columns) = (pattern.data_rows().count(), pattern.columns.len());
        replace(&mut grids, pattern, |other| other.data_rows().count() < rows || other.columns.len() < columns, layout);
    }
    grids.sort_by_key(|grid| grid.rows[0].place().start);
    strays::note(&mut grids, layout);
    grids
}

/// Puts `pattern` in the place of the grids that have some of its lines, if each of those `is_worse`.
fn replace(grids: &mut Vec<Grid>, pattern: Grid, is_worse: impl Fn(&Grid) -> bool, layout: &Layout<'_>) {
    let line_of = |row: &Row| layout.grid().line_at(row.place().start);
    let lines: FxHashSet<_> = pattern.rows.iter().map(line_of).collect();
    let is_rival = |grid: &Grid| !grid.is_pattern && grid.data_rows().any(|row| lines.contains(&line_of(row)));
    if grids.iter().filter(|grid| is_rival(grid)).all(is_worse) {
        grids.retain(|grid| !is_rival(grid));
        grids.push(Grid { is_pattern: true, ..pattern });
    }
}

fn finish(blocks: Vec<block::Block>, layout: &Layout<'_>) -> Vec<Grid> {
    let mut grids = Vec::new();
    for block in join::across_pages(blocks, layout) {
        let mut grid = reshape::unstacked(rows::of_block(block, layout), layout);
        roles::assign(&mut grid, layout);
        if grid.data_rows().count() + usize::from(grid.has_header()) >= 2 {
            grids.push(grid);
        }
    }
    grids
}
