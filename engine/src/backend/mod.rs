//! The arithmetic that the decoder needs, from our own kernels or from candle's.

mod candle;
mod native;

use std::ops::Range;

use candle_core::{Device, Result};

pub use self::candle::Candle;
use crate::gguf::Stored;
use crate::kernels::{Cpu, Gate};
use crate::shape::Shape;
pub use native::Native;

/// What computes a model.
#[derive(Clone)]
pub enum Compute {
    Kernels(Cpu),
    Candle(Device),
}

impl Compute {
    /// The fastest on `device` that suits the model.
    pub fn best(device: Device, shape: &Shape) -> Self {
        match Cpu::found()
            .next()
            .filter(|_| device.is_cpu() && shape.head_size.is_multiple_of(16))
        {
            Some(cpu) => Self::Kernels(cpu),
            None => Self::Candle(device),
        }
    }

    /// Of the cache, while `forks` sequences go on from the same start.
    pub fn bytes_per_token(&self, shape: &Shape, forks: usize) -> u64 {
        let per_value = match self {
            Self::Kernels(_) => size_of::<half::f16>(),
            Self::Candle(device) => candle::cached_as(device).size_in_bytes() * forks,
        };
        (shape.cached_layers * shape.kv_heads * shape.head_size).saturating_mul(2 * per_value)
            as u64
    }
}

/// The keys and values of one sequence, in the part that its backend uses. Clones share their memory
/// until one is written to.
#[derive(Clone, Default)]
pub struct Cache {
    pages: native::Pages,
    layers: candle::Layers,
}

/// What an expert gave for some of a step's rows, and how much it counts in each.
pub struct Share<Rows> {
    pub rows: Vec<u32>,
    pub weights: Vec<f32>,
    pub output: Rows,
}

/// Consecutive tokens of one sequence, within a step.
#[derive(Clone)]
pub struct Place {
    /// Their rows in the step.
    pub rows: Range<usize>,
    /// The position of the first.
    pub start: usize,
}

pub trait Backend: Send + Sync + 'static {
    /// A run of values for each token of a step.
    type Rows: Send + Sync;
    type Matrix: Send + Sync;

    /// What computes, as `model bench` names it.
    fn name(&self) -> String;

    /// Prompt tokens in one step.
    fn chunk(&self, shape: &Shape) -> usize;

    /// For the recurrence, which always runs on the processor.
    fn cpu(&self) -> Option<Cpu>;

    /// Runs `work` among the threads that compute.
    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T;

    /// Does `work` for each item, side by side if that helps.
    fn each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>>;

    /// Cuts `stored` into `count` matrices of equal height.
    fn matrices(&self, stored: &Stored, count: usize) -> Result<Vec<Self::Matrix>>;

    fn rows(&self, values: Vec<f32>, width: usize) -> Result<Self::Rows>;

    fn values(&self, rows: Self::Rows) -> Result<Vec<f32>>;

    fn select(&self, x: &Self::Rows, rows: &[u32]) -> Result<Self::Rows>;

    fn multiply(&self, matrix: &Self::Matrix, x: &Self::Rows) -> Result<Self::Rows>;

    /// `y` has as many rows as `x`, or one.
    fn add(&self, x: Self::Rows, y: &Self::Rows) -> Result<Self::Rows>;

    /// RMS normalisation of each run of values that is as long as `weight`.
    fn normalize(&self, x: &Self::Rows, weight: &Self::Rows, shape: &Shape) -> Result<Self::Rows>;

    /// Adds each share to its rows of `x`, in order.
    fn add_shares(&self, x: Self::Rows, shares: &[Share<Self::Rows>]) -> Result<Self::Rows>;

    /// `x` × what `kind` makes of `gates`.
    fn gate(&self, kind: Gate, gates: &Self::Rows, x: Self::Rows) -> Result<Self::Rows>;

    /// RoPE on the start of each head. `turns` are the cosines and the sines for each token.
    fn rotate(&self, x: Self::Rows, turns: &[Self::Rows; 2], shape: &Shape) -> Result<Self::Rows>;

    /// Writes the keys and values of `place` over whatever the cache holds from its start on.
    fn store(
        &self,
        cache: &mut Cache,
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
        places: &[(&Cache, Place)],
        shape: &Shape,
    ) -> Result<Self::Rows>;
}
