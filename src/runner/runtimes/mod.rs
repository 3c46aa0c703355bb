//! The interpreters that can be made to load a script of ours as they start.
//!
//! That script does what all of a language's runners share. It loads a runner's reporter once that
//! runner is in use, and notes which of the watched lines run.

pub(super) mod node;
pub(super) mod python;
pub(super) mod ruby;

use std::path::Path;

use super::hooks::{Shim, Variable};

/// An interpreter, and how our scripts get into it.
pub(super) struct Runtime {
    /// The file extension of its reporters.
    pub extension: &'static str,
    /// The name and the text of each script that its runners share.
    pub scripts: &'static [(&'static str, &'static str)],
    /// Gives the variables that make it load those scripts from a folder.
    pub variables: fn(&Path) -> Vec<Variable>,
    /// The shims that put those variables back, where a project's script has set them anew.
    pub shims: &'static [Shim],
}
