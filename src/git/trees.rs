//! Reads a tree's entries in place. libgit2 parses a large tree afresh at every use, and that of the
//! task records can have tens of thousands of entries.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use git2::ObjectType;

use super::objects::mode;
use super::{Entry, Oid, Repo};
use crate::error::{Context, Error, Result};

/// libgit2 caches trees up to this size itself.
const SMALL_BYTES: usize = 4096;

const MAX_CACHED_TREES: usize = 16;

/// The large trees that were read last.
pub(super) type LargeTrees = RefCell<HashMap<Oid, Listing>>;

/// A tree as git stores it.
#[derive(Clone, Default)]
pub(super) struct Listing {
    bytes: Rc<[u8]>,
    /// The length of an id, which differs between SHA-1 and SHA-256.
    id_bytes: usize,
}

/// One entry of a tree, which is stored as `mode name\0id`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TreeRow<'a> {
    bytes: &'a [u8],
    /// The index of the NUL.
    name_end: usize,
}

impl Listing {
    pub fn rows(&self) -> impl Iterator<Item = TreeRow<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let name_end = memchr::memchr(0, rest)?;
            let (bytes, after) = rest.split_at_checked(name_end + 1 + self.id_bytes)?;
            rest = after;
            Some(TreeRow { bytes, name_end })
        })
    }

    pub fn get(&self, name: &[u8]) -> Option<Entry> {
        // The first test is the cheaper one, and rules out nearly every row.
        self.rows()
            .find(|row| row.mode_and_name().ends_with(name) && row.name() == name)
            .map(TreeRow::entry)
    }

    /// Whether the bytes are well-formed rows, with nothing left over.
    fn is_sound(&self) -> bool {
        let sound_rows = self.rows().take_while(|row| row.is_sound());
        sound_rows.map(|row| row.bytes.len()).sum::<usize>() == self.bytes.len()
    }
}

impl<'a> TreeRow<'a> {
    pub fn mode_and_name(self) -> &'a [u8] {
        &self.bytes[..self.name_end]
    }

    pub fn name(self) -> &'a [u8] {
        let mut parts = self.mode_and_name().splitn(2, |byte| *byte == b' ');
        parts.nth(1).unwrap_or_default()
    }

    /// The name as a string. Bytes that are not UTF-8 are escaped, so that two names stay two.
    pub fn spelling(self) -> String {
        self.name()
            .utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()
    }

    /// The entry, with the mode that git would check it out with.
    pub fn entry(self) -> Entry {
        let digits = self.bytes.iter().take_while(|byte| **byte != b' ');
        let stored = digits.fold(0, |number, digit| number << 3 | u32::from(digit - b'0'));
        // Old trees have modes such as 100664, of which git heeds only the owner's execute bit.
        let mode = match stored & mode::KIND_BITS {
            mode::REGULAR if stored & 0o100 != 0 => mode::EXECUTABLE,
            mode::REGULAR => mode::FILE,
            kind @ (mode::FOLDER | mode::SYMLINK) => kind,
            _ => mode::SUBMODULE,
        };
        let id = Oid::from_bytes(&self.bytes[self.name_end + 1..]).unwrap_or(Oid::ZERO_SHA1);
        Entry { mode, id }
    }

    /// The bytes by which git sorts the row. A folder sorts as if its name ended in a slash.
    pub fn sort_key(self) -> impl Iterator<Item = u8> {
        let slash = self.entry().is_folder().then_some(b'/');
        self.name().iter().copied().chain(slash)
    }

    /// Whether the row starts with an octal mode, a space and a name.
    fn is_sound(self) -> bool {
        let text = self.mode_and_name();
        let digits = text
            .iter()
            .take_while(|byte| (b'0'..=b'7').contains(byte))
            .count();
        (1..=7).contains(&digits) && text.len() > digits + 1 && text[digits] == b' '
    }
}

impl Repo {
    /// Reads the tree with this id, or the tree of the commit with this id.
    pub(super) fn listing(&self, id: Oid) -> Result<Listing> {
        if let Some(known) = self.large_trees.borrow().get(&id) {
            return Ok(known.clone());
        }
        let objects = self.store.odb().context("open the objects")?;
        let object = match objects.read(id) {
            Ok(object) => object,
            Err(_) => {
                self.fetch_missing(&format!("{id}^{{tree}}"))?;
                objects.read(id).context(format!("read the tree of {id}"))?
            }
        };
        if object.kind() != ObjectType::Tree {
            let commit = self
                .store
                .find_object(id, None)
                .and_then(|object| object.peel_to_commit())
                .context(format!("read the tree of {id}"))?;
            return self.listing(commit.tree_id());
        }
        let listing = Listing {
            bytes: object.data().into(),
            id_bytes: id.as_bytes().len(),
        };
        // Otherwise the rows after a damaged one would pass for deleted files.
        if !listing.is_sound() {
            return Err(Error::failure(format!("the tree {id} is damaged"))
                .hint("check the repository with `git fsck`"));
        }
        if listing.bytes.len() > SMALL_BYTES {
            let mut cached = self.large_trees.borrow_mut();
            if cached.len() >= MAX_CACHED_TREES {
                cached.clear();
            }
            cached.insert(id, listing.clone());
        }
        Ok(listing)
    }
}
