//! Reads source code: its encoding, syntax and outline, and where in a tree something is.

mod answers;
#[cfg(feature = "web")]
pub mod difference;
pub mod edit;
#[cfg(feature = "web")]
mod highlight;
mod index;
mod mentions;
pub mod outline;
mod probe;
mod ranking;
pub mod search;
mod source;
mod syntax;
mod test_code;

pub use answers::Answer;
pub use mentions::Mentions;
pub use probe::Probes;
pub use ranking::{FileRanking, relevant_definitions};
pub use source::Source;
pub use syntax::Parsed;
pub use test_code::RustFile;
