//! Colours, and how a PDF lays one over another (ISO 32000, 11.3).

use hayro::hayro_interpret::{BlendMode, ImageData};

/// Red, green, blue and alpha, from 0 to 1. The first three are multiplied by the alpha.
pub(super) type Colour = [f32; 4];

pub(super) const WHITE: Colour = [1.0; 4];
pub(super) const CLEAR: Colour = [0.0; 4];

pub(super) fn premultiplied([red, green, blue, alpha]: [f32; 4]) -> Colour {
    faded([red, green, blue, 1.0], alpha)
}

pub(super) fn faded([red, green, blue, alpha]: Colour, opacity: f32) -> Colour {
    [red * opacity, green * opacity, blue * opacity, alpha * opacity]
}

/// A picture's bytes, and how many of them make a pixel.
pub(super) fn channels_of(picture: &ImageData) -> (&[u8], usize) {
    match picture {
        ImageData::Rgb(own) => (&own.data, 3),
        ImageData::Luma(own) => (&own.data, 1),
    }
}

/// From one byte of grey, or three of colour.
pub(super) fn of_bytes(bytes: &[u8], alpha: f32) -> Colour {
    let channel = |index: usize| f32::from(bytes[index % bytes.len()]) / 255.0;
    premultiplied([channel(0), channel(1), channel(2), alpha])
}

pub(super) fn lightness([red, green, blue, _]: Colour) -> f32 {
    0.3 * red + 0.59 * green + 0.11 * blue
}

/// The largest difference of a channel.
pub(super) fn distance(one: Colour, other: Colour) -> f32 {
    (one[0] - other[0]).abs().max((one[1] - other[1]).abs()).max((one[2] - other[2]).abs())
}

pub(super) fn over(source: Colour, below: Colour, mode: BlendMode) -> Colour {
    let (alpha, alpha_below) = (source[3], below[3]);
    let mut result = faded(below, 1.0 - alpha);
    for (channel, own) in result.iter_mut().enumerate().take(3) {
        *own += if mode == BlendMode::Normal || alpha * alpha_below == 0.0 {
            source[channel]
        } else {
            let blended = blend(mode, source[channel] / alpha, below[channel] / alpha_below);
            (1.0 - alpha_below) * source[channel] + alpha * alpha_below * blended
        };
    }
    result[3] += alpha;
    result
}

fn blend(mode: BlendMode, source: f32, below: f32) -> f32 {
    let hard_light = |top: f32, under: f32| {
        if top <= 0.5 { 2.0 * top * under } else { 1.0 - 2.0 * (1.0 - top) * (1.0 - under) }
    };
    match mode {
        BlendMode::Multiply => source * below,
        BlendMode::Screen => source + below - source * below,
        BlendMode::Darken => source.min(below),
        BlendMode::Lighten => source.max(below),
        BlendMode::HardLight => hard_light(source, below),
        // Soft light is a milder overlay, and changes the same colours.
        BlendMode::Overlay | BlendMode::SoftLight => hard_light(below, source),
        BlendMode::ColorDodge => (below / (1.0 - source).max(f32::EPSILON)).min(1.0),
        BlendMode::ColorBurn => 1.0 - ((1.0 - below) / source.max(f32::EPSILON)).min(1.0),
        BlendMode::Difference => (source - below).abs(),
        BlendMode::Exclusion => source + below - 2.0 * source * below,
        // These keep the lightness of what is below, and lightness is what makes print legible.
        BlendMode::Hue | BlendMode::Saturation | BlendMode::Color => below,
        BlendMode::Normal | BlendMode::Luminosity => source,
    }
}
