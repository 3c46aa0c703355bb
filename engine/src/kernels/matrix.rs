//! A matrix in tiles of 16 rows, and its product with a batch of tokens.
//!
//! In a tile each lane belongs to one row, so a product needs no sums across lanes, and unpacking a
//! weight serves up to four tokens. Tiling loses nothing.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use candle_core::Result;
use candle_core::quantized::GgmlDType;
use rayon::prelude::*;

use super::cpu::on;
use super::simd::{Simd, each};
use super::{Buffer, Cpu, formats};
use crate::gguf::Stored;

pub const ROWS: usize = 16;
/// Rows are padded to a multiple of this, for the processors that take two tiles at once.
const PADDING: usize = 2 * ROWS;
/// Tokens whose sums fit in the registers together.
const TOKENS: usize = 4;
/// Products in one piece of parallel work: enough to outweigh handing it out.
const PIECE: usize = 1 << 18;

/// One block of each of 16 rows.
pub trait Tile: Pod + Send + Sync {
    const COLUMNS: usize;
    /// As many of a token's values, in the form that `add` wants.
    type Input: Copy + Send + Sync;

    fn set_row(&mut self, row: usize, block: &[u8]);

    fn input<S: Simd>(s: S, values: &[f32]) -> Self::Input;

    /// Adds the products of `P` tiles with `M` tokens.
    fn add<S: Simd, const P: usize, const M: usize>(
        s: S,
        tiles: [&Self; P],
        inputs: [&Self::Input; M],
        totals: &mut [[S::F; P]; M],
        ahead: &mut Ahead,
    );
}

/// Fetches weights before they are needed: the next rows at an even pace, however many passes these
/// take, or those a little further on where a single pass only waits for memory.
pub struct Ahead {
    at: *const u8,
    /// The distance between the streams.
    gap: usize,
    /// In 256ths of what a pass works through.
    pace: usize,
    is_near: bool,
}

/// Bytes that cover the wait for memory, and stay in the first cache meanwhile.
const NEAR: usize = 8192;

impl Ahead {
    fn new<S: Simd, T>(tiles: &[T], passes: usize) -> Self {
        let (is_near, size) = (passes == 1 && S::STREAMS == 1, size_of_val(tiles));
        let at = tiles
            .as_ptr()
            .cast::<u8>()
            .wrapping_add(if is_near { NEAR } else { size });
        Self {
            at,
            gap: size / S::STREAMS,
            pace: 256usize.div_ceil(S::STREAMS * passes),
            is_near,
        }
    }

    /// Called for every `bytes` that a pass works through.
    #[inline(always)]
    pub fn fetch<S: Simd>(&mut self, s: S, bytes: usize) {
        for stream in 0..S::STREAMS {
            for line in 0..bytes.div_ceil(S::STREAMS * 64) {
                let address = self.at.wrapping_add(stream * self.gap + line * 64);
                if self.is_near {
                    s.fetch_once(address)
                } else {
                    s.fetch(address)
                }
            }
        }
        self.at = self.at.wrapping_add(bytes * self.pace / 256);
    }
}

/// How many tiles, one below the other, a pass takes at once. They are neighbours in memory.
fn stacked<S: Simd>(_: S) -> usize {
    if S::IS_WIDE { 2 } else { 1 }
}

pub struct Tiled {
    cpu: Cpu,
    /// The experts of a layer share one.
    buffer: Arc<Buffer>,
    tiles: Range<usize>,
    rows: usize,
    columns: usize,
    product: fn(&Self, &[f32]) -> Vec<f32>,
}

impl Tiled {
    /// Cuts `stored` into `count` matrices of equal height. `None` for a format that has no kernel.
    pub fn cut(cpu: Cpu, stored: &Stored, count: usize) -> Result<Option<Vec<Self>>> {
        match stored.format {
            GgmlDType::Q4K => Self::of::<formats::Q4K>(cpu, stored, count),
            GgmlDType::Q5K => Self::of::<formats::Q5K>(cpu, stored, count),
            GgmlDType::Q6K => Self::of::<formats::Q6K>(cpu, stored, count),
            GgmlDType::Q4_0 => Self::of::<formats::Q4>(cpu, stored, count),
            GgmlDType::Q8_0 => Self::of::<formats::Q8>(cpu, stored, count),
            GgmlDType::F16 => Self::of::<formats::F16>(cpu, stored, count),
            GgmlDType::BF16 => Self::of::<formats::Bf16>(cpu, stored, count),
            GgmlDType::F32 => Self::of::<formats::F32>(cpu, stored, count),
            _ => Ok(None),
        }
    }

    fn of<T: Tile>(cpu: Cpu, stored: &Stored, count: usize) -> Result<Option<Vec<Self>>> {
        let (rows, columns) = (stored.rows / count, stored.columns);
        if !columns.is_multiple_of(T::COLUMNS) {
            return Ok(None);
        }
        let (blocks, row_bytes) = (columns / T::COLUMNS, stored.bytes.len() / stored.rows);
        let each = rows.next_multiple_of(PADDING) / ROWS * blocks;
        let mut buffer = Buffer::new(count * each * size_of::<T>())?;
        let matrices = buffer
            .items_mut::<T>()
            .par_chunks_mut(each)
            .zip(stored.bytes.par_chunks(rows * row_bytes));
        let stack = on!(cpu, s => stacked(s));
        let bands = matrices.flat_map(|(tiles, bytes)| {
            tiles
                .par_chunks_mut(stack * blocks)
                .zip(bytes.par_chunks(stack * ROWS * row_bytes))
        });
        bands.for_each(|(tiles, bytes)| {
            for (row, bytes) in bytes.chunks(row_bytes).enumerate() {
                let (tiles, blocks) = (
                    tiles[row / ROWS..].iter_mut().step_by(stack),
                    bytes.chunks(row_bytes / blocks),
                );
                tiles
                    .zip(blocks)
                    .for_each(|(tile, block)| tile.set_row(row % ROWS, block));
            }
        });
        let buffer = Arc::new(buffer);
        let product = |matrix: &Self, x: &[f32]| on!(matrix.cpu, s => matrix.product::<_, T>(s, x));
        let part = |index| Self {
            cpu,
            buffer: buffer.clone(),
            tiles: index * each..(index + 1) * each,
            rows,
            columns,
            product,
        };
        Ok(Some((0..count).map(part).collect()))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// `x` holds a run of `columns` values for each token, and the result a run of `rows`.
    pub fn multiply(&self, x: &[f32]) -> Vec<f32> {
        (self.product)(self, x)
    }

    fn product<S: Simd, T: Tile>(&self, s: S, x: &[f32]) -> Vec<f32> {
        let (count, blocks) = (x.len() / self.columns, self.columns / T::COLUMNS);
        let input = |values| {
            s.run(
                #[inline(always)]
                || T::input(s, values),
            )
        };
        let inputs: Vec<_> = x
            .par_chunks(T::COLUMNS)
            .with_min_len((1 << 14) / T::COLUMNS)
            .map(input)
            .collect();

        let padded = self.rows.next_multiple_of(PADDING);
        let height = PIECE.div_ceil(self.columns).next_multiple_of(PADDING);
        let mut values = Vec::with_capacity(count * padded);
        let runs = values.spare_capacity_mut()[..count * padded].chunks_mut(padded);
        let mut by_token: Vec<_> = runs.map(|run| run.chunks_mut(height)).collect();
        let mut by_piece = Vec::new();
        (0..padded.div_ceil(height))
            .for_each(|_| by_piece.extend(by_token.iter_mut().filter_map(Iterator::next)));
        let pieces =
            self.buffer.items::<T>()[self.tiles.clone()].par_chunks(height / ROWS * blocks);
        pieces
            .zip(by_piece.par_chunks_mut(count))
            .with_max_len(2)
            .for_each(|(tiles, outs)| match S::IS_WIDE {
                true => piece::<S, T, 2>(s, tiles, &inputs, outs),
                false => piece::<S, T, 1>(s, tiles, &inputs, outs),
            });
        // SAFETY: the pieces cover every row of every token, and each has written all of its own.
        unsafe { values.set_len(count * padded) };
        match padded == self.rows {
            true => values,
            false => values
                .chunks(padded)
                .flat_map(|run| &run[..self.rows])
                .copied()
                .collect(),
        }
    }
}

/// Fills `outs`, which has each token's results for the rows in `tiles`.
fn piece<S: Simd, T: Tile, const P: usize>(
    s: S,
    tiles: &[T],
    inputs: &[T::Input],
    outs: &mut [&mut [MaybeUninit<f32>]],
) {
    let blocks = inputs.len() / outs.len();
    for (tiles, row) in tiles.chunks(P * blocks).zip((0..).step_by(P * ROWS)) {
        let mut ahead = Ahead::new::<S, T>(tiles, outs.len().div_ceil(TOKENS));
        for (inputs, outs) in inputs.chunks(TOKENS * blocks).zip(outs.chunks_mut(TOKENS)) {
            let passes = [
                pass::<S, T, P, 1>,
                pass::<S, T, P, 2>,
                pass::<S, T, P, 3>,
                pass::<S, T, P, 4>,
            ];
            passes[outs.len() - 1](s, tiles, inputs, &mut ahead, outs, row);
        }
    }
}

/// Takes `M` tokens through `P` × 16 whole rows.
fn pass<S: Simd, T: Tile, const P: usize, const M: usize>(
    s: S,
    tiles: &[T],
    inputs: &[T::Input],
    ahead: &mut Ahead,
    outs: &mut [&mut [MaybeUninit<f32>]],
    row: usize,
) {
    s.run(
        #[inline(always)]
        || {
            let blocks = tiles.len() / P;
            let tokens: [_; M] = each(|token| &inputs[token * blocks..][..blocks]);
            let (mut totals, mut own) = ([[s.all(0.0); P]; M], Ahead { ..*ahead });
            for block in 0..blocks {
                T::add(
                    s,
                    each(|tile| &tiles.as_chunks::<P>().0[block][tile]),
                    each(|token| &tokens[token][block]),
                    &mut totals,
                    &mut own,
                );
            }
            *ahead = own;
            for token in 0..M {
                for tile in 0..P {
                    outs[token][row + tile * ROWS..][..ROWS]
                        .write_copy_of_slice(&s.store(totals[token][tile]));
                }
            }
        },
    )
}
