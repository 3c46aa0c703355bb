//! Knows the test runners: how to get each test's result out of a run, and how to read the output.
//!
//! A check is any shell command, such as `make test`, so nobody knows in advance which runner it
//! starts. Every runner is therefore hooked into every run, through the environment, and each one
//! afterwards reads what it recognises.
//!
//! To add a runner, implement [`Runner`] in a file of `runners/`, put its reporter script beside
//! it if it needs one, and add it to the list in `runners/mod.rs`.

mod coverage;
mod exit;
mod failure;
#[cfg(test)]
mod fixtures;
mod hooks;
mod noise;
mod progress;
mod reporting;
mod results;
mod runners;
mod runtimes;
mod selection;
mod summary;
mod usage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use coverage::Coverage;
pub use exit::{found_no_tests, is_unavailable};
pub use failure::{classify, has_lint_errors, missing_module, places, useful_lines};
pub use hooks::{Variable, scripts_digest, shimmed_programs};
pub use noise::strip_noise;
pub use progress::{Expected, with_progress};
pub use reporting::{Folders, Reporting};
pub use results::{ResultsByTest, Status, TestId};
pub use selection::{Selection, TestFilter};
pub use summary::test_counts;
pub use usage::Usage;

use crate::error::Result;
use crate::record::TestCounts;
use hooks::Hook;
use reporting::RunOutput;

/// What one run is asked for, beyond each test's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunOptions {
    pub selection: Selection,
    /// Whether the runner may stop at the first failure.
    pub fails_fast: bool,
    /// Whether the run notes which source each test uses.
    pub learns_usage: bool,
    /// The source files whose coverage is wanted, each with the lines to watch.
    pub watched: BTreeMap<String, Vec<usize>>,
    /// Whether the run is for coverage alone, so that the runner's own coverage may be turned on.
    pub measures: bool,
}

/// One call of a function that was watched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    /// The function, as `path::name`.
    pub function: String,
    /// The file of the test that made the call. It is empty where that is not known.
    pub group: String,
    /// The title of that test. It is empty where that is not known.
    pub title: String,
    /// A digest of the arguments and of the object that the function was called on.
    pub input: String,
    /// The arguments in short, as they would be written between the parentheses.
    pub arguments: String,
    /// A digest of the whole result.
    pub output: String,
    /// The result in short: a value, or the type of an error.
    pub result: String,
    pub has_raised: bool,
}

/// What the runners reported about one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Each test's result. It is empty where the runner is not known.
    pub tests: ResultsByTest,
    pub coverage: Coverage,
    /// Whether a run with [`RunOptions::measures`] would give coverage.
    pub is_measurable: bool,
    pub usage: Usage,
    /// The calls of the functions that the tree was made to report.
    pub calls: Vec<Call>,
    /// Whether a runner came as far as running tests, be it none.
    pub has_started: bool,
    /// Whether a runner ended before all of its tests had run, as by a crash.
    pub is_cut_off: bool,
}

/// One test runner. Each method is also called for the runs of other runners, and must then find
/// nothing.
trait Runner: Sync {
    /// The scripts that get into the runner's process. They make it name each test, and pass the
    /// [`RunOptions`] on to it.
    fn hooks(&self) -> Vec<Hook> {
        Vec::new()
    }

    /// The name and the text of each file from which the runner's shim reads what to run. A script
    /// in an interpreter reads the selection as it is, and needs nothing here.
    fn select(&self, _selection: &Selection) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Whether a line of output says that one test has ended, where no script reports that.
    fn ends_a_test(&self, _line: &str) -> bool {
        false
    }

    /// Adds what the runner wrote or printed in a format of its own to `report`. A runner whose
    /// script writes our format needs nothing here.
    fn read_report(&self, _run: &RunOutput, _report: &mut Report) -> Result<()> {
        Ok(())
    }

    /// Removes the lines that the runner printed only because of our hooks.
    fn remove_hook_output(&self, _output: &mut String) {}

    /// Adds up the runner's summary lines, or gives `None` where `output` has none.
    fn read_summary(&self, _output: &str) -> Option<TestCounts> {
        None
    }

    /// The exit status with which the runner says that it found no test, if that is not 0.
    fn no_tests_status(&self) -> Option<i32> {
        None
    }

    /// Whether the `output` of a failed `command` says that the runner is not installed.
    fn is_missing(&self, _command: &str, _output: &str) -> bool {
        false
    }

    /// Regular expressions for the lines that say nothing about a failure, such as progress.
    fn noise(&self) -> &'static [&'static str] {
        &[]
    }

    /// Regular expressions for the line with which the runner starts to describe a failure.
    fn failure_headings(&self) -> &'static [&'static str] {
        &[]
    }

    /// Picks the lines that explain a failure, where that is better than all after its heading.
    fn explain_failure<'a>(&self, _lines: &[&'a str]) -> Option<Vec<&'a str>> {
        None
    }
}
