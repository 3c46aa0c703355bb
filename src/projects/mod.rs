//! A repository's projects, and which of their checks a change needs.

mod affected;
mod conventions;
mod detect;
mod ecosystem;
mod folder;
mod links;
mod path_imports;

use std::collections::{BTreeSet, HashMap};

pub use conventions::CONVENTIONS;
use serde::Serialize;

use crate::config::{self, Checks, Policy, ProjectRule};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::{Check, CheckKind};
use crate::text::shell_word;

/// A folder with checks of its own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Project {
    /// Its folder, from the repository's root. The root's own path is empty.
    pub path: String,
    /// Its checks. Each command starts at the root, so a record of it runs anywhere as it is.
    pub checks: Vec<Check>,
    /// The command that prepares it, which runs in its folder. The root has the policy's `setup`.
    #[serde(skip)]
    pub setup: Option<String>,
    /// The paths of the projects whose changes can break this one.
    pub depends_on: Vec<String>,
    /// For each detected command, a line that says what chose it.
    pub reasons: Vec<String>,
    /// The folder of the workspace that lists it as a member.
    #[serde(skip)]
    workspace: Option<String>,
    /// Whether it installs its own dependencies although it is a workspace's member.
    #[serde(skip)]
    installs_apart: bool,
    /// Whether its workspace's detected commands check it too.
    #[serde(skip)]
    is_checked_with_workspace: bool,
}

/// All the projects of a repository. Outer ones come before those inside them.
#[derive(Clone, Debug, Default)]
pub struct Projects {
    list: Vec<Project>,
    /// The position in `list` of the project with each path.
    positions: HashMap<String, usize>,
}

/// The path of `name` in a folder, which is empty for the root.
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

/// `path` itself, and then each folder around it, up to the root.
fn outwards(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| match path.rsplit_once('/') {
        Some((folder, _)) => Some(folder),
        None => (!path.is_empty()).then_some(""),
    })
}

/// The folder that a command starts by entering, and the rest of the command.
pub fn split_command(command: &str) -> (String, &str) {
    if let Some((first, rest)) = command.split_once("&&")
        && let Some(words) = shlex::split(first)
        && let [program, folder] = words.as_slice()
        && program == "cd"
    {
        return (config::project_path(folder).into(), rest.trim_start());
    }
    (String::new(), command)
}

impl Project {
    /// A project without checks.
    fn at(path: &str) -> Self {
        Self {
            path: path.into(),
            ..Self::default()
        }
    }

    /// Its path as a policy spells it, with `.` for the root.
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

    /// Adds a check whose command is meant to run in the project's folder.
    fn add(&mut self, check: Check) {
        let command = self.started_at_root(&check.command);
        self.checks.push(Check { command, ..check });
    }

    /// A command that enters the project's folder, and runs `command` there.
    fn started_at_root(&self, command: &str) -> String {
        if self.path.is_empty() {
            return command.into();
        }
        // `cd` would take a leading dash for an option.
        let prefix = if self.path.starts_with('-') { "./" } else { "" };
        let folder = shell_word(&format!("{prefix}{}", self.path));
        if command.contains([';', '|', '\n']) {
            // Without the braces, what follows a `;` would run at the root if the folder were gone.
            format!("cd {folder} && {{ {command}\n}}")
        } else {
            format!("cd {folder} && {command}")
        }
    }

    /// Puts a policy's checks in the place of the detected ones.
    fn set_checks(&mut self, checks: &Checks) {
        self.checks.clear();
        self.reasons.clear();
        // The workspace's commands stand in only for detected checks, so those of a policy always
        // run.
        self.is_checked_with_workspace = false;
        for check in checks.list() {
            self.add(check);
        }
    }

    /// Applies what the policy says about this project.
    fn apply(&mut self, rule: &ProjectRule) {
        if let Some(checks) = &rule.checks {
            self.set_checks(checks);
        }
        self.depends_on.extend(rule.depends_on().map(String::from));
        self.depends_on.sort();
        self.depends_on.dedup();
        self.setup = rule.setup.clone();
    }
}

impl Projects {
    fn new(list: Vec<Project>) -> Self {
        let paths = list.iter().map(|project| project.path.clone());
        let positions = paths.zip(0..).collect();
        Self { list, positions }
    }
    /// The projects that the policy names. Where it names neither projects nor checks, the detected
    /// ones.
    pub fn of(repo: &Repo, commit: Oid, policy: &Policy) -> Result<Self> {
        if policy.checks.is_none() && policy.projects.is_none() {
            return detect::detect(repo, commit, &BTreeSet::new());
        }
        let rules = policy.projects.as_deref().unwrap_or_default();
        let named: BTreeSet<_> = rules.iter().map(ProjectRule::path).collect();
        let mut all = Vec::new();
        if let Some(checks) = &policy.checks {
            let mut root = Project::default();
            root.set_checks(checks);
            // The root's checks may be about anything.
            root.depends_on = named.iter().map(|&path| path.into()).collect();
            all.push(root);
        }
        if !rules.is_empty() {
            // Detection fills in what a rule leaves out.
            let detected = detect::detect(repo, commit, &named)?.only(|path| named.contains(path));
            for rule in rules {
                let found = detected.at(rule.path()).cloned();
                let mut project = found.unwrap_or_else(|| Project::at(rule.path()));
                project.apply(rule);
                all.push(project);
            }
        }
        all.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Self::new(all))
    }

    /// The project in exactly this folder.
    fn at(&self, path: &str) -> Option<&Project> {
        self.positions.get(path).map(|&at| &self.list[at])
    }

    /// The projects whose paths are kept. One that depended on another through the rest does so
    /// directly.
    fn only(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut kept = Vec::new();
        for project in self.list.iter().filter(|project| is_kept(&project.path)) {
            let mut waiting = project.depends_on.clone();
            let mut reached = BTreeSet::new();
            while let Some(path) = waiting.pop() {
                if reached.insert(path.clone())
                    && !is_kept(&path)
                    && let Some(dropped) = self.at(&path)
                {
                    waiting.extend(dropped.depends_on.clone());
                }
            }
            reached.retain(|path| is_kept(path) && *path != project.path);
            kept.push(Project {
                depends_on: reached.into_iter().collect(),
                ..project.clone()
            });
        }
        Self::new(kept)
    }

    pub fn all(&self) -> &[Project] {
        &self.list
    }

    /// The checks of all projects.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.list.iter().flat_map(|project| &project.checks)
    }

    /// The position in [`Self::all`] of the innermost project that holds `path`.
    pub fn owner(&self, path: &str) -> Option<usize> {
        self.around(path).next()
    }

    /// The positions of all the projects that hold `path`, the innermost first.
    fn around(&self, path: &str) -> impl Iterator<Item = usize> {
        outwards(path).filter_map(|folder| self.positions.get(folder).copied())
    }

    /// The folder whose installed packages serve `path`.
    pub fn home_of(&self, path: &str) -> &str {
        let Some(project) = self.owner(path).map(|at| &self.list[at]) else {
            return "";
        };
        match &project.workspace {
            Some(workspace) if !project.installs_apart && project.setup.is_none() => workspace,
            _ => &project.path,
        }
    }

    /// All folders that have installed packages of their own. The root always counts.
    pub fn homes(&self) -> BTreeSet<&str> {
        self.list
            .iter()
            .map(|project| self.home_of(&project.path))
            .chain([""])
            .collect()
    }
}
