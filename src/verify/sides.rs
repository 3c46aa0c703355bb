//! Takes a change apart into what judges and what is judged, so that each can run with the other's
//! old form.

use std::collections::BTreeSet;
use std::ops::Range;

use similar::{DiffTag, TextDiff};

use super::settings;
use crate::checks::dependencies::is_manifest;
use crate::code::{RustFile, Source, outline};
use crate::error::Result;
use crate::git::{Change, Entry, Oid, Repo, Worktree};
use crate::{audit, paths};

/// A larger file is run, and not read.
const MOST_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Source,
    /// A test, what it reads, or what decides how it runs.
    Tests,
    /// Rust with its inline tests changed, or a manifest with its test settings.
    Both,
}

pub struct ChangedFile {
    pub change: Change,
    pub side: Side,
    pub before: String,
    pub after: String,
    /// Each edit's old lines and new lines, from 0.
    pub edits: Vec<(Range<usize>, Range<usize>)>,
}

impl ChangedFile {
    pub fn new(change: Change, side: Side, before: String, after: String) -> Self {
        let diff = TextDiff::configure()
            .timeout(std::time::Duration::from_secs(5))
            .diff_lines(&before, &after);
        let ops = diff
            .ops()
            .iter()
            .map(|op| op.as_tag_tuple())
            .filter(|(tag, ..)| *tag != DiffTag::Equal);
        let edits = ops.map(|(_, old, new)| (old, new)).collect();
        Self {
            change,
            side,
            before,
            after,
            edits,
        }
    }

    pub fn path(&self) -> &str {
        &self.change.path
    }

    /// The old and the new text, with Rust's inline tests blanked.
    pub fn code(&self) -> [String; 2] {
        [&self.before, &self.after].map(|text| {
            if self.path().ends_with(".rs") {
                RustFile::new(text).code
            } else {
                text.clone()
            }
        })
    }

    /// The added lines of `text`, which is numbered as the new file is. Comments are left out.
    pub fn added<'t>(&self, text: &'t str) -> Vec<(usize, &'t str)> {
        let lines: Vec<_> = text.lines().collect();
        let is_code = |line: &str| {
            let is_comment = outline::is_comment(line) && !line.trim_start().starts_with("#[");
            !is_comment
                && !line.trim_start().starts_with('*')
                && line.contains(char::is_alphanumeric)
        };
        let added = self.edits.iter().flat_map(|(_, new)| new.clone());
        added
            .filter_map(|at| Some((at, *lines.get(at)?)))
            .filter(|(_, line)| is_code(line))
            .collect()
    }

    /// The text with the tests of the version before it.
    fn with_old_tests(&self) -> Option<String> {
        if !self.path().ends_with(".rs") {
            return settings::with_old_ones(self.path(), &self.before, &self.after);
        }
        let [old, new] = [&self.before, &self.after].map(|text| RustFile::new(text));
        Some(new.with_tests_of(&old)).filter(|mixed| *mixed != new.with_tests_of(&new))
    }
}

pub struct Sides {
    pub tree: Oid,
    pub files: Vec<ChangedFile>,
    /// It takes merged tasks back, with the tests that they brought, and changes no other test.
    pub is_revert: bool,
}

fn text(repo: &Repo, id: Oid) -> String {
    let bytes = repo
        .small_blob(id, MOST_BYTES)
        .or_else(|| repo.blob(id).ok())
        .unwrap_or_default();
    Source::decode(&bytes)
        .map(|source| source.text().into())
        .unwrap_or_default()
}

impl Sides {
    /// `commands` are those that run the tests.
    pub fn of(repo: &Repo, base: Oid, tree: Oid, commands: &[String]) -> Result<Self> {
        Self::of_changes(
            repo,
            base,
            tree,
            audit::code_changes(repo, base, tree)?,
            commands,
        )
    }

    pub fn of_changes(
        repo: &Repo,
        base: Oid,
        tree: Oid,
        changes: Vec<Change>,
        commands: &[String],
    ) -> Result<Self> {
        let scripts = settings::scripts_run_by(commands, |path| repo.read(base, path))?;
        let data = test_data(repo, base, &changes)?;
        let file = |change: Change| {
            let [before, after] = [change.before, change.after].map(|side| {
                side.filter(|entry| entry.is_file())
                    .map(|entry| text(repo, entry.id))
                    .unwrap_or_default()
            });
            let path = &change.path;
            let judges = paths::is_test(path)
                || paths::supports_tests(path)
                || scripts.contains(path)
                || data.contains(path);
            let mut file = ChangedFile::new(
                change,
                if judges { Side::Tests } else { Side::Source },
                before,
                after,
            );
            if !judges && file.with_old_tests().is_some() {
                file.side = Side::Both;
            }
            file
        };
        let files: Vec<_> = changes.into_iter().map(&file).collect();
        let is_revert = files.iter().any(|file| file.side != Side::Source)
            && audit::beyond_revert(repo, base, tree)?.is_some_and(|rest| {
                rest.into_iter()
                    .all(|change| file(change).side == Side::Source)
            });
        Ok(Self {
            tree,
            files,
            is_revert,
        })
    }

    pub fn tests(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| file.side != Side::Source)
    }

    /// The changed files of the program itself.
    pub fn programs(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| {
            file.side != Side::Tests && paths::program_language(file.path()).is_some()
        })
    }

    /// The base's files that hold tests of this change's code, each with its text.
    pub fn old_test_files(&self, repo: &Repo, base: Oid) -> Vec<(String, String)> {
        let holds_tests =
            |path: &str| paths::is_test(path) && paths::program_language(path).is_some();
        let apart = repo
            .blobs(base)
            .unwrap_or_default()
            .into_iter()
            .filter(|(path, _)| holds_tests(path));
        let inline = self.programs().filter(|file| file.path().ends_with(".rs"));
        let inline = inline.map(|file| (file.path().into(), RustFile::new(&file.before).tests));
        apart
            .map(|(path, id)| (path, text(repo, id)))
            .chain(inline)
            .collect()
    }

    /// The new code, under the base's tests.
    pub fn with_old_tests(&self, repo: &Repo, worktree: &Worktree) -> Result<Oid> {
        self.mixed(repo, worktree, |file| match file.side {
            Side::Tests => Some(Content::Old),
            Side::Both if file.change.after.is_some() => file.with_old_tests().map(Content::Text),
            _ => None,
        })
    }

    /// The base's code, under the new tests. These may need the new dependencies, which stay.
    pub fn with_old_code(&self, repo: &Repo, worktree: &Worktree) -> Result<Oid> {
        self.mixed(repo, worktree, |file| match file.side {
            _ if is_manifest(file.path()) => None,
            Side::Tests => None,
            Side::Both if file.change.before.is_some() && file.path().ends_with(".rs") => {
                Some(Content::Text(
                    RustFile::new(&file.before).with_tests_of(&RustFile::new(&file.after)),
                ))
            }
            _ => Some(Content::Old),
        })
    }

    fn mixed(
        &self,
        repo: &Repo,
        worktree: &Worktree,
        replace: impl Fn(&ChangedFile) -> Option<Content>,
    ) -> Result<Oid> {
        let mut entries = Vec::new();
        for file in &self.files {
            let entry = match replace(file) {
                None => continue,
                Some(Content::Old) => file.change.before,
                Some(Content::Text(text)) => Some(Entry {
                    mode: 0o100_644,
                    id: repo.write_blob(text.as_bytes())?,
                }),
            };
            entries.push((file.path(), entry));
        }
        if entries.is_empty() {
            Ok(self.tree)
        } else {
            worktree.tree_with_entries(self.tree, &entries)
        }
    }
}

enum Content {
    Old,
    Text(String),
}

/// The changed files of data that the base's tests name, and its source does not.
fn test_data(repo: &Repo, base: Oid, changes: &[Change]) -> Result<BTreeSet<String>> {
    let is_data = |change: &&Change| {
        let path = &change.path;
        change.before.is_some()
            && paths::program_language(path).is_none()
            && path.contains('.')
            && !(paths::is_test(path)
                || paths::is_build_file(path)
                || is_manifest(path)
                || path.ends_with(".md"))
    };
    let mut data: BTreeSet<_> = changes
        .iter()
        .filter(is_data)
        .map(|change| change.path.clone())
        .collect();
    if data.is_empty() {
        return Ok(data);
    }
    let names = |text: &str, path: &str| text.contains(path.rsplit('/').next().unwrap_or(path));
    let programs = repo
        .blobs(base)?
        .into_iter()
        .filter(|(path, _)| paths::program_language(path).is_some());
    let (tests, sources): (Vec<_>, Vec<_>) = programs.partition(|(path, _)| paths::is_test(path));
    let read = |id| {
        String::from_utf8_lossy(&repo.small_blob(id, MOST_BYTES).unwrap_or_default()).into_owned()
    };
    let mut named = BTreeSet::new();
    for text in tests.into_iter().map(|(_, id)| read(id)) {
        named.extend(data.extract_if(.., |path| names(&text, path)));
    }
    for (_, id) in sources {
        if named.is_empty() {
            break;
        }
        let text = read(id);
        named.retain(|path| !names(&text, path));
    }
    Ok(named)
}
