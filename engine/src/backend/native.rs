//! Computes with our own kernels, over a cache in pages that sequences share.

use std::sync::Arc;

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Result, Tensor};
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::{Backend, ExpertOutput, KvCache, Positions, RopeAngles};
use crate::gguf::StoredTensor;
use crate::kernels::{Buffer, CachedHead, Cpu, Gate, PAGE, QUERIES, Query, TiledMatrix};
use crate::shape::Shape;

/// Fewer values than this are not worth handing to another thread.
const PIECE: usize = 1 << 14;

/// The backend with our own kernels. Its threads take work from one another, so one that the system
/// has set aside holds up little.
pub struct Native {
    cpu: Cpu,
    threads: ThreadPool,
}

/// Activations, one token's row after another.
pub struct Rows {
    values: Vec<f32>,
    width: usize,
}

impl Rows {
    fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }
}

/// A matrix of weights in this process's memory.
pub enum NativeMatrix {
    /// A format that we have a kernel for, rearranged for it.
    Tiled(TiledMatrix),
    /// A format that only candle has a kernel for.
    Other(QMatMul),
}

/// A sequence's keys and values as f16, in pages of [`PAGE`] tokens. Sequences with the same start
/// share its pages.
///
/// A page holds one block for each key head of each layer that attends, layer by layer.
/// [`CachedHead`] describes a block.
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
    type Matrix = NativeMatrix;

    fn name(&self) -> String {
        format!(
            "cpu ({}, {} threads)",
            self.cpu.name(),
            self.threads.current_num_threads()
        )
    }

    /// A step's activations should fit in the processor's cache, and yet each expert should get
    /// enough tokens to be worth fetching.
    fn chunk(&self, shape: &Shape) -> usize {
        if shape.experts.is_some() { 512 } else { 64 }
    }

    fn cpu(&self) -> Option<Cpu> {
        Some(self.cpu)
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    fn map_each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Result<U> + Send + Sync,
    ) -> Result<Vec<U>> {
        items.into_par_iter().with_max_len(1).map(work).collect()
    }

    fn matrices(&self, stored: &StoredTensor, count: usize) -> Result<Vec<NativeMatrix>> {
        if let Some(tiled) = self.run(|| TiledMatrix::cut(self.cpu, stored, count))? {
            return Ok(tiled.into_iter().map(NativeMatrix::Tiled).collect());
        }
        stored
            .parts(count)
            .map(|part| QMatMul::from_qtensor(part.tensor(&Device::Cpu)?).map(NativeMatrix::Other))
            .collect()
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

    fn multiply(&self, matrix: &NativeMatrix, x: &Rows) -> Result<Rows> {
        match matrix {
            NativeMatrix::Tiled(tiled) => self.rows(tiled.multiply(&x.values), tiled.rows()),
            NativeMatrix::Other(other) => {
                let x = Tensor::from_slice(&x.values, ((), x.width), &Device::Cpu)?;
                let y = other.forward(&x)?;
                self.rows(y.flatten_all()?.to_vec1()?, y.dim(1)?)
            }
        }
    }

    fn add(&self, mut x: Rows, y: &Rows) -> Result<Rows> {
        for part in x.values.chunks_mut(y.values.len()) {
            for (x, y) in part.iter_mut().zip(&y.values) {
                *x += y;
            }
        }
        Ok(x)
    }

    fn normalize(&self, x: &Rows, weight: &Rows, shape: &Shape) -> Result<Rows> {
        let mut values = x.values.clone();
        values
            .par_chunks_mut(weight.width)
            .with_min_len(PIECE / weight.width)
            .for_each(|run| rms_normalize(run, &weight.values, shape.epsilon));
        self.rows(values, x.width)
    }

    fn add_expert_outputs(&self, mut x: Rows, outputs: &[ExpertOutput<Rows>]) -> Result<Rows> {
        // The outputs are sorted by row first, so that each row is written by one thread.
        let mut by_row = vec![Vec::new(); x.values.len() / x.width];
        for expert in outputs {
            for (index, (&row, &weight)) in expert.rows.iter().zip(&expert.weights).enumerate() {
                by_row[row as usize].push((weight, expert.output.row(index)));
            }
        }
        let rows = x.values.par_chunks_mut(x.width).zip(by_row);
        rows.for_each(|(row, outputs)| {
            for (weight, output) in outputs {
                for (x, y) in row.iter_mut().zip(output) {
                    *x += weight * y;
                }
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

    fn rotate(&self, mut x: Rows, angles: &RopeAngles<Rows>, shape: &Shape) -> Result<Rows> {
        let rows = x.values.par_chunks_mut(x.width).enumerate();
        rows.with_min_len(PIECE / x.width).for_each(|(token, row)| {
            for head in row.chunks_mut(shape.head_size) {
                rotate_head(head, angles.cos.row(token), angles.sin.row(token), shape);
            }
        });
        Ok(x)
    }

    fn store(
        &self,
        cache: &mut KvCache,
        layer: usize,
        positions: &Positions,
        [keys, values]: [&Rows; 2],
        shape: &Shape,
    ) -> Result<()> {
        let size = shape.head_size;
        let per_head = 2 * size * PAGE;
        let per_layer = shape.kv_heads * per_head;
        let pages = &mut cache.pages;
        // A rewind leaves the cache as it is, so the pages past the new end are let go of here.
        pages.truncate(positions.end().div_ceil(PAGE));
        while pages.len() * PAGE < positions.end() {
            let bytes = shape.cached_layers * per_layer * size_of::<f16>();
            pages.push(Arc::new(Buffer::new(bytes)?));
        }
        for (row, position) in positions.rows.clone().zip(positions.start..) {
            let page = unshared(&mut pages[position / PAGE])?.items_mut::<f16>();
            let slot = position % PAGE;
            let keys = to_finite_f16(keys.row(row));
            let values = to_finite_f16(values.row(row));
            let heads = page[layer * per_layer..][..per_layer].chunks_mut(per_head);
            for (head, (key, value)) in heads.zip(keys.chunks(size).zip(values.chunks(size))) {
                // A token's key is a column of the block's first half, and its value a row of the
                // second.
                for (cached, new) in head[slot..].iter_mut().step_by(PAGE).zip(key) {
                    *cached = *new;
                }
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
        sequences: &[(&KvCache, Positions)],
        shape: &Shape,
    ) -> Result<Rows> {
        let count = queries.values.len() / queries.width;
        // The width of the query heads that share one key head.
        let group_width = shape.heads / shape.kv_heads * shape.head_size;
        // The output is first laid out as (key heads, tokens, group), so that each key head writes
        // to a slice of its own.
        let mut by_head = vec![0.0; queries.values.len()];
        let key_heads = by_head.par_chunks_mut(count * group_width).enumerate();
        key_heads.with_max_len(1).for_each(|(kv_head, out)| {
            for (cache, positions) in sequences {
                let head = cached_head(cache, layer, kv_head, shape);
                let own = queries_of(queries, positions, kv_head, shape);
                let rows = &positions.rows;
                let out = &mut out[rows.start * group_width..rows.end * group_width];
                let pieces = own
                    .par_chunks(QUERIES)
                    .zip(out.par_chunks_mut(QUERIES * shape.head_size));
                pieces.for_each(|(queries, out)| self.cpu.attend(&head, queries, out));
            }
        });
        let mut by_token = Vec::with_capacity(by_head.len());
        for token in 0..count {
            for of_head in by_head.chunks(count * group_width) {
                by_token.extend_from_slice(&of_head[token * group_width..][..group_width]);
            }
        }
        self.rows(by_token, queries.width)
    }
}

/// Divides `run` by its root mean square, and multiplies it by `weights`.
fn rms_normalize(run: &mut [f32], weights: &[f32], epsilon: f32) {
    // Eight sums side by side, so that the compiler may use vectors.
    let mut sums = [0.0; 8];
    let (eights, rest) = run.as_chunks::<8>();
    for eight in eights {
        for (sum, x) in sums.iter_mut().zip(eight) {
            *sum += x * x;
        }
    }
    let total = sums.iter().sum::<f32>() + rest.iter().map(|x| x * x).sum::<f32>();
    let factor = 1.0 / (total / run.len() as f32 + epsilon).sqrt();
    for (x, weight) in run.iter_mut().zip(weights) {
        *x = *x * factor * weight;
    }
}

/// Applies RoPE to one head of one token. The values past the last angle stay as they are.
fn rotate_head(head: &mut [f32], cos: &[f32], sin: &[f32], shape: &Shape) {
    let angles = cos.iter().zip(sin);
    if shape.interleaved {
        let (neighbours, _) = head.as_chunks_mut();
        for ([first, second], (cos, sin)) in neighbours.iter_mut().zip(angles) {
            rotate_pair(first, second, *cos, *sin);
        }
    } else {
        let (firsts, seconds) = head.split_at_mut(shape.rope_size / 2);
        for ((first, second), (cos, sin)) in firsts.iter_mut().zip(seconds).zip(angles) {
            rotate_pair(first, second, *cos, *sin);
        }
    }
}

#[inline(always)]
fn rotate_pair(first: &mut f32, second: &mut f32, cos: f32, sin: f32) {
    let old_first = *first;
    *first = old_first * cos - *second * sin;
    *second = old_first * sin + *second * cos;
}

/// The page for writing. If another sequence shares it, this one gets a copy first.
fn unshared(page: &mut Arc<Buffer>) -> Result<&mut Buffer> {
    if Arc::get_mut(page).is_none() {
        *page = Arc::new(page.copy()?);
    }
    Ok(Arc::get_mut(page).expect("a copy has one owner"))
}

/// One key head's block in each page of a sequence.
fn cached_head<'a>(
    cache: &'a KvCache,
    layer: usize,
    kv_head: usize,
    shape: &Shape,
) -> CachedHead<'a> {
    let per_head = 2 * shape.head_size * PAGE;
    let start = (layer * shape.kv_heads + kv_head) * per_head;
    let pages = cache
        .pages
        .iter()
        .map(|page| &page.items()[start..][..per_head]);
    CachedHead {
        pages: pages.collect(),
        size: shape.head_size,
    }
}

/// The queries of one sequence that use the key head `kv_head`, token by token.
fn queries_of<'a>(
    queries: &'a Rows,
    positions: &Positions,
    kv_head: usize,
    shape: &Shape,
) -> Vec<Query<'a>> {
    let group = shape.heads / shape.kv_heads;
    let group_width = group * shape.head_size;
    let mut own = Vec::with_capacity(positions.rows.len() * group);
    for (row, position) in positions.rows.clone().zip(positions.start..) {
        let heads = &queries.row(row)[kv_head * group_width..][..group_width];
        // A token sees itself and those before it.
        let length = position + 1;
        for values in heads.chunks(shape.head_size) {
            own.push(Query { values, length });
        }
    }
    own
}

/// Narrows `values` to f16. What that cannot hold becomes its largest value, since attention needs
/// a finite cache.
fn to_finite_f16(values: &[f32]) -> Vec<f16> {
    let most = f16::MAX.to_f32();
    let finite: Vec<_> = values
        .iter()
        .map(|value| value.min(most).max(-most))
        .collect();
    let mut halves = vec![f16::ZERO; values.len()];
    halves.convert_from_f32_slice(&finite);
    halves
}
