//! A change, with the target that it is judged against.

use super::names::{self, Named};
use super::newest::{newest_tip, with_fetched_records};
use super::stack;
use super::target::{self, ChosenBy, Target};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::ledger;
use crate::record::{Intent, TaskId};
use crate::text;

/// The change that a command is about.
#[derive(Clone)]
pub struct Subject {
    /// Its branch, unless it is a bare commit.
    pub branch: Option<String>,
    pub tip: Oid,
    /// The task whose branch it is, or the record that `verify` made of it.
    pub task: Option<TaskId>,
    pub target: Target,
}

impl Subject {
    /// Finds a change by a task's id, a branch, a unique prefix of an id or a revision. Without
    /// `name`, the current branch is meant. A branch is taken at its newest known commit, which may
    /// be one that was only fetched.
    ///
    /// Its target is `base`, or else the one that its task records, or else the protected branch.
    pub fn find(repo: &Repo, name: Option<&str>, base: Option<&str>) -> Result<Self> {
        let mut named = names::look_up(repo, name.unwrap_or("HEAD"))?;
        if let Some(branch) = &named.branch {
            named.tip = if named.is_exact {
                with_fetched_records(repo, branch, named.tip)?
            } else {
                newest_tip(repo, branch, named.tip)?
            };
        }
        Self::of_named(repo, named, base)
    }

    /// Like [`Self::find`], but with the code that the local branch has, whatever was fetched. This
    /// is for commands about a checkout, or about the local branch itself.
    pub fn find_local(repo: &Repo, name: Option<&str>, base: Option<&str>) -> Result<Self> {
        let mut named = names::look_up(repo, name.unwrap_or("HEAD"))?;
        if let Some(branch) = &named.branch {
            named.tip = with_fetched_records(repo, branch, named.tip)?;
        }
        Self::of_named(repo, named, base)
    }

    fn of_named(repo: &Repo, named: Named, base: Option<&str>) -> Result<Self> {
        let Named {
            branch, tip, task, ..
        } = named;
        let task = task.or_else(|| ledger::own_task(repo, branch.as_deref()?, tip));
        let target = match base {
            Some(base) => Target::named(repo, base)?,
            None => Target::protected(repo, branch.as_deref())?,
        };
        // Commits made straight on a protected branch are judged against its upstream.
        let is_on_target = branch.as_ref() == Some(&target.name);
        let target = match target.upstream(repo) {
            Some((upstream, upstream_tip)) if is_on_target => {
                Target::at(repo, &upstream, upstream_tip)?
            }
            _ => target.caught_up(repo, tip)?,
        };
        let subject = Self {
            branch,
            tip,
            task,
            target,
        };
        let mut subject = subject.with_task(repo)?;
        // A task that is found on a protected branch has landed, whatever it was meant for.
        if base.is_none() && !is_on_target {
            subject.follow_record(repo)?;
        }
        Ok(subject)
    }

    /// A commit on its way into `target`, under the name of a branch that points to it.
    pub fn incoming(repo: &Repo, tip: Oid, target: Target) -> Result<Self> {
        // The target's own name comes first, then a task's.
        let branch = names::branches_at(repo, tip)?
            .into_iter()
            .min_by_key(|name| (*name != target.name, TaskId::from_branch(name).is_none()));
        let task = branch
            .as_deref()
            .and_then(|branch| ledger::own_task(repo, branch, tip));
        let subject = Self {
            branch,
            tip,
            task,
            target,
        };
        subject.with_task(repo)
    }

    /// A change whose branch and target the caller knows. Without `task`, the branch's own record
    /// is looked for.
    pub fn new_at(
        repo: &Repo,
        branch: String,
        tip: Oid,
        task: Option<TaskId>,
        target: Target,
    ) -> Result<Self> {
        let subject = Self {
            branch: Some(branch),
            tip,
            task,
            target,
        };
        subject.with_task(repo)
    }

    /// Fills in the unmerged record that `verify` made for this branch, if there is one.
    fn with_task(mut self, repo: &Repo) -> Result<Self> {
        if self.task.is_none() {
            let unmerged = ledger::unmerged(repo, self.tip, self.target.tip)?;
            self.task = unmerged.into_iter().find(|id| {
                ledger::load(repo, self.tip, id)
                    .is_ok_and(|(intent, _)| Some(intent.branch) == self.branch)
            });
        }
        Ok(self)
    }

    /// The target as the task's intent spells it. A record that cannot be read names none, and the
    /// gate blocks it.
    fn recorded_target(&self, repo: &Repo) -> Option<String> {
        let (intent, _) = ledger::load(repo, self.tip, self.task.as_ref()?).ok()?;
        Some(intent.target)
    }

    /// Takes the target that the task records, where that is not the usual one.
    fn follow_record(&mut self, repo: &Repo) -> Result<()> {
        let Some(recorded) = self.recorded_target(repo) else {
            return Ok(());
        };
        // A stacked task lands where the one below it does.
        if recorded == self.target.name || target::is_task_branch(&recorded) {
            return Ok(());
        }
        match target::landing_branch(repo, &recorded) {
            Some(branch) if branch == self.target.name => {}
            Some(branch) if self.branch.as_ref() != Some(&branch) => {
                self.target = Target::of_record(repo, &branch)?.caught_up(repo, self.tip)?;
            }
            _ if self.is_merged(repo)? => {}
            _ => self.target.chosen_by = ChosenBy::Fallback { recorded },
        }
        Ok(())
    }

    /// The name of the branch that it is meant to land on, even if there is none such here.
    pub fn intended_target(&self) -> &str {
        match &self.target.chosen_by {
            ChosenBy::Fallback { recorded } => recorded,
            _ => &self.target.name,
        }
    }

    /// The target, unless it only stands in for a recorded one that the task cannot land on.
    pub fn require_target(&self) -> Result<&Target> {
        let ChosenBy::Fallback { recorded } = &self.target.chosen_by else {
            return Ok(&self.target);
        };
        let word = self.word();
        let message = format!(
            "{word} records the target `{}`, and there is no other branch of that name here",
            text::one_line(recorded)
        );
        let hint = format!("fetch it, or choose another: git agent verify {word} --base BRANCH");
        Err(Error::input(message).hint(hint))
    }

    /// Fails if only the branch's own record says where it lands. A verdict for that target could
    /// be taken for one on the protected branch, whose rules may be stricter.
    pub fn require_trusted_target(&self) -> Result<()> {
        if self.target.chosen_by != ChosenBy::Record {
            return Ok(());
        }
        let word = self.word();
        let message = format!(
            "{word} records the target {}, and --run believes no record",
            self.target.name
        );
        let hint =
            format!("name the branch that it lands on: git agent gate {word} --run --base BRANCH");
        Err(Error::input(message).hint(hint))
    }

    /// What a new record of this change names as its target.
    pub fn target_to_record(&self, repo: &Repo) -> Result<String> {
        let name = &self.target.name;
        if self.lands_by_push() {
            return Ok(name.clone());
        }
        if let Some(branch) = target::landing_branch(repo, name) {
            return Ok(branch);
        }
        // A commit or a tag only says where the change starts. If the protected branch lacks it,
        // landing there would bring commits that nobody chose, so the name stays and is refused.
        let protected = Target::protected(repo, None)?.caught_up(repo, self.tip)?;
        if target::is_task_branch(name) || repo.reaches(protected.tip, self.merge_base(repo)?) {
            Ok(protected.name)
        } else {
            Ok(name.clone())
        }
    }

    /// Writes a branch that the person named with `--base` into `intent`, and returns whether that
    /// changed it.
    pub fn retarget(&self, repo: &Repo, intent: &mut Intent) -> Result<bool> {
        if self.target.chosen_by == ChosenBy::Person
            && let Some(branch) = target::landing_branch(repo, &self.target.name)
            && target::landing_branch(repo, &intent.target).as_ref() != Some(&branch)
        {
            intent.target = branch;
            intent.base = self.fork(repo)?.to_string();
            return Ok(true);
        }
        Ok(false)
    }

    /// What a command needs after [`Self::word`] to judge against the same target by the same
    /// rules: ` --base release`, or nothing.
    pub fn base_option(&self, repo: &Repo) -> Result<String> {
        let name = &self.target.name;
        let is_other_branch = self.branch.as_ref() != Some(name)
            && target::landing_branch(repo, name).as_ref() == Some(name);
        if !is_other_branch {
            return Ok(String::new());
        }
        let is_needed = match self.target.chosen_by {
            ChosenBy::Fallback { .. } => false,
            // Naming an unprotected branch would put its own policy in force.
            ChosenBy::Record if !target::is_protected(repo, name)? => false,
            _ => {
                let recorded = self.recorded_target(repo);
                Target::protected(repo, None)?.name != *name
                    || recorded.is_some_and(|recorded| recorded != *name)
            }
        };
        if is_needed {
            Ok(format!(" --base {}", text::shell_word(name)))
        } else {
            Ok(String::new())
        }
    }

    /// Moves the branch to a child of its tip, creating it here if only `origin` has it.
    pub fn advance(&mut self, repo: &Repo, commit: Oid) -> Result<()> {
        let branch = self.require_branch()?;
        // The local branch may lag behind what was fetched. If it has gone anywhere else, git refuses.
        let expected = match repo.branch_tip(branch) {
            Some(local) if !repo.reaches(self.tip, local) => Some(self.tip),
            local => local,
        };
        repo.advance(branch, expected, commit)?;
        self.tip = commit;
        Ok(())
    }

    /// The shortest name that finds it again, quoted for the shell.
    pub fn word(&self) -> String {
        match (&self.branch, &self.task) {
            (Some(branch), Some(id)) if *branch == id.branch() => id.to_string(),
            (Some(branch), _) => text::shell_word(branch),
            (None, _) => self.tip.to_string(),
        }
    }

    /// Whether its commits are on the protected branch here, so that its target is that branch's
    /// upstream.
    pub fn lands_by_push(&self) -> bool {
        self.branch
            .as_ref()
            .is_some_and(|branch| self.target.name.ends_with(&format!("/{branch}")))
    }

    /// The task's id, or an error for a branch that has no record.
    pub fn require_task(&self) -> Result<&TaskId> {
        self.task.as_ref().ok_or_else(|| {
            let word = self.word();
            Error::input(format!("{word} has no task")).hint(format!(
                "name one from `git agent list`, or make a record with `git agent verify {word}`"
            ))
        })
    }

    /// The branch's name, or an error for a bare commit.
    pub fn require_branch(&self) -> Result<&str> {
        self.branch.as_deref().ok_or_else(|| {
            Error::input("records need a branch, and this is a bare commit")
                .hint("git switch -c NAME")
        })
    }

    /// The commit that git itself would merge it from.
    pub fn merge_base(&self, repo: &Repo) -> Result<Oid> {
        repo.merge_base(self.target.tip, self.tip)
    }

    /// The last commit of a task below it that the target has got by a squash or a rebase.
    pub fn landed_base(&self, repo: &Repo) -> Result<Option<Oid>> {
        stack::landed_base(repo, self, self.merge_base(repo)?)
    }

    /// The commit after which all of its work is still to land.
    pub fn fork(&self, repo: &Repo) -> Result<Oid> {
        let merge_base = self.merge_base(repo)?;
        Ok(stack::landed_base(repo, self, merge_base)?.unwrap_or(merge_base))
    }

    /// The commit whose history holds those of its commits that have landed, and no others.
    pub fn landed_history(&self, repo: &Repo) -> Result<Oid> {
        Ok(self.landed_base(repo)?.unwrap_or(self.target.tip))
    }

    /// The paths in which merging it would conflict.
    pub fn conflicts(&self, repo: &Repo) -> Result<Vec<String>> {
        match self.landed_base(repo)? {
            Some(base) => repo.conflicts_of_pick(self.target.tip, base, self.tip),
            None => repo.conflicts(self.target.tip, self.tip),
        }
    }

    /// Whether the target has its commits or, after a squash, its record.
    pub fn is_merged(&self, repo: &Repo) -> Result<bool> {
        if repo.reaches(self.target.tip, self.tip) {
            return Ok(true);
        }
        let Some(id) = &self.task else {
            // An ordinary branch no longer counts as a task's once the target has that record.
            return Ok(self.landed_base(repo)? == Some(self.tip));
        };
        let evidence = repo.entry(self.tip, &id.evidence_path())?;
        Ok(evidence.is_some() && evidence == repo.entry(self.target.tip, &id.evidence_path())?)
    }
}
