//! Runs GGUF language models: tokens go in, and logits come out.
//!
//! This crate is a part of git-agent, and is apart only so that it builds, and is tested on other
//! processors, by itself. Its interface may change in any release.

mod backend;
mod decoder;
mod gguf;
mod kernels;
mod sequence;
pub mod shape;

pub use backend::Compute;
pub use decoder::{Decoder, Feed};
pub use gguf::{Gguf, MOST_HEADER_BYTES, read_header};
pub use kernels::Cpu;
pub use sequence::Sequence;
pub use shape::Shape;
