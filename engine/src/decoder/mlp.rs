//! The second half of a layer: one MLP, or a mixture in which each token chooses a few.

use candle_core::Result;

use super::weights::{Linear, Weights};
use crate::backend::{Backend, Share};
use crate::kernels::Gate;
use crate::shape::{Experts, Shape};

pub enum FeedForward<B: Backend> {
    Dense(Mlp<B>),
    Mixture(Mixture<B>),
}

pub struct Mlp<B: Backend> {
    gate: Linear<B>,
    up: Linear<B>,
    down: Linear<B>,
}

pub struct Mixture<B: Backend> {
    router: Linear<B>,
    experts: Vec<Mlp<B>>,
    used: usize,
    /// An expert that every token uses, and what gives its weight.
    shared: Option<(Mlp<B>, Linear<B>)>,
}

impl<B: Backend> FeedForward<B> {
    pub fn load(weights: &Weights<B>, shape: &Shape) -> Result<Self> {
        let one =
            |suffix| Mlp::load(weights, suffix, 1, shape.width).map(|mut only| only.remove(0));
        let Some(Experts { count, used }) = shape.experts else {
            return one("").map(Self::Dense);
        };
        let shared = || {
            Ok((
                one("_shexp")?,
                weights.linear("ffn_gate_inp_shexp", 1, shape.width)?,
            ))
        };
        Ok(Self::Mixture(Mixture {
            router: weights.linear("ffn_gate_inp", count, shape.width)?,
            experts: Mlp::load(weights, "_exps", count, shape.width)?,
            used: used.min(count),
            shared: weights
                .has("ffn_down_shexp.weight")
                .then::<Result<_>, _>(shared)
                .transpose()?,
        }))
    }

    /// Adds what it makes of `h` to `x`.
    pub fn add_to(&self, backend: &B, x: B::Rows, h: &B::Rows) -> Result<B::Rows> {
        match self {
            Self::Dense(mlp) => backend.add(x, &mlp.apply(backend, h)?),
            Self::Mixture(mixture) => backend.add_shares(x, &mixture.shares(backend, h)?),
        }
    }
}

impl<B: Backend> Mlp<B> {
    fn load(weights: &Weights<B>, suffix: &str, count: usize, width: usize) -> Result<Vec<Self>> {
        let name = |part: &str| format!("ffn_{part}{suffix}");
        let inner = weights.stored(&(name("down") + ".weight"))?.columns;
        let pairs: Vec<_> = match weights.has(&(name("gate_up") + ".weight")) {
            true => {
                let mut both = weights
                    .stack(&name("gate_up"), 2 * count, inner, width)?
                    .into_iter();
                std::iter::from_fn(|| both.next().zip(both.next())).collect()
            }
            false => {
                let gates = weights.stack(&name("gate"), count, inner, width)?;
                gates
                    .into_iter()
                    .zip(weights.stack(&name("up"), count, inner, width)?)
                    .collect()
            }
        };
        let downs = weights.stack(&name("down"), count, width, inner)?;
        Ok(pairs
            .into_iter()
            .zip(downs)
            .map(|((gate, up), down)| Self { gate, up, down })
            .collect())
    }

    fn apply(&self, backend: &B, x: &B::Rows) -> Result<B::Rows> {
        let inner = backend.gate(
            Gate::Silu,
            &self.gate.apply(backend, x)?,
            self.up.apply(backend, x)?,
        )?;
        self.down.apply(backend, &inner)
    }
}

impl<B: Backend> Mixture<B> {
    /// In the order of the experts, so that a token's sum does not depend on the rest of its step.
    fn shares(&self, backend: &B, x: &B::Rows) -> Result<Vec<Share<B::Rows>>> {
        let mut chosen: Vec<_> = self
            .experts
            .iter()
            .map(|expert| (expert, Vec::new(), Vec::new()))
            .collect();
        let scores = backend.values(self.router.apply(backend, x)?)?;
        for (row, scores) in (0..).zip(scores.chunks(self.experts.len())) {
            for (expert, weight) in best(scores, self.used) {
                chosen[expert].1.push(row);
                chosen[expert].2.push(weight);
            }
        }
        chosen.retain(|(_, rows, _)| !rows.is_empty());
        if let Some((expert, gate)) = &self.shared {
            let gates = backend.values(gate.apply(backend, x)?)?;
            let (rows, weights) = (0..)
                .zip(gates.iter().map(|gate| 1.0 / (1.0 + (-gate).exp())))
                .unzip();
            chosen.insert(0, (expert, rows, weights));
        }
        backend.each(chosen, |(expert, rows, weights)| {
            Ok(Share {
                output: expert.apply(backend, &backend.select(x, &rows)?)?,
                rows,
                weights,
            })
        })
    }
}

/// The places of the `count` highest scores, with a softmax over those alone.
fn best(scores: &[f32], count: usize) -> Vec<(usize, f32)> {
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
