//! One decoder for every architecture, on any backend. A layer attends or is recurrent, and then
//! has one MLP or a mixture of them.
//!
//! Candle's stock models cannot rewind or fork their cache, nor give logits for several positions,
//! and this engine's speed rests on those.

mod attention;
mod mlp;
mod recurrent;
mod rope;
mod weights;

use candle_core::Result;

use crate::backend::{Backend, Candle, Compute, Native, Positions, RopeAngles};
use crate::gguf::Gguf;
use crate::sequence::Sequence;
use crate::shape::{self, Shape};
use attention::Attention;
use mlp::FeedForward;
use recurrent::Recurrent;
use rope::Rope;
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
    /// How many of the last tokens a rewind may take back.
    fn guessed(&self) -> usize {
        self.wanted.saturating_sub(1)
    }
}

/// A loaded model. It keeps nothing between steps: all that it has read is in the [`Sequence`]s.
pub struct Decoder {
    pub shape: Shape,
    /// What computes, in words.
    pub device: String,
    /// How many tokens of a prompt are best fed in one step.
    pub chunk: usize,
    network: Box<dyn Forward>,
}

impl Decoder {
    /// Loads the weights onto a backend. `progress` is told how many layers are loaded.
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
            Compute::Kernels(cpu) => {
                Self::load_on(Native::new(cpu, threads), file, shape, progress)
            }
            Compute::Candle(device) => {
                Self::load_on(Candle::new(device, threads), file, shape, progress)
            }
        }
    }

    fn load_on(
        backend: impl Backend,
        file: Gguf,
        shape: Shape,
        progress: &dyn Fn(usize),
    ) -> Result<Self> {
        let device = backend.name();
        let chunk = backend.chunk(&shape);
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
                feed.sequence.states.settled = feed.sequence.tokens.len() - feed.guessed();
            }
        }
        Ok(logits
            .chunks(self.shape.vocabulary)
            .map(Vec::from)
            .collect())
    }
}

/// Hides the backend's type, so that [`Decoder`] is not generic.
trait Forward: Send + Sync {
    /// Runs one step, and returns the wanted logits one row after another.
    fn forward(&self, feeds: &mut [Feed]) -> Result<Vec<f32>>;
}

/// A model's weights on one backend.
struct Network<B: Backend> {
    backend: B,
    shape: Shape,
    /// The file stays mapped, since embeddings are read from it a row at a time.
    file: Gguf,
    rope: Rope,
    layers: Vec<Layer<B>>,
    norm: B::Rows,
    output: Linear<B>,
}

/// One block of the transformer. Each of its halves reads the residual stream through a norm, and
/// adds its result to it.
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
struct ForwardStep<'a, B: Backend> {
    backend: &'a B,
    shape: &'a Shape,
    /// Where each feed's tokens are.
    positions: Vec<Positions>,
    rope_angles: RopeAngles<B::Rows>,
}

impl<B: Backend> ForwardStep<'_, B> {
    /// The rows whose logits are wanted: the last few of each feed.
    fn wanted_rows(&self, feeds: &[Feed]) -> Vec<u32> {
        let mut rows = Vec::new();
        for (feed, positions) in feeds.iter().zip(&self.positions) {
            let end = positions.rows.end;
            rows.extend((end - feed.wanted..end).map(|row| row as u32));
        }
        rows
    }
}

impl<B: Backend> Layer<B> {
    /// Loads the layer `index`. `attending` is how many of the layers before it attend.
    fn load(weights: &Weights<B>, shape: &Shape, index: usize, attending: usize) -> Result<Self> {
        let mixer = match shape.recurrent {
            Some(recurrent) if !shape::attends(weights.file, index) => Mixer::Recurrent(
                Recurrent::load(weights, shape.width, recurrent, index - attending)?,
            ),
            _ => Mixer::Attention(Attention::load(
                weights,
                shape,
                attending,
                shape.rotates(index),
            )?),
        };
        let mlp_norm = if shape.recurrent.is_some() {
            "post_attention_norm.weight"
        } else {
            "ffn_norm.weight"
        };
        Ok(Self {
            mixer_norm: weights.vector("attn_norm.weight", shape.width)?,
            mixer,
            mlp_norm: weights.vector(mlp_norm, shape.width)?,
            mlp: FeedForward::load(weights, shape)?,
        })
    }
}

impl<B: Backend> Network<B> {
    fn load(backend: B, mut file: Gguf, shape: Shape, progress: &dyn Fn(usize)) -> Result<Self> {
        // The output matrix is the largest and goes first, since it is in memory twice while it is
        // tiled.
        let weights = Weights {
            backend: &backend,
            file: &file,
            prefix: String::new(),
        };
        weights.sized(EMBEDDINGS, shape.vocabulary, shape.width)?;
        // A model without an output matrix ties it to the embeddings.
        let output_name = if weights.has("output.weight") {
            "output"
        } else {
            "token_embd"
        };
        let output = weights.linear(output_name, shape.vocabulary, shape.width)?;
        let norm = weights.vector("output_norm.weight", shape.width)?;
        let rope = Rope::load(&weights, &shape)?;
        let mut layers = Vec::new();
        let mut attending = 0;
        for index in 0..shape.layers {
            let layer_weights = Weights {
                prefix: format!("blk.{index}."),
                ..weights
            };
            let layer = Layer::load(&layer_weights, &shape, index, attending)?;
            if matches!(layer.mixer, Mixer::Attention(_)) {
                attending += 1;
            }
            layers.push(layer);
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
    fn step(&self, feeds: &[Feed], count: impl Fn(&Feed) -> usize) -> Result<ForwardStep<'_, B>> {
        let mut positions = Vec::new();
        let mut first_row = 0;
        for feed in feeds {
            let count = count(feed);
            let length = feed.sequence.tokens.len() + feed.tokens.len();
            positions.push(Positions {
                rows: first_row..first_row + count,
                start: length - count,
            });
            first_row += count;
        }
        let rope_angles = self.rope.angles(&self.backend, &positions)?;
        Ok(ForwardStep {
            backend: &self.backend,
            shape: &self.shape,
            positions,
            rope_angles,
        })
    }

    /// The forward pass.
    fn logits(&self, feeds: &mut [Feed]) -> Result<Vec<f32>> {
        let Self { backend, shape, .. } = self;
        let tokens: Vec<_> = feeds.iter().flat_map(|feed| feed.tokens).copied().collect();
        let embeddings = self.file.stored(EMBEDDINGS)?.rows_at(&tokens)?;
        let mut residual = backend.rows(embeddings, shape.width)?;
        let mut step = self.step(feeds, |feed| feed.tokens.len())?;
        for (index, layer) in self.layers.iter().enumerate() {
            // First comes what later steps need of every token: keys and values, or the state.
            let mut hidden = backend.normalize(&residual, &layer.mixer_norm, shape)?;
            match &layer.mixer {
                Mixer::Attention(attention) => attention.store(&step, &hidden, feeds)?,
                Mixer::Recurrent(recurrent) => hidden = recurrent.apply(&step, &hidden, feeds)?,
            }
            // Once the last layer has kept that, a token matters only for its own logits.
            if index + 1 == shape.layers {
                let rows = step.wanted_rows(feeds);
                if rows.is_empty() {
                    return Ok(Vec::new());
                }
                residual = backend.select(&residual, &rows)?;
                hidden = backend.select(&hidden, &rows)?;
                step = self.step(feeds, |feed| feed.wanted)?;
            }
            if let Mixer::Attention(attention) = &layer.mixer {
                hidden = attention.apply(&step, &hidden, feeds)?;
            }
            residual = backend.add(residual, &hidden)?;
            let mlp_input = backend.normalize(&residual, &layer.mlp_norm, shape)?;
            residual = layer.mlp.add_to(backend, residual, &mlp_input)?;
        }
        let normalized = backend.normalize(&residual, &self.norm, shape)?;
        backend.values(self.output.apply(backend, &normalized)?)
    }
}

impl<B: Backend> Forward for Network<B> {
    fn forward(&self, feeds: &mut [Feed]) -> Result<Vec<f32>> {
        self.backend.run(|| self.logits(feeds))
    }
}
