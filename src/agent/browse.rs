//! The tools that read: list, search and read. They see a tree's files, so nothing that git ignores
//! and nothing behind a link.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::json;

use super::steps::{Observation, arguments};
use crate::code::{Source, edit, outline, search};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::model::{Tool, ToolCall};
use crate::paths;
use crate::text::{self, count};

/// Of a line that a search shows. A longer one was generated.
const MATCH_LENGTH: usize = 200;

#[derive(Clone, Copy)]
pub struct Browser<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    /// How many bytes one answer should have.
    pub room: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    path: Option<String>,
    pattern: Option<String>,
    definition: Option<String>,
    start: Option<usize>,
    end: Option<usize>,
}

pub fn tools() -> Vec<Tool> {
    let (text, line) = (
        json!({"type": "string", "maxLength": 200}),
        json!({"type": "integer", "minimum": 1}),
    );
    vec![
        Tool::new("list", "List a folder's files", json!({"path?": text})),
        Tool::new(
            "search",
            "Find lines by regex",
            json!({"pattern": text, "path?": text}),
        ),
        Tool::new(
            "read",
            "Read a file, one function or class of it, or a range of lines",
            json!({"path": text, "definition?": definition_name(), "start?": line, "end?": line}),
        ),
    ]
}

/// The schema of `name` or `Holder.name`.
pub fn definition_name() -> serde_json::Value {
    json!({"type": "string", "pattern": "^[A-Za-z0-9_$.]{1,100}$"})
}

/// A path from the repository's root, as a model may have spelt it.
pub fn plain_path(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_end_matches('/');
    if path == "." { "" } else { path }
}

/// Lines of a file under their place, in a fence that they cannot close.
pub fn excerpt(path: &str, lines: &[&str], range: Range<usize>) -> String {
    let place = match range.len() == lines.len() {
        true => path.into(),
        false => format!(
            "{path}, lines {}-{} of {}",
            range.start + 1,
            range.end,
            lines.len()
        ),
    };
    format!(
        "{place}:\n{}",
        text::fenced(
            paths::language(path).unwrap_or_default(),
            &lines[range].join("\n")
        )
    )
}

/// As many of `lines` as fit in `room` bytes.
fn fitting<T: AsRef<str>>(lines: &[T], room: usize) -> usize {
    let sums = lines.iter().scan(0, |sum, line| {
        *sum += line.as_ref().len() + 1;
        Some(*sum)
    });
    sums.take_while(|&sum| sum <= room).count()
}

impl Browser<'_> {
    pub fn call(&self, call: &ToolCall) -> Result<Observation> {
        let Arguments {
            path,
            pattern,
            definition,
            start,
            end,
        } = arguments(call)?;
        let path = plain_path(path.as_deref().unwrap_or_default());
        match call.name.as_str() {
            "list" => self.list(path),
            "search" => self.search(&pattern.unwrap_or_default(), path),
            _ => self.read(
                path,
                definition.as_deref().filter(|name| !name.is_empty()),
                start,
                end,
            ),
        }
    }

    fn paths(&self) -> Result<Vec<String>> {
        Ok(self
            .repo
            .blobs(self.tree)?
            .into_iter()
            .map(|(path, _)| path)
            .collect())
    }

    /// The error for a path that is not there, with those that may have been meant.
    pub fn missing(&self, path: &str) -> Error {
        let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let mut close = self.paths().unwrap_or_default();
        close.retain(|other| strsim::sorensen_dice(&name(other), &name(path)) > 0.7);
        let hint = if close.is_empty() {
            String::new()
        } else {
            format!(". There is: {}", text::some_of(&close))
        };
        Error::input(format!("{path} is not among the repository's files{hint}"))
    }

    pub fn source(&self, path: &str) -> Result<Source> {
        match self.repo.entry(self.tree, path)? {
            Some(entry) if entry.is_file() => Source::of_file(path, &self.repo.blob(entry.id)?),
            Some(_) => Err(Error::input(format!(
                "{path} is a folder, a link or a submodule"
            ))),
            None => Err(self.missing(path)),
        }
    }

    /// Every file below the folder if they are few, and otherwise its own files and folders.
    fn list(&self, folder: &str) -> Result<Observation> {
        let mut paths = self.paths()?;
        paths.retain(|path| std::path::Path::new(path).starts_with(folder));
        if paths.is_empty() && !folder.is_empty() {
            return Err(self.missing(folder));
        }
        if fitting(&paths, self.room / 2) < paths.len() {
            let skip = folder.len() + 1;
            let child = |path: &String| match path.get(skip..).and_then(|rest| rest.find('/')) {
                Some(at) => path[..=skip + at].to_owned(),
                None => path.clone(),
            };
            paths = paths
                .iter()
                .map(child)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
        }
        let line = format!("list {}", if folder.is_empty() { "." } else { folder });
        Ok(Observation {
            line,
            text: self.abridged(&paths, "search for a name"),
        })
    }

    fn abridged(&self, lines: &[String], advice: &str) -> String {
        let shown = fitting(lines, self.room);
        let rest =
            (shown < lines.len()).then(|| format!("\n[{} more; {advice}]", lines.len() - shown));
        lines[..shown].join("\n") + &rest.unwrap_or_default()
    }

    /// The lines that hold `name`, if it is a name and they are few.
    pub fn places_of(&self, name: &str) -> Result<Option<String>> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Ok(None);
        }
        let found = self.search(&format!(r"\b{name}\b"), "")?.text;
        Ok((found.contains('\n') && found.len() <= self.room / 3)
            .then(|| format!("{name} appears in:\n{found}")))
    }

    /// `within` is a file, a folder or a glob. What is no regex is searched for as it is.
    fn search(&self, pattern: &str, within: &str) -> Result<Observation> {
        let build = |pattern: &str| RegexBuilder::new(pattern).build();
        let regex = build(pattern)
            .or_else(|_| build(&regex::escape(pattern)))
            .ok()
            .filter(|_| !pattern.is_empty());
        let regex = regex.ok_or_else(|| Error::input("the pattern is empty or too large"))?;
        let glob = globset::Glob::new(within)
            .ok()
            .map(|glob| glob.compile_matcher());
        let wanted = |path: &str| {
            std::path::Path::new(path).starts_with(within)
                || glob.as_ref().is_some_and(|glob| glob.is_match(path))
        };
        if !within.is_empty() && !self.paths()?.iter().any(|path| wanted(path)) {
            return Err(self.missing(within));
        }
        let mut files = search::search(self.repo, self.tree, &regex, wanted)?;
        files.sort_by_key(|file| {
            (
                paths::program_language(&file.path).is_none(),
                paths::is_test(&file.path),
            )
        });
        let mut lines = Vec::new();
        for search::FileMatches { path, lines: found } in &files {
            lines.push(format!("{path}:"));
            lines.extend(
                found
                    .iter()
                    .map(|(at, line)| format!("{at}: {}", text::shorten(line, MATCH_LENGTH))),
            );
        }
        let total = count(lines.len() - files.len(), "line");
        let mut text = if files.is_empty() {
            "No line matches.".into()
        } else {
            self.abridged(&lines, "narrow the search")
        };
        if fitting(&lines, self.room) < lines.len() {
            let counts: Vec<_> = files
                .iter()
                .map(|file| format!("{} ({})", file.path, file.lines.len()))
                .collect();
            text += &format!(
                "\nIn all: {}",
                text::abridge(&counts.join(", "), self.room / 4)
            );
        }
        Ok(Observation {
            line: format!("search {}: {total}", text::shorten(pattern, 60)),
            text,
        })
    }

    fn read(
        &self,
        path: &str,
        name: Option<&str>,
        start: Option<usize>,
        end: Option<usize>,
    ) -> Result<Observation> {
        let source = self.source(path)?;
        let lines: Vec<_> = source.text().lines().collect();
        let range = match (name, start, end) {
            (Some(name), None, _) => {
                // Overloads stand together, and are read together.
                let found = outline::named(path, &lines, name);
                match (found.first(), found.last()) {
                    (Some((first, a)), Some((last, b))) if first == last => {
                        a.lines.start..b.lines.end
                    }
                    _ => {
                        edit::definition(path, &lines, name)
                            .map_err(Error::input)?
                            .lines
                    }
                }
            }
            _ => start.unwrap_or(1).saturating_sub(1)..end.unwrap_or(usize::MAX).min(lines.len()),
        };
        if range.is_empty() && !lines.is_empty() {
            return Err(Error::input(format!(
                "{path} has the lines 1 to {}",
                lines.len()
            )));
        }
        // What is asked for by name or by number is worth more room than a guess.
        let is_guess = name.is_none() && start.is_none() && end.is_none();
        let shown = fitting(
            &lines[range.start.min(lines.len())..range.end],
            self.room * if is_guess { 1 } else { 2 },
        );
        if shown < range.len()
            && start.or(end).is_none()
            && let Some(outline) = self.outline(path, &lines, &range)
        {
            return Ok(Observation {
                line: format!("read {path}: its outline"),
                text: outline,
            });
        }
        let (first, last) = (
            range.start.min(lines.len()),
            (range.start + shown.max(1)).min(lines.len()),
        );
        let more = (last < range.end).then(|| format!("\n[It goes on at line {}.]", last + 1));
        let text = text::abridge(&excerpt(path, &lines, first..last), self.room * 3).into_owned();
        let place = if last - first == lines.len() {
            String::new()
        } else {
            format!(":{}-{last}", first + 1)
        };
        Ok(Observation {
            line: format!("read {path}{place}"),
            text: text + &more.unwrap_or_default(),
        })
    }

    /// The definitions inside `range`, without their members if those are too many.
    fn outline(&self, path: &str, lines: &[&str], range: &Range<usize>) -> Option<String> {
        let mut inside = outline::qualified(path, lines);
        inside.retain(|(_, d)| range.contains(&d.header) && d.lines != *range);
        let entries = |all: &[(String, outline::Definition)]| -> Vec<_> {
            all.iter()
                .map(|(name, d)| format!("{name} {}-{}", d.lines.start + 1, d.lines.end))
                .collect()
        };
        if fitting(&entries(&inside), self.room) < inside.len()
            && inside.iter().any(|(name, _)| !name.contains('.'))
        {
            inside.retain(|(name, _)| !name.contains('.'));
        }
        let listed =
            (inside.len() > 1).then(|| self.abridged(&entries(&inside), "search for a name"))?;
        Some(format!(
            "{path} has {} lines. Read one of these definitions, or a range:\n{listed}",
            lines.len()
        ))
    }
}
