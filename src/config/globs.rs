//! Patterns for paths and for branches, as a policy writes them.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;

/// Patterns from the repository's root, where `*` stays within a folder and `**` crosses them.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs {
    /// The patterns as they were typed, in the order of `set`.
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// The last pattern that matches `path`, or else the nearest folder above it.
    pub fn matching(&self, path: &str) -> Option<&str> {
        // A path's last ancestor is empty, and `*` would match that for every file.
        let mut places = Path::new(path).ancestors().filter(|place| *place != "");
        let index = places.find_map(|place| self.set.matches(place).pop())?;
        Some(&self.patterns[index])
    }

    /// Whether a pattern matches `path` itself.
    pub fn matches_exactly(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    /// The patterns as they were typed.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for typed in &patterns {
            // People write `./src`, `/src` and `src/`, and git's paths have none of these.
            let pattern = typed.trim_start_matches("./").trim_matches('/');
            set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
        }
        Ok(Self {
            set: set.build()?,
            patterns,
        })
    }
}

/// Whether `name` is this branch, or a pattern such as `release/*` that matches it.
pub fn names_branch(name: &str, branch: &str) -> bool {
    name == branch
        || name.contains('*')
            && Glob::new(name).is_ok_and(|glob| glob.compile_matcher().is_match(branch))
}
