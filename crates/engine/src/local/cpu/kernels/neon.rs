//! [`Simd`] for 64-bit Arm with dot products. Two registers make a vector, so the kernels see what AVX2 gives them:
//! sixteen vectors of eight lanes.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;

use super::activations::Range;
use super::simd::inlined;
use super::{Kernel, Level, Simd};

pub fn levels() -> Vec<Level> {
    if std::arch::is_aarch64_feature_detected!("dotprod") { vec![Level::Neon] } else { Vec::new() }
}

/// # Safety
/// The CPU has dot products, and the kernel's pointers are valid.
#[target_feature(enable = "neon,dotprod")]
pub unsafe fn with_neon<K: Kernel>(kernel: K) -> K::Output {
    // SAFETY: as the caller promises.
    unsafe { kernel.run::<Neon>() }
}

/// Its intrinsic is not stable yet.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("sdot {0:v}.4s, {1:v}.16b, {2:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack));
    }
    sums
}

/// Applies an intrinsic to both registers of its arguments.
macro_rules! both {
    ($function:ident($($argument:expr),*)) => {
        [$function($($argument[0]),*), $function($($argument[1]),*)]
    };
}

type Floats = [float32x4_t; 2];
type Integers = [uint32x4_t; 2];

pub struct Neon;

impl Simd for Neon {
    const LANES: usize = 8;
    const WIDE_SUMS: bool = true;
    const SIGNED_WEIGHTS: bool = true;
    type Floats = Floats;
    type Integers = Integers;

    inlined! {
        fn splat(value: f32) -> Floats { [vdupq_n_f32(value); 2] }
        fn load(from: *const f32) -> Floats { [vld1q_f32(from), vld1q_f32(from.add(4))] }
        fn load_f16(from: *const u16) -> Floats {
            let (low, high): (float32x4_t, float32x4_t);
            asm!(
                "fcvtl {0:v}.4s, {2:v}.4h", "fcvtl2 {1:v}.4s, {2:v}.8h",
                out(vreg) low, lateout(vreg) high, in(vreg) vld1q_u16(from), options(pure, nomem, nostack),
            );
            [low, high]
        }
        fn load_bf16(from: *const u16) -> Floats {
            let halves = vld1q_u16(from);
            transmute::<Integers, Floats>([vshll_n_u16::<16>(vget_low_u16(halves)), vshll_high_n_u16::<16>(halves)])
        }
        fn store(to: *mut f32, value: Floats) { to.cast::<Floats>().write_unaligned(value) }
        fn store_i16(to: *mut i16, value: Floats) {
            let [low, high] = both!(vcvtnq_s32_f32(value));
            vst1q_s16(to, vqmovn_high_s32(vqmovn_s32(low), high))
        }
        fn add(a: Floats, b: Floats) -> Floats { both!(vaddq_f32(a, b)) }
        fn mul(a: Floats, b: Floats) -> Floats { both!(vmulq_f32(a, b)) }
        fn div(a: Floats, b: Floats) -> Floats { both!(vdivq_f32(a, b)) }
        fn fma(a: Floats, b: Floats, c: Floats) -> Floats { both!(vfmaq_f32(c, a, b)) }
        fn max(a: Floats, b: Floats) -> Floats { both!(vbslq_f32(both!(vcgtq_f32(a, b)), a, b)) }
        fn min(a: Floats, b: Floats) -> Floats { both!(vbslq_f32(both!(vcltq_f32(a, b)), a, b)) }
        fn sum(value: Floats) -> f32 { vaddvq_f32(vaddq_f32(value[0], value[1])) }
        fn largest(value: Floats) -> f32 { vmaxvq_f32(vmaxq_f32(value[0], value[1])) }
        fn low_bits_as_exponent(value: Floats) -> Floats {
            transmute::<Integers, Floats>(Self::field(transmute::<Floats, Integers>(value), 0, 23, u32::MAX))
        }
        fn splat_bits(value: u32) -> Integers { [vdupq_n_u32(value); 2] }
        fn load_bytes(from: *const u8) -> Integers { from.cast::<Integers>().read_unaligned() }
        fn widen(from: *const i8) -> Integers {
            let words = vmovl_s8(vld1_s8(from));
            both!(vreinterpretq_u32_s32([vmovl_s16(vget_low_s16(words)), vmovl_high_s16(words)]))
        }
        fn to_floats(value: Integers) -> Floats { both!(vcvtq_f32_s32(both!(vreinterpretq_s32_u32(value)))) }
        fn multiply_add(a: Integers, b: Integers, c: Integers) -> Integers { both!(vmlaq_u32(c, a, b)) }
        fn store_bytes(to: *mut u8, value: Integers) { to.cast::<Integers>().write_unaligned(value) }
        fn or(a: Integers, b: Integers) -> Integers { both!(vorrq_u32(a, b)) }
        fn xor(a: Integers, b: Integers) -> Integers { both!(veorq_u32(a, b)) }
        fn field(value: Integers, right: i32, left: i32, mask: u32) -> Integers {
            let lowered = both!(vshlq_u32(value, [vdupq_n_s32(-right); 2]));
            let raised = both!(vshlq_u32(lowered, [vdupq_n_s32(left); 2]));
            both!(vandq_u32(raised, Self::splat_bits(mask)))
        }
        fn dot(sums: Integers, weights: Integers, activations: Integers) -> Integers {
            both!(sdot(sums, weights, activations))
        }
        fn dot_pairs(sums: Integers, a: Integers, b: Integers) -> Integers { both!(dot_pairs(sums, a, b)) }
        fn scale_sums(sums: Integers, multiplier: Integers) -> Floats {
            transmute::<Integers, Floats>(both!(vaddq_u32(transmute::<Floats, Integers>(Self::to_floats(sums)), multiplier)))
        }
        fn block_peak(values: *const f32, _range: Range) -> f32 {
            let mut peak = Self::splat(0.0);
            for at in [0, 8, 16, 24] {
                let magnitudes = both!(vabsq_f32(Self::load(values.add(at))));
                peak = both!(vmaxq_f32(peak, magnitudes));
            }
            Self::largest(peak)
        }
        fn round_block(values: *const f32, scale: f32) -> ([u32; 8], [i32; 4]) {
            let (first, second) = (round_half(values, scale), round_half(values.add(16), scale));
            let sums = [vaddlvq_s8(first).into(), 0, vaddlvq_s8(second).into(), 0];
            (transmute::<[int8x16_t; 2], [u32; 8]>([first, second]), sums)
        }
        fn prefetch(address: *const u8) { asm!("prfm pldl1keep, [{0}]", in(reg) address, options(readonly, nostack)) }
    }
}

inlined! {
    fn dot_pairs(sums: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
        let (a, b) = (vreinterpretq_s32_u32(a), vreinterpretq_s32_u32(b));
        let low = vmlal_s16(vreinterpretq_s32_u32(sums), vmovn_s32(a), vmovn_s32(b));
        vreinterpretq_u32_s32(vmlal_s16(low, vshrn_n_s32::<16>(a), vshrn_n_s32::<16>(b)))
    }
    fn round_eight(values: *const f32, scale: f32) -> int8x8_t {
        let scaled = Neon::mul(Neon::load(values), Neon::splat(scale));
        let [low, high] = both!(vcvtnq_s32_f32(scaled));
        vqmovn_s16(vqmovn_high_s32(vqmovn_s32(low), high))
    }
    fn round_half(values: *const f32, scale: f32) -> int8x16_t {
        vcombine_s8(round_eight(values, scale), round_eight(values.add(8), scale))
    }
}
