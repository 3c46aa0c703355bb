//! The environment that a command gets: the user's own, or a check's, which is confined.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::{self, Finished};
use super::sandbox::Sandbox;
use super::sandbox::view::{DOWNLOAD_VARIABLES, TOOLCHAIN_VARIABLES, View};
use super::variables;
use crate::error::Result;
use crate::event::Events;
use crate::git;
use crate::secrets::is_secret_variable;

/// Set for every command, so that a nested git-agent knows that no person is typing.
pub const INSIDE: &str = "GIT_AGENT_INSIDE";

type Variables = BTreeMap<OsString, OsString>;

/// Which of the user's variables a confined command gets. A secret is never among them, unless the
/// policy passes it to checks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inherits {
    All,
    ShortList,
    ShortListAndDownloads,
}

#[derive(Clone)]
pub struct Shell {
    variables: Variables,
    /// On top of those, for checks alone.
    check_variables: Variables,
    /// The names of the `variables` that we have set ourselves.
    own_names: BTreeSet<String>,
    /// Which of the user's variables a confined command gets.
    inherits: Inherits,
    /// Secret-looking variables that the policy lets checks have.
    pub passed: Vec<String>,
    pub sandbox: Option<Sandbox>,
    pub limit: Duration,
    /// From each end of a command's output.
    pub kept_bytes: usize,
}

impl Shell {
    /// Takes the user's variables, less those that lead back to the user's checkout.
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let leads_back = |name: &OsStr| {
            git::is_inherited_state(&name.to_string_lossy())
                || [
                    "CARGO_TARGET_DIR",
                    "CARGO_BUILD_TARGET_DIR",
                    "UV_PROJECT_ENVIRONMENT",
                ]
                .iter()
                .any(|own| name == *own)
        };
        let variables = variables
            .into_iter()
            .filter(|(name, _)| !leads_back(name))
            .collect();
        let mut shell = Self {
            variables,
            check_variables: Variables::new(),
            own_names: BTreeSet::new(),
            inherits: Inherits::All,
            passed: Vec::new(),
            sandbox: None,
            limit: Duration::MAX,
            kept_bytes: process::KEPT,
        };
        // Python would take a cached module for a same-size edit made within a second.
        for name in [INSIDE, "PYTHONDONTWRITEBYTECODE"] {
            shell.set(name, "1");
        }
        shell
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.own_names.insert(name.into());
        self.variables.insert(name.into(), value.as_ref().into());
    }

    pub fn set_for_checks(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.check_variables
            .insert(name.into(), value.as_ref().into());
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(OsStr::new(name));
    }

    /// Where the PATH leads for this name.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        std::env::split_paths(&self.path("PATH")?)
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
    }

    /// All that a check can tell about this shell, but for what differs with each run.
    pub fn description(&self) -> String {
        let lasts = |(name, _): &(&OsString, &OsString)| {
            !["_", "OLDPWD", "PWD", "SHLVL", "TMPDIR", "GIT_PREFIX"]
                .iter()
                .any(|own| *name == own)
        };
        let variables: Vec<_> = self
            .variables
            .iter()
            .chain(&self.check_variables)
            .filter(lasts)
            .collect();
        let sandbox = self
            .sandbox
            .as_ref()
            .map(|Sandbox { plan, .. }| (plan.mechanism, plan.left_open(), &plan.allowed));
        format!("{:?}", (variables, &self.passed, sandbox, self.limit))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables
            .get(OsStr::new(name))
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    }

    /// Puts folders at the front of a list such as PATH.
    pub fn prepend(&mut self, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
        let mut all: Vec<_> = folders.into_iter().collect();
        let old: Vec<_> = self
            .path(name)
            .iter()
            .flat_map(std::env::split_paths)
            .filter(|old| !all.contains(old))
            .collect();
        all.extend(old);
        if let Some(joined) = std::env::join_paths(all)
            .ok()
            .filter(|joined| !joined.is_empty())
        {
            self.set(name, joined);
        }
    }

    /// Makes import paths into the user's checkout lead to the same place in the worktree.
    pub fn redirect(&mut self, checkout: &Path, worktree: &Path) {
        for name in ["PYTHONPATH", "NODE_PATH"] {
            let paths: Vec<_> = self
                .path(name)
                .iter()
                .flat_map(std::env::split_paths)
                .collect();
            self.prepend(
                name,
                paths
                    .iter()
                    .filter_map(|path| Some(worktree.join(path.strip_prefix(checkout).ok()?))),
            );
        }
    }

    /// Gives checks a cache that they can write. Programs that tools keep in the user's stay in reach.
    pub fn use_cache(&mut self, cache: &Path) {
        let users = self
            .path("XDG_CACHE_HOME")
            .or_else(|| Some(self.path("HOME")?.join(".cache")))
            .unwrap_or_default();
        let programs = [
            ("COREPACK_HOME", "node/corepack"),
            ("PLAYWRIGHT_BROWSERS_PATH", "ms-playwright"),
            ("CYPRESS_CACHE_FOLDER", "Cypress"),
            ("DENO_DIR", "deno"),
        ];
        for (name, folder) in programs {
            if self.path(name).is_none() && users.join(folder).is_dir() {
                self.set_for_checks(name, users.join(folder));
            }
        }
        for (name, folder) in [
            ("XDG_CACHE_HOME", "xdg"),
            ("UV_CACHE_DIR", "uv"),
            ("PIP_CACHE_DIR", "pip"),
        ] {
            self.set_for_checks(name, cache.join(folder));
        }
    }

    /// The same sandbox with the network open, for a package manager.
    pub fn online(&self) -> Self {
        let mut shell = self.clone();
        if shell.inherits == Inherits::ShortList {
            shell.inherits = Inherits::ShortListAndDownloads;
        }
        if let Some(sandbox) = &mut shell.sandbox {
            sandbox.plan.network = true;
            if let Some(view) = &mut sandbox.plan.view {
                view.show_mirror_settings(&self.path("HOME").unwrap_or_default());
                view.show(DOWNLOAD_VARIABLES.iter().filter_map(|name| self.path(name)));
            }
        }
        shell
    }

    /// For commands that a model chooses: no network, a short list of variables, nothing of the `personal`
    /// folders or the user's others but toolchains and `dependencies`, and none of the `hidden` files.
    /// `None` where that cannot be enforced.
    pub fn private(
        &self,
        personal: &[PathBuf],
        dependencies: Vec<PathBuf>,
        hidden: &[PathBuf],
    ) -> Option<Self> {
        let programs: Vec<_> = self
            .path("PATH")
            .iter()
            .flat_map(std::env::split_paths)
            .collect();
        let mut view = View::new(&self.path("HOME").unwrap_or_default(), personal, &programs);
        view.show(
            TOOLCHAIN_VARIABLES
                .iter()
                .filter_map(|name| self.path(name))
                .chain(dependencies),
        );
        let sandbox = self.sandbox.as_ref()?.narrowed(view, hidden)?;
        Some(Self {
            sandbox: Some(sandbox),
            inherits: Inherits::ShortList,
            ..self.clone()
        })
    }

    fn withholds(&self, name: &OsStr, value: &OsStr) -> bool {
        let name = name.to_string_lossy();
        let is_passed = self.passed.iter().any(|passed| *passed == name);
        let is_secret = is_secret_variable(&name, &value.to_string_lossy());
        let is_listed =
            is_passed || self.own_names.contains(&*name) || variables::is_on_short_list(&name);
        match self.inherits {
            Inherits::All => is_secret && !is_passed,
            Inherits::ShortList => is_secret || !is_listed,
            Inherits::ShortListAndDownloads => {
                is_secret || !(is_listed || variables::is_for_downloads(&name))
            }
        }
    }

    /// The names of the user's variables that checks do not get.
    pub fn withheld(&self) -> Vec<String> {
        let withheld = self
            .variables
            .iter()
            .filter(|(name, value)| self.withholds(name, value));
        withheld
            .map(|(name, _)| name.to_string_lossy().into())
            .collect()
    }

    /// Runs a check: in the sandbox, without secrets, and within the time limit.
    pub fn run(
        &self,
        script: &str,
        folder: &Path,
        input: &str,
        events: &Events,
    ) -> Result<Finished> {
        let mut command = self
            .sandbox
            .as_ref()
            .map_or_else(|| Ok(plain(script)), |sandbox| sandbox.command(script))?;
        let seen = self
            .variables
            .iter()
            .filter(|(name, value)| !self.withholds(name, value));
        command.env_clear().envs(seen).envs(&self.check_variables);
        process::run(command, folder, input, self.limit, self.kept_bytes, events)
    }

    /// Runs the user's own command, which keeps their network, files and secrets.
    pub fn run_own(
        &self,
        script: &str,
        folder: &Path,
        input: &str,
        limit: Duration,
        events: &Events,
    ) -> Result<Finished> {
        let mut command = plain(script);
        command.env_clear().envs(&self.variables);
        process::run(command, folder, input, limit, self.kept_bytes, events)
    }
}

fn plain(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}
