//! Q8_0: a weight is scale × q, with a scale for each 32.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};
use candle_core::quantized::GgmlDType;

use super::matrix::{Ahead, Lanes, Tile};
use super::quantize::{self, Narrow};
use super::spread;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q8 {
    weights: [Lanes; 8],
    scales: [[u16; 8]; 2],
}

const BYTES: usize = size_of::<Q8>();

impl Tile for Q8 {
    const FORMAT: GgmlDType = GgmlDType::Q8_0;
    type Input = Narrow;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        let (half, lane, block) = (row / 8, row % 8, &block[..34]);
        self.scales[half][lane] = u16::from_le_bytes([block[0], block[1]]);
        for (lanes, &four) in self.weights.iter_mut().zip(block[2..].as_chunks().0) {
            lanes[half][lane] = u32::from_le_bytes(four);
        }
    }

    unsafe fn quantize(values: &[f32], input: &mut Narrow) {
        // SAFETY: the caller vouches for the instructions.
        unsafe { quantize::narrow(values, input) }
    }

    /// The instruction wants one side unsigned, so each weight's sign moves to the token's value.
    #[target_feature(enable = "avx2,fma,f16c")]
    #[expect(clippy::needless_range_loop)]
    unsafe fn dot<const M: usize>(
        panel: &[Self],
        tokens: [&[Narrow]; M],
        ahead: &mut Ahead,
    ) -> [[__m256; 2]; M] {
        let (ones, pace) = (_mm256_set1_epi16(1), ahead.pace::<BYTES>());
        let mut totals = [[_mm256_setzero_ps(); 2]; M];
        for (index, tile) in panel.iter().enumerate() {
            let inputs: [&Narrow; M] = std::array::from_fn(|token| &tokens[token][index]);
            ahead.fetch::<BYTES>(pace);
            for half in 0..2 {
                let mut sums = [_mm256_setzero_si256(); M];
                for group in 0..8 {
                    let weights: __m256i = cast(tile.weights[group][half]);
                    let sizes = _mm256_abs_epi8(weights);
                    for token in 0..M {
                        let x = _mm256_sign_epi8(spread(inputs[token].values[group]), weights);
                        let products = _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, x), ones);
                        sums[token] = _mm256_add_epi32(sums[token], products);
                    }
                }
                let scales = _mm256_cvtph_ps(cast(tile.scales[half]));
                for token in 0..M {
                    let scale = _mm256_mul_ps(scales, _mm256_set1_ps(inputs[token].scale));
                    totals[token][half] =
                        _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[token]), scale, totals[token][half]);
                }
            }
        }
        totals
    }
}
