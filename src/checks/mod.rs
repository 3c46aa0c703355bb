//! Runs a project's commands in a worktree, and says what their results mean.

mod counts;
pub mod dependencies;
mod failure;
mod noise;
mod obstacles;
mod process;
mod report;
pub mod sandbox;
mod shell;
mod variables;

pub use counts::parse as test_counts;
pub use failure::{classify, places, useful_lines};
pub use noise::strip_noise;
pub use process::{Exit, Finished};
pub use report::{Coverage, Question, RUNNERS, Report, Status, TestId, Tests};
pub use shell::{INSIDE, Shell};

use crate::error::Result;
use crate::event::Events;
use crate::git::Worktree;
use crate::record::{Check, Outcome, TestCounts};
use crate::text;
use report::Reporting;

/// Of each end of the output, where results are read from it.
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

/// Without a `question`, no test is asked for its name.
pub fn run(
    mut shell: Shell,
    check: &Check,
    worktree: &Worktree,
    question: Option<&Question>,
    events: &Events,
) -> Result<Run> {
    let command = check.command.as_str();
    let reporting = question
        .map(|question| Reporting::start(worktree, &mut shell, question))
        .transpose()?;
    shell.kept_bytes = if question.is_some() {
        READ_BYTES
    } else {
        shell.kept_bytes
    };
    let Finished {
        exit,
        mut output,
        seconds,
    } = shell.run(command, worktree.path(), "", &events.of_check())?;
    let report = reporting
        .map(|reporting| reporting.finish(&mut output))
        .transpose()?
        .unwrap_or_default();
    let tests = counts::parse(&output).or_else(|| report.tests.counts());
    let mut output = text::abridge(&output, 2 * process::KEPT).into_owned();
    // A test may print another run's summary, so names count for more.
    let has_failure = report
        .tests
        .counts()
        .or(tests)
        .is_some_and(|tests| tests.failed > 0);
    let ran_none = tests.is_some_and(|tests| tests.passed + tests.failed == 0);
    let lacks_runner = ["pytest", "ruff", "mypy"].iter().any(|tool| {
        command.contains(tool)
            && output
                .trim_end()
                .ends_with(&format!("No module named {tool}"))
    }) || command.starts_with("cargo ") && output.contains("no such command");
    let outcome = match exit {
        Exit::TimedOut => {
            output += &format!("\nstopped at the time limit of {} s", shell.limit.as_secs());
            Outcome::TimedOut
        }
        // pytest and unittest exit with 5 when they find no test.
        Exit::Status(0 | 5) if ran_none => Outcome::NoTests,
        Exit::Status(0) if has_failure && check.name.runs_tests() => {
            output += "\nThe runner counted a failure, although the command exited with 0.";
            Outcome::Failed
        }
        Exit::Status(0) => Outcome::Passed,
        Exit::Status(status) if status == 127 || lacks_runner => Outcome::Unavailable,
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

impl Run {
    /// The package or module that the output says cannot be imported.
    pub fn missing_module(&self) -> Option<&str> {
        let signs = [
            "No module named '",
            "Cannot find module '",
            "Cannot find package '",
            "no matching package named `",
        ];
        let (_, rest) = signs.iter().find_map(|sign| self.output.split_once(sign))?;
        rest.split(['\'', '`'])
            .next()
            .filter(|_| self.outcome == Outcome::Failed)
    }

    /// Whether a test runner, and not a linter or a type checker in front of it, said no.
    pub fn failed_in_tests(&self) -> bool {
        let lint = [
            " problem (",
            " problems (",
            "Code style issues",
            "error TS",
            "no-unreachable",
            "would be reformatted",
        ];
        self.outcome == Outcome::Failed
            && (self.tests.is_some_and(|tests| tests.failed > 0)
                || !lint.iter().any(|sign| self.output.contains(sign)))
    }
}
