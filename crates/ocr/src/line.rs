//! Where one line of text runs in a picture.

use kurbo::{Affine, Point, Rect, Vec2};

/// A band around a line's letters. It may slant, and bend as paper curls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    pub centre: Point,
    /// The way that it is read, as a unit vector.
    pub along: Vec2,
    pub length: f64,
    pub height: f64,
    /// Its middle lies this many times the square of the distance from `centre` below a straight one.
    pub bend: f64,
}

impl Line {
    pub fn straight(centre: Point, along: Vec2, length: f64, height: f64) -> Self {
        Self { centre, along, length, height, bend: 0.0 }
    }

    /// The point that is `forward` of the centre, and `down` from the line's middle.
    pub fn point(&self, forward: f64, down: f64) -> Point {
        self.centre + self.along * forward + self.along.turn_90() * (down + self.bend * forward * forward)
    }

    /// The inverse of [`point`](Self::point).
    pub fn place_of(&self, point: Point) -> (f64, f64) {
        let forward = self.along.dot(point - self.centre);
        (forward, self.along.cross(point - self.centre) - self.bend * forward * forward)
    }

    pub fn contains(&self, point: Point) -> bool {
        let (forward, down) = self.place_of(point);
        forward.abs() < self.length / 2.0 && down.abs() < self.height / 2.0
    }

    /// The upright box around a stretch of it, of this height.
    pub fn area(&self, from: f64, to: f64, height: f64) -> Rect {
        let side = |forward| Rect::from_points(self.point(forward, -height / 2.0), self.point(forward, height / 2.0));
        side(from).union(side(to))
    }

    pub fn bounds(&self) -> Rect {
        self.area(-self.length / 2.0, self.length / 2.0, self.height)
    }

    /// Whether it is long enough for its shape to tell its direction.
    pub fn is_long(&self) -> bool {
        self.length > 2.5 * self.height
    }

    /// The same band, read from its other end.
    pub fn reversed(self) -> Self {
        Self { along: -self.along, bend: -self.bend, ..self }
    }

    /// Under a transform that turns, moves and scales.
    pub fn transformed(self, by: Affine) -> Self {
        let centre = by * self.centre;
        let along = by * (self.centre + self.along) - centre;
        let scale = along.hypot();
        Self {
            centre,
            along: along / scale,
            length: self.length * scale,
            height: self.height * scale,
            bend: self.bend / scale,
        }
    }
}

/// The axis that most of the text runs along, pointing to the right rather than to the left.
pub(crate) fn main_axis(lines: &[Line]) -> Vec2 {
    // With doubled angles, opposite directions add up. The second mean leaves out lines that run across the first.
    let mean = |lines: &mut dyn Iterator<Item = &Line>| {
        let doubled = lines.map(|line| Vec2::from_angle(2.0 * line.along.atan2()) * line.length);
        Vec2::from_angle(doubled.fold(Vec2::ZERO, |sum, own| sum + own).atan2() / 2.0)
    };
    let long = || lines.iter().filter(|line| line.is_long());
    let rough = mean(&mut long());
    mean(&mut long().filter(|line| line.along.dot(rough).abs() > 0.9))
}
