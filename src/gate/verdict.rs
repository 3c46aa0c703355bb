//! What the gate decides, as values. [`crate::report`] has their wording.

use super::{EvidenceGap, Excerpt, ReviewFlaw};
use crate::record::{ByTest, Code, CriterionResult, LineFinding, TaskId, Tier, Weakening};

/// The gate's decision on a change. Only [`super::judge`] makes one, and nobody can alter it.
///
/// The default is the verdict on no change at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub(super) tier: Tier,
    pub(super) blockers: Vec<Blocker>,
    pub(super) notices: Vec<Notice>,
    pub(super) invocation: Invocation,
}

impl Verdict {
    /// Whether the change may land, which it may when nothing blocks it.
    pub fn allowed(&self) -> bool {
        self.blockers.is_empty()
    }

    /// The highest tier among the changed files.
    pub fn tier(&self) -> Tier {
        self.tier
    }

    /// What keeps the change from landing, in the order in which it is best dealt with.
    pub fn blockers(&self) -> &[Blocker] {
        &self.blockers
    }

    /// Its blockers, and those that a waiver has lifted.
    pub fn blockers_before_waivers(&self) -> impl Iterator<Item = &Blocker> {
        let waived = self.notices.iter().filter_map(|notice| match notice {
            Notice::Waived { blocker, .. } => Some(blocker),
            _ => None,
        });
        self.blockers.iter().chain(waived)
    }

    /// What a reader should know even about a pass.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// How the commands that resolve its blockers name the change.
    pub fn invocation(&self) -> &Invocation {
        &self.invocation
    }
}

/// How a command names the judged change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// A task's id, a branch or a commit, quoted for the shell.
    pub subject: String,
    /// What follows `subject` where the target is not the usual one.
    pub base_option: String,
    /// Whether `subject` is a task's id, which `revise` takes.
    pub is_task: bool,
    /// Whether a checkout was judged as it is, so that a fix needs no commit.
    pub is_checkout: bool,
}

/// One reason why a change may not land.
#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    /// A record, a policy or a reviewers file that the change brings cannot be read.
    UnreadableFile { problem: String },
    /// The change needs checks, and no recorded results count for it.
    NoValidEvidence(EvidenceGap),
    /// A check or a criterion's command failed.
    CheckFailed(Box<FailedCheck>),
    /// The change adds conflict markers at these places, each as `PATH:LINE`.
    ConflictMarkers { places: Vec<String> },
    /// A check's program is not installed.
    CheckUnavailable { command: String },
    /// The tests pass only because the change weakened one.
    TestWeakened(Weakening),
    /// The change needs a test, and none ran. The policy on `target` could name some.
    NoTestRan { target: String },
    /// No test reaches these changed source files.
    Unreached { paths: Vec<String> },
    /// Changed code never ran, and this obstacle of the sandbox's may have had its tests skipped.
    Hindered { obstacle: String },
    /// The tests would not notice wrong code at some line, and the policy asks that they do.
    LacksProof(LineFinding),
    /// Nothing shows the criterion with this number, and the policy asks that something does.
    Unproven {
        number: usize,
        criterion: CriterionResult,
    },
    /// The model's review found that the change does not do what was asked.
    OffIntent { task: TaskId, notes: String },
    /// The task's writer did not finish. A run that was cut short can be taken up again.
    Unfinished {
        task: TaskId,
        reason: String,
        was_cut_short: bool,
    },
    /// No deep review has read these L4 files as they are now.
    DeepReviewMissing { paths: Vec<String> },
    /// The target has changed these L4 files too, so nobody has seen their merged content.
    Diverged { target: String, paths: Vec<String> },
    /// These L4 files have changed since they were approved.
    ApprovalVoid { paths: Vec<String> },
    /// Nobody has approved these L4 files. For a single file, `reason` says why it is L4.
    Unapproved {
        paths: Vec<String>,
        reason: Option<String>,
    },
    /// None of the reviewers whom the policy names for these L4 files has approved them as they are.
    NeedsNamedReviewer {
        paths: Vec<String>,
        reviewers: Vec<String>,
    },
    /// A reviewer rejected the change, and has not approved it since.
    Rejected { reviewer: String, note: String },
    /// Another pull request has the same commit, and so the same status, and is blocked.
    OfTwin {
        number: u64,
        blocker: Box<Blocker>,
        invocation: Invocation,
    },
}

/// A check that failed on the change.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedCheck {
    pub command: String,
    /// What kept it from running at all.
    pub cause: Option<String>,
    /// Whether it failed in the same way before the change.
    pub was_already_failing: bool,
    pub by_test: ByTest,
    /// The telling parts of its output. They are empty unless a checkout was judged.
    pub excerpt: Excerpt,
}

impl Blocker {
    /// Its kind, as JSON and waivers name it.
    pub fn code(&self) -> Code {
        match self {
            Self::UnreadableFile { .. } | Self::NoValidEvidence(EvidenceGap::Missing) => {
                Code::NoEvidence
            }
            Self::NoValidEvidence(_) => Code::StaleEvidence,
            Self::CheckFailed(_) | Self::ConflictMarkers { .. } | Self::CheckUnavailable { .. } => {
                Code::CheckFailed
            }
            Self::TestWeakened(_) => Code::TestsWeakened,
            Self::NoTestRan { .. }
            | Self::Unreached { .. }
            | Self::Hindered { .. }
            | Self::LacksProof(_)
            | Self::Unproven { .. } => Code::NoChecks,
            Self::OffIntent { .. } => Code::OffIntent,
            Self::Unfinished { .. } => Code::Unfinished,
            Self::DeepReviewMissing { .. } => Code::DeepReviewMissing,
            Self::Diverged { .. }
            | Self::ApprovalVoid { .. }
            | Self::Unapproved { .. }
            | Self::NeedsNamedReviewer { .. } => Code::ReviewRequired,
            Self::Rejected { .. } => Code::Rejected,
            Self::OfTwin { blocker, .. } => blocker.code(),
        }
    }

    /// Whether the change has brought it about, so that its writer can mend it by an edit.
    pub fn is_for_the_writer(&self) -> bool {
        match self {
            Self::CheckFailed(check) => !check.was_already_failing,
            Self::ConflictMarkers { .. }
            | Self::TestWeakened(_)
            | Self::Unreached { .. }
            | Self::LacksProof(_) => true,
            _ => false,
        }
    }

    /// Whether only new evidence or an approval lifts it. Both are about a commit.
    pub(super) fn needs_a_commit(&self) -> bool {
        matches!(
            self.code(),
            Code::NoEvidence
                | Code::StaleEvidence
                | Code::DeepReviewMissing
                | Code::ReviewRequired
                | Code::Rejected
        )
    }
}

/// Something that blocks nothing, and that a reader of the verdict should know.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// The target has no rules yet, so nobody could have approved its first ones.
    FirstPolicy { target: String, path: String },
    /// The change is allowed, although no test ran on it.
    Untested,
    /// A detected check did not work before the change either, so it is not required.
    CheckExcused { command: String },
    /// What came of comparing a check's results test by test, such as removed or flaky tests.
    Tests(Box<ByTest>),
    /// Something at one line that deserves a look.
    Finding(LineFinding),
    /// The suite is slow, so only this many tests have run, which are those that the change affects.
    OnlyAffectedTests { command: String, ran: u64 },
    /// Something outside the change, such as the sandbox, may have made a check fail.
    Obstacle { cause: String },
    /// The change has L3 files that no deep review has read.
    DeepReviewAdvised,
    /// A review that does not count.
    ReviewIgnored { reviewer: String, flaw: ReviewFlaw },
    /// An approval that GitHub vouches for.
    ApprovedOnGitHub { reviewer: String },
    /// An approval that is signed with a listed key.
    ApprovedWithKey { reviewer: String, task: TaskId },
    /// An approval that anyone could have written, since the target lists no reviewers.
    ApprovedUnchecked { reviewer: String, task: TaskId },
    /// A blocker that a reviewer has waived.
    Waived { reviewer: String, blocker: Blocker },
    /// A waiver that no longer counts, because these files have changed since.
    WaiverOutdated {
        reviewer: String,
        code: Code,
        paths: Vec<String>,
    },
    /// A waiver that does not count for a blocker, because its reviewer accepted other findings.
    WaiverOfOtherFindings { reviewer: String, code: Code },
    /// The change is stacked on a task that ends at `commit`, and that `target` has got by a squash.
    SquashedBase { target: String, commit: String },
    /// The change is a bare commit, and the commands that would unblock it need a branch.
    NeedsBranch,
    /// The judged work is not committed, and the commands that would unblock it need a commit.
    NeedsCommit,
}

impl Notice {
    /// Whether running the checks has brought it about, and not the branch's records or reviews.
    pub fn is_about_the_checks(&self) -> bool {
        matches!(
            self,
            Self::Tests(_)
                | Self::CheckExcused { .. }
                | Self::Finding(_)
                | Self::OnlyAffectedTests { .. }
                | Self::Obstacle { .. }
        )
    }
}
