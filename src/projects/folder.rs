//! One committed folder, and the questions that detection asks of it.

use serde_json::Value;

use crate::code::Source;
use crate::error::Result;
use crate::git::{Oid, Repo};

/// Of the files that fit one pattern.
const MOST_READ: usize = 20;

pub struct Folder<'a> {
    repo: &'a Repo,
    tree: Oid,
    /// From the root, which is empty.
    pub path: String,
    names: Vec<String>,
}

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// A rule of Make's or a recipe of just's, which may have parameters. Not a variable.
fn defines(text: &str, target: &str) -> bool {
    let is_rule =
        |rest: &str| rest.starts_with([':', ' ']) && !rest.trim_start().starts_with(['=', '?']);
    let mut rests = text
        .lines()
        .filter_map(|line| line.trim_start_matches('@').strip_prefix(target));
    rests.any(|rest| is_rule(rest) && rest.contains(':') && !rest.contains(":="))
}

impl<'a> Folder<'a> {
    pub fn new(repo: &'a Repo, tree: Oid, path: String) -> Result<Self> {
        Ok(Self {
            repo,
            tree,
            path,
            names: repo.names(tree, "")?,
        })
    }

    /// The folders in it that are `wanted`, by their name and their path.
    pub fn children(&self, wanted: impl Fn(&str, &str) -> bool) -> Result<Vec<Self>> {
        let inner = self.repo.folders(self.tree, "")?.into_iter();
        let inner = inner.map(|(name, tree)| (super::joined(&self.path, &name), name, tree));
        inner
            .filter(|(path, name, _)| wanted(name, path))
            .map(|(path, _, tree)| Self::new(self.repo, tree, path))
            .collect()
    }

    pub fn named(&self, pattern: &str) -> Option<&str> {
        self.names
            .iter()
            .find(|name| fits(pattern, name))
            .map(String::as_str)
    }

    pub fn text(&self, file: &str) -> Result<String> {
        let bytes = self.repo.read(self.tree, file)?.unwrap_or_default();
        Ok(Source::decode(&bytes)
            .map(|source| source.text().into())
            .unwrap_or_default())
    }

    /// The value at `a.b`; null if there is none, or if the file cannot be parsed.
    pub fn setting(&self, file: &str, key: &str) -> Result<Value> {
        let text = self.text(file)?;
        let all: Value = match file.rsplit('.').next().unwrap_or_default() {
            "toml" => toml::from_str(&text).unwrap_or_default(),
            "json" => serde_json::from_str(&text).unwrap_or_default(),
            "yaml" => {
                crate::yaml::parse(text.as_bytes(), crate::config::MAX_BYTES).unwrap_or_default()
            }
            _ => return Ok(go_directive(&text, key)),
        };
        Ok(key.split('.').fold(&all, |value, key| &value[key]).clone())
    }

    /// A condition of the table. Returns it as it holds, for one file.
    pub fn holds(&self, condition: &str) -> Result<Option<String>> {
        let mut parts = condition.splitn(3, ' ');
        let [patterns, verb, what] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        for pattern in patterns.split(',') {
            let (folder, pattern) = pattern.rsplit_once('/').unwrap_or(("", pattern));
            let names = if folder.is_empty() {
                &self.names
            } else {
                &self.repo.names(self.tree, folder)?
            };
            for name in names
                .iter()
                .filter(|name| fits(pattern, name))
                .take(MOST_READ)
            {
                let file = super::joined(folder, name);
                let holds = match verb {
                    "has" => format!("\n{}", self.text(&file)?).contains(what),
                    "defines" => defines(&self.text(&file)?, what),
                    "sets" => !self.setting(&file, what)?.is_null(),
                    _ => return Ok(Some(file)),
                };
                if holds {
                    return Ok(Some(format!("{file} {verb} `{}`", what.trim())));
                }
            }
        }
        Ok(None)
    }
}

/// The arguments of a directive in `go.mod` or `go.work`, on its line or in its block.
fn go_directive(text: &str, directive: &str) -> Value {
    let uncommented = text
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default());
    let mut words = uncommented
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches('"'));
    let mut all = Vec::new();
    while words.any(|word| word == directive) {
        match words.next() {
            Some("(") => all.extend(words.by_ref().take_while(|word| *word != ")")),
            word => all.extend(word),
        }
    }
    all.into()
}
