//! Computes with our own kernels, over a cache in pages that sequences share.

use std::sync::Arc;

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Result, Tensor};
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::{Backend, Cache, Place, Share};
use crate::gguf::Stored;
use crate::kernels::{Buffer, Cpu, Gate, Head, PAGE, QUERIES, Query, Tiled};
use crate::shape::Shape;

/// Fewer values than this are not worth handing to another thread.
const PIECE: usize = 1 << 14;

/// Its threads take work from one another, so one that the system has set aside holds up little.
pub struct Native {
    cpu: Cpu,
    threads: ThreadPool,
}

pub struct Rows {
    values: Vec<f32>,
    width: usize,
}

impl Rows {
    fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }
}

pub enum Matrix {
    Tiled(Tiled),
    /// A format that only candle has a kernel for.
    Other(QMatMul),
}

/// A page holds (layers, key heads) of what [`Head`] describes.
pub type Pages = Vec<Arc<Buffer>>;

impl Native {
    pub fn new(cpu: Cpu, threads: ThreadPool) -> Self {
        // Once glibc has freed a block this large, it keeps the megabytes that each step frees, and
        // does not have the system clear them again for the next.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        Self { cpu, threads }
    }
}

impl Backend for Native {
    type Rows = Rows;
    type Matrix = Matrix;

    fn name(&self) -> String {
        format!(
            "cpu ({}, {} threads)",
            self.cpu.name(),
            self.threads.current_num_threads()
        )
    }

    /// Their values should fit in the processor's cache, and yet each expert should get enough of them
    /// to be worth fetching.
    fn chunk(&self, shape: &Shape) -> usize {
        if shape.experts.is_some() { 512 } else { 64 }
    }

    fn cpu(&self) -> Option<Cpu> {
        Some(self.cpu)
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    fn each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>> {
        items.into_par_iter().with_max_len(1).map(work).collect()
    }

    fn matrices(&self, stored: &Stored, count: usize) -> Result<Vec<Matrix>> {
        let other =
            |part: Stored| QMatMul::from_qtensor(part.tensor(&Device::Cpu)?).map(Matrix::Other);
        match self.run(|| Tiled::cut(self.cpu, stored, count))? {
            Some(tiled) => Ok(tiled.into_iter().map(Matrix::Tiled).collect()),
            None => stored.parts(count).map(other).collect(),
        }
    }

    fn rows(&self, values: Vec<f32>, width: usize) -> Result<Rows> {
        Ok(Rows { values, width })
    }

    fn values(&self, rows: Rows) -> Result<Vec<f32>> {
        Ok(rows.values)
    }

    fn select(&self, x: &Rows, rows: &[u32]) -> Result<Rows> {
        let rows: Vec<_> = rows.iter().map(|&row| x.row(row as usize)).collect();
        self.rows(rows.concat(), x.width)
    }

    fn multiply(&self, matrix: &Matrix, x: &Rows) -> Result<Rows> {
        match matrix {
            Matrix::Tiled(tiled) => self.rows(tiled.multiply(&x.values), tiled.rows()),
            Matrix::Other(other) => {
                let y =
                    other.forward(&Tensor::from_slice(&x.values, ((), x.width), &Device::Cpu)?)?;
                self.rows(y.flatten_all()?.to_vec1()?, y.dim(1)?)
            }
        }
    }

    fn add(&self, mut x: Rows, y: &Rows) -> Result<Rows> {
        for part in x.values.chunks_mut(y.values.len()) {
            part.iter_mut().zip(&y.values).for_each(|(x, y)| *x += y);
        }
        Ok(x)
    }

    fn normalize(&self, x: &Rows, weight: &Rows, shape: &Shape) -> Result<Rows> {
        let mut values = x.values.clone();
        values
            .par_chunks_mut(weight.width)
            .with_min_len(PIECE / weight.width)
            .for_each(|run| {
                // Eight sums side by side, so that the compiler may use vectors.
                let (mut sums, (eights, rest)) = ([0.0; 8], run.as_chunks::<8>());
                eights.iter().for_each(|eight| {
                    sums.iter_mut()
                        .zip(eight)
                        .for_each(|(sum, x)| *sum += x * x)
                });
                let total = sums.iter().sum::<f32>() + rest.iter().map(|x| x * x).sum::<f32>();
                let factor = 1.0 / (total / run.len() as f32 + shape.epsilon).sqrt();
                run.iter_mut()
                    .zip(&weight.values)
                    .for_each(|(x, weight)| *x = *x * factor * weight);
            });
        self.rows(values, x.width)
    }

    fn add_shares(&self, mut x: Rows, shares: &[Share<Rows>]) -> Result<Rows> {
        let mut by_row = vec![Vec::new(); x.values.len() / x.width];
        for Share {
            rows,
            weights,
            output,
        } in shares
        {
            for (index, (&row, &weight)) in rows.iter().zip(weights).enumerate() {
                by_row[row as usize].push((weight, output.row(index)));
            }
        }
        x.values
            .par_chunks_mut(x.width)
            .zip(by_row)
            .for_each(|(x, shares)| {
                for (weight, output) in shares {
                    x.iter_mut().zip(output).for_each(|(x, y)| *x += weight * y);
                }
            });
        Ok(x)
    }

    fn gate(&self, kind: Gate, gates: &Rows, mut x: Rows) -> Result<Rows> {
        let pieces = gates
            .values
            .par_chunks(PIECE)
            .zip(x.values.par_chunks_mut(PIECE));
        pieces.for_each(|(gates, x)| self.cpu.gate(kind, gates, x));
        Ok(x)
    }

    fn rotate(&self, mut x: Rows, [cos, sin]: &[Rows; 2], shape: &Shape) -> Result<Rows> {
        let turn = |(a, b): (&mut f32, &mut f32), (cos, sin): (&f32, &f32)| {
            (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
        };
        x.values
            .par_chunks_mut(x.width)
            .enumerate()
            .with_min_len(PIECE / x.width)
            .for_each(|(token, row)| {
                for head in row.chunks_mut(shape.head_size) {
                    let turns = cos.row(token).iter().zip(sin.row(token));
                    if shape.interleaved {
                        head.as_chunks_mut()
                            .0
                            .iter_mut()
                            .zip(turns)
                            .for_each(|([a, b], by)| turn((a, b), by));
                    } else {
                        let (first, second) = head.split_at_mut(shape.rope_size / 2);
                        first
                            .iter_mut()
                            .zip(second)
                            .zip(turns)
                            .for_each(|(pair, by)| turn(pair, by));
                    }
                }
            });
        Ok(x)
    }

    fn store(
        &self,
        Cache { pages, .. }: &mut Cache,
        layer: usize,
        place: &Place,
        both: [&Rows; 2],
        shape: &Shape,
    ) -> Result<()> {
        let (size, end) = (shape.head_size, place.start + place.rows.len());
        let per_layer = shape.kv_heads * 2 * size * PAGE;
        pages.truncate(end.div_ceil(PAGE));
        while pages.len() * PAGE < end {
            pages.push(Arc::new(Buffer::new(
                shape.cached_layers * per_layer * size_of::<f16>(),
            )?));
        }
        for (row, position) in place.rows.clone().zip(place.start..) {
            let (page, slot) = (&mut pages[position / PAGE], position % PAGE);
            if Arc::get_mut(page).is_none() {
                *page = Arc::new(page.copy()?);
            }
            let page = Arc::get_mut(page)
                .expect("a copy has one owner")
                .items_mut::<f16>();
            let [keys, values] = both.map(|rows| halved(rows.row(row)));
            let heads = page[layer * per_layer..][..per_layer].chunks_mut(2 * size * PAGE);
            for (head, (key, value)) in heads.zip(keys.chunks(size).zip(values.chunks(size))) {
                head[slot..]
                    .iter_mut()
                    .step_by(PAGE)
                    .zip(key)
                    .for_each(|(to, from)| *to = *from);
                head[(PAGE + slot) * size..][..size].copy_from_slice(value);
            }
        }
        Ok(())
    }

    /// The work goes key head by key head, so that sequences meet their shared pages while those
    /// are in the processor's cache.
    fn attend(
        &self,
        queries: &Rows,
        layer: usize,
        places: &[(&Cache, Place)],
        shape: &Shape,
    ) -> Result<Rows> {
        let (size, group) = (shape.head_size, shape.heads / shape.kv_heads);
        let count = queries.values.len() / queries.width;
        let mut by_head = vec![0.0; queries.values.len()];
        by_head
            .par_chunks_mut(count * group * size)
            .enumerate()
            .with_max_len(1)
            .for_each(|(kv_head, out)| {
                let at = (layer * shape.kv_heads + kv_head) * 2 * size * PAGE;
                for (cache, place) in places {
                    let pages = cache
                        .pages
                        .iter()
                        .map(|page| &page.items()[at..][..2 * size * PAGE])
                        .collect();
                    let head = Head { pages, size };
                    let of_token = |(row, length)| {
                        let heads =
                            queries.row(row)[kv_head * group * size..][..group * size].chunks(size);
                        heads.map(move |values| Query { values, length })
                    };
                    let all: Vec<_> = place
                        .rows
                        .clone()
                        .zip(place.start + 1..)
                        .flat_map(of_token)
                        .collect();
                    let out =
                        &mut out[place.rows.start * group * size..place.rows.end * group * size];
                    let pieces = all
                        .par_chunks(QUERIES)
                        .zip(out.par_chunks_mut(QUERIES * size));
                    pieces.for_each(|(queries, out)| self.cpu.attend(&head, queries, out));
                }
            });
        let parts: Vec<_> = by_head.chunks(group * size).collect();
        let by_token: Vec<_> = (0..count)
            .flat_map(|token| parts[token..].iter().step_by(count))
            .copied()
            .collect();
        self.rows(by_token.concat(), queries.width)
    }
}

/// What f16 cannot hold becomes its largest value, since attention needs a finite cache.
fn halved(values: &[f32]) -> Vec<f16> {
    let most = f16::MAX.to_f32();
    let finite: Vec<_> = values
        .iter()
        .map(|value| value.min(most).max(-most))
        .collect();
    let mut halves = vec![f16::ZERO; values.len()];
    halves.convert_from_f32_slice(&finite);
    halves
}
