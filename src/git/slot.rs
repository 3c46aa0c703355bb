//! A numbered place for one worktree at a time, with the caches that outlast it.
//!
//! Build tools know their results by path, so a worktree that returns to the same path, and gets its
//! build folders back, starts warm. Tasks that run side by side take different slots.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::lock::Lock;

pub struct Slot {
    folder: PathBuf,
    _lock: Lock,
}

impl Slot {
    /// The first free one below `parent`.
    pub fn take(parent: &Path) -> io::Result<Self> {
        for number in 0u32.. {
            let folder = parent.join(number.to_string());
            fs::create_dir_all(folder.join("cache"))?;
            if let Some(lock) = Lock::try_take(File::create(folder.join("lock"))?)? {
                return Ok(Self { folder: folder.canonicalize()?, _lock: lock });
            }
        }
        Err(io::Error::other("every slot is taken"))
    }

    pub fn tree(&self) -> PathBuf {
        self.folder.join("tree")
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Where the worktree's folder at `path` waits for the next worktree.
    pub fn shelf(&self, path: &str) -> PathBuf {
        self.folder.join(format!("kept-{:.12x}", Sha256::digest(path)))
    }
}
