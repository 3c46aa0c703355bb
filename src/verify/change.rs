//! Gives each file of a change its role, so that the tests and the code can each run with the
//! other's old form.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::files::{Files, text_of};
use super::judge::test_texts;
use super::scripts::scripts_run_by;
use crate::error::Result;
use crate::git::{Change, Entry, Oid, Repo};
use crate::lang::{self, Role, outline, signs};
use crate::{audit, text};

/// A larger file is not searched for the names of data.
const MAX_BYTES: usize = 2 << 20;

/// After this the diff is coarser, so that more lines count as edited.
const DIFF_TIME: Duration = Duration::from_secs(5);

/// One version of a changed file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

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
    /// The result of [`Self::has_code_to_run`], once that has been asked.
    has_code: OnceLock<bool>,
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
            has_code: OnceLock::new(),
        }
    }

    /// Whether the new text holds more than types and declarations.
    pub fn has_code_to_run(&self) -> bool {
        *self
            .has_code
            .get_or_init(|| lang::has_code_to_run(self.path(), &self.after))
    }

    /// Reads both sides of a change. `used_by_tests` are files whose paths do not show that.
    fn read(repo: &Repo, change: Change, used_by_tests: &BTreeSet<String>) -> Self {
        let before = text_of(repo, change.before);
        let after = text_of(repo, change.after);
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

    pub fn text(&self, side: Side) -> &str {
        match side {
            Side::Old => &self.before,
            Side::New => &self.after,
        }
    }

    /// The first edited line of the new text, from 0.
    pub fn first_edit(&self) -> usize {
        self.edits.first().map_or(0, |(_, new)| new.start)
    }

    /// The old lines that the change removes or replaces.
    pub fn lost_lines(&self) -> impl Iterator<Item = &str> {
        self.numbered_lost_lines().into_iter().map(|(_, line)| line)
    }

    /// The lost lines of code, each with its number, from 0.
    pub fn numbered_lost_lines(&self) -> Vec<(usize, &str)> {
        let lines: Vec<_> = self.before.lines().collect();
        let lost = self.edits.iter().flat_map(|(old, _)| old.clone());
        lost.filter_map(|at| Some((at, *lines.get(at)?)))
            .filter(|(_, line)| does_something(line))
            .collect()
    }

    /// Some lines of the new text, widened to the whole of the functions that they touch.
    pub fn function_lines_around(&self, lines: &Range<usize>) -> Range<usize> {
        let mut span = lines.clone();
        for function in outline::of_file(self.path(), &self.after.lines().collect::<Vec<_>>()) {
            let own = function.lines;
            if !function.has_members && own.start <= lines.end && lines.start < own.end {
                span = span.start.min(own.start)..span.end.max(own.end);
            }
        }
        span
    }

    /// The role that the file has, now that the runner has said in which files it finds tests.
    fn corrected_role(&self, groups: &BTreeSet<&str>, others: &[Self]) -> Role {
        let path = self.path();
        if groups.contains(path) {
            // Whatever else the file holds may be the program itself.
            let has_other_tests = self.role == Role::Source
                && lang::with_tests_of(path, &self.after, &self.before).is_some();
            return if has_other_tests {
                Role::Mixed
            } else {
                self.role
            };
        }
        let is_run_by_file = groups
            .iter()
            .any(|group| lang::family(group) == lang::family(path));
        // In a folder of tests, or with an assertion of its own, it is more likely a helper of theirs.
        let is_source = self.role == Role::Test
            && lang::is_program(path)
            && is_run_by_file
            && !lang::is_test(&format!(
                "{}/a",
                path.rsplit_once('/').map_or("", |(folder, _)| folder)
            ))
            && [&self.before, &self.after]
                .into_iter()
                .all(|text| test_texts(path, text).is_empty() && !signs::ASSERTIONS.is_match(text))
            && (!file_name(path).starts_with("test")
                || others.iter().any(|other| other.imports(path)));
        if is_source { Role::Source } else { self.role }
    }

    /// Whether this is source that names the file at `path`.
    fn imports(&self, path: &str) -> bool {
        let name = file_name(path);
        let stem = name.split('.').next().unwrap_or(name);
        self.role == Role::Source && self.before.contains(stem)
    }

    /// Whether it may hold a linter's settings, and can be put back without another install.
    fn is_setting(&self) -> bool {
        let path = self.path();
        let is_hidden_folder = path.starts_with('.') && path.contains('/');
        let holds_settings = !lang::is_manifest(path) || path.ends_with("pyproject.toml");
        (lang::is_build_file(path) || file_name(path).starts_with('.'))
            && holds_settings
            && !is_hidden_folder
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
                    .or_else(|| lang::with_tests_of(self.path(), &self.after, &self.before))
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
        if self.role == Role::Mixed
            && self.change.before.is_some()
            && let Some(text) = lang::with_tests_of(self.path(), &self.before, &self.after)
        {
            return Content::Text(text);
        }
        Content::Old
    }

    /// What stands for this file where the change is checked with the old settings.
    fn under_old_settings(&self) -> Content {
        if self.is_setting() {
            Content::Old
        } else {
            Content::New
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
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
    /// Each changed file with a text that whoever uses it must notice. A program keeps its words and
    /// fails as it is loaded, and any other file is empty.
    pub fn broken_files(&self) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for file in self.files.iter().filter(|file| file.change.after.is_some()) {
            let mut text = String::new();
            if lang::is_program(file.path()) {
                text = lang::unloadable(file.path(), &file.after);
            }
            files.push((file.path().into(), text));
        }
        files
    }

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
        used_by_tests.extend(new_package_bounds(repo, base, &changes)?);
        let files = repo.map(&changes, |repo, change| {
            Ok(ChangedFile::read(repo, change.clone(), &used_by_tests))
        })?;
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

    /// Lets the runner overrule the names. `groups` are the files in which it has found tests.
    pub fn correct_roles(&mut self, groups: &BTreeSet<&str>) {
        let files = self.files.iter();
        let roles: Vec<_> = files
            .map(|file| file.corrected_role(groups, &self.files))
            .collect();
        for (file, role) in self.files.iter_mut().zip(roles) {
            file.role = role;
        }
    }

    /// The changed files that may hold a linter's settings.
    pub fn settings(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().filter(|file| file.is_setting())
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
    pub fn old_test_files(&self, all: &dyn Files) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for path in all.old_paths() {
            if lang::is_test(path) && lang::is_program(path) {
                files.push((path.clone(), all.old_text(path)));
            }
        }
        for file in self.programs() {
            if let Some(inline) = lang::inline_tests(file.path()) {
                files.push((file.path().into(), inline.split(&file.before).tests));
            }
        }
        files
    }

    /// The new code of `tree` under the base's tests.
    pub fn with_old_tests(&self, repo: &Repo, tree: Oid) -> Result<Oid> {
        self.mixed_tree(repo, tree, ChangedFile::under_old_tests)
    }

    /// The base's code under the new tests of `tree`.
    pub fn with_old_code(&self, repo: &Repo, tree: Oid) -> Result<Oid> {
        self.mixed_tree(repo, tree, ChangedFile::under_new_tests)
    }

    /// The new code of `tree` under the base's settings.
    pub fn with_old_settings(&self, repo: &Repo, tree: Oid) -> Result<Oid> {
        self.mixed_tree(repo, tree, ChangedFile::under_old_settings)
    }

    fn mixed_tree(
        &self,
        repo: &Repo,
        tree: Oid,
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
        repo.tree_with(tree, entries.into_iter())
    }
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

/// The new manifests that are put around old tests. A runner that goes by packages, as Go's does,
/// then takes that folder for another project's, and passes over it.
fn new_package_bounds(repo: &Repo, base: Oid, changes: &[Change]) -> Result<Vec<String>> {
    let mut manifests = Vec::new();
    for change in changes {
        if change.before.is_none()
            && lang::is_manifest(&change.path)
            && let Some(slash) = change.path.rfind('/')
        {
            manifests.push((&change.path, &change.path[..=slash]));
        }
    }
    if manifests.is_empty() {
        return Ok(Vec::new());
    }
    let mut tests = repo.blobs(base)?;
    tests.retain(|(path, _)| {
        lang::is_test(path) && lang::is_program(path) && !lang::is_file_of_tests(path)
    });
    manifests.retain(|(_, folder)| tests.iter().any(|(path, _)| path.starts_with(folder)));
    Ok(manifests
        .into_iter()
        .map(|(path, _)| path.clone())
        .collect())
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
