//! Fetches, pushes and bundles.

use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::command::Git;
use super::{Oid, Repo};
use crate::error::{Error, Result};
use crate::file;

/// A token that opens `origin` to a job whose checkout has no credentials of its own.
pub struct Access {
    /// The token is sent to this address alone.
    pub server: String,
    pub token: String,
}

impl Repo {
    /// The tip of a branch of `origin`, as it was last fetched.
    pub fn remote_tip(&self, branch: &str) -> Option<Oid> {
        self.ref_id(&format!("refs/remotes/origin/{branch}"))
    }

    /// A remote's URL as it is written, and as `insteadOf` rewrites it.
    pub fn remote_urls(&self, remote: &str) -> Vec<String> {
        let written = self.config(&format!("remote.{remote}.url"));
        let rewritten = self.git().args(["remote", "get-url", "--", remote]).text();
        written.into_iter().chain(rewritten.ok()).collect()
    }

    /// Says which branch is the default one, which a clone made by Actions does not know.
    pub fn set_origin_head(&self, branch: &str) -> Result<()> {
        self.git()
            .args(["symbolic-ref", "refs/remotes/origin/HEAD"])
            .arg(format!("refs/remotes/origin/{branch}"))
            .run()
    }

    /// Pushes a branch with the user's own credentials and hooks.
    pub fn publish(&self, remote: &str, branch: &str) -> Result<()> {
        self.git()
            .args(["push", "--quiet", "--set-upstream", "--", remote])
            .arg(format!("refs/heads/{branch}:refs/heads/{branch}"))
            .run()
    }

    /// A command that uses the token.
    fn with_access(&self, access: &Access) -> Git {
        let key = format!("http.{}/.extraheader", access.server);
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{}", access.token));
        let header = format!("Authorization: Basic {credentials}");
        let settings = [
            // The empty value drops a header that the checkout has stored.
            (key.as_str(), ""),
            (&key, &header),
            // A hook would inherit the token.
            ("core.hooksPath", "/dev/null"),
        ];
        // The settings go by the environment, where no list of processes shows them.
        let mut git = self
            .git()
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git = git
                .env(&format!("GIT_CONFIG_KEY_{index}"), key)
                .env(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git
    }

    /// Fetches from `origin`. A shallow clone gets its whole history.
    pub fn fetch(&self, access: &Access, refspec: &str) -> Result<()> {
        let mut fetch = self
            .with_access(access)
            .args(["fetch", "--quiet", "--prune"])
            .args(["--no-tags", "--no-recurse-submodules"]);
        if self.is_shallow() {
            fetch = fetch.arg("--unshallow");
        }
        fetch.args(["origin", refspec]).run()
    }

    pub fn fetch_branches(&self, access: &Access) -> Result<()> {
        self.fetch(access, "+refs/heads/*:refs/remotes/origin/*")
    }

    /// Fetches the Git LFS files of these commits, so that checking one out needs no access.
    pub fn fetch_large_files(&self, access: &Access, commits: &[Oid]) -> Result<()> {
        let commits: Vec<String> = commits.iter().map(Oid::to_string).collect();
        let uses_lfs = self
            .git()
            .args(["grep", "--quiet", "--fixed-strings", "filter=lfs"])
            .args(&commits)
            .args(["--", ":(glob)**/.gitattributes"])
            .succeeds();
        if !uses_lfs {
            return Ok(());
        }
        self.with_access(access)
            .args(["lfs", "fetch", "origin"])
            .args(commits)
            .run()
            .map_err(|error| {
                error.hint("this repository uses Git LFS: install it, and push every file to it")
            })
    }

    /// Pushes `commit` to a branch of `origin`, without force.
    pub fn push(&self, access: &Access, commit: Oid, branch: &str) -> Result<()> {
        self.with_access(access)
            .args(["push", "--quiet", "origin"])
            .arg(format!("{commit}:refs/heads/{branch}"))
            .run()
    }

    /// Asks `origin` where the ref with this full name is now.
    pub fn remote_ref(&self, access: &Access, name: &str) -> Result<Option<Oid>> {
        let listing = self
            .with_access(access)
            .args(["ls-remote", "origin", name])
            .text()?;
        // Git also lists refs whose names merely end in this one.
        Ok(listing
            .lines()
            .find_map(|line| super::id(line.strip_suffix(name)?.trim_end())))
    }

    /// Moves a ref of `origin` to `new`, and fails unless it is at `old`. `None` stands for no ref.
    pub fn swap_remote_ref(
        &self,
        access: &Access,
        name: &str,
        old: Option<Oid>,
        new: Option<Oid>,
    ) -> Result<()> {
        self.with_access(access)
            .args(["push", "--quiet"])
            .arg(format!("--force-with-lease={name}:{}", id_or_empty(old)))
            .args(["origin", &format!("{}:{name}", id_or_empty(new))])
            .run()
    }

    /// Makes an empty commit that nobody else has.
    pub fn token_commit(&self) -> Result<Oid> {
        let tree = self.git().arg("mktree").input("").text()?;
        let random_message = format!("{:032x}", fastrand::u128(..));
        self.git()
            .anonymously()
            .args(["commit-tree", &tree])
            .input(random_message)
            .id()
    }

    /// Writes the commits that `branch` has and `base` lacks to a bundle at `path`.
    pub fn bundle(&self, path: &Path, branch: &str, base: Oid) -> Result<()> {
        self.git()
            .args(["bundle", "create", "--quiet"])
            .arg(path)
            .arg(format!("{base}..refs/heads/{branch}"))
            .run()
    }

    /// Writes the refs with these full names, and their commits since `base`, to a bundle.
    pub fn bundle_refs(&self, path: &Path, names: &[String], base: Oid) -> Result<()> {
        self.git()
            .args(["bundle", "create", "--quiet"])
            .arg(path)
            .arg(format!("^{base}"))
            .args(names)
            .run()
    }

    /// Takes the refs below `prefix`, and no others, from a bundle that anyone may have written.
    pub fn unbundle_refs(&self, path: &Path, prefix: &str) -> Result<()> {
        self.fetch_from_bundle(path, &format!("+{prefix}*:{prefix}*"))
    }

    /// Makes the refs of `origin` below `prefix` the same as ours.
    pub fn mirror_refs(&self, access: &Access, prefix: &str) -> Result<()> {
        self.with_access(access)
            .args(["push", "--quiet", "--prune", "origin"])
            .arg(format!("+{prefix}*:{prefix}*"))
            .run()
    }

    /// Takes in the objects of a bundle that anyone may have written, and returns the tip of its
    /// `branch`.
    pub fn unbundle(&self, path: &Path, branch: &str) -> Result<Oid> {
        self.fetch_from_bundle(path, &format!("refs/heads/{branch}"))?;
        self.git()
            .args(["rev-parse", "--verify", "FETCH_HEAD^{commit}"])
            .id()
    }

    fn fetch_from_bundle(&self, path: &Path, refspec: &str) -> Result<()> {
        // Git would as readily fetch from a repository of that name, or from one that the file points to.
        if !is_bundle(path) {
            return Err(Error::input(format!("{} is no bundle", path.display())));
        }
        self.git()
            .setting("transfer.fsckObjects=true")
            .args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"])
            .arg(path)
            .arg(refspec)
            .run()
    }
}

/// An id as git takes it where an empty word means that a ref does not exist.
pub(super) fn id_or_empty(id: Option<Oid>) -> String {
    id.map(|id| id.to_string()).unwrap_or_default()
}

/// Whether `path` is a regular file that starts as a bundle of any version does.
fn is_bundle(path: &Path) -> bool {
    let mut start = [0; "# v2 git bundle".len()];
    !path.is_symlink()
        && file::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && start.starts_with(b"# v")
        && start.ends_with(b" git bundle")
}
