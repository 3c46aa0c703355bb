//! Q6_K: a weight is scale × step × (q − 32), with a signed step for each 16.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};
use candle_core::quantized::GgmlDType;

use super::matrix::{Ahead, EACH, Lanes, ROWS, Tile, sixteen};
use super::quantize::{self, Wide};
use super::{add16, spread};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q6K {
    /// For each run of 16, its first 12 weights. The top two bits of the three parts make up the
    /// other four.
    weights: [[Lanes; 3]; 16],
    steps: [[u8; ROWS]; 16],
    scales: [[u16; 8]; 2],
}

const RUN_BYTES: usize = size_of::<Q6K>() / 16;

impl Tile for Q6K {
    const FORMAT: GgmlDType = GgmlDType::Q6K;
    type Input = Wide;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        let (half, lane, block) = (row / 8, row % 8, &block[..210]);
        self.scales[half][lane] = u16::from_le_bytes([block[208], block[209]]);
        for run in 0..16 {
            self.steps[run][row] = block[192 + run];
            let (side, quarter, start) = (run / 8, run / 2 % 4, run % 2 * 16);
            let low = sixteen(block, side * 64 + quarter % 2 * 32 + start) >> (quarter / 2 * 4);
            let high = sixteen(block, 128 + side * 32 + start) >> (quarter * 2);
            let fours: [u32; 4] = cast(low & (15 * EACH) | (high & (3 * EACH)) << 4);
            for (part, lanes) in self.weights[run].iter_mut().enumerate() {
                lanes[half][lane] = fours[part] | (fours[3] >> (2 * part) & 0x0303_0303) << 6;
            }
        }
    }

    unsafe fn quantize(values: &[f32], input: &mut Wide) {
        // SAFETY: the caller vouches for the instructions.
        unsafe { quantize::wide(values, input) }
    }

    /// A run's sums start from −32 × the token's values. They may wrap on the way, and end within
    /// 16 bits (8 × 32 × 127), so its step is applied once.
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn dot<const M: usize>(
        panel: &[Self],
        tokens: [&[Wide]; M],
        ahead: &mut Ahead,
    ) -> [[__m256; 2]; M] {
        let (zero, pace) = (_mm256_setzero_si256(), ahead.pace::<RUN_BYTES>());
        let bits = |vector, mask| _mm256_and_si256(vector, _mm256_set1_epi8(mask));
        let rows = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), spread([256u16, 256]));
        let twice = [0x0080u16, 0x0880].map(|first| _mm256_add_epi16(rows, spread([first, first])));
        let mut totals = [[_mm256_setzero_ps(); 2]; M];
        for (index, tile) in panel.iter().enumerate() {
            let inputs: [&Wide; M] = std::array::from_fn(|token| &tokens[token][index]);
            let mut stepped = [[zero; 2]; M];
            for run in 0..16 {
                ahead.fetch::<RUN_BYTES>(pace);
                let mut sums: [_; M] = std::array::from_fn(|token| [spread(inputs[token].offsets[run]); 2]);
                let part = |part: usize, half: usize| -> __m256i { cast(tile.weights[run][part][half]) };
                let four = |group: usize, half: usize| match group {
                    0..3 => bits(part(group, half), 63),
                    _ => _mm256_or_si256(
                        bits(_mm256_srli_epi16(part(0, half), 6), 3),
                        _mm256_or_si256(
                            bits(_mm256_srli_epi16(part(1, half), 4), 12),
                            bits(_mm256_srli_epi16(part(2, half), 2), 48),
                        ),
                    ),
                };
                for group in 0..4 {
                    let weights = [four(group, 0), four(group, 1)];
                    for token in 0..M {
                        let x = spread(inputs[token].values[run / 2][run % 2 * 4 + group]);
                        for half in 0..2 {
                            sums[token][half] =
                                add16(sums[token][half], _mm256_maddubs_epi16(weights[half], x));
                        }
                    }
                }
                let steps = _mm256_broadcastsi128_si256(cast(tile.steps[run]));
                for half in 0..2 {
                    let steps = _mm256_srai_epi16(_mm256_shuffle_epi8(steps, twice[half]), 8);
                    for token in 0..M {
                        let scaled = _mm256_madd_epi16(sums[token][half], steps);
                        stepped[token][half] = _mm256_add_epi32(stepped[token][half], scaled);
                    }
                }
            }
            for half in 0..2 {
                let scales = _mm256_cvtph_ps(cast(tile.scales[half]));
                for token in 0..M {
                    let sum = _mm256_mul_ps(_mm256_cvtepi32_ps(stepped[token][half]), scales);
                    let scale = _mm256_set1_ps(inputs[token].scale);
                    totals[token][half] = _mm256_fmadd_ps(sum, scale, totals[token][half]);
                }
            }
        }
        totals
    }
}
