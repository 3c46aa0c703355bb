//! A task's or a branch's files as a reviewer meets them: renames joined, the sensitive first, and
//! each with what is new since that reviewer's last word.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{detail, inbox};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::risk::FileRisk;
use crate::gate::{self, Attested};
use crate::git::{Change, Entry, Oid, Repo};
use crate::record::{FileChange, Statement, Tier};
use crate::report::{ReviewSummary, Reviewable, ReviewedFile};
use crate::workspace::Workspace;

pub fn reviewable(workspace: &Workspace, subject: &Subject) -> Result<Reviewable> {
    let repo = &workspace.repo;
    let task = subject.task.as_ref().map(|_| detail::without_files(workspace, subject)).transpose()?;
    let facts = audit::branch_facts(repo, subject)?;
    let merged = subject.is_merged(repo)?;
    let (range, changes) = match task.as_ref().filter(|_| merged) {
        Some(task) => detail::landed(repo, subject, &task.task)?,
        None => (Some((subject.fork(repo)?, subject.tip)), detail::open(&facts)),
    };
    let me = repo.identity().ok();
    let own = facts.statements.iter().filter(|attested| Some(&attested.statement.reviewer) == me.as_ref());
    let last: Option<&Attested> =
        own.max_by_key(|attested| attested.statement.created_at).filter(|_| !merged);
    let mut files = match range {
        Some(range) => joined(repo, range, &changes)?,
        None => Vec::new(),
    };
    files.sort_by_key(|file| Reverse(file.risk.tier));
    let since = last.map(|last| since(repo, subject.tip, &last.statement, &changes)).transpose()?;
    Ok(Reviewable {
        commit: subject.tip.to_string(),
        branch: subject.branch.clone(),
        target: subject.target.name.clone(),
        subjects: repo.subjects(Some(subject.fork(repo)?), subject.tip, 20)?,
        merged,
        gate: gate::judge(&facts),
        conflicts: if merged { Vec::new() } else { inbox::conflicts(repo, subject, &facts)? },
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

fn joined(repo: &Repo, (from, to): (Oid, Oid), changes: &[(Change, FileRisk)]) -> Result<Vec<ReviewedFile>> {
    let paths_lacking = |side: fn(&Change) -> Option<Entry>| -> Vec<&str> {
        changes
            .iter()
            .filter(|(change, _)| side(change).is_none())
            .map(|(change, _)| change.path.as_str())
            .collect()
    };
    let (added, deleted) = (paths_lacking(|change| change.before), paths_lacking(|change| change.after));
    let renames = match added.is_empty() || deleted.is_empty() {
        true => Vec::new(),
        false => repo.renames(from, to, &[added, deleted].concat())?,
    };
    let mut files: Vec<_> =
        changes.iter().map(|(change, risk)| ReviewedFile::new(change, risk.clone())).collect();
    for (old, new) in renames {
        let place = |path: &str| files.iter().position(|file| file.risk.path == path);
        let Some((old_at, new_at)) = place(&old).zip(place(&new)) else { continue };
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
    tip: Oid,
    statement: &Statement,
    changes: &[(Change, FileRisk)],
) -> Result<Vec<ReviewedFile>> {
    let seen = statement.files.iter().map(|file: &FileChange| (file.path.as_str(), Change::from(file)));
    let mut seen: HashMap<_, _> = seen.collect();
    let mut files = Vec::new();
    let mut add = |now: &Change, risk: FileRisk, then: Option<Change>| {
        let carried = then.and_then(|then| match (then.before, then.after, now.before) {
            (old, changed, new) if old == new => Some(changed),
            (Some(old), Some(changed), Some(new)) => repo.rebased(old, changed, new).map(Some),
            _ => None,
        });
        // Where that cannot be worked out, the whole change is new.
        let is_here = |side: &Option<Entry>| {
            side.is_none_or(|entry| entry.is_submodule() || repo.blob(entry.id).is_ok())
        };
        let before = carried.filter(is_here).unwrap_or(now.before);
        files.extend(
            (before != now.after).then(|| ReviewedFile::new(&Change { before, ..now.clone() }, risk)),
        );
    };
    for (now, risk) in changes {
        add(now, risk.clone(), seen.remove(now.path.as_str()));
    }
    for file in &statement.files {
        if let Some(then) = seen.remove(file.path.as_str()) {
            let (path, entry) = (file.path.clone(), repo.entry(tip, &file.path)?);
            let risk =
                FileRisk { path: path.clone(), tier: Tier::L0, reason: "its change was taken back".into() };
            add(&Change { path, before: entry, after: entry }, risk, Some(then));
        }
    }
    files.sort_by_key(|file| Reverse(file.risk.tier));
    Ok(files)
}
