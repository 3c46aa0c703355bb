//! Writes a repository's first policy.

use std::path::PathBuf;

use crate::config::{self, MergeRules, Policy};
use crate::error::{Context, Result};
use crate::git::{Oid, Repo};
use crate::projects::{self, Project, Projects};
use crate::record::{self, ATTRIBUTES, FORMAT, RECORDS_ARE_GENERATED};
use crate::{audit, file};

/// What the user has chosen for a first policy.
#[derive(Clone, Copy)]
pub struct PolicyChoices {
    pub gate_only: bool,
    pub allow_self: bool,
    pub merge: MergeRules,
}

/// Writes a policy with the detected checks, and returns its path. If there is one already,
/// committed or not, it is only validated and the result is `None`.
pub fn write_policy(repo: &Repo, choices: PolicyChoices) -> Result<Option<PathBuf>> {
    let path = repo.root().join(config::PATH);
    let (main, tip) = main_branch(repo)?;
    let mut existing =
        file::if_present(file::read(&path)).context(format!("read {}", config::PATH))?;
    if existing.is_none()
        && let Some(tip) = tip
    {
        existing = repo.read(tip, config::PATH)?;
    }
    if let Some(bytes) = existing {
        Policy::parse(&bytes, &main)?;
        return Ok(None);
    }

    let detected = match tip {
        Some(tip) => Projects::of(repo, tip, &Policy::default())?,
        None => Projects::default(),
    };
    let mut text = format!("format: {FORMAT}\nprotected: [{}]\n", quoted(&main));
    text += &projects_section(&detected);
    text += &choices_section(choices);
    file::rewrite(&path, text.as_bytes()).context(format!("write {}", config::PATH))?;
    Ok(Some(path))
}

fn choices_section(choices: PolicyChoices) -> String {
    let deep = !choices.gate_only;
    let allow_self = choices.allow_self;
    let MergeRules {
        squash,
        delete_branch,
    } = choices.merge;
    format!(
        "review:\n  \
         deep: {deep}  # whether L4 needs the model's deep review as well as a person's\n  \
         allow_self: {allow_self}  # whether a listed reviewer may approve their own change\n\
         merge:\n  \
         squash: {squash}  # whether a task lands as one commit, with its records in it\n  \
         delete_branch: {delete_branch}  # whether its local branch is deleted afterwards\n"
    )
}

/// Writes the attributes that have hosts fold the records, and returns their path. The result is
/// `None` if the file is there already, committed or not.
pub fn write_attributes(repo: &Repo) -> Result<Option<PathBuf>> {
    let path = repo.root().join(ATTRIBUTES);
    let is_committed = match main_branch(repo)? {
        (_, Some(tip)) => repo.entry(tip, ATTRIBUTES)?.is_some(),
        (_, None) => false,
    };
    if is_committed || path.symlink_metadata().is_ok() {
        return Ok(None);
    }
    file::rewrite(&path, RECORDS_ARE_GENERATED.as_bytes())
        .context(format!("write {ATTRIBUTES}"))?;
    Ok(Some(path))
}

/// Writes the protected branches of the checkout's policy as a workflow's branch filter.
pub fn protected_filter(repo: &Repo) -> Result<String> {
    let (main, _) = main_branch(repo)?;
    let mut patterns = match file::read(repo.root().join(config::PATH)) {
        Ok(bytes) => Policy::parse(&bytes, &main)?.protected,
        Err(_) => Vec::new(),
    };
    if patterns.is_empty() {
        patterns.push(main);
    }
    // The policy's `*` also matches a slash, for which a workflow needs `**`.
    let filters = patterns
        .iter()
        .map(|pattern| pattern.replace("**", "*").replace('*', "**"));
    Ok(serde_json::Value::from_iter(filters).to_string())
}

/// Turns a check of the policy that was just written into a comment. Returns whether it was there.
pub fn leave_out_check(repo: &Repo, command: &str) -> Result<bool> {
    let path = repo.root().join(config::PATH);
    let policy = file::read_to_string(&path).context(format!("read {}", config::PATH))?;
    let is_the_check = |line: &&str| line.starts_with("  ") && line.ends_with(&quoted(command));
    let Some(line) = policy.lines().find(is_the_check) else {
        return Ok(false);
    };
    let text = policy.replace(line, &format!("  # {}", line.trim_start()));
    file::rewrite(&path, text.as_bytes()).context(format!("write {}", config::PATH))?;
    Ok(true)
}

/// The main branch's name, and its tip if it has a commit yet.
fn main_branch(repo: &Repo) -> Result<(String, Option<Oid>)> {
    match audit::main_branch(repo) {
        Ok((name, tip)) => Ok((name, Some(tip))),
        // A repository without a commit has no main branch yet, so the current one stands for it.
        Err(error) => Ok((repo.current_branch().ok_or(error)?, None)),
    }
}

/// The lines of a policy that would fix these projects as they are.
fn projects_section(detected: &Projects) -> String {
    match detected.all() {
        [] => "# checks:\n#   test: make test\n".into(),
        [only] if only.path.is_empty() => format!("checks:\n{}", check_lines(only, "  ")),
        several => commented_projects(several),
    }
}

fn commented_projects(projects: &[Project]) -> String {
    let mut text = String::from(
        "# These are detected, so a new project needs no entry. To change them, remove the marks.\n\
         # projects:\n",
    );
    for project in projects {
        text += &format!("#   - path: {}\n", quoted(project.label()));
        if !project.checks.is_empty() {
            text += "#     checks:\n";
            text += &check_lines(project, "#       ");
        }
    }
    text
}

fn check_lines(project: &Project, margin: &str) -> String {
    let mut lines = String::new();
    for check in &project.checks {
        // In a policy, a project's commands start in its folder, and need no `cd`.
        let command = if project.path.is_empty() {
            &check.command
        } else {
            projects::split_command(&check.command).1
        };
        let kind = record::word(check.name);
        lines += &format!("{margin}{kind}: {}\n", quoted(command));
    }
    lines
}

/// Quotes a string for YAML. JSON's strings are YAML too, and need no thought about special characters.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
