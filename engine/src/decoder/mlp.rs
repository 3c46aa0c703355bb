//! The second half of a layer: one MLP, or a mixture in which each token chooses a few.

use candle_core::Result;

use super::weights::{Linear, Weights};
use crate::backend::{Backend, ExpertOutput};
use crate::kernels::{Gate, sigmoid};
use crate::shape::{Experts, Shape};

/// The part of a layer that works on each token by itself.
pub enum FeedForward<B: Backend> {
    Dense(Mlp<B>),
    Mixture(Mixture<B>),
}

/// A SwiGLU network: down(SiLU(gate(x)) × up(x)).
pub struct Mlp<B: Backend> {
    gate: Linear<B>,
    up: Linear<B>,
    down: Linear<B>,
}

/// A mixture of experts.
pub struct Mixture<B: Backend> {
    /// Gives each token's score for each expert.
    router: Linear<B>,
    experts: Vec<Mlp<B>>,
    /// How many experts a token chooses.
    used: usize,
    /// An expert that every token uses, and the projection whose sigmoid is its weight.
    shared: Option<(Mlp<B>, Linear<B>)>,
}

/// The tokens of a step that go to one expert.
struct Routed<'a, B: Backend> {
    expert: &'a Mlp<B>,
    rows: Vec<u32>,
    /// The expert's weight for each of the rows.
    weights: Vec<f32>,
}

impl<B: Backend> FeedForward<B> {
    pub fn load(weights: &Weights<B>, shape: &Shape) -> Result<Self> {
        let Some(Experts { count, used }) = shape.experts else {
            return Ok(Self::Dense(Mlp::load_one(weights, "", shape.width)?));
        };
        let router = weights.linear("ffn_gate_inp", count, shape.width)?;
        let experts = Mlp::load(weights, "_exps", count, shape.width)?;
        let shared = if weights.has("ffn_down_shexp.weight") {
            let expert = Mlp::load_one(weights, "_shexp", shape.width)?;
            let gate = weights.linear("ffn_gate_inp_shexp", 1, shape.width)?;
            Some((expert, gate))
        } else {
            None
        };
        Ok(Self::Mixture(Mixture {
            router,
            experts,
            used: used.min(count),
            shared,
        }))
    }

    /// Adds what it makes of `input` to the residual stream.
    pub fn add_to(&self, backend: &B, residual: B::Rows, input: &B::Rows) -> Result<B::Rows> {
        match self {
            Self::Dense(mlp) => backend.add(residual, &mlp.apply(backend, input)?),
            Self::Mixture(mixture) => {
                backend.add_expert_outputs(residual, &mixture.run_experts(backend, input)?)
            }
        }
    }
}

impl<B: Backend> Mlp<B> {
    fn load_one(weights: &Weights<B>, suffix: &str, width: usize) -> Result<Self> {
        Ok(Self::load(weights, suffix, 1, width)?.remove(0))
    }

    /// Loads the `count` networks that lie stacked in the tensors whose names end in `suffix`.
    fn load(weights: &Weights<B>, suffix: &str, count: usize, width: usize) -> Result<Vec<Self>> {
        let inner = weights.stored(&format!("ffn_down{suffix}.weight"))?.columns;
        // Some files fuse the two, with each expert's up projection right below its gate.
        let fused = format!("ffn_gate_up{suffix}");
        let gates_and_ups: Vec<_> = if weights.has(&format!("{fused}.weight")) {
            let mut both = weights.stack(&fused, 2 * count, inner, width)?.into_iter();
            std::iter::from_fn(|| both.next().zip(both.next())).collect()
        } else {
            let gates = weights.stack(&format!("ffn_gate{suffix}"), count, inner, width)?;
            let ups = weights.stack(&format!("ffn_up{suffix}"), count, inner, width)?;
            gates.into_iter().zip(ups).collect()
        };
        let downs = weights.stack(&format!("ffn_down{suffix}"), count, width, inner)?;
        Ok(gates_and_ups
            .into_iter()
            .zip(downs)
            .map(|((gate, up), down)| Self { gate, up, down })
            .collect())
    }

    fn apply(&self, backend: &B, x: &B::Rows) -> Result<B::Rows> {
        let gates = self.gate.apply(backend, x)?;
        let inner = backend.gate(Gate::Silu, &gates, self.up.apply(backend, x)?)?;
        self.down.apply(backend, &inner)
    }
}

impl<B: Backend> Mixture<B> {
    /// Runs each expert once, on all the tokens that chose it. The outputs are in the order of the
    /// experts, so that a token's sum does not depend on the rest of its step.
    fn run_experts(&self, backend: &B, x: &B::Rows) -> Result<Vec<ExpertOutput<B::Rows>>> {
        backend.map_each(self.route(backend, x)?, |routed| {
            let input = backend.select(x, &routed.rows)?;
            Ok(ExpertOutput {
                output: routed.expert.apply(backend, &input)?,
                rows: routed.rows,
                weights: routed.weights,
            })
        })
    }

    /// The experts that any row of `x` goes to, with the shared one first.
    fn route(&self, backend: &B, x: &B::Rows) -> Result<Vec<Routed<'_, B>>> {
        let mut routed: Vec<_> = self
            .experts
            .iter()
            .map(|expert| Routed {
                expert,
                rows: Vec::new(),
                weights: Vec::new(),
            })
            .collect();
        let scores = backend.values(self.router.apply(backend, x)?)?;
        for (row, scores) in (0..).zip(scores.chunks(self.experts.len())) {
            for (expert, weight) in top_k(scores, self.used) {
                routed[expert].rows.push(row);
                routed[expert].weights.push(weight);
            }
        }
        routed.retain(|expert| !expert.rows.is_empty());
        if let Some((expert, gate)) = &self.shared {
            let gates = backend.values(gate.apply(backend, x)?)?;
            let rows = (0..gates.len() as u32).collect();
            let weights = gates.into_iter().map(sigmoid).collect();
            routed.insert(
                0,
                Routed {
                    expert,
                    rows,
                    weights,
                },
            );
        }
        Ok(routed)
    }
}

/// The indices of the `count` highest scores, each with its weight in a softmax over those alone.
fn top_k(scores: &[f32], count: usize) -> Vec<(usize, f32)> {
    let mut best: Vec<_> = scores.iter().copied().enumerate().collect();
    best.select_nth_unstable_by(count - 1, |a, b| b.1.total_cmp(&a.1));
    best.truncate(count);
    let largest = best
        .iter()
        .map(|(_, score)| *score)
        .fold(f32::MIN, f32::max);
    let total: f32 = best.iter().map(|(_, score)| (score - largest).exp()).sum();
    best.into_iter()
        .map(|(expert, score)| (expert, (score - largest).exp() / total))
        .collect()
}
