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

/// With fewer tasks, or more names beside them, naming those costs git more than it saves.
const MANY: usize = 300;

impl Repo {
    /// Whether a text file that is committed at HEAD has this word.
    pub fn head_has_word(&self, word: &str) -> bool {
        // The word may be a secret, so it is kept out of the list of processes.
        let grep = [
            "grep",
            "--quiet",
            "-I",
            "--word-regexp",
            "--fixed-strings",
            "-f",
            "-",
            "HEAD",
        ];
        !word.contains('\n') && self.git().args(grep).input(word).run().is_ok()
    }

    /// The checkout's modified and untracked paths.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        if self.root == self.own {
            Ok(Vec::new())
        } else {
            uncommitted(&self.root)
        }
    }

    /// Whether it is detached, in no rebase, bisection or the like, and has never been at a commit
    /// that `tip` lacks. Otherwise its own files in the git directory may be the only way to some work.
    pub fn only_looks_at(&self, tip: Oid) -> bool {
        const MARKERS: [&str; 7] = [
            "rebase-merge",
            "rebase-apply",
            "sequencer",
            "BISECT_LOG",
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
        ];
        let is_kept = |commit: Oid| self.reaches(tip, commit);
        let visited = self
            .git_here()
            .args(["rev-list", "--walk-reflogs", "HEAD", "--"]);
        self.current_branch().is_none()
            && !MARKERS.iter().any(|marker| self.is_during(marker))
            && self.commit_named("HEAD").is_some_and(is_kept)
            && visited
                .ids()
                .is_ok_and(|commits| commits.into_iter().all(is_kept))
    }

    /// Like [`Self::uncommitted`], and quicker, for a notice to which task records do not matter.
    pub fn uncommitted_code(&self) -> Result<Vec<String>> {
        if self.root == self.own {
            Ok(Vec::new())
        } else {
            status(&self.root, beside_records(&self.root))
        }
    }
}

pub fn uncommitted(checkout: &Path) -> Result<Vec<String>> {
    status(checkout, Vec::new())
}

fn status(checkout: &Path, only: Vec<OsString>) -> Result<Vec<String>> {
    let status = [
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
    ];
    let entries = Git::in_checkout(checkout)
        .args(status)
        .args(only)
        .text_entries()?;
    Ok(entries
        .iter()
        .filter_map(|entry| Some(entry.get(3..)?.to_owned()))
        .collect())
}

/// The ignored paths of a checkout. A folder that is ignored whole ends in `/`.
pub(super) fn ignored(checkout: Git) -> Result<BTreeSet<String>> {
    list_ignored(checkout, Vec::new())
}

/// The same, and quicker, for a caller to whom task records do not matter.
pub(super) fn ignored_code(checkout: &Path) -> Result<BTreeSet<String>> {
    list_ignored(Git::in_checkout(checkout), beside_records(checkout))
}

fn list_ignored(checkout: Git, only: Vec<OsString>) -> Result<BTreeSet<String>> {
    let list = [
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ];
    Ok(checkout
        .args(list)
        .args(only)
        .text_entries()?
        .into_iter()
        .collect())
}

/// Pathspecs for all but the task records, or none. Git walks a folder that is merely excluded.
fn beside_records(checkout: &Path) -> Vec<OsString> {
    if file::children(&checkout.join(TASKS)).nth(MANY).is_none() {
        return Vec::new();
    }
    let list = [
        "ls-tree",
        "-z",
        "--name-only",
        "HEAD",
        ".",
        &format!("{HOME}/"),
    ];
    let Ok(committed) = Git::at(checkout).args(list).entries() else {
        return Vec::new();
    };
    let present = file::children(checkout).chain(file::children(&checkout.join(HOME)));
    let paths: BTreeSet<PathBuf> = present
        .filter_map(|path| Some(path.strip_prefix(checkout).ok()?.into()))
        .chain(committed.iter().map(|name| OsStr::from_bytes(name).into()))
        .filter(|path: &PathBuf| {
            [".git", HOME, TASKS]
                .iter()
                .all(|skipped| path != Path::new(skipped))
        })
        .collect();
    let literal = |path: &PathBuf| {
        [OsStr::new(":(literal)"), path.as_os_str()]
            .into_iter()
            .collect()
    };
    if paths.len() > MANY {
        Vec::new()
    } else {
        paths.iter().map(literal).collect()
    }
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
        assert_eq!(beside_records(checkout).len(), 9);
        let (changed, ignored) = (
            uncommitted(checkout).unwrap(),
            ignored(Git::at(checkout)).unwrap(),
        );
        assert_eq!(
            changed,
            [".git-agent/config.yaml", "gone", "src/a", "-*[x]", "new/"]
        );
        assert_eq!(status(checkout, beside_records(checkout)).unwrap(), changed);
        assert!(ignored.contains("build/") && ignored.contains("new/e.o"));
        assert_eq!(ignored_code(checkout).unwrap(), ignored);
    }
}
