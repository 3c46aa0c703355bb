//! A matrix in tiles of 16 rows, and its product with a batch of tokens.
//!
//! In a tile each lane belongs to one row, so a product needs no sums across lanes, and unpacking a
//! weight serves up to four tokens. Tiling only moves bits, and loses nothing.
//!
//! A *band* is the rows that are multiplied at once: 16, or 32 where the processor has the
//! registers. Memory holds the bands from top to bottom, and each band's tiles from left to right,
//! so a product reads its weights in order. It is cut up like this:
//!
//! - a *piece* is some bands, and is one thread's work;
//! - a *pass* takes up to four tokens through one band;
//! - [`Tile::add`] does one block of columns in a pass.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use candle_core::Result;
use candle_core::quantized::GgmlDType;
use rayon::prelude::*;

use super::cpu::with_simd;
use super::prefetch::Prefetcher;
use super::simd::{Simd, array_of};
use super::{Buffer, Cpu, formats};
use crate::gguf::StoredTensor;

/// The rows in a tile, one for each lane of a vector.
pub const ROWS: usize = 16;
/// Rows are padded to a multiple of this, for the processors that take two tiles at once.
const PADDING: usize = 2 * ROWS;
/// Tokens whose sums fit in the registers together.
const MAX_TOKENS: usize = 4;
/// Products in one piece of parallel work: enough to outweigh handing it out.
const PIECE: usize = 1 << 18;

/// One block of each of 16 rows, in the layout that its format's kernel reads.
pub trait Tile: Pod + Send + Sync {
    /// The weights in one block.
    const COLUMNS: usize;
    /// One block of a token's values, in the form that [`Self::add`] wants.
    type Input: Copy + Send + Sync;

    /// Stores one row's `block`, which is given as the file has it.
    fn set_row(&mut self, row: usize, block: &[u8]);

    /// Prepares one block of a token's values.
    fn input<S: Simd>(simd: S, values: &[f32]) -> Self::Input;

    /// Adds the products of `TILES` tiles with `TOKENS` tokens.
    fn add<S: Simd, const TILES: usize, const TOKENS: usize>(
        simd: S,
        tiles: [&Self; TILES],
        inputs: [&Self::Input; TOKENS],
        totals: &mut [[S::F32s; TILES]; TOKENS],
        prefetcher: &mut Prefetcher,
    );
}

/// How many tiles, one below the other, make a band. They are neighbours in memory.
fn stacked<S: Simd>(_: S) -> usize {
    if S::IS_WIDE { 2 } else { 1 }
}

/// A matrix of weights, rearranged into tiles for one kind of processor.
pub struct TiledMatrix {
    cpu: Cpu,
    /// The tiles' memory, which the experts of a layer share.
    buffer: Arc<Buffer>,
    /// This matrix's tiles in the buffer.
    tiles: Range<usize>,
    rows: usize,
    columns: usize,
    /// The product for this matrix's format, whose type is known only while it is tiled.
    product: fn(&Self, &[f32]) -> Vec<f32>,
}

impl TiledMatrix {
    /// Cuts `stored` into `count` matrices of equal height. `None` for a format that has no kernel.
    pub fn cut(cpu: Cpu, stored: &StoredTensor, count: usize) -> Result<Option<Vec<Self>>> {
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

    /// [`Self::cut`] for the format `T`.
    fn of<T: Tile>(cpu: Cpu, stored: &StoredTensor, count: usize) -> Result<Option<Vec<Self>>> {
        let rows = stored.rows / count;
        let columns = stored.columns;
        if !columns.is_multiple_of(T::COLUMNS) {
            return Ok(None);
        }
        let blocks = columns / T::COLUMNS;
        let row_bytes = stored.bytes.len() / stored.rows;
        // The buffer starts as zeros, so the rows of padding need not be written.
        let tiles_per_matrix = rows.next_multiple_of(PADDING) / ROWS * blocks;
        let mut buffer = Buffer::new(count * tiles_per_matrix * size_of::<T>())?;
        let matrices = buffer
            .items_mut::<T>()
            .par_chunks_mut(tiles_per_matrix)
            .zip(stored.bytes.par_chunks(rows * row_bytes));
        let stack = with_simd!(cpu, simd => stacked(simd));
        let bands = matrices.flat_map(|(tiles, bytes)| {
            tiles
                .par_chunks_mut(stack * blocks)
                .zip(bytes.par_chunks(stack * ROWS * row_bytes))
        });
        bands.for_each(|(band, bytes)| {
            for (row, row_data) in bytes.chunks(row_bytes).enumerate() {
                let tiles = band[row / ROWS..].iter_mut().step_by(stack);
                for (tile, block) in tiles.zip(row_data.chunks(row_bytes / blocks)) {
                    tile.set_row(row % ROWS, block);
                }
            }
        });
        let buffer = Arc::new(buffer);
        let matrices = (0..count).map(|index| Self {
            cpu,
            buffer: buffer.clone(),
            tiles: index * tiles_per_matrix..(index + 1) * tiles_per_matrix,
            rows,
            columns,
            product: Self::product_as::<T>,
        });
        Ok(Some(matrices.collect()))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// x · matrixᵀ. `x` holds `columns` values for each token, and the result `rows`.
    pub fn multiply(&self, x: &[f32]) -> Vec<f32> {
        (self.product)(self, x)
    }

    fn product_as<T: Tile>(&self, x: &[f32]) -> Vec<f32> {
        with_simd!(self.cpu, simd => self.product_on::<_, T>(simd, x))
    }

    fn product_on<S: Simd, T: Tile>(&self, simd: S, x: &[f32]) -> Vec<f32> {
        let count = x.len() / self.columns;
        let blocks = self.columns / T::COLUMNS;
        // The tokens are quantized once, for all rows.
        let inputs: Vec<_> = x
            .par_chunks(T::COLUMNS)
            .with_min_len((1 << 14) / T::COLUMNS)
            .map(|values| {
                simd.run(
                    #[inline(always)]
                    || T::input(simd, values),
                )
            })
            .collect();

        let padded = self.rows.next_multiple_of(PADDING);
        let piece_rows = PIECE.div_ceil(self.columns).next_multiple_of(PADDING);
        // The result is not zeroed first. It lies token by token, but is written piece by piece, so
        // each piece is lent its slice of every token's row.
        let mut values = Vec::with_capacity(count * padded);
        let token_rows = values.spare_capacity_mut()[..count * padded].chunks_mut(padded);
        let mut by_token: Vec<_> = token_rows.map(|row| row.chunks_mut(piece_rows)).collect();
        let mut by_piece = Vec::new();
        for _ in 0..padded.div_ceil(piece_rows) {
            by_piece.extend(by_token.iter_mut().filter_map(Iterator::next));
        }
        let tiles = &self.buffer.items::<T>()[self.tiles.clone()];
        let pieces = tiles
            .par_chunks(piece_rows / ROWS * blocks)
            .zip(by_piece.par_chunks_mut(count));
        pieces.with_max_len(2).for_each(|(tiles, outs)| {
            if S::IS_WIDE {
                piece::<S, T, 2>(simd, tiles, &inputs, outs);
            } else {
                piece::<S, T, 1>(simd, tiles, &inputs, outs);
            }
        });
        // SAFETY: the pieces cover every row of every token, and each has written all of its own.
        unsafe { values.set_len(count * padded) };
        if padded == self.rows {
            return values;
        }
        values
            .chunks(padded)
            .flat_map(|row| &row[..self.rows])
            .copied()
            .collect()
    }
}

/// Fills `outs`, which has each token's results for the rows in `tiles`.
fn piece<S: Simd, T: Tile, const TILES: usize>(
    simd: S,
    tiles: &[T],
    inputs: &[T::Input],
    outs: &mut [&mut [MaybeUninit<f32>]],
) {
    let blocks = inputs.len() / outs.len();
    for (tiles, row) in tiles
        .chunks(TILES * blocks)
        .zip((0..).step_by(TILES * ROWS))
    {
        let mut prefetcher = Prefetcher::new::<S, T>(tiles, outs.len().div_ceil(MAX_TOKENS));
        for (inputs, outs) in inputs
            .chunks(MAX_TOKENS * blocks)
            .zip(outs.chunks_mut(MAX_TOKENS))
        {
            // Sums stay in registers only if their number is a constant, so there is a copy of the
            // code for each number of tokens.
            let passes = [
                pass::<S, T, TILES, 1>,
                pass::<S, T, TILES, 2>,
                pass::<S, T, TILES, 3>,
                pass::<S, T, TILES, 4>,
            ];
            passes[outs.len() - 1](simd, tiles, inputs, &mut prefetcher, outs, row);
        }
    }
}

/// Takes `TOKENS` tokens through one band, and writes their results to `outs` from `row` on.
fn pass<S: Simd, T: Tile, const TILES: usize, const TOKENS: usize>(
    simd: S,
    tiles: &[T],
    inputs: &[T::Input],
    prefetcher: &mut Prefetcher,
    outs: &mut [&mut [MaybeUninit<f32>]],
    row: usize,
) {
    simd.run(
        #[inline(always)]
        || {
            let blocks = tiles.len() / TILES;
            let tokens: [_; TOKENS] = array_of(|token| &inputs[token * blocks..][..blocks]);
            let mut totals = [[simd.splat(0.0); TILES]; TOKENS];
            // A local copy can stay in registers throughout the loop.
            let mut local = *prefetcher;
            for block in 0..blocks {
                T::add(
                    simd,
                    array_of(|tile| &tiles.as_chunks::<TILES>().0[block][tile]),
                    array_of(|token| &tokens[token][block]),
                    &mut totals,
                    &mut local,
                );
            }
            *prefetcher = local;
            for token in 0..TOKENS {
                for tile in 0..TILES {
                    outs[token][row + tile * ROWS..][..ROWS]
                        .write_copy_of_slice(&simd.store(totals[token][tile]));
                }
            }
        },
    )
}
