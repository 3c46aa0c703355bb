//! Scores, softmax and the weighted sum in one go, straight from the f16 cache, in the manner of
//! FlashAttention.
//!
//! Each page serves all the queries while it is in the processor's cache. The softmax is computed
//! online: it keeps the largest score so far, and scales its sums down whenever a page brings a
//! larger one.

use half::f16;
use rayon::prelude::*;

use super::simd::{Simd, array_of};

/// Tokens in a page of the cache.
pub const PAGE: usize = 64;
/// Queries that share a pass over the pages.
pub const QUERIES: usize = 64;
/// Pages in one piece of parallel work, so that a long context keeps more threads busy than it has
/// heads.
const SPAN: usize = 16;
/// Queries whose sums fit in the registers together.
const MAX_GROUP: usize = 4;
/// A score this far below the largest has no weight that f32 could add. Calling it 0 keeps slow
/// subnormal numbers out of the sums.
const NEGLIGIBLE: f32 = -34.0;

/// The cached keys and values of one key head of one layer.
pub struct CachedHead<'a> {
    /// For each page, its keys as (size, PAGE) and then its values as (PAGE, size).
    ///
    /// The keys are transposed so that a vector holds one dimension of 16 tokens, and their scores
    /// need no sum across lanes. The slots that no token has yet are read too, with a weight of 0,
    /// so they must be finite.
    pub pages: Vec<&'a [f16]>,
    /// The size of a key, and of a value. It is a multiple of 16.
    pub size: usize,
}

/// One query head of one token.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub values: &'a [f32],
    /// How many tokens it sees.
    pub length: usize,
}

/// A query's softmax over some of the pages.
#[derive(Clone, Copy)]
struct Softmax {
    /// The largest score so far. A weight is e^(score − largest).
    largest: f32,
    /// The sum of the weights, lane by lane.
    totals: [f32; 16],
}

/// What some of the pages give for each query.
struct SpanResult {
    softmaxes: Vec<Softmax>,
    /// The weighted sums of the values, as (queries, size), not yet divided by the weights' total.
    sums: Vec<f32>,
}

/// Writes each query's attention over `head` to `out`, one after another.
pub fn attend<S: Simd>(simd: S, head: &CachedHead, queries: &[Query], out: &mut [f32]) {
    let longest = queries.iter().map(|query| query.length).max().unwrap_or(0);
    let spans = head.pages[..longest.div_ceil(PAGE)]
        .par_chunks(SPAN)
        .enumerate()
        .with_max_len(1);
    let partials: Vec<_> = spans
        .map(|(index, pages)| attend_span(simd, pages, index * SPAN * PAGE, queries))
        .collect();
    // Each span has weighed against its own largest score, so they are brought to a common one.
    for (query, out) in out.chunks_mut(head.size).enumerate() {
        let largest = partials
            .iter()
            .map(|partial| partial.softmaxes[query].largest)
            .fold(f32::MIN, f32::max);
        let mut total = 0.0;
        out.fill(0.0);
        for SpanResult { softmaxes, sums } in &partials {
            let factor = (softmaxes[query].largest - largest).exp();
            total += factor * softmaxes[query].totals.iter().sum::<f32>();
            for (out, sum) in out.iter_mut().zip(&sums[query * head.size..]) {
                *out += factor * sum;
            }
        }
        for out in out {
            *out /= total;
        }
    }
}

/// Attends over `pages`, whose first token is at the position `start`.
fn attend_span<S: Simd>(simd: S, pages: &[&[f16]], start: usize, queries: &[Query]) -> SpanResult {
    let size = queries[0].values.len();
    let empty = Softmax {
        largest: f32::MIN,
        totals: [0.0; 16],
    };
    let mut softmaxes = vec![empty; queries.len()];
    let mut sums = vec![0.0; queries.len() * size];
    for (index, &cached) in pages.iter().enumerate() {
        let page_start = start + index * PAGE;
        // Only the first group that reads this page prefetches the next.
        let mut next = pages.get(index + 1).copied();
        let groups = queries
            .chunks(MAX_GROUP)
            .zip(softmaxes.chunks_mut(MAX_GROUP))
            .zip(sums.chunks_mut(MAX_GROUP * size));
        for ((queries, softmaxes), sums) in groups {
            if queries.iter().all(|query| query.length <= page_start) {
                continue;
            }
            let page = Page {
                cached,
                start: page_start,
                ahead: next.take().unwrap_or(cached).as_ptr(),
            };
            // Sums stay in registers only if their number is a constant, so there is a copy of the
            // code for each size of group.
            let by_group_size = if S::IS_WIDE && size.is_multiple_of(64) {
                [
                    add_page::<S, 1, 4>,
                    add_page::<S, 2, 4>,
                    add_page::<S, 3, 4>,
                    add_page::<S, 4, 4>,
                ]
            } else {
                [
                    add_page::<S, 1, 1>,
                    add_page::<S, 2, 1>,
                    add_page::<S, 3, 1>,
                    add_page::<S, 4, 1>,
                ]
            };
            by_group_size[queries.len() - 1](simd, page, queries, softmaxes, sums);
        }
    }
    SpanResult { softmaxes, sums }
}

/// One page of a [`CachedHead`], as a group of queries reads it.
#[derive(Clone, Copy)]
struct Page<'a> {
    cached: &'a [f16],
    /// The position of its first token.
    start: usize,
    /// The page to prefetch meanwhile.
    ahead: *const f16,
}

/// Adds one page for `GROUP` queries, which meet `VECTORS` vectors of keys or values at a time.
fn add_page<S: Simd, const GROUP: usize, const VECTORS: usize>(
    simd: S,
    page: Page,
    queries: &[Query],
    softmaxes: &mut [Softmax],
    sums: &mut [f32],
) {
    simd.run(
        #[inline(always)]
        || {
            let size = page.cached.len() / (2 * PAGE);
            let (keys, values) = page.cached.split_at(size * PAGE);
            let scale = simd.splat(1.0 / (size as f32).sqrt());
            let mut ahead = page.ahead;

            // The scores: each query against the page's keys, with one token in each lane.
            let mut scores = [[[0.0; 16]; PAGE / 16]; GROUP];
            for first in (0..PAGE / 16).step_by(VECTORS) {
                let mut totals = [[simd.splat(0.0); VECTORS]; GROUP];
                let factors = array_of(|query| &queries[query].values[..size]);
                accumulate(simd, factors, keys, first, &mut ahead, &mut totals);
                for query in 0..GROUP {
                    for part in 0..VECTORS {
                        scores[query][first + part] =
                            simd.store(simd.mul(totals[query][part], scale));
                    }
                }
            }
            // The scores become weights, and each query learns by how much its earlier sums shrink.
            let mut rescale = [simd.splat(0.0); GROUP];
            for query in 0..GROUP {
                let seen = queries[query].length.saturating_sub(page.start);
                rescale[query] = softmaxes[query].weigh(simd, &mut scores[query], seen);
            }
            // The weighted values are added to those sums, with one dimension in each lane.
            let sums = sums.as_chunks_mut().0;
            for first in (0..size / 16).step_by(VECTORS) {
                let mut totals = [[simd.splat(0.0); VECTORS]; GROUP];
                for query in 0..GROUP {
                    for part in 0..VECTORS {
                        totals[query][part] = simd.mul(
                            simd.load(&sums[query * size / 16 + first + part]),
                            rescale[query],
                        );
                    }
                }
                let factors = array_of(|query| scores[query].as_flattened());
                accumulate(simd, factors, values, first, &mut ahead, &mut totals);
                for query in 0..GROUP {
                    for part in 0..VECTORS {
                        sums[query * size / 16 + first + part] = simd.store(totals[query][part]);
                    }
                }
            }
        },
    )
}

impl Softmax {
    /// Turns the first `seen` scores into weights and the others into 0. Returns the factor for
    /// earlier sums.
    #[inline(always)]
    fn weigh<S: Simd>(
        &mut self,
        simd: S,
        scores: &mut [[f32; 16]; PAGE / 16],
        seen: usize,
    ) -> S::F32s {
        if seen < PAGE {
            scores.as_flattened_mut()[seen..].fill(f32::NEG_INFINITY);
        }
        let mut largest = simd.splat(self.largest);
        for scores in scores.iter() {
            largest = simd.max(largest, simd.load(scores));
        }
        let largest = simd.largest(largest);
        let rescale = simd.exp(simd.splat(self.largest - largest), NEGLIGIBLE);
        let mut totals = simd.mul(simd.load(&self.totals), rescale);
        for scores in scores {
            let weights = simd.exp(simd.sub(simd.load(scores), simd.splat(largest)), NEGLIGIBLE);
            totals = simd.add(totals, weights);
            *scores = simd.store(weights);
        }
        *self = Self {
            largest,
            totals: simd.store(totals),
        };
        rescale
    }
}

/// Adds a part of the product `factors` × `matrix` to `totals`: its columns in `VECTORS` vectors,
/// from the vector `first` on. It prefetches as many bytes at `ahead` as it reads.
#[inline(always)]
fn accumulate<S: Simd, const GROUP: usize, const VECTORS: usize>(
    simd: S,
    factors: [&[f32]; GROUP],
    matrix: &[f16],
    first: usize,
    ahead: &mut *const f16,
    totals: &mut [[S::F32s; VECTORS]; GROUP],
) {
    let rows = factors[0].len();
    let (vectors, _) = matrix.as_chunks::<16>();
    let stride = matrix.len() / 16 / rows;
    assert!(factors.iter().all(|factor| factor.len() == rows) && first + VECTORS <= stride);
    for row in 0..rows {
        // A line of the cache holds two vectors of f16.
        for line in 0..VECTORS.div_ceil(2) {
            simd.prefetch(ahead.wrapping_add(32 * line).cast());
        }
        *ahead = ahead.wrapping_add(16 * VECTORS);
        let mut widened = [simd.splat(0.0); VECTORS];
        for part in 0..VECTORS {
            // SAFETY: the assertion keeps the vector within its row, and `stride` the row within
            // `matrix`.
            widened[part] =
                simd.load_f16(unsafe { vectors.get_unchecked(row * stride + first + part) });
        }
        for query in 0..GROUP {
            let factor = simd.splat(factors[query][row]);
            for part in 0..VECTORS {
                totals[query][part] = simd.fma(factor, widened[part], totals[query][part]);
            }
        }
    }
}
