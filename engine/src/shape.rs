//! The sizes of a model, as its GGUF file states them.

use candle_core::{Result, bail};

use crate::gguf::Gguf;
use crate::kernels::STRIP;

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

/// Why the engine cannot run a model with these settings.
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

#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    /// Those that attend, and so keep keys and values. The others are recurrent.
    pub cached_layers: usize,
    pub width: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    /// As far as the model was trained to go.
    pub context: usize,
    pub epsilon: f32,
    /// How many of a head's values RoPE turns.
    pub rope_size: usize,
    pub rope_base: f32,
    pub interleaved: bool,
    pub unrotated_every: Option<usize>,
    /// With recurrent layers comes a gate on each head of attention.
    pub recurrent: Option<RecurrentShape>,
    pub experts: Option<Experts>,
}

#[derive(Clone, Copy)]
pub struct RecurrentShape {
    pub heads: usize,
    /// Head `h` has the query and key of `h % key_heads`.
    pub key_heads: usize,
    /// Of keys and of values.
    pub size: usize,
    /// How many tokens the convolution sees.
    pub taps: usize,
}

#[derive(Clone, Copy)]
pub struct Experts {
    pub count: usize,
    /// By each token.
    pub used: usize,
}

impl RecurrentShape {
    /// A token's queries, keys and values.
    pub fn channels(&self) -> usize {
        (2 * self.key_heads + self.heads) * self.size
    }
}

/// No size of a model comes near this, and no product of three overflows.
const LARGEST_SIZE: usize = 1 << 20;

impl Shape {
    pub fn read(gguf: &Gguf) -> Result<Self> {
        let architecture = gguf.text("general.architecture")?;
        if let Some(reason) = unsupported(|key| gguf.text(key).ok()) {
            bail!("{reason}");
        }
        let key = |name: &str| format!("{architecture}.{name}");
        let size_or = |name: &str, default: Option<usize>| match gguf
            .number(&key(name))
            .or_else(|missing| default.ok_or(missing))?
        {
            size @ 1..=LARGEST_SIZE => Ok(size),
            size => bail!("no model has {size} as its {}", key(name)),
        };
        let size = |name: &str| size_or(name, None);
        let (heads, width) = (size("attention.head_count")?, size("embedding_length")?);
        let kv_heads = size_or("attention.head_count_kv", Some(heads))?;
        if !heads.is_multiple_of(kv_heads) {
            bail!("{heads} query heads cannot share {kv_heads} key heads");
        }
        let head_size = size_or("attention.key_length", Some(width / heads))?;
        let rope_size = size_or("rope.dimension_count", Some(head_size))?;
        // The last blocks may only serve to predict further tokens.
        let layers = size("block_count")?
            .saturating_sub(gguf.number(&key("nextn_predict_layers")).unwrap_or(0));
        if layers == 0 || !rope_size.is_multiple_of(2) || rope_size > head_size {
            bail!("no model has {layers} layers with RoPE on {rope_size} values of {head_size}");
        }
        let recurrent = match architecture.starts_with("qwen35") {
            true => Some(RecurrentShape {
                heads: size("ssm.time_step_rank")?,
                key_heads: size("ssm.group_count")?,
                size: size("ssm.state_size")?,
                taps: size("ssm.conv_kernel")?,
            }),
            false => None,
        };
        if let Some(RecurrentShape { size, .. }) =
            recurrent.filter(|shape| !shape.size.is_multiple_of(STRIP))
        {
            bail!(
                "its recurrent heads have {size} values, and only multiples of {STRIP} are supported"
            );
        }
        let experts = match architecture.ends_with("moe") {
            true => Some(Experts {
                count: size("expert_count")?,
                used: size("expert_used_count")?,
            }),
            false => None,
        };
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
            context: gguf.number(&key("context_length"))?,
            epsilon: gguf
                .value(&key("attention.layer_norm_rms_epsilon"))?
                .to_f32()?,
            rope_size,
            rope_base: gguf
                .value(&key("rope.freq_base"))
                .map_or(Ok(10_000.0), |base| base.to_f32())?,
            interleaved: is_interleaved(architecture),
            unrotated_every: (architecture == "smollm3").then_some(SMOLLM3_UNROTATED_EVERY),
            recurrent,
            experts,
        })
    }

    pub(crate) fn rotates(&self, layer: usize) -> bool {
        self.unrotated_every
            .is_none_or(|every| !(layer + 1).is_multiple_of(every))
    }

    /// Of what the recurrent layers remember of one sequence, however long.
    pub fn memory_bytes(&self) -> u64 {
        let values = self
            .recurrent
            .map_or(0, |shape| shape.heads * shape.size * shape.size);
        (values * size_of::<f32>()).saturating_mul(self.layers - self.cached_layers) as u64
    }
}

pub(crate) fn attends(gguf: &Gguf, layer: usize) -> bool {
    !gguf.has_tensor(&format!("blk.{layer}.ssm_a"))
}
