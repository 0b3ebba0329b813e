//! Tells blocks that stand side by side, which are read one after the other, from tables, which are read by rows.
//!
//! Parting a caption from its value does more harm than leaving two blocks on shared lines, where tabs still part them.
//! So lines are cut at a gutter only on evidence, and never where a value stands beside it.

use std::cmp::Reverse;
use std::ops::Range;

use super::is_value;
use super::layout::{Cell, Line, are_apart};

const MAX_DEPTH: usize = 6;
/// Bounds the work on a page with an absurd number of cells.
const MAX_GUTTERS: usize = 400;

/// The lines of a page, as blocks in reading order.
pub(super) fn blocks(lines: Vec<Line>) -> Vec<Vec<Line>> {
    let mut blocks = Vec::new();
    arrange(lines, 0, &mut blocks);
    blocks.retain(|block| !block.is_empty());
    blocks
}

/// Consecutive lines with an empty strip that ends at `x`.
struct Cut {
    lines: Range<usize>,
    x: f64,
}

fn arrange(lines: Vec<Line>, depth: usize, blocks: &mut Vec<Vec<Line>>) {
    let cuts = if depth < MAX_DEPTH { find_cuts(&lines) } else { Vec::new() };
    let (mut lines, mut done) = (lines.into_iter(), 0);
    for cut in cuts {
        blocks.push(lines.by_ref().take(cut.lines.start - done).collect());
        let halves =
            lines.by_ref().take(cut.lines.len()).map(|line| line.into_iter().partition(|cell| cell.span.left < cut.x));
        let (left, right): (Vec<Line>, Vec<Line>) = halves.unzip();
        for mut side in [left, right] {
            side.retain(|line| !line.is_empty());
            arrange(side, depth + 1, blocks);
        }
        done = cut.lines.end;
    }
    blocks.push(lines.collect());
}

/// Cuts that do not overlap, from the top down. The taller of two wins.
fn find_cuts(lines: &[Line]) -> Vec<Cut> {
    let mut edges: Vec<f64> = lines.iter().flatten().map(|cell| cell.span.left.floor()).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    let mut found = Vec::new();
    for x in edges.into_iter().skip(1).take(MAX_GUTTERS) {
        let is_clear =
            |line: &Line| line.iter().all(|Cell { span, .. }| span.left >= x || span.right < x - 0.8 * span.size);
        let mut start = 0;
        for run in lines.chunk_by(|above, below| is_clear(above) && is_clear(below)) {
            // Columns of prose go on past a gap between paragraphs; other blocks end there.
            let is_prose = Sides::new(run, x).is_some_and(|sides| sides.are_prose());
            for band in run.chunk_by(|above, below| is_prose || !are_apart(above, below)) {
                let part = if is_prose { Some(0..band.len()) } else { find_blocks(band, x) };
                found.extend(part.map(|part| Cut { lines: start + part.start..start + part.end, x }));
                start += band.len();
            }
        }
    }
    found.sort_by_key(|cut| Reverse(cut.lines.len()));
    let mut chosen: Vec<Cut> = Vec::new();
    for cut in found {
        if chosen.iter().all(|other| cut.lines.end <= other.lines.start || other.lines.end <= cut.lines.start) {
            chosen.push(cut);
        }
    }
    chosen.sort_by_key(|cut| cut.lines.start);
    chosen
}

/// The lines of `band` that form two blocks. A title above them or a remark below may lie on one side by chance.
fn find_blocks(band: &[Line], x: f64) -> Option<Range<usize>> {
    if band.iter().map(|line| halves(line, x)).any(|(left, right)| are_bound(left, right)) {
        return None;
    }
    let is_on_one_side = |line: &&Line| line[0].span.left >= x || line[line.len() - 1].span.left < x;
    let above = band.iter().take(2).take_while(is_on_one_side).count();
    let below = band.iter().rev().take(2).take_while(is_on_one_side).count();
    let mut parts = (0..=above).flat_map(|start| (0..=below).map(move |end| start..band.len() - end));
    parts.find(|part| Sides::new(band.get(part.clone()).unwrap_or_default(), x).is_some_and(|sides| sides.are_blocks()))
}

fn halves(line: &Line, x: f64) -> (&[Cell], &[Cell]) {
    line.split_at(line.partition_point(|cell| cell.span.left < x))
}

/// The two halves of each line, either of which may be empty.
struct Sides<'a> {
    halves: Vec<(&'a [Cell], &'a [Cell])>,
    left: Vec<&'a [Cell]>,
    right: Vec<&'a [Cell]>,
}

impl<'a> Sides<'a> {
    /// `None` unless each side has two lines or more, and they stand beside each other.
    fn new(lines: &'a [Line], x: f64) -> Option<Self> {
        if lines.len() < 2 {
            return None;
        }
        let halves: Vec<_> = lines.iter().map(|line| halves(line, x)).collect();
        let left: Vec<_> = halves.iter().map(|half| half.0).filter(|cells| !cells.is_empty()).collect();
        let right: Vec<_> = halves.iter().map(|half| half.1).filter(|cells| !cells.is_empty()).collect();
        let starts_above_end = |one: &[&[Cell]], other: &[&[Cell]]| {
            one[0][0].span.y < other[other.len() - 1][0].span.y + 0.5 * one[0][0].span.size
        };
        let are_beside =
            left.len() > 1 && right.len() > 1 && starts_above_end(&left, &right) && starts_above_end(&right, &left);
        are_beside.then_some(Self { halves, left, right })
    }

    fn are_prose(&self) -> bool {
        let is_prose = |side: &[&[Cell]]| {
            let is_running = |cells: &&&[Cell]| {
                let words = cells.iter().map(|cell| cell.span.text.split(' ').count()).sum::<usize>();
                words >= 5 * cells.len().min(2) && !cells.iter().any(|cell| is_value(&cell.span.text))
            };
            let running = side.iter().filter(is_running).count();
            running >= 4 && running * 10 >= side.len() * 6
        };
        let is_row = |(left, right): &&(&[Cell], &[Cell])| {
            !left.is_empty() && !right.is_empty() && left.iter().chain(*right).any(|cell| is_value(&cell.span.text))
        };
        is_prose(&self.left)
            && is_prose(&self.right)
            && self.halves.iter().filter(is_row).count() * 10 <= self.halves.len()
    }

    fn are_blocks(&self) -> bool {
        !self.may_be_pairs() && (self.are_drawn_apart() || self.are_out_of_level() || self.has_own_captions())
    }

    fn shared_lines(&self) -> usize {
        self.left.len() + self.right.len() - self.halves.len()
    }

    /// Short words on the left, each with something on the right: captions, perhaps with no colons.
    fn may_be_pairs(&self) -> bool {
        let is_short = |cells: &&[Cell]| matches!(cells, [Cell { span, .. }] if span.text.split(' ').count() <= 4 && !span.text.contains(char::is_numeric));
        (self.shared_lines() == self.left.len() || self.right.len() == self.left.len())
            && self.left.iter().all(is_short)
            && !self.has_own_captions()
    }

    /// Programs draw a table row by row, and a text box in one go.
    fn are_drawn_apart(&self) -> bool {
        let left = self.left.iter().flat_map(|cells| cells.iter()).map(|cell| (cell.order, false));
        let mut drawn: Vec<_> =
            left.chain(self.right.iter().flat_map(|cells| cells.iter()).map(|cell| (cell.order, true))).collect();
        drawn.sort_unstable();
        drawn.windows(2).filter(|pair| pair[0].1 != pair[1].1).count() == 1
    }

    /// Lines that pair off one for one may only have been set carelessly.
    fn are_out_of_level(&self) -> bool {
        let shorter = self.left.len().min(self.right.len());
        shorter >= 3 && self.shared_lines() * 2 < shorter && self.left.len() != self.right.len()
    }

    /// Most lines on the right are a caption and its value.
    fn has_own_captions(&self) -> bool {
        self.right.iter().filter(|cells| is_captionled(cells)).count() * 2 > self.right.len()
    }
}

fn is_captionled(cells: &[Cell]) -> bool {
    cells[0].span.text.contains(": ") || (cells.len() == 2 && cells[0].span.text.ends_with(':'))
}

/// Whether what stands on one side of the gutter needs the other side.
fn are_bound(left: &[Cell], right: &[Cell]) -> bool {
    let Some(next) = right.first().map(|cell| cell.span.text.as_str()) else { return false };
    let values = |cells: &[Cell]| cells.iter().filter(|cell| is_value(&cell.span.text)).count();
    let is_open_caption =
        left.last().is_some_and(|cell| cell.span.text.ends_with(':')) && !next.ends_with(':') && !is_captionled(right);
    let is_table_row = values(right) > 1
        || (!left.is_empty() && left.len() + right.len() > 4)
        || (!left.is_empty() && values(left) == left.len() && values(right) > 0);
    is_value(next) || next.starts_with(':') || !next.contains(char::is_alphanumeric) || is_open_caption || is_table_row
}
