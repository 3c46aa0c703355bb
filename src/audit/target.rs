//! The branch that a change would land on, and the rules at its tip.

use crate::config::{self, Policy};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::projects::Projects;
use crate::record::TaskId;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub tip: Oid,
    pub policy: Policy,
    /// The policy's, or else the detected ones.
    pub projects: Projects,
    /// Why the policy cannot be read. `policy` then holds the defaults.
    pub broken: Option<Error>,
}

/// The branch whose policy says which branches are protected.
pub fn main_branch(repo: &Repo) -> Result<(String, Oid)> {
    let usual = repo
        .origin_head()
        .into_iter()
        .chain(["main", "master"].map(String::from));
    let others = || {
        let mut names = repo.branches().unwrap_or_default();
        names.retain(|(name, _)| TaskId::from_branch(name).is_none());
        let trunks = [
            repo.config("init.defaultBranch"),
            Some("trunk".into()),
            Some("develop".into()),
        ];
        let current = repo
            .current_branch()
            .filter(|current| names.iter().any(|(name, _)| name == current));
        trunks
            .into_iter()
            .flatten()
            .chain(current)
            .chain(names.into_iter().map(|(name, _)| name))
    };
    let mut names = usual.chain(std::iter::once_with(others).flatten());
    names
        .find_map(|name| Some((repo.known_tip(&name)?, name)))
        .map(|(tip, name)| (name, tip))
        .ok_or_else(|| match repo.commit_named("HEAD") {
            Some(_) => Error::input("this repository has no main branch").hint("git branch main"),
            None => Error::input("this repository has no commits")
                .hint("git add . && git commit -m \"Start\""),
        })
}

fn policy(repo: &Repo, name: &str, tip: Oid) -> Result<Result<Policy>> {
    Ok(repo
        .read(tip, config::PATH)?
        .map_or(Ok(Policy::default()), |bytes| Policy::parse(&bytes, name)))
}

/// By the main branch's policy, here or upstream: a local commit cannot lift the protection.
pub fn is_protected(repo: &Repo, branch: &str) -> Result<bool> {
    let Ok((main, tip)) = main_branch(repo) else {
        return Ok(false);
    };
    for tip in [Some(tip), repo.upstream(&main).map(|(_, tip)| tip)]
        .into_iter()
        .flatten()
    {
        let policy = policy(repo, &main, tip)?.unwrap_or_default();
        if policy.lists(branch) || policy.protected.is_empty() && branch == main {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Target {
    pub fn at(repo: &Repo, name: &str, tip: Oid) -> Result<Self> {
        let policy = policy(repo, name, tip)?;
        let (broken, policy) = (policy.as_ref().err().cloned(), policy.unwrap_or_default());
        let projects = Projects::of(repo, tip, &policy)?;
        Ok(Self {
            name: name.into(),
            tip,
            policy,
            projects,
            broken,
        })
    }

    /// `wish` if that branch is protected, and otherwise the first protected branch that exists.
    pub fn protected(repo: &Repo, wish: Option<&str>) -> Result<Self> {
        let (main, tip) = main_branch(repo)?;
        let policy = policy(repo, &main, tip)?.unwrap_or_default();
        let mut choices = wish
            .filter(|wish| policy.lists(wish))
            .into_iter()
            .chain(policy.protected.iter().map(String::as_str));
        let (name, tip) = choices
            .find_map(|name| Some((name, repo.known_tip(name)?)))
            .unwrap_or((&main, tip));
        Self::at(repo, name, tip)
    }

    /// A local branch that is merely behind its upstream is taken as far forward as `head` has it,
    /// so that upstream's commits are not judged as the change's own.
    pub fn caught_up(self, repo: &Repo, head: Oid) -> Result<Self> {
        let shared = self
            .upstream(repo)
            .and_then(|(_, upstream)| repo.merge_base(upstream, head).ok());
        match shared.filter(|&shared| shared != self.tip && repo.reaches(shared, self.tip)) {
            Some(shared) => Self::at(repo, &self.name, shared),
            None => Ok(self),
        }
    }

    /// Only a branch has one. For `origin/main`, a pushed branch of that name would pass for it.
    pub fn upstream(&self, repo: &Repo) -> Option<(String, Oid)> {
        repo.upstream(&self.name)
            .filter(|_| repo.known_tip(&self.name) == Some(self.tip))
    }

    pub fn require_sound(&self) -> Result<()> {
        self.broken.clone().map_or(Ok(()), Err)
    }

    /// A base that the user named. Another task's branch sets the range, and never the rules.
    pub fn named(repo: &Repo, base: &str) -> Result<Self> {
        let tip = commit(repo, base)?;
        let base = base.strip_prefix("refs/heads/").unwrap_or(base);
        match TaskId::from_branch(
            base.trim_start_matches("refs/remotes/")
                .trim_start_matches("origin/"),
        ) {
            Some(_) => Ok(Self {
                name: base.into(),
                tip,
                ..Self::protected(repo, None)?
            }),
            None => Self::at(repo, base, tip),
        }
    }
}

pub fn commit(repo: &Repo, name: &str) -> Result<Oid> {
    repo.resolve(name)?.ok_or_else(|| {
        Error::input(format!("there is no branch or commit called `{name}`"))
            .hint("see `git branch --all`")
    })
}
