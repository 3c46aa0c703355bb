//! Commits a worktree's index by the repository's own rules: its hooks, signing and sign-off.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::command::Git;
use super::{Oid, Repo, Worktree};
use crate::error::{Context, Error, Result};
use crate::{file, interrupt, secrets};

/// The hooks that git runs for a commit or a merge.
const COMMIT_HOOKS: [&str; 5] = [
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

/// Returns `message` as it may be committed: without secrets, and with the committer's sign-off if
/// their `format.signOff` asks for one.
pub(super) fn final_message(git: impl Fn() -> Git, message: &str) -> Result<String> {
    let message = secrets::scrub_commit_message(message);
    if git().flag("format.signOff") != Some(true) {
        return Ok(message);
    }
    let committer = git().person("GIT_COMMITTER_IDENT")?;
    // Without `--no-divider`, a line of `---` in the message would be taken for its end.
    git()
        .args(["interpret-trailers", "--no-divider", "--trailer"])
        .arg(format!("Signed-off-by: {committer}"))
        .input(format!("{}\n", message.trim_end()))
        .text()
}

/// The file that marks a branch which exists only while the hooks of its first commit run. It
/// holds the branch's commit.
fn unborn_marker(common: &Path, branch: &str) -> PathBuf {
    common.join(format!("git-agent/unborn-{:.12x}", Sha256::digest(branch)))
}

impl Repo {
    /// Whether `branch` was made for the hooks of its first commit, and has got no further.
    pub fn is_unborn(&self, branch: &str) -> bool {
        let Ok(noted) = file::read_to_string(unborn_marker(&self.common, branch)) else {
            return false;
        };
        self.branch_tip(branch)
            .is_some_and(|tip| tip.to_string() == noted)
    }

    /// Removes such a branch after a crash. Nobody but the caller may be moving it.
    pub fn forget_unborn(&self, branch: &str) {
        if self.is_unborn(branch) {
            let _ = self
                .git()
                .without_hooks()
                .args(["update-ref", "-d", &format!("refs/heads/{branch}")])
                .run();
        }
        let _ = fs::remove_file(unborn_marker(&self.common, branch));
    }
}

impl Worktree {
    /// Commits the index for `branch`, which does not move. Without a branch the commit is a
    /// merge, squashed or not.
    pub fn commit(&self, message: &str, branch: Option<&str>) -> Result<Oid> {
        let message = final_message(|| self.git(), message)?;
        let has_hooks = COMMIT_HOOKS
            .iter()
            .any(|name| self.hooks.join(name).exists());
        if has_hooks {
            // We run the hooks ourselves, so that they can see a branch that the commit must not move.
            let message = match branch {
                Some(branch) => self.as_if_on(branch, || self.ask_hooks("pre-commit", &message))?,
                None => self.ask_hooks("pre-merge-commit", &message)?,
            };
            let commit = self.commit_command(message).arg("--no-verify");
            commit.run().map_err(with_commit_hint)?;
            // Git ignores this one's status too.
            let _ = self.run_hook("post-commit", &[]);
        } else {
            let commit = self.commit_command(message.into_bytes());
            commit.run().map_err(with_commit_hint)?;
        }
        let head = self.head()?;
        // A hook may have changed files without staging them.
        self.last_tree.set(Some(head));
        self.restore(head)?;
        Ok(head)
    }

    fn commit_command(&self, message: Vec<u8>) -> Git {
        self.git()
            .without_hooks()
            .args(["commit", "--quiet", "--allow-empty"])
            .args(["--cleanup=whitespace", "--file=-"])
            .input(message)
    }

    /// Does `work` with HEAD on `branch`. Hooks read the branch's name, to check it or to take a
    /// ticket's number from it.
    fn as_if_on<T>(&self, branch: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let name = format!("refs/heads/{branch}");
        let head = self.head()?.to_string();
        let marker = unborn_marker(&self.common, branch);
        let is_new = !self.git().args(["show-ref", "--verify", &name]).succeeds();
        if is_new {
            // The marker comes first, so that a crash leaves no branch that looks like the user's.
            file::replace(&marker, head.as_bytes()).context("note a branch")?;
            self.change_ref(&["update-ref", &name, &head, ""])?;
        }
        let result = self
            .change_ref(&["symbolic-ref", "HEAD", &name])
            .and_then(|()| work());
        self.change_ref(&["update-ref", "--no-deref", "HEAD", &head])?;
        if is_new {
            self.change_ref(&["update-ref", "-d", &name, &head])?;
            fs::remove_file(marker).context("forget a branch")?;
        }
        result
    }

    fn change_ref(&self, args: &[&str]) -> Result<()> {
        self.git().without_hooks().args(args).run()
    }

    /// Runs the hooks that can refuse a commit, in git's order. Returns the message as they leave it.
    fn ask_hooks(&self, first_hook: &str, message: &str) -> Result<Vec<u8>> {
        if let Err(refusal) = self.run_hook(first_hook, &[]) {
            // A formatter fails once it has fixed a file, and its user then commits again.
            let fixed = self.staged_and_modified()?;
            if fixed.is_empty() {
                return Err(refusal);
            }
            self.stage(fixed)?;
            self.run_hook(first_hook, &[])?;
        }
        let refusal = match self.run_message_hooks(message) {
            Ok(accepted) => return Ok(accepted),
            Err(refusal) => refusal,
        };
        interrupt::check()?;
        // Rules differ on a subject's case, and most allow one that is all lower.
        let (subject, body) = message.split_at(message.find('\n').unwrap_or(message.len()));
        self.run_message_hooks(&(subject.to_lowercase() + body))
            .map_err(|_| refusal)
    }

    /// The files of the coming commit that have been edited since they were staged.
    fn staged_and_modified(&self) -> Result<Vec<String>> {
        let staged = self
            .git()
            .args(["diff", "--cached", "--name-only", "-z", "--no-renames"])
            .text_entries()?;
        let mut modified = self.modified()?;
        modified.retain(|path| staged.contains(path) && self.path().join(path).exists());
        Ok(modified)
    }

    fn run_message_hooks(&self, message: &str) -> Result<Vec<u8>> {
        let path = self.git_dir().join("COMMIT_EDITMSG");
        file::replace(&path, format!("{}\n", message.trim_end()).as_bytes())
            .context("write the commit's message")?;
        self.run_hook("prepare-commit-msg", &[&path.to_string_lossy(), "message"])?;
        self.run_hook("commit-msg", &[&path.to_string_lossy()])?;
        file::read(&path).context("read the commit's message")
    }

    fn run_hook(&self, name: &str, arguments: &[&str]) -> Result<()> {
        // `git commit` sets these two variables for its hooks.
        self.git()
            .setting(&format!("core.hooksPath={}", self.hooks.display()))
            .env("GIT_INDEX_FILE", self.git_dir().join("index"))
            .env("GIT_EDITOR", ":")
            .args(["hook", "run", "--ignore-missing", name, "--"])
            .args(arguments)
            .run()
            .map_err(|error| as_refusal_by(name, error))
    }
}

/// Words the failure of `git hook run` as that hook's refusal.
fn as_refusal_by(hook: &str, error: Error) -> Error {
    let Some(printed) = error.message.strip_prefix("git hook failed: ") else {
        return error;
    };
    let lower = printed.to_lowercase();
    let hint = if lower.contains("signed-off") || lower.contains("sign-off") {
        "to sign off git-agent's commits as yourself: git config format.signOff true"
    } else {
        "your commit hooks apply to git-agent's commits too: mend what this one reports"
    };
    Error::failure(format!("your {hook} hook refused the commit:\n{printed}")).hint(hint)
}

/// With the hooks out of the way, only the disk and the signing are left to fail.
fn with_commit_hint(error: Error) -> Error {
    if error.message.contains("No space left") {
        error.hint("free some space on the disk")
    } else {
        error.hint("your signing settings apply to git-agent's commits too: mend what git reports")
    }
}
