//! Products, attention and the recurrence, written once over vectors of 16 lanes. A processor adds
//! only its instructions, in `cpu`.
//!
//! A token's result never depends on the tokens that share its step, since integer sums are exact
//! and floats are added in one fixed order. So guessing and batching change no bit of the logits.
//!
//! Code gets a processor's instructions only by being inlined into `Floats::run`, which is why
//! every function and closure on the way there says `#[inline(always)]`.

#![expect(unsafe_code)]
#![expect(
    clippy::needless_range_loop,
    reason = "loops over registers index several arrays alike"
)]

mod attention;
mod buffer;
mod cpu;
mod formats;
mod matrix;
mod prefetch;
mod recurrence;
mod simd;
#[cfg(test)]
mod tests;

pub use attention::{CachedHead, PAGE, QUERIES, Query};
pub use buffer::Buffer;
pub use cpu::Cpu;
pub use matrix::TiledMatrix;
pub use recurrence::{NewTokens, Recurrence, RecurrentState, STRIP};

use cpu::with_simd;
use simd::Floats;

/// The activation function that a gate applies to its values before they multiply others.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    Silu,
    Sigmoid,
}

impl Cpu {
    /// Multiplies each of `values` by what `kind` makes of its gate.
    pub(crate) fn gate(self, kind: Gate, gates: &[f32], values: &mut [f32]) {
        with_simd!(self, simd => simd.run(#[inline(always)] || gate(simd, kind, gates, values)))
    }

    /// Attends with up to [`QUERIES`] queries that share a key head.
    pub(crate) fn attend(self, head: &CachedHead, queries: &[Query], out: &mut [f32]) {
        with_simd!(self, simd => attention::attend(simd, head, queries, out))
    }
}

/// The logistic function, for the few values that are not worth a vector.
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

#[inline(always)]
fn gate<S: Floats>(simd: S, kind: Gate, gates: &[f32], values: &mut [f32]) {
    let (gates, last_gates) = gates.as_chunks();
    let (values, last_values) = values.as_chunks_mut();
    for (gates, values) in gates.iter().zip(values) {
        let activated = activate(simd, kind, simd.load(gates));
        *values = simd.store(simd.mul(activated, simd.load(values)));
    }
    // The rest goes through the same vector code, so that a value's place changes no bit of it.
    for (&gate, value) in last_gates.iter().zip(last_values) {
        *value *= simd.store(activate(simd, kind, simd.splat(gate)))[0];
    }
}

#[inline(always)]
fn activate<S: Floats>(simd: S, kind: Gate, gates: S::F32s) -> S::F32s {
    let factor = match kind {
        Gate::Silu => gates,
        Gate::Sigmoid => simd.splat(1.0),
    };
    simd.times_sigmoid(factor, gates)
}
