//! Quantizes a safetensors checkpoint into a GGUF file that llama.cpp also opens.

use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use candle_core::quantized::gguf_file::{self, Value as Setting};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use engine::shape::is_interleaved;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::checkpoint::{self, CheckpointConfig};
use crate::error::{Context, Error, Result};
use crate::event::{Events, Unit};
use crate::model::Sources;

/// Returns the checkpoint's GGUF, and makes it if its files are new or have changed.
pub fn once(name: &str, folder: &Path, sources: &Sources, events: &Events) -> Result<PathBuf> {
    let stem = name.rsplit('/').next().unwrap_or(name);
    let path = sources
        .quantized
        .join(format!("{stem}-{}.gguf", fingerprint(folder)?));
    if path.exists() {
        return Ok(path);
    }
    events.step(format!("Quantizing {name} (once)"));
    let writing = format!("write {}", path.display());
    std::fs::create_dir_all(&sources.quantized).context(&writing)?;
    let lock = std::fs::File::create(path.with_extension("lock")).context(&writing)?;
    lock.lock().context(&writing)?;
    // Another process may have made it while this one waited for the lock.
    if !path.exists() {
        // A file with the final name is trusted, so an interrupted conversion must not leave one.
        let partial = path.with_extension("incomplete");
        convert(folder, &partial, events)?;
        std::fs::rename(&partial, &path).context(&writing)?;
    }
    Ok(path)
}

/// A short name for the present state of a checkpoint's files. It is made of their paths, sizes and
/// times, since hashing gigabytes would slow down every start.
fn fingerprint(folder: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    let shards = checkpoint::shards(folder)?;
    for file in shards
        .iter()
        .map(String::as_str)
        .chain(checkpoint::DESCRIPTIONS)
    {
        let path = folder.join(file);
        let data = path
            .metadata()
            .context(format!("read {}", path.display()))?;
        let real = path.canonicalize().unwrap_or(path);
        hasher.update(format!(
            "{real:?} {} {} {}\n",
            data.len(),
            data.mtime(),
            data.mtime_nsec()
        ));
    }
    Ok(format!("{:.12x}", hasher.finalize()))
}

/// Writes the checkpoint in `folder` to `output` as a quantized GGUF file.
pub fn convert(folder: &Path, output: &Path, events: &Events) -> Result<()> {
    let config = CheckpointConfig::read(folder)?;
    let mut settings = config.settings();
    settings.extend(checkpoint::tokenizer_settings(folder, &config)?);
    settings.push(("general.quantization_version".into(), Setting::U32(2)));

    let weights = map_weights(folder)?;
    let mut names: Vec<_> = weights
        .tensors()
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    // RoPE's frequencies follow from the settings, and a tied output is a copy of the embeddings.
    names.retain(|name| !name.ends_with("inv_freq"));
    names.retain(|name| name != "lm_head.weight" || !config.tie_word_embeddings);
    names.sort();

    let finished = AtomicU64::new(0);
    let tensors = names
        .par_iter()
        .map(|name| {
            crate::interrupt::check()?;
            let tensor = quantize_tensor(&weights, name, &config)?;
            let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
            events.progress(done, names.len() as u64, Unit::Tensors);
            Ok(tensor)
        })
        .collect::<Result<Vec<_>>>()?;
    write_gguf(output, &settings, &tensors).context(format!("write {}", output.display()))
}

/// Maps all of a checkpoint's shards into memory.
fn map_weights(folder: &Path) -> Result<MmapedSafetensors> {
    let shards: Vec<_> = checkpoint::shards(folder)?
        .iter()
        .map(|file| folder.join(file))
        .collect();
    #[expect(unsafe_code)]
    // SAFETY: mapping is sound while no one shortens or rewrites the files. Hub clients replace
    // model files by renaming, and never write in place.
    let mapped = unsafe { MmapedSafetensors::multi(&shards) };
    mapped.map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        Error::failure(format!(
            "the weights in {} are truncated or damaged: {cause}",
            folder.display()
        ))
        .hint("delete the safetensors files and download them again")
    })
}

/// Quantizes the checkpoint's tensor `name`, and returns it with its name in GGUF.
fn quantize_tensor(
    weights: &MmapedSafetensors,
    name: &str,
    config: &CheckpointConfig,
) -> Result<(String, QTensor)> {
    let Some(renamed) = rename(name) else {
        return Err(Error::failure(format!("the tensor {name} is unknown")));
    };
    let doing = format!("quantize {name}");
    let tensor = weights.load(name, &Device::Cpu).context(&doing)?;
    let tensor = prepare(tensor, &renamed, config).context(&doing)?;
    let format = precision(&renamed, &tensor, config);
    Ok((renamed, QTensor::quantize(&tensor, format).context(&doing)?))
}

fn write_gguf(
    output: &Path,
    settings: &[(String, Setting)],
    tensors: &[(String, QTensor)],
) -> candle_core::Result<()> {
    let settings: Vec<_> = settings
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .collect();
    let tensors: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    let mut writer = BufWriter::new(std::fs::File::create(output)?);
    gguf_file::write(&mut writer, &settings, &tensors)?;
    writer.flush()?;
    // The file is trusted once it has its final name, so it must be on the disk before that.
    Ok(writer.get_ref().sync_all()?)
}

/// GGUF's name for a transformers tensor.
fn rename(name: &str) -> Option<String> {
    let (module, suffix) = name
        .strip_prefix("model.")
        .unwrap_or(name)
        .rsplit_once('.')?;
    let (block, module) = match module
        .strip_prefix("layers.")
        .and_then(|rest| rest.split_once('.'))
    {
        Some((index, module)) => (format!("blk.{index}."), module),
        None => (String::new(), module),
    };
    let module = match module {
        "embed_tokens" => "token_embd",
        "norm" => "output_norm",
        "lm_head" => "output",
        "input_layernorm" => "attn_norm",
        "self_attn.q_proj" => "attn_q",
        "self_attn.k_proj" => "attn_k",
        "self_attn.v_proj" => "attn_v",
        "self_attn.o_proj" => "attn_output",
        "self_attn.q_norm" => "attn_q_norm",
        "self_attn.k_norm" => "attn_k_norm",
        "post_attention_layernorm" => "ffn_norm",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    Some(format!("{block}{module}.{suffix}"))
}

/// Widens a tensor to f32. Where a GGUF rotates neighbouring values, it also interleaves the two
/// halves of each q and k head, which transformers rotates against each other.
fn prepare(tensor: Tensor, name: &str, config: &CheckpointConfig) -> candle_core::Result<Tensor> {
    let tensor = tensor.to_dtype(DType::F32)?;
    if !is_interleaved(&config.model_type) {
        return Ok(tensor);
    }
    let heads = match name.split('.').nth(2) {
        Some("attn_q") => config.num_attention_heads.max(1) as usize,
        Some("attn_k") => config.kv_heads().max(1) as usize,
        _ => return Ok(tensor),
    };
    let pairs = tensor.dim(0)? / heads / 2;
    tensor
        .reshape((heads, 2, pairs, ()))?
        .transpose(1, 2)?
        .reshape(tensor.shape())
}

/// A mix like Q4_K_M: six bits for the output, and for values and down projections in half of the
/// layers; four for the rest. Rows that K-quants cannot divide get eight.
fn precision(name: &str, tensor: &Tensor, config: &CheckpointConfig) -> GgmlDType {
    let layers = config.num_hidden_layers;
    let parts: Vec<_> = name.split('.').collect();
    let sensitive = match parts[..] {
        ["output", _] => true,
        ["token_embd", _] => config.tie_word_embeddings,
        // These are the first eighth of the layers, the last eighth, and every third between.
        ["blk", index, "attn_v" | "ffn_down", _] => index
            .parse::<u32>()
            .is_ok_and(|i| i < layers / 8 || i >= layers * 7 / 8 || (i - layers / 8) % 3 == 2),
        _ => false,
    };
    match *tensor.dims() {
        [_, width] if width % 256 == 0 && sensitive => GgmlDType::Q6K,
        [_, width] if width % 256 == 0 => GgmlDType::Q4K,
        [_, width] if width % 32 == 0 => GgmlDType::Q8_0,
        _ => GgmlDType::F32,
    }
}
