//! `init` and `doctor`: making a repository ready, and proving that it is.

mod agents;
mod doctor;
mod policy;
pub mod projects;
mod protection;
pub mod risk_rules;

pub use doctor::{Diagnosis, doctor};
pub use policy::{PolicyChoices, write_attributes, write_policy};
