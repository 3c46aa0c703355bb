//! A layer of attention. `qwen2` adds biases to q, k and v, later Qwens normalise q and k, Qwen3.5
//! gates the result, and `smollm3` has layers without RoPE.

use candle_core::Result;

use super::weights::{Linear, Weights};
use super::{Feed, ForwardStep};
use crate::backend::Backend;
use crate::kernels::Gate;
use crate::shape::Shape;

/// The weights of one layer of attention.
pub struct Attention<B: Backend> {
    /// Its place in the cache, which counts only the layers that attend.
    index: usize,
    /// Whether it applies RoPE.
    rotates: bool,
    q: Linear<B>,
    k: Linear<B>,
    v: Linear<B>,
    q_norm: Option<B::Rows>,
    k_norm: Option<B::Rows>,
    /// Gives the values whose sigmoid scales each head's output.
    gate: Option<Linear<B>>,
    output: Linear<B>,
}

impl<B: Backend> Attention<B> {
    pub fn load(weights: &Weights<B>, shape: &Shape, index: usize, rotates: bool) -> Result<Self> {
        let Shape {
            width, head_size, ..
        } = *shape;
        let queries = shape.heads * head_size;
        let keys = shape.kv_heads * head_size;
        // A model with recurrent layers stores each head's gate right below that head's query.
        let (q, gate) = if shape.recurrent.is_some() {
            let [q, gate] = weights.alternating("attn_q", head_size, queries, width)?;
            (q, Some(gate))
        } else {
            (weights.linear("attn_q", queries, width)?, None)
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
    pub fn store(&self, step: &ForwardStep<B>, x: &B::Rows, feeds: &mut [Feed]) -> Result<()> {
        let keys = self.project(step, &self.k, self.k_norm.as_ref(), x)?;
        let values = self.v.apply(step.backend, x)?;
        for (feed, positions) in feeds.iter_mut().zip(&step.positions) {
            let cache = &mut feed.sequence.cache;
            step.backend
                .store(cache, self.index, positions, [&keys, &values], step.shape)?;
        }
        Ok(())
    }

    /// Attends with the queries of `x`. [`Self::store`] must have been called for its tokens.
    pub fn apply(&self, step: &ForwardStep<B>, x: &B::Rows, feeds: &[Feed]) -> Result<B::Rows> {
        let backend = step.backend;
        let queries = self.project(step, &self.q, self.q_norm.as_ref(), x)?;
        let mut sequences = Vec::new();
        for (feed, positions) in feeds.iter().zip(&step.positions) {
            // In the last layer, a feed that wants no logits has no rows left.
            if !positions.rows.is_empty() {
                sequences.push((&feed.sequence.cache, positions.clone()));
            }
        }
        let mut attended = backend.attend(&queries, self.index, &sequences, step.shape)?;
        if let Some(gate) = &self.gate {
            attended = backend.gate(Gate::Sigmoid, &gate.apply(backend, x)?, attended)?;
        }
        self.output.apply(backend, &attended)
    }

    /// The queries or the keys of `x`: projected, normalised, and rotated to their positions.
    fn project(
        &self,
        step: &ForwardStep<B>,
        linear: &Linear<B>,
        norm: Option<&B::Rows>,
        x: &B::Rows,
    ) -> Result<B::Rows> {
        let backend = step.backend;
        let mut heads = linear.apply(backend, x)?;
        if let Some(norm) = norm {
            heads = backend.normalize(&heads, norm, step.shape)?;
        }
        if self.rotates {
            heads = backend.rotate(heads, &step.rope_angles, step.shape)?;
        }
        Ok(heads)
    }
}
