//! What a checkout holds besides its commit.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::Git;
use super::{Oid, Repo};
use crate::error::Result;
use crate::file;
use crate::record::{HOME, TASKS};

/// With fewer tasks than this, or more names beside them, naming those costs git more than it saves.
const MANY: usize = 300;

/// What git keeps in a checkout's git directory while an operation is under way.
const OPERATION_MARKERS: [&str; 7] = [
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "BISECT_LOG",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
];

impl Repo {
    /// Whether a text file that is committed at HEAD has this word.
    pub fn head_has_word(&self, word: &str) -> bool {
        // Git would take each line for a word of its own.
        if word.contains('\n') {
            return false;
        }
        // The word may be a secret, so it is kept out of the list of processes.
        self.git()
            .args(["grep", "--quiet", "-I", "--word-regexp"])
            .args(["--fixed-strings", "-f", "-", "HEAD"])
            .input(word)
            .succeeds()
    }

    /// Where the rule stands by which git ignores an untracked `path`, as `FILE:LINE`.
    pub fn ignoring_rule(&self, path: &str) -> Result<Option<String>> {
        let output = self
            .git()
            .args(["check-ignore", "--verbose", "-z", "--stdin"])
            .paths([path])
            .output()?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let fields: Vec<_> = listing.split('\0').collect();
        Ok(match fields[..] {
            // A rule that takes the path back in is listed too.
            [file, line, pattern, ..] if !pattern.starts_with('!') => {
                Some(format!("{file}:{line}"))
            }
            _ => None,
        })
    }

    /// The checkout's modified and untracked paths.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        if self.is_bare() {
            return Ok(Vec::new());
        }
        uncommitted(&self.root)
    }

    /// Like [`Self::uncommitted`], but quicker, because task records may be left out.
    pub fn uncommitted_code(&self) -> Result<Vec<String>> {
        if self.is_bare() {
            return Ok(Vec::new());
        }
        status(&self.root, all_but_records(&self.root))
    }

    /// Whether this checkout is detached, is in no rebase, bisection or the like, and has never been
    /// at a commit that `tip` lacks. Otherwise its git directory may be the only way to some work.
    pub fn only_looks_at(&self, tip: Oid) -> bool {
        let is_busy = OPERATION_MARKERS
            .iter()
            .any(|marker| self.is_during(marker));
        if is_busy || self.current_branch().is_some() {
            return false;
        }
        let reflog = self
            .git_here()
            .args(["rev-list", "--walk-reflogs", "HEAD", "--"]);
        let (Some(head), Ok(visited)) = (self.commit_named("HEAD"), reflog.ids()) else {
            return false;
        };
        self.reaches(tip, head) && visited.iter().all(|&commit| self.reaches(tip, commit))
    }
}

/// The modified and untracked paths of the checkout in this folder.
pub fn uncommitted(checkout: &Path) -> Result<Vec<String>> {
    status(checkout, Vec::new())
}

fn status(checkout: &Path, pathspecs: Vec<OsString>) -> Result<Vec<String>> {
    // Taking the index's lock could make one of the user's own commands fail.
    let entries = Git::in_checkout(checkout)
        .args(["--no-optional-locks", "status", "--porcelain", "-z"])
        .args(["--no-renames", "--untracked-files=normal"])
        .args(pathspecs)
        .text_entries()?;
    // Each entry is two letters, a space and the path.
    let paths = entries.iter().filter_map(|entry| entry.get(3..));
    Ok(paths.map(String::from).collect())
}

/// The ignored paths of the checkout that `git` runs in. A folder that is ignored whole ends in `/`.
pub(super) fn ignored(git: Git) -> Result<BTreeSet<String>> {
    list_ignored(git, Vec::new())
}

/// Like [`ignored`], but quicker, because task records may be left out.
pub(super) fn ignored_code(checkout: &Path) -> Result<BTreeSet<String>> {
    list_ignored(Git::in_checkout(checkout), all_but_records(checkout))
}

fn list_ignored(git: Git, pathspecs: Vec<OsString>) -> Result<BTreeSet<String>> {
    let paths = git
        .args(["ls-files", "-z", "--others", "--ignored"])
        .args(["--exclude-standard", "--directory"])
        .args(pathspecs)
        .text_entries()?;
    Ok(paths.into_iter().collect())
}

/// Pathspecs that name everything but the task records, or none where that would save no time.
/// An exclusion would not do, because git still walks an excluded folder.
fn all_but_records(checkout: &Path) -> Vec<OsString> {
    if file::children(&checkout.join(TASKS)).nth(MANY).is_none() {
        return Vec::new();
    }
    // A deleted file is only in the commit, and a new one is only on the disk.
    let Ok(committed) = Git::at(checkout)
        .args(["ls-tree", "-z", "--name-only", "HEAD"])
        .args([".", &format!("{HOME}/")])
        .entries()
    else {
        return Vec::new();
    };
    let mut paths: BTreeSet<PathBuf> = committed
        .iter()
        .map(|name| OsStr::from_bytes(name).into())
        .collect();
    for place in file::children(checkout).chain(file::children(&checkout.join(HOME))) {
        if let Ok(path) = place.strip_prefix(checkout) {
            paths.insert(path.into());
        }
    }
    for skipped in [".git", HOME, TASKS] {
        paths.remove(Path::new(skipped));
    }
    if paths.len() > MANY {
        return Vec::new();
    }
    paths.iter().map(|path| literal_pathspec(path)).collect()
}

fn literal_pathspec(path: &Path) -> OsString {
    let mut pathspec = OsString::from(":(literal)");
    pathspec.push(path);
    pathspec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passing_over_the_records_loses_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let script =
            "git init -q; mkdir -p src .git-agent/tasks; echo '*.o\n.env\n/build' > .gitignore
            touch gone src/a .git-agent/config.yaml
            (cd .git-agent/tasks; mkdir $(seq 301); touch $(seq -f %g/intent.yaml 301))
            git add .; git -c user.name=a -c user.email=a@b -c commit.gpgSign=false commit -qnm a
            rm gone; echo x | tee src/a .git-agent/config.yaml; mkdir build objects new
            touch .env src/a.o build/b objects/c.o new/d new/e.o ./-*[x]";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", script]).current_dir(&folder);
        shell
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        assert!(shell.output().unwrap().status.success());

        let checkout = folder.path();
        assert_eq!(all_but_records(checkout).len(), 9);
        let changed = uncommitted(checkout).unwrap();
        let ignored = ignored(Git::at(checkout)).unwrap();
        assert_eq!(
            changed,
            [".git-agent/config.yaml", "gone", "src/a", "-*[x]", "new/"]
        );
        assert_eq!(
            status(checkout, all_but_records(checkout)).unwrap(),
            changed
        );
        assert!(ignored.contains("build/") && ignored.contains("new/e.o"));
        assert_eq!(ignored_code(checkout).unwrap(), ignored);
    }
}
