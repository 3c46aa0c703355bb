//! The tile of each format that has a kernel, and a token's values in eight bits.

mod floats;
mod q4k;
mod q6k;
mod q8;

pub use floats::{Bf16, F16, F32};
pub use q4k::{Q4K, Q5K};
pub use q6k::Q6K;
pub use q8::{Q4, Q8};

use super::simd::{Four, Lanes, Simd};

/// `RUNS` × 32 values with one scale, as finely as llama.cpp rounds for each format.
#[derive(Clone, Copy)]
pub struct Rounded<const RUNS: usize, const SUMS: usize> {
    /// Never −128, which short sums leave no room for.
    values: [[Four; 8]; RUNS],
    /// Of the values, as the format needs them.
    sums: [i32; SUMS],
    scale: f32,
}

impl<const RUNS: usize, const SUMS: usize> Rounded<RUNS, SUMS> {
    /// `sum` is given the values that each of the sums stands for.
    #[inline(always)]
    fn new<S: Simd>(s: S, values: &[f32], sum: impl Fn(&[Four]) -> i32) -> Self {
        let vectors = &values.as_chunks().0[..2 * RUNS];
        let mut largest = s.all(0.0);
        for vector in vectors {
            largest = s.max(
                largest,
                s.max(s.load(vector), s.sub(s.all(0.0), s.load(vector))),
            );
        }
        let scale = s.largest(largest) / 127.0;
        let factor = s.all(if scale.is_normal() { 1.0 / scale } else { 0.0 });
        let mut rounded = Self {
            values: [[[0; 4]; 8]; RUNS],
            sums: [0; SUMS],
            scale,
        };
        let fours = rounded.values.as_flattened_mut();
        for (sixteen, vector) in fours
            .as_flattened_mut()
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(vectors)
        {
            *sixteen = s.round(s.max(s.mul(s.load(vector), factor), s.all(-127.0)));
        }
        for index in 0..SUMS {
            rounded.sums[index] = sum(&fours[index * 8 * RUNS / SUMS..][..8 * RUNS / SUMS]);
        }
        rounded
    }
}

/// The 16 bytes at `at`, to be shifted and masked all at once.
#[inline]
fn sixteen(bytes: &[u8], at: usize) -> u128 {
    bytemuck::pod_read_unaligned(&bytes[at..at + 16])
}

/// Times a byte, it has that byte in all 16 places.
const EACH: u128 = u128::MAX / 255;

/// Packs a row's 32 weights of four bits: its first 16 in the low halves of bytes.
#[inline]
fn set_nibbles(nibbles: &mut [Lanes; 4], row: usize, packed: u128) {
    nibbles
        .iter_mut()
        .zip(bytemuck::cast::<_, [u32; 4]>(packed))
        .for_each(|(lanes, four)| lanes[row] = four);
}

#[inline(always)]
fn nibble<S: Simd>(s: S, nibbles: &[Lanes; 4], four: usize) -> S::I {
    s.bits(&nibbles[four % 4], four / 4 * 4, 4, 0)
}

fn half_at(block: &[u8], at: usize) -> half::f16 {
    half::f16::from_le_bytes([block[at], block[at + 1]])
}
