//! Q8_0 and Q4_0: a weight is scale × q, or scale × (q − 8), with a scale for each 32.

use bytemuck::{Pod, Zeroable};
use half::f16;

use super::{Rounded, half_at, nibble, set_nibbles, sixteen};
use crate::kernels::matrix::{Ahead, ROWS, Tile};
use crate::kernels::simd::{Lanes, Simd, each, sum};

/// Its sum is what the products start from.
type Input = Rounded<1, 1>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q8 {
    weights: [Lanes; 8],
    scales: [f16; ROWS],
}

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
        self.scales[row] = half_at(block, 0);
        for (lanes, &four) in self.weights.iter_mut().zip(block[2..34].as_chunks().0) {
            lanes[row] = u32::from_le_bytes(four);
        }
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, values: &[f32]) -> Input {
        Rounded::new(
            s,
            values,
            #[inline(always)]
            |x| -S::SIGNED_BIAS * sum(x),
        )
    }

    #[inline(always)]
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        ahead.fetch(s, P * size_of::<Self>());
        let sums = s.dots::<true, 8, P, M>(
            each(|token| {
                if S::SIGNED_BIAS == 0 {
                    0
                } else {
                    inputs[token].sums[0]
                }
            }),
            #[inline(always)]
            |tile, four| s.lanes(&tiles[tile].weights[four]),
            each(|token| &inputs[token].values[0]),
        );
        add_sums(s, sums, each(|tile| &tiles[tile].scales), inputs, totals);
    }
}

impl Tile for Q4 {
    const COLUMNS: usize = 32;
    type Input = Input;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        self.scales[row] = half_at(block, 0);
        set_nibbles(&mut self.nibbles, row, sixteen(block, 2));
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, values: &[f32]) -> Input {
        Rounded::new(
            s,
            values,
            #[inline(always)]
            |x| s.partial(x, -8),
        )
    }

    #[inline(always)]
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        ahead.fetch(s, P * size_of::<Self>());
        let mut sums = s.dots::<false, 8, P, M>(
            each(|token| inputs[token].sums[0]),
            #[inline(always)]
            |tile, four| nibble(s, &tiles[tile].nibbles, four),
            each(|token| &inputs[token].values[0]),
        );
        for sum in sums.as_flattened_mut() {
            *sum = s.add_scaled(s.spread(0), *sum, s.steps(&[1; ROWS]));
        }
        add_sums(s, sums, each(|tile| &tiles[tile].scales), inputs, totals);
    }
}

#[inline(always)]
fn add_sums<S: Simd, const P: usize, const M: usize>(
    s: S,
    sums: [[S::I; P]; M],
    scales: [&[f16; ROWS]; P],
    inputs: [&Input; M],
    totals: &mut [[S::F; P]; M],
) {
    for tile in 0..P {
        let scales = s.halves(scales[tile]);
        for token in 0..M {
            let scale = s.mul(scales, s.all(inputs[token].scale));
            totals[token][tile] = s.fma(s.floats(sums[token][tile]), scale, totals[token][tile]);
        }
    }
}
