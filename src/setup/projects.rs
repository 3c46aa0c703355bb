//! What `init` and `doctor` say about the projects.

use serde::Serialize;

use crate::audit::Target;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::projects::{Project, Projects};
use crate::record::{CheckKind, Outcome};
use crate::text::{self, one_line};
use crate::workdir::{Job, RunMode, Workdir};
use crate::workspace::Workspace;

/// How much of a failing check's output `init` shows.
const SHOWN_BYTES: usize = 600;

/// Lists each project with its commands, and why each was chosen.
pub fn describe(found: &Projects) -> String {
    let mut text = String::new();
    for project in found.all() {
        text += &format!("  {}\n", one_line(&heading(project)));
        for check in project.checks.iter().filter(|check| !check.detected) {
            let reason = format!("`{}`: the policy", check.command);
            text += &format!("    {}\n", one_line(&reason));
        }
        for reason in &project.reasons {
            text += &format!("    {}\n", one_line(reason));
        }
    }
    text
}

fn heading(project: &Project) -> String {
    let name = if project.path.is_empty() {
        "the repository's root"
    } else {
        &project.path
    };
    if project.depends_on.is_empty() {
        return name.into();
    }
    let dependencies: Vec<&str> = project
        .depends_on
        .iter()
        .map(|path| if path.is_empty() { "." } else { path })
        .collect();
    format!("{name}, which depends on {}", dependencies.join(", "))
}

/// Describes the target's projects. Fails if the policy names a folder that is not there.
pub fn diagnose(repo: &Repo, target: &Target) -> Result<String> {
    for project in target.projects.all() {
        if repo.subtree(target.tip, &project.path)?.is_none() {
            return Err(
                Error::input(format!("{} has no folder {}", target.name, project.path))
                    .hint("correct that project's `path` in the policy"),
            );
        }
    }
    let count = text::count(target.projects.all().len(), "project");
    let lines = format!("{count}\n{}", describe(&target.projects));
    // The list stands under the diagnosis's name.
    Ok(lines.trim_end().replace('\n', "\n      "))
}

/// How one check went when `init` tried it.
#[derive(Serialize)]
pub struct TriedCheck {
    pub kind: CheckKind,
    pub command: String,
    pub outcome: Outcome,
}

/// Runs the target's checks once, as a task would. Integration tests are left out.
pub fn try_checks(workspace: &Workspace, target: &Target) -> Result<Vec<TriedCheck>> {
    let mut checks = target.projects.checks_for::<&str>([]);
    checks.retain(|check| check.name != CheckKind::Integration);
    let mut tried = Vec::new();
    if checks.is_empty() {
        return Ok(tried);
    }
    let mut workdir = Workdir::open(workspace, target, target.tip, target.tip)?;
    for check in checks {
        let job = Job::new(&check, target.tip, RunMode::of(&check), "Trying");
        let run = workdir.run_on_base(&job)?;
        if run.outcome != Outcome::Passed {
            let output = crate::runner::strip_noise(&run.private_output);
            workspace.events().info(text::abridge(&output, SHOWN_BYTES));
        }
        tried.push(TriedCheck {
            kind: check.name,
            command: check.command,
            outcome: run.outcome,
        });
    }
    Ok(tried)
}
