//! The policy's list of projects.

use serde::Deserialize;

use super::{Checks, Policy};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectRule {
    path: String,
    pub setup: Option<String>,
    /// `None` leaves them to be detected.
    pub checks: Option<Checks>,
    #[serde(default)]
    depends_on: Vec<String>,
}

/// A folder as people type it, in the form that git has. The root is empty.
pub fn project_path(typed: &str) -> &str {
    Some(typed.trim_start_matches("./").trim_end_matches('/'))
        .filter(|path| *path != ".")
        .unwrap_or_default()
}

impl ProjectRule {
    pub fn path(&self) -> &str {
        project_path(&self.path)
    }

    pub fn depends_on(&self) -> impl Iterator<Item = &str> {
        self.depends_on.iter().map(|path| project_path(path))
    }
}

pub(super) fn problem(policy: &Policy) -> Option<String> {
    let rules = policy.projects.as_ref()?;
    let paths: Vec<_> = rules
        .iter()
        .map(ProjectRule::path)
        .chain(policy.checks.as_ref().map(|_| ""))
        .collect();
    rules.iter().find_map(|rule| {
        let (path, typed) = (rule.path(), &rule.path);
        let is_odd = |name: &str| ["", ".", ".."].contains(&name) || name.contains(['\\', '*']);
        if !path.is_empty() && path.split('/').any(is_odd) {
            Some(format!(
                "projects: `{typed}` must be one folder inside the repository, such as services/api"
            ))
        } else if paths.iter().filter(|other| **other == path).count() > 1 {
            Some(format!(
                "projects: `{typed}` is there twice; top-level `checks` are the root's"
            ))
        } else {
            let unknown = rule.depends_on().find(|other| !paths.contains(other))?;
            Some(format!(
                "projects: `{typed}` depends on `{unknown}`, which is not listed"
            ))
        }
    })
}
