//! Files that a crash or a full disk must not leave half written, and folders that must go.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

/// A reader sees the old content or the new, whole.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// Removes what it can. Tools such as Go leave read-only folders behind.
pub fn remove_folder(path: &Path) {
    if fs::remove_dir_all(path).is_err() && path.is_dir() {
        let _ = std::process::Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(path)
            .output();
        let _ = fs::remove_dir_all(path);
    }
}

/// Removes the files in `folder` that have not been written for that long.
pub fn remove_older(folder: &Path, limit: Duration) {
    for path in children(folder).filter(|path| age(path).is_some_and(|age| age > limit)) {
        let _ = fs::remove_file(path);
    }
}

/// A file's name for a key of any length and content.
pub fn name_for(key: impl std::fmt::Debug) -> String {
    format!("{:.32x}", Sha256::digest(format!("{key:?}")))
}

/// Since it was last written. `None` if it does not exist.
pub fn age(path: &Path) -> Option<Duration> {
    Some(
        path.metadata()
            .and_then(|data| data.modified())
            .ok()?
            .elapsed()
            .unwrap_or_default(),
    )
}

/// A digest of the names, sizes and times of the files at and below `path`, which a copy keeps.
/// Tools' caches are left out.
pub fn stamp(path: &Path) -> u64 {
    let (mut stamp, mut waiting) = (0u64, vec![path.to_owned()]);
    while let Some(inner) = waiting.pop() {
        let Some(data) = inner.symlink_metadata().ok().filter(|_| !is_cache(&inner)) else {
            continue;
        };
        if data.is_dir() {
            waiting.extend(children(&inner));
        } else {
            let time = data.modified().ok().filter(|_| !data.is_symlink());
            let mut hasher = DefaultHasher::new();
            (inner.strip_prefix(path).ok(), data.len(), time).hash(&mut hasher);
            stamp = stamp.wrapping_add(hasher.finish());
        }
    }
    stamp
}

/// Whether the files at and below `path` take more than `most` bytes. Each takes a block at least.
pub fn is_larger(path: &Path, most: u64) -> bool {
    let (mut bytes, mut waiting) = (0, vec![path.to_owned()]);
    while let Some(inner) = waiting.pop().filter(|_| bytes <= most) {
        let Ok(data) = inner.symlink_metadata() else {
            continue;
        };
        bytes += data.len().max(4096);
        waiting.extend(
            data.is_dir()
                .then(|| children(&inner))
                .into_iter()
                .flatten(),
        );
    }
    bytes > most
}

/// Whether this is a folder that tools fill among installed packages as they run.
pub fn is_cache(path: &Path) -> bool {
    [".cache", ".vite", ".vite-temp", "__pycache__"]
        .iter()
        .any(|name| path.ends_with(name))
}

/// The paths in a folder; none if it cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
