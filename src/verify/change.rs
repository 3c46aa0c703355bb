//! Gives each file of a change its role, so that the tests and the code can each run with the
//! other's old form.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::scripts::scripts_run_by;
use crate::code::Source;
use crate::error::Result;
use crate::git::{Change, Entry, Oid, Repo, Worktree};
use crate::lang::{self, Role, signs};
use crate::{audit, text};

/// A larger file is run, and not read.
const MAX_BYTES: usize = 2 << 20;

/// After this the diff is coarser, so that more lines count as edited.
const DIFF_TIME: Duration = Duration::from_secs(5);

/// One file of a change, with its text on both sides.
pub struct ChangedFile {
    pub change: Change,
    pub role: Role,
    /// The old text. It is empty for a file that is new, binary or very large.
    pub before: String,
    /// The new text. It is empty for a file that is deleted, binary or very large.
    pub after: String,
    /// Each edit's old lines and new lines, from 0.
    pub edits: Vec<(Range<usize>, Range<usize>)>,
}

impl ChangedFile {
    /// Compares the two texts of a file.
    pub fn new(change: Change, role: Role, before: String, after: String) -> Self {
        let diff = TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(&before, &after);
        let edits = diff
            .ops()
            .iter()
            .filter(|step| step.tag() != DiffTag::Equal)
            .map(|step| (step.old_range(), step.new_range()))
            .collect();
        Self {
            change,
            role,
            before,
            after,
            edits,
        }
    }

    /// Reads both sides of a change. `used_by_tests` are files whose paths do not show that.
    fn read(repo: &Repo, change: Change, used_by_tests: &BTreeSet<String>) -> Self {
        let before = text_of_entry(repo, change.before);
        let after = text_of_entry(repo, change.after);
        let role = match Role::of_change(&change.path, &before, &after) {
            Role::Test => Role::Test,
            _ if used_by_tests.contains(&change.path) => Role::TestSupport,
            role => role,
        };
        Self::new(change, role, before, after)
    }

    pub fn path(&self) -> &str {
        &self.change.path
    }

    /// The old text, with its inline tests blanked.
    pub fn old_code(&self) -> String {
        lang::without_inline_tests(self.path(), &self.before)
    }

    /// The new text, with its inline tests blanked.
    pub fn new_code(&self) -> String {
        lang::without_inline_tests(self.path(), &self.after)
    }

    /// The added lines of `text`, which is numbered as the new file is. Comments are left out.
    pub fn added<'t>(&self, text: &'t str) -> Vec<(usize, &'t str)> {
        let lines: Vec<_> = text.lines().collect();
        let added = self.edits.iter().flat_map(|(_, new)| new.clone());
        added
            .filter_map(|at| Some((at, *lines.get(at)?)))
            .filter(|(_, line)| does_something(line))
            .collect()
    }

    /// What stands for this file where the new code runs under the old tests.
    fn under_old_tests(&self) -> Content {
        match self.role {
            Role::Test | Role::TestSupport => Content::Old,
            // A deleted file has no new code to join its old inline tests to, so it stays deleted.
            Role::Mixed if self.change.after.is_some() => {
                lang::with_old_tests(self.path(), &self.before, &self.after)
                    .map_or(Content::New, Content::Text)
            }
            _ => Content::New,
        }
    }

    /// What stands for this file where the old code runs under the new tests.
    fn under_new_tests(&self) -> Content {
        // The new tests may need the new dependencies.
        if self.role.is_only_for_tests() || lang::is_manifest(self.path()) {
            return Content::New;
        }
        if self.role == Role::Mixed
            && self.change.before.is_some()
            && let Some(inline) = lang::inline_tests(self.path())
        {
            let old = inline.split(&self.before);
            let new = inline.split(&self.after);
            return Content::Text(inline.join(&old, &new));
        }
        Content::Old
    }
}

/// Whether a line is more than a comment, the inside of one, or punctuation.
fn does_something(line: &str) -> bool {
    signs::is_code(line)
        && !line.trim_start().starts_with('*')
        && line.contains(char::is_alphanumeric)
}

/// What a changed file holds in a tree that mixes old and new.
enum Content {
    Old,
    New,
    Text(String),
}

/// A change from a base to a tree, in which each file has its role.
pub struct ClassifiedChange {
    /// The tree after the change.
    pub tree: Oid,
    pub files: Vec<ChangedFile>,
    /// Whether it takes merged tasks back, with the tests that they brought, and changes no other test.
    pub is_revert: bool,
}

impl ClassifiedChange {
    /// Classifies everything but records that differs between `base` and `tree`. `commands` are
    /// those that run the tests.
    pub fn of(repo: &Repo, base: Oid, tree: Oid, commands: &[String]) -> Result<Self> {
        let changes = audit::code_changes(repo, base, tree)?;
        Self::of_changes(repo, base, tree, changes, commands)
    }

    /// Classifies some of the differences between `base` and `tree`.
    pub fn of_changes(
        repo: &Repo,
        base: Oid,
        tree: Oid,
        changes: Vec<Change>,
        commands: &[String],
    ) -> Result<Self> {
        let mut used_by_tests = scripts_run_by(commands, |path| repo.read(base, path))?;
        used_by_tests.extend(test_data(repo, base, &changes)?);
        let files: Vec<_> = changes
            .into_iter()
            .map(|change| ChangedFile::read(repo, change, &used_by_tests))
            .collect();
        // Looking for a revert walks the history, and matters only where tests have changed.
        let is_revert = files.iter().any(|file| file.role.alters_tests())
            && audit::beyond_revert(repo, base, tree)?.is_some_and(|rest| {
                rest.into_iter()
                    .map(|change| ChangedFile::read(repo, change, &used_by_tests))
                    .all(|file| !file.role.alters_tests())
            });
        Ok(Self {
            tree,
            files,
            is_revert,
        })
    }

    /// The changed files that alter the tests, or how they run.
    pub fn tests(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| file.role.alters_tests())
    }

    /// The changed files of the program itself.
    pub fn programs(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files
            .iter()
            .filter(|file| !file.role.is_only_for_tests() && lang::is_program(file.path()))
    }

    /// The base's files that hold tests of this change's code, each with its text.
    pub fn old_test_files(&self, repo: &Repo, base: Oid) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for (path, id) in repo.blobs(base).unwrap_or_default() {
            if lang::is_test(&path) && lang::is_program(&path) {
                files.push((path, text_of_blob(repo, id)));
            }
        }
        for file in self.programs() {
            if let Some(inline) = lang::inline_tests(file.path()) {
                files.push((file.path().into(), inline.split(&file.before).tests));
            }
        }
        files
    }

    /// The tree of the new code under the base's tests.
    pub fn with_old_tests(&self, repo: &Repo, worktree: &Worktree) -> Result<Oid> {
        self.mixed_tree(repo, worktree, ChangedFile::under_old_tests)
    }

    /// The tree of the base's code under the new tests.
    pub fn with_old_code(&self, repo: &Repo, worktree: &Worktree) -> Result<Oid> {
        self.mixed_tree(repo, worktree, ChangedFile::under_new_tests)
    }

    fn mixed_tree(
        &self,
        repo: &Repo,
        worktree: &Worktree,
        content_of: fn(&ChangedFile) -> Content,
    ) -> Result<Oid> {
        let mut entries = Vec::new();
        for file in &self.files {
            let entry = match content_of(file) {
                Content::New => continue,
                Content::Old => file.change.before,
                Content::Text(text) => Some(Entry {
                    mode: 0o100_644,
                    id: repo.write_blob(text.as_bytes())?,
                }),
            };
            entries.push((file.path(), entry));
        }
        if entries.is_empty() {
            return Ok(self.tree);
        }
        worktree.tree_with_entries(self.tree, &entries)
    }
}

/// The text of one side of a change. It is empty for anything but a plain file.
fn text_of_entry(repo: &Repo, entry: Option<Entry>) -> String {
    match entry {
        Some(entry) if entry.is_file() => text_of_blob(repo, entry.id),
        _ => String::new(),
    }
}

fn text_of_blob(repo: &Repo, id: Oid) -> String {
    // A partial clone may lack the blob, and only the second call fetches it.
    let bytes = repo
        .small_blob(id, MAX_BYTES)
        .or_else(|| repo.blob(id).ok())
        .unwrap_or_default();
    Source::decode(&bytes)
        .map(|source| source.text().into())
        .unwrap_or_default()
}

/// The changed files of data that the base's tests name, and its source does not.
fn test_data(repo: &Repo, base: Oid, changes: &[Change]) -> Result<BTreeSet<String>> {
    let mut candidates: BTreeSet<_> = changes
        .iter()
        .filter(|change| change.before.is_some() && may_be_test_data(&change.path))
        .map(|change| change.path.clone())
        .collect();
    if candidates.is_empty() {
        return Ok(candidates);
    }
    let mut programs = repo.blobs(base)?;
    programs.retain(|(path, _)| lang::is_program(path));
    let (tests, sources): (Vec<_>, Vec<_>) = programs
        .into_iter()
        .partition(|(path, _)| lang::is_test(path));

    let mut named = BTreeSet::new();
    for (_, id) in tests {
        named.extend(take_those_named(repo, id, &mut candidates));
    }
    // What the source reads too is part of the program.
    for (_, id) in sources {
        if named.is_empty() {
            break;
        }
        take_those_named(repo, id, &mut named);
    }
    Ok(named)
}

/// Whether nothing in a path tells what the file is for.
fn may_be_test_data(path: &str) -> bool {
    // A name without a dot could be any word in a test.
    Role::of_path(path) == Role::Other
        && path.contains('.')
        && !lang::is_build_file(path)
        && !path.ends_with(".md")
}

/// Removes from `paths`, and returns, those whose file name stands in a blob.
fn take_those_named(repo: &Repo, blob: Oid, paths: &mut BTreeSet<String>) -> Vec<String> {
    let bytes = repo.small_blob(blob, MAX_BYTES).unwrap_or_default();
    let text = text::decode(&bytes);
    paths
        .extract_if(.., |path| {
            text.contains(path.rsplit('/').next().unwrap_or(path))
        })
        .collect()
}
