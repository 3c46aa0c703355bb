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

/// The architectures whose checkpoints can be converted. The others run from a GGUF file only.
pub const CONVERTIBLE: [&str; 4] = ["llama", "qwen2", "qwen3", "smollm3"];
/// The file that says which shard holds each tensor, where there are several.
pub const INDEX: &str = "model.safetensors.index.json";
/// The files that every checkpoint needs beside its weights.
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

/// Whether `folder` holds all the files of a checkpoint.
pub fn is_complete(folder: &Path) -> bool {
    DESCRIPTIONS.iter().all(|file| folder.join(file).exists())
        && shards(folder).is_ok_and(|shards| shards.iter().all(|file| folder.join(file).exists()))
}

/// The fields of a checkpoint's `config.json` that conversion needs, under transformers' names.
#[derive(Deserialize)]
pub struct CheckpointConfig {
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

impl CheckpointConfig {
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
        // GGUF has no setting for which layers have RoPE, so only SmolLM3's own pattern can be
        // kept.
        let rope_flags = raw["no_rope_layers"].as_array().into_iter().flatten();
        for (has_rope, layer) in rope_flags.zip(1usize..) {
            if (*has_rope == 0) != layer.is_multiple_of(SMOLLM3_UNROTATED_EVERY) {
                let message = "this checkpoint leaves RoPE out of other layers than SmolLM3 does";
                return Err(Error::input(message)
                    .hint("run it in a model server, and give --model its URL"));
            }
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

    /// The number of key heads, which is that of the query heads unless they share some.
    pub fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// The model's sizes, as GGUF's settings.
    pub fn settings(&self) -> Vec<(String, Setting)> {
        let head_size = self
            .head_dim
            .unwrap_or(self.hidden_size / self.num_attention_heads.max(1));
        // Newer versions of transformers keep the base among `rope_parameters`.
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

/// The checkpoint's tokenizer and chat template, as GGUF's settings.
pub fn tokenizer_settings(
    folder: &Path,
    config: &CheckpointConfig,
) -> Result<Vec<(String, Setting)>> {
    let tokenizer: Value = read_json(folder, "tokenizer.json")?;
    let options: Value = read_json(folder, "tokenizer_config.json")?;
    let pre = splitter_name(&tokenizer["pre_tokenizer"]).ok_or_else(|| {
        Error::input("this model's tokenizer is not supported").hint(format!(
            "choose a byte-level BPE model of these kinds: {}",
            SPLITTERS.join(", ")
        ))
    })?;

    let tokens = tokens_by_id(&tokenizer, config)?;
    let texts = tokens
        .iter()
        .map(|token| Setting::String(token.text.clone()));
    let kinds = tokens.iter().map(|token| Setting::I32(token.kind));
    let merges = tokenizer["model"]["merges"]
        .as_array()
        .into_iter()
        .flatten();
    let mut settings = vec![
        ("ggml.model", Setting::String("gpt2".into())),
        ("ggml.pre", Setting::String(pre.into())),
        ("ggml.tokens", Setting::Array(texts.collect())),
        ("ggml.token_type", Setting::Array(kinds.collect())),
        (
            "ggml.merges",
            Setting::Array(merges.map(merge_setting).collect()),
        ),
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
        if let Some(id) = tokens
            .iter()
            .position(|token| Some(token.text.as_str()) == text)
        {
            settings.push((key, Setting::U32(id as u32)));
        }
    }
    let template = std::fs::read_to_string(folder.join("chat_template.jinja")).ok();
    let template = template.or_else(|| options["chat_template"].as_str().map(Into::into));
    if let Some(source) = template {
        settings.push(("chat_template", Setting::String(source)));
    }
    Ok(settings
        .into_iter()
        .map(|(key, value)| (format!("tokenizer.{key}"), value))
        .collect())
}

/// One entry of a vocabulary.
struct VocabularyEntry {
    text: String,
    /// One of the values in [`kind`].
    kind: i32,
}

/// The vocabulary of `tokenizer.json`, with an entry for each of the model's embeddings.
fn tokens_by_id(tokenizer: &Value, config: &CheckpointConfig) -> Result<Vec<VocabularyEntry>> {
    // A model often has more embeddings than tokens, and GGUF wants a name for each.
    let mut tokens: Vec<_> = (0..config.vocab_size)
        .map(|id| VocabularyEntry {
            text: format!("[PAD{id}]"),
            kind: kind::UNUSED,
        })
        .collect();
    for (text, id) in tokenizer["model"]["vocab"]
        .as_object()
        .into_iter()
        .flatten()
    {
        set_token(&mut tokens, id, text, kind::NORMAL)?;
    }
    for added in tokenizer["added_tokens"].as_array().into_iter().flatten() {
        let text = added["content"].as_str().unwrap_or_default();
        // Some checkpoints do not mark all of their control tokens as special.
        let looks_special = text.starts_with("<|") && text.ends_with("|>");
        let kind = if added["special"] == true || looks_special {
            kind::CONTROL
        } else {
            kind::USER_DEFINED
        };
        set_token(&mut tokens, &added["id"], text, kind)?;
    }
    Ok(tokens)
}

fn set_token(tokens: &mut [VocabularyEntry], id: &Value, text: &str, kind: i32) -> Result<()> {
    let Some(entry) = id.as_u64().and_then(|id| tokens.get_mut(id as usize)) else {
        return Err(Error::failure(
            "tokenizer.json has more tokens than the model",
        ));
    };
    *entry = VocabularyEntry {
        text: text.into(),
        kind,
    };
    Ok(())
}

/// A merge as GGUF writes it, `"a b"`. `tokenizer.json` has either that or `["a", "b"]`.
fn merge_setting(merge: &Value) -> Setting {
    if let Some(joined) = merge.as_str() {
        return Setting::String(joined.into());
    }
    let left = merge[0].as_str().unwrap_or_default();
    let right = merge[1].as_str().unwrap_or_default();
    Setting::String(format!("{left} {right}"))
}

/// GGUF's name for a `pre_tokenizer`.
fn splitter_name(described: &Value) -> Option<&'static str> {
    let steps = described["pretokenizers"]
        .as_array()
        .map_or(std::slice::from_ref(described), Vec::as_slice);
    SPLITTERS
        .into_iter()
        .find(|name| splitter(name).is_some_and(|ours| split_alike(&ours, steps)))
}

/// Whether two lists of steps agree in all that bears on how text is split.
fn split_alike(ours: &[Value], theirs: &[Value]) -> bool {
    let keys = [
        "type",
        "pattern",
        "use_regex",
        "individual_digits",
        "add_prefix_space",
    ];
    ours.len() == theirs.len()
        && ours
            .iter()
            .zip(theirs)
            .all(|(our, their)| keys.iter().all(|key| our[key] == their[key]))
}
