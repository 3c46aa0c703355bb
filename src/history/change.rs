//! A task's or a branch's files as a reviewer meets them: renames joined, the sensitive first, and
//! each with what is new since that reviewer's last word.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::detail::{self, RatedChanges};
use super::inbox;
use super::marks::CheckedCode;
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::risk::FileRisk;
use crate::gate::{self, Attested, Facts, Mode};
use crate::git::{Change, Entry, Oid, Repo};
use crate::record::{Decision, FileChange, Statement, Tier};
use crate::report::{ReviewSummary, Reviewable, ReviewedFile};
use crate::workspace::Workspace;

/// The most commits whose subjects are shown.
const MOST_SUBJECTS: usize = 20;

/// All that the page shows of a task or a branch under review.
pub fn reviewable(workspace: &Workspace, subject: &Subject) -> Result<Reviewable> {
    let repo = &workspace.repo;
    let task = match subject.task {
        Some(_) => Some(detail::without_files(workspace, subject)?),
        None => None,
    };
    let facts = audit::branch_facts(repo, subject)?;
    let merged = subject.is_merged(repo)?;
    let changes = match &task {
        Some(detail) if merged => detail::landed_changes(repo, subject, &detail.task)?,
        _ => detail::open_changes(repo, subject, &facts)?,
    };
    let files = with_renames_joined(repo, &changes)?;
    let evidence = task.as_ref().and_then(|it| it.task.evidence.as_ref());
    let evidence = evidence.filter(|it| merged || it.tree == facts.tree);
    let code = CheckedCode {
        repo,
        commit: changes.range.map_or(subject.tip, |(_, to)| to),
        files: &files,
    };
    let mut reviewable = Reviewable {
        commit: subject.tip.to_string(),
        branch: subject.branch.clone(),
        target: subject.target.name.clone(),
        subjects: repo.subjects(Some(subject.fork(repo)?), subject.tip, MOST_SUBJECTS)?,
        merged,
        gate: gate::judge(&facts, Mode::Recorded),
        conflicts: Vec::new(),
        evidence_is_current: evidence.is_some(),
        marks: evidence.map_or_else(Vec::new, |it| code.marks(it)),
        test_places: evidence.map_or_else(BTreeMap::new, |it| code.test_places(it)),
        files,
        last_review: None,
        since_last_review: None,
        approved: false,
        task,
    };
    if merged {
        return Ok(reviewable);
    }
    reviewable.conflicts = inbox::conflicts(repo, subject, &facts)?;
    if let Some(last) = own_last_review(repo, &facts) {
        let new = changes_since(repo, subject, &last.statement, &reviewable.files)?;
        reviewable.approved = last.statement.decision == Decision::Approve
            && last.statement.tree == facts.tree
            && new.is_empty()
            && gate::Reviews::of(&facts).flaw(last).is_none();
        reviewable.last_review = Some(ReviewSummary::new(last));
        reviewable.since_last_review = Some(new);
    }
    Ok(reviewable)
}

/// The latest statement by whoever git takes the user for.
fn own_last_review<'a>(repo: &Repo, facts: &'a Facts) -> Option<&'a Attested> {
    // Someone without a git identity can still read the page, and just has no last review.
    let user = repo.identity().ok()?;
    let standing = gate::Reviews::of(facts).rejections;
    facts
        .statements
        .iter()
        .filter(|attested| attested.statement.reviewer == user)
        .max_by_key(|attested| {
            // Times are whole seconds. Within one, an approval follows the rejections that it has
            // lifted, and comes before those that still stand.
            let stands = standing.iter().any(|other| other.id == attested.id);
            let approves = attested.statement.decision == Decision::Approve;
            (attested.statement.created_at, stands, approves)
        })
}

/// The files, the sensitive first, with the two halves of each rename as one.
fn with_renames_joined(repo: &Repo, changes: &RatedChanges) -> Result<Vec<ReviewedFile>> {
    let Some((from, to)) = changes.range else {
        return Ok(Vec::new());
    };
    let mut files: Vec<_> = changes
        .files
        .iter()
        .map(|(change, risk)| ReviewedFile::new(change, risk.clone()))
        .collect();
    for (old_path, new_path) in renames(repo, from, to, &files)? {
        let old_index = files.iter().position(|file| file.risk.path == old_path);
        let new_index = files.iter().position(|file| file.risk.path == new_path);
        let Some((old_index, new_index)) = old_index.zip(new_index) else {
            continue;
        };
        let old = files[old_index].clone();
        let file = &mut files[new_index];
        // Moving a file out of a sensitive place is as sensitive as that place.
        if old.risk.tier > file.risk.tier {
            file.risk = FileRisk::new(&new_path, old.risk.tier, old.risk.reason);
        }
        file.old_path = Some(old_path);
        file.before = old.before;
        files.remove(old_index);
    }
    files.sort_by_key(|file| Reverse(file.risk.tier));
    Ok(files)
}

/// The old and the new path of each rename among `files`.
fn renames(
    repo: &Repo,
    from: Oid,
    to: Oid,
    files: &[ReviewedFile],
) -> Result<Vec<(String, String)>> {
    let mut added = Vec::new();
    let mut deleted = Vec::new();
    for file in files {
        if file.before.is_none() {
            added.push(file.risk.path.as_str());
        }
        if file.after.is_none() {
            deleted.push(file.risk.path.as_str());
        }
    }
    if added.is_empty() || deleted.is_empty() {
        return Ok(Vec::new());
    }
    repo.renames(from, to, &[added, deleted].concat())
}

/// From each file as the statement saw it, carried over to the present base, to the file as it is.
fn changes_since(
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
    let mut new = Vec::new();
    for file in files {
        let mut file = file.clone();
        let at_new_path = seen.remove(file.risk.path.as_str());
        let at_old_path = file.old_path.as_deref().and_then(|path| seen.remove(path));
        // A reviewer who saw the new path has seen the rename.
        if at_new_path.is_some() {
            file.old_path = None;
        }
        let then = match (at_new_path, at_old_path) {
            (Some(added), Some(deleted)) => Some(Change {
                before: deleted.before,
                ..added
            }),
            (added, deleted) => added.or(deleted),
        };
        new.extend(unseen_part(repo, file, then.as_ref()));
    }
    // What is left was changed at the time of the review, and is no longer.
    let links = repo.links(&[subject.tip])?;
    for file in &statement.files {
        let Some(then) = seen.remove(file.path.as_str()) else {
            continue;
        };
        let entry = repo.entry(subject.tip, &then.path)?;
        let unchanged = Change {
            path: then.path.clone(),
            before: entry,
            after: entry,
        };
        // This clone may lack the blobs of a commit that was rewritten.
        let tier = audit::rate(repo, &subject.target, &then, &links, Tier::L0)
            .map_or(Tier::L0, |risk| risk.tier);
        let risk = FileRisk::new(&then.path, tier, "its change was taken back".into());
        new.extend(unseen_part(
            repo,
            ReviewedFile::new(&unchanged, risk),
            Some(&then),
        ));
    }
    new.sort_by_key(|file| Reverse(file.risk.tier));
    Ok(new)
}

/// The part of a file's change that goes beyond the one that was `seen`, if any does.
fn unseen_part(repo: &Repo, file: ReviewedFile, seen: Option<&Change>) -> Option<ReviewedFile> {
    let mut change = Change::from(&FileChange {
        path: file.risk.path.clone(),
        before: file.before,
        after: file.after,
    });
    // Where that cannot be worked out, the whole change is new.
    if let Some(as_seen) = seen.and_then(|seen| carried_over(repo, seen, change.before)) {
        change.before = as_seen;
    }
    if change.before == change.after && file.old_path.is_none() {
        return None;
    }
    Some(ReviewedFile {
        old_path: file.old_path,
        ..ReviewedFile::new(&change, file.risk)
    })
}

/// What `change` makes of `base`, if this clone has it and nothing conflicts. The inner `None` is
/// a file that is deleted.
fn carried_over(repo: &Repo, change: &Change, base: Option<Entry>) -> Option<Option<Entry>> {
    if change.before != base {
        return repo.rebased(change.before?, change.after?, base?).map(Some);
    }
    let is_known = change
        .after
        .is_none_or(|after| after.is_submodule() || repo.blob(after.id).is_ok());
    is_known.then_some(change.after)
}
