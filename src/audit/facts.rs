//! Puts together the facts of one change.

use std::collections::HashSet;

use super::backports::reviews_elsewhere;
use super::changes::{self, Effect};
use super::docs_in_use::docs_in_use;
use super::rating::required_reviewers;
use super::records::Records;
use super::rule_change::RuleChange;
use super::{Subject, attest, conflict_markers, is_protected, rate};
use crate::error::Result;
use crate::gate::{self, Facts, Mode, RatedFile, Verdict};
use crate::git::{Oid, Repo};
use crate::record::{REVIEWERS, TaskId};

/// The verdict on a branch by its own records, for which nothing runs.
pub fn judge(repo: &Repo, subject: &Subject) -> Result<Verdict> {
    Ok(gate::judge(&branch_facts(repo, subject)?, Mode::Recorded))
}

/// The facts of all that a branch has done since it parted from its target.
pub fn branch_facts(repo: &Repo, subject: &Subject) -> Result<Facts> {
    facts(repo, subject, subject.fork(repo)?, subject.tip)
}

/// The facts of all that git's own merge of a branch would bring, as on a host. Such a merge knows
/// nothing of a squashed task below the branch, whatever the records say.
pub fn facts_for_host(repo: &Repo, subject: &Subject) -> Result<Facts> {
    let mut facts = facts(repo, subject, subject.merge_base(repo)?, subject.tip)?;
    if let Some(base) = subject.landed_base(repo)?
        && base != subject.tip
    {
        facts.squashed_base = Some(base.to_string());
    }
    Ok(facts)
}

/// The facts of the change from the commit `from` to the tree `to`.
pub fn facts(repo: &Repo, subject: &Subject, from: Oid, to: Oid) -> Result<Facts> {
    let target = &subject.target;
    let Effect { changes, diverged } = changes::effect_on_target(repo, subject, from, to)?;
    let history = repo.commits(subject.tip, &[from, target.tip])?;
    let mut records = Records::read(repo, changes, to, target.tip)?;
    records.recall(repo, &history, target.tip)?;

    let is_on_protected = match &subject.branch {
        Some(branch) => is_protected(repo, branch)?,
        None => false,
    };
    let mut own_task = named_task(subject);
    if !is_on_protected {
        recall_fetched(repo, subject, &mut records)?;
        // A branch that was renamed, or a bare commit, still is its newest task's.
        own_task = own_task.or_else(|| Some(gate::newest(&records.tasks)?.intent.id.clone()));
    }

    let links = repo.links(&[target.tip, to])?;
    let files = repo.map(&records.code, |repo, change| {
        let floor = records.floor_of(&change.path, own_task.as_ref());
        Ok(RatedFile {
            change: change.into(),
            risk: rate(repo, target, change, &links, floor)?,
            diverged: diverged.contains(&change.path),
            reviewers: required_reviewers(target, &change.path, &links),
        })
    })?;
    let rule_change = RuleChange::of(repo, subject, to, &files)?;
    let (first_policy, files): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| rule_change.is_first_policy(&file.change.path));

    let mut statements = attest::attest(
        repo,
        target.rules_commit(),
        records.statements,
        &records.requesters,
        &history,
    )?;
    for attested in &mut statements {
        attested.has_landed = attest::has_landed(repo, target.tip, &attested.statement)?;
    }
    let elsewhere = reviews_elsewhere(repo, subject, &files, &history)?;
    for approval in elsewhere.approvals {
        // A backport may bring the task's records along.
        if !statements.iter().any(|own| own.id == approval.id) {
            statements.push(approval);
        }
    }
    for attested in &mut statements {
        attested.merged_files = attest::merged_files(repo, &attested.statement, &files);
    }
    let mut checked_paths: HashSet<_> = files
        .iter()
        .filter(|file| file.matters_to_checks())
        .map(|file| &file.change.path)
        .collect();
    let mut docs = Vec::new();
    // A lone project whose tests are needed anyway is spared the search.
    if checked_paths.is_empty() || target.projects.all().len() > 1 {
        docs.extend(&records.code);
        docs.retain(|change| !checked_paths.contains(&change.path));
        docs.retain(|change| !rule_change.is_first_policy(&change.path));
    }
    let in_use = docs_in_use(repo, &target.projects, to, &docs)?;
    checked_paths.extend(&in_use);
    let checked_paths: Vec<_> = checked_paths.into_iter().map(String::as_str).collect();
    let project_checks = target
        .projects
        .checks_with_importers(repo, target.tip, &checked_paths)?;

    let mut facts = Facts {
        subject: subject.word(),
        base_option: subject.base_option(repo)?,
        has_branch: subject.branch.is_some(),
        target: target.name.clone(),
        files,
        first_policy: first_policy.into_iter().map(|file| file.risk).collect(),
        repairs_policy: rule_change.repairs_policy,
        rules: target.policy.review.clone(),
        test_rules: target.policy.tests,
        has_reviewers: repo.read(target.rules_commit(), REVIEWERS)?.is_some(),
        project_checks,
        has_docs_in_use: !in_use.is_empty(),
        conflict_markers: conflict_markers(repo, &records.code)?,
        tree: repo.fingerprint(to)?,
        statements,
        deeply_read_elsewhere: elsewhere.deeply_read,
        squashed_base: None,
        tasks: records.tasks,
        damaged: [records.damaged, rule_change.unusable].concat(),
        fresh: None,
        excerpts: Default::default(),
    };
    for raise in &records.raised {
        facts.raise(raise);
    }
    Ok(facts)
}

/// The task that the subject has a record of, or that its branch is named after.
fn named_task(subject: &Subject) -> Option<TaskId> {
    match &subject.task {
        Some(id) => Some(id.clone()),
        None => TaskId::from_branch(subject.branch.as_deref()?),
    }
}

/// A rejection that was fetched blocks, even if the local branch has gone another way.
fn recall_fetched(repo: &Repo, subject: &Subject, records: &mut Records) -> Result<()> {
    if let Some(branch) = &subject.branch
        && let Some((_, fetched)) = repo.upstream(branch)
    {
        let commits = repo.commits(fetched, &[subject.tip, subject.target.tip])?;
        records.recall(repo, &commits, subject.target.tip)?;
    }
    Ok(())
}
