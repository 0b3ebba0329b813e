//! Which of a page's glyphs a reader sees: not those that are painted over, struck out, white on white, or drawn twice.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hayro::kurbo::{Point, Rect};

use super::layout::Word;

/// One glyph as it was drawn.
pub(super) struct Drawn {
    pub glyph: Word,
    /// On the page.
    pub centre: Point,
    /// Which of the page's runs of glyphs it belongs to.
    pub run: usize,
    pub ink: Ink,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    Visible,
    White,
    /// As in the text that a scanner lays over its picture.
    None,
}

/// What a page draws besides text.
#[derive(Default)]
pub(super) struct Paint {
    /// Opaque rectangles, each with the number of glyphs that were drawn before it.
    pub covers: Vec<(Rect, usize)>,
    /// Whatever white text could stand out against.
    pub backdrops: Vec<Rect>,
    /// Thin level lines.
    pub rules: Vec<Rect>,
}

/// The indices of the glyphs at each height.
struct Rows(BTreeMap<i64, Vec<usize>>);

impl Rows {
    fn between(&self, heights: RangeInclusive<f64>) -> impl Iterator<Item = usize> {
        let (top, bottom) = (*heights.start() as i64, *heights.end() as i64);
        self.0.range(top..=bottom.max(top)).flat_map(|(_, glyphs)| glyphs.iter().copied())
    }
}

impl Paint {
    /// The glyphs that are seen, in drawing order, and whether any were struck out.
    pub fn seen(&self, drawn: Vec<Drawn>) -> (Vec<Word>, bool) {
        let mut rows = Rows(BTreeMap::new());
        drawn.iter().enumerate().for_each(|(index, own)| rows.0.entry(own.centre.y as i64).or_default().push(index));
        let within = |area: &Rect| {
            let (area, drawn) = (*area, &drawn);
            rows.between(area.y0..=area.y1).filter(move |&index| area.contains(drawn[index].centre))
        };
        let mut is_seen: Vec<bool> = drawn.iter().map(|own| own.ink != Ink::White).collect();
        if is_seen.contains(&false) {
            self.backdrops.iter().flat_map(within).for_each(|index| is_seen[index] = true);
        }
        for (area, before) in &self.covers {
            let is_under =
                |index: &usize| index < before && drawn[*index].ink != Ink::None && hides(area, &drawn[*index]);
            within(area).filter(is_under).for_each(|index| is_seen[index] = false);
        }
        let struck: Vec<_> = self.rules.iter().flat_map(|rule| struck_by(rule, &drawn, &rows)).collect();
        let has_struck = struck.iter().any(|&index| is_seen[index]);
        struck.into_iter().for_each(|index| is_seen[index] = false);

        let mut kept: Vec<_> =
            drawn.into_iter().zip(is_seen).filter_map(|(own, is_seen)| is_seen.then_some(own)).collect();
        drop_second_drawings(&mut kept);
        (kept.into_iter().map(|own| own.glyph).collect(), has_struck)
    }
}

/// A rule that runs across a glyph does not.
fn hides(area: &Rect, drawn: &Drawn) -> bool {
    area.height() > 0.5 * drawn.glyph.size && area.width() > 0.5 * (drawn.glyph.right - drawn.glyph.left)
}

/// The glyphs that `rule` strikes out. It ends where they do, unlike a table's rule that is merely out of place.
fn struck_by(rule: &Rect, drawn: &[Drawn], rows: &Rows) -> Vec<usize> {
    const LARGEST_OFFSET: f64 = 8.0;
    let y = rule.center().y;
    let is_crossed = |index: &usize| {
        let Drawn { glyph, centre, ink, .. } = &drawn[*index];
        let is_thin = rule.height() < 0.2 * glyph.size;
        *ink == Ink::Visible
            && glyph.angle == 0
            && is_thin
            && (0.17..0.5).contains(&((glyph.y - y) / glyph.size))
            && (rule.x0..rule.x1).contains(&centre.x)
    };
    let crossed: Vec<usize> = rows.between(y - LARGEST_OFFSET..=y + LARGEST_OFFSET).filter(is_crossed).collect();
    let glyphs = || crossed.iter().map(|&index| &drawn[index].glyph).filter(|glyph| !glyph.text.trim().is_empty());
    let starts_with_it = glyphs().any(|glyph| glyph.left - rule.x0 < glyph.size);
    let ends_with_it = glyphs().any(|glyph| rule.x1 - glyph.right < glyph.size);
    if glyphs().count() > 1 && starts_with_it && ends_with_it { crossed } else { Vec::new() }
}

/// Bold type is faked by filling and stroking a run, or by drawing it again a hair's breadth away.
fn drop_second_drawings(drawn: &mut Vec<Drawn>) {
    let mut starts: BTreeMap<(String, i64), Vec<Point>> = BTreeMap::new();
    let mut is_first = Vec::with_capacity(drawn.len());
    for run in drawn.chunk_by(|one, other| one.run == other.run) {
        let (start, reach) = (run[0].centre, 0.1 * run[0].glyph.size);
        let text: String = run.iter().map(|own| own.glyph.text.as_str()).collect();
        let near = (text.clone(), (start.y - reach) as i64)..=(text.clone(), (start.y + reach) as i64);
        let is_again = starts.range(near).flat_map(|(_, points)| points).any(|other| other.distance(start) < reach);
        if !is_again {
            starts.entry((text, start.y as i64)).or_default().push(start);
        }
        is_first.extend(std::iter::repeat_n(!is_again, run.len()));
    }
    let mut is_first = is_first.into_iter();
    drawn.retain(|_| is_first.next().unwrap_or(true));
}
