//! Digests of many tasks, cached by the id of each task's folder.

use std::collections::HashMap;

use super::{Place, load_folder};
use crate::error::Result;
use crate::file;
use crate::git::Repo;
use crate::record::Digest;

/// The number rises whenever a digest is worked out differently.
const FILE: &str = "digests-1.json";

/// One for each place, or why its records cannot be read.
pub fn digests(repo: &Repo, places: &[Place]) -> Result<Vec<Result<Digest>>> {
    let path = repo.local_folder().join(FILE);
    let read = || serde_json::from_slice(&std::fs::read(&path).ok()?).ok();
    let mut cache: HashMap<String, Digest> = read().unwrap_or_default();
    let key = |place: &Place| format!("{} {}", place.folder, place.id);
    let cached: Vec<_> = places
        .iter()
        .map(|place| cache.remove(&key(place)))
        .collect();
    let missing: Vec<_> = places
        .iter()
        .zip(&cached)
        .filter(|(_, hit)| hit.is_none())
        .map(|(p, _)| p)
        .collect();
    let fresh = repo.map(&missing, |repo, place| {
        let records = load_folder(repo, place.folder, &place.id);
        Ok(records.map(|(intent, evidence)| Digest::new(&intent, evidence.as_ref())))
    })?;
    // A few new tasks are read sooner than the cache is written.
    let is_worth_saving = fresh.iter().flatten().count() > 50;
    let mut fresh = fresh.into_iter();
    let all: Vec<_> = cached
        .into_iter()
        .filter_map(|hit| hit.map(Ok).or_else(|| fresh.next()))
        .collect();
    if is_worth_saving {
        let entries = places
            .iter()
            .zip(&all)
            .filter_map(|(place, read)| Some((key(place), read.as_ref().ok()?)));
        // A cache that cannot be written costs just time.
        let _ = serde_json::to_vec(&entries.collect::<HashMap<_, _>>())
            .map(|json| file::replace(&path, &json));
    }
    Ok(all)
}
