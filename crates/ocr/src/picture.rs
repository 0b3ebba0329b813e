//! A picture in shades of grey, and views of it at any angle and scale.

use std::borrow::Cow;

use kurbo::{Point, Rect};

/// Rows of pixels from the top, with 0 for black.
#[derive(Clone, Debug)]
pub struct Picture {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl Picture {
    /// `None` if it is empty, or the pixels are not `width` times `height`.
    pub fn new(width: usize, height: usize, pixels: Vec<u8>) -> Option<Self> {
        (!pixels.is_empty() && width.checked_mul(height) == Some(pixels.len())).then_some(Self {
            width,
            height,
            pixels,
        })
    }

    /// From pixels of one to four bytes: grey or red, green and blue, and then any alpha, which lets white through.
    pub fn from_channels(width: usize, height: usize, bytes: &[u8]) -> Option<Self> {
        // ITU-R BT.601, in 256ths.
        let grey =
            |pixel: &[u8]| (77 * u32::from(pixel[0]) + 150 * u32::from(pixel[1]) + 29 * u32::from(pixel[2])) >> 8;
        let on_white = |shade: u32, alpha: u8| (255 - (255 - shade) * u32::from(alpha) / 255) as u8;
        let pixels = match bytes.len().checked_div(width.checked_mul(height)?)? {
            1 => bytes.to_vec(),
            2 => bytes.chunks_exact(2).map(|pixel| on_white(pixel[0].into(), pixel[1])).collect(),
            3 => bytes.chunks_exact(3).map(|pixel| grey(pixel) as u8).collect(),
            4 => bytes.chunks_exact(4).map(|pixel| on_white(grey(pixel), pixel[3])).collect(),
            _ => return None,
        };
        Self::new(width, height, pixels)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    pub fn bounds(&self) -> Rect {
        Rect::new(0.0, 0.0, self.width as f64, self.height as f64)
    }

    /// White, but for these areas.
    pub fn only(&self, areas: &[Rect]) -> Self {
        let mut pixels = vec![u8::MAX; self.pixels.len()];
        for row in areas.iter().flat_map(|area| self.rows_in(*area)) {
            pixels[row.clone()].copy_from_slice(&self.pixels[row]);
        }
        Self { pixels, ..*self }
    }

    /// Paints `area` in its own lightest shade.
    pub(crate) fn erase(&mut self, area: Rect) {
        let paper = self.rows_in(area).flat_map(|row| &self.pixels[row]).copied().max().unwrap_or(u8::MAX);
        for row in self.rows_in(area) {
            self.pixels[row].fill(paper);
        }
    }

    /// The indices of the pixels in `area`, row by row.
    pub(crate) fn rows_in(&self, area: Rect) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let (area, width) = (area.expand(), self.width);
        let [left, right] = [area.x0, area.x1].map(|x| (x as usize).min(self.width));
        let [top, bottom] = [area.y0, area.y1].map(|y| (y as usize).min(self.height));
        (top..bottom).map(move |y| y * width + left..y * width + right.max(left))
    }

    /// The shade that this share of the pixels is darker than.
    pub(crate) fn quantile(&self, share: f64) -> u8 {
        let mut counts = [0_usize; 256];
        self.pixels.iter().for_each(|&shade| counts[usize::from(shade)] += 1);
        let mut darker = 0;
        let reached = counts.iter().position(|count| {
            darker += count;
            darker as f64 > share * self.pixels.len() as f64
        });
        reached.map_or(u8::MAX, |shade| shade as u8)
    }

    fn halved(&self) -> Self {
        let (width, height) = (self.width / 2, self.height / 2);
        let mut pixels = Vec::with_capacity(width * height);
        for rows in self.pixels.chunks_exact(2 * self.width) {
            let (upper, lower) = rows.split_at(self.width);
            let mean = |(a, b): (&[u8], &[u8])| ([a[0], a[1], b[0], b[1]].map(u16::from).iter().sum::<u16>() / 4) as u8;
            pixels.extend(upper.chunks_exact(2).zip(lower.chunks_exact(2)).map(mean));
        }
        Self { width, height, pixels }
    }

    /// Bilinear. `None` outside the picture.
    fn shade_at(&self, x: f32, y: f32) -> Option<f32> {
        if !(x >= 0.0 && y >= 0.0 && x <= self.width as f32 && y <= self.height as f32) {
            return None;
        }
        let (x, y) = ((x - 0.5).max(0.0), (y - 0.5).max(0.0));
        let (left, top) = ((x as usize).min(self.width - 1), (y as usize).min(self.height - 1));
        let (right, bottom) = ((left + 1).min(self.width - 1), (top + 1).min(self.height - 1));
        let across = |row: usize| {
            let [one, other] = [left, right].map(|column| f32::from(self.pixels[row * self.width + column]));
            one + (other - one) * (x - left as f32)
        };
        Some(across(top) + (across(bottom) - across(top)) * (y - top as f32))
    }
}

/// A picture with its halves, quarters and so on, so that a small view of it loses no thin stroke.
pub(crate) struct Pyramid<'a> {
    levels: Vec<Cow<'a, Picture>>,
    /// What a view shows beyond the picture's edge.
    paper: f32,
}

impl<'a> Pyramid<'a> {
    pub fn new(picture: &'a Picture) -> Self {
        const SMALLEST_SIDE: usize = 64;
        let mut levels = vec![Cow::Borrowed(picture)];
        while let Some(last) = levels.last().filter(|last| last.width.min(last.height) >= SMALLEST_SIDE) {
            levels.push(Cow::Owned(last.halved()));
        }
        let paper = levels[levels.len() - 1].quantile(0.5).into();
        Self { levels, paper }
    }

    pub fn picture(&self) -> &Picture {
        &self.levels[0]
    }

    /// The smallest level that is reduced by no more than `step`, and by how much it is.
    pub fn level(&self, step: f64) -> (&Picture, f64) {
        let index = (step.log2().max(0.0) as usize).min(self.levels.len() - 1);
        (&self.levels[index], f64::from(1_u32 << index))
    }

    /// A view whose point `p` shows `source(p)`. Its pixels lie about `step` of the picture's apart.
    pub fn view(&self, width: usize, height: usize, step: f64, source: impl Fn(Point) -> Point) -> Picture {
        let (level, reduction) = self.level(step);
        // Bilinear sampling alone would skip pixels.
        let offsets: &[(f64, f64)] = if step > 1.25 * reduction {
            &[(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)]
        } else {
            &[(0.5, 0.5)]
        };
        let mut pixels = Vec::with_capacity(width * height);
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x as f64, y as f64))) {
            let shade = |(right, down): &(f64, f64)| {
                let at = source(Point::new(x + right, y + down));
                level.shade_at((at.x / reduction) as f32, (at.y / reduction) as f32).unwrap_or(self.paper)
            };
            pixels.push((offsets.iter().map(shade).sum::<f32>() / offsets.len() as f32 + 0.5) as u8);
        }
        Picture { width, height, pixels }
    }
}
