//! The gate on GitHub: what a pull request changes, who approved it, and its verdict.

pub mod judged;
pub mod landed;
pub mod opinions;
pub mod rules;
pub mod subject;
pub mod verdict;
