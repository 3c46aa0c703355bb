//! Computes with candle's kernels: on a GPU, or on a processor that has none of ours.

use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};
use rayon::ThreadPool;

use super::{Backend, Cache, Place, Share};
use crate::gguf::Stored;
use crate::kernels::{Cpu, Gate};
use crate::shape::Shape;

/// The cache grows by this many tokens at a time.
const GROWTH: usize = 256;
/// The most floats in a temporary tensor: scores of attention, or 16-bit weights made wide.
const SCRATCH: usize = 1 << 24;

pub struct Candle {
    device: Device,
    threads: ThreadPool,
}

pub enum Matrix {
    Quantized(QMatMul),
    /// As wide as the file has it.
    Floats(Tensor),
}

/// The keys and the values of each layer, as (key heads, capacity, head size).
pub type Layers = Vec<Arc<[Tensor; 2]>>;

/// What the cache holds. Sums are f32 everywhere, since Qwen2's scores overflow f16.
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

    /// (tokens, heads × size) as (heads, tokens, size).
    fn by_head(x: &Tensor, shape: &Shape) -> Result<Tensor> {
        x.reshape((x.dim(0)?, (), shape.head_size))?
            .transpose(0, 1)?
            .contiguous()
    }

    fn by_token(x: &Tensor) -> Result<Tensor> {
        x.transpose(0, 1)?.flatten_from(1)
    }

    fn attend_one(
        &self,
        q: &Tensor,
        cached: &[Tensor; 2],
        start: usize,
        shape: &Shape,
    ) -> Result<Tensor> {
        let Shape {
            heads,
            kv_heads,
            head_size,
            ..
        } = *shape;
        let count = q.dim(0)?;
        let length = start + count;
        let seen = |cached: &Tensor| cached.narrow(1, 0, length)?.to_dtype(DType::F32);
        // The query heads that share a key head become rows of one product, so no key is copied.
        let rows = heads / kv_heads * count;
        let q = (Self::by_head(q, shape)?.reshape((kv_heads, rows, head_size))?
            / (head_size as f64).sqrt())?;
        let mut scores = q.matmul(&seen(&cached[0])?.t()?)?;
        if count > 1 {
            let row =
                |at| (0..length).map(move |key| if key > at { f32::NEG_INFINITY } else { 0.0 });
            let mask = self.rows((start..length).flat_map(row).collect(), length)?;
            scores = scores
                .reshape((heads, count, length))?
                .broadcast_add(&mask)?;
        }
        let weights = softmax_last_dim(&scores)?.reshape((kv_heads, rows, length))?;
        Self::by_token(
            &weights
                .matmul(&seen(&cached[1])?)?
                .reshape((heads, count, head_size))?,
        )
    }
}

impl Backend for Candle {
    type Rows = Tensor;
    type Matrix = Matrix;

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

    /// It bounds the wait for Ctrl-C.
    fn chunk(&self, _: &Shape) -> usize {
        if self.device.is_cpu() { 128 } else { 512 }
    }

    fn cpu(&self) -> Option<Cpu> {
        Cpu::found().next().filter(|_| !self.device.is_cpu())
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.device.is_cpu() {
            self.threads.install(work)
        } else {
            work()
        }
    }

    fn each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>> {
        items.into_iter().map(work).collect()
    }

    fn matrices(&self, stored: &Stored, count: usize) -> Result<Vec<Matrix>> {
        let matrix = |part: Stored| {
            let width = match part.format {
                GgmlDType::F16 => DType::F16,
                GgmlDType::BF16 => DType::BF16,
                _ => {
                    return QMatMul::from_qtensor(part.tensor(&self.device)?)
                        .map(Matrix::Quantized);
                }
            };
            Tensor::from_raw_buffer(part.bytes, width, &[part.rows, part.columns], &self.device)
                .map(Matrix::Floats)
        };
        stored.parts(count).map(matrix).collect()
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

    fn multiply(&self, matrix: &Matrix, x: &Tensor) -> Result<Tensor> {
        let x = x.contiguous()?;
        match matrix {
            Matrix::Quantized(matrix) => matrix.forward(&x),
            Matrix::Floats(matrix) => {
                let parts = matrix.chunk(matrix.elem_count().div_ceil(SCRATCH), 0)?;
                let product = |part: &Tensor| x.matmul(&part.to_dtype(DType::F32)?.t()?);
                Tensor::cat(&parts.iter().map(product).collect::<Result<Vec<_>>>()?, 1)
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

    fn add_shares(&self, x: Tensor, shares: &[Share<Tensor>]) -> Result<Tensor> {
        let weighted = |share: &Share<Tensor>| {
            share
                .output
                .broadcast_mul(&self.rows(share.weights.clone(), 1)?)
        };
        let outputs = Tensor::cat(&shares.iter().map(weighted).collect::<Result<Vec<_>>>()?, 0)?;
        let rows = Tensor::from_iter(
            shares.iter().flat_map(|share| &share.rows).copied(),
            &self.device,
        )?;
        x.contiguous()?.index_add(&rows, &outputs, 0)
    }

    fn gate(&self, kind: Gate, gates: &Tensor, x: Tensor) -> Result<Tensor> {
        match kind {
            Gate::Silu => gates.silu()? * x,
            Gate::Sigmoid => x / (gates.neg()?.exp()? + 1.0)?,
        }
    }

    fn rotate(&self, x: Tensor, [cos, sin]: &[Tensor; 2], shape: &Shape) -> Result<Tensor> {
        let (rotate, x) = (
            if shape.interleaved { rope_i } else { rope },
            Self::by_head(&x, shape)?,
        );
        let turned = rotate(
            &x.narrow(2, 0, shape.rope_size)?
                .contiguous()?
                .unsqueeze(0)?,
            cos,
            sin,
        )?
        .squeeze(0)?;
        Self::by_token(&match shape.head_size - shape.rope_size {
            0 => turned,
            rest => Tensor::cat(&[turned, x.narrow(2, shape.rope_size, rest)?], 2)?,
        })
    }

    fn store(
        &self,
        Cache { layers, .. }: &mut Cache,
        layer: usize,
        place: &Place,
        both: [&Tensor; 2],
        shape: &Shape,
    ) -> Result<()> {
        let end = place.start + place.rows.len();
        let old = layers.get_mut(layer);
        if !old.is_some_and(|old| old[0].dims()[1] >= end && Arc::get_mut(old).is_some()) {
            let grown = |part: usize| {
                let size = (
                    shape.kv_heads,
                    end.next_multiple_of(GROWTH),
                    shape.head_size,
                );
                let grown = Tensor::zeros(size, cached_as(&self.device), &self.device)?;
                if let Some(old) = layers.get(layer).filter(|_| place.start > 0) {
                    grown.slice_set(&old[part].narrow(1, 0, place.start)?.contiguous()?, 1, 0)?;
                }
                Ok::<_, candle_core::Error>(grown)
            };
            let own = Arc::new([grown(0)?, grown(1)?]);
            match layers.get_mut(layer) {
                Some(old) => *old = own,
                None => layers.push(own),
            }
        }
        for (cached, new) in layers[layer].iter().zip(both) {
            let new = Self::by_head(&new.narrow(0, place.rows.start, place.rows.len())?, shape)?;
            cached.slice_set(&new.to_dtype(cached_as(&self.device))?, 1, place.start)?;
        }
        Ok(())
    }

    fn attend(
        &self,
        queries: &Tensor,
        layer: usize,
        places: &[(&Cache, Place)],
        shape: &Shape,
    ) -> Result<Tensor> {
        let mut parts = Vec::new();
        for (cache, Place { rows, start }) in places {
            let at_once = SCRATCH.div_ceil(shape.heads * (start + rows.len()));
            for first in (0..rows.len()).step_by(at_once) {
                let q = queries.narrow(0, rows.start + first, at_once.min(rows.len() - first))?;
                parts.push(self.attend_one(&q, &cache.layers[layer], start + first, shape)?);
            }
        }
        Tensor::cat(&parts, 0)
    }
}
