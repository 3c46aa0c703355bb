//! x86-64 with AVX2, FMA and F16C. It multiplies bytes into sums of 16 bits.

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use crate::kernels::simd::{Floats, Lanes, Simd};

/// Proof that the processor has these instructions, since only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        found.then_some(Self(()))
    }

    pub fn name(self) -> &'static str {
        "AVX2"
    }
}

impl Floats for Avx2 {
    type F32s = [__m256; 2];

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the instructions exist.
        unsafe { enabled(work) }
    }

    reinterpret! {
        fn load(&[f32; 16]) -> Self::F32s;
        fn store(; Self::F32s) -> [f32; 16];
    }

    by_register! {
        fn add(a, b: F32s) -> F32s = _mm256_add_ps(a, b);
        fn sub(a, b: F32s) -> F32s = _mm256_sub_ps(a, b);
        fn mul(a, b: F32s) -> F32s = _mm256_mul_ps(a, b);
        fn div(a, b: F32s) -> F32s = _mm256_div_ps(a, b);
        fn max(a, b: F32s) -> F32s = _mm256_max_ps(a, b);
        fn min(a, b: F32s) -> F32s = _mm256_min_ps(a, b);
        fn fma(a, b, c: F32s) -> F32s = _mm256_fmadd_ps(a, b, c);
        fn to_exponent(x: F32s) -> F32s =
            _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
        fn unless_below(value, x, least: F32s) -> F32s =
            _mm256_andnot_ps(_mm256_cmp_ps(x, least, _CMP_LT_OQ), value);
    }
}

impl Simd for Avx2 {
    type I32s = [__m256i; 2];

    const HAS_SHORT_SUMS: bool = true;
    /// Zen 3 serves three streams some 15% faster than one.
    const STREAMS: usize = 3;

    reinterpret! {
        fn load_ints(&Lanes) -> Self::I32s;
    }

    by_register! {
        fn and(a, b: I32s) -> I32s = _mm256_and_si256(a, b);
        fn or(a, b: I32s) -> I32s = _mm256_or_si256(a, b);
        fn shift_left(x, by: I32s) -> I32s = _mm256_sllv_epi32(x, by);
        fn shift_right(x, by: I32s) -> I32s = _mm256_srlv_epi32(x, by);
        fn to_floats(x: I32s) -> F32s = _mm256_cvtepi32_ps(x);
        fn dot(sums, weights, x: I32s) -> I32s =
            in_order(_mm256_add_epi16(sums, _mm256_maddubs_epi16(weights, x)));
        // The instruction wants one side unsigned, so each weight's sign moves to the token's
        // value.
        fn dot_signed(sums, weights, x: I32s) -> I32s = {
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), _mm256_sign_epi8(x, weights));
            in_order(_mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))))
        };
        fn add_scaled(totals, partial, sub_scales: I32s) -> I32s =
            _mm256_add_epi32(totals, _mm256_madd_epi16(partial, sub_scales));
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        // SAFETY: it is a hint, and never faults.
        unsafe { _mm_prefetch(address.cast(), _MM_HINT_T0) }
    }

    #[inline(always)]
    fn load_f16(self, values: &[f16; 16]) -> Self::F32s {
        let [first, second] = cast(*values);
        // SAFETY: `self` proves that the instructions exist.
        unsafe { [_mm256_cvtph_ps(first), _mm256_cvtph_ps(second)] }
    }

    #[inline(always)]
    fn round(self, [first, second]: Self::F32s) -> [i8; 16] {
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            // Packing works within each half of a register, and the shuffle restores the order.
            let [low, high] = cast(_mm256_packs_epi32(
                _mm256_cvtps_epi32(first),
                _mm256_cvtps_epi32(second),
            ));
            cast(_mm_shuffle_epi32(_mm_packs_epi16(low, high), 0b11_01_10_00))
        }
    }

    /// Each scale stands in both 16-bit halves of its lane, to meet the two short sums there.
    #[inline(always)]
    fn load_scales(self, sub_scales: &[i8; 16]) -> Self::I32s {
        let sub_scales = cast(*sub_scales);
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            let first = _mm_unpacklo_epi8(sub_scales, sub_scales);
            let second = _mm_unpackhi_epi8(sub_scales, sub_scales);
            [_mm256_cvtepi8_epi16(first), _mm256_cvtepi8_epi16(second)]
        }
    }

    #[inline(always)]
    fn add_pairs(self, totals: Self::I32s, factors: &[[u8; 2]; 16], pair: i32) -> Self::I32s {
        let [first, second] = cast(*factors);
        // SAFETY: `self` proves that the instructions exist.
        let factors = unsafe { [_mm256_cvtepu8_epi16(first), _mm256_cvtepu8_epi16(second)] };
        self.add_scaled(totals, self.splat_int(pair), factors)
    }
}

/// Keeps the compiler from regrouping a chain of sums into a tree, for which there are too few
/// registers.
#[target_feature(enable = "avx2")]
#[inline]
fn in_order(mut sum: __m256i) -> __m256i {
    // SAFETY: it holds no instruction, and leaves the register as it is.
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags))
    };
    sum
}
