//! A recurrent layer of Qwen3.5: the projections around its recurrence, which `kernels` computes.

use std::sync::Arc;

use candle_core::Result;

use super::weights::{Linear, Weights};
use super::{Feed, ForwardStep};
use crate::backend::{Backend, Positions};
use crate::kernels::{Gate, NewTokens, Recurrence};
use crate::shape::RecurrentShape;

/// The weights of one Gated DeltaNet layer.
pub struct Recurrent<B: Backend> {
    /// Its place among a sequence's states, which counts only the recurrent layers.
    index: usize,
    /// Gives the queries, keys and values, before the convolution.
    channels: Linear<B>,
    /// Gives each head's decay gate, the paper's α.
    decay: Linear<B>,
    /// Gives each head's write gate, the paper's β.
    write: Linear<B>,
    recurrence: Recurrence,
    norm: B::Rows,
    /// Gives the values whose SiLU scales the output.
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
        let [write, decay] = weights.pair(
            "ssm_beta_alpha",
            [("ssm_beta", heads), ("ssm_alpha", heads)],
            width,
        )?;
        // The file has the convolution as (channels, taps), and the kernel wants it transposed.
        let by_tap = (0..taps)
            .flat_map(|tap| by_channel[tap..].iter().step_by(taps))
            .copied()
            .collect();
        Ok(Self {
            index,
            channels,
            decay,
            write,
            recurrence: Recurrence {
                shape,
                taps: by_tap,
                rates: weights.sized("ssm_a", 1, heads)?.values()?,
                biases: weights.sized("ssm_dt.bias", 1, heads)?.values()?,
            },
            norm: weights.vector("ssm_norm.weight", size)?,
            gate,
            output: weights.linear("ssm_out", width, heads * size)?,
        })
    }

    /// Takes each sequence's state through its tokens of `x`, and returns the layer's output.
    pub fn apply(&self, step: &ForwardStep<B>, x: &B::Rows, feeds: &mut [Feed]) -> Result<B::Rows> {
        let backend = step.backend;
        let shape = self.recurrence.shape;
        let channels = backend.values(self.channels.apply(backend, x)?)?;
        let decay = backend.values(self.decay.apply(backend, x)?)?;
        let write = backend.values(self.write.apply(backend, x)?)?;
        let recurrent_layers = step.shape.layers - step.shape.cached_layers;
        let mut outputs = Vec::new();
        for (feed, positions) in feeds.iter_mut().zip(&step.positions) {
            let new = NewTokens {
                channels: rows_of(&channels, positions, shape.channels()),
                decay: rows_of(&decay, positions, shape.heads),
                write: rows_of(&write, positions, shape.heads),
                guessed: feed.guessed(),
            };
            let states = &mut feed.sequence.states;
            states.layers.resize_with(recurrent_layers, Arc::default);
            // The guesses of the step before that were not rewound have turned out right.
            let confirmed = positions.start - states.settled;
            // Snapshots and forks share a state until one of them goes on.
            let state = Arc::make_mut(&mut states.layers[self.index]);
            outputs.extend(
                self.recurrence
                    .advance(backend.cpu(), state, confirmed, new),
            );
        }
        let outputs = backend.rows(outputs, shape.heads * shape.size)?;
        let normalized = backend.normalize(&outputs, &self.norm, step.shape)?;
        let gated = backend.gate(Gate::Silu, &self.gate.apply(backend, x)?, normalized)?;
        self.output.apply(backend, &gated)
    }
}

/// One sequence's part of `values`, which has a row of `width` for each token of the step.
fn rows_of<'a>(values: &'a [f32], positions: &Positions, width: usize) -> &'a [f32] {
    &values[positions.rows.start * width..positions.rows.end * width]
}
