//! The words that each file holds and the names that it defines, cached by blob.
//!
//! Every file's words are indexed, which is quick. Parsing is ten times slower, so a file is parsed
//! only once a request shares a word with it. The cache can be deleted at any time.

use std::collections::HashMap;
use std::path::PathBuf;

use super::outline;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::interrupt;

/// A larger file is data, or was generated.
pub const LARGEST_FILE: usize = 1 << 20;
/// Opens the cache, and changes with anything that an entry depends on.
const VERSION: &[u8] = b"git-agent index 2\n";

/// Sorted hashes.
#[derive(Default)]
struct Entry {
    /// Of each identifier and each of its parts, in lower case.
    words: Vec<u32>,
    defined: Option<Vec<u32>>,
}

pub struct Index<'a> {
    repo: &'a Repo,
    pub files: Vec<(String, Oid)>,
    entries: HashMap<Oid, Entry>,
    has_changed: bool,
}

/// FNV-1a, which is the same in every release.
fn hash(bytes: impl IntoIterator<Item = u8>) -> u32 {
    bytes.into_iter().fold(0x811C_9DC5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn folded(word: &[u8]) -> u32 {
    hash(word.iter().map(u8::to_ascii_lowercase))
}

fn sorted(mut hashes: Vec<u32>) -> Vec<u32> {
    hashes.sort_unstable();
    hashes.dedup();
    hashes.shrink_to_fit();
    hashes
}

fn words_of(text: &[u8]) -> Vec<u32> {
    let mut words = Vec::new();
    for word in text
        .split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')
        .filter(|word| word.len() >= 3)
    {
        words.push(folded(word));
        let parts = word.chunk_by(|&a, &b| {
            a != b'_' && b != b'_' && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
        });
        words.extend(
            parts
                .filter(|part| (3..word.len()).contains(&part.len()))
                .map(folded),
        );
    }
    sorted(words)
}

impl<'a> Index<'a> {
    pub fn new(repo: &'a Repo, files: Vec<(String, Oid)>) -> Result<Self> {
        let mut index = Self {
            repo,
            files,
            entries: HashMap::new(),
            has_changed: false,
        };
        index.entries = std::fs::read(index.cache())
            .ok()
            .and_then(|bytes| decode(&bytes))
            .unwrap_or_default();
        let mut new: Vec<_> = index
            .files
            .iter()
            .map(|(_, id)| *id)
            .filter(|id| !index.entries.contains_key(id))
            .collect();
        new.dedup();
        let entries = repo.map(&new, |repo, &id| {
            interrupt::check()?;
            let words = |bytes: Vec<u8>| {
                if bytes.contains(&0) {
                    Vec::new()
                } else {
                    words_of(&bytes)
                }
            };
            Ok(repo.small_blob(id, LARGEST_FILE).map(|bytes| {
                (
                    id,
                    Entry {
                        words: words(bytes),
                        defined: None,
                    },
                )
            }))
        })?;
        index.has_changed = entries.iter().any(Option::is_some);
        index.entries.extend(entries.into_iter().flatten());
        Ok(index)
    }

    fn cache(&self) -> PathBuf {
        self.repo.local_folder().join("index")
    }

    fn entry(&self, file: usize) -> Option<&Entry> {
        self.entries.get(&self.files[file].1)
    }

    /// The files that hold `word`, in any case.
    pub fn holding(&self, word: &str) -> Vec<usize> {
        let word = folded(word.as_bytes());
        let holds = |&file: &usize| {
            self.entry(file)
                .is_some_and(|entry| entry.words.binary_search(&word).is_ok())
        };
        (0..self.files.len()).filter(holds).collect()
    }

    /// Makes sure that [`Self::defines`] can answer for these files.
    pub fn parse(&mut self, mut files: Vec<usize>) -> Result<()> {
        files.retain(|&file| {
            self.entry(file)
                .is_some_and(|entry| entry.defined.is_none())
        });
        let all = &self.files;
        let parsed = self.repo.map(&files, |repo, &file| {
            interrupt::check()?;
            let (path, id) = &all[file];
            let text =
                String::from_utf8_lossy(&repo.small_blob(*id, LARGEST_FILE).unwrap_or_default())
                    .into_owned();
            let lines: Vec<_> = text.lines().collect();
            let defined = outline::of_file(path, &lines)
                .into_iter()
                .map(|d| hash(d.name.bytes()));
            let constants = lines
                .iter()
                .filter_map(|line| outline::constant(line))
                .map(|name| hash(name.bytes()));
            Ok((*id, sorted(defined.chain(constants).collect())))
        })?;
        for (id, defined) in parsed {
            self.entries.entry(id).or_default().defined = Some(defined);
            self.has_changed = true;
        }
        Ok(())
    }

    pub fn defines(&self, file: usize, name: &str) -> bool {
        let defined = self.entry(file).and_then(|entry| entry.defined.as_ref());
        defined.is_some_and(|defined| defined.binary_search(&hash(name.bytes())).is_ok())
    }

    /// Keeps the entries of these files only. A cache that cannot be written costs just time.
    pub fn save(mut self) {
        if !self.has_changed {
            return;
        }
        let mut bytes = VERSION.to_vec();
        for (id, Entry { words, defined }) in self
            .files
            .iter()
            .filter_map(|(_, id)| self.entries.remove_entry(id))
        {
            bytes.push(id.as_bytes().len() as u8);
            bytes.extend(id.as_bytes());
            for list in [Some(words), defined] {
                bytes.extend(
                    list.as_ref()
                        .map_or(u32::MAX, |list| list.len() as u32)
                        .to_le_bytes(),
                );
                bytes.extend(list.into_iter().flatten().flat_map(u32::to_le_bytes));
            }
        }
        let _ = crate::file::replace(&self.cache(), &bytes);
    }
}

/// `None` for a cache that is damaged, or of another version.
fn decode(bytes: &[u8]) -> Option<HashMap<Oid, Entry>> {
    fn list(rest: &mut &[u8]) -> Option<Option<Vec<u32>>> {
        match u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) {
            u32::MAX => Some(None),
            count => {
                let items = rest
                    .split_off(..(count as usize).checked_mul(4)?)?
                    .as_chunks()
                    .0;
                Some(Some(
                    items.iter().copied().map(u32::from_le_bytes).collect(),
                ))
            }
        }
    }
    let (mut rest, mut entries) = (bytes.strip_prefix(VERSION)?, HashMap::new());
    while !rest.is_empty() {
        let length = usize::from(*rest.split_off_first()?);
        let id = Oid::from_bytes(rest.split_off(..length)?).ok()?;
        entries.insert(
            id,
            Entry {
                words: list(&mut rest)??,
                defined: list(&mut rest)?,
            },
        );
    }
    Some(entries)
}
