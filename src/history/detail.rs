//! All that a reviewer needs of one task, in one value.

use super::{replay, status};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::Facts;
use crate::gate::risk::FileRisk;
use crate::git::{Change, Oid, Repo};
use crate::record::Evidence;
use crate::report::{self, ChangedFile, Detail, ReviewSummary, Summary};
use crate::workspace::Workspace;

/// Of all diffs together. A reviewer reads more than that at a terminal.
const PATCH_BYTES: usize = 2 << 20;

type Changes = Vec<(Change, FileRisk)>;

pub fn detail(workspace: &Workspace, subject: &Subject) -> Result<Detail> {
    let (repo, detail) = (&workspace.repo, without_files(workspace, subject)?);
    let changes = match detail.task.listed.merged {
        true => landed(repo, subject, &detail.task)?.1,
        false => open(&audit::branch_facts(repo, subject)?),
    };
    let (mut files, mut room) = (Vec::new(), PATCH_BYTES);
    for (change, risk) in changes {
        let patch = if room > 0 {
            repo.patch(&change)?
        } else {
            Some(String::new())
        };
        room = room.saturating_sub(patch.as_ref().map_or(0, String::len));
        let [before, after] =
            [change.before, change.after].map(|side| side.map(|entry| format!("{:o}", entry.mode)));
        files.push(ChangedFile {
            risk,
            modes: [before, after],
            too_large: room == 0,
            patch: patch.filter(|_| room > 0),
        });
    }
    Ok(Detail { files, ..detail })
}

pub(super) fn without_files(workspace: &Workspace, subject: &Subject) -> Result<Detail> {
    let (repo, task) = (&workspace.repo, status::summary(workspace, subject)?);
    let tree = repo.fingerprint(subject.tip)?;
    let current = task
        .evidence
        .as_ref()
        .filter(|evidence| task.listed.merged || evidence.tree == tree);
    let history = replay::replay(workspace, subject, false, false)?;
    let reviews = audit::statements(
        repo,
        subject.tip,
        &task.listed.id,
        subject.target.rules_commit(),
    )?;
    Ok(Detail {
        commit: subject.tip.to_string(),
        criteria: report::standings(
            &task.intent,
            current.map_or(&[], |evidence| &evidence.verifier_result),
        ),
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
pub(super) fn open(facts: &Facts) -> Changes {
    facts
        .files
        .iter()
        .map(|file| ((&file.change).into(), file.risk.clone()))
        .collect()
}

/// What a merged task changed, and between which commits: those that it checked, or else in the squash that
/// brought its record.
pub(super) fn landed(
    repo: &Repo,
    subject: &Subject,
    task: &Summary,
) -> Result<(Option<(Oid, Oid)>, Changes)> {
    let Some(Evidence { base, commit, .. }) = &task.evidence else {
        return Ok(Default::default());
    };
    let known = |id: &Option<String>| repo.commit_with_id(id.as_ref()?);
    let range = match known(base).zip(known(commit)) {
        None => audit::landing(repo, subject.tip, &task.listed.id)?,
        checked => checked,
    };
    let Some((from, to)) = range else {
        return Ok(Default::default());
    };
    let links = repo.links(&[from, to])?;
    let rated = |change: Change| {
        audit::rate(repo, &subject.target, &change, &links, task.intent.tier)
            .map(|risk| (change, risk))
    };
    let own = audit::code_changes(repo, from, to)?
        .into_iter()
        .filter(|change| task.listed.changed_files.contains(&change.path));
    Ok((range, own.map(rated).collect::<Result<_>>()?))
}
