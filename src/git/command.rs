//! Runs the git binary, which alone applies the user's hooks, filters, signing and config.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{Context, Error, Result};
use crate::text;

/// The variables of `git rev-parse --local-env-vars` that choose a repository. A hook inherits
/// them, and they would send a command in another folder to the wrong place.
const LOCATORS: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Whether a variable ties a process to the git operation that started this one.
pub fn is_inherited_state(name: &str) -> bool {
    LOCATORS.contains(&name)
        || ["GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"].contains(&name)
        || ["GIT_AUTHOR_", "GIT_COMMITTER_", "GITHEAD_"]
            .iter()
            .any(|start| name.starts_with(start))
}

pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    tries: u32,
    /// The checkout whose files the command may open.
    checkout: Option<PathBuf>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut git = Self::inheriting(folder);
        for name in LOCATORS {
            git.command.env_remove(name);
        }
        git
    }

    /// A command that may read the files of a checkout, where a named pipe must not hold it up.
    pub fn in_checkout(checkout: &Path) -> Self {
        Self {
            checkout: Some(checkout.into()),
            ..Self::at(checkout)
        }
    }

    /// Finds the repository as the user's own git command would.
    pub fn inheriting(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder);
        // These would change what our own pathspecs mean.
        for style in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
            command.env_remove(format!("GIT_{style}_PATHSPECS"));
        }
        Self {
            command,
            input: None,
            tries: 1,
            checkout: None,
        }
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn id(self) -> Result<git2::Oid> {
        super::id(&self.text()?).ok_or_else(|| Error::failure("could not read an id from git"))
    }

    /// One to a line.
    pub fn ids(self) -> Result<Vec<git2::Oid>> {
        Ok(self.text()?.lines().filter_map(super::id).collect())
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Paths on standard input, for a command that was given `-z`.
    pub fn paths<P: AsRef<[u8]>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        self.input(
            paths
                .into_iter()
                .flat_map(|path| [path.as_ref(), b"\0"].concat())
                .collect::<Vec<_>>(),
        )
    }

    /// The output, whatever the exit status.
    pub fn output(&mut self) -> Result<Output> {
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        self.command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = self.command.spawn().context("run git")?;
        std::thread::scope(|scope| {
            if let (Some(mut pipe), Some(input)) = (child.stdin.take(), &self.input) {
                scope.spawn(move || pipe.write_all(input));
            }
            let (_while_running, running) = std::sync::mpsc::channel();
            if let Some(checkout) = &self.checkout {
                scope.spawn(move || super::pipes::unblock(checkout, &running));
            }
            child.wait_with_output().context("run git")
        })
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut output = self.output()?;
        for _ in 1..self.tries {
            if output.status.code() == Some(128) {
                std::thread::sleep(std::time::Duration::from_millis(50));
                output = self.output()?;
            }
        }
        if output.status.success() {
            return Ok(output.stdout);
        }
        crate::interrupt::check()?;
        let mut args = self.command.get_args().map(OsStr::to_string_lossy);
        let name = args
            .find(|arg| !arg.starts_with('-') && !arg.contains('='))
            .unwrap_or_default();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let said = if said.trim().is_empty() {
            output.status.to_string()
        } else {
            said
        };
        Err(Error::failure(format!(
            "git {name} failed: {}",
            text::abridge(said.trim(), 3000)
        )))
    }

    /// For a command that reads every worktree's files, and fails on one that is just being added.
    pub fn patiently(mut self) -> Self {
        self.tries = 3;
        self
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?)
            .trim_end_matches('\n')
            .into())
    }

    /// The entries of an output that was asked for with `-z`.
    pub fn entries(self) -> Result<Vec<Vec<u8>>> {
        let bytes = self.bytes()?;
        Ok(bytes
            .split(|&byte| byte == 0)
            .filter(|entry| !entry.is_empty())
            .map(Into::into)
            .collect())
    }

    pub fn text_entries(self) -> Result<Vec<String>> {
        Ok(self
            .entries()?
            .iter()
            .map(|entry| String::from_utf8_lossy(entry).into())
            .collect())
    }
}
