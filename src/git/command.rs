//! Runs the git binary, which alone applies the user's hooks, filters, signing and settings.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{Oid, pipes};
use crate::error::{Context, Error, Result};
use crate::{interrupt, text};

/// The variables of `git rev-parse --local-env-vars` that choose a repository. A hook inherits
/// them, and they would send a command in another folder to the wrong place.
const REPOSITORY_VARIABLES: [&str; 13] = [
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

/// The status with which git exits after `fatal:`.
const FATAL: i32 = 128;

const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// An error message holds at most this much of what git printed.
const SHOWN_BYTES: usize = 3000;

/// Whether a variable ties a process to the git operation that started this one.
pub fn is_inherited_state(name: &str) -> bool {
    REPOSITORY_VARIABLES.contains(&name)
        || ["GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"].contains(&name)
        || ["GIT_AUTHOR_", "GIT_COMMITTER_", "GITHEAD_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// One git command, which is built up and then run.
pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    /// How often the command is run again after a fatal error.
    retries: u32,
    /// The checkout whose files the command may open.
    checkout: Option<PathBuf>,
}

impl Git {
    /// A command for the repository that `folder` is in, whatever our own variables say.
    pub fn at(folder: &Path) -> Self {
        let mut git = Self::inheriting(folder);
        for name in REPOSITORY_VARIABLES {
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

    /// A command that finds the repository as the user's own git command would.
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
            retries: 0,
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

    /// Overrides a setting, given as `key=value`. This must come before the subcommand.
    pub fn setting(self, assignment: &str) -> Self {
        self.args(["-c", assignment])
    }

    /// Keeps git from running the hooks in the hooks folder.
    pub fn without_hooks(self) -> Self {
        self.setting("core.hooksPath=/dev/null")
    }

    /// Gives a made-up identity to a commit that no branch gets, so that the user needs none.
    pub fn anonymously(self) -> Self {
        self.setting("user.name=git-agent")
            .setting("user.email=git-agent@invalid")
    }

    /// Uses the index at `path`, in place of the checkout's own.
    pub fn with_index(self, path: &Path) -> Self {
        // A split index would leave its shared half in the git directory.
        self.env("GIT_INDEX_FILE", path)
            .setting("core.splitIndex=false")
    }

    /// Writes objects to `folder`, if there is one, in place of the repository's own.
    pub fn with_objects(self, folder: Option<&Path>) -> Self {
        match folder {
            Some(folder) => self.env("GIT_OBJECT_DIRECTORY", folder),
            None => self,
        }
    }

    /// Tries again after a fatal error. A command that reads every worktree's files needs this,
    /// because it fails on a worktree that another process is just adding.
    pub fn with_retries(mut self) -> Self {
        self.retries = 2;
        self
    }

    /// Gives the command these bytes on standard input.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Gives paths on standard input to a command that has `-z`.
    pub fn paths<P: AsRef<[u8]>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        let mut input = Vec::new();
        for path in paths {
            input.extend_from_slice(path.as_ref());
            input.push(0);
        }
        self.input(input)
    }

    /// Runs the command, and returns its output whatever the exit status.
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
        let began = Instant::now();
        let child = self.command.spawn().context("run git")?;
        let output = self.wait_for(child).context("run git")?;
        // The input and the variables stay out of the log, since secrets travel in them.
        tracing::debug!(
            folder = %self.command.get_current_dir().unwrap_or(Path::new(".")).display(),
            status = output.status.code(),
            ms = began.elapsed().as_millis(),
            "git {}",
            self.arguments(),
        );
        Ok(output)
    }

    fn wait_for(&self, mut child: Child) -> std::io::Result<Output> {
        std::thread::scope(|scope| {
            // Git may fill its output before it has read all input, so both flow at once.
            if let (Some(mut pipe), Some(input)) = (child.stdin.take(), &self.input) {
                scope.spawn(move || pipe.write_all(input));
            }
            let (_while_running, running) = mpsc::channel();
            if let Some(checkout) = &self.checkout {
                scope.spawn(move || pipes::unblock(checkout, &running));
            }
            child.wait_with_output()
        })
    }

    /// The arguments, as they would be typed in a shell.
    fn arguments(&self) -> String {
        let arguments = self.command.get_args().map(OsStr::to_string_lossy);
        let words: Vec<String> = arguments.map(|arg| text::shell_word(&arg)).collect();
        words.join(" ")
    }

    /// Runs the command, and returns its standard output if it succeeds.
    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut output = self.output()?;
        for _ in 0..self.retries {
            if output.status.code() != Some(FATAL) {
                break;
            }
            std::thread::sleep(RETRY_PAUSE);
            output = self.output()?;
        }
        if output.status.success() {
            return Ok(output.stdout);
        }
        // Ctrl-C reaches git too, and its death is then no failure of its own.
        interrupt::check()?;
        Err(self.failure(&output))
    }

    fn failure(&self, output: &Output) -> Error {
        let mut arguments = self.command.get_args().map(OsStr::to_string_lossy);
        // Options and the values of `-c` come before the subcommand.
        let subcommand = arguments
            .find(|arg| !arg.starts_with('-') && !arg.contains('='))
            .unwrap_or_default();
        let mut cause = printed(output);
        if cause.trim().is_empty() {
            cause = output.status.to_string();
        }
        Error::failure(format!(
            "git {subcommand} failed: {}",
            text::abridge(cause.trim(), SHOWN_BYTES)
        ))
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Runs a command whose exit status is the answer to a question.
    pub fn succeeds(self) -> bool {
        self.run().is_ok()
    }

    /// Returns the output without its last newline. It is mostly paths and names, in which a byte
    /// order mark would be part of the name.
    pub fn text(self) -> Result<String> {
        let bytes = self.bytes()?;
        Ok(String::from_utf8_lossy(&bytes)
            .trim_end_matches('\n')
            .into())
    }

    /// Returns the id that is the whole output.
    pub fn id(self) -> Result<Oid> {
        super::id(&self.text()?).ok_or_else(|| Error::failure("could not read an id from git"))
    }

    /// Returns the ids of an output that has one on each line.
    pub fn ids(self) -> Result<Vec<Oid>> {
        Ok(self.text()?.lines().filter_map(super::id).collect())
    }

    /// Returns the entries of an output that was asked for with `-z`.
    pub fn entries(self) -> Result<Vec<Vec<u8>>> {
        let bytes = self.bytes()?;
        Ok(bytes
            .split(|&byte| byte == 0)
            .filter(|entry| !entry.is_empty())
            .map(Vec::from)
            .collect())
    }

    /// Like [`Self::entries`], as strings.
    pub fn text_entries(self) -> Result<Vec<String>> {
        Ok(self
            .entries()?
            .iter()
            .map(|entry| spelling(entry))
            .collect())
    }

    /// Asks where a file of the git directory is, such as `hooks` or `HEAD.lock`.
    pub fn git_path(self, name: &str) -> Result<PathBuf> {
        let command = self.args(["rev-parse", "--path-format=absolute", "--git-path", name]);
        Ok(command.text()?.into())
    }
}

/// All that a command has printed, on both of its outputs.
pub fn printed(output: &Output) -> String {
    text::decode(&[output.stdout.as_slice(), &output.stderr].concat()).into_owned()
}

/// A path, a ref's name or a commit's field as a string. Git keeps these as bytes in no stated
/// encoding, and sees no byte order mark in them.
pub fn spelling(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
