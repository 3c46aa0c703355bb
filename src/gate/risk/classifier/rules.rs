//! Loads `rules.yaml`, whose header explains the fields, and matches its rules against a file.

use std::collections::{BTreeMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::record::Tier;

/// The built-in rules, read on first use.
pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    crate::yaml::parse(include_bytes!("rules.yaml"), 1 << 20).expect("the built-in rules are valid")
});

/// The sections of `rules.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub pinned: Vec<Rule>,
    pub settled: Vec<Rule>,
    pub enough: Enough,
    pub topics: Vec<Topic>,
    pub guards: Guards,
    pub access: Access,
    pub escaping: Vec<Escaping>,
    pub tests: Vec<Rule>,
    pub secrets: Vec<Rule>,
    pub copy: Vec<Rule>,
    pub components: Vec<Rule>,
    pub contracts: Vec<Rule>,
    pub requests: Requests,
}

/// How much of a topic's vocabulary makes code sensitive, by what else is known of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enough {
    pub likely: Threshold,
    pub possible: Threshold,
    pub otherwise: Threshold,
    pub definition: Threshold,
    pub in_sensitive_file: Threshold,
}

/// A number of different terms, and the share of the lines that must have one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    pub terms: usize,
    pub percent: usize,
}

/// A sensitive subject, such as payments, with the phrases that show it in paths and in code.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    pub name: String,
    pub certain: String,
    pub likely: String,
    pub possible: String,
    pub senses: BTreeMap<String, String>,
    pub marks: String,
    pub terms: String,
}

/// The phrases of lines that protect something, in code about any subject.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Guards {
    pub checks: String,
    pub exemptions: String,
    pub defences: String,
    pub secrets: String,
    pub owners: String,
    pub conditions: String,
}

/// The words by which the parts of a clause are recognised.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub askers: Names,
    pub holders: Names,
    pub people: Names,
    pub groups: Names,
    pub ranks: Names,
    pub audiences: Names,
    pub predicates: Names,
    pub exits: Names,
    pub queries: Names,
    pub strict_queries: Names,
}

/// How one family of templates writes output with and without escaping.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escaping {
    only: Names,
    pub raw: Pattern,
    #[serde(default)]
    pub escaped: Pattern,
}

impl Escaping {
    /// Whether the file at `path` is of this family.
    pub fn applies_to(&self, path: &PathParts) -> bool {
        self.only.has(path.extension)
    }
}

/// A regular expression, in which white space means nothing. An empty one matches nothing.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    source: String,
    /// Built on first use, like the searcher of [`Literals`].
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

impl Pattern {
    /// Each match in `text`.
    pub fn find_all<'t>(&self, text: &'t [u8]) -> Vec<&'t [u8]> {
        if self.source.is_empty() {
            return Vec::new();
        }
        let regex = self.regex.get_or_init(|| {
            RegexBuilder::new(&self.source)
                .unicode(false)
                .ignore_whitespace(true)
                .build()
                .expect("the built-in patterns are valid")
        });
        regex.find_iter(text).map(|it| it.as_bytes()).collect()
    }
}

/// The phrases that give a request its tier.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub harmless: String,
    #[serde(rename = "L4")]
    pub sensitive: String,
    #[serde(rename = "L3")]
    pub contracts: String,
}

/// A tier for the files that have certain paths or contents.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    tier: Tier,
    reason: String,
    names: Names,
    folders: Names,
    extensions: Names,
    words: Names,
    only: Names,
    except: Names,
    with: Literals,
    unless: Literals,
}

/// A path, taken apart once. Case is dropped, because some file systems ignore it.
pub struct PathParts<'a> {
    name: &'a str,
    /// The extension, or `-` for a name that has none, as the rules write it.
    extension: &'a str,
    /// Each folder, and each pair of a folder and its child.
    folders: Vec<&'a str>,
    words: Vec<String>,
}

impl<'a> PathParts<'a> {
    /// `words` come from the path as it was written, since its capitals separate them.
    pub fn new(lower_case: &'a str, words: Vec<String>) -> Self {
        let mut folders = Vec::new();
        let mut parent_start = None;
        let mut start = 0;
        for (end, _) in lower_case.match_indices('/') {
            folders.push(&lower_case[start..end]);
            if let Some(parent_start) = parent_start {
                folders.push(&lower_case[parent_start..end]);
            }
            parent_start = Some(start);
            start = end + 1;
        }
        let name = &lower_case[start..];
        Self {
            name,
            extension: name
                .rsplit_once('.')
                .map_or("-", |(_, extension)| extension),
            folders,
            words,
        }
    }
}

impl Rule {
    /// Whether the path is one that this rule is about.
    pub fn selects(&self, path: &PathParts) -> bool {
        self.selection(path).is_some()
    }

    /// The tier and the reason, if the rule holds. `with` needs one side, and `unless` every side.
    pub fn apply(&self, path: &PathParts, sides: &[&[u8]]) -> Option<(Tier, String)> {
        let mut sign = self.selection(path)?;
        if !self.with.texts.is_empty() {
            sign = format!("it has `{}`", self.with.find(sides)?.trim());
        }
        // A link or a submodule has no contents to show that it is harmless.
        if !self.unless.texts.is_empty() && (sides.is_empty() || self.unless.find(sides).is_some())
        {
            return None;
        }
        Some((self.tier, format!("{} ({sign})", self.reason)))
    }

    /// What in the path the rule selects it by, if it does.
    fn selection(&self, path: &PathParts) -> Option<String> {
        if !self.only.is_empty() && self.only.find([path.extension]).is_none() {
            return None;
        }
        if self.except.find(path.name.split('.')).is_some() {
            return None;
        }
        let selectors = [&self.names, &self.folders, &self.extensions, &self.words];
        if selectors.iter().all(|names| names.is_empty()) {
            // Such a rule goes by the contents, which then give the sign.
            Some(String::new())
        } else if let Some(name) = self.names.find([path.name]) {
            Some(format!("named `{name}`"))
        } else if let Some(extension) = self.extensions.find([path.extension]) {
            Some(format!("`.{extension}`"))
        } else if let Some(folder) = self.folders.find(path.folders.iter().copied()) {
            Some(format!("in `{folder}/`"))
        } else {
            let word = self.words.find(path.words.iter().map(String::as_str))?;
            Some(format!("its path has `{word}`"))
        }
    }
}

/// A list of names, each of which may have one `*`.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Names {
    whole: HashSet<String>,
    /// Each pattern, with the place of its `*`.
    wild: Vec<(String, usize)>,
}

impl From<String> for Names {
    fn from(list: String) -> Self {
        let mut names = Self::default();
        for name in list.split_whitespace() {
            match name.find('*') {
                Some(star) => names.wild.push((name.into(), star)),
                None => {
                    names.whole.insert(name.into());
                }
            }
        }
        names
    }
}

impl Names {
    /// Whether `word` is one of the names.
    pub fn has(&self, word: &str) -> bool {
        self.matching(word).is_some()
    }

    /// Whether any of `words` is.
    pub fn has_any(&self, words: &[String]) -> bool {
        words.iter().any(|word| self.has(word))
    }
    fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.wild.is_empty()
    }

    /// The first of these names or patterns that a candidate matches.
    fn find<'a>(&self, candidates: impl IntoIterator<Item = &'a str>) -> Option<&str> {
        if self.is_empty() {
            return None;
        }
        candidates.into_iter().find_map(|it| self.matching(it))
    }

    fn matching(&self, candidate: &str) -> Option<&str> {
        if let Some(name) = self.whole.get(candidate) {
            return Some(name);
        }
        let (pattern, _) = self.wild.iter().find(|(pattern, star)| {
            candidate
                .strip_prefix(&pattern[..*star])
                .is_some_and(|rest| rest.ends_with(&pattern[star + 1..]))
        })?;
        Some(pattern)
    }
}

/// A list of texts to look for in a file's contents.
#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Literals {
    texts: Vec<String>,
    /// Built on first use, so that a small change pays only for the rules that it meets.
    #[serde(skip)]
    searcher: OnceLock<AhoCorasick>,
}

impl Literals {
    /// The first of these texts that either side has.
    fn find(&self, sides: &[&[u8]]) -> Option<&str> {
        let found = sides.iter().find_map(|side| self.searcher().find(side))?;
        Some(&self.texts[found.pattern()])
    }

    fn searcher(&self) -> &AhoCorasick {
        self.searcher.get_or_init(|| {
            // Only a leftmost search uses the vector instructions.
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .build(&self.texts)
                .expect("a short list of literals")
        })
    }
}
