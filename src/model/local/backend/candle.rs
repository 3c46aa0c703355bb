//! Computes with candle's kernels: on a GPU, or on a processor without AVX2.

use std::sync::Arc;

use candle_core::quantized::QMatMul;
use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};

use super::{Backend, Place};
use crate::model::local::gguf::Stored;
use crate::model::local::shape::Shape;

/// The cache grows by this many tokens at a time.
const GROWTH: usize = 256;

pub struct Candle {
    device: Device,
    /// What the cache holds. Sums are f32 everywhere, since Qwen2's scores overflow f16.
    cached: DType,
}

/// The keys and the values of each layer, as (key heads, capacity, head size).
#[derive(Clone, Default)]
pub struct Layers(Vec<Arc<[Tensor; 2]>>);

impl Candle {
    pub fn new(device: Device) -> Self {
        Self { cached: if device.is_cpu() { DType::F32 } else { DType::F16 }, device }
    }

    /// (tokens, heads × size) as (heads, tokens, size).
    fn by_head(x: &Tensor, shape: &Shape) -> Result<Tensor> {
        x.reshape((x.dim(0)?, (), shape.head_size))?.transpose(0, 1)?.contiguous()
    }

    fn by_token(x: &Tensor) -> Result<Tensor> {
        x.transpose(0, 1)?.flatten_from(1)
    }

    fn attend_one(&self, q: &Tensor, cached: &[Tensor; 2], start: usize, shape: &Shape) -> Result<Tensor> {
        let Shape { heads, kv_heads, head_size, .. } = *shape;
        let count = q.dim(0)?;
        let length = start + count;
        let seen = |cached: &Tensor| cached.narrow(1, 0, length)?.to_dtype(DType::F32);
        // The query heads that share a key head become rows of one product, so no key is copied.
        let rows = heads / kv_heads * count;
        let q = (Self::by_head(q, shape)?.reshape((kv_heads, rows, head_size))? / (head_size as f64).sqrt())?;
        let mut scores = q.matmul(&seen(&cached[0])?.t()?)?;
        if count > 1 {
            let row = |at| (0..length).map(move |key| if key > at { f32::NEG_INFINITY } else { 0.0 });
            let mask = self.rows((start..length).flat_map(row).collect(), length)?;
            scores = scores.reshape((heads, count, length))?.broadcast_add(&mask)?;
        }
        let weights = softmax_last_dim(&scores)?.reshape((kv_heads, rows, length))?;
        Self::by_token(&weights.matmul(&seen(&cached[1])?)?.reshape((heads, count, head_size))?)
    }
}

impl Backend for Candle {
    type Rows = Tensor;
    type Matrix = QMatMul;
    type Cache = Layers;

    fn name(&self) -> String {
        match self.device {
            Device::Cpu => format!("cpu (candle, {} threads)", candle_core::utils::get_num_threads()),
            Device::Cuda(_) => "cuda".into(),
            Device::Metal(_) => "metal".into(),
        }
    }

    /// It bounds the attention scores in memory, and the wait for Ctrl-C.
    fn chunk(&self) -> usize {
        if self.device.is_cpu() { 128 } else { 512 }
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        work()
    }

    fn matrix(&self, stored: &Stored) -> Result<QMatMul> {
        QMatMul::from_qtensor(stored.tensor(&self.device)?)
    }

    fn rows(&self, values: Vec<f32>, width: usize) -> Result<Tensor> {
        Tensor::from_vec(values, ((), width), &self.device)
    }

    fn values(&self, rows: Tensor) -> Result<Vec<Vec<f32>>> {
        rows.to_vec2()
    }

    fn select(&self, x: &Tensor, rows: &[u32]) -> Result<Tensor> {
        x.contiguous()?.index_select(&Tensor::new(rows, &self.device)?, 0)
    }

    fn multiply(&self, matrix: &QMatMul, x: &Tensor) -> Result<Tensor> {
        matrix.forward(&x.contiguous()?)
    }

    fn add(&self, x: Tensor, y: &Tensor) -> Result<Tensor> {
        x.broadcast_add(y)
    }

    fn normalize(&self, x: &Tensor, weight: &Tensor, shape: &Shape) -> Result<Tensor> {
        let weight = weight.flatten_all()?;
        rms_norm(&x.reshape(((), weight.elem_count()))?, &weight, shape.epsilon)?.reshape(x.shape())
    }

    fn swiglu(&self, gate: Tensor, up: &Tensor) -> Result<Tensor> {
        gate.silu()? * up
    }

    fn rotate(&self, x: Tensor, [cos, sin]: &[Tensor; 2], shape: &Shape) -> Result<Tensor> {
        let rotate = if shape.interleaved { rope_i } else { rope };
        Self::by_token(&rotate(&Self::by_head(&x, shape)?.unsqueeze(0)?, cos, sin)?.squeeze(0)?)
    }

    fn store(
        &self,
        cache: &mut Layers,
        layer: usize,
        place: &Place,
        both: [&Tensor; 2],
        shape: &Shape,
    ) -> Result<()> {
        let end = place.start + place.rows.len();
        let old = cache.0.get_mut(layer);
        if !old.is_some_and(|old| old[0].dims()[1] >= end && Arc::get_mut(old).is_some()) {
            let grown = |part: usize| {
                let size = (shape.kv_heads, end.next_multiple_of(GROWTH), shape.head_size);
                let grown = Tensor::zeros(size, self.cached, &self.device)?;
                if let Some(old) = cache.0.get(layer).filter(|_| place.start > 0) {
                    grown.slice_set(&old[part].narrow(1, 0, place.start)?.contiguous()?, 1, 0)?;
                }
                Ok::<_, candle_core::Error>(grown)
            };
            let own = Arc::new([grown(0)?, grown(1)?]);
            match cache.0.get_mut(layer) {
                Some(old) => *old = own,
                None => cache.0.push(own),
            }
        }
        for (cached, new) in cache.0[layer].iter().zip(both) {
            let new = Self::by_head(&new.narrow(0, place.rows.start, place.rows.len())?, shape)?;
            cached.slice_set(&new.to_dtype(self.cached)?, 1, place.start)?;
        }
        Ok(())
    }

    fn attend(
        &self,
        queries: &Tensor,
        layer: usize,
        places: &[(&Layers, Place)],
        shape: &Shape,
    ) -> Result<Tensor> {
        let attend = |(cache, place): &(&Layers, Place)| {
            let q = queries.narrow(0, place.rows.start, place.rows.len())?;
            self.attend_one(&q, &cache.0[layer], place.start, shape)
        };
        Tensor::cat(&places.iter().map(attend).collect::<Result<Vec<_>>>()?, 0)
    }
}
