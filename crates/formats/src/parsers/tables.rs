//! Notes the real tables of a flow while their text is written, and finds their cells in that text afterwards.

use std::ops::Range;

use rightshape_page::grids::{MarkedCell, MarkedTable};

/// How many prints of its first word a table is sought at.
const MAX_TRIES: usize = 64;

#[derive(Default)]
pub(super) struct Tables {
    open: Vec<Noted>,
    closed: Vec<Noted>,
}

#[derive(Default)]
struct Noted {
    /// Each cell with text, as yet with no range.
    cells: Vec<(String, MarkedCell)>,
    row: usize,
    column: usize,
    /// For each column, the first row that no cell above fills, and that cell.
    filled: Vec<(usize, Option<usize>)>,
    /// Its text starts at or after this byte.
    from: usize,
    /// A table around another only lays the page out.
    has_inner: bool,
}

impl Tables {
    pub fn start_table(&mut self, from: usize) {
        if let Some(outer) = self.open.last_mut() {
            outer.has_inner = true;
        }
        self.open.push(Noted { from, ..Noted::default() });
    }

    pub fn end_table(&mut self) {
        self.closed.extend(self.open.pop().filter(|table| !table.has_inner));
    }

    pub fn skip_columns(&mut self, columns: usize) {
        if let Some(table) = self.open.last_mut() {
            table.column += columns;
        }
    }

    /// With no rows of its own, it goes on with the cell above, as in DOCX.
    pub fn add_cell(&mut self, text: &str, columns: usize, rows: usize) {
        let Some(table) = self.open.last_mut() else { return };
        while table.filled.get(table.column).is_some_and(|(free, _)| *free > table.row) {
            table.column += 1;
        }
        let columns = table.column..table.column + columns.max(1);
        table.column = columns.end;
        table.filled.resize(table.filled.len().max(columns.end), (0, None));
        if rows == 0 && text.is_empty() {
            if let (_, Some(above)) = table.filled[columns.start] {
                table.cells[above].1.rows.end = table.row + 1;
            }
            return;
        }
        let rows = table.row..table.row.saturating_add(rows.max(1));
        table.filled[columns.clone()].fill((rows.end, (!text.is_empty()).then_some(table.cells.len())));
        if !text.is_empty() {
            table.cells.push((text.to_owned(), MarkedCell { rows, columns, ..MarkedCell::default() }));
        }
    }

    pub fn end_row(&mut self) {
        if let Some(table) = self.open.last_mut() {
            (table.row, table.column) = (table.row + 1, 0);
        }
    }

    /// Those whose cells follow each other in `text`, as all do that hold data.
    pub fn find_in(self, text: &str) -> Vec<MarkedTable> {
        let (mut found, mut end) = (Vec::new(), 0);
        for table in self.closed {
            let Some(first) = table.cells.first().and_then(|(own, _)| own.split_whitespace().next()) else { continue };
            let from = text.floor_char_boundary(table.from.max(end));
            let mut starts = text[from..].match_indices(first).take(MAX_TRIES);
            let Some(ranges) = starts.find_map(|(offset, _)| ranges_from(from + offset, &table, text)) else {
                continue;
            };
            end = ranges.last().map_or(end, |last| last.end);
            let cells = table.cells.into_iter().zip(ranges).map(|((_, cell), range)| MarkedCell { range, ..cell });
            found.push(MarkedTable { cells: cells.collect() });
        }
        found
    }
}

fn ranges_from(mut at: usize, table: &Noted, text: &str) -> Option<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    for (cell, _) in &table.cells {
        let start = text.len() - text[at..].trim_start().len();
        for word in cell.split_whitespace() {
            at = text.len() - text[at..].trim_start().strip_prefix(word)?.len();
        }
        ranges.push(start..at.max(start));
    }
    Some(ranges)
}
