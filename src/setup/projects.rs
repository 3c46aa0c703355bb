//! What `init` and `doctor` say about the projects.

use std::fmt::Write;

use serde::Serialize;

use crate::audit::Target;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::projects::{self, Project, Projects};
use crate::record::{self, Check, CheckKind, Outcome};
use crate::text::one_line;
use crate::workdir::{Job, RunMode, Workdir};
use crate::workspace::Workspace;

/// JSON's strings are YAML too, and need no thought about special characters.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The lines of a policy that would fix these projects as they are.
pub fn as_policy(found: &Projects) -> String {
    let lines = |project: &Project, margin: &str| -> String {
        let line = |check: &Check| {
            let command = if project.path.is_empty() {
                &check.command
            } else {
                projects::split_command(&check.command).1
            };
            format!(
                "{margin}{}: {}\n",
                record::word(check.name),
                quoted(command)
            )
        };
        project.checks.iter().map(line).collect()
    };
    match found.all() {
        [] => "# checks:\n#   test: make test\n".into(),
        [only] if only.path.is_empty() => format!("checks:\n{}", lines(only, "  ")),
        several => {
            let mut text =
                "# These are detected, so a new project needs no entry. To change them, remove the marks.\n\
                            # projects:\n"
                    .to_owned();
            for project in several {
                let _ = writeln!(text, "#   - path: {}", quoted(project.label()));
                if !project.checks.is_empty() {
                    let _ = write!(text, "#     checks:\n{}", lines(project, "#       "));
                }
            }
            text
        }
    }
}

/// Each project with its commands, and why each was chosen.
pub fn describe(found: &Projects) -> String {
    let mut text = String::new();
    for project in found.all() {
        let needs: Vec<_> = project
            .depends_on
            .iter()
            .map(|path| if path.is_empty() { "." } else { path })
            .collect();
        let needs = if needs.is_empty() {
            String::new()
        } else {
            format!(", which depends on {}", needs.join(", "))
        };
        let name = if project.path.is_empty() {
            "the repository's root"
        } else {
            &project.path
        };
        let _ = writeln!(text, "  {}", one_line(&format!("{name}{needs}")));
        let named = project.checks.iter().filter(|check| !check.detected);
        let named = named.map(|check| format!("`{}`: the policy", check.command));
        named
            .chain(project.reasons.clone())
            .for_each(|line| text += &format!("    {}\n", one_line(&line)));
    }
    text
}

pub fn diagnose(repo: &Repo, target: &Target) -> Result<String> {
    for project in target
        .projects
        .all()
        .iter()
        .filter(|project| !project.path.is_empty())
    {
        if !repo
            .entry(target.tip, &project.path)?
            .is_some_and(|entry| entry.is_folder())
        {
            return Err(
                Error::input(format!("{} has no folder {}", target.name, project.path))
                    .hint("correct that project's `path` in the policy"),
            );
        }
    }
    let count = crate::text::count(target.projects.all().len(), "project");
    Ok(format!("{count}\n{}", describe(&target.projects))
        .trim_end()
        .replace('\n', "\n      "))
}

#[derive(Serialize)]
pub struct Trial {
    pub command: String,
    pub outcome: Outcome,
}

/// Runs the target's checks once, as a task would. Integration tests are left out.
pub fn try_checks(workspace: &Workspace, target: &Target) -> Result<Vec<Trial>> {
    let mut checks = target.projects.checks_for::<&str>([]);
    checks.retain(|check| check.name != CheckKind::Integration);
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let mut workdir = Workdir::open(workspace, target, target.tip, target.tip)?;
    let trial = |check: Check| {
        let run =
            workdir.run_on_base(Job::new(&check, target.tip, RunMode::of(&check), "Trying"))?;
        if run.outcome != Outcome::Passed {
            workspace.events().info(crate::text::abridge(
                &crate::runner::strip_noise(&run.private_output),
                600,
            ));
        }
        Ok(Trial {
            command: check.command,
            outcome: run.outcome,
        })
    };
    checks.into_iter().map(trial).collect()
}
