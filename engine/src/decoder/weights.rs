//! Hands a file's tensors to a backend. Every size is checked here, so that no kernel needs to.

use candle_core::{Result, bail};

use crate::backend::Backend;
use crate::gguf::{Gguf, StoredTensor};

/// A linear layer, with its bias if the file has one.
pub struct Linear<B: Backend> {
    weight: B::Matrix,
    bias: Option<B::Rows>,
}

impl<B: Backend> Linear<B> {
    pub fn apply(&self, backend: &B, x: &B::Rows) -> Result<B::Rows> {
        let y = backend.multiply(&self.weight, x)?;
        match &self.bias {
            Some(bias) => backend.add(y, bias),
            None => Ok(y),
        }
    }
}

/// Loads the tensors of one layer, or those outside all layers, by their short names.
pub struct Weights<'a, B> {
    pub backend: &'a B,
    pub file: &'a Gguf,
    /// What stands before each name in the file, such as `blk.3.`.
    pub prefix: String,
}

impl<B: Backend> Weights<'_, B> {
    pub fn has(&self, name: &str) -> bool {
        self.file.has_tensor(&format!("{}{name}", self.prefix))
    }

    /// The tensor `name`, whatever its size.
    pub fn stored(&self, name: &str) -> Result<StoredTensor<'_>> {
        self.file.stored(&format!("{}{name}", self.prefix))
    }

    /// The tensor `name`, which must have this size.
    pub fn sized(&self, name: &str, rows: usize, columns: usize) -> Result<StoredTensor<'_>> {
        let stored = self.stored(name)?;
        if stored.rows != rows || stored.columns != columns {
            let name = format!("{}{name}", self.prefix);
            let found = format!("{} × {}", stored.rows, stored.columns);
            bail!("{name} is {found}, where its settings say {rows} × {columns}");
        }
        Ok(stored)
    }

    /// The layer of `NAME.weight` and `NAME.bias`, from `columns` inputs to `rows` outputs.
    pub fn linear(&self, name: &str, rows: usize, columns: usize) -> Result<Linear<B>> {
        let Linear { weight, .. } = self.stack(name, 1, rows, columns)?.remove(0);
        Ok(Linear {
            weight,
            bias: self.optional(&format!("{name}.bias"), rows)?,
        })
    }

    /// `count` matrices that lie one below the other.
    pub fn stack(
        &self,
        name: &str,
        count: usize,
        rows: usize,
        columns: usize,
    ) -> Result<Vec<Linear<B>>> {
        self.cut(
            &self.sized(&format!("{name}.weight"), count * rows, columns)?,
            count,
        )
    }

    /// Two matrices, given with their rows, which the file may hold one below the other as `fused`.
    pub fn pair(
        &self,
        fused: &str,
        parts: [(&str, usize); 2],
        columns: usize,
    ) -> Result<[Linear<B>; 2]> {
        let fused = format!("{fused}.weight");
        let [(first, upper), (second, lower)] = parts;
        if !self.has(&fused) {
            return Ok([
                self.linear(first, upper, columns)?,
                self.linear(second, lower, columns)?,
            ]);
        }
        let stored = self.sized(&fused, upper + lower, columns)?;
        let (above, below) = stored
            .bytes
            .split_at(stored.bytes.len() / stored.rows * upper);
        let above = StoredTensor {
            bytes: above,
            rows: upper,
            ..stored
        };
        let below = StoredTensor {
            bytes: below,
            rows: lower,
            ..stored
        };
        Ok([
            self.cut(&above, 1)?.remove(0),
            self.cut(&below, 1)?.remove(0),
        ])
    }

    /// Two matrices whose rows take turns, `run` at a time.
    pub fn alternating(
        &self,
        name: &str,
        run: usize,
        rows: usize,
        columns: usize,
    ) -> Result<[Linear<B>; 2]> {
        let stored = self.sized(&format!("{name}.weight"), 2 * rows, columns)?;
        // The even runs and then the odd ones make two matrices that lie one below the other.
        let mut bytes = Vec::with_capacity(stored.bytes.len());
        for first in 0..2 {
            for part in stored.parts(2 * rows / run).skip(first).step_by(2) {
                bytes.extend_from_slice(part.bytes);
            }
        }
        let mut both = self.cut(
            &StoredTensor {
                bytes: &bytes,
                ..stored
            },
            2,
        )?;
        Ok([both.remove(0), both.remove(0)])
    }

    /// Hands `stored` to the backend as `count` matrices of equal height, without biases.
    fn cut(&self, stored: &StoredTensor, count: usize) -> Result<Vec<Linear<B>>> {
        let matrices = self.backend.matrices(stored, count)?;
        // The backend has made its own copy.
        self.file.release();
        Ok(matrices
            .into_iter()
            .map(|weight| Linear { weight, bias: None })
            .collect())
    }

    /// The tensor `name` as one row of f32, such as a norm's weights.
    pub fn vector(&self, name: &str, length: usize) -> Result<B::Rows> {
        self.backend
            .rows(self.sized(name, 1, length)?.values()?, length)
    }

    /// Like [`Self::vector`], for a tensor that only some models have.
    pub fn optional(&self, name: &str, length: usize) -> Result<Option<B::Rows>> {
        if !self.has(name) {
            return Ok(None);
        }
        self.vector(name, length).map(Some)
    }
}
