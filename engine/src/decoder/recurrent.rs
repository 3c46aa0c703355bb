//! A recurrent layer of Qwen3.5: the products around its recurrence.

use std::sync::Arc;

use candle_core::Result;

use super::weights::{Linear, Weights};
use super::{Feed, Step};
use crate::backend::Backend;
use crate::kernels::{Gate, Recurrence};
use crate::shape::RecurrentShape;

pub struct Recurrent<B: Backend> {
    /// Its place among a sequence's memories.
    index: usize,
    /// Give the channels, the fading gates and the writing gates.
    inputs: [Linear<B>; 3],
    recurrence: Recurrence,
    norm: B::Rows,
    gate: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Recurrent<B> {
    pub fn load(
        weights: &Weights<B>,
        width: usize,
        shape: RecurrentShape,
        index: usize,
    ) -> Result<Self> {
        let RecurrentShape {
            heads, size, taps, ..
        } = shape;
        let by_channel = weights
            .sized("ssm_conv1d.weight", shape.channels(), taps)?
            .values()?;
        let [channels, gate] = weights.pair(
            "attn_qkv_gate",
            [("attn_qkv", shape.channels()), ("attn_gate", heads * size)],
            width,
        )?;
        let [writing, fading] = weights.pair(
            "ssm_beta_alpha",
            [("ssm_beta", heads), ("ssm_alpha", heads)],
            width,
        )?;
        Ok(Self {
            index,
            inputs: [channels, fading, writing],
            recurrence: Recurrence {
                shape,
                taps: (0..taps)
                    .flat_map(|tap| by_channel[tap..].iter().step_by(taps))
                    .copied()
                    .collect(),
                rates: weights.sized("ssm_a", 1, heads)?.values()?,
                biases: weights.sized("ssm_dt.bias", 1, heads)?.values()?,
            },
            norm: weights.vector("ssm_norm.weight", size)?,
            gate,
            output: weights.linear("ssm_out", width, heads * size)?,
        })
    }

    pub fn apply(&self, step: &Step<B>, x: &B::Rows, feeds: &mut [Feed]) -> Result<B::Rows> {
        let (backend, shape) = (step.backend, self.recurrence.shape);
        let input = |index: usize| backend.values(self.inputs[index].apply(backend, x)?);
        let inputs = [
            (input(0)?, shape.channels()),
            (input(1)?, shape.heads),
            (input(2)?, shape.heads),
        ];
        let mut read = Vec::new();
        for (feed, place) in feeds.iter_mut().zip(&step.places) {
            let new = inputs
                .each_ref()
                .map(|(all, width)| &all[place.rows.start * width..place.rows.end * width]);
            let (guessed, memories) = (feed.guessed(), &mut feed.sequence.memories);
            memories
                .layers
                .resize_with(step.shape.layers - step.shape.cached_layers, Arc::default);
            let (kept, memory) = (
                place.start - memories.settled,
                Arc::make_mut(&mut memories.layers[self.index]),
            );
            read.extend(
                self.recurrence
                    .advance(backend.cpu(), memory, kept, new, guessed),
            );
        }
        let y = backend.normalize(
            &backend.rows(read, shape.heads * shape.size)?,
            &self.norm,
            step.shape,
        )?;
        self.output.apply(
            backend,
            &backend.gate(Gate::Silu, &self.gate.apply(backend, x)?, y)?,
        )
    }
}
