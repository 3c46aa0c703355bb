//! Q6_K: a weight is scale × step × (q − 32), with a signed step for each 16.

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{EACH, Rounded, half_at, sixteen};
use crate::kernels::matrix::{Ahead, ROWS, Tile};
use crate::kernels::simd::{Lanes, Simd, each};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Q6K {
    /// For each run of 16, its first 12 weights. The top two bits of the three parts make up the
    /// other four.
    weights: [[Lanes; 3]; 16],
    steps: [[i8; ROWS]; 16],
    scales: [f16; ROWS],
}

impl Tile for Q6K {
    const COLUMNS: usize = 256;
    type Input = Rounded<8, 16>;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        let block = &block[..210];
        self.scales[row] = half_at(block, 208);
        for run in 0..16 {
            self.steps[run][row] = block[192 + run] as i8;
            let (side, quarter, start) = (run / 8, run / 2 % 4, run % 2 * 16);
            let low = sixteen(block, side * 64 + quarter % 2 * 32 + start) >> (quarter / 2 * 4);
            let high = sixteen(block, 128 + side * 32 + start) >> (quarter * 2);
            let fours: [u32; 4] = cast(low & (15 * EACH) | (high & (3 * EACH)) << 4);
            for (part, lanes) in self.weights[run].iter_mut().enumerate() {
                lanes[row] = fours[part] | (fours[3] >> (2 * part) & 0x0303_0303) << 6;
            }
        }
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, values: &[f32]) -> Self::Input {
        Rounded::new(
            s,
            values,
            #[inline(always)]
            |x| s.partial(x, -32),
        )
    }

    /// A run's sums start from −32 × the token's values, so short ones end within 8 × 32 × 127.
    #[inline(always)]
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Self::Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        let mut stepped = [[s.spread(0); P]; M];
        for run in 0..16 {
            ahead.fetch(s, P * size_of::<Self>() / 16);
            let sums = s.dots::<false, 4, P, M>(
                each(|token| inputs[token].sums[run]),
                #[inline(always)]
                |tile, four| match (four, &tiles[tile].weights[run]) {
                    (0..3, parts) => s.bits(&parts[four], 0, 6, 0),
                    (_, [a, b, c]) => s.or(
                        s.bits(a, 6, 2, 0),
                        s.or(s.bits(b, 6, 2, 2), s.bits(c, 6, 2, 4)),
                    ),
                },
                each(|token| &inputs[token].values.as_flattened().as_chunks().0[run]),
            );
            for tile in 0..P {
                let steps = s.steps(&tiles[tile].steps[run]);
                for token in 0..M {
                    stepped[token][tile] =
                        s.add_scaled(stepped[token][tile], sums[token][tile], steps);
                }
            }
        }
        for tile in 0..P {
            let scales = s.halves(&tiles[tile].scales);
            for token in 0..M {
                let sum = s.mul(s.floats(stepped[token][tile]), scales);
                totals[token][tile] = s.fma(sum, s.all(inputs[token].scale), totals[token][tile]);
            }
        }
    }
}
