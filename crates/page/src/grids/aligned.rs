//! The blocks of tables whose cells stand under each other: on a page, or in text that spaces align.

use std::ops::Range;

use super::block::{Block, BlockColumn, BlockLine};
use super::columns::{self, cut_at_gutters, nearest, under};
use super::headings::{Headed, add_tier};
use super::regions::{Region, regions};
use super::sheet::{Chunk, Sheet, SheetLine, middle, overlap, union};
use super::{Cell, Content};
use crate::Layout;

const MAX_TITLE_LINES: usize = 4;
/// In heights of a line: from the table to its title, between the lines of that, and from a turned heading to the body.
const TITLE_STEP: f32 = 5.0;
const TITLE_LINE_STEP: f32 = 2.6;
const TURNED_STEP: f32 = 3.0;
/// A longer line of text is prose.
const LONGEST_LINE: usize = 1000;

pub(super) fn on_pages(layout: &Layout<'_>, is_taken: &[bool]) -> Vec<Block> {
    let is_free = |at: usize| is_taken.get(layout.grid().line_at(at)) == Some(&false);
    let words: Vec<_> = layout.placed.iter().filter(|word| is_free(word.range.start)).collect();
    let rules = &layout.markup.rules;
    let of_page = |words: &[&crate::PlacedWord]| {
        let index = |page: usize| rules.partition_point(|rule| rule.page < page);
        let page = words[0].area.page;
        Sheet::of_page(words, rules.get(index(page)..index(page + 1)).unwrap_or_default(), layout)
    };
    let sheets = words.chunk_by(|a, b| a.area.page == b.area.page).filter_map(of_page);
    sheets.flat_map(|sheet| blocks(&sheet, layout)).collect()
}

pub(super) fn in_text(layout: &Layout<'_>, is_taken: &[bool]) -> Vec<Block> {
    let lines = &layout.grid().lines;
    let is_plain = |index: &usize| {
        let range = &lines[*index].range;
        !is_taken[*index]
            && range.len() < LONGEST_LINE
            && !layout.has_boxes_in(range)
            && !layout.text[range.clone()].contains('\t')
    };
    let plain: Vec<_> = (0..lines.len()).filter(is_plain).collect();
    if plain.iter().all(|&index| lines[index].cells.len() < 2) {
        return Vec::new();
    }
    let is_same_page =
        |a: &usize, b: &usize| !layout.text[lines[*a].range.end..lines[*b].range.start].contains('\u{c}');
    let pages = plain.chunk_by(is_same_page).enumerate();
    pages.flat_map(|(page, own)| blocks(&Sheet::of_text(page, own, layout), layout)).collect()
}

fn blocks(sheet: &Sheet, layout: &Layout<'_>) -> Vec<Block> {
    let (mut blocks, mut free_from) = (Vec::new(), 0);
    for region in regions(sheet, layout) {
        let Some(block) = block(&region, free_from, sheet, layout) else { continue };
        // A lone line may be part of the next table's title.
        if block.is_table() {
            free_from = region.body.end;
        }
        blocks.push(block);
    }
    // It goes first, so that it is added before any row that follows it.
    rest_of_a_row(sheet, layout).into_iter().chain(blocks).collect()
}

/// A page may open with the last lines of a cell, and have no row after them. They are a block of one column.
fn rest_of_a_row(sheet: &Sheet, layout: &Layout<'_>) -> Option<Block> {
    const MAX_LINES_ABOVE: usize = 6;
    let has_no_value =
        |line: &&SheetLine| line.chunks.len() == 1 || line.chunks.iter().all(|chunk| !chunk.content.is_typed());
    let reads_on = |line: &&SheetLine| matches!(&line.chunks[..], [only] if !only.is_prose && layout.text[only.range()].starts_with(char::is_lowercase));
    let top = sheet.lines.iter().take_while(has_no_value).take(MAX_LINES_ABOVE + 1).position(|line| reads_on(&line))?;
    let chunks: Vec<_> = sheet.lines[top..].iter().take_while(reads_on).map(|line| &line.chunks[0]).collect();
    let span = &chunks[0].span;
    let column = BlockColumn { tiers: Vec::new(), span: Some(span.start * sheet.em..span.end * sheet.em) };
    let line = |chunk: &&Chunk| BlockLine { cells: vec![Cell::at(chunk.range())], ..BlockLine::default() };
    Some(Block {
        page: sheet.page,
        columns: vec![column],
        lines: chunks.iter().map(line).collect(),
        ..Block::default()
    })
}

fn block(region: &Region, free_from: usize, sheet: &Sheet, layout: &Layout<'_>) -> Option<Block> {
    let header = &sheet.lines[region.header.clone()];
    let headings =
        header.iter().flat_map(|line| line.cells()).filter(|chunk| region.bounds.contains(&chunk.span.start));
    let span = headings.fold(region.span.clone(), |all, chunk| union(&all, &chunk.span));
    // What stands in a column of prose beside the table is that column's, however short it is.
    let all = sheet.lines[region.header.start..region.body.end].iter().flat_map(|line| &line.chunks);
    let beside = all.filter(|chunk| chunk.is_prose && overlap(&chunk.span, &span) <= 0.0);
    let (left, right) = beside.fold((f32::MIN, f32::MAX), |(left, right), chunk| match chunk.span.end <= span.start {
        true => (left.max(chunk.span.end), right),
        false => (left, right.min(chunk.span.start)),
    });
    let is_inside = |chunk: &&Chunk| match chunk.is_prose {
        true => overlap(&chunk.span, &span) > 0.0,
        false => (left..right).contains(&middle(&chunk.span)) && region.bounds.contains(&chunk.span.start),
    };
    let chunks_of = |lines: Range<usize>| -> Vec<Vec<Chunk>> {
        let own = sheet.lines[lines].iter().map(|line| line.chunks.iter().filter(is_inside).cloned().collect());
        own.filter(|chunks: &Vec<_>| !chunks.is_empty()).collect()
    };
    let (mut tiers, body) = (chunks_of(region.header.clone()), chunks_of(region.body.clone()));

    let spans = columns::of_lines(&body, layout);
    if spans.len() < 2 {
        return None;
    }
    let body: Vec<Vec<_>> =
        body.iter().map(|line| line.iter().flat_map(|chunk| cut_at_gutters(chunk, &spans, layout)).collect()).collect();
    let mut cells = vec![Vec::new(); spans.len()];
    for chunk in body.iter().flatten() {
        let own = under(&chunk.span, &spans);
        if own.len() == 1 {
            cells[own.start].push(chunk.content);
        }
    }
    let mut columns: Vec<_> = spans
        .iter()
        .zip(cells)
        .map(|(span, cells)| Headed::new(span.clone(), Content::of_column(cells.into_iter())))
        .collect();

    let turned = turned_headings(sheet, body[0][0].y, &span);
    if turned.len() > 1 {
        tiers.push(turned);
    }
    tiers.iter().rev().for_each(|tier| add_tier(&mut columns, tier, sheet, layout));

    let spans: Vec<_> = columns.iter().map(|column| column.span.clone()).collect();
    let heights: Vec<_> =
        body.iter().map(|line| line.iter().map(|chunk| chunk.y).sum::<f32>() / line.len() as f32).collect();
    let lines = body.iter().enumerate().map(|(index, chunks)| {
        let above = heights[index.saturating_sub(1)];
        line(chunks, above..heights[index], &spans, sheet)
    });
    let column = |column: Headed| BlockColumn {
        tiers: column.tiers.into_iter().rev().collect(),
        span: Some(column.span.start * sheet.em..column.span.end * sheet.em),
    };
    let mut title = title(sheet, free_from..region.header.start, &span);
    // A lone heading at the top may as well be the title.
    title.extend(tiers.iter().take_while(|tier| tier.len() == 1).map(|tier| tier[0].range()));
    let (lines, columns) = (lines.collect(), columns.into_iter().map(column).collect());
    let mut block = Block { page: sheet.page, title, lines, columns, ..Block::default() };
    block.spread_headings(layout);
    block.join_columns(layout);
    Some(block)
}

/// `down` runs from the line above to this one.
fn line(chunks: &[Chunk], down: Range<f32>, spans: &[Range<f32>], sheet: &Sheet) -> BlockLine {
    let mut line =
        BlockLine { cells: vec![Cell::default(); spans.len()], step: down.end - down.start, ..BlockLine::default() };
    for (index, chunk) in chunks.iter().enumerate() {
        let own = under(&chunk.span, spans);
        line.spans |= own.len() > 1;
        let column = match own.len() {
            0 => nearest(&chunk.span, spans),
            // A figure that is too wide for its column grows to the left.
            _ if chunk.content == Content::Number => own.end - 1,
            _ => own.start,
        };
        if index == 0 {
            line.indent = chunk.span.start - spans[column].start;
        }
        line.cells[column].pieces.push(chunk.range());
    }
    let rules = sheet.level_rules_in(&down);
    line.ruled = spans.iter().map(|span| rules.iter().any(|rule| rule.span.contains(&middle(span)))).collect();
    line
}

/// The turned text that ends just above the first line of the body, which is at `y`.
fn turned_headings(sheet: &Sheet, y: f32, span: &Range<f32>) -> Vec<Chunk> {
    let ends_above = |chunk: &&Chunk| (0.0..TURNED_STEP).contains(&(y - chunk.y - chunk.height / 2.0));
    let mut headings: Vec<_> = sheet.turned.iter().filter(ends_above).cloned().collect();
    // One that slants starts over its column, and leans over the next.
    headings.iter_mut().for_each(|chunk| chunk.span.end = chunk.span.end.min(chunk.span.start + 1.5));
    headings.retain(|chunk| overlap(&chunk.span, &(span.start - 2.0..span.end + 2.0)) > 0.0);
    headings.sort_by(|a, b| a.span.start.total_cmp(&b.span.start));
    headings
}

/// The last of `lines` that stand over `span` and close to each other.
fn title(sheet: &Sheet, lines: Range<usize>, span: &Range<f32>) -> Vec<Range<usize>> {
    let (mut title, mut below) = (Vec::new(), sheet.lines[lines.end].y);
    let mut count = 0;
    for line in sheet.lines.get(lines).unwrap_or_default().iter().rev() {
        if count == MAX_TITLE_LINES || below - line.y > if count == 0 { TITLE_STEP } else { TITLE_LINE_STEP } {
            break;
        }
        let before = title.len();
        let over = line.chunks.iter().rev().filter(|chunk| overlap(&chunk.span, &(span.start - 2.0..span.end)) > 0.0);
        title.extend(over.map(Chunk::range));
        if title.len() > before {
            (below, count) = (line.y, count + 1);
        }
    }
    title.reverse();
    title
}
