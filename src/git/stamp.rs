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

#[derive(Serialize, Deserialize)]
pub struct Stamp {
    digest: u64,
    /// The paths that were passed over. One that is ignored later only costs a fresh stamp.
    ignored: Vec<String>,
}

impl Repo {
    pub fn stamp(&self) -> Result<Stamp> {
        // Only `matching` leaves out a folder that merely has nothing else in it yet.
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignored=matching",
            "-unormal",
        ];
        let entries = self
            .git()
            .arg("--no-optional-locks")
            .args(status)
            .text_entries()?;
        let ignored = entries
            .iter()
            .filter_map(|entry| entry.strip_prefix("!! "))
            .map(String::from);
        let ignored: Vec<_> = ignored.collect();
        Ok(Stamp {
            digest: self.digest(&ignored),
            ignored,
        })
    }

    pub fn is_as_stamped(&self, stamp: &Stamp) -> bool {
        self.digest(&stamp.ignored) == stamp.digest
    }

    fn digest(&self, ignored: &[String]) -> u64 {
        let ignored: HashSet<_> = ignored.iter().map(|path| self.root.join(path)).collect();
        let holders = ignored.iter().filter_map(|path| path.parent()).collect();
        let others = [self.own.join("index"), self.exclude_file()];
        let others = others
            .iter()
            .filter_map(|path| Some(of_file(path, &path.metadata().ok()?)));
        others.fold(of_folder(&self.root, &ignored, &holders), u64::wrapping_add)
    }
}

/// `holders` are the folders that have something `ignored` in them.
fn of_folder(folder: &Path, ignored: &HashSet<PathBuf>, holders: &HashSet<&Path>) -> u64 {
    let (mut sum, mut folders, holds_ignored) = (0u64, Vec::new(), holders.contains(folder));
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name == ".git" || holds_ignored && ignored.contains(&entry.path()) {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            folders.push(entry.path());
        } else if let Ok(data) = entry.metadata() {
            sum = sum.wrapping_add(of_file(name, &data));
        }
    }
    let inner = folders
        .par_iter()
        .map(|folder| of_folder(folder, ignored, holders));
    let own = if sum == 0 {
        0
    } else {
        hash((folder.as_os_str(), sum))
    };
    inner.reduce(|| 0, u64::wrapping_add).wrapping_add(own)
}

/// No program can set the time of the last change of status, as it can that of the last write.
fn of_file(name: impl Hash, data: &Metadata) -> u64 {
    hash((
        name,
        [
            data.ino(),
            data.len(),
            data.ctime() as u64,
            data.ctime_nsec() as u64,
        ],
    ))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
