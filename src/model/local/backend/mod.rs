//! The arithmetic that the decoder needs, from our own kernels or from candle's.

mod candle;
#[cfg(target_arch = "x86_64")]
mod native;

use std::ops::Range;

use candle_core::Result;

pub use self::candle::Candle;
use super::gguf::Stored;
use super::shape::Shape;
#[cfg(target_arch = "x86_64")]
pub use native::Native;

/// Consecutive tokens of one sequence, within a step.
#[derive(Clone)]
pub struct Place {
    /// Their rows in the step.
    pub rows: Range<usize>,
    /// The position of the first.
    pub start: usize,
}

pub trait Backend: Sync + 'static {
    /// A run of values for each token of a step.
    type Rows: Send + Sync;
    type Matrix: Send + Sync;
    /// The keys and values of one sequence. Clones share their memory until one is written to.
    type Cache: Clone + Default + Send + Sync;

    /// What computes, as `model bench` names it.
    fn name(&self) -> String;

    /// Prompt tokens in one step.
    fn chunk(&self) -> usize;

    /// Runs `work` among the threads that compute.
    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T;

    fn matrix(&self, stored: &Stored) -> Result<Self::Matrix>;

    fn rows(&self, values: Vec<f32>, width: usize) -> Result<Self::Rows>;

    fn values(&self, rows: Self::Rows) -> Result<Vec<Vec<f32>>>;

    fn select(&self, x: &Self::Rows, rows: &[u32]) -> Result<Self::Rows>;

    fn multiply(&self, matrix: &Self::Matrix, x: &Self::Rows) -> Result<Self::Rows>;

    /// `y` has as many rows as `x`, or one.
    fn add(&self, x: Self::Rows, y: &Self::Rows) -> Result<Self::Rows>;

    /// RMS normalisation of each run of values that is as long as `weight`.
    fn normalize(&self, x: &Self::Rows, weight: &Self::Rows, shape: &Shape) -> Result<Self::Rows>;

    /// silu(gate) × up.
    fn swiglu(&self, gate: Self::Rows, up: &Self::Rows) -> Result<Self::Rows>;

    /// RoPE on each head. `turns` are the cosines and the sines for each token.
    fn rotate(&self, x: Self::Rows, turns: &[Self::Rows; 2], shape: &Shape) -> Result<Self::Rows>;

    /// Writes the keys and values of `place` over whatever the cache holds from its start on.
    fn store(
        &self,
        cache: &mut Self::Cache,
        layer: usize,
        place: &Place,
        keys_and_values: [&Self::Rows; 2],
        shape: &Shape,
    ) -> Result<()>;

    /// Causal attention. The places follow one another, and cover `queries`.
    fn attend(
        &self,
        queries: &Self::Rows,
        layer: usize,
        places: &[(&Self::Cache, Place)],
        shape: &Shape,
    ) -> Result<Self::Rows>;
}
