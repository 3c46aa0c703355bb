//! Gated DeltaNet, the recurrence that Qwen3.5 has in place of attention in most layers.
//!
//! A short convolution over the last few tokens gives each token's query `q`, key `k` and value
//! `v`. Each head has a square matrix `S` as its state, which every token decays, corrects towards
//! its value at its key, and reads at its query:
//!
//! ```text
//! S      = decay × S
//! S      = S + k ⊗ (write × (v − Sᵀk))
//! output = Sᵀq
//! ```
//!
//! The columns of `S` do not depend on one another, so they are worked on in *strips*, in parallel.

use rayon::prelude::*;

use super::cpu::portable::Portable;
use super::cpu::with_simd;
use super::simd::Floats;
use super::{Cpu, sigmoid};
use crate::shape::RecurrentShape;

/// The columns in one strip of a head's state.
pub const STRIP: usize = 32;
/// One row of a strip.
type StripRow = [[f32; 16]; STRIP / 16];

/// What keeps the length of a zero query or key from dividing by zero.
const EPSILON: f32 = 1e-6;

/// The small weights of one recurrent layer, which are no matrices.
pub struct Recurrence {
    pub shape: RecurrentShape,
    /// The convolution, as (taps, channels).
    pub taps: Vec<f32>,
    /// For each value head, how fast its state decays. They are negative.
    pub rates: Vec<f32>,
    /// For each value head, what is added to its decay gate.
    pub biases: Vec<f32>,
}

/// What one layer remembers of a sequence.
#[derive(Clone, Default)]
pub struct RecurrentState {
    /// The heads' matrices after the settled tokens, as (heads, strips, rows).
    pub strips: Vec<StripRow>,
    /// Each token's channels, decay gates and write gates, for the last settled tokens that the
    /// convolution still reaches, and for all later ones.
    pub inputs: Vec<f32>,
}

/// One sequence's tokens in a step, as the layer's projections give them. Each slice has a row for
/// every token.
#[derive(Clone, Copy)]
pub struct NewTokens<'a> {
    /// The queries, keys and values, before the convolution.
    pub channels: &'a [f32],
    /// Each head's decay gate, before its activation.
    pub decay: &'a [f32],
    /// Each head's write gate, before its activation.
    pub write: &'a [f32],
    /// How many of the last tokens are guesses, which must leave the state as it is.
    pub guessed: usize,
}

impl Recurrence {
    /// Takes `state` through the first `confirmed` of the tokens that it had left unsettled, and
    /// then through `new`. All but the guesses become settled. Returns the new tokens' outputs, as
    /// (tokens, heads, size).
    pub fn advance(
        &self,
        cpu: Option<Cpu>,
        state: &mut RecurrentState,
        confirmed: usize,
        new: NewTokens,
    ) -> Vec<f32> {
        match cpu {
            Some(cpu) => with_simd!(cpu, simd => self.advance_on(simd, state, confirmed, new)),
            None => self.advance_on(Portable, state, confirmed, new),
        }
    }

    fn advance_on<S: Floats>(
        &self,
        simd: S,
        state: &mut RecurrentState,
        confirmed: usize,
        new: NewTokens,
    ) -> Vec<f32> {
        let RecurrentShape {
            heads, size, taps, ..
        } = self.shape;
        let width = self.shape.channels() + 2 * heads;
        let count = new.decay.len() / heads;
        let strip_count = heads * size / STRIP;
        // A new sequence starts from zeros. In an old one, this drops the guesses that were wrong.
        state.strips.resize(strip_count * size, StripRow::default());
        state.inputs.resize((taps - 1 + confirmed) * width, 0.0);
        state.inputs.reserve_exact(count * width);
        for token in 0..count {
            for part in [new.channels, new.decay, new.write] {
                let part_width = part.len() / count;
                state
                    .inputs
                    .extend(&part[token * part_width..][..part_width]);
            }
        }
        let tokens: Vec<_> = (0..confirmed + count)
            .into_par_iter()
            .map(|token| {
                simd.run(
                    #[inline(always)]
                    || self.prepare(simd, &state.inputs[token * width..][..taps * width]),
                )
            })
            .collect();
        let settled = tokens.len() - new.guessed;
        state.inputs.drain(..settled * width);
        // Snapshots keep a state for long, and should not keep a whole step's room with it.
        state.inputs.shrink_to_fit();

        // The outputs are first laid out as (strips, tokens), so that each strip writes to a slice
        // of its own.
        let mut by_strip = vec![StripRow::default(); strip_count * tokens.len()];
        let strips = state
            .strips
            .par_chunks_mut(size)
            .zip(by_strip.par_chunks_mut(tokens.len()));
        strips.enumerate().for_each(|(index, (strip, outputs))| {
            self.update_strip(
                simd,
                strip,
                index,
                &tokens[..settled],
                &mut outputs[..settled],
            );
            if new.guessed > 0 {
                // Guesses go through a copy, since the state could not forget them again.
                let mut copy = strip.to_vec();
                self.update_strip(
                    simd,
                    &mut copy,
                    index,
                    &tokens[settled..],
                    &mut outputs[settled..],
                );
            }
        });
        let mut by_token = vec![StripRow::default(); strip_count * count];
        let rows = by_token.par_chunks_mut(strip_count).enumerate();
        rows.for_each(|(token, row)| {
            let outputs = by_strip[confirmed + token..].iter().step_by(tokens.len());
            for (slot, output) in row.iter_mut().zip(outputs) {
                *slot = *output;
            }
        });
        by_token.into_flattened().into_flattened()
    }

    /// The queries, keys, values, decays and write strengths of the last token of `inputs`, in that
    /// order. `inputs` has the tokens that the convolution sees.
    #[inline(always)]
    fn prepare<S: Floats>(&self, simd: S, inputs: &[f32]) -> Vec<f32> {
        let RecurrentShape {
            heads,
            key_heads,
            size,
            taps,
        } = self.shape;
        let width = inputs.len() / taps;
        let channels = self.shape.channels();
        let mut token = vec![0.0; width];
        let vectors = token[..channels].as_chunks_mut().0;
        // The convolution: each channel is a weighted sum of itself over the last few tokens.
        for (inputs, weights) in inputs.chunks(width).zip(self.taps.chunks(channels)) {
            for ((sum, input), weight) in vectors
                .iter_mut()
                .zip(inputs.as_chunks().0)
                .zip(weights.as_chunks().0)
            {
                *sum = simd.store(simd.fma(simd.load(input), simd.load(weight), simd.load(sum)));
            }
        }
        // Then comes SiLU. Queries and keys are also brought to length 1, and queries divided by
        // √size.
        for (index, head) in vectors.chunks_mut(size / 16).enumerate() {
            let mut squares = simd.splat(0.0);
            for vector in head.iter_mut() {
                let x = simd.times_sigmoid(simd.load(vector), simd.load(vector));
                squares = simd.fma(x, x, squares);
                *vector = simd.store(x);
            }
            if index < 2 * key_heads {
                let scale = if index < key_heads { size as f32 } else { 1.0 };
                let factor = simd.splat(1.0 / ((simd.total(squares) + EPSILON) * scale).sqrt());
                for vector in head {
                    *vector = simd.store(simd.mul(simd.load(vector), factor));
                }
            }
        }
        let gates = &inputs[inputs.len() - 2 * heads..];
        for head in 0..heads {
            let x = gates[head] + self.biases[head];
            // This is ln(1 + eˣ), in a form that cannot overflow.
            let softplus = x.max(0.0) + (-x.abs()).exp().ln_1p();
            token[channels + head] = (softplus * self.rates[head]).exp();
            token[channels + heads + head] = sigmoid(gates[heads + head]);
        }
        token
    }

    /// Takes the strip `index` through `tokens`, which [`Self::prepare`] has made. One pass over
    /// the strip serves a token's writing and reading, and finds what it holds at the next token's
    /// key.
    fn update_strip<S: Floats>(
        &self,
        simd: S,
        strip: &mut [StripRow],
        index: usize,
        tokens: &[Vec<f32>],
        outputs: &mut [StripRow],
    ) {
        const PARTS: usize = STRIP / 16;
        let RecurrentShape {
            heads,
            key_heads,
            size,
            ..
        } = self.shape;
        let head = index * STRIP / size;
        // Where this strip's inputs are in a prepared token.
        let query_at = head % key_heads * size;
        let key_at = query_at + key_heads * size;
        let value_at = 2 * key_heads * size + index * STRIP;
        let gate_at = self.shape.channels() + head;
        simd.run(
            #[inline(always)]
            || {
                let strip = &mut strip[..size];
                // Sᵀk, for the token that comes next.
                let mut held = [simd.splat(0.0); PARTS];
                for (row, &key) in strip.iter().zip(&tokens[0][key_at..]) {
                    for part in 0..PARTS {
                        held[part] = simd.fma(simd.splat(key), simd.load(&row[part]), held[part]);
                    }
                }
                for (at, token) in tokens.iter().enumerate() {
                    let queries = &token[query_at..][..size];
                    let keys = &token[key_at..][..size];
                    // The last token has no successor, so its own key stands in, to no effect.
                    let next = &tokens.get(at + 1).unwrap_or(token)[key_at..][..size];
                    let decay = simd.splat(token[gate_at]);
                    let write = simd.splat(token[gate_at + heads]);
                    let mut change = [simd.splat(0.0); PARTS];
                    for part in 0..PARTS {
                        let value = simd.load(&token[value_at..].as_chunks().0[part]);
                        change[part] =
                            simd.mul(write, simd.sub(value, simd.mul(decay, held[part])));
                    }
                    let mut sums = [simd.splat(0.0); PARTS];
                    held = [simd.splat(0.0); PARTS];
                    for row in 0..size {
                        for part in 0..PARTS {
                            let x = simd.fma(
                                simd.splat(keys[row]),
                                change[part],
                                simd.mul(decay, simd.load(&strip[row][part])),
                            );
                            strip[row][part] = simd.store(x);
                            sums[part] = simd.fma(simd.splat(queries[row]), x, sums[part]);
                            held[part] = simd.fma(simd.splat(next[row]), x, held[part]);
                        }
                    }
                    for part in 0..PARTS {
                        outputs[at][part] = simd.store(sums[part]);
                    }
                }
            },
        )
    }
}
