//! Ink that the detector passes over or mistakes: a lone digit in a table, a column of such, and a minus that stands apart.

use kurbo::{Affine, Point, Rect, Vec2};

use crate::Ink;
use crate::line::Line;

/// A page with more has a picture or dirt on it.
const MAX_DIGITS: usize = 60;

#[derive(Default)]
pub(crate) struct Strays {
    /// Each may be a digit.
    pub digits: Vec<Line>,
    pub dashes: Vec<Line>,
}

/// The spots of `ink`, which is `reduction` times smaller than the picture, that stand alone in the row of a line.
pub(crate) fn find(ink: &Ink, reduction: f64, lines: &[Line], along: Vec2) -> Strays {
    let mut strays = Strays::default();
    for (bounds, blob) in &ink.spots {
        let centre = (bounds.center().to_vec2() * reduction).to_point();
        if blob.area() < 4.0 || lines.iter().any(|line| line.contains(centre)) {
            continue;
        }
        let in_row = lines
            .iter()
            .filter(|line| line.along.dot(along) > 0.9 && line.place_of(centre).1.abs() < 0.25 * line.height);
        let distance = |line: &Line| line.place_of(centre).0.abs() - line.length / 2.0;
        let Some(row) = in_row.min_by(|one, other| distance(one).total_cmp(&distance(other))) else { continue };
        let level = blob.bounds_under(Affine::rotate(-along.atan2()) * Affine::scale(reduction));
        let (width, height) = ((level.width() + reduction) / row.height, (level.height() + reduction) / row.height);

        // A piece of a dashed rule, or of a picture, has others beside it.
        let is_clear = |side: f64| {
            let steps = (0..24).flat_map(|step| [-0.1, 0.0, 0.1].map(|down| (0.08 + 0.025 * f64::from(step), down)));
            let mut points = steps.map(|(forward, down)| {
                centre + (along * side * (width / 2.0 + forward) + along.turn_90() * down) * row.height
            });
            let is_stray_ink = |at: Point| ink.is_at((at.to_vec2() / reduction).to_point()) && !row.contains(at);
            !points.any(is_stray_ink)
        };
        if !is_clear(-1.0) || !is_clear(1.0) {
            continue;
        }
        if (0.45..0.9).contains(&height) && (0.25 * height..height).contains(&width) {
            strays.digits.push(Line::straight(centre, along, (width + 0.3) * row.height, row.height));
        } else if (0.17..0.7).contains(&width) && height < 0.45 * width && distance(row) < 2.0 * row.height {
            strays.dashes.push(Line::straight(centre, along, width * row.height, row.height));
        }
    }
    if strays.digits.len() > MAX_DIGITS {
        return Strays::default();
    }
    strays
}

/// The rows of `line`, if it is a column of single characters, which the detector takes for one word that runs down the
/// page. `height` is that of the page's usual line.
pub(crate) fn unstacked(line: &Line, ink: &Ink, reduction: f64, along: Vec2, height: f64) -> Option<Vec<Line>> {
    let level = Affine::rotate(-along.atan2());
    let whole = line.transformed(level).bounds();
    if whole.height() < whole.width().max(1.15 * height) {
        return None;
    }
    let to_level = level * Affine::scale(reduction);
    let inside = ink.spots.iter().filter(|(bounds, _)| line.contains(Affine::scale(reduction) * bounds.center()));
    let mut spots: Vec<Rect> = inside.map(|(_, blob)| blob.bounds_under(to_level)).collect();
    spots.retain(|spot| spot.size().max_side() > 0.2 * height);
    spots.sort_by(|one, other| one.y0.total_cmp(&other.y0));
    let mut rows: Vec<Rect> = Vec::new();
    for spot in spots {
        // Faint print falls into pieces, and the letters of a word that is turned stand this close.
        match rows.last_mut().filter(|row| spot.y0 < row.y1 + 0.15 * height) {
            Some(row) => *row = row.union(spot),
            None => rows.push(spot),
        }
    }

    let is_stack = rows.len() > 1
        && rows.iter().all(|row| row.height() < 1.1 * height)
        && rows.windows(2).all(|pair| pair[1].center().y - pair[0].center().y > 0.65 * height);
    let as_line =
        |row: &Rect| Line::straight(level.inverse() * row.center(), along, row.width() + 0.3 * height, height);
    is_stack.then(|| rows.iter().map(as_line).collect())
}
