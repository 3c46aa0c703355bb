//! Chooses what to try for proof: a few mutants, and the functions whose calls are watched. Pure.
//!
//! The choice follows from the change and its runs alone, so it is the same each time.

mod mutants;
mod watches;

pub use watches::CallWatch;

use super::Depth;
use super::judge::{Comparison, Suite};
use super::observations::{Observations, RunKind};
use super::submission::Submission;
use crate::finding::MutantEdit;
use crate::record::{CheckResult, Reach};
use crate::runner::Selection;

/// Proof may take this long, or half as long as the suite if that is more.
const LEAST_SECONDS: f64 = 10.0;
/// How many files are searched for mutants. There is no time for more anyway.
const MOST_FILES: usize = 20;

/// What a mutant is there to measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Whether the tests would notice that the change is wrong.
    Change,
    /// Whether the tests that fail on the old code for a missing name need more than that name.
    NewTests,
    /// Whether the edited tests still catch what their old forms did.
    Tests,
}

/// A wrong version of one file.
pub struct Mutant {
    pub aim: Aim,
    pub path: String,
    /// The line that differs, from 0.
    pub line: usize,
    /// The first line of the function that holds it, if one does.
    pub function: Option<usize>,
    pub edit: MutantEdit,
    pub text: String,
    /// The same under the old forms of the tests that the file itself holds, if it has any.
    pub under_old_tests: Option<String>,
    /// The runs that could catch it, the cheapest first.
    pub stages: Vec<Stage>,
    /// The runs of the old tests that could have caught it.
    pub old_stages: Vec<Stage>,
}

/// Some tests of one check, with how long they should take.
#[derive(Clone)]
pub struct Stage {
    pub check: usize,
    pub selection: Selection,
    pub seconds: f64,
    /// Whether it follows a stage of the same check, and so can stop at the first failure.
    pub is_wider: bool,
}

impl Stage {
    pub fn kind(&self, mutant: usize) -> RunKind {
        if self.is_wider {
            RunKind::WiderMutant(mutant)
        } else {
            RunKind::Mutant(mutant)
        }
    }
}

/// All that may be tried for one change.
#[derive(Default)]
pub struct Trials {
    pub suites: Vec<Suite>,
    pub mutants: Vec<Mutant>,
    pub watches: Vec<CallWatch>,
    /// How long the trials may take together.
    pub seconds: f64,
}

impl Trials {
    pub fn choose(
        submission: &Submission,
        results: &[CheckResult],
        reach: &Reach,
        seen: &Observations,
    ) -> Self {
        let mut trials = Self::default();
        if submission.depth < Depth::Reach {
            return trials;
        }
        for comparison in Comparison::all(submission, seen) {
            if results[comparison.check].is_passing_test() {
                trials.suites.push(Suite::of(&comparison));
            }
        }
        let is_stopped = results.iter().any(CheckResult::stops_the_change);
        if is_stopped || trials.suites.is_empty() {
            return trials;
        }
        let suites: f64 = trials.suites.iter().map(|suite| suite.run.seconds).sum();
        trials.seconds = LEAST_SECONDS.max(suites / 2.0);

        if submission.depth >= Depth::Proof {
            let mut sources = submission.sources.clone();
            sources.retain(|source| reach.reached.iter().any(|path| path == source.path()));
            sources.truncate(MOST_FILES);
            trials.add_mutants_of_change(&sources, reach, results);
            if submission.depth == Depth::Evidence {
                trials.add_mutants_for_new_tests(&sources);
            }
            trials.add_watches(&sources);
        }
        trials.add_mutants_for_tests(submission);
        trials
    }

    /// The suite of the check at this place in the submission.
    pub fn suite(&self, check: usize) -> Option<&Suite> {
        self.suites.iter().find(|suite| suite.check == check)
    }
}
