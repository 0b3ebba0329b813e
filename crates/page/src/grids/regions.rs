//! Finds the lines of a page that make one table, by growing it from the line that is most like its neighbours.

use std::ops::Range;

use super::Content;
use super::columns::cut_at_gutters;
use super::content::{Likeness, are_headings};
use super::sheet::{Chunk, Sheet, SheetLine, overlap, union};
use crate::Layout;

/// How many lines around a seed are compared with it.
const NEIGHBOURS: usize = 8;
/// Steps between lines, in heights of a line. Past the first, only a plain row goes on with a table; past the second,
/// nothing does.
const WIDE_STEP: f32 = 3.3;
const WIDEST_STEP: f32 = 6.0;
/// Lines that are closer than this belong together.
const CLOSE_STEP: f32 = 2.0;
pub(super) const MAX_HEADER_LINES: usize = 7;
/// The most lines between two rows: all of them, and those that run over several columns.
const MAX_LOOSE_LINES: usize = 40;
const MAX_SPANNING_LINES: usize = 6;

/// Indices of a sheet's lines.
pub(super) struct Region {
    pub header: Range<usize>,
    pub body: Range<usize>,
    /// From the left of its first column to the right of its last.
    pub span: Range<f32>,
    /// Whatever starts outside these is not its own.
    pub bounds: Range<f32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    /// It has nothing but prose beside the table.
    Absent,
    Row,
    Header,
    /// A wrapped cell, a group heading or a remark.
    Loose,
    /// Like `Loose`, and it runs over several columns.
    Spanning,
    Foreign,
}

struct Growth<'s> {
    sheet: &'s Sheet,
    layout: &'s Layout<'s>,
    is_claimed: &'s [bool],
    /// Whatever starts outside these is not the table's.
    bounds: Range<f32>,
    spans: Vec<Range<f32>>,
    contents: Vec<Content>,
}

pub(super) fn regions(sheet: &Sheet, layout: &Layout<'_>) -> Vec<Region> {
    let mut seeds: Vec<_> =
        (0..sheet.lines.len()).filter_map(|index| Some((promise(sheet, index, layout)?, index))).collect();
    seeds.sort_by_key(|&(promise, index)| (std::cmp::Reverse(promise), index));
    let mut is_claimed = vec![false; sheet.lines.len()];
    let mut regions = Vec::new();
    for (_, seed) in seeds {
        if !is_claimed[seed] {
            let mut region = Growth::new(sheet, layout, &is_claimed, seed, f32::MIN..f32::MAX).grow(seed);
            // The seed may have had a short line of the prose beside the table.
            if let Some(bounds) = without_prose(&region, &sheet.lines[seed], sheet) {
                region = Growth::new(sheet, layout, &is_claimed, seed, bounds).grow(seed);
            }
            is_claimed[region.header.start..region.body.end].fill(true);
            regions.push(region);
        }
    }
    regions.sort_by_key(|region| region.body.start);
    regions
}

/// The part of the page that is left for `region`, if a paragraph runs past its header on one side.
fn without_prose(region: &Region, seed: &SheetLine, sheet: &Sheet) -> Option<Range<f32>> {
    let lowest = sheet.lines[region.header.clone()].last()?;
    let headings = lowest.cells().map(|chunk| chunk.span.clone()).reduce(|all, own| union(&all, &own))?;
    let around = sheet.lines[region.header.start.saturating_sub(2)..].iter().take(region.header.len() + 4);
    let prose =
        around.flat_map(|line| &line.chunks).filter(|chunk| chunk.is_prose && overlap(&chunk.span, &region.span) > 0.0);
    let on_left = prose.clone().map(|chunk| chunk.span.end).filter(|&end| end <= headings.start);
    let on_right = prose.map(|chunk| chunk.span.start - 1.0).filter(|&start| start + 1.0 >= headings.end);
    // One long line may be the heading of a column.
    let start = if on_left.clone().count() > 1 { on_left.fold(f32::MIN, f32::max) } else { f32::MIN };
    let bounds = start..if on_right.clone().count() > 1 { on_right.fold(f32::MAX, f32::min) } else { f32::MAX };
    let kept = seed.cells().filter(|chunk| bounds.contains(&chunk.span.start)).count();
    (kept > 1 && kept < seed.cells().count()).then_some(bounds)
}

/// How much a line looks like a row. `None` if it has a single cell.
fn promise(sheet: &Sheet, index: usize, layout: &Layout<'_>) -> Option<usize> {
    let line = &sheet.lines[index];
    line.cells().nth(1)?;
    let is_typed = |chunk: &&Chunk| chunk.content.is_typed();
    if are_headings(line.cells().skip(1).map(|chunk| &layout.text[chunk.range()])) {
        return Some(0);
    }
    let likeness = |other: usize| {
        let is_alike = |own: &&Chunk| {
            let mut under = sheet.lines[other].cells().filter(|chunk| overlap(&chunk.span, &own.span) > 0.0);
            under.next().is_some_and(|chunk| chunk.content == own.content) && under.next().is_none()
        };
        let alike = line.cells().filter(is_alike);
        if alike.clone().count() < 2 { 0 } else { alike.clone().count() + alike.filter(is_typed).count() }
    };
    let around = index.saturating_sub(NEIGHBOURS)..(index + NEIGHBOURS).min(sheet.lines.len());
    let mut scores: Vec<_> = around.filter(|&other| other != index).map(likeness).collect();
    scores.sort_unstable();
    Some(scores.iter().rev().take(2).sum::<usize>() + 2 * line.cells().filter(is_typed).count())
}

impl<'s> Growth<'s> {
    fn new(sheet: &'s Sheet, layout: &'s Layout<'s>, is_claimed: &'s [bool], seed: usize, bounds: Range<f32>) -> Self {
        let cells_of = |index: usize| sheet.lines[index].cells().filter(|chunk| bounds.contains(&chunk.span.start));
        let spans: Vec<_> = cells_of(seed).map(|chunk| chunk.span.clone()).collect();
        // One line cannot tell a column of codes from a name with a digit, so the next like lines have a say.
        let is_alike = |index: &usize| {
            let cells = cells_of(*index);
            cells.clone().count() == spans.len()
                && cells.zip(&spans).all(|(chunk, span)| overlap(&chunk.span, span) > 0.0)
        };
        let below = (seed..sheet.lines.len()).take(NEIGHBOURS);
        let below =
            below.take_while(|&index| index == seed || sheet.lines[index].y - sheet.lines[index - 1].y < WIDE_STEP);
        let alike: Vec<_> = below.filter(is_alike).collect();
        let content = |(column, own): (usize, &Chunk)| {
            let cells = alike.iter().filter_map(|&index| cells_of(index).nth(column));
            let common = Content::of_column(cells.map(|chunk| chunk.content));
            if own.content.is_typed() && common == Content::Words && alike.len() == 2 { own.content } else { common }
        };
        let contents = cells_of(seed).enumerate().map(content).collect();
        Self { sheet, layout, is_claimed, bounds, spans, contents }
    }

    fn span(&self) -> Range<f32> {
        self.spans[0].start..self.spans[self.spans.len() - 1].end
    }

    /// The chunks of a line that may be the table's.
    fn chunks(&self, index: usize) -> Vec<Chunk> {
        let chunks = self.sheet.lines[index].chunks.iter().filter(|chunk| self.bounds.contains(&chunk.span.start));
        let inside = chunks.filter(|chunk| !chunk.is_prose || overlap(&chunk.span, &self.span()) > 0.0);
        inside.flat_map(|chunk| cut_at_gutters(chunk, &self.spans, self.layout)).collect()
    }

    fn columns_under(&self, chunk: &Chunk) -> Range<usize> {
        super::columns::under(&chunk.span, &self.spans)
    }

    /// Whether a line has something in the first column.
    fn is_labelled(&self, index: usize) -> bool {
        self.chunks(index).first().is_some_and(|chunk| self.columns_under(chunk).start == 0)
    }

    fn compare(&self, index: usize) -> (Fit, Likeness) {
        let chunks = self.chunks(index);
        let (mut likeness, mut hits, mut spanning) = (Likeness::default(), 0, 0);
        let mut figures = Vec::new();
        let is_sign = |chunk: &Chunk| self.layout.text[chunk.range()].chars().all(|c| "%#$£€¥".contains(c));
        let is_captioned = chunks.iter().any(|chunk| self.layout.text[chunk.range()].contains(": "));
        for chunk in &chunks {
            let columns = self.columns_under(chunk);
            hits += usize::from(columns.len() == 1);
            spanning += usize::from(columns.len() > 1);
            // A heading may clear its figures, which are set flush right.
            let beside = self.contents.get(columns.start).filter(|_| columns.is_empty() && columns.start > 0);
            match &self.contents[columns.clone()] {
                // `%` or `£` may be a heading as well as a cell.
                _ if is_sign(chunk) => {}
                [content] => likeness.add(chunk.content, *content),
                [] if beside == Some(&Content::Number) && chunk.content == Content::Words => likeness.clashing += 1,
                [] if chunk.content == Content::Number && columns.start > 0 => likeness.agreeing += 1,
                [.., Content::Number] if columns.start > 0 && !chunk.content.is_typed() => likeness.clashing += 1,
                _ => {}
            }
            if columns.start > 0 && chunk.content == Content::Number {
                figures.push(&self.layout.text[chunk.range()]);
            }
        }
        let has_types = self.contents.iter().any(|content| content.is_typed());
        let fit = if chunks.is_empty() {
            Fit::Absent
        } else if chunks.len() == 1 {
            if spanning == 0 { Fit::Loose } else { Fit::Spanning }
        } else if is_captioned && likeness.agreeing == 0 && has_types {
            Fit::Spanning
        } else if chunks.iter().all(is_sign) || likeness.is_of_a_header() || are_headings(figures.into_iter()) {
            Fit::Header
        } else if spanning > 1 {
            Fit::Foreign
        } else if has_types && likeness.agreeing > 0 {
            Fit::Row
        } else if spanning == 1 {
            Fit::Spanning
        } else if !has_types && hits > 1 {
            Fit::Row
        } else {
            Fit::Loose
        };
        (fit, likeness)
    }

    /// A row may have a word for a figure, as `pending` is. It differs from a header by standing close under a row.
    fn fit(&self, index: usize) -> Fit {
        let (fit, likeness) = self.compare(index);
        if fit != Fit::Header {
            return fit;
        }
        let lines = &self.sheet.lines;
        let above = (index.saturating_sub(3)..index).rev();
        let close =
            above.take_while(|&above| lines[above + 1].y - lines[above].y < CLOSE_STEP && !self.is_claimed[above]);
        // The line under a whole header is more of that, whatever stands above both.
        let parts = |(fit, likeness): &(Fit, Likeness)| {
            matches!(fit, Fit::Spanning | Fit::Foreign) || (*fit == Fit::Header && likeness.clashing > 2)
        };
        let mut fits = close.map(|above| self.compare(above)).take_while(|own| !parts(own)).map(|(fit, _)| fit);
        let is_slight = likeness.clashing + likeness.odd == 1
            || (likeness.odd > 0 && likeness.clashing == 0 && self.chunks(index).len() < self.spans.len());
        let has_few_cells = 2 * self.chunks(index).len() <= self.spans.len();
        if (is_slight || has_few_cells) && fits.any(|fit| fit == Fit::Row) { Fit::Row } else { Fit::Header }
    }

    fn widen(&mut self, index: usize) {
        for chunk in self.chunks(index) {
            let columns = self.columns_under(&chunk);
            if columns.len() == 1 {
                self.spans[columns.start] = union(&self.spans[columns.start], &chunk.span);
            }
        }
    }

    /// Takes the rows along `lines`. Returns the last of them, and the line that ended the search with its fit.
    fn advance(&mut self, seed: usize, lines: impl Iterator<Item = usize>) -> (usize, Option<(usize, Fit)>) {
        let has_types = self.contents.iter().any(|content| content.is_typed());
        let (mut last_row, mut previous) = (seed, seed);
        let (mut spanning, mut widest) = (0, None::<f32>);
        for index in lines {
            let fit = if self.is_claimed[index] { Fit::Foreign } else { self.fit(index) };
            if fit == Fit::Absent {
                continue;
            }
            let step = (self.sheet.lines[index].y - self.sheet.lines[previous].y).abs();
            let is_full_row = fit == Fit::Row && 2 * self.chunks(index).len() > self.spans.len();
            // Where all cells are words, only the gap tells that another table starts.
            let limit = match widest {
                Some(widest) if !has_types => CLOSE_STEP.max(1.5 * widest) - 0.01,
                _ if is_full_row || fit == Fit::Header => WIDEST_STEP,
                _ => WIDE_STEP.max(1.2 * widest.unwrap_or(0.0)),
            };
            spanning += usize::from(fit == Fit::Spanning);
            if step > limit || spanning > MAX_SPANNING_LINES || index.abs_diff(last_row) > MAX_LOOSE_LINES {
                return (last_row, Some((index, Fit::Foreign)));
            }
            match fit {
                Fit::Header | Fit::Foreign => return (last_row, Some((index, fit))),
                // After a line of text across the table, a line with few cells is more likely a part of that text.
                Fit::Row if spanning > 0 && !is_full_row && self.chunks(index).len() < 3 && self.spans.len() > 3 => {}
                Fit::Row => {
                    self.widen(index);
                    (last_row, spanning) = (index, 0);
                    widest = Some(widest.map_or(step, |widest| widest.max(step)));
                }
                _ => {}
            }
            previous = index;
        }
        (last_row, None)
    }

    fn grow(mut self, seed: usize) -> Region {
        let lines = &self.sheet.lines;
        let (last, _) = self.advance(seed, seed + 1..lines.len());
        let (first, stop) = self.advance(seed, (0..seed).rev());

        // The last row may wrap.
        let wraps = |index: &usize| {
            let is_close = lines[*index].y - lines[*index - 1].y < CLOSE_STEP;
            is_close && !self.is_claimed[*index] && matches!(self.compare(*index).0, Fit::Loose | Fit::Absent)
        };
        let end = (last + 1..lines.len()).take(MAX_LOOSE_LINES).take_while(wraps).last().unwrap_or(last) + 1;

        let header = match (stop, self.headings_among_rows(first, last)) {
            (Some((lowest, Fit::Header)), _) => self.header(lowest, first, last),
            (_, Some(lowest)) => self.header(lowest, lowest + 1, last),
            _ => {
                // On a new page, the rest of a row that was split may come first.
                let is_rest = |index: &usize| {
                    let opens_line =
                        self.chunks(*index).first().is_none_or(|chunk| self.columns_under(chunk).start == 0);
                    lines[*index + 1].y - lines[*index].y < CLOSE_STEP
                        && !self.is_claimed[*index]
                        && self.compare(*index).0 == Fit::Loose
                        && !opens_line
                };
                let start = (0..first).rev().take(MAX_HEADER_LINES).take_while(is_rest).last().unwrap_or(first);
                start..start
            }
        };
        Region { body: header.end..end, header, span: self.span(), bounds: self.bounds }
    }

    /// Over columns of words, headings look like rows. The last of them, if several open the table with no label in the
    /// first column, where the rows have one.
    fn headings_among_rows(&self, first: usize, last: usize) -> Option<usize> {
        let is_labelled = |index: &usize| self.is_labelled(*index);
        let body = (first..=last).take(MAX_HEADER_LINES + 1).find(is_labelled)?;
        let is_words = |index: usize| self.chunks(index).iter().all(|chunk| !chunk.content.is_typed());
        let has_labels = 2 * (body..=last).filter(is_labelled).count() > last - body;
        (body > first + 1 && last > body && has_labels && (first..body).all(is_words)).then(|| body - 1)
    }

    /// The header that has the line `lowest`, above the rows from `first` to `last`.
    fn header(&self, lowest: usize, first: usize, last: usize) -> Range<usize> {
        let (lines, span) = (&self.sheet.lines, self.span());
        let is_ruled = |down: Range<f32>| {
            let is_long = |rule: &super::sheet::Rule| overlap(&rule.span, &span) > 0.8 * (span.end - span.start);
            self.sheet.level_rules_in(&down).iter().any(is_long)
        };
        let is_ruled_off = |above: usize| is_ruled(lines[above].y..lines[above + 1].y);

        // The lines between may be the rest of the header, or a group heading, or the start of the first row.
        let mut end = lowest + 1;
        let may_be_heading = |index: usize| match &self.chunks(index)[..] {
            [only] if self.is_labelled(index) => {
                !self.is_labelled(lowest) || self.layout.text[only.range()].starts_with(char::is_lowercase)
            }
            [only] => {
                self.contents.get(self.columns_under(only).start) != Some(&Content::Words)
                    || only.words.len() == 1 && !self.layout.text[only.range()].starts_with(char::is_lowercase)
            }
            _ => true,
        };
        let ruled_off = (lowest..first).take(MAX_HEADER_LINES).find(|&above| is_ruled_off(above));
        if let Some(last) = ruled_off.filter(|&last| (end..=last).all(may_be_heading)) {
            end = last + 1;
        }
        // Figures may be headings too. Only the rule that is under them, and under none of the next rows, tells that.
        let is_ruled_row = |index: usize| index + 1 >= lines.len() || is_ruled_off(index);
        if ruled_off.is_none()
            && first == lowest + 1
            && first + 1 < last
            && is_ruled_row(first)
            && !is_ruled_row(first + 1)
        {
            end = first + 1;
        }
        while end < first && !is_ruled_off(end - 1) {
            let is_heading = |chunk: &Chunk| {
                let columns = self.columns_under(chunk);
                let is_over_figures = columns.len() == 1 && self.contents[columns.start] == Content::Number;
                (is_over_figures && columns.start > 0) || self.layout.text[chunk.range()].starts_with('(')
            };
            if !self.chunks(end).iter().all(is_heading) {
                break;
            }
            end += 1;
        }

        let mut start = lowest;
        while start > 0 && lowest - start < MAX_HEADER_LINES && !self.is_claimed[start - 1] {
            let above = start - 1;
            let chunks = self.chunks(above);
            let text = |chunk: &Chunk| &self.layout.text[chunk.range()];
            let is_pair = chunks.iter().any(|chunk| text(chunk).ends_with(':') || text(chunk).contains(": "));
            let is_heading = match &chunks[..] {
                [] => true,
                _ if is_pair || lines[start].y - lines[above].y > CLOSE_STEP + 0.5 => false,
                [only] => {
                    // A title is ruled off, larger, or starts over the first column where that has a heading.
                    let is_over_first = only.span.start < self.spans[0].end;
                    let has_first =
                        |index| self.chunks(index).first().is_some_and(|own| own.span.start < self.spans[0].end);
                    let is_stub = only.span.end < self.spans[1].start && only.words.len() <= 3;
                    let is_in_header = !(start..end).any(has_first) || self.is_between_headings(above);
                    !is_ruled_off(above) && only.height < 1.25 && (!is_over_first || (is_stub && is_in_header))
                }
                _ => {
                    // Over columns of words, any line fits as a row, so only its label tells one.
                    let has_types = self.contents.iter().any(|content| content.is_typed());
                    (self.compare(above).0 != Fit::Row || (!has_types && !self.is_labelled(above)))
                        && chunks.iter().all(|chunk| !chunk.is_prose && chunk.content != Content::Date)
                }
            };
            if !is_heading {
                break;
            }
            start = above;
        }
        start..end
    }

    /// Whether the line close above `index` has headings too.
    fn is_between_headings(&self, index: usize) -> bool {
        let lines = &self.sheet.lines;
        index > 0 && lines[index].y - lines[index - 1].y < CLOSE_STEP && self.compare(index - 1).0 == Fit::Header
    }
}
