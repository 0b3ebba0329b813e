//! The blocks of a table whose cells are given with their row and column.

use std::ops::Range;

use super::block::{Block, BlockColumn, BlockLine};
use super::columns::MAX_COLUMNS;
use super::content::{Likeness, are_headings};
use super::{Cell, Content, MarkedCell};
use crate::Layout;

const MAX_TITLE_LINES: usize = 2;
/// A merged cell is copied into at most this many rows.
const MAX_ROW_SPAN: usize = 1000;
/// A sheet with more places than this for each of its cells is too sparse to be a table.
const MAX_PLACES_PER_CELL: usize = 64;

/// A line, and for each column the cell that covers it, which may start further left.
pub(super) struct MatrixLine {
    pub line: BlockLine,
    pub covering: Vec<Option<Range<usize>>>,
}

impl MatrixLine {
    pub fn new(line: BlockLine) -> Self {
        Self { covering: line.cells.iter().map(Cell::place).collect(), line }
    }
}

pub(super) fn marked(layout: &Layout<'_>, _: &[bool]) -> Vec<Block> {
    let mut all = Vec::new();
    for table in &layout.markup.tables {
        let mut cells: Vec<_> =
            table.cells.iter().filter(|cell| layout.text.get(cell.range.clone()).is_some()).collect();
        cells.sort_by_key(|cell| (cell.rows.start, cell.columns.start));
        // Blank rows part the tables of a sheet.
        let (mut start, mut bottom) = (0, 0);
        for index in 0..=cells.len() {
            let cell = cells.get(index);
            if index > start && cell.is_none_or(|cell| cell.rows.start > bottom) {
                let found = blocks(&lines(&cells[start..index]), layout);
                all.extend(found.into_iter().map(|block| Block { has_whole_rows: true, ..block }));
                start = index;
            }
            bottom = bottom.max(cell.map_or(0, |cell| cell.rows.end));
        }
    }
    all
}

fn lines(cells: &[&MarkedCell]) -> Vec<MatrixLine> {
    let starts = |of: fn(&MarkedCell) -> usize| {
        let mut starts: Vec<_> = cells.iter().map(|cell| of(cell)).collect();
        starts.sort_unstable();
        starts.dedup();
        starts
    };
    let (rows, columns) = (starts(|cell| cell.rows.start), starts(|cell| cell.columns.start));
    if columns.len() > MAX_COLUMNS || rows.len() * columns.len() > MAX_PLACES_PER_CELL * cells.len() {
        return Vec::new();
    }
    let among = |starts: &[usize], range: &Range<usize>| {
        starts.partition_point(|&start| start < range.start)..starts.partition_point(|&start| start < range.end)
    };
    let empty = || {
        let cells = vec![Cell::default(); columns.len()];
        MatrixLine::new(BlockLine { cells, step: 1.0, ..BlockLine::default() })
    };
    let mut lines: Vec<_> = rows.iter().map(|_| empty()).collect();
    for cell in cells {
        let across = among(&columns, &cell.columns);
        if across.is_empty() {
            continue;
        }
        for own in lines[among(&rows, &cell.rows)].iter_mut().take(MAX_ROW_SPAN) {
            own.line.cells[across.start] = Cell { exact: cell.exact.clone(), ..Cell::at(cell.range.clone()) };
            own.line.spans |= across.len() > 1;
            own.covering[across.clone()].fill(Some(cell.range.clone()));
        }
    }
    lines
}

/// Parts `lines` into titles, headers and bodies.
pub(super) fn blocks(lines: &[MatrixLine], layout: &Layout<'_>) -> Vec<Block> {
    let width = lines.first().map_or(0, |first| first.line.cells.len());
    let content = |column: usize| {
        // The first full line may be the header, and would outweigh a short body.
        let full = lines.iter().filter(|own| own.line.filled() > 1).skip(1);
        Content::of_column(full.map(|own| layout.content_of(&own.line.cells[column])))
    };
    let contents: Vec<_> = (0..width).map(content).collect();

    let mut blocks: Vec<Block> = Vec::new();
    let mut pending: Vec<&MatrixLine> = Vec::new();
    for own in lines {
        if own.line.filled() < 2 {
            pending.push(own);
            continue;
        }
        let body = blocks.last().map_or(&[][..], |block| &block.lines);
        if !is_header(&own.line, body, !pending.is_empty(), &contents, layout) {
            if blocks.is_empty() {
                blocks.push(open(width, own, std::mem::take(&mut pending).as_slice(), layout));
            }
            if let Some(block) = blocks.last_mut() {
                block.lines.extend(pending.drain(..).chain([own]).map(|own| own.line.clone()));
            }
            continue;
        }
        if blocks.is_empty() || !body.is_empty() {
            // A lone heading over the later columns is the header's upper line, and no title.
            let is_upper = |last: &mut &MatrixLine| last.line.spans && last.covering[0].is_none();
            let upper = pending.pop_if(is_upper);
            blocks.push(open(width, upper.unwrap_or(own), &pending, layout));
            pending = Vec::from_iter(upper);
        }
        if let Some(block) = blocks.last_mut() {
            for tier in pending.drain(..).chain([own]) {
                block.columns.iter_mut().zip(&tier.covering).for_each(|(column, cell)| column.tiers.push(cell.clone()));
            }
        }
    }
    if let Some(block) = blocks.last_mut() {
        block.lines.extend(pending.into_iter().map(|own| own.line.clone()));
    }
    blocks.retain(|block| !block.lines.is_empty());
    for block in &mut blocks {
        block.spread_headings(layout);
        block.join_columns(layout);
    }
    blocks
}

/// A block that starts at `first`, under the lone cells `above` or else under the lines of text before it.
fn open(width: usize, first: &MatrixLine, above: &[&MatrixLine], layout: &Layout<'_>) -> Block {
    let mut title: Vec<_> = above.iter().map(|own| own.line.place()).collect();
    if title.is_empty() {
        let before = layout.grid().lines[..layout.grid().line_at(first.line.place().start)].iter().rev();
        let lone = before
            .take(MAX_TITLE_LINES)
            .take_while(|line| line.cells.iter().filter(|cell| !cell.is_empty()).count() == 1);
        title = lone.map(|line| line.range.clone()).collect();
        title.reverse();
    }
    Block { title, columns: vec![BlockColumn::default(); width], ..Block::default() }
}

/// Within a body, one word under figures is only an odd cell, unless a title or a wider line says otherwise.
fn is_header(
    line: &BlockLine,
    body: &[BlockLine],
    follows_title: bool,
    contents: &[Content],
    layout: &Layout<'_>,
) -> bool {
    let mut likeness = Likeness::default();
    for (cell, content) in line.cells.iter().zip(contents).filter(|(cell, _)| !cell.is_empty()) {
        likeness.add(layout.content_of(cell), *content);
    }
    let figures = line.cells.iter().skip(1).filter_map(Cell::place).map(|place| &layout.text[place]);
    if body.is_empty() {
        return likeness.is_of_a_header() || are_headings(figures);
    }
    let is_wider = body.len() < 16 && body.iter().all(|above| above.filled() < line.filled());
    likeness.is_of_a_header()
        && likeness.agreeing == 0
        && (likeness.clashing > 1 || is_wider || (follows_title && likeness.clashing > 0))
}
