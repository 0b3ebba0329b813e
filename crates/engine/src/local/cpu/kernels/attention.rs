//! Attention over a paged F16 cache: normalisation, rotation, scores, softmax and the weighted sum in one pass.
//!
//! For one head, a page holds a strip of keys with a lane for each position, and then strips of values with a lane
//! for each dimension.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use super::dense::Product;
use super::format::Float;
use super::simd::{exp2, inverse_rms, largest};
use super::{Kernel, STRIP, Simd};

/// Positions in a page.
pub const PAGE: usize = STRIP;
/// The largest size of a head. It must also be a multiple of 16.
pub const LARGEST_HEAD: usize = 256;
/// The most queries that [`Attend`] takes.
pub const QUERIES: usize = 24;

/// How many F16 values one head takes in a page.
pub fn head_values(size: usize) -> usize {
    (size + size.next_multiple_of(STRIP)) * PAGE
}

/// How many `f32` [`Attend`] needs for its scores.
pub fn score_values(positions: usize) -> usize {
    // The odd half strip keeps rows from falling into the same cache sets.
    QUERIES * (positions.next_multiple_of(2 * PAGE) + STRIP / 2)
}

/// One head of one token as the projection left it, and what is still to be done to it.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub values: &'a [f32],
    /// The weights and epsilon of an RMS normalisation.
    pub norm: Option<(&'a [f32], f32)>,
    /// The position's cosines, then its sines. Dimensions past as many as these are not rotated.
    pub angles: &'a [f32],
    /// Whether neighbours rotate together, or the two halves.
    pub interleaved: bool,
}

impl Head<'_> {
    #[inline(always)]
    unsafe fn finish<S: Simd>(self, scale: f32, out: &mut [f32; LARGEST_HEAD]) {
        let (size, half) = (self.values.len(), self.angles.len() / 2);
        let mut normal = [0.0; LARGEST_HEAD];
        let mut values = self.values;
        if let Some((weights, epsilon)) = self.norm {
            // SAFETY: a head's size is a multiple of 16.
            let scale = unsafe { inverse_rms::<S>(values.as_ptr(), size, epsilon) };
            for index in 0..size {
                normal[index] = values[index] * scale * weights[index];
            }
            values = &normal[..size];
        }
        out[2 * half..size].copy_from_slice(&values[2 * half..]);
        for value in &mut out[2 * half..size] {
            *value *= scale;
        }
        // Queries and keys are reordered alike, so interleaved pairs need not be put back.
        let (firsts, seconds) = out[..size].split_at_mut(half);
        let (cosines, sines) = self.angles.split_at(half);
        for pair in 0..half {
            let (first, second) = match self.interleaved {
                true => (values[2 * pair], values[2 * pair + 1]),
                false => (values[pair], values[half + pair]),
            };
            firsts[pair] = (first * cosines[pair] - second * sines[pair]) * scale;
            seconds[pair] = (first * sines[pair] + second * cosines[pair]) * scale;
        }
    }
}

/// Writes one position of one head to its page.
pub struct Store<'a> {
    pub key: Head<'a>,
    pub value: &'a [f32],
    /// Writable for [`head_values`].
    pub page: *mut u16,
    pub slot: usize,
}

impl Kernel for Store<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let size = self.value.len();
        let (mut key, mut halves) = ([0.0; LARGEST_HEAD], [0; LARGEST_HEAD]);
        // SAFETY: `page` is writable for a whole head, and `slot` is below `PAGE`.
        unsafe {
            self.key.finish::<S>(1.0, &mut key);
            for at in (0..size).step_by(S::LANES) {
                S::store_f16(halves.as_mut_ptr().add(at), finite_f16::<S>(S::load(key.as_ptr().add(at))));
                let to = self.page.add(size * PAGE + (at / STRIP * PAGE + self.slot) * STRIP + at % STRIP);
                S::store_f16(to, finite_f16::<S>(S::load(self.value.as_ptr().add(at))));
            }
            for (dimension, &half) in halves[..size].iter().enumerate() {
                *self.page.add(dimension * PAGE + self.slot) = half;
            }
        }
    }
}

/// Hidden positions are multiplied by zero, which an infinity would survive.
#[inline(always)]
unsafe fn finite_f16<S: Simd>(value: S::Floats) -> S::Floats {
    // SAFETY: the caller's CPU has `S`.
    unsafe { S::min(S::max(value, S::splat(-65_504.0)), S::splat(65_504.0)) }
}

/// One head of one token that attends.
pub struct Query<'a> {
    pub head: Head<'a>,
    pub visible: Range<usize>,
    /// Writable for the head's size.
    pub out: *mut f32,
}

/// Attends with queries that share a head of the cache, in order of position.
pub struct Attend<'a, Queries, Pages> {
    pub size: usize,
    pub count: usize,
    /// What the scores are divided by.
    pub divisor: f32,
    /// The query of an index below `count`.
    pub query: Queries,
    /// The head's place in the page of an index, or any pointer past the last page.
    pub page: Pages,
    /// Room for [`score_values`].
    pub scores: &'a mut [f32],
}

impl<'a, Queries, Pages> Kernel for Attend<'_, Queries, Pages>
where
    Queries: Fn(usize) -> Query<'a>,
    Pages: Fn(usize) -> *const u16,
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let Self { size, count, divisor, query, page, scores } = self;
        let (start, end) = (query(0).visible.start / PAGE * PAGE, query(count - 1).visible.end);
        let pages = start / PAGE..end.div_ceil(PAGE);
        let (width, stride) = (pages.len() * PAGE, score_values(end - start) / QUERIES);
        let mut rows = std::mem::MaybeUninit::<[[f32; LARGEST_HEAD]; QUERIES]>::uninit();
        let (rows, row_stride) = (rows.as_mut_ptr().cast::<f32>(), size.next_multiple_of(STRIP));
        let mut finished = [0.0; LARGEST_HEAD];
        let mut totals = [0.0; QUERIES];
        // SAFETY: `count` is at most `QUERIES`, each row is written before it is read, and the pages and scores cover
        // every visible position.
        unsafe {
            for row in 0..count {
                query(row).head.finish::<S>(LOG2_E / divisor, &mut finished);
                rows.add(row * row_stride).copy_from_nonoverlapping(finished.as_ptr(), size);
            }
            for index in pages.clone() {
                let keys = Product {
                    float: Float::F16,
                    strip: page(index).cast(),
                    depth: size,
                    rows,
                    row_stride,
                    count,
                    sums: scores.as_mut_ptr().add(index * PAGE - start),
                    sum_stride: stride,
                    add: false,
                    ahead: page(index + 1).cast(),
                };
                keys.all_rows::<S>();
            }
            for (row, total) in totals[..count].iter_mut().enumerate() {
                let (scores, visible) = (&mut scores[row * stride..][..width], query(row).visible);
                scores[..visible.start - start].fill(f32::NEG_INFINITY);
                scores[visible.end - start..].fill(f32::NEG_INFINITY);
                *total = exponentiate::<S>(scores);
            }
            for index in pages {
                for dimension in (0..size).step_by(STRIP) {
                    let at = (size + dimension) * PAGE;
                    let values = Product {
                        float: Float::F16,
                        strip: page(index).add(at).cast(),
                        depth: PAGE.min(end - index * PAGE),
                        rows: scores.as_ptr().add(index * PAGE - start),
                        row_stride: stride,
                        count,
                        sums: rows.add(dimension),
                        sum_stride: row_stride,
                        add: index * PAGE > start,
                        ahead: page(index + 1).wrapping_add(at).cast(),
                    };
                    values.all_rows::<S>();
                }
            }
            for (row, total) in totals[..count].iter().enumerate() {
                let out = query(row).out;
                for at in (0..size).step_by(S::LANES) {
                    S::store(out.add(at), S::mul(S::load(rows.add(row * row_stride + at)), S::splat(total.recip())));
                }
            }
        }
    }
}

/// Turns base-two scores into unnormalised weights, and returns their sum.
#[inline(always)]
unsafe fn exponentiate<S: Simd>(scores: &mut [f32]) -> f32 {
    // SAFETY: the scores are whole pages.
    unsafe {
        // The largest weight is 2^40, which keeps products with the smallest away from slow subnormal numbers.
        let shift = S::splat(40.0 - largest::<S>(scores.as_ptr(), scores.len()));
        let mut total = S::splat(0.0);
        for vector in scores.chunks_exact_mut(S::LANES) {
            let weights = exp2::<S>(S::add(S::load(vector.as_ptr()), shift));
            S::store(vector.as_mut_ptr(), weights);
            total = S::add(total, weights);
        }
        S::sum(total)
    }
}
