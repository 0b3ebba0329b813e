//! The last net under the grids: a line that looks like a grid's rows, and is in none, is noted with that grid.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Cell, Content, Grid};
use crate::{Layout, Line, loose};

/// How many lines under a grid's last are looked at.
const LINES_BELOW: usize = 3;
/// The rows whose types are compared with a line.
const SAMPLE_ROWS: usize = 32;

pub(super) fn note(grids: &mut [Grid], layout: &Layout<'_>) {
    note_like_headers(grids);
    let lines = layout.grid();
    let mut is_in_row = vec![false; lines.lines.len()];
    for grid in grids.iter().filter(|grid| grid.has_header()) {
        for piece in grid.rows.iter().flat_map(|row| &row.cells).flat_map(|cell| &cell.pieces) {
            is_in_row[lines.line_at(piece.start)..=lines.line_at(piece.end.max(piece.start + 1) - 1)].fill(true);
        }
    }
    for grid in grids.iter_mut().filter(|grid| grid.has_header() && !grid.is_pattern) {
        let headings = grid.columns.iter().flat_map(|column| &column.heading);
        let headings: FxHashSet<_> = headings.map(|heading| loose(heading)).collect();
        let of_row = |cells: &[Cell]| typed(cells.iter().map(|cell| layout.content_of(cell)));
        let usual: Vec<_> = grid.data_rows().take(SAMPLE_ROWS).map(|row| of_row(&row.cells)).collect();
        let fewest = grid.data_rows().map(|row| row.cells.iter().filter(|cell| !cell.is_empty()).count()).min();

        let header = grid.columns.iter().filter_map(|column| column.heading_cell.place()).map(|place| place.end).max();
        let first = lines.line_at(header.unwrap_or(0).min(grid.rows[0].place().start));
        let last = lines.line_at(grid.rows.iter().map(|row| row.place().end).max().unwrap_or(1).saturating_sub(1));
        for (index, line) in lines.lines.iter().enumerate().take(last + 1 + LINES_BELOW).skip(first + 1) {
            if is_in_row[index] {
                continue;
            }
            let (cells, text) = (filled(line), &layout.text[line.range.clone()]);
            let is_header =
                2 * cells.iter().filter(|cell| headings.contains(&loose(&layout.text[(*cell).clone()]))).count()
                    > cells.len();
            let is_known =
                is_header || ["tables.sums", "tables.balances", "pages"].iter().any(|list| layout.mentions(list, text));
            if is_known || cells.len() < fewest.unwrap_or(0).max(2) {
                continue;
            }
            let own = typed(cells.iter().map(|cell| layout.content_at(cell)));
            // Two cells are as often a caption and its value.
            if !own.is_empty() && cells.len() > 2 && usual.contains(&own) && !text.contains(':') {
                grid.strays.push(line.range.clone());
            } else if index == last + 1 && !line.follows_blank && cells.len() == grid.columns.len() {
                // It was taken for the next table's header, or for none.
                grid.sequel.get_or_insert(line.range.clone());
            }
        }
    }
}

/// A grid with no title of its own and nearly the same header may be the same table, with a heading misread.
fn note_like_headers(grids: &mut [Grid]) {
    const GRIDS_AHEAD: usize = 4;
    for index in 0..grids.len() {
        let grid = &grids[index];
        let is_alike = |next: &&Grid| {
            let pairs = grid.columns.iter().zip(&next.columns);
            let shared =
                pairs.clone().filter(|(one, other)| one.heading.iter().any(|part| other.heading.contains(part)));
            let is_same = next.columns.len() == grid.columns.len()
                && pairs.clone().all(|(one, other)| one.heading == other.heading);
            let has_own_title =
                next.title.iter().any(|line| next.columns.iter().all(|own| !own.heading_cell.pieces.contains(line)));
            !is_same && !has_own_title && 2 * shared.count() > grid.columns.len()
        };
        let sequel = grids[index + 1..].iter().take(GRIDS_AHEAD).find(is_alike).map(|next| next.rows[0].place());
        grids[index].sequel = grids[index].sequel.take().or(sequel);
    }
}

fn filled(line: &Line) -> Vec<Range<usize>> {
    line.cells.iter().filter(|cell| !cell.is_empty()).cloned().collect()
}

fn typed(contents: impl Iterator<Item = Content>) -> Vec<Content> {
    contents.filter(|content| content.is_typed()).collect()
}
