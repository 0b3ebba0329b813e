//! Finds the lines of a page, by Differentiable Binarization (Liao et al., arXiv:1911.08947).
//!
//! The network marks the core of each line. PaddleOCR runs it once, at a fixed size. Here a small first look tells
//! where the text is, how large it is and which way it runs, and a second one is cut, scaled and turned to fit.

use std::path::Path;

use kurbo::{Affine, Point, Rect, Vec2};

use crate::blobs::{Blob, blobs};
use crate::line::{Line, main_axis};
use crate::median;
use crate::network::{Error, Network};
use crate::picture::Pyramid;

/// These four are from the detector's `inference.yml`. ImageNet's means and deviations, in shades.
const CHANNELS: [(f32, f32); 3] = [(123.7, 58.4), (116.3, 57.1), (103.5, 57.4)];
const CORE: f32 = 0.2;
const LEAST_SCORE: f64 = 0.45;
const UNCLIP: f64 = 1.4;
/// The sides of the network's input are multiples of this.
const TILE: f64 = 32.0;

/// In pixels. The network's time and memory grow with them.
const FIRST_LOOK: f64 = 250_000.0;
const LARGEST_LOOK: f64 = 2_500_000.0;
/// How high a usual line should be for the network, in pixels. Lower ones run together, and lose their short words.
const LINE_HEIGHT: f64 = 17.0;
/// A second look must enlarge by this much to be worth its time.
const WORTH_A_LOOK: f64 = 1.3;
/// Enlarging further shows nothing new.
const LARGEST_SCALE: f64 = 2.0;
/// The largest look has no room for more that are legible, so a page with more is a pattern.
const MAX_LINES: usize = 8_000;

pub(crate) struct Detector(Network);

impl Detector {
    pub fn load(file: &Path) -> Result<Self, Error> {
        Network::load(file).map(Self)
    }

    /// The lines of a page. Which of a line's ends is its start is left open.
    pub fn lines(&self, page: &Pyramid) -> Result<Vec<Line>, Error> {
        let whole = page.picture().bounds();
        let fitting = |area: Rect, pixels: f64| (pixels / padded(area).area()).sqrt().min(LARGEST_SCALE);
        let mut scale = fitting(whole, FIRST_LOOK);
        let mut lines = self.look(page, Affine::IDENTITY, whole, scale)?;
        if !lines.iter().any(Line::is_long) && scale < 1.0 {
            // The print may be too small to be seen at first.
            scale = fitting(whole, LARGEST_LOOK).min(1.0);
            lines = self.look(page, Affine::IDENTITY, whole, scale)?;
        }
        let Some(height) = median(lines.iter().map(|line| line.height)) else { return Ok(lines) };

        // The network copes with a slight slant, and turning the picture would blur it.
        let axis = main_axis(&lines);
        let turn = if axis.y.abs() > 0.1 { Affine::rotate(axis.atan2()) } else { Affine::IDENTITY };
        let wanted = (LINE_HEIGHT / height).min(LARGEST_SCALE);
        if wanted < WORTH_A_LOOK * scale && turn == Affine::IDENTITY {
            return Ok(lines);
        }

        // The margin is wide, since the first look misses small print.
        let level = |line: &Line| line.transformed(turn.inverse()).bounds();
        let text = lines.iter().map(level).reduce(|one, other| one.union(other)).unwrap_or(whole);
        let all = turn.inverse().transform_rect_bbox(whole);
        let margin = 8.0 * height;
        let is_small = padded(all).area() * wanted * wanted < LARGEST_LOOK / 2.0;
        let area = if is_small { all } else { text.inflate(margin, margin).intersect(all) };
        self.look(page, turn, area, wanted.max(scale).min(fitting(area, LARGEST_LOOK)))
    }

    /// Runs the network on `area` of the turned page, at `scale`. The lines are in the picture's coordinates.
    fn look(&self, page: &Pyramid, turn: Affine, area: Rect, scale: f64) -> Result<Vec<Line>, Error> {
        let size = (area.size() * scale / TILE).ceil() * TILE;
        let (width, height) = (size.width.max(TILE) as usize, size.height.max(TILE) as usize);
        let corner = area.center().to_vec2() - size.to_vec2() / (2.0 * scale);
        let to_picture = turn * Affine::translate(corner) * Affine::scale(1.0 / scale);
        let view = page.view(width, height, 1.0 / scale, |point| to_picture * point);
        let (shape, map) = self.0.run::<4>(&view, CHANNELS)?;
        if shape != [1, 1, height, width] {
            return Err(self.0.error("it is no text detector"));
        }

        let score = |blob: &Blob| {
            blob.points().map(|at| f64::from(map[at.y as usize * width + at.x as usize])).sum::<f64>() / blob.area()
        };
        let mut cores = blobs(&map.iter().map(|&own| own > CORE).collect::<Vec<_>>(), width);
        cores.retain(|blob| blob.area() >= 8.0 && score(blob) >= LEAST_SCORE);
        cores.truncate(MAX_LINES);
        let mut lines: Vec<Line> = cores.iter().map(|blob| fit(blob, own_axis(blob))).collect();
        // A short word's shape says nothing of its direction, so it takes that of the nearest long line.
        let axis = main_axis(&lines);
        let long: Vec<Line> =
            lines.iter().filter(|own| own.is_long() && own.along.dot(axis).abs() > 0.9).copied().collect();
        for (line, blob) in lines.iter_mut().zip(&cores).filter(|(line, _)| !line.is_long()) {
            let distance = |other: &&Line| other.centre.distance_squared(line.centre) as u64;
            *line = fit(blob, long.iter().min_by_key(distance).map_or(axis, |nearest| nearest.along));
        }
        Ok(lines.into_iter().map(|line| line.transformed(to_picture)).collect())
    }
}

/// A sliver costs the network as much as a row of tiles.
fn padded(area: Rect) -> Rect {
    let least = area.size().max_side() / 100.0;
    area.with_size((area.width().max(least), area.height().max(least)))
}

fn centroid(blob: &Blob) -> Point {
    (blob.points().fold(Vec2::ZERO, |sum, at| sum + at.to_vec2()) / blob.area()).to_point()
}

/// The principal axis of its pixels.
fn own_axis(blob: &Blob) -> Vec2 {
    let centre = centroid(blob);
    let doubled =
        blob.points().map(|at| at - centre).map(|own| Vec2::new(own.x * own.x - own.y * own.y, 2.0 * own.x * own.y));
    Vec2::from_angle(doubled.fold(Vec2::ZERO, |sum, own| sum + own).atan2() / 2.0)
}

/// The line whose core is `blob`.
fn fit(blob: &Blob, along: Vec2) -> Line {
    let rough = Line::straight(centroid(blob), along, 0.0, 0.0);
    let (first, last) = blob
        .points()
        .map(|at| rough.place_of(at).0)
        .fold((0.0, 0.0), |(first, last), forward| (forward.min(first), forward.max(last)));
    let (length, mut line) = (last - first + 1.0, Line { centre: rough.point(first.midpoint(last), 0.0), ..rough });
    let mean = |line: Line, of: &dyn Fn(f64, f64) -> f64| {
        blob.points().map(|at| line.place_of(at)).map(|(forward, down)| of(forward, down)).sum::<f64>() / blob.area()
    };

    // A parabola by least squares, where the line is long enough to curl.
    if length * length > 15.0 * blob.area() {
        let square = mean(line, &|forward, _| forward * forward);
        let spread = mean(line, &|forward, _| (forward * forward - square).powi(2));
        let bend = mean(line, &|forward, down| (forward * forward - square) * down) / spread;
        line = Line { centre: line.point(0.0, -bend * square), bend, ..line };
    }
    // That of an even band with the same variance.
    let thickness = (12.0 * mean(line, &|_, down| down * down) + 1.0).sqrt();
    // The network was taught to shrink each line by about this much.
    let shrunk = UNCLIP * length * thickness / (2.0 * (length + thickness));
    Line { length: length + 2.0 * shrunk, height: thickness + 2.0 * shrunk, ..line }
}
