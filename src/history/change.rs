//! A task's or a branch's files as a reviewer meets them: renames joined, the sensitive first, and
//! each with what is new since that reviewer's last word.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{detail, inbox};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::risk::FileRisk;
use crate::gate::{self, Attested, Mode};
use crate::git::{Change, Entry, Oid, Repo};
use crate::record::{FileChange, Statement, Tier};
use crate::report::{ReviewSummary, Reviewable, ReviewedFile};
use crate::workspace::Workspace;

pub fn reviewable(workspace: &Workspace, subject: &Subject) -> Result<Reviewable> {
    let repo = &workspace.repo;
    let task = subject
        .task
        .as_ref()
        .map(|_| detail::without_files(workspace, subject))
        .transpose()?;
    let facts = audit::branch_facts(repo, subject)?;
    let merged = subject.is_merged(repo)?;
    let (range, changes) = match task.as_ref().filter(|_| merged) {
        Some(task) => detail::landed(repo, subject, &task.task)?,
        None => (
            Some((subject.fork(repo)?, subject.tip)),
            detail::open(&facts),
        ),
    };
    let me = repo.identity().ok();
    let own = facts
        .statements
        .iter()
        .filter(|attested| Some(&attested.statement.reviewer) == me.as_ref());
    let last: Option<&Attested> = own
        .max_by_key(|attested| attested.statement.created_at)
        .filter(|_| !merged);
    let mut files = match range {
        Some(range) => joined(repo, range, &changes)?,
        None => Vec::new(),
    };
    files.sort_by_key(|file| Reverse(file.risk.tier));
    let since = last
        .map(|last| since(repo, subject, &last.statement, &files))
        .transpose()?;
    Ok(Reviewable {
        commit: subject.tip.to_string(),
        branch: subject.branch.clone(),
        target: subject.target.name.clone(),
        subjects: repo.subjects(Some(subject.fork(repo)?), subject.tip, 20)?,
        merged,
        gate: gate::judge(&facts, Mode::Recorded),
        conflicts: if merged {
            Vec::new()
        } else {
            inbox::conflicts(repo, subject, &facts)?
        },
        evidence_is_current: task
            .as_ref()
            .and_then(|task| task.task.evidence.as_ref())
            .is_some_and(|evidence| merged || evidence.tree == facts.tree),
        files,
        last_review: last.map(ReviewSummary::new),
        since_last_review: since,
        task,
    })
}

fn joined(
    repo: &Repo,
    (from, to): (Oid, Oid),
    changes: &[(Change, FileRisk)],
) -> Result<Vec<ReviewedFile>> {
    let paths_lacking = |side: fn(&Change) -> Option<Entry>| -> Vec<&str> {
        changes
            .iter()
            .filter(|(change, _)| side(change).is_none())
            .map(|(change, _)| change.path.as_str())
            .collect()
    };
    let (added, deleted) = (
        paths_lacking(|change| change.before),
        paths_lacking(|change| change.after),
    );
    let renames = match added.is_empty() || deleted.is_empty() {
        true => Vec::new(),
        false => repo.renames(from, to, &[added, deleted].concat())?,
    };
    let mut files: Vec<_> = changes
        .iter()
        .map(|(change, risk)| ReviewedFile::new(change, risk.clone()))
        .collect();
    for (old, new) in renames {
        let place = |path: &str| files.iter().position(|file| file.risk.path == path);
        let Some((old_at, new_at)) = place(&old).zip(place(&new)) else {
            continue;
        };
        let ReviewedFile { risk, before, .. } = files[old_at].clone();
        let file = &mut files[new_at];
        if risk.tier > file.risk.tier {
            file.risk = FileRisk { path: new, ..risk };
        }
        (file.old_path, file.before) = (Some(old), before);
        files.remove(old_at);
    }
    Ok(files)
}

/// From each file as the statement saw it, carried over to the present base, to the file as it is.
fn since(
    repo: &Repo,
    subject: &Subject,
    statement: &Statement,
    files: &[ReviewedFile],
) -> Result<Vec<ReviewedFile>> {
    let mut seen: HashMap<_, _> = statement
        .files
        .iter()
        .map(|file| (file.path.as_str(), Change::from(file)))
        .collect();
    let mut pairs = Vec::new();
    for file in files {
        let (then, at_old_path) = (
            seen.remove(file.risk.path.as_str()),
            file.old_path.as_deref().and_then(|path| seen.remove(path)),
        );
        let is_rename_new = then.is_none();
        let then = match (then, at_old_path) {
            (Some(then), Some(old)) => Some(Change {
                before: old.before,
                ..then
            }),
            (then, old) => then.or(old),
        };
        pairs.push((
            ReviewedFile {
                old_path: file.old_path.clone().filter(|_| is_rename_new),
                ..file.clone()
            },
            then,
        ));
    }
    let links = repo.links(&[subject.tip])?;
    for then in statement
        .files
        .iter()
        .filter_map(|file| seen.remove(file.path.as_str()))
    {
        let (path, entry) = (then.path.clone(), repo.entry(subject.tip, &then.path)?);
        let now = Change {
            path: path.clone(),
            before: entry,
            after: entry,
        };
        let tier = audit::rate(repo, &subject.target, &then, &links, Tier::L0)
            .map_or(Tier::L0, |risk| risk.tier);
        pairs.push((
            ReviewedFile::new(
                &now,
                FileRisk {
                    path,
                    tier,
                    reason: "its change was taken back".into(),
                },
            ),
            Some(then),
        ));
    }
    let new_part = |(file, then): (ReviewedFile, Option<Change>)| {
        let ReviewedFile {
            risk,
            old_path,
            before,
            after,
        } = file;
        let now = Change::from(&FileChange {
            path: risk.path.clone(),
            before,
            after,
        });
        // Where that cannot be worked out, the whole change is new.
        let before = then
            .and_then(|then| carried(repo, &then, now.before))
            .unwrap_or(now.before);
        (before != now.after || old_path.is_some()).then(|| ReviewedFile {
            old_path,
            ..ReviewedFile::new(&Change { before, ..now }, risk)
        })
    };
    let mut files: Vec<_> = pairs.into_iter().filter_map(new_part).collect();
    files.sort_by_key(|file| Reverse(file.risk.tier));
    Ok(files)
}

/// What `change` makes of `base`, if this clone has it and nothing conflicts.
fn carried(repo: &Repo, change: &Change, base: Option<Entry>) -> Option<Option<Entry>> {
    match (change.before, change.after, base) {
        (old, Some(changed), new) if old == new => {
            (changed.is_submodule() || repo.blob(changed.id).is_ok()).then_some(Some(changed))
        }
        (old, None, new) if old == new => Some(None),
        (old, changed, new) => repo.rebased(old?, changed?, new?).map(Some),
    }
}
