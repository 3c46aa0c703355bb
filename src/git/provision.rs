//! What a worktree needs besides its tracked files: the user's ignored files, and earlier builds.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::Worktree;
use super::checkout::ignored_code;
use super::command::{Git, spelling};
use crate::error::{Context, Result};
use crate::file;

/// The user's list of the ignored files that a worktree gets too, in gitignore's syntax.
const INCLUDE: &str = ".worktreeinclude";

impl Worktree {
    /// The ignored paths of the user's checkout. A folder that is ignored whole ends in `/`.
    pub fn ignored_by_owner(&self) -> BTreeSet<String> {
        // A bare repository has no checkout to list.
        self.owners_ignored
            .get_or_init(|| ignored_code(self.owner()).unwrap_or_default())
            .clone()
    }

    /// The user's ignored folders that are not here. Hidden ones, packages and caches are left out.
    pub fn absent_folders(&self) -> Vec<String> {
        let mut output = self.owners_build_output();
        let mut absent = Vec::new();
        for path in self.ignored_by_owner() {
            let Some(folder) = path.strip_suffix('/') else {
                continue;
            };
            let is_hidden = folder.split('/').any(|name| name.starts_with('.'));
            if !is_hidden && !output.contains(folder) && !self.path().join(folder).exists() {
                absent.push(folder.to_owned());
            }
        }
        absent
    }

    /// The ignored files that the user's `.worktreeinclude` names.
    pub fn included_by_owner(&self) -> Result<Vec<String>> {
        // Git would wait for ever if this were a named pipe.
        let list = file::if_present(file::open(self.owner().join(INCLUDE)));
        if list.context(format!("read {INCLUDE}"))?.is_none() {
            return Ok(Vec::new());
        }
        let named = Git::in_checkout(self.owner())
            .args(["ls-files", "-z", "--others", "--ignored"])
            .args(["--exclude-from", INCLUDE])
            .entries()?;
        // A named file that is merely untracked is uncommitted work, which a task must not see.
        let ignored = Git::in_checkout(self.owner())
            .args(["check-ignore", "-z", "--stdin"])
            .paths(named)
            .output()?;
        Ok(spelling(&ignored.stdout)
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    /// The user's private files: those that `.worktreeinclude` lends, less installed packages.
    pub(super) fn lent_files(&self) -> Result<&BTreeSet<String>> {
        if let Some(lent) = self.lent.get() {
            return Ok(lent);
        }
        let mut output = self.owners_build_output();
        let mut paths = self.included_by_owner()?;
        paths.retain(|path| !output.contains(path));
        Ok(self.lent.get_or_init(|| paths.into_iter().collect()))
    }

    /// Takes these untracked paths out of the worktree for a while. Returns those that it took, for
    /// [`Self::put_back`].
    pub fn set_aside(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut output = self.build_output();
        let mut taken = Vec::new();
        for path in paths {
            let path = path.trim_end_matches('/');
            // Installed packages are no secret, and the command needs them.
            if !output.contains(path)
                && let Ok(place) = self.resolve(path)
                && place.exists()
                && !self.is_tracked(path)?
            {
                let aside = self.slot.aside(path).context("make room")?;
                fs::rename(place, aside).context(format!("set {path} aside"))?;
                taken.push(path.to_owned());
            }
        }
        Ok(taken)
    }

    /// Undoes [`Self::set_aside`]. A path whose place has been taken meanwhile stays out.
    pub fn put_back(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            if let Ok(place) = self.resolve(path)
                && !place.exists()
                && fs::create_dir_all(place.parent().unwrap_or(self.path())).is_ok()
            {
                self.slot
                    .aside(path)
                    .and_then(|aside| fs::rename(aside, place))
                    .context(format!("put {path} back"))?;
            }
        }
        self.slot.clear_aside();
        Ok(())
    }

    /// Moves the folders that are costly to fill again into the slot, for its next worktree.
    pub(super) fn cache_builds(&self) -> Result<()> {
        for (path, place) in self.reusable_folders()? {
            if place.is_dir() && !self.is_tracked(&path)? {
                let cached = self.slot.cached_build(&path);
                // A failure here costs only the time of a fresh build.
                let _ = fs::remove_dir_all(&cached);
                let _ = fs::rename(place, cached);
            }
        }
        Ok(())
    }

    /// Moves the folders that the slot's last worktree has left into this one.
    pub(super) fn restore_cached_builds(&self) -> Result<()> {
        for (path, place) in self.reusable_folders()? {
            let _ = fs::rename(self.slot.cached_build(&path), place);
        }
        Ok(())
    }

    /// The path and the place of each folder that would be costly to fill again, present or not.
    fn reusable_folders(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut folders = Vec::new();
        for (name, manifest) in self.conventions.reusable {
            for project in self.folders_with(manifest)? {
                let path = project + name;
                if let Ok(place) = self.resolve(&path) {
                    folders.push((path, place));
                }
            }
        }
        Ok(folders)
    }
}
