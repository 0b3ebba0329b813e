//! [`Simd`] for AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::activations::{MAGNITUDES, Range};
use super::simd::inlined;
use super::{Kernel, Level, Simd};

/// Those of this CPU, slowest first.
pub fn levels() -> Vec<Level> {
    let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
    let avx512 = avx2
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl");
    let all = [
        (avx2, Level::Avx2),
        (avx2 && is_x86_feature_detected!("avxvnni"), Level::Avx2Vnni),
        (avx512, Level::Avx512),
        (avx512 && is_x86_feature_detected!("avx512vnni"), Level::Avx512Vnni),
    ];
    all.into_iter().filter(|(is_present, _)| *is_present).map(|(_, level)| level).collect()
}

/// Declares a function that runs a kernel with some of the CPU's features on.
macro_rules! entry {
    ($name:ident, $features:literal) => {
        /// # Safety
        /// The CPU has the features, `S` needs no others, and the kernel's pointers are valid.
        #[target_feature(enable = $features)]
        pub unsafe fn $name<S: Simd, K: Kernel>(kernel: K) -> K::Output {
            // SAFETY: as the caller promises.
            unsafe { kernel.run::<S>() }
        }
    };
}
entry!(with_avx2, "avx2,fma,f16c");
entry!(with_avx2_vnni, "avx2,fma,f16c,avxvnni");
entry!(with_avx512, "avx2,fma,f16c,avx512f,avx512bw,avx512vl");
entry!(with_avx512_vnni, "avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512vnni");

#[inline]
#[target_feature(enable = "avx2")]
fn opaque_256(mut sums: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

#[inline]
#[target_feature(enable = "avx512f")]
fn opaque_512(mut sums: __m512i) -> __m512i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(zmm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

pub struct Avx2<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const LANES: usize = 8;
    const WIDE_SUMS: bool = VNNI;
    type Floats = __m256;
    type Integers = __m256i;

    inlined! {
        fn splat(value: f32) -> __m256 { _mm256_set1_ps(value) }
        fn load(from: *const f32) -> __m256 { _mm256_loadu_ps(from) }
        fn load_f16(from: *const u16) -> __m256 { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) }
        fn load_bf16(from: *const u16) -> __m256 {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))))
        }
        fn store(to: *mut f32, value: __m256) { _mm256_storeu_ps(to, value) }
        fn store_i16(to: *mut i16, value: __m256) {
            let wide = _mm256_cvtps_epi32(value);
            _mm_storeu_si128(to.cast(), _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256::<1>(wide)))
        }
        fn add(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn mul(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn div(a: __m256, b: __m256) -> __m256 { _mm256_div_ps(a, b) }
        fn fma(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        fn max(a: __m256, b: __m256) -> __m256 { _mm256_max_ps(a, b) }
        fn min(a: __m256, b: __m256) -> __m256 { _mm256_min_ps(a, b) }
        fn sum(value: __m256) -> f32 {
            let four = _mm_add_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps::<1>(value));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
        fn largest(value: __m256) -> f32 {
            let four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps::<1>(value));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
        fn low_bits_as_exponent(value: __m256) -> __m256 {
            _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(value)))
        }
        fn splat_bits(value: u32) -> __m256i { _mm256_set1_epi32(value as i32) }
        fn load_bytes(from: *const u8) -> __m256i { _mm256_loadu_si256(from.cast()) }
        fn widen(from: *const i8) -> __m256i { _mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast())) }
        fn to_floats(value: __m256i) -> __m256 { _mm256_cvtepi32_ps(value) }
        fn multiply_add(a: __m256i, b: __m256i, c: __m256i) -> __m256i { _mm256_add_epi32(_mm256_mullo_epi32(a, b), c) }
        fn store_bytes(to: *mut u8, value: __m256i) { _mm256_storeu_si256(to.cast(), value) }
        fn or(a: __m256i, b: __m256i) -> __m256i { _mm256_or_si256(a, b) }
        fn xor(a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn field(value: __m256i, right: i32, left: i32, mask: u32) -> __m256i {
            let lowered = _mm256_srl_epi32(value, _mm_cvtsi32_si128(right));
            _mm256_and_si256(_mm256_sll_epi32(lowered, _mm_cvtsi32_si128(left)), Self::splat_bits(mask))
        }
        fn dot(sums: __m256i, weights: __m256i, activations: __m256i) -> __m256i {
            match VNNI {
                true => _mm256_dpbusd_avx_epi32(sums, weights, activations),
                false => _mm256_add_epi16(sums, _mm256_maddubs_epi16(weights, activations)),
            }
        }
        fn dot_pairs(sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
            match VNNI {
                true => _mm256_dpwssd_avx_epi32(sums, a, b),
                false => _mm256_add_epi32(sums, _mm256_madd_epi16(a, b)),
            }
        }
        fn in_order(sums: __m256i) -> __m256i { if VNNI { sums } else { opaque_256(sums) } }
        fn scale_sums(sums: __m256i, multiplier: __m256i) -> __m256 {
            match VNNI {
                true => _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(_mm256_cvtepi32_ps(sums)), multiplier)),
                false => _mm256_cvtepi32_ps(_mm256_madd_epi16(sums, multiplier)),
            }
        }
        fn block_peak(values: *const f32, range: Range) -> f32 {
            let [a, b, c, d] = load_block(values);
            let mut peak = _mm256_max_ps(_mm256_max_ps(abs(a), abs(b)), _mm256_max_ps(abs(c), abs(d)));
            if range == Range::Bounded && !VNNI {
                let pairs = _mm256_max_ps(abs(_mm256_hadd_ps(a, b)), abs(_mm256_hadd_ps(c, d)));
                let eights = _mm256_max_ps(by_sum(abs(a), abs(b)), by_sum(abs(c), abs(d)));
                peak = _mm256_max_ps(_mm256_max_ps(peak, pairs), Self::mul(eights, Self::splat(127.0 / MAGNITUDES)));
            }
            Self::largest(peak)
        }
        fn round_block(values: *const f32, scale: f32) -> ([u32; 8], [i32; 4]) {
            let ([a, b, c, d], scale) = (load_block(values), Self::splat(scale));
            let (a, b) = (_mm256_cvtps_epi32(Self::mul(a, scale)), _mm256_cvtps_epi32(Self::mul(b, scale)));
            let (c, d) = (_mm256_cvtps_epi32(Self::mul(c, scale)), _mm256_cvtps_epi32(Self::mul(d, scale)));
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            let pairs = _mm256_hadd_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(c, d));
            let sums = _mm_add_epi32(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256::<1>(pairs));
            (transmute::<__m256i, [u32; 8]>(bytes), transmute::<__m128i, [i32; 4]>(sums))
        }
        fn prefetch(address: *const u8) { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

inlined! {
    fn load_block(at: *const f32) -> [__m256; 4] {
        [_mm256_loadu_ps(at), _mm256_loadu_ps(at.add(8)), _mm256_loadu_ps(at.add(16)), _mm256_loadu_ps(at.add(24))]
    }
    fn abs(value: __m256) -> __m256 { _mm256_andnot_ps(_mm256_set1_ps(-0.0), value) }
    // Adds up the sixteen values of a half block as the 16-bit sums do: two of every four in lane 0, the rest in lane 2.
    fn by_sum(a: __m256, b: __m256) -> __m256 {
        const SWAP_NEIGHBOURS: i32 = 0b10_11_00_01;
        let eight = _mm256_add_ps(a, b);
        let four = _mm256_add_ps(eight, _mm256_permute2f128_ps::<1>(eight, eight));
        _mm256_add_ps(four, _mm256_permute_ps::<SWAP_NEIGHBOURS>(four))
    }
}

pub struct Avx512<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    const LANES: usize = 16;
    const WIDE_SUMS: bool = VNNI;
    type Floats = __m512;
    type Integers = __m512i;

    inlined! {
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn load(from: *const f32) -> __m512 { _mm512_loadu_ps(from) }
        fn load_f16(from: *const u16) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
        fn load_bf16(from: *const u16) -> __m512 {
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
        }
        fn store(to: *mut f32, value: __m512) { _mm512_storeu_ps(to, value) }
        fn store_i16(to: *mut i16, value: __m512) {
            _mm256_storeu_si256(to.cast(), _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(value)))
        }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn div(a: __m512, b: __m512) -> __m512 { _mm512_div_ps(a, b) }
        fn fma(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_max_ps(a, b) }
        fn min(a: __m512, b: __m512) -> __m512 { _mm512_min_ps(a, b) }
        fn sum(value: __m512) -> f32 { _mm512_reduce_add_ps(value) }
        fn largest(value: __m512) -> f32 { _mm512_reduce_max_ps(value) }
        fn low_bits_as_exponent(value: __m512) -> __m512 {
            _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(value)))
        }
        fn splat_bits(value: u32) -> __m512i { _mm512_set1_epi32(value as i32) }
        fn load_bytes(from: *const u8) -> __m512i { _mm512_loadu_si512(from.cast()) }
        fn widen(from: *const i8) -> __m512i { _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast())) }
        fn to_floats(value: __m512i) -> __m512 { _mm512_cvtepi32_ps(value) }
        fn multiply_add(a: __m512i, b: __m512i, c: __m512i) -> __m512i { _mm512_add_epi32(_mm512_mullo_epi32(a, b), c) }
        fn store_bytes(to: *mut u8, value: __m512i) { _mm512_storeu_si512(to.cast(), value) }
        fn or(a: __m512i, b: __m512i) -> __m512i { _mm512_or_si512(a, b) }
        fn xor(a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn field(value: __m512i, right: i32, left: i32, mask: u32) -> __m512i {
            let lowered = _mm512_srl_epi32(value, _mm_cvtsi32_si128(right));
            _mm512_and_si512(_mm512_sll_epi32(lowered, _mm_cvtsi32_si128(left)), Self::splat_bits(mask))
        }
        fn dot(sums: __m512i, weights: __m512i, activations: __m512i) -> __m512i {
            match VNNI {
                true => _mm512_dpbusd_epi32(sums, weights, activations),
                false => _mm512_add_epi16(sums, _mm512_maddubs_epi16(weights, activations)),
            }
        }
        fn dot_pairs(sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
            match VNNI {
                true => _mm512_dpwssd_epi32(sums, a, b),
                false => _mm512_add_epi32(sums, _mm512_madd_epi16(a, b)),
            }
        }
        fn in_order(sums: __m512i) -> __m512i { if VNNI { sums } else { opaque_512(sums) } }
        fn scale_sums(sums: __m512i, multiplier: __m512i) -> __m512 {
            match VNNI {
                true => _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(_mm512_cvtepi32_ps(sums)), multiplier)),
                false => _mm512_cvtepi32_ps(_mm512_madd_epi16(sums, multiplier)),
            }
        }
        fn block_peak(values: *const f32, range: Range) -> f32 { Avx2::<VNNI>::block_peak(values, range) }
        fn round_block(values: *const f32, scale: f32) -> ([u32; 8], [i32; 4]) { Avx2::<VNNI>::round_block(values, scale) }
        fn prefetch(address: *const u8) { Avx2::<VNNI>::prefetch(address) }
    }
}
