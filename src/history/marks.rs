//! Puts a task's evidence on the lines of its files, for a reviewer.

use std::collections::BTreeMap;

use crate::code::test_lines::{self, DefinedTest};
use crate::git::{self, Oid, Repo};
use crate::record::{Evidence, FileState, Weakening};
use crate::report::{self, LineMark, LinePlace, ReviewedFile};
use crate::text;

/// A file with more bytes than this is not searched for tests.
const LARGEST_FILE: usize = 1 << 20;

/// The code that some evidence is about.
pub(super) struct CheckedCode<'a> {
    pub repo: &'a Repo,
    /// The commit from which the files outside the change are read.
    pub commit: Oid,
    pub files: &'a [ReviewedFile],
}

impl CheckedCode<'_> {
    /// All that `evidence` says about single lines.
    pub fn marks(&self, evidence: &Evidence) -> Vec<LineMark> {
        let mut marks = Vec::new();
        let mut add = |place: Option<LinePlace>, title: &str, text: &str| {
            let mark = place.map(|place| LineMark {
                place,
                title: title.into(),
                text: text.trim_start().into(),
            });
            // Two checks may run the same test.
            if let Some(mark) = mark
                && !marks.contains(&mark)
            {
                marks.push(mark);
            }
        };
        for result in &evidence.verifier_result {
            let by_test = &result.by_test;
            for (title, signs) in [
                ("Weakened test", &by_test.weakened),
                ("Worth a look", &by_test.doubts),
            ] {
                for sign in signs {
                    let text = format!("{} {}", sign.test, sign.reason);
                    add(self.place_of_sign(sign), title, &text);
                }
            }
        }
        for finding in &evidence.findings {
            let place = self.place(&finding.path, finding.line);
            add(place, report::doubts::title(finding.kind), &finding.message);
        }
        for finding in evidence.deep_review.iter().flat_map(|it| &it.findings) {
            let place = self.place(&finding.path, finding.line as usize);
            add(place, &report::spoken(finding.pass), &finding.message);
        }
        marks
    }

    /// Where the tests of the criteria and the proofs are defined, by their names.
    pub fn test_places(&self, evidence: &Evidence) -> BTreeMap<String, LinePlace> {
        let mut places = BTreeMap::new();
        let mut unplaced = Vec::new();
        for test in evidence.proof.criteria.iter().flat_map(|it| &it.tests) {
            match self.place(&test.path, test.line) {
                Some(place) if test.line > 0 => _ = places.insert(test.name.clone(), place),
                _ => unplaced.push(test.name.as_str()),
            }
        }
        for result in &evidence.verifier_result {
            unplaced.extend(result.by_test.proofs.iter().map(String::as_str));
        }

        // The record has only these tests' names, which may start with their file.
        let mut paths: Vec<_> = self.files.iter().map(|it| it.risk.path.as_str()).collect();
        paths.extend(
            unplaced
                .iter()
                .filter_map(|it| Some(it.split_once("::")?.0)),
        );
        paths.sort_unstable();
        paths.dedup();
        let files: Vec<_> = paths.iter().filter_map(|it| self.place(it, 1)).collect();
        let is_file = |path: &str| files.iter().any(|file| file.path == path);
        for file in files.iter().filter(|file| !file.is_old) {
            let mut names = unplaced.clone();
            names.retain(|name| {
                !places.contains_key(*name) && test_lines::may_be_in_file(name, &file.path, is_file)
            });
            if names.is_empty() {
                continue;
            }
            let tests = self.tests_in(&file.path, &file.blob);
            for name in names {
                if let Some(&DefinedTest { line, .. }) = test_lines::find(&tests, name) {
                    places.insert(
                        name.into(),
                        LinePlace {
                            line,
                            ..file.clone()
                        },
                    );
                }
            }
        }
        places
    }

    fn changed_file(&self, path: &str) -> Option<&ReviewedFile> {
        let mut files = self.files.iter();
        files.find(|file| file.risk.path == path || file.old_path.as_deref() == Some(path))
    }

    /// A line of a file as it is after the change, or before it if the file was deleted.
    fn place(&self, path: &str, line: usize) -> Option<LinePlace> {
        if let Some(file) = self.changed_file(path) {
            let state = file.after.as_ref().or(file.before.as_ref())?;
            return Some(place_in(file, state, line, file.after.is_none()));
        }
        // A record can name anything, and a path that git refuses is just not shown.
        let entry = self.repo.entry(self.commit, path).ok()??;
        Some(LinePlace {
            path: path.into(),
            blob: entry.id.to_string(),
            line,
            is_old: false,
        })
    }

    /// The record counts lines after the change, where another test stands in a deleted one's place.
    fn place_of_sign(&self, sign: &Weakening) -> Option<LinePlace> {
        self.place_of_deleted_test(sign)
            .or_else(|| self.place(&sign.path, sign.line))
    }

    fn place_of_deleted_test(&self, sign: &Weakening) -> Option<LinePlace> {
        let file = self.changed_file(&sign.path)?;
        let before = file.before.as_ref()?;
        let old_tests = self.tests_in(&sign.path, &before.blob);
        let test = test_lines::find(&old_tests, &sign.test)?;
        if let Some(after) = &file.after {
            let new_tests = self.tests_in(&sign.path, &after.blob);
            if new_tests.iter().any(|new| new.title == test.title) {
                return None;
            }
        }
        Some(place_in(file, before, test.line, true))
    }

    fn tests_in(&self, path: &str, blob: &str) -> Vec<DefinedTest> {
        let bytes = git::id(blob).and_then(|id| self.repo.small_blob(id, LARGEST_FILE));
        test_lines::defined_tests(path, &text::decode(&bytes.unwrap_or_default()))
    }
}

fn place_in(file: &ReviewedFile, state: &FileState, line: usize, is_old: bool) -> LinePlace {
    LinePlace {
        path: file.risk.path.clone(),
        blob: state.blob.clone(),
        line,
        is_old,
    }
}
