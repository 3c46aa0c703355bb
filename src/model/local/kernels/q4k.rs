//! Q4_K: a weight is scale × step × q − offset × minimum, with a step and a minimum for each 32.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};
use candle_core::quantized::GgmlDType;

use super::matrix::{Ahead, EACH, Lanes, ROWS, Tile, sixteen};
use super::quantize::{self, Wide};
use super::{add16, spread};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Q4K {
    /// For each run of 32. A byte's low half is among the run's first 16 weights, and its high
    /// half is the weight 16 further on.
    weights: [[Lanes; 4]; 8],
    steps: [[u8; ROWS]; 8],
    minimums: [[[[u8; 2]; 8]; 2]; 4],
    scales: [[u16; 8]; 2],
    offsets: [[u16; 8]; 2],
}

const RUN_BYTES: usize = size_of::<Q4K>() / 8;

impl Tile for Q4K {
    const FORMAT: GgmlDType = GgmlDType::Q4K;
    type Input = Wide;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        let (half, lane, block) = (row / 8, row % 8, &block[..144]);
        self.scales[half][lane] = u16::from_le_bytes([block[0], block[1]]);
        self.offsets[half][lane] = u16::from_le_bytes([block[2], block[3]]);
        let packed = &block[4..16];
        for run in 0..8 {
            (self.steps[run][row], self.minimums[run / 2][half][lane][run % 2]) = match run {
                0..4 => (packed[run] & 63, packed[run + 4] & 63),
                _ => (
                    packed[run + 4] & 15 | packed[run - 4] >> 6 << 4,
                    packed[run + 4] >> 4 | packed[run] >> 6 << 4,
                ),
            };
            let part = |at: usize| (sixteen(block, 16 + run / 2 * 32 + at) >> (run % 2 * 4)) & (15 * EACH);
            for (lanes, four) in
                self.weights[run].iter_mut().zip(cast::<_, [u32; 4]>(part(0) | part(16) << 4))
            {
                lanes[half][lane] = four;
            }
        }
    }

    unsafe fn quantize(values: &[f32], input: &mut Wide) {
        // SAFETY: the caller vouches for the instructions.
        unsafe { quantize::wide(values, input) }
    }

    /// The eight products of pairs in a run fit in 16 bits (8 × 2 × 15 × 127), so its step is
    /// applied once.
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn dot<const M: usize>(
        panel: &[Self],
        tokens: [&[Wide]; M],
        ahead: &mut Ahead,
    ) -> [[__m256; 2]; M] {
        let (zero, low, pace) = (_mm256_setzero_si256(), _mm256_set1_epi8(15), ahead.pace::<RUN_BYTES>());
        let rows = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), spread([1u16, 1]));
        let twice = [0x8000u16, 0x8008].map(|first| _mm256_add_epi16(rows, spread([first, first])));
        let mut totals = [[_mm256_setzero_ps(); 2]; M];
        for (index, tile) in panel.iter().enumerate() {
            let inputs: [&Wide; M] = std::array::from_fn(|token| &tokens[token][index]);
            let mut stepped = [[zero; 2]; M];
            for run in 0..8 {
                ahead.fetch::<RUN_BYTES>(pace);
                let mut sums = [[zero; 2]; M];
                for group in 0..4 {
                    let mut packed: [__m256i; 2] = cast(tile.weights[run][group]);
                    for place in [group, group + 4] {
                        let weights = [_mm256_and_si256(packed[0], low), _mm256_and_si256(packed[1], low)];
                        for token in 0..M {
                            let x = spread(inputs[token].values[run][place]);
                            for half in 0..2 {
                                let products = _mm256_maddubs_epi16(weights[half], x);
                                sums[token][half] =
                                    if place == 0 { products } else { add16(sums[token][half], products) };
                            }
                        }
                        packed = [_mm256_srli_epi16(packed[0], 4), _mm256_srli_epi16(packed[1], 4)];
                    }
                }
                let steps = _mm256_broadcastsi128_si256(cast(tile.steps[run]));
                for half in 0..2 {
                    let steps = _mm256_shuffle_epi8(steps, twice[half]);
                    for token in 0..M {
                        let scaled = _mm256_madd_epi16(sums[token][half], steps);
                        stepped[token][half] = _mm256_add_epi32(stepped[token][half], scaled);
                    }
                }
            }
            for half in 0..2 {
                let scales = _mm256_cvtph_ps(cast(tile.scales[half]));
                let offsets = _mm256_cvtph_ps(cast(tile.offsets[half]));
                for token in 0..M {
                    let mut least = zero;
                    for pair in 0..4 {
                        let minimums = _mm256_cvtepu8_epi16(cast(tile.minimums[pair][half]));
                        let sums = spread(inputs[token].sums[pair]);
                        least = _mm256_add_epi32(least, _mm256_madd_epi16(minimums, sums));
                    }
                    let least = _mm256_mul_ps(_mm256_cvtepi32_ps(least), offsets);
                    let sum = _mm256_fmsub_ps(_mm256_cvtepi32_ps(stepped[token][half]), scales, least);
                    let scale = _mm256_set1_ps(inputs[token].scale);
                    totals[token][half] = _mm256_fmadd_ps(sum, scale, totals[token][half]);
                }
            }
        }
        totals
    }
}
