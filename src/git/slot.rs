//! A numbered place for one worktree at a time, with the caches that outlast it.
//!
//! Build tools know their results by path, so a worktree that returns to the same path, and gets its
//! build folders back, starts warm. Tasks that run side by side take different slots.

use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::file;
use crate::lock::Lock;

/// A slot that this process holds, until it is dropped.
pub struct WorktreeSlot {
    folder: PathBuf,
    _lock: Lock,
}

impl WorktreeSlot {
    /// Takes the first free slot below `parent`, and creates one if all are held.
    pub fn take(parent: &Path) -> io::Result<Self> {
        for number in 0u32.. {
            let folder = parent.join(number.to_string());
            fs::create_dir_all(&folder)?;
            if let Some(slot) = Self::try_take(&folder)? {
                fs::create_dir_all(slot.cache())?;
                // The lock's time says how long the slot has been idle.
                file::open(folder.join("lock"))?.set_modified(SystemTime::now())?;
                return Ok(slot);
            }
        }
        Err(io::Error::other("every slot is taken"))
    }

    fn try_take(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join("lock");
        let file = file::open_to_append(&path)?;
        let opened_inode = file.metadata()?.ino();
        let Some(lock) = Lock::try_take(file)? else {
            return Ok(None);
        };
        // The slot may have been removed between the opening and the locking.
        if !path.metadata().is_ok_and(|now| now.ino() == opened_inode) {
            return Ok(None);
        }
        Ok(Some(Self {
            folder: folder.canonicalize()?,
            _lock: lock,
        }))
    }

    /// Takes, one at a time, each free slot below `parent` whose folder is `wanted`.
    pub fn free(parent: &Path, wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = Self> {
        // The folders without a number are people's worktrees, from `--manual` tasks.
        file::children(parent)
            .filter(move |folder| is_numbered(folder) && wanted(folder))
            .filter_map(|folder| Self::try_take(&folder).ok()?)
    }

    /// Whether nobody has taken the slot in `folder` for this long.
    pub fn is_idle(folder: &Path, time: Duration) -> bool {
        file::age(&folder.join("lock")).is_some_and(|age| age > time)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The place of the slot's worktree.
    pub fn tree(&self) -> PathBuf {
        let inside = self.folder.join("tree");
        fs::read_link(&inside).unwrap_or(inside)
    }

    /// Finds the next worktree its place. Some tools pass over all files below a folder such as
    /// `.cache`, so the place is beside that folder where it can be, and a link here leads to it.
    pub fn choose_tree(&self) -> PathBuf {
        if let Some(parent) = self.unhidden_ancestor() {
            let key = Sha256::digest(self.folder.as_os_str().as_encoded_bytes());
            let outside = parent.join(format!("git-agent-tmp-{key:.12x}"));
            let link = self.folder.join("tree");
            // It is left over if the cache was deleted after a crash. One that belongs to somebody
            // else stays, and is not used.
            let _ = fs::remove_dir_all(&outside);
            // The link comes first, so that a crash leaves no folder that nothing leads to.
            if symlink(outside.join("tree"), &link).is_ok()
                && fs::DirBuilder::new().mode(0o700).create(&outside).is_err()
            {
                let _ = fs::remove_file(link);
            }
        }
        self.tree()
    }

    /// The nearest folder above the slot that is in no hidden folder, if the slot itself is in one.
    fn unhidden_ancestor(&self) -> Option<&Path> {
        let ancestor = self.folder.ancestors().find(|folder| !is_hidden(folder))?;
        // Build folders are renamed between the worktree and the slot, which needs one device.
        let is_usable = ancestor != self.folder && device(ancestor) == device(&self.folder);
        is_usable.then_some(ancestor)
    }

    /// The folder for tools' caches.
    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Where the worktree's build folder at `path` waits for the next worktree.
    pub fn cached_build(&self, path: &str) -> PathBuf {
        self.folder
            .join(format!("kept-{:.12x}", Sha256::digest(path)))
    }

    /// Where the worktree's private file at `path` waits while a command runs that may not see it.
    pub fn aside(&self, path: &str) -> io::Result<PathBuf> {
        let folder = self.folder.join("aside");
        fs::create_dir_all(&folder)?;
        Ok(folder.join(format!("{:.12x}", Sha256::digest(path))))
    }

    pub fn clear_aside(&self) {
        file::remove_folder(&self.folder.join("aside"));
    }

    /// Makes a folder for the checks' temporary files.
    pub fn temporary(&self) -> io::Result<PathBuf> {
        // It is in the system's place for those, since a socket's path must be short.
        let folder = tempfile::TempDir::with_prefix("git-agent-")?;
        let path = folder.path().canonicalize()?;
        // The link lets `empty` find it, also after a crash.
        symlink(&path, self.folder.join("temporary"))?;
        let _ = folder.keep();
        Ok(path)
    }

    /// Removes the worktree's files and the temporary ones. The caches stay.
    pub fn empty(&self) {
        let link = self.folder.join("temporary");
        if let Ok(temporary) = fs::read_link(&link) {
            file::remove_folder(&temporary);
        }
        let _ = fs::remove_file(link);
        self.clear_aside();
        let inside = self.folder.join("tree");
        if let Ok(tree) = fs::read_link(&inside)
            && let Some(outside) = tree.parent()
        {
            file::remove_folder(outside);
        }
        file::remove_folder(&inside);
    }

    /// Removes the slot with its caches.
    pub fn remove(self) {
        self.empty();
        for path in file::children(&self.folder) {
            if path.is_dir() {
                file::remove_folder(&path);
            }
        }
        // The lock goes last, so that nobody takes the slot meanwhile.
        let _ = fs::remove_file(self.folder.join("lock"));
        let _ = fs::remove_dir(&self.folder);
    }
}

fn is_numbered(folder: &Path) -> bool {
    let name = folder.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| name.parse::<u32>().is_ok())
}

/// Whether any part of the path starts with a dot.
fn is_hidden(path: &Path) -> bool {
    path.iter()
        .any(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn device(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.dev())
}
