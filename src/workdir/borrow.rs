//! Lends the checks an ignored folder that they cannot do without, such as the user's build.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use super::{CheckRun, Exit, Job, Workdir, dependencies};
use crate::error::Result;
use crate::event::Events;
use crate::record::Outcome;
use crate::{file, lang, text};

/// A larger folder would take too long to copy for each run.
const MAX_BYTES: u64 = 500 << 20;

#[derive(Default)]
pub(super) struct BorrowedFolders {
    folders: Vec<BorrowedFolder>,
    /// The commands for which borrowing has been tried.
    tried: HashSet<String>,
}

struct BorrowedFolder {
    path: String,
    /// Whether its package's `build` script has made it anew, from the code that is checked.
    is_rebuilt: bool,
}

impl Workdir<'_> {
    /// How many folders are borrowed. When that changes, earlier results no longer hold.
    pub fn borrowed_count(&self) -> usize {
        self.borrowed.folders.len()
    }

    /// The borrowed folders that were not made from the code that is checked.
    pub fn stale_folders(&self) -> impl Iterator<Item = &str> {
        let stale = self
            .borrowed
            .folders
            .iter()
            .filter(|folder| !folder.is_rebuilt);
        stale.map(|folder| folder.path.as_str())
    }

    /// Whether the tests may be running the user's old build of this source file.
    pub fn has_stale_build(&self, source: &str) -> bool {
        let Some(language) = lang::family(source) else {
            return false;
        };
        self.stale_folders().any(|folder| {
            self.projects.owner(folder) == self.projects.owner(source)
                && holds_language(&self.repo.root().join(folder), language)
        })
    }

    /// Runs tests that `failed` on the base again, with the ignored folders that their output names.
    /// The folders stay if the tests then do better.
    pub(super) fn retry_with_ignored_folders(
        &mut self,
        job: &Job,
        failed: Rc<CheckRun>,
    ) -> Result<Rc<CheckRun>> {
        if failed.outcome != Outcome::Failed
            || !job.check.name.runs_tests()
            || !self.borrowed.tried.insert(job.check.command.clone())
        {
            return Ok(failed);
        }
        let mut wanted = self.worktree.absent_folders();
        wanted.retain(|path| {
            names_folder(&failed.private_output, path)
                && !file::is_larger(&self.repo.root().join(path), MAX_BYTES)
        });
        if wanted.is_empty() {
            return Ok(failed);
        }

        let borrowed_before = self.borrowed_count();
        // A run's key says nothing of borrowed folders, so the cache would answer the retry with
        // the failure. It is put back if the folders do not help.
        let runs_before = std::mem::take(&mut self.runs.by_key);
        for path in &wanted {
            self.borrowed.folders.push(BorrowedFolder {
                path: path.clone(),
                is_rebuilt: false,
            });
        }
        let retry = self.run(&Job {
            reason: format!("Trying with your {}", text::some_of(&wanted)),
            ..job.clone()
        })?;
        if retry.outcome == Outcome::Passed || tests_passed(&retry) > tests_passed(&failed) {
            return Ok(retry);
        }

        self.runs.by_key = runs_before;
        self.borrowed.folders.truncate(borrowed_before);
        for place in wanted.iter().flat_map(|path| self.worktree.resolve(path)) {
            file::remove_folder(&place);
        }
        Ok(failed)
    }

    /// Copies the borrowed folders in, and rebuilds them. They are swept away with other build output,
    /// so that nothing written to them lasts.
    pub(super) fn provide_borrowed(&mut self) -> Result<()> {
        let mut copied = Vec::new();
        for (index, folder) in self.borrowed.folders.iter().enumerate() {
            if let Ok(place) = self.worktree.resolve(&folder.path)
                && !place.exists()
            {
                dependencies::copy(&self.repo.root().join(&folder.path), &place)?;
                copied.push((index, place));
            }
        }
        // A package is built after those that it depends on.
        copied
            .sort_by_key(|(index, _)| self.projects.depth_of(&self.borrowed.folders[*index].path));
        for (index, place) in copied {
            self.rebuild(index, &place)?;
        }
        Ok(())
    }

    /// Takes the borrowed folders out of the worktree, until the next ordinary run.
    pub(super) fn remove_borrowed(&self) {
        for folder in &self.borrowed.folders {
            if let Ok(place) = self.worktree.resolve(&folder.path) {
                file::remove_folder(&place);
            }
        }
    }

    fn rebuild(&mut self, index: usize, place: &Path) -> Result<()> {
        let package = place.parent().unwrap_or(place);
        if !package.join("package.json").exists() {
            return Ok(());
        }
        let stamp = file::stamp(place);
        let shell = self.shell_at(self.projects.home_of(&self.borrowed.folders[index].path));
        let exit = shell
            .run("npm run build", package, "", &Events::silent())?
            .exit;

        let folder = &mut self.borrowed.folders[index];
        if exit == Exit::Status(0) {
            folder.is_rebuilt |= file::stamp(place) != stamp;
        } else if folder.is_rebuilt {
            // A change that breaks the build must not be tested on the build before it.
            file::remove_folder(place);
        }
        Ok(())
    }
}

/// Whether the last part of `path` stands in the output as a word.
fn names_folder(output: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    output
        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .any(|word| word == name)
}

fn tests_passed(run: &CheckRun) -> u64 {
    run.counts.map_or(0, |counts| counts.passed)
}

/// Whether there is a program in this language at or below `place`.
fn holds_language(place: &Path, language: &str) -> bool {
    lang::family(&place.to_string_lossy()) == Some(language)
        || !place.is_symlink()
            && file::children(place).any(|inner| holds_language(&inner, language))
}
