//! Finds the reviews that the same bytes have had on another protected branch.

use std::collections::{BTreeMap, BTreeSet};

use super::records::{StoredStatement, split_path};
use super::target::{self, Target, is_protected};
use super::{Subject, attest};
use crate::error::Result;
use crate::gate::{Attested, Chains, RatedFile};
use crate::git::{Change, Commit, Oid, Repo};
use crate::ledger;
use crate::record::{Code, Decision, FileChange, Statement, TASKS, TaskId, Tier};

/// What was said elsewhere of a change's L4 files.
#[derive(Default)]
pub(super) struct ReviewsElsewhere {
    pub approvals: Vec<Attested>,
    /// What the deep reviews of the approved tasks have read.
    pub deeply_read: Vec<FileChange>,
}

/// An approval with the tip of the protected branch that has it.
struct LandedApproval {
    stored: StoredStatement,
    source: Oid,
}

/// The approvals on other protected branches that lead from the old state of one of `files` to its
/// new one. They are judged by the target's reviewers, and `history` holds the change's commits.
pub(super) fn reviews_elsewhere(
    repo: &Repo,
    subject: &Subject,
    files: &[RatedFile],
    history: &[Commit],
) -> Result<ReviewsElsewhere> {
    let target = &subject.target;
    let sensitive: Vec<&FileChange> = files
        .iter()
        .filter(|file| file.risk.tier == Tier::L4)
        .map(|file| &file.change)
        .collect();
    let mut found = ReviewsElsewhere::default();
    if sensitive.is_empty() {
        return Ok(found);
    }
    let mut landed = BTreeMap::new();
    for source in other_protected_tips(repo, target)? {
        for stored in approvals_on(repo, source, target.tip)? {
            landed.insert(stored.blob, LandedApproval { stored, source });
        }
    }
    let all_steps: Vec<FileChange> = landed
        .values()
        .flat_map(|approval| approval.stored.statement.files.clone())
        .collect();
    let chains: Chains = all_steps.iter().collect();

    for LandedApproval { mut stored, source } in landed.into_values() {
        let statement = &mut stored.statement;
        let mut steps = Vec::new();
        for step in &statement.files {
            if sensitive
                .iter()
                .any(|file| chains.leads_through(file, step))
                && has_had(repo, source, statement, step)?
            {
                steps.push(step);
            }
        }
        if steps.is_empty() {
            continue;
        }
        // The target keeps no copy of the statement, so its contents tell whether it is spent there.
        let mut is_spent = false;
        for step in steps {
            is_spent |= has_had(repo, target.tip, statement, step)?;
        }
        // The checks may fare otherwise on this branch, so only a waiver of a named finding holds.
        let findings = &statement.findings;
        statement.waives.retain(|&code| {
            code == Code::DeepReviewMissing || findings.iter().any(|it| it.code == code)
        });
        let Ok((intent, evidence)) = ledger::load(repo, source, &statement.task) else {
            continue;
        };
        if let Some(review) = evidence.and_then(|evidence| evidence.deep_review) {
            found.deeply_read.extend(review.files);
        }
        let requesters = BTreeSet::from([(intent.id, intent.requester)]);
        let rules = target.rules_commit();
        for mut attested in attest::attest(repo, rules, vec![stored], &requesters, history)? {
            attested.has_landed = is_spent;
            found.approvals.push(attested);
        }
    }
    Ok(found)
}

/// The tips of the protected branches apart from the target, here and as they were fetched. There
/// are none unless the target is protected too.
fn other_protected_tips(repo: &Repo, target: &Target) -> Result<BTreeSet<Oid>> {
    let mut tips = BTreeSet::new();
    let Some(own) = target::landing_branch(repo, &target.name) else {
        return Ok(tips);
    };
    if !is_protected(repo, &own)? {
        return Ok(tips);
    }
    let (main, main_tip) = target::main_branch(repo)?;
    let policy = target::read_policy(repo, &main, main_tip)?.unwrap_or_default();
    for (name, tip) in repo.branches()?.into_iter().chain(repo.origin_branches()?) {
        if name != own && policy.lists(&name) {
            tips.insert(tip);
        }
    }
    Ok(tips)
}

/// The approvals of the tasks that `source` has and `target` lacks, apart from any that a rejection
/// has followed.
fn approvals_on(repo: &Repo, source: Oid, target: Oid) -> Result<Vec<StoredStatement>> {
    let mut by_task = BTreeMap::<TaskId, Vec<StoredStatement>>::new();
    for change in repo.changes_in(TASKS, target, source)? {
        if let Some((id, name)) = split_path(&change.path)
            && name.starts_with("reviews/")
            && name.ends_with(".yaml")
            && let (None, Some(entry)) = (change.before, change.after)
            && let Ok(stored) = StoredStatement::read(repo, source, &change.path, &id, entry.id)
        {
            by_task.entry(id).or_default().push(stored);
        }
    }
    let mut standing = Vec::new();
    for statements in by_task.into_values() {
        let (approvals, rejections): (Vec<_>, Vec<_>) = statements
            .into_iter()
            .partition(|stored| stored.statement.decision == Decision::Approve);
        standing.extend(approvals.into_iter().filter(|approval| {
            rejections
                .iter()
                .all(|rejection| comes_after(&approval.statement, rejection))
        }));
    }
    Ok(standing)
}

fn comes_after(approval: &Statement, rejection: &StoredStatement) -> bool {
    // Times are whole seconds, so an approval that names the rejection may have the same one.
    approval.created_at > rejection.statement.created_at
        || approval.lifts.contains(&rejection.blob.to_string())
}

/// Whether the history of `tip` has given a file the content that `step` ends in, since the
/// statement was made.
fn has_had(repo: &Repo, tip: Oid, statement: &Statement, step: &FileChange) -> Result<bool> {
    let base = statement.base.as_deref();
    let known_base = base.and_then(|base| repo.commit_with_id(base));
    let content = Change::from(step).after;
    for commit in repo.all_commits_changing(tip, known_base, &step.path)? {
        if repo.entry(commit, &step.path)? == content {
            return Ok(true);
        }
    }
    Ok(false)
}
