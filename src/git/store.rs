//! Opens a repository for libgit2.
//!
//! libgit2 refuses some that git accepts: those with a reftable or a newer extension, and those that
//! `safe.directory` allows in a form that it does not know. It is then given an empty repository that
//! borrows the real one's objects, and git itself reads the refs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use git2::{ObjectFormat, Oid, Repository};
use tempfile::TempDir;

use super::command::Git;
use crate::error::{Context, Result};

/// Also returns the folder of the stand-in, where one is needed.
pub(super) fn open(own: &Path, common: &Path) -> Result<(Repository, Option<TempDir>)> {
    // Git does not hash what it reads either, and it would double the time of a large verdict.
    git2::opts::strict_hash_verification(false);
    if let Ok(store) = Repository::open(own) {
        return Ok((store, None));
    }
    let format = Git::at(own)
        .env("GIT_DIR", own)
        .args(["rev-parse", "--show-object-format"])
        .text()?;
    let make = || {
        let folder = TempDir::with_prefix("git-agent-objects-")?;
        let place = |name| folder.path().join(name);
        let config = "[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\nobjectformat";
        fs::write(place("config"), format!("{config} = {format}\n"))?;
        fs::write(place("HEAD"), "ref: refs/heads/none\n")?;
        fs::create_dir(place("refs"))?;
        ["objects", "shallow"]
            .into_iter()
            .try_for_each(|name| symlink(common.join(name), place(name)))?;
        std::io::Result::Ok(folder)
    };
    let folder = make().context("create a temporary folder")?;
    Ok((
        Repository::open_bare(folder.path()).context("open the repository")?,
        Some(folder),
    ))
}

/// A full id, of SHA-1 or of SHA-256.
pub fn id(text: &str) -> Option<Oid> {
    let format = match text.len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(text, format).ok()
}
