//! Q4_K and Q5_K: blocks of 256 weights, in eight runs of 32. A weight is scale × sub-scale × q −
//! offset × minimum, where each run has its own sub-scale and minimum of six bits.
//!
//! In the file, a block has:
//!
//! - the scale and the offset, as f16 (llama.cpp's `d` and `dmin`);
//! - 12 bytes of sub-scales and minimums;
//! - in Q5_K only, 32 bytes with each weight's fifth bit, where bit `r` belongs to run `r`;
//! - 128 bytes of nibbles, where each 32 hold one run in their low halves and the next in the high.

use bytemuck::{Pod, Zeroable, cast};
use half::f16;

use super::{EVERY_BYTE, QuantizedInput, f16_at, set_nibbles, sixteen_bytes, unpack_nibbles};
use crate::kernels::matrix::{ROWS, Tile};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Lanes, Simd, array_of, sum};

/// Each of its four sums holds those of two runs, in 16 bits each, to be multiplied by their
/// minimums.
type Input = QuantizedInput<8, 4>;

/// One Q4_K block of each of 16 rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Q4K {
    /// The weights of each run.
    nibbles: [[Lanes; 4]; 8],
    sub_scales: [[i8; ROWS]; 8],
    /// For each pair of runs, each row's two minimums.
    minimums: [[[u8; 2]; ROWS]; 4],
    scales: [f16; ROWS],
    offsets: [f16; ROWS],
}

/// One Q5_K block of each of 16 rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Q5K {
    /// The fifth bits of each run. Bit `f` of a lane's byte `b` belongs to weight `b` of the four
    /// `f`.
    fifths: [Lanes; 8],
    rest: Q4K,
}

/// Unpacks a run's sub-scale and minimum from the 12 bytes that hold them all.
#[inline]
fn sub_scale_and_minimum(packed: &[u8], run: usize) -> (u8, u8) {
    if run < 4 {
        return (packed[run] & 63, packed[run + 4] & 63);
    }
    // The later runs have their low four bits in the last bytes, and their top two in the bits that
    // the earlier runs leave free.
    let sub_scale = (packed[run + 4] & 15) | (packed[run - 4] >> 6 << 4);
    let minimum = (packed[run + 4] >> 4) | (packed[run] >> 6 << 4);
    (sub_scale, minimum)
}

impl Q4K {
    /// Stores one row, from the first 16 bytes of its block and its 128 bytes of nibbles.
    fn set(&mut self, row: usize, head: &[u8], nibbles: &[u8]) {
        self.scales[row] = f16_at(head, 0);
        self.offsets[row] = f16_at(head, 2);
        let packed = &head[4..16];
        let nibbles = &nibbles[..128];
        for run in 0..8 {
            let (sub_scale, minimum) = sub_scale_and_minimum(packed, run);
            self.sub_scales[run][row] = sub_scale as i8;
            self.minimums[run / 2][row][run % 2] = minimum;
            let start = run / 2 * 32;
            let shift = run % 2 * 4;
            let first = (sixteen_bytes(nibbles, start) >> shift) & (15 * EVERY_BYTE);
            let second = (sixteen_bytes(nibbles, start + 16) >> shift) & (15 * EVERY_BYTE);
            set_nibbles(&mut self.nibbles[run], row, first | second << 4);
        }
    }

    /// [`Tile::add`] for both formats. `weights` unpacks a four, given the tile, the run and the
    /// four. A sub-scale is applied once to every `FOURS` fours, before short sums could overflow.
    #[inline(always)]
    fn add_with<S: Simd, const FOURS: usize, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        weights: impl Fn(usize, usize, usize) -> S::I32s,
        inputs: [&Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
        tile_bytes: usize,
    ) {
        // The sum of sub-scale × q × value over the block, in integers.
        let mut scaled = [[simd.splat_int(0); TILES]; TOKENS];
        for run in 0..8 {
            prefetcher.advance(simd, TILES * tile_bytes / 8);
            for part in 0..8 / FOURS {
                let sums = simd.dots::<false, FOURS, TILES, TOKENS>(
                    [0; TOKENS],
                    #[inline(always)]
                    |tile, four| weights(tile, run, part * FOURS + four),
                    array_of(|token| &inputs[token].values[run].as_chunks().0[part]),
                );
                for tile in 0..TILES {
                    let sub_scales = simd.load_scales(&tiles[tile].sub_scales[run]);
                    for token in 0..TOKENS {
                        scaled[token][tile] =
                            simd.add_scaled(scaled[token][tile], sums[token][tile], sub_scales);
                    }
                }
            }
        }
        for tile in 0..TILES {
            let scales = simd.load_f16(&tiles[tile].scales);
            let offsets = simd.sub(simd.splat(0.0), simd.load_f16(&tiles[tile].offsets));
            for token in 0..TOKENS {
                // A minimum is the same for a whole run, so it multiplies the sum of the run's
                // values.
                let mut by_minimums = simd.splat_int(0);
                for pair in 0..4 {
                    by_minimums = simd.add_pairs(
                        by_minimums,
                        &tiles[tile].minimums[pair],
                        inputs[token].sums[pair],
                    );
                }
                let sum = simd.fma(
                    simd.to_floats(scaled[token][tile]),
                    scales,
                    simd.mul(simd.to_floats(by_minimums), offsets),
                );
                totals[token][tile] =
                    simd.fma(sum, simd.splat(inputs[token].scale), totals[token][tile]);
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
    fn input<S: Simd>(simd: S, values: &[f32]) -> Input {
        QuantizedInput::new(
            simd,
            values,
            #[inline(always)]
            |x| sum(&x[..8]) & 0xFFFF | sum(&x[8..]) << 16,
        )
    }

    /// A whole run fits in short sums: 8 fours × 2 products × 15 × 127 is below 2¹⁵.
    #[inline(always)]
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        Self::add_with::<S, 8, TILES, TOKENS>(
            simd,
            tiles,
            #[inline(always)]
            |tile, run, four| unpack_nibbles(simd, &tiles[tile].nibbles[run], four),
            inputs,
            totals,
            prefetcher,
            size_of::<Self>(),
        );
    }
}

impl Q5K {
    /// [`Tile::add`], with a sub-scale applied to every `FOURS` fours.
    #[inline(always)]
    fn add_by<S: Simd, const FOURS: usize, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        Q4K::add_with::<S, FOURS, TILES, TOKENS>(
            simd,
            array_of(|tile| &tiles[tile].rest),
            #[inline(always)]
            |tile, run, four| {
                let Self { fifths, rest } = tiles[tile];
                simd.or(
                    unpack_nibbles(simd, &rest.nibbles[run], four),
                    simd.bits(&fifths[run], four, 1, 4),
                )
            },
            inputs,
            totals,
            prefetcher,
            size_of::<Self>(),
        );
    }
}

impl Tile for Q5K {
    const COLUMNS: usize = 256;
    type Input = Input;

    fn set_row(&mut self, row: usize, block: &[u8]) {
        self.rest.set(row, block, &block[48..]);
        let fours: [u32; 8] = cast([sixteen_bytes(block, 16), sixteen_bytes(block, 32)]);
        for (run, fifths) in self.fifths.iter_mut().enumerate() {
            fifths[row] = (0..8)
                .map(|four| (fours[four] >> run & 0x0101_0101) << four)
                .sum();
        }
    }

    #[inline(always)]
    fn input<S: Simd>(simd: S, values: &[f32]) -> Input {
        Q4K::input(simd, values)
    }

    /// Only half a run fits in short sums: 4 fours × 2 products × 31 × 127 is below 2¹⁵.
    #[inline(always)]
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    ) {
        if S::HAS_SHORT_SUMS {
            Self::add_by::<S, 4, TILES, TOKENS>(simd, tiles, inputs, totals, prefetcher);
        } else {
            Self::add_by::<S, 8, TILES, TOKENS>(simd, tiles, inputs, totals, prefetcher);
        }
    }
}
