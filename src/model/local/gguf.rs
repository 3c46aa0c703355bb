//! Reads a GGUF file's settings and tensors.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::{Device, Result};

use crate::error::{self as ours, Error};

pub struct Gguf {
    content: Content,
    reader: BufReader<File>,
}

/// Fails unless `path` is a whole GGUF file.
pub fn check(path: &Path) -> ours::Result<()> {
    Gguf::open(path).map(drop).map_err(|cause| unusable(path, &cause))
}

pub fn unusable(path: &Path, cause: &Error) -> Error {
    Error::failure(format!("cannot use the model {}: {cause}", path.display()))
        .hint("delete the file and download it again, or choose another with --model")
}

/// Candle's message, without the backtrace that it may carry.
pub fn error(cause: candle_core::Error) -> Error {
    Error::failure(cause.to_string().lines().next().unwrap_or_default())
}

impl Gguf {
    pub fn open(path: &Path) -> ours::Result<Self> {
        let io = |cause: std::io::Error| Error::failure(cause.to_string());
        let file = File::open(path).map_err(io)?;
        let size = file.metadata().map_err(io)?.len();
        let mut reader = BufReader::new(file);
        let content = Content::read(&mut reader).map_err(|cause| {
            Error::failure(format!("it is truncated or not a GGUF file ({})", error(cause)))
        })?;
        let ends = content.tensor_infos.values().map(|info| {
            let dims = info.shape.dims().iter();
            let count = dims.fold(1u64, |count, &dim| count.saturating_mul(dim as u64));
            (count / info.ggml_dtype.block_size() as u64)
                .saturating_mul(info.ggml_dtype.type_size() as u64)
                .saturating_add(info.offset)
                .saturating_add(content.tensor_data_offset)
        });
        match ends.max() {
            Some(needed) if needed > size => {
                Err(Error::failure(format!("it is truncated: {size} of {needed} bytes")))
            }
            _ => Ok(Self { content, reader }),
        }
    }

    pub fn value(&self, key: &str) -> Result<&Value> {
        let missing = || candle_core::Error::Msg(format!("it lacks the setting {key}"));
        self.content.metadata.get(key).ok_or_else(missing)
    }

    pub fn text(&self, key: &str) -> Result<&str> {
        Ok(self.value(key)?.to_string()?)
    }

    pub fn texts(&self, key: &str) -> Result<Vec<&str>> {
        self.value(key)?.to_vec()?.iter().map(|value| Ok(value.to_string()?.as_str())).collect()
    }

    pub fn number(&self, key: &str) -> Result<usize> {
        Ok(self.value(key)?.to_u64()? as usize)
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    pub fn tensor(&mut self, name: &str) -> Result<QTensor> {
        self.content.tensor(&mut self.reader, name, &Device::Cpu)
    }

    pub fn tensor_count(&self) -> usize {
        self.content.tensor_infos.len()
    }
}
