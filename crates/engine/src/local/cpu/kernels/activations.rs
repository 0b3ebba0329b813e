//! What surrounds a matrix product: the step before it, the quantisation of its input, and writing its output.

use std::f32::consts::{FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

use super::format::{BLOCK, Quantization};
use super::simd::{exp2, inverse_rms, peak};
use super::{Kernel, STRIP, Simd};
use crate::local::architecture::Activation;

/// Leaves room below `i16::MAX` for rounding up.
const LARGEST_MULTIPLIER: f32 = 32_000.0;

/// 32 activations. Each is the token's unit, times the multiplier, times its byte.
///
/// The multiplier costs the product no multiplication. With narrow sums it is an integer, which the instruction that
/// widens them multiplies by anyway. With wide sums it is a power of two, which is added to an exponent.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Block {
    pub bytes: [u32; BLOCK / 4],
    /// As [`Simd::scale_sums`] takes it.
    pub multiplier: u32,
    /// The sum of the bytes times the multiplier, for weights with an offset.
    pub sum: f32,
    /// What each half's [`Simd::dot`] starts from, to cancel the zero point of unsigned weights.
    pub start: [u32; 2],
}

/// How far activations may fill their bytes without overflowing a 16-bit sum of products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// For weights of up to six bits: -127 to 127.
    Full,
    /// For eight-bit weights. With narrow sums, two neighbours add up to at most 128, and the magnitudes of the eight bytes
    /// that share a 16-bit sum to at most 255. That costs under a bit, and spares the product all widening and sign
    /// handling.
    Bounded,
}

impl Range {
    #[inline(always)]
    pub fn of(format: Quantization) -> Self {
        if format.bits() == 8 { Self::Bounded } else { Self::Full }
    }

    /// Whether one sum takes both halves of a block. Eight-bit weights have one scale for both, and wide sums have the room.
    #[inline(always)]
    pub fn sums_whole_blocks<S: Simd>(self) -> bool {
        S::WIDE_SUMS && matches!(self, Self::Bounded)
    }

    /// The unsigned weight that [`Block::start`] turns into zero.
    #[inline(always)]
    pub fn zero_point<S: Simd>(self) -> i32 {
        match self {
            Self::Full => 32,
            Self::Bounded if S::SIGNED_WEIGHTS => 0,
            Self::Bounded => 128,
        }
    }
}

/// What turns a row into a product's input.
#[derive(Clone, Copy)]
pub enum Before<'a> {
    Nothing,
    /// RMS normalisation with these weights.
    Norm(&'a [f32], f32),
    /// The activation of the row's first half, times its second half.
    Gate(Activation),
}

/// Computes one token's input. Its length is a multiple of 16.
pub struct Prepare<'a> {
    pub before: Before<'a>,
    /// As long as `input`, or twice that for [`Before::Gate`].
    pub row: &'a [f32],
    pub input: &'a mut [f32],
}

impl Kernel for Prepare<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let (row, input, count) = (self.row.as_ptr(), self.input.as_mut_ptr(), self.input.len());
        // SAFETY: the row and the weights are as long as the fields say, in whole vectors.
        unsafe {
            match self.before {
                Before::Nothing => self.input.copy_from_slice(self.row),
                Before::Norm(weights, epsilon) => {
                    let scale = S::splat(inverse_rms::<S>(row, count, epsilon));
                    for at in (0..count).step_by(S::LANES) {
                        let normal = S::mul(S::load(row.add(at)), scale);
                        S::store(input.add(at), S::mul(normal, S::load(weights.as_ptr().add(at))));
                    }
                }
                Before::Gate(activation) => {
                    for at in (0..count).step_by(S::LANES) {
                        let gate = S::load(row.add(at));
                        let divisor = S::add(S::splat(1.0), exp2::<S>(sigmoid_exponent::<S>(activation, gate)));
                        S::store(input.add(at), S::div(S::mul(gate, S::load(row.add(count + at))), divisor));
                    }
                }
            }
        }
    }
}

/// Each activation is `x / (1 + 2^e)`, and this is `e`.
#[inline(always)]
unsafe fn sigmoid_exponent<S: Simd>(activation: Activation, x: S::Floats) -> S::Floats {
    // GELU is x times the sigmoid of 2 √(2/π) (x + 0.044715 x³).
    const LINEAR: f32 = -LOG2_E * SQRT_2 * FRAC_2_SQRT_PI;
    const CUBIC: f32 = LINEAR * 0.044_715;
    // SAFETY: the caller's CPU has `S`.
    unsafe {
        match activation {
            Activation::Silu => S::mul(x, S::splat(-LOG2_E)),
            Activation::Gelu => S::mul(x, S::fma(S::mul(x, x), S::splat(CUBIC), S::splat(LINEAR))),
        }
    }
}

/// Adds a row's RMS normalisation to `sums`. All three have one length, a multiple of 16.
pub struct AddNorm<'a> {
    pub row: &'a [f32],
    pub weights: &'a [f32],
    pub epsilon: f32,
    pub sums: &'a mut [f32],
}

impl Kernel for AddNorm<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let (row, sums, count) = (self.row.as_ptr(), self.sums.as_mut_ptr(), self.sums.len());
        // SAFETY: the slices have one length, in whole vectors.
        unsafe {
            let scale = S::splat(inverse_rms::<S>(row, count, self.epsilon));
            for at in (0..count).step_by(S::LANES) {
                let normal = S::mul(S::load(row.add(at)), scale);
                S::store(sums.add(at), S::fma(normal, S::load(self.weights.as_ptr().add(at)), S::load(sums.add(at))));
            }
        }
    }
}

/// Writes a strip's sums to each token's row of the output.
pub struct Write<'a> {
    pub sums: &'a [[f32; STRIP]],
    pub units: &'a [f32],
    pub bias: &'a [f32; STRIP],
    /// Writable for `rows` values of each token, `stride` apart.
    pub output: *mut f32,
    pub stride: usize,
    pub rows: usize,
    /// Whether to add to the output, or overwrite it.
    pub add: bool,
}

impl Kernel for Write<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let whole = self.rows / S::LANES * S::LANES;
        for token in 0..self.sums.len() {
            let (sums, unit) = (&self.sums[token], self.units[token]);
            // SAFETY: `output` is writable for `rows` values of this token, and a strip has no fewer.
            unsafe {
                let output = self.output.add(token * self.stride);
                for at in (0..whole).step_by(S::LANES) {
                    let value =
                        S::fma(S::load(sums.as_ptr().add(at)), S::splat(unit), S::load(self.bias.as_ptr().add(at)));
                    S::store(output.add(at), if self.add { S::add(S::load(output.add(at)), value) } else { value });
                }
                let mut at = whole;
                while at < self.rows {
                    let before = if self.add { *output.add(at) } else { 0.0 };
                    *output.add(at) = sums[at].mul_add(unit, self.bias[at]) + before;
                    at += 1;
                }
            }
        }
    }
}

/// Quantises one token's input, and returns its unit.
pub struct Quantize<'a> {
    pub range: Range,
    pub input: &'a [f32],
    /// Writable for each of the input's blocks, `stride` apart.
    pub blocks: *mut Block,
    pub stride: usize,
}

impl Kernel for Quantize<'_> {
    type Output = f32;

    #[inline(always)]
    unsafe fn run<S: Simd>(self) -> f32 {
        let (input, count) = (self.input.as_ptr(), self.input.len());
        // SAFETY: the input is whole blocks, and `blocks` is writable for each.
        unsafe {
            let is_bounded = matches!(self.range, Range::Bounded) && !S::WIDE_SUMS;
            let unit = peak::<S>(self.input) / (LARGEST_MULTIPLIER * if is_bounded { MAGNITUDES / 8.0 } else { 127.0 });
            let per_unit = unit.recip();
            for index in 0..count / BLOCK {
                self.blocks.add(index * self.stride).write(quantize::<S>(
                    input.add(index * BLOCK),
                    self.range,
                    per_unit,
                ));
            }
            unit
        }
    }
}

/// The bound on eight magnitudes: 255, less what rounding may add.
pub(super) const MAGNITUDES: f32 = 251.0;

#[inline(always)]
unsafe fn quantize<S: Simd>(values: *const f32, range: Range, per_unit: f32) -> Block {
    const FRACTION: u32 = (1 << 23) - 1;
    // SAFETY: the caller gives a whole block.
    let least = unsafe { S::block_peak(values, range) } * (per_unit / 127.0);
    let (multiplier, encoded) = if S::WIDE_SUMS {
        let power = (least.max(1.0).to_bits() + FRACTION) & !FRACTION;
        (f32::from_bits(power), power - 1f32.to_bits())
    } else {
        let integer = least.floor() + 1.0;
        (integer, (integer as u32).wrapping_mul(0x1_0001))
    };
    // SAFETY: the same block.
    let (bytes, [a, b, c, d]) = unsafe { S::round_block(values, per_unit / multiplier) };
    let total = a.wrapping_add(b).wrapping_add(c).wrapping_add(d);
    let start = if range.sums_whole_blocks::<S>() {
        [cancel::<S>(range, total, 0), 0]
    } else {
        [cancel::<S>(range, a, b), cancel::<S>(range, c, d)]
    };
    Block { bytes, multiplier: encoded, sum: total as f32 * multiplier, start }
}

/// What cancels the zero point in a lane whose activations have these two sums.
#[inline(always)]
fn cancel<S: Simd>(range: Range, first: i32, second: i32) -> u32 {
    let factor = -range.zero_point::<S>();
    let (first, second) = (first.wrapping_mul(factor) as u32, second.wrapping_mul(factor) as u32);
    if S::WIDE_SUMS { first.wrapping_add(second) } else { (first & 0xffff) | (second << 16) }
}
