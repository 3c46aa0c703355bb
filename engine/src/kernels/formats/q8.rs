//! Q8_0 and Q4_0: blocks of 32 weights. A weight is scale × q in the first, and scale × (q − 8) in
//! the second.
//!
//! In the file, a block has its scale as f16, and then 32 signed bytes or 16 bytes of nibbles.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{QuantizedInput, f16_at, set_nibbles, sixteen_bytes, unpack_nibbles};
use crate::kernels::matrix::{ROWS, Tile};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Lanes, Simd, array_of, sum};

/// Its one sum is what the products start from, to cancel a constant that is in every weight.
type Input = QuantizedInput<1, 1>;

/// One Q8_0 block of each of 16 rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q8 {
    weights: [Lanes; 8],
    scales: [f16; ROWS],
}

/// One Q4_0 block of each of 16 rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q4 {
    nibbles: [Lanes; 4],
    scales: [f16; ROWS],
}

impl Tile for Q8 {
    const COLUMNS: usize = 32;
    type Input = Input;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        self.scales[row] = f16_at(block, 0);
        for (lanes, &four) in self.weights.iter_mut().zip(block[2..34].as_chunks().0) {
            lanes[row] = u32::from_le_bytes(four);
        }
    }

    #[inline(always)]
    fn input<S: Simd>(simd: S, values: &[f32]) -> Input {
        QuantizedInput::new(
            simd,
            values,
            #[inline(always)]
            |x| -S::SIGNED_BIAS * sum(x),
        )
    }

    #[inline(always)]
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        prefetcher.advance(simd, TILES * size_of::<Self>());
        let sums = simd.dots::<true, 8, TILES, TOKENS>(
            // Without a bias the sum is 0 anyway, and a constant spares loading it.
            array_of(|token| {
                if S::SIGNED_BIAS == 0 {
                    0
                } else {
                    inputs[token].sums[0]
                }
            }),
            #[inline(always)]
            |tile, four| simd.load_ints(&tiles[tile].weights[four]),
            array_of(|token| &inputs[token].values[0]),
        );
        add_sums(
            simd,
            sums,
            array_of(|tile| &tiles[tile].scales),
            inputs,
            totals,
        );
    }
}

impl Tile for Q4 {
    const COLUMNS: usize = 32;
    type Input = Input;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        self.scales[row] = f16_at(block, 0);
        set_nibbles(&mut self.nibbles, row, sixteen_bytes(block, 2));
    }

    #[inline(always)]
    fn input<S: Simd>(simd: S, values: &[f32]) -> Input {
        QuantizedInput::new(
            simd,
            values,
            #[inline(always)]
            |x| simd.constant_dot(x, -8),
        )
    }

    #[inline(always)]
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        prefetcher.advance(simd, TILES * size_of::<Self>());
        let mut sums = simd.dots::<false, 8, TILES, TOKENS>(
            array_of(|token| inputs[token].sums[0]),
            #[inline(always)]
            |tile, four| unpack_nibbles(simd, &tiles[tile].nibbles, four),
            array_of(|token| &inputs[token].values[0]),
        );
        // Scaling by 1 turns partial sums into whole ones.
        for sum in sums.as_flattened_mut() {
            *sum = simd.add_scaled(simd.splat_int(0), *sum, simd.load_scales(&[1; ROWS]));
        }
        add_sums(
            simd,
            sums,
            array_of(|tile| &tiles[tile].scales),
            inputs,
            totals,
        );
    }
}

/// Adds each integer sum to its total, times the scales of its row and of its token.
#[inline(always)]
fn add_sums<S: Simd, const TILES: usize, const TOKENS: usize>(
    simd: S,
    sums: [[S::I32s; TILES]; TOKENS],
    scales: [&[f16; ROWS]; TILES],
    inputs: [&Input; TOKENS],
    totals: &mut [[S::F32s; TILES]; TOKENS],
) {
    for tile in 0..TILES {
        let scales = simd.load_f16(scales[tile]);
        for token in 0..TOKENS {
            let scale = simd.mul(scales, simd.splat(inputs[token].scale));
            totals[token][tile] = simd.fma(
                simd.to_floats(sums[token][tile]),
                scale,
                totals[token][tile],
            );
        }
    }
}
