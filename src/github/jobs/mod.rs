//! The jobs of a workflow run: which event started it, and what is done about that.

mod attempts;
mod deliver;
pub mod event;
mod fetch;
pub mod handoff;
mod lock;
pub mod order;
mod push;
pub mod report;
pub mod respond;
mod review;
pub mod work;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::Access;
use crate::github::api::{Api, CommitState};
use crate::workspace::Workspace;

/// What a step that holds the token works with.
pub struct ActionsJob<'a> {
    pub workspace: &'a Workspace,
    pub api: Api,
    /// The credentials with which git fetches and pushes.
    pub access: Access,
    /// The account that the token comments as. Only its comments are trusted to be ours.
    pub login: String,
    /// The folder that holds what the work step has handed over.
    pub handoff: PathBuf,
    /// The web page of this run, to which each status links.
    pub run_url: Option<String>,
    /// The numbers of the pull requests and issues whose lock this run holds.
    pub locks: RefCell<BTreeSet<u64>>,
}

impl ActionsJob<'_> {
    /// Sets the gate's status on a commit.
    pub(in crate::github) fn set_status(
        &self,
        sha: &str,
        state: CommitState,
        description: &str,
    ) -> Result<()> {
        let link = self.run_url.as_deref();
        self.api.set_status(sha, state, description, link)
    }

    /// Withdraws a commit's verdict until a new one is posted.
    pub(in crate::github) fn set_pending(&self, sha: &str) -> Result<()> {
        self.set_status(sha, CommitState::Pending, "Judging")
    }

    /// Writes a remark to the run's log.
    pub(in crate::github) fn notice(&self, text: impl Into<String>) {
        self.workspace.events().notice(text.into());
    }
}
