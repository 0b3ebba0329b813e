//! The product of a quantised strip and quantised activations.
//!
//! A block of weights is unpacked once, and every token passes by it. A lane belongs to one row of weights, so no
//! sum is ever taken across lanes.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use super::activations::{Block, Range};
use super::format::{BLOCK, PLANE, Quantization, specialize};
use super::{Kernel, STRIP, Simd};

/// How many bytes ahead weights are fetched from memory.
const PREFETCH: usize = 2048;
/// How many tokens share each load of weights.
const TOKENS: usize = 4;

/// Adds a strip's products with some tokens to `sums`, in each token's unit.
pub struct Product<'a> {
    pub format: Quantization,
    pub strip: &'a [u8],
    /// For each block of columns, that block of every token.
    pub blocks: &'a [Block],
    /// One for each token.
    pub sums: &'a mut [[f32; STRIP]],
}

impl Kernel for Product<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        unsafe { specialize!(self.format, format => product::<S>(format, self.strip, self.blocks, self.sums)) }
    }
}

#[inline(always)]
unsafe fn product<S: Simd>(format: Quantization, strip: &[u8], blocks: &[Block], sums: &mut [[f32; STRIP]]) {
    let mut tokens = blocks.as_ptr();
    for group in strip.chunks_exact(format.group_bytes()) {
        for block in 0..format.group_blocks() {
            let ahead = group.as_ptr().wrapping_add(PREFETCH + block * format.group_bytes() / format.group_blocks());
            unsafe {
                for line in 0..(format.group_bytes() / format.group_blocks()).div_ceil(64) {
                    _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(64 * line).cast());
                }
                multiply_block::<S>(format, group.as_ptr(), block, tokens, sums);
                tokens = tokens.add(sums.len());
            }
        }
    }
}

#[inline(always)]
unsafe fn multiply_block<S: Simd>(
    format: Quantization,
    group: *const u8,
    block: usize,
    tokens: *const Block,
    sums: &mut [[f32; STRIP]],
) {
    let (count, sums) = (sums.len(), sums.as_mut_ptr().cast::<f32>());
    unsafe {
        if count < TOKENS {
            for row in (0..STRIP).step_by(S::LANES) {
                let panel = [Panel::<S>::unpack(format, group, block, row)];
                for token in 0..count {
                    tile::<S, 1, 1>(format, &panel, tokens.add(token), sums.add(token * STRIP + row));
                }
            }
            return;
        }
        for row in (0..STRIP).step_by(2 * S::LANES) {
            let panels =
                [Panel::<S>::unpack(format, group, block, row), Panel::unpack(format, group, block, row + S::LANES)];
            // Two panels overflow sixteen registers. Hidden from the optimiser, they are loaded where they are used.
            let panels = if S::LANES == 8 { std::hint::black_box(&panels) } else { &panels };
            let (mut token, end, mut sums) = (tokens, tokens.add(count), sums.add(row));
            while token.wrapping_add(TOKENS) <= end {
                tile::<S, 2, TOKENS>(format, panels, token, sums);
                (token, sums) = (token.add(TOKENS), sums.wrapping_add(TOKENS * STRIP));
            }
            while token < end {
                tile::<S, 2, 1>(format, panels, token, sums);
                (token, sums) = (token.add(1), sums.wrapping_add(STRIP));
            }
        }
    }
}

#[inline(always)]
unsafe fn tile<S: Simd, const PANELS: usize, const TOKENS: usize>(
    format: Quantization,
    panels: &[Panel<S>; PANELS],
    tokens: *const Block,
    sums: *mut f32,
) {
    // The steps are written out, since the optimiser leaves loops of this size rolled up.
    unsafe {
        let mut tile = Tile::<S, PANELS, TOKENS> { panels, tokens: &*tokens.cast(), dots: [[S::splat_bits(0); _]; _] };
        // A 16-bit sum holds a whole block of four-bit products, and half a block of wider ones.
        if format.bits() == 4 {
            tile.multiply(0);
            tile.multiply(1);
            tile.add_to(sums, 0, true);
        } else if Range::of(format).sums_whole_blocks::<S>() {
            tile.start(0);
            tile.multiply(0);
            tile.multiply(1);
            tile.add_to(sums, 0, false);
        } else {
            tile.start(0);
            tile.multiply(0);
            tile.add_to(sums, 0, format.bits() == 5);
            tile.start(1);
            tile.multiply(1);
            tile.add_to(sums, 1, false);
        }
    }
}

/// The integer sums of some panels with some tokens, in registers.
struct Tile<'a, S: Simd, const PANELS: usize, const TOKENS: usize> {
    panels: &'a [Panel<S>; PANELS],
    tokens: &'a [Block; TOKENS],
    dots: [[S::Integers; PANELS]; TOKENS],
}

impl<S: Simd, const PANELS: usize, const TOKENS: usize> Tile<'_, S, PANELS, TOKENS> {
    #[inline(always)]
    unsafe fn start(&mut self, half: usize) {
        for token in 0..TOKENS {
            self.dots[token] = [unsafe { S::splat_bits(self.tokens[token].start[half]) }; PANELS];
        }
    }

    #[inline(always)]
    unsafe fn multiply(&mut self, half: usize) {
        unsafe {
            self.multiply_word(4 * half);
            self.multiply_word(4 * half + 1);
            self.multiply_word(4 * half + 2);
            self.multiply_word(4 * half + 3);
        }
    }

    #[inline(always)]
    unsafe fn multiply_word(&mut self, word: usize) {
        for token in 0..TOKENS {
            let activations = unsafe { S::splat_bits(self.tokens[token].bytes[word]) };
            // By index: under `lto = "off"`, `zip` stays a call, and prefill is ten times as slow.
            for panel in 0..self.panels.len() {
                let dot = &mut self.dots[token][panel];
                *dot = unsafe { S::dot(*dot, self.panels[panel].bytes[word], activations) };
            }
        }
    }

    #[inline(always)]
    unsafe fn add_to(&self, sums: *mut f32, half: usize, with_offset: bool) {
        for token in 0..TOKENS {
            let Block { multiplier, sum, .. } = self.tokens[token];
            for (index, panel) in self.panels.iter().enumerate() {
                unsafe {
                    let sums = sums.add(token * STRIP + index * S::LANES);
                    let total =
                        if with_offset { S::fma(panel.offset, S::splat(sum), S::load(sums)) } else { S::load(sums) };
                    let dot = S::scale_sums(self.dots[token][index], S::splat_bits(multiplier));
                    S::store(sums, S::fma(dot, panel.scales[half], total));
                }
            }
        }
    }
}

/// One block of a vector of rows. A weight is `scale * (byte - zero_point) + offset`.
struct Panel<S: Simd> {
    bytes: [S::Integers; 8],
    /// For each half of the block.
    scales: [S::Floats; 2],
    offset: S::Floats,
}

/// Four-bit weights are small enough to need none.
#[inline(always)]
fn zero_point(format: Quantization) -> f32 {
    if format.bits() == 4 { 0.0 } else { Range::of(format).zero_point() as f32 }
}

impl<S: Simd> Panel<S> {
    #[inline(always)]
    unsafe fn unpack(format: Quantization, group: *const u8, block: usize, row: usize) -> Self {
        use Quantization::*;
        unsafe {
            let header = group.cast::<u16>().add(row);
            let block = group.add(format.header_bytes() + block * format.block_bytes());
            let factors = block.cast::<i8>().add(row);
            let mut scales = [S::load_f16(header); 2];
            if format.has_factors() {
                let second = if format == Q6K { STRIP } else { 0 };
                scales = [S::mul(scales[0], S::load_i8(factors)), S::mul(scales[0], S::load_i8(factors.add(second)))];
            }
            let mut offset = match format {
                Q4_0 => S::mul(scales[0], S::splat(-8.0)),
                Q5_0 => S::mul(scales[0], S::splat(-16.0)),
                Q4_1 | Q5_1 => S::load_f16(header.add(STRIP)),
                Q4K | Q5K => {
                    let step = S::mul(S::load_f16(header.add(STRIP)), S::splat(-1.0));
                    S::mul(step, S::load_i8(factors.add(STRIP)))
                }
                Q6K | Q8_0 => S::splat(0.0),
            };
            if format.bits() == 5 {
                offset = S::fma(scales[0], S::splat(zero_point(format)), offset);
            }

            let planes = block.add(format.block_bytes() - format.bits() * PLANE + 4 * row);
            let mut bytes = [S::splat_bits(0); 8];
            for (index, bytes) in bytes.iter_mut().enumerate() {
                if format.bits() == 8 {
                    *bytes = S::load_bytes(planes.add(index * PLANE));
                    continue;
                }
                *bytes = S::field(S::load_bytes(planes.add(index % 4 * PLANE)), index as i32 / 4 * 4, 0, 0x0f0f_0f0f);
                if format.bits() > 4 {
                    let high = index * (format.bits() - 4);
                    let plane = S::load_bytes(planes.add((4 + high / 8) * PLANE));
                    let (shift, mask) = (high as i32 % 8 - 4, if format == Q6K { 0x3030_3030 } else { 0x1010_1010 });
                    *bytes = S::or(*bytes, S::field(plane, shift.max(0), (-shift).max(0), mask));
                }
            }
            Self { bytes, scales, offset }
        }
    }
}

/// Dequantises one row of a strip, so that the output matrix can serve as the embedding too.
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
        let (mut bytes, mut scales, mut offsets) = ([0; PLANE], [0.0; STRIP], [0.0; STRIP]);
        for (index, values) in self.values.chunks_exact_mut(BLOCK).enumerate() {
            let group = self.strip[index / format.group_blocks() * format.group_bytes()..].as_ptr();
            unsafe {
                let panel = Panel::<S>::unpack(format, group, index % format.group_blocks(), self.row - lane);
                S::store(offsets.as_mut_ptr(), panel.offset);
                for (word, values) in values.chunks_exact_mut(4).enumerate() {
                    S::store_bytes(bytes.as_mut_ptr(), panel.bytes[word]);
                    S::store(scales.as_mut_ptr(), panel.scales[word / 4]);
                    for (value, &byte) in values.iter_mut().zip(&bytes[4 * lane..]) {
                        *value = scales[lane] * (f32::from(byte) - zero_point(format)) + offsets[lane];
                    }
                }
            }
        }
    }
}
