//! One stretch of a table as it is printed, before it is known which lines make a row.

use std::ops::Range;

use super::{Cell, Column, Content};
use crate::{Layout, loose};

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    /// Blocks on different pages have different numbers.
    pub page: usize,
    pub title: Vec<Range<usize>>,
    pub columns: Vec<BlockColumn>,
    pub lines: Vec<BlockLine>,
    /// Whether each line is a whole row, as in a real table.
    pub has_whole_rows: bool,
    pub strays: Vec<Range<usize>>,
    pub sequel: Option<Range<usize>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct BlockColumn {
    /// Its heading on each line of the header, from the top. A heading that spans columns is in each of them.
    pub tiers: Vec<Option<Range<usize>>>,
    /// Its left and right edge as shares of the page, if it has a place.
    pub span: Option<Range<f32>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct BlockLine {
    pub cells: Vec<Cell>,
    /// Whether a cell runs over several columns. It is kept in the first of them.
    pub spans: bool,
    /// From the line above, in heights of a line. Zero if that is unknown.
    pub step: f32,
    /// How far its first cell stands from the left of its column, in ems.
    pub indent: f32,
    /// For each column, whether a rule lies between this line and the one above.
    pub ruled: Vec<bool>,
    /// Whether its cells may belong in other columns.
    pub is_unsure: bool,
}

impl BlockColumn {
    pub fn finish(&self, content: Content, layout: &Layout<'_>) -> Column {
        let mut pieces: Vec<_> = self.tiers.iter().flatten().cloned().collect();
        pieces.dedup();
        let heading = pieces.chunks(1).map(|piece| layout.joined(piece)).collect();
        Column { heading, heading_cell: Cell { pieces, ..Cell::default() }, content }
    }

    /// The letters of its heading, by which it is known on another page.
    pub fn key(&self, layout: &Layout<'_>) -> String {
        loose(&self.finish(Content::Blank, layout).heading.concat())
    }

    pub fn is_headed(&self) -> bool {
        self.tiers.iter().any(Option::is_some)
    }
}

impl BlockLine {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn place(&self) -> Range<usize> {
        super::around(self.cells.iter().flat_map(|cell| &cell.pieces)).unwrap_or_default()
    }
}

impl Block {
    pub fn has_header(&self) -> bool {
        self.columns.iter().any(BlockColumn::is_headed)
    }

    /// Whether it is more than one line of cells, such as a title with its number.
    pub fn is_table(&self) -> bool {
        self.has_header() || self.lines.iter().filter(|line| line.filled() > 1).nth(1).is_some()
    }

    /// What each column holds in the lines that have several cells.
    pub fn contents(&self, layout: &Layout<'_>) -> Vec<Content> {
        let of_column = |column: usize| {
            let lines = self.lines.iter().filter(|line| line.filled() > 1);
            Content::of_column(lines.map(|line| layout.content_of(&line.cells[column])))
        };
        (0..self.columns.len()).map(of_column).collect()
    }

    pub fn take_lines(&self, layout: &Layout<'_>, is_taken: &mut [bool]) {
        let cells = self.lines.iter().flat_map(|line| &line.cells).flat_map(|cell| &cell.pieces);
        for piece in cells.chain(self.columns.iter().flat_map(|column| column.tiers.iter().flatten())) {
            let lines = layout.grid().line_at(piece.start)..=layout.grid().line_at(piece.end.saturating_sub(1));
            is_taken.get_mut(lines).unwrap_or_default().fill(true);
        }
    }

    /// Makes its first line the last of its header.
    pub fn raise_first_line(&mut self) {
        let first = self.lines.remove(0);
        for (column, cell) in self.columns.iter_mut().zip(first.cells) {
            column.tiers.push(cell.place());
        }
    }

    /// Gives an upper heading to each column of its group, where the lower headings repeat: `Plan, Actual, Plan, Actual`.
    pub fn spread_headings(&mut self, layout: &Layout<'_>) {
        let depth = self.columns.first().map_or(0, |column| column.tiers.len());
        let lowest = |column: &BlockColumn| {
            column.tiers.last().cloned().flatten().map(|heading| loose(&layout.text[heading])).unwrap_or_default()
        };
        let keys: Vec<_> = self.columns.iter().map(lowest).collect();
        let repeats = |key: &String| !key.is_empty() && keys.iter().filter(|other| *other == key).count() > 1;
        let mut groups: Vec<Range<usize>> = Vec::new();
        for index in (0..keys.len()).filter(|&index| repeats(&keys[index])) {
            match groups.last_mut() {
                Some(group) if group.end == index && !keys[group.clone()].contains(&keys[index]) => group.end += 1,
                _ => groups.push(index..index + 1),
            }
        }
        for (group, tier) in groups.iter().flat_map(|group| (0..depth.saturating_sub(1)).map(move |tier| (group, tier)))
        {
            let columns = &mut self.columns[group.clone()];
            let mut above: Vec<_> = columns.iter().filter_map(|column| column.tiers[tier].clone()).collect();
            above.dedup();
            // The first line of a heading that wraps is its own column's.
            let reads_on = |column: &BlockColumn| {
                let [Some(_), Some(below), _, ..] = &column.tiers[tier..] else { return false };
                layout.text[below.clone()].starts_with(char::is_lowercase)
            };
            if let [heading] = &above[..]
                && !columns.iter().any(reads_on)
            {
                columns.iter_mut().for_each(|column| column.tiers[tier] = Some(heading.clone()));
            }
        }
    }

    /// Joins the columns that are one to a reader: a `$` or a `)` with its figure, and a label that is set off centre
    /// with the other labels.
    pub fn join_columns(&mut self, layout: &Layout<'_>) {
        let mut index = 0;
        while index + 1 < self.columns.len() {
            if !self.are_one_column(index, layout) {
                index += 1;
                continue;
            }
            let right = self.columns.remove(index + 1);
            let left = &mut self.columns[index];
            left.span = left.span.clone().zip(right.span).map(|(left, right)| left.start..right.end);
            if !left.is_headed() {
                left.tiers = right.tiers;
            }
            for line in &mut self.lines {
                let cell = line.cells.remove(index + 1);
                line.cells[index].append(cell);
                if line.ruled.len() > index + 1 {
                    line.ruled.remove(index + 1);
                }
            }
        }
    }

    fn are_one_column(&self, left: usize, layout: &Layout<'_>) -> bool {
        let [one, other] = [&self.columns[left], &self.columns[left + 1]];
        if one.is_headed() && other.is_headed() && one.tiers != other.tiers {
            return false;
        }
        let holds_only = |column: usize, marks: &str| {
            let mut pieces = self.lines.iter().flat_map(|line| &line.cells[column].pieces).peekable();
            pieces.peek().is_some() && pieces.all(|piece| layout.text[piece.clone()].chars().all(|c| marks.contains(c)))
        };
        if holds_only(left, "$€£¥₹( ") || holds_only(left + 1, ")%€* ") {
            return true;
        }
        let are_beside = |line: &BlockLine| !line.cells[left].is_empty() && !line.cells[left + 1].is_empty();
        (one.is_headed() || other.is_headed()) && !self.lines.iter().any(are_beside)
    }
}
