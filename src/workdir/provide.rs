//! Puts a tree in the worktree, and gives each project its dependencies when a command first needs them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::dependencies::{self, Site};
use super::installs::InstallTrial;
use super::{Exit, Shell, Workdir};
use crate::error::{Error, Result};
use crate::git::{Change, LeftBy, Oid, UntrackedSnapshot};
use crate::{lang, projects, secrets};

/// What has been installed in the worktree, and how far installers are trusted.
#[derive(Default)]
pub(super) struct Provisions {
    /// The policy's command that installs for the root.
    setup: Option<String>,
    /// Whether the setup command is sandboxed on the base too, and not only on a model's change.
    always_confines_setup: bool,
    /// Whether the manifests may be a model's, so that package managers must see nothing of the user's.
    pub distrusts_manifests: bool,
    /// The tree whose dependencies the worktree has.
    pub tree: Option<Oid>,
    /// The environment of each project that has packages of its own, by its folder.
    pub envs: BTreeMap<String, ProjectEnv>,
    /// The user's ignored files that were copied in.
    pub copied: Vec<PathBuf>,
    /// The untracked files that came with the dependencies. Any other is a command's.
    installed_files: Option<UntrackedSnapshot>,
    /// The fingerprint of the code that the worktree last held.
    last_code: String,
    /// What went wrong when the dependencies were last installed.
    problems: Vec<String>,
    /// The changes of manifests that have been tried.
    pub trials: Vec<InstallTrial>,
}

impl Provisions {
    pub fn new(setup: Option<String>, always_confines_setup: bool) -> Self {
        Self {
            setup,
            always_confines_setup,
            ..Self::default()
        }
    }
}

/// The installed packages of one project.
#[derive(Clone)]
pub(super) struct ProjectEnv {
    /// The shell for checks, with the variables that lead to the packages.
    pub shell: Shell,
    /// The user's virtual environment, whose packages this one borrows.
    pub users_python: Option<PathBuf>,
    /// What results depend on besides the tree, once that has been asked.
    pub description: Option<String>,
    /// Whether the packages are those of the tree that was last provided.
    is_current: bool,
}

impl Workdir<'_> {
    /// Puts `tree` in the worktree, with the root's dependencies unless they are those already there.
    pub fn prepare(&mut self, tree: Oid) -> Result<()> {
        self.worktree.restore(tree)?;
        // What was built from other code could stand in for a file that this tree lacks.
        let code = self.repo.fingerprint(tree)?;
        if self.provisions.last_code != code {
            self.sweep()?;
            self.provisions.last_code = code;
        }
        if let Some(provided) = self.provisions.tree
            && !self
                .repo
                .changes(provided, tree)?
                .iter()
                .any(changes_dependencies)
        {
            return Ok(());
        }

        for file in dependencies::copy_ignored(self.repo.root(), &self.worktree)? {
            secrets::learn_from_file(&file);
            self.provisions.copied.push(file);
        }
        self.worktree.fill_submodules()?;
        for env in self.provisions.envs.values_mut() {
            // Only the root is provided now. Each other project waits until a command needs it.
            env.is_current = false;
        }
        self.provisions.problems.clear();
        self.provide(tree, "")?;
        self.provisions.tree = Some(tree);
        Ok(())
    }

    /// Says that the trees are a model's from here on, so package managers too see nothing of the user's.
    pub fn distrust_manifests(&mut self) {
        self.provisions.distrusts_manifests = true;
    }

    /// What went wrong when the dependencies were last installed, in words that a model may read.
    pub fn install_problems(&self) -> &[String] {
        &self.provisions.problems
    }

    /// The shell for the project in `folder`. It has that project's variables once they are provided.
    pub fn shell_at(&self, folder: &str) -> &Shell {
        let env = self.provisions.envs.get(folder);
        env.map_or(&self.shell, |env| &env.shell)
    }

    /// The shell for the project that `command` is for.
    pub(super) fn shell_for(&self, command: &str) -> &Shell {
        self.shell_at(&self.folder_of(command))
    }

    /// The folder whose packages `command` uses, going by the folder that it starts by entering.
    pub(super) fn folder_of(&self, command: &str) -> String {
        let (entered, _) = projects::split_command(command);
        self.projects.home_of(&entered).into()
    }

    /// Whether the dependencies that `command` needs on `tree` are those that the worktree has.
    pub(super) fn is_provided(&self, tree: Oid, command: &str) -> Result<bool> {
        let env = self.provisions.envs.get(&self.folder_of(command));
        let Some(provided) = self.provisions.tree else {
            return Ok(false);
        };
        let changes = self.repo.changes(provided, tree)?;
        Ok(env.is_some_and(|env| env.is_current) && !changes.iter().any(changes_dependencies))
    }

    /// Puts `tree` in the worktree, with the dependencies of the project that `command` is for.
    pub(super) fn prepare_for(&mut self, tree: Oid, command: &str) -> Result<()> {
        self.prepare_in(tree, &self.folder_of(command))
    }

    /// Puts `tree` in the worktree, with the dependencies of the project in `folder`.
    pub(super) fn prepare_in(&mut self, tree: Oid, folder: &str) -> Result<()> {
        self.prepare(tree)?;
        if !self.env_at(folder).is_current {
            // Whatever is there after an install counts as installed.
            self.sweep()?;
            self.provide(tree, folder)?;
        }
        Ok(())
    }

    /// Deletes the untracked files that commands have left.
    pub(super) fn sweep(&self) -> Result<()> {
        if let Some(installed) = &self.provisions.installed_files {
            self.worktree.sweep(installed, LeftBy::Checks)?;
        }
        Ok(())
    }

    pub(super) fn env_at(&mut self, folder: &str) -> &mut ProjectEnv {
        self.provisions
            .envs
            .entry(folder.into())
            .or_insert_with(|| ProjectEnv {
                shell: self.shell.clone(),
                users_python: None,
                description: None,
                is_current: false,
            })
    }

    /// The policy's command that installs for the project in `folder`.
    pub(super) fn setup_of(&self, folder: &str) -> Option<String> {
        let project = self
            .projects
            .all()
            .iter()
            .find(|project| project.path == folder);
        let own = project.and_then(|project| project.setup.clone());
        if own.is_none() && folder.is_empty() {
            return self.provisions.setup.clone();
        }
        own
    }

    /// The narrower shell that package managers must use, if the manifests are not trusted.
    pub(super) fn distrustful_shell(&self, folder: &str) -> Result<Option<Shell>> {
        if !self.provisions.distrusts_manifests {
            return Ok(None);
        }
        self.package_managers_shell(folder)
    }

    /// Installs the dependencies of the project in `folder`.
    fn provide(&mut self, tree: Oid, folder: &str) -> Result<()> {
        let began = Instant::now();
        let mut env = self.env_at(folder).clone();
        if let Some(root) = self.project_root(folder) {
            let setup = self.setup_of(folder);
            let cache = self.worktree.cache();
            let changes = self.repo.changes(self.base, tree)?;
            let mut site = Site {
                folder,
                all_folders: self.projects.homes(),
                checkout: self.repo.root(),
                worktree: &self.worktree,
                changed: changes.into_iter().map(|change| change.path).collect(),
                cache: &cache,
                shell: &mut env.shell,
                events: self.events,
                installs: setup.is_none(),
                runs_tox: self.runs_tox(folder),
                users_python: &mut env.users_python,
                confinement: self.distrustful_shell(folder)?,
                problems: Vec::new(),
            };
            dependencies::provide(&mut site)?;
            let problems = site.problems;
            self.provisions
                .problems
                .extend(problems.iter().map(|problem| secrets::clean(problem)));
            if let Some(setup) = &setup {
                self.run_setup(setup, tree, folder, &root, &env.shell)?;
            }
        }
        // Stored results are found by the description, and the install may have made it wrong.
        env.description = None;
        env.is_current = true;
        *self.env_at(folder) = env;
        // Installers may leave only untracked files.
        self.worktree.restore(tree)?;
        self.provisions.installed_files = Some(self.worktree.snapshot_untracked()?);
        self.origin.seconds += began.elapsed().as_secs_f64();
        Ok(())
    }

    /// The project's folder in the worktree. A change may have removed it, or put a link in its place.
    fn project_root(&self, folder: &str) -> Option<PathBuf> {
        if folder.is_empty() {
            return Some(self.worktree.path().into());
        }
        self.worktree
            .resolve(folder)
            .ok()
            .filter(|root| root.is_dir())
    }

    fn runs_tox(&self, folder: &str) -> bool {
        self.projects.checks().any(|check| {
            check.name.runs_tests()
                && self.folder_of(&check.command) == folder
                && check.command.ends_with("tox run -e py")
        })
    }

    /// The policy's command is the user's own and keeps their rights, until it would run a model's code.
    fn run_setup(
        &self,
        setup: &str,
        tree: Oid,
        folder: &str,
        root: &Path,
        shell: &Shell,
    ) -> Result<()> {
        let is_models_code = self.provisions.distrusts_manifests
            && self.repo.fingerprint(tree)? != self.repo.fingerprint(self.base)?;
        let finished = if is_models_code || self.provisions.always_confines_setup {
            self.events
                .step(format!("Running setup, confined: {setup}"));
            let mut shell = shell.clone();
            if let Some(distrustful) = self.distrustful_shell(folder)? {
                shell.sandbox = distrustful.sandbox;
            }
            shell.online().run(setup, root, "", self.events)?
        } else {
            self.events.step(format!("Running setup: {setup}"));
            shell.run_own(setup, root, "", self.shell.limit, self.events)?
        };
        let problem = match finished.exit {
            Exit::Status(0) => return Ok(()),
            Exit::Status(status) => format!("exited with status {status}"),
            Exit::TimedOut => "ran past limits.check_seconds".into(),
        };
        Err(
            Error::setup(format!("the policy's setup, `{setup}`, {problem}"))
                .hint("make it work in a fresh clone"),
        )
    }
}

fn changes_dependencies(change: &Change) -> bool {
    lang::is_manifest(&change.path) || change.after.is_some_and(|after| after.is_submodule())
}
