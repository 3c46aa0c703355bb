//! Which names a change brings into the source, and which it takes out.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::diff::words;
use crate::lang::{Parsed, outline};
use crate::verify::change::ClassifiedChange;

pub struct SourceNames {
    /// The functions, types and constants of the changed source, as it was.
    pub defined: BTreeSet<String>,
    /// What the source defined, and no longer does.
    pub vanished: BTreeSet<String>,
    /// What the source defines, and did not before.
    pub introduced: BTreeSet<String>,
}

/// The names in one version of some source.
#[derive(Default)]
struct Vocabulary {
    defined: BTreeSet<String>,
    /// Its parameters, fields and variants.
    members: BTreeSet<String>,
    words: BTreeSet<String>,
}

impl SourceNames {
    pub fn of(change: &ClassifiedChange) -> Self {
        let programs: Vec<_> = change.programs().collect();
        let old = programs
            .par_iter()
            .map(|file| Vocabulary::of(file.path(), &file.old_code()))
            .reduce(Vocabulary::default, Vocabulary::joined);
        let new = programs
            .par_iter()
            .map(|file| Vocabulary::of(file.path(), &file.new_code()))
            .reduce(Vocabulary::default, Vocabulary::joined);
        Self {
            vanished: old.beyond(&new),
            introduced: new.beyond(&old),
            defined: old.defined,
        }
    }
}

impl Vocabulary {
    fn of(path: &str, code: &str) -> Self {
        let lines: Vec<_> = code.lines().collect();
        let definitions = outline::of_file(path, &lines).into_iter();
        let constants = lines.iter().filter_map(|line| outline::constant(line));
        Self {
            defined: definitions
                .map(|definition| definition.name)
                .chain(constants.map(String::from))
                .collect(),
            members: Parsed::new(path, code)
                .map(|parsed| parsed.members())
                .unwrap_or_default(),
            words: words(code).map(String::from).collect(),
        }
    }

    fn joined(mut self, other: Self) -> Self {
        self.defined.extend(other.defined);
        self.members.extend(other.members);
        self.words.extend(other.words);
        self
    }

    /// The names that this version has, and `other` lacks.
    fn beyond(&self, other: &Self) -> BTreeSet<String> {
        // A test holds a very short name by chance.
        self.defined
            .difference(&other.defined)
            .chain(self.members.difference(&other.words))
            .filter(|name| name.len() > 2)
            .cloned()
            .collect()
    }
}
