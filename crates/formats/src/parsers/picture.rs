//! Readies a scan for Tesseract: turns it level, and takes the rules out of its tables.

use hayro::kurbo::{Affine, Point, Rect, Size};
use image::{GrayImage, Luma, imageops};

/// A pixel is ink if it is darker than its surroundings by this share, so that shadows do not count.
const CONTRAST: f32 = 0.75;
const MAX_SAMPLES: usize = 20_000;
/// In pixels, at about 300 dots an inch.
const SHORTEST_RULE: u16 = 50;
/// No letter's stem is this slender.
const RULE_SLENDERNESS: u16 = 16;

pub(super) struct Picture {
    pixels: GrayImage,
    /// From these pixels to those of the file.
    pub to_original: Affine,
}

impl Picture {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let decoded = image::load_from_memory(bytes).ok()?;
        let pixels = if decoded.color().has_alpha() {
            let shaded = decoded.into_luma_alpha8();
            let on_white = |[gray, alpha]: [u8; 2]| 255 - (u16::from(255 - gray) * u16::from(alpha) / 255) as u8;
            GrayImage::from_fn(shaded.width(), shaded.height(), |x, y| Luma([on_white(shaded[(x, y)].0)]))
        } else {
            decoded.into_luma8()
        };
        (!pixels.is_empty()).then_some(Self { pixels, to_original: Affine::IDENTITY })
    }

    pub fn size(&self) -> Size {
        Size::new(self.pixels.width().into(), self.pixels.height().into())
    }

    /// As a portable graymap.
    pub fn encode(&self) -> Vec<u8> {
        [format!("P5\n{} {}\n255\n", self.pixels.width(), self.pixels.height()).as_bytes(), &self.pixels].concat()
    }

    /// For each pixel, row by row.
    fn ink(&self) -> Vec<bool> {
        const BLOCK: u32 = 48;
        let (width, height) = self.pixels.dimensions();
        let paper = imageops::thumbnail(&self.pixels, width.div_ceil(BLOCK), height.div_ceil(BLOCK));
        let is_ink = |(x, y, pixel): (u32, u32, &Luma<u8>)| {
            f32::from(pixel.0[0])
                < CONTRAST * f32::from(paper[(x * paper.width() / width, y * paper.height() / height)].0[0])
        };
        self.pixels.enumerate_pixels().map(is_ink).collect()
    }

    /// How far the lines are from level or upright, in degrees: the angle at which the ink falls into the sharpest rows.
    pub fn skew(&self) -> f64 {
        let (ink, width) = (self.ink(), self.pixels.width() as usize);
        let share = MAX_SAMPLES as f32 / ink.iter().filter(|&&is_ink| is_ink).count().max(1) as f32;
        let mut random = fastrand::Rng::with_seed(0);
        let sampled = (0..ink.len()).filter(|&index| ink[index] && random.f32() < share);
        let points: Vec<_> = sampled.map(|index| Point::new((index % width) as f64, (index / width) as f64)).collect();
        let reach = self.size().to_vec2().hypot();
        let step = (reach / 800.0).max(2.0);
        let sharpness = |degrees: f64| {
            let ((sin, cos), mut rows) =
                (degrees.to_radians().sin_cos(), vec![0_i64; (2.0 * reach / step) as usize + 2]);
            points.iter().for_each(|point| rows[((point.y * cos - point.x * sin + reach) / step) as usize] += 1);
            rows.windows(2).map(|pair| (pair[1] - pair[0]).pow(2)).sum::<i64>()
        };
        let sharpest =
            |angles: &mut dyn Iterator<Item = f64>| angles.max_by_key(|&angle| sharpness(angle)).unwrap_or(0.0);
        let coarse = sharpest(&mut (-180..180).map(|half| f64::from(half) / 2.0));
        let fine = sharpest(&mut (-5..=5).map(|tenth| coarse + f64::from(tenth) / 10.0));
        if points.len() < 200 { 0.0 } else { fine - 90.0 * (fine / 90.0).round() }
    }

    /// Turned so that what ran at `degrees` runs level.
    pub fn turned(&self, degrees: f64) -> Self {
        let turn = Affine::rotate(degrees.to_radians());
        let bounds = turn.inverse().transform_rect_bbox(self.size().to_rect());
        let to_own = turn * Affine::translate(bounds.origin().to_vec2());
        let paper = self.paper();
        let pixel = |x: u32, y: u32| {
            let from = to_own * Point::new(f64::from(x) + 0.5, f64::from(y) + 0.5);
            imageops::interpolate_bilinear(&self.pixels, from.x as f32 - 0.5, from.y as f32 - 0.5).unwrap_or(paper)
        };
        let pixels = GrayImage::from_fn(bounds.width().round() as u32, bounds.height().round() as u32, pixel);
        Self { pixels, to_original: self.to_original * to_own }
    }

    /// The median shade.
    fn paper(&self) -> Luma<u8> {
        let mut shades: Vec<u8> = self.pixels.iter().copied().step_by(101).collect();
        shades.sort_unstable();
        Luma([shades[shades.len() / 2]])
    }

    /// Without the lines of a grid, which OCR takes for letters or for a picture. `None` if it has no grid.
    pub fn without_rules(&self) -> Option<Self> {
        let (ink, width, height) = (self.ink(), self.pixels.width() as usize, self.pixels.height() as usize);
        let across = run_lengths(&ink, (0..height).map(|y| (y * width..(y + 1) * width).step_by(1)));
        let down = run_lengths(&ink, (0..width).map(|x| (x..ink.len()).step_by(width)));
        let is_rule = |along: u16, thick: u16| along >= SHORTEST_RULE && along / RULE_SLENDERNESS >= thick;
        let level: Vec<_> = (0..ink.len()).filter(|&at| is_rule(across[at], down[at])).collect();
        let upright: Vec<_> = (0..ink.len()).filter(|&at| is_rule(down[at], across[at])).collect();
        let is_crossing = |at: &usize| across[*at].min(down[*at]) >= 2 * SHORTEST_RULE;
        if level.len() < width / 2
            || upright.len() < usize::from(4 * SHORTEST_RULE)
            || !(0..ink.len()).any(|at| is_crossing(&at))
        {
            return None;
        }
        let (mut pixels, paper) = (self.pixels.clone(), self.paper());
        for at in level.into_iter().chain(upright) {
            // With the blurred edge, and the dot that is left where two rules cross.
            let (x, y) = (at % width, at / width);
            for y in y.saturating_sub(2)..(y + 3).min(height) {
                (x.saturating_sub(2)..(x + 3).min(width)).for_each(|x| pixels[(x as u32, y as u32)] = paper);
            }
        }
        Some(Self { pixels, to_original: self.to_original })
    }

    pub fn in_original(&self, area: Rect) -> Rect {
        self.to_original.transform_rect_bbox(area)
    }
}

/// For each pixel of ink, the length of the run that it is part of along `lines`.
fn run_lengths(ink: &[bool], lines: impl Iterator<Item = impl Iterator<Item = usize>>) -> Vec<u16> {
    let mut lengths = vec![0; ink.len()];
    for line in lines {
        let line: Vec<usize> = line.collect();
        for run in line.chunk_by(|&one, &other| ink[one] == ink[other]).filter(|run| ink[run[0]]) {
            run.iter().for_each(|&at| lengths[at] = run.len().try_into().unwrap_or(u16::MAX));
        }
    }
    lengths
}
