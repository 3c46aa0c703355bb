//! Lends the checks an ignored folder that they cannot do without, such as the user's build.

use super::{Trial, Verifier};
use crate::checks::{Run, dependencies};
use crate::error::Result;
use crate::record::{Check, Outcome};
use crate::{file, text};

const MOST_BYTES: u64 = 500 << 20;

impl Verifier<'_> {
    /// Runs a check that has `failed` on the base again, with the ignored folders that its output
    /// names. They stay if it then does better.
    pub(super) fn with_ignored_folders(&mut self, check: &Check, failed: Run) -> Result<Run> {
        if failed.outcome != Outcome::Failed
            || !check.name.runs_tests()
            || !self.tried.insert(check.command.clone())
        {
            return Ok(failed);
        }
        let mut named = self.worktree.absent_folders();
        named.retain(|path| {
            let name = path.rsplit('/').next().unwrap_or(path);
            failed.output.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(|word| word == name)
                && !file::is_larger(&self.repo.root().join(path), MOST_BYTES)
        });
        if named.is_empty() {
            return Ok(failed);
        }
        let (kept, known) = (self.borrowed.len(), std::mem::take(&mut self.runs));
        self.borrowed.extend_from_slice(&named);
        let run = self.run(
            self.base,
            check,
            Trial::default(),
            &format!("Trying with your {}", text::some_of(&named)),
        )?;
        let passed = |run: &Run| run.tests.map_or(0, |tests| tests.passed);
        if run.outcome == Outcome::Passed || passed(&run) > passed(&failed) {
            return Ok(run);
        }
        self.runs = known;
        let places = self.borrowed.drain(kept..).flat_map(|path| self.worktree.resolve(&path));
        places.for_each(|place| file::remove_folder(&place));
        Ok(failed)
    }

    /// They are swept away with other build output, so that nothing written to them lasts.
    pub(super) fn copy_borrowed(&self) -> Result<()> {
        for path in &self.borrowed {
            if let Some(place) = self.worktree.resolve(path).ok().filter(|place| !place.exists()) {
                dependencies::copy(&self.repo.root().join(path), &place)?;
            }
        }
        Ok(())
    }
}
