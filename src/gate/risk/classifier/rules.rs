//! Loads `rules.yaml`, whose header explains the fields, and matches its rules against a file.

use std::collections::{BTreeMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use serde::Deserialize;

use crate::record::Tier;

pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    crate::yaml::parse(include_bytes!("rules.yaml"), 1 << 20).expect("the built-in rules are valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub pinned: Vec<Rule>,
    pub settled: Vec<Rule>,
    pub enough: Enough,
    pub topics: Vec<Topic>,
    pub guards: Guards,
    pub tests: Vec<Rule>,
    pub secrets: Vec<Rule>,
    pub copy: Vec<Rule>,
    pub components: Vec<Rule>,
    pub contracts: Vec<Rule>,
    pub requests: Requests,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enough {
    pub likely: Threshold,
    pub possible: Threshold,
    pub otherwise: Threshold,
    pub definition: Threshold,
    pub in_sensitive_file: Threshold,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    pub terms: usize,
    pub percent: usize,
}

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub harmless: String,
    #[serde(rename = "L4")]
    pub sensitive: String,
    #[serde(rename = "L3")]
    pub contracts: String,
}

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
pub struct File<'a> {
    name: &'a str,
    extension: &'a str,
    /// Each folder, and each pair of a folder and its child.
    folders: Vec<&'a str>,
    words: Vec<String>,
}

impl<'a> File<'a> {
    pub fn new(lower_case: &'a str, words: Vec<String>) -> Self {
        let (mut folders, mut parent, mut start) = (Vec::new(), None, 0);
        for (end, _) in lower_case.match_indices('/') {
            folders.push(&lower_case[start..end]);
            folders.extend(parent.map(|parent| &lower_case[parent..end]));
            (parent, start) = (Some(start), end + 1);
        }
        let name = &lower_case[start..];
        Self {
            name,
            extension: name.rsplit_once('.').map_or("-", |parts| parts.1),
            folders,
            words,
        }
    }
}

impl Rule {
    /// Whether the path is one that this rule is about.
    pub fn selects(&self, file: &File) -> bool {
        self.selection(file).is_some()
    }

    /// The tier and the reason, if the rule holds. `with` needs one side, and `unless` every side.
    pub fn apply(&self, file: &File, sides: &[&[u8]]) -> Option<(Tier, String)> {
        let mut sign = self.selection(file)?;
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

    fn selection(&self, file: &File) -> Option<String> {
        if !self.only.is_empty() && self.only.find([file.extension]).is_none()
            || self.except.find(file.name.split('.')).is_some()
        {
            return None;
        }
        if [&self.names, &self.folders, &self.extensions, &self.words]
            .iter()
            .all(|names| names.is_empty())
        {
            return Some(String::new());
        }
        let name = || {
            self.names
                .find([file.name])
                .map(|name| format!("named `{name}`"))
        };
        let extension = || {
            self.extensions
                .find([file.extension])
                .map(|found| format!("`.{found}`"))
        };
        let folder = || {
            self.folders
                .find(file.folders.iter().copied())
                .map(|found| format!("in `{found}/`"))
        };
        let word = || self.words.find(file.words.iter().map(String::as_str));
        name()
            .or_else(extension)
            .or_else(folder)
            .or_else(|| Some(format!("its path has `{}`", word()?)))
    }
}

#[derive(Default, Deserialize)]
#[serde(from = "String")]
struct Names {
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
                None => _ = names.whole.insert(name.into()),
            }
        }
        names
    }
}

impl Names {
    fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.wild.is_empty()
    }

    /// The first of these names or patterns that a candidate matches.
    fn find<'a>(&self, candidates: impl IntoIterator<Item = &'a str>) -> Option<&str> {
        if self.is_empty() {
            return None;
        }
        candidates.into_iter().find_map(|candidate| {
            let fits = |(pattern, star): &&(String, usize)| {
                candidate
                    .strip_prefix(&pattern[..*star])
                    .is_some_and(|rest| rest.ends_with(&pattern[star + 1..]))
            };
            self.whole
                .get(candidate)
                .or_else(|| Some(&self.wild.iter().find(fits)?.0))
                .map(String::as_str)
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Literals {
    texts: Vec<String>,
    /// Built on first use, so that a small change pays only for the rules that it meets.
    #[serde(skip)]
    searcher: OnceLock<AhoCorasick>,
}

impl Literals {
    fn find(&self, sides: &[&[u8]]) -> Option<&str> {
        // Only a leftmost search uses the vector instructions.
        let build = || {
            let searcher = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .build(&self.texts);
            searcher.expect("a short list of literals")
        };
        let found = sides
            .iter()
            .find_map(|side| self.searcher.get_or_init(build).find(side))?;
        Some(&self.texts[found.pattern()])
    }
}
