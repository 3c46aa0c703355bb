//! Commits a worktree's index by the repository's house rules: its hooks, signing and sign-off.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::command::Git;
use super::{Oid, Repo, Worktree};
use crate::error::{Context, Error, Result};
use crate::file;

const HOOKS: [&str; 5] = [
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

/// Keeps git from running the hooks in the hooks folder.
pub(super) const NO_HOOKS: [&str; 2] = ["-c", "core.hooksPath=/dev/null"];
/// For commits that no branch gets, which must not need an identity.
pub(super) const ANYONE: [&str; 4] = [
    "-c",
    "user.name=git-agent",
    "-c",
    "user.email=git-agent@invalid",
];

/// Returns `message` as it may be committed: without secrets, and with the committer's sign-off if
/// their `format.signOff` asks for one.
pub(super) fn final_message(git: impl Fn() -> Git, message: &str) -> Result<String> {
    let message = crate::secrets::scrub_commit_message(message);
    if !git()
        .args(["config", "--type=bool", "format.signOff"])
        .text()
        .is_ok_and(|value| value == "true")
    {
        return Ok(message);
    }
    let committer = git().args(["var", "GIT_COMMITTER_IDENT"]).text()?;
    let person = committer.split_inclusive('>').next().unwrap_or_default();
    let add = [
        "interpret-trailers",
        "--no-divider",
        "--trailer",
        &format!("Signed-off-by: {person}"),
    ];
    git()
        .args(add)
        .input(format!("{}\n", message.trim_end()))
        .text()
}

/// Holds the commit of a branch that exists only while the hooks of its first commit run.
fn note_of(common: &Path, branch: &str) -> PathBuf {
    common.join(format!("git-agent/unborn-{:.12x}", Sha256::digest(branch)))
}

impl Repo {
    /// Whether `branch` was made for the hooks of its first commit, and has got no further.
    pub fn is_unborn(&self, branch: &str) -> bool {
        fs::read_to_string(note_of(&self.common, branch)).is_ok_and(|noted| {
            self.branch_tip(branch)
                .is_some_and(|tip| tip.to_string() == noted)
        })
    }

    /// Removes such a branch after a crash. Only for one that the caller alone may move.
    pub fn forget_unborn(&self, branch: &str) {
        if self.is_unborn(branch) {
            let _ = self
                .git()
                .args(NO_HOOKS)
                .args(["update-ref", "-d", &format!("refs/heads/{branch}")])
                .run();
        }
        let _ = fs::remove_file(note_of(&self.common, branch));
    }
}

impl Worktree {
    /// A commit for `branch`, which does not move. Without a branch it is a merge, made or squashed.
    pub fn commit(&self, message: &str, branch: Option<&str>) -> Result<Oid> {
        let message = final_message(|| self.git(), message)?;
        let commit = [
            "commit",
            "--quiet",
            "--allow-empty",
            "--cleanup=whitespace",
            "--file=-",
        ];
        if HOOKS.iter().any(|name| self.hooks.join(name).exists()) {
            let message = match branch {
                Some(branch) => self.as_if_on(branch, || self.ask_hooks("pre-commit", &message)),
                None => self.ask_hooks("pre-merge-commit", &message),
            }?;
            let git = self.git().args(NO_HOOKS).args(commit).arg("--no-verify");
            git.input(message).run().map_err(explained)?;
            // Git ignores this one's status too.
            let _ = self.run_hook("post-commit", &[]);
        } else {
            self.git()
                .args(NO_HOOKS)
                .args(commit)
                .input(message)
                .run()
                .map_err(explained)?;
        }
        let head = self.head()?;
        self.last.set(Some(head));
        self.restore(head)?;
        Ok(head)
    }

    /// Hooks read the branch's name, to check it or to take a ticket's number from it.
    fn as_if_on<T>(&self, branch: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (name, head) = (format!("refs/heads/{branch}"), self.head()?.to_string());
        let git = || self.git().args(NO_HOOKS);
        let (is_new, note) = (
            git().args(["show-ref", "--verify", &name]).run().is_err(),
            note_of(&self.common, branch),
        );
        if is_new {
            file::replace(&note, head.as_bytes()).context("note a branch")?;
            git().args(["update-ref", &name, &head, ""]).run()?;
        }
        let done = git()
            .args(["symbolic-ref", "HEAD", &name])
            .run()
            .and_then(|()| work());
        git()
            .args(["update-ref", "--no-deref", "HEAD", &head])
            .run()?;
        if is_new {
            git().args(["update-ref", "-d", &name, &head]).run()?;
            fs::remove_file(note).context("forget a branch")?;
        }
        done
    }

    /// Runs the hooks that can refuse a commit, in git's order. Returns the message as they leave it.
    fn ask_hooks(&self, first: &str, message: &str) -> Result<Vec<u8>> {
        if let Err(refusal) = self.run_hook(first, &[]) {
            // A fixer fails once it has mended a file, and its user then commits again.
            let staged = ["diff", "--cached", "--name-only", "-z", "--no-renames"];
            let (staged, mut mended) = (self.git().args(staged).text_entries()?, self.modified()?);
            mended.retain(|path| staged.contains(path) && self.path().join(path).exists());
            if mended.is_empty() {
                return Err(refusal);
            }
            self.stage(mended)?;
            self.run_hook(first, &[])?;
        }
        // Rules differ on a subject's case, and most allow one that is all lower.
        let (subject, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
        self.ask_about(message).or_else(|refusal| {
            crate::interrupt::check()?;
            self.ask_about(&(subject.to_lowercase() + rest))
                .map_err(|_| refusal)
        })
    }

    fn ask_about(&self, message: &str) -> Result<Vec<u8>> {
        let file = self.git_dir().join("COMMIT_EDITMSG");
        fs::write(&file, format!("{}\n", message.trim_end()))
            .context("write the commit's message")?;
        self.run_hook("prepare-commit-msg", &[&file.to_string_lossy(), "message"])?;
        self.run_hook("commit-msg", &[&file.to_string_lossy()])?;
        fs::read(&file).context("read the commit's message")
    }

    fn run_hook(&self, name: &str, arguments: &[&str]) -> Result<()> {
        let git = self
            .git()
            .args(["-c", &format!("core.hooksPath={}", self.hooks.display())]);
        let git = git
            .env("GIT_INDEX_FILE", self.git_dir().join("index"))
            .env("GIT_EDITOR", ":");
        git.args(["hook", "run", "--ignore-missing", name, "--"]).args(arguments).run().map_err(
            |mut error| {
                let Some(said) = error.message.strip_prefix("git hook failed: ") else { return error };
                let wants_sign_off =
                    ["signed-off", "sign-off"].iter().any(|word| said.to_lowercase().contains(word));
                error.message = format!("your {name} hook refused the commit:\n{said}");
                error.hint(match wants_sign_off {
                    true => "to sign off git-agent's commits as yourself: git config format.signOff true",
                    false => "your commit hooks apply to git-agent's commits too: mend what this one reports",
                })
            },
        )
    }
}

fn explained(error: Error) -> Error {
    match error.message.contains("No space left") {
        true => error.hint("free some space on the disk"),
        false => error
            .hint("your signing settings apply to git-agent's commits too: mend what git reports"),
    }
}
