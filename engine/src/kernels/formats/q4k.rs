//! Q4_K and Q5_K: a weight is scale × step × q − offset × minimum, with a step and a minimum for each 32.

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{EACH, Rounded, half_at, nibble, set_nibbles, sixteen};
use crate::kernels::matrix::{Ahead, ROWS, Tile};
use crate::kernels::simd::{Lanes, Simd, each, sum};

/// Each sum is that of two runs, in 16 bits each.
type Input = Rounded<8, 4>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Q4K {
    /// For each run of 32.
    nibbles: [[Lanes; 4]; 8],
    steps: [[i8; ROWS]; 8],
    minimums: [[[u8; 2]; ROWS]; 4],
    scales: [f16; ROWS],
    offsets: [f16; ROWS],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Q5K {
    /// For each run. A byte has the fifth bit of one weight in each of its eight fours.
    fifths: [Lanes; 8],
    rest: Q4K,
}

impl Q4K {
    fn set(&mut self, row: usize, head: &[u8], nibbles: &[u8]) {
        (self.scales[row], self.offsets[row]) = (half_at(head, 0), half_at(head, 2));
        let (packed, nibbles) = (&head[4..16], &nibbles[..128]);
        for run in 0..8 {
            let (step, minimum) = match run {
                0..4 => (packed[run] & 63, packed[run + 4] & 63),
                _ => (
                    packed[run + 4] & 15 | packed[run - 4] >> 6 << 4,
                    packed[run + 4] >> 4 | packed[run] >> 6 << 4,
                ),
            };
            (self.steps[run][row], self.minimums[run / 2][row][run % 2]) = (step as i8, minimum);
            let part =
                |at: usize| (sixteen(nibbles, run / 2 * 32 + at) >> (run % 2 * 4)) & (15 * EACH);
            set_nibbles(&mut self.nibbles[run], row, part(0) | part(16) << 4);
        }
    }

    /// A step is applied once to every `G` fours. `weights` is given the tile, the run and the four.
    #[inline(always)]
    fn add_with<S: Simd, const G: usize, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        weights: impl Fn(usize, usize, usize) -> S::I,
        inputs: [&Input; M],
        totals: &mut [[S::F; P]; M],
        (ahead, bytes): (&mut Ahead, usize),
    ) {
        let mut stepped = [[s.spread(0); P]; M];
        for run in 0..8 {
            ahead.fetch(s, P * bytes / 8);
            for part in 0..8 / G {
                let sums = s.dots::<false, G, P, M>(
                    [0; M],
                    #[inline(always)]
                    |tile, four| weights(tile, run, part * G + four),
                    each(|token| &inputs[token].values[run].as_chunks().0[part]),
                );
                for tile in 0..P {
                    let steps = s.steps(&tiles[tile].steps[run]);
                    for token in 0..M {
                        stepped[token][tile] =
                            s.add_scaled(stepped[token][tile], sums[token][tile], steps);
                    }
                }
            }
        }
        for tile in 0..P {
            let scales = s.halves(&tiles[tile].scales);
            let offsets = s.sub(s.all(0.0), s.halves(&tiles[tile].offsets));
            for token in 0..M {
                let mut least = s.spread(0);
                for pair in 0..4 {
                    least =
                        s.add_pairs(least, &tiles[tile].minimums[pair], inputs[token].sums[pair]);
                }
                let sum = s.fma(
                    s.floats(stepped[token][tile]),
                    scales,
                    s.mul(s.floats(least), offsets),
                );
                totals[token][tile] = s.fma(sum, s.all(inputs[token].scale), totals[token][tile]);
            }
        }
    }
}

impl Tile for Q4K {
    const COLUMNS: usize = 256;
    type Input = Input;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        self.set(row, block, &block[16..]);
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, values: &[f32]) -> Input {
        Rounded::new(
            s,
            values,
            #[inline(always)]
            |x| sum(&x[..8]) & 0xFFFF | sum(&x[8..]) << 16,
        )
    }

    /// A whole run fits in short sums: 8 × 2 × 15 × 127.
    #[inline(always)]
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        Self::add_with::<S, 8, P, M>(
            s,
            tiles,
            #[inline(always)]
            |tile, run, four| nibble(s, &tiles[tile].nibbles[run], four),
            inputs,
            totals,
            (ahead, size_of::<Self>()),
        );
    }
}

impl Q5K {
    #[inline(always)]
    fn add_by<S: Simd, const G: usize, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        Q4K::add_with::<S, G, P, M>(
            s,
            each(|tile| &tiles[tile].rest),
            #[inline(always)]
            |tile, run, four| {
                let Self { fifths, rest } = tiles[tile];
                s.or(
                    nibble(s, &rest.nibbles[run], four),
                    s.bits(&fifths[run], four, 1, 4),
                )
            },
            inputs,
            totals,
            (ahead, size_of::<Self>()),
        );
    }
}

impl Tile for Q5K {
    const COLUMNS: usize = 256;
    type Input = Input;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        self.rest.set(row, block, &block[48..]);
        let fours: [u32; 8] = cast([sixteen(block, 16), sixteen(block, 32)]);
        for (run, fifths) in self.fifths.iter_mut().enumerate() {
            fifths[row] = (0..8)
                .map(|four| (fours[four] >> run & 0x0101_0101) << four)
                .sum();
        }
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, values: &[f32]) -> Input {
        Q4K::input(s, values)
    }

    /// Half a run fits in short sums: 4 × 2 × 31 × 127.
    #[inline(always)]
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    ) {
        match S::HAS_SHORT_SUMS {
            true => Self::add_by::<S, 4, P, M>(s, tiles, inputs, totals, ahead),
            false => Self::add_by::<S, 8, P, M>(s, tiles, inputs, totals, ahead),
        }
    }
}
