//! F16, BF16 and F32. Weights stay as wide as the file has them, and tokens are not rounded.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

use crate::kernels::matrix::{ROWS, Tile};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Simd, array_of};

const COLUMNS: usize = 16;

pub type F16 = Columns<f16>;
pub type Bf16 = Columns<bf16>;
pub type F32 = Columns<f32>;

/// A tile of 16 × 16 weights, column by column, so that a column is one vector.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Columns<W>([[W; ROWS]; COLUMNS]);

/// A type of float that a file may hold weights in.
pub trait Weight: Pod + Send + Sync {
    /// One column of a tile as f32.
    fn widen<S: Simd>(simd: S, column: &[Self; ROWS]) -> S::F32s;
}

impl Weight for f16 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, column: &[Self; ROWS]) -> S::F32s {
        simd.load_f16(column)
    }
}

impl Weight for bf16 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, column: &[Self; ROWS]) -> S::F32s {
        // A bf16 is the upper half of an f32.
        simd.load(&array_of(|row| {
            f32::from_bits(u32::from(column[row].to_bits()) << 16)
        }))
    }
}

impl Weight for f32 {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, column: &[Self; ROWS]) -> S::F32s {
        simd.load(column)
    }
}

impl<W: Weight> Tile for Columns<W> {
    const COLUMNS: usize = COLUMNS;
    type Input = [f32; COLUMNS];

    fn set_row(&mut self, row: usize, block: &[u8]) {
        for (column, weight) in self.0.iter_mut().zip(block.chunks_exact(size_of::<W>())) {
            column[row] = bytemuck::pod_read_unaligned(weight);
        }
    }

    #[inline(always)]
    fn input<S: Simd>(_: S, values: &[f32]) -> Self::Input {
        values.as_chunks().0[0]
    }

    #[inline(always)]
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Self::Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        prefetcher.advance(simd, TILES * size_of::<Self>());
        for column in 0..COLUMNS {
            for tile in 0..TILES {
                let weights = W::widen(simd, &tiles[tile].0[column]);
                for token in 0..TOKENS {
                    totals[token][tile] = simd.fma(
                        weights,
                        simd.splat(inputs[token][column]),
                        totals[token][tile],
                    );
                }
            }
        }
    }
}
