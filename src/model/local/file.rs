//! Opens a model's GGUF file, and says why one cannot be used.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use engine::shape::unsupported;
use engine::{Gguf, MOST_HEADER_BYTES, read_header};

use crate::error::{Error, Result};
use crate::model::store::files::parts_of;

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
    let _ = File::open(path)
        .and_then(|file| file.take(MOST_HEADER_BYTES as u64).read_to_end(&mut start));
    let reason = match read_header(&start) {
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

#[cfg(test)]
mod tests {
    use candle_core::quantized::gguf_file::{Value, write};

    #[test]
    fn an_alignment_of_zero_is_refused() {
        for zero in [Value::U8(0), Value::I16(0), Value::U32(0)] {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            write(&mut file, &[("general.alignment", &zero)], &[]).unwrap();
            assert!(
                super::check(file.path())
                    .unwrap_err()
                    .to_string()
                    .contains("its alignment is 0")
            );
        }
    }
}
