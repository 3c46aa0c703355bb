//! The one CI job that gates changes on GitLab or on Forgejo. Neither needs the host's API.

use std::path::{Path, PathBuf};

use super::{ProgramOrigin, protected_filter};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::file;
use crate::git::Repo;
use crate::record::HOME;

const GITLAB_JOB: &str = ".gitlab/ci/git-agent.yml";
const GITLAB_PIPELINE: &str = ".gitlab-ci.yml";

/// Forgejo reads only the first of these that exists, so a new one would turn the others off.
const FORGEJO_FOLDERS: [&str; 3] = [
    ".forgejo/workflows",
    ".gitea/workflows",
    ".github/workflows",
];

/// The line of a template that the commands which install git-agent replace.
const INSTALL: &str = "INSTALL";

/// A host on which the gate is one job of the repository's CI.
#[derive(Clone, Copy, PartialEq)]
pub enum CiHost {
    GitLab,
    Forgejo,
}

/// The job of one repository.
pub struct CiJob {
    host: CiHost,
    root: PathBuf,
    /// The job's file, from the repository's root.
    name: String,
    text: String,
}

impl CiJob {
    /// Plans the job, and fails if it could not get the program.
    pub fn new(host: CiHost, repo: &Repo, origin: &ProgramOrigin) -> Result<Self> {
        let root = repo.root();
        if !origin.is_known() {
            return Err(
                Error::input("the job would not know where to get git-agent")
                    .hint("add --source URL@COMMIT, or --release URL"),
            );
        }
        let (name, template) = match host {
            CiHost::GitLab => (GITLAB_JOB.into(), include_str!("gitlab.yml")),
            CiHost::Forgejo => (forgejo_job(root), include_str!("forgejo.yml")),
        };
        Ok(Self {
            host,
            root: root.into(),
            name,
            text: filled(template, &install_commands(origin))
                .replace("[PROTECTED]", &protected_filter(repo)?),
        })
    }

    /// Writes the files that are missing, and returns them.
    pub fn write(&self, events: &Events) -> Result<Vec<PathBuf>> {
        let mut written = Vec::new();
        let path = self.root.join(&self.name);
        if !path.exists() {
            file::rewrite(&path, self.text.as_bytes()).context(format!("write {}", self.name))?;
            written.push(path);
        } else if !file::read_to_string(&path).is_ok_and(|old| old.lines().eq(self.text.lines())) {
            events.notice(format!(
                "{} differs from what would be written now, and is kept; delete it to have it written again",
                self.name
            ));
        }
        let pipeline = self.root.join(GITLAB_PIPELINE);
        if self.host == CiHost::GitLab && !pipeline.exists() {
            let include = format!("include:\n  - local: {GITLAB_JOB}\n");
            file::rewrite(&pipeline, include.as_bytes())
                .context(format!("write {GITLAB_PIPELINE}"))?;
            written.push(pipeline);
        }
        Ok(written)
    }

    /// Words how the job gets to the host, and which settings there make it binding.
    pub fn next_steps(&self) -> String {
        let name = &self.name;
        let mut text = format!("Next: in {name}, install what your checks need.\n");
        let mut files = format!("{HOME} {name}");
        if self.host == CiHost::GitLab {
            files += &format!(" {GITLAB_PIPELINE}");
            let pipeline = file::read_to_string(self.root.join(GITLAB_PIPELINE));
            if !pipeline.is_ok_and(|text| text.contains(GITLAB_JOB)) {
                text += &format!(
                    "Under `include:` in {GITLAB_PIPELINE}, add `- local: {GITLAB_JOB}`. Only a merge \
                     request's own pipeline\ncounts for it, so have your other jobs run there too.\n"
                );
            }
        }
        text += &format!(
            "Then, on the default branch:\n  git add {files} && git commit -m \"Add git-agent\"\n  \
             git push --no-verify    # this once: the hook would ask for a review of the job\n"
        );
        match self.host {
            CiHost::GitLab => text + GITLAB_SETTINGS,
            CiHost::Forgejo => text + FORGEJO_SETTINGS,
        }
    }
}

const GITLAB_SETTINGS: &str = "\
To make the job binding, in the project's Settings:
  Merge requests: turn on \"Pipelines must succeed\", and choose a semi-linear or fast-forward merge method
  Repository > Protected branches: set \"Allowed to push and merge\" to No one
A branch runs its own copy of the job. To keep it from editing that, move your CI files to a project that only
maintainers can write, and under CI/CD > General pipelines set \"CI/CD configuration file\" to .gitlab-ci.yml@GROUP/PROJECT
";

const FORGEJO_SETTINGS: &str = "\
To make the job binding, add a rule for the branch under Settings > Branches:
  Disable push, and block the merge of a pull request that is outdated
  Enable status check, with the pattern: git-agent / gate*
A branch runs its own copy of the job. To keep one that edits it from merging, set the rule's protected file patterns to:
  .forgejo/**;.gitea/**;.github/workflows/**
";

/// Names the job's file, in the folder whose workflows Forgejo runs.
fn forgejo_job(root: &Path) -> String {
    let existing = FORGEJO_FOLDERS
        .into_iter()
        .find(|folder| root.join(folder).is_dir());
    let folder = existing.unwrap_or(FORGEJO_FOLDERS[0]);
    format!("{folder}/git-agent-gate.yml")
}

/// The shell's lines that put the small, gate-only program into `~/.local/bin`.
fn install_commands(origin: &ProgramOrigin) -> String {
    let Some((url, commit)) = origin.source.rsplit_once('@') else {
        return format!(
            "export GIT_AGENT_RELEASE={} GIT_AGENT_PROGRAM=git-agent-gate\n\
             installer=$(curl --fail --silent --show-error --location \"$GIT_AGENT_RELEASE/install.sh\")\n\
             sh -c \"$installer\"",
            origin.release
        );
    };
    let rust = env!("CARGO_PKG_RUST_VERSION");
    // Cargo runs outside the checkout, so that no file of the branch can steer it.
    format!(
        "export PATH=$PATH:$HOME/.cargo/bin\n\
         command -v cargo || curl --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --profile minimal --default-toolchain {rust}\n\
         (cd / && cargo install --locked --no-default-features --root \"$HOME/.local\" --git {url} --rev {commit} git-task-agent)"
    )
}

/// Puts `commands` in the place of the template's placeholder, each as far indented as that is.
fn filled(template: &str, commands: &str) -> String {
    let mut text = String::new();
    for line in template.lines() {
        let Some(indent) = line.strip_suffix(INSTALL) else {
            text += &format!("{line}\n");
            continue;
        };
        for command in commands.lines() {
            text += &format!("{indent}{command}\n");
        }
    }
    text
}
