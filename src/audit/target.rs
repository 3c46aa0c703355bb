//! The branch that a change would land on, and the rules that hold there.

use super::parent_of;
use crate::config::{self, Policy};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::projects::Projects;
use crate::record::TaskId;

/// The branch or commit that a change is judged against.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub tip: Oid,
    pub policy: Policy,
    /// The projects that the policy lists, or else the detected ones.
    pub projects: Projects,
    /// Why the policy cannot be read. `policy` then holds the defaults.
    pub broken: Option<Error>,
    /// How this came to be the target.
    pub(super) chosen_by: ChosenBy,
    /// The tip of the protected branch, where its rules hold in place of this branch's own.
    borrowed_rules: Option<Oid>,
}

/// Who or what chose a target.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum ChosenBy {
    /// It is the usual protected branch, or the one that a merge or a push is going to.
    Circumstance,
    /// A person named it with `--base`.
    Person,
    /// The task's record names it, and anyone who can push the branch could have written that.
    Record,
    /// It stands in for a recorded target that is no other branch here. The task can be read, and
    /// cannot land.
    Fallback { recorded: String },
}

impl Target {
    /// The commit `tip` under the name `name`, with the policy that it holds.
    pub fn at(repo: &Repo, name: &str, tip: Oid) -> Result<Self> {
        let (policy, broken) = match read_policy(repo, name, tip)? {
            Ok(policy) => (policy, None),
            Err(error) => (Policy::default(), Some(error)),
        };
        Ok(Self {
            name: name.into(),
            tip,
            projects: Projects::of(repo, tip, &policy)?,
            policy,
            broken,
            chosen_by: ChosenBy::Circumstance,
            borrowed_rules: None,
        })
    }

    /// The branch `preferred` if it is protected, and otherwise the first protected branch that
    /// exists.
    pub fn protected(repo: &Repo, preferred: Option<&str>) -> Result<Self> {
        let (main, main_tip) = main_branch(repo)?;
        let policy = read_policy(repo, &main, main_tip)?.unwrap_or_default();
        let preferred = preferred.filter(|name| policy.lists(name));
        let listed = policy.protected.iter().map(String::as_str);
        for name in preferred.into_iter().chain(listed) {
            if let Some(tip) = repo.known_tip(name) {
                return Self::at(repo, name, tip);
            }
        }
        Self::at(repo, &main, main_tip)
    }

    /// A base that the user named. Another task's branch sets the range, and never the rules.
    pub fn named(repo: &Repo, base: &str) -> Result<Self> {
        let tip = commit(repo, base)?;
        let name = base.strip_prefix("refs/heads/").unwrap_or(base);
        let mut target = if is_task_branch(name) {
            Self::protected(repo, None)?.lend_rules_to(name, tip)
        } else {
            Self::at(repo, name, tip)?
        };
        target.chosen_by = ChosenBy::Person;
        Ok(target)
    }

    /// The target of a new task that starts from `base`: the branch of that name, or else that of
    /// the task which it is stacked on, or else the protected one.
    pub fn of_new_task(repo: &Repo, base: Option<&str>) -> Result<Self> {
        if let Some(branch) = base.and_then(|base| landing_branch(repo, base)) {
            return Self::of_record(repo, &branch);
        }
        let protected = Self::protected(repo, None)?;
        let Some(base) = base else {
            return Ok(protected);
        };
        let start = commit(repo, base)?;
        if let Some(parent) = parent_of(repo, start, protected.tip, None)?
            && parent.tip == start
            && let Some(branch) = landing_branch(repo, &parent.intent.target)
            && branch != protected.name
        {
            return Self::of_record(repo, &branch);
        }
        Ok(protected)
    }

    /// The branch that a record names.
    ///
    /// Anyone can push an unprotected branch with a policy of their own, whose `setup` would run
    /// outside the sandbox. So such a branch sets the range, and the protected one sets the rules.
    pub(super) fn of_record(repo: &Repo, branch: &str) -> Result<Self> {
        let mut target = Self::protected(repo, Some(branch))?;
        if target.name != branch
            && let Some(tip) = repo.known_tip(branch)
        {
            target = target.lend_rules_to(branch, tip);
            // An old release may be laid out differently from the protected branch.
            target.projects = Projects::of(repo, tip, &target.policy)?;
        }
        target.chosen_by = ChosenBy::Record;
        Ok(target)
    }

    fn lend_rules_to(self, name: &str, tip: Oid) -> Self {
        Self {
            name: name.into(),
            tip,
            borrowed_rules: Some(self.tip),
            ..self
        }
    }

    /// The commit whose policy and reviewers count.
    pub fn rules_commit(&self) -> Oid {
        self.borrowed_rules.unwrap_or(self.tip)
    }

    /// The same branch at another commit. Its rules are read again, unless they are borrowed.
    pub fn moved_to(&self, repo: &Repo, tip: Oid) -> Result<Self> {
        if self.borrowed_rules.is_some() {
            return Ok(Self {
                tip,
                ..self.clone()
            });
        }
        Ok(Self {
            chosen_by: self.chosen_by.clone(),
            ..Self::at(repo, &self.name, tip)?
        })
    }

    /// A local branch that is merely behind its upstream is taken as far forward as `head` has it,
    /// so that upstream's commits are not judged as the change's own.
    pub fn caught_up(self, repo: &Repo, head: Oid) -> Result<Self> {
        if let Some((_, upstream)) = self.upstream(repo)
            && let Ok(shared) = repo.merge_base(upstream, head)
            && shared != self.tip
            && repo.reaches(shared, self.tip)
        {
            return self.moved_to(repo, shared);
        }
        Ok(self)
    }

    /// The name and tip of the same branch on its remote.
    pub fn upstream(&self, repo: &Repo) -> Option<(String, Oid)> {
        // Only a branch has one. For `origin/main`, a pushed branch of that name would pass for it.
        if repo.known_tip(&self.name) != Some(self.tip) {
            return None;
        }
        repo.upstream(&self.name)
    }

    /// Fails if the policy cannot be read.
    pub fn require_sound(&self) -> Result<()> {
        match &self.broken {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }
}

/// The name and tip of the branch whose policy says which branches are protected.
pub fn main_branch(repo: &Repo) -> Result<(String, Oid)> {
    let usual = ["main", "master"].map(String::from);
    let found = first_known(repo, repo.origin_head().into_iter().chain(usual))
        .or_else(|| first_known(repo, other_trunk_names(repo)));
    found.ok_or_else(|| match repo.commit_named("HEAD") {
        Some(_) => Error::input("this repository has no main branch").hint("git branch main"),
        None => Error::input("this repository has no commits")
            .hint("git add . && git commit -m \"Start\""),
    })
}

fn first_known(repo: &Repo, names: impl IntoIterator<Item = String>) -> Option<(String, Oid)> {
    names
        .into_iter()
        .find_map(|name| repo.known_tip(&name).map(|tip| (name, tip)))
}

/// What else the main branch may be called, the likeliest first.
fn other_trunk_names(repo: &Repo) -> Vec<String> {
    let branches = repo.branches().unwrap_or_default();
    let ordinary: Vec<String> = branches
        .into_iter()
        .map(|(name, _)| name)
        .filter(|name| TaskId::from_branch(name).is_none())
        .collect();
    let mut names = Vec::from_iter(repo.config("init.defaultBranch"));
    names.extend(["trunk", "develop"].map(String::from));
    names.extend(repo.current_branch().filter(|name| ordinary.contains(name)));
    names.extend(ordinary);
    names
}

/// The outer error is git's, and the inner one says what is wrong with the policy.
pub(super) fn read_policy(repo: &Repo, name: &str, tip: Oid) -> Result<Result<Policy>> {
    Ok(match repo.read(tip, config::PATH)? {
        Some(bytes) => Policy::parse(&bytes, name),
        None => Ok(Policy::default()),
    })
}

/// Whether the main branch's policy protects `branch`.
pub fn is_protected(repo: &Repo, branch: &str) -> Result<bool> {
    let Ok((main, local_tip)) = main_branch(repo) else {
        return Ok(false);
    };
    // Upstream's policy counts too, so that a local commit cannot lift the protection.
    let upstream_tip = repo.upstream(&main).map(|(_, tip)| tip);
    for tip in [local_tip].into_iter().chain(upstream_tip) {
        let policy = read_policy(repo, &main, tip)?.unwrap_or_default();
        if policy.lists(branch) || (policy.protected.is_empty() && branch == main) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The branch that `name` means, if a change can land on it. `release`, `refs/heads/release` and
/// `origin/release` all mean `release`. A tag, a commit and a task's branch mean none.
pub(super) fn landing_branch(repo: &Repo, name: &str) -> Option<String> {
    let remote_name = name.strip_prefix("refs/remotes/").unwrap_or(name);
    let is_remote = repo
        .commit_named(&format!("refs/remotes/{remote_name}"))
        .is_some();
    let branch = match remote_name.split_once('/') {
        Some((_remote, branch)) if is_remote => branch,
        _ => name.strip_prefix("refs/heads/").unwrap_or(name),
    };
    // `origin/HEAD` would pass for a branch that only the remote has.
    if branch == "HEAD" || is_task_branch(branch) {
        return None;
    }
    repo.known_tip(branch).map(|_| branch.into())
}

/// Whether `name` is a task's branch, here or on `origin`.
pub(super) fn is_task_branch(name: &str) -> bool {
    let branch = name
        .trim_start_matches("refs/remotes/")
        .trim_start_matches("origin/");
    TaskId::from_branch(branch).is_some()
}

/// The commit that a branch, a tag or any other revision names.
pub fn commit(repo: &Repo, name: &str) -> Result<Oid> {
    repo.resolve(name)?.ok_or_else(|| {
        Error::input(format!("there is no branch or commit called `{name}`"))
            .hint("see `git branch --all`")
    })
}
