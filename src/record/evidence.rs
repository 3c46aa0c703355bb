//! What was changed, what was run on it, and what remains unproven.

use serde::{Deserialize, Serialize};

use super::{ByTest, Cost, DeepReview, DiffStat, FORMAT, Intent, Round, Run, Tier, Transition};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub format: u32,
    pub turn_id: u32,
    pub captured_intent: String,
    #[serde(default)]
    pub business_constraints: Vec<String>,
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub changed_files: Vec<String>,
    #[serde(default)]
    pub verifier_result: Vec<CheckResult>,
    /// What the tests were not shown to reach.
    #[serde(default)]
    pub unreached: Reach,
    #[serde(default)]
    pub changed_tests: Vec<String>,
    /// Changed files that the intent did not expect to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unexpected_files: Vec<String>,
    /// The tests that the model added, each as `path: name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invented_tests: Vec<String>,
    /// Changed files that can decide what the checks do.
    #[serde(default)]
    pub changed_check_definitions: Vec<String>,
    /// What confined the checks; `none` where nothing did.
    #[serde(default)]
    pub sandbox: Option<String>,
    #[serde(default)]
    pub review: Option<Review>,
    #[serde(default)]
    pub deep_review: Option<DeepReview>,
    #[serde(default)]
    pub uncovered: Vec<String>,
    pub tier: Tier,
    pub stop_reason: StopReason,
    /// Why the work is not done, whatever the checks say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
    /// What the model did, a line for each call of a tool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// One for each of `steps`.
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
    /// The other machines that were sent code, in this turn or an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code_sent_to: Vec<String>,
    /// The id of the checked tree, without the task records.
    pub tree: String,
    /// The commits that the checks ran on, before and after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// What has changed since the run before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edit: Vec<DiffStat>,
    /// Stands for each of the task's commits that has no trailer to name it, also after a rebase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commit_marks: Vec<String>,
    /// The runs before this one, which a squash would otherwise lose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Run>,
    /// Those since the task was last admitted. They are here so that no run's end rewrites the intent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transitions: Vec<Transition>,
}

impl Evidence {
    /// Of a run that changed and checked nothing.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Verified,
    Unverified,
    ChecksFailed,
    NeedsAnswer,
    OffIntent,
    NoChange,
    Budget,
    Interrupted,
    Error,
    Unfinished,
}

impl StopReason {
    /// The run ended before its work did, so it can be picked up.
    pub fn is_early(self) -> bool {
        matches!(self, Self::Budget | Self::Interrupted | Self::Error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Lint,
    Types,
    Test,
    Integration,
    /// A success criterion's own command.
    Criterion,
}

impl CheckKind {
    pub const OF_PROJECT: [Self; 4] = [Self::Lint, Self::Types, Self::Test, Self::Integration];

    pub fn is_needed_at(self, tier: Tier) -> bool {
        tier >= match self {
            Self::Criterion => Tier::L0,
            Self::Lint | Self::Types => Tier::L1,
            Self::Test => Tier::L2,
            Self::Integration => Tier::L3,
        }
    }

    /// A failure of these may be the very thing that a task is there to mend.
    pub fn is_about_the_task(self) -> bool {
        !matches!(self, Self::Lint | Self::Types)
    }

    pub fn runs_tests(self) -> bool {
        matches!(self, Self::Test | Self::Integration)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: CheckKind,
    pub command: String,
    /// No policy asked for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    TimedOut,
    /// The runner said that it ran no test.
    NoTests,
    /// The command or its runner is not installed.
    Unavailable,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    #[serde(flatten)]
    pub check: Check,
    pub before: Outcome,
    pub after: Outcome,
    /// `None` where the runner's summary is not understood.
    #[serde(default)]
    pub tests: Option<TestCounts>,
    #[serde(default, skip_serializing_if = "ByTest::is_empty")]
    pub by_test: ByTest,
    #[serde(default)]
    pub seconds: f64,
    /// An excerpt, for a check that did not pass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// Where the sandbox may have been in its way, and how to let it through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub obstacles: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// The tests pass even when one of these is broken on purpose.
    pub files: Vec<String>,
    /// Each as `path: name`.
    pub functions: Vec<String>,
    /// The changed lines that no test ran, in the files that were measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<UnrunLines>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<UnknownReach>,
    /// The other changed source files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reached: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnrunLines {
    pub path: String,
    pub lines: Vec<usize>,
}

/// A file that was never tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownReach {
    pub path: String,
    pub reason: String,
}

impl CheckResult {
    /// A test fails without the change and passes with it. Tests that merely began to exist show nothing.
    pub fn shows_a_fix(&self) -> bool {
        let as_a_whole = self.is_proof()
            && (self.before.is_failure() || self.check.name == CheckKind::Criterion);
        self.is_passing_test() && (as_a_whole || !self.by_test.proofs.is_empty())
    }

    pub fn is_weakened(&self) -> bool {
        !self.by_test.weakened.is_empty()
    }

    /// A linter or type checker that git-agent only guessed at, and that did not work before the
    /// change either. It is reported, and blocks nothing.
    pub fn is_excused(&self) -> bool {
        self.check.detected
            && !self.check.name.is_about_the_task()
            && self.before != Outcome::Passed
            && self.after != Outcome::Passed
    }

    /// The change made it pass.
    pub fn is_proof(&self) -> bool {
        self.before != Outcome::Passed && self.after == Outcome::Passed && !self.is_weakened()
    }

    /// A criterion's command could be anything, so it is a test only when it is a proof.
    pub fn is_passing_test(&self) -> bool {
        match self.check.name {
            CheckKind::Criterion => self.is_proof(),
            kind => kind.runs_tests() && (self.after == Outcome::Passed || self.by_test.tolerated),
        }
    }

    /// It failed, or it worked before and the change has disabled it.
    pub fn has_failed(&self) -> bool {
        !self.is_excused()
            && !self.by_test.tolerated
            && (self.after.is_failure()
                || self.before == Outcome::Passed && self.after != Outcome::Passed)
    }

    pub fn was_already_failing(&self) -> bool {
        self.before.is_failure() && self.after.is_failure() && self.by_test.new_failures.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub review_result: ReviewResult,
    pub next_step: String,
    /// Whether another round of edits is advised.
    pub recommend_continue: bool,
    pub notes: String,
    /// Changed files that the review did not see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<Raise>,
}

/// A file in which the model saw a change to auth, secrets or payments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Raise {
    pub path: String,
    pub reason: String,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewResult {
    OnCourse,
    NeedsWork,
    OffIntent,
}
