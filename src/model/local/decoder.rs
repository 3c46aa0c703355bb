//! One decoder for the `llama`, `qwen2`, `qwen3` and `smollm3` architectures, on any backend.
//!
//! They differ in four places: RoPE pairs halves in the Qwens and neighbours in the others, `qwen2`
//! adds biases to q, k and v, `qwen3` normalises q and k, and `smollm3` has layers without RoPE.
//! Candle's stock models cannot rewind or fork their cache, nor give logits for several positions,
//! and this engine's speed rests on those.

use candle_core::{Result, bail};

use super::backend::{Backend, Place};
use super::gguf::{Gguf, Stored};
use super::shape::Shape;
use crate::event::{Events, Unit};

const EMBEDDINGS: &str = "token_embd.weight";

/// Tokens with their keys and values. A clone is cheap, and goes its own way from then on.
pub struct Sequence<B: Backend> {
    tokens: Vec<u32>,
    cache: B::Cache,
}

impl<B: Backend> Default for Sequence<B> {
    fn default() -> Self {
        Self { tokens: Vec::new(), cache: B::Cache::default() }
    }
}

impl<B: Backend> Clone for Sequence<B> {
    fn clone(&self) -> Self {
        Self { tokens: self.tokens.clone(), cache: self.cache.clone() }
    }
}

impl<B: Backend> Sequence<B> {
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Forgets all but the first `length` tokens.
    pub fn rewind(&mut self, length: usize) {
        self.tokens.truncate(length);
    }
}

/// Tokens to append to a sequence.
pub struct Feed<'a, B: Backend> {
    pub sequence: &'a mut Sequence<B>,
    pub tokens: &'a [u32],
    /// How many of the last tokens need their logits.
    pub wanted: usize,
}

pub struct Decoder<B: Backend> {
    pub backend: B,
    pub shape: Shape,
    /// Embeddings are read from it, a row at a time.
    file: Gguf,
    layers: Vec<Layer<B>>,
    norm: B::Rows,
    output: Linear<B>,
    /// How fast RoPE turns each pair.
    rates: Vec<f32>,
}

struct Layer<B: Backend> {
    attention_norm: B::Rows,
    q: Linear<B>,
    k: Linear<B>,
    v: Linear<B>,
    q_norm: Option<B::Rows>,
    k_norm: Option<B::Rows>,
    output: Linear<B>,
    mlp_norm: B::Rows,
    gate: Linear<B>,
    up: Linear<B>,
    down: Linear<B>,
}

struct Linear<B: Backend> {
    weight: B::Matrix,
    bias: Option<B::Rows>,
}

impl<B: Backend> Decoder<B> {
    pub fn load(backend: B, mut file: Gguf, shape: Shape, events: &Events) -> Result<Self> {
        let weights = Weights { backend: &backend, file: &file };
        let mut layers = Vec::new();
        for index in 0..shape.layers {
            layers.push(weights.layer(&format!("blk.{index}"), &shape)?);
            let total = file.tensor_count() as u64;
            events.progress(total * (index as u64 + 1) / shape.layers as u64, total, Unit::Tensors);
        }
        weights.sized(EMBEDDINGS, shape.vocabulary, shape.width)?;
        let output = if file.has_tensor("output.weight") { "output" } else { "token_embd" };
        let output = weights.linear(output, shape.vocabulary, shape.width)?;
        let norm = weights.vector("output_norm.weight", shape.width)?;

        let pairs = shape.head_size / 2;
        let slowed = match file.has_tensor("rope_freqs.weight") {
            true => weights.sized("rope_freqs.weight", 1, pairs)?.values()?,
            false => vec![1.0; pairs],
        };
        let rate = |pair: usize| 1.0 / shape.rope_base.powf(pair as f32 / pairs as f32) / slowed[pair];
        let rates = (0..pairs).map(rate).collect();
        file.forget_settings();
        Ok(Self { backend, shape, file, layers, norm, output, rates })
    }

    /// Appends to several sequences in one pass over the weights, and returns the wanted logits in
    /// the order of the feeds.
    pub fn feed(&self, feeds: &mut [Feed<B>]) -> Result<Vec<Vec<f32>>> {
        if feeds.iter().any(|feed| feed.sequence.tokens.len() + feed.tokens.len() > self.shape.context) {
            bail!("the context of {} tokens is full", self.shape.context);
        }
        let logits = self.backend.run(|| self.forward(feeds))?;
        feeds.iter_mut().for_each(|feed| feed.sequence.tokens.extend(feed.tokens));
        Ok(logits)
    }

    fn forward(&self, feeds: &mut [Feed<B>]) -> Result<Vec<Vec<f32>>> {
        let Self { backend, shape, .. } = self;
        let tokens: Vec<_> = feeds.iter().flat_map(|feed| feed.tokens).copied().collect();
        let mut x = backend.rows(self.file.stored(EMBEDDINGS)?.rows_at(&tokens)?, shape.width)?;
        let mut places = last_of_each(feeds, |feed| feed.tokens.len());
        let mut turns = self.turns(&places)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let mut h = backend.normalize(&x, &layer.attention_norm, shape)?;
            let keys =
                self.heads(&layer.k, layer.k_norm.as_ref(), &h, shape.rotates(index).then_some(&turns))?;
            let values = self.apply(&layer.v, &h)?;
            for (feed, place) in feeds.iter_mut().zip(&places) {
                backend.store(&mut feed.sequence.cache, index, place, [&keys, &values], shape)?;
            }
            // Past the last keys and values, a token matters only for its own logits.
            if index + 1 == shape.layers {
                let wanted = |(feed, place): (&Feed<B>, &Place)| place.rows.end - feed.wanted..place.rows.end;
                let rows: Vec<_> = feeds.iter().zip(&places).flat_map(wanted).map(|row| row as u32).collect();
                if rows.is_empty() {
                    return Ok(Vec::new());
                }
                (x, h) = (backend.select(&x, &rows)?, backend.select(&h, &rows)?);
                places = last_of_each(feeds, |feed| feed.wanted);
                turns = self.turns(&places)?;
            }
            let queries =
                self.heads(&layer.q, layer.q_norm.as_ref(), &h, shape.rotates(index).then_some(&turns))?;
            let caches = feeds.iter().map(|feed| &feed.sequence.cache).zip(places.iter().cloned());
            let caches: Vec<_> = caches.filter(|(_, place)| !place.rows.is_empty()).collect();
            let attended = backend.attend(&queries, index, &caches, shape)?;
            x = backend.add(x, &self.apply(&layer.output, &attended)?)?;

            let h = backend.normalize(&x, &layer.mlp_norm, shape)?;
            let h = backend.swiglu(self.apply(&layer.gate, &h)?, &self.apply(&layer.up, &h)?)?;
            x = backend.add(x, &self.apply(&layer.down, &h)?)?;
        }
        backend.values(self.apply(&self.output, &backend.normalize(&x, &self.norm, shape)?)?)
    }

    fn apply(&self, linear: &Linear<B>, x: &B::Rows) -> Result<B::Rows> {
        let y = self.backend.multiply(&linear.weight, x)?;
        linear.bias.iter().try_fold(y, |y, bias| self.backend.add(y, bias))
    }

    /// Queries or keys, at their positions.
    fn heads(
        &self,
        linear: &Linear<B>,
        norm: Option<&B::Rows>,
        x: &B::Rows,
        turns: Option<&[B::Rows; 2]>,
    ) -> Result<B::Rows> {
        let y = self.apply(linear, x)?;
        let y = norm.iter().try_fold(y, |y, norm| self.backend.normalize(&y, norm, &self.shape))?;
        turns.iter().try_fold(y, |y, turns| self.backend.rotate(y, turns, &self.shape))
    }

    /// RoPE's cosines and sines. They are f32, since f16 cannot count past position 2,048.
    fn turns(&self, places: &[Place]) -> Result<[B::Rows; 2]> {
        let positions = places.iter().flat_map(|place| place.start..place.start + place.rows.len());
        let angles = positions.flat_map(|position| self.rates.iter().map(move |rate| position as f32 * rate));
        let (sin, cos) = angles.map(f32::sin_cos).unzip();
        Ok([self.backend.rows(cos, self.rates.len())?, self.backend.rows(sin, self.rates.len())?])
    }
}

/// The places of a step that holds the last `count` tokens of each feed.
fn last_of_each<B: Backend>(feeds: &[Feed<B>], count: impl Fn(&Feed<B>) -> usize) -> Vec<Place> {
    let mut end = 0;
    let place = |feed: &Feed<B>| {
        let count = count(feed);
        end += count;
        Place { rows: end - count..end, start: feed.sequence.tokens.len() + feed.tokens.len() - count }
    };
    feeds.iter().map(place).collect()
}

/// Hands a file's tensors to a backend. Every size is checked here, so that no kernel needs to.
struct Weights<'a, B> {
    backend: &'a B,
    file: &'a Gguf,
}

impl<B: Backend> Weights<'_, B> {
    fn layer(&self, block: &str, shape: &Shape) -> Result<Layer<B>> {
        let Shape { width, mlp_width, head_size, .. } = *shape;
        let (queries, keys) = (shape.heads * head_size, shape.kv_heads * head_size);
        let linear = |name: &str, rows, columns| self.linear(&format!("{block}.{name}"), rows, columns);
        Ok(Layer {
            attention_norm: self.vector(&format!("{block}.attn_norm.weight"), width)?,
            q: linear("attn_q", queries, width)?,
            k: linear("attn_k", keys, width)?,
            v: linear("attn_v", keys, width)?,
            q_norm: self.optional(&format!("{block}.attn_q_norm.weight"), head_size)?,
            k_norm: self.optional(&format!("{block}.attn_k_norm.weight"), head_size)?,
            output: linear("attn_output", width, queries)?,
            mlp_norm: self.vector(&format!("{block}.ffn_norm.weight"), width)?,
            gate: linear("ffn_gate", mlp_width, width)?,
            up: linear("ffn_up", mlp_width, width)?,
            down: linear("ffn_down", width, mlp_width)?,
        })
    }

    fn linear(&self, name: &str, rows: usize, columns: usize) -> Result<Linear<B>> {
        let weight = self.backend.matrix(&self.sized(&format!("{name}.weight"), rows, columns)?)?;
        self.file.release();
        Ok(Linear { weight, bias: self.optional(&format!("{name}.bias"), rows)? })
    }

    fn vector(&self, name: &str, length: usize) -> Result<B::Rows> {
        self.backend.rows(self.sized(name, 1, length)?.values()?, length)
    }

    fn optional(&self, name: &str, length: usize) -> Result<Option<B::Rows>> {
        self.file.has_tensor(name).then(|| self.vector(name, length)).transpose()
    }

    fn sized(&self, name: &str, rows: usize, columns: usize) -> Result<Stored<'_>> {
        let stored = self.file.stored(name)?;
        if (stored.rows, stored.columns) != (rows, columns) {
            bail!(
                "{name} is {} × {}, where its settings say {rows} × {columns}",
                stored.rows,
                stored.columns
            );
        }
        Ok(stored)
    }
}
