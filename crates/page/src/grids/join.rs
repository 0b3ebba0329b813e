//! Joins the blocks of one table: over pages, with or without its header, and side by side.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::block::{Block, BlockColumn, BlockLine};
use super::content::Likeness;
use super::regions::MAX_HEADER_LINES;
use super::sheet::{overlap, union};
use super::{Cell, Content};
use crate::{Layout, loose};

/// How many blocks back a table may have broken off: a page's foot and the next one's head may have their own.
const MAX_BLOCKS_BETWEEN: usize = 6;

/// A table so far.
struct Open {
    block: Block,
    contents: Vec<Content>,
    /// Where its last line ends.
    end: usize,
}

/// For each column of a later block, the table's column.
type Places = Vec<usize>;

pub(super) fn across_pages(mut blocks: Vec<Block>, layout: &Layout<'_>) -> Vec<Block> {
    blocks.sort_by_key(|block| block.lines[0].place().start);
    // A title that was printed before is the head of a page.
    let mut first_prints: FxHashMap<String, usize> = FxHashMap::default();
    if blocks.len() > 1 {
        for cell in layout.grid().lines.iter().flat_map(|line| &line.cells) {
            first_prints.entry(loose(&layout.text[cell.clone()])).or_insert(cell.start);
        }
    }
    let is_furniture = |line: &Range<usize>| {
        let text = &layout.text[line.clone()];
        let is_repeated = first_prints.get(&loose(text)).is_some_and(|&first| first < line.start);
        is_repeated || layout.is_page_number(text) || !text.contains(char::is_alphabetic)
    };

    let mut tables: Vec<Open> = Vec::new();
    for mut block in blocks {
        if block.columns.len() == 1 {
            if let Some(table) =
                tables.iter_mut().rfind(|table| table.block.has_header() && table.block.page + 1 == block.page)
            {
                table.take_rest(block);
            }
            continue;
        }
        // The rest of a row that opens the page is no title.
        block.title.retain(|line| !tables.iter().rev().take(MAX_BLOCKS_BETWEEN).any(|table| table.has_taken(line)));
        let is_titled = !block.title.iter().all(is_furniture);
        let recent = tables.len().saturating_sub(MAX_BLOCKS_BETWEEN);
        let mut joined = None;
        for index in (recent..tables.len()).rev() {
            let table = &mut tables[index];
            if block.page > table.block.page + 1 {
                break;
            }
            if !block.has_header() && table.is_its_header(&block.lines[0], layout) {
                block.raise_first_line();
            }
            let places = if !block.has_header() {
                table.by_looks(&block, is_titled, layout)
            } else if is_titled {
                None
            } else {
                table.by_headings(&block, layout)
            };
            if let Some(places) = places {
                joined = Some((index, places));
                break;
            }
            // Another table with the same header lies between, or one on the same page.
            let is_table = table.block.has_header() && table.block.lines.len() > 2;
            if is_table && (table.block.page == block.page || table.by_headings(&block, layout).is_some()) {
                break;
            }
        }
        match joined {
            Some((index, places)) => tables[index].append(block, &places, is_titled),
            None => tables.extend(Open::new(block, layout)),
        }
    }
    tables.into_iter().map(|table| unfolded(table.block, layout)).collect()
}

impl Open {
    fn new(mut block: Block, layout: &Layout<'_>) -> Option<Self> {
        // Over columns of words, a header looks like any row.
        let is_words = |cell: &Cell| matches!(layout.content_of(cell), Content::Words | Content::Blank);
        let first = block.lines.first()?;
        if !block.has_header() && block.is_table() && first.filled() > 1 && first.cells.iter().all(is_words) {
            // It ends at the first rule, if that comes soon and others follow.
            let mut ruled = (1..block.lines.len()).filter(|&index| block.lines[index].ruled.contains(&true));
            let lines = ruled.next().filter(|&first| first <= MAX_HEADER_LINES && ruled.next().is_some()).unwrap_or(1);
            (0..lines).for_each(|_| block.raise_first_line());
            block.join_columns(layout);
        }
        Some(Self { contents: block.contents(layout), end: block.lines.last()?.place().end, block })
    }

    /// Adds the lines at the top of the next page, if they are flush with a column of words.
    fn take_rest(&mut self, rest: Block) {
        /// As a share of the page's width.
        const FLUSH: f32 = 0.004;
        let left = |column: &BlockColumn| column.span.as_ref().map(|span| span.start);
        let is_flush =
            |column: &BlockColumn| left(column).zip(left(&rest.columns[0])).is_some_and(|(a, b)| (a - b).abs() < FLUSH);
        let column =
            self.block.columns.iter().position(is_flush).filter(|&column| self.contents[column] == Content::Words);
        // In the first column, any text at the margin would be flush.
        if let Some(column @ 1..) = column {
            self.append(rest, &vec![column], false);
        }
    }

    fn has_taken(&self, piece: &Range<usize>) -> bool {
        const RECENT_LINES: usize = 8;
        let recent = self.block.lines.iter().rev().take(RECENT_LINES);
        self.block.has_header() && recent.flat_map(|line| &line.cells).any(|cell| cell.pieces.contains(piece))
    }

    fn is_its_header(&self, line: &BlockLine, layout: &Layout<'_>) -> bool {
        let headings: String = self.block.columns.iter().map(|column| column.key(layout)).collect();
        let own: String = line.cells.iter().map(|cell| loose(&layout.cell_text(cell))).collect();
        !headings.is_empty() && headings == own
    }

    fn by_headings(&self, block: &Block, layout: &Layout<'_>) -> Option<Places> {
        let keys = |block: &Block| block.columns.iter().map(|column| column.key(layout)).collect::<Vec<_>>();
        let (known, own) = (keys(&self.block), keys(block));
        if known == own && self.block.has_header() {
            return Some((0..own.len()).collect());
        }
        // A column with no heading may be empty on one of the pages.
        let headed = |keys: &[String]| keys.iter().filter(|key| !key.is_empty()).cloned().collect::<Vec<_>>();
        if !self.block.has_header() || headed(&known) != headed(&own) {
            return None;
        }
        let mut places = (0..known.len()).filter(|&index| !known[index].is_empty());
        let mut last = 0;
        let place = |key: &String| {
            let is_next_unheaded = known.get(last + 1).is_some_and(String::is_empty);
            last = if key.is_empty() { last + usize::from(is_next_unheaded) } else { places.next().unwrap_or(last) };
            last
        };
        Some(own.iter().map(place).collect())
    }

    /// Whether a block with no header goes on with the table. If that is open, it is noted as a stray or a sequel.
    fn by_looks(&mut self, block: &Block, is_titled: bool, layout: &Layout<'_>) -> Option<Places> {
        let width = self.block.columns.len();
        let first = block.lines.iter().find(|line| line.filled() > 1)?;
        let fullest = block.lines.iter().map(BlockLine::filled).max()?;
        let usual = self.block.lines.iter().rev().take(16).map(BlockLine::filled).max()?;
        if 3 * fullest <= 2 * usual || !self.block.is_table() {
            return None;
        }
        let in_order = (block.columns.len() == width).then(|| (0..width).collect::<Places>());
        let aligned = self.by_alignment(block);
        let is_aligned = aligned.is_some();
        let has_types = self.contents.iter().any(|content| !matches!(content, Content::Words | Content::Blank));
        let is_alike = |places: &Places| {
            let mut likeness = Likeness::default();
            for line in block.lines.iter().filter(|line| line.filled() > 1) {
                for (cell, &place) in line.cells.iter().zip(places).filter(|(cell, _)| !cell.is_empty()) {
                    let content = layout.content_of(cell);
                    likeness.add(content, self.contents[place]);
                    likeness.clashing += usize::from(content.is_typed() && self.contents[place] == Content::Words);
                }
            }
            4 * likeness.clashing + 2 * likeness.odd <= likeness.agreeing && (likeness.agreeing > 0 || !has_types)
        };
        let Some(places) = [aligned, in_order].into_iter().flatten().find(is_alike) else {
            let typed =
                |contents: &[Content]| contents.iter().copied().filter(|own| own.is_typed()).collect::<Vec<_>>();
            let (known, own) = (typed(&self.contents), typed(&block.contents(layout)));
            if block.lines.len() > 1 && known.len() > 1 && known.starts_with(&own) && own.len() + 1 >= known.len() {
                self.block.sequel.get_or_insert(first.place());
            }
            return None;
        };

        let between = layout.text.get(self.end..first.place().start).unwrap_or_default();
        let is_new_page = block.page > self.block.page || between.lines().any(|line| layout.is_page_number(line));
        let has_place = block.columns[0].span.is_some();
        let goes_on = if !has_types {
            is_new_page && !is_titled && (is_aligned || !has_place)
        } else if block.lines.len() == 1 && width < 3 {
            // A lone line with a figure may be a page's foot.
            is_aligned && !is_titled || !has_place
        } else {
            is_aligned || !has_place || is_new_page
        };
        if !goes_on && (block.lines.len() > 1 || is_aligned) {
            self.block.sequel.get_or_insert(first.place());
        }
        goes_on.then_some(places)
    }

    /// The column that each of `block`'s stands under, if each has its own.
    fn by_alignment(&self, block: &Block) -> Option<Places> {
        let spans: Vec<_> = self.block.columns.iter().map(|column| column.span.clone()).collect::<Option<_>>()?;
        let place = |column: &BlockColumn| {
            let own = column.span.as_ref()?;
            let nearest = super::columns::nearest(own, &spans);
            // Figures may clear the heading of a column that was empty so far.
            let is_empty = self.contents[nearest] == Content::Blank;
            (overlap(own, &spans[nearest]) > 0.0 || is_empty).then_some(nearest)
        };
        block.columns.iter().map(place).collect::<Option<Places>>().filter(|places| places.is_sorted_by(|a, b| a < b))
    }

    fn append(&mut self, mut block: Block, places: &Places, is_titled: bool) {
        // The rest of a row may have been added already.
        block.lines.retain(|line| !self.has_taken(&line.place()));
        let width = self.block.columns.len();
        for (column, &place) in block.columns.iter().zip(places) {
            let known = &mut self.block.columns[place].span;
            *known = known.clone().zip(column.span.clone()).map(|(known, own)| match overlap(&known, &own) > 0.0 {
                true => union(&known, &own),
                false => own,
            });
        }
        // What stands just above a stretch with no header names the rows under it. On a new page, it is more often the
        // page's head, unless the table has such headings.
        let is_lone = |line: &BlockLine| line.filled() == 1 && !line.cells[0].is_empty();
        let may_have_heading = !block.has_header()
            && (block.page == self.block.page || (is_titled && self.block.lines.iter().any(is_lone)));
        let heading = block.title.last().filter(|own| may_have_heading && own.start >= self.end);
        if let Some(heading) = heading {
            let mut cells = vec![Cell::default(); width];
            cells[0] = Cell::at(heading.clone());
            self.block.lines.push(BlockLine {
                cells,
                spans: true,
                step: f32::MAX,
                ruled: vec![true; width],
                ..BlockLine::default()
            });
        }
        self.block.page = block.page;
        for line in block.lines {
            self.end = line.place().end;
            let (mut cells, mut ruled) = (vec![Cell::default(); width], vec![false; width]);
            line.ruled.iter().zip(places).for_each(|(own, &place)| ruled[place] = *own);
            line.cells.into_iter().zip(places).for_each(|(cell, &place)| cells[place].append(cell));
            self.block.lines.push(BlockLine { cells, ruled, ..line });
        }
    }
}

/// A narrow table may be printed as several beside each other, each with the whole header.
fn unfolded(mut block: Block, layout: &Layout<'_>) -> Block {
    let keys: Vec<_> = block.columns.iter().map(|column| column.key(layout)).collect();
    let repeats = |width: &usize| {
        let is_varied = keys[..*width].iter().any(|key| *key != keys[0]) && !keys[0].is_empty();
        is_varied && keys.len().is_multiple_of(*width) && keys.chunks(*width).all(|part| part == &keys[..*width])
    };
    let Some(width) = (2..=keys.len() / 2).find(repeats) else { return block };
    let part = |line: &BlockLine, start: usize| BlockLine {
        cells: line.cells[start..start + width].to_vec(),
        ruled: line.ruled.get(start..start + width).unwrap_or_default().to_vec(),
        ..*line
    };
    // Each page is read to its end first. Its first line has no step.
    let mut lines = Vec::new();
    for page in block.lines.chunk_by(|_, next| next.step > 0.0) {
        for start in (0..keys.len()).step_by(width) {
            lines.extend(page.iter().map(|line| part(line, start)).filter(|line| line.filled() > 0));
        }
    }
    block.columns.truncate(width);
    Block { lines, ..block }
}
