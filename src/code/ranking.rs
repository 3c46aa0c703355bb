//! Ranks a repository's files and definitions by their bearing on a request.

use std::collections::{HashMap, HashSet};

use super::Mentions;
use super::index::Index;
use super::outline::{self, Definition};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths::language;
use crate::text;

const SEARCHED_WORDS: usize = 24;
/// How many files one request may have parsed. Those that share most with it go first.
const MOST_PARSED: usize = 2000;

/// What it counts to define a word, against holding it.
const DEFINING: f64 = 10.0;
/// The request spells the file's name.
const NAMED: f64 = 100.0;
/// A traceback passes through the file.
const TRACED: f64 = 3.0;

pub struct RankedFile {
    pub path: String,
    pub is_named: bool,
    pub score: f64,
}

/// A tree's text files, the likeliest first.
pub struct FileRanking(pub Vec<RankedFile>);

/// The words to look for, each with its weight. One that is written as code counts most.
fn terms(words: &Mentions) -> Vec<(&str, f64)> {
    let mut asked = words.identifiers();
    asked.sort_by_key(|word| !words.stresses(word));
    let weight = |word| if words.stresses(word) { 1.0 } else { 0.5 };
    let own = asked
        .into_iter()
        .take(SEARCHED_WORDS)
        .map(|word| (word, weight(word)));
    own.chain(
        words
            .clue_names()
            .into_iter()
            .take(SEARCHED_WORDS)
            .map(|word| (word, 0.3)),
    )
    .collect()
}

impl FileRanking {
    pub fn new(repo: &Repo, tree: Oid, words: &Mentions) -> Result<Self> {
        let mut files = repo.blobs(tree)?;
        files.retain(|(path, _)| language(path).is_some() || words.names_path(path));
        let mut index = Index::new(repo, files)?;
        let terms = terms(words);
        let holders: Vec<_> = terms.iter().map(|(word, _)| index.holding(word)).collect();

        // A word that is in many files says little about any of them.
        let mut scores = HashMap::<usize, f64>::new();
        let credit = |scores: &mut HashMap<usize, f64>, files: &[usize], weight: f64| {
            files
                .iter()
                .for_each(|&file| *scores.entry(file).or_default() += weight / files.len() as f64);
        };
        terms
            .iter()
            .zip(&holders)
            .for_each(|((_, weight), files)| credit(&mut scores, files, *weight));
        let mut closest: Vec<_> = scores.keys().copied().collect();
        closest.sort_by(|a, b| scores[b].total_cmp(&scores[a]).then(a.cmp(b)));
        closest.truncate(MOST_PARSED);
        index.parse(closest)?;
        for ((word, weight), mut files) in terms.iter().zip(holders) {
            files.retain(|&file| index.defines(file, word));
            credit(&mut scores, &files, DEFINING * weight);
        }

        let singular = |word: &str| word.to_lowercase().trim_end_matches('s').to_owned();
        let lower: Vec<_> = words.identifiers().into_iter().map(singular).collect();
        let rank = |(file, (path, _)): (usize, &(String, Oid))| {
            let is_named = words.names_path(path);
            let in_path = text::words(path)
                .iter()
                .filter(|word| lower.contains(&singular(word)))
                .count() as f64;
            let bonus = if is_named {
                NAMED
            } else {
                f64::from(words.traces(path)) * TRACED
            };
            RankedFile {
                is_named,
                score: scores.get(&file).unwrap_or(&0.0) + in_path + bonus,
                path: path.clone(),
            }
        };
        let mut ranked: Vec<_> = index.files.iter().enumerate().map(rank).collect();
        index.save();
        ranked.sort_by_cached_key(|file| {
            (-(file.score * 1e3) as i64, file.path.matches('/').count())
        });
        Ok(Self(ranked))
    }
}

/// The functions of `files`, each a path with its lines, that share words with the request: the
/// closest first, each with its file's place in `files` and its full name.
pub fn relevant_definitions(
    files: &[(&str, Vec<&str>)],
    words: &Mentions,
) -> Vec<(usize, String, Definition)> {
    let mut all = Vec::new();
    for (file, (path, lines)) in files.iter().enumerate() {
        for (name, definition) in outline::qualified(path, lines)
            .into_iter()
            .filter(|(_, d)| !d.has_members)
        {
            let text = format!("{name}\n{}", lines[definition.lines.clone()].join("\n"));
            let whole = text
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .map(str::to_lowercase);
            let held: HashSet<_> = whole.chain(text::words(&text)).collect();
            all.push((0.0, held, (file, name, definition)));
        }
    }
    let usual = all.iter().map(|(_, held, _)| held.len()).sum::<usize>() as f64 / all.len() as f64;
    for (word, weight) in terms(words) {
        let lower = word.to_lowercase();
        let holders = all
            .iter()
            .filter(|(_, held, _)| held.contains(&lower))
            .count() as f64;
        let definers = all
            .iter()
            .filter(|(.., (_, _, definition))| definition.name == word)
            .count() as f64;
        let rarity = (1.0 + all.len() as f64 / holders).ln();
        for (score, held, (_, name, definition)) in
            all.iter_mut().filter(|(_, held, _)| held.contains(&lower))
        {
            let in_name =
                name.split('.').any(|part| part == word) || text::words(name).contains(&lower);
            if definition.name == word {
                *score += DEFINING * weight * weight / definers;
            }
            // A long function holds many words by chance.
            let length = (held.len() as f64 / usual).max(1.0).sqrt();
            *score += weight * weight * rarity * if in_name { 1.5 } else { 1.0 / length };
        }
    }
    all.retain(|(score, ..)| *score > 0.0);
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().map(|(.., found)| found).collect()
}
