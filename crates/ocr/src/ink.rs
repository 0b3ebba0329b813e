//! The spots of a picture that are darker than the paper around them.

use kurbo::{Point, Rect};

use crate::Picture;
use crate::blobs::{Blob, blobs};

/// A pixel is ink below this share of the paper's shade, so that a shadow is none.
const CONTRAST: f32 = 0.75;

/// Where a picture has ink.
pub struct Ink {
    /// Each spot, with its bounds.
    pub(crate) spots: Vec<(Rect, Blob)>,
    mask: Vec<bool>,
    picture: Picture,
}

impl Ink {
    /// `size` is that of the print, in pixels.
    pub fn of(picture: &Picture, size: f64) -> Self {
        let (width, paper) = (picture.width(), paper(picture, (1.25 * size) as usize));
        let is_ink = |(&shade, &paper): (&u8, &u8)| f32::from(shade) < CONTRAST * f32::from(paper);
        let mask: Vec<bool> = picture.pixels().iter().zip(&paper).map(is_ink).collect();
        let spots = blobs(&mask, width).into_iter().map(|blob| (blob.bounds(), blob)).collect();
        Self { spots, mask, picture: picture.clone() }
    }

    pub(crate) fn is_at(&self, point: Point) -> bool {
        self.picture.bounds().contains(point) && self.mask[point.y as usize * self.picture.width() + point.x as usize]
    }

    /// The share of `area` that is ink.
    pub fn share_of(&self, area: Rect) -> f64 {
        let inked = self.picture.rows_in(area).flat_map(|row| &self.mask[row]).filter(|&&is_ink| is_ink).count();
        inked as f64 / area.expand().area().max(1.0)
    }

    /// How many spots that could be letters of about this size lie outside `areas`, and how many there are in all.
    pub fn letters_outside(&self, areas: &[Rect], size: f64) -> (usize, usize) {
        let is_letter = |bounds: &&Rect| {
            (0.35 * size..2.0 * size).contains(&bounds.size().max_side()) && bounds.size().min_side() > 0.2 * size
        };
        let letters = || self.spots.iter().map(|(bounds, _)| bounds).filter(is_letter).map(Rect::center);
        (letters().filter(|&at| !areas.iter().any(|area| area.contains(at))).count(), letters().count())
    }
}

/// The picture without what is dark and narrower than `reach`: its morphological closing, which keeps a shadow's edge.
fn paper(picture: &Picture, reach: usize) -> Vec<u8> {
    let (width, mut shades) = (picture.width(), picture.pixels().to_vec());
    // Each step doubles the window.
    let steps = || (0..reach.clamp(8, 256).next_power_of_two().ilog2()).map(|power| 1_usize << power);
    let mut before = shades.clone();
    for is_dilating in [true, false] {
        for (shift, stretch) in steps().flat_map(|step| [(step, width), (step * width, usize::MAX)]) {
            before.copy_from_slice(&shades);
            for (own, before) in shades.chunks_mut(stretch).zip(before.chunks(stretch)) {
                // Erosion looks back as far as dilation looked ahead, so nothing moves.
                if is_dilating {
                    own.iter_mut()
                        .zip(before.get(shift..).unwrap_or_default())
                        .for_each(|(own, other)| *own = u8::max(*own, *other));
                } else {
                    own.get_mut(shift..)
                        .unwrap_or_default()
                        .iter_mut()
                        .zip(before)
                        .for_each(|(own, other)| *own = u8::min(*own, *other));
                }
            }
        }
    }
    shades
}
