//! Works out which change a name means, and what it is to be judged against.

use super::target::{self, Target};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::ledger::{self, Place};
use crate::record::TaskId;
use crate::text;

#[derive(Clone)]
pub struct Subject {
    /// `None` for a bare commit.
    pub branch: Option<String>,
    pub tip: Oid,
    pub task: Option<TaskId>,
    pub target: Target,
}

impl Subject {
    /// `name` is a task's id, a branch, a unique prefix of an id or a revision, tried in that
    /// order. Without it, the current branch is meant. `base` overrides the target.
    pub fn find(repo: &Repo, name: Option<&str>, base: Option<&str>) -> Result<Self> {
        let main = || target::main_branch(repo).map(|(name, _)| name);
        let of_branch = |branch: &str| Some((Some(branch.to_owned()), repo.known_tip(branch)?, None));
        let of_place = |place: Place| (Some(place.branch), place.tip, Some(place.id));
        let found = match name {
            None => repo.current_branch().and_then(|branch| of_branch(&branch)),
            Some(name) => match of_branch(&format!("agent/{name}")).or_else(|| of_branch(name)) {
                Some(found) => Some(found),
                None => main().map_or(Ok(None), |main| ledger::find(repo, &main, name))?.map(of_place),
            },
        };
        let (branch, tip, task) = match (found, repo.commit_named(name.unwrap_or("HEAD"))) {
            (Some(found), _) => found,
            (None, Some(tip)) => (None, tip, None),
            (None, None) => {
                main()?;
                let message = format!("there is no task or branch called `{}`", name.unwrap_or("HEAD"));
                return Err(Error::input(message).hint("git agent list"));
            }
        };
        Self::new(repo, branch, tip, task, base)
    }

    pub fn new(
        repo: &Repo,
        branch: Option<String>,
        tip: Oid,
        task: Option<TaskId>,
        base: Option<&str>,
    ) -> Result<Self> {
        let by_name = || branch.as_deref().and_then(TaskId::from_branch);
        let task =
            task.or_else(|| by_name().filter(|id| matches!(repo.entry(tip, &id.intent_path()), Ok(Some(_)))));
        let wish =
            task.as_ref().and_then(|id| ledger::load(repo, tip, id).ok()).map(|(intent, _)| intent.target);
        let mut target = match base {
            Some(base) => Target::named(repo, base)?,
            None => Target::protected(repo, wish.as_deref().or(branch.as_deref()))?,
        };
        // Commits made straight on a protected branch are judged against its upstream.
        if base.is_none()
            && branch.as_ref() == Some(&target.name)
            && let Some((name, tip)) = repo.upstream(&target.name)
        {
            target = Target::at(repo, &name, tip)?;
        }
        let mut subject = Self { branch, tip, task, target };
        if subject.task.is_none() {
            subject.task = subject.task_of_branch(repo)?;
        }
        Ok(subject)
    }

    /// The unmerged record that `verify` made for this branch.
    fn task_of_branch(&self, repo: &Repo) -> Result<Option<TaskId>> {
        let merged =
            ledger::ids(repo, self.target.tip)?.into_iter().collect::<std::collections::BTreeSet<_>>();
        let is_own = |id: &TaskId| {
            ledger::load(repo, self.tip, id).is_ok_and(|(intent, _)| Some(intent.branch) == self.branch)
        };
        Ok(ledger::ids(repo, self.tip)?.into_iter().filter(|id| !merged.contains(id)).find(is_own))
    }

    /// The shortest name that finds it again, quoted for the shell.
    pub fn word(&self) -> String {
        match (&self.branch, &self.task) {
            (Some(branch), Some(id)) if *branch == id.branch() => id.to_string(),
            (Some(branch), _) => text::shell_word(branch),
            (None, _) => self.tip.to_string(),
        }
    }

    pub fn require_task(&self) -> Result<&TaskId> {
        self.task.as_ref().ok_or_else(|| {
            Error::input(format!("{} has no task", self.word())).hint(format!(
                "name one from `git agent list`, or make a record with `git agent verify {}`",
                self.word()
            ))
        })
    }

    pub fn require_branch(&self) -> Result<&str> {
        let detached =
            || Error::input("records need a branch, and this is a bare commit").hint("git switch -c NAME");
        self.branch.as_deref().ok_or_else(detached)
    }

    /// Where it parted from its target.
    pub fn fork(&self, repo: &Repo) -> Result<Oid> {
        repo.merge_base(self.target.tip, self.tip)
    }

    /// Whether the target has its commits or, after a squash, its record.
    pub fn is_merged(&self, repo: &Repo) -> Result<bool> {
        let same_evidence = |id: &TaskId| -> Result<bool> {
            let own = repo.entry(self.tip, &id.evidence_path())?;
            Ok(own.is_some() && own == repo.entry(self.target.tip, &id.evidence_path())?)
        };
        Ok(repo.reaches(self.target.tip, self.tip) || self.task.as_ref().map_or(Ok(false), same_evidence)?)
    }
}
