//! Reads a transformers checkpoint's JSON files, and says the same in GGUF's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use candle_core::quantized::gguf_file::Value as Setting;
use engine::shape::SMOLLM3_UNROTATED_EVERY;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Context, Error, Result};
use crate::model::local::vocabulary::{SPLITTERS, kind, splitter};

/// The others run from a GGUF file only.
pub const CONVERTIBLE: [&str; 4] = ["llama", "qwen2", "qwen3", "smollm3"];
pub const INDEX: &str = "model.safetensors.index.json";
pub const DESCRIPTIONS: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];

fn read_json<T: DeserializeOwned>(folder: &Path, file: &str) -> Result<T> {
    let path = folder.join(file);
    let bytes = std::fs::read(&path).context(format!("read {}", path.display()))?;
    serde_json::from_slice(&bytes).context(format!("read {}", path.display()))
}

/// The names of the files that hold the weights.
pub fn shards(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    if !folder.join(INDEX).exists() {
        return Ok(["model.safetensors".into()].into());
    }
    Ok(read_json::<Index>(folder, INDEX)?
        .weight_map
        .into_values()
        .collect())
}

pub fn is_complete(folder: &Path) -> bool {
    DESCRIPTIONS.iter().all(|file| folder.join(file).exists())
        && shards(folder).is_ok_and(|shards| shards.iter().all(|file| folder.join(file).exists()))
}

#[derive(Deserialize)]
pub struct Config {
    pub model_type: String,
    pub num_hidden_layers: u32,
    pub num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    hidden_size: u32,
    intermediate_size: u32,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(default)]
    rope_scaling: Value,
    #[serde(default)]
    rope_parameters: Value,
    vocab_size: u32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

impl Config {
    /// Fails for a model that the decoder cannot run, before its weights are fetched.
    pub fn read(folder: &Path) -> Result<Self> {
        let raw: Value = read_json(folder, "config.json")?;
        let family = raw["model_type"].as_str().unwrap_or("unknown");
        if !CONVERTIBLE.contains(&family) {
            return Err(
                Error::input(format!("this model's architecture is {family}")).hint(format!(
                    "give --model a GGUF file of it, or a checkpoint of one of these: {}",
                    CONVERTIBLE.join(", ")
                )),
            );
        }
        let mut layers = raw["no_rope_layers"]
            .as_array()
            .into_iter()
            .flatten()
            .zip(1usize..);
        if layers.any(|(rotates, layer)| {
            (*rotates == 0) != layer.is_multiple_of(SMOLLM3_UNROTATED_EVERY)
        }) {
            return Err(Error::input(
                "this checkpoint leaves RoPE out of other layers than SmolLM3 does",
            )
            .hint("run it in a model server, and give --model its URL"));
        }
        let config = Self::deserialize(raw).context("read config.json")?;
        let scaled = config.rope_parameters["rope_type"]
            .as_str()
            .is_some_and(|kind| kind != "default");
        if scaled || !config.rope_scaling.is_null() {
            return Err(Error::input(
                "this checkpoint uses RoPE scaling, which cannot be converted",
            )
            .hint("give --model a GGUF file of it"));
        }
        Ok(config)
    }

    pub fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn settings(&self) -> Vec<(String, Setting)> {
        let head_size = self
            .head_dim
            .unwrap_or(self.hidden_size / self.num_attention_heads.max(1));
        let nested = self.rope_parameters["rope_theta"]
            .as_f64()
            .map(|base| base as f32);
        let settings = [
            ("block_count", Setting::U32(self.num_hidden_layers)),
            ("context_length", Setting::U32(self.max_position_embeddings)),
            ("embedding_length", Setting::U32(self.hidden_size)),
            ("feed_forward_length", Setting::U32(self.intermediate_size)),
            (
                "attention.head_count",
                Setting::U32(self.num_attention_heads),
            ),
            ("attention.head_count_kv", Setting::U32(self.kv_heads())),
            ("attention.key_length", Setting::U32(head_size)),
            ("attention.value_length", Setting::U32(head_size)),
            (
                "attention.layer_norm_rms_epsilon",
                Setting::F32(self.rms_norm_eps),
            ),
            ("rope.dimension_count", Setting::U32(head_size)),
            (
                "rope.freq_base",
                Setting::F32(self.rope_theta.or(nested).unwrap_or(10_000.0)),
            ),
        ];
        let mut all = vec![(
            "general.architecture".into(),
            Setting::String(self.model_type.clone()),
        )];
        all.extend(settings.map(|(key, value)| (format!("{}.{key}", self.model_type), value)));
        all
    }
}

pub fn tokenizer_settings(folder: &Path, config: &Config) -> Result<Vec<(String, Setting)>> {
    let tokenizer: Value = read_json(folder, "tokenizer.json")?;
    let options: Value = read_json(folder, "tokenizer_config.json")?;
    let pre = splitter_name(&tokenizer["pre_tokenizer"]).ok_or_else(|| {
        Error::input("this model's tokenizer is not supported").hint(format!(
            "choose a byte-level BPE model of these kinds: {}",
            SPLITTERS.join(", ")
        ))
    })?;

    let mut tokens: Vec<_> = (0..config.vocab_size)
        .map(|id| (format!("[PAD{id}]"), kind::UNUSED))
        .collect();
    let learned = tokenizer["model"]["vocab"]
        .as_object()
        .into_iter()
        .flatten();
    let learned = learned.map(|(text, id)| (id, text.as_str(), kind::NORMAL));
    let added = tokenizer["added_tokens"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|token| {
            let text = token["content"].as_str().unwrap_or_default();
            let control =
                token["special"] == true || text.starts_with("<|") && text.ends_with("|>");
            (
                &token["id"],
                text,
                if control {
                    kind::CONTROL
                } else {
                    kind::USER_DEFINED
                },
            )
        });
    for (id, text, kind) in learned.chain(added) {
        let slot = id.as_u64().and_then(|id| tokens.get_mut(id as usize));
        *slot.ok_or_else(|| Error::failure("tokenizer.json has more tokens than the model"))? =
            (text.into(), kind);
    }
    let merges = tokenizer["model"]["merges"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|merge| {
            let part = |index: usize| merge[index].as_str().unwrap_or_default();
            Setting::String(
                merge
                    .as_str()
                    .map_or_else(|| format!("{} {}", part(0), part(1)), Into::into),
            )
        });

    let mut settings = vec![
        ("ggml.model", Setting::String("gpt2".into())),
        ("ggml.pre", Setting::String(pre.into())),
        (
            "ggml.tokens",
            Setting::Array(
                tokens
                    .iter()
                    .map(|t| Setting::String(t.0.clone()))
                    .collect(),
            ),
        ),
        (
            "ggml.token_type",
            Setting::Array(tokens.iter().map(|t| Setting::I32(t.1)).collect()),
        ),
        ("ggml.merges", Setting::Array(merges.collect())),
        (
            "ggml.add_bos_token",
            Setting::Bool(options["add_bos_token"] == true),
        ),
    ];
    for (name, key) in [
        ("bos_token", "ggml.bos_token_id"),
        ("eos_token", "ggml.eos_token_id"),
    ] {
        let text = options[name].as_str().or(options[name]["content"].as_str());
        let id = tokens
            .iter()
            .position(|token| Some(token.0.as_str()) == text);
        settings.extend(id.map(|id| (key, Setting::U32(id as u32))));
    }
    let template = std::fs::read_to_string(folder.join("chat_template.jinja")).ok();
    let template = template.or_else(|| options["chat_template"].as_str().map(Into::into));
    settings.extend(template.map(|source| ("chat_template", Setting::String(source))));
    Ok(settings
        .into_iter()
        .map(|(key, value)| (format!("tokenizer.{key}"), value))
        .collect())
}

/// GGUF's name for a `pre_tokenizer`.
fn splitter_name(described: &Value) -> Option<&'static str> {
    let steps = described["pretokenizers"]
        .as_array()
        .map_or(std::slice::from_ref(described), Vec::as_slice);
    let keys = [
        "type",
        "pattern",
        "use_regex",
        "individual_digits",
        "add_prefix_space",
    ];
    let same = |(ours, theirs): (&Value, &Value)| keys.iter().all(|key| ours[key] == theirs[key]);
    SPLITTERS.into_iter().find(|name| {
        splitter(name)
            .is_some_and(|ours| ours.len() == steps.len() && ours.iter().zip(steps).all(same))
    })
}
