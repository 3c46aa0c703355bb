//! Q6_K: blocks of 256 weights, in 16 runs of 16. A weight is scale × sub-scale × (q − 32), where
//! each run has its own signed sub-scale.
//!
//! In the file, a block has 128 bytes with each weight's low four bits, 64 with its high two, the
//! 16 sub-scales, and the scale as f16.

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{EVERY_BYTE, QuantizedInput, f16_at, sixteen_bytes};
use crate::kernels::matrix::{ROWS, Tile};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Lanes, Simd, array_of};

/// One Q6_K block of each of 16 rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q6K {
    /// For each run, three vectors with its first three fours in the low six bits of their bytes,
    /// so that a mask alone unpacks them. The top two bits of the three make up the last four.
    weights: [[Lanes; 3]; 16],
    sub_scales: [[i8; ROWS]; 16],
    scales: [f16; ROWS],
}

impl Tile for Q6K {
    const COLUMNS: usize = 256;
    type Input = QuantizedInput<8, 16>;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        let block = &block[..210];
        self.scales[row] = f16_at(block, 208);
        for run in 0..16 {
            self.sub_scales[run][row] = block[192 + run] as i8;
            // Each half of a block has four quarters of 32 weights. Quarters 0 and 2 share the
            // bytes of their low bits, as do 1 and 3, and all four share those of their high bits.
            let side = run / 8;
            let quarter = run / 2 % 4;
            let start = run % 2 * 16;
            let low =
                sixteen_bytes(block, side * 64 + quarter % 2 * 32 + start) >> (quarter / 2 * 4);
            let high = sixteen_bytes(block, 128 + side * 32 + start) >> (quarter * 2);
            let fours: [u32; 4] = cast(low & (15 * EVERY_BYTE) | (high & (3 * EVERY_BYTE)) << 4);
            for (part, lanes) in self.weights[run].iter_mut().enumerate() {
                lanes[row] = fours[part] | (fours[3] >> (2 * part) & 0x0303_0303) << 6;
            }
        }
    }

    #[inline(always)]
    fn input<S: Simd>(simd: S, values: &[f32]) -> Self::Input {
        QuantizedInput::new(
            simd,
            values,
            #[inline(always)]
            |x| simd.constant_dot(x, -32),
        )
    }

    /// A run's sums start from −32 × the sum of the token's values, which takes the 32 off every q.
    /// Short sums may wrap on the way, but end within 8 products × 32 × 127.
    #[inline(always)]
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Self::Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        // The sum of sub-scale × (q − 32) × value over the block, in integers.
        let mut scaled = [[simd.splat_int(0); TILES]; TOKENS];
        for run in 0..16 {
            prefetcher.advance(simd, TILES * size_of::<Self>() / 16);
            let sums = simd.dots::<false, 4, TILES, TOKENS>(
                array_of(|token| inputs[token].sums[run]),
                #[inline(always)]
                |tile, four| match (four, &tiles[tile].weights[run]) {
                    (0..3, parts) => simd.bits(&parts[four], 0, 6, 0),
                    (_, [low, middle, high]) => simd.or(
                        simd.bits(low, 6, 2, 0),
                        simd.or(simd.bits(middle, 6, 2, 2), simd.bits(high, 6, 2, 4)),
                    ),
                },
                array_of(|token| &inputs[token].values.as_flattened().as_chunks().0[run]),
            );
            for tile in 0..TILES {
                let sub_scales = simd.load_scales(&tiles[tile].sub_scales[run]);
                for token in 0..TOKENS {
                    scaled[token][tile] =
                        simd.add_scaled(scaled[token][tile], sums[token][tile], sub_scales);
                }
            }
        }
        for tile in 0..TILES {
            let scales = simd.load_f16(&tiles[tile].scales);
            for token in 0..TOKENS {
                let sum = simd.mul(simd.to_floats(scaled[token][tile]), scales);
                totals[token][tile] =
                    simd.fma(sum, simd.splat(inputs[token].scale), totals[token][tile]);
            }
        }
    }
}
