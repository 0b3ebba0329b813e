//! The empty cells of a table on a page, which show only as gaps under its headings.

use super::layout::{Cell, Line};
use super::{is_value, names_two_sides};

/// For each row, how many empty cells stand before each of its own, in tables where its column is all that tells what
/// an amount is, as a debit from a credit. Other gaps show in the boxes of the words.
pub(super) fn empty_cells(rows: &[Line]) -> Vec<Vec<usize>> {
    let mut gaps = vec![Vec::new(); rows.len()];
    let headers: Vec<usize> = (0..rows.len()).filter(|&index| is_header(&rows[index])).collect();
    for (&header, end) in headers.iter().zip(headers.iter().copied().skip(1).chain([rows.len()])) {
        let is_short = |index: &usize| rows[*index].len() < rows[header].len();
        let placed =
            (header + 1..end).filter(is_short).filter_map(|index| Some((index, columns(&rows[index], &rows[header])?)));
        let placed: Vec<_> = placed.collect();
        let has_sides = names_two_sides(rows[header].iter().map(|cell| cell.span.text.as_str()))
            || (1..rows[header].len()).any(|column| are_alternatives([column - 1, column], &placed, rows));
        for (index, columns) in placed.iter().filter(|_| has_sides) {
            let index = *index;
            if rows[index].last().is_some_and(|cell| is_value(&cell.span.text)) {
                let next_free = std::iter::once(0).chain(columns.iter().map(|column| column + 1));
                gaps[index] = columns.iter().zip(next_free).map(|(column, free)| column - free).collect();
            }
        }
    }
    gaps
}

/// Whether each of two columns has amounts in rows that leave the other empty.
fn are_alternatives(pair: [usize; 2], placed: &[(usize, Vec<usize>)], rows: &[Line]) -> bool {
    let is_amount = |text: &str| {
        is_value(text) && text.rsplit(['.', ',']).next().is_some_and(|cents| cents.len() == 2 && cents != text)
    };
    let fills_only = |own: usize, other: usize| {
        placed.iter().filter(|(_, columns)| columns[0] == 0 && !columns.contains(&other)).any(|(index, columns)| {
            columns
                .iter()
                .position(|&column| column == own)
                .is_some_and(|cell| is_amount(&rows[*index][cell].span.text))
        })
    };
    pair[0] > 0 && fills_only(pair[0], pair[1]) && fills_only(pair[1], pair[0])
}

fn is_header(row: &Line) -> bool {
    let is_heading = |text: &str| !text.contains(|c: char| c.is_ascii_digit() || c == ':') && text.len() < 40;
    row.len() > 2 && row.iter().all(|cell| is_heading(&cell.span.text))
}

/// The column of each cell, if each stands under a heading of its own.
fn columns(row: &Line, header: &Line) -> Option<Vec<usize>> {
    let column = |cell: &Cell| {
        let overlap = |heading: &Cell| heading.span.right.min(cell.span.right) - heading.span.left.max(cell.span.left);
        let overlaps: Vec<f64> = header.iter().map(overlap).collect();
        let best = (0..header.len()).max_by(|&one, &other| overlaps[one].total_cmp(&overlaps[other]))?;
        if overlaps[best] > 0.0 {
            return (overlaps.iter().filter(|&&own| own > 0.0).count() < 2).then_some(best);
        }
        // Figures are set flush right, so one that clears all headings belongs to that on its left.
        let on_the_left = header.iter().rposition(|heading| heading.span.left < cell.span.left);
        on_the_left.filter(|_| is_value(&cell.span.text)).or(Some(best))
    };
    row.iter().map(column).collect::<Option<Vec<_>>>().filter(|columns| columns.is_sorted_by(|a, b| a < b))
}
