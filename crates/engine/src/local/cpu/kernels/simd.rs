//! What the kernels need of an instruction set.

use super::activations::Range;

/// Repeats `$body` with `$index` at each value below `$count`, a constant of at most 12.
///
/// Tiles stay in registers only if their loops are unrolled, and that must not depend on the caller's build profile.
macro_rules! unroll {
    ($index:ident < $count:expr => $body:block) => {
        unroll!($index, $count, $body; 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($index:ident, $count:expr, $body:block; $($value:literal)*) => {{
        const { assert!($count <= 12) };
        $(if const { $value < $count } {
            // Not a literal, or the lints would see the indices of the copies that are left out.
            let $index = $crate::local::cpu::kernels::simd::same($value);
            $body
        })*
    }};
}
pub(super) use unroll;

#[inline(always)]
pub const fn same(index: usize) -> usize {
    index
}

/// Declares each function `#[inline(always)] unsafe`.
macro_rules! inlined {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $body:block)*) => {$(
        #[inline(always)]
        unsafe fn $name($($argument: $type),*) $(-> $output)? {
            // SAFETY: the caller of a `Simd` method vouches for the instruction set and for any pointer.
            unsafe { $body }
        }
    )*};
}
pub(super) use inlined;

/// Vectors of 32-bit lanes. No load or store needs alignment.
///
/// Every method is unsafe for the same reasons: the CPU must have the instruction set, and a pointer must be valid
/// for a whole vector of its elements.
pub trait Simd {
    const LANES: usize;
    /// Whether [`Simd::dot`] sums in 32 bits. Otherwise a lane holds two 16-bit sums.
    const WIDE_SUMS: bool;
    /// Whether [`Simd::dot`] reads weights as signed bytes.
    const SIGNED_WEIGHTS: bool = false;
    /// Whether the K formats are [folded](super::folded). That takes wide sums of unsigned weights.
    const FOLDS: bool = Self::WIDE_SUMS && !Self::SIGNED_WEIGHTS;
    type Floats: Copy;
    type Integers: Copy;

    unsafe fn splat(value: f32) -> Self::Floats;
    unsafe fn load(from: *const f32) -> Self::Floats;
    unsafe fn load_f16(from: *const u16) -> Self::Floats;
    unsafe fn load_bf16(from: *const u16) -> Self::Floats;
    unsafe fn store(to: *mut f32, value: Self::Floats);
    /// Rounds to the nearest.
    unsafe fn store_i16(to: *mut i16, value: Self::Floats);
    unsafe fn add(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn div(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`.
    unsafe fn fma(a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    /// `b` if either is NaN.
    unsafe fn max(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `b` if either is NaN.
    unsafe fn min(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn sum(value: Self::Floats) -> f32;
    unsafe fn largest(value: Self::Floats) -> f32;
    /// Shifts the low bits of each lane into the exponent.
    unsafe fn low_bits_as_exponent(value: Self::Floats) -> Self::Floats;

    unsafe fn splat_bits(value: u32) -> Self::Integers;
    unsafe fn load_bytes(from: *const u8) -> Self::Integers;
    /// One byte for each lane.
    unsafe fn widen(from: *const i8) -> Self::Integers;
    unsafe fn to_floats(value: Self::Integers) -> Self::Floats;
    /// `a * b + c`, wrapping.
    unsafe fn multiply_add(a: Self::Integers, b: Self::Integers, c: Self::Integers) -> Self::Integers;
    unsafe fn store_bytes(to: *mut u8, value: Self::Integers);
    unsafe fn or(a: Self::Integers, b: Self::Integers) -> Self::Integers;
    unsafe fn xor(a: Self::Integers, b: Self::Integers) -> Self::Integers;
    /// `(value >> right << left) & mask`.
    unsafe fn field(value: Self::Integers, right: i32, left: i32, mask: u32) -> Self::Integers;
    /// Adds the products of each lane's four weights and four signed activations to `sums`.
    unsafe fn dot(sums: Self::Integers, weights: Self::Integers, activations: Self::Integers) -> Self::Integers;
    /// Adds the products of each lane's two signed 16-bit halves to `sums`.
    unsafe fn dot_pairs(sums: Self::Integers, a: Self::Integers, b: Self::Integers) -> Self::Integers;
    /// Keeps the optimiser from regrouping a chain of narrow sums, which would take more registers than there are.
    #[inline(always)]
    unsafe fn in_order(sums: Self::Integers) -> Self::Integers {
        sums
    }
    /// The sums of [`Simd::dot`] times a multiplier: with wide sums, what it adds to a float's bits, and else two equal
    /// `i16`.
    unsafe fn scale_sums(sums: Self::Integers, multiplier: Self::Integers) -> Self::Floats;

    /// The magnitude in 32 values that may become 127, so that their bytes keep to `range`.
    unsafe fn block_peak(values: *const f32, range: Range) -> f32;
    /// 32 values times `scale` as bytes, and two sums for each half. With narrow sums, those are of the bytes that
    /// share one.
    unsafe fn round_block(values: *const f32, scale: f32) -> ([u32; 8], [i32; 4]);
    /// Starts to fetch a cache line. Any address will do.
    unsafe fn prefetch(address: *const u8);
}

/// Two to the power of `x`, to a relative 3e-7. Exactly zero from -127 down.
#[inline(always)]
pub unsafe fn exp2<S: Simd>(x: S::Floats) -> S::Floats {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with the exponent's bias.
    const ROUND: f32 = 12_582_912.0 + 127.0;
    const POLYNOMIAL: [f32; 5] = [9.675_54e-3, 5.550_713e-2, 2.402_212e-1, 6.931_469_4e-1, 1.0];
    // SAFETY: the caller's CPU has `S`.
    unsafe {
        let x = S::min(S::splat(126.0), S::max(S::splat(-127.0), x));
        let rounded = S::add(x, S::splat(ROUND));
        let fraction = S::fma(S::add(rounded, S::splat(-ROUND)), S::splat(-1.0), x);
        let mut power = S::splat(1.327_647e-3);
        unroll!(index < POLYNOMIAL.len() => {
            power = S::fma(power, fraction, S::splat(POLYNOMIAL[index]));
        });
        S::mul(power, S::low_bits_as_exponent(rounded))
    }
}

/// The largest of `count` values, a multiple of 32.
#[inline(always)]
pub unsafe fn largest<S: Simd>(values: *const f32, count: usize) -> f32 {
    // SAFETY: the caller's CPU has `S`, and no load passes `count`.
    unsafe {
        let (mut even, mut odd) = (S::splat(f32::NEG_INFINITY), S::splat(f32::NEG_INFINITY));
        for pair in 0..count / (2 * S::LANES) {
            even = S::max(even, S::load(values.add(2 * pair * S::LANES)));
            odd = S::max(odd, S::load(values.add((2 * pair + 1) * S::LANES)));
        }
        S::largest(S::max(even, odd))
    }
}

/// The largest magnitude among values that fill whole vectors, or a tiny one if all are zero.
#[inline(always)]
pub unsafe fn peak<S: Simd>(values: &[f32]) -> f32 {
    // SAFETY: the caller's CPU has `S`, and no load passes the end.
    unsafe {
        let (mut highest, mut lowest) = (S::splat(1e-20), S::splat(0.0));
        for vector in 0..values.len() / S::LANES {
            let values = S::load(values.as_ptr().add(vector * S::LANES));
            (highest, lowest) = (S::max(highest, values), S::min(lowest, values));
        }
        S::largest(S::max(highest, S::mul(lowest, S::splat(-1.0))))
    }
}

/// One over the root mean square of `count` values, a multiple of 16.
#[inline(always)]
pub unsafe fn inverse_rms<S: Simd>(values: *const f32, count: usize, epsilon: f32) -> f32 {
    // SAFETY: the caller's CPU has `S`, and no load passes `count`.
    unsafe {
        let mut squares = S::splat(0.0);
        for vector in 0..count / S::LANES {
            let value = S::load(values.add(vector * S::LANES));
            squares = S::fma(value, value, squares);
        }
        (S::sum(squares) / count as f32 + epsilon).sqrt().recip()
    }
}
