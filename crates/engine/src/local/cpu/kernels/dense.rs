//! The product of a strip of floats and rows of `f32`, for unquantised weights.

use super::format::Float;
use super::simd::unroll;
use super::{Kernel, STRIP, Simd};

/// How many columns are multiplied by every row before the next, so that they stay in the first-level cache.
const DEPTH: usize = 128;

/// Adds `count` rows of `depth` values times a strip of `depth` columns to `sums`.
#[derive(Clone, Copy)]
pub struct Product {
    pub float: Float,
    pub strip: *const u8,
    pub depth: usize,
    pub rows: *const f32,
    pub row_stride: usize,
    pub count: usize,
    /// Writable for 32 values of each row.
    pub sums: *mut f32,
}

impl Kernel for Product {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        for start in (0..self.depth).step_by(DEPTH) {
            let strip = self.strip.wrapping_add(start * STRIP * self.float.bytes());
            let part =
                Self { strip, depth: DEPTH.min(self.depth - start), rows: self.rows.wrapping_add(start), ..self };
            // SAFETY: the part lies inside the whole product.
            unsafe {
                match self.float {
                    Float::F32 => Self { float: Float::F32, ..part }.all_rows::<S>(),
                    Float::F16 => Self { float: Float::F16, ..part }.all_rows::<S>(),
                    Float::Bf16 => Self { float: Float::Bf16, ..part }.all_rows::<S>(),
                }
            }
        }
    }
}

impl Product {
    #[inline(always)]
    unsafe fn all_rows<S: Simd>(self) {
        let mut row = 0;
        // SAFETY: no tile passes `count`.
        unsafe {
            while S::LANES == 16 && row + 12 <= self.count {
                row += self.across::<S, 12>(row);
            }
            while row + 6 <= self.count && row + 8 != self.count {
                row += self.across::<S, 6>(row);
            }
            while row + 4 <= self.count {
                row += self.across::<S, 4>(row);
            }
            match self.count - row {
                3 => _ = self.across::<S, 3>(row),
                2 => self.whole_width::<S, 2>(row),
                1 => self.whole_width::<S, 1>(row),
                _ => {}
            }
        }
    }

    /// Returns `ROWS`.
    #[inline(always)]
    unsafe fn across<S: Simd, const ROWS: usize>(self, row: usize) -> usize {
        for pair in 0..STRIP / (2 * S::LANES) {
            // SAFETY: the lanes lie inside the strip, and the caller keeps the rows below `count`.
            unsafe { self.tile::<S, ROWS, 2>(row, 2 * pair * S::LANES) };
        }
        ROWS
    }

    #[inline(always)]
    unsafe fn whole_width<S: Simd, const ROWS: usize>(self, row: usize) {
        // SAFETY: the vectors make one strip, and the caller keeps the rows below `count`.
        unsafe { if S::LANES == 8 { self.tile::<S, ROWS, 4>(row, 0) } else { self.tile::<S, ROWS, 2>(row, 0) } }
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(self, first: usize, lane: usize) {
        // SAFETY: the fields give the sizes of the strip, the rows and the sums, and the tile lies inside them.
        unsafe {
            let (rows, out) = (self.rows.add(first * self.row_stride), self.sums.add(first * STRIP + lane));
            let mut sums = [[S::splat(0.0); VECTORS]; ROWS];
            unroll!(row < ROWS => {
                unroll!(vector < VECTORS => {
                    sums[row][vector] = S::load(out.add(row * STRIP + vector * S::LANES));
                });
            });
            for column in 0..self.depth {
                S::prefetch(self.strip.wrapping_add((DEPTH + column) * STRIP * self.float.bytes()));
                let mut weights = [S::splat(0.0); VECTORS];
                unroll!(vector < VECTORS => {
                    let at = self.strip.add((column * STRIP + lane + vector * S::LANES) * self.float.bytes());
                    weights[vector] = match self.float {
                        Float::F32 => S::load(at.cast()),
                        Float::F16 => S::load_f16(at.cast()),
                        Float::Bf16 => S::load_bf16(at.cast()),
                    };
                });
                unroll!(row < ROWS => {
                    let value = S::splat(*rows.add(row * self.row_stride + column));
                    unroll!(vector < VECTORS => {
                        sums[row][vector] = S::fma(value, weights[vector], sums[row][vector]);
                    });
                });
            }
            unroll!(row < ROWS => {
                unroll!(vector < VECTORS => {
                    S::store(out.add(row * STRIP + vector * S::LANES), sums[row][vector]);
                });
            });
        }
    }
}
