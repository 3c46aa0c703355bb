//! F16, BF16 and F32. Weights stay as wide as the file has them, and tokens are not rounded.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

use crate::kernels::matrix::{Ahead, ROWS, Tile};
use crate::kernels::simd::{Simd, each};

const COLUMNS: usize = 16;

pub type F16 = Columns<f16>;
pub type Bf16 = Columns<bf16>;
pub type F32 = Columns<f32>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Columns<W>([[W; ROWS]; COLUMNS]);

pub trait Weight: Pod + Send + Sync {
    fn widen<S: Simd>(s: S, column: &[Self; ROWS]) -> S::F;
}

impl Weight for f16 {
    #[inline(always)]
    fn widen<S: Simd>(s: S, column: &[Self; ROWS]) -> S::F {
        s.halves(column)
    }
}

impl Weight for bf16 {
    #[inline(always)]
    fn widen<S: Simd>(s: S, column: &[Self; ROWS]) -> S::F {
        s.load(&each(|row| {
            f32::from_bits(u32::from(column[row].to_bits()) << 16)
        }))
    }
}

impl Weight for f32 {
    #[inline(always)]
    fn widen<S: Simd>(s: S, column: &[Self; ROWS]) -> S::F {
        s.load(column)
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
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Self::Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        ahead.fetch(s, P * size_of::<Self>());
        for column in 0..COLUMNS {
            for tile in 0..P {
                let weights = W::widen(s, &tiles[tile].0[column]);
                for token in 0..M {
                    totals[token][tile] =
                        s.fma(weights, s.all(inputs[token][column]), totals[token][tile]);
                }
            }
        }
    }
}
