//! Gives a fresh worktree what the project's commands need, without writing to the user's own copy.

mod altered;
mod declared;
mod dropped;
mod ignored;
mod locks;
mod native;
mod node;
mod python;
mod venv;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use altered::{discard_altered, stamp};
pub use declared::{ChangedManifest, InstallCommand};
pub use dropped::UndeclaredImport;
pub use ignored::{copy, copy_ignored};
pub use locks::{LOCKERS, Locker};
pub use native::download_into;
pub use venv::installation;

use super::output::WITHHELD;
use super::{Exit, Finished, Shell};
use crate::error::Result;
use crate::event::Events;
use crate::git::Worktree;
use crate::{projects, text};

/// How much of a package manager's output is shown when it fails.
const OUTPUT_BYTES: usize = 600;

/// Ignored folders of installed packages and their settings, each after the manifest that it is beside.
const VENDORED: [(&str, &str); 3] = [
    ("composer.json", "vendor"),
    ("Gemfile", "vendor/bundle"),
    ("Gemfile", ".bundle"),
];

/// One folder that has installed packages of its own, while it is given them.
pub struct Site<'a> {
    /// Its path from the repository's root, which is empty for the root itself.
    pub folder: &'a str,
    /// The folders of all such sites.
    pub all_folders: BTreeSet<&'a str>,
    /// The user's checkout, which is only read.
    pub checkout: &'a Path,
    pub worktree: &'a Worktree,
    /// The paths in which the worktree's tree differs from the base.
    pub changed: BTreeSet<String>,
    /// A folder for downloads, which lasts from one task to the next.
    pub cache: &'a Path,
    /// The shell for checks. It gets the variables that lead each tool to the worktree and the cache.
    pub shell: &'a mut Shell,
    pub events: &'a Events,
    /// Whether missing packages may be downloaded. A policy's `setup` takes that over.
    pub installs: bool,
    /// Whether a check starts tox, which needs the network to make its environment.
    pub runs_tox: bool,
    /// The user's Python environment. It is remembered, because ours then hides it.
    pub users_python: &'a mut Option<PathBuf>,
    /// A narrower shell for package managers, where they run code that a model may have chosen.
    pub confinement: Option<Shell>,
    /// The downloads that have failed, in words that a model may read.
    pub problems: Vec<String>,
}

/// Prepares the site for the tree that the worktree now holds. It may be called again for another.
pub fn provide(site: &mut Site) -> Result<()> {
    python::provide(site)?;
    node::provide(site)?;
    native::provide_cargo(site)?;
    native::provide_go(site)
}

/// Takes the borrowed Python environments out of a worktree that goes to a person. They are right
/// only with the variables that checks get.
pub fn withdraw(worktree: &Worktree, folders: &BTreeSet<&str>) {
    for folder in folders {
        venv::withdraw(&worktree.path().join(folder));
    }
}

impl Site<'_> {
    /// The folder in the worktree.
    fn ours(&self) -> PathBuf {
        // Collecting drops the slash that an empty `folder` would leave at the end.
        self.worktree
            .path()
            .join(self.folder)
            .components()
            .collect()
    }

    /// The folder in the user's checkout.
    fn theirs(&self) -> PathBuf {
        self.checkout.join(self.folder).components().collect()
    }

    /// The path of a file in the folder, from the repository's root.
    fn path(&self, name: &str) -> String {
        projects::joined(self.folder, name)
    }

    fn has(&self, name: &str) -> bool {
        self.ours().join(name).exists()
    }

    /// Runs a command in the sandbox, and returns its output if it succeeds.
    fn ask(&self, command: &str) -> Result<Option<String>> {
        let finished = self
            .shell
            .run(command, &self.ours(), "", &Events::silent())?;
        Ok((finished.exit == Exit::Status(0)).then(|| finished.output.trim().to_owned()))
    }

    fn succeeds(&self, command: &str) -> Result<bool> {
        Ok(self.ask(command)?.is_some())
    }

    /// Runs a package manager in the sandbox, with the network. A failure is told and is not fatal,
    /// since the checks may work anyway, and show it if they do not.
    fn download(&mut self, command: &str) -> Result<()> {
        self.events
            .step(format!("Fetching dependencies: {command}"));
        let shell = match &self.confinement {
            Some(confinement) => self.shell.confined_like(confinement),
            None => self.shell.clone(),
        };
        let finished = shell
            .online()
            .run(command, &self.ours(), "", &Events::silent())?;
        if finished.exit != Exit::Status(0) {
            self.events.notice(complaint(command, &finished.output));
            self.problems
                .push(shareable_complaint(command, &finished, &shell));
        }
        Ok(())
    }
}

fn complaint(command: &str, output: &str) -> String {
    format!(
        "`{command}` failed:\n{}",
        text::abridge(output.trim(), OUTPUT_BYTES)
    )
}

/// Says that a package manager failed, with its output only if it could not read the user's files.
fn shareable_complaint(command: &str, finished: &Finished, shell: &Shell) -> String {
    let output = if shell.is_confined() {
        &finished.output
    } else {
        WITHHELD
    };
    complaint(command, output)
}
