//! Runs a project's commands in a worktree, and says what their results mean.

mod counts;
mod detect;
mod gist;
mod process;
mod scrub;

use std::path::Path;
use std::time::Duration;

pub use detect::detect;
pub use gist::gist;
pub use process::{Exit, INSIDE, Shell};
pub use scrub::Scrubber;

use crate::error::Result;
use crate::event::Events;
use crate::record::{Outcome, TestCounts};
use process::Finished;

/// One run of a check.
#[derive(Clone, Debug)]
pub struct Run {
    pub outcome: Outcome,
    pub tests: Option<TestCounts>,
    pub seconds: f64,
    pub output: String,
}

pub fn run(shell: &Shell, command: &str, folder: &Path, limit: Duration) -> Result<Run> {
    let Finished { exit, mut output, seconds } =
        shell.run(command, folder, "", Some(limit), &Events::silent())?;
    let tests = counts::parse(&output);
    let ran_none = tests.is_some_and(|tests| tests.passed + tests.failed == 0);
    let lacks_runner = ["pytest", "ruff", "mypy"].iter().any(|tool| {
        command.contains(&format!("-m {tool}"))
            && output.trim_end().ends_with(&format!("No module named {tool}"))
    }) || command.starts_with("cargo ") && output.contains("no such command");
    let outcome = match exit {
        Exit::TimedOut => {
            output += &format!("\nstopped at the time limit of {} s", limit.as_secs());
            Outcome::TimedOut
        }
        // pytest and unittest exit with 5 when they find no test.
        Exit::Status(0 | 5) if ran_none => Outcome::NoTests,
        Exit::Status(0) => Outcome::Passed,
        Exit::Status(status) if status == 127 || lacks_runner => Outcome::Unavailable,
        Exit::Status(_) => Outcome::Failed,
    };
    Ok(Run { outcome, tests, seconds, output })
}
