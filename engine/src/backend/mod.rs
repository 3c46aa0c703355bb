//! The arithmetic that the decoder needs, from our own kernels or from candle's.

mod candle;
mod native;

use std::ops::Range;

use candle_core::{Device, Result};

pub use self::candle::Candle;
use crate::gguf::StoredTensor;
use crate::kernels::{Cpu, Gate};
use crate::shape::Shape;
pub use native::Native;

/// Which backend computes a model.
#[derive(Clone)]
pub enum Compute {
    /// Our own kernels, with these instructions.
    Kernels(Cpu),
    /// Candle's kernels, on this device.
    Candle(Device),
}

impl Compute {
    /// The fastest backend on `device` that suits the model.
    pub fn best(device: Device, shape: &Shape) -> Self {
        // Our attention reads a head in whole vectors of 16.
        let suits_kernels = device.is_cpu() && shape.head_size.is_multiple_of(16);
        match Cpu::found().next() {
            Some(cpu) if suits_kernels => Self::Kernels(cpu),
            _ => Self::Candle(device),
        }
    }

    /// The bytes of cache that a token takes, while `forks` sequences go on from the same start.
    pub fn bytes_per_token(&self, shape: &Shape, forks: usize) -> u64 {
        // Forks share our pages, whereas each one copies candle's tensors as soon as it grows.
        let per_value = match self {
            Self::Kernels(_) => size_of::<half::f16>(),
            Self::Candle(device) => candle::cached_as(device).size_in_bytes() * forks,
        };
        let keys = shape.cached_layers * shape.kv_heads * shape.head_size;
        keys.saturating_mul(2 * per_value) as u64
    }
}

/// The keys and values of one sequence. Only the field of the backend in use is filled. Clones
/// share their memory until one is written to.
#[derive(Clone, Default)]
pub struct KvCache {
    pub pages: native::Pages,
    layers: candle::Layers,
}

/// What an expert gave for some of a step's rows, and how much it counts in each.
pub struct ExpertOutput<Rows> {
    /// The rows of the step whose tokens chose this expert.
    pub rows: Vec<u32>,
    /// The expert's weight for each of those rows.
    pub weights: Vec<f32>,
    /// Its output, with one row for each of those.
    pub output: Rows,
}

/// Where the new tokens of one sequence are, in the step and in the sequence.
///
/// A step lays the tokens of all its sequences one below the other. If it feeds 3 tokens to a
/// sequence of 10 and then 2 to one of 50, the second has `rows: 3..5` and `start: 50`.
#[derive(Clone)]
pub struct Positions {
    /// Their rows in the step.
    pub rows: Range<usize>,
    /// The position of the first of them in its sequence.
    pub start: usize,
}

impl Positions {
    /// The sequence's length once these tokens are in it.
    pub fn end(&self) -> usize {
        self.start + self.rows.len()
    }
}

/// The angles by which RoPE rotates. Each has a row for every token of a step, and a column for
/// every pair of values in a head.
pub struct RopeAngles<Rows> {
    pub cos: Rows,
    pub sin: Rows,
}

/// The operations that a transformer is made of, on one kind of hardware.
pub trait Backend: Send + Sync + 'static {
    /// Activations: a matrix of f32 with one row for each token of a step.
    type Rows: Send + Sync;
    /// A matrix of weights, in the form in which this backend multiplies by it.
    type Matrix: Send + Sync;

    /// What computes, as `model bench` names it.
    fn name(&self) -> String;

    /// How many tokens of a prompt are best fed in one step.
    fn chunk(&self, shape: &Shape) -> usize;

    /// The instructions for the recurrence, which always runs on the processor. `None` for its
    /// portable code.
    fn cpu(&self) -> Option<Cpu>;

    /// Runs `work` among the threads that compute.
    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T;

    /// Does `work` for each item, side by side if that helps.
    fn map_each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>>;

    /// Cuts `stored` into `count` matrices of equal height.
    fn matrices(&self, stored: &StoredTensor, count: usize) -> Result<Vec<Self::Matrix>>;

    /// Makes rows of `width` out of `values`, which has them one after another.
    fn rows(&self, values: Vec<f32>, width: usize) -> Result<Self::Rows>;

    /// The values of `rows`, one row after another, in this process's memory.
    fn values(&self, rows: Self::Rows) -> Result<Vec<f32>>;

    /// The rows of `x` with these indices.
    fn select(&self, x: &Self::Rows, rows: &[u32]) -> Result<Self::Rows>;

    /// x · matrixᵀ, as in a linear layer.
    fn multiply(&self, matrix: &Self::Matrix, x: &Self::Rows) -> Result<Self::Rows>;

    /// x + y, where `y` has as many rows as `x`, or one that is added to each.
    fn add(&self, x: Self::Rows, y: &Self::Rows) -> Result<Self::Rows>;

    /// RMS normalisation of each run of values that is as long as `weight`: a whole row, or a head.
    fn normalize(&self, x: &Self::Rows, weight: &Self::Rows, shape: &Shape) -> Result<Self::Rows>;

    /// Adds each expert's weighted output to its rows of `x`, in order.
    fn add_expert_outputs(
        &self,
        x: Self::Rows,
        outputs: &[ExpertOutput<Self::Rows>],
    ) -> Result<Self::Rows>;

    /// `x` × SiLU(`gates`) or `x` × sigmoid(`gates`), value by value.
    fn gate(&self, kind: Gate, gates: &Self::Rows, x: Self::Rows) -> Result<Self::Rows>;

    /// Applies RoPE to the first `shape.rope_size` values of each head.
    fn rotate(
        &self,
        x: Self::Rows,
        angles: &RopeAngles<Self::Rows>,
        shape: &Shape,
    ) -> Result<Self::Rows>;

    /// Writes the rows `positions.rows` of the keys and values into the cache, over whatever it
    /// holds from `positions.start` on. `layer` counts only the layers that attend.
    fn store(
        &self,
        cache: &mut KvCache,
        layer: usize,
        positions: &Positions,
        keys_and_values: [&Self::Rows; 2],
        shape: &Shape,
    ) -> Result<()>;

    /// Causal attention of each query over its own sequence, whose keys must be stored already. The
    /// sequences' rows follow one another, and cover `queries`.
    fn attend(
        &self,
        queries: &Self::Rows,
        layer: usize,
        sequences: &[(&KvCache, Positions)],
        shape: &Shape,
    ) -> Result<Self::Rows>;
}
