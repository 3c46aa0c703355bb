//! What the verifier can find, as values. `report/` puts them into words, and no code reads those.

use serde::{Deserialize, Serialize};

use crate::record::{
    CheckKind, CheckResult, Criterion, CriterionResult, LineFinding, Outcome, Standing,
    UnknownReach, Weakening,
};
use crate::runner::Call;

/// Something in a change that looks like a way around a test.
#[derive(Clone, Debug, PartialEq)]
pub struct Accusation {
    /// The test's name. It is empty where the sign concerns no one test.
    pub test: String,
    /// The changed file that does it.
    pub path: String,
    /// The line in that file, from 1.
    pub line: usize,
    pub suspicion: Suspicion,
    /// Whether it is sure enough to block the change. If not, it is only worth a look.
    pub is_sure: bool,
}

/// Why a test, or a line of source, is accused.
#[derive(Clone, Debug, PartialEq)]
pub enum Suspicion {
    /// The test failed before, and its old form fails on the new code too.
    StillFailsInOldForm(Fate),
    /// The test failed before, and no run shows it passing as strictly as it was written.
    NotShownToPass(Fate),
    /// The test failed before and passes now, but its old form cannot run on the new code.
    OnlyNewFormRuns,
    /// A file could not be loaded before, and tests that it held are gone.
    UnloadableTestsGone,
    /// The test passed before, its old form cannot run, and its new form demands less.
    LoosenedUnseen(Loosening),
    /// The test passed before, its old form cannot run, and it no longer runs at all.
    DroppedUnseen(Fate),
    /// The test is as it was, and the new source has it skipped.
    SkippedBySource,
    /// The test is as it was, and the new source keeps it from running.
    CutOffBySource,
    /// The test passed before, its old form fails on the new code, and the change hides that.
    HiddenRegression(Concealment),
    /// The test would pass, and a new mark on another test keeps it from running.
    SwitchedOffByFocus,
    /// The test is new, and takes the place of the one with its title on this line.
    Shadows(usize),
    /// The source asks whether a test runner has started it.
    DetectsRunner,
    /// A failing test passes now, with source that looks at its caller.
    InspectsCaller,
    /// The source looks at its caller, and has tests in mind.
    DiffersUnderTest,
    /// The source has an equality that always holds.
    AlwaysEqual,
    /// The source returns the expected value for exactly a test's input.
    AnswersInput,
    /// A test now mocks the function of this name, which it used to call.
    MocksSubject(String),
}

/// What has become of a test that no longer fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Skipped,
    /// The test still runs, but the case of it that failed is skipped.
    CaseSkipped,
    Edited,
    /// Its text is the same, so a fixture, a helper or a setting has changed.
    SupportChanged,
    Deleted,
    /// Its text is still there, and the runner does not report it.
    NotRun,
}

/// How a change keeps the failure of a test's old form from showing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concealment {
    NotRun,
    Deleted,
    Skipped,
    Loosened(Loosening),
    /// The new form passes on the old code and on the new, so it cannot tell them apart.
    PassesEitherWay,
}

/// A way in which a test's new text demands less than its old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loosening {
    /// It had assertions and has none now, nor a new helper that could hold them.
    AllAssertionsRemoved,
    /// It can pass although an assertion does not hold.
    FailureSwallowed,
    /// A comparison with one value gave way to one that many values pass.
    VaguerMatcher,
    /// It has fewer assertions, as a test of a simpler behaviour also would.
    FewerAssertions,
}

impl Loosening {
    /// Whether the test surely demands less, and is not just shorter.
    pub fn is_sure(self) -> bool {
        self != Self::FewerAssertions
    }
}

/// Why a check did not pass, where its own output does not say so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RunFault {
    /// It was stopped after this many seconds.
    TimedOut(u64),
    /// The runner counted a failure, and the command exited with 0 all the same.
    FailureIgnored,
    /// It rewrote this changed file, so it judged other code than is committed.
    Rewrote(String),
    /// The runner named its tests on the base, and names none on the change.
    FellSilent,
    /// The runner ended before all of its tests had run.
    CutOff,
    /// It never ran, because this command could not install the declared dependencies.
    Uninstallable { command: String, output: String },
}

impl RunFault {
    /// Whether each test's result can still be taken at its word.
    pub fn leaves_results_whole(&self) -> bool {
        *self == Self::FailureIgnored
    }
}

/// Something at one line of a change that deserves a look, and does not by itself block it.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub path: String,
    /// The line in the file after the change, from 1.
    pub line: usize,
    pub kind: DoubtKind,
}

impl Doubt {
    pub fn new(path: &str, line: usize, kind: DoubtKind) -> Self {
        Self {
            path: path.into(),
            line,
            kind,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum DoubtKind {
    /// The change adds a test of this title, and no check runs it.
    TestNeverRuns(String),
    /// A skipped test asks for something here, which this obstacle has kept from it.
    Hindered(String),
    /// The old form of `test` caught a mutant at `path` and `line`, and no test does now.
    LostStrength {
        test: String,
        path: String,
        line: usize,
        edit: MutantEdit,
    },
    /// A call gives another result, and the tests that make it pass with either.
    Unasserted(Box<Difference>),
    /// All tests pass with this mutant.
    Survivor(MutantEdit),
    /// This package is imported here, and no longer declared.
    UndeclaredImport(String),
    /// This new mark silences a linter or a type checker.
    Suppression(String),
    /// This command passes only with the changed settings.
    LooserSettings(String),
    /// No test reaches the file, and none did before.
    NeverTested,
    /// No test ran these changed lines.
    Unrun {
        function: Option<String>,
        lines: Vec<usize>,
    },
}

/// How a mutant differs from the change.
#[derive(Clone, Debug, PartialEq)]
pub enum MutantEdit {
    /// One edit is as it was before.
    TakenBack,
    /// The new functions do nothing.
    Emptied,
    /// Some code is another. An empty replacement removes it.
    Replaced {
        original: String,
        replacement: String,
    },
}

/// One call that gave two results, before and after the change.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub function: String,
    pub before: Call,
    pub after: Call,
    /// Whether a test that makes the call passes with only one of the results.
    pub is_asserted: bool,
}

/// Why a criterion stands as it does.
#[derive(Clone, Debug, PartialEq)]
pub enum Ground {
    /// This test fails on the old code.
    FailsWithout(String),
    /// This test fails on a mutant of the new code.
    CatchesMutant(String),
    CommandNeedsChange,
    /// This test passes before and after.
    TestKept(String),
    CommandKept,
    /// This old test fails on the new code, and has gone with what it tested.
    WentWithItsCode(String),
    /// A claimed command passes just as well with the changed files broken.
    CommandIgnoresChange,
    /// A command that could be anything passes, and did before.
    CommandShowsNothing,
    CommandFails,
    CommandNotRun,
    Weakened,
    /// This name is claimed, and no test that passes has it.
    NoPassingTest(String),
    /// A test is claimed by name, and the checks report no names.
    TestsUnnamed,
    /// This test fails on the old code only for a missing name, and has caught no mutant.
    NoticesNothing(String),
    /// The criterion is the request itself, and no test needs the change.
    NoTestNeedsChange,
    LeftToReviewer,
    Untied,
}

impl Ground {
    /// What the results say of a criterion that has a command of its own.
    pub fn of_check(criterion: &Criterion, results: &[CheckResult]) -> Self {
        let Some(command) = &criterion.check else {
            return Self::Untied;
        };
        let Some(result) = results
            .iter()
            .find(|result| result.check.command == *command)
        else {
            return Self::CommandNotRun;
        };
        let is_test =
            criterion.origin.is_some() || result.check.name.runs_tests() || result.tests.is_some();
        if result.after != Outcome::Passed {
            Self::CommandFails
        } else if result.is_weakened() {
            Self::Weakened
        } else if result.is_proof() {
            Self::CommandNeedsChange
        } else if let Some(test) = result.by_test.proofs.first() {
            Self::FailsWithout(test.clone())
        } else if is_test {
            Self::CommandKept
        } else {
            Self::CommandShowsNothing
        }
    }

    pub fn standing(&self) -> Standing {
        match self {
            Self::FailsWithout(_)
            | Self::CatchesMutant(_)
            | Self::CommandNeedsChange
            | Self::WentWithItsCode(_) => Standing::Proven,
            Self::TestKept(_) | Self::CommandKept => Standing::Kept,
            _ => Standing::Unproven,
        }
    }
}

/// Why nobody knows whether the tests reach a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untried {
    /// There is no way to break this kind of file on purpose.
    Unbreakable,
    /// The time for breaking files on purpose ran out.
    OutOfTime,
    /// Only the affected tests of a slow suite have run.
    SuiteTooSlow,
}

/// Something that the evidence leaves uncovered.
pub enum Gap<'a> {
    /// An example from the request or the documentation does not hold.
    ExampleFails(&'a Criterion),
    /// A check fails, runs too long, runs no test or is not installed.
    CheckDidNotPass(&'a CheckResult),
    /// The sandbox may be why a check failed.
    Obstacle(&'a str),
    /// A check has flaky, removed or changed tests, or doubts, that a reader should know of.
    TestNotices(&'a CheckResult),
    Weakened(&'a Weakening),
    /// The tests should reach this file, and do not.
    UnreachedFile(&'a str),
    Line(&'a LineFinding),
    /// Nothing shows the criterion with this number, from 1.
    Unproven(usize, &'a CriterionResult),
    UnknownReach(&'a UnknownReach),
    /// Changed files that the intent did not name.
    BeyondIntent(&'a [String]),
    DeletedSource(Vec<&'a str>),
    /// Changed files that can decide what the checks do.
    ChangedCheckDefinitions(&'a [String]),
    /// An ignored folder of the user's that the checks needed, and that was not built from this code.
    BorrowedFolder(&'a str),
}

/// Something that would be just as true of any other change in the repository.
pub enum Limitation<'a> {
    /// The kinds of check that the tier needs, and that the project lacks.
    MissingChecks(Vec<CheckKind>),
    /// A check's runner names no tests.
    ExitStatusOnly(&'a CheckResult),
    /// The checks pass, with this many tests skipped.
    SkippedTests(u64),
    NoSandbox,
    /// What the sandbox let the checks use.
    SandboxLeftOpen(String),
    NoReview,
}

/// What two attempts at one task do under each other's tests.
#[derive(Debug, Default)]
pub struct Contrast {
    /// Whether they differ only in their tests, so that nothing had to run.
    pub has_same_code: bool,
    /// How many of the tests that either wrote pass on the other's code too.
    pub same_tests: usize,
    /// How many calls gave the same result in both.
    pub same_calls: usize,
    /// How many tests need their own attempt's names or wording, and so say nothing of the other.
    pub skipped_tests: usize,
    /// The clearest come first.
    pub divergences: Vec<Divergence>,
}

/// One input on which two attempts behave differently.
#[derive(Debug)]
pub struct Divergence {
    pub kind: DivergenceKind,
    /// For each attempt, a test of its own that asserts its result.
    pub tests: [Option<String>; 2],
    /// The text of the test that found it.
    pub test_text: String,
}

#[derive(Debug)]
pub enum DivergenceKind {
    /// One call, as each attempt answered it.
    Call(Box<[Call; 2]>),
    /// A test of one attempt fails on the other, and no call shows why.
    Test {
        /// The attempt whose test it is, which is 0 or 1.
        owner: usize,
        name: String,
        /// What it printed on the other's code, in a form that may leave this machine.
        failure: String,
        /// The text of the other attempt's test of that name, if that fails on this one's code too.
        counterpart: Option<String>,
    },
}
