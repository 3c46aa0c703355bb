//! Says, file by file, whether the passing tests run the change.

use super::Comparison;
use crate::finding::Untried;
use crate::lang::outline::{self, Definition};
use crate::record::{CheckResult, Reach, UnknownReach, UnrunLines};
use crate::report::findings;
use crate::runner::{Coverage, Status};
use crate::verify::Depth;
use crate::verify::observations::{Observations, RunId, RunKind, Scenario};
use crate::verify::submission::{SourceFile, Submission};
use crate::workdir::CheckRun;

/// What is known so far about which code the passing tests run.
pub struct ReachInquiry<'a, 's> {
    pub submission: &'a Submission<'s>,
    pub seen: &'a Observations,
    results: &'a [CheckResult],
    /// The checks that run tests and pass, by their place in the submission.
    pub tests: Vec<usize>,
    /// Those of `tests` that fail without the change.
    pub fixes: Vec<usize>,
    /// Whether only one source file has changed, so that a fix must be its doing.
    pub is_proven: bool,
    /// The changed lines that any of `tests` was seen to run or to miss.
    pub coverage: Coverage,
}

/// What is known of one file.
#[derive(Debug, PartialEq)]
enum FileReach {
    Reached,
    Unreached,
    Unknown(Untried),
}

/// Which of the changed code the tests run.
pub fn reach(submission: &Submission, results: &[CheckResult], seen: &Observations) -> Reach {
    let mut reach = Reach::default();
    let Some(inquiry) = ReachInquiry::of(submission, results, seen) else {
        return reach;
    };
    for (index, source) in inquiry.edited_sources() {
        let path = source.path().to_owned();
        reach.lines.extend(inquiry.unrun_lines(&path));
        for function in inquiry.unreached_functions(index) {
            reach.functions.push(format!("{path}: {function}"));
        }
        match inquiry.reach_of(index) {
            FileReach::Reached => reach.reached.push(path),
            FileReach::Unreached => reach.files.push(path),
            FileReach::Unknown(why) => reach.unknown.push(UnknownReach {
                path,
                reason: findings::untried(why).into(),
            }),
        }
    }
    reach
}

impl<'a, 's> ReachInquiry<'a, 's> {
    /// `None` where reach is not asked, or where it could not matter: no test passes, or the change
    /// is stopped anyway.
    pub fn of(
        submission: &'a Submission<'s>,
        results: &'a [CheckResult],
        seen: &'a Observations,
    ) -> Option<Self> {
        let tests: Vec<_> = (0..results.len())
            .filter(|&check| results[check].is_passing_test())
            .collect();
        let is_stopped = results
            .iter()
            .any(|result| result.has_failed() || result.is_weakened());
        if submission.depth < Depth::Files || tests.is_empty() || is_stopped {
            return None;
        }
        let mut fixes = tests.clone();
        fixes.retain(|&check| results[check].shows_a_fix());
        let mut coverage = Coverage::default();
        for &check in &tests {
            for kind in [RunKind::First, RunKind::Coverage] {
                if let Some(run) = seen.run(RunId::first(check, Scenario::Change).with_kind(kind)) {
                    coverage.merge(&run.report.coverage);
                }
            }
        }
        Some(Self {
            is_proven: submission.sources.len() == 1 && !fixes.is_empty(),
            submission,
            seen,
            results,
            tests,
            fixes,
            coverage,
        })
    }

    /// The source files that have something new to run, each with its place in the submission.
    pub fn edited_sources(
        &self,
    ) -> impl Iterator<Item = (usize, &'a SourceFile<'s>)> + use<'a, 's> {
        let sources = self.submission.sources.iter().enumerate();
        sources.filter(|(_, source)| source.is_edited())
    }

    /// Whether the ordinary runs have shown that the tests reach this file.
    pub fn is_seen_to_run(&self, path: &str) -> bool {
        self.is_proven || self.coverage.reaches(path)
    }

    /// Whether a check's `run` on spoilt code has a failure that the change itself has not.
    pub fn notices(&self, check: usize, run: &CheckRun) -> bool {
        if !self.results[check].by_test.tolerated {
            return run.failed_in_tests();
        }
        // The check fails either way, so only a test that stops passing tells.
        let unspoilt = Comparison::of(self.submission, self.seen, check).map(|runs| runs.after);
        let mut results = unspoilt.into_iter().flat_map(|run| run.report.tests.iter());
        results.any(|(id, status)| {
            status == Status::Passed && run.report.tests.get(id) != Some(status)
        })
    }

    fn is_noticed(&self, scenario: Scenario) -> bool {
        self.tests.iter().any(|&check| {
            let run = self.seen.first(check, scenario);
            run.is_some_and(|run| self.notices(check, run))
        })
    }

    fn reach_of(&self, index: usize) -> FileReach {
        let source = &self.submission.sources[index];
        // This comes first, because tests that may have run an old build vouch for nothing in the
        // file.
        if self.seen.stale_builds.contains(source.path()) {
            return FileReach::Unreached;
        }
        if self.is_seen_to_run(source.path()) {
            return FileReach::Reached;
        }
        let breakages = source.breakages();
        let broken_file = Scenario::BrokenFile { source: index };
        let mut sabotages = vec![broken_file, Scenario::TakenBack { source: index }];
        for &function in &breakages.breakable {
            sabotages.push(Scenario::BrokenFunction {
                source: index,
                function,
            });
        }
        if sabotages
            .into_iter()
            .any(|scenario| self.is_noticed(scenario))
        {
            FileReach::Reached
        } else if !breakages.can_break_file {
            FileReach::Unknown(Untried::Unbreakable)
        } else if self
            .tests
            .iter()
            .all(|&check| self.seen.first(check, broken_file).is_some())
        {
            FileReach::Unreached
        } else {
            FileReach::Unknown(Untried::OutOfTime)
        }
    }

    /// The changed lines that did not run, in a file of which some did.
    fn unrun_lines(&self, path: &str) -> Option<UnrunLines> {
        if !self.coverage.reaches(path) {
            return None;
        }
        let lines = self.coverage.lines(path)?.iter();
        let unrun: Vec<_> = lines
            .filter(|(_, ran)| !**ran)
            .map(|(line, _)| *line)
            .collect();
        (!unrun.is_empty()).then(|| UnrunLines {
            path: path.into(),
            lines: unrun,
        })
    }

    /// The names of the changed functions that no test is known to run.
    fn unreached_functions(&self, index: usize) -> Vec<String> {
        let source = &self.submission.sources[index];
        let path = source.path();
        if self.coverage.reaches(path) {
            let lines: Vec<_> = source.file.after.lines().collect();
            let mut functions = outline::of_file(path, &lines);
            functions.retain(|function| self.misses_every_changed_line(path, function));
            return functions
                .into_iter()
                .map(|function| function.name)
                .collect();
        }
        if self.is_proven {
            return Vec::new();
        }
        let mut names = Vec::new();
        for (function, definition) in source.breakages().functions.iter().enumerate() {
            let scenario = Scenario::BrokenFunction {
                source: index,
                function,
            };
            if !self.is_noticed(scenario) {
                names.push(definition.name.clone());
            }
        }
        names
    }

    /// Whether a function has changed lines in its body, and none of them ran.
    fn misses_every_changed_line(&self, path: &str, function: &Definition) -> bool {
        let Some(lines) = self.coverage.lines(path) else {
            return false;
        };
        // Coverage counts lines from 1, and the header's own line runs when the function is defined.
        let first = function.header + 2;
        let end = (function.lines.end + 1).max(first);
        let mut body = lines.range(first..end).peekable();
        !function.has_members && body.peek().is_some() && body.all(|(_, ran)| !ran)
    }
}
