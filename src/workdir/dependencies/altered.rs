//! Notices when the installed packages are no longer what they were.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{VENDORED, venv};
use crate::error::{Context, Result};
use crate::event::Events;
use crate::git::Worktree;
use crate::workdir::Shell;
use crate::{file, projects, runner};

/// Deletes the installed packages and the submodules that have been written to since `marker` was,
/// and returns their paths. Checks must pass with what is committed, not with what a command patched.
pub fn discard_altered(
    worktree: &Worktree,
    folders: &BTreeSet<&str>,
    marker: &Metadata,
) -> Result<Vec<String>> {
    let mut discarded = Vec::new();
    for path in package_folders(worktree, folders)? {
        // A project may commit its packages, and then an edit to them is part of the change.
        if let Ok(place) = worktree.resolve(&path)
            && is_altered(&place, marker)
            && matches!(worktree.is_tracked(&path), Ok(false))
        {
            fs::remove_dir_all(place).context(format!("remove {path}"))?;
            discarded.push(path);
        }
    }
    for (path, place) in worktree.submodules()? {
        if is_altered(&place, marker) {
            fs::remove_dir_all(&place)
                .and_then(|()| fs::create_dir(place))
                .context(format!("empty {path}"))?;
            discarded.push(path);
        }
    }
    Ok(discarded)
}

/// The paths at which the worktree may have installed packages.
fn package_folders(worktree: &Worktree, folders: &BTreeSet<&str>) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for folder in folders {
        paths.extend(venv::USUAL_NAMES.map(|name| projects::joined(folder, name)));
    }
    paths.retain(|path| venv::is_venv(&worktree.path().join(path)));
    for (manifest, inner) in VENDORED
        .into_iter()
        .chain([("package.json", "node_modules")])
    {
        for folder in worktree.folders_with(manifest)? {
            paths.push(folder + inner);
        }
    }
    Ok(paths)
}

/// Whether anything at or below `path` has been written since `marker` was. It goes by the time of
/// each file's last change of status, which no command can set back.
fn is_altered(path: &Path, marker: &Metadata) -> bool {
    let Ok(data) = path.symlink_metadata() else {
        return false;
    };
    // Merely using a package writes to its caches, and that is no patch.
    if file::is_cache(path) {
        return false;
    }
    (data.ctime(), data.ctime_nsec()) >= (marker.ctime(), marker.ctime_nsec())
        || data.is_dir() && file::children(path).any(|inner| is_altered(&inner, marker))
}

/// Numbers that differ whenever the installed packages, the `copied` files or the runners do.
pub fn stamp(
    worktree: &Worktree,
    shell: &Shell,
    users_python: Option<&Path>,
    copied: &[PathBuf],
) -> Result<Vec<u64>> {
    let mut places = Vec::new();
    for package in worktree.folders_with("package.json")? {
        places.push(worktree.path().join(package + "node_modules"));
    }
    for name in runner::shimmed_programs() {
        // What we made in the worktree is new each time, and stands for something that is stamped.
        if let Some(program) = shell
            .program(name)
            .and_then(|path| path.canonicalize().ok())
            && !program.starts_with(worktree.path())
        {
            places.push(program);
        }
    }
    places.extend_from_slice(copied);
    places.extend(users_python.map(|venv| venv.join("lib")));
    // Committed packages, such as a test's fixtures, get a new time with each checkout.
    let mut committed = BTreeSet::new();
    for path in worktree.tracked_matching("*node_modules/*")? {
        committed.insert(worktree.path().join(path));
    }
    let mut stamps: Vec<_> = places
        .iter()
        .map(|place| file::stamp_without(place, |path| committed.contains(path)))
        .collect();
    if users_python.is_none() && worktree.tracks("*.py")? {
        stamps.extend(system_python_stamps(worktree, shell)?);
    }
    Ok(stamps)
}

/// The system's packages are too many to walk, but an install adds or replaces an entry at their top.
fn system_python_stamps(worktree: &Worktree, shell: &Shell) -> Result<Vec<u64>> {
    let list = "python3 -c 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=chr(10))'";
    let finished = shell.run(list, Path::new("/"), "", &Events::silent())?;
    let folders = finished.output.lines().map(Path::new);
    Ok(folders
        .filter(|folder| !folder.starts_with(worktree.path()))
        .filter_map(|folder| folder.metadata().ok())
        .map(|data| data.mtime().cast_unsigned())
        .collect())
}
