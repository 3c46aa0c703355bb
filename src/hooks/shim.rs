//! One hook script in place, with the user's own hook chained behind it.
//!
//! The user's hook moves to a sibling folder, under its own name and beside links to its former
//! neighbours, since hooks find their work by their name and their helpers by their folder.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};

const MARK: &str = "# git-agent hook, version";

pub fn says(path: &Path, words: &str) -> bool {
    fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(words))
}

fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The folder of `path`, the folder of chained hooks, and the chained hook itself.
fn places(path: &Path) -> (&Path, PathBuf, PathBuf) {
    let folder = path.parent().unwrap_or(path);
    let aside = folder.with_added_extension("before-git-agent");
    let chained = aside.join(path.file_name().unwrap_or_default());
    (folder, aside, chained)
}

/// Whether `path` is one of the links to a former neighbour.
fn is_neighbour(path: &Path, folder: &Path) -> bool {
    let expected = Path::new("..")
        .join(folder.file_name().unwrap_or_default())
        .join(path.file_name().unwrap_or_default());
    path.read_link().is_ok_and(|target| target == expected)
}

/// `program` is used where git-agent is not on the PATH, as in some graphical clients.
pub fn place(path: &Path, script: &str, program: &Path) -> Result<()> {
    let (folder, aside, chained) = places(path);
    let displaces = is_present(path) && !says(path, MARK);
    if displaces && is_present(&chained) && fs::read(path).ok() != fs::read(&chained).ok() {
        return Err(Error::input(format!(
            "both {} and {} are your own hooks",
            path.display(),
            chained.display()
        ))
        .hint("keep one of them, then run `git agent hooks install` again"));
    }
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        if displaces {
            fs::create_dir_all(&aside)?;
            fs::rename(path, &chained)?;
            for name in folder.read_dir()?.flatten().map(|entry| entry.file_name()) {
                // A link under one of our hooks' names would make that hook call itself.
                let text = name.to_string_lossy();
                let is_hook =
                    ["pre-push", "pre-push.legacy", "reference-transaction"].contains(&&*text);
                if !is_hook && !text.ends_with(".sample") && !is_present(&aside.join(&name)) {
                    symlink(
                        Path::new("..")
                            .join(folder.file_name().unwrap_or_default())
                            .join(&name),
                        aside.join(&name),
                    )?;
                }
            }
        }
        fs::write(
            path,
            script.replace(
                "@PROGRAM@",
                &program.to_string_lossy().replace('\'', r"'\''"),
            ),
        )?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))
    };
    write().context(format!("write {}", path.display()))
}

/// Returns whether our script was there.
pub fn remove(path: &Path) -> Result<bool> {
    if !says(path, MARK) {
        return Ok(false);
    }
    let (folder, aside, own) = places(path);
    // Another tool may have renamed the script since it chained the user's hook.
    let chained = if is_present(&own) {
        own
    } else {
        own.with_extension("")
    };
    let restore = || -> io::Result<()> {
        fs::remove_file(path)?;
        if is_present(&chained) {
            fs::rename(&chained, path)?;
        }
        let left: Vec<_> = aside
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        if aside.exists() && left.iter().all(|entry| is_neighbour(entry, folder)) {
            fs::remove_dir_all(&aside)?;
        }
        Ok(())
    };
    restore()
        .context(format!("remove {}", path.display()))
        .map(|()| true)
}
