//! One page of a PDF or a scan as a picture, in the coordinates that its words' boxes have.

use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_syntax::Pdf;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage};

use super::{Format, Job, ocr, program};
use crate::Unreadable;

/// In pixels: small print is legible when the page is enlarged.
const LONGER_SIDE: u32 = 2200;
const QUALITY: u8 = 85;

/// As a JPEG.
pub(super) fn page(format: Format, bytes: Vec<u8>, index: usize, job: &Job) -> Result<Vec<u8>, Unreadable> {
    let pixels = match format {
        Format::Pdf => of_pdf(bytes, index),
        Format::Heic => of_image(&program::heic_as_jpeg(&bytes, job)?, index, job),
        _ => of_image(&bytes, index, job),
    };
    let (pixels, mut jpeg) = (pixels.ok_or(Unreadable::invalid("the page cannot be drawn"))?, Vec::new());
    JpegEncoder::new_with_quality(&mut jpeg, QUALITY).encode_image(&pixels).map_err(Unreadable::invalid)?;
    Ok(jpeg)
}

fn of_pdf(bytes: Vec<u8>, index: usize) -> Option<RgbImage> {
    let pdf = Pdf::new(bytes).ok()?;
    let page = pdf.pages().get(index)?;
    let (width, height) = page.render_dimensions();
    let scale = LONGER_SIDE as f32 / width.max(height);
    let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let (cache, settings) = (RenderCache::new(), InterpreterSettings::default());
    let pixmap = hayro::render(page, &cache, &settings, &RenderSettings::default(), &size);
    let bytes = pixmap.data().iter().flat_map(|pixel| [pixel.r, pixel.g, pixel.b]).collect();
    RgbImage::from_raw(pixmap.width().into(), pixmap.height().into(), bytes)
}

fn of_image(bytes: &[u8], index: usize, job: &Job) -> Option<RgbImage> {
    let mut image = match ocr::tiff_directories(bytes, job.limits())?.get(index) {
        Some(directory) => image::load_from_memory(&ocr::tiff_page(bytes, directory)).ok()?,
        None => image::load_from_memory(bytes).ok()?,
    };
    if image.width().max(image.height()) > LONGER_SIDE {
        image = image.thumbnail(LONGER_SIDE, LONGER_SIDE);
    }
    let image = image.into_rgba8();
    let on_white = |shade: u8, alpha: u8| 255 - (u16::from(255 - shade) * u16::from(alpha) / 255) as u8;
    Some(RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0;
        Rgb([red, green, blue].map(|shade| on_white(shade, alpha)))
    }))
}
