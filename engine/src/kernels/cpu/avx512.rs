//! x86-64 with AVX-512 and its VNNI products.

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use crate::kernels::simd::{Floats, Lanes, Simd};

/// Proof that the processor has these instructions, since only [`Self::detect`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct Avx512 {
    core: Core,
}

/// The designs of core, each of which streams weights fastest with another hint.
#[derive(Clone, Copy, Debug)]
enum Core {
    Intel,
    Zen4,
    Zen5,
}

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        // Only AMD has SSE4a, and it has VP2INTERSECT from Zen 5 on.
        let core = if !is_x86_feature_detected!("sse4a") {
            Core::Intel
        } else if is_x86_feature_detected!("avx512vp2intersect") {
            Core::Zen5
        } else {
            Core::Zen4
        };
        found.then_some(Self { core })
    }

    pub fn name(self) -> &'static str {
        "AVX-512"
    }
}

impl Floats for Avx512 {
    type F32s = [__m512; 1];

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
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
        fn add(a, b: F32s) -> F32s = _mm512_add_ps(a, b);
        fn sub(a, b: F32s) -> F32s = _mm512_sub_ps(a, b);
        fn mul(a, b: F32s) -> F32s = _mm512_mul_ps(a, b);
        fn div(a, b: F32s) -> F32s = _mm512_div_ps(a, b);
        fn max(a, b: F32s) -> F32s = _mm512_max_ps(a, b);
        fn min(a, b: F32s) -> F32s = _mm512_min_ps(a, b);
        fn fma(a, b, c: F32s) -> F32s = _mm512_fmadd_ps(a, b, c);
        fn to_exponent(x: F32s) -> F32s =
            _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
        fn unless_below(value, x, least: F32s) -> F32s =
            _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x, least, _CMP_NLT_UQ), value);
    }

    #[inline(always)]
    fn largest(self, [x]: Self::F32s) -> f32 {
        // SAFETY: `self` proves that the instructions exist.
        unsafe { _mm512_reduce_max_ps(x) }
    }
}

impl Simd for Avx512 {
    type I32s = [__m512i; 1];

    const IS_WIDE: bool = true;
    /// The instruction wants its weights unsigned, so `dot_signed` flips their top bit, which adds
    /// 128.
    const SIGNED_BIAS: i32 = 128;

    reinterpret! {
        fn load_ints(&Lanes) -> Self::I32s;
    }

    by_register! {
        fn and(a, b: I32s) -> I32s = _mm512_and_si512(a, b);
        fn or(a, b: I32s) -> I32s = _mm512_or_si512(a, b);
        fn shift_left(x, by: I32s) -> I32s = _mm512_sllv_epi32(x, by);
        fn shift_right(x, by: I32s) -> I32s = _mm512_srlv_epi32(x, by);
        fn to_floats(x: I32s) -> F32s = _mm512_cvtepi32_ps(x);
        fn dot(sums, weights, x: I32s) -> I32s = _mm512_dpbusd_epi32(sums, weights, x);
        fn dot_signed(sums, weights, x: I32s) -> I32s =
            _mm512_dpbusd_epi32(sums, _mm512_xor_si512(weights, _mm512_set1_epi8(-128)), x);
        fn add_scaled(totals, partial, sub_scales: I32s) -> I32s =
            _mm512_add_epi32(totals, _mm512_mullo_epi32(partial, sub_scales));
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        // SAFETY: it is a hint, and never faults.
        unsafe { _mm_prefetch(address.cast(), _MM_HINT_T0) }
    }

    /// Zen 5 streams some 5% faster with the non-temporal hint, which on Intel's would bypass the
    /// second cache. Zen 4 streams some 12% faster with the outer cache's hint than with that one.
    #[inline(always)]
    fn prefetch_once(self, address: *const u8) {
        match self.core {
            Core::Intel => self.prefetch(address),
            // SAFETY: it is a hint, and never faults.
            Core::Zen4 => unsafe { _mm_prefetch(address.cast(), _MM_HINT_T2) },
            // SAFETY: likewise.
            Core::Zen5 => unsafe { _mm_prefetch(address.cast(), _MM_HINT_NTA) },
        }
    }

    #[inline(always)]
    fn load_f16(self, values: &[f16; 16]) -> Self::F32s {
        // SAFETY: `self` proves that the instructions exist.
        unsafe { [_mm512_cvtph_ps(cast(*values))] }
    }

    #[inline(always)]
    fn round(self, [x]: Self::F32s) -> [i8; 16] {
        // SAFETY: `self` proves that the instructions exist.
        cast(unsafe { _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(x)) })
    }

    #[inline(always)]
    fn load_scales(self, sub_scales: &[i8; 16]) -> Self::I32s {
        // SAFETY: `self` proves that the instructions exist.
        unsafe { [_mm512_cvtepi8_epi32(cast(*sub_scales))] }
    }

    #[inline(always)]
    fn add_pairs(self, [totals]: Self::I32s, factors: &[[u8; 2]; 16], pair: i32) -> Self::I32s {
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            [_mm512_dpwssd_epi32(
                totals,
                _mm512_cvtepu8_epi16(cast(*factors)),
                _mm512_set1_epi32(pair),
            )]
        }
    }
}
