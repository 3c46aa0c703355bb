//! The rules that turn facts into a verdict.

use std::collections::BTreeMap;

use super::checks::{self, Results, Shortfall};
use super::reviews::{Reviews, Trust};
use super::waivers::{Waiver, waiver};
use super::{Attested, Blocker, Facts, FailedCheck, Invocation, Notice, RatedFile, Verdict};
use crate::record::{CheckResult, Code, Decision, Outcome, ReviewResult, Tier};

/// One setting can weaken a whole suite. The evidence lists the tests beyond these.
const MOST_WEAKENED: usize = 5;

/// The most possible causes that are named for one failed check.
const MOST_OBSTACLES: usize = 5;

/// The occasion for a verdict, which says what is believed and what may block.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// The branch's records are believed, as by `gate` and `merge`.
    Recorded,
    /// Like `Recorded`, but missing evidence does not block. A push asks this to learn whether
    /// the checks are worth running.
    BeforeChecks,
    /// Like `Recorded`, but only L4 content that nobody has approved blocks. This is for the result
    /// of a merge whose sides have been judged already.
    MergeResult,
    /// Nothing is believed that anyone could have written, as by `gate --run`: the checks have just
    /// run, and an approval needs a signature.
    Rerun,
    /// Like `Rerun`, for a checkout as it is.
    Checkout { has_uncommitted_work: bool },
    /// Like `Checkout`, for one turn of a coding agent. The checks are judged on that turn's work
    /// alone, and the reviews on the whole `branch`.
    AgentTurn { branch: &'a Facts },
    /// Like `Rerun`, but the checks run in another job, and do not block until it has reported.
    PullRequest {
        /// A notice for each review on GitHub that does not count.
        ignored_reviews: &'a [Notice],
        twin: Option<Twin<'a>>,
    },
}

/// Another pull request with the same commit. GitHub gives both one status.
#[derive(Clone, Copy)]
pub struct Twin<'a> {
    pub number: u64,
    pub verdict: &'a Verdict,
}

impl Mode<'_> {
    fn trust(self) -> Trust {
        match self {
            Self::Recorded | Self::BeforeChecks | Self::MergeResult => Trust::Claims,
            Self::Rerun
            | Self::Checkout { .. }
            | Self::AgentTurn { .. }
            | Self::PullRequest { .. } => Trust::ProofOnly,
        }
    }

    /// Whether this kind of blocker is within the question that is asked.
    fn asks_about(self, blocker: &Blocker) -> bool {
        match self {
            Self::BeforeChecks => !matches!(blocker, Blocker::NoValidEvidence(_)),
            Self::MergeResult => blocker.code() == Code::ReviewRequired,
            Self::AgentTurn { .. } => matches!(
                blocker.code(),
                Code::CheckFailed | Code::TestsWeakened | Code::NoChecks
            ),
            Self::Recorded | Self::Rerun | Self::Checkout { .. } | Self::PullRequest { .. } => true,
        }
    }
}

/// Decides whether the change that `facts` describe may land.
pub fn judge(facts: &Facts, mode: Mode) -> Verdict {
    let mut judge = Judge {
        facts,
        mode,
        reviews: Reviews::trusting(facts, mode.trust()),
        blockers: Vec::new(),
        notices: Vec::new(),
    };
    judge.rule_files();
    judge.note_squashed_base();
    judge.conflict_markers();
    judge.checks();
    judge.intents();
    judge.deep_review();
    judge.approvals();
    judge.statements();
    judge.apply_waivers();
    judge.apply_mode();
    judge.note_if_untested();
    Verdict {
        tier: facts.risk().tier,
        blockers: judge.blockers,
        notices: judge.notices,
        invocation: invocation(facts, mode),
    }
}

fn invocation(facts: &Facts, mode: Mode) -> Invocation {
    let is_checkout = matches!(mode, Mode::Checkout { .. } | Mode::AgentTurn { .. });
    let subject = if is_checkout { "HEAD" } else { &facts.subject };
    let base_option = match mode {
        Mode::AgentTurn { branch } => &branch.base_option,
        _ => &facts.base_option,
    };
    let mut ids = facts.tasks.iter().map(|task| task.intent.id.as_str());
    Invocation {
        subject: subject.into(),
        base_option: base_option.clone(),
        is_task: ids.any(|id| id == subject),
        is_checkout,
    }
}

fn paths_of(files: &[&RatedFile]) -> Vec<String> {
    files.iter().map(|file| file.change.path.clone()).collect()
}

/// Whether a check ran any test, whatever came of it.
fn ran_tests(result: &CheckResult) -> bool {
    let has_run = !matches!(result.after, Outcome::NoTests | Outcome::Unavailable);
    result.is_passing_test() || result.check.name.runs_tests() && has_run
}

/// A verdict in the making. Each method applies one group of rules.
struct Judge<'a> {
    facts: &'a Facts,
    mode: Mode<'a>,
    reviews: Reviews<'a>,
    blockers: Vec<Blocker>,
    notices: Vec<Notice>,
}

impl Judge<'_> {
    /// Judges the records, the policy and the reviewers file that the change brings.
    fn rule_files(&mut self) {
        for file in &self.facts.first_policy {
            self.notices.push(Notice::FirstPolicy {
                target: self.facts.target.clone(),
                path: file.path.clone(),
            });
        }
        for problem in &self.facts.damaged {
            self.blockers.push(Blocker::UnreadableFile {
                problem: problem.clone(),
            });
        }
    }

    fn note_squashed_base(&mut self) {
        if let Some(commit) = &self.facts.squashed_base {
            self.notices.push(Notice::SquashedBase {
                target: self.facts.target.clone(),
                commit: commit.clone(),
            });
        }
    }

    /// An unresolved conflict breaks any kind of file, so it blocks whichever checks have run.
    fn conflict_markers(&mut self) {
        let places = self.facts.conflict_markers.clone();
        if !places.is_empty() {
            self.blockers.push(Blocker::ConflictMarkers { places });
        }
    }

    /// Says so when a change is allowed without a test. From L2 up, that takes a waiver, which has
    /// its own notice.
    fn note_if_untested(&mut self) {
        let facts = self.facts;
        if !self.blockers.is_empty() || facts.files.is_empty() || facts.tier() >= Tier::L2 {
            return;
        }
        let results = match (&facts.fresh, self.mode) {
            (_, Mode::BeforeChecks | Mode::MergeResult) => return,
            (Some(fresh), _) => &fresh.checks,
            (None, Mode::PullRequest { .. }) if facts.has_checks_to_run() => return,
            (None, _) => facts.recorded().map_or(&[][..], |results| results.checks),
        };
        if !results.iter().any(ran_tests) {
            self.notices.push(Notice::Untested);
        }
    }

    /// Judges the checks that have just run, or else the recorded ones.
    fn checks(&mut self) {
        let facts = self.facts;
        // A broken policy names no checks that its repair could be held to.
        if facts.repairs_policy {
            return;
        }
        if let Some(fresh) = &facts.fresh {
            return self.results(fresh.into());
        }
        // Recorded evidence must not stand in for results that are still to come.
        if matches!(self.mode, Mode::PullRequest { .. }) && facts.has_checks_to_run() {
            return;
        }
        match facts.recorded() {
            Ok(results) => self.results(results),
            Err(gap) if facts.needs_checks() => self.blockers.push(Blocker::NoValidEvidence(gap)),
            Err(_) => {}
        }
    }

    fn results(&mut self, results: Results) {
        for result in results.checks.iter().filter(|result| result.is_excused()) {
            self.notices.push(Notice::CheckExcused {
                command: result.check.command.clone(),
            });
        }
        for result in results.checks {
            if result.by_test.has_notices() {
                let by_test = Box::new(result.by_test.clone());
                self.notices.push(Notice::Tests(by_test));
            }
        }
        for result in results.checks {
            if result.after_is_partial && !result.has_failed() {
                self.notices.push(Notice::OnlyAffectedTests {
                    command: result.check.command.clone(),
                    ran: result.tests.map_or(0, |tests| tests.passed + tests.failed),
                });
            }
        }
        let mut findings = results.findings.to_vec();
        let mut weakened = 0;
        for shortfall in checks::shortfalls(self.facts.tier(), self.facts.test_rules, results) {
            match shortfall {
                Shortfall::Failed(result) => self.failed_check(result),
                Shortfall::Unavailable(result) => self.blockers.push(Blocker::CheckUnavailable {
                    command: result.check.command.clone(),
                }),
                Shortfall::Weakened(weakening) if weakened < MOST_WEAKENED => {
                    weakened += 1;
                    self.blockers.push(Blocker::TestWeakened(weakening.clone()));
                }
                Shortfall::Weakened(_) => {}
                Shortfall::NoTest => self.blockers.push(Blocker::NoTestRan {
                    target: self.facts.target.clone(),
                }),
                Shortfall::Unreached(paths) => self.blockers.push(Blocker::Unreached { paths }),
                Shortfall::Hindered(obstacle) => self.blockers.push(Blocker::Hindered {
                    obstacle: obstacle.into(),
                }),
                Shortfall::LacksProof(finding) => {
                    findings.retain(|other| other != finding);
                    self.blockers.push(Blocker::LacksProof(finding.clone()));
                }
                Shortfall::Unproven(number, criterion) => self.blockers.push(Blocker::Unproven {
                    number,
                    criterion: criterion.clone(),
                }),
            }
        }
        self.notices
            .extend(findings.into_iter().map(Notice::Finding));
    }

    fn failed_check(&mut self, result: &CheckResult) {
        let command = &result.check.command;
        let excerpt = self.facts.excerpts.get(command);
        let check = FailedCheck {
            command: command.clone(),
            cause: result.cause.clone(),
            was_already_failing: result.was_already_failing(),
            by_test: result.by_test.clone(),
            excerpt: excerpt.cloned().unwrap_or_default(),
        };
        self.blockers.push(Blocker::CheckFailed(Box::new(check)));
        for cause in result.obstacles.iter().take(MOST_OBSTACLES) {
            self.notices.push(Notice::Obstacle {
                cause: cause.to_string(),
            });
        }
    }

    /// Blocks each task that ended off its intent or unfinished, unless a person has accepted it.
    fn intents(&mut self) {
        for task in &self.facts.tasks {
            let Some(evidence) = &task.evidence else {
                continue;
            };
            if self.reviews.accept(evidence) {
                continue;
            }
            if let Some(review) = &evidence.review
                && review.review_result == ReviewResult::OffIntent
            {
                self.blockers.push(Blocker::OffIntent {
                    task: task.intent.id.clone(),
                    notes: review.notes.clone(),
                });
            }
            if let Some(reason) = &evidence.unfinished {
                self.blockers.push(Blocker::Unfinished {
                    task: task.intent.id.clone(),
                    reason: reason.clone(),
                    was_cut_short: evidence.stop_reason.is_early(),
                });
            }
        }
    }

    /// A deep review is required at L4, and advised at L3.
    fn deep_review(&mut self) {
        let required = self.facts.without_deep_review(Tier::L4);
        if !required.is_empty() {
            let paths = paths_of(&required);
            self.blockers.push(Blocker::DeepReviewMissing { paths });
        } else if !self.facts.without_deep_review(Tier::L3).is_empty() {
            self.notices.push(Notice::DeepReviewAdvised);
        }
    }

    /// Requires an approval of each L4 file as it would land.
    fn approvals(&mut self) {
        let approved = self.reviews.chains();
        let mut diverged = Vec::new();
        let mut changed_since = Vec::new();
        let mut unseen = Vec::new();
        let mut by_reviewers = BTreeMap::<_, Vec<_>>::new();
        for file in self.facts.files_from(Tier::L4) {
            if file.diverged {
                diverged.push(file);
            } else if !file.reviewers.is_empty() {
                if !self.reviews.has_named_reviewer(file) {
                    by_reviewers.entry(&file.reviewers).or_default().push(file);
                }
            } else if !approved.knows(&file.change.path) {
                unseen.push(file);
            } else if !approved.covers(&file.change) {
                changed_since.push(file);
            }
        }
        if !diverged.is_empty() {
            self.blockers.push(Blocker::Diverged {
                target: self.facts.target.clone(),
                paths: paths_of(&diverged),
            });
        }
        for (reviewers, files) in by_reviewers {
            self.blockers.push(Blocker::NeedsNamedReviewer {
                paths: paths_of(&files),
                reviewers: reviewers.clone(),
            });
        }
        if !changed_since.is_empty() {
            let paths = paths_of(&changed_since);
            self.blockers.push(Blocker::ApprovalVoid { paths });
        }
        if !unseen.is_empty() {
            let reason = match unseen[..] {
                [only] => Some(only.risk.reason.clone()),
                _ => None,
            };
            let paths = paths_of(&unseen);
            self.blockers.push(Blocker::Unapproved { paths, reason });
        }
    }

    /// Blocks for each rejection that stands, and says what became of every other review.
    fn statements(&mut self) {
        for rejection in &self.reviews.rejections {
            self.blockers.push(Blocker::Rejected {
                reviewer: rejection.reviewer().into(),
                note: rejection.statement.note.clone().unwrap_or_default(),
            });
        }
        for attested in &self.facts.statements {
            let notice = self.notice_of(attested);
            self.notices.extend(notice);
        }
    }

    fn notice_of(&self, attested: &Attested) -> Option<Notice> {
        let reviewer = attested.reviewer().to_owned();
        let task = attested.statement.task.clone();
        if let Some(flaw) = self.reviews.flaw(attested) {
            Some(Notice::ReviewIgnored { reviewer, flaw })
        } else if attested.statement.decision == Decision::Reject {
            None
        } else if attested.on_github {
            Some(Notice::ApprovedOnGitHub { reviewer })
        } else if self.facts.has_reviewers {
            Some(Notice::ApprovedWithKey { reviewer, task })
        } else {
            Some(Notice::ApprovedUnchecked { reviewer, task })
        }
    }

    /// Turns each blocker that a reviewer has waived into a notice.
    fn apply_waivers(&mut self) {
        for blocker in std::mem::take(&mut self.blockers) {
            let Some((reviewer, waiver)) = waiver(self.facts, &self.reviews.approvals, &blocker)
            else {
                self.blockers.push(blocker);
                continue;
            };
            let reviewer = reviewer.to_owned();
            let code = blocker.code();
            let notice = match waiver {
                Waiver::Holds => {
                    self.notices.push(Notice::Waived { reviewer, blocker });
                    continue;
                }
                Waiver::Outdated(files) => Notice::WaiverOutdated {
                    reviewer,
                    code,
                    paths: paths_of(&files),
                },
                Waiver::OfOtherFindings => Notice::WaiverOfOtherFindings { reviewer, code },
            };
            self.notices.push(notice);
            self.blockers.push(blocker);
        }
    }

    /// Drops what the mode does not ask about, and adds what it alone knows.
    fn apply_mode(&mut self) {
        let mode = self.mode;
        self.blockers.retain(|blocker| mode.asks_about(blocker));
        match mode {
            Mode::Checkout {
                has_uncommitted_work,
            } => {
                if has_uncommitted_work && self.blockers.iter().any(Blocker::needs_a_commit) {
                    self.notices.push(Notice::NeedsCommit);
                }
            }
            Mode::AgentTurn { branch } => {
                for blocker in judge(branch, Mode::Rerun).blockers {
                    if matches!(blocker.code(), Code::ReviewRequired | Code::Rejected) {
                        self.blockers.push(blocker);
                    }
                }
            }
            Mode::PullRequest {
                ignored_reviews,
                twin,
            } => {
                self.notices.extend_from_slice(ignored_reviews);
                if let Some(twin) = twin {
                    self.add_blockers_of(twin);
                }
            }
            Mode::Recorded | Mode::BeforeChecks | Mode::MergeResult | Mode::Rerun => {
                if !self.facts.has_branch && !self.blockers.is_empty() {
                    self.notices.push(Notice::NeedsBranch);
                }
            }
        }
    }

    fn add_blockers_of(&mut self, twin: Twin) {
        for blocker in &twin.verdict.blockers {
            self.blockers.push(Blocker::OfTwin {
                number: twin.number,
                blocker: Box::new(blocker.clone()),
                invocation: twin.verdict.invocation.clone(),
            });
        }
    }
}
