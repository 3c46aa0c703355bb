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
mod recurrence;
mod simd;
#[cfg(test)]
mod tests;

pub use attention::{Head, PAGE, QUERIES, Query};
pub use buffer::Buffer;
pub use cpu::Cpu;
pub use matrix::Tiled;
pub use recurrence::{Memory, Recurrence, STRIP};

use cpu::on;
use simd::Floats;

/// What a gate makes of its values before they multiply others.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    Silu,
    Sigmoid,
}

impl Cpu {
    /// Multiplies each of `values` by what `kind` makes of its gate.
    pub(crate) fn gate(self, kind: Gate, gates: &[f32], values: &mut [f32]) {
        on!(self, s => s.run(#[inline(always)] || gate(s, kind, gates, values)))
    }

    /// Attends with up to [`QUERIES`] queries that share a key head.
    pub(crate) fn attend(self, head: &Head, queries: &[Query], out: &mut [f32]) {
        on!(self, s => attention::attend(s, head, queries, out))
    }
}

#[inline(always)]
fn gate<S: Floats>(s: S, kind: Gate, gates: &[f32], values: &mut [f32]) {
    let ((gates, last_gates), (values, last_values)) = (gates.as_chunks(), values.as_chunks_mut());
    for (gates, values) in gates.iter().zip(values) {
        let gates = s.load(gates);
        let opened = s.times_sigmoid(
            if kind == Gate::Silu {
                gates
            } else {
                s.all(1.0)
            },
            gates,
        );
        *values = s.store(s.mul(opened, s.load(values)));
    }
    for (&gate, value) in last_gates.iter().zip(last_values) {
        let opened = s.times_sigmoid(
            s.all(if kind == Gate::Silu { gate } else { 1.0 }),
            s.all(gate),
        );
        *value *= s.store(opened)[0];
    }
}
