//! The product of a quantised strip and quantised activations.
//!
//! A lane belongs to one row of weights, so no sum is ever taken across lanes. For a few tokens, each block of weights
//! is unpacked into registers as it streams in. For more, a chunk of blocks is unpacked into the first-level cache,
//! and tiles of tokens pass by it with their totals in registers. Both add the same terms in the same order.

use std::mem::MaybeUninit;

use super::activations::Block;
use super::ahead::{Ahead, LINE, PREFETCH};
use super::format::{Quantization, specialize};
use super::panel::Panel;
use super::simd::unroll;
use super::tile::Tile;
use super::{Kernel, STRIP, Simd};

/// The blocks that are unpacked together: a group of the K formats.
const CHUNK: usize = 8;
/// Up to this many tokens, weights are not worth keeping unpacked.
const FEW_TOKENS: usize = 2;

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
        // SAFETY: the caller gives a block of each token for each block of the strip.
        unsafe {
            if self.sums.len() <= FEW_TOKENS {
                specialize!(self.format, format => streamed::<S>(format, self))
            } else {
                in_chunks::<S>(self)
            }
        }
    }
}

#[inline(always)]
unsafe fn streamed<S: Simd>(format: Quantization, Product { strip, blocks, sums, .. }: Product) {
    let (count, sums) = (sums.len(), sums.as_mut_ptr().cast::<f32>());
    let block_bytes = format.group_bytes() / format.group_blocks();
    for block in 0..strip.len() / block_bytes {
        // SAFETY: the block lies in the strip and in `blocks`, and the row in each token's sums.
        unsafe {
            let group = strip.as_ptr().add(block / format.group_blocks() * format.group_bytes());
            for line in 0..block_bytes.div_ceil(LINE) {
                S::prefetch(strip.as_ptr().wrapping_add(block * block_bytes + PREFETCH + line * LINE));
            }
            for vector in 0..STRIP / S::LANES {
                let panel = [Panel::<S>::unpack(format, group, block % format.group_blocks(), vector * S::LANES)];
                for token in 0..count {
                    let sums = sums.add(token * STRIP + vector * S::LANES);
                    let mut tile = Tile::<S, 1, 1>::load(sums);
                    tile.add(format, &panel, &*blocks.as_ptr().add(block * count + token).cast());
                    tile.store(sums);
                }
            }
        }
    }
}

/// Two vectors of rows, unpacked for some blocks, and the tokens that pass by them.
struct Chunk<'a, S: Simd> {
    panels: &'a [[Panel<S>; 2]],
    /// The first block of the first token. A token's next block is `count` further on.
    tokens: *const Block,
    count: usize,
    /// The first token's sums for these rows.
    sums: *mut f32,
    ahead: Ahead,
}

#[inline(always)]
unsafe fn in_chunks<S: Simd>(Product { format, strip, blocks, sums }: Product) {
    use Quantization::*;
    let (count, block_bytes) = (sums.len(), format.group_bytes() / format.group_blocks());
    let (total, pairs) = (strip.len() / block_bytes, STRIP / (2 * S::LANES));
    let lines = block_bytes.div_ceil(LINE * pairs * count.div_ceil(widest_tile::<S>()));
    let mut unpacked = MaybeUninit::<[[Panel<S>; 2]; CHUNK]>::uninit();
    let unpacked = unpacked.as_mut_ptr().cast::<[Panel<S>; 2]>();
    for index in 0..total.div_ceil(CHUNK) {
        let (first, length) = (index * CHUNK, CHUNK.min(total - index * CHUNK));
        // SAFETY: the blocks lie in the strip and in `blocks`, and `length` panels are written before they are read.
        unsafe {
            let start = strip.as_ptr().add(first * block_bytes);
            let mut ahead = Ahead { next: start.wrapping_add(CHUNK * block_bytes + PREFETCH), lines };
            for pair in 0..pairs {
                let row = 2 * pair * S::LANES;
                specialize!(format, format => unpack::<S>(format, start, row, length, unpacked));
                let (panels, tokens) =
                    (std::slice::from_raw_parts(unpacked, length), blocks.as_ptr().add(first * count));
                let mut chunk = Chunk { panels, tokens, count, sums: sums.as_mut_ptr().cast::<f32>().add(row), ahead };
                // Once unpacked, formats differ only in their width.
                match format.bits() {
                    4 => chunk.all_tokens(Q4K),
                    5 => chunk.all_tokens(Q5K),
                    6 => chunk.all_tokens(Q6K),
                    _ => chunk.all_tokens(Q8_0),
                }
                ahead = chunk.ahead;
            }
        }
    }
}

#[inline(always)]
unsafe fn unpack<S: Simd>(format: Quantization, start: *const u8, row: usize, length: usize, to: *mut [Panel<S>; 2]) {
    for index in 0..length {
        // SAFETY: `start` is that of a group, with `length` blocks after it, and `to` has room for them.
        unsafe {
            let group = start.add(index / format.group_blocks() * format.group_bytes());
            let (block, to) = (index % format.group_blocks(), to.add(index).cast::<Panel<S>>());
            to.write(Panel::unpack(format, group, block, row));
            to.add(1).write(Panel::unpack(format, group, block, row + S::LANES));
        }
    }
}

impl<S: Simd> Chunk<'_, S> {
    #[inline(always)]
    unsafe fn all_tokens(&mut self, format: Quantization) {
        let mut token = 0;
        // SAFETY: no tile passes `count`.
        unsafe {
            while widest_tile::<S>() == 6 && token + 6 <= self.count && token + 8 != self.count {
                token += self.tile::<6>(format, token);
            }
            while token + 4 <= self.count {
                token += self.tile::<4>(format, token);
            }
            if token + 2 <= self.count {
                token += self.tile::<2>(format, token);
            }
            if token < self.count {
                self.tile::<1>(format, token);
            }
        }
    }

    /// Returns `TOKENS`.
    #[inline(always)]
    unsafe fn tile<const TOKENS: usize>(&mut self, format: Quantization, first: usize) -> usize {
        // SAFETY: the caller keeps the tile's tokens below `count`.
        unsafe {
            let sums = self.sums.add(first * STRIP);
            let mut tile = Tile::<S, 2, TOKENS>::load(sums);
            for block in 0..self.panels.len() {
                self.ahead.fetch::<S>();
                let tokens = self.tokens.add(block * self.count + first);
                if TOKENS == 6 {
                    // The next tile's tokens are still in the second-level cache, in a run for each block.
                    let next = tokens.add(TOKENS).cast::<u8>();
                    unroll!(line < (6 * size_of::<Block>()).div_ceil(LINE) => {
                        S::prefetch(next.wrapping_add(line * LINE + LINE / 2));
                    });
                }
                tile.add(format, &self.panels[block], &*tokens.cast());
            }
            tile.store(sums);
        }
        TOKENS
    }
}

/// Six tokens fill 32 registers. Narrow sums need some to spare for their products.
#[inline(always)]
const fn widest_tile<S: Simd>() -> usize {
    if S::LANES == 16 && S::WIDE_SUMS { 6 } else { 4 }
}
