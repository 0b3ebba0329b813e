//! Gives each heading on a page to the columns under it.

use std::ops::Range;

use super::Content;
use super::columns::{nearest, under};
use super::sheet::{Chunk, Sheet, middle, overlap, union};
use crate::Layout;

/// A rule that underlines a heading lies within this many heights of its middle.
const UNDERLINE: f32 = 1.3;

pub(super) struct Headed {
    /// That of its cells, or of its heading if it has no cells.
    pub span: Range<f32>,
    /// With the headings that are its own.
    reach: Range<f32>,
    content: Content,
    /// From the bottom.
    pub tiers: Vec<Option<Range<usize>>>,
}

impl Headed {
    pub fn new(span: Range<f32>, content: Content) -> Self {
        Self { reach: span.clone(), span, content, tiers: Vec::new() }
    }

    fn is_headed(&self) -> bool {
        self.tiers.iter().any(Option::is_some)
    }
}

/// Adds one line of the header, above those that `columns` have. A heading over no cells gets a column of its own.
pub(super) fn add_tier(columns: &mut Vec<Headed>, chunks: &[Chunk], sheet: &Sheet, layout: &Layout<'_>) {
    let is_lowest = columns.iter().all(|column| !column.is_headed());
    columns.iter_mut().for_each(|column| column.tiers.push(None));
    let mut free = Vec::new();
    for chunk in chunks {
        let frame = frame(chunk, chunks, columns, sheet);
        let own: Vec<_> = match &frame {
            Some(frame) => (0..columns.len()).filter(|&index| frame.contains(&middle(&columns[index].span))).collect(),
            None => overlapped(chunk, columns),
        };
        match own[..] {
            [] => free.push((chunk, frame.is_some())),
            [only] => give(chunk, &mut columns[only], layout, true),
            _ => {
                // With no heading under it, it is several that stand close together.
                let spans: Vec<_> = own.iter().map(|&index| columns[index].span.clone()).collect();
                let parts =
                    chunk.split(layout, |before, after| nearest(&before.span, &spans) != nearest(&after.span, &spans));
                let are_several = parts.len() == own.len() && own.iter().all(|&index| !columns[index].is_headed());
                for (place, &index) in own.iter().enumerate() {
                    give(if are_several { &parts[place] } else { chunk }, &mut columns[index], layout, are_several);
                }
            }
        }
    }

    for (chunk, is_framed) in free {
        let next = columns.partition_point(|column| middle(&column.span) < middle(&chunk.span));
        let is_open = |index: &usize| !is_framed && columns.get(*index).is_some_and(|column| !column.is_headed());
        let (left, right) = (next.checked_sub(1).filter(is_open), Some(next).filter(is_open));
        // Figures are set flush right, and words flush left, so a heading that clears them stands on their other side.
        let figures = right.filter(|&right| columns[right].content == Content::Number);
        let words = left.filter(|&left| columns[left].content != Content::Number);
        let is_above = |column: &Headed| column.is_headed() && column.tiers.last() == Some(&None);
        if let Some(index) = words.or(figures).or(left).or(right) {
            give(chunk, &mut columns[index], layout, true);
        } else if !is_lowest && next > 0 && columns.get(next - 1..=next).is_some_and(|both| both.iter().all(is_above)) {
            columns[next - 1..=next].iter_mut().for_each(|column| give(chunk, column, layout, false));
        } else if is_lowest || is_framed {
            let mut column = Headed::new(chunk.span.clone(), Content::Blank);
            column.tiers = vec![None; columns[0].tiers.len()];
            give(chunk, &mut column, layout, true);
            columns.insert(next, column);
        }
    }
}

/// The columns that `chunk` stands over. A slight overlap does not count beside a large one.
fn overlapped(chunk: &Chunk, columns: &[Headed]) -> Vec<usize> {
    let share = |column: &Headed| {
        let narrower = (column.reach.end - column.reach.start).min(chunk.span.end - chunk.span.start);
        overlap(&chunk.span, &column.reach) / narrower.max(f32::EPSILON)
    };
    let largest = columns.iter().map(share).fold(0.0, f32::max);
    (0..columns.len()).filter(|&index| share(&columns[index]) > largest / 4.0).collect()
}

fn give(chunk: &Chunk, column: &mut Headed, layout: &Layout<'_>, is_its_own: bool) {
    let own = chunk.range();
    if let Some(tier) = column.tiers.last_mut() {
        // Two chunks over one column are one heading with a wide space, if nothing else stands between them.
        let is_next =
            |before: &Range<usize>| layout.text.get(before.end..own.start).is_some_and(|gap| gap.trim().is_empty());
        *tier = match tier.take() {
            Some(before) if is_next(&before) => Some(before.start..own.end),
            before => before.or(Some(own)),
        };
    }
    if is_its_own {
        column.reach = union(&column.reach, &chunk.span);
    }
}

/// The width that rules give to a heading: those on both sides of it, or the one that underlines it alone.
fn frame(chunk: &Chunk, tier: &[Chunk], columns: &[Headed], sheet: &Sheet) -> Option<Range<f32>> {
    let holds_it_alone =
        |span: &Range<f32>| tier.iter().filter(|other| span.contains(&middle(&other.span))).count() == 1;
    let spans: Vec<_> = columns.iter().map(|column| column.span.clone()).collect();
    let is_part = |span: &Range<f32>| holds_it_alone(span) && under(span, &spans).len() < columns.len();

    let centre = middle(&chunk.span);
    let crosses = |rule: &&super::sheet::Rule| rule.span.contains(&chunk.y);
    let left = sheet.upright_rules_in(&(f32::MIN..centre)).iter().rfind(crosses);
    let right = sheet.upright_rules_in(&(centre..f32::MAX)).iter().find(crosses);
    if let Some(between) = left.zip(right).map(|(left, right)| left.at..right.at).filter(is_part) {
        // Rules may part only groups of columns, of which this heading is not over all.
        let inside = columns.iter().filter(|column| between.contains(&middle(&column.span))).count();
        let is_centred = (middle(&between) - centre).abs() < 0.1 * (between.end - between.start);
        if inside < 2 || is_centred {
            return Some(between);
        }
    }
    let below = sheet.level_rules_in(&(chunk.y..chunk.y + UNDERLINE)).iter();
    let underline = below.map(|rule| rule.span.clone()).find(|span| span.contains(&centre) && is_part(span))?;
    (under(&underline, &spans).len() > 1).then_some(underline)
}
