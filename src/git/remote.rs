//! Fetches, pushes and bundles.

use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use git2::Oid;

use super::Repo;
use super::command::Git;
use crate::error::{Error, Result};

/// Opens `origin` to a job that has no credentials of its own.
pub struct Access {
    /// The token is sent to this address alone.
    pub server: String,
    pub token: String,
}

impl Repo {
    pub fn remote_tip(&self, branch: &str) -> Option<Oid> {
        self.ref_id(&format!("refs/remotes/origin/{branch}"))
    }

    /// As it is written, and as `insteadOf` rewrites it.
    pub fn remote_urls(&self, remote: &str) -> Vec<String> {
        let rewritten = self
            .git()
            .args(["remote", "get-url", "--", remote])
            .text()
            .ok();
        self.config(&format!("remote.{remote}.url"))
            .into_iter()
            .chain(rewritten)
            .collect()
    }

    /// Says which branch is the default one, which a clone made by Actions does not know.
    pub fn set_origin_head(&self, branch: &str) -> Result<()> {
        self.git()
            .args([
                "symbolic-ref",
                "refs/remotes/origin/HEAD",
                &format!("refs/remotes/origin/{branch}"),
            ])
            .run()
    }

    /// With the user's own credentials and hooks.
    pub fn publish(&self, remote: &str, branch: &str) -> Result<()> {
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        self.git()
            .args(["push", "--quiet", "--set-upstream", "--", remote, &refspec])
            .run()
    }

    /// The token goes by the environment, where no process list shows it. No hook runs.
    fn with_access(&self, Access { server, token }: &Access) -> Git {
        let key = format!("http.{server}/.extraheader");
        let header = format!(
            "Authorization: Basic {}",
            BASE64_STANDARD.encode(format!("x-access-token:{token}"))
        );
        // The empty value drops a header that the checkout has stored.
        let settings = [
            (key.as_str(), ""),
            (&key, &header),
            ("core.hooksPath", "/dev/null"),
        ];
        let git = self
            .git()
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_CONFIG_COUNT", settings.len().to_string());
        settings
            .iter()
            .enumerate()
            .fold(git, |git, (at, (key, value))| {
                git.env(&format!("GIT_CONFIG_KEY_{at}"), key)
                    .env(&format!("GIT_CONFIG_VALUE_{at}"), value)
            })
    }

    /// A shallow clone gets its whole history.
    pub fn fetch(&self, access: &Access, refspec: &str) -> Result<()> {
        let fetch = self.with_access(access).args([
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-recurse-submodules",
        ]);
        fetch
            .args(self.is_shallow().then_some("--unshallow"))
            .args(["origin", refspec])
            .run()
    }

    pub fn fetch_branches(&self, access: &Access) -> Result<()> {
        self.fetch(access, "+refs/heads/*:refs/remotes/origin/*")
    }

    /// The Git LFS files of those commits, so that checking one out needs no access.
    pub fn fetch_large_files(&self, access: &Access, commits: &[Oid]) -> Result<()> {
        let commits: Vec<_> = commits.iter().map(Oid::to_string).collect();
        let grep = self
            .git()
            .args(["grep", "--quiet", "--fixed-strings", "filter=lfs"])
            .args(&commits);
        if grep.args(["--", ":(glob)**/.gitattributes"]).run().is_err() {
            return Ok(());
        }
        let fetched = self
            .with_access(access)
            .args(["lfs", "fetch", "origin"])
            .args(commits)
            .run();
        fetched.map_err(|error| {
            error.hint("this repository uses Git LFS: install it, and push every file to it")
        })
    }

    /// Never forced.
    pub fn push(&self, access: &Access, commit: Oid, branch: &str) -> Result<()> {
        self.with_access(access)
            .args([
                "push",
                "--quiet",
                "origin",
                &format!("{commit}:refs/heads/{branch}"),
            ])
            .run()
    }

    pub fn remote_ref(&self, access: &Access, name: &str) -> Result<Option<Oid>> {
        let listing = self
            .with_access(access)
            .args(["ls-remote", "origin", name])
            .text()?;
        Ok(listing
            .lines()
            .find_map(|line| super::id(line.strip_suffix(name)?.trim_end())))
    }

    /// Fails unless the ref is at `old`. `None` stands for its absence.
    pub fn swap_remote_ref(
        &self,
        access: &Access,
        name: &str,
        old: Option<Oid>,
        new: Option<Oid>,
    ) -> Result<()> {
        let [old, new] = [old, new].map(|id| id.map(|id| id.to_string()).unwrap_or_default());
        let lease = format!("--force-with-lease={name}:{old}");
        self.with_access(access)
            .args([
                "push",
                "--quiet",
                &lease,
                "origin",
                &format!("{new}:{name}"),
            ])
            .run()
    }

    /// An empty commit that nobody else has.
    pub fn token_commit(&self) -> Result<Oid> {
        let tree = self.git().arg("mktree").input("").text()?;
        let identity = [
            "-c",
            "user.name=git-agent",
            "-c",
            "user.email=git-agent@localhost",
        ];
        self.git()
            .args(identity)
            .args(["commit-tree", &tree])
            .input(format!("{:032x}", fastrand::u128(..)))
            .id()
    }

    /// Writes the commits that `branch` has and `base` lacks.
    pub fn bundle(&self, file: &Path, branch: &str, base: Oid) -> Result<()> {
        self.git()
            .args(["bundle", "create", "--quiet"])
            .arg(file)
            .arg(format!("{base}..refs/heads/{branch}"))
            .run()
    }

    /// Takes in the objects of a bundle that anyone may have written, and returns its `branch`.
    pub fn unbundle(&self, file: &Path, branch: &str) -> Result<Oid> {
        // Git would as readily fetch from a repository of that name, or from one that the file points to.
        let mut start = [0; 15];
        let is_read = !file.is_symlink()
            && crate::file::open(file)
                .and_then(|mut file| file.read_exact(&mut start))
                .is_ok();
        if !is_read || !start.starts_with(b"# v") || !start.ends_with(b" git bundle") {
            return Err(Error::input(format!("{} is no bundle", file.display())));
        }
        let fetch = [
            "-c",
            "transfer.fsckObjects=true",
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
        ];
        self.git()
            .args(fetch)
            .arg(file)
            .arg(format!("refs/heads/{branch}"))
            .run()?;
        self.git()
            .args(["rev-parse", "--verify", "FETCH_HEAD^{commit}"])
            .id()
    }
}
