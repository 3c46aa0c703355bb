//! Ranks a repository's files by their bearing on a request, and says which the model may write.

use std::collections::HashMap;

use super::request::Words;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::paths::{self, language};
use crate::record::HOME;
use crate::text;

const CANDIDATES: usize = 24;
const SEARCHED_WORDS: usize = 10;

pub struct Candidate {
    pub path: String,
    /// The request names this file.
    pub named: bool,
    /// It defines something that the request names.
    pub defines: bool,
    pub score: f64,
}

/// A commit as the model may see it: tracked files only.
pub struct Survey<'a> {
    pub repo: &'a Repo,
    pub commit: Oid,
    pub(super) words: Words,
    /// The likeliest first.
    pub(super) candidates: Vec<Candidate>,
}

impl<'a> Survey<'a> {
    pub fn new(repo: &'a Repo, commit: Oid, request: &str, notes: &[&str]) -> Result<Self> {
        let words = Words::new(request, notes);
        let mut files = repo.files(commit)?;
        files.retain(|path| check_writable(path).is_ok());
        let mut scores = HashMap::<String, f64>::new();
        let mut definers = Vec::new();
        let identifiers = words.identifiers();
        for word in identifiers.iter().take(SEARCHED_WORDS) {
            let keywords = "def|fn|func|function|class|struct|enum|trait|interface|type|const|let|var";
            let outer = format!(r"^([a-z()]+ +)*({keywords}) +(\([^)]*\) *)?{word}([^A-Za-z0-9_]|$)");
            let method = format!("^[[:space:]]+(pub |async )*(def|fn) +{word}[(<]");
            let defining = repo.files_matching(commit, &format!("{outer}|{method}"))?;
            // A word that is in many files says little about any of them.
            for (weight, found) in [(1.0, repo.files_with(commit, word)?), (10.0, defining.clone())] {
                for path in &found {
                    *scores.entry(path.clone()).or_default() += weight / found.len() as f64;
                }
            }
            definers.extend(defining);
        }
        let lower: Vec<_> = identifiers.iter().map(|word| word.to_lowercase()).collect();
        let candidate = |path: String| {
            let named = words.names_path(&path);
            let in_path = text::words(&path).iter().filter(|word| lower.contains(word)).count();
            let score = scores.get(&path).unwrap_or(&0.0) + in_path as f64 + if named { 100.0 } else { 0.0 };
            Candidate { named, defines: definers.contains(&path), score, path }
        };
        let mut candidates: Vec<_> = files.into_iter().map(candidate).collect();
        candidates.retain(|c| c.named || language(&c.path).is_some());
        let depth = |c: &Candidate| c.path.matches('/').count();
        let guarded = |c: &Candidate| guard(&c.path, &words).is_some();
        candidates.sort_by_cached_key(|c| (guarded(c), -(c.score * 1e3) as i64, depth(c)));
        candidates.truncate(CANDIDATES);
        Ok(Self { repo, commit, words, candidates })
    }
}

/// Refuses a path that no edit may have, whoever proposes it.
pub fn check_writable(path: &str) -> Result<()> {
    let reserved = |name: &str| ["", ".", "..", ".git", HOME].contains(&name.to_lowercase().as_str());
    match path.split('/').any(reserved) || path.contains(char::is_control) {
        true => Err(Error::input(format!("the model may not write to {}", text::one_line(path)))
            .hint("name a file inside the repository, outside .git and .git-agent")),
        false => Ok(()),
    }
}

/// Why a file is read-only for this request. An edit to a test or a build script can make any
/// check pass, so it needs the user's word.
pub fn guard(path: &str, words: &Words) -> Option<&'static str> {
    let is_build = paths::is_build_file(path) || paths::is_lock_file(path);
    if paths::is_test(path) {
        (!words.is_about_tests()).then_some("a test, and the request does not ask to change tests")
    } else if words.names_path(path) {
        None
    } else if is_build {
        Some("a build file that the request does not name")
    } else {
        let is_doc = matches!(language(path), Some("markdown" | "text"));
        (is_doc && !words.is_about_docs()).then_some("documentation that the request does not mention")
    }
}
