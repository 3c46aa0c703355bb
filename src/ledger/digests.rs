//! Digests of many tasks, cached by the id of each task's folder.

use std::collections::HashMap;
use std::path::Path;

use super::{Place, load_folder, parse};
use crate::error::Result;
use crate::file;
use crate::git::{Oid, Repo};
use crate::record::{Digest, State, Statement};

/// The cache's name. Its number rises whenever a digest is worked out differently.
const CACHE: &str = "digests-2.json";

/// This many new tasks are read sooner than the cache is written.
const MAX_UNCACHED: usize = 50;

/// For each place, its task's digest, or why its records cannot be read.
pub fn digests(repo: &Repo, places: &[Place]) -> Result<Vec<Result<Digest>>> {
    let path = repo.local_folder().join(CACHE);
    let mut cache = read_cache(&path).unwrap_or_default();
    let mut cached = Vec::new();
    let mut missing = Vec::new();
    for place in places {
        let digest = cache.remove(&key(place));
        if digest.is_none() {
            missing.push(place);
        }
        cached.push(digest);
    }
    // One damaged record must not hide the other tasks, so its error is a result like any other.
    let fresh = repo.map(&missing, |repo, place| Ok(digest_of(repo, place)))?;
    let is_worth_saving = fresh.iter().flatten().count() > MAX_UNCACHED;

    let mut fresh = fresh.into_iter();
    let mut all = Vec::new();
    for digest in cached {
        match digest {
            Some(digest) => all.push(Ok(digest)),
            None => all.extend(fresh.next()),
        }
    }
    if is_worth_saving {
        write_cache(&path, places, &all);
    }
    Ok(all)
}

fn digest_of(repo: &Repo, place: &Place) -> Result<Digest> {
    let (intent, evidence) = load_folder(repo, place.folder, &place.id)?;
    let mut digest = Digest::new(&intent, evidence.as_ref());
    add_reviewed_change(repo, place.folder, &mut digest)?;
    Ok(digest)
}

/// Takes the tier and the files from the latest review, for a record that has nothing else to tell
/// them. `folder` is the tree of the task's folder.
pub fn add_reviewed_change(repo: &Repo, folder: Oid, digest: &mut Digest) -> Result<()> {
    if digest.state != State::Reviewed {
        return Ok(());
    }
    let mut statements = Vec::new();
    for name in repo.names(folder, "reviews")? {
        if name.ends_with(".yaml")
            && let Some(bytes) = repo.read(folder, &format!("reviews/{name}"))?
            && let Ok(statement) = parse::<Statement>(&name, &bytes)
        {
            statements.push(statement);
        }
    }
    if let Some(latest) = statements.into_iter().max_by_key(|it| it.created_at) {
        digest.tier = latest.tier.unwrap_or(digest.tier);
        digest.changed_files = latest.files.into_iter().map(|file| file.path).collect();
    }
    Ok(())
}

fn key(place: &Place) -> String {
    format!("{} {}", place.folder, place.id)
}

fn read_cache(path: &Path) -> Option<HashMap<String, Digest>> {
    serde_json::from_slice(&file::read(path).ok()?).ok()
}

fn write_cache(path: &Path, places: &[Place], digests: &[Result<Digest>]) {
    let mut entries = HashMap::new();
    for (place, digest) in places.iter().zip(digests) {
        if let Ok(digest) = digest {
            entries.insert(key(place), digest);
        }
    }
    // A cache that cannot be written costs just time.
    if let Ok(json) = serde_json::to_vec(&entries) {
        let _ = file::replace(path, &json);
    }
}
