//! The sizes of a model, as its GGUF file states them.

use candle_core::{Result, bail};

use crate::gguf::Gguf;
use crate::kernels::STRIP;

/// The values of `general.architecture` that the engine runs.
pub const ARCHITECTURES: [&str; 7] = [
    "llama",
    "qwen2",
    "qwen3",
    "qwen3moe",
    "qwen35",
    "qwen35moe",
    "smollm3",
];

/// SmolLM3 leaves RoPE out of every fourth layer. GGUF has no setting for it.
pub const SMOLLM3_UNROTATED_EVERY: usize = 4;

/// Whether RoPE pairs neighbours in this architecture's GGUF, and not the two halves of a head.
pub fn is_interleaved(architecture: &str) -> bool {
    matches!(architecture, "llama" | "smollm3")
}

/// Why the engine cannot run a model, if it cannot. `text` gives the value of one of its settings.
pub fn unsupported<'a>(text: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let architecture = text("general.architecture")?;
    if !ARCHITECTURES.contains(&architecture) {
        return Some(format!(
            "its architecture is {architecture}; these are supported: {}",
            ARCHITECTURES.join(", ")
        ));
    }
    let scaling =
        text(&format!("{architecture}.rope.scaling.type")).filter(|scaling| *scaling != "none")?;
    Some(format!(
        "it needs {scaling} RoPE scaling, which is not supported"
    ))
}

/// A model's hyperparameters.
#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    /// How many of the layers attend, and so keep keys and values. The others are recurrent.
    pub cached_layers: usize,
    /// The size of an embedding, and of the residual stream.
    pub width: usize,
    /// The number of query heads.
    pub heads: usize,
    /// The number of key and value heads, each of which serves an equal group of query heads.
    pub kv_heads: usize,
    pub head_size: usize,
    /// The number of embeddings, and of logits for each token.
    pub vocabulary: usize,
    /// The most tokens that the model was trained to hold.
    pub context: usize,
    /// What RMS normalisation adds to the mean square.
    pub epsilon: f32,
    /// How many of a head's values RoPE rotates.
    pub rope_size: usize,
    /// The base of RoPE's frequencies, often called θ.
    pub rope_base: f32,
    /// Whether RoPE pairs neighbouring values, and not the two halves of a head.
    pub interleaved: bool,
    /// With `Some(n)`, every nth layer has no RoPE.
    pub unrotated_every: Option<usize>,
    /// The sizes of the recurrent layers. A model that has them also gates each head of attention.
    pub recurrent: Option<RecurrentShape>,
    /// `None` unless the MLPs are mixtures of experts.
    pub experts: Option<Experts>,
}

/// The sizes of a Gated DeltaNet layer.
#[derive(Clone, Copy)]
pub struct RecurrentShape {
    /// The number of value heads, each of which has a state.
    pub heads: usize,
    /// Head `h` has the query and key of `h % key_heads`.
    pub key_heads: usize,
    /// The size of a head's keys, and of its values.
    pub size: usize,
    /// How many tokens the convolution sees.
    pub taps: usize,
}

/// The sizes of a mixture of experts.
#[derive(Clone, Copy)]
pub struct Experts {
    pub count: usize,
    /// How many of them each token uses.
    pub used: usize,
}

impl RecurrentShape {
    /// The size of a token's queries, keys and values together.
    pub fn channels(&self) -> usize {
        (2 * self.key_heads + self.heads) * self.size
    }
}

/// No size of a model comes near this, and no product of three overflows.
const LARGEST_SIZE: usize = 1 << 20;

/// Reads the settings whose keys start with the architecture's name, as `llama.block_count` does.
struct ArchitectureSettings<'a> {
    gguf: &'a Gguf,
    architecture: &'a str,
}

impl ArchitectureSettings<'_> {
    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.architecture)
    }

    /// A size that the file must state.
    fn size(&self, name: &str) -> Result<usize> {
        self.plausible(name, self.gguf.number(&self.key(name))?)
    }

    /// A size that the file may leave out.
    fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        self.plausible(name, self.gguf.number(&self.key(name)).unwrap_or(default))
    }

    fn plausible(&self, name: &str, size: usize) -> Result<usize> {
        if !(1..=LARGEST_SIZE).contains(&size) {
            bail!("no model has {size} as its {}", self.key(name));
        }
        Ok(size)
    }

    fn recurrent(&self) -> Result<Option<RecurrentShape>> {
        if !self.architecture.starts_with("qwen35") {
            return Ok(None);
        }
        // GGUF keeps these under the names of Mamba's settings.
        let shape = RecurrentShape {
            heads: self.size("ssm.time_step_rank")?,
            key_heads: self.size("ssm.group_count")?,
            size: self.size("ssm.state_size")?,
            taps: self.size("ssm.conv_kernel")?,
        };
        if !shape.size.is_multiple_of(STRIP) {
            bail!(
                "its recurrent heads have {} values, and only multiples of {STRIP} are supported",
                shape.size
            );
        }
        Ok(Some(shape))
    }

    fn experts(&self) -> Result<Option<Experts>> {
        if !self.architecture.ends_with("moe") {
            return Ok(None);
        }
        Ok(Some(Experts {
            count: self.size("expert_count")?,
            used: self.size("expert_used_count")?,
        }))
    }
}

impl Shape {
    /// Reads the sizes, and fails for any that the engine could not run with.
    pub fn read(gguf: &Gguf) -> Result<Self> {
        let architecture = gguf.text("general.architecture")?;
        if let Some(reason) = unsupported(|key| gguf.text(key).ok()) {
            bail!("{reason}");
        }
        let settings = ArchitectureSettings { gguf, architecture };
        let heads = settings.size("attention.head_count")?;
        let width = settings.size("embedding_length")?;
        let kv_heads = settings.size_or("attention.head_count_kv", heads)?;
        if !heads.is_multiple_of(kv_heads) {
            bail!("{heads} query heads cannot share {kv_heads} key heads");
        }
        let head_size = settings.size_or("attention.key_length", width / heads)?;
        let rope_size = settings.size_or("rope.dimension_count", head_size)?;
        // The last blocks may only serve to predict further tokens.
        let extra_blocks = gguf
            .number(&settings.key("nextn_predict_layers"))
            .unwrap_or(0);
        let layers = settings.size("block_count")?.saturating_sub(extra_blocks);
        if layers == 0 || !rope_size.is_multiple_of(2) || rope_size > head_size {
            bail!("no model has {layers} layers with RoPE on {rope_size} values of {head_size}");
        }
        let recurrent = settings.recurrent()?;
        let experts = settings.experts()?;
        Ok(Self {
            layers,
            cached_layers: (0..layers)
                .filter(|&layer| recurrent.is_none() || attends(gguf, layer))
                .count(),
            width,
            heads,
            kv_heads,
            head_size,
            vocabulary: gguf.stored("token_embd.weight")?.rows,
            context: gguf.number(&settings.key("context_length"))?,
            epsilon: gguf
                .value(&settings.key("attention.layer_norm_rms_epsilon"))?
                .to_f32()?,
            rope_size,
            rope_base: gguf
                .value(&settings.key("rope.freq_base"))
                .map_or(Ok(10_000.0), |base| base.to_f32())?,
            interleaved: is_interleaved(architecture),
            unrotated_every: (architecture == "smollm3").then_some(SMOLLM3_UNROTATED_EVERY),
            recurrent,
            experts,
        })
    }

    /// Whether this layer applies RoPE.
    pub(crate) fn rotates(&self, layer: usize) -> bool {
        self.unrotated_every
            .is_none_or(|every| !(layer + 1).is_multiple_of(every))
    }

    /// The bytes that the recurrent layers' states take for one sequence, however long it is.
    pub fn memory_bytes(&self) -> u64 {
        let values = self
            .recurrent
            .map_or(0, |shape| shape.heads * shape.size * shape.size);
        (values * size_of::<f32>()).saturating_mul(self.layers - self.cached_layers) as u64
    }
}

/// Whether this layer attends, and is not recurrent. Only a recurrent one has decay rates.
pub(crate) fn attends(gguf: &Gguf, layer: usize) -> bool {
    !gguf.has_tensor(&format!("blk.{layer}.ssm_a"))
}
