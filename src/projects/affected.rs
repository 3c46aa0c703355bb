//! Works out which projects a change can affect, and so which checks it needs.
//!
//! A project is named here by its position in [`Projects::all`].

use std::collections::{BTreeSet, HashMap};

use super::{Project, Projects};
use crate::lang;
use crate::record::{Check, CheckKind};

/// That some file of a project has changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ProjectChange {
    project: usize,
    /// Whether the file is data or settings, and not code.
    is_data: bool,
}

impl Projects {
    /// The checks that a change of these files may need, the quick kinds first. A project that
    /// lacks a kind gets that of the nearest project around it.
    pub fn checks_for<P: AsRef<str>>(&self, paths: impl IntoIterator<Item = P>) -> Vec<Check> {
        self.checks_of(&self.affected_by_files(paths))
    }

    /// The checks that cover these projects.
    pub(super) fn checks_of(&self, affected: &BTreeSet<usize>) -> Vec<Check> {
        let mut checks = Vec::new();
        for kind in CheckKind::OF_PROJECT {
            let positions: BTreeSet<_> = affected
                .iter()
                .filter_map(|&project| self.nearest_with(kind, project))
                .collect();
            for project in positions.iter().map(|&at| &self.list[at]) {
                let is_covered = self
                    .around(&project.path)
                    .any(|at| positions.contains(&at) && checks_as_member(&self.list[at], project));
                if !is_covered {
                    let own = project.checks.iter().filter(|check| check.name == kind);
                    checks.extend(own.cloned());
                }
            }
        }
        checks
    }

    /// How many projects the one that holds `path` builds on. Sorted by this, each comes after
    /// those.
    pub fn depth_of(&self, path: &str) -> usize {
        let Some(own) = self.owner(path) else {
            return 0;
        };
        (0..self.list.len())
            .map(|project| ProjectChange {
                project,
                is_data: false,
            })
            .filter(|&change| self.affected_by(&[change].into()).contains(&own))
            .count()
    }

    /// The project itself if it has this kind of check, or else the nearest around it that does.
    fn nearest_with(&self, kind: CheckKind, project: usize) -> Option<usize> {
        self.around(&self.list[project].path)
            .find(|&outer| self.list[outer].has(kind))
    }

    /// The projects that hold these files, and those that depend on them. Without any file, or with
    /// one that belongs to no project, that is all of them.
    pub(super) fn affected_by_files<P: AsRef<str>>(
        &self,
        paths: impl IntoIterator<Item = P>,
    ) -> BTreeSet<usize> {
        let changes: Option<BTreeSet<_>> = paths
            .into_iter()
            .map(|path| self.change_of(path.as_ref()))
            .collect();
        match changes {
            Some(changes) if !changes.is_empty() => self.affected_by(&changes),
            _ => (0..self.list.len()).collect(),
        }
    }

    fn change_of(&self, path: &str) -> Option<ProjectChange> {
        Some(ProjectChange {
            project: self.owner(path)?,
            is_data: !lang::is_program(path),
        })
    }

    /// The projects that these changes reach, and those that depend on them in turn.
    fn affected_by(&self, changes: &BTreeSet<ProjectChange>) -> BTreeSet<usize> {
        let reached = (0..self.list.len()).filter(|&project| {
            self.around(&self.list[project].path)
                .flat_map(|project| [false, true].map(|is_data| ProjectChange { project, is_data }))
                .any(|change| changes.contains(&change) && self.reaches(change, project))
        });
        self.with_dependents(reached.collect())
    }

    /// These projects, and all that depend on them, however indirectly.
    pub(super) fn with_dependents(&self, mut projects: BTreeSet<usize>) -> BTreeSet<usize> {
        let mut dependents: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, project) in self.list.iter().enumerate() {
            for path in &project.depends_on {
                dependents.entry(path).or_default().push(position);
            }
        }
        let mut waiting = Vec::from_iter(projects.iter().copied());
        while let Some(project) = waiting.pop() {
            // Projects may depend on each other in a circle, so each is followed only once.
            let path = self.list[project].path.as_str();
            for dependent in dependents.remove(path).unwrap_or_default() {
                projects.insert(dependent);
                waiting.push(dependent);
            }
        }
        projects
    }

    /// Whether a change can affect `project`, which is the changed one or lies inside it.
    fn reaches(&self, change: ProjectChange, project: usize) -> bool {
        let outer = &self.list[change.project];
        let inner = &self.list[project];
        // Data, a workspace's own files and those of a folder without tests may serve the projects
        // inside.
        let may_be_shared = change.is_data
            || inner.workspace.as_ref() == Some(&outer.path)
            || !outer.has(CheckKind::Test);
        change.project == project || may_be_shared
    }
}

/// Whether the commands of `outer` check `member` too, so that its own need not run.
fn checks_as_member(outer: &Project, member: &Project) -> bool {
    // A command from the policy may leave members out.
    member.is_checked_with_workspace
        && member.workspace.as_ref() == Some(&outer.path)
        && outer.checks.iter().all(|check| check.detected)
}
