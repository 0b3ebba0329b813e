//! The blocks of text whose cells are parted by a mark: tabs, the bars of Markdown, or the commas of CSV.

use std::ops::Range;

use super::block::{Block, BlockLine};
use super::columns::MAX_COLUMNS;
use super::matrix::{self, MatrixLine};
use super::{Cell, Content};
use crate::{Layout, trimmed};

/// The most lines with a single cell between two rows.
const MAX_LOOSE_LINES: usize = 8;

type Fields = Vec<Range<usize>>;

pub(super) fn blocks(layout: &Layout<'_>, is_taken: &[bool]) -> Vec<Block> {
    let lines = &layout.grid().lines;
    let is_free = |index: usize| !is_taken[index] && !layout.has_boxes_in(&lines[index].range);
    let (mut blocks, mut index) = (Vec::new(), 0);
    while index < lines.len() {
        let run = if is_free(index) { run_from(index, layout, &is_free) } else { Vec::new() };
        index += run.len().max(1);
        let rows: Vec<_> = run.into_iter().filter(|fields| !layout.is_page_number(&layout.joined(fields))).collect();
        blocks.extend(matrix::blocks(&in_columns(&rows, layout), layout));
    }
    blocks
}

/// The fields of the lines from `first` on that are parted by one mark.
fn run_from(first: usize, layout: &Layout<'_>, is_free: &dyn Fn(usize) -> bool) -> Vec<Fields> {
    let lines = &layout.grid().lines;
    let head = &layout.text[lines[first].range.clone()];
    // Commas and semicolons part cells only under a line of plain headings.
    let is_csv = |mark: char| matches!(mark, ',' | ';');
    let opens = |mark: &char| {
        head.contains(*mark) && !(is_csv(*mark) && head.contains([*mark, ' '].iter().collect::<String>().as_str()))
    };
    let Some(mark) = ['\t', '|', '│', ';', ','].into_iter().find(opens) else { return Vec::new() };
    let mut run = vec![fields(layout.text, lines[first].range.clone(), mark)];
    let parts_digits = |pair: &[Range<usize>]| {
        layout.text[pair[0].clone()].ends_with(char::is_numeric)
            && layout.text[pair[1].clone()].starts_with(char::is_numeric)
    };
    let has_figure =
        run[0].iter().any(|field| layout.content_at(field) == Content::Number) || run[0].windows(2).any(parts_digits);
    // A letter's greeting ends in a comma.
    let has_headings = run[0].iter().filter(|field| !field.is_empty()).count() > 1;
    if is_csv(mark) && (has_figure || !has_headings || head.contains("  ")) {
        return Vec::new();
    }
    let mut rows = 1;
    for index in (first + 1..lines.len()).take_while(|&index| is_free(index)) {
        // The rule under a header has no word, and so counts as a blank line.
        let is_ruled = layout.text[lines[index - 1].range.end..lines[index].range.start].contains("--");
        let own = fields(layout.text, lines[index].range.clone(), mark);
        let is_foreign = if mark == '\t' { run.len() - rows >= MAX_LOOSE_LINES } else { own.len() == 1 };
        if (lines[index].follows_blank && !is_ruled) || is_foreign || (is_csv(mark) && own.len() > run[0].len()) {
            break;
        }
        rows = if own.len() > 1 { run.len() + 1 } else { rows };
        run.push(own);
    }
    // The last row may wrap, in lower case.
    let wraps = |own: &&Fields| layout.text[own[0].clone()].starts_with(char::is_lowercase);
    run.truncate(rows + run[rows..].iter().take_while(wraps).count());
    if is_csv(mark) && run.len() < 2 { Vec::new() } else { run }
}

fn fields(text: &str, line: Range<usize>, mark: char) -> Fields {
    let mut line = line;
    if matches!(mark, '|' | '│') {
        // The outer bars part nothing.
        line = trimmed(text, line);
        line.start += if text[line.clone()].starts_with(mark) { mark.len_utf8() } else { 0 };
        line.end -= if text[line.clone()].ends_with(mark) { mark.len_utf8() } else { 0 };
    }
    let (mut fields, mut start, mut is_quoted) = (Vec::new(), line.start, false);
    for (offset, c) in text[line.clone()].char_indices() {
        is_quoted ^= c == '"' && matches!(mark, ',' | ';');
        if c == mark && !is_quoted {
            fields.push(start..line.start + offset);
            start = line.start + offset + mark.len_utf8();
        }
    }
    fields.push(start..line.end);
    let bare = |field: Range<usize>| {
        let field = trimmed(text, field);
        let content = &text[field.clone()];
        let wrapper = ["\"", "**"]
            .into_iter()
            .find(|mark| content.len() >= 2 * mark.len() && content.starts_with(mark) && content.ends_with(mark));
        wrapper.map_or(field.clone(), |mark| field.start + mark.len()..field.end - mark.len())
    };
    fields.into_iter().map(bare).collect()
}

/// A line with fewer fields than the others has lost its empty cells. Its figures then go to the last columns.
fn in_columns(rows: &[Fields], layout: &Layout<'_>) -> Vec<MatrixLine> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    if !(2..=MAX_COLUMNS).contains(&width) {
        return Vec::new();
    }
    let full = || rows.iter().filter(|fields| fields.len() == width).skip(1);
    let content = |column: usize| Content::of_column(full().map(|fields| layout.content_at(&fields[column])));
    let contents: Vec<_> = (0..width).map(content).collect();
    // Text that keeps its empty cells leaves out only those at the end of a line.
    let keeps_empty_cells = rows.iter().any(|fields| fields.iter().any(Range::is_empty));
    let line = |fields: &Fields| {
        let is_figure = |field: &&Range<usize>| layout.content_at(field) == Content::Number;
        let figures = fields.iter().skip(1).rev().take_while(is_figure).count();
        let first_figure = fields.len() - figures;
        let fits = (first_figure..fields.len()).all(|column| contents[column] == Content::Number);
        let is_short = fields.len() < width && !(keeps_empty_cells && fits);
        let shift = if is_short && contents[width - 1] == Content::Number { width - fields.len() } else { 0 };
        let mut cells = vec![Cell::default(); width];
        for (index, field) in fields.iter().enumerate().filter(|(_, field)| !field.is_empty()) {
            cells[if index < first_figure { index } else { index + shift }] = Cell::at(field.clone());
        }
        MatrixLine::new(BlockLine { cells, step: 1.0, is_unsure: is_short && fields.len() > 1, ..BlockLine::default() })
    };
    rows.iter().map(line).filter(|own| own.line.filled() > 0).collect()
}
