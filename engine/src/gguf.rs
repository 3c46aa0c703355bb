//! Maps a GGUF file, or the parts of a split one, and reads its settings and tensors.

use std::fs::File;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, bail};
use memmap2::{Mmap, UncheckedAdvice};

/// The limit on the size of a file's header. The largest vocabularies take a quarter of this.
pub const MOST_HEADER_BYTES: usize = 64 << 20;

/// A model's GGUF file, mapped into memory.
pub struct Gguf {
    /// Its files: several if it is split, and then the first has the settings.
    parts: Vec<GgufPart>,
}

/// One file, and what its header says.
struct GgufPart {
    content: Content,
    map: Mmap,
}

/// A tensor as the file holds it. A vector has one row, and experts lie one below the other.
#[derive(Clone, Copy)]
pub struct StoredTensor<'a> {
    pub format: GgmlDType,
    pub bytes: &'a [u8],
    pub rows: usize,
    pub columns: usize,
}

impl StoredTensor<'_> {
    /// A copy of it on `device`, still quantized.
    pub fn tensor(&self, device: &Device) -> Result<QTensor> {
        qtensor_from_ggml(
            self.format,
            self.bytes,
            vec![self.rows, self.columns],
            device,
        )
    }

    /// All of its values as f32, one row after another.
    pub fn values(&self) -> Result<Vec<f32>> {
        self.tensor(&Device::Cpu)?
            .dequantize(&Device::Cpu)?
            .flatten_all()?
            .to_vec1()
    }

    /// Cuts it into `count` tensors of equal height.
    pub fn parts(self, count: usize) -> impl Iterator<Item = Self> {
        self.bytes
            .chunks(self.bytes.len() / count)
            .map(move |bytes| Self {
                bytes,
                rows: self.rows / count,
                ..self
            })
    }

    /// The values of these rows as f32, which is how tokens' embeddings are looked up.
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
            let one_row = StoredTensor {
                bytes,
                rows: 1,
                ..*self
            };
            values.extend(one_row.values()?);
        }
        Ok(values)
    }
}

/// Parses a header from `start`, which is the file or enough of it.
pub fn read_header(start: &[u8]) -> Result<Content> {
    const KEY: &[u8] = b"general.alignment";
    let header = &start[..start.len().min(MOST_HEADER_BYTES)];
    // Candle divides by this setting while it parses, and would panic.
    if memchr::memmem::find_iter(header, KEY).any(|at| is_zero(&header[at + KEY.len()..])) {
        bail!("its alignment is 0");
    }
    Content::read(&mut Cursor::new(header))
}

/// Whether `bytes` start with a setting whose value is 0: four bytes for its type, then the number.
fn is_zero(bytes: &[u8]) -> bool {
    match bytes {
        // The types are unsigned and signed integers of 8, 16 and 32 bits.
        [0 | 1, 0, 0, 0, value @ ..] => value.starts_with(&[0]),
        [2 | 3, 0, 0, 0, value @ ..] => value.starts_with(&[0; 2]),
        [4 | 5, 0, 0, 0, value @ ..] => value.starts_with(&[0; 4]),
        _ => false,
    }
}

impl GgufPart {
    /// Maps a file, and checks that it holds every tensor that its header lists.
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
        // A damaged header may state any size, so the arithmetic saturates.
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
    /// Opens a model from all of its files, in order.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let parts = paths
            .iter()
            .map(|path| GgufPart::open(path))
            .collect::<Result<_>>()?;
        Ok(Self { parts })
    }

    pub fn tensor_count(&self) -> usize {
        self.parts
            .iter()
            .map(|part| part.content.tensor_infos.len())
            .sum()
    }

    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.map.len() as u64).sum()
    }

    /// The setting `key`, of any type.
    pub fn value(&self, key: &str) -> Result<&Value> {
        match self.parts[0].content.metadata.get(key) {
            Some(value) => Ok(value),
            None => Err(candle_core::Error::Msg(format!(
                "it lacks the setting {key}"
            ))),
        }
    }

    /// The setting `key`, which must be a string.
    pub fn text(&self, key: &str) -> Result<&str> {
        Ok(self.value(key)?.to_string()?)
    }

    /// The setting `key`, which must be a list of strings.
    pub fn texts(&self, key: &str) -> Result<Vec<&str>> {
        self.value(key)?
            .to_vec()?
            .iter()
            .map(|value| Ok(value.to_string()?.as_str()))
            .collect()
    }

    /// The setting `key`, which must be an unsigned integer.
    pub fn number(&self, key: &str) -> Result<usize> {
        Ok(self.value(key)?.to_u64()? as usize)
    }

    pub(crate) fn has_tensor(&self, name: &str) -> bool {
        self.parts
            .iter()
            .any(|part| part.content.tensor_infos.contains_key(name))
    }

    /// The tensor `name`, as a matrix whose rows are whole blocks of its format.
    pub(crate) fn stored(&self, name: &str) -> Result<StoredTensor<'_>> {
        let found = self
            .parts
            .iter()
            .find_map(|part| Some((part, part.content.tensor_infos.get(name)?)));
        let Some((part, info)) = found else {
            bail!("it lacks the tensor {name}")
        };
        let format = info.ggml_dtype;
        let start = (part.content.tensor_data_offset + info.offset) as usize;
        let (rows, columns) = match *info.shape.dims() {
            [columns] => (1, columns),
            [rows, columns] => (rows, columns),
            [experts, rows, columns] => (experts.saturating_mul(rows), columns),
            _ => (0, 0),
        };
        // Candle reads blocks in place, so they must be aligned.
        if rows == 0
            || columns == 0
            || !columns.is_multiple_of(format.block_size())
            || !start.is_multiple_of(4)
        {
            bail!("the tensor {name} is malformed");
        }
        let bytes = &part.map[start..][..rows * columns / format.block_size() * format.type_size()];
        Ok(StoredTensor {
            format,
            bytes,
            rows,
            columns,
        })
    }

    /// Lets go of the pages that have been read, so that no weight is in this process twice.
    pub(crate) fn release(&self) {
        for part in &self.parts {
            #[expect(unsafe_code)]
            // SAFETY: the mapping is read-only and backed by its file, so a page that is touched
            // again comes back with the same bytes.
            let _ = unsafe { part.map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// Frees the settings, which hold the whole vocabulary.
    pub(crate) fn forget_settings(&mut self) {
        self.parts[0].content.metadata.clear();
    }
}
