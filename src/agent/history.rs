//! The tools that look back: the task's own diff, `log` and `blame`.
//!
//! Of earlier commits they show only messages. Their files may hold what has since been removed for
//! being private, and their authors' names are of no use to a model.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use similar::TextDiff;

use super::browse::{Browser, plain_path};
use super::steps::Observation;
use crate::error::{Error, Result};
use crate::git::{Commit, Oid};
use crate::model::Tool;
use crate::report::commit::is_record;
use crate::{audit, secrets, text};

/// How many commits `log` shows.
const LOGGED_COMMITS: usize = 15;

/// The most characters that are shown of a commit's message.
const MESSAGE_LENGTH: usize = 400;

/// With less room for an answer, the context is too short to spend any of it on `log` and `blame`.
const LEAST_ROOM: usize = 3000;

/// The arguments of `log` and of `diff`.
#[derive(Deserialize)]
pub struct PathArguments {
    /// A file or a folder. Without one it is the whole repository.
    path: Option<String>,
}

impl PathArguments {
    fn path(&self) -> &str {
        plain_path(self.path.as_deref().unwrap_or_default())
    }
}

/// The arguments of `blame`. Lines are counted from 1.
#[derive(Deserialize)]
pub struct BlameArguments {
    path: String,
    start: usize,
    end: Option<usize>,
}

/// A commit on one line: its id, its day and its message.
fn describe(commit: &Commit) -> String {
    let time = jiff::Timestamp::from_second(commit.authored_at).unwrap_or_default();
    // It is scrubbed before it is cut, since half of a secret would not be recognised.
    let message = text::shorten(&secrets::scrub(&commit.message), MESSAGE_LENGTH);
    format!("{:.8} {} {message}", commit.id, time.strftime("%F"))
}

/// For each line that `new` has kept of `old`, its number there. Both count from 1.
fn kept_lines(old: &str, new: &str) -> HashMap<usize, usize> {
    let mut kept = HashMap::new();
    for line in TextDiff::from_lines(old, new).iter_all_changes() {
        if let (Some(then), Some(now)) = (line.old_index(), line.new_index()) {
            kept.insert(now + 1, then + 1);
        }
    }
    kept
}

impl Browser<'_> {
    /// The declarations of `log` and `blame`, if the model's context has room for them.
    pub fn history_tools(&self) -> Vec<Tool> {
        if self.room < LEAST_ROOM {
            return Vec::new();
        }
        let path = json!({"type": "string", "maxLength": 200});
        let line = json!({"type": "integer", "minimum": 1});
        vec![
            Tool::new(
                "log",
                "Show the latest commits' messages",
                json!({"path?": path}),
            ),
            Tool::new(
                "blame",
                "Show which commits last changed these lines",
                json!({"path": path, "start": line, "end?": line}),
            ),
        ]
    }

    /// The latest commits in the history of `tip` that changed a path.
    pub fn log(&self, tip: Oid, arguments: &PathArguments) -> Result<Observation> {
        let path = arguments.path();
        if !path.is_empty() && self.repo.entry(self.tree, path)?.is_none() {
            return Err(self.missing(path));
        }
        let mut lines = Vec::new();
        // More are read than shown, because our own commits of records are left out.
        for id in self.repo.latest_commits(tip, path, 4 * LOGGED_COMMITS)? {
            let commit = self.repo.commit(id)?;
            if lines.len() < LOGGED_COMMITS && !is_record(&commit.subject()) {
                lines.push(describe(&commit));
            }
        }
        if lines.is_empty() {
            lines.push("No commit has changed it.".into());
        }
        Ok(Observation {
            line: format!("log {path}").trim_end().into(),
            text: self.abridged(&lines, "name a file"),
        })
    }

    /// The commits in the history of `tip` that some lines come from. The lines are numbered as
    /// they are now, after the model's edits.
    pub fn blame(&self, tip: Oid, arguments: &BlameArguments) -> Result<Observation> {
        let path = plain_path(&arguments.path);
        let source = self.source(path)?;
        let length = source.text().lines().count();
        let first = arguments.start.max(1);
        let last = arguments.end.unwrap_or(first).min(length);
        if first > last {
            return Err(Error::input(format!("{path} has the lines 1 to {length}")));
        }
        if self.repo.entry(tip, path)?.is_none() {
            return Err(Error::input(format!("{path} is in no commit yet")));
        }
        let committed = Browser { tree: tip, ..*self }.source(path)?;
        let kept = kept_lines(committed.text(), source.text());
        let runs = self.repo.blame_at(tip, path)?;

        let mut origins: Vec<(Option<Oid>, Vec<usize>)> = Vec::new();
        for number in first..=last {
            let run = kept.get(&number).and_then(|then| {
                runs.iter()
                    .find(|run| (run.first..=run.last).contains(then))
            });
            let origin = run.and_then(|run| run.commit);
            match origins.iter_mut().find(|(known, _)| *known == origin) {
                Some((_, numbers)) => numbers.push(number),
                None => origins.push((origin, vec![number])),
            }
        }
        let mut lines = Vec::new();
        for (origin, numbers) in origins {
            let what = match origin {
                Some(id) => describe(&self.repo.commit(id)?),
                None => "your own edit".into(),
            };
            lines.push(format!("{}: {what}", text::ranges(&numbers)));
        }
        Ok(Observation {
            line: format!("blame {path}:{first}-{last}"),
            text: self.abridged(&lines, "ask for fewer lines"),
        })
    }

    /// The `diff` tool: the task's change since `base`.
    pub fn diff(&self, base: Oid, arguments: &PathArguments) -> Result<Observation> {
        let path = arguments.path();
        // What is asked for is worth more room than what is shown unasked.
        let shown = self.patches(base, path, 2 * self.room)?;
        Ok(Observation {
            line: format!("diff {path}").trim_end().into(),
            text: shown.unwrap_or_else(|| "Nothing has changed.".into()),
        })
    }

    /// The task's change so far. It is empty if there is none.
    pub fn change_since(&self, base: Oid) -> Result<String> {
        Ok(match self.patches(base, "", self.room)? {
            Some(shown) => format!("The change so far:\n{shown}"),
            None => String::new(),
        })
    }

    /// What has changed since the model saw the code as `seen`. It is empty if nothing has.
    pub(super) fn unseen_changes(&self, seen: Oid) -> Result<String> {
        Ok(match self.patches(seen, "", self.room)? {
            Some(shown) => format!("Since your last step, the files have changed:\n{shown}"),
            None => String::new(),
        })
    }

    /// The changes below `within` since `base`, in about `room` bytes. `None` if there are none.
    fn patches(&self, base: Oid, within: &str, room: usize) -> Result<Option<String>> {
        let mut changes = audit::code_changes(self.repo, base, self.tree)?;
        changes.retain(|change| Path::new(&change.path).starts_with(within));
        if changes.is_empty() {
            return Ok(None);
        }
        let mut diff = String::new();
        let mut paths = Vec::new();
        for change in &changes {
            let patch = self.repo.patch(change)?.unwrap_or_default();
            diff += &format!("--- {}\n{patch}", change.path);
            paths.push(change.path.as_str());
        }
        if diff.len() <= room {
            return Ok(Some(text::fenced("diff", &diff)));
        }
        // The cut may go through a secret, whose halves the model's door would not recognise.
        let shown = text::fenced("diff", &text::abridge(&secrets::mask(&diff), room));
        let all = paths.join(", ");
        Ok(Some(format!(
            "{shown}\nIn all: {}",
            text::abridge(&all, room / 4)
        )))
    }
}
