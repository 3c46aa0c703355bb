//! Gathers from git the facts that the gate judges. It never reaches a model.

mod attest;
mod records;
mod subject;
mod target;

use std::collections::HashMap;

pub use subject::Subject;
pub use target::{Target, commit, is_protected, main_branch};

use crate::config::{self, Policy};
use crate::error::Result;
use crate::gate::{self, Facts, File, Verdict, risk};
use crate::git::{Change, Oid, Repo};
use crate::record::{REVIEWERS, TaskId, Tier};
use crate::signing;
use records::Records;

pub fn judge(repo: &Repo, subject: &Subject) -> Result<Verdict> {
    Ok(gate::judge(&branch_facts(repo, subject)?))
}

/// The facts of all that a branch has done since it parted from its target.
pub fn branch_facts(repo: &Repo, subject: &Subject) -> Result<Facts> {
    facts(repo, subject, subject.fork(repo)?, subject.tip)
}

/// The facts of the change from the commit `from` to the tree `to`.
pub fn facts(repo: &Repo, subject: &Subject, from: Oid, to: Oid) -> Result<Facts> {
    let target = &subject.target;
    let meanwhile = repo.changes(from, target.tip)?;
    let meanwhile: HashMap<_, _> =
        meanwhile.iter().map(|change| (change.path.as_str(), change.after)).collect();
    let mut changes = repo.changes(from, to)?;
    // What the target already has, as after a squash of an earlier task, does nothing to it.
    changes.retain(|change| meanwhile.get(change.path.as_str()) != Some(&change.after));
    let history = repo.commits(subject.tip, &[from, target.tip])?;
    let records = Records::read(repo, changes, to, target.tip, &history)?;

    let rules = &target.policy.risk;
    let floor = floors(subject, &records);
    let files = repo.map(&records.code, |repo, change| {
        let sides = [change.before, change.after].into_iter().flatten().filter(|entry| entry.is_file());
        let contents = || sides.map(|entry| repo.blob(entry.id)).collect();
        let risk = risk::rate(&change.path, contents, rules, floor(&change.path))?;
        Ok(File { change: change.into(), risk, diverged: meanwhile.contains_key(change.path.as_str()) })
    })?;
    drop(floor);

    let reviewers = repo.read(target.tip, REVIEWERS)?;
    let touches = |path: &str| files.iter().any(|file| file.change.path == path);
    let touches_policy = touches(config::PATH);
    let proposed = |path: &str| if touches(path) { repo.read(to, path) } else { Ok(None) };
    let name = subject.branch.as_deref().unwrap_or("the branch");
    let new_policy = proposed(config::PATH)?.map(|bytes| Policy::parse(&bytes, name).map(drop));
    let new_reviewers = proposed(REVIEWERS)?.map(|list| signing::count_reviewers(&list).map(drop));
    // Either would lock the target once it had landed.
    let unusable: Vec<_> =
        [&new_policy, &new_reviewers].into_iter().flatten().filter_map(|read| read.clone().err()).collect();
    let mends_policy = target.broken.is_some() && touches_policy && files.len() == 1;
    if !mends_policy {
        target.require_sound().map_err(|error| {
            let hint = format!(
                "{}. A change to that file alone needs only an approval",
                error.hint.as_deref().unwrap_or_default()
            );
            error.hint(hint)
        })?;
    }
    let founds = new_policy.is_some()
        && unusable.is_empty()
        && reviewers.is_none()
        && repo.entry(target.tip, config::PATH)?.is_none();
    let (founding, files): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| founds && [config::PATH, REVIEWERS].contains(&file.change.path.as_str()));

    let Records { tasks, statements, mut damaged, .. } = records;
    damaged.extend(unusable.into_iter().map(|error| error.message));
    Ok(Facts {
        subject: subject.word(),
        target: target.name.clone(),
        files,
        founding: founding.into_iter().map(|file| file.risk).collect(),
        mends_policy,
        rules: target.policy.review.clone(),
        has_reviewers: reviewers.is_some(),
        project_checks: target.checks.clone(),
        tree: repo.fingerprint(to)?,
        statements: attest::attest(repo, reviewers.as_deref(), statements, &tasks, &history)?,
        tasks,
        damaged,
        fresh: None,
        trusts_unsigned: true,
    })
}

/// A task's intent raises every file of its own branch, and elsewhere the files that it named.
fn floors<'a>(subject: &Subject, records: &'a Records) -> impl Fn(&str) -> Tier + Sync + use<'a> {
    let own = subject.task.clone().or_else(|| TaskId::from_branch(subject.branch.as_deref()?));
    move |path| {
        let reaching = records
            .floors
            .iter()
            .filter(|(id, (_, files))| Some(*id) == own.as_ref() || files.contains(path));
        reaching.map(|(_, (tier, _))| *tier).max().unwrap_or_default()
    }
}

/// The changes from one tree to another, task records aside.
pub fn code_changes(repo: &Repo, from: Oid, to: Oid) -> Result<Vec<Change>> {
    let mut changes = repo.changes(from, to)?;
    changes.retain(|change| records::part_of(change).is_none());
    Ok(changes)
}

/// The git side of files that the gate has rated, in the change from one tree to another.
pub fn changes_of<'a>(
    repo: &Repo,
    from: Oid,
    to: Oid,
    files: impl IntoIterator<Item = &'a File>,
) -> Result<Vec<Change>> {
    let paths: std::collections::HashSet<_> =
        files.into_iter().map(|file| file.change.path.as_str()).collect();
    let mut changes = repo.changes(from, to)?;
    changes.retain(|change| paths.contains(change.path.as_str()));
    Ok(changes)
}

/// Everyone who wrote code on the branch.
pub fn authors(repo: &Repo, subject: &Subject) -> Result<Vec<String>> {
    let mut authors = Vec::new();
    for commit in repo.commits(subject.tip, &[subject.target.tip])? {
        if let [parent] = commit.parents[..]
            && !authors.contains(&commit.author)
            && !code_changes(repo, parent, commit.id)?.is_empty()
        {
            authors.push(commit.author);
        }
    }
    Ok(authors)
}
