//! Lends the checks an ignored folder that they cannot do without, such as the user's build.

use std::path::Path;

use super::{Trial, Verifier};
use crate::checks::{Exit, Run, dependencies};
use crate::error::Result;
use crate::event::Events;
use crate::lang::family;
use crate::record::{Check, Outcome};
use crate::{file, text};

const MOST_BYTES: u64 = 500 << 20;

pub(super) struct Borrowed {
    pub path: String,
    /// Its package's `build` script has made it anew, from the code that is checked.
    pub is_rebuilt: bool,
}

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
            failed
                .output
                .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
                .any(|word| word == name)
                && !file::is_larger(&self.repo.root().join(path), MOST_BYTES)
        });
        if named.is_empty() {
            return Ok(failed);
        }
        let (kept, known) = (self.borrowed.len(), std::mem::take(&mut self.runs));
        self.borrowed.extend(named.iter().map(|path| Borrowed {
            path: path.clone(),
            is_rebuilt: false,
        }));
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
        let places = self
            .borrowed
            .drain(kept..)
            .flat_map(|folder| self.worktree.resolve(&folder.path));
        places.for_each(|place| file::remove_folder(&place));
        Ok(failed)
    }

    /// They are swept away with other build output, so that nothing written to them lasts.
    pub(super) fn provide_borrowed(&mut self) -> Result<()> {
        let mut new = Vec::new();
        for (at, Borrowed { path, .. }) in self.borrowed.iter().enumerate() {
            if let Some(place) = self
                .worktree
                .resolve(path)
                .ok()
                .filter(|place| !place.exists())
            {
                dependencies::copy(&self.repo.root().join(path), &place)?;
                new.push((self.projects.depth_of(path), at, place));
            }
        }
        new.sort();
        for (_, at, place) in new {
            let (package, path) = (place.parent().unwrap_or(&place), &self.borrowed[at].path);
            if package.join("package.json").exists() {
                let (shell, stamp) = (
                    self.shell_at(self.projects.home_of(path)),
                    file::stamp(&place),
                );
                let exit = shell
                    .run("npm run build", package, "", &Events::silent())?
                    .exit;
                // A change that breaks the build must not be tested on the build before it.
                if exit != Exit::Status(0) && self.borrowed[at].is_rebuilt {
                    file::remove_folder(&place);
                }
                self.borrowed[at].is_rebuilt |=
                    exit == Exit::Status(0) && file::stamp(&place) != stamp;
            }
        }
        Ok(())
    }

    /// Whether the tests may be running the user's old build of this file.
    pub(super) fn has_stale_build(&self, source: &str) -> bool {
        fn holds(place: &Path, language: &str) -> bool {
            family(&place.to_string_lossy()) == Some(language)
                || !place.is_symlink() && file::children(place).any(|inner| holds(&inner, language))
        }
        let is_stale = |folder: &Borrowed| {
            !folder.is_rebuilt
                && self.projects.owner(&folder.path) == self.projects.owner(source)
                && family(source)
                    .is_some_and(|language| holds(&self.repo.root().join(&folder.path), language))
        };
        self.borrowed.iter().any(is_stale)
    }
}
