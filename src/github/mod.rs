//! GitHub: `pr`, and the steps that handle an event of Actions.
//!
//! [`acknowledge`], [`fetch`] and [`report`] hold a token, and read a pull request only as git
//! objects. [`work`] runs its code and the model, and holds none. What it hands over is a claim:
//! the tier, the rules and the approvals are always worked out again by [`report`].

mod api;
mod comments;
mod install;
mod jobs;
mod policy;
mod pull;

pub use api::Api;
pub use api::address::RepoAddress;
pub use install::Workflows;
pub use jobs::ActionsJob;
pub use jobs::event::ActionsEvent;
pub use jobs::report::report;
pub use jobs::respond::acknowledge;
pub use jobs::work::{fetch, work};
pub use policy::rules::diagnose;
pub use pull::{Publication, open_pull};
