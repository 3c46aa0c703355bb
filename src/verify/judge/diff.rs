//! What a change does to the text of each test, and to the names that its source defines.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::finding::{Accusation, Suspicion};
use crate::lang::{self, Parsed, Role, outline, signs};
use crate::runner::TestId;
use crate::verify::change::{ChangedFile, ClassifiedChange};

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
    /// The functions, types and constants of the changed source, as it was.
    pub defined: BTreeSet<String>,
    /// What the source defined, and no longer does.
    vanished: BTreeSet<String>,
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

/// The names of a file's definitions and constants.
fn defined_names(path: &str, code: &str) -> Vec<String> {
    let lines: Vec<_> = code.lines().collect();
    let definitions = outline::of_file(path, &lines).into_iter();
    let constants = lines.iter().filter_map(|line| outline::constant(line));
    definitions
        .map(|definition| definition.name)
        .chain(constants.map(String::from))
        .collect()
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

        let mut defined = BTreeSet::new();
        let mut still_defined = BTreeSet::new();
        let mut old_members = BTreeSet::new();
        let mut new_words = BTreeSet::new();
        for file in change.programs() {
            let old_code = file.old_code();
            let new_code = file.new_code();
            defined.extend(defined_names(file.path(), &old_code));
            still_defined.extend(defined_names(file.path(), &new_code));
            if let Some(parsed) = Parsed::new(file.path(), &old_code) {
                old_members.extend(parsed.members());
            }
            new_words.extend(words(&new_code).map(String::from));
        }
        // A test holds a very short name by chance.
        let vanished = defined
            .difference(&still_defined)
            .chain(old_members.difference(&new_words))
            .filter(|name| name.len() > 2)
            .cloned()
            .collect();
        Self {
            change,
            old_tests,
            new_tests,
            defined,
            vanished,
        }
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
        words(old).any(|word| self.vanished.contains(word))
    }

    /// The added lines of code that belong to no test that is new.
    fn additions_beside_new_tests(&self, file: &'a ChangedFile) -> Vec<&'a str> {
        let lines_of_new_tests: BTreeSet<_> = self
            .new_tests
            .values()
            .flatten()
            .filter(|test| test.file.path() == file.path() && self.old_form_of(test).is_none())
            .flat_map(|test| test.lines.clone())
            .collect();
        file.added(&file.after)
            .into_iter()
            .filter(|(at, _)| !lines_of_new_tests.contains(at))
            .map(|(_, line)| line)
            .collect()
    }

    /// Whether the file's old tests are as they were, and it only gains new ones.
    pub fn only_adds_tests(&self, file: &'a ChangedFile) -> bool {
        let only_adds_lines =
            !file.edits.is_empty() && file.edits.iter().all(|(old, _)| old.is_empty());
        if file.role != Role::Test || !lang::is_program(file.path()) || !only_adds_lines {
            return false;
        }
        let added = file.added(&file.after);
        let has_focus = added.iter().any(|(_, line)| signs::FOCUS.is_match(line));
        // In a file with old tests, even an import could change what one of their names means.
        let adds_nothing_else = self
            .additions_beside_new_tests(file)
            .into_iter()
            .all(|line| file.change.before.is_none() && signs::is_import(line));
        let keeps_old_tests = self
            .old_tests
            .values()
            .flatten()
            .all(|old| old.file.path() != file.path() || file.after.contains(&old.text));
        !has_focus && adds_nothing_else && keeps_old_tests
    }

    /// Whether loading the file may alter what the tests of other files see.
    pub fn patches_globally(&self, file: &'a ChangedFile) -> bool {
        let additions = self.additions_beside_new_tests(file);
        additions.into_iter().any(has_global_effect)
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
        let place = self
            .edit_in_new_form(id)
            .or_else(|| self.edit_in_old_form(id))
            .or_else(|| self.nearest_edit(id));
        let (path, line) = place.unwrap_or((id.group.as_str(), 0));
        Accusation {
            test: id.to_string(),
            path: path.into(),
            line: line + 1,
            suspicion,
            is_sure: true,
        }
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

/// Whether a line of a test file changes something that outlasts the file's own tests.
fn has_global_effect(line: &str) -> bool {
    // A decorator stands at the top level too, and holds for one test only.
    let runs_at_load = outline::indent(line).is_empty() && !line.starts_with('@');
    let sets_member = line
        .split_once(" = ")
        .is_some_and(|(left, _)| left.contains(['.', '[']));
    signs::SHARED_SETUP.is_match(line)
        || runs_at_load && (sets_member || signs::MOCKS.is_match(line))
}
