//! The product of a strip of floats and rows of `f32`, for unquantised weights and both halves of attention.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use super::format::Float;
use super::{Kernel, STRIP, Simd};

/// How many columns are multiplied by every row before the next, so that they stay in the first-level cache.
const DEPTH: usize = 128;

/// `count` rows of `depth` values times a strip of `depth` columns.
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
    pub sum_stride: usize,
    /// Whether to add to `sums`, or overwrite them.
    pub add: bool,
    /// The strip that comes next, to fetch meanwhile. It need not be valid.
    pub ahead: *const u8,
}

impl Kernel for Product {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        for start in (0..self.depth).step_by(DEPTH) {
            let strip = self.strip.wrapping_add(start * STRIP * self.float.bytes());
            let part = Self {
                strip,
                depth: DEPTH.min(self.depth - start),
                rows: self.rows.wrapping_add(start),
                add: self.add || start > 0,
                ahead: strip.wrapping_add(DEPTH * STRIP * self.float.bytes()),
                ..self
            };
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
    pub(super) unsafe fn all_rows<S: Simd>(self) {
        let mut row = 0;
        unsafe {
            while row + 6 <= self.count {
                for lane in (0..STRIP).step_by(2 * S::LANES) {
                    self.tile::<S, 6, 2>(row, lane);
                }
                row += 6;
            }
            if row + 3 <= self.count {
                for lane in (0..STRIP).step_by(2 * S::LANES) {
                    self.tile::<S, 3, 2>(row, lane);
                }
                row += 3;
            }
            match self.count - row {
                2 => self.whole_width::<S, 2>(row),
                1 => self.whole_width::<S, 1>(row),
                _ => {}
            }
        }
    }

    #[inline(always)]
    unsafe fn whole_width<S: Simd, const ROWS: usize>(self, row: usize) {
        unsafe { if S::LANES == 8 { self.tile::<S, ROWS, 4>(row, 0) } else { self.tile::<S, ROWS, 2>(row, 0) } }
    }

    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(self, row: usize, lane: usize) {
        unsafe {
            let (rows, out) = (self.rows.add(row * self.row_stride), self.sums.add(row * self.sum_stride + lane));
            let mut sums = [[S::splat(0.0); VECTORS]; ROWS];
            if self.add {
                for (row, sums) in sums.iter_mut().enumerate() {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = S::load(out.add(row * self.sum_stride + vector * S::LANES));
                    }
                }
            }
            for column in 0..self.depth {
                _mm_prefetch::<_MM_HINT_T0>(self.ahead.wrapping_add(column * STRIP * self.float.bytes()).cast());
                let mut weights = [S::splat(0.0); VECTORS];
                for (vector, weights) in weights.iter_mut().enumerate() {
                    let at = self.strip.add((column * STRIP + lane + vector * S::LANES) * self.float.bytes());
                    *weights = match self.float {
                        Float::F32 => S::load(at.cast()),
                        Float::F16 => S::load_f16(at.cast()),
                        Float::Bf16 => S::load_bf16(at.cast()),
                    };
                }
                for (row, sums) in sums.iter_mut().enumerate() {
                    let value = S::splat(*rows.add(row * self.row_stride + column));
                    for (index, sum) in sums.iter_mut().enumerate() {
                        *sum = S::fma(value, weights[index], *sum);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                for (vector, sum) in sums.into_iter().enumerate() {
                    S::store(out.add(row * self.sum_stride + vector * S::LANES), sum);
                }
            }
        }
    }
}
