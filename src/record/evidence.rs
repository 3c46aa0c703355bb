//! What was changed, what was run on it, and what remains unproven.

use serde::{Deserialize, Serialize};

use super::{
    ByTest, Cost, DeepReview, DiffStat, FORMAT, Intent, LineFinding, Proof, RecordedRun, Round,
    Tier, Transition, WriterComparison,
};

/// The contents of `evidence.yaml`: the outcome of a task's latest run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub format: u32,
    /// The turn of the intent that this answers.
    pub turn_id: u32,
    /// The understanding as it was in that turn.
    pub captured_intent: String,
    #[serde(default)]
    pub business_constraints: Vec<String>,
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub changed_files: Vec<String>,
    /// The result of each check that was run.
    #[serde(default)]
    pub verifier_result: Vec<CheckResult>,
    /// The changed code that the tests were not shown to reach.
    #[serde(default)]
    pub unreached: Reach,
    /// The standing of the criteria, the mutants that were tried, and the calls that were compared.
    #[serde(default, skip_serializing_if = "Proof::is_empty")]
    pub proof: Proof,
    /// What deserves a look at some line, the weightiest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<LineFinding>,
    #[serde(default)]
    pub changed_tests: Vec<String>,
    /// The changed files that the intent did not expect to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unexpected_files: Vec<String>,
    /// The tests that the model added, each as `path: name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invented_tests: Vec<String>,
    /// The changed files that can decide what the checks do.
    #[serde(default)]
    pub changed_check_definitions: Vec<String>,
    /// The sandbox that confined the checks, which is `none` where nothing did.
    #[serde(default)]
    pub sandbox: Option<String>,
    #[serde(default)]
    pub review: Option<Review>,
    #[serde(default)]
    pub deep_review: Option<DeepReview>,
    /// One sentence for each thing that remains unproven.
    #[serde(default)]
    pub uncovered: Vec<String>,
    pub tier: Tier,
    pub stop_reason: StopReason,
    /// Why the work is not done, whatever the checks say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
    /// One line for each call of a tool by the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// The size of the prompt behind each of `steps`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub step_tokens: Vec<super::StepTokens>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
    #[serde(default)]
    pub cost: Cost,
    /// The model that took part.
    #[serde(default)]
    pub model: Option<String>,
    /// The other coding agent that last wrote the code, with its version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
    /// Who else wrote, and why this code was kept, where there were several writers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<WriterComparison>,
    /// The other machines that were sent code, in this turn or an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code_sent_to: Vec<String>,
    /// The id of the checked tree, without the task records.
    pub tree: String,
    /// The commit on which the checks ran before the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The commit on which the checks ran after the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The lines that have changed in each file since the run before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edit: Vec<DiffStat>,
    /// A mark for each of the task's commits that has no trailer to name it. A mark survives a
    /// rebase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commit_marks: Vec<String>,
    /// The runs before this one, which a squash would otherwise lose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<RecordedRun>,
    /// The changes of state since the task was last admitted. They are here so that no run's end
    /// rewrites the intent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transitions: Vec<Transition>,
}

impl Evidence {
    /// Makes the evidence of a run that changed and checked nothing.
    pub fn empty(intent: &Intent, stop_reason: StopReason, tree: String) -> Self {
        Self {
            format: FORMAT,
            turn_id: intent.turn_id(),
            captured_intent: intent.understanding.clone(),
            business_constraints: intent.business_constraints.clone(),
            assumptions: intent.assumptions.clone(),
            changed_files: Vec::new(),
            verifier_result: Vec::new(),
            unreached: Reach::default(),
            proof: Proof::default(),
            findings: Vec::new(),
            changed_tests: Vec::new(),
            unexpected_files: Vec::new(),
            invented_tests: Vec::new(),
            changed_check_definitions: Vec::new(),
            sandbox: None,
            review: None,
            deep_review: None,
            uncovered: Vec::new(),
            tier: intent.tier,
            stop_reason,
            unfinished: None,
            steps: Vec::new(),
            step_tokens: Vec::new(),
            rounds: Vec::new(),
            cost: Cost::default(),
            model: None,
            writer: None,
            comparison: None,
            code_sent_to: Vec::new(),
            tree,
            base: None,
            commit: None,
            edit: Vec::new(),
            commit_marks: Vec::new(),
            earlier: Vec::new(),
            transitions: intent.latest_transitions().into(),
        }
    }
}

/// Why a run of a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The checks that the change needs have passed.
    Verified,
    /// A test was weakened, no test reached the change, or a check could not run.
    Unverified,
    /// A check fails.
    ChecksFailed,
    /// A question must be answered before any code is committed.
    NeedsAnswer,
    /// The model's review found that the change is not what was asked for.
    OffIntent,
    /// The writer changed nothing.
    NoChange,
    /// A limit on tokens or time was reached.
    Budget,
    /// A person or a signal stopped the run.
    Interrupted,
    /// Git, the model, the disk or the network failed.
    Error,
    /// The work is not done, whatever the checks say.
    Unfinished,
}

impl StopReason {
    /// Whether the run ended before its work did, so that it can be picked up.
    pub fn is_early(self) -> bool {
        matches!(self, Self::Budget | Self::Interrupted | Self::Error)
    }
}

/// What a check is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// It runs a linter.
    Lint,
    /// It runs a type checker.
    Types,
    /// It runs the test suite.
    Test,
    /// It runs the tests that only a riskier change needs.
    Integration,
    /// It is a success criterion's own command.
    Criterion,
}

impl CheckKind {
    /// The kinds that belong to a project, as opposed to one task.
    pub const OF_PROJECT: [Self; 4] = [Self::Lint, Self::Types, Self::Test, Self::Integration];

    /// Whether a change of this tier needs checks of this kind.
    pub fn is_needed_at(self, tier: Tier) -> bool {
        let lowest = match self {
            Self::Criterion => Tier::L0,
            Self::Lint | Self::Types | Self::Test => Tier::L1,
            Self::Integration => Tier::L3,
        };
        tier >= lowest
    }

    /// Whether a failure of this kind may be the very thing that a task is there to repair.
    pub fn is_about_the_task(self) -> bool {
        !matches!(self, Self::Lint | Self::Types)
    }

    /// Whether a check of this kind runs a project's tests.
    pub fn runs_tests(self) -> bool {
        matches!(self, Self::Test | Self::Integration)
    }
}

/// A shell command that must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: CheckKind,
    pub command: String,
    /// Whether git-agent found it in the project, and no policy asked for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detected: bool,
}

/// How one run of a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The command succeeded.
    Passed,
    /// The command failed.
    Failed,
    /// The command was ended at its time limit.
    TimedOut,
    /// The runner said that it ran no test.
    NoTests,
    /// The command or its runner is not installed.
    Unavailable,
    /// It was not tried, as on a base of which no question was asked.
    NotRun,
}

impl Outcome {
    /// Whether the check ran and went wrong, as opposed to having nothing to run.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

/// How many tests a runner has reported with each result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

/// How one check fared without the change and with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    #[serde(flatten)]
    pub check: Check,
    pub before: Outcome,
    pub after: Outcome,
    /// Whether `before` is about only those tests that had to be compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_is_partial: bool,
    /// Whether `after` is about only the tests that the change affects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_is_partial: bool,
    /// What kept the check from running at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The counts after the change, or `None` where the runner's summary is not understood.
    #[serde(default)]
    pub tests: Option<TestCounts>,
    #[serde(default, skip_serializing_if = "ByTest::is_empty")]
    pub by_test: ByTest,
    #[serde(default)]
    pub seconds: f64,
    /// An excerpt of the output, for a check that did not pass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// One sentence for each way in which the sandbox may have hindered it, with how to let it
    /// through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub obstacles: Vec<String>,
}

/// Which of the changed code the tests run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// The files that no test reaches.
    pub files: Vec<String>,
    /// Those of `files` that no test reached before either, or that are new where nothing is tested.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub never_tested: Vec<String>,
    /// Whether no test ran any of the changed code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nothing_ran: bool,
    /// What the sandbox withheld from skipped tests, where changed code was left unrun.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hindered_by: Vec<String>,
    /// The functions that no test reaches, each as `path: name`.
    pub functions: Vec<String>,
    /// The changed lines that no test ran, in the files that were measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<UnrunLines>,
    /// The files of which it is not known whether a test reaches them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<UnknownReach>,
    /// The other changed source files, which a test does reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reached: Vec<String>,
}

impl Reach {
    /// The changed lines of a file that no test ran.
    pub fn unrun_lines(&self, path: &str) -> &[usize] {
        let unrun = self.lines.iter().find(|unrun| unrun.path == path);
        unrun.map_or(&[], |unrun| &unrun.lines)
    }

    /// The unreached files that the tests should reach.
    pub fn missed(&self) -> Vec<String> {
        let mut files = self.files.clone();
        files.retain(|path| !self.never_tested.contains(path));
        files
    }
}

/// The changed lines of one file that no test ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnrunLines {
    pub path: String,
    pub lines: Vec<usize>,
}

/// A file whose reach was never tried, with the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownReach {
    pub path: String,
    pub reason: String,
}

impl CheckResult {
    /// Whether it has failed, or passes only with a weakened test.
    pub fn stops_the_change(&self) -> bool {
        self.has_failed() || self.is_weakened()
    }
    /// A result of which only the outcomes are known.
    pub fn new(check: Check, before: Outcome, after: Outcome) -> Self {
        Self {
            check,
            before,
            after,
            before_is_partial: false,
            after_is_partial: false,
            cause: None,
            tests: None,
            by_test: ByTest::default(),
            seconds: 0.0,
            output: String::new(),
            obstacles: Vec::new(),
        }
    }
    /// Whether a test fails without the change and passes with it.
    pub fn shows_a_fix(&self) -> bool {
        // A suite that merely began to exist shows nothing, so it must really have failed before.
        let counts_as_failing = self.before.is_failure() || self.check.name == CheckKind::Criterion;
        let is_proof_as_a_whole = self.is_proof() && counts_as_failing;
        self.is_passing_test() && (is_proof_as_a_whole || !self.by_test.proofs.is_empty())
    }

    /// Whether the change weakens any of this check's tests.
    pub fn is_weakened(&self) -> bool {
        !self.by_test.weakened.is_empty()
    }

    /// Whether this is a linter or type checker that git-agent only guessed at, and that did not
    /// work before the change either. It is reported, and blocks nothing.
    pub fn is_excused(&self) -> bool {
        self.check.detected
            && self.cause.is_none()
            && !self.check.name.is_about_the_task()
            && self.before != Outcome::Passed
            && self.after != Outcome::Passed
    }

    /// Whether the change made the check pass, without weakening it.
    pub fn is_proof(&self) -> bool {
        let did_not_pass = !matches!(self.before, Outcome::Passed | Outcome::NotRun);
        did_not_pass && self.after == Outcome::Passed && !self.is_weakened()
    }

    /// Whether this counts as tests that pass.
    pub fn is_passing_test(&self) -> bool {
        match self.check.name {
            // A criterion's command could be anything, so it is a test only when it is a proof.
            CheckKind::Criterion => self.is_proof(),
            kind => kind.runs_tests() && (self.after == Outcome::Passed || self.by_test.tolerated),
        }
    }

    /// Whether the check stands against the change: it fails, or it worked before and the change
    /// has disabled it.
    pub fn has_failed(&self) -> bool {
        if self.is_excused() || self.by_test.tolerated {
            return false;
        }
        let stopped_passing = self.before == Outcome::Passed && self.after != Outcome::Passed;
        self.after.is_failure() || stopped_passing
    }

    /// Whether it failed before the change too, and no further test fails now.
    pub fn was_already_failing(&self) -> bool {
        self.before.is_failure() && self.after.is_failure() && self.by_test.new_failures.is_empty()
    }
}

/// The model's review of a change against its intent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub review_result: ReviewResult,
    pub next_step: String,
    /// Whether another round of edits is advised.
    pub recommend_continue: bool,
    pub notes: String,
    /// The changed files that the review did not see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// The files whose tier the review raises.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<Raise>,
}

/// A file in which the model saw a change to auth, secrets or payments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Raise {
    pub path: String,
    pub reason: String,
}

/// The conclusion of the model's review, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewResult {
    /// The change does what was asked.
    OnCourse,
    /// The change goes the right way, and something is missing or wrong.
    NeedsWork,
    /// The change does something other than what was asked.
    OffIntent,
}
