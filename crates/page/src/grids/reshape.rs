//! Other ways to read the cells of a grid.

use super::{Cell, Column, Content, Grid, Row};
use crate::Layout;

/// Parts each column whose rows have two values under each other, as a booking date over a value date.
pub(super) fn unstacked(mut grid: Grid, layout: &Layout<'_>) -> Grid {
    for index in (0..grid.columns.len()).rev() {
        let Column { heading, content, .. } = &grid.columns[index];
        let is_pair = |cell: &Cell| {
            cell.pieces.len() == 2 && cell.pieces.iter().all(|piece| layout.content_at(piece) == *content)
        };
        let pairs = grid.data_rows().filter(|row| is_pair(&row.cells[index])).count();
        if !content.is_typed() || 2 * pairs <= grid.data_rows().count() {
            continue;
        }
        let whole = heading.join("/");
        let headings: Vec<_> = whole.split('/').map(str::trim).filter(|part| !part.is_empty()).collect();
        let is_bracketed = |row: &Row| {
            row.cells[index].pieces.get(1).is_some_and(|lower| layout.text[lower.clone()].starts_with(['(', '[']))
        };
        let column = |place: usize| match headings.len() {
            // What stands in brackets is a remark on the figure that the heading names.
            _ if grid.data_rows().any(is_bracketed) => Column {
                heading: if place == 0 { heading.clone() } else { Vec::new() },
                content: *content,
                ..Column::default()
            },
            2 => Column { heading: vec![headings[place].to_owned()], content: *content, ..Column::default() },
            _ => Column { heading: heading.clone(), content: *content, ..Column::default() },
        };
        let columns = [column(0), column(1)];
        for row in &mut grid.rows {
            let lower = if is_pair(&row.cells[index]) { row.cells[index].pieces.pop() } else { None };
            row.cells.insert(index + 1, lower.map(Cell::at).unwrap_or_default());
        }
        grid.columns.splice(index..=index, columns);
    }
    grid
}

impl Grid {
    /// No record has more fields.
    pub const MAX_TRANSPOSED_ROWS: usize = 64;

    /// This grid and `next` as one, if the header of that is only a row of words among its rows of figures.
    pub fn with_sequel(&self, next: &Self) -> Option<Self> {
        let cells: Vec<_> = next.columns.iter().map(|column| column.heading_cell.clone()).collect();
        let header = Row { cells, ..Row::default() };
        let is_sequel = self.sequel.as_ref().is_some_and(|line| line.contains(&header.place().start));
        if !is_sequel || next.columns.len() != self.columns.len() {
            return None;
        }
        let rows = [&self.rows[..], &[header], &next.rows].concat();
        Some(Self { rows, sequel: next.sequel.clone(), ..self.clone() })
    }

    /// The same table with a row for each of its columns, for one whose first column holds the headings. `None` if it
    /// is too long for that.
    pub fn transposed(&self, layout: &Layout<'_>) -> Option<Self> {
        if self.rows.len() > Self::MAX_TRANSPOSED_ROWS || self.is_pattern {
            return None;
        }
        let lines: Vec<_> =
            self.rows.iter().filter(|row| row.cells.iter().skip(1).any(|cell| !cell.is_empty())).collect();
        let mut rows = Vec::new();
        for (index, column) in self.columns.iter().enumerate().skip(1) {
            let heading = self.has_header().then(|| column.heading_cell.clone());
            let cells = heading.into_iter().chain(lines.iter().map(|row| row.cells[index].clone()));
            rows.push(Row { cells: cells.collect(), ..Row::default() });
        }
        let corner = self.has_header().then(|| self.columns[0].heading.clone());
        let headings = corner.into_iter().chain(lines.iter().map(|row| vec![layout.cell_text(&row.cells[0])]));
        let column = |(index, heading)| {
            let content = Content::of_column(rows.iter().map(|row| layout.content_of(&row.cells[index])));
            Column { heading, content, ..Column::default() }
        };
        let columns = headings.enumerate().map(column).collect();
        let mut grid =
            Self { title: self.title.clone(), columns, rows, sequel: self.sequel.clone(), ..Self::default() };
        super::roles::assign(&mut grid, layout);
        Some(grid)
    }
}
