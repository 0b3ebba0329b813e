//! What surrounds a matrix product: the step before it, the quantisation of its input, and writing its output.

use std::arch::x86_64::*;
use std::f32::consts::LOG2_E;

use super::format::{BLOCK, Quantization};
use super::simd::{exp2, inverse_rms};
use super::x86::Avx2;
use super::{Kernel, STRIP, Simd};

/// Leaves room below `i16::MAX` for rounding up.
const LARGEST_MULTIPLIER: f32 = 32_000.0;

/// 32 activations. Each is the token's unit, times the multiplier, times its byte.
///
/// An integer multiplier costs the product nothing, since the instruction that widens its sums multiplies anyway.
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
    /// For eight-bit weights. Besides, two neighbours add up to at most 128, and the magnitudes of the eight bytes
    /// that share a 16-bit sum to at most 255. That costs under a bit, and spares the product all widening and sign
    /// handling.
    Bounded,
}

impl Range {
    #[inline(always)]
    pub fn of(format: Quantization) -> Self {
        if format.bits() == 8 { Self::Bounded } else { Self::Full }
    }

    /// Whether one sum takes both halves of a block. Eight-bit weights have one scale for both, and VNNI has the room.
    #[inline(always)]
    pub fn sums_whole_blocks<S: Simd>(self) -> bool {
        S::VNNI && self == Self::Bounded
    }

    /// The unsigned weight that [`Block::start`] turns into zero.
    #[inline(always)]
    pub fn zero_point(self) -> i32 {
        if self == Self::Bounded { 128 } else { 32 }
    }
}

/// What turns a row into a product's input.
#[derive(Clone, Copy)]
pub enum Before<'a> {
    Nothing,
    /// RMS normalisation with these weights.
    Norm(&'a [f32], f32),
    /// SiLU of the row's first half, times its second half.
    Gate,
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
                Before::Gate => {
                    for at in (0..count).step_by(S::LANES) {
                        let gate = S::load(row.add(at));
                        let divisor = S::add(S::splat(1.0), exp2::<S>(S::mul(gate, S::splat(-LOG2_E))));
                        S::store(input.add(at), S::div(S::mul(gate, S::load(row.add(count + at))), divisor));
                    }
                }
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
        for (token, (sums, &unit)) in self.sums.iter().zip(self.units).enumerate() {
            unsafe {
                let output = self.output.add(token * self.stride);
                for at in (0..whole).step_by(S::LANES) {
                    let value =
                        S::fma(S::load(sums.as_ptr().add(at)), S::splat(unit), S::load(self.bias.as_ptr().add(at)));
                    S::store(output.add(at), if self.add { S::add(S::load(output.add(at)), value) } else { value });
                }
                for (at, sum) in sums[..self.rows].iter().enumerate().skip(whole) {
                    *output.add(at) = sum.mul_add(unit, self.bias[at]) + if self.add { *output.add(at) } else { 0.0 };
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
        let (blocks, _) = self.input.as_chunks::<BLOCK>();
        unsafe {
            let mut peak = _mm256_set1_ps(1e-20);
            for block in blocks {
                peak = _mm256_max_ps(peak, largest_magnitudes(load(block)));
            }
            let smallest_limit = if self.range == Range::Bounded { MAGNITUDES / 8.0 } else { 127.0 };
            let unit = Avx2::largest(peak) / (smallest_limit * LARGEST_MULTIPLIER);
            let per_unit = unit.recip();
            for (index, block) in blocks.iter().enumerate() {
                self.blocks.add(index * self.stride).write(quantize::<S>(load(block), self.range, per_unit));
            }
            unit
        }
    }
}

/// The bound on eight magnitudes: 255, less what rounding may add.
const MAGNITUDES: f32 = 251.0;
const SWAP_NEIGHBOURS: i32 = 0b10_11_00_01;

#[inline(always)]
unsafe fn load(block: &[f32; BLOCK]) -> [__m256; 4] {
    let at = block.as_ptr();
    unsafe { [Avx2::load(at), Avx2::load(at.add(8)), Avx2::load(at.add(16)), Avx2::load(at.add(24))] }
}

#[inline(always)]
unsafe fn abs(value: __m256) -> __m256 {
    unsafe { _mm256_andnot_ps(_mm256_set1_ps(-0.0), value) }
}

#[inline(always)]
unsafe fn largest_magnitudes([a, b, c, d]: [__m256; 4]) -> __m256 {
    unsafe { _mm256_max_ps(_mm256_max_ps(abs(a), abs(b)), _mm256_max_ps(abs(c), abs(d))) }
}

/// Adds up the sixteen values of a half block as the 16-bit sums do: two of every four in lane 0, the rest in lane 2.
#[inline(always)]
unsafe fn by_sum(a: __m256, b: __m256) -> __m256 {
    unsafe {
        let eight = _mm256_add_ps(a, b);
        let four = _mm256_add_ps(eight, _mm256_permute2f128_ps::<1>(eight, eight));
        _mm256_add_ps(four, _mm256_permute_ps::<SWAP_NEIGHBOURS>(four))
    }
}

#[inline(always)]
unsafe fn quantize<S: Simd>(values: [__m256; 4], range: Range, per_unit: f32) -> Block {
    unsafe {
        let [a, b, c, d] = values;
        let mut peak = largest_magnitudes(values);
        if range == Range::Bounded {
            let pairs = _mm256_max_ps(abs(_mm256_hadd_ps(a, b)), abs(_mm256_hadd_ps(c, d)));
            let eights = _mm256_max_ps(by_sum(abs(a), abs(b)), by_sum(abs(c), abs(d)));
            peak = _mm256_max_ps(_mm256_max_ps(peak, pairs), _mm256_mul_ps(eights, _mm256_set1_ps(127.0 / MAGNITUDES)));
        }
        let multiplier = (Avx2::largest(peak) * (per_unit / 127.0)).floor() + 1.0;
        let scale = _mm256_set1_ps(per_unit / multiplier);
        let mut integers = [_mm256_setzero_si256(); 4];
        for (integers, values) in integers.iter_mut().zip(values) {
            *integers = _mm256_cvtps_epi32(_mm256_mul_ps(values, scale));
        }
        let [a, b, c, d] = integers;
        let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        let bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));

        let pairs = _mm256_hadd_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(c, d));
        let sums = _mm_add_epi32(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256::<1>(pairs));
        let sums: [i32; 4] = std::mem::transmute(sums);
        let mut block = Block { bytes: std::mem::transmute::<__m256i, [u32; 8]>(bytes), ..Block::default() };
        let mut total = 0i32;
        for (half, start) in block.start.iter_mut().enumerate() {
            let (first, second) = (sums[2 * half], sums[2 * half + 1]);
            total = total.wrapping_add(first).wrapping_add(second);
            let first = first.wrapping_mul(-range.zero_point()) as u32;
            let second = second.wrapping_mul(-range.zero_point()) as u32;
            *start = if S::VNNI { first.wrapping_add(second) } else { (first & 0xffff) | (second << 16) };
        }
        if range.sums_whole_blocks::<S>() {
            block.start = [total.wrapping_mul(-range.zero_point()) as u32, 0];
        }
        block.sum = total as f32 * multiplier;
        let integer = _mm_cvtss_si32(_mm_set_ss(multiplier)) as u32;
        block.multiplier = if S::VNNI { multiplier.to_bits() } else { integer | (integer << 16) };
        block
    }
}
