//! Ranks a repository's files by their bearing on a request, and says which the model may write.

use std::collections::HashMap;

use super::index::Index;
use super::request::Words;
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::paths::{self, language};
use crate::record::HOME;
use crate::text;

const CANDIDATES: usize = 24;
const SEARCHED_WORDS: usize = 24;
/// How many files one request may have parsed. Those that share most with it go first.
const MOST_PARSED: usize = 2000;

pub struct Candidate {
    pub path: String,
    /// The request names this file.
    pub named: bool,
    /// It defines something that the request names.
    pub defines: bool,
    pub score: f64,
}

/// A commit as the model may see it: tracked files only.
pub struct FileRanking<'a> {
    pub repo: &'a Repo,
    pub commit: Oid,
    pub(super) words: Words,
    /// The likeliest first.
    pub(super) candidates: Vec<Candidate>,
    /// A failing check names something that the request names and the code defines.
    pub is_judged: bool,
    /// The closest first.
    pub(super) tests: Vec<String>,
}

impl<'a> FileRanking<'a> {
    /// `clues` is what the failing checks say.
    pub fn new(repo: &'a Repo, commit: Oid, request: &str, notes: &[&str], clues: &str) -> Result<Self> {
        let words = Words::new(request, notes).with_clues(clues);
        let mut files = repo.blobs(commit)?;
        files.retain(|(path, _)| {
            check_writable(path).is_ok() && (language(path).is_some() || words.names_path(path))
        });
        let mut index = Index::new(repo, files)?;

        let mut asked = words.identifiers();
        asked.sort_by_key(|word| !words.stresses(word));
        let weight = |word| if words.stresses(word) { 1.0 } else { 0.5 };
        let mut terms: Vec<_> = asked.iter().take(SEARCHED_WORDS).map(|&word| (word, weight(word))).collect();
        terms.extend(words.clue_names().into_iter().take(SEARCHED_WORDS).map(|word| (word, 0.3)));
        let holders: Vec<_> = terms.iter().map(|(word, _)| index.holding(word)).collect();

        // A word that is in many files says little about any of them.
        let mut scores = HashMap::<usize, f64>::new();
        let credit = |scores: &mut HashMap<usize, f64>, files: &[usize], weight: f64| {
            files.iter().for_each(|&file| *scores.entry(file).or_default() += weight / files.len() as f64);
        };
        terms.iter().zip(&holders).for_each(|((_, weight), files)| credit(&mut scores, files, *weight));
        let mut closest: Vec<_> = scores.keys().copied().collect();
        closest.sort_by(|a, b| scores[b].total_cmp(&scores[a]).then(a.cmp(b)));
        closest.truncate(MOST_PARSED);
        index.parse(closest)?;
        let (mut definers, mut is_judged) = (Vec::new(), false);
        for ((word, weight), mut files) in terms.into_iter().zip(holders) {
            files.retain(|&file| index.defines(file, word));
            is_judged |= !files.is_empty() && words.names(word) && words.clues().contains(word);
            credit(&mut scores, &files, 10.0 * weight);
            definers.extend(
                files.into_iter().filter(|_| words.names(word)).map(|file| (file, words.stresses(word))),
            );
        }
        // Once a name that is written as code has been found, a plain word is taken for one.
        let is_open = |file: usize| guard(&index.files[file].0, &words).is_none();
        if definers.iter().any(|&(file, stressed)| stressed && is_open(file)) {
            definers.retain(|&(_, stressed)| stressed);
        }
        let definers: std::collections::HashSet<_> = definers.into_iter().map(|(file, _)| file).collect();

        let lower: Vec<_> = asked.iter().map(|word| word.to_lowercase()).collect();
        let in_clues: Vec<_> =
            Words::new(words.clues(), &[]).paths().iter().map(|path| format!("/{path}")).collect();
        let candidate = |(file, (path, _)): (usize, &(String, Oid))| {
            let named = words.names_path(path);
            let in_path = text::words(path).iter().filter(|word| lower.contains(word)).count() as f64;
            let is_traced =
                in_clues.iter().any(|clue| clue.strip_suffix(path).is_some_and(|start| start.ends_with('/')));
            let bonus = if named { 100.0 } else { f64::from(is_traced) * 3.0 };
            let score = scores.get(&file).unwrap_or(&0.0) + in_path + bonus;
            Candidate { named, defines: definers.contains(&file), score, path: path.clone() }
        };
        let mut candidates: Vec<_> = index.files.iter().enumerate().map(candidate).collect();
        index.save();
        candidates.sort_by_cached_key(|c| (-(c.score * 1e3) as i64, c.path.matches('/').count()));
        let tests = candidates
            .iter()
            .filter(|c| paths::is_test(&c.path))
            .take(CANDIDATES)
            .map(|c| c.path.clone())
            .collect();
        let (mut open, mut guarded) = (Vec::new(), Vec::new());
        for candidate in candidates {
            let is_guarded = guard(&candidate.path, &words).is_some();
            if is_guarded { &mut guarded } else { &mut open }.push(candidate);
            if open.len() == CANDIDATES {
                break;
            }
        }
        open.extend(guarded.into_iter().take(CANDIDATES));
        Ok(Self { repo, commit, words, candidates: open, is_judged, tests })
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
