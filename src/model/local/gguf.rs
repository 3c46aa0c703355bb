//! Maps a GGUF file, and reads its settings and tensors.

use std::fs::File;
use std::io::Cursor;
use std::path::Path;

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, bail};
use memmap2::{Mmap, UncheckedAdvice};

use crate::error::{self as ours, Error};

pub struct Gguf {
    content: Content,
    map: Mmap,
}

/// A tensor as the file holds it. A vector has one row.
pub struct Stored<'a> {
    pub format: GgmlDType,
    pub bytes: &'a [u8],
    pub rows: usize,
    pub columns: usize,
}

impl Stored<'_> {
    pub fn tensor(&self, device: &Device) -> Result<QTensor> {
        qtensor_from_ggml(self.format, self.bytes, vec![self.rows, self.columns], device)
    }

    pub fn values(&self) -> Result<Vec<f32>> {
        self.tensor(&Device::Cpu)?.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1()
    }

    pub fn rows_at(&self, rows: &[u32]) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(rows.len() * self.columns);
        for &row in rows {
            let Some(bytes) = self.bytes.chunks(self.bytes.len() / self.rows).nth(row as usize) else {
                bail!("token {row} has no embedding");
            };
            values.extend(Stored { bytes, rows: 1, ..*self }.values()?);
        }
        Ok(values)
    }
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
        #[expect(unsafe_code)]
        // SAFETY: mapping is sound while no one shortens or rewrites the file. Hub clients, and our
        // own quantizer, replace a model by renaming and never write in place.
        let map = unsafe { Mmap::map(&file) }.map_err(io)?;
        let size = map.len() as u64;
        let content = Content::read(&mut Cursor::new(&map[..])).map_err(|cause| {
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
            _ => Ok(Self { content, map }),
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

    pub fn stored(&self, name: &str) -> Result<Stored<'_>> {
        let Some(info) = self.content.tensor_infos.get(name) else { bail!("it lacks the tensor {name}") };
        let (format, start) = (info.ggml_dtype, (self.content.tensor_data_offset + info.offset) as usize);
        let (rows, columns) = match *info.shape.dims() {
            [columns] => (1, columns),
            [rows, columns] => (rows, columns),
            _ => (0, 0),
        };
        if rows == 0
            || columns == 0
            || !columns.is_multiple_of(format.block_size())
            || !start.is_multiple_of(4)
        {
            bail!("the tensor {name} is malformed");
        }
        let bytes = &self.map[start..][..rows * columns / format.block_size() * format.type_size()];
        Ok(Stored { format, bytes, rows, columns })
    }

    /// Lets go of the pages that have been read, so that no weight is in this process twice.
    pub fn release(&self) {
        #[expect(unsafe_code)]
        // SAFETY: the mapping is read-only and backed by its file, so a page that is touched again
        // comes back with the same bytes.
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    /// Frees the settings, which hold the whole vocabulary.
    pub fn forget_settings(&mut self) {
        self.content.metadata.clear();
    }

    pub fn tensor_count(&self) -> usize {
        self.content.tensor_infos.len()
    }
}
