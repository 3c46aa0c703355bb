//! One decoder for every architecture, on any backend. A layer attends or is recurrent, and then has
//! one MLP or a mixture of them.
//!
//! Candle's stock models cannot rewind or fork their cache, nor give logits for several positions,
//! and this engine's speed rests on those.

mod attention;
mod mlp;
mod recurrent;
mod weights;

use candle_core::Result;

use crate::backend::{Backend, Candle, Compute, Native, Place};
use crate::gguf::Gguf;
use crate::sequence::Sequence;
use crate::shape::{self, Shape};
use attention::{Attention, Rope};
use mlp::FeedForward;
use recurrent::Recurrent;
use weights::{Linear, Weights};

const EMBEDDINGS: &str = "token_embd.weight";

/// Tokens to append to a sequence.
pub struct Feed<'a> {
    pub sequence: &'a mut Sequence,
    pub tokens: &'a [u32],
    /// How many of the last tokens need their logits. All but the first of those count as guesses,
    /// which a rewind can always take back until the next step.
    pub wanted: usize,
}

impl Feed<'_> {
    fn guessed(&self) -> usize {
        self.wanted.saturating_sub(1)
    }
}

pub struct Decoder {
    pub shape: Shape,
    /// What computes, in words.
    pub device: String,
    /// Prompt tokens that are best fed in one step.
    pub chunk: usize,
    network: Box<dyn Forward>,
}

impl Decoder {
    /// `progress` is told how many layers are loaded.
    pub fn load(
        compute: Compute,
        threads: usize,
        file: Gguf,
        shape: Shape,
        progress: &dyn Fn(usize),
    ) -> Result<Self> {
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_err(candle_core::Error::wrap)?;
        match compute {
            Compute::Kernels(cpu) => Self::on(Native::new(cpu, threads), file, shape, progress),
            Compute::Candle(device) => {
                Self::on(Candle::new(device, threads), file, shape, progress)
            }
        }
    }

    fn on(
        backend: impl Backend,
        file: Gguf,
        shape: Shape,
        progress: &dyn Fn(usize),
    ) -> Result<Self> {
        let (device, chunk) = (backend.name(), backend.chunk(&shape));
        Ok(Self {
            shape,
            device,
            chunk,
            network: Box::new(Network::load(backend, file, shape, progress)?),
        })
    }

    /// Appends to several sequences in one pass over the weights, and returns the wanted logits in
    /// the order of the feeds.
    pub fn feed(&self, feeds: &mut [Feed]) -> Result<Vec<Vec<f32>>> {
        let logits = self.network.forward(feeds)?;
        for feed in feeds {
            feed.sequence.tokens.extend(feed.tokens);
            if self.shape.recurrent.is_some() {
                feed.sequence.memories.settled = feed.sequence.tokens.len() - feed.guessed();
            }
        }
        Ok(logits
            .chunks(self.shape.vocabulary)
            .map(Vec::from)
            .collect())
    }
}

trait Forward: Send + Sync {
    fn forward(&self, feeds: &mut [Feed]) -> Result<Vec<f32>>;
}

struct Network<B: Backend> {
    backend: B,
    shape: Shape,
    /// Embeddings are read from it, a row at a time.
    file: Gguf,
    rope: Rope,
    layers: Vec<Layer<B>>,
    norm: B::Rows,
    output: Linear<B>,
}

struct Layer<B: Backend> {
    mixer_norm: B::Rows,
    mixer: Mixer<B>,
    mlp_norm: B::Rows,
    mlp: FeedForward<B>,
}

/// What lets a token see those before it.
enum Mixer<B: Backend> {
    Attention(Attention<B>),
    Recurrent(Recurrent<B>),
}

/// The tokens that a pass works on.
struct Step<'a, B: Backend> {
    backend: &'a B,
    shape: &'a Shape,
    /// One for each feed.
    places: Vec<Place>,
    /// RoPE's cosines and sines.
    turns: [B::Rows; 2],
}

impl<B: Backend> Network<B> {
    fn load(backend: B, mut file: Gguf, shape: Shape, progress: &dyn Fn(usize)) -> Result<Self> {
        // The largest goes first, since it is in memory twice while it is tiled.
        let weights = Weights {
            backend: &backend,
            file: &file,
            prefix: String::new(),
        };
        weights.sized(EMBEDDINGS, shape.vocabulary, shape.width)?;
        let output = if weights.has("output.weight") {
            "output"
        } else {
            "token_embd"
        };
        let output = weights.linear(output, shape.vocabulary, shape.width)?;
        let (norm, rope) = (
            weights.vector("output_norm.weight", shape.width)?,
            Rope::load(&weights, &shape)?,
        );
        let (mut layers, mut attending) = (Vec::new(), 0);
        for index in 0..shape.layers {
            let weights = Weights {
                backend: &backend,
                file: &file,
                prefix: format!("blk.{index}."),
            };
            let mixer = match shape.recurrent.filter(|_| !shape::attends(&file, index)) {
                Some(own) => Mixer::Recurrent(Recurrent::load(
                    &weights,
                    shape.width,
                    own,
                    index - attending,
                )?),
                None => Mixer::Attention(Attention::load(
                    &weights,
                    &shape,
                    attending,
                    shape.rotates(index),
                )?),
            };
            attending += usize::from(matches!(mixer, Mixer::Attention(_)));
            let mlp_norm = if shape.recurrent.is_some() {
                "post_attention_norm.weight"
            } else {
                "ffn_norm.weight"
            };
            layers.push(Layer {
                mixer_norm: weights.vector("attn_norm.weight", shape.width)?,
                mixer,
                mlp_norm: weights.vector(mlp_norm, shape.width)?,
                mlp: FeedForward::load(&weights, &shape)?,
            });
            progress(index + 1);
        }
        file.forget_settings();
        Ok(Self {
            backend,
            shape,
            file,
            rope,
            layers,
            norm,
            output,
        })
    }

    /// A step that holds the last `count` tokens of each feed.
    fn step(&self, feeds: &[Feed], count: impl Fn(&Feed) -> usize) -> Result<Step<'_, B>> {
        let mut end = 0;
        let place = |feed: &Feed| {
            let count = count(feed);
            end += count;
            Place {
                rows: end - count..end,
                start: feed.sequence.tokens.len() + feed.tokens.len() - count,
            }
        };
        let places: Vec<_> = feeds.iter().map(place).collect();
        let turns = self.rope.turns(&self.backend, &places)?;
        Ok(Step {
            backend: &self.backend,
            shape: &self.shape,
            places,
            turns,
        })
    }

    fn logits(&self, feeds: &mut [Feed]) -> Result<Vec<f32>> {
        let Self { backend, shape, .. } = self;
        let tokens: Vec<_> = feeds.iter().flat_map(|feed| feed.tokens).copied().collect();
        let mut x = backend.rows(self.file.stored(EMBEDDINGS)?.rows_at(&tokens)?, shape.width)?;
        let mut step = self.step(feeds, |feed| feed.tokens.len())?;
        for (index, layer) in self.layers.iter().enumerate() {
            let mut h = backend.normalize(&x, &layer.mixer_norm, shape)?;
            match &layer.mixer {
                Mixer::Attention(attention) => attention.store(&step, &h, feeds)?,
                Mixer::Recurrent(recurrent) => h = recurrent.apply(&step, &h, feeds)?,
            }
            // Once the last layer has kept what it needs, a token matters only for its own logits.
            if index + 1 == shape.layers {
                let wanted =
                    |(feed, place): (&Feed, &Place)| place.rows.end - feed.wanted..place.rows.end;
                let rows: Vec<_> = feeds
                    .iter()
                    .zip(&step.places)
                    .flat_map(wanted)
                    .map(|row| row as u32)
                    .collect();
                if rows.is_empty() {
                    return Ok(Vec::new());
                }
                (x, h) = (backend.select(&x, &rows)?, backend.select(&h, &rows)?);
                step = self.step(feeds, |feed| feed.wanted)?;
            }
            if let Mixer::Attention(attention) = &layer.mixer {
                h = attention.apply(&step, &h, feeds)?;
            }
            x = backend.add(x, &h)?;
            let h = backend.normalize(&x, &layer.mlp_norm, shape)?;
            x = layer.mlp.add_to(backend, x, &h)?;
        }
        backend.values(
            self.output
                .apply(backend, &backend.normalize(&x, &self.norm, shape)?)?,
        )
    }
}

impl<B: Backend> Forward for Network<B> {
    fn forward(&self, feeds: &mut [Feed]) -> Result<Vec<f32>> {
        self.backend.run(|| self.logits(feeds))
    }
}
