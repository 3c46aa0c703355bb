//! What the verifier can find, as values. `report/` puts them into words, and no code reads those.

use crate::record::{CheckKind, CheckResult, Criterion, UnknownReach, UnrunLines, Weakening};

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
#[derive(Clone, Debug, PartialEq)]
pub enum RunFault {
    /// It was stopped after this many seconds.
    TimedOut(u64),
    /// The runner counted a failure, and the command exited with 0 all the same.
    FailureIgnored,
    /// It rewrote this changed file, so it judged other code than is committed.
    Rewrote(String),
    /// The runner named its tests on the base, and names none on the change.
    FellSilent,
    /// It never ran, because this command could not install the declared dependencies.
    Uninstallable { command: String, output: String },
}

/// Why nobody knows whether the tests reach a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untried {
    /// There is no way to break this kind of file on purpose.
    Unbreakable,
    /// The time for breaking files on purpose ran out.
    OutOfTime,
}

/// Something that the evidence leaves uncovered.
pub enum Gap<'a> {
    /// An example from the request or the documentation does not hold.
    ExampleFails(&'a Criterion),
    /// A check fails, runs too long, runs no test or is not installed.
    CheckDidNotPass(&'a CheckResult),
    /// A check passes, with this many tests skipped.
    SkippedTests(&'a CheckResult, u64),
    /// The sandbox may be why a check failed.
    Obstacle(&'a str),
    /// A check's runner names no tests.
    ExitStatusOnly(&'a CheckResult),
    /// A check has flaky, removed or changed tests, or doubts, that a reader should know of.
    TestNotices(&'a CheckResult),
    Weakened(&'a Weakening),
    /// A criterion has a command, which was not run.
    CriterionNotRun(&'a Criterion),
    /// A criterion has no command.
    CriterionUntied(&'a Criterion),
    /// A criterion's command passed before the change too.
    ProvesNothing(&'a CheckResult),
    /// The tests pass, and none of them failed before.
    OnlyNoRegressions,
    UnreachedFile(&'a str),
    /// A changed function that no test is known to run, as `path: name`.
    UnreachedFunction(&'a str),
    UnrunLines(&'a UnrunLines),
    UnknownReach(&'a UnknownReach),
    /// Changed files that the intent did not name.
    BeyondIntent(&'a [String]),
    DeletedSource(Vec<&'a str>),
    ChangedTests(&'a [String]),
    /// Changed files that can decide what the checks do.
    ChangedCheckDefinitions(&'a [String]),
    NoSandbox,
    /// What the sandbox let the checks use.
    SandboxLeftOpen(String),
    /// The kinds of check that the tier needs, and that the project lacks.
    MissingChecks(Vec<CheckKind>),
    /// An ignored folder of the user's that the checks needed, and that was not built from this code.
    BorrowedFolder(&'a str),
}
