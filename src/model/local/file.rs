//! Opens a model's GGUF file, and says why one cannot be used.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use engine::shape::unsupported;
use engine::{Gguf, MOST_HEADER_BYTES, read_header};

use crate::error::{Error, Result};
use crate::model::store::files::parts_of;

/// Opens a GGUF file, with its other parts if it is split.
pub fn open(path: &Path) -> Result<Gguf> {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return Gguf::open(&[path.into()]).map_err(error);
    };
    let mut parts = Vec::new();
    for part_name in parts_of(name) {
        let part = path.with_file_name(&part_name);
        if part != path && !part.exists() {
            return Err(Error::failure(format!("its part {part_name} is missing")));
        }
        parts.push(part);
    }
    Gguf::open(&parts).map_err(error)
}

/// A name for the present content of a model's file, as this release computes with it. It is made
/// of paths, sizes and times, since hashing gigabytes would slow down every start.
pub fn identity(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut stamps = vec![stamp(path)];
    for part in parts_of(&name) {
        stamps.push(stamp(&path.with_file_name(part)));
    }
    crate::file::name_for((env!("CARGO_PKG_VERSION"), stamps))
}

/// A file's real path, its size, and when it was last written.
fn stamp(path: &Path) -> Option<(PathBuf, u64, SystemTime)> {
    let data = path.metadata().ok()?;
    Some((path.canonicalize().ok()?, data.len(), data.modified().ok()?))
}

/// Fails unless `path` is a whole GGUF file of a kind that the engine runs.
pub fn check(path: &Path) -> Result<()> {
    let opened = open(path);
    if let Ok(gguf) = &opened
        && unsupported(|key| gguf.text(key).ok()).is_none()
    {
        return Ok(());
    }
    // A model of the wrong kind is reported as such, even if its file is damaged too.
    check_start(path, &path.to_string_lossy())?;
    opened.map(drop).map_err(|cause| unusable(path, &cause))
}

/// Fails if the start of the file called `name` shows a model that the engine cannot run. Returns
/// whether it holds the whole header.
pub fn check_start(path: &Path, name: &str) -> Result<bool> {
    let mut start = Vec::new();
    // What cannot be read counts as a header that is not whole yet.
    let _ = File::open(path)
        .and_then(|file| file.take(MOST_HEADER_BYTES as u64).read_to_end(&mut start));
    let reason = match read_header(&start) {
        Ok(content) => unsupported(|key| Some(content.metadata.get(key)?.to_string().ok()?)),
        Err(cause) if cause.to_string().contains("unknown dtype") => {
            Some("its quantization is not supported; Q4_K_M and Q8_0 are".into())
        }
        Err(_) => return Ok(false),
    };
    let Some(reason) = reason else {
        return Ok(true);
    };
    let hint = "choose another with --model, \
                or run this one in a server such as llama-server or Ollama";
    Err(Error::failure(format!("cannot use the model {name}: {reason}")).hint(hint))
}

/// The error for a model's file that cannot be loaded.
pub fn unusable(path: &Path, cause: &Error) -> Error {
    let hint = cause.hint.as_deref().unwrap_or(
        "if the file is damaged, delete it and download it again; \
         otherwise choose a smaller or another one with --model",
    );
    Error::failure(format!("cannot use the model {}: {cause}", path.display())).hint(hint)
}

/// Candle's message, without the backtrace that it may carry.
pub fn error(cause: candle_core::Error) -> Error {
    let message = cause.to_string();
    if message.contains("CUDA_ERROR_OUT_OF_MEMORY") {
        return Error::failure("the graphics card's memory is full").hint(
            "close other programs that use the card, choose a smaller model with --model, \
             or set git's agent.context lower or agent.device to cpu",
        );
    }
    Error::failure(message.lines().next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::gguf_file::{Value, write};

    #[test]
    fn a_full_graphics_card_is_not_blamed_on_the_file() {
        let cause = candle_core::Error::msg("DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"\")");
        let error = super::unusable("m.gguf".as_ref(), &super::error(cause));
        assert!(error.message.ends_with("card's memory is full"), "{error}");
        assert!(!error.hint.unwrap().contains("damaged"));
    }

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
