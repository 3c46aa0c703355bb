//! All that a reviewer needs of one task, in one value.

use super::{replay, status};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::Facts;
use crate::gate::risk::FileRisk;
use crate::git::{Change, Entry, Oid, Repo};
use crate::report::{self, ChangedFile, Detail, ReviewSummary, Summary};
use crate::workspace::Workspace;

/// The most bytes of all diffs together. A reviewer reads more than that at a terminal.
const PATCH_BYTES: usize = 2 << 20;

/// The files that a task or a branch changes, each with its tier.
#[derive(Default)]
pub(super) struct RatedChanges {
    /// The commits between which they changed, if this clone has them.
    pub range: Option<(Oid, Oid)>,
    pub files: Vec<(Change, FileRisk)>,
}

/// A task with its reviews, its turns and the diff of each file.
pub fn detail(workspace: &Workspace, subject: &Subject) -> Result<Detail> {
    let repo = &workspace.repo;
    let mut detail = without_files(workspace, subject)?;
    let changes = if detail.task.listed.merged {
        landed_changes(repo, subject, &detail.task)?
    } else {
        open_changes(repo, subject, &audit::branch_facts(repo, subject)?)?
    };
    let mut room = PATCH_BYTES;
    for (change, risk) in changes.files {
        let mut patch = None;
        if room > 0 {
            patch = repo.patch(&change)?;
            room = room.saturating_sub(patch.as_ref().map_or(0, String::len));
        }
        // The diff that uses up the room is left out too, so that the total stays within the limit.
        let too_large = room == 0;
        detail.files.push(ChangedFile {
            risk,
            modes: [change.before.map(octal_mode), change.after.map(octal_mode)],
            patch: if too_large { None } else { patch },
            too_large,
        });
    }
    Ok(detail)
}

fn octal_mode(entry: Entry) -> String {
    format!("{:o}", entry.mode)
}

/// Like [`detail`], with `files` left empty.
pub(super) fn without_files(workspace: &Workspace, subject: &Subject) -> Result<Detail> {
    let repo = &workspace.repo;
    let task = status::summary(workspace, subject)?;
    let tree = repo.fingerprint(subject.tip)?;
    // Results about other code prove no criterion.
    let evidence = task
        .evidence
        .as_ref()
        .filter(|it| task.listed.merged || it.tree == tree);
    let results = evidence.map_or(&[][..], |evidence| &evidence.verifier_result);
    let history = replay(workspace, subject, false, false)?;
    let rules = subject.target.rules_commit();
    let reviews = audit::statements(repo, subject.tip, &task.listed.id, rules)?;
    Ok(Detail {
        commit: subject.tip.to_string(),
        criteria: report::standings(&task.intent, evidence, results),
        round: task.intent.round(),
        round_limit: subject.target.policy.limits.rounds,
        reviews: reviews.iter().map(ReviewSummary::new).collect(),
        turns: history.turns,
        transitions: history.transitions,
        files: Vec::new(),
        task,
    })
}

/// All that an approval would cover, which for a stacked task is more than its own.
pub(super) fn open_changes(repo: &Repo, subject: &Subject, facts: &Facts) -> Result<RatedChanges> {
    let files = facts
        .files
        .iter()
        .map(|file| (Change::from(&file.change), file.risk.clone()));
    Ok(RatedChanges {
        range: Some((subject.fork(repo)?, subject.tip)),
        files: files.collect(),
    })
}

/// What a merged task changed: between the commits that it checked, or else in the squash that
/// brought its record.
pub(super) fn landed_changes(
    repo: &Repo,
    subject: &Subject,
    task: &Summary,
) -> Result<RatedChanges> {
    let Some(evidence) = &task.evidence else {
        return Ok(RatedChanges::default());
    };
    let base = evidence
        .base
        .as_ref()
        .and_then(|id| repo.commit_with_id(id));
    let commit = evidence
        .commit
        .as_ref()
        .and_then(|id| repo.commit_with_id(id));
    let range = match base.zip(commit) {
        None => audit::landing(repo, subject.tip, &task.listed.id)?,
        checked => checked,
    };
    let Some((from, to)) = range else {
        return Ok(RatedChanges::default());
    };
    let links = repo.links(&[from, to])?;
    let mut files = Vec::new();
    for change in audit::code_changes(repo, from, to)? {
        // A squash may hold other tasks' files too.
        if task.listed.changed_files.contains(&change.path) {
            let risk = audit::rate(repo, &subject.target, &change, &links, task.intent.tier)?;
            files.push((change, risk));
        }
    }
    Ok(RatedChanges { range, files })
}
