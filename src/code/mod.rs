//! Reads and edits source code, and finds where in a tree something is.

#[cfg(feature = "web")]
pub mod difference;
pub mod edit;
#[cfg(feature = "web")]
mod highlight;
mod index;
mod legacy;
mod mentions;
mod ranking;
pub mod search;
mod source;
pub mod test_lines;

pub use mentions::Mentions;
pub use ranking::{FileRanking, relevant_definitions};
pub use source::Source;
