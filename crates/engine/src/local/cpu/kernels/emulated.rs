//! Instructions that a test's CPU may lack, in terms of AVX2.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes its caller's promise on to AVX2")]

use std::arch::x86_64::{__m256, __m256i};
use std::array::from_fn;
use std::mem::transmute;

use super::Simd;
use super::activations::Range;
use super::amx::{MatrixUnit, Sums};
use super::folded::GROUP;
use super::grouped::Group;
use super::x86::Avx2;

type Half = Avx2<false>;

/// AVX-512 as two halves of AVX2, so that the kernels' 16-lane paths run on any machine.
pub struct Emulated512<const VNNI: bool>;

macro_rules! by_halves {
    ($($name:ident($($argument:ident),*): $type:ty;)*) => {$(
        unsafe fn $name($($argument: $type),*) -> $type {
            [0, 1].map(|half| unsafe { Half::$name($($argument[half]),*) })
        }
    )*};
}

macro_rules! memory_by_halves {
    ($(load $load:ident($from:ty, $step:literal) -> $loaded:ty;)* $(store $store:ident($to:ty, $gap:literal, $stored:ty);)*) => {
        $(unsafe fn $load(from: *const $from) -> $loaded {
            [0, $step].map(|at| unsafe { Half::$load(from.add(at)) })
        })*
        $(unsafe fn $store(to: *mut $to, value: $stored) {
            (0..2).for_each(|half| unsafe { Half::$store(to.add(half * $gap), value[half]) })
        })*
    };
}

impl<const VNNI: bool> Simd for Emulated512<VNNI> {
    const LANES: usize = 16;
    const WIDE_SUMS: bool = VNNI;
    type Floats = [__m256; 2];
    type Integers = [__m256i; 2];

    by_halves! {
        add(a, b): Self::Floats;
        mul(a, b): Self::Floats;
        div(a, b): Self::Floats;
        fma(a, b, c): Self::Floats;
        max(a, b): Self::Floats;
        min(a, b): Self::Floats;
        low_bits_as_exponent(value): Self::Floats;
        multiply_add(a, b, c): Self::Integers;
        dot_pairs(sums, a, b): Self::Integers;
        or(a, b): Self::Integers;
        xor(a, b): Self::Integers;
    }

    memory_by_halves! {
        load load(f32, 8) -> Self::Floats;
        load load_f16(u16, 8) -> Self::Floats;
        load load_bf16(u16, 8) -> Self::Floats;
        load widen(i8, 8) -> Self::Integers;
        load load_bytes(u8, 32) -> Self::Integers;
        store store(f32, 8, Self::Floats);
        store store_i16(i16, 8, Self::Floats);
        store store_bytes(u8, 32, Self::Integers);
    }

    unsafe fn splat(value: f32) -> Self::Floats {
        [unsafe { Half::splat(value) }; 2]
    }

    unsafe fn sum([low, high]: Self::Floats) -> f32 {
        unsafe { Half::sum(Half::add(low, high)) }
    }

    unsafe fn largest([low, high]: Self::Floats) -> f32 {
        unsafe { Half::largest(Half::max(low, high)) }
    }

    unsafe fn splat_bits(value: u32) -> Self::Integers {
        [unsafe { Half::splat_bits(value) }; 2]
    }

    unsafe fn to_floats(value: Self::Integers) -> Self::Floats {
        value.map(|half| unsafe { Half::to_floats(half) })
    }

    unsafe fn field(value: Self::Integers, right: i32, left: i32, mask: u32) -> Self::Integers {
        value.map(|half| unsafe { Half::field(half, right, left, mask) })
    }

    unsafe fn dot(sums: Self::Integers, unsigned: Self::Integers, signed: Self::Integers) -> Self::Integers {
        if !VNNI {
            return [0, 1].map(|half| unsafe { Half::dot(sums[half], unsigned[half], signed[half]) });
        }
        let (mut sums, unsigned, signed) = (lanes(sums), lanes(unsigned), lanes(signed));
        for lane in 0..16 {
            let pairs = unsigned[lane].to_le_bytes().into_iter().zip(signed[lane].to_le_bytes());
            sums[lane] += pairs.map(|(unsigned, signed)| i32::from(unsigned) * i32::from(signed as i8)).sum::<i32>();
        }
        unsafe { transmute::<[i32; 16], [__m256i; 2]>(sums) }
    }

    unsafe fn scale_sums(sums: Self::Integers, multiplier: Self::Integers) -> Self::Floats {
        if !VNNI {
            return [0, 1].map(|half| unsafe { Half::scale_sums(sums[half], multiplier[half]) });
        }
        let (sums, exponent) = (lanes(sums), lanes(multiplier)[0] as u32);
        unsafe { transmute::<[u32; 16], [__m256; 2]>(sums.map(|sum| (sum as f32).to_bits() + exponent)) }
    }

    unsafe fn block_peak(values: *const f32, range: Range) -> f32 {
        unsafe { Avx2::<VNNI>::block_peak(values, range) }
    }

    unsafe fn round_block(values: *const f32, scale: f32) -> ([u32; 8], [i32; 4]) {
        unsafe { Half::round_block(values, scale) }
    }

    unsafe fn prefetch(_: *const u8) {}
}

fn lanes(vector: [__m256i; 2]) -> [i32; 16] {
    unsafe { transmute(vector) }
}

/// What the manual says of `tdpbsud`, for the shapes that the kernel configures.
pub struct EmulatedUnit;

impl MatrixUnit for EmulatedUnit {
    unsafe fn multiply(tokens: *const Group, weights: *const u8, sums: *mut Sums) {
        let dot = |token: usize, row: usize| {
            let product = |column: usize| unsafe {
                let weight = *weights.add(column / 4 * 128 + row * 4 + column % 4);
                i32::from(*tokens.add(token).cast::<i8>().add(column)) * i32::from(weight)
            };
            (0..GROUP).map(product).sum()
        };
        unsafe { sums.write(Sums(from_fn(|token| from_fn(|row| dot(token, row))))) }
    }
}
