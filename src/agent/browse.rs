//! The tools that read: list, search and read. They see a tree's files, so nothing that git ignores
//! and nothing behind a link.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use globset::Glob;
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::steps::Observation;
use crate::code::search::{self, FileMatches};
use crate::code::{Source, edit};
use crate::error::{Error, Result};
use crate::git::{Oid, Repo};
use crate::lang;
use crate::lang::{Parsed, outline};
use crate::model::Tool;
use crate::text::{self, count};

/// The most characters of a line that a search shows. A longer line was generated.
const MATCH_LENGTH: usize = 200;

/// How alike two file names must be, from 0 to 1, for one to be suggested in place of the other.
const CLOSE_NAME: f64 = 0.7;

/// A view of one tree, which answers in pieces that fit a model's context.
#[derive(Clone, Copy)]
pub struct Browser<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    /// How many bytes one answer should have.
    pub room: usize,
}

/// The arguments of `list`.
#[derive(Deserialize)]
pub struct ListArguments {
    /// The folder. Without one it is the repository's root.
    path: Option<String>,
}

/// The arguments of `search`.
#[derive(Deserialize)]
pub struct SearchArguments {
    pattern: String,
    /// A file, a folder or a glob that limits the search.
    path: Option<String>,
}

/// The arguments of `read`.
#[derive(Deserialize)]
pub struct ReadArguments {
    path: String,
    definition: Option<String>,
    /// The first line, counted from 1.
    start: Option<usize>,
    /// The last line, counted from 1.
    end: Option<usize>,
}

/// The declarations of the tools that read.
pub fn tools() -> Vec<Tool> {
    let text = json!({"type": "string", "maxLength": 200});
    let line = json!({"type": "integer", "minimum": 1});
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

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Lines of a file under their place, in a fence that they cannot close.
pub fn excerpt(path: &str, lines: &[&str], range: Range<usize>) -> String {
    let place = if range.len() == lines.len() {
        path.into()
    } else {
        let first = range.start + 1;
        format!("{path}, lines {first}-{} of {}", range.end, lines.len())
    };
    let language = lang::tag(path).unwrap_or_default();
    let code = text::fenced(language, &lines[range].join("\n"));
    format!("{place}:\n{code}")
}

/// How many of the first `lines` fit in `room` bytes.
fn fitting<T: AsRef<str>>(lines: &[T], room: usize) -> usize {
    let mut bytes = 0;
    for (index, line) in lines.iter().enumerate() {
        bytes += line.as_ref().len() + 1;
        if bytes > room {
            return index;
        }
    }
    lines.len()
}

/// The file or subfolder of `folder` that `path` leads through. A subfolder ends in a slash.
fn child_of(folder: &str, path: &str) -> String {
    let skip = folder.len() + 1;
    match path.get(skip..).and_then(|rest| rest.find('/')) {
        Some(slash) => path[..=skip + slash].into(),
        None => path.into(),
    }
}

/// Compiles a model's pattern. What is no regex is searched for as it is.
fn compile(pattern: &str) -> Result<Regex> {
    match Regex::new(pattern).or_else(|_| Regex::new(&regex::escape(pattern))) {
        Ok(regex) if !pattern.is_empty() => Ok(regex),
        _ => Err(Error::input("the pattern is empty or too large")),
    }
}

/// The lines of the definition called `name`.
fn lines_of_definition(path: &str, lines: &[&str], name: &str) -> Result<Range<usize>> {
    // Overloads stand together, and are read together.
    let found = outline::named(path, lines, name);
    if let Some((first_name, first)) = found.first()
        && let Some((last_name, last)) = found.last()
        && first_name == last_name
    {
        return Ok(first.lines.start..last.lines.end);
    }
    let definition = edit::definition(path, lines, name).map_err(Error::input)?;
    Ok(definition.lines)
}

/// A line as a search shows it. It keeps its indentation, so that an edit can quote it.
fn matched_line(line: &str) -> String {
    match line.char_indices().nth(MATCH_LENGTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

/// A definition or a test in a file's outline.
struct OutlineEntry {
    name: String,
    lines: Range<usize>,
    is_member: bool,
}

/// The definitions and the tests of a file, in their order.
fn outline_of(path: &str, lines: &[&str]) -> Vec<OutlineEntry> {
    let mut entries = Vec::new();
    for (name, definition) in outline::qualified(path, lines) {
        entries.push(OutlineEntry {
            is_member: name.contains('.'),
            name,
            lines: definition.lines,
        });
    }
    let tests = Parsed::new(path, &lines.join("\n")).map(|parsed| parsed.tests());
    for (title, range) in tests.unwrap_or_default() {
        // A test that is a function is there already, and one such as `test("…")` is not.
        if entries.iter().all(|entry| entry.lines.end != range.end) {
            entries.push(OutlineEntry {
                name: format!("test \"{}\"", text::shorten(&title, MATCH_LENGTH)),
                lines: range,
                is_member: false,
            });
        }
    }
    entries.sort_by_key(|entry| entry.lines.start);
    entries
}

/// One line for each entry, with its name and its range.
fn outline_entries(entries: &[OutlineEntry]) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in entries {
        let Range { start, end } = entry.lines;
        lines.push(format!("{} {}-{end}", entry.name, start + 1));
    }
    lines
}

impl Browser<'_> {
    /// The path of every file.
    fn paths(&self) -> Result<Vec<String>> {
        let blobs = self.repo.blobs(self.tree)?;
        Ok(blobs.into_iter().map(|(path, _)| path).collect())
    }

    /// The error for a path that is not there, with those that may have been meant.
    pub fn missing(&self, path: &str) -> Error {
        let mut close = match self.paths() {
            Ok(paths) => paths,
            Err(failure) => return failure,
        };
        close.retain(|other| strsim::sorensen_dice(file_name(other), file_name(path)) > CLOSE_NAME);
        let mut message = format!("{path} is not among the repository's files");
        if !close.is_empty() {
            message += &format!(". There is: {}", text::some_of(&close));
        }
        Error::input(message)
    }

    /// The text of a regular file.
    pub fn source(&self, path: &str) -> Result<Source> {
        match self.repo.entry(self.tree, path)? {
            Some(entry) if entry.is_file() => Source::of_file(path, &self.repo.blob(entry.id)?),
            Some(_) => Err(Error::input(format!(
                "{path} is a folder, a link or a submodule"
            ))),
            None => Err(self.missing(path)),
        }
    }

    /// Lists every file below a folder if they are few, and otherwise its own files and folders.
    pub fn list(&self, arguments: &ListArguments) -> Result<Observation> {
        let folder = plain_path(arguments.path.as_deref().unwrap_or_default());
        let mut paths = self.paths()?;
        paths.retain(|path| Path::new(path).starts_with(folder));
        if paths.is_empty() && !folder.is_empty() {
            return Err(self.missing(folder));
        }
        if fitting(&paths, self.room / 2) < paths.len() {
            let children: BTreeSet<_> = paths.iter().map(|path| child_of(folder, path)).collect();
            paths = children.into_iter().collect();
        }
        Ok(Observation {
            line: format!("list {}", if folder.is_empty() { "." } else { folder }),
            text: self.abridged(&paths, "search for a name"),
        })
    }

    /// As many of `lines` as fit in one answer, with `advice` on how to get at the rest.
    pub(super) fn abridged(&self, lines: &[String], advice: &str) -> String {
        let shown = fitting(lines, self.room);
        let mut text = lines[..shown].join("\n");
        if shown < lines.len() {
            text += &format!("\n[{} more; {advice}]", lines.len() - shown);
        }
        text
    }

    /// The lines that hold `name`, if it is a name and they are few.
    pub fn places_of(&self, name: &str) -> Result<Option<String>> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Ok(None);
        }
        let files = self.matches(&compile(&format!(r"\b{name}\b"))?, "")?;
        let places = self.describe_matches(&files);
        if files.is_empty() || places.len() > self.room / 3 {
            return Ok(None);
        }
        Ok(Some(format!("{name} appears in:\n{places}")))
    }

    /// Shows the lines that match a pattern.
    pub fn search(&self, arguments: &SearchArguments) -> Result<Observation> {
        let within = plain_path(arguments.path.as_deref().unwrap_or_default());
        let files = self.matches(&compile(&arguments.pattern)?, within)?;
        let total = files.iter().map(|file| file.lines.len()).sum();
        let pattern = text::shorten(&arguments.pattern, 60);
        Ok(Observation {
            line: format!("search {pattern}: {}", count(total, "line")),
            text: self.describe_matches(&files),
        })
    }

    /// The matches in `within`, which is a file, a folder or a glob.
    fn matches(&self, regex: &Regex, within: &str) -> Result<Vec<FileMatches>> {
        let glob = Glob::new(within).ok().map(|glob| glob.compile_matcher());
        let is_wanted = |path: &str| {
            Path::new(path).starts_with(within)
                || glob.as_ref().is_some_and(|glob| glob.is_match(path))
        };
        if !within.is_empty() && !self.paths()?.iter().any(|path| is_wanted(path)) {
            return Err(self.missing(within));
        }
        let mut files = search::search(self.repo, self.tree, regex, is_wanted)?;
        // A long answer loses its end, so source comes first, then tests, then other text.
        files.sort_by_key(|file| {
            let is_code = lang::is_program(&file.path);
            (!is_code, lang::is_test(&file.path))
        });
        Ok(files)
    }

    /// The matching lines under their files. If they are too many, each file's count follows.
    fn describe_matches(&self, files: &[FileMatches]) -> String {
        if files.is_empty() {
            return "No line matches.".into();
        }
        let mut lines = Vec::new();
        let mut counts = Vec::new();
        for file in files {
            lines.push(format!("{}:", file.path));
            for (number, line) in &file.lines {
                lines.push(format!("{number}: {}", matched_line(line)));
            }
            counts.push(format!("{} ({})", file.path, file.lines.len()));
        }
        let mut text = self.abridged(&lines, "narrow the search");
        if fitting(&lines, self.room) < lines.len() {
            text += "\nIn all: ";
            text += &text::abridge(&counts.join(", "), self.room / 4);
        }
        text
    }

    /// Shows a file, a definition or a range. Of a long file or class it shows the outline.
    pub fn read(&self, arguments: &ReadArguments) -> Result<Observation> {
        let path = plain_path(&arguments.path);
        let name = arguments
            .definition
            .as_deref()
            .filter(|name| !name.is_empty());
        let source = self.source(path)?;
        let lines: Vec<_> = source.text().lines().collect();
        let range = match name {
            Some(name) if arguments.start.is_none() => lines_of_definition(path, &lines, name)?,
            _ => {
                let start = arguments.start.unwrap_or(1).saturating_sub(1);
                let end = arguments.end.unwrap_or(usize::MAX);
                start.min(lines.len())..end.min(lines.len())
            }
        };
        if range.is_empty() && !lines.is_empty() {
            return Err(Error::input(format!(
                "{path} has the lines 1 to {}",
                lines.len()
            )));
        }
        // What is asked for by name or by number is worth more room than a guess.
        let has_numbers = arguments.start.is_some() || arguments.end.is_some();
        let room = if has_numbers || name.is_some() {
            2 * self.room
        } else {
            self.room
        };
        let shown = fitting(&lines[range.clone()], room);
        if shown < range.len()
            && !has_numbers
            && let Some(outline) = self.outline(path, &lines, &range)
        {
            return Ok(Observation {
                line: format!("read {path}: its outline"),
                text: outline,
            });
        }

        // One line is shown however long it is, or the model could never get past it.
        let end = (range.start + shown.max(1)).min(lines.len());
        let code = excerpt(path, &lines, range.start..end);
        let mut text = text::abridge(&code, self.room * 3).into_owned();
        if end < range.end {
            text += &format!("\n[It goes on at line {}.]", end + 1);
        }
        let mut line = format!("read {path}");
        if end - range.start < lines.len() {
            line += &format!(":{}-{end}", range.start + 1);
        }
        Ok(Observation { line, text })
    }

    /// The definitions inside `range`, without their members if those are too many.
    fn outline(&self, path: &str, lines: &[&str], range: &Range<usize>) -> Option<String> {
        let mut inside = outline_of(path, lines);
        // The definition that was asked for is left out, since reading it would only lead back
        // here.
        inside.retain(|inner| range.contains(&inner.lines.start) && inner.lines != *range);
        let is_too_long = fitting(&outline_entries(&inside), self.room) < inside.len();
        if is_too_long && inside.iter().any(|inner| !inner.is_member) {
            inside.retain(|inner| !inner.is_member);
        }
        // One entry leaves the model nothing to choose, so the caller shows the first lines
        // instead.
        if inside.len() <= 1 {
            return None;
        }
        let listed = self.abridged(&outline_entries(&inside), "search for a name");
        Some(format!(
            "{path} has {} lines. Read one of these definitions, or a range:\n{listed}",
            lines.len()
        ))
    }
}
