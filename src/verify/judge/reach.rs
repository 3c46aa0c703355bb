//! Says, file by file, whether the passing tests run the change.

use std::cell::OnceCell;

use super::Comparison;
use crate::finding::Untried;
use crate::lang::outline::{self, Definition};
use crate::lang::{self, Role};
use crate::record::{CheckResult, Reach, UnknownReach, UnrunLines};
use crate::report::findings;
use crate::runner::Coverage;
use crate::verify::Depth;
use crate::verify::change::ChangedFile;
use crate::verify::observations::{Observations, RunKind, Scenario};
use crate::verify::submission::Submission;

/// What is known so far about which code the passing tests run.
pub struct ReachInquiry<'a, 's> {
    pub submission: &'a Submission<'s>,
    pub seen: &'a Observations,
    /// The checks that run tests and pass.
    pub suites: Vec<Comparison<'a, 's>>,
    /// Whether a test needs the change, and only one source file can be why.
    is_proven: bool,
    /// The changed lines that any of `suites` was seen to run or to miss.
    coverage: Coverage,
    /// These are found once, since each of thousands of files may be held against them.
    unlinking_edits: OnceCell<Vec<UnlinkingEdit<'a>>>,
}

/// An edit that may keep the tests from loading some other file.
struct UnlinkingEdit<'a> {
    path: &'a str,
    /// Whether it is to the tests' settings, and so may concern any file.
    is_setting: bool,
    /// The lines of code that it takes away, of which one may be an import.
    lost_code: String,
}

impl<'a> UnlinkingEdit<'a> {
    fn of(file: &'a ChangedFile) -> Option<Self> {
        let path = file.path();
        let is_support = file.role == Role::TestSupport || lang::is_manifest(path);
        let is_setting = is_support && file.role.alters_tests();
        let mut lost_code = String::new();
        if lang::is_program(path) {
            lost_code = Vec::from_iter(file.lost_lines()).join("\n");
        }
        (is_setting || !lost_code.is_empty()).then_some(Self {
            path,
            is_setting,
            lost_code,
        })
    }
}

/// What is known of one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileReach {
    Reached,
    Unreached,
    /// It has only types or declarations.
    NothingToRun,
    Unknown(Untried),
}

/// Which of the changed code the tests run.
pub fn reach(submission: &Submission, results: &[CheckResult], seen: &Observations) -> Reach {
    let mut reach = Reach::default();
    let Some(inquiry) = ReachInquiry::of(submission, results, seen) else {
        return reach;
    };
    let mut tested_files = None;
    let mut has_run_some = false;
    for (index, source) in submission.sources.iter().enumerate() {
        let path = source.path().to_owned();
        match inquiry.reach_of(index) {
            FileReach::Reached => {
                has_run_some |= inquiry.has_run_changed_code(source);
                reach.lines.extend(inquiry.unrun_lines(&path));
                for function in inquiry.unreached_functions(source) {
                    reach.functions.push(format!("{path}: {function}"));
                }
                reach.reached.push(path);
            }
            FileReach::Unreached => {
                let tested = tested_files.get_or_insert_with(|| inquiry.tested_files());
                if inquiry.has_never_been_tested(index, tested) {
                    reach.never_tested.push(path.clone());
                }
                reach.files.push(path);
            }
            FileReach::NothingToRun => {}
            FileReach::Unknown(why) => {
                has_run_some = true;
                let reason = findings::untried(why).into();
                reach.unknown.push(UnknownReach { path, reason });
            }
        }
    }
    let has_gap = !reach.lines.is_empty() || reach.files.iter().any(|path| lang::is_program(path));
    reach.nothing_ran = has_gap && !has_run_some;
    if has_gap {
        let runs = inquiry.suites.iter().map(|suite| suite.first_run);
        let hindrances = runs.flat_map(|run| &run.hindrances);
        reach.hindered_by = hindrances.map(|it| it.obstacle.clone()).collect();
    }
    reach
}

impl<'a, 's> ReachInquiry<'a, 's> {
    /// `None` where reach is not asked, or where it could not matter: no test passes, or a check fails.
    pub fn of(
        submission: &'a Submission<'s>,
        results: &[CheckResult],
        seen: &'a Observations,
    ) -> Option<Self> {
        if submission.depth < Depth::Reach || results.iter().any(CheckResult::has_failed) {
            return None;
        }
        let mut suites = Comparison::all(submission, seen);
        suites.retain(|suite| results[suite.check].is_passing_test());
        let mut coverage = Coverage::default();
        let mut has_proof = false;
        for suite in &suites {
            coverage.merge(&suite.after.report.coverage);
            if let Some(run) = suite.run(Scenario::Change, RunKind::Coverage) {
                coverage.merge(&run.report.coverage);
            }
            // A criterion's command that names no tests may only have looked at the file.
            let result = &results[suite.check];
            has_proof |=
                result.shows_a_fix() && (suite.has_names() || result.check.name.runs_tests());
        }
        (!suites.is_empty()).then_some(Self {
            is_proven: submission.sources.len() == 1 && has_proof,
            submission,
            seen,
            suites,
            coverage,
            unlinking_edits: OnceCell::new(),
        })
    }

    /// What the ordinary runs tell of a file. `None` where only breaking it could.
    pub fn reach_without_breaking(&self, source: &ChangedFile) -> Option<FileReach> {
        let path = source.path();
        let mut runs = self.suites.iter().map(|suite| suite.first_run);
        let is_loaded = runs.clone().any(|run| run.report.usage.has_loaded(path));
        let is_seen_to_run = self.is_proven || self.coverage.reaches(path) || is_loaded;
        // Tests that may have run an old build vouch for nothing in the file.
        let is_stale = self.seen.stale_builds.contains(path);
        if is_seen_to_run && !is_stale {
            return Some(FileReach::Reached);
        }
        let has_only_types = lang::is_program(path) && !source.has_code_to_run();
        if has_only_types || lang::is_declarations(path) {
            return Some(FileReach::NothingToRun);
        }
        if is_stale || runs.clone().all(|run| run.ignores(path)) {
            return Some(FileReach::Unreached);
        }
        if self.suites.iter().any(|suite| !suite.scope.is_all()) {
            return Some(FileReach::Unknown(Untried::SuiteTooSlow));
        }
        if lang::is_program(path) {
            return None;
        }
        // All that a test can do with data is to read it.
        if runs.any(|run| run.opened.is_some() && !run.ignores(path)) {
            Some(FileReach::Reached)
        } else {
            Some(FileReach::Unknown(Untried::Unbreakable))
        }
    }

    /// What is known of the source file at this place in the submission.
    pub fn reach_of(&self, index: usize) -> FileReach {
        let source = self.submission.sources[index];
        if let Some(reach) = self.reach_without_breaking(source) {
            return reach;
        }
        let mut reach = FileReach::Unreached;
        for suite in &self.suites {
            match suite.run(Scenario::Change, RunKind::BrokenFile(index)) {
                Some(run) if suite.notices(run) => return FileReach::Reached,
                None if !suite.after.ignores(source.path()) => {
                    reach = FileReach::Unknown(Untried::OutOfTime);
                }
                _ => {}
            }
        }
        reach
    }

    /// Whether the tests may have reached a file before. An edit to the file itself cannot have
    /// stopped them from loading it, so another edit must have.
    pub fn may_have_lost_reach(&self, source: &ChangedFile) -> bool {
        if source.change.before.is_none() || !lang::is_program(source.path()) {
            return false;
        }
        let name = import_name(source.path());
        let edits = self.unlinking_edits.get_or_init(|| {
            let files = self.submission.change.files.iter();
            files.filter_map(UnlinkingEdit::of).collect()
        });
        let mut others = edits.iter().filter(|edit| edit.path != source.path());
        others.any(|edit| edit.is_setting || edit.lost_code.contains(name))
    }

    /// The source files of the base that the tests use, as far as is known.
    fn tested_files(&self) -> Vec<&'a str> {
        let paths = self.submission.files.old_paths().iter().map(String::as_str);
        let mut tested: Vec<_> = paths
            .filter(|path| Role::of_path(path) == Role::Source)
            .collect();
        let runs: Vec<_> = self.suites.iter().map(|suite| suite.first_run).collect();
        let is_used = |path: &str| runs.iter().any(|run| run.report.usage.is_used(path));
        // A linter in the test command opens every file, so what was loaded counts for more.
        if tested.iter().any(|path| is_used(path)) {
            tested.retain(|path| is_used(path));
        } else {
            tested.retain(|path| {
                runs.iter()
                    .any(|run| run.opened.is_some() && !run.ignores(path))
            });
            let unreached = |path: &str| {
                let mut sources = self.submission.sources.iter().enumerate();
                sources.any(|(at, source)| {
                    source.path() == path && self.reach_of(at) != FileReach::Reached
                })
            };
            tested.retain(|path| !unreached(path));
        }
        tested
    }

    /// Whether a file that no test reaches is one that nobody expected them to.
    fn has_never_been_tested(&self, index: usize, tested: &[&str]) -> bool {
        let source = self.submission.sources[index];
        let path = source.path();
        if !lang::is_program(path) {
            return true;
        }
        // Tests that reach none of the source may well be running another copy of it.
        if tested.is_empty() || self.seen.stale_builds.contains(path) {
            return false;
        }
        if source.change.before.is_none() {
            let is_sibling = |other: &&str| {
                folder(other) == folder(path) && lang::family(other) == lang::family(path)
            };
            return !tested.iter().any(is_sibling);
        }
        !self.suites.iter().any(|suite| {
            let run = suite.run(Scenario::Base, RunKind::BrokenFile(index));
            run.is_some_and(|run| suite.notices(run))
        })
    }

    /// Whether each changed line of a file ran, as far as it holds code and was measured.
    fn measured_lines(&self, path: &str) -> Vec<(usize, bool)> {
        let (Some(measured), Some(changed)) = (
            self.coverage.lines(path),
            self.submission.changed_lines.get(path),
        ) else {
            return Vec::new();
        };
        let lines = changed
            .iter()
            .filter_map(|line| Some((*line, *measured.get(line)?)));
        lines.collect()
    }

    /// Whether a file that is reached is not known to have only changed lines that never ran.
    fn has_run_changed_code(&self, source: &ChangedFile) -> bool {
        let lines = self.measured_lines(source.path());
        lines.is_empty()
            || lines.iter().any(|(_, ran)| *ran)
            || !self.coverage.reaches(source.path())
    }

    /// The changed lines that did not run, in a file of which some did.
    fn unrun_lines(&self, path: &str) -> Option<UnrunLines> {
        let mut lines = self.measured_lines(path);
        lines.retain(|(_, ran)| !ran);
        (!lines.is_empty()).then(|| UnrunLines {
            path: path.into(),
            lines: lines.into_iter().map(|(line, _)| line).collect(),
        })
    }

    /// The names of the functions that have changed lines in their body, none of which ran.
    fn unreached_functions(&self, source: &ChangedFile) -> Vec<String> {
        let measured = self.measured_lines(source.path());
        if measured.iter().all(|(_, ran)| *ran) {
            return Vec::new();
        }
        let mut functions = functions_of(source);
        functions.retain(|function| {
            // Coverage counts lines from 1, and the header's own line runs when the function is defined.
            let body = function.header + 2..function.lines.end + 1;
            let mut lines = measured
                .iter()
                .filter(|(line, _)| body.contains(line))
                .peekable();
            lines.peek().is_some() && lines.all(|(_, ran)| !ran)
        });
        functions
            .into_iter()
            .map(|function| function.name)
            .collect()
    }
}

/// Groups lines, from 1, by the function that holds them. Those outside any have no name.
pub fn unrun_by_function(
    source: &ChangedFile,
    lines: &[usize],
) -> Vec<(Option<String>, Vec<usize>)> {
    if lines.is_empty() {
        return Vec::new();
    }
    let functions = functions_of(source);
    let holder = |line: &usize| {
        functions
            .iter()
            .position(|it| it.lines.contains(&(line - 1)))
    };
    lines
        .chunk_by(|line, next| holder(line) == holder(next))
        .map(|lines| {
            (
                holder(&lines[0]).map(|at| functions[at].name.clone()),
                lines.to_vec(),
            )
        })
        .collect()
}

fn functions_of(source: &ChangedFile) -> Vec<Definition> {
    let lines: Vec<_> = source.after.lines().collect();
    let mut functions = outline::of_file(source.path(), &lines);
    functions.retain(|function| !function.has_members);
    functions
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The word by which other files import this one.
fn import_name(path: &str) -> &str {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or(path);
    let stem = name.split('.').next().unwrap_or(name);
    // These files, and all of Go's, are imported by their folder's name.
    if ["__init__", "index", "mod"].contains(&stem) || !lang::is_file_of_tests(path) {
        return parts.next().unwrap_or(stem);
    }
    stem
}
