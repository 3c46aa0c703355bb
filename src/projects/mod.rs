//! A repository's projects, and which of their checks a change needs.

mod build_output;
mod detect;
mod ecosystem;
mod folder;

use std::collections::BTreeSet;

pub use build_output::BUILD_OUTPUT;
use serde::Serialize;

use crate::config::{Checks, Policy};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths;
use crate::record::{Check, CheckKind};
use crate::text::shell_word;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Project {
    /// From the root, which is empty.
    pub path: String,
    /// Each command starts at the root, so a record of it runs anywhere as it is.
    pub checks: Vec<Check>,
    /// Runs in its folder. The root's is the policy's own.
    #[serde(skip)]
    pub setup: Option<String>,
    pub depends_on: Vec<String>,
    /// What chose each detected command.
    pub reasons: Vec<String>,
    /// The folder that lists it as a member.
    #[serde(skip)]
    workspace: Option<String>,
    #[serde(skip)]
    installs_apart: bool,
    #[serde(skip)]
    is_checked_with_workspace: bool,
}

/// Outer ones come before those inside them.
#[derive(Clone, Debug, Default)]
pub struct Projects(Vec<Project>);

pub fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.into()
    } else {
        format!("{folder}/{name}")
    }
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path
            .strip_prefix(folder)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The folder that a command starts by entering, and the rest of the command.
pub fn split_command(command: &str) -> (String, &str) {
    let entered =
        command
            .split_once("&&")
            .and_then(|(first, rest)| match shlex::split(first)?.as_slice() {
                [cd, folder] if cd == "cd" => Some((
                    crate::config::project_path(folder).into(),
                    rest.trim_start(),
                )),
                _ => None,
            });
    entered.unwrap_or((String::new(), command))
}

impl Project {
    fn at(path: &str) -> Self {
        Self {
            path: path.into(),
            ..Self::default()
        }
    }

    /// As a policy spells its path.
    pub fn label(&self) -> &str {
        if self.path.is_empty() {
            "."
        } else {
            &self.path
        }
    }

    fn has(&self, kind: CheckKind) -> bool {
        self.checks.iter().any(|check| check.name == kind)
    }

    fn add(&mut self, name: CheckKind, command: &str, detected: bool) {
        let folder = if self.path.starts_with('-') {
            format!("./{}", self.path)
        } else {
            self.path.clone()
        };
        let whole = match folder.is_empty() {
            true => command.into(),
            // Without the braces, what follows a `;` would run at the root if the folder were gone.
            false if command.contains([';', '|', '\n']) => {
                format!("cd {} && {{ {command}\n}}", shell_word(&folder))
            }
            false => format!("cd {} && {command}", shell_word(&folder)),
        };
        self.checks.extend((!command.is_empty()).then_some(Check {
            name,
            command: whole,
            detected,
        }));
    }

    fn with_checks(mut self, checks: &Checks) -> Self {
        (self.checks, self.reasons, self.is_checked_with_workspace) = Default::default();
        checks
            .list()
            .iter()
            .for_each(|check| self.add(check.name, &check.command, false));
        self
    }
}

impl Projects {
    /// Those that the policy names. Where it names neither projects nor checks, the detected ones.
    pub fn of(repo: &Repo, commit: Oid, policy: &Policy) -> Result<Self> {
        let root = policy
            .checks
            .as_ref()
            .map(|checks| Project::default().with_checks(checks));
        let Some(rules) = &policy.projects else {
            return root.map_or_else(
                || detect::detect(repo, commit, &[]),
                |root| Ok(Self(vec![root])),
            );
        };
        let named: Vec<_> = rules.iter().map(|rule| rule.path()).collect();
        let detected = detect::detect(repo, commit, &named)?.only(|path| named.contains(&path));
        // The root's checks may be about anything.
        let everything = || named.iter().map(|&path| path.into()).collect();
        let mut all = Vec::from_iter(root.map(|root| Project {
            depends_on: everything(),
            ..root
        }));
        for rule in rules {
            let found = detected
                .all()
                .iter()
                .find(|found| found.path == rule.path());
            let mut project = found.cloned().unwrap_or_else(|| Project::at(rule.path()));
            project = rule.checks.iter().fold(project, Project::with_checks);
            project
                .depends_on
                .extend(rule.depends_on().map(String::from));
            project.depends_on = BTreeSet::from_iter(project.depends_on)
                .into_iter()
                .collect();
            all.push(Project {
                setup: rule.setup.clone(),
                ..project
            });
        }
        all.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Self(all))
    }

    /// Those that are `kept`. One that depended on another through the rest does so directly.
    fn only(&self, kept: impl Fn(&str) -> bool) -> Self {
        let direct = |project: &Project| {
            let (mut waiting, mut reached) = (project.depends_on.clone(), BTreeSet::new());
            while let Some(path) = waiting.pop() {
                if reached.insert(path.clone()) && !kept(&path) {
                    waiting.extend(
                        self.0
                            .iter()
                            .filter(|other| other.path == path)
                            .flat_map(|other| other.depends_on.clone()),
                    );
                }
            }
            reached.retain(|path| kept(path) && *path != project.path);
            Project {
                depends_on: reached.into_iter().collect(),
                ..project.clone()
            }
        };
        Self(
            self.0
                .iter()
                .filter(|project| kept(&project.path))
                .map(direct)
                .collect(),
        )
    }

    pub fn all(&self) -> &[Project] {
        &self.0
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.0.iter().flat_map(|project| &project.checks)
    }

    /// The innermost that holds `path`.
    pub fn owner(&self, path: &str) -> Option<usize> {
        self.0
            .iter()
            .rposition(|project| is_within(path, &project.path))
    }

    /// The folder whose installed packages serve `path`.
    pub fn home_of(&self, path: &str) -> &str {
        let Some(project) = self.owner(path).map(|at| &self.0[at]) else {
            return "";
        };
        let shares = !project.installs_apart && project.setup.is_none();
        project
            .workspace
            .as_deref()
            .filter(|_| shares)
            .unwrap_or(&project.path)
    }

    /// How many projects the one that holds `path` builds on. In this order, each comes after those.
    pub fn depth_of(&self, path: &str) -> usize {
        let Some(own) = self.owner(path) else {
            return 0;
        };
        (0..self.0.len())
            .filter(|&other| self.served_by(&[(other, false)].into()).contains(&own))
            .count()
    }

    pub fn homes(&self) -> BTreeSet<&str> {
        self.0
            .iter()
            .map(|project| self.home_of(&project.path))
            .chain([""])
            .collect()
    }

    /// The projects that hold these files, and those that depend on them. Without any file, or with
    /// one that belongs to no project, that is all.
    fn touched_by<P: AsRef<str>>(&self, paths: impl IntoIterator<Item = P>) -> BTreeSet<usize> {
        let owner = |path: P| {
            Some((
                self.owner(path.as_ref())?,
                paths::program_language(path.as_ref()).is_none(),
            ))
        };
        let owners: Option<BTreeSet<_>> = paths.into_iter().map(owner).collect();
        match owners.filter(|owners| !owners.is_empty()) {
            Some(owners) => self.served_by(&owners),
            None => (0..self.0.len()).collect(),
        }
    }

    /// These projects, and those that depend on them. Each comes with whether its data changes, or its code.
    fn served_by(&self, owners: &BTreeSet<(usize, bool)>) -> BTreeSet<usize> {
        // Data, a workspace's own files and those of a folder without tests may serve the projects inside.
        let serves = |outer: &Project, is_data: bool, inner: &Project| {
            is_within(&inner.path, &outer.path)
                && (is_data
                    || inner.workspace.as_ref() == Some(&outer.path)
                    || !outer.has(CheckKind::Test))
        };
        let is_served = |at: &usize| {
            owners.iter().any(|&(outer, is_data)| {
                outer == *at || serves(&self.0[outer], is_data, &self.0[*at])
            })
        };
        let (mut waiting, mut touched) = (
            Vec::from_iter((0..self.0.len()).filter(is_served)),
            BTreeSet::new(),
        );
        while let Some(at) = waiting.pop() {
            if touched.insert(at) {
                waiting.extend(
                    (0..self.0.len())
                        .filter(|&other| self.0[other].depends_on.contains(&self.0[at].path)),
                );
            }
        }
        touched
    }

    /// The checks that a change of these files may need, the quick kinds first. A project that lacks a
    /// kind gets that of the nearest project around it.
    pub fn checks_for<P: AsRef<str>>(&self, paths: impl IntoIterator<Item = P>) -> Vec<Check> {
        let (touched, mut checks) = (self.touched_by(paths), Vec::new());
        for kind in CheckKind::OF_PROJECT {
            let giver = |&at: &usize| {
                self.0
                    .iter()
                    .rposition(|outer| outer.has(kind) && is_within(&self.0[at].path, &outer.path))
            };
            let givers: BTreeSet<_> = touched.iter().filter_map(giver).collect();
            let givers = || givers.iter().map(|&at| &self.0[at]);
            let is_covered = |member: &Project| {
                let is_whole = |outer: &Project| outer.checks.iter().all(|check| check.detected);
                member.is_checked_with_workspace
                    && givers().any(|outer| {
                        member.workspace.as_ref() == Some(&outer.path) && is_whole(outer)
                    })
            };
            let all = givers()
                .filter(|project| !is_covered(project))
                .flat_map(|project| &project.checks);
            checks.extend(all.filter(|check| check.name == kind).cloned());
        }
        checks
    }
}
