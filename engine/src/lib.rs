//! Runs GGUF language models: tokens go in, and logits come out.
//!
//! Open a [`Gguf`], read its [`Shape`], and load a [`Decoder`]. Each call of [`Decoder::feed`] is
//! one *step*: one pass over the weights, which appends tokens to one or several [`Sequence`]s.
//!
//! From the top down:
//!
//! - `decoder` has the layers of each architecture, written against the trait `Backend`.
//! - `backend` implements that trait twice: with our kernels, and with candle's, which reach GPUs.
//! - `kernels` has the matrix products, attention and the recurrence, for each kind of processor.
//!
//! This crate is a part of git-agent, and is apart only so that it builds, and is tested on other
//! processors, by itself. Its interface may change in any release.

mod backend;
mod decoder;
mod gguf;
mod kernels;
mod saved;
mod sequence;
pub mod shape;

pub use backend::Compute;
pub use decoder::{Decoder, Feed};
pub use gguf::{Gguf, MOST_HEADER_BYTES, read_header};
pub use kernels::Cpu;
pub use saved::SavedSequence;
pub use sequence::Sequence;
pub use shape::Shape;
