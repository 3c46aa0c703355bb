//! Keeps conversations on the disk, so that the next process reads only what is new to them.
//!
//! It is never needed for a right result, so whatever fails here is passed over.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use engine::{SavedSequence, Sequence};

use super::prefix_cache::common_prefix;
use crate::file;

/// Fewer tokens than this are read about as quickly as a file of them is written or loaded.
const LEAST_GAIN: usize = 64;

/// One model's view of the folder that all models share.
pub struct DiskCache {
    folder: PathBuf,
    /// What the names of this model's files start with.
    key: String,
    /// The most bytes in the whole folder.
    limit: u64,
}

/// The file that holds the longest start of some tokens.
pub struct SavedStart {
    file: SavedSequence,
    /// How many tokens it has in common with them.
    pub common: usize,
    /// How many of those it can go on from.
    pub reach: usize,
}

impl SavedStart {
    /// Loads the start, unless it adds too little to `known` tokens that are in memory.
    pub fn load_beyond(&self, known: usize) -> Option<Sequence> {
        if self.reach < known + LEAST_GAIN {
            return None;
        }
        let path = self.file.path();
        let Ok(sequence) = self.file.load(self.common) else {
            file::remove(path);
            return None;
        };
        // The files that go first are those that were used longest ago.
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(sequence)
    }
}

impl DiskCache {
    pub fn new(folder: PathBuf, key: String, limit: u64) -> Self {
        Self { folder, key, limit }
    }

    /// This model's files.
    fn saved(&self) -> impl Iterator<Item = SavedSequence> {
        let is_own = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default();
            name.to_string_lossy().starts_with(&self.key) && !file::is_special(path)
        };
        file::children(&self.folder)
            .filter(is_own)
            .filter_map(|path| SavedSequence::open(&path).ok())
    }

    pub fn start_of(&self, tokens: &[u32]) -> Option<SavedStart> {
        let starts = self.saved().map(|file| {
            let common = common_prefix(file.tokens(), tokens);
            let reach = file.reach(common);
            SavedStart {
                file,
                common,
                reach,
            }
        });
        starts.max_by_key(|start| (start.reach, start.common))
    }

    /// Saves `sequence` in place of the files that it goes on from, unless one has most of it.
    pub fn save(&self, sequence: &Sequence) {
        let tokens = sequence.tokens();
        let known = self.start_of(tokens).map_or(0, |start| start.reach);
        if tokens.len() < known + LEAST_GAIN {
            return;
        }
        let mut replaced = Vec::new();
        for old in self.saved() {
            if old.tokens().len() < common_prefix(old.tokens(), tokens) + LEAST_GAIN {
                replaced.push(old);
            }
        }
        let name = format!("{}-{}", self.key, file::name_for(tokens));
        let path = self.folder.join(name);
        match self.write(sequence, &path) {
            Ok(()) => {
                for old in replaced.iter().filter(|old| old.path() != path) {
                    file::remove(old.path());
                }
            }
            Err(cause) => tracing::debug!("a conversation was not saved: {cause}"),
        }
        self.trim();
    }

    fn write(&self, sequence: &Sequence, path: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // Only the user can read such a file.
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        sequence.save(&mut draft)?;
        if draft.as_file().metadata()?.len() > self.limit {
            return Err(io::Error::other("it is larger than the whole cache"));
        }
        draft.persist(path)?;
        Ok(())
    }

    /// Removes the files that were used longest ago, of any model, until the rest fit the limit.
    pub fn trim(&self) {
        let mut files = Vec::new();
        for path in file::children(&self.folder) {
            if let Ok(data) = path.metadata() {
                files.push((file::age(&path), data.len(), path));
            }
        }
        files.sort();
        let mut total = 0;
        for (_, size, path) in files {
            total += size;
            if total > self.limit {
                file::remove(&path);
            }
        }
    }
}
