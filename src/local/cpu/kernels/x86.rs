//! [`Simd`] for AVX2 and AVX-512.

use std::arch::x86_64::*;

use super::Simd;

/// Declares each function `#[inline(always)] unsafe`.
macro_rules! inlined {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $body:block)*) => {$(
        #[inline(always)]
        unsafe fn $name($($argument: $type),*) $(-> $output)? {
            unsafe { $body }
        }
    )*};
}

/// Keeps the optimiser from regrouping a chain of sums, which would take more registers than there are.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut sums: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

pub struct Avx2;

impl Simd for Avx2 {
    const LANES: usize = 8;
    const VNNI: bool = false;
    type Floats = __m256;
    type Integers = __m256i;

    inlined! {
        fn splat(value: f32) -> __m256 { _mm256_set1_ps(value) }
        fn load(from: *const f32) -> __m256 { _mm256_loadu_ps(from) }
        fn load_f16(from: *const u16) -> __m256 { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) }
        fn load_bf16(from: *const u16) -> __m256 {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))))
        }
        fn load_i8(from: *const i8) -> __m256 { _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast()))) }
        fn store(to: *mut f32, value: __m256) { _mm256_storeu_ps(to, value) }
        fn store_f16(to: *mut u16, value: __m256) {
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value))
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
        fn store_bytes(to: *mut u8, value: __m256i) { _mm256_storeu_si256(to.cast(), value) }
        fn or(a: __m256i, b: __m256i) -> __m256i { _mm256_or_si256(a, b) }
        fn field(value: __m256i, right: i32, left: i32, mask: u32) -> __m256i {
            let lowered = _mm256_srl_epi32(value, _mm_cvtsi32_si128(right));
            _mm256_and_si256(_mm256_sll_epi32(lowered, _mm_cvtsi32_si128(left)), Self::splat_bits(mask))
        }
        fn dot(sums: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
            in_order(_mm256_add_epi16(sums, _mm256_maddubs_epi16(unsigned, signed)))
        }
        fn scale_sums(sums: __m256i, multiplier: __m256i) -> __m256 {
            _mm256_cvtepi32_ps(_mm256_madd_epi16(sums, multiplier))
        }
    }
}

pub struct Avx512<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    const LANES: usize = 16;
    const VNNI: bool = VNNI;
    type Floats = __m512;
    type Integers = __m512i;

    inlined! {
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn load(from: *const f32) -> __m512 { _mm512_loadu_ps(from) }
        fn load_f16(from: *const u16) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
        fn load_bf16(from: *const u16) -> __m512 {
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
        }
        fn load_i8(from: *const i8) -> __m512 { _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()))) }
        fn store(to: *mut f32, value: __m512) { _mm512_storeu_ps(to, value) }
        fn store_f16(to: *mut u16, value: __m512) {
            _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value))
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
        fn store_bytes(to: *mut u8, value: __m512i) { _mm512_storeu_si512(to.cast(), value) }
        fn or(a: __m512i, b: __m512i) -> __m512i { _mm512_or_si512(a, b) }
        fn field(value: __m512i, right: i32, left: i32, mask: u32) -> __m512i {
            let lowered = _mm512_srl_epi32(value, _mm_cvtsi32_si128(right));
            _mm512_and_si512(_mm512_sll_epi32(lowered, _mm_cvtsi32_si128(left)), Self::splat_bits(mask))
        }
        fn dot(sums: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            match VNNI {
                true => _mm512_dpbusd_epi32(sums, unsigned, signed),
                false => _mm512_add_epi16(sums, _mm512_maddubs_epi16(unsigned, signed)),
            }
        }
        fn scale_sums(sums: __m512i, multiplier: __m512i) -> __m512 {
            match VNNI {
                true => _mm512_mul_ps(_mm512_cvtepi32_ps(sums), _mm512_castsi512_ps(multiplier)),
                false => _mm512_cvtepi32_ps(_mm512_madd_epi16(sums, multiplier)),
            }
        }
    }
}
