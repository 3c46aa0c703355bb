//! Reads and writes files so that a named pipe blocks nothing, and a crash or a full disk leaves
//! nothing half written.

use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// The longest chain of symlinks that Linux follows.
const MAX_LINKS: usize = 40;

/// The least room that a file takes on most disks.
const BLOCK_BYTES: u64 = 4096;

/// Opens a regular file for reading. Anything else is an error.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    open_with(File::options().read(true), path.as_ref())
}

/// Opens a regular file for appending, and creates it if it is missing.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    open_with(File::options().create(true).append(true), path)
}

fn open_with(options: &mut fs::OpenOptions, path: &Path) -> io::Result<File> {
    // Without this flag, opening a named pipe waits for its other end. Regular files ignore it.
    let opened = options
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
        .open(path);
    let metadata = match &opened {
        Ok(file) => file.metadata(),
        Err(_) => path.metadata(),
    };
    match metadata.map(|metadata| metadata.file_type()) {
        Ok(kind) if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        Ok(kind) if kind.is_fifo() => Err(io::Error::other("it is a named pipe, not a file")),
        Ok(kind) if !kind.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => opened,
    }
}

/// Reads a regular file. Anything else is an error.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a regular file that must be UTF-8, as one that is to be written back must be.
pub fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    io::read_to_string(open(path)?)
}

/// Turns the error for a missing file into `None`, and keeps every other.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Whether `path` itself is a named pipe, a socket or a device.
pub fn is_special(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|data| !data.is_file() && !data.is_dir() && !data.is_symlink())
}

/// Writes a file of our own, which only the user can read, in place of whatever is at `path`.
/// A reader sees the old content or the new, whole.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Writes a file of the user's, whole or not at all. It keeps its mode and its owner, and a
/// symlink goes on leading to it.
pub fn rewrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = follow_links(path)?;
    // A rename would succeed even where the user has made the file read-only.
    let old = if_present(open_with(File::options().write(true), &path))?;
    let draft = draft_beside(&path, bytes)?;
    if let Some(old) = old {
        let old = old.metadata()?;
        // Only root may give a file away, and for anyone else the owner is mostly right already.
        let _ = std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(path)?;
    Ok(())
}

/// Puts `bytes` on the disk under a temporary name, from which a rename takes them to `path`.
pub fn draft_beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    // The umask narrows this, as it does for any new file.
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Where a chain of symlinks ends. Unlike with `canonicalize`, nothing needs to be there.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match path.read_link() {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("its symlinks lead in a circle"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// Removes a file, a symlink or a folder, as far as it can.
pub fn remove(path: &Path) {
    if fs::remove_file(path).is_err() {
        remove_folder(path);
    }
}

/// Removes a folder, as far as it can.
pub fn remove_folder(path: &Path) {
    if fs::remove_dir_all(path).is_err() && path.is_dir() {
        // Tools such as Go leave read-only folders behind.
        let _ = std::process::Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(path)
            .output();
        let _ = fs::remove_dir_all(path);
    }
}

/// Removes the files in `folder` that were last written more than `limit` ago.
pub fn remove_older(folder: &Path, limit: Duration) {
    for path in children(folder) {
        if age(&path).is_some_and(|age| age > limit) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Makes a file name from a key of any length and content.
pub fn name_for(key: impl std::fmt::Debug) -> String {
    format!("{:.32x}", Sha256::digest(format!("{key:?}")))
}

/// The time since `path` was last written, or `None` if it does not exist.
pub fn age(path: &Path) -> Option<Duration> {
    let modified = path.metadata().ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or_default())
}

/// A digest of the names, sizes and times of the files at and below `path`. A copy that keeps
/// times has the same digest. Tools' caches are left out.
pub fn stamp(path: &Path) -> u64 {
    stamp_without(path, |_| false)
}

/// The [`stamp`] of all but some files.
pub fn stamp_without(path: &Path, is_left_out: impl Fn(&Path) -> bool) -> u64 {
    let mut stamp = 0u64;
    let mut pending = vec![path.to_owned()];
    while let Some(inner) = pending.pop() {
        if is_cache(&inner) || is_left_out(&inner) {
            continue;
        }
        let Ok(data) = inner.symlink_metadata() else {
            continue;
        };
        if data.is_dir() {
            pending.extend(children(&inner));
            continue;
        }
        // Not every `cp` keeps the time of a symlink.
        let time = if data.is_symlink() {
            None
        } else {
            data.modified().ok()
        };
        let mut hasher = DefaultHasher::new();
        (inner.strip_prefix(path).ok(), data.len(), time).hash(&mut hasher);
        // A sum does not depend on the order in which a folder is listed.
        stamp = stamp.wrapping_add(hasher.finish());
    }
    stamp
}

/// Whether the files at and below `path` take more than `limit` bytes on the disk.
pub fn is_larger(path: &Path, limit: u64) -> bool {
    let mut bytes = 0;
    let mut pending = vec![path.to_owned()];
    while let Some(inner) = pending.pop() {
        let Ok(data) = inner.symlink_metadata() else {
            continue;
        };
        bytes += data.len().max(BLOCK_BYTES);
        if bytes > limit {
            return true;
        }
        if data.is_dir() {
            pending.extend(children(&inner));
        }
    }
    false
}

/// Whether this is a folder that tools fill among installed packages as they run.
pub fn is_cache(path: &Path) -> bool {
    [".cache", ".vite", ".vite-temp", "__pycache__"]
        .iter()
        .any(|name| path.ends_with(name))
}

/// The paths in a folder. There are none if it cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_rewritten_file_keeps_its_mode_and_the_links_to_it() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join("real");
        let link = folder.path().join("link");
        symlink("real", &link).unwrap();
        rewrite(&link, b"old").unwrap();
        fs::set_permissions(&real, Permissions::from_mode(0o750)).unwrap();

        rewrite(&link, b"new").unwrap();

        assert!(link.is_symlink());
        assert_eq!(read(&real).unwrap(), b"new");
        assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o750);
        assert_eq!(children(folder.path()).count(), 2);
    }

    #[test]
    fn a_named_pipe_is_an_error_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        let made = std::process::Command::new("mkfifo").arg(&pipe).status();
        assert!(made.unwrap().success());

        for error in [
            read(&pipe).unwrap_err(),
            rewrite(&pipe, b"x").unwrap_err(),
            open_to_append(&pipe).unwrap_err(),
        ] {
            assert_eq!(error.to_string(), "it is a named pipe, not a file");
        }
    }
}
