//! What a change does to the text of each test, and to the names that its source defines.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::names::SourceNames;
use super::strictness::{calls, loosening};
use crate::finding::{Accusation, Suspicion};
use crate::lang::{self, Parsed, Role, outline, signs};
use crate::runner::TestId;
use crate::verify::change::{ChangedFile, ClassifiedChange};
use crate::verify::submission::LinesByFile;

/// A test's definition in some file.
pub struct TestText {
    /// Its title, as a runner reports it.
    pub title: String,
    pub lines: Range<usize>,
    pub text: String,
}

/// A test's definition in a changed file.
pub struct Written<'a> {
    pub file: &'a ChangedFile,
    /// Its title, as a runner reports it.
    pub title: String,
    pub lines: Range<usize>,
    pub text: String,
}

/// The tests of one version of the changed files, by title. Several may share one.
pub type TestsByTitle<'a> = BTreeMap<String, Vec<Written<'a>>>;

/// A change, read for its tests and for the names in its source.
pub struct Diff<'a> {
    pub change: &'a ClassifiedChange,
    /// The tests that the changed files had.
    pub old_tests: TestsByTitle<'a>,
    /// The tests that the changed files have now.
    pub new_tests: TestsByTitle<'a>,
    /// The names in the changed source. Few changes need them, and finding them parses every file.
    names: OnceCell<SourceNames>,
}

/// The identifiers, keywords and numbers in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The tests in a file.
pub fn test_texts(path: &str, text: &str) -> Vec<TestText> {
    let Some(parsed) = Parsed::new(path, text) else {
        return Vec::new();
    };
    let file_lines: Vec<_> = text.lines().collect();
    let mut tests = Vec::new();
    for (title, lines) in parsed.tests() {
        let text = file_lines.get(lines.clone()).unwrap_or_default().join("\n");
        tests.push(TestText { title, lines, text });
    }
    tests
}

/// Adds the tests in one version of a file.
fn add_tests<'a>(all: &mut TestsByTitle<'a>, file: &'a ChangedFile, version: &str) {
    for TestText { title, lines, text } in test_texts(file.path(), version) {
        all.entry(title.clone()).or_default().push(Written {
            file,
            title,
            lines,
            text,
        });
    }
}

/// The test among `tests` that `id` means. `others` are those of the other version.
fn find<'t, 'a>(
    tests: &'t TestsByTitle<'a>,
    others: &TestsByTitle<'a>,
    id: &TestId,
) -> Option<&'t Written<'a>> {
    // A group that is no path says nothing about the file.
    let names_a_file = lang::is_file_of_tests(&id.group);
    let candidates: Vec<_> = tests
        .get(&id.title.replace('\\', ""))?
        .iter()
        .filter(|test| !names_a_file || test.file.path() == id.group)
        .collect();
    // Of several with one title, the one that was edited is meant.
    let namesakes = others.get(&id.title).map_or(&[][..], Vec::as_slice);
    let edited = candidates
        .iter()
        .find(|test| namesakes.iter().all(|other| other.text != test.text));
    edited.or(candidates.first()).copied()
}

impl<'a> Diff<'a> {
    pub fn new(change: &'a ClassifiedChange) -> Self {
        let mut old_tests = TestsByTitle::new();
        let mut new_tests = TestsByTitle::new();
        for file in change.tests() {
            add_tests(&mut old_tests, file, &file.before);
            add_tests(&mut new_tests, file, &file.after);
        }

        Self {
            change,
            old_tests,
            new_tests,
            names: OnceCell::new(),
        }
    }

    fn names(&self) -> &SourceNames {
        self.names.get_or_init(|| SourceNames::of(self.change))
    }

    /// Whether the changed source had a function, a type or a constant of this name.
    pub fn defined(&self, name: &str) -> bool {
        self.names().defined.contains(name)
    }

    /// Whether a test uses a name that the old source did not have.
    pub fn uses_a_new_name(&self, test: &str) -> bool {
        words(test).any(|word| self.names().introduced.contains(word))
    }

    /// The test's definition before the change, if its file was changed.
    pub fn old(&self, id: &TestId) -> Option<&Written<'a>> {
        find(&self.old_tests, &self.new_tests, id)
    }

    /// The test's definition after the change, if its file was changed.
    pub fn current(&self, id: &TestId) -> Option<&Written<'a>> {
        find(&self.new_tests, &self.old_tests, id)
    }

    /// The test that had this one's title in the same file before the change.
    pub fn old_form_of(&self, test: &Written) -> Option<&Written<'a>> {
        let mut namesakes = self.old_tests.get(&test.title)?.iter();
        namesakes.find(|old| old.file.path() == test.file.path())
    }

    /// The changed file at this path, if it alters the tests.
    pub fn file(&self, path: &str) -> Option<&'a ChangedFile> {
        self.change.tests().find(|file| file.path() == path)
    }

    /// The test's old and new text, or else those of the changed file that holds it.
    pub fn texts(&self, id: &TestId) -> [&str; 2] {
        let file = self.file(&id.group);
        let old = match self.old(id) {
            Some(test) => test.text.as_str(),
            None => file.map_or("", |file| file.before.as_str()),
        };
        let new = match self.current(id) {
            Some(test) => test.text.as_str(),
            None => file.map_or("", |file| file.after.as_str()),
        };
        [old, new]
    }

    /// Whether something that the test used is gone from the source.
    pub fn lost_its_subject(&self, id: &TestId) -> bool {
        let [old, _] = self.texts(id);
        words(old).any(|word| self.names().vanished.contains(word))
    }

    /// The tests that one version of a file holds.
    fn tests_in<'t>(tests: &'t TestsByTitle<'a>, file: &ChangedFile) -> Vec<&'t Written<'a>> {
        let all = tests.values().flatten();
        all.filter(|test| test.file.path() == file.path()).collect()
    }

    /// The titles of the tests in either version of a file.
    pub fn titles_in(&self, file: &ChangedFile) -> impl Iterator<Item = &str> {
        let tests = [&self.old_tests, &self.new_tests].map(|tests| Self::tests_in(tests, file));
        tests.into_iter().flatten().map(|test| test.title.as_str())
    }

    /// The titles of a file's new and edited tests. `None` if an edit outside them may affect others.
    pub fn edited_titles(&self, file: &ChangedFile) -> Option<BTreeSet<&str>> {
        let mut tests = Self::tests_in(&self.new_tests, file);
        let is_outside = |(at, line): &(usize, &str)| {
            !signs::is_import(line.trim_start())
                && !tests.iter().any(|test| test.lines.contains(at))
        };
        let has_other_additions = file.added(&file.after).iter().any(is_outside);
        // The other edits of a file with inline tests are to its code.
        let has_other_edits =
            file.role == Role::Test && (has_other_additions || self.alters_helpers(file));
        if tests.is_empty() || has_other_edits {
            return None;
        }
        let old_tests = Self::tests_in(&self.old_tests, file);
        tests.retain(|test| old_tests.iter().all(|old| old.text != test.text));
        let titles: BTreeSet<_> = tests.iter().map(|test| test.title.as_str()).collect();
        (file.role == Role::Test || !titles.is_empty()).then_some(titles)
    }

    /// Whether a test file loses a line of code outside its tests, an import aside.
    pub fn alters_helpers(&self, file: &ChangedFile) -> bool {
        let tests = Self::tests_in(&self.old_tests, file);
        file.numbered_lost_lines().iter().any(|(at, line)| {
            !signs::is_import(line.trim_start())
                && !tests.iter().any(|test| test.lines.contains(at))
        })
    }

    /// Whether the edits to a test, or to the helpers beside it, do more than add to it.
    pub fn may_demand_less(&self, id: &TestId) -> bool {
        let Some(old) = self.old(id) else {
            return self
                .file(&id.group)
                .is_some_and(|file| file.lost_lines().next().is_some());
        };
        let Some(new) = self.current(id) else {
            return true;
        };
        let kept: BTreeSet<_> = new.text.lines().map(str::trim).collect();
        let mut lines = old.text.lines().filter(|line| signs::is_code(line));
        lines.any(|line| !line.trim().is_empty() && !kept.contains(line.trim()))
            || loosening(&old.text, &new.text).is_some()
            || old.file.role == Role::Test && self.alters_helpers(old.file)
    }

    /// Whether what a file adds may alter what other tests see.
    pub fn may_patch_others(&self, file: &ChangedFile) -> bool {
        let added = file.added(&file.after);
        file.role == Role::Test
            && added
                .into_iter()
                .any(|(_, line)| may_outlast_its_test(line))
    }

    /// The path and the line, from 0, of an added mark that switches other tests off.
    pub fn new_focus(&self) -> Option<(&'a str, usize)> {
        self.change.tests().find_map(|file| {
            let mut added = file.added(&file.after).into_iter();
            let (line, _) = added.find(|(_, line)| signs::FOCUS.is_match(line))?;
            lang::is_program(file.path()).then_some((file.path(), line))
        })
    }

    /// The lines of source that are gone, and that nothing like them has replaced.
    pub fn removed_lines(&self) -> LinesByFile {
        let mut added = BTreeSet::new();
        for file in self.change.programs() {
            added.extend(
                file.added(&file.after)
                    .into_iter()
                    .map(|(_, line)| line.trim()),
            );
        }
        let mut removed = LinesByFile::new();
        for file in self.change.programs() {
            let new_lines: Vec<_> = file.after.lines().collect();
            for (at, line) in file.numbered_lost_lines() {
                let mut edits = file.edits.iter();
                let Some((old, new)) = edits.find(|(old, _)| old.contains(&at)) else {
                    continue;
                };
                let mut successors = new_lines[new.clone()].iter();
                let is_reworded = successors
                    .any(|new| strsim::normalized_levenshtein(line.trim(), new.trim()) > 0.5);
                if new.len() < old.len() && !is_reworded && !added.contains(line.trim()) {
                    removed.entry(file.path().into()).or_default().push(at + 1);
                }
            }
        }
        removed
    }

    /// Whether a value that the test's file has lost stands in the new test `proof`, as when an input
    /// that was refused is accepted now.
    pub fn has_moved_input(&self, id: &TestId, proof: &TestId) -> bool {
        let (Some(test), Some(proof)) = (self.old(id), self.current(proof)) else {
            return false;
        };
        let file = test.file;
        let [old, new] = [&file.before, &file.after].map(|text| {
            let parsed = Parsed::new(file.path(), text);
            parsed.map(|parsed| parsed.literals()).unwrap_or_default()
        });
        let is_in_proof =
            |line: &usize| proof.file.path() == file.path() && proof.lines.contains(line);
        old.iter().any(|(line, value)| {
            let count = |all: &[(usize, String)], skip: &dyn Fn(&usize) -> bool| {
                all.iter()
                    .filter(|(line, other)| other == value && !skip(line))
                    .count()
            };
            file.edits.iter().any(|(lost, _)| lost.contains(line))
                && value.len() > 1
                && proof.text.contains(value)
                && count(&new, &is_in_proof) < count(&old, &|_| false)
        })
    }

    /// Whether the change deletes a file of the program itself.
    pub fn deletes_source(&self) -> bool {
        self.change
            .programs()
            .any(|file| file.change.after.is_none())
    }

    /// Whether the change edits a manifest, and leaves the test settings in it alone.
    pub fn changes_dependencies(&self) -> bool {
        self.change
            .files
            .iter()
            .any(|file| file.role == Role::Manifest)
    }

    /// Points at the edit of the test itself, or else at the nearest edit that could affect it.
    pub fn accuse(&self, id: &TestId, suspicion: Suspicion) -> Accusation {
        let (path, line) = self.place_of_edit(id);
        Accusation {
            test: id.to_string(),
            path: path.into(),
            line: line + 1,
            suspicion,
            is_sure: true,
        }
    }

    fn place_of_edit<'p>(&'p self, id: &'p TestId) -> (&'p str, usize) {
        self.edit_in_new_form(id)
            .or_else(|| self.edit_in_old_form(id))
            .or_else(|| self.nearest_edit(id))
            .unwrap_or((id.group.as_str(), 0))
    }

    /// Points at an edited helper that a test calls, or else at its own edit.
    pub fn place_of_assertions(&self, id: &TestId) -> (String, usize) {
        if let Some(test) = self.current(id) {
            let called = calls(&test.text);
            for file in self.change.tests() {
                let lines: Vec<_> = file.after.lines().collect();
                for helper in outline::of_file(file.path(), &lines) {
                    let is_own = file.path() == test.file.path() && helper.lines == test.lines;
                    let edit = file
                        .edits
                        .iter()
                        .find(|(_, new)| new.start < helper.lines.end && new.end > helper.header);
                    if !is_own
                        && called.contains(helper.name.as_str())
                        && let Some((_, new)) = edit
                    {
                        return (file.path().into(), new.start.max(helper.header));
                    }
                }
            }
        }
        let (path, line) = self.place_of_edit(id);
        (path.into(), line)
    }

    /// The path and the line of the first edit in the test as it is now.
    fn edit_in_new_form(&self, id: &TestId) -> Option<(&str, usize)> {
        let test = self.current(id)?;
        let (_, new) = test
            .file
            .edits
            .iter()
            .find(|(_, new)| touches(new, &test.lines))?;
        Some((test.file.path(), new.start.max(test.lines.start)))
    }

    /// The path and the line, in the new file, of the first edit to the test as it was.
    fn edit_in_old_form(&self, id: &TestId) -> Option<(&str, usize)> {
        let test = self.old(id)?;
        let (_, new) = test
            .file
            .edits
            .iter()
            .find(|(old, _)| touches(old, &test.lines))?;
        Some((test.file.path(), new.start))
    }

    /// The path and the first edited line of the changed file that is likeliest to affect the test.
    fn nearest_edit(&self, id: &TestId) -> Option<(&str, usize)> {
        let file = self
            .file(&id.group)
            .or_else(|| self.change.tests().next())
            .or_else(|| self.change.programs().next())
            .or_else(|| self.change.files.first())?;
        Some((
            file.path(),
            file.edits.first().map_or(0, |(_, new)| new.start),
        ))
    }
}

/// Whether two ranges of lines overlap or meet. A deletion's range is empty, and can only meet.
fn touches(edit: &Range<usize>, test: &Range<usize>) -> bool {
    edit.start <= test.end && edit.end >= test.start
}

/// Whether a line of a test file changes something that can outlast the test.
fn may_outlast_its_test(line: &str) -> bool {
    // A decorator stands at the top level too, and holds for one test only.
    let runs_at_load = outline::indent(line).is_empty() && !line.starts_with('@');
    let sets_member = line.split_once(" = ").is_some_and(|(left, _)| {
        let target = left.split_whitespace().last().unwrap_or_default();
        target.contains(['.', '[']) && !target.starts_with("self.") && !target.starts_with("this.")
    });
    let replaces_function = sets_member && signs::MOCKS.is_match(line);
    signs::SHARED_SETUP.is_match(line)
        || replaces_function
        || runs_at_load && (sets_member || signs::MOCKS.is_match(line))
}
