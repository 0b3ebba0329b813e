//! The ruling lines of a page, and the edges of its fills. Grids take their rows and columns from them.

use hayro::kurbo::{Affine, BezPath, Line, PathEl, Point, Rect};

/// In points. A thicker bar is a fill, and a line that is further off straight is no rule.
const THICKEST: f64 = 3.0;
const STRAIGHT: f64 = 0.5;
/// A page with more is a drawing.
const MAX_RULES: usize = 50_000;
/// Each fill is compared with each other.
const MAX_FILLS: usize = 1500;

#[derive(Default)]
pub(super) struct Rules {
    lines: Vec<Line>,
    fills: Vec<(Rect, [u8; 4])>,
}

impl Rules {
    pub fn stroke(&mut self, path: &BezPath, transform: Affine) {
        let (mut start, mut at) = (Point::ZERO, Point::ZERO);
        for element in path.elements() {
            let to = element.end_point().map_or(start, |end| transform * end);
            match element {
                PathEl::MoveTo(_) => start = to,
                PathEl::LineTo(_) | PathEl::ClosePath => self.add(Line::new(at, to)),
                _ => {}
            }
            at = to;
        }
    }

    /// A thin box is a rule, and a wider one has four edges.
    pub fn fill(&mut self, area: Rect, colour: [u8; 4]) {
        let centre = area.center();
        if area.height() < THICKEST.min(area.width()) {
            self.add(Line::new((area.x0, centre.y), (area.x1, centre.y)));
        } else if area.width() < THICKEST {
            self.add(Line::new((centre.x, area.y0), (centre.x, area.y1)));
        } else if self.fills.len() <= MAX_FILLS {
            self.fills.push((area, colour));
        }
    }

    fn add(&mut self, line: Line) {
        let bounds = Rect::from_points(line.p0, line.p1);
        if bounds.width().min(bounds.height()) < STRAIGHT && bounds.is_finite() && self.lines.len() <= MAX_RULES {
            self.lines.push(line);
        }
    }

    pub fn finish(mut self) -> Vec<Line> {
        if self.lines.len() > MAX_RULES {
            return Vec::new();
        }
        // Word fills each line of a cell by itself. An edge is seen only where the colour changes.
        let fills = if self.fills.len() <= MAX_FILLS { &self.fills[..] } else { &[] };
        for (area, colour) in fills {
            let (Rect { x0, y0, x1, y1 }, centre) = (*area, area.center());
            let edges = [
                (Line::new((x0, y0), (x1, y0)), Point::new(centre.x, y0 - 1.0)),
                (Line::new((x0, y1), (x1, y1)), Point::new(centre.x, y1 + 1.0)),
                (Line::new((x0, y0), (x0, y1)), Point::new(x0 - 1.0, centre.y)),
                (Line::new((x1, y0), (x1, y1)), Point::new(x1 + 1.0, centre.y)),
            ];
            let is_seen =
                |outside: Point| !self.fills.iter().any(|(other, own)| own == colour && other.contains(outside));
            self.lines.extend(edges.into_iter().filter(|(_, outside)| is_seen(*outside)).map(|(edge, _)| edge));
        }
        self.lines
    }
}
