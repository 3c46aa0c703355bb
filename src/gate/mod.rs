//! Decides whether a change may land.
//!
//! Nothing here reads a file, runs git or calls a model, so equal facts give equal verdicts on a
//! laptop and in CI. [`crate::audit`] gathers the [`Facts`], [`judge`] turns them into a
//! [`Verdict`], and [`crate::report`] puts that into words.

mod chain;
pub mod checks;
mod evidence;
mod facts;
mod judge;
mod people;
mod reviews;
pub mod risk;
#[cfg(test)]
mod tests;
mod verdict;
mod waivers;

pub use chain::Chains;
pub use evidence::EvidenceGap;
pub use facts::{Attested, Excerpt, Facts, RatedFile, TaskRecord, newest};
pub use judge::{Mode, Twin, judge};
pub use people::{is_same_person, name_and_email};
pub use reviews::{ReviewFlaw, Reviews};
pub use verdict::{Blocker, FailedCheck, Invocation, Notice, Verdict};
pub use waivers::findings_of;
