//! What the runners share that take their selection as arguments, and print their results.

use std::collections::BTreeSet;
use std::path::Path;

use crate::runner::{Report, Status, TestId};

/// How long a list of names may be. Linux refuses an argument of more than 128 KiB.
pub const MAX_ARGUMENT_BYTES: usize = 100_000;

/// What one runner's output says of a run. The fields are those of [`Report`].
#[derive(Default)]
pub struct PrintedResults {
    pub tests: Vec<(TestId, Status)>,
    pub has_started: bool,
    pub is_cut_off: bool,
}

impl PrintedResults {
    pub fn groups(&self) -> BTreeSet<&str> {
        self.tests.iter().map(|(id, _)| id.group.as_str()).collect()
    }

    pub fn add_to(self, report: &mut Report) {
        report.tests.extend(self.tests);
        report.has_started |= self.has_started;
        report.is_cut_off |= self.is_cut_off;
    }
}

/// The path from `root` to a `folder` that a tool has named, or `None` if it lies outside.
pub fn folder_in(root: &Path, folder: &Path) -> Option<String> {
    let inside = match folder.strip_prefix(root) {
        Ok(inside) => inside,
        // Some tools resolve the links on the way to the worktree.
        Err(_) => folder.strip_prefix(root.canonicalize().ok()?).ok()?,
    };
    inside.to_str().map(str::to_owned)
}
