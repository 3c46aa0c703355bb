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
const ID_BYTES: usize = 20;

pub(super) type LargeTrees = RefCell<HashMap<Oid, Listing>>;

/// A tree as git stores it.
#[derive(Clone, Default)]
pub(super) struct Listing(Rc<[u8]>);

/// `mode name\0id`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Row<'a>(&'a [u8]);

impl Listing {
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let row;
            (row, rest) = rest.split_at_checked(memchr::memchr(0, rest)? + 1 + ID_BYTES)?;
            Some(Row(row))
        })
    }

    pub fn get(&self, name: &[u8]) -> Option<Entry> {
        self.rows().find(|row| row.head().ends_with(name) && row.name() == name).map(Row::entry)
    }

    fn is_sound(&self) -> bool {
        let is_row = |row: &Row| {
            let digits = row.head().iter().take_while(|digit| (b'0'..=b'7').contains(digit)).count();
            (1..=7).contains(&digits) && row.head().len() > digits + 1 && row.head()[digits] == b' '
        };
        self.rows().take_while(is_row).map(|row| row.0.len()).sum::<usize>() == self.0.len()
    }
}

impl<'a> Row<'a> {
    /// All but the id.
    pub fn head(self) -> &'a [u8] {
        &self.0[..self.0.len() - ID_BYTES - 1]
    }

    pub fn name(self) -> &'a [u8] {
        self.head().splitn(2, |byte| *byte == b' ').nth(1).unwrap_or_default()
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
        let digits = self.0.iter().take_while(|byte| **byte != b' ');
        let stored = digits.fold(0, |mode, digit| mode << 3 | u32::from(digit - b'0'));
        let mode = match stored & 0o170_000 {
            0o100_000 if stored & 0o100 != 0 => 0o100_755,
            0o100_000 => 0o100_644,
            kind @ (0o040_000 | 0o120_000) => kind,
            _ => 0o160_000,
        };
        Entry { mode, id: Oid::from_bytes(&self.0[self.0.len() - ID_BYTES..]).unwrap_or(Oid::ZERO_SHA1) }
    }

    /// Git sorts a folder as if its name ended in a slash.
    pub fn order(self) -> impl Iterator<Item = u8> {
        self.name().iter().copied().chain(self.entry().is_folder().then_some(b'/'))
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
            let commit = self.store.find_object(id, None).and_then(|object| object.peel_to_commit());
            return self.listing(commit.context(format!("read the tree of {id}"))?.tree_id());
        }
        let listing = Listing(object.data().into());
        if !listing.is_sound() {
            return Err(Error::failure(format!("the tree {id} is damaged"))
                .hint("check the repository with `git fsck`"));
        }
        if listing.0.len() > SMALL_BYTES {
            let mut large = self.large_trees.borrow_mut();
            if large.len() >= MOST_KEPT {
                large.clear();
            }
            large.insert(id, listing.clone());
        }
        Ok(listing)
    }
}
