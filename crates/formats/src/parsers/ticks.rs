//! The tick boxes that a PDF page draws, as shapes, small pictures or symbols. Each is told by how it looks.

use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape};
use rightshape_ocr::ticks::{TickBox, is_squarish, keep_plain};

use super::canvas::Canvas;
use super::layout::Word;
use super::paint::{Drawn, Ink};

/// In points: the sides of a box, and the thickness of one of them.
const SIDES: std::ops::Range<f64> = 4.5..30.0;
const THICKEST_SIDE: f64 = 2.0;
/// A page with more of either is a chart or a map.
const MAX_SHAPES: usize = 4_000;
const MAX_BOXES: usize = 600;
/// A box is painted at so many points each way, with a margin of this share of its side.
const GRID: usize = 30;
const MARGIN: f64 = 0.25;
/// The least difference of lightness between a frame and the paper.
const FAINTEST_FRAME: f32 = 0.12;

/// The shapes of a page that may be boxes, or sides of one.
#[derive(Default)]
pub(super) struct Frames {
    squares: Vec<Rect>,
    level: Vec<Rect>,
    upright: Vec<Rect>,
}

impl Frames {
    /// `width` is that of the path's stroke on the page.
    pub fn note_path(&mut self, path: &BezPath, transform: Affine, width: f64) {
        for piece in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
            let area = transform.transform_rect_bbox(piece.bounding_box()).inflate(width / 2.0, width / 2.0);
            // One stroke of a cross has square bounds too.
            if piece.len() > 3 || area.size().min_side() < THICKEST_SIDE {
                self.note(area);
            }
        }
    }

    pub fn note(&mut self, area: Rect) {
        let list = if is_squarish(area) {
            &mut self.squares
        } else if area.height() < THICKEST_SIDE {
            &mut self.level
        } else if area.width() < THICKEST_SIDE {
            &mut self.upright
        } else {
            return;
        };
        if SIDES.contains(&area.size().max_side()) && list.len() < MAX_SHAPES {
            list.push(area);
        }
    }

    /// With those that are drawn side by side, the largest first.
    fn finish(self) -> Vec<Rect> {
        let mut squares = self.squares;
        for top in &self.level {
            let left = self.upright.iter().find(|left| left.origin().distance(top.origin()) < THICKEST_SIDE);
            squares.extend(left.map(|left| left.union(*top)).filter(|&own| is_squarish(own)));
        }
        squares.sort_by(|one, other| other.area().total_cmp(&one.area()));
        squares
    }
}

/// Puts `[x]` or `[ ]` among `glyphs` for each box, in place of the glyphs that draw it or its tick. `fields` are the
/// areas of a form's own fields. `draw` paints the page again.
pub(super) fn mark<'a>(glyphs: &mut Vec<Drawn>, frames: Frames, fields: &[Rect], draw: impl FnOnce(&mut Canvas<'a>)) {
    let mut candidates: Vec<Rect> = Vec::new();
    for frame in frames.finish().into_iter().chain(glyphs.iter().filter_map(|own| own.frame)) {
        if candidates.len() == MAX_BOXES {
            return;
        }
        // A box in a square cell is another shape, but the inner edge of its own frame is not.
        let is_known = |other: &Rect| other.contains(frame.center()) && frame.width() > 0.7 * other.width();
        let is_new = !candidates.iter().any(is_known) && !fields.iter().any(|field| field.contains(frame.center()));
        if is_new && !holds_text(frame, glyphs) && label_of(frame, glyphs).is_some() {
            candidates.push(frame);
        }
    }
    let Some(largest) = candidates.iter().map(Rect::width).reduce(f64::max) else { return };
    let points = candidates.iter().flat_map(|&frame| {
        let patch = patch_of(frame);
        let share = |index: usize| (index as f64 + 0.5) / GRID as f64;
        (0..GRID * GRID).map(move |at| {
            Point::new(patch.x0 + share(at % GRID) * patch.width(), patch.y0 + share(at / GRID) * patch.height())
        })
    });
    let mut canvas = Canvas::of_detail(points.collect(), (1.0 + 2.0 * MARGIN) * largest / GRID as f64);
    draw(&mut canvas);
    let lightness = canvas.lightness();
    let judged = candidates.iter().zip(lightness.chunks(GRID * GRID)).filter_map(|(&frame, patch)| judge(frame, patch));
    let mut boxes: Vec<TickBox> = Vec::new();
    for own in judged {
        // The dot of a radio button is no box of its own.
        if !boxes.iter().any(|outer| outer.frame.contains(own.frame.center())) {
            boxes.push(own);
        }
    }
    keep_plain(&mut boxes);

    for own in boxes {
        let is_inside = |glyph: &Drawn| own.frame.contains(glyph.centre());
        // A glyph that says what it is stays, unless a tick was drawn over it.
        if !own.is_ticked()
            && glyphs.iter().any(|glyph| glyph.frame == Some(own.frame) && glyph.glyph.text != "\u{fffd}")
        {
            continue;
        }
        glyphs.retain(|glyph| !is_inside(glyph));
        let Some(index) = label_of(own.frame, glyphs) else { continue };
        let label = &glyphs[index];
        let glyph = Word { text: own.text().into(), left: own.frame.x0, right: own.frame.x1, ..label.glyph.clone() };
        let (at, step, run) = (index + usize::from(label.glyph.left < glyph.left), label.step, label.run);
        glyphs.insert(at, Drawn { glyph, step, run, ink: Ink::Stroked, frame: None });
    }
}

fn patch_of(frame: Rect) -> Rect {
    frame.inflate(MARGIN * frame.width(), MARGIN * frame.height())
}

/// Whether a letter or a digit is written in it, as in a field of one box for each.
fn holds_text(frame: Rect, glyphs: &[Drawn]) -> bool {
    let is_text = |text: &str| text.starts_with(char::is_alphanumeric) && !["x", "X"].contains(&text);
    glyphs.iter().any(|own| frame.contains(own.centre()) && is_text(&own.glyph.text))
}

/// The index of the nearest letter that could belong to the box's label, preferring one on its right.
fn label_of(frame: Rect, glyphs: &[Drawn]) -> Option<usize> {
    let beside = glyphs.iter().enumerate().filter(|(_, own)| {
        own.glyph.angle == 0
            && rightshape_ocr::ticks::could_label(frame, own.glyph.area(), own.glyph.size)
            // Numbers on the left are a chart's axis.
            && own.glyph.text.starts_with(if own.glyph.left < frame.x0 { char::is_alphabetic } else { char::is_alphanumeric })
            && !frame.contains(own.centre())
    });
    let distance = |own: &Drawn| (own.glyph.left < frame.x0, (own.centre().x - frame.center().x).abs() as u32);
    beside.min_by_key(|(_, own)| distance(own)).map(|(index, _)| index)
}

/// `patch` has the lightness at each point of the grid.
fn judge(frame: Rect, patch: &[f32]) -> Option<TickBox> {
    let area = patch_of(frame);
    let mut rim: Vec<f32> = patch[..GRID].iter().chain(&patch[GRID * (GRID - 1)..]).copied().collect();
    rim.sort_by(f32::total_cmp);
    let paper = rim[rim.len() / 2];
    // On dark paper, the ink is light.
    let strength = |own: f32| if paper > 0.5 { paper - own } else { own - paper };
    let strongest = patch.iter().map(|&own| strength(own)).fold(FAINTEST_FRAME, f32::max);
    let inside = frame.inflate(-0.2 * frame.width(), -0.2 * frame.height());
    let is_ink = |at: Point| {
        let index = |share: f64| ((share * GRID as f64) as usize).min(GRID - 1);
        let own = patch[index((at.y - area.y0) / area.height()) * GRID + index((at.x - area.x0) / area.width())];
        // A tinted inside is no tick.
        strength(own) >= if inside.contains(at) { f32::max(strongest / 2.0, FAINTEST_FRAME) } else { FAINTEST_FRAME }
    };

    // The sides of a table's cell go on beyond its corners.
    let goes_on = |point: &dyn Fn(f64, f64) -> Point| {
        [0.1, 0.22].iter().all(|&out| [-0.02, 0.02, 0.06].iter().any(|&depth| is_ink(point(out, depth))))
    };
    let (width, height) = (frame.width(), frame.height());
    let mut continued = 0;
    for (x, right) in [(frame.x0, width), (frame.x1, -width)] {
        for (y, down) in [(frame.y0, height), (frame.y1, -height)] {
            continued += usize::from(goes_on(&|out, depth| Point::new(x - out * right, y + depth * down)));
            continued += usize::from(goes_on(&|out, depth| Point::new(x + depth * right, y - out * down)));
        }
    }
    if continued >= 2 { None } else { TickBox::at(frame, is_ink) }
}
