//! Runs one check's command, and says what its result means.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::obstacles::Hindrance;
use super::process::{self, Exit};
use super::{Shell, obstacles};
use crate::error::Result;
use crate::event::Events;
use crate::finding::RunFault;
use crate::git::Worktree;
use crate::record::{Check, Outcome, TestCounts};
use crate::runner::{self, Folders, Report, Reporting, RunOptions, Selection, Variable};
use crate::text;

/// How much of each end of the output is kept, where results are read from it.
const READ_BYTES: usize = 32 << 20;

/// How a check's command is run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RunMode {
    /// As it is, which suits a linter.
    Plain,
    /// With the test runners hooked, so that each test's result is known.
    Tests(RunOptions),
    /// As one call of a function: without a word to the user, and within a short time.
    Example,
}

impl RunMode {
    /// The mode for an ordinary run of a check that is no example.
    pub fn of(check: &Check) -> Self {
        if check.name.is_about_the_task() {
            Self::Tests(RunOptions::default())
        } else {
            Self::Plain
        }
    }
}

/// What one run of a check gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRun {
    /// The id of the tree or the commit that it ran on.
    pub tree: String,
    pub outcome: Outcome,
    /// The numbers of tests, where the runner's summary or report is understood.
    pub counts: Option<TestCounts>,
    pub report: Report,
    pub seconds: f64,
    /// All that the command printed. That can be anything that it could read, so it must stay on
    /// this machine. [`super::Workdir::shareable_output`] gives what may leave.
    pub private_output: String,
    /// Why it did not pass, where the output does not say so.
    pub faults: Vec<RunFault>,
    /// Where the sandbox may have been in the way of a run that failed.
    pub obstacles: Vec<String>,
    /// The skipped tests that ask for something which the sandbox withheld.
    pub hindrances: Vec<Hindrance>,
    /// The lines whose coverage was asked for, by file.
    pub watched: BTreeMap<String, Vec<usize>>,
    /// The files of the tree that a whole run opened, where that is known.
    pub opened: Option<BTreeSet<String>>,
    /// Whether an earlier process made it.
    #[serde(skip)]
    pub is_kept: bool,
}

impl CheckRun {
    /// A run of which only the outcome is known.
    pub fn with_outcome(outcome: Outcome) -> Self {
        Self {
            tree: String::new(),
            outcome,
            counts: None,
            report: Report::default(),
            seconds: 0.0,
            private_output: String::new(),
            faults: Vec::new(),
            obstacles: Vec::new(),
            hindrances: Vec::new(),
            watched: BTreeMap::new(),
            opened: None,
            is_kept: false,
        }
    }

    /// Makes the run a failure, whatever its exit status was.
    pub(super) fn fail(&mut self, fault: RunFault) {
        self.outcome = Outcome::Failed;
        self.faults.push(fault);
    }

    /// The tests to run in order to meet its failure again.
    pub fn failing_tests(&self) -> Selection {
        let tests = &self.report.tests;
        let is_theirs = self.faults.iter().all(RunFault::leaves_results_whole);
        if is_theirs && tests.failures().next().is_some() {
            Selection::of_tests(tests.failures())
        } else {
            Selection::All
        }
    }

    /// Whether the run is known not to have opened a file.
    pub fn ignores(&self, path: &str) -> bool {
        self.opened
            .as_ref()
            .is_some_and(|opened| !opened.contains(path))
    }

    /// Whether a test runner, and not a linter or a type checker in front of it, said no.
    pub fn failed_in_tests(&self) -> bool {
        let has_failed_test = self.counts.is_some_and(|counts| counts.failed > 0);
        self.outcome == Outcome::Failed
            && (has_failed_test || !runner::has_lint_errors(&self.private_output))
    }
}

/// A check that is about to run on whatever the worktree holds.
pub struct Launch<'a> {
    pub check: &'a Check,
    pub mode: &'a RunMode,
    pub worktree: &'a Worktree,
    pub events: &'a Events,
    /// An earlier run of the same tests, which tells how long this one will take.
    pub earlier: Option<&'a CheckRun>,
}

impl Launch<'_> {
    pub fn run(&self, mut shell: Shell) -> Result<CheckRun> {
        let Self {
            check, worktree, ..
        } = *self;
        let reporting = match self.mode {
            RunMode::Tests(options) => Some(start_reporting(&mut shell, worktree, options)?),
            RunMode::Plain | RunMode::Example => None,
        };
        let expected = runner::Expected {
            tests: self
                .earlier
                .and_then(|run| run.report.tests.counts())
                .map(|counts| counts.passed + counts.failed + counts.skipped),
            seconds: self.earlier.map(|run| run.seconds),
        };
        let events = self.events.of_check();
        let finished = runner::with_progress(reporting.as_ref(), expected, &events, |events| {
            shell.run(&check.command, worktree.path(), "", events)
        })?;
        let mut output = finished.output;
        let report = match reporting {
            Some(reporting) => reporting.finish(&mut output, &|| {
                worktree.untracked_matching("*.xml", &["node_modules", ".venv"])
            })?,
            None => Report::default(),
        };
        // The results are read before the output is abridged, since they may be in its middle.
        let counts = runner::test_counts(&output).or_else(|| report.tests.counts());
        let output = text::abridge(&output, 2 * process::KEPT);
        let mut run = CheckRun {
            counts,
            report,
            seconds: finished.seconds,
            private_output: crate::secrets::clean(&output),
            ..CheckRun::with_outcome(outcome_of(finished.exit, &check.command, counts, &output))
        };

        if run.outcome == Outcome::TimedOut {
            run.faults.push(RunFault::TimedOut(shell.limit.as_secs()));
        } else if let RunMode::Tests(options) = self.mode {
            self.weigh_report(&mut run, options);
            run.hindrances = obstacles::hindrances(&run.report.tests, &shell, worktree);
        }
        if run.outcome.is_failure() && check.name.is_about_the_task() {
            let is_whole = match self.mode {
                RunMode::Tests(options) => options.selection.is_all(),
                RunMode::Plain | RunMode::Example => true,
            };
            let never_started = obstacles::never_started(counts, is_whole);
            run.obstacles = obstacles::obstacles(&output, never_started, &shell, worktree);
        }
        Ok(run)
    }

    /// Lets what the runner reported overrule the exit status.
    fn weigh_report(&self, run: &mut CheckRun, options: &RunOptions) {
        run.watched.clone_from(&options.watched);
        // A test may print another run's summary, so the tests' names count for more.
        let counted = run.report.tests.counts().or(run.counts);
        let has_failed_test = counted.is_some_and(|counts| counts.failed > 0);
        // A run that may stop at a failure has not been cut off by doing so.
        run.report.is_cut_off &= !(options.fails_fast && has_failed_test);
        if run.report.is_cut_off {
            run.fail(RunFault::CutOff);
        } else if has_failed_test {
            // A command such as `pytest || true` exits with 0 although a test has failed.
            if run.outcome == Outcome::Passed && self.check.name.runs_tests() {
                run.fail(RunFault::FailureIgnored);
            }
        } else if !options.selection.is_all() && run.report.has_started {
            // Some of the tests may fall short of a floor for coverage, which says nothing of them.
            run.outcome = if run.report.tests.is_empty() {
                Outcome::NoTests
            } else {
                Outcome::Passed
            };
        }
    }
}

fn outcome_of(exit: Exit, command: &str, counts: Option<TestCounts>, output: &str) -> Outcome {
    match exit {
        Exit::TimedOut => Outcome::TimedOut,
        // This comes before success, since some runners exit with 0 when they find no tests.
        Exit::Status(status) if runner::found_no_tests(status, counts) => Outcome::NoTests,
        Exit::Status(0) => Outcome::Passed,
        Exit::Status(status) if runner::is_unavailable(command, status, output) => {
            Outcome::Unavailable
        }
        Exit::Status(_) => Outcome::Failed,
    }
}

/// Hooks the runners into whatever `shell` runs next.
fn start_reporting<'a>(
    shell: &mut Shell,
    worktree: &Worktree,
    options: &'a RunOptions,
) -> Result<Reporting<'a>> {
    let folders = Folders {
        root: worktree.path().into(),
        scripts: worktree.reporters(),
        scratch: worktree.cache(),
    };
    let reporting = Reporting::start(folders, options, &|name| shell.program(name).is_some())?;
    for variable in reporting.variables() {
        match variable {
            Variable::Set(name, value) => shell.set_for_checks(name, value),
            Variable::Unset(name) => shell.unset(name),
            Variable::PrependFolder(name, folder) => shell.prepend(name, [folder.clone()]),
            Variable::PrependOption(name, option) => {
                let others = shell.path(name).unwrap_or_default();
                shell.set(name, format!("{option} {}", others.display()));
            }
        }
    }
    shell.kept_bytes = READ_BYTES;
    Ok(reporting)
}
