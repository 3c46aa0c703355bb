//! Hands a file's tensors to a backend. Every size is checked here, so that no kernel needs to.

use candle_core::{Result, bail};

use crate::backend::Backend;
use crate::gguf::{Gguf, Stored};

pub struct Linear<B: Backend> {
    weight: B::Matrix,
    bias: Option<B::Rows>,
}

impl<B: Backend> Linear<B> {
    pub fn apply(&self, backend: &B, x: &B::Rows) -> Result<B::Rows> {
        let y = backend.multiply(&self.weight, x)?;
        self.bias.iter().try_fold(y, |y, bias| backend.add(y, bias))
    }
}

pub struct Weights<'a, B> {
    pub backend: &'a B,
    pub file: &'a Gguf,
    /// Of every name.
    pub prefix: String,
}

impl<B: Backend> Weights<'_, B> {
    pub fn has(&self, name: &str) -> bool {
        self.file.has_tensor(&format!("{}{name}", self.prefix))
    }

    pub fn stored(&self, name: &str) -> Result<Stored<'_>> {
        self.file.stored(&format!("{}{name}", self.prefix))
    }

    pub fn sized(&self, name: &str, rows: usize, columns: usize) -> Result<Stored<'_>> {
        let stored = self.stored(name)?;
        if (stored.rows, stored.columns) != (rows, columns) {
            let (
                prefix,
                Stored {
                    rows: has,
                    columns: by,
                    ..
                },
            ) = (&self.prefix, stored);
            bail!("{prefix}{name} is {has} × {by}, where its settings say {rows} × {columns}");
        }
        Ok(stored)
    }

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
        let (fused, [(first, upper), (second, lower)]) = (format!("{fused}.weight"), parts);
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
        let part = |bytes, rows| {
            self.cut(
                &Stored {
                    bytes,
                    rows,
                    ..stored
                },
                1,
            )
            .map(|mut only| only.remove(0))
        };
        Ok([part(above, upper)?, part(below, lower)?])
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
        let runs = |first| {
            stored
                .parts(2 * rows / run)
                .skip(first)
                .step_by(2)
                .map(|run| run.bytes)
        };
        let bytes = runs(0).chain(runs(1)).collect::<Vec<_>>().concat();
        let mut both = self.cut(
            &Stored {
                bytes: &bytes,
                ..stored
            },
            2,
        )?;
        Ok([both.remove(0), both.remove(0)])
    }

    fn cut(&self, stored: &Stored, count: usize) -> Result<Vec<Linear<B>>> {
        let matrices = self.backend.matrices(stored, count)?;
        self.file.release();
        Ok(matrices
            .into_iter()
            .map(|weight| Linear { weight, bias: None })
            .collect())
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<B::Rows> {
        self.backend
            .rows(self.sized(name, 1, length)?.values()?, length)
    }

    pub fn optional(&self, name: &str, length: usize) -> Result<Option<B::Rows>> {
        self.has(name)
            .then(|| self.vector(name, length))
            .transpose()
    }
}
