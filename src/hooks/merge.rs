//! The `reference-transaction` hook, which alone sees every merge, `--no-verify` or not.
//!
//! A merge first moves `ORIG_HEAD`, with its heads in the environment, and a veto there leaves the
//! user's files untouched. That order is observed and not promised, so the branch's own move is
//! judged too. That also catches cherry-picks, resets and `branch -f`.

use std::collections::HashSet;

use super::HookDecision;
use crate::audit::{self, Subject, Target};
use crate::error::{Kind, Result};
use crate::gate::{self, Mode, Verdict};
use crate::git::{self, Commit, Oid, Repo};
use crate::record::{TaskId, Tier};
use crate::report;

const NOTHING_CHANGED: &str = "Nothing was changed.";

/// What the hook's environment says about the git command that is running.
#[derive(Default)]
pub struct Operation {
    /// The commits being merged.
    pub heads: Vec<Oid>,
    /// A commit that git-agent itself has judged or written.
    pub own_move: Option<Oid>,
}

/// Judges a transaction. `input` has a line `old new ref` for each ref.
pub fn judge(repo: &Repo, input: &str, operation: &Operation) -> Result<HookDecision> {
    let mut decision = HookDecision::default();
    for line in input.lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        // The old id is often zero, so the ref is read afresh.
        let [_old, new, name] = fields[..] else {
            continue;
        };
        let refusal = if name == "ORIG_HEAD" {
            judge_coming_merge(repo, operation)?
        } else if let Some(branch) = name.strip_prefix("refs/heads/")
            && let Some(new) = git::id(new)
        {
            judge_update(repo, branch, new, operation)?
        } else {
            None
        };
        if let Some(refusal) = refusal {
            decision.block(refusal);
        }
    }
    Ok(decision)
}

/// Returns the refusal, if a merge is beginning that may not go on.
fn judge_coming_merge(repo: &Repo, operation: &Operation) -> Result<Option<String>> {
    // A reset and a rebase move `ORIG_HEAD` too.
    if operation.heads.is_empty() {
        return Ok(None);
    }
    let Some(branch) = repo.current_branch() else {
        return Ok(None);
    };
    let Some(protected) = ProtectedBranch::find(repo, &branch)? else {
        return Ok(None);
    };
    let refusal = protected.judge_heads(&operation.heads)?;
    Ok(refusal.map(|text| text + NOTHING_CHANGED))
}

/// Returns the refusal, if `branch` may not move to `new`.
fn judge_update(
    repo: &Repo,
    branch: &str,
    new: Oid,
    operation: &Operation,
) -> Result<Option<String>> {
    // Deletions and moves to the same place are how `pack-refs` and `gc` work.
    if new.is_zero() || repo.branch_tip(branch) == Some(new) || operation.own_move == Some(new) {
        return Ok(None);
    }
    let Some(protected) = ProtectedBranch::find(repo, branch)? else {
        return Ok(None);
    };
    let refusal = protected.judge_move(new)?;
    Ok(refusal.map(|text| text + &protected.recovery(new)))
}

/// A protected branch that is about to move.
struct ProtectedBranch<'a> {
    repo: &'a Repo,
    name: &'a str,
    /// Its tip before the move.
    old: Oid,
    /// The tip of the same branch on its remote.
    upstream: Option<Oid>,
}

/// Where the part of a history begins that neither a branch nor its upstream has.
struct Fork {
    commit: Oid,
    /// Whether commits that only the upstream has lie before it.
    follows_upstream: bool,
}

impl<'a> ProtectedBranch<'a> {
    /// Returns `None` for a branch that is new, or is not protected.
    fn find(repo: &'a Repo, name: &'a str) -> Result<Option<Self>> {
        let Some(old) = repo.branch_tip(name) else {
            return Ok(None);
        };
        if !audit::is_protected(repo, name)? {
            return Ok(None);
        }
        Ok(Some(Self {
            repo,
            name,
            old,
            upstream: repo.upstream(name).map(|(_, tip)| tip),
        }))
    }

    /// The tips whose history needs no verdict.
    fn accepted(&self) -> Vec<Oid> {
        self.upstream.into_iter().chain([self.old]).collect()
    }

    fn is_checked_out_here(&self) -> bool {
        self.repo.current_branch().as_deref() == Some(self.name)
    }

    fn fork_of(&self, head: Oid) -> Result<Fork> {
        let repo = self.repo;
        let local = repo.merge_base(self.old, head);
        if let Some(upstream) = self.upstream
            && let Ok(shared) = repo.merge_base(upstream, head)
        {
            let is_later = match local {
                Ok(local) => shared != local && repo.reaches(shared, local),
                Err(_) => true,
            };
            if is_later {
                return Ok(Fork {
                    commit: shared,
                    follows_upstream: true,
                });
            }
        }
        let commit = match local {
            // An unrelated history is judged as all that it brings.
            Err(error) if error.kind == Kind::Input => repo.empty_tree()?,
            other => other?,
        };
        Ok(Fork {
            commit,
            follows_upstream: false,
        })
    }

    /// A task's branch, or any branch with L4 files, must pass the gate. Returns the first refusal.
    fn judge_heads(&self, heads: &[Oid]) -> Result<Option<String>> {
        let repo = self.repo;
        for &head in heads {
            if self.accepted().iter().any(|&tip| repo.reaches(tip, head)) {
                continue;
            }
            let from = self.fork_of(head)?.commit;
            let target = Target::at(repo, self.name, self.old)?.caught_up(repo, head)?;
            let subject = Subject::incoming(repo, head, target)?;
            let facts = audit::facts(repo, &subject, from, head)?;
            // Deleting a task's records or renaming its branch does not make it a person's work.
            let branch = subject.branch.as_deref();
            let is_task = !facts.tasks.is_empty()
                || branch.and_then(TaskId::from_branch).is_some()
                || repo
                    .commits(head, &[from, self.old])?
                    .iter()
                    .any(is_task_commit);
            let verdict = gate::judge(&facts, Mode::Recorded);
            if !verdict.allowed() && (is_task || verdict.tier() == Tier::L4) {
                return Ok(Some(self.refusal(&subject, &verdict)));
            }
        }
        Ok(None)
    }

    /// Judges the branch's own move, and returns the refusal.
    fn judge_move(&self, new: Oid) -> Result<Option<String>> {
        let repo = self.repo;
        let heads = self.incoming_heads(new)?;
        if let Some(refusal) = self.judge_heads(&heads)? {
            return Ok(Some(refusal));
        }
        let is_merge_commit =
            !heads.is_empty() && !heads.contains(&new) && repo.reaches(new, self.old);
        if !is_merge_commit || self.fork_of(new)?.follows_upstream {
            return Ok(None);
        }
        // A merge's result can differ from both sides, by a resolved conflict or a followed rename.
        let subject = Subject::incoming(repo, heads[0], Target::at(repo, self.name, self.old)?)?;
        let facts = audit::facts(repo, &subject, self.old, new)?;
        let verdict = gate::judge(&facts, Mode::MergeResult);
        Ok((!verdict.allowed()).then(|| self.refusal(&subject, &verdict)))
    }

    /// The tips of the work that a move to `new` brings from elsewhere. A person's own new commits,
    /// and their rewrites by an amend or a rebase, are left to the push.
    fn incoming_heads(&self, new: Oid) -> Result<Vec<Oid>> {
        let repo = self.repo;
        let mut foreign = repo.commits(new, &self.accepted())?;
        if foreign.is_empty() {
            return Ok(Vec::new());
        }
        // A commit that no other ref has was made just now.
        let elsewhere = [self.accepted(), repo.other_tips(self.name)?].concat();
        let own = repo.commits(new, &elsewhere)?;
        let own_ids: HashSet<Oid> = own.iter().map(|commit| commit.id).collect();
        foreign.retain(|commit| !own_ids.contains(&commit.id));

        let parents: HashSet<&Oid> = foreign.iter().flat_map(|commit| &commit.parents).collect();
        let mut heads: Vec<Oid> = foreign.iter().map(|commit| commit.id).collect();
        heads.retain(|id| !parents.contains(id));
        // A cherry-pick or a squash makes a new commit of work from elsewhere.
        if let [commit] = &own[..]
            && self.is_checked_out_here()
            && commit.parents == [self.old]
            && (is_task_commit(commit) || repo.is_during("CHERRY_PICK_HEAD"))
        {
            heads.push(new);
        }
        Ok(heads)
    }

    fn refusal(&self, subject: &Subject, verdict: &Verdict) -> String {
        format!(
            "git-agent stopped {} on its way into {}.\n{}",
            subject.word(),
            self.name,
            report::verdict(verdict)
        )
    }

    /// Tells the user how to put their files back. Doing that from here could destroy their own work.
    fn recovery(&self, new: Oid) -> String {
        let name = self.name;
        if self.repo.is_being_rebased(name) {
            return format!("{name} has not moved. To put your files back:\n  git rebase --abort");
        }
        if !self.is_checked_out_here() {
            return NOTHING_CHANGED.into();
        }
        format!(
            "{name} has not moved, but git may already have changed your files. To put them back:\n  \
             git read-tree -m -u {new} HEAD\n\
             Then end any merge or cherry-pick that `git status` shows with its --quit."
        )
    }
}

fn is_task_commit(commit: &Commit) -> bool {
    let mut lines = commit.message.lines();
    lines.any(|line| line.starts_with("Agent-Task: "))
}
