//! Reads source code: its encoding, syntax and outline, and where in a tree something is.

pub mod edit;
mod index;
mod mentions;
pub mod outline;
mod probe;
mod ranking;
pub mod search;
mod source;
mod syntax;

pub use mentions::Mentions;
pub use probe::{changes_inline_tests, probes};
pub use ranking::{FileRanking, relevant_definitions};
pub use source::Source;
pub use syntax::Parsed;
