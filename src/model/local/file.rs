//! Opens a model's GGUF file, and says why one cannot be used.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use engine::Gguf;
use engine::shape::unsupported;

use crate::error::{Error, Result};
use crate::model::store::files::parts_of;

/// The largest vocabularies take a quarter of this.
const MOST_HEADER_BYTES: u64 = 64 << 20;

/// With its other parts, if it is split.
pub fn open(path: &Path) -> Result<Gguf> {
    let part = |name: &String| match path.with_file_name(name) {
        part if part == path || part.exists() => Ok(part),
        _ => Err(Error::failure(format!("its part {name} is missing"))),
    };
    let parts = match path.file_name().and_then(|name| name.to_str()) {
        Some(name) => parts_of(name).iter().map(part).collect::<Result<_>>()?,
        None => vec![path.into()],
    };
    Gguf::open(&parts).map_err(error)
}

/// Fails unless `path` is a whole GGUF file of a kind that the engine runs.
pub fn check(path: &Path) -> Result<()> {
    match open(path) {
        Ok(gguf) if unsupported(|key| gguf.text(key).ok()).is_none() => Ok(()),
        opened => check_start(path, &path.to_string_lossy())
            .and(opened.map(drop).map_err(|cause| unusable(path, &cause))),
    }
}

/// Fails if the start of the file called `name` shows a model that the engine cannot run. Returns
/// whether it holds the whole header.
pub fn check_start(path: &Path, name: &str) -> Result<bool> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MOST_HEADER_BYTES).read_to_end(&mut start));
    let reason = match Content::read(&mut Cursor::new(start)) {
        Ok(content) => unsupported(|key| Some(content.metadata.get(key)?.to_string().ok()?)),
        Err(cause) if cause.to_string().contains("unknown dtype") => {
            Some("its quantization is not supported; Q4_K_M and Q8_0 are".into())
        }
        Err(_) => return Ok(false),
    };
    let refusal = |reason| {
        Error::failure(format!("cannot use the model {name}: {reason}"))
            .hint("choose another with --model, or run this one in a server such as llama-server or Ollama")
    };
    reason.map_or(Ok(true), |reason| Err(refusal(reason)))
}

pub fn unusable(path: &Path, cause: &Error) -> Error {
    Error::failure(format!("cannot use the model {}: {cause}", path.display()))
        .hint("if the file is damaged, delete it and download it again; otherwise choose a smaller or another one with --model")
}

/// Candle's message, without the backtrace that it may carry.
pub fn error(cause: candle_core::Error) -> Error {
    Error::failure(cause.to_string().lines().next().unwrap_or_default())
}
