//! The tile of each format that has a kernel, and a token's values in eight bits.
//!
//! GGUF stores a row as *blocks* of 32 or 256 weights. A block has small integers, `q`, and an f16
//! scale. A block of 256 is made of *runs*, llama.cpp's sub-blocks, each with an integer
//! *sub-scale* of its own. A token's values are quantized to bytes block by block too, so a block's
//! product is a sum of integers, and the scales are applied once at its end.
//!
//! A tile holds one block of each of 16 rows, transposed so that lane `r` of every vector belongs
//! to row `r`. A lane has 32 bits, which unpack to a *four*: four neighbouring weights as bytes.

mod floats;
mod q4k;
mod q6k;
mod q8;

pub use floats::{Bf16, F16, F32};
pub use q4k::{Q4K, Q5K};
pub use q6k::Q6K;
pub use q8::{Q4, Q8};

use super::simd::{Four, Lanes, Simd};

/// One block of a token's values, quantized to bytes: `RUNS` × 32 of them with one scale, as finely
/// as llama.cpp rounds for each format.
#[derive(Clone, Copy)]
pub struct QuantizedInput<const RUNS: usize, const SUMS: usize> {
    /// The values divided by `scale`. None is −128, which short sums leave no room for.
    values: [[Four; 8]; RUNS],
    /// Sums over equal parts of the values, in the form that the format needs. A weight's offset
    /// multiplies such a sum, and so is never subtracted from the weight itself.
    sums: [i32; SUMS],
    scale: f32,
}

impl<const RUNS: usize, const SUMS: usize> QuantizedInput<RUNS, SUMS> {
    /// Quantizes one block. `sum` makes each of the sums from the values that it stands for.
    #[inline(always)]
    fn new<S: Simd>(simd: S, values: &[f32], sum: impl Fn(&[Four]) -> i32) -> Self {
        let vectors = &values.as_chunks().0[..2 * RUNS];
        let mut largest = simd.splat(0.0);
        for vector in vectors {
            let magnitudes = simd.max(
                simd.load(vector),
                simd.sub(simd.splat(0.0), simd.load(vector)),
            );
            largest = simd.max(largest, magnitudes);
        }
        let scale = simd.largest(largest) / 127.0;
        // A block of zeros, or of nearly nothing, has no finite inverse of its scale.
        let factor = simd.splat(if scale.is_normal() { 1.0 / scale } else { 0.0 });
        let mut rounded = Self {
            values: [[[0; 4]; 8]; RUNS],
            sums: [0; SUMS],
            scale,
        };
        let fours = rounded.values.as_flattened_mut();
        let (sixteens, _) = fours.as_flattened_mut().as_chunks_mut();
        for (sixteen, vector) in sixteens.iter_mut().zip(vectors) {
            *sixteen =
                simd.round(simd.max(simd.mul(simd.load(vector), factor), simd.splat(-127.0)));
        }
        for index in 0..SUMS {
            rounded.sums[index] = sum(&fours[index * 8 * RUNS / SUMS..][..8 * RUNS / SUMS]);
        }
        rounded
    }
}

/// The 16 bytes at `at`, to be shifted and masked all at once.
#[inline]
fn sixteen_bytes(bytes: &[u8], at: usize) -> u128 {
    bytemuck::pod_read_unaligned(&bytes[at..at + 16])
}

/// A 1 in each of 16 bytes. Times a byte, it is a mask with that byte in every place.
const EVERY_BYTE: u128 = u128::MAX / 255;

/// Stores a row's run of 32 weights of four bits. Byte `i` of `packed` has weight `i` in its low
/// half, and weight `16 + i` in its high half.
#[inline]
fn set_nibbles(nibbles: &mut [Lanes; 4], row: usize, packed: u128) {
    for (lanes, four) in nibbles
        .iter_mut()
        .zip(bytemuck::cast::<_, [u32; 4]>(packed))
    {
        lanes[row] = four;
    }
}

/// Unpacks one of the eight fours of a run that [`set_nibbles`] has stored, for all 16 rows.
#[inline(always)]
fn unpack_nibbles<S: Simd>(simd: S, nibbles: &[Lanes; 4], four: usize) -> S::I32s {
    simd.bits(&nibbles[four % 4], four / 4 * 4, 4, 0)
}

/// The f16 at the byte `at` of a block.
fn f16_at(block: &[u8], at: usize) -> half::f16 {
    half::f16::from_le_bytes([block[at], block[at + 1]])
}
