//! The policy's list of projects.

use serde::Deserialize;

use super::{Checks, Policy};

/// What the policy says about one project.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectRule {
    /// The project's folder, as it was typed.
    path: String,
    /// The command that prepares the project, which runs in its folder.
    pub setup: Option<String>,
    /// The project's checks. `None` leaves them to be detected.
    pub checks: Option<Checks>,
    /// The folders of the projects whose changes can break this one, as they were typed.
    #[serde(default)]
    depends_on: Vec<String>,
}

/// A folder as people type it, in the form that git has. The root is empty.
pub fn project_path(typed: &str) -> &str {
    let path = typed.trim_start_matches("./").trim_end_matches('/');
    if path == "." { "" } else { path }
}

impl ProjectRule {
    /// The project's folder, from the root.
    pub fn path(&self) -> &str {
        project_path(&self.path)
    }

    /// The folders of the projects that this one depends on, from the root.
    pub fn depends_on(&self) -> impl Iterator<Item = &str> {
        self.depends_on.iter().map(|path| project_path(path))
    }

    /// What is wrong with this rule, in a policy whose projects have these paths.
    fn problem(&self, all_paths: &[&str]) -> Option<String> {
        let path = self.path();
        let typed = &self.path;
        if !path.is_empty() && !path.split('/').all(is_folder_name) {
            return Some(format!(
                "projects: `{typed}` must be one folder inside the repository, such as services/api"
            ));
        }
        if all_paths.iter().filter(|other| **other == path).count() > 1 {
            return Some(format!(
                "projects: `{typed}` is there twice; top-level `checks` are the root's"
            ));
        }
        let unknown = self.depends_on().find(|other| !all_paths.contains(other))?;
        Some(format!(
            "projects: `{typed}` depends on `{unknown}`, which is not listed"
        ))
    }
}

/// Whether a part of a path names one folder, and is no pattern and no step outwards.
fn is_folder_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['\\', '*'])
}

/// The first thing that is wrong with a policy's projects.
pub(super) fn problem(policy: &Policy) -> Option<String> {
    let rules = policy.projects.as_ref()?;
    let mut paths: Vec<_> = rules.iter().map(ProjectRule::path).collect();
    // Top-level checks make the root a project too.
    if policy.checks.is_some() {
        paths.push("");
    }
    rules.iter().find_map(|rule| rule.problem(&paths))
}
