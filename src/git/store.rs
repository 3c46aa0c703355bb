//! Opens a repository for libgit2.
//!
//! libgit2 refuses some that git accepts: those with a reftable or a newer extension, and those that
//! `safe.directory` allows in a form that it does not know. It is then given a stand-in: an empty
//! repository that borrows the real one's objects, while git itself reads the refs.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use git2::{ObjectFormat, Oid, Repository};
use tempfile::TempDir;

use super::command::Git;
use crate::error::{Context, Result};

/// Opens the repository. Also returns the folder of the stand-in, where one is needed.
pub(super) fn open(git_dir: &Path, common: &Path) -> Result<(Repository, Option<TempDir>)> {
    // Git does not hash what it reads either, and it would double the time of a large verdict.
    git2::opts::strict_hash_verification(false);
    if let Ok(store) = Repository::open(git_dir) {
        return Ok((store, None));
    }
    let object_format = Git::at(git_dir)
        .env("GIT_DIR", git_dir)
        .args(["rev-parse", "--show-object-format"])
        .text()?;
    let stand_in = create_stand_in(common, &object_format).context("create a temporary folder")?;
    let store = Repository::open_bare(stand_in.path()).context("open the repository")?;
    Ok((store, Some(stand_in)))
}

fn create_stand_in(common: &Path, object_format: &str) -> io::Result<TempDir> {
    let stand_in = TempDir::with_prefix("git-agent-objects-")?;
    let folder = stand_in.path();
    write_bare(folder, object_format)?;
    symlink(common.join("objects"), folder.join("objects"))?;
    // Without this list, a walk would fail where a shallow clone's history ends.
    symlink(common.join("shallow"), folder.join("shallow"))?;
    Ok(stand_in)
}

/// Writes all that a bare repository needs in `folder`, but its objects.
pub(super) fn write_bare(folder: &Path, object_format: &str) -> io::Result<()> {
    let config = format!(
        "[core]\nbare = true\nrepositoryformatversion = 1\n\
         [extensions]\nobjectformat = {object_format}\n"
    );
    fs::create_dir_all(folder.join("refs"))?;
    fs::write(folder.join("config"), config)?;
    fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")
}

/// Parses a full id, of SHA-1 or of SHA-256.
pub fn id(text: &str) -> Option<Oid> {
    let format = match text.len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(text, format).ok()
}
