//! Rounds a token's values to eight bits, as finely as llama.cpp does for each format.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};

/// 256 values with one scale, for Q4_K and Q6_K.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Wide {
    pub values: [[[i8; 4]; 8]; 8],
    /// Of each 32 values.
    pub sums: [[i16; 2]; 4],
    /// For each 16 values, −32 times the sum of the first and of the second pairs of their fours.
    pub offsets: [[i16; 2]; 16],
    pub scale: f32,
}

/// 32 values with one scale, for Q8_0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Narrow {
    pub values: [[i8; 4]; 8],
    pub scale: f32,
}

#[target_feature(enable = "avx2")]
pub fn wide(values: &[f32], input: &mut Wide) {
    input.scale = round(values, cast_slice_mut(&mut input.values));
    for (index, &run) in input.values.iter().enumerate() {
        let pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), cast(run));
        let twos = _mm256_add_epi16(pairs, _mm256_shuffle_epi32::<0b01_00_11_10>(pairs));
        let fours: [[i16; 2]; 8] = cast(_mm256_add_epi16(twos, _mm256_shuffle_epi32::<1>(twos)));
        let ([a, b], [c, d]) = (fours[0], fours[4]);
        input.sums[index / 2][index % 2] = a + b + c + d;
        input.offsets[2 * index] = [-32 * a, -32 * b];
        input.offsets[2 * index + 1] = [-32 * c, -32 * d];
    }
}

#[target_feature(enable = "avx2")]
pub fn narrow(values: &[f32], input: &mut Narrow) {
    input.scale = round(values, cast_slice_mut(&mut input.values));
}

/// Rounds to −127..=127, and returns the scale.
#[target_feature(enable = "avx2")]
#[inline]
fn round(values: &[f32], rounded: &mut [[i8; 32]]) -> f32 {
    let vectors = values.as_chunks::<8>().0;
    let mut largest = _mm256_setzero_ps();
    for &vector in vectors {
        largest = _mm256_max_ps(largest, _mm256_andnot_ps(_mm256_set1_ps(-0.0), cast(vector)));
    }
    let scale = cast::<_, [f32; 8]>(largest).into_iter().fold(0.0, f32::max) / 127.0;
    let factor = _mm256_set1_ps(if scale.is_normal() { 1.0 / scale } else { 0.0 });
    for (four, rounded) in vectors.as_chunks::<4>().0.iter().zip(rounded) {
        let whole = |index: usize| _mm256_cvtps_epi32(_mm256_mul_ps(cast(four[index]), factor));
        let bytes = _mm256_packs_epi16(
            _mm256_packs_epi32(whole(0), whole(1)),
            _mm256_packs_epi32(whole(2), whole(3)),
        );
        let ordered = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        // Only a NaN could give −128, which the kernels' sums leave no room for.
        *rounded = cast(_mm256_max_epi8(ordered, _mm256_set1_epi8(-127)));
    }
    scale
}
