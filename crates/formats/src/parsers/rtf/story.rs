//! One stretch of an RTF file's text, and the tables in it, which RTF marks only by the ends of cells and rows.

use super::super::Parsed;
use super::super::flow::{Break, Flow};
use super::super::ink::Colour;

/// In the order of reading.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Header,
    #[default]
    Body,
    Apart,
    Footer,
}

#[derive(Clone, Copy, Default)]
pub(super) struct CellFormat {
    pub right_edge: i32,
    pub fill: Option<Colour>,
    pub continues_above: bool,
}

/// The body, a header, a footer, a footnote or a text box.
#[derive(Default)]
pub(super) struct Story {
    pub place: Place,
    pub flow: Flow,
    /// The cells of the current row, and the one that is being defined.
    pub cells: Vec<CellFormat>,
    pub next_cell: CellFormat,
    /// The right edges in the row of the open table that has most cells. `None` outside a table.
    pub edges: Option<Vec<i32>>,
    /// How many cells of the open row have ended. `None` between rows.
    pub column: Option<usize>,
    pub is_in_cell: bool,
}

impl Story {
    /// RTF marks no table's start, so it is where the first text of a cell is.
    pub fn enter_cell(&mut self) {
        if self.edges.is_none() {
            self.flow.start_table();
            self.edges = Some(Vec::new());
        }
        if self.column.is_none() {
            self.flow.start_row();
            self.column = Some(0);
        }
        if !std::mem::replace(&mut self.is_in_cell, true) {
            self.flow.start_cell();
        }
    }

    pub fn end_cell(&mut self) {
        self.enter_cell();
        let (column, edges) = (self.column.unwrap_or(0), self.edges.get_or_insert_default());
        if self.cells.len() >= edges.len() {
            *edges = self.cells.iter().map(|cell| cell.right_edge).collect();
        }
        if let Some(cell) = self.cells.get(column) {
            // A cell that spans columns is only wider.
            let left = column.checked_sub(1).map_or(i32::MIN, |before| self.cells[before].right_edge);
            self.flow.span_cell(edges.iter().filter(|&&edge| left < edge && edge <= cell.right_edge).count().max(1), 1);
            if cell.continues_above {
                self.flow.merge_with_cell_above();
            }
        }
        self.flow.end_cell();
        (self.column, self.is_in_cell) = (Some(column + 1), false);
    }

    pub fn end_row(&mut self) {
        if self.is_in_cell {
            self.end_cell();
        }
        if self.column.take().is_some() {
            self.flow.end_row();
        }
    }

    pub fn leave_table(&mut self) {
        self.end_row();
        if self.edges.take().is_some() {
            self.flow.end_table();
            self.flow.add_break(Break::Paragraph);
        }
    }

    pub fn finish(mut self) -> (Place, Parsed) {
        self.leave_table();
        (self.place, self.flow.finish())
    }
}
