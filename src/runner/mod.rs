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
mod hooks;
mod noise;
mod reporting;
mod results;
mod runners;
mod runtimes;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

pub use coverage::Coverage;
pub use exit::{found_no_tests, is_unavailable};
pub use failure::{classify, has_lint_errors, missing_module, places, useful_lines};
pub use hooks::{Variable, shimmed_programs};
pub use noise::strip_noise;
pub use reporting::{Folders, Reporting};
pub use results::{ResultsByTest, Status, TestId};
pub use summary::test_counts;

use crate::error::Result;
use crate::lang;
use crate::record::TestCounts;
use hooks::Hook;
use reporting::RunOutput;

/// What one run is asked for, beyond each test's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunOptions {
    /// The test files that need not run. A runner that cannot leave files out runs them anyway.
    pub left_out: Vec<String>,
    /// The source files whose coverage is wanted, each with the lines to watch.
    pub watched: BTreeMap<String, Vec<usize>>,
    /// Whether the run is for coverage alone, so that the runner's own coverage may be turned on.
    pub measures: bool,
}

/// The test files in these results that a run of the `wanted` ones may leave out, in order. There are
/// none unless all that is wanted are files, since a runner is not known to choose by anything else.
pub fn files_other_than<'a>(
    wanted: &BTreeSet<&str>,
    results: impl IntoIterator<Item = &'a ResultsByTest>,
) -> Vec<String> {
    if !wanted.iter().all(|group| lang::is_file_of_tests(group)) {
        return Vec::new();
    }
    let tests = results.into_iter().flat_map(ResultsByTest::iter);
    let mut groups: BTreeSet<_> = tests.map(|(id, _)| id.group.as_str()).collect();
    groups.retain(|group| lang::is_file_of_tests(group) && !wanted.contains(group));
    groups.into_iter().map(String::from).collect()
}

/// What the runners reported about one run.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Each test's result. It is empty where the runner is not known.
    pub tests: ResultsByTest,
    pub coverage: Coverage,
    /// Whether a run with [`RunOptions::measures`] would give coverage.
    pub is_measurable: bool,
}

/// One test runner. Each method is also called for the runs of other runners, and must then find
/// nothing.
trait Runner: Sync {
    /// The scripts that get into the runner's process. They make it name each test, and pass the
    /// [`RunOptions`] on to it.
    fn hooks(&self) -> Vec<Hook> {
        Vec::new()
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
