//! The story of a task: a request is understood, a writer proposes trees, the verifier judges them,
//! and the best is committed with its evidence. Every front door calls these.

mod assessment;
mod attempt;
mod clarify;
mod conclude;
mod criteria;
pub mod demo;
mod download;
mod ending;
mod journal;
mod noted;
mod propose;
mod queue;
mod request;
mod retry;
mod revise;
mod run;
mod stop;
#[cfg(test)]
mod tests;

pub use noted::noted_requests;
pub use propose::Proposal;
pub use queue::{drain, enqueue, resume};
pub use request::Request;
pub use revise::{revise, verify, verify_taking};
pub use stop::{drop_task, stop};
