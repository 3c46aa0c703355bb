//! AVX2 kernels, chosen at run time: quantized products, attention and the gate of the MLP.
//!
//! A token's result never depends on the tokens that share its step, since integer sums are exact
//! and floats are added in one fixed order. So drafting and batching change no bit of the logits.

#![expect(unsafe_code)]

mod attention;
mod buffer;
mod matrix;
mod q4k;
mod q6k;
mod q8;
mod quantize;
#[cfg(test)]
mod tests;

use std::arch::x86_64::*;

use bytemuck::cast;

pub use attention::{Head, PAGE, QUERIES, Query};
pub use buffer::Buffer;
pub use matrix::Tiled;

/// Proof that this processor has AVX2, FMA and F16C.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        found.then_some(Self(()))
    }

    /// Sets `gate` to silu(gate) × up. Their length is a multiple of 8.
    pub fn swiglu(self, gate: &mut [f32], up: &[f32]) {
        // SAFETY: `self` proves that the instructions exist.
        unsafe { swiglu(gate, up) }
    }

    /// Attends with up to [`QUERIES`] queries that share a key head.
    pub fn attend(self, head: &Head, queries: &[Query], out: &mut [f32]) {
        // SAFETY: `self` proves that the instructions exist.
        unsafe { attention::attend(head, queries, out) }
    }
}

#[target_feature(enable = "avx2,fma")]
fn swiglu(gate: &mut [f32], up: &[f32]) {
    for (gate, &up) in gate.as_chunks_mut::<8>().0.iter_mut().zip(up.as_chunks::<8>().0) {
        let x: __m256 = cast(*gate);
        let divisor = _mm256_add_ps(_mm256_set1_ps(1.0), exp(_mm256_sub_ps(_mm256_setzero_ps(), x)));
        *gate = cast(_mm256_mul_ps(_mm256_div_ps(x, divisor), cast(up)));
    }
}

/// e^x = 2^n × e^r, with a Taylor series for the small rest r. It is 0 below −87.
#[target_feature(enable = "avx2,fma")]
#[inline]
fn exp(x: __m256) -> __m256 {
    let all = |value| _mm256_set1_ps(value);
    let bounded = _mm256_min_ps(all(88.0), _mm256_max_ps(all(-87.0), x));
    let n = _mm256_cvtps_epi32(_mm256_mul_ps(bounded, all(std::f32::consts::LOG2_E)));
    let rest = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(n), all(std::f32::consts::LN_2), bounded);
    let mut series = all(1.0 / 720.0);
    for factor in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = _mm256_fmadd_ps(series, rest, all(factor));
    }
    let power = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23));
    _mm256_andnot_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(x, all(-87.0)), _mm256_mul_ps(series, power))
}

/// Adds 16-bit lanes, wrapping. The empty assembly keeps the compiler from regrouping a chain of
/// these into a tree, for which there are too few registers.
#[target_feature(enable = "avx2")]
#[inline]
fn add16(a: __m256i, b: __m256i) -> __m256i {
    let mut sum = _mm256_add_epi16(a, b);
    // SAFETY: it holds no instruction, and leaves the register as it is.
    unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
    sum
}

/// Fills every 32-bit lane with the same four bytes.
#[target_feature(enable = "avx2")]
#[inline]
fn spread<T: bytemuck::NoUninit>(four_bytes: T) -> __m256i {
    _mm256_set1_epi32(cast(four_bytes))
}
