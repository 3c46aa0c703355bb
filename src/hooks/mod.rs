//! The hooks in git and in other coding agents: how they are installed, and what they decide.
//! No hook reaches a model.

pub mod agents;
mod block;
mod install;
pub mod merge;
pub mod push;
mod shim;

use std::path::Path;

pub use install::{install, uninstall};

use crate::error::Error;
use crate::{file, text};

/// The variable that `doctor` sets. A hook that sees it only prints [`FIRED`] and fails, which
/// ends the git operation.
pub const PROBE: &str = "GIT_AGENT_PROBE";

/// What a hook prints when it is probed.
pub const FIRED: &str = "git-agent's hook fired";

/// What a hook has to say, and whether git may go on.
#[derive(Default)]
pub struct HookDecision {
    pub lines: Vec<String>,
    pub blocks: bool,
}

impl HookDecision {
    fn say(&mut self, text: String) {
        self.lines.push(text);
    }

    fn block(&mut self, reason: String) {
        self.say(reason);
        self.blocks = true;
    }
}

/// Whether the file at `path` can be read, and contains `words`.
fn mentions(path: &Path, words: &str) -> bool {
    file::read(path).is_ok_and(|bytes| text::decode(&bytes).contains(words))
}

/// The refusal to uninstall a hook from which the user's `addition` cannot be separated.
fn edited_by_user(path: &Path, addition: &str) -> Error {
    Error::input(format!(
        "git-agent's part of {} holds an edit of yours, so nothing was removed: {}",
        path.display(),
        text::shorten(addition, 200)
    ))
    .hint("take your edit or git-agent's part out, then run `git agent hooks uninstall` again")
}
