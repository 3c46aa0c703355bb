//! Tells that a checkout is untouched, more quickly than `git status` can: it reads neither the
//! index nor a file.

use std::collections::HashSet;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Repo;
use crate::error::Result;

/// A digest of the names, sizes and times of a checkout's files.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    digest: u64,
    /// The paths that were passed over. One that is ignored later only costs a fresh stamp.
    ignored: Vec<String>,
}

impl Repo {
    /// Stamps the checkout as it is now.
    pub fn stamp(&self) -> Result<Stamp> {
        // Only `matching` leaves out a folder that merely has nothing else in it yet.
        let entries = self
            .git()
            .args(["--no-optional-locks", "status", "--porcelain", "-z"])
            .args(["--no-renames", "--ignored=matching", "-unormal"])
            .text_entries()?;
        let ignored: Vec<String> = entries
            .iter()
            .filter_map(|entry| entry.strip_prefix("!! "))
            .map(String::from)
            .collect();
        Ok(Stamp {
            digest: self.digest(&ignored),
            ignored,
        })
    }

    /// Whether the checkout has not changed since `stamp` was taken.
    pub fn is_as_stamped(&self, stamp: &Stamp) -> bool {
        self.digest(&stamp.ignored) == stamp.digest
    }

    fn digest(&self, ignored: &[String]) -> u64 {
        let ignored: HashSet<PathBuf> = ignored.iter().map(|path| self.root.join(path)).collect();
        let parents = ignored.iter().filter_map(|path| path.parent()).collect();
        let mut digest = folder_digest(&self.root, &ignored, &parents);
        // These two decide which of the files count.
        for path in [self.git_dir.join("index"), self.exclude_file()] {
            if let Ok(data) = path.metadata() {
                digest = digest.wrapping_add(file_digest(&path, &data));
            }
        }
        digest
    }
}

/// Digests are summed, so that neither the order of a listing nor that of the threads matters.
/// `parents` are the folders that have something `ignored` in them.
fn folder_digest(folder: &Path, ignored: &HashSet<PathBuf>, parents: &HashSet<&Path>) -> u64 {
    // Most folders have nothing ignored, and there no path needs to be built and looked up.
    let holds_ignored = parents.contains(folder);
    let mut files = 0u64;
    let mut subfolders = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name == ".git" || holds_ignored && ignored.contains(&entry.path()) {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            subfolders.push(entry.path());
        } else if let Ok(data) = entry.metadata() {
            files = files.wrapping_add(file_digest(name, &data));
        }
    }
    let below = subfolders
        .par_iter()
        .map(|subfolder| folder_digest(subfolder, ignored, parents))
        .reduce(|| 0, u64::wrapping_add);
    // Git does not see a folder without files.
    if files == 0 {
        return below;
    }
    below.wrapping_add(hash((folder.as_os_str(), files)))
}

fn file_digest(name: impl Hash, data: &Metadata) -> u64 {
    // No program can set the time of the last change of status, as it can that of the last write.
    let changed = (data.ctime(), data.ctime_nsec());
    hash((name, data.ino(), data.len(), changed))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
