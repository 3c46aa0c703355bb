//! Copies the ignored files that a project cannot run without from the user's checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::VENDORED;
use crate::error::{Context, Error, Result};
use crate::git::Worktree;
use crate::{lang, text};

/// Copies those that `.worktreeinclude` lists and the usual generated ones. Returns the new copies.
pub fn copy_ignored(checkout: &Path, worktree: &Worktree) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::from_iter(worktree.ignored_by_owner());
    paths.retain(|path| is_needed(path.trim_end_matches('/'), checkout, worktree));
    paths.extend(worktree.included_by_owner()?);
    let mut copied = Vec::new();
    for path in paths.iter().map(|path| path.trim_end_matches('/')) {
        if let Ok(place) = worktree.resolve(path)
            && !place.exists()
        {
            copy(&checkout.join(path), &place)?;
            copied.push(place);
        }
    }
    Ok(copied)
}

/// Whether an ignored path is one that an install has made, and that a fresh worktree would lack.
fn is_needed(path: &str, checkout: &Path, worktree: &Worktree) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_vendored = VENDORED.iter().any(|(manifest, inner)| {
        let project = path.strip_suffix(inner);
        project.is_some_and(|project| worktree.path().join(project).join(manifest).exists())
    });
    let is_extension_module =
        name.ends_with(".so") && checkout.join(path).with_file_name("__init__.py").exists();
    // Libraries often ignore their lock file, and Python's build tools write the version into a module.
    lang::is_manifest(path)
        || ["_version.py", "version.py", "__version__.py"].contains(&name)
        || name.ends_with(".egg-info")
        || is_vendored
        || is_extension_module
}

/// Copies a file or a folder with its links, modes and times, sharing blocks where the disk can.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let doing = format!("copy {}", from.display());
    fs::create_dir_all(to.parent().unwrap_or(to)).context(&doing)?;
    let clone = if cfg!(target_os = "macos") {
        "-c"
    } else {
        "--reflink=auto"
    };
    let mut said = Vec::new();
    // Not every `cp` knows how to clone.
    for flags in [&["-RPp", clone][..], &["-RPp"]] {
        let output = Command::new("cp")
            .args(flags)
            .args([from, to])
            .output()
            .context(&doing)?;
        if output.status.success() {
            return Ok(());
        }
        // If half a copy stayed, the next `cp` would copy the folder into it.
        let _ = fs::remove_dir_all(to);
        said = output.stderr;
    }
    let cause = text::shorten(&text::decode(&said), 300);
    Err(Error::failure(format!("could not {doing}: {cause}")))
}
