//! Reads a tree's entries in place. libgit2 parses a large tree afresh at every use, and that of the
//! task records can have tens of thousands of entries.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use git2::ObjectType;

use super::{Entry, Oid, Repo};
use crate::error::{Context, Error, Result};

/// libgit2 keeps those up to this size itself.
const SMALL_BYTES: usize = 4096;
const MOST_KEPT: usize = 16;

pub(super) type LargeTrees = RefCell<HashMap<Oid, Listing>>;

/// A tree as git stores it.
#[derive(Clone, Default)]
pub(super) struct Listing {
    bytes: Rc<[u8]>,
    id_bytes: usize,
}

/// `mode name\0id`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Row<'a> {
    bytes: &'a [u8],
    /// Where the NUL is.
    end: usize,
}

impl Listing {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let bytes;
            let end = memchr::memchr(0, rest)?;
            (bytes, rest) = rest.split_at_checked(end + 1 + self.id_bytes)?;
            Some(Row { bytes, end })
        })
    }

    pub fn get(&self, name: &[u8]) -> Option<Entry> {
        self.rows()
            .find(|row| row.head().ends_with(name) && row.name() == name)
            .map(Row::entry)
    }

    fn is_sound(&self) -> bool {
        let is_row = |row: &Row| {
            let digits = row
                .head()
                .iter()
                .take_while(|digit| (b'0'..=b'7').contains(digit))
                .count();
            (1..=7).contains(&digits) && row.head().len() > digits + 1 && row.head()[digits] == b' '
        };
        self.rows()
            .take_while(is_row)
            .map(|row| row.bytes.len())
            .sum::<usize>()
            == self.bytes.len()
    }
}

impl<'a> Row<'a> {
    /// All but the id.
    pub fn head(self) -> &'a [u8] {
        &self.bytes[..self.end]
    }

    pub fn name(self) -> &'a [u8] {
        self.head()
            .splitn(2, |byte| *byte == b' ')
            .nth(1)
            .unwrap_or_default()
    }

    /// Bytes that are not UTF-8 are escaped, so that two names stay two.
    pub fn spelling(self) -> String {
        self.name()
            .utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()
    }

    /// With the mode that git would check it out with.
    pub fn entry(self) -> Entry {
        let digits = self.bytes.iter().take_while(|byte| **byte != b' ');
        let stored = digits.fold(0, |mode, digit| mode << 3 | u32::from(digit - b'0'));
        let mode = match stored & 0o170_000 {
            0o100_000 if stored & 0o100 != 0 => 0o100_755,
            0o100_000 => 0o100_644,
            kind @ (0o040_000 | 0o120_000) => kind,
            _ => 0o160_000,
        };
        Entry {
            mode,
            id: Oid::from_bytes(&self.bytes[self.end + 1..]).unwrap_or(Oid::ZERO_SHA1),
        }
    }

    /// Git sorts a folder as if its name ended in a slash.
    pub fn order(self) -> impl Iterator<Item = u8> {
        self.name()
            .iter()
            .copied()
            .chain(self.entry().is_folder().then_some(b'/'))
    }
}

impl Repo {
    /// `id` is a tree's or a commit's.
    pub(super) fn listing(&self, id: Oid) -> Result<Listing> {
        if let Some(known) = self.large_trees.borrow().get(&id) {
            return Ok(known.clone());
        }
        let objects = self.store.odb().context("open the objects")?;
        let object = objects.read(id).or_else(|_| {
            self.fetch_missing(&format!("{id}^{{tree}}"))
                .and(objects.read(id).context(format!("read the tree of {id}")))
        })?;
        if object.kind() != ObjectType::Tree {
            let commit = self
                .store
                .find_object(id, None)
                .and_then(|object| object.peel_to_commit());
            return self.listing(commit.context(format!("read the tree of {id}"))?.tree_id());
        }
        let listing = Listing {
            bytes: object.data().into(),
            id_bytes: id.as_bytes().len(),
        };
        if !listing.is_sound() {
            return Err(Error::failure(format!("the tree {id} is damaged"))
                .hint("check the repository with `git fsck`"));
        }
        if listing.bytes.len() > SMALL_BYTES {
            let mut large = self.large_trees.borrow_mut();
            if large.len() >= MOST_KEPT {
                large.clear();
            }
            large.insert(id, listing.clone());
        }
        Ok(listing)
    }
}
