//! Brings lock files in line with manifests, each by its own package manager.

use std::path::Path;

use crate::error::Result;
use crate::event::Events;
use crate::workdir::{Exit, Shell};

/// A package manager's way of updating its lock file.
pub struct Locker {
    /// The name of the manifest whose changes call for it.
    pub manifest: &'static str,
    /// What the command may rewrite. The first tells that this manager is in use.
    pub files: &'static [&'static str],
    /// Adds and removes what the manifest asks for, and upgrades nothing else.
    command: &'static str,
}

pub const LOCKERS: [Locker; 8] = [
    Locker {
        manifest: "package.json",
        files: &["package-lock.json"],
        command: "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    },
    Locker {
        manifest: "package.json",
        files: &["pnpm-lock.yaml"],
        command: "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    },
    Locker {
        manifest: "package.json",
        files: &["yarn.lock"],
        command: "YARN_ENABLE_SCRIPTS=false YARN_IGNORE_SCRIPTS=true YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
    },
    Locker {
        manifest: "package.json",
        files: &["bun.lock"],
        command: "bun install --lockfile-only --ignore-scripts",
    },
    Locker {
        manifest: "pyproject.toml",
        files: &["uv.lock"],
        command: "uv lock",
    },
    Locker {
        manifest: "pyproject.toml",
        files: &["poetry.lock"],
        command: "poetry lock --no-update || poetry lock",
    },
    Locker {
        manifest: "Cargo.toml",
        files: &["Cargo.lock"],
        command: "CARGO_NET_OFFLINE=false cargo update --workspace",
    },
    Locker {
        manifest: "go.mod",
        files: &["go.mod", "go.sum"],
        command: "go mod tidy",
    },
];

impl Locker {
    /// Runs in the sandbox, with the network. Returns what went wrong, if anything did.
    pub fn update(&self, shell: &Shell, folder: &Path, cache: &Path) -> Result<Option<String>> {
        let mut shell = shell.online();
        super::native::download_into(&mut shell, cache)?;
        // Go otherwise leaves read-only folders, which are hard to delete.
        shell.set_for_checks("GOFLAGS", "-modcacherw");
        let finished = shell.run(self.command, folder, "", &Events::silent())?;
        if finished.exit == Exit::Status(0) {
            return Ok(None);
        }
        Ok(Some(super::shareable_complaint(
            self.command,
            &finished,
            &shell,
        )))
    }
}
