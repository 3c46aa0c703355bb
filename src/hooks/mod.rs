//! The hooks in git and in other coding agents: putting them in place, and what they decide. They never reach a model.

pub mod agents;
mod block;
mod install;
pub mod merge;
pub mod push;
mod shim;

pub use install::{install, uninstall};

/// Set by `doctor`. A hook that sees it only says [`FIRED`] and fails, which ends the operation.
pub const PROBE: &str = "GIT_AGENT_PROBE";
pub const FIRED: &str = "git-agent's hook fired";

/// What a hook has to say, and whether git may go on.
#[derive(Default)]
pub struct Ruling {
    pub lines: Vec<String>,
    pub blocks: bool,
}
