//! Computes with candle's kernels: on a GPU, or on a processor that has none of ours.

use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};
use rayon::ThreadPool;

use super::{Backend, ExpertOutput, KvCache, Positions, RopeAngles};
use crate::gguf::StoredTensor;
use crate::kernels::{Cpu, Gate};
use crate::shape::Shape;

/// The cache grows by this many tokens at a time.
const GROWTH: usize = 256;
/// The most floats in a temporary tensor: scores of attention, or 16-bit weights made wide.
const SCRATCH: usize = 1 << 24;

/// The backend whose operations are candle's.
pub struct Candle {
    device: Device,
    /// The threads that compute when the device is the processor.
    threads: ThreadPool,
}

/// A matrix of weights on candle's device.
pub enum CandleMatrix {
    Quantized(QMatMul),
    /// F16 or BF16 weights, which stay as narrow as the file has them to save memory.
    Floats(Tensor),
}

/// The keys and the values of each layer, as (key heads, capacity, head size).
pub type Layers = Vec<Arc<[Tensor; 2]>>;

/// The type of the cached keys and values. Sums are f32 everywhere, since Qwen2's scores overflow
/// f16.
pub fn cached_as(device: &Device) -> DType {
    if device.is_cpu() {
        DType::F32
    } else {
        DType::F16
    }
}

impl Candle {
    pub fn new(device: Device, threads: ThreadPool) -> Self {
        Self { device, threads }
    }

    /// Rearranges (tokens, heads × size) as (heads, tokens, size).
    fn by_head(x: &Tensor, shape: &Shape) -> Result<Tensor> {
        x.reshape((x.dim(0)?, (), shape.head_size))?
            .transpose(0, 1)?
            .contiguous()
    }

    /// Rearranges (heads, tokens, size) as (tokens, heads × size).
    fn by_token(x: &Tensor) -> Result<Tensor> {
        x.transpose(0, 1)?.flatten_from(1)
    }

    /// Takes one matrix onto the device.
    fn matrix(&self, stored: StoredTensor) -> Result<CandleMatrix> {
        let dtype = match stored.format {
            GgmlDType::F16 => DType::F16,
            GgmlDType::BF16 => DType::BF16,
            _ => {
                return QMatMul::from_qtensor(stored.tensor(&self.device)?)
                    .map(CandleMatrix::Quantized);
            }
        };
        let dims = [stored.rows, stored.columns];
        Tensor::from_raw_buffer(stored.bytes, dtype, &dims, &self.device).map(CandleMatrix::Floats)
    }

    /// New keys or values for one layer, with room for `positions` and a copy of all that `old`
    /// holds before them.
    fn grown(&self, old: Option<&Tensor>, positions: &Positions, shape: &Shape) -> Result<Tensor> {
        let capacity = positions.end().next_multiple_of(GROWTH);
        let dims = (shape.kv_heads, capacity, shape.head_size);
        let grown = Tensor::zeros(dims, cached_as(&self.device), &self.device)?;
        if let Some(old) = old
            && positions.start > 0
        {
            grown.slice_set(&old.narrow(1, 0, positions.start)?.contiguous()?, 1, 0)?;
        }
        Ok(grown)
    }

    /// What is added to the scores of the queries at `start..length`, so that none sees a later
    /// token.
    fn causal_mask(&self, start: usize, length: usize) -> Result<Tensor> {
        let mut mask = vec![0.0; (length - start) * length];
        for (row, position) in mask.chunks_mut(length).zip(start..) {
            row[position + 1..].fill(f32::NEG_INFINITY);
        }
        self.rows(mask, length)
    }

    /// Attention for consecutive queries of one sequence, the first of which is at `start`.
    fn attend_one(
        &self,
        queries: &Tensor,
        [keys, values]: &[Tensor; 2],
        start: usize,
        shape: &Shape,
    ) -> Result<Tensor> {
        let Shape {
            heads,
            kv_heads,
            head_size,
            ..
        } = *shape;
        let count = queries.dim(0)?;
        let length = start + count;
        // The query heads that share a key head become rows of one product, so no key is copied.
        let rows = heads / kv_heads * count;
        let queries = Self::by_head(queries, shape)?.reshape((kv_heads, rows, head_size))?;
        let queries = (queries / (head_size as f64).sqrt())?;
        let mut scores = queries.matmul(&first_tokens(keys, length)?.t()?)?;
        // A lone query is the last token, and may see them all.
        if count > 1 {
            let mask = self.causal_mask(start, length)?;
            scores = scores
                .reshape((heads, count, length))?
                .broadcast_add(&mask)?;
        }
        let weights = softmax_last_dim(&scores)?.reshape((kv_heads, rows, length))?;
        let output = weights.matmul(&first_tokens(values, length)?)?;
        Self::by_token(&output.reshape((heads, count, head_size))?)
    }
}

/// The cached keys or values of the first `length` tokens, as f32.
fn first_tokens(cached: &Tensor, length: usize) -> Result<Tensor> {
    cached.narrow(1, 0, length)?.to_dtype(DType::F32)
}

impl Backend for Candle {
    type Rows = Tensor;
    type Matrix = CandleMatrix;

    fn name(&self) -> String {
        match self.device {
            Device::Cpu => format!(
                "cpu (candle, {} threads)",
                self.threads.current_num_threads()
            ),
            Device::Cuda(_) => "cuda".into(),
            Device::Metal(_) => "metal".into(),
        }
    }

    /// A step cannot be interrupted, so its size bounds the wait for Ctrl-C.
    fn chunk(&self, _: &Shape) -> usize {
        if self.device.is_cpu() { 128 } else { 512 }
    }

    fn cpu(&self) -> Option<Cpu> {
        if self.device.is_cpu() {
            None
        } else {
            Cpu::found().next()
        }
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.device.is_cpu() {
            self.threads.install(work)
        } else {
            work()
        }
    }

    fn map_each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>> {
        items.into_iter().map(work).collect()
    }

    fn matrices(&self, stored: &StoredTensor, count: usize) -> Result<Vec<CandleMatrix>> {
        stored.parts(count).map(|part| self.matrix(part)).collect()
    }

    fn rows(&self, values: Vec<f32>, width: usize) -> Result<Tensor> {
        Tensor::from_vec(values, ((), width), &self.device)
    }

    fn values(&self, rows: Tensor) -> Result<Vec<f32>> {
        rows.flatten_all()?.to_vec1()
    }

    fn select(&self, x: &Tensor, rows: &[u32]) -> Result<Tensor> {
        x.contiguous()?
            .index_select(&Tensor::new(rows, &self.device)?, 0)
    }

    fn multiply(&self, matrix: &CandleMatrix, x: &Tensor) -> Result<Tensor> {
        let x = x.contiguous()?;
        match matrix {
            CandleMatrix::Quantized(matrix) => matrix.forward(&x),
            CandleMatrix::Floats(matrix) => {
                // The weights are widened a part at a time, so that no f32 copy of them all exists.
                let mut products = Vec::new();
                for part in matrix.chunk(matrix.elem_count().div_ceil(SCRATCH), 0)? {
                    products.push(x.matmul(&part.to_dtype(DType::F32)?.t()?)?);
                }
                Tensor::cat(&products, 1)
            }
        }
    }

    fn add(&self, x: Tensor, y: &Tensor) -> Result<Tensor> {
        x.broadcast_add(y)
    }

    fn normalize(&self, x: &Tensor, weight: &Tensor, shape: &Shape) -> Result<Tensor> {
        let weight = weight.flatten_all()?;
        rms_norm(
            &x.reshape(((), weight.elem_count()))?,
            &weight,
            shape.epsilon,
        )?
        .reshape(x.shape())
    }

    fn add_expert_outputs(&self, x: Tensor, outputs: &[ExpertOutput<Tensor>]) -> Result<Tensor> {
        let mut weighted = Vec::new();
        let mut rows: Vec<u32> = Vec::new();
        for expert in outputs {
            let weights = self.rows(expert.weights.clone(), 1)?;
            weighted.push(expert.output.broadcast_mul(&weights)?);
            rows.extend(&expert.rows);
        }
        let rows = Tensor::from_iter(rows, &self.device)?;
        x.contiguous()?
            .index_add(&rows, &Tensor::cat(&weighted, 0)?, 0)
    }

    fn gate(&self, kind: Gate, gates: &Tensor, x: Tensor) -> Result<Tensor> {
        match kind {
            Gate::Silu => gates.silu()? * x,
            Gate::Sigmoid => x / (gates.neg()?.exp()? + 1.0)?,
        }
    }

    fn rotate(&self, x: Tensor, angles: &RopeAngles<Tensor>, shape: &Shape) -> Result<Tensor> {
        let rotate = if shape.interleaved { rope_i } else { rope };
        let x = Self::by_head(&x, shape)?;
        // Candle's RoPE wants a batch, and rotates whole heads.
        let batch = x
            .narrow(2, 0, shape.rope_size)?
            .contiguous()?
            .unsqueeze(0)?;
        let rotated = rotate(&batch, &angles.cos, &angles.sin)?.squeeze(0)?;
        let heads = match shape.head_size - shape.rope_size {
            0 => rotated,
            rest => Tensor::cat(&[rotated, x.narrow(2, shape.rope_size, rest)?], 2)?,
        };
        Self::by_token(&heads)
    }

    fn store(
        &self,
        cache: &mut KvCache,
        layer: usize,
        positions: &Positions,
        keys_and_values: [&Tensor; 2],
        shape: &Shape,
    ) -> Result<()> {
        let layers = &mut cache.layers;
        // The tensors are written in place, so they must have room and belong to this sequence
        // alone.
        let is_writable = layers
            .get_mut(layer)
            .is_some_and(|old| old[0].dims()[1] >= positions.end() && Arc::get_mut(old).is_some());
        if !is_writable {
            let old = layers.get(layer);
            let keys = self.grown(old.map(|old| &old[0]), positions, shape)?;
            let values = self.grown(old.map(|old| &old[1]), positions, shape)?;
            let own = Arc::new([keys, values]);
            match layers.get_mut(layer) {
                Some(old) => *old = own,
                None => layers.push(own),
            }
        }
        for (cached, all_rows) in layers[layer].iter().zip(keys_and_values) {
            let new = all_rows.narrow(0, positions.rows.start, positions.rows.len())?;
            let new = Self::by_head(&new, shape)?.to_dtype(cached_as(&self.device))?;
            cached.slice_set(&new, 1, positions.start)?;
        }
        Ok(())
    }

    fn attend(
        &self,
        queries: &Tensor,
        layer: usize,
        sequences: &[(&KvCache, Positions)],
        shape: &Shape,
    ) -> Result<Tensor> {
        let mut parts = Vec::new();
        for (cache, Positions { rows, start }) in sequences {
            // All of a part's scores exist at once, so a long context takes its queries in parts.
            let at_once = SCRATCH.div_ceil(shape.heads * (start + rows.len()));
            for first in (0..rows.len()).step_by(at_once) {
                let q = queries.narrow(0, rows.start + first, at_once.min(rows.len() - first))?;
                parts.push(self.attend_one(&q, &cache.layers[layer], start + first, shape)?);
            }
        }
        Tensor::cat(&parts, 0)
    }
}
