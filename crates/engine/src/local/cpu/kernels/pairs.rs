//! The product of a strip and rows of 16-bit integers, for both halves of attention. Two neighbours share a 32-bit word,
//! and one instruction multiplies both.

use super::simd::unroll;
use super::{STRIP, Simd};

/// Adds `count` rows times a strip to `sums`, or overwrites them.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    /// The strip, in pieces of `depth` words for each lane.
    pub pieces: &'a [*const u32],
    pub depth: usize,
    /// The pieces that come next, to fetch meanwhile. They need not be valid.
    pub ahead: &'a [*const u32],
    pub lane_scales: &'a [f32; STRIP],
    /// Each row has a word for each of the strip's.
    pub rows: *const u32,
    pub row_stride: usize,
    /// One for each row.
    pub row_scales: &'a [f32],
    /// Writable for 32 values of each row.
    pub sums: *mut f32,
    pub sum_stride: usize,
    pub add: bool,
}

impl Product<'_> {
    #[inline(always)]
    pub unsafe fn run<S: Simd>(self) {
        let (count, mut row) = (self.row_scales.len(), 0);
        // SAFETY: no tile passes `count`.
        unsafe {
            while S::LANES == 16 && row + 12 <= count {
                row += self.tile::<S, 12>(row);
            }
            while S::WIDE_SUMS && row + 6 <= count && row + 8 != count {
                row += self.tile::<S, 6>(row);
            }
            while row + 4 <= count {
                row += self.tile::<S, 4>(row);
            }
            match count - row {
                3 => _ = self.tile::<S, 3>(row),
                2 => _ = self.tile::<S, 2>(row),
                1 => _ = self.tile::<S, 1>(row),
                _ => {}
            }
        }
    }

    /// Returns `ROWS`.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize>(self, first: usize) -> usize {
        for pair in 0..STRIP / (2 * S::LANES) {
            let lane = 2 * pair * S::LANES;
            // SAFETY: the fields give the sizes of the strip, the rows and the sums, and the tile lies inside them.
            unsafe {
                let mut dots = [[S::splat_bits(0); 2]; ROWS];
                for piece in 0..self.pieces.len() {
                    let (strip, ahead) = (self.pieces[piece].add(lane), self.ahead[piece].wrapping_add(lane));
                    let rows = self.rows.add(first * self.row_stride + piece * self.depth);
                    for word in 0..self.depth {
                        let mut lanes = [S::splat_bits(0); 2];
                        unroll!(vector < 2 => {
                            S::prefetch(ahead.wrapping_add(word * STRIP + vector * S::LANES).cast());
                            lanes[vector] = S::load_bytes(strip.add(word * STRIP + vector * S::LANES).cast());
                        });
                        unroll!(row < ROWS => {
                            let own = S::splat_bits(*rows.add(row * self.row_stride + word));
                            unroll!(vector < 2 => {
                                dots[row][vector] = S::dot_pairs(dots[row][vector], lanes[vector], own);
                            });
                        });
                    }
                }
                unroll!(row < ROWS => {
                    unroll!(vector < 2 => {
                        let at = lane + vector * S::LANES;
                        let sums = self.sums.add((first + row) * self.sum_stride + at);
                        let scaled = S::mul(S::to_floats(dots[row][vector]), S::load(self.lane_scales.as_ptr().add(at)));
                        let before = if self.add { S::load(sums) } else { S::splat(0.0) };
                        S::store(sums, S::fma(scaled, S::splat(self.row_scales[first + row]), before));
                    });
                });
            }
        }
        ROWS
    }
}
