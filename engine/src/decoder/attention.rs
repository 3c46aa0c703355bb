//! A layer of attention. `qwen2` adds biases to q, k and v, later Qwens normalise q and k, Qwen3.5
//! gates the result, and `smollm3` has layers without RoPE.

use candle_core::Result;

use super::weights::{Linear, Weights};
use super::{Feed, Step};
use crate::backend::{Backend, Place};
use crate::kernels::Gate;
use crate::shape::Shape;

pub struct Attention<B: Backend> {
    /// Its place in the cache.
    index: usize,
    rotates: bool,
    q: Linear<B>,
    k: Linear<B>,
    v: Linear<B>,
    q_norm: Option<B::Rows>,
    k_norm: Option<B::Rows>,
    gate: Option<Linear<B>>,
    output: Linear<B>,
}

impl<B: Backend> Attention<B> {
    pub fn load(weights: &Weights<B>, shape: &Shape, index: usize, rotates: bool) -> Result<Self> {
        let Shape {
            width, head_size, ..
        } = *shape;
        let (queries, keys) = (shape.heads * head_size, shape.kv_heads * head_size);
        let (q, gate) = match shape.recurrent {
            Some(_) => weights
                .alternating("attn_q", head_size, queries, width)
                .map(|[q, gate]| (q, Some(gate)))?,
            None => (weights.linear("attn_q", queries, width)?, None),
        };
        Ok(Self {
            index,
            rotates,
            q,
            k: weights.linear("attn_k", keys, width)?,
            v: weights.linear("attn_v", keys, width)?,
            q_norm: weights.optional("attn_q_norm.weight", head_size)?,
            k_norm: weights.optional("attn_k_norm.weight", head_size)?,
            gate,
            output: weights.linear("attn_output", width, queries)?,
        })
    }

    /// Caches the keys and values of `x`.
    pub fn store(&self, step: &Step<B>, x: &B::Rows, feeds: &mut [Feed]) -> Result<()> {
        let (keys, values) = (
            self.heads(step, &self.k, &self.k_norm, x)?,
            self.v.apply(step.backend, x)?,
        );
        feeds
            .iter_mut()
            .zip(&step.places)
            .try_for_each(|(feed, place)| {
                step.backend.store(
                    &mut feed.sequence.cache,
                    self.index,
                    place,
                    [&keys, &values],
                    step.shape,
                )
            })
    }

    pub fn apply(&self, step: &Step<B>, x: &B::Rows, feeds: &[Feed]) -> Result<B::Rows> {
        let (backend, queries) = (step.backend, self.heads(step, &self.q, &self.q_norm, x)?);
        let caches = feeds
            .iter()
            .map(|feed| &feed.sequence.cache)
            .zip(step.places.iter().cloned());
        let caches: Vec<_> = caches.filter(|(_, place)| !place.rows.is_empty()).collect();
        let y = backend.attend(&queries, self.index, &caches, step.shape)?;
        let y = self.gate.iter().try_fold(y, |y, gate| {
            backend.gate(Gate::Sigmoid, &gate.apply(backend, x)?, y)
        })?;
        self.output.apply(backend, &y)
    }

    /// Queries or keys, at their positions.
    fn heads(
        &self,
        step: &Step<B>,
        linear: &Linear<B>,
        norm: &Option<B::Rows>,
        x: &B::Rows,
    ) -> Result<B::Rows> {
        let Step {
            backend,
            shape,
            turns,
            ..
        } = step;
        let y = norm.iter().try_fold(linear.apply(backend, x)?, |y, norm| {
            backend.normalize(&y, norm, shape)
        })?;
        if self.rotates {
            backend.rotate(y, turns, shape)
        } else {
            Ok(y)
        }
    }
}

/// How fast RoPE turns each pair.
pub struct Rope(Vec<f32>);

impl Rope {
    pub fn load<B: Backend>(weights: &Weights<B>, shape: &Shape) -> Result<Self> {
        let pairs = shape.rope_size / 2;
        let slowed = match weights.has("rope_freqs.weight") {
            true => weights.sized("rope_freqs.weight", 1, pairs)?.values()?,
            false => vec![1.0; pairs],
        };
        let rate =
            |pair: usize| 1.0 / shape.rope_base.powf(pair as f32 / pairs as f32) / slowed[pair];
        Ok(Self((0..pairs).map(rate).collect()))
    }

    /// The cosines and the sines. They are f32, since f16 cannot count past position 2,048.
    pub fn turns<B: Backend>(&self, backend: &B, places: &[Place]) -> Result<[B::Rows; 2]> {
        let positions = places
            .iter()
            .flat_map(|place| place.start..place.start + place.rows.len());
        let angles =
            positions.flat_map(|position| self.0.iter().map(move |rate| position as f32 * rate));
        let (sin, cos) = angles.map(f32::sin_cos).unzip();
        Ok([
            backend.rows(cos, self.0.len())?,
            backend.rows(sin, self.0.len())?,
        ])
    }
}
