//! Attention over a paged cache: normalisation, rotation, scores, softmax and the weighted sum in one pass.
//!
//! Keys, values, queries and weights are 16-bit integers times a scale, which multiply twice as fast as floats. For one
//! head, a page holds a strip of keys with a lane for each position, then strips of values with a lane for each
//! dimension, and then each position's two scales.

use std::f32::consts::LOG2_E;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::pairs::Product;
use super::simd::{exp2, inverse_rms, largest, peak};
use super::{Kernel, STRIP, Simd};

/// Positions in a page.
pub const PAGE: usize = STRIP;
/// The largest size of a head. It must also be a multiple of 16.
pub const LARGEST_HEAD: usize = 256;
/// The most queries that [`Attend`] takes.
pub const QUERIES: usize = 24;

/// The pages whose weights share a scale. Together those weights come to [`FULL`].
const SPAN: usize = 4;
/// The length of a key or a query as a vector of integers, and the largest part of a value. So no sum leaves 32 bits.
const FULL: f32 = 32_700.0;
/// The words from one row of integers to the next. Being constant, it needs no register.
const ROW: usize = LARGEST_HEAD / 2 + 16;

/// How many 16-bit values one head takes in a page.
pub fn head_values(size: usize) -> usize {
    scales_at(size) + 2 * size_of::<[f32; PAGE]>() / size_of::<u16>()
}

#[inline(always)]
fn scales_at(size: usize) -> usize {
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
        let (mut key, mut integers) = ([0.0; LARGEST_HEAD], [0_u32; LARGEST_HEAD / 2]);
        // SAFETY: `page` is writable for a whole head, and `slot` is below `PAGE`.
        unsafe {
            let scales = self.page.add(scales_at(size)).cast::<f32>().add(self.slot);
            self.key.finish::<S>(1.0, &mut key);
            *scales = round::<S>(&key[..size], length::<S>(&key[..size]), integers.as_mut_ptr());
            for (word, &pair) in integers[..size / 2].iter().enumerate() {
                *self.page.cast::<u32>().add(word * PAGE + self.slot) = pair;
            }

            *scales.add(PAGE) = round::<S>(self.value, peak::<S>(self.value), integers.as_mut_ptr());
            let values = self.page.add(size * PAGE + self.slot / 2 * 2 * STRIP + self.slot % 2);
            for dimension in 0..size {
                let to = values.add(dimension / STRIP * PAGE * STRIP + 2 * (dimension % STRIP));
                *to = *integers.as_ptr().cast::<u16>().add(dimension);
            }
        }
    }
}

#[inline(always)]
unsafe fn length<S: Simd>(values: &[f32]) -> f32 {
    // SAFETY: the values are whole vectors.
    (values.len() as f32).sqrt() / unsafe { inverse_rms::<S>(values.as_ptr(), values.len(), 0.0) }
}

/// Writes `values` as integers, of which `full` becomes [`FULL`], and returns their scale.
#[inline(always)]
unsafe fn round<S: Simd>(values: &[f32], full: f32, to: *mut u32) -> f32 {
    // A hidden position's scale is multiplied by zero, which an infinity or a NaN would survive.
    let scale = if full.is_finite() { full.max(1e-20) / FULL } else { 1.0 };
    for vector in 0..values.len() / S::LANES {
        // SAFETY: `to` is writable for a 16-bit integer for each value.
        unsafe {
            let scaled = S::mul(S::load(values.as_ptr().add(vector * S::LANES)), S::splat(scale.recip()));
            S::store_i16(to.cast::<i16>().add(vector * S::LANES), scaled);
        }
    }
    scale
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
        let mut rows = MaybeUninit::<[[u32; ROW]; QUERIES]>::uninit();
        let mut sums = MaybeUninit::<[[f32; LARGEST_HEAD]; QUERIES]>::uninit();
        let (rows, sums) = (rows.as_mut_ptr().cast::<u32>(), sums.as_mut_ptr().cast::<f32>());
        let sum_stride = size.next_multiple_of(STRIP);
        let (mut row_scales, mut shifts, mut totals) = ([0.0; QUERIES], [0.0; QUERIES], [0.0; QUERIES]);
        let mut floats = [0.0; LARGEST_HEAD];
        // SAFETY: `count` is at most `QUERIES`, each row is written before it is read, and the pages and scores cover
        // every visible position.
        unsafe {
            for (row, scale) in row_scales[..count].iter_mut().enumerate() {
                query(row).head.finish::<S>(LOG2_E / divisor, &mut floats);
                *scale = round::<S>(&floats[..size], length::<S>(&floats[..size]), rows.add(row * ROW));
            }
            for index in pages.clone() {
                let keys = Product {
                    pieces: &[page(index).cast()],
                    depth: size / 2,
                    ahead: &[page(index + 1).cast()],
                    lane_scales: &*page(index).add(scales_at(size)).cast(),
                    rows,
                    row_stride: ROW,
                    row_scales: &row_scales[..count],
                    sums: scores.as_mut_ptr().add(index * PAGE - start),
                    sum_stride: stride,
                    add: false,
                };
                keys.run::<S>();
            }
            for (row, shift) in shifts[..count].iter_mut().enumerate() {
                let (scores, visible) = (&mut scores[row * stride..][..width], query(row).visible);
                scores[..visible.start - start].fill(f32::NEG_INFINITY);
                scores[visible.end - start..].fill(f32::NEG_INFINITY);
                // The largest weight is 2^40, which keeps products with the smallest away from slow subnormal numbers.
                *shift = 40.0 - largest::<S>(scores.as_ptr(), width);
            }

            // Spans are counted from the first position of all, so that a query's do not depend on the other queries.
            for span in pages.start / SPAN..pages.end.div_ceil(SPAN) {
                let first = pages.start.max(span * SPAN);
                let length = pages.end.min((span + 1) * SPAN) - first;
                let (mut own, mut next) = ([std::ptr::null(); SPAN], [std::ptr::null(); SPAN]);
                for index in 0..length {
                    (own[index], next[index]) = (page(first + index), page(first + length + index));
                }
                for row in 0..count {
                    let scores = scores.as_ptr().add(row * stride + first * PAGE - start);
                    let (total, scaled) = weigh::<S>(scores, shifts[row], &own[..length], size, &mut floats);
                    totals[row] += total;
                    row_scales[row] = round::<S>(&floats[..length * PAGE], scaled, rows.add(row * ROW));
                }
                for dimension in (0..size).step_by(STRIP) {
                    let (mut pieces, mut ahead) = ([std::ptr::null(); SPAN], [std::ptr::null(); SPAN]);
                    for index in 0..length {
                        pieces[index] = own[index].add((size + dimension) * PAGE).cast();
                        ahead[index] = next[index].wrapping_add((size + dimension) * PAGE).cast();
                    }
                    let values = Product {
                        pieces: &pieces[..length],
                        depth: PAGE / 2,
                        ahead: &ahead,
                        lane_scales: &[1.0; STRIP],
                        rows,
                        row_stride: ROW,
                        row_scales: &row_scales[..count],
                        sums: sums.add(dimension),
                        sum_stride,
                        add: first > pages.start,
                    };
                    values.run::<S>();
                }
            }
            for (row, total) in totals[..count].iter().enumerate() {
                let out = query(row).out;
                for at in (0..size).step_by(S::LANES) {
                    S::store(out.add(at), S::mul(S::load(sums.add(row * sum_stride + at)), S::splat(total.recip())));
                }
            }
        }
    }
}

/// Turns the base-two scores of some pages into unnormalised weights, and writes each times the scale of its value.
/// Returns the sum of the weights, and that of what it wrote.
#[inline(always)]
unsafe fn weigh<S: Simd>(
    scores: *const f32,
    shift: f32,
    pages: &[*const u16],
    size: usize,
    scaled: &mut [f32; LARGEST_HEAD],
) -> (f32, f32) {
    const { assert!(SPAN * PAGE <= LARGEST_HEAD) };
    // SAFETY: there is a score for each position of the pages, and those are at most a span.
    unsafe {
        let (mut total, mut scaled_total) = (S::splat(0.0), S::splat(0.0));
        for at in (0..pages.len() * PAGE).step_by(S::LANES) {
            let scales = pages[at / PAGE].add(scales_at(size)).cast::<f32>().add(PAGE + at % PAGE);
            let weights = exp2::<S>(S::add(S::load(scores.add(at)), S::splat(shift)));
            let products = S::mul(weights, S::load(scales));
            S::store(scaled.as_mut_ptr().add(at), products);
            (total, scaled_total) = (S::add(total, weights), S::add(scaled_total, products));
        }
        (S::sum(total), S::sum(scaled_total))
    }
}
