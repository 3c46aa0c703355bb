//! Works out which change a name means, and what it is to be judged against.

use super::target::{self, Target};
use crate::error::{Error, Result};
use crate::git::{self, Oid, Repo};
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
        let main = || target::main_branch(repo);
        let of_branch =
            |branch: &str| Some((Some(branch.to_owned()), repo.known_tip(branch)?, None));
        let of_place = |place: Place| (Some(place.branch), place.tip, Some(place.id));
        let found = match name.filter(|name| *name != "HEAD") {
            None => repo.current_branch().and_then(|branch| of_branch(&branch)),
            Some(name) if repo.commit_with_id(name).is_some() => None,
            Some(name) => match branch_called(repo, name)?.and_then(|branch| of_branch(&branch)) {
                Some(found) => Some(found),
                None => main()
                    .map_or(Ok(None), |main| ledger::find(repo, &main, name))?
                    .map(of_place),
            },
        };
        let revision = if found.is_none() {
            repo.resolve(name.unwrap_or("HEAD"))?
        } else {
            None
        };
        let (branch, tip, task) = match (found, revision) {
            (Some(found), _) => found,
            (None, Some(tip)) => (
                names_of(repo, tip)?
                    .into_iter()
                    .find(|name| TaskId::from_branch(name).is_some()),
                tip,
                None,
            ),
            (None, None) => {
                main()?;
                let message = format!(
                    "there is no task or branch called `{}`",
                    name.unwrap_or("HEAD")
                );
                return Err(Error::input(message).hint("git agent list"));
            }
        };
        Self::new(repo, branch, tip, task, base)
    }

    fn new(
        repo: &Repo,
        branch: Option<String>,
        mut tip: Oid,
        task: Option<TaskId>,
        base: Option<&str>,
    ) -> Result<Self> {
        // Reviews that were fetched count at once, without a pull.
        if let Some((_, fetched)) = branch.as_deref().and_then(|branch| repo.upstream(branch))
            && fetched != tip
            && repo.reaches(fetched, tip)
            && repo.fingerprint(fetched)? == repo.fingerprint(tip)?
        {
            tip = fetched;
        }
        let task = task.or_else(|| ledger::own_task(repo, branch.as_deref()?, tip));
        let target = |wish: Option<&str>| -> Result<Target> {
            let target = base.map_or_else(
                || Target::protected(repo, wish),
                |base| Target::named(repo, base),
            )?;
            // Commits made straight on a protected branch are judged against its upstream.
            match target
                .upstream(repo)
                .filter(|_| branch.as_ref() == Some(&target.name))
            {
                Some((name, tip)) => Target::at(repo, &name, tip),
                None => target.caught_up(repo, tip),
            }
        };
        let mut subject = Self {
            branch: branch.clone(),
            tip,
            task,
            target: target(branch.as_deref())?,
        }
        .with_task(repo)?;
        let wish = subject
            .task
            .as_ref()
            .and_then(|id| ledger::load(repo, tip, id).ok())
            .map(|(intent, _)| intent.target);
        if let Some(wish) = wish.filter(|wish| {
            base.is_none() && *wish != subject.target.name && !subject.lands_by_push()
        }) {
            subject.target = target(Some(&wish))?;
        }
        Ok(subject)
    }

    /// A commit on its way into `target`, under the name of a branch that is there.
    pub fn incoming(repo: &Repo, tip: Oid, target: Target) -> Result<Self> {
        let branch = names_of(repo, tip)?
            .into_iter()
            .min_by_key(|name| (*name != target.name, TaskId::from_branch(name).is_none()));
        let task = branch
            .as_deref()
            .and_then(|branch| ledger::own_task(repo, branch, tip));
        Self {
            branch,
            tip,
            task,
            target,
        }
        .with_task(repo)
    }

    /// For a caller that knows all of it. Without `task`, the branch's own record is looked for.
    pub fn new_at(
        repo: &Repo,
        branch: String,
        tip: Oid,
        task: Option<TaskId>,
        target: Target,
    ) -> Result<Self> {
        Self {
            branch: Some(branch),
            tip,
            task,
            target,
        }
        .with_task(repo)
    }

    /// What a command needs after [`Self::word`] to judge against the same target.
    pub fn base_option(&self, repo: &Repo) -> Result<String> {
        let name = &self.target.name;
        let is_other = self.branch.as_ref() != Some(name)
            && target::is_protected(repo, name)?
            && Target::protected(repo, None)?.name != *name;
        Ok(if is_other {
            format!(" --base {}", text::shell_word(name))
        } else {
            String::new()
        })
    }

    fn with_task(mut self, repo: &Repo) -> Result<Self> {
        if self.task.is_none() {
            self.task = self.task_of_branch(repo)?;
        }
        Ok(self)
    }

    /// Moves the branch to a child of its tip, creating it here if only `origin` has it.
    pub fn advance(&mut self, repo: &Repo, commit: Oid) -> Result<()> {
        let branch = self.require_branch()?;
        let old = repo.branch_tip(branch).map(|local| {
            if repo.reaches(self.tip, local) {
                local
            } else {
                self.tip
            }
        });
        repo.advance(branch, old, commit)?;
        self.tip = commit;
        Ok(())
    }

    /// The unmerged record that `verify` made for this branch.
    fn task_of_branch(&self, repo: &Repo) -> Result<Option<TaskId>> {
        let is_own = |id: &TaskId| {
            ledger::load(repo, self.tip, id)
                .is_ok_and(|(intent, _)| Some(intent.branch) == self.branch)
        };
        Ok(ledger::unmerged(repo, self.tip, self.target.tip)?
            .into_iter()
            .find(is_own))
    }

    /// The shortest name that finds it again, quoted for the shell.
    pub fn word(&self) -> String {
        match (&self.branch, &self.task) {
            (Some(branch), Some(id)) if *branch == id.branch() => id.to_string(),
            (Some(branch), _) => text::shell_word(branch),
            (None, _) => self.tip.to_string(),
        }
    }

    /// Its commits are on the protected branch here, and its target is that branch's upstream.
    pub fn lands_by_push(&self) -> bool {
        self.branch
            .as_ref()
            .is_some_and(|branch| self.target.name.ends_with(&format!("/{branch}")))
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
        let detached = || {
            Error::input("records need a branch, and this is a bare commit")
                .hint("git switch -c NAME")
        };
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
        Ok(repo.reaches(self.target.tip, self.tip)
            || self.task.as_ref().map_or(Ok(false), same_evidence)?)
    }
}

/// The task's branch or the plain one. A local branch is the user's own, and comes before any name
/// that someone else could have pushed.
fn branch_called(repo: &Repo, name: &str) -> Result<Option<String>> {
    if let Some(branch) = name.strip_prefix("refs/heads/") {
        return Ok(repo.branch_tip(branch).map(|_| branch.into()));
    }
    let both = [format!("agent/{name}"), name.into()];
    if let Some(local) = both.iter().find(|branch| repo.branch_tip(branch).is_some()) {
        return Ok(Some(local.clone()));
    }
    match (repo.remote_tip(&both[0]), repo.resolve(name)?) {
        (Some(task), Some(other)) if task != other => Err(git::ambiguous(
            name,
            vec![
                format!("refs/remotes/origin/{}", both[0]),
                other.to_string(),
            ],
        )),
        _ => Ok(both
            .into_iter()
            .find(|branch| repo.remote_tip(branch).is_some() && !name.starts_with("refs/"))),
    }
}

/// The branches at `tip`: local ones, and those that only `origin` has.
fn names_of(repo: &Repo, tip: Oid) -> Result<Vec<String>> {
    let remote = repo
        .origin_branches()?
        .into_iter()
        .filter(|(name, at)| *at == tip && name != "HEAD" && repo.branch_tip(name).is_none());
    Ok(repo
        .branches()?
        .into_iter()
        .chain(remote)
        .filter(|(_, at)| *at == tip)
        .map(|(name, _)| name)
        .collect())
}
