//! Holds a change to the dependencies that it declares. What is installed already could hide that
//! they cannot be installed.

use super::dependencies::{self, ChangedManifest, InstallCommand};
use super::output::WITHHELD;
use super::{CheckRun, Exit, Finished, Shell, Workdir};
use crate::error::Result;
use crate::event::Events;
use crate::finding::RunFault;
use crate::git::{Change, Oid};
use crate::lang::Role;
use crate::record::Outcome;
use crate::{audit, secrets, text};

const OUTPUT_BYTES: usize = 1200;

/// Changes of manifests that have been tried.
pub(super) struct InstallTrial {
    changes: Vec<Change>,
    /// Why they cannot be installed, if they cannot.
    fault: Option<RunFault>,
}

impl Workdir<'_> {
    /// A failed run to stand for the tests, if what `tree` newly declares cannot be installed.
    pub fn install_failure(&mut self, tree: Oid) -> Result<Option<CheckRun>> {
        let mut changes = audit::code_changes(self.repo, self.base, tree)?;
        // A policy's `setup` installs by itself, and its failure ends the run.
        changes.retain(|change| {
            Role::of_path(&change.path) == Role::Manifest
                && self.setup_of(self.projects.home_of(&change.path)).is_none()
        });
        let known = self
            .provisions
            .trials
            .iter()
            .find(|trial| trial.changes == changes);
        let fault = match known {
            Some(trial) => trial.fault.clone(),
            None => {
                let fault = self.try_installing(tree, &changes)?;
                self.provisions.trials.push(InstallTrial {
                    changes,
                    fault: fault.clone(),
                });
                fault
            }
        };
        Ok(fault.map(|fault| CheckRun {
            faults: vec![fault],
            ..CheckRun::with_outcome(Outcome::Failed)
        }))
    }

    fn try_installing(&mut self, tree: Oid, changes: &[Change]) -> Result<Option<RunFault>> {
        for InstallCommand { folder, command } in self.install_commands(tree, changes)? {
            let home = self
                .projects
                .home_of(folder.trim_end_matches('/'))
                .to_owned();
            self.prepare_in(tree, &home)?;
            // What comes before the last `;` only looks for the package manager.
            let shown = command.rsplit("; ").next().unwrap_or_default();
            self.events
                .step(format!("Trying the dependencies: {shown}"));

            let distrustful = self.distrustful_shell(&home)?;
            let shell = distrustful.as_ref().unwrap_or(self.shell_at(&home));
            let finished = self.install(shell, &folder, &command)?;
            // Without the package manager, nothing is known.
            if matches!(finished.exit, Exit::Status(0 | 127)) {
                continue;
            }
            // The output may leave this machine only if it comes from a confined run.
            let confined = if distrustful.is_some() {
                Some(finished)
            } else {
                self.events
                    .info(text::abridge(finished.output.trim(), OUTPUT_BYTES));
                let shell = self.package_managers_shell(&home)?;
                shell
                    .map(|shell| self.install(&shell, &folder, &command))
                    .transpose()?
            };
            let output = match confined {
                Some(confined) if confined.exit != Exit::Status(0) => {
                    text::abridge(secrets::clean(&confined.output).trim(), OUTPUT_BYTES).into()
                }
                _ => WITHHELD.into(),
            };
            let command = shown.into();
            return Ok(Some(RunFault::Uninstallable { command, output }));
        }
        Ok(None)
    }

    /// The commands that try the changed manifests.
    fn install_commands(&self, tree: Oid, changes: &[Change]) -> Result<Vec<InstallCommand>> {
        let mut commands = Vec::new();
        for change in changes {
            let manifest = ChangedManifest {
                path: &change.path,
                before: &self.repo.text_of(change.before)?,
                after: &self.repo.text_of(change.after)?,
            };
            let command =
                manifest.install_command(|path| matches!(self.repo.entry(tree, path), Ok(Some(_))));
            // A manifest and its lock file give the same command.
            if let Some(command) = command
                && !commands.contains(&command)
            {
                commands.push(command);
            }
        }
        Ok(commands)
    }

    fn install(&self, shell: &Shell, folder: &str, command: &str) -> Result<Finished> {
        let mut shell = shell.online();
        // A confined shell comes with the shorter limit of a model's command, and an install gets
        // as long as a check.
        shell.limit = self.shell.limit;
        shell.set_for_checks("CARGO_NET_OFFLINE", "false");
        dependencies::download_into(&mut shell, &self.worktree.cache())?;
        shell.run(
            command,
            &self.worktree.path().join(folder),
            "",
            &Events::silent(),
        )
    }
}
