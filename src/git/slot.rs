//! A numbered place for one worktree at a time, with the caches that outlast it.
//!
//! Build tools know their results by path, so a worktree that returns to the same path, and gets its
//! build folders back, starts warm. Tasks that run side by side take different slots.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::file;
use crate::lock::Lock;

pub struct WorktreeSlot {
    folder: PathBuf,
    _lock: Lock,
}

impl WorktreeSlot {
    /// The first free one below `parent`.
    pub fn take(parent: &Path) -> io::Result<Self> {
        for number in 0u32.. {
            let folder = parent.join(number.to_string());
            fs::create_dir_all(&folder)?;
            if let Some(slot) = Self::try_take(&folder)? {
                fs::create_dir_all(slot.cache())?;
                File::open(folder.join("lock"))?.set_modified(SystemTime::now())?;
                return Ok(slot);
            }
        }
        Err(io::Error::other("every slot is taken"))
    }

    fn try_take(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join("lock");
        let file = File::options().create(true).append(true).open(&path)?;
        let opened = file.metadata()?.ino();
        // The slot may have been removed between the opening and the locking.
        let is_current = |_: &Lock| path.metadata().is_ok_and(|now| now.ino() == opened);
        let lock = Lock::try_take(file)?.filter(is_current);
        lock.map(|lock| {
            Ok(Self {
                folder: folder.canonicalize()?,
                _lock: lock,
            })
        })
        .transpose()
    }

    /// Those below `parent` that nobody holds and that are `wanted`. The folders beside them, for
    /// `--manual` tasks, are never among them.
    pub fn free(parent: &Path, wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = Self> {
        let is_numbered = |folder: &PathBuf| {
            folder
                .file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.parse::<u32>().is_ok())
        };
        let folders = file::children(parent)
            .filter(is_numbered)
            .filter(move |folder| wanted(folder));
        folders.filter_map(|folder| Self::try_take(&folder).ok()?)
    }

    pub fn is_idle(folder: &Path, time: Duration) -> bool {
        file::age(&folder.join("lock")).is_some_and(|age| age > time)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn tree(&self) -> PathBuf {
        let inside = self.folder.join("tree");
        fs::read_link(&inside).unwrap_or(inside)
    }

    /// Finds the next worktree its place. Some tools pass over all files below a folder such as
    /// `.cache`, so the place is beside that folder where it can be, and a link here leads to it.
    pub fn choose_tree(&self) -> PathBuf {
        let is_plain = |folder: &&Path| {
            !folder
                .iter()
                .any(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        // Build folders are moved between the worktree and the slot.
        let device = |folder: &Path| folder.metadata().ok().map(|data| data.dev());
        let plain = self.folder.ancestors().find(is_plain);
        if let Some(plain) =
            plain.filter(|plain| *plain != self.folder && device(plain) == device(&self.folder))
        {
            let key = Sha256::digest(self.folder.as_os_str().as_encoded_bytes());
            let (outside, link) = (
                plain.join(format!("git-agent-tmp-{key:.12x}")),
                self.folder.join("tree"),
            );
            // Left over, if the cache was deleted after a crash. Somebody else's stays, and is not used.
            let _ = fs::remove_dir_all(&outside);
            if std::os::unix::fs::symlink(outside.join("tree"), &link).is_ok()
                && fs::DirBuilder::new().mode(0o700).create(&outside).is_err()
            {
                let _ = fs::remove_file(link);
            }
        }
        self.tree()
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Where the worktree's folder at `path` waits for the next worktree.
    pub fn shelf(&self, path: &str) -> PathBuf {
        self.folder
            .join(format!("kept-{:.12x}", Sha256::digest(path)))
    }

    /// Where the worktree's private file at `path` waits while a command runs that may not see it.
    pub fn aside(&self, path: &str) -> io::Result<PathBuf> {
        let folder = self.folder.join("aside");
        fs::create_dir_all(&folder).map(|()| folder.join(format!("{:.12x}", Sha256::digest(path))))
    }

    pub fn clear_aside(&self) {
        file::remove_folder(&self.folder.join("aside"));
    }

    /// A new folder for the checks' temporary files. It is in the system's place for those, since
    /// a socket's path must be short; a link to it lets [`Self::empty`] find it after a crash.
    pub fn temporary(&self) -> io::Result<PathBuf> {
        let folder = tempfile::TempDir::with_prefix("git-agent-")?;
        let path = folder.path().canonicalize()?;
        std::os::unix::fs::symlink(&path, self.folder.join("temporary"))?;
        let _ = folder.keep();
        Ok(path)
    }

    /// Removes the worktree's files and the temporary ones. The caches stay.
    pub fn empty(&self) {
        let link = self.folder.join("temporary");
        fs::read_link(&link)
            .iter()
            .for_each(|folder| file::remove_folder(folder));
        let _ = fs::remove_file(link);
        self.clear_aside();
        let inside = self.folder.join("tree");
        fs::read_link(&inside)
            .iter()
            .flat_map(|tree| tree.parent())
            .for_each(file::remove_folder);
        file::remove_folder(&inside);
    }

    /// The lock goes last, so that nobody takes the slot meanwhile.
    pub fn remove(self) {
        self.empty();
        file::children(&self.folder)
            .filter(|path| path.is_dir())
            .for_each(|path| file::remove_folder(&path));
        let _ = fs::remove_file(self.folder.join("lock"));
        let _ = fs::remove_dir(&self.folder);
    }
}
