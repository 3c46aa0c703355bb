//! Gated DeltaNet: a short convolution over the tokens, then a matrix for each head that every token
//! fades, corrects towards its value at its key, and reads at its query.

use rayon::prelude::*;

use super::Cpu;
use super::cpu::on;
use super::cpu::portable::Portable;
use super::simd::Floats;
use crate::shape::RecurrentShape;

/// Columns of a head's matrix, which depend on no others.
pub const STRIP: usize = 32;
type Strip = [[f32; 16]; STRIP / 16];

/// What keeps the length of a zero query or key from dividing by zero.
const EPSILON: f32 = 1e-6;

/// One layer's small weights.
pub struct Recurrence {
    pub shape: RecurrentShape,
    /// The convolution, as (taps, channels).
    pub taps: Vec<f32>,
    /// For each value head, how fast it fades. They are negative.
    pub rates: Vec<f32>,
    pub biases: Vec<f32>,
}

/// What one layer remembers of a sequence.
#[derive(Clone, Default)]
pub struct Memory {
    /// After the settled tokens, as (heads, strips, key size).
    strips: Vec<Strip>,
    /// The channels and the two gates of the last settled tokens that the convolution still reaches,
    /// and of all later ones.
    inputs: Vec<f32>,
}

impl Recurrence {
    /// Goes on from the first `kept` unsettled tokens of `memory` through `new`, which are each token's
    /// channels, fading gates and writing gates. All but the last `guessed` become settled. Returns
    /// what the new tokens read.
    pub fn advance(
        &self,
        cpu: Option<Cpu>,
        memory: &mut Memory,
        kept: usize,
        new: [&[f32]; 3],
        guessed: usize,
    ) -> Vec<f32> {
        match cpu {
            Some(cpu) => on!(cpu, s => self.advance_on(s, memory, kept, new, guessed)),
            None => self.advance_on(Portable, memory, kept, new, guessed),
        }
    }

    fn advance_on<S: Floats>(
        &self,
        s: S,
        memory: &mut Memory,
        kept: usize,
        [channels, fading, writing]: [&[f32]; 3],
        guessed: usize,
    ) -> Vec<f32> {
        let RecurrentShape {
            heads, size, taps, ..
        } = self.shape;
        let (width, new) = (self.shape.channels() + 2 * heads, fading.len() / heads);
        memory
            .strips
            .resize(heads * size / STRIP * size, Strip::default());
        memory.inputs.resize((taps - 1 + kept) * width, 0.0);
        memory.inputs.reserve_exact(new * width);
        for token in 0..new {
            for part in [channels, fading, writing] {
                memory
                    .inputs
                    .extend(&part[token * part.len() / new..][..part.len() / new]);
            }
        }
        let prepare = |token: usize| {
            s.run(
                #[inline(always)]
                || self.prepare(s, &memory.inputs[token * width..][..taps * width]),
            )
        };
        let tokens: Vec<_> = (0..kept + new).into_par_iter().map(prepare).collect();
        let settled = tokens.len() - guessed;
        memory.inputs.drain(..settled * width);
        memory.inputs.shrink_to_fit();

        let mut by_strip = vec![Strip::default(); heads * size / STRIP * tokens.len()];
        let strips = memory
            .strips
            .par_chunks_mut(size)
            .zip(by_strip.par_chunks_mut(tokens.len()));
        strips.enumerate().for_each(|(index, (strip, read))| {
            self.remember(s, strip, index, &tokens[..settled], &mut read[..settled]);
            if guessed > 0 {
                self.remember(
                    s,
                    &mut strip.to_vec(),
                    index,
                    &tokens[settled..],
                    &mut read[settled..],
                );
            }
        });
        let mut read = vec![Strip::default(); heads * size / STRIP * new];
        read.par_chunks_mut(heads * size / STRIP)
            .enumerate()
            .for_each(|(token, read)| {
                read.iter_mut()
                    .zip(by_strip[kept + token..].iter().step_by(tokens.len()))
                    .for_each(|(to, from)| *to = *from);
            });
        read.into_flattened().into_flattened()
    }

    /// The queries, keys, values and gates of the last token of `inputs`.
    #[inline(always)]
    fn prepare<S: Floats>(&self, s: S, inputs: &[f32]) -> Vec<f32> {
        let RecurrentShape {
            heads,
            key_heads,
            size,
            taps,
        } = self.shape;
        let (width, channels) = (inputs.len() / taps, self.shape.channels());
        let mut token = vec![0.0; width];
        let vectors = token[..channels].as_chunks_mut().0;
        for (inputs, weights) in inputs.chunks(width).zip(self.taps.chunks(channels)) {
            for ((sum, input), weight) in vectors
                .iter_mut()
                .zip(inputs.as_chunks().0)
                .zip(weights.as_chunks().0)
            {
                *sum = s.store(s.fma(s.load(input), s.load(weight), s.load(sum)));
            }
        }
        for (index, head) in vectors.chunks_mut(size / 16).enumerate() {
            let mut squares = s.all(0.0);
            for vector in head.iter_mut() {
                let x = s.times_sigmoid(s.load(vector), s.load(vector));
                (squares, *vector) = (s.fma(x, x, squares), s.store(x));
            }
            if index < 2 * key_heads {
                let scale = if index < key_heads { size as f32 } else { 1.0 };
                let factor = s.all(1.0 / ((s.total(squares) + EPSILON) * scale).sqrt());
                for vector in head {
                    *vector = s.store(s.mul(s.load(vector), factor));
                }
            }
        }
        let gates = &inputs[inputs.len() - 2 * heads..];
        for head in 0..heads {
            let x = gates[head] + self.biases[head];
            let softplus = x.max(0.0) + (-x.abs()).exp().ln_1p();
            token[channels + head] = (softplus * self.rates[head]).exp();
            token[channels + heads + head] = 1.0 / (1.0 + (-gates[heads + head]).exp());
        }
        token
    }

    /// Takes the strip `index` through `tokens`. One pass over it serves a token's writing and
    /// reading, and finds what it holds at the next token's key.
    fn remember<S: Floats>(
        &self,
        s: S,
        strip: &mut [Strip],
        index: usize,
        tokens: &[Vec<f32>],
        read: &mut [Strip],
    ) {
        const PARTS: usize = STRIP / 16;
        let RecurrentShape {
            heads,
            key_heads,
            size,
            ..
        } = self.shape;
        let head = index * STRIP / size;
        let (query_at, gate_at) = (head % key_heads * size, self.shape.channels() + head);
        let (key_at, value_at) = (
            query_at + key_heads * size,
            2 * key_heads * size + index * STRIP,
        );
        s.run(
            #[inline(always)]
            || {
                let (strip, mut held) = (&mut strip[..size], [s.all(0.0); PARTS]);
                for (row, &key) in strip.iter().zip(&tokens[0][key_at..]) {
                    for part in 0..PARTS {
                        held[part] = s.fma(s.all(key), s.load(&row[part]), held[part]);
                    }
                }
                for (at, token) in tokens.iter().enumerate() {
                    let (queries, keys) = (&token[query_at..][..size], &token[key_at..][..size]);
                    let next = &tokens.get(at + 1).unwrap_or(token)[key_at..][..size];
                    let (fade, write) = (s.all(token[gate_at]), s.all(token[gate_at + heads]));
                    let (mut change, mut sums) = (held, [s.all(0.0); PARTS]);
                    for part in 0..PARTS {
                        let value = s.load(&token[value_at..].as_chunks().0[part]);
                        change[part] = s.mul(write, s.sub(value, s.mul(fade, held[part])));
                    }
                    held = sums;
                    for row in 0..size {
                        for part in 0..PARTS {
                            let x = s.fma(
                                s.all(keys[row]),
                                change[part],
                                s.mul(fade, s.load(&strip[row][part])),
                            );
                            strip[row][part] = s.store(x);
                            sums[part] = s.fma(s.all(queries[row]), x, sums[part]);
                            held[part] = s.fma(s.all(next[row]), x, held[part]);
                        }
                    }
                    for part in 0..PARTS {
                        read[at][part] = s.store(sums[part]);
                    }
                }
            },
        )
    }
}
