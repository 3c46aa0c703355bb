//! Asks for weights before a product needs them. With few tokens, its speed is that of the memory.

use super::simd::Simd;

/// Bytes that cover the wait for memory, and stay in the first cache meanwhile.
const NEAR: usize = 8192;

/// Runs ahead of the passes over one band of a matrix.
///
/// Usually it fetches the next band, at a pace that spreads this evenly over all the passes. A lone
/// pass only waits for memory, so with one stream it stays [`NEAR`] bytes ahead of that.
#[derive(Clone, Copy)]
pub struct Prefetcher {
    /// The next address of the first stream. It may lie past the matrix, and is never read.
    at: *const u8,
    /// The distance between the streams.
    gap: usize,
    /// How far `at` moves, in 256ths of the bytes that a pass works through.
    pace: usize,
    /// Whether it stays just ahead of a lone pass.
    is_near: bool,
}

impl Prefetcher {
    /// Starts for a `band` that will be read `passes` times.
    pub fn new<S: Simd, T>(band: &[T], passes: usize) -> Self {
        let is_near = passes == 1 && S::STREAMS == 1;
        let size = size_of_val(band);
        let lead = if is_near { NEAR } else { size };
        Self {
            at: band.as_ptr().cast::<u8>().wrapping_add(lead),
            gap: size / S::STREAMS,
            pace: 256usize.div_ceil(S::STREAMS * passes),
            is_near,
        }
    }

    /// Keeps up with a pass that is about to work through `bytes`.
    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, simd: S, bytes: usize) {
        for stream in 0..S::STREAMS {
            for line in 0..bytes.div_ceil(S::STREAMS * 64) {
                let address = self.at.wrapping_add(stream * self.gap + line * 64);
                if self.is_near {
                    simd.prefetch_once(address);
                } else {
                    simd.prefetch(address);
                }
            }
        }
        self.at = self.at.wrapping_add(bytes * self.pace / 256);
    }
}
