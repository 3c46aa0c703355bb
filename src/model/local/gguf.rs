//! Maps a GGUF file, or the parts of a split one, and reads its settings and tensors.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, bail};
use memmap2::{Mmap, UncheckedAdvice};

use super::shape::unsupported;
use crate::error::{self as ours, Error};
use crate::model::store::files::parts_of;

/// The largest vocabularies take a quarter of this.
const MOST_HEADER_BYTES: u64 = 64 << 20;

/// The first part has the settings.
pub struct Gguf(Vec<Part>);

struct Part {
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

/// Fails unless `path` is a whole GGUF file of a kind that the engine runs.
pub fn check(path: &Path) -> ours::Result<()> {
    match Gguf::open(path) {
        Ok(gguf) if unsupported(|key| gguf.text(key).ok()).is_none() => Ok(()),
        opened => check_start(path, &path.to_string_lossy())
            .and(opened.map(drop).map_err(|cause| unusable(path, &cause))),
    }
}

/// Fails if the start of the file called `name` shows a model that the engine cannot run. Returns
/// whether it holds the whole header.
pub fn check_start(path: &Path, name: &str) -> ours::Result<bool> {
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
        .hint("delete the file and download it again, or choose another with --model")
}

/// Candle's message, without the backtrace that it may carry.
pub fn error(cause: candle_core::Error) -> Error {
    Error::failure(cause.to_string().lines().next().unwrap_or_default())
}

impl Part {
    fn open(path: &Path) -> ours::Result<Self> {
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
}

impl Gguf {
    pub fn open(path: &Path) -> ours::Result<Self> {
        let part = |name: &String| match path.with_file_name(name) {
            part if part == path || part.exists() => Part::open(&part),
            _ => Err(Error::failure(format!("its part {name} is missing"))),
        };
        match path.file_name().and_then(|name| name.to_str()) {
            Some(name) => parts_of(name).iter().map(part).collect::<ours::Result<_>>().map(Self),
            None => Part::open(path).map(|only| Self(vec![only])),
        }
    }

    pub fn value(&self, key: &str) -> Result<&Value> {
        let missing = || candle_core::Error::Msg(format!("it lacks the setting {key}"));
        self.0[0].content.metadata.get(key).ok_or_else(missing)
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
        self.0.iter().any(|part| part.content.tensor_infos.contains_key(name))
    }

    pub fn stored(&self, name: &str) -> Result<Stored<'_>> {
        let found = self.0.iter().find_map(|part| Some((part, part.content.tensor_infos.get(name)?)));
        let Some((part, info)) = found else { bail!("it lacks the tensor {name}") };
        let (format, start) = (info.ggml_dtype, (part.content.tensor_data_offset + info.offset) as usize);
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
        let bytes = &part.map[start..][..rows * columns / format.block_size() * format.type_size()];
        Ok(Stored { format, bytes, rows, columns })
    }

    /// Lets go of the pages that have been read, so that no weight is in this process twice.
    pub fn release(&self) {
        for part in &self.0 {
            #[expect(unsafe_code)]
            // SAFETY: the mapping is read-only and backed by its file, so a page that is touched again
            // comes back with the same bytes.
            let _ = unsafe { part.map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// Frees the settings, which hold the whole vocabulary.
    pub fn forget_settings(&mut self) {
        self.0[0].content.metadata.clear();
    }

    pub fn tensor_count(&self) -> usize {
        self.0.iter().map(|part| part.content.tensor_infos.len()).sum()
    }
}
