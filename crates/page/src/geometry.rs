//! Where a stretch of text stands: its boxes, and its column.

use std::ops::Range;

use super::Layout;
use crate::{PageBox, PlacedWord};

impl Layout<'_> {
    fn placed_in(&self, range: &Range<usize>) -> &[PlacedWord] {
        let start = self.placed.partition_point(|word| word.range.end <= range.start);
        let end = self.placed.partition_point(|word| word.range.start < range.end);
        self.placed.get(start..end).unwrap_or_default()
    }

    /// A box for each cell that `range` touches. None if the format has no geometry.
    pub fn boxes(&self, range: &Range<usize>) -> Vec<PageBox> {
        self.boxes_by(range, |word| word.area)
    }

    /// The same on the page as it is read, if that was turned.
    pub fn level_boxes(&self, range: &Range<usize>) -> Vec<PageBox> {
        self.boxes_by(range, PlacedWord::level)
    }

    fn boxes_by(&self, range: &Range<usize>, area: fn(&PlacedWord) -> PageBox) -> Vec<PageBox> {
        let is_same_cell = |a: &PlacedWord, b: &PlacedWord| {
            !self.text.get(a.range.end..b.range.start).unwrap_or("").contains(['\n', '\t'])
        };
        let union = |a: PageBox, b: PageBox| PageBox {
            page: a.page,
            left: a.left.min(b.left),
            top: a.top.min(b.top),
            right: a.right.max(b.right),
            bottom: a.bottom.max(b.bottom),
        };
        let cells = self.placed_in(range).chunk_by(is_same_cell);
        cells.filter_map(|words| words.iter().map(area).reduce(union)).collect()
    }

    /// How sure OCR was of the least certain word in `range`; 1 for text that was not scanned.
    pub fn legibility(&self, range: &Range<usize>) -> f64 {
        self.placed_in(range).iter().filter_map(|word| word.confidence).fold(1.0, f32::min).into()
    }

    pub(crate) fn has_boxes_in(&self, range: &Range<usize>) -> bool {
        !self.placed_in(range).is_empty()
    }

    pub fn has_geometry(&self) -> bool {
        !self.placed.is_empty()
    }

    /// The left and right edge of a stretch of one line: on the page, or in characters where spaces align the text.
    pub fn extent(&self, range: &Range<usize>) -> Option<Range<f32>> {
        const WIDEST_ALIGNED_LINE: usize = 400;
        if self.has_geometry() {
            let words = self.placed_in(range);
            return Some(words.first()?.level().left..words.last()?.level().right);
        }
        let line = &self.line(self.grid().line_at(range.start))?.range;
        if line.len() > WIDEST_ALIGNED_LINE || self.text[line.clone()].contains(['\t', '|']) {
            return None;
        }
        let column = |at: usize| Some(self.text.get(line.start..at)?.chars().count() as f32);
        Some(column(range.start)?..column(range.end)?)
    }

    /// The cell of line `other` that stands in the column of `place`.
    pub fn cell_in_column(&self, place: &Range<usize>, other: usize) -> Option<Range<usize>> {
        const MAX_COLUMNS: usize = 64;
        let own = self.line(self.grid().line_at(place.start))?;
        let other = self.line(other)?;
        let index = own.cell_at(place.start);
        if !self.has_geometry() && own.cells.len() == other.cells.len() {
            return Some(other.cells[index].clone());
        }
        let column = self.extent(place)?;
        let overlap = |cell: &Range<usize>| {
            self.extent(cell).map_or(0.0, |extent| extent.end.min(column.end) - extent.start.max(column.start))
        };
        let cells = other.cells.iter().take(MAX_COLUMNS).filter(|cell| overlap(cell) > 0.0);
        cells.max_by(|a, b| overlap(a).total_cmp(&overlap(b))).cloned()
    }
}
