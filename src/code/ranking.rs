//! Ranks a repository's files and definitions by their bearing on a request.

use std::collections::{HashMap, HashSet};

use super::Mentions;
use super::index::Index;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::lang::outline::{self, Definition};
use crate::{lang, text};

/// How many words are looked for from the request, and how many from its failing checks.
const SEARCHED_WORDS: usize = 64;
/// How many files one request may have parsed. Those that share most with it go first.
const MAX_PARSED: usize = 2000;

/// The weight of a word that the request writes as code.
const CODE_WEIGHT: f64 = 1.0;
/// The weight of any other word of the request.
const PROSE_WEIGHT: f64 = 0.5;
/// The weight of a name from a failing check.
const CLUE_WEIGHT: f64 = 0.3;

/// How many times more it counts to define a word than to hold it.
const DEFINING_FACTOR: f64 = 10.0;
/// How many times more a word counts in a function's name than in its body.
const NAMING_FACTOR: f64 = 1.5;
/// What a file gains when the request spells its name.
const NAMED_BONUS: f64 = 100.0;
/// What a file gains when a traceback passes through it.
const TRACED_BONUS: f64 = 3.0;

/// A file, with how much it has to do with a request.
pub struct RankedFile {
    pub path: String,
    /// Whether the request spells its name.
    pub is_named: bool,
    pub score: f64,
}

/// A tree's text files, the likeliest first.
pub struct FileRanking(pub Vec<RankedFile>);

/// A word to look for.
struct Term<'a> {
    word: &'a str,
    weight: f64,
}

/// The words of a request and of its failing checks that are worth looking for.
fn terms(mentions: &Mentions) -> Vec<Term<'_>> {
    let mut asked = mentions.identifiers();
    // Where there are too many, those that are written as code must not be the ones cut off.
    asked.sort_by_key(|word| !mentions.stresses(word));
    let mut terms = Vec::new();
    for word in asked.into_iter().take(SEARCHED_WORDS) {
        let weight = if mentions.stresses(word) {
            CODE_WEIGHT
        } else {
            PROSE_WEIGHT
        };
        terms.push(Term { word, weight });
    }
    for word in mentions.clue_names().into_iter().take(SEARCHED_WORDS) {
        terms.push(Term {
            word,
            weight: CLUE_WEIGHT,
        });
    }
    terms
}

impl FileRanking {
    /// Ranks the text files of a tree, and any other file that the request names.
    pub fn new(repo: &Repo, tree: Oid, mentions: &Mentions) -> Result<Self> {
        let mut files = repo.blobs(tree)?;
        files.retain(|(path, _)| lang::tag(path).is_some() || mentions.names_path(path));
        let mut index = Index::new(repo, files)?;
        let scores = score_contents(&mut index, &terms(mentions))?;

        let asked: Vec<_> = mentions.identifiers().into_iter().map(singular).collect();
        let mut ranked = Vec::new();
        for (file, (path, _)) in index.files.iter().enumerate() {
            let is_named = mentions.names_path(path);
            let path_words = text::words(path);
            let in_path = path_words
                .iter()
                .filter(|word| asked.contains(&singular(word)));
            let mut score = scores.get(&file).unwrap_or(&0.0) + in_path.count() as f64;
            if is_named {
                score += NAMED_BONUS;
            } else if mentions.traces(path) {
                score += TRACED_BONUS;
            }
            ranked.push(RankedFile {
                path: path.clone(),
                is_named,
                score,
            });
        }
        index.save();
        // Scores are rounded, so that among files which tie the one nearest the root comes first.
        ranked.sort_by_cached_key(|file| {
            (-(file.score * 1e3) as i64, file.path.matches('/').count())
        });
        Ok(Self(ranked))
    }
}

/// Scores each file of the index by the terms that it holds and defines.
fn score_contents(index: &mut Index, terms: &[Term]) -> Result<HashMap<usize, f64>> {
    let holders: Vec<_> = terms.iter().map(|term| index.holding(term.word)).collect();
    let mut scores = HashMap::new();
    for (term, files) in terms.iter().zip(&holders) {
        share_out(&mut scores, files, term.weight);
    }

    // A hash map's order differs from run to run, so ties go by position, and the same files are
    // parsed each time.
    let mut closest: Vec<_> = scores.keys().copied().collect();
    closest.sort_by(|one, other| scores[other].total_cmp(&scores[one]).then(one.cmp(other)));
    closest.truncate(MAX_PARSED);
    index.parse(closest)?;
    for (term, mut files) in terms.iter().zip(holders) {
        files.retain(|&file| index.defines(file, term.word));
        share_out(&mut scores, &files, DEFINING_FACTOR * term.weight);
    }
    Ok(scores)
}

/// Divides a weight among files, since a word that is in many says little about any of them.
fn share_out(scores: &mut HashMap<usize, f64>, files: &[usize], weight: f64) {
    for &file in files {
        *scores.entry(file).or_default() += weight / files.len() as f64;
    }
}

/// A word in lower case and without a plural's `s`, so that `Users` finds `user.py`.
fn singular(word: &str) -> String {
    word.to_lowercase().trim_end_matches('s').to_owned()
}

/// A function that is being scored.
struct ScoredFunction {
    /// Its file's position among those given.
    file: usize,
    /// Its name after that of its class.
    full_name: String,
    definition: Definition,
    /// The identifiers in its name and its text, and their parts, in lower case.
    words: HashSet<String>,
    score: f64,
}

/// The functions of `files`, each a path with its lines, that share words with the request. The
/// closest comes first, each with its file's position in `files` and its full name.
pub fn relevant_definitions(
    files: &[(&str, Vec<&str>)],
    mentions: &Mentions,
) -> Vec<(usize, String, Definition)> {
    let mut functions = functions_in(files);
    let total_words: usize = functions.iter().map(|function| function.words.len()).sum();
    let usual_words = total_words as f64 / functions.len() as f64;
    for term in terms(mentions) {
        score_functions(&mut functions, &term, usual_words);
    }
    functions.retain(|function| function.score > 0.0);
    functions.sort_by(|one, other| other.score.total_cmp(&one.score));
    functions
        .into_iter()
        .map(|function| (function.file, function.full_name, function.definition))
        .collect()
}

fn functions_in(files: &[(&str, Vec<&str>)]) -> Vec<ScoredFunction> {
    let mut functions = Vec::new();
    for (file, (path, lines)) in files.iter().enumerate() {
        for (full_name, definition) in outline::qualified(path, lines) {
            if definition.has_members {
                continue;
            }
            let text = format!(
                "{full_name}\n{}",
                lines[definition.lines.clone()].join("\n")
            );
            let identifiers = text
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .map(str::to_lowercase);
            functions.push(ScoredFunction {
                file,
                full_name,
                definition,
                words: identifiers.chain(text::words(&text)).collect(),
                score: 0.0,
            });
        }
    }
    functions
}

/// Adds what one term is worth to each function that holds it. `usual_words` is how many different
/// words a function has on average.
fn score_functions(functions: &mut [ScoredFunction], term: &Term, usual_words: f64) {
    let word = term.word;
    let lower = word.to_lowercase();
    let holders = functions
        .iter()
        .filter(|function| function.words.contains(&lower))
        .count();
    let definers = functions
        .iter()
        .filter(|function| function.definition.name == word)
        .count();
    let rarity = (1.0 + functions.len() as f64 / holders as f64).ln();
    let weight = term.weight * term.weight;
    for function in functions {
        if !function.words.contains(&lower) {
            continue;
        }
        if function.definition.name == word {
            function.score += DEFINING_FACTOR * weight / definers as f64;
        }
        let is_in_name = function.full_name.split('.').any(|part| part == word)
            || text::words(&function.full_name).contains(&lower);
        let prominence = if is_in_name {
            NAMING_FACTOR
        } else {
            // A long function holds many words by chance.
            1.0 / (function.words.len() as f64 / usual_words).max(1.0).sqrt()
        };
        function.score += weight * rarity * prominence;
    }
}
