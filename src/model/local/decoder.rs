//! One decoder for the `llama`, `qwen2` and `qwen3` architectures.
//!
//! They differ in three places: RoPE pairs neighbours in `llama` and halves in the Qwens, `qwen2`
//! adds biases to q, k and v, and `qwen3` normalises q and k. Candle's stock models cannot rewind
//! their cache or give logits for several positions, and prompt reuse and drafting need both.

use std::sync::Arc;

use candle_core::quantized::QMatMul;
use candle_core::{DType, Device, Module, Result, Tensor, bail};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{RmsNorm, rotary_emb};

use super::gguf::Gguf;
use crate::event::{Events, Unit};

/// Models declare up to 262,144 positions, for which the cache would outgrow the weights.
const MAX_CONTEXT: usize = 16_384;

pub struct Decoder {
    embeddings: QMatMul,
    layers: Vec<Layer>,
    norm: RmsNorm,
    output: QMatMul,
    rope: Rope,
    context: usize,
    vocabulary_size: usize,
    /// The tokens whose keys and values are in the cache.
    seen: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Shape {
    heads: usize,
    kv_heads: usize,
    head_size: usize,
    context: usize,
    epsilon: f64,
}

impl Decoder {
    pub fn load(gguf: &mut Gguf, events: &Events) -> Result<Self> {
        let architecture = gguf.text("general.architecture")?.to_owned();
        if !["llama", "qwen2", "qwen3"].contains(&architecture.as_str()) {
            bail!("its architecture is {architecture}; llama, qwen2 and qwen3 are supported");
        }
        let key = |name: &str| format!("{architecture}.{name}");
        if let Ok(scaling) = gguf.text(&key("rope.scaling.type"))
            && scaling != "none"
        {
            bail!("it needs {scaling} RoPE scaling, which is not supported");
        }
        let heads = gguf.number(&key("attention.head_count"))?;
        let kv_heads = gguf.number(&key("attention.head_count_kv")).unwrap_or(heads);
        let width = gguf.number(&key("embedding_length"))?;
        if heads == 0 || !heads.is_multiple_of(kv_heads) {
            bail!("{heads} query heads cannot share {kv_heads} key heads");
        }
        let shape = Shape {
            heads,
            kv_heads,
            head_size: gguf.number(&key("attention.key_length")).unwrap_or(width / heads),
            context: gguf.number(&key("context_length"))?.min(MAX_CONTEXT),
            epsilon: gguf.value(&key("attention.layer_norm_rms_epsilon"))?.to_f32()?.into(),
        };
        let base = gguf.value(&key("rope.freq_base")).map_or(Ok(10_000.0), |v| v.to_f32())?;

        let count = gguf.number(&key("block_count"))?;
        let total = gguf.tensor_count();
        let mut layers = Vec::new();
        for index in 0..count {
            layers.push(Layer::load(gguf, &format!("blk.{index}"), shape)?);
            events.progress((total * (index + 1) / count) as u64, total as u64, Unit::Tensors);
        }
        let embeddings = gguf.tensor("token_embd.weight")?;
        let vocabulary_size = embeddings.shape().dims2()?.0;
        let embeddings = QMatMul::from_arc(Arc::new(embeddings))?;
        let output = match gguf.has_tensor("output.weight") {
            true => QMatMul::from_qtensor(gguf.tensor("output.weight")?)?,
            false => embeddings.clone(),
        };
        Ok(Self {
            embeddings,
            layers,
            norm: norm(gguf, "output_norm", shape)?,
            output,
            rope: Rope::load(gguf, shape, base, architecture == "llama")?,
            context: shape.context,
            vocabulary_size,
            seen: Vec::new(),
        })
    }

    pub fn context(&self) -> usize {
        self.context
    }

    pub fn vocabulary_size(&self) -> usize {
        self.vocabulary_size
    }

    pub fn seen(&self) -> &[u32] {
        &self.seen
    }

    /// Forgets all but the first `length` tokens. Later writes overwrite their place in the cache.
    pub fn rewind(&mut self, length: usize) {
        self.seen.truncate(length);
    }

    /// Appends `tokens`, and returns the logits that follow each of the last `wanted` of them.
    pub fn feed(&mut self, tokens: &[u32], wanted: usize) -> Result<Vec<Vec<f32>>> {
        let (start, count) = (self.seen.len(), tokens.len());
        if start + count > self.context {
            bail!("the context of {} tokens is full", self.context);
        }
        let mask = causal_mask(start, count)?;
        let mut x = self.embeddings.embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
        for layer in &self.layers {
            x = layer.forward(&x, start, &self.rope, mask.as_ref())?;
        }
        self.seen.extend(tokens);
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let x = self.norm.forward(&x.narrow(0, count - wanted, wanted)?)?;
        self.output.forward(&x)?.to_vec2()
    }
}

/// `None` for a single token, which may see everything.
fn causal_mask(start: usize, count: usize) -> Result<Option<Tensor>> {
    let length = start + count;
    let row = |at| (0..length).map(move |key| if key > at { f32::NEG_INFINITY } else { 0.0 });
    let mask = || (start..length).flat_map(row).collect();
    (count > 1).then(|| Tensor::from_vec(mask(), (count, length), &Device::Cpu)).transpose()
}

fn vector(gguf: &mut Gguf, name: &str) -> Result<Tensor> {
    gguf.tensor(name)?.dequantize(&Device::Cpu)
}

fn norm(gguf: &mut Gguf, name: &str, shape: Shape) -> Result<RmsNorm> {
    Ok(RmsNorm::new(vector(gguf, &format!("{name}.weight"))?, shape.epsilon))
}

struct Rope {
    cos: Tensor,
    sin: Tensor,
    interleaved: bool,
}

impl Rope {
    /// The tables are f32: f16 cannot count past position 2,048.
    fn load(gguf: &mut Gguf, shape: Shape, base: f32, interleaved: bool) -> Result<Self> {
        let size = shape.head_size;
        let rates = (0..size / 2).map(|pair| 1.0 / base.powf(2.0 * pair as f32 / size as f32));
        let mut rates = Tensor::from_iter(rates, &Device::Cpu)?;
        if gguf.has_tensor("rope_freqs.weight") {
            rates = (rates / vector(gguf, "rope_freqs.weight")?)?;
        }
        let positions = Tensor::arange(0f32, shape.context as f32, &Device::Cpu)?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&rates.unsqueeze(0)?)?;
        Ok(Self { cos: angles.cos()?, sin: angles.sin()?, interleaved })
    }

    /// Rotates `x`, of shape (heads, tokens, head size).
    fn apply(&self, x: &Tensor, start: usize) -> Result<Tensor> {
        let count = x.dim(1)?;
        let (cos, sin) = (self.cos.narrow(0, start, count)?, self.sin.narrow(0, start, count)?);
        let rotate = if self.interleaved { rotary_emb::rope_i } else { rotary_emb::rope };
        rotate(&x.unsqueeze(0)?, &cos, &sin)?.squeeze(0)
    }
}

struct Linear {
    weight: QMatMul,
    bias: Option<Tensor>,
}

impl Linear {
    fn load(gguf: &mut Gguf, name: &str) -> Result<Self> {
        let bias = format!("{name}.bias");
        Ok(Self {
            weight: QMatMul::from_qtensor(gguf.tensor(&format!("{name}.weight"))?)?,
            bias: gguf.has_tensor(&bias).then(|| vector(gguf, &bias)).transpose()?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let y = self.weight.forward(x)?;
        match &self.bias {
            Some(bias) => y.broadcast_add(bias),
            None => Ok(y),
        }
    }
}

struct Attention {
    q: Linear,
    k: Linear,
    v: Linear,
    output: Linear,
    q_norm: Option<RmsNorm>,
    k_norm: Option<RmsNorm>,
    /// Both (key heads, context, head size). The system backs their pages on first use.
    keys: Tensor,
    values: Tensor,
    shape: Shape,
}

impl Attention {
    fn load(gguf: &mut Gguf, block: &str, shape: Shape) -> Result<Self> {
        let mut head_norm = |name: &str| {
            let name = format!("{block}.{name}");
            let present = gguf.has_tensor(&format!("{name}.weight"));
            present.then(|| norm(gguf, &name, shape)).transpose()
        };
        let (q_norm, k_norm) = (head_norm("attn_q_norm")?, head_norm("attn_k_norm")?);
        let size = (shape.kv_heads, shape.context, shape.head_size);
        Ok(Self {
            q: Linear::load(gguf, &format!("{block}.attn_q"))?,
            k: Linear::load(gguf, &format!("{block}.attn_k"))?,
            v: Linear::load(gguf, &format!("{block}.attn_v"))?,
            output: Linear::load(gguf, &format!("{block}.attn_output"))?,
            q_norm,
            k_norm,
            keys: Tensor::zeros(size, DType::F32, &Device::Cpu)?,
            values: Tensor::zeros(size, DType::F32, &Device::Cpu)?,
            shape,
        })
    }

    fn forward(&self, x: &Tensor, start: usize, rope: &Rope, mask: Option<&Tensor>) -> Result<Tensor> {
        let Shape { heads, kv_heads, head_size, .. } = self.shape;
        let count = x.dim(0)?;
        let length = start + count;
        let project = |linear: &Linear, heads: usize, norm: Option<&RmsNorm>| {
            let y = linear.forward(x)?.reshape((count, heads, head_size))?;
            y.apply(&norm)?.transpose(0, 1)?.contiguous()
        };
        let q = rope.apply(&project(&self.q, heads, self.q_norm.as_ref())?, start)?;
        let k = rope.apply(&project(&self.k, kv_heads, self.k_norm.as_ref())?, start)?;
        self.keys.slice_set(&k, 1, start)?;
        self.values.slice_set(&project(&self.v, kv_heads, None)?, 1, start)?;

        // The query heads that share a key head become rows of one product, so no key is copied.
        let rows = heads / kv_heads * count;
        let q = (q.reshape((kv_heads, rows, head_size))? / (head_size as f64).sqrt())?;
        let mut scores = q.matmul(&self.keys.narrow(1, 0, length)?.t()?)?;
        if let Some(mask) = mask {
            scores = scores.reshape((heads, count, length))?.broadcast_add(mask)?;
        }
        let weights = softmax_last_dim(&scores)?.reshape((kv_heads, rows, length))?;
        let y = weights.matmul(&self.values.narrow(1, 0, length)?)?;
        let y = y.reshape((heads, count, head_size))?.transpose(0, 1)?;
        self.output.forward(&y.reshape((count, heads * head_size))?)
    }
}

struct Layer {
    attention_norm: RmsNorm,
    attention: Attention,
    mlp_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(gguf: &mut Gguf, block: &str, shape: Shape) -> Result<Self> {
        Ok(Self {
            attention_norm: norm(gguf, &format!("{block}.attn_norm"), shape)?,
            attention: Attention::load(gguf, block, shape)?,
            mlp_norm: norm(gguf, &format!("{block}.ffn_norm"), shape)?,
            gate: Linear::load(gguf, &format!("{block}.ffn_gate"))?,
            up: Linear::load(gguf, &format!("{block}.ffn_up"))?,
            down: Linear::load(gguf, &format!("{block}.ffn_down"))?,
        })
    }

    fn forward(&self, x: &Tensor, start: usize, rope: &Rope, mask: Option<&Tensor>) -> Result<Tensor> {
        let x = (x + self.attention.forward(&self.attention_norm.forward(x)?, start, rope, mask)?)?;
        let h = self.mlp_norm.forward(&x)?;
        let h = (self.gate.forward(&h)?.silu()? * self.up.forward(&h)?)?;
        x + self.down.forward(&h)?
    }
}
