//! The sizes of a model, as its GGUF file states them.

use candle_core::{Result, bail};

use super::gguf::Gguf;

/// Models declare up to 262,144 positions, for which the cache would outgrow the weights.
const MAX_CONTEXT: usize = 16_384;

pub const ARCHITECTURES: [&str; 4] = ["llama", "qwen2", "qwen3", "smollm3"];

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
    let scaling = text(&format!("{architecture}.rope.scaling.type")).filter(|scaling| *scaling != "none")?;
    Some(format!("it needs {scaling} RoPE scaling, which is not supported"))
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    pub width: usize,
    pub mlp_width: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    pub context: usize,
    pub epsilon: f32,
    pub rope_base: f32,
    pub interleaved: bool,
    pub unrotated_every: Option<usize>,
}

impl Shape {
    pub fn read(gguf: &Gguf) -> Result<Self> {
        let architecture = gguf.text("general.architecture")?;
        if let Some(reason) = unsupported(|key| gguf.text(key).ok()) {
            bail!("{reason}");
        }
        let key = |name: &str| format!("{architecture}.{name}");
        let heads = gguf.number(&key("attention.head_count"))?;
        let kv_heads = gguf.number(&key("attention.head_count_kv")).unwrap_or(heads);
        let width = gguf.number(&key("embedding_length"))?;
        if heads == 0 || !heads.is_multiple_of(kv_heads) {
            bail!("{heads} query heads cannot share {kv_heads} key heads");
        }
        let head_size = gguf.number(&key("attention.key_length")).unwrap_or(width / heads);
        let layers = gguf.number(&key("block_count"))?;
        if layers == 0 || !head_size.is_multiple_of(2) || heads.checked_mul(head_size).is_none() {
            bail!("no model has {layers} layers with {heads} heads of size {head_size}");
        }
        Ok(Self {
            layers,
            width,
            mlp_width: gguf.stored("blk.0.ffn_gate.weight")?.rows,
            heads,
            kv_heads,
            head_size,
            vocabulary: gguf.stored("token_embd.weight")?.rows,
            context: gguf.number(&key("context_length"))?.min(MAX_CONTEXT),
            epsilon: gguf.value(&key("attention.layer_norm_rms_epsilon"))?.to_f32()?,
            rope_base: gguf.value(&key("rope.freq_base")).map_or(Ok(10_000.0), |base| base.to_f32())?,
            interleaved: is_interleaved(architecture),
            unrotated_every: (architecture == "smollm3").then_some(SMOLLM3_UNROTATED_EVERY),
        })
    }

    pub fn rotates(&self, layer: usize) -> bool {
        self.unrotated_every.is_none_or(|every| !(layer + 1).is_multiple_of(every))
    }
}
