//! What a model may write, whichever tool it writes with.

use crate::code::Source;
use crate::error::{Error, Result};
use crate::git::{Change, Entry, Oid, Repo};
use crate::workdir::Workdir;
use crate::{paths, secrets, text};

/// The longest name and the longest path that every common file system takes, in bytes. The path's
/// limit leaves room for the worktree's own.
const NAME_BYTES: usize = 255;
const PATH_BYTES: usize = 800;

/// Keeps the model's writes to the paths that it may change.
#[derive(Clone, Copy)]
pub struct Guard<'a> {
    /// The files that the user lets change. With none, any may.
    pub listed: &'a [String],
}

impl Guard<'_> {
    /// Fails for a path that is reserved, or that the user did not list.
    pub fn require_allowed(self, path: &str) -> Result<()> {
        paths::require_writable(path)?;
        if !self.listed.is_empty() && !self.listed.iter().any(|listed| listed == path) {
            return Err(Error::input(format!(
                "the user lets only these files change: {}",
                text::some_of(self.listed)
            )));
        }
        Ok(())
    }

    /// Fails for a path of `tree` that no file may be written to.
    pub fn require_writable(self, workdir: &Workdir, tree: Oid, path: &str) -> Result<()> {
        self.require_allowed(path)?;
        require_portable(path)?;
        let repo = workdir.repo();
        for folder in path.match_indices('/').map(|(at, _)| &path[..at]) {
            match repo.entry(tree, folder)? {
                Some(entry) if entry.is_submodule() => {
                    return Err(Error::input(format!("{path} is in a submodule"))
                        .hint("run the task in that repository"));
                }
                Some(entry) if entry.is_file() => {
                    return Err(Error::input(format!("{folder} is a file, and no folder")));
                }
                _ => {}
            }
        }
        // The checks below look at the disk, which must therefore hold this tree.
        workdir.worktree().restore(tree)?;
        let place = workdir.worktree().resolve(path)?;
        if workdir.worktree().is_ignored(path)? {
            return Err(
                Error::input(format!("git ignores {path}, so the model may not write it"))
                    .hint("name another file"),
            );
        }
        // A command may have left something there that git does not track, such as a pipe.
        let mut folders = place.ancestors().skip(1);
        if folders.any(|folder| folder.exists() && !folder.is_dir()) {
            return Err(Error::input(format!(
                "{path} leads through something that is no folder"
            )));
        }
        if place.is_dir() {
            return Err(Error::input(format!("{path} is a folder")));
        }
        // Opening a named pipe would wait for ever.
        if place.exists() && !place.is_file() {
            return Err(Error::input(format!(
                "{path} is a pipe or a socket, and no file"
            )));
        }
        Ok(())
    }

    /// Applies the rules to the tree `after`, which a command has made of `before`. The paths that may
    /// not change are put back, and each edited file is saved as its author saved it. Returns that
    /// tree, and the paths that were put back.
    pub fn enforce(self, workdir: &Workdir, before: Oid, after: Oid) -> Result<(Oid, Vec<String>)> {
        let repo = workdir.repo();
        let changes = repo.changes(before, after)?;
        let mut entries = Vec::new();
        let mut put_back = Vec::new();
        for change in &changes {
            let is_submodule = change.before.is_some_and(Entry::is_submodule)
                || change.after.is_some_and(Entry::is_submodule);
            if is_submodule
                || self.require_allowed(&change.path).is_err()
                || loses_a_secret(repo, change)?
            {
                put_back.push(change.path.clone());
                entries.push((change.path.as_str(), change.before));
            } else if let Some(entry) = saved_as_before(repo, change)? {
                entries.push((change.path.as_str(), Some(entry)));
            }
        }
        if entries.is_empty() {
            return Ok((after, put_back));
        }
        let tree = workdir.worktree().tree_with_entries(after, &entries)?;
        Ok((tree, put_back))
    }
}

/// Whether a command has written the stand-in that the model was shown in place of a secret.
fn loses_a_secret(repo: &Repo, change: &Change) -> Result<bool> {
    let before = repo.text_of(change.before)?;
    let after = repo.text_of(change.after)?;
    Ok(secrets::added_stand_in(&before, &after).is_some())
}

/// Fails for a path that git or the file system would refuse. Their refusal could not be told from a
/// real failure, which ends the task.
fn require_portable(path: &str) -> Result<()> {
    if path.len() > PATH_BYTES || path.split('/').any(|name| name.len() > NAME_BYTES) {
        return Err(Error::input("the path is too long"));
    }
    for name in path.split(['/', '\\']) {
        // Windows reads these spellings as `.git`, so git refuses them everywhere.
        let plain = name
            .split(':')
            .next()
            .unwrap_or(name)
            .trim_end_matches([' ', '.']);
        if plain.eq_ignore_ascii_case(".git") || plain.eq_ignore_ascii_case("git~1") {
            return Err(Error::input(format!("git refuses the name {name}")));
        }
    }
    Ok(())
}

/// The edited file with its old encoding, line ends and mode, if it has lost them. An edit that
/// changes nothing but those is taken to be deliberate, and is left alone.
fn saved_as_before(repo: &Repo, change: &Change) -> Result<Option<Entry>> {
    let (Some(old), Some(new)) = (change.before, change.after) else {
        return Ok(None);
    };
    if !old.is_file() || !new.is_file() {
        return Ok(None);
    }
    let Some(was) = Source::decode(&repo.blob(old.id)?) else {
        return Ok(None);
    };
    let Some(is) = Source::decode(&repo.blob(new.id)?) else {
        return Ok(None);
    };
    if was.text() == is.text() {
        return Ok(None);
    }
    let Some(bytes) = was.encode_edited(&is) else {
        return Ok(None);
    };
    let restored = Entry {
        mode: old.mode,
        id: repo.write_blob(&bytes)?,
    };
    Ok((restored != new).then_some(restored))
}
