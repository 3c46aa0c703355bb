//! Holds a change to the dependencies that it declares.

use super::Verifier;
use crate::checks::Exit;
use crate::checks::dependencies::{self, Manifest};
use crate::error::Result;
use crate::event::Events;
use crate::git::{Change, Entry, Oid};
use crate::lang::Role;
use crate::{audit, text};

impl Verifier<'_> {
    /// Why what `tree` declares cannot be installed, where that differs from the base.
    pub(super) fn uninstallable(&mut self, tree: Oid) -> Result<Option<String>> {
        let repo = self.repo;
        let is_declaration = |change: &Change| Role::of_path(&change.path) == Role::Manifest;
        // A policy's `setup` installs, and its failure ends the run.
        let has_no_setup =
            |change: &Change| self.setup_of(self.projects.home_of(&change.path)).is_none();
        let changes = audit::code_changes(repo, self.base, tree)?
            .into_iter()
            .filter(is_declaration);
        let changes: Vec<_> = changes.filter(has_no_setup).collect();
        if changes.is_empty() {
            return Ok(None);
        }
        if let Some((_, problem)) = self.declared.iter().find(|(known, _)| *known == changes) {
            return Ok(problem.clone());
        }
        let mut trials = Vec::new();
        for change in &changes {
            let read = |side: Option<Entry>| {
                let bytes = side
                    .filter(|entry| entry.is_file())
                    .map(|entry| repo.blob(entry.id))
                    .transpose();
                bytes.map(|bytes| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
            };
            let manifest = Manifest {
                path: &change.path,
                before: &read(change.before)?,
                after: &read(change.after)?,
            };
            let trial = manifest.trial(|path| matches!(repo.entry(tree, path), Ok(Some(_))));
            trials.extend(trial.filter(|trial| !trials.contains(trial)));
        }
        let mut problem = None;
        for (folder, command) in trials {
            let home = self
                .projects
                .home_of(folder.trim_end_matches('/'))
                .to_owned();
            let own = self.prepare_in(tree, &home)?.shell.clone();
            let private = if self.distrusts_manifests {
                self.private_shell(&home)?
            } else {
                None
            };
            let mut shell = private.unwrap_or(own).online();
            shell.limit = self.shell.limit;
            shell.set_for_checks("CARGO_NET_OFFLINE", "false");
            dependencies::download_into(&mut shell, &self.worktree.cache())?;
            let shown = command.rsplit("; ").next().unwrap_or_default();
            self.events
                .step(format!("Trying the dependencies: {shown}"));
            let finished = shell.run(
                &command,
                &self.worktree.path().join(folder),
                "",
                &Events::silent(),
            )?;
            // Without the package manager, nothing is known.
            if !matches!(finished.exit, Exit::Status(0 | 127)) {
                let output = text::abridge(finished.output.trim(), 1200);
                let said = format!(
                    "The dependencies that the change declares cannot be installed. `{shown}` failed:\n{output}"
                );
                problem = Some(crate::secrets::clean(&said));
                break;
            }
        }
        self.declared.push((changes, problem.clone()));
        Ok(problem)
    }
}
