//! The environment that a command gets: the user's own, or a check's, which is confined.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::peer::Peer;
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

const IMPORT_PATHS: [&str; 2] = ["PYTHONPATH", "NODE_PATH"];

type Variables = BTreeMap<OsString, OsString>;

/// Which of the user's variables a confined command gets. A secret is never among them, unless the
/// policy passes it to checks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inherits {
    All,
    ShortList,
    ShortListAndDownloads,
}

/// The variables, the sandbox and the limits with which commands are run.
#[derive(Clone)]
pub struct Shell {
    /// The user's variables, with our changes.
    variables: Variables,
    /// Further variables that only checks get, and the user's own commands do not.
    check_variables: Variables,
    /// The names of the `variables` that we have set ourselves.
    own_names: BTreeSet<String>,
    /// Which of the user's variables a confined command gets.
    inherits: Inherits,
    /// Secret-looking variables that the policy lets checks have.
    pub passed: Vec<String>,
    pub sandbox: Option<Sandbox>,
    /// How long a check may run.
    pub limit: Duration,
    /// How much is kept from each end of a command's output.
    pub kept_bytes: usize,
}

impl Shell {
    /// Takes the user's variables, less those that lead back to the user's checkout.
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let variables = variables
            .into_iter()
            .filter(|(name, _)| !leads_to_checkout(&name.to_string_lossy()))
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
        shell.set(INSIDE, "1");
        // Python would take a cached module for a same-size edit made within a second.
        shell.set("PYTHONDONTWRITEBYTECODE", "1");
        shell
    }

    /// Sets a variable for every command.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.own_names.insert(name.into());
        self.variables.insert(name.into(), value.as_ref().into());
    }

    /// Sets a variable for the commands that run in the sandbox.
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
        let mut variables = self.variables.clone();
        variables.extend(self.check_variables.clone());
        variables.retain(|name, _| !variables::describes_the_caller(&name.to_string_lossy()));
        // Git puts its own folder on the PATH of `git agent`, and a hook starts us without git.
        variables.remove(OsStr::new("PATH"));
        let mut path = self.folders("PATH");
        path.retain(|folder| !folder.ends_with("git-core"));
        let sandbox = self
            .sandbox
            .as_ref()
            .map(|Sandbox { plan, .. }| (plan.mechanism, plan.left_open(), &plan.allowed));
        format!("{:?}", (variables, path, &self.passed, sandbox, self.limit))
    }

    /// The folders that variables put on a language's import path.
    pub fn import_folders(&self) -> Vec<PathBuf> {
        IMPORT_PATHS
            .iter()
            .flat_map(|name| self.folders(name))
            .collect()
    }

    /// The folders in a list such as PATH.
    fn folders(&self, name: &str) -> Vec<PathBuf> {
        let list = self.path(name);
        list.iter().flat_map(std::env::split_paths).collect()
    }

    /// The value of a variable that names a file or a folder. An empty one names none.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables
            .get(OsStr::new(name))
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    }

    /// Puts folders at the front of a list such as PATH.
    pub fn prepend(&mut self, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
        let mut all: Vec<_> = folders.into_iter().collect();
        let mut old = self.folders(name);
        old.retain(|folder| !all.contains(folder));
        all.extend(old);
        if let Ok(joined) = std::env::join_paths(all)
            && !joined.is_empty()
        {
            self.set(name, joined);
        }
    }

    /// Makes import paths into the user's checkout lead to the same place in the worktree.
    pub fn redirect(&mut self, checkout: &Path, worktree: &Path) {
        for name in IMPORT_PATHS {
            let folders = self.folders(name);
            let inner = folders
                .iter()
                .filter_map(|folder| folder.strip_prefix(checkout).ok());
            self.prepend(name, inner.map(|folder| worktree.join(folder)));
        }
    }

    /// Gives checks a cache that they can write. Programs that tools keep in the user's stay in reach.
    pub fn use_cache(&mut self, cache: &Path) {
        // The user's cache is looked up here because these tools would follow our `XDG_CACHE_HOME`
        // to a folder that lacks their programs.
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

    /// This shell with a short list of variables, and with nothing in view but the system, the
    /// toolchains, the task's own folders and what is `needed`. The `personal` folders and the `hidden`
    /// files are not among those. `None` where that cannot be enforced.
    pub fn confined(
        &self,
        personal: &[PathBuf],
        needed: Vec<PathBuf>,
        hidden: &[PathBuf],
    ) -> Option<Self> {
        let sandbox = self.sandbox.as_ref()?;
        let home = self.path("HOME").unwrap_or_default();
        let mut view = View::new(&home, personal, &self.folders("PATH"));
        view.show(
            TOOLCHAIN_VARIABLES
                .iter()
                .filter_map(|name| self.path(name)),
        );
        view.show(needed);
        Some(Self {
            sandbox: Some(sandbox.narrowed(view, hidden)?),
            inherits: Inherits::ShortList,
            ..self.clone()
        })
    }

    /// This shell's own variables, under the confinement of `other`.
    pub fn confined_like(&self, other: &Self) -> Self {
        Self {
            sandbox: other.sandbox.clone(),
            inherits: other.inherits,
            ..self.clone()
        }
    }

    /// Whether its commands cannot read the user's files.
    pub fn is_confined(&self) -> bool {
        self.sandbox
            .as_ref()
            .is_some_and(|sandbox| sandbox.plan.view.is_some())
    }

    /// This shell without the network, whatever the policy allows. `None` where that cannot be enforced.
    pub fn offline(mut self) -> Option<Self> {
        let plan = &mut self.sandbox.as_mut()?.plan;
        plan.network = false;
        (!plan.is_online()).then_some(self)
    }

    fn withholds(&self, name: &OsStr, value: &OsStr) -> bool {
        let name = name.to_string_lossy();
        let is_passed = self.passed.iter().any(|passed| *passed == name);
        let is_secret = is_secret_variable(&name, &value.to_string_lossy());
        let is_listed =
            is_passed || self.own_names.contains(&*name) || variables::is_on_short_list(&name);
        match self.inherits {
            Inherits::All => is_secret && !is_passed,
            // A model may read what these commands print, so even a secret that the policy passes
            // to checks is withheld.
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
        let mut command = match &self.sandbox {
            Some(sandbox) => sandbox.command(script)?,
            None => plain(script),
        };
        let inherited = self
            .variables
            .iter()
            .filter(|(name, value)| !self.withholds(name, value));
        command
            .env_clear()
            .envs(inherited)
            .envs(&self.check_variables);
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

    /// Like [`Self::run_own`], for a program that keeps running while we talk with it.
    pub fn start_own(&self, script: &str, folder: &Path) -> Result<Peer> {
        let mut command = plain(script);
        command.env_clear().envs(&self.variables);
        Peer::start(command, folder)
    }
}

/// Whether a variable would have a command work on the user's repository or builds, and not on ours.
fn leads_to_checkout(name: &str) -> bool {
    const BUILD_FOLDERS: [&str; 3] = [
        "CARGO_TARGET_DIR",
        "CARGO_BUILD_TARGET_DIR",
        "UV_PROJECT_ENVIRONMENT",
    ];
    git::is_inherited_state(name) || BUILD_FOLDERS.contains(&name)
}

fn plain(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}
