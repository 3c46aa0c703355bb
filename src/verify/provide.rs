//! Puts a tree in the worktree, and gives each project its dependencies when a command first needs them.

use std::path::PathBuf;

use super::Verifier;
use crate::checks::dependencies::{self, Site};
use crate::checks::{Exit, Shell};
use crate::error::{Error, Result};
use crate::git::{Change, Oid};
use crate::projects;

/// A folder with installed packages of its own.
#[derive(Clone)]
pub(super) struct Home {
    /// With the variables that lead to them.
    pub shell: Shell,
    pub users_python: Option<PathBuf>,
    /// What results depend on besides the tree, once that has been asked.
    pub environment: Option<String>,
    /// The packages are those of the tree that was last provided.
    pub is_current: bool,
}

impl Verifier<'_> {
    /// The home of the project that `command` starts by entering.
    pub(super) fn home_for(&self, command: &str) -> String {
        self.projects
            .home_of(&projects::split_command(command).0)
            .into()
    }

    /// Puts `tree` in the worktree, with the dependencies of the project that `command` is for.
    pub(super) fn prepare_for(&mut self, tree: Oid, command: &str) -> Result<&mut Home> {
        self.prepare_in(tree, &self.home_for(command))
    }

    pub(super) fn prepare_in(&mut self, tree: Oid, folder: &str) -> Result<&mut Home> {
        self.prepare(tree)?;
        if !self.homes.get(folder).is_some_and(|home| home.is_current) {
            self.clean
                .iter()
                .try_for_each(|(known, _)| self.worktree.sweep(known).map(drop))?;
            self.provide(tree, folder)?;
        }
        Ok(self.home(folder))
    }

    fn home(&mut self, folder: &str) -> &mut Home {
        let new = || Home {
            shell: self.shell.clone(),
            users_python: None,
            environment: None,
            is_current: false,
        };
        self.homes.entry(folder.into()).or_insert_with(new)
    }

    /// Puts `tree` in the worktree, with the root's dependencies unless they are those already there.
    pub fn prepare(&mut self, tree: Oid) -> Result<()> {
        self.worktree.restore(tree)?;
        // What was built from other code could stand in for a file that this tree lacks.
        let code = self.repo.fingerprint(tree)?;
        if let Some((known, last)) = self.clean.as_mut().filter(|(_, last)| *last != code) {
            self.worktree.sweep(known)?;
            *last = code;
        }
        let matters = |change: &Change| {
            dependencies::is_manifest(&change.path)
                || change.after.is_some_and(|after| after.is_submodule())
        };
        if let Some(provided) = self.provided
            && !self.repo.changes(provided, tree)?.iter().any(matters)
        {
            return Ok(());
        }
        for file in dependencies::copy_ignored(self.repo.root(), &self.worktree)? {
            crate::secrets::learn_from_file(&file);
            self.copied.push(file);
        }
        self.worktree.fill_submodules()?;
        self.homes
            .values_mut()
            .for_each(|home| home.is_current = false);
        self.install_problems.clear();
        self.provide(tree, "")?;
        self.provided = Some(tree);
        Ok(())
    }

    /// The policy's command that installs for a home.
    pub(super) fn setup_of(&self, folder: &str) -> Option<String> {
        let own = self
            .projects
            .all()
            .iter()
            .find(|project| project.path == folder)
            .and_then(|p| p.setup.clone());
        own.or_else(|| self.setup.clone().filter(|_| folder.is_empty()))
    }

    fn provide(&mut self, tree: Oid, folder: &str) -> Result<()> {
        let (code, setup) = (self.repo.fingerprint(tree)?, self.setup_of(folder));
        let mut home = self.home(folder).clone();
        let private = if self.distrusts_manifests {
            self.private_shell(folder)?
        } else {
            None
        };
        let private = private.and_then(|shell| shell.sandbox);
        // A change may have removed the project, or put a link in its place.
        let root = if folder.is_empty() {
            Ok(self.worktree.path().into())
        } else {
            self.worktree.resolve(folder)
        };
        if let Some(root) = root.ok().filter(|root| root.is_dir()) {
            let problems = dependencies::provide(&mut Site {
                folder,
                homes: self.projects.homes(),
                checkout: self.repo.root(),
                worktree: &self.worktree,
                cache: &self.worktree.cache(),
                shell: &mut home.shell,
                events: self.events,
                installs: setup.is_none(),
                runs_tox: self.test_commands.iter().any(|command| {
                    self.home_for(command) == folder && command.ends_with("tox run -e py")
                }),
                users_python: &mut home.users_python,
                private: private.clone(),
                problems: Default::default(),
            })?;
            self.install_problems.extend(
                problems
                    .iter()
                    .map(|problem| crate::secrets::clean(problem)),
            );
            if let Some(setup) = &setup {
                let is_confined = self.confines_setup
                    || self.distrusts_manifests && self.repo.fingerprint(self.base)? != code;
                let confined = is_confined.then(|| {
                    let mut shell = home.shell.clone();
                    shell.sandbox = private.or(shell.sandbox);
                    shell.online()
                });
                self.events.step(format!(
                    "Running setup{}: {setup}",
                    if is_confined { ", confined" } else { "" }
                ));
                let finished = match confined {
                    Some(shell) => shell.run(setup, &root, "", self.events),
                    None => home
                        .shell
                        .run_own(setup, &root, "", self.shell.limit, self.events),
                };
                require_success(setup, finished?.exit)?;
            }
        }
        *self.home(folder) = Home {
            environment: None,
            is_current: true,
            ..home
        };
        // Installers may leave only untracked files.
        self.worktree.restore(tree)?;
        self.clean = Some((self.worktree.snapshot_untracked()?, code));
        Ok(())
    }
}

fn require_success(setup: &str, exit: Exit) -> Result<()> {
    let problem = match exit {
        Exit::Status(0) => return Ok(()),
        Exit::Status(status) => format!("exited with status {status}"),
        Exit::TimedOut => "ran past limits.check_seconds".into(),
    };
    Err(
        Error::setup(format!("the policy's setup, `{setup}`, {problem}"))
            .hint("make it work in a fresh clone"),
    )
}
