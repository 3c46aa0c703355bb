//! Works out which projects a change can affect, and so which checks it needs.
//!
//! A project is named here by its position in [`Projects::all`].

use std::collections::BTreeSet;

use super::{Project, Projects, is_within};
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
        let affected = self.affected_by_files(paths);
        let mut checks = Vec::new();
        for kind in CheckKind::OF_PROJECT {
            let positions: BTreeSet<_> = affected
                .iter()
                .filter_map(|&project| self.nearest_with(kind, project))
                .collect();
            let to_run: Vec<_> = positions.into_iter().map(|at| &self.0[at]).collect();
            for project in &to_run {
                if !to_run.iter().any(|outer| checks_as_member(outer, project)) {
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
        (0..self.0.len())
            .map(|project| ProjectChange {
                project,
                is_data: false,
            })
            .filter(|&change| self.affected_by(&[change].into()).contains(&own))
            .count()
    }

    /// The project itself if it has this kind of check, or else the nearest around it that does.
    fn nearest_with(&self, kind: CheckKind, project: usize) -> Option<usize> {
        let path = &self.0[project].path;
        self.0
            .iter()
            .rposition(|outer| outer.has(kind) && is_within(path, &outer.path))
    }

    /// The projects that hold these files, and those that depend on them. Without any file, or with
    /// one that belongs to no project, that is all of them.
    fn affected_by_files<P: AsRef<str>>(
        &self,
        paths: impl IntoIterator<Item = P>,
    ) -> BTreeSet<usize> {
        let changes: Option<BTreeSet<_>> = paths
            .into_iter()
            .map(|path| self.change_of(path.as_ref()))
            .collect();
        match changes {
            Some(changes) if !changes.is_empty() => self.affected_by(&changes),
            _ => (0..self.0.len()).collect(),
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
        let mut waiting: Vec<_> = (0..self.0.len())
            .filter(|&project| changes.iter().any(|&change| self.reaches(change, project)))
            .collect();
        let mut affected = BTreeSet::new();
        while let Some(project) = waiting.pop() {
            // Projects may depend on each other in a circle, so each is followed only once.
            if !affected.insert(project) {
                continue;
            }
            let path = &self.0[project].path;
            waiting
                .extend((0..self.0.len()).filter(|&other| self.0[other].depends_on.contains(path)));
        }
        affected
    }

    /// Whether a change can affect a project that does not say that it depends on it.
    fn reaches(&self, change: ProjectChange, project: usize) -> bool {
        let outer = &self.0[change.project];
        let inner = &self.0[project];
        // Data, a workspace's own files and those of a folder without tests may serve the projects
        // inside.
        let may_be_shared = change.is_data
            || inner.workspace.as_ref() == Some(&outer.path)
            || !outer.has(CheckKind::Test);
        change.project == project || may_be_shared && is_within(&inner.path, &outer.path)
    }
}

/// Whether the commands of `outer` check `member` too, so that its own need not run.
fn checks_as_member(outer: &Project, member: &Project) -> bool {
    // A command from the policy may leave members out.
    member.is_checked_with_workspace
        && member.workspace.as_ref() == Some(&outer.path)
        && outer.checks.iter().all(|check| check.detected)
}
