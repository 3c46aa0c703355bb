//! Clears away what commands have left in a worktree, because checks must pass on what is committed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Worktree;
use super::build_output::BuildOutput;
use super::capture::UntrackedSnapshot;
use super::command::spelling;
use crate::error::Result;
use crate::file;

/// Who has run since the snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LeftBy {
    /// What checks install for themselves stays, since they would install it in any clone.
    Checks,
    /// Only caches and builds stay. Any other folder could hold files that a writer made by hand.
    Writer,
}

impl Worktree {
    /// Deletes the files and folders that have appeared beside the index since `known`, and returns
    /// their paths.
    pub fn sweep(&self, known: &UntrackedSnapshot, left_by: LeftBy) -> Result<Vec<String>> {
        let mut sweep = Sweep {
            root: self.path(),
            known,
            left_by,
            output: self.build_output(),
            removed: Vec::new(),
        };
        for entry in self.beside_the_index()? {
            sweep.visit(entry.strip_suffix(b"/").unwrap_or(&entry));
        }
        Ok(sweep.removed)
    }

    /// All that the index lacks, ignored or not. A folder that has no tracked file is one entry,
    /// which ends in `/`, even if it is empty.
    pub(super) fn beside_the_index(&self) -> Result<Vec<Vec<u8>>> {
        self.git()
            .args(["ls-files", "--others", "--directory", "-z"])
            .entries()
    }
}

/// One sweep, as it goes through the entries.
struct Sweep<'a> {
    root: &'a Path,
    known: &'a UntrackedSnapshot,
    left_by: LeftBy,
    output: BuildOutput<'a>,
    removed: Vec<String>,
}

impl Sweep<'_> {
    fn visit(&mut self, path: &[u8]) {
        if self.known.has(path) {
            return;
        }
        let name = spelling(path);
        let place = self.root.join(OsStr::from_bytes(path));
        if !place.symlink_metadata().is_ok_and(|data| data.is_dir()) {
            file::remove(&place);
            self.removed.push(name);
            return;
        }
        if self.spares(&name) {
            return;
        }
        // A project that only another tree has keeps its build, which is costly to make again.
        if self.known.needs_folder(path) || self.output.holds_build(&name) {
            for child in file::children(&place) {
                let child = child.file_name().unwrap_or_default();
                self.visit(&[path, b"/", child.as_bytes()].concat());
            }
        } else {
            file::remove(&place);
            self.removed.push(name + "/");
        }
    }

    /// Whether a folder is one of a tool's that may stay.
    fn spares(&self, folder: &str) -> bool {
        let is_trusted =
            self.left_by == LeftBy::Checks || self.known.needs_folder(folder.as_bytes());
        self.output.is_cache(folder)
            || self.output.is_build(folder)
            || is_trusted && self.output.looks_like_output(folder)
    }
}
