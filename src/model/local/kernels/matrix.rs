//! A quantized matrix in tiles of 16 rows, and its product with a batch of tokens.
//!
//! In a tile each 32-bit lane belongs to one row, so a product needs no sums across lanes, and
//! unpacking a weight serves up to four tokens. Tiling loses nothing.

use std::arch::x86_64::*;

use bytemuck::Pod;
use candle_core::Result;
use candle_core::quantized::GgmlDType;
use rayon::prelude::*;

use super::{Avx2, Buffer, q4k, q6k, q8};

pub const ROWS: usize = 16;
/// Tokens whose sums fit in the registers together.
const TOKENS: usize = 4;
/// Products in one piece of parallel work: enough to outweigh handing it out.
const PIECE: usize = 1 << 18;

/// Four bytes of each of a tile's rows, as two vectors.
pub type Lanes = [[u32; 8]; 2];

/// One GGUF block of each of 16 rows.
pub trait Tile: Pod + Send + Sync {
    const FORMAT: GgmlDType;
    /// As many of a token's values as a block has, in eight bits.
    type Input: Pod + Send + Sync;

    fn set_row(&mut self, row: usize, block: &[u8]);

    /// # Safety
    /// The processor has AVX2, FMA and F16C.
    unsafe fn quantize(values: &[f32], input: &mut Self::Input);

    /// The products of a panel, which is 16 whole rows, with each of `M` tokens.
    ///
    /// # Safety
    /// The processor has AVX2, FMA and F16C.
    unsafe fn dot<const M: usize>(
        panel: &[Self],
        tokens: [&[Self::Input]; M],
        ahead: &mut Ahead,
    ) -> [[__m256; 2]; M];
}

/// Fetches the next panel at an even pace, however many passes this one takes. It reads in several
/// places at once, which memory serves some 15% faster than a single stream.
pub struct Ahead {
    at: *const i8,
    /// The distance between the streams.
    gap: usize,
    passes: usize,
}

const STREAMS: usize = 3;

impl Ahead {
    fn after<T>(panel: &[T], passes: usize) -> Self {
        Self { at: panel.as_ptr_range().end.cast(), gap: size_of_val(panel) / STREAMS, passes }
    }

    /// How far each stream moves for every `BYTES` that a pass works through.
    pub fn pace<const BYTES: usize>(&self) -> usize {
        BYTES.div_ceil(STREAMS * self.passes)
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn fetch<const BYTES: usize>(&mut self, pace: usize) {
        for stream in 0..STREAMS {
            for line in 0..BYTES.div_ceil(STREAMS * 64) {
                _mm_prefetch::<_MM_HINT_T0>(self.at.wrapping_add(stream * self.gap + line * 64));
            }
        }
        self.at = self.at.wrapping_add(pace);
    }
}

type Product = fn(&Tiled, &[f32]) -> Vec<f32>;

pub struct Tiled {
    tiles: Buffer,
    rows: usize,
    columns: usize,
    product: Product,
}

impl Tiled {
    /// Tiles the GGUF blocks in `bytes`. `None` for a format that has no kernel.
    pub fn new(
        _: Avx2,
        format: GgmlDType,
        bytes: &[u8],
        rows: usize,
        columns: usize,
    ) -> Result<Option<Self>> {
        match format {
            GgmlDType::Q4K => Self::of::<q4k::Q4K>(bytes, rows, columns).map(Some),
            GgmlDType::Q6K => Self::of::<q6k::Q6K>(bytes, rows, columns).map(Some),
            GgmlDType::Q8_0 => Self::of::<q8::Q8>(bytes, rows, columns).map(Some),
            _ => Ok(None),
        }
    }

    fn of<T: Tile>(bytes: &[u8], rows: usize, columns: usize) -> Result<Self> {
        let (blocks, size) = (columns / T::FORMAT.block_size(), T::FORMAT.type_size());
        let mut tiles = Buffer::new(rows.div_ceil(ROWS) * blocks * size_of::<T>())?;
        let panels = tiles.items_mut::<T>().par_chunks_mut(blocks);
        panels.zip(bytes.par_chunks(ROWS * blocks * size)).for_each(|(panel, stored)| {
            for (row, stored) in stored.chunks(blocks * size).enumerate() {
                panel.iter_mut().zip(stored.chunks(size)).for_each(|(tile, block)| tile.set_row(row, block));
            }
        });
        Ok(Self { tiles, rows, columns, product: Self::product::<T> })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// `x` holds a run of `columns` values for each token, and the result a run of `rows`.
    pub fn multiply(&self, x: &[f32]) -> Vec<f32> {
        (self.product)(self, x)
    }

    fn product<T: Tile>(&self, x: &[f32]) -> Vec<f32> {
        let width = T::FORMAT.block_size();
        let (count, blocks) = (x.len() / self.columns, self.columns / width);
        let mut inputs = vec![<T::Input as bytemuck::Zeroable>::zeroed(); count * blocks];
        inputs.par_iter_mut().zip(x.par_chunks(width)).with_min_len((1 << 14) / width).for_each(
            // SAFETY: no matrix is built without an `Avx2`.
            |(input, values)| unsafe { T::quantize(values, input) },
        );

        let mut sums = vec![[0.0; ROWS]; self.rows.div_ceil(ROWS) * count];
        let piece = PIECE.div_ceil(ROWS * self.columns * count.div_ceil(TOKENS));
        let panels = self.tiles.items::<T>().par_chunks(blocks).zip(sums.par_chunks_mut(count));
        panels.with_min_len(piece).with_max_len(2 * piece).for_each(|(panel, sums)| {
            let mut ahead = Ahead::after(panel, count.div_ceil(TOKENS));
            for (inputs, sums) in inputs.chunks(TOKENS * blocks).zip(sums.chunks_mut(TOKENS)) {
                let pass = [pass::<T, 1>, pass::<T, 2>, pass::<T, 3>, pass::<T, 4>][sums.len() - 1];
                pass(panel, inputs, &mut ahead, sums);
            }
        });

        let padded = self.rows.next_multiple_of(ROWS);
        let by_token = match count {
            1 => sums,
            _ => {
                let mut turned = vec![[0.0; ROWS]; sums.len()];
                turned.par_chunks_mut(padded / ROWS).enumerate().with_min_len(8).for_each(|(token, run)| {
                    run.iter_mut()
                        .zip(sums[token..].iter().step_by(count))
                        .for_each(|(to, from)| *to = *from);
                });
                turned
            }
        };
        let values = by_token.into_flattened();
        match padded == self.rows {
            true => values,
            false => values.chunks(padded).flat_map(|run| &run[..self.rows]).copied().collect(),
        }
    }
}

fn pass<T: Tile, const M: usize>(
    panel: &[T],
    inputs: &[T::Input],
    ahead: &mut Ahead,
    sums: &mut [[f32; ROWS]],
) {
    let tokens = std::array::from_fn(|token| &inputs[token * panel.len()..][..panel.len()]);
    // SAFETY: only a matrix calls this, and none is built without an `Avx2`.
    let products = unsafe { T::dot::<M>(panel, tokens, ahead) };
    sums.copy_from_slice(bytemuck::cast_slice(&products));
}

/// The 16 bytes at `at`, to be shifted and masked all at once.
#[inline]
pub fn sixteen(bytes: &[u8], at: usize) -> u128 {
    bytemuck::pod_read_unaligned(&bytes[at..at + 16])
}

/// Times a byte, it has that byte in all 16 places.
pub const EACH: u128 = u128::MAX / 255;
