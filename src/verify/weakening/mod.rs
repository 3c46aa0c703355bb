//! Decides, from runs and from the diff, whether a change has weakened its tests. Pure.
//!
//! A false accusation costs more trust than a miss, so a weak sign is only a doubt.

mod diff;
mod rules;
mod signs;
mod strictness;

pub use diff::Diff;
pub use rules::{Runs, judge};
