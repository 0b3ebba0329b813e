//! From a picture's coordinates to those of the flat page, whose rows are level and whose columns are upright.
//!
//! The paper's edges are often out of the picture, so only the text is used. In a photo, its lines fan out from one
//! vanishing point, and its margins from another.

use kurbo::{Affine, Point, Vec2};

use crate::line::Line;

pub(crate) struct Level {
    /// Turns the page upright, with the middle of its text at the origin.
    turn: Affine,
    /// Where that middle lies on the flat page.
    middle: Vec2,
    /// The slope of the lines in the middle, and how it grows downwards.
    slope: f64,
    fan: f64,
    /// The same for the margins: their lean, and how fast they part downwards.
    lean: f64,
    spread: f64,
}

impl Level {
    /// `along` is the way that the page is read. `size` is the picture's.
    pub fn new(lines: &[Line], along: Vec2, size: Vec2) -> Self {
        let lines: Vec<&Line> = lines.iter().filter(|line| line.along.dot(along) > 0.9).collect();
        let sum = lines.iter().fold(Vec2::ZERO, |sum, line| sum + line.centre.to_vec2());
        let centre = sum / lines.len().max(1) as f64;
        let rotation = Affine::rotate(-along.atan2());
        // A page that was level already keeps its coordinates.
        let corner = rotation.transform_rect_bbox(size.to_size().to_rect()).origin();
        let middle = if along.x > 0.95 { centre } else { rotation * centre.to_point() - corner };
        let turn = rotation * Affine::translate(-centre);
        let upright: Vec<Line> = lines.iter().map(|line| line.transformed(turn)).collect();
        let (slope, fan) = slopes(&upright);
        let (lean, spread) = margins(&upright);
        Self { turn, middle, slope, fan, lean, spread }
    }

    pub fn flat(&self, point: Point) -> Point {
        let at = self.turn * point;
        let y = (at.y - self.slope * at.x) / (1.0 + self.fan * at.x).max(0.5);
        Point::new(column(at, self.lean, self.spread), y) + self.middle
    }
}

fn column(at: Point, lean: f64, spread: f64) -> f64 {
    (at.x - lean * at.y) / (1.0 + spread * at.y).max(0.5)
}

/// A row's slope as a linear function of its height on the page: that in the middle, and how it grows.
fn slopes(lines: &[Line]) -> (f64, f64) {
    /// Round by round, a line that is further off the fit than this slope counts half, as a stamp should.
    const OUTLIERS: [f64; 5] = [0.1, 0.04, 0.02, 0.01, 0.01];
    let long: Vec<Line> = lines.iter().filter(|line| line.is_long()).copied().collect();
    let mut fit = fitted(&long, (0.0, 0.0), 1.0);
    for outlier in OUTLIERS {
        // A row runs on from a caption to its amount, which tells its slope better than either does alone.
        let links = lines.iter().filter_map(|line| link(line, lines, fit));
        fit = fitted(&long.iter().copied().chain(links).collect::<Vec<_>>(), fit, outlier);
    }
    fit
}

/// The line from the middle of `line` to that of the next one in its row, if the fit so far leaves no doubt of that.
fn link(line: &Line, lines: &[Line], (slope, fan): (f64, f64)) -> Option<Line> {
    const SAME_ROW: f64 = 0.3;
    let row = |at: Point| (at.y - slope * at.x) / (1.0 + fan * at.x);
    let is_next = |other: &&Line| {
        other.centre.x - line.centre.x > line.length.midpoint(other.length)
            && (row(other.centre) - row(line.centre)).abs() < SAME_ROW * line.height.min(other.height)
    };
    let next = lines.iter().filter(is_next).min_by(|one, other| one.centre.x.total_cmp(&other.centre.x))?;
    let way = next.centre - line.centre;
    // Its ends are known less well than a line's own course, so it counts as a shorter one.
    Some(Line::straight(line.centre.midpoint(next.centre), way.normalize(), way.hypot() / 2.0, line.height))
}

/// One round of iteratively reweighted least squares.
fn fitted(lines: &[Line], (slope, fan): (f64, f64), outlier: f64) -> (f64, f64) {
    let (mut total, mut by_y, mut by_y2, mut by_slope, mut by_both) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for line in lines {
        let own = line.along.y / line.along.x;
        let y = line.centre.y - own * line.centre.x;
        let weight = (line.length / line.height).powi(2) / (1.0 + ((own - slope - fan * y) / outlier).powi(2));
        total += weight;
        by_y += weight * y;
        // Lines that stand close together tell nothing of a fan.
        by_y2 += weight * (y * y + line.height * line.height);
        by_slope += weight * own;
        by_both += weight * y * own;
    }
    if total == 0.0 {
        return (slope, fan);
    }
    let fan = (total * by_both - by_y * by_slope) / (total * by_y2 - by_y * by_y);
    ((by_slope - fan * by_y) / total, fan)
}

/// The lean and the spread under which the most lines start, or end, under each other.
fn margins(lines: &[Line]) -> (f64, f64) {
    const STEPS: i32 = 25;
    /// A camera that is tilted by 30 degrees gives about this much of each.
    const MOST: f64 = 0.25;
    /// A correction must align this many times more, or it is chance.
    const GAIN: f64 = 1.3;
    const FEWEST_LINES: usize = 6;
    let (Some(height), true) = (crate::median(lines.iter().map(|line| line.height)), lines.len() >= FEWEST_LINES)
    else {
        return (0.0, 0.0);
    };
    let reach = lines.iter().map(|line| line.centre.y.abs()).fold(height, f64::max);
    let ends = [-0.5, 0.5].map(|end| lines.iter().map(|line| line.point(end * line.length, 0.0)).collect::<Vec<_>>());
    let alignment = |(lean, spread): (f64, f64)| {
        let mut pairs = 0;
        for points in &ends {
            let mut columns: Vec<f64> = points.iter().map(|&at| column(at, lean, spread)).collect();
            columns.sort_by(f64::total_cmp);
            let near =
                |(index, own): (usize, &f64)| columns[index..].partition_point(|other| other - own < 0.3 * height);
            pairs += columns.iter().enumerate().map(near).sum::<usize>();
        }
        pairs
    };
    let steps = || (-STEPS..=STEPS).map(|step| MOST * f64::from(step) / f64::from(STEPS));
    let all = steps().flat_map(|lean| steps().map(move |spread| (lean, spread / reach)));
    let best = all.max_by_key(|&own| alignment(own)).unwrap_or_default();
    if alignment(best) as f64 > GAIN * alignment((0.0, 0.0)) as f64 { best } else { (0.0, 0.0) }
}
