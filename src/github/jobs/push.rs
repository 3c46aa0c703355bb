//! When a branch moves, judges again the pull requests whose verdict that could alter.

use super::event::Push;
use super::{ActionsJob, handoff};
use crate::audit::{self, Subject, Target};
use crate::config;
use crate::error::Result;
use crate::gate::{self, Blocker, Mode, Notice};
use crate::git::{Oid, Repo};
use crate::github::api::Pull;
use crate::github::policy::judged::{KnownChecks, Posted};
use crate::github::policy::{landed, subject, verdict};
use crate::record::{Check, FileChange, Tier};

/// Judges the pull requests that a push affects, and notes the approvals of those that it merged.
pub fn judge_pulls(job: &ActionsJob, push: &Push, default_branch: &str) -> Result<Vec<Posted>> {
    let Some(branch) = push.name.strip_prefix("refs/heads/") else {
        return Ok(Vec::new());
    };
    job.fetch_branches()?;
    let before = job.fetch_commit(&push.before);
    // The default branch's policy says which branch each pull request is judged against.
    let alters_all =
        branch == default_branch && has_new_policy(&job.workspace.repo, branch, before);
    let mut pulls = job.api.open_pulls()?;
    // One that cannot even be compared is judged, which says why.
    pulls.retain(|pull| alters_all || is_altered(job, pull, branch, before).unwrap_or(true));

    // All old verdicts are withdrawn first, since judging takes a while. Whatever fails, the others
    // get their turn.
    let mut errors = Vec::new();
    for pull in &pulls {
        if let Err(error) = job.set_pending(&pull.head.sha) {
            errors.push(error);
        }
    }
    let mut statuses = Vec::new();
    for pull in &pulls {
        match verdict::refresh(job, pull.number, &KnownChecks::Unknown) {
            Ok(posted) => statuses.extend(posted),
            Err(error) => errors.push(error),
        }
    }
    if let Some((before, after)) = before.zip(job.fetch_commit(&push.after)) {
        landed::note_approvals(job, branch, before, after)?;
    }
    match errors.into_iter().next() {
        Some(first) => Err(first),
        None => Ok(statuses),
    }
}

/// Whether the policy on `branch` differs from the one at `before`.
fn has_new_policy(repo: &Repo, branch: &str, before: Option<Oid>) -> bool {
    let old = before.map(|commit| repo.entry(commit, config::PATH).ok().flatten());
    let new = repo
        .remote_tip(branch)
        .map(|commit| repo.entry(commit, config::PATH).ok().flatten());
    old != new
}

/// Whether moving `branch` on from `before` could alter a pull request's verdict. This takes no
/// call of the API, whose limit a busy repository would soon reach.
fn is_altered(job: &ActionsJob, pull: &Pull, branch: &str, before: Option<Oid>) -> Result<bool> {
    let repo = &job.workspace.repo;
    if subject::target(repo, &pull.base.branch)?.name != branch {
        return Ok(false);
    }
    let Some(before) = before else {
        return Ok(true);
    };
    if repo.commit_with_id(&pull.head.sha).is_none() {
        job.fetch_pull(pull)?;
    }
    let now = subject::of_pull(repo, pull)?;
    let then = Subject {
        target: Target::at(repo, branch, before)?,
        ..now.clone()
    };
    Ok(VerdictGrounds::of(repo, &now)? != VerdictGrounds::of(repo, &then)?)
}

/// All that the target gives to a verdict.
#[derive(PartialEq)]
struct VerdictGrounds {
    basis: String,
    files: Vec<FileGrounds>,
    needed_checks: Vec<Check>,
    blockers: Vec<Blocker>,
    notices: Vec<Notice>,
}

/// All that the target gives to the verdict on one file.
#[derive(PartialEq)]
struct FileGrounds {
    change: FileChange,
    tier: Tier,
    /// Whether the target has changed the file too.
    diverged: bool,
}

impl VerdictGrounds {
    /// Works them out from git's objects alone.
    fn of(repo: &Repo, subject: &Subject) -> Result<Self> {
        let facts = audit::facts_for_host(repo, subject)?;
        let verdict = gate::judge(&facts, Mode::Recorded);
        let files = facts.files.iter().map(|file| FileGrounds {
            change: file.change.clone(),
            tier: file.risk.tier,
            diverged: file.diverged,
        });
        Ok(Self {
            basis: handoff::basis(repo, subject)?,
            files: files.collect(),
            needed_checks: facts.needed(facts.own(subject.task.as_ref())),
            blockers: verdict.blockers().to_vec(),
            notices: verdict.notices().to_vec(),
        })
    }
}
