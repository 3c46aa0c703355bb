//! The words that each file holds and the names that it defines, cached by blob.
//!
//! Every file's words are indexed, which is quick. Parsing is ten times slower, so a file is parsed
//! only once a request shares a word with it. The cache can be deleted at any time.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::lang::outline;
use crate::{interrupt, text};

/// The size in bytes above which a file is taken for data, or for generated code.
pub const LARGEST_FILE: usize = 1 << 20;

/// The first bytes of the cache. They change with anything that an entry depends on.
const VERSION: &[u8] = b"git-agent index 3\n";

/// The length that the cache records for a list that has not been made yet.
const NO_LIST: u32 = u32::MAX;

/// The length below which a word is too common to look for.
const SHORTEST_WORD: usize = 3;

/// What is known about one blob, as sorted hashes.
#[derive(Default)]
struct BlobNames {
    /// The hash of each identifier and of each of its parts, in lower case.
    words: Vec<u32>,
    /// The hash of each name that it defines, once it has been parsed.
    defined: Option<Vec<u32>>,
}

/// Says which of a tree's files hold a word, and which define it.
pub struct Index<'a> {
    repo: &'a Repo,
    /// Each file's path and blob. The methods name a file by its position here.
    pub files: Vec<(String, Oid)>,
    entries: HashMap<Oid, BlobNames>,
    /// Whether there are entries that the cache lacks.
    has_changed: bool,
}

impl<'a> Index<'a> {
    /// Loads the cache, and reads the words of those files that are not in it.
    pub fn new(repo: &'a Repo, files: Vec<(String, Oid)>) -> Result<Self> {
        // A cache that is missing, damaged or of another version is simply built again.
        let mut entries = std::fs::read(cache_path(repo))
            .ok()
            .and_then(|bytes| read_cache(&bytes))
            .unwrap_or_default();
        let mut unknown: Vec<_> = files.iter().map(|(_, id)| *id).collect();
        unknown.retain(|id| !entries.contains_key(id));
        unknown.dedup();
        let read = repo.map(&unknown, |repo, &id| {
            interrupt::check()?;
            // A blob that a partial clone lacks gets no entry, so that it is tried again.
            Ok(repo
                .small_blob(id, LARGEST_FILE)
                .map(|bytes| (id, words_of(&bytes))))
        })?;
        let mut has_changed = false;
        for (id, words) in read.into_iter().flatten() {
            entries.insert(
                id,
                BlobNames {
                    words,
                    defined: None,
                },
            );
            has_changed = true;
        }
        Ok(Self {
            repo,
            files,
            entries,
            has_changed,
        })
    }

    fn entry(&self, file: usize) -> Option<&BlobNames> {
        let (_, id) = &self.files[file];
        self.entries.get(id)
    }

    /// The files that hold `word`, in any case.
    pub fn holding(&self, word: &str) -> Vec<usize> {
        let wanted = hash_ignoring_case(word.as_bytes());
        (0..self.files.len())
            .filter(|&file| {
                self.entry(file)
                    .is_some_and(|entry| entry.words.binary_search(&wanted).is_ok())
            })
            .collect()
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
            let bytes = repo.small_blob(*id, LARGEST_FILE).unwrap_or_default();
            Ok((*id, names_defined_in(path, &text::decode(&bytes))))
        })?;
        for (id, defined) in parsed {
            self.entries.entry(id).or_default().defined = Some(defined);
            self.has_changed = true;
        }
        Ok(())
    }

    /// Whether a file defines `name`. A file that has not been parsed defines nothing.
    pub fn defines(&self, file: usize, name: &str) -> bool {
        let defined = self.entry(file).and_then(|entry| entry.defined.as_ref());
        defined.is_some_and(|defined| defined.binary_search(&hash(name.bytes())).is_ok())
    }

    /// Writes the cache, with the entries of these files only.
    pub fn save(mut self) {
        if !self.has_changed {
            return;
        }
        let mut bytes = VERSION.to_vec();
        for (_, id) in &self.files {
            // Removing the entry writes it only once, however many files have that content.
            if let Some(entry) = self.entries.remove(id) {
                bytes.push(id.as_bytes().len() as u8);
                bytes.extend(id.as_bytes());
                write_list(&mut bytes, Some(&entry.words));
                write_list(&mut bytes, entry.defined.as_deref());
            }
        }
        // A cache that cannot be written costs just time.
        let _ = crate::file::replace(&cache_path(self.repo), &bytes);
    }
}

/// FNV-1a, which unlike the standard library's hash is the same in every release.
fn hash(bytes: impl IntoIterator<Item = u8>) -> u32 {
    bytes.into_iter().fold(0x811C_9DC5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn hash_ignoring_case(word: &[u8]) -> u32 {
    hash(word.iter().map(u8::to_ascii_lowercase))
}

fn sorted(mut hashes: Vec<u32>) -> Vec<u32> {
    hashes.sort_unstable();
    hashes.dedup();
    hashes.shrink_to_fit();
    hashes
}

/// The hashes of a file's identifiers and their parts. A binary file has none.
fn words_of(content: &[u8]) -> Vec<u32> {
    if content.contains(&0) {
        return Vec::new();
    }
    let mut hashes = Vec::new();
    for word in content.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_') {
        if word.len() < SHORTEST_WORD {
            continue;
        }
        hashes.push(hash_ignoring_case(word));
        for part in word.chunk_by(|&byte, &next| are_in_one_part(byte, next)) {
            // A part as long as the word is the word itself, which has just been added.
            if (SHORTEST_WORD..word.len()).contains(&part.len()) {
                hashes.push(hash_ignoring_case(part));
            }
        }
    }
    sorted(hashes)
}

/// Whether two neighbouring bytes belong to the same part of a `snake_case` or `camelCase` name.
fn are_in_one_part(byte: u8, next: u8) -> bool {
    byte != b'_' && next != b'_' && !(byte.is_ascii_lowercase() && next.is_ascii_uppercase())
}

/// The hashes of the names of a file's definitions and constants.
fn names_defined_in(path: &str, text: &str) -> Vec<u32> {
    let lines: Vec<_> = text.lines().collect();
    let definitions = outline::of_file(path, &lines);
    let constants = lines.iter().filter_map(|line| outline::constant(line));
    let names = definitions
        .iter()
        .map(|definition| definition.name.as_str());
    sorted(
        names
            .chain(constants)
            .map(|name| hash(name.bytes()))
            .collect(),
    )
}

fn cache_path(repo: &Repo) -> PathBuf {
    repo.local_folder().join("index")
}

/// Appends a list's length, and then its items.
fn write_list(bytes: &mut Vec<u8>, list: Option<&[u32]>) {
    let length = list.map_or(NO_LIST, |list| list.len() as u32);
    bytes.extend(length.to_le_bytes());
    for item in list.unwrap_or_default() {
        bytes.extend(item.to_le_bytes());
    }
}

/// The entries that [`Index::save`] wrote. `None` for a cache that is damaged, or of another
/// version.
fn read_cache(bytes: &[u8]) -> Option<HashMap<Oid, BlobNames>> {
    let mut rest = bytes.strip_prefix(VERSION)?;
    let mut entries = HashMap::new();
    while let Some(&id_length) = rest.split_off_first() {
        let id = Oid::from_bytes(rest.split_off(..usize::from(id_length))?).ok()?;
        let word_count = take_number(&mut rest)?;
        let words = take_numbers(&mut rest, word_count)?;
        let defined = match take_number(&mut rest)? {
            NO_LIST => None,
            count => Some(take_numbers(&mut rest, count)?),
        };
        entries.insert(id, BlobNames { words, defined });
    }
    Some(entries)
}

fn take_number(rest: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?))
}

fn take_numbers(rest: &mut &[u8], count: u32) -> Option<Vec<u32>> {
    let bytes = rest.split_off(..(count as usize).checked_mul(4)?)?;
    let (numbers, _) = bytes.as_chunks();
    Some(numbers.iter().copied().map(u32::from_le_bytes).collect())
}
