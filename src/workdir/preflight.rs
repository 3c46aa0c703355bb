//! Finds a broken environment before a writer spends any time in it.

use super::{CheckRun, Job, RunMode, Workdir};
use crate::error::{Error, Result};
use crate::record::{Check, Outcome};
use crate::{projects, runner, text};

const OUTPUT_BYTES: usize = 600;

/// The files that may name a package which the checks import.
const DECLARATIONS: [&str; 6] = [
    "package.json",
    "pyproject.toml",
    "requirements.txt",
    "requirements-dev.txt",
    "setup.cfg",
    "Cargo.toml",
];

impl Workdir<'_> {
    /// Runs the project's checks on the base, and fails if no edit could make one of them work.
    pub fn require_working(&mut self, checks: &[Check]) -> Result<()> {
        for check in checks {
            // A linter that was only guessed at blocks nothing if it does not work.
            if check.detected && !check.name.is_about_the_task() {
                continue;
            }
            let run = self.run_before(self.base, check, RunMode::of(check))?;
            let Some(problem) = self.environment_problem(check, &run)? else {
                continue;
            };
            let job = Job::new(check, self.base, RunMode::of(check), "");
            let output = runner::strip_noise(&self.shareable_output(&job, &run)?);
            let message = format!(
                "`{}` cannot work in a fresh worktree, because {problem}:\n{}",
                check.command,
                text::abridge(&output, OUTPUT_BYTES)
            );
            return Err(Error::failure(message).hint(
                "install the project's dependencies in your checkout, list ignored files that it \
                 needs in .worktreeinclude, or give the policy a `setup`",
            ));
        }
        Ok(())
    }

    fn environment_problem(&self, check: &Check, run: &CheckRun) -> Result<Option<String>> {
        if run.outcome == Outcome::Unavailable {
            return Ok(Some("a tool is not installed".into()));
        }
        let (folder, _) = projects::split_command(&check.command);
        // Any other missing module may be just what the task is there to write.
        if run.outcome == Outcome::Failed
            && let Some(module) = runner::missing_module(&run.private_output)
            && (self.is_declared(module, &folder)? || self.is_ignored_module(module))
        {
            return Ok(Some(format!("it cannot import {module}")));
        }
        Ok(None)
    }

    /// Whether a manifest in `folder` names the module as a dependency.
    fn is_declared(&self, module: &str, folder: &str) -> Result<bool> {
        // A missing part of a package means that the package itself is there.
        if module.is_empty() || module.contains('.') {
            return Ok(false);
        }
        let package = package_spelling(module);
        for name in DECLARATIONS {
            let bytes = self.repo.read(self.base, &projects::joined(folder, name))?;
            let manifest = package_spelling(&text::decode(&bytes.unwrap_or_default()));
            // The project's own name is no dependency.
            let mut words = manifest
                .lines()
                .filter(|line| {
                    !line
                        .trim_start()
                        .trim_start_matches('"')
                        .starts_with("name")
                })
                .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-@/".contains(c)));
            if words.any(|word| word == package) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the user has the module as an ignored file, as with local settings.
    fn is_ignored_module(&self, module: &str) -> bool {
        let file = format!("{}.py", module.replace('.', "/"));
        let ignored = self.worktree.ignored_by_owner();
        ignored.iter().any(|path| path.ends_with(&file))
    }
}

/// A package's name differs from its module's in case and in dashes.
fn package_spelling(text: &str) -> String {
    text.to_lowercase().replace('_', "-")
}
