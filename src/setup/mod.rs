//! `init` and `doctor`: making a repository ready, and proving that it is.

mod agents;
mod ci_jobs;
pub mod discovery;
mod doctor;
mod policy;
mod program_origin;
pub mod projects;
mod protection;
pub mod risk_rules;

pub use ci_jobs::{CiHost, CiJob};
pub use doctor::{Diagnosis, doctor};
pub use policy::{
    PolicyChoices, leave_out_check, protected_filter, write_attributes, write_policy,
};
pub use program_origin::{ProgramOrigin, is_plain};
