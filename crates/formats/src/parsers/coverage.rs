//! Which of a set of points a path covers.
//!
//! The points are sorted by height, so each edge of a path meets only those beside it, as in a scanline renderer.

use std::ops::Index;

use hayro::hayro_interpret::FillRule;
use hayro::kurbo::{Affine, BezPath, Cap, Line, PathEl, Point, Rect, flatten};

/// How far a curve's chords may stray from it, in points.
const FLATNESS: f64 = 0.1;

pub(super) struct Points {
    all: Vec<Point>,
    /// Each with its index in `all`.
    by_height: Vec<(Point, usize)>,
}

impl Index<usize> for Points {
    type Output = Point;

    fn index(&self, index: usize) -> &Point {
        &self.all[index]
    }
}

impl Points {
    pub fn new(all: Vec<Point>) -> Self {
        let mut by_height: Vec<_> = all.iter().copied().zip(0..).filter(|(point, _)| point.is_finite()).collect();
        by_height.sort_unstable_by(|(one, _), (other, _)| one.y.total_cmp(&other.y));
        Self { all, by_height }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// From the top.
    pub fn within(&self, area: Rect) -> impl Iterator<Item = usize> {
        self.placed_within(area).map(|(_, index)| index)
    }

    fn placed_within(&self, area: Rect) -> impl Iterator<Item = (Point, usize)> {
        let rows = &self.by_height[between(&self.by_height, area.y0, area.y1)];
        rows.iter().copied().filter(move |(point, _)| area.x0 <= point.x && point.x < area.x1)
    }

    /// Those within `area` that the path's fill covers, by their winding numbers.
    pub fn filled(&self, path: &BezPath, transform: Affine, rule: FillRule, area: Rect) -> Vec<usize> {
        let near: Vec<_> = self.placed_within(area).collect();
        if near.is_empty() {
            return Vec::new();
        }
        let mut windings = vec![0_i32; near.len()];
        for Line { p0, p1 } in edges(path, transform, true) {
            for at in between(&near, p0.y.min(p1.y), p0.y.max(p1.y)) {
                let point = near[at].0;
                if p0.x + (point.y - p0.y) * (p1.x - p0.x) / (p1.y - p0.y) > point.x {
                    windings[at] += if p1.y > p0.y { 1 } else { -1 };
                }
            }
        }
        let is_inside = |winding: i32| if matches!(rule, FillRule::EvenOdd) { winding % 2 != 0 } else { winding != 0 };
        near.into_iter().zip(windings).filter(|(_, winding)| is_inside(*winding)).map(|((_, index), _)| index).collect()
    }

    /// Those within `area` that the path's stroke covers, some of them twice. Dashes count as solid.
    pub fn stroked(&self, path: &BezPath, transform: Affine, width: f64, cap: Option<Cap>, area: Rect) -> Vec<usize> {
        let near: Vec<_> = self.placed_within(area).collect();
        if near.is_empty() {
            return Vec::new();
        }
        let (edges, half) = (edges(path, transform, false), width / 2.0);
        // The reach beyond an edge's end also fills the joints of a longer path.
        let beyond = if cap == Some(Cap::Butt) && edges.len() == 1 { 0.0 } else { half };
        let mut covered = Vec::new();
        for Line { p0, p1 } in edges {
            let (along, length) = ((p1 - p0).normalize(), p0.distance(p1));
            let is_on = |at: Point| {
                along.cross(at - p0).abs() <= half && (-beyond..=length + beyond).contains(&along.dot(at - p0))
            };
            let rows = &near[between(&near, p0.y.min(p1.y) - width, p0.y.max(p1.y) + width)];
            covered.extend(rows.iter().filter(|(at, _)| is_on(*at)).map(|(_, index)| index));
        }
        covered
    }
}

/// Where those of `points`, which are sorted by height, lie that are from `top` down to just above `bottom`.
fn between(points: &[(Point, usize)], top: f64, bottom: f64) -> std::ops::Range<usize> {
    let start = points.partition_point(|(point, _)| point.y < top);
    start..start + points[start..].partition_point(|(point, _)| point.y < bottom)
}

/// A fill closes each of its subpaths.
fn edges(path: &BezPath, transform: Affine, is_fill: bool) -> Vec<Line> {
    let (mut edges, mut start, mut at) = (Vec::new(), Point::ZERO, Point::ZERO);
    flatten(path.iter().map(|element| transform * element), FLATNESS, |element| {
        let to = element.end_point().unwrap_or(start);
        if !matches!(element, PathEl::MoveTo(_)) {
            edges.push(Line::new(at, to));
        } else {
            edges.extend(is_fill.then(|| Line::new(at, start)));
            start = to;
        }
        at = to;
    });
    edges.extend(is_fill.then(|| Line::new(at, start)));
    edges
}

/// Whether `path` is one upright rectangle, closed or not.
pub(super) fn is_rectangle(path: &BezPath) -> bool {
    use PathEl::{ClosePath, LineTo, MoveTo};
    let &[MoveTo(a), LineTo(b), LineTo(c), LineTo(d), ref rest @ ..] = path.elements() else { return false };
    let is_near = |one: f64, other: f64| (one - other).abs() < 0.01;
    let turns = |b: Point, d: Point| is_near(b.x, c.x) && is_near(b.y, a.y) && is_near(d.x, a.x) && is_near(d.y, c.y);
    (turns(b, d) || turns(d, b)) && rest.iter().all(|element| *element == ClosePath || *element == LineTo(a))
}
