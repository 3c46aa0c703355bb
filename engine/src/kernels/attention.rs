//! Scores, softmax and the weighted sum in one go, straight from the f16 cache.
//!
//! Each page serves all the queries while it is in the processor's cache. The softmax keeps up by
//! scaling its sums down whenever a page brings a larger score.

use half::f16;
use rayon::prelude::*;

use super::simd::{Simd, each};

/// Tokens in a page of the cache.
pub const PAGE: usize = 64;
/// Queries that share a pass over the pages.
pub const QUERIES: usize = 64;
/// Pages in one piece of parallel work, so that a long context keeps more threads busy than it has heads.
const SPAN: usize = 16;
/// Queries whose sums fit in the registers together.
const GROUP: usize = 4;
/// A score this far below the largest has no weight that f32 could add. Calling it 0 keeps slow
/// subnormal numbers out of the sums.
const NEGLIGIBLE: f32 = -34.0;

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

/// A query's softmax over some of the pages.
#[derive(Clone, Copy)]
struct Softmax {
    largest: f32,
    /// Of the weights, lane by lane.
    totals: [f32; 16],
}

pub fn attend<S: Simd>(s: S, head: &Head, queries: &[Query], out: &mut [f32]) {
    let count = queries
        .iter()
        .map(|query| query.length.div_ceil(PAGE))
        .max()
        .unwrap_or(0);
    let spans = head.pages[..count]
        .par_chunks(SPAN)
        .enumerate()
        .with_max_len(1);
    let spans: Vec<_> = spans
        .map(|(index, pages)| span(s, pages, index * SPAN * PAGE, queries))
        .collect();
    for (query, out) in out.chunks_mut(head.size).enumerate() {
        let largest = spans
            .iter()
            .map(|(softmaxes, _)| softmaxes[query].largest)
            .fold(f32::MIN, f32::max);
        let mut total = 0.0;
        out.fill(0.0);
        for (softmaxes, sums) in &spans {
            let factor = (softmaxes[query].largest - largest).exp();
            total += factor * softmaxes[query].totals.iter().sum::<f32>();
            out.iter_mut()
                .zip(&sums[query * head.size..])
                .for_each(|(out, sum)| *out += factor * sum);
        }
        out.iter_mut().for_each(|out| *out /= total);
    }
}

/// The softmaxes and the weighted sums over `pages`, whose first token is at `start`.
fn span<S: Simd>(
    s: S,
    pages: &[&[f16]],
    start: usize,
    queries: &[Query],
) -> (Vec<Softmax>, Vec<f32>) {
    let size = queries[0].values.len();
    let mut softmaxes = vec![
        Softmax {
            largest: f32::MIN,
            totals: [0.0; 16]
        };
        queries.len()
    ];
    let mut sums = vec![0.0; queries.len() * size];
    for (index, &cached) in pages.iter().enumerate() {
        let (start, mut next) = (start + index * PAGE, pages.get(index + 1).copied());
        let groups = queries
            .chunks(GROUP)
            .zip(softmaxes.chunks_mut(GROUP))
            .zip(sums.chunks_mut(GROUP * size));
        for ((queries, softmaxes), sums) in groups {
            if queries.iter().any(|query| query.length > start) {
                let page = Page {
                    cached,
                    start,
                    ahead: next.take().unwrap_or(cached).as_ptr(),
                };
                let is_wide = S::IS_WIDE && size.is_multiple_of(64);
                let reads = match is_wide {
                    true => [
                        read::<S, 1, 4>,
                        read::<S, 2, 4>,
                        read::<S, 3, 4>,
                        read::<S, 4, 4>,
                    ],
                    false => [
                        read::<S, 1, 1>,
                        read::<S, 2, 1>,
                        read::<S, 3, 1>,
                        read::<S, 4, 1>,
                    ],
                };
                reads[queries.len() - 1](s, page, queries, softmaxes, sums);
            }
        }
    }
    (softmaxes, sums)
}

#[derive(Clone, Copy)]
struct Page<'a> {
    cached: &'a [f16],
    start: usize,
    /// The page to fetch meanwhile.
    ahead: *const f16,
}

/// Adds one page for `Q` queries, which meet `W` vectors of keys or values at a time.
fn read<S: Simd, const Q: usize, const W: usize>(
    s: S,
    page: Page,
    queries: &[Query],
    softmaxes: &mut [Softmax],
    sums: &mut [f32],
) {
    s.run(
        #[inline(always)]
        || {
            let size = page.cached.len() / (2 * PAGE);
            let (keys, values) = page.cached.split_at(size * PAGE);
            let (scale, mut ahead) = (s.all(1.0 / (size as f32).sqrt()), page.ahead);
            let mut scores = [[[0.0; 16]; PAGE / 16]; Q];
            for first in (0..PAGE / 16).step_by(W) {
                let mut totals = [[s.all(0.0); W]; Q];
                accumulate(
                    s,
                    each(|query| &queries[query].values[..size]),
                    keys,
                    first,
                    &mut ahead,
                    &mut totals,
                );
                for query in 0..Q {
                    for part in 0..W {
                        scores[query][first + part] = s.store(s.mul(totals[query][part], scale));
                    }
                }
            }
            let mut kept = [s.all(0.0); Q];
            for query in 0..Q {
                let seen = queries[query].length.saturating_sub(page.start);
                kept[query] = softmaxes[query].weigh(s, &mut scores[query], seen);
            }
            let sums = sums.as_chunks_mut().0;
            for first in (0..size / 16).step_by(W) {
                let mut totals = [[s.all(0.0); W]; Q];
                for query in 0..Q {
                    for part in 0..W {
                        totals[query][part] =
                            s.mul(s.load(&sums[query * size / 16 + first + part]), kept[query]);
                    }
                }
                accumulate(
                    s,
                    each(|query| scores[query].as_flattened()),
                    values,
                    first,
                    &mut ahead,
                    &mut totals,
                );
                for query in 0..Q {
                    for part in 0..W {
                        sums[query * size / 16 + first + part] = s.store(totals[query][part]);
                    }
                }
            }
        },
    )
}

impl Softmax {
    /// Turns the first `seen` scores into weights and the others into 0. Returns the factor for earlier sums.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, s: S, scores: &mut [[f32; 16]; PAGE / 16], seen: usize) -> S::F {
        if seen < PAGE {
            scores.as_flattened_mut()[seen..].fill(f32::NEG_INFINITY);
        }
        let mut largest = s.all(self.largest);
        for scores in scores.iter() {
            largest = s.max(largest, s.load(scores));
        }
        let largest = s.largest(largest);
        let kept = s.exp(s.all(self.largest - largest), NEGLIGIBLE);
        let mut totals = s.mul(s.load(&self.totals), kept);
        for scores in scores {
            let weights = s.exp(s.sub(s.load(scores), s.all(largest)), NEGLIGIBLE);
            (totals, *scores) = (s.add(totals, weights), s.store(weights));
        }
        *self = Self {
            largest,
            totals: s.store(totals),
        };
        kept
    }
}

/// Adds `factors` × `W` vectors of each row of `matrix`, from its vector `first` on, and fetches as
/// much at `ahead`.
#[inline(always)]
fn accumulate<S: Simd, const Q: usize, const W: usize>(
    s: S,
    factors: [&[f32]; Q],
    matrix: &[f16],
    first: usize,
    ahead: &mut *const f16,
    totals: &mut [[S::F; W]; Q],
) {
    let rows = factors[0].len();
    let (vectors, stride) = (matrix.as_chunks::<16>().0, matrix.len() / 16 / rows);
    assert!(factors.iter().all(|factor| factor.len() == rows) && first + W <= stride);
    for row in 0..rows {
        for line in 0..W.div_ceil(2) {
            s.fetch(ahead.wrapping_add(32 * line).cast());
        }
        *ahead = ahead.wrapping_add(16 * W);
        let mut widened = [s.all(0.0); W];
        for part in 0..W {
            // SAFETY: the assertion keeps the vector within its row, and `stride` the row within `matrix`.
            widened[part] = s.halves(unsafe { vectors.get_unchecked(row * stride + first + part) });
        }
        for query in 0..Q {
            let factor = s.all(factors[query][row]);
            for part in 0..W {
                totals[query][part] = s.fma(factor, widened[part], totals[query][part]);
            }
        }
    }
}
