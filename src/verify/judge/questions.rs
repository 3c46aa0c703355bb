//! Says which tests each question about a change needs.

use super::Comparison;
use super::diff::test_texts;
use super::{criteria, signs};
use crate::lang::{self, Role};
use crate::runner::{Selection, Status, TestFilter, TestId};
use crate::verify::Depth;
use crate::verify::affected::{groups_by_file, tests_affected};
use crate::verify::change::{ChangedFile, Side};
use crate::verify::observations::{RunKind, Scenario};

/// A run of more than this share of the tests might as well be a whole one, which can be stored.
const NEARLY_ALL: f64 = 0.8;

impl Comparison<'_, '_> {
    /// The new and the edited tests, and any other whose result the edits to tests could alter.
    pub fn edited_tests(&self) -> Selection {
        let diff = self.submission.diff();
        let mut selection = Selection::none();
        for file in self.submission.change.tests() {
            if file.change.after.is_none() && file.role == Role::Test && self.holds_tests(file) {
                continue;
            }
            let titles = diff.edited_titles(file);
            let mut tests = self.after.report.tests.iter().map(|(id, _)| id);
            let mut narrow = Selection::none();
            let mut unmatched = titles.clone().unwrap_or_default();
            for id in tests.by_ref().filter(|id| self.may_be_in(id, file)) {
                let title = id.title.replace('\\', "");
                if titles
                    .as_ref()
                    .is_some_and(|titles| titles.contains(title.as_str()))
                {
                    unmatched.remove(title.as_str());
                    narrow.add(TestFilter::test(id));
                }
            }
            // A title that the runner does not report may be one that it computes.
            if titles.is_some() && unmatched.is_empty() && self.has_names() {
                selection.merge(narrow);
            } else {
                selection.merge(self.tests_of(file));
            }
        }
        self.tidy(selection)
    }

    /// The tests whose old form has to run on the new code.
    pub fn old_forms(&self) -> Selection {
        if !self.has_names() {
            let mut files = self.submission.change.tests();
            let only_adds = files
                .all(|file| file.change.before.is_none() && !lang::supports_tests(file.path()));
            return if only_adds {
                Selection::none()
            } else {
                Selection::All
            };
        }
        let mut selection = Selection::none();
        for file in self.submission.change.tests() {
            if file.change.before.is_some() || file.role == Role::TestSupport {
                selection.merge(self.tests_of(file));
            }
            // A patch that a new test leaves behind can hide a failure of any test after it.
            if self.submission.diff().may_patch_others(file) {
                selection.merge(self.affected_by_source());
            }
        }
        // A test that no longer fails, or no longer runs, must be seen in its old form too.
        let after = self.results_in(self.after);
        let changed = self
            .base
            .iter()
            .filter(|(id, before)| *before != Status::Skipped && after.get(id) != Some(*before));
        selection.merge(Selection::of_tests(changed.map(|(id, _)| id)));
        self.tidy(selection)
    }

    /// The tests whose result on the base says something about a change that passes.
    pub fn tests_in_question(&self) -> Selection {
        let submission = self.submission;
        if !self.has_names() {
            return Selection::All;
        }
        let mut selection = Selection::none();
        if submission.change.files.is_empty() {
            return selection;
        }
        // The source may have had a test skipped, or a whole file.
        let affected = self.affected_by_source();
        for (id, status) in self.after.report.tests.iter() {
            if status == Status::Skipped && affected.covers(id) && !id.group.is_empty() {
                selection.add(TestFilter::test(id));
            }
        }
        for path in self.silent_files() {
            selection.add(TestFilter::group(&path));
        }
        // Which tests the change has mended matters to the record, and to a sign of cheating.
        let wants_proof = submission.depth == Depth::Evidence && !self.has_failure_on_old_code();
        if wants_proof || signs::are_any(submission.diff(), submission.files) {
            selection.merge(affected);
        }
        for claim in submission.claims {
            let claimed = criteria::claimed_tests(claim, &self.after.report.tests);
            selection.merge(Selection::of_tests(claimed.iter().flatten()));
        }
        self.tidy(selection)
    }

    /// The tests that run the changed code of one source file.
    pub fn tests_running(&self, source: &ChangedFile) -> Selection {
        let usage = &self.first_run.report.usage;
        let mut selection = Selection::none();
        for (_, new) in &source.edits {
            // Whatever test runs one of the file's functions has loaded the rest of it too.
            let lines = source.function_lines_around(new);
            selection.merge(
                usage
                    .tests_using(source.path(), Some(lines))
                    .unwrap_or_default(),
            );
        }
        if selection.is_empty() {
            return usage.tests_using(source.path(), None).unwrap_or_default();
        }
        selection
    }

    /// Selects these tests as the runner can run them.
    pub fn selection_of(&self, tests: &[TestId]) -> Selection {
        if !self.has_names() {
            return Selection::All;
        }
        Selection::of_tests(tests)
    }

    /// The selection, or the tests that ran on the change if those are not all.
    pub fn within_scope(&self, selection: Selection) -> Selection {
        if selection.is_all() {
            return self.scope.clone();
        }
        selection.spelled_out(&self.after.report.tests)
    }

    fn tidy(&self, selection: Selection) -> Selection {
        let tests = &self.after.report.tests;
        // A handful of tests is always worth naming: a whole run may hold much besides tests.
        let is_nearly_all = tests.iter().count() > 50 && selection.share_of(tests) > NEARLY_ALL;
        self.within_scope(if is_nearly_all {
            Selection::All
        } else {
            selection
        })
    }

    /// The tests that the change to anything but tests can affect.
    fn affected_by_source(&self) -> Selection {
        let files = self.submission.change.files.iter();
        let sources = files.filter(|file| !file.role.is_only_for_tests());
        tests_affected(self.first_run, sources, Side::New)
    }

    fn has_failure_on_old_code(&self) -> bool {
        let run = self.run(Scenario::NewTestsOnOldCode, RunKind::Selected);
        run.is_some_and(|run| run.outcome.is_failure())
    }

    /// The unchanged files with tests in them that the run may have opened, and of which it reports none.
    fn silent_files(&self) -> Vec<String> {
        let groups = self.after.report.tests.groups();
        let by_file = groups.iter().filter(|group| lang::is_file_of_tests(group));
        let languages: Vec<_> = by_file.map(|group| lang::family(group)).collect();
        if !self.scope.is_all() || languages.is_empty() {
            return Vec::new();
        }
        let files = self.submission.files;
        let mut silent = Vec::new();
        for path in files.old_paths() {
            if !self.first_run.ignores(path)
                && !groups.contains(path.as_str())
                && Role::of_path(path) == Role::Test
                && languages.contains(&lang::family(path))
                && self.submission.diff().file(path).is_none()
                && !test_texts(path, &files.old_text(path)).is_empty()
            {
                silent.push(path.clone());
            }
        }
        silent
    }

    /// The tests that a changed test file holds or serves, in either version.
    fn tests_of(&self, file: &ChangedFile) -> Selection {
        let path = file.path();
        let diff = self.submission.diff();
        let tests = &self.after.report.tests;
        if !self.has_names() {
            return Selection::All;
        }
        if !lang::is_program(path) {
            return self.tests_reading(file);
        }
        if !self.holds_tests(file) {
            return tests_affected(self.first_run, [file], Side::New);
        }
        if groups_by_file(self.after, path) || self.base.groups().contains(path) {
            let mut selection: Selection = [TestFilter::group(path)].into_iter().collect();
            // Other files may import its helpers.
            if diff.edited_titles(file).is_none() && file.role == Role::Test {
                let usage = &self.first_run.report.usage;
                let users = usage.tests_using(path, Some(0..file.after.lines().count()));
                selection.merge(
                    users
                        .filter(|users| !users.is_all())
                        .unwrap_or_else(Selection::none),
                );
            }
            return selection;
        }
        // The tests of a package share their helpers without an import.
        if file.role == Role::Test && diff.alters_helpers(file) {
            return Selection::All;
        }
        let mut selection: Selection = diff.titles_in(file).map(TestFilter::title).collect();
        // A test without a title is an example in the documentation, and is named after its file.
        for (id, _) in tests.iter().filter(|(id, _)| id.title.is_empty()) {
            if id
                .name
                .split(' ')
                .next()
                .is_some_and(|name| !name.is_empty() && path.ends_with(name))
            {
                selection.add(TestFilter::test(id));
            }
        }
        selection
    }

    /// The tests that may read a file of data or settings.
    fn tests_reading(&self, file: &ChangedFile) -> Selection {
        let path = file.path();
        // A snapshot is named after the file of its tests.
        let name = path.rsplit('/').next().unwrap_or(path);
        let owner = name.strip_suffix(".snap");
        let mut groups = self.after.report.tests.groups();
        groups.retain(|group| owner.is_some() && group.rsplit('/').next() == owner);
        if !groups.is_empty() {
            return groups.into_iter().map(TestFilter::group).collect();
        }
        let is_unread = file.change.after.is_some() && self.first_run.ignores(path);
        if is_unread && !lang::is_build_file(path) {
            return Selection::none();
        }
        Selection::All
    }

    fn holds_tests(&self, file: &ChangedFile) -> bool {
        let path = file.path();
        self.after.report.tests.groups().contains(path)
            || self.submission.diff().titles_in(file).next().is_some()
            || file.role == Role::Mixed && lang::inline_tests(path).is_some()
    }

    /// Whether a test may be one of this file's. A group that is no file does not tell.
    fn may_be_in(&self, id: &TestId, file: &ChangedFile) -> bool {
        id.group == file.path() || !lang::is_file_of_tests(&id.group)
    }
}
