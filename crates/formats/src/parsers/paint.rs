//! Which of a page's glyphs a reader sees: those that leave ink, are not struck out, and are not drawn a second time.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use hayro::kurbo::{Point, Rect, Vec2};

use super::canvas::{Canvas, Effect};
use super::layout::{WORD_GAP, Word};

/// The least change of colour that is ink. Grey of 95% on white is less, and a pale watermark of 90% is more.
const LEAST_CONTRAST: f32 = 0.07;
/// Where a glyph is probed: along its width, and above its baseline in font sizes.
const PROBES: [(f64, f64); 5] = [(0.5, 0.3), (0.3, 0.12), (0.7, 0.12), (0.3, 0.52), (0.7, 0.52)];
/// A glyph or a line is seen if it leaves ink at so many of its probes.
const ENOUGH_PROBES: usize = 2;

/// One glyph as it was drawn.
pub(super) struct Drawn {
    pub glyph: Word,
    /// Its place among all that the page draws.
    pub step: usize,
    /// Which of the page's runs of glyphs it belongs to.
    pub run: usize,
    pub ink: Ink,
    /// The bounds of its outline on the page, if it may be a box.
    pub frame: Option<Rect>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    /// In this colour, unless it is a pattern.
    Filled(Option<[u8; 4]>),
    Stroked,
    /// Later paint was clipped to its shape.
    Stencil,
    /// It is not painted at all, or has no shape, or is too small to be read.
    None,
}

impl Drawn {
    fn point(&self, (share, rise): (f64, f64)) -> Point {
        let Word { left, right, y, size, angle, .. } = self.glyph;
        let along = if angle == 0 { Vec2::new(1.0, 0.0) } else { Vec2::from_angle(f64::from(angle).to_radians()) };
        (along * (left + share * (right - left)) + along.turn_90() * (y - rise * size)).to_point()
    }

    pub fn centre(&self) -> Point {
        self.point(PROBES[0])
    }

    pub fn is_space(&self) -> bool {
        self.glyph.text == " "
    }
}

/// A thin level line.
pub(super) struct Bar {
    pub area: Rect,
    pub step: usize,
}

/// A page's glyphs, each kind in drawing order.
pub(super) struct Sight {
    pub seen: Vec<Drawn>,
    /// Those that leave no ink, as the text that a scanner lays over its picture does.
    pub unseen: Vec<Drawn>,
    pub has_struck: bool,
}

/// `struck_areas` are those of comments. `draw` paints the page again, on a canvas.
pub(super) fn look<'a>(
    drawn: Vec<Drawn>,
    bars: &[Bar],
    struck_areas: &[Rect],
    page: Rect,
    draw: impl FnOnce(&mut Canvas<'a>),
) -> Sight {
    let rows = Rows::new(&drawn);
    let strikes = strikes(bars, &drawn, &rows, page);
    let mut probes = Vec::with_capacity(PROBES.len() * drawn.len());
    for own in drawn.iter().filter(|own| matches!(own.ink, Ink::Filled(_) | Ink::Stroked) && !own.is_space()) {
        probes.extend(PROBES.map(|probe| (own.step, own.point(probe))));
    }
    // A line that a heading's background interrupts is probed where it would strike.
    for (bar, crossed) in &strikes {
        let at =
            |share: usize| Point::new(drawn[crossed[(crossed.len() - 1) * share / 2]].centre().x, bar.area.center().y);
        probes.extend([0, 1, 2].map(|share| (bar.step, at(share))));
    }
    probes.sort_by_key(|(step, _)| *step);
    let has_probes = !probes.is_empty();
    let mut canvas = Canvas::of_steps(probes, effects(&drawn), page);
    if has_probes {
        draw(&mut canvas);
    }
    let leaves_ink = |step| canvas.changes_by(step).filter(|&change| change >= LEAST_CONTRAST).count() >= ENOUGH_PROBES;

    let mut is_struck = vec![false; drawn.len()];
    let by_bars =
        strikes.iter().filter(|(bar, _)| leaves_ink(bar.step)).flat_map(|(_, crossed)| crossed.iter().copied());
    let in_area = |area: &Rect| -> Vec<usize> {
        rows.between(area.y0..=area.y1).filter(|&index| area.contains(drawn[index].centre())).collect()
    };
    by_bars.chain(struck_areas.iter().flat_map(in_area)).for_each(|index| is_struck[index] = true);

    let mut is_seen: Vec<bool> = Vec::with_capacity(drawn.len());
    for word in drawn.chunk_by(is_same_word) {
        // A space has no ink, and goes with the glyph before it.
        if word[0].is_space() {
            is_seen.push(is_seen.last().copied().unwrap_or(false));
            continue;
        }
        let start = is_seen.len();
        is_seen.extend(word.iter().map(|own| own.ink == Ink::Stencil || leaves_ink(own.step)));
        // A reader can tell that a cell's edge has cut a word. Its stump, as `1,25` of `1,250.00`, would pass for whole.
        if is_seen[start..].contains(&true) {
            is_seen[start..]
                .iter_mut()
                .zip(word)
                .for_each(|(is_seen, own)| *is_seen = *is_seen || canvas.is_cut(own.step));
        }
    }

    let mut sight = Sight { seen: Vec::with_capacity(drawn.len()), unseen: Vec::new(), has_struck: false };
    for ((own, is_seen), is_struck) in drawn.into_iter().zip(is_seen).zip(is_struck) {
        match (is_seen, is_struck) {
            (true, false) => sight.seen.push(own),
            (true, true) => sight.has_struck = true,
            (false, false) => sight.unseen.push(own),
            (false, true) => {}
        }
    }
    drop_second_drawings(&mut sight.seen);
    sight
}

fn is_same_word(one: &Drawn, next: &Drawn) -> bool {
    let gap = (next.glyph.left - one.glyph.right) / one.glyph.size;
    one.run == next.run && !one.is_space() && !next.is_space() && gap.abs() < WORD_GAP
}

/// The glyphs that paint over others: solid blocks, and the same letter again in another colour.
fn effects(drawn: &[Drawn]) -> HashMap<usize, Effect> {
    let mut effects = HashMap::new();
    let mut filled = drawn.iter().filter(|own| matches!(own.ink, Ink::Filled(_)));
    let first = filled.clone().next().map(|own| own.ink);
    if filled.all(|own| Some(own.ink) == first && own.glyph.text != "█") {
        return effects;
    }
    let mut last_at = HashMap::with_capacity(drawn.len());
    for own in drawn.iter().filter(|own| matches!(own.ink, Ink::Filled(_))) {
        if own.glyph.text == "█" {
            effects.insert(own.step, Effect::Fills(own.glyph.area()));
        }
        let place = [own.glyph.left, own.glyph.y, own.glyph.size].map(|length| (4.0 * length).round() as i32);
        if let Some(earlier) = last_at.insert(place, own)
            && earlier.ink != own.ink
            && earlier.glyph.text == own.glyph.text
        {
            effects.insert(own.step, Effect::Overprints(earlier.step));
        }
    }
    effects
}

/// The indices of the glyphs at each height.
struct Rows(BTreeMap<i64, Vec<usize>>);

impl Rows {
    fn new(drawn: &[Drawn]) -> Self {
        let mut rows: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
        drawn.iter().enumerate().for_each(|(index, own)| rows.entry(own.centre().y as i64).or_default().push(index));
        Self(rows)
    }

    fn between(&self, heights: RangeInclusive<f64>) -> impl Iterator<Item = usize> {
        let (top, bottom) = (*heights.start() as i64, *heights.end() as i64);
        self.0.range(top..=bottom.max(top)).flat_map(|(_, glyphs)| glyphs.iter().copied())
    }
}

/// The bars that run through text to strike it out, each with its glyphs.
fn strikes<'b>(bars: &'b [Bar], drawn: &[Drawn], rows: &Rows, page: Rect) -> Vec<(&'b Bar, Vec<usize>)> {
    /// So many bars of one length through text are the ruling of a form that was printed out of place.
    const RULING: usize = 3;
    let length_of = |bar: &Bar| [bar.area.x0, bar.area.x1].map(|x| x.round() as i64);
    let crossings: Vec<_> = bars.iter().map(|bar| (bar, crossed_by(bar, drawn, rows))).collect();
    // How many bars of each length there are, and how many of those cross text.
    let mut counts: HashMap<[i64; 2], (usize, usize)> = HashMap::new();
    for (bar, crossed) in &crossings {
        let (all, crossing) = counts.entry(length_of(bar)).or_default();
        (*all, *crossing) = (*all + 1, *crossing + usize::from(!crossed.is_empty()));
    }
    let is_strike = |(bar, crossed): &(&Bar, Vec<usize>)| {
        let glyphs = || crossed.iter().map(|&index| &drawn[index]).filter(|own| !own.is_space());
        let fits_text = glyphs().any(|own| own.glyph.left - bar.area.x0 < own.glyph.size)
            && glyphs().any(|own| bar.area.x1 - own.glyph.right < own.glyph.size);
        // A short line that was there before the text is one to write on.
        let is_laid_over = glyphs().all(|own| own.step < bar.step) || bar.area.width() > 0.6 * page.width();
        let (all, crossing) = counts[&length_of(bar)];
        glyphs().count() > 1 && (fits_text || (is_laid_over && (crossing < RULING || 2 * crossing < all)))
    };
    crossings.into_iter().filter(is_strike).collect()
}

/// The glyphs through whose small letters `bar` runs.
fn crossed_by(bar: &Bar, drawn: &[Drawn], rows: &Rows) -> Vec<usize> {
    const LARGEST_OFFSET: f64 = 8.0;
    let y = bar.area.center().y;
    let is_crossed = |index: &usize| {
        let Drawn { glyph, ink, .. } = &drawn[*index];
        (0.17..0.5).contains(&((glyph.y - y) / glyph.size))
            && *ink != Ink::None
            && glyph.angle == 0
            && bar.area.height() < 0.2 * glyph.size
            && (bar.area.x0..bar.area.x1).contains(&glyph.left.midpoint(glyph.right))
    };
    rows.between(y - LARGEST_OFFSET..=y + LARGEST_OFFSET).filter(is_crossed).collect()
}

/// Bold type is faked by filling and stroking a run, or by drawing it again a hair's breadth away.
fn drop_second_drawings(drawn: &mut Vec<Drawn>) {
    let mut starts: BTreeMap<(String, i64), Vec<Point>> = BTreeMap::new();
    let mut is_first = Vec::with_capacity(drawn.len());
    for run in drawn.chunk_by(|one, other| one.run == other.run) {
        let (start, reach) = (run[0].centre(), 0.1 * run[0].glyph.size);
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
