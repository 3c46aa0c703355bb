//! Runs commands where they cannot read the user's files: a model's own, and any whose output leaves
//! this machine.

use std::path::PathBuf;
use std::time::Duration;

use super::{Captured, Finished, Shell, Workdir, dependencies};
use crate::error::Result;
use crate::git::{Oid, Worktree};
use crate::{file, secrets};

/// A model's command may take this long, and five times as long as the slowest check.
const COMMAND_SECONDS: f64 = 60.0;

/// The uncommitted `.env` files of the user's checkout.
pub(super) fn env_files(worktree: &Worktree) -> Vec<String> {
    let ignored = worktree.ignored_by_owner().into_iter();
    ignored.filter(|path| secrets::is_env_file(path)).collect()
}

impl Workdir<'_> {
    /// Runs a model's command on `tree`. `None` where it cannot be confined.
    pub fn run_models_command(&mut self, tree: Oid, command: &str) -> Result<Option<Captured>> {
        self.prepare_for(tree, command)?;
        let Some(shell) = self.models_shell(&self.folder_of(command), &[]) else {
            return Ok(None);
        };
        let captured = self.without_private_files(|workdir| {
            workdir.capture(tree, |workdir, folder| {
                let finished = shell.run(command, folder, "", &workdir.events.of_check())?;
                Ok(Finished {
                    output: secrets::clean(&finished.output),
                    ..finished
                })
            })
        })?;
        Ok(Some(captured))
    }

    /// Whether a model's commands can be confined here. If not, it may run only the checks.
    pub fn can_run_models_commands(&self) -> bool {
        self.models_shell("", &[]).is_some()
    }

    /// The shell for a package manager that may run code which a model chose. The user's files stay
    /// in the worktree for the checks, so they are hidden from it.
    pub(super) fn package_managers_shell(&self, folder: &str) -> Result<Option<Shell>> {
        let files = self.private_files()?;
        let hidden: Vec<_> = files
            .iter()
            .map(|path| self.worktree.path().join(path))
            .collect();
        Ok(self.models_shell(folder, &hidden))
    }

    /// A confined shell without the network, and with a shorter time limit.
    fn models_shell(&self, folder: &str, hidden: &[PathBuf]) -> Option<Shell> {
        let mut shell = self.confined_shell(folder, hidden)?.offline()?;
        let slowest = self
            .runs
            .latest
            .values()
            .map(|run| run.seconds)
            .fold(0.0, f64::max);
        let limit = Duration::from_secs_f64(COMMAND_SECONDS + 5.0 * slowest);
        shell.limit = shell.limit.min(limit);
        Some(shell)
    }

    /// The shell of the project in `folder`, with nothing in view but the system, the toolchains, the
    /// dependencies and the worktree. `None` where that cannot be enforced.
    pub(super) fn confined_shell(&self, folder: &str, hidden: &[PathBuf]) -> Option<Shell> {
        let personal = [self.repo.root().into(), self.repo.common_folder().into()];
        let mut needed = vec![self.worktree.reporters()];
        for env in self.provisions.envs.values() {
            needed.extend(
                env.users_python
                    .iter()
                    .flat_map(|venv| dependencies::installation(venv)),
            );
        }
        // The test runners' hooks are put there only as a run starts, and a view needs its folders.
        std::fs::create_dir_all(self.worktree.reporters()).ok()?;
        self.shell_at(folder).confined(&personal, needed, hidden)
    }

    /// Does `work` while the worktree holds none of the user's files, nor what a check made of them.
    pub(super) fn without_private_files<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.sweep()?;
        self.remove_borrowed();
        for path in file::children(&self.temporary) {
            file::remove(&path);
        }
        let set_aside = self.worktree.set_aside(&self.private_files()?)?;
        // An error waits until the user's files are back.
        let result = work(self);
        self.worktree.put_back(&set_aside)?;
        result
    }

    /// The user's ignored files that the worktree may have copies of.
    fn private_files(&self) -> Result<Vec<String>> {
        let mut files = self.worktree.included_by_owner()?;
        files.extend(env_files(&self.worktree));
        Ok(files)
    }
}
