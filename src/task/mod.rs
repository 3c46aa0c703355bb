//! The story of a task: a request is understood, a writer proposes trees, the verifier judges them,
//! and the best is committed with its evidence. Every front door calls these.
//!
//! - [`request`] checks what a person asked for, and [`propose`] turns it into an intent.
//! - [`run`] has the main loop, in which each round makes one [`attempt`]. [`retry`] says whether
//!   another follows.
//! - [`writers`] has several go through that loop, and keeps one attempt or asks a question.
//! - [`conclude`] commits the best attempt and its [`evidence`]. [`outcome`] says why the run stopped.
//! - [`revise`], [`reverify`] and [`queue`] begin later runs of a task that exists.

mod assessment;
mod attempt;
mod conclude;
mod criteria;
pub mod demo;
mod download;
mod evidence;
mod journal;
mod noted_requests;
mod outcome;
mod propose;
mod queue;
mod reopen;
mod request;
mod resume;
mod retry;
mod reverify;
mod review;
mod revise;
mod run;
mod stop;
#[cfg(test)]
mod tests;
mod writers;

pub use noted_requests::noted_requests;
pub use propose::Proposal;
pub use queue::{drain, enqueue};
pub use request::TaskRequest;
pub use resume::resume;
pub use reverify::{verify, verify_taking};
pub use revise::revise;
pub use stop::{drop_task, stop};
