//! Runs a project's commands in a worktree, and says what their results mean.

pub mod dependencies;
mod obstacles;
mod process;
pub mod sandbox;
mod shell;
mod variables;

pub use crate::runner::{places, strip_noise, test_counts, useful_lines};
pub use process::{Exit, Finished};
pub use shell::{INSIDE, Shell};

use crate::error::Result;
use crate::event::Events;
use crate::git::Worktree;
use crate::record::{Check, Outcome, TestCounts};
use crate::runner::{self, Folders, Report, Reporting, RunOptions, Variable};
use crate::text;

/// How much of each end of the output is kept, where results are read from it.
const READ_BYTES: usize = 32 << 20;

/// One run of a check.
#[derive(Clone, Debug)]
pub struct Run {
    pub outcome: Outcome,
    pub tests: Option<TestCounts>,
    pub report: Report,
    pub seconds: f64,
    pub output: String,
    /// Where the sandbox may have been in the way of a run that failed.
    pub obstacles: Vec<String>,
}

/// Runs `check` in the worktree. Without `options`, no test is asked for its name.
pub fn run(
    mut shell: Shell,
    check: &Check,
    worktree: &Worktree,
    options: Option<&RunOptions>,
    events: &Events,
) -> Result<Run> {
    let command = check.command.as_str();
    let reporting = match options {
        Some(options) => Some(start_reporting(&mut shell, worktree, options)?),
        None => None,
    };
    let Finished {
        exit,
        mut output,
        seconds,
    } = shell.run(command, worktree.path(), "", &events.of_check())?;
    let report = match reporting {
        Some(reporting) => reporting.finish(&mut output, &|| worktree.untracked_xml())?,
        None => Report::default(),
    };
    let tests = runner::test_counts(&output).or_else(|| report.tests.counts());
    let mut output = text::abridge(&output, 2 * process::KEPT).into_owned();
    // A test may print another run's summary, so names count for more.
    let has_failure = report
        .tests
        .counts()
        .or(tests)
        .is_some_and(|tests| tests.failed > 0);
    let outcome = match exit {
        Exit::TimedOut => {
            output += &format!("\nstopped at the time limit of {} s", shell.limit.as_secs());
            Outcome::TimedOut
        }
        Exit::Status(status) if runner::found_no_tests(status, tests) => Outcome::NoTests,
        Exit::Status(0) if has_failure && check.name.runs_tests() => {
            output += "\nThe runner counted a failure, although the command exited with 0.";
            Outcome::Failed
        }
        Exit::Status(0) => Outcome::Passed,
        Exit::Status(status) if runner::is_unavailable(command, status, &output) => {
            Outcome::Unavailable
        }
        Exit::Status(_) => Outcome::Failed,
    };
    let mut run = Run {
        outcome,
        tests,
        report,
        seconds,
        output,
        obstacles: Vec::new(),
    };
    if outcome.is_failure() && check.name.is_about_the_task() {
        run.obstacles = obstacles::obstacles(&run, &shell, worktree);
    }
    Ok(run)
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

impl Run {
    /// The package or module that could not be imported, if the run failed for that.
    pub fn missing_module(&self) -> Option<&str> {
        if self.outcome != Outcome::Failed {
            return None;
        }
        runner::missing_module(&self.output)
    }

    /// Whether a test runner, and not a linter or a type checker in front of it, said no.
    pub fn failed_in_tests(&self) -> bool {
        let has_failed_test = self.tests.is_some_and(|tests| tests.failed > 0);
        self.outcome == Outcome::Failed
            && (has_failed_test || !runner::has_lint_errors(&self.output))
    }
}
