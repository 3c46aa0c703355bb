//! Maps a GGUF file, or the parts of a split one, and reads its settings and tensors.

use std::fs::File;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, bail};
use memmap2::{Mmap, UncheckedAdvice};

/// The largest vocabularies take a quarter of this.
pub const MOST_HEADER_BYTES: usize = 64 << 20;

/// The first part has the settings.
pub struct Gguf(Vec<Part>);

struct Part {
    content: Content,
    map: Mmap,
}

/// A tensor as the file holds it. A vector has one row, and experts lie one below the other.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub format: GgmlDType,
    pub bytes: &'a [u8],
    pub rows: usize,
    pub columns: usize,
}

impl Stored<'_> {
    pub fn tensor(&self, device: &Device) -> Result<QTensor> {
        qtensor_from_ggml(
            self.format,
            self.bytes,
            vec![self.rows, self.columns],
            device,
        )
    }

    pub fn values(&self) -> Result<Vec<f32>> {
        self.tensor(&Device::Cpu)?
            .dequantize(&Device::Cpu)?
            .flatten_all()?
            .to_vec1()
    }

    /// Cuts it into `count` of equal height.
    pub fn parts(self, count: usize) -> impl Iterator<Item = Self> {
        self.bytes
            .chunks(self.bytes.len() / count)
            .map(move |bytes| Self {
                bytes,
                rows: self.rows / count,
                ..self
            })
    }

    pub fn rows_at(&self, rows: &[u32]) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(rows.len() * self.columns);
        for &row in rows {
            let Some(bytes) = self
                .bytes
                .chunks(self.bytes.len() / self.rows)
                .nth(row as usize)
            else {
                bail!("token {row} has no embedding");
            };
            values.extend(
                Stored {
                    bytes,
                    rows: 1,
                    ..*self
                }
                .values()?,
            );
        }
        Ok(values)
    }
}

/// `start` is the file, or enough of it.
pub fn read_header(start: &[u8]) -> Result<Content> {
    // Candle divides by this setting. Its key is followed by a type, which gives the number's width.
    const KEY: &[u8] = b"general.alignment";
    let header = &start[..start.len().min(MOST_HEADER_BYTES)];
    let is_zero = |at: usize| {
        matches!(
            header[at + KEY.len()..],
            [0 | 1, 0, 0, 0, 0, ..] | [2 | 3, 0, 0, 0, 0, 0, ..] | [4 | 5, 0, 0, 0, 0, 0, 0, 0, ..]
        )
    };
    if memchr::memmem::find_iter(header, KEY).any(is_zero) {
        bail!("its alignment is 0");
    }
    Content::read(&mut Cursor::new(header))
}

impl Part {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        #[expect(unsafe_code)]
        // SAFETY: mapping is sound while no one shortens or rewrites the file. Hub clients, and our
        // own quantizer, replace a model by renaming and never write in place.
        let map = unsafe { Mmap::map(&file) }?;
        let size = map.len() as u64;
        let content = match read_header(&map) {
            Ok(content) => content,
            Err(cause) => {
                bail!(
                    "it is truncated or not a GGUF file ({})",
                    cause.to_string().lines().next().unwrap_or_default()
                )
            }
        };
        let ends = content.tensor_infos.values().map(|info| {
            let dims = info.shape.dims().iter();
            let count = dims.fold(1u64, |count, &dim| count.saturating_mul(dim as u64));
            (count / info.ggml_dtype.block_size() as u64)
                .saturating_mul(info.ggml_dtype.type_size() as u64)
                .saturating_add(info.offset)
                .saturating_add(content.tensor_data_offset)
        });
        match ends.max() {
            Some(needed) if needed > size => bail!("it is truncated: {size} of {needed} bytes"),
            _ => Ok(Self { content, map }),
        }
    }
}

impl Gguf {
    pub fn open(parts: &[PathBuf]) -> Result<Self> {
        parts
            .iter()
            .map(|part| Part::open(part))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn tensor_count(&self) -> usize {
        self.0
            .iter()
            .map(|part| part.content.tensor_infos.len())
            .sum()
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|part| part.map.len() as u64).sum()
    }

    pub fn value(&self, key: &str) -> Result<&Value> {
        let missing = || candle_core::Error::Msg(format!("it lacks the setting {key}"));
        self.0[0].content.metadata.get(key).ok_or_else(missing)
    }

    pub fn text(&self, key: &str) -> Result<&str> {
        Ok(self.value(key)?.to_string()?)
    }

    pub fn texts(&self, key: &str) -> Result<Vec<&str>> {
        self.value(key)?
            .to_vec()?
            .iter()
            .map(|value| Ok(value.to_string()?.as_str()))
            .collect()
    }

    pub fn number(&self, key: &str) -> Result<usize> {
        Ok(self.value(key)?.to_u64()? as usize)
    }

    pub(crate) fn has_tensor(&self, name: &str) -> bool {
        self.0
            .iter()
            .any(|part| part.content.tensor_infos.contains_key(name))
    }

    pub(crate) fn stored(&self, name: &str) -> Result<Stored<'_>> {
        let found = self
            .0
            .iter()
            .find_map(|part| Some((part, part.content.tensor_infos.get(name)?)));
        let Some((part, info)) = found else {
            bail!("it lacks the tensor {name}")
        };
        let (format, start) = (
            info.ggml_dtype,
            (part.content.tensor_data_offset + info.offset) as usize,
        );
        let (rows, columns) = match *info.shape.dims() {
            [columns] => (1, columns),
            [rows, columns] => (rows, columns),
            [experts, rows, columns] => (experts.saturating_mul(rows), columns),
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
        Ok(Stored {
            format,
            bytes,
            rows,
            columns,
        })
    }

    /// Lets go of the pages that have been read, so that no weight is in this process twice.
    pub(crate) fn release(&self) {
        for part in &self.0 {
            #[expect(unsafe_code)]
            // SAFETY: the mapping is read-only and backed by its file, so a page that is touched again
            // comes back with the same bytes.
            let _ = unsafe { part.map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// Frees the settings, which hold the whole vocabulary.
    pub(crate) fn forget_settings(&mut self) {
        self.0[0].content.metadata.clear();
    }
}
