//! Reductions over a row of logits, padded to a multiple of 32 with negative infinity.

use std::f32::consts::LOG2_E;

use super::simd::{exp2, largest};
use super::{Kernel, STRIP, Simd};

/// The index of the first largest logit.
pub struct Best<'a>(pub &'a [f32]);

impl Kernel for Best<'_> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<S: Simd>(self) -> usize {
        const RUN: usize = 8 * STRIP;
        let (mut best, mut start) = (f32::NEG_INFINITY, 0);
        for (index, run) in self.0.chunks(RUN).enumerate() {
            // SAFETY: the row is padded, so every run is a multiple of 32.
            let value = unsafe { largest::<S>(run.as_ptr(), run.len()) };
            if value > best {
                (best, start) = (value, index * RUN);
            }
        }
        start + self.0[start..].iter().position(|&logit| logit == best).unwrap_or(0)
    }
}

/// The logarithm of the softmax's denominator.
pub struct LogSumExp<'a> {
    pub logits: &'a [f32],
    pub largest: f32,
}

impl Kernel for LogSumExp<'_> {
    type Output = f32;

    #[inline(always)]
    unsafe fn run<S: Simd>(self) -> f32 {
        // SAFETY: each load is of a whole chunk.
        unsafe {
            let mut total = S::splat(0.0);
            for vector in self.logits.chunks_exact(S::LANES) {
                let below = S::add(S::load(vector.as_ptr()), S::splat(-self.largest));
                total = S::add(total, exp2::<S>(S::mul(below, S::splat(LOG2_E))));
            }
            self.largest + S::sum(total).ln()
        }
    }
}
