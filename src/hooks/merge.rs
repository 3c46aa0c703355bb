//! The `reference-transaction` hook, which alone sees every merge, `--no-verify` or not.
//!
//! A merge first moves `ORIG_HEAD`, with its heads in the environment, and a veto there leaves the
//! user's files untouched. That order is observed and not promised, so the branch's own move is
//! judged too. That also catches cherry-picks, resets and `branch -f`.

use std::collections::HashSet;

use super::Ruling;
use crate::audit::{self, Subject, Target};
use crate::error::Result;
use crate::gate::{self, Mode, Verdict};
use crate::git::{self, Commit, Oid, Repo};
use crate::record::{TaskId, Tier};
use crate::report;

/// What git passes in the environment.
#[derive(Default)]
pub struct Operation {
    /// The commits being merged.
    pub heads: Vec<Oid>,
    /// A commit that git-agent itself has judged or written.
    pub own_move: Option<Oid>,
}

/// `input` has a line `old new ref` for each ref. The old id is often zero, so it is read afresh.
pub fn judge(repo: &Repo, input: &str, operation: &Operation) -> Result<Ruling> {
    let mut ruling = Ruling::default();
    for line in input.lines() {
        let [_, new, name] = line.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let is_early = name == "ORIG_HEAD";
        let branch = match name.strip_prefix("refs/heads/") {
            None if is_early && !operation.heads.is_empty() => repo.current_branch(),
            branch => branch.map(String::from),
        };
        let Some((old, branch)) =
            branch.and_then(|branch| Some((repo.branch_tip(&branch)?, branch)))
        else {
            continue;
        };
        // Deletions and moves to the same place are how `pack-refs` and `gc` work.
        let new = git::id(new)
            .filter(|&new| !new.is_zero() && new != old && Some(new) != operation.own_move);
        if !(is_early || new.is_some()) || !audit::is_protected(repo, &branch)? {
            continue;
        }
        let protected = Protected {
            repo,
            upstream: repo.upstream(&branch).map(|(_, tip)| tip),
            branch,
            old,
        };
        let refusal = match new.filter(|_| !is_early) {
            Some(new) => protected
                .judge_move(new)
                .map(|refusal| refusal.map(|text| text + &protected.recovery(new))),
            None => protected
                .judge_heads(&operation.heads)
                .map(|refusal| refusal.map(|text| text + "Nothing was changed.")),
        };
        if let Some(text) = refusal? {
            ruling.lines.push(text);
            ruling.blocks = true;
        }
    }
    Ok(ruling)
}

struct Protected<'a> {
    repo: &'a Repo,
    branch: String,
    old: Oid,
    upstream: Option<Oid>,
}

impl Protected<'_> {
    /// Where the part of `head` begins that neither this branch nor its upstream has, and whether
    /// upstream's commits lie before it.
    fn start_of(&self, head: Oid) -> Result<(Oid, bool)> {
        let fork = self.repo.merge_base(self.old, head);
        let shared = self
            .upstream
            .and_then(|upstream| self.repo.merge_base(upstream, head).ok());
        match (fork, shared) {
            (Ok(fork), Some(shared)) if shared != fork && self.repo.reaches(shared, fork) => {
                Ok((shared, true))
            }
            (Err(_), Some(shared)) => Ok((shared, true)),
            // An unrelated history is judged as all that it brings.
            (Err(error), None) if error.kind == crate::error::Kind::Input => {
                Ok((self.repo.empty_tree()?, false))
            }
            (fork, _) => Ok((fork?, false)),
        }
    }

    /// A task branch, or any branch with L4 files, must pass the gate.
    fn judge_heads(&self, heads: &[Oid]) -> Result<Option<String>> {
        for &head in heads {
            if self
                .upstream
                .into_iter()
                .chain([self.old])
                .any(|accepted| self.repo.reaches(accepted, head))
            {
                continue;
            }
            let (from, _) = self.start_of(head)?;
            let target =
                Target::at(self.repo, &self.branch, self.old)?.caught_up(self.repo, head)?;
            let subject = Subject::incoming(self.repo, head, target)?;
            let facts = audit::facts(self.repo, &subject, from, head)?;
            let is_task = !facts.tasks.is_empty()
                || subject
                    .branch
                    .as_deref()
                    .and_then(TaskId::from_branch)
                    .is_some()
                || self
                    .repo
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

    /// Judges the commits that come from elsewhere. A person's own new commits, and their
    /// rewrites by an amend or a rebase, are left to the push.
    fn judge_move(&self, new: Oid) -> Result<Option<String>> {
        let repo = self.repo;
        let accepted: Vec<_> = self.upstream.into_iter().chain([self.old]).collect();
        let incoming = repo.commits(new, &accepted)?;
        if incoming.is_empty() {
            return Ok(None);
        }
        let own = repo.commits(new, &[accepted, repo.other_tips(&self.branch)?].concat())?;
        let own_ids: HashSet<_> = own.iter().map(|commit| commit.id).collect();
        let foreign = || {
            incoming
                .iter()
                .filter(|commit| !own_ids.contains(&commit.id))
        };
        let parents: HashSet<_> = foreign().flat_map(|commit| &commit.parents).collect();
        let mut heads: Vec<_> = foreign()
            .map(|commit| commit.id)
            .filter(|id| !parents.contains(id))
            .collect();
        let is_here = repo.current_branch().as_ref() == Some(&self.branch);
        if let [commit] = &own[..]
            && is_here
            && commit.parents == [self.old]
            && (is_task_commit(commit) || repo.is_during("CHERRY_PICK_HEAD"))
        {
            heads.push(new);
        }
        if let Some(refusal) = self.judge_heads(&heads)? {
            return Ok(Some(refusal));
        }
        // A merge's result can differ from both sides, by a resolved conflict or a followed rename.
        if heads.is_empty()
            || heads.contains(&new)
            || !repo.reaches(new, self.old)
            || self.start_of(new)?.1
        {
            return Ok(None);
        }
        let subject = Subject::incoming(repo, heads[0], Target::at(repo, &self.branch, self.old)?)?;
        let facts = audit::facts(repo, &subject, self.old, new)?;
        let verdict = gate::judge(&facts, Mode::MergeResult);
        Ok((!verdict.allowed()).then(|| self.refusal(&subject, &verdict)))
    }

    fn refusal(&self, subject: &Subject, verdict: &Verdict) -> String {
        format!(
            "git-agent stopped {} on its way into {}.\n{}",
            subject.word(),
            self.branch,
            report::verdict(verdict)
        )
    }

    /// Rolling back from here could destroy the user's own work, so the user is given the command.
    fn recovery(&self, new: Oid) -> String {
        if self.repo.is_being_rebased(&self.branch) {
            return format!(
                "{} has not moved. To put your files back:\n  git rebase --abort",
                self.branch
            );
        }
        if self.repo.current_branch().as_ref() != Some(&self.branch) {
            return "Nothing was changed.".into();
        }
        format!(
            "{} has not moved, but git may already have changed your files. To put them back:\n  git read-tree -m -u {new} HEAD\n\
             Then end any merge or cherry-pick that `git status` shows with its --quit.",
            self.branch
        )
    }
}

fn is_task_commit(commit: &Commit) -> bool {
    commit
        .message
        .lines()
        .any(|line| line.starts_with("Agent-Task: "))
}
