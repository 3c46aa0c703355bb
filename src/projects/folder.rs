//! One committed folder, and the questions that detection asks of it.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use super::joined;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::{config, text, yaml};

/// How many of the files that fit one pattern are read.
const MAX_READ: usize = 20;

/// A folder of a commit.
pub struct Folder<'a> {
    repo: &'a Repo,
    tree: Oid,
    /// Its path from the repository's root. The root's own is empty.
    pub path: String,
    /// The names of its entries.
    names: Vec<String>,
    /// The answers of [`Self::holds`]. A workspace is asked the same for each of its members.
    answers: RefCell<HashMap<String, Option<String>>>,
}

impl<'a> Folder<'a> {
    /// Lists the folder whose content is `tree`.
    pub fn new(repo: &'a Repo, tree: Oid, path: String) -> Result<Self> {
        Ok(Self {
            repo,
            tree,
            path,
            names: repo.names(tree, "")?,
            answers: RefCell::default(),
        })
    }

    /// The folders in it that are `wanted`, going by their name and their path.
    pub fn children(&self, wanted: impl Fn(&str, &str) -> bool) -> Result<Vec<Self>> {
        let mut children = Vec::new();
        for (name, tree) in self.repo.folders(self.tree, "")? {
            let path = joined(&self.path, &name);
            if wanted(&name, &path) {
                children.push(Self::new(self.repo, tree, path)?);
            }
        }
        Ok(children)
    }

    /// The first entry whose name fits a pattern, in which one `*` may stand for any text.
    pub fn named(&self, pattern: &str) -> Option<&str> {
        self.names
            .iter()
            .find(|name| fits(pattern, name))
            .map(String::as_str)
    }

    /// The text of a file, with LF line endings. It is empty if there is no such file.
    pub fn text(&self, file: &str) -> Result<String> {
        let bytes = self.repo.read(self.tree, file)?.unwrap_or_default();
        Ok(text::decode(&bytes)
            .lines()
            .flat_map(|line| [line, "\n"])
            .collect())
    }

    /// The value of a key such as `a.b`. It is null if there is none, or if the file cannot be
    /// parsed.
    pub fn setting(&self, file: &str, key: &str) -> Result<Value> {
        let text = self.text(file)?;
        let all: Value = match file.rsplit('.').next().unwrap_or_default() {
            "toml" => toml::from_str(&text).unwrap_or_default(),
            "json" => serde_json::from_str(&text).unwrap_or_default(),
            "yaml" => yaml::parse(text.as_bytes(), config::MAX_BYTES).unwrap_or_default(),
            _ => return Ok(go_directive(&text, key)),
        };
        Ok(key
            .split('.')
            .fold(&all, |value, part| &value[part])
            .clone())
    }

    /// Tests a condition of `ecosystems.yaml`. If it holds, returns it with the file that it holds
    /// for.
    pub fn holds(&self, condition: &str) -> Result<Option<String>> {
        if let Some(answer) = self.answers.borrow().get(condition) {
            return Ok(answer.clone());
        }
        let answer = self.test(condition)?;
        let mut answers = self.answers.borrow_mut();
        answers.insert(condition.into(), answer.clone());
        Ok(answer)
    }

    fn test(&self, condition: &str) -> Result<Option<String>> {
        let mut parts = condition.splitn(3, ' ');
        let patterns = parts.next().unwrap_or_default();
        let verb = parts.next().unwrap_or_default();
        let what = parts.next().unwrap_or_default();
        for pattern in patterns.split(',') {
            for file in self.files_that_fit(pattern)? {
                let holds = match verb {
                    // With this, a text that starts with a line break also matches on the first
                    // line.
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

    /// The first few paths that fit a pattern such as `test/*.rb`.
    fn files_that_fit(&self, pattern: &str) -> Result<Vec<String>> {
        let (inner, name_pattern) = pattern.rsplit_once('/').unwrap_or(("", pattern));
        let names = if inner.is_empty() {
            &self.names
        } else {
            &self.repo.names(self.tree, inner)?
        };
        let fitting = names.iter().filter(|name| fits(name_pattern, name));
        Ok(fitting
            .take(MAX_READ)
            .map(|name| joined(inner, name))
            .collect())
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// Whether a Makefile has a rule for `target`, or a justfile a recipe, which may take parameters.
fn defines(text: &str, target: &str) -> bool {
    text.lines()
        .filter_map(|line| line.trim_start_matches('@').strip_prefix(target))
        .any(|rest| {
            let sets_variable = rest.trim_start().starts_with(['=', '?']) || rest.contains(":=");
            rest.starts_with([':', ' ']) && rest.contains(':') && !sets_variable
        })
}

/// The arguments of a directive in `go.mod` or `go.work`, on its line or in its block.
fn go_directive(text: &str, directive: &str) -> Value {
    let uncommented = text
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default());
    let mut words = uncommented
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches('"'));
    let mut arguments = Vec::new();
    // `any` consumes the words up to the directive, which leaves its argument next.
    while words.any(|word| word == directive) {
        match words.next() {
            Some("(") => arguments.extend(words.by_ref().take_while(|word| *word != ")")),
            word => arguments.extend(word),
        }
    }
    arguments.into()
}
