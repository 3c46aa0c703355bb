//! What a change does to the text of each test, and to the names that its source defines.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::strictness::is_mock;
use crate::checks::dependencies::is_manifest;
use crate::code::{Parsed, outline};
use crate::record::Weakening;
use crate::runner::TestId;
use crate::verify::sides::{ChangedFile, Side, Sides};

/// A test's definition in a changed file.
pub struct Written<'a> {
    pub file: &'a ChangedFile,
    pub title: String,
    pub lines: Range<usize>,
    pub text: String,
}

pub struct Diff<'a> {
    pub sides: &'a Sides,
    /// The old definitions and the new ones, by title.
    pub tests: [BTreeMap<String, Vec<Written<'a>>>; 2],
    /// The functions and types of the changed source, as it was.
    pub defined: BTreeSet<String>,
    /// What the source defined, and no longer does.
    vanished: BTreeSet<String>,
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// Each test's title, as a runner reports it, with its lines and its text.
pub fn definitions(path: &str, text: &str) -> Vec<(String, Range<usize>, String)> {
    let lines: Vec<_> = text.lines().collect();
    let tests = Parsed::new(path, text)
        .map(|parsed| parsed.tests())
        .unwrap_or_default();
    let read = |(title, range): (String, Range<usize>)| {
        (
            title,
            range.clone(),
            lines.get(range).unwrap_or_default().join("\n"),
        )
    };
    tests.into_iter().map(read).collect()
}

impl<'a> Diff<'a> {
    pub fn new(sides: &'a Sides) -> Self {
        let mut tests = [BTreeMap::<_, Vec<_>>::new(), BTreeMap::new()];
        for file in sides.tests() {
            for (all, text) in tests.iter_mut().zip([&file.before, &file.after]) {
                for (title, lines, text) in definitions(file.path(), text) {
                    all.entry(title.clone()).or_default().push(Written {
                        file,
                        title,
                        lines,
                        text,
                    });
                }
            }
        }
        let (mut names, mut members, mut used) = (
            [BTreeSet::new(), BTreeSet::new()],
            BTreeSet::new(),
            BTreeSet::new(),
        );
        for file in sides.programs() {
            let code = file.code();
            for (names, text) in names.iter_mut().zip(&code) {
                let lines: Vec<_> = text.lines().collect();
                names.extend(
                    outline::of_file(file.path(), &lines)
                        .into_iter()
                        .map(|definition| definition.name),
                );
                names.extend(
                    lines
                        .into_iter()
                        .filter_map(outline::constant)
                        .map(String::from),
                );
            }
            members.extend(
                Parsed::new(file.path(), &code[0])
                    .into_iter()
                    .flat_map(|parsed| parsed.members()),
            );
            used.extend(words(&code[1]).map(String::from));
        }
        let [defined, remaining] = names;
        let vanished = defined
            .difference(&remaining)
            .chain(members.difference(&used));
        Self {
            sides,
            tests,
            vanished: vanished.filter(|name| name.len() > 2).cloned().collect(),
            defined,
        }
    }

    fn find(&self, version: usize, id: &TestId) -> Option<&Written<'a>> {
        let all = self.tests[version].get(&id.title.replace('\\', ""))?;
        // A group that is no path says nothing about the file.
        let names_a_file =
            crate::paths::program_language(&id.group).is_some() && !id.group.ends_with(".go");
        let candidates: Vec<_> = all
            .iter()
            .filter(|test| !names_a_file || test.file.path() == id.group)
            .collect();
        // Of several with one title, the one that was edited is meant.
        let others = self.tests[1 - version]
            .get(&id.title)
            .map_or(&[][..], Vec::as_slice);
        let is_edited = |test: &&&Written| others.iter().all(|other| other.text != test.text);
        candidates
            .iter()
            .find(is_edited)
            .or(candidates.first())
            .copied()
    }

    pub fn old(&self, id: &TestId) -> Option<&Written<'a>> {
        self.find(0, id)
    }

    pub fn current(&self, id: &TestId) -> Option<&Written<'a>> {
        self.find(1, id)
    }

    pub fn file(&self, path: &str) -> Option<&'a ChangedFile> {
        self.sides.tests().find(|file| file.path() == path)
    }

    /// The test's old or new text, or else that of the changed file that holds it.
    pub fn texts(&self, id: &TestId) -> [&str; 2] {
        let file = self.file(&id.group);
        [
            self.old(id)
                .map(|test| &test.text)
                .or(file.map(|file| &file.before)),
            self.current(id)
                .map(|test| &test.text)
                .or(file.map(|file| &file.after)),
        ]
        .map(|text| text.map_or("", String::as_str))
    }

    /// Whether the test's own code is gone from the source.
    pub fn lost_its_subject(&self, id: &TestId) -> bool {
        words(self.texts(id)[0]).any(|word| self.vanished.contains(word))
    }

    /// The added lines of code that belong to no test that is new.
    fn additions_beside_new_tests(&self, file: &'a ChangedFile) -> impl Iterator<Item = &'a str> {
        let is_new = |test: &&Written| {
            let mut namesakes = self.tests[0].get(&test.title).into_iter().flatten();
            test.file.path() == file.path() && namesakes.all(|old| old.file.path() != file.path())
        };
        let new: BTreeSet<_> = self.tests[1]
            .values()
            .flatten()
            .filter(is_new)
            .flat_map(|test| test.lines.clone())
            .collect();
        file.added(&file.after)
            .into_iter()
            .filter(move |(at, _)| !new.contains(at))
            .map(|(_, line)| line)
    }

    /// Whether the file's old tests are as they were, and it only gains new ones.
    pub fn only_adds_tests(&self, file: &'a ChangedFile) -> bool {
        file.side == Side::Tests
            && !crate::paths::supports_tests(file.path())
            && crate::paths::program_language(file.path()).is_some()
            && file.edits.iter().all(|(old, _)| old.is_empty())
            && !file.edits.is_empty()
            && !file
                .added(&file.after)
                .iter()
                .any(|(_, line)| line.contains(".only") || line.contains("fit("))
            && self
                .additions_beside_new_tests(file)
                .all(|line| file.change.before.is_none() && outline::is_import(line))
            && self.tests[0]
                .values()
                .flatten()
                .all(|old| old.file.path() != file.path() || file.after.contains(&old.text))
    }

    /// Whether loading the file may alter what the tests of other files see.
    pub fn patches_globally(&self, file: &'a ChangedFile) -> bool {
        let alters = |line: &str| {
            let sets_member = line
                .split_once(" = ")
                .is_some_and(|(left, _)| left.contains(['.', '[']));
            line.contains("scope=")
                || outline::indent(line).is_empty()
                    && !line.starts_with('@')
                    && (sets_member || is_mock(line))
        };
        self.additions_beside_new_tests(file).any(alters)
    }

    pub fn deletes_source(&self) -> bool {
        self.sides
            .programs()
            .any(|file| file.change.after.is_none())
    }

    pub fn changes_dependencies(&self) -> bool {
        self.sides
            .files
            .iter()
            .any(|file| is_manifest(file.path()) && file.side == Side::Source)
    }

    /// Points at the edit of the test itself, or else at the nearest edit that could affect it.
    pub fn accuse(&self, id: &TestId, reason: String) -> Weakening {
        let edit_of = |test: &Written<'a>, is_old: bool| {
            let touches = |lines: &Range<usize>| {
                lines.start <= test.lines.end && lines.end >= test.lines.start
            };
            let edit = test
                .file
                .edits
                .iter()
                .find(|(old, new)| touches(if is_old { old } else { new }))?;
            Some((
                test.file,
                if is_old {
                    edit.1.start
                } else {
                    edit.1.start.max(test.lines.start)
                },
            ))
        };
        let first_edit =
            |file: &'a ChangedFile| (file, file.edits.first().map_or(0, |(_, new)| new.start));
        let place = (self.current(id).and_then(|test| edit_of(test, false)))
            .or_else(|| edit_of(self.old(id)?, true))
            .or_else(|| {
                let mut others = self
                    .sides
                    .tests()
                    .chain(self.sides.programs())
                    .chain(&self.sides.files);
                self.file(&id.group)
                    .or_else(|| others.next())
                    .map(first_edit)
            });
        let (path, line) = place.map_or((id.group.as_str(), 0), |(file, line)| (file.path(), line));
        Weakening {
            test: id.to_string(),
            path: path.into(),
            line: line + 1,
            reason,
        }
    }
}
