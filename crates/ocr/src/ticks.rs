//! Tick boxes and radio buttons, told by their shape. One judge serves scans, drawn shapes and glyphs.

use std::f64::consts::TAU;

use kurbo::{Affine, Point, Rect, Vec2};

use crate::Ink;
use crate::blobs::Blob;

/// What stands in the text for a box.
pub const TICKED: &str = "[x]";
pub const EMPTY: &str = "[ ]";

/// How large a box may be, in font sizes of the print beside it.
const SIDES: std::ops::Range<f64> = 0.55..2.4;
/// How far its label may be, likewise.
const LABEL_REACH: f64 = 4.0;
/// The shares of a frame's inside from which it has a mark, and from which that is a blot rather than strokes.
const MARKED: f64 = 0.05;
const BLOTTED: f64 = 0.7;

/// A frame, and what is in it.
#[derive(Clone, Copy, Debug)]
pub struct TickBox {
    pub frame: Rect,
    is_round: bool,
    /// The share of its inside that is ink.
    filling: f64,
}

impl TickBox {
    /// The box whose outer edge is `frame`, if the ink there is a square or a ring.
    pub fn at(frame: Rect, is_ink: impl Fn(Point) -> bool) -> Option<Self> {
        if !is_squarish(frame) {
            return None;
        }
        let is_ink = |x: f64, y: f64| is_ink(Point::new(frame.x0 + x * frame.width(), frame.y0 + y * frame.height()));
        let depths = [0.0, 0.025, 0.05, 0.075, 0.1];
        // The corners may be rounded, and a scan may have lost a bit of a side.
        let has_side = |is_ink: &dyn Fn(f64, f64) -> bool| {
            let is_drawn = |step: &u8| depths.iter().any(|&depth| is_ink(0.12 + 0.076 * f64::from(*step), depth));
            (0..=10).filter(is_drawn).count() >= 10
        };
        let is_square = has_side(&is_ink)
            && has_side(&|along, depth| is_ink(along, 1.0 - depth))
            && has_side(&|along, depth| is_ink(depth, along))
            && has_side(&|along, depth| is_ink(1.0 - depth, along));
        let is_on_ring = |step: u8| {
            let out = Vec2::from_angle(TAU * f64::from(step) / 24.0);
            depths.iter().any(|depth| is_ink(0.5 + out.x * (0.5 - depth), 0.5 + out.y * (0.5 - depth)))
        };
        if !is_square && !(0..24).all(is_on_ring) {
            return None;
        }
        let inside = || (0..10).map(|step| 0.275 + 0.05 * f64::from(step));
        let inked = inside().flat_map(|y| inside().map(move |x| (x, y))).filter(|&(x, y)| is_ink(x, y)).count();
        Some(Self { frame, is_round: !is_square, filling: inked as f64 / 100.0 })
    }

    pub fn is_ticked(&self) -> bool {
        self.filling >= MARKED
    }

    pub fn text(&self) -> &'static str {
        if self.is_ticked() { TICKED } else { EMPTY }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.is_round == other.is_round && (0.85..1.18).contains(&(self.frame.height() / other.frame.height()))
    }
}

/// Whether print of this size, which stands in `area`, could be the label of a box in `frame`.
pub fn could_label(frame: Rect, area: Rect, size: f64) -> bool {
    let is_level = (area.center().y - frame.center().y).abs() < 0.6 * size.max(frame.height());
    // A form may set its boxes in a column, far to the right of their questions.
    is_level && SIDES.contains(&(frame.height() / size)) && area.x0 - frame.x1 < LABEL_REACH * size
}

pub fn is_squarish(frame: Rect) -> bool {
    (0.8..1.3).contains(&(frame.width() / frame.height()))
}

/// Leaves out what could as well be a bullet, an icon or the letter O: a blot with no empty box like it on the page,
/// and a ring with none like it in the other state.
pub fn keep_plain(boxes: &mut Vec<TickBox>) {
    let all = boxes.clone();
    boxes.retain(|own| {
        let has_opposite = all.iter().any(|other| own.is_like(other) && own.is_ticked() != other.is_ticked());
        has_opposite || (!own.is_round && own.filling < BLOTTED)
    });
}

/// The boxes of a scan whose print has this size and runs `along`, each with the bounds of all its ink. A box's frame
/// is level around its middle.
pub(crate) fn in_scan(ink: &Ink, size: f64, along: Vec2) -> Vec<(TickBox, Rect)> {
    // A tick by hand overshoots its frame.
    let may_be_box =
        |bounds: &Rect| bounds.size().min_side() > SIDES.start * size && bounds.size().max_side() < 4.0 * size;
    let found = ink.spots.iter().filter(|(bounds, _)| may_be_box(bounds)).filter_map(|(bounds, blob)| {
        let turn = Affine::rotate_about(along.atan2(), bounds.center());
        let is_ink = |point: Point| ink.is_at(turn * point);
        let (whole, straight) = frames(blob, turn.inverse(), size);
        let mut own = straight.into_iter().chain([whole]).find_map(|frame| TickBox::at(frame, is_ink))?;

        // A letter has its neighbours close by.
        let (frame, gap) = (own.frame, 0.2 * own.frame.width());
        let is_free =
            |x: f64| (1..10).all(|step| !is_ink(Point::new(x, frame.y0 + 0.1 * f64::from(step) * frame.height())));
        let beside = [0.6, 1.0].map(|share| [whole.x0 - share * gap - 1.0, whole.x1 + share * gap + 1.0]);
        own.frame = Rect::from_center_size(turn * frame.center(), frame.size());
        (whole.width() > 1.15 * frame.width() || beside.into_iter().flatten().all(is_free)).then_some((own, *bounds))
    });
    found.collect()
}

/// Once `blob` is level: its bounds, and those of its outermost long straight strokes.
fn frames(blob: &Blob, level: Affine, size: f64) -> (Rect, Option<Rect>) {
    let points: Vec<Point> = blob.points().map(|at| level * at).collect();
    let whole = blob.bounds_under(level);
    let strokes = |start: f64, extent: f64, of: fn(&Point) -> f64| {
        let mut counts = vec![0.0; extent as usize + 2];
        points.iter().for_each(|at| counts[(of(at) - start) as usize] += 1.0);
        let least = counts.iter().fold(SIDES.start * size, |least, count| least.max(0.6 * count));
        let (first, last) =
            (counts.iter().position(|&own| own >= least)?, counts.iter().rposition(|&own| own >= least)?);
        Some((start + first as f64, start + last as f64 + 0.5))
    };
    let straight = strokes(whole.x0, whole.width(), |at| at.x).zip(strokes(whole.y0, whole.height(), |at| at.y));
    (whole, straight.map(|((left, right), (top, bottom))| Rect::new(left, top, right, bottom)))
}
