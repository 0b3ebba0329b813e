//! Weights of the K formats, with their blocks' factors folded into them.
//!
//! As a group of 256 columns is unpacked, each weight is rounded to a byte on one scale for the whole group. A product
//! then sums 64 dot products before it scales them, and not 8. docs/accuracy.md has what that rounding costs.
//!
//! A strip keeps the layout of [`format`](super::format). In Q4_K and Q5_K, though, a group starts with an `f32` scale
//! for each row, and a block's two factors are the slope and the intercept that take its weights to bytes.

use super::format::{BLOCK, PLANE, Quantization};
use super::panel::word;
use super::simd::unroll;
use super::{Kernel, STRIP, Simd};

/// Columns in a group.
pub const GROUP: usize = 256;
pub(super) const BLOCKS: usize = GROUP / BLOCK;
/// The byte of a weight of zero.
pub(super) const ZERO: i32 = 128;
/// How far from [`ZERO`] a weight may lie, so that no rounding takes it out of its byte.
const REACH: f32 = 126.0;
/// What a factor of Q6_K is multiplied by to give a slope. With 8, the largest product would miss its byte by one.
const Q6K_SLOPE: i32 = 7;
/// Two weights are multiplied at once, each in a half of a lane, where its byte comes out above eight bits of fraction.
const BOTH_HALVES: u32 = 0x1_0001;
const LOW_BYTES: u32 = 0x00ff_00ff;
/// The middle of a byte's fractions, so that cutting them off rounds to the nearest.
const HALF: i32 = 128;

/// Rewrites the scales and factors of a packed strip. Those of Q6_K serve as they are.
#[inline(always)]
pub(super) unsafe fn fold<S: Simd>(format: Quantization, strip: &mut [u8]) {
    if format == Quantization::Q6K {
        return;
    }
    for group in strip.chunks_exact_mut(format.group_bytes()) {
        let (header, blocks) = group.split_at_mut(format.header_bytes());
        let mut steps = [0.0; 2 * STRIP];
        for at in (0..2 * STRIP).step_by(S::LANES) {
            // SAFETY: the header holds two F16 for each row.
            unsafe { S::store(steps.as_mut_ptr().add(at), S::load_f16(header.as_ptr().cast::<u16>().add(at))) };
        }
        let scales = fold_group(format, &steps, blocks);
        for row in 0..STRIP {
            header[4 * row..][..4].copy_from_slice(&scales[row].to_ne_bytes());
        }
    }
}

/// `steps` has each row's step for scales, and then its step for offsets. Returns each row's scale.
#[inline(always)]
fn fold_group(format: Quantization, steps: &[f32; 2 * STRIP], blocks: &mut [u8]) -> [f32; STRIP] {
    let levels = (1 << format.bits()) as f32;
    let mut scales = [f32::MIN_POSITIVE; STRIP];
    for block in blocks.chunks_exact(format.block_bytes()) {
        for (row, scale) in scales.iter_mut().enumerate() {
            let (step, lowest) = line(steps, block, row);
            let peak = lowest.abs().max((lowest + (levels - 1.0) * step).abs());
            *scale = scale.max(peak * REACH.recip()).max(step.abs() * (levels / 255.0));
        }
    }
    let mut inverses = [0.0; STRIP];
    for row in 0..STRIP {
        scales[row] = scales[row].copysign(steps[row]);
        inverses[row] = scales[row].recip();
    }
    for block in blocks.chunks_exact_mut(format.block_bytes()) {
        for row in 0..STRIP {
            let (step, lowest) = line(steps, block, row);
            let (step, lowest) = (step * inverses[row], lowest * inverses[row]);
            let slope = nearest_byte(step * levels);
            // The slope's error is shared between the block's two ends.
            let error = (step - f32::from(slope) / levels) * (levels - 1.0) / 2.0;
            (block[row], block[STRIP + row]) = (slope, nearest_byte(ZERO as f32 + lowest + error));
        }
    }
    scales
}

/// The step between a block's weights in a row, and the lowest of them.
#[inline(always)]
fn line(steps: &[f32; 2 * STRIP], block: &[u8], row: usize) -> (f32, f32) {
    (steps[row] * f32::from(block[row]), -steps[STRIP + row] * f32::from(block[STRIP + row]))
}

/// Adding 2^23 leaves the nearest integer in the low bits. Unlike a cast, that is done in vectors.
#[inline(always)]
fn nearest_byte(value: f32) -> u8 {
    (value + 8_388_608.0).to_bits() as u8
}

/// The scales of a vector of rows. A weight is `scale * (byte - ZERO)`.
#[inline(always)]
pub(super) unsafe fn scales<S: Simd>(format: Quantization, group: *const u8, row: usize) -> S::Floats {
    // SAFETY: the header has a scale for each row.
    unsafe {
        match format {
            Quantization::Q6K => S::mul(S::load_f16(group.cast::<u16>().add(row)), S::splat(256.0 / Q6K_SLOPE as f32)),
            _ => S::load(group.cast::<f32>().add(row)),
        }
    }
}

/// One block of a vector of rows, ready to give its bytes.
pub(super) struct Folding<S: Simd> {
    planes: *const u8,
    /// For each half of the block.
    slopes: [S::Integers; 2],
    intercepts: [S::Integers; 2],
}

impl<S: Simd> Folding<S> {
    /// `group` points at a whole group of a folded strip, and `row` is the first of a vector.
    #[inline(always)]
    pub unsafe fn new(format: Quantization, group: *const u8, block: usize, row: usize) -> Self {
        // SAFETY: every offset lies inside the group, as `format` lays it out.
        unsafe {
            let block = group.add(format.header_bytes() + block * format.block_bytes());
            let planes = block.add(format.block_bytes() - format.bits() * PLANE + 4 * row);
            let factors = [S::widen(block.add(row).cast()), S::widen(block.add(STRIP + row).cast())];
            if format != Quantization::Q6K {
                let shift = 8 - format.bits() as i32;
                let slope = S::field(factors[0], 0, shift, 0xff << shift);
                let intercept = affine::<S>(S::field(factors[1], 0, 0, 0xff), 256 * BOTH_HALVES as i32, HALF);
                return Self { planes, slopes: [slope; 2], intercepts: [intercept; 2] };
            }
            let (mut slopes, mut intercepts) = (factors, factors);
            unroll!(half < 2 => {
                slopes[half] = affine::<S>(factors[half], Q6K_SLOPE, 0);
                intercepts[half] = affine::<S>(slopes[half], -32 * BOTH_HALVES as i32, 256 * ZERO + HALF);
            });
            Self { planes, slopes, intercepts }
        }
    }

    /// The bytes of four columns.
    #[inline(always)]
    pub unsafe fn word(&self, format: Quantization, index: usize) -> S::Integers {
        let (slope, intercept) = (self.slopes[index / 4], self.intercepts[index / 4]);
        // SAFETY: the planes are those of a block.
        unsafe {
            let weights = word::<S>(format, self.planes, index);
            let even = S::multiply_add(S::field(weights, 0, 0, LOW_BYTES), slope, intercept);
            let odd = S::multiply_add(S::field(weights, 8, 0, LOW_BYTES), slope, intercept);
            S::or(S::field(even, 8, 0, LOW_BYTES), S::field(odd, 0, 0, !LOW_BYTES))
        }
    }
}

/// `values * factor`, plus `addend` in both halves of each lane.
#[inline(always)]
unsafe fn affine<S: Simd>(values: S::Integers, factor: i32, addend: i32) -> S::Integers {
    // SAFETY: the caller's CPU has `S`.
    unsafe { S::multiply_add(values, S::splat_bits(factor as u32), S::splat_bits(addend as u32 * BOTH_HALVES)) }
}

/// Dequantises one row of a folded strip, so that the output matrix can serve as the embedding too.
pub struct Row<'a> {
    pub format: Quantization,
    pub strip: &'a [u8],
    pub row: usize,
    pub values: &'a mut [f32],
}

impl Kernel for Row<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let (format, lane) = (self.format, self.row % S::LANES);
        let (mut bytes, mut row_scales) = ([0; PLANE], [0.0; STRIP]);
        for (index, values) in self.values.chunks_exact_mut(BLOCK).enumerate() {
            let group = self.strip[index / BLOCKS * format.group_bytes()..].as_ptr();
            // SAFETY: the strip has a group for each block of `values`, and the arrays hold any vector.
            unsafe {
                let folding = Folding::<S>::new(format, group, index % BLOCKS, self.row - lane);
                S::store(row_scales.as_mut_ptr(), scales::<S>(format, group, self.row - lane));
                for (word, values) in values.chunks_exact_mut(4).enumerate() {
                    S::store_bytes(bytes.as_mut_ptr(), folding.word(format, word));
                    for (value, &byte) in values.iter_mut().zip(&bytes[4 * lane..]) {
                        *value = row_scales[lane] * (i32::from(byte) - ZERO) as f32;
                    }
                }
            }
        }
    }
}
