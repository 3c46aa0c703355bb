//! Scores, softmax and the weighted sum in one go, straight from the f16 cache.

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use super::exp;

/// Tokens in a page of the cache.
pub const PAGE: usize = 32;
/// Queries whose sums fit in the registers together.
pub const QUERIES: usize = 4;

/// One key head of one layer.
pub struct Head<'a> {
    /// Each holds its keys as (size, PAGE), then its values as (PAGE, size). All are finite, in
    /// the places that no token has yet, too.
    pub pages: Vec<&'a [f16]>,
    /// A multiple of 16.
    pub size: usize,
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub values: &'a [f32],
    /// How many tokens it sees.
    pub length: usize,
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn attend(head: &Head, queries: &[Query], out: &mut [f32]) {
    match (queries.len(), head.size.is_multiple_of(32)) {
        (1, true) => fused::<1, 4>(head, queries, out),
        (2, true) => fused::<2, 4>(head, queries, out),
        (1, false) => fused::<1, 2>(head, queries, out),
        (2, false) => fused::<2, 2>(head, queries, out),
        (3, _) => fused::<3, 2>(head, queries, out),
        _ => fused::<QUERIES, 2>(head, queries, out),
    }
}

/// `Q` queries at a time meet `W` vectors of keys or values.
#[target_feature(enable = "avx2,fma,f16c")]
fn fused<const Q: usize, const W: usize>(head: &Head, queries: &[Query], out: &mut [f32]) {
    let size = head.size;
    let count = queries.iter().map(|query| query.length.div_ceil(PAGE)).max().unwrap_or(0);
    let (pages, padded) = (&head.pages[..count], count * PAGE);
    let next = |page: usize| pages[(page + 1).min(count - 1)];

    let mut scores = vec![0.0; Q * padded];
    let factors: [_; Q] = std::array::from_fn(|query| &queries[query].values[..size]);
    for (index, page) in pages.iter().enumerate() {
        for column in (0..PAGE).step_by(8 * W) {
            let (keys, ahead) = (&page[column..], next(index)[column..].as_ptr());
            accumulate::<Q, W>(factors, keys, PAGE, ahead, &mut scores[index * PAGE + column..], padded);
        }
    }
    for (scores, query) in scores.chunks_mut(padded).zip(queries) {
        scores[query.length..].fill(f32::NEG_INFINITY);
        softmax(scores, 1.0 / (size as f32).sqrt());
    }
    out.fill(0.0);
    for (index, page) in pages.iter().enumerate() {
        let weights: [_; Q] = std::array::from_fn(|query| &scores[query * padded + index * PAGE..][..PAGE]);
        for column in (0..size).step_by(8 * W) {
            let at = size * PAGE + column;
            accumulate::<Q, W>(
                weights,
                &page[at..],
                size,
                next(index)[at..].as_ptr(),
                &mut out[column..],
                size,
            );
        }
    }
}

/// Adds `factors` × the first `8 W` columns of `matrix` to `sums`, and fetches the same part of the
/// matrix at `ahead`.
#[target_feature(enable = "avx2,fma,f16c")]
#[inline]
#[expect(clippy::needless_range_loop)]
fn accumulate<const Q: usize, const W: usize>(
    factors: [&[f32]; Q],
    matrix: &[f16],
    stride: usize,
    ahead: *const f16,
    sums: &mut [f32],
    sums_stride: usize,
) {
    let rows = factors[0].len();
    assert!(factors.iter().all(|factor| factor.len() == rows) && (rows - 1) * stride + 8 * W <= matrix.len());
    let mut totals = [[_mm256_setzero_ps(); W]; Q];
    for query in 0..Q {
        let run = sums[query * sums_stride..][..8 * W].as_chunks::<8>().0;
        totals[query] = std::array::from_fn(|part| cast(run[part]));
    }
    for row in 0..rows {
        _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(row * stride).cast());
        // SAFETY: the assertion above keeps each row's `8 W` values inside `matrix`.
        let load =
            |part: usize| unsafe { _mm_loadu_si128(matrix.as_ptr().add(row * stride + 8 * part).cast()) };
        let vectors: [_; W] = std::array::from_fn(|part| _mm256_cvtph_ps(load(part)));
        for query in 0..Q {
            let factor = _mm256_set1_ps(factors[query][row]);
            for part in 0..W {
                totals[query][part] = _mm256_fmadd_ps(factor, vectors[part], totals[query][part]);
            }
        }
    }
    for query in 0..Q {
        sums[query * sums_stride..][..8 * W].copy_from_slice(bytemuck::cast_slice(&totals[query]));
    }
}

/// Weights that f32 could not add to the largest become 0, which also keeps slow subnormal
/// numbers out of the sums.
#[target_feature(enable = "avx2,fma")]
fn softmax(scores: &mut [f32], scale: f32) {
    let vectors = scores.as_chunks_mut::<8>().0;
    let mut largest = _mm256_set1_ps(f32::NEG_INFINITY);
    for &vector in vectors.iter() {
        largest = _mm256_max_ps(largest, cast(vector));
    }
    let largest = _mm256_set1_ps(cast::<_, [f32; 8]>(largest).into_iter().fold(f32::NEG_INFINITY, f32::max));
    let mut total = _mm256_setzero_ps();
    for vector in vectors.iter_mut() {
        let power = exp(_mm256_mul_ps(_mm256_sub_ps(cast(*vector), largest), _mm256_set1_ps(scale)));
        let power = _mm256_andnot_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(power, _mm256_set1_ps(1e-15)), power);
        total = _mm256_add_ps(total, power);
        *vector = cast(power);
    }
    let factor = _mm256_set1_ps(1.0 / cast::<_, [f32; 8]>(total).iter().sum::<f32>());
    for vector in vectors {
        *vector = cast(_mm256_mul_ps(cast(*vector), factor));
    }
}
