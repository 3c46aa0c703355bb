//! What the hooks remember of one conversation with an agent, its subagents included.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::origins::{Arrival, KnownCommits};
use super::protocol::Background;
use super::replies::Replies;
use super::snapshot::Snapshot;
use super::work::Work;
use crate::error::Result;
use crate::git::{Change, FileFavor, Repo};
use crate::ledger::NotedRequest;

/// One conversation in one checkout.
#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    pub last_prompt: Timestamp,
    /// The first prompt since the agent was last allowed to stop.
    pub turn: Option<Turn>,
    pub known: KnownCommits,
    /// Whether the agent has neither stopped nor been interrupted.
    pub is_working: bool,
    /// Whether the whole turn has been in a mode that allows no edits.
    pub is_planning: bool,
    /// Whether the client has called a tool hook. Until then, we cannot know that it ever will.
    pub reports_tools: bool,
    /// Whether its first prompt was missed, so that it answers for its whole branch.
    pub has_adopted_branch: bool,
    pub tools: Vec<RunningTool>,
    pub background: Background,
    pub work: Work,
    /// The files that nobody was seen to change during the turn.
    pub unclaimed: BTreeSet<String>,
    pub replies: Replies,
}

/// When a turn began, and on which branch.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub at: Timestamp,
    pub branch: Option<String>,
}

/// A tool that has started and may write.
#[derive(Serialize, Deserialize)]
pub struct RunningTool {
    pub id: String,
    pub started: Timestamp,
    /// The file or folder that it keeps to, from the checkout's root.
    pub path: Option<String>,
    pub is_subagents: bool,
    /// Whether it is the one whose end has called the hook.
    #[serde(skip)]
    pub is_ending: bool,
}

impl Conversation {
    /// Takes in the step between two snapshots, in which the agent may have made the changes `own`,
    /// and has not made `others`.
    pub fn follow(
        &mut self,
        repo: &Repo,
        (before, after): (&Snapshot, &Snapshot),
        own: &[&Change],
        others: &[&Change],
    ) -> Result<()> {
        // Otherwise the agent would answer for its old tests failing on someone else's new code.
        if !others.is_empty() && !self.is_working && self.work.is_judged {
            self.work = Work::default();
            self.replies.forget_verdict();
        }
        // During a turn, an edit to the agent's own lines is mostly that of a formatter.
        let favor = if self.is_working {
            FileFavor::Ours
        } else {
            FileFavor::Theirs
        };
        for edit in others {
            self.work.exclude(repo, edit, favor)?;
        }
        if own.is_empty() && self.work.is_empty() {
            return Ok(());
        }

        let arrival = Arrival::between(repo, &self.known, before, after)?;
        if self.work.is_empty() || self.work.foundation == before.head.to_string() {
            self.work.foundation = arrival.foundation().to_string();
        }
        if own.is_empty() {
            return Ok(());
        }
        let foreign = arrival.foreign_files()?;
        for &change in own {
            let mut edit = change.clone();
            if let Some(&pulled) = foreign.get(&change.path) {
                let incoming = Change {
                    after: pulled,
                    ..change.clone()
                };
                self.work.exclude(repo, &incoming, FileFavor::Ours)?;
                edit.before = pulled;
            }
            self.work.add(edit);
        }
        Ok(())
    }

    /// Ends the turn. Its requests go with the agent to a branch that it has made or chosen.
    pub fn end_turn(&mut self, repo: &Repo, session: &str) -> Result<()> {
        self.is_working = false;
        self.work.is_judged = true;
        let Some(turn) = self.turn.take() else {
            return Ok(());
        };
        let branch = repo.current_branch();
        if turn.branch == branch {
            return Ok(());
        }
        for mut request in NotedRequest::all(repo) {
            if request.session == session && request.at >= turn.at {
                request.branch = branch.clone();
                request.save(repo)?;
            }
        }
        Ok(())
    }

    /// The unclaimed files that the person is yet to hear of.
    pub fn take_unclaimed(&mut self) -> Vec<String> {
        let paths = std::mem::take(&mut self.unclaimed).into_iter();
        paths.filter(|path| !self.work.has(path)).collect()
    }
}
