//! The columns of a table's body, from the white space that runs through all its lines.

use std::ops::Range;

use super::content::is_figure;
use super::sheet::{Chunk, Word, overlap, union};
use crate::Layout;

/// Edges that differ by less than this many ems are flush.
const FLUSH: f32 = 0.12;
/// A wider table is no table for people.
pub(super) const MAX_COLUMNS: usize = 256;

/// The indices of the `columns` that `span` overlaps. If there are none, it is empty at the next column.
pub(super) fn under(span: &Range<f32>, columns: &[Range<f32>]) -> Range<usize> {
    let start = columns.partition_point(|column| column.end <= span.start);
    start..columns.partition_point(|column| column.start < span.end).max(start)
}

/// Parts cells that are printed with only a space between them. A word that merely happens to start in a gutter is
/// flush with nothing, so a heading or a sentence across the table stays whole.
pub(super) fn cut_at_gutters(chunk: &Chunk, columns: &[Range<f32>], layout: &Layout<'_>) -> Vec<Chunk> {
    if under(&chunk.span, columns).len() < 2 || chunk.is_prose {
        return vec![chunk.clone()];
    }
    let parts = |before: &Word, after: &Word| {
        let own = under(&after.span, columns);
        if own.len() != 1 || before.span.end > columns[own.start].start + FLUSH || own.start == 0 {
            return false;
        }
        let column = &columns[own.start];
        let is_flush_left = (after.span.start - column.start).abs() < FLUSH;
        let is_flush_right = (after.span.end - column.end).abs() < 2.0 * FLUSH;
        is_flush_left || (is_flush_right && is_figure(&layout.text[after.range.clone()]))
    };
    let parts = chunk.split(layout, parts);
    if parts.iter().all(|part| under(&part.span, columns).len() < 2) { parts } else { vec![chunk.clone()] }
}

/// The columns of `lines`, from the left.
pub(super) fn of_lines(lines: &[Vec<Chunk>], layout: &Layout<'_>) -> Vec<Range<f32>> {
    // The fullest lines come first, so that a cell which spans columns finds them there.
    let mut fullest: Vec<_> = lines.iter().filter(|line| line.len() > 1).collect();
    fullest.sort_by_key(|line| std::cmp::Reverse(line.len()));
    let mut columns: Vec<Range<f32>> = Vec::new();
    for chunk in fullest.iter().copied().flatten() {
        for part in cut_at_gutters(chunk, &columns, layout) {
            let own = under(&part.span, &columns);
            match own.len() {
                0 if columns.len() < MAX_COLUMNS => columns.insert(own.start, part.span),
                1 => columns[own.start] = union(&columns[own.start], &part.span),
                _ => {}
            }
        }
    }

    // A gutter that most lines run across was only a wide space in one cell.
    let (mut parted, mut crossed) = (vec![0; columns.len()], vec![0; columns.len()]);
    for line in fullest {
        let parts = line.iter().flat_map(|chunk| cut_at_gutters(chunk, &columns, layout));
        let places: Vec<_> = parts.map(|part| under(&part.span, &columns)).filter(|own| !own.is_empty()).collect();
        for own in &places {
            crossed[own.start..own.end - 1].iter_mut().for_each(|count| *count += 1);
        }
        for pair in places.windows(2).filter(|pair| pair[0].end == pair[1].start) {
            parted[pair[0].end - 1] += 1;
        }
    }
    for gutter in (0..columns.len().saturating_sub(1)).rev() {
        if crossed[gutter] > parted[gutter] {
            let right = columns.remove(gutter + 1);
            columns[gutter].end = right.end;
        }
    }
    columns
}

/// The column of a chunk that overlaps none: the nearest.
pub(super) fn nearest(span: &Range<f32>, columns: &[Range<f32>]) -> usize {
    let closeness = |index: &usize| overlap(span, &columns[*index]);
    (0..columns.len()).max_by(|a, b| closeness(a).total_cmp(&closeness(b))).unwrap_or(0)
}
