//! Decides why a run stopped and whether its work is done. It only reads the values it is given.

use crate::error::{Error, Kind};
use crate::record::{Criterion, Evidence, Intent, Review, ReviewResult, StopReason};
use crate::writer::{self, Ending};

const CUT_SHORT: &str = "the run stopped while the code was being written";
const ASKED: &str = "the writer stopped to ask a question";
const NEVER_WRITTEN: &str = "the revision was never written";

/// Where the code that a run leaves on the branch came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeOrigin {
    /// It is the writer's last draft.
    LastDraft,
    /// It is an earlier draft, which the writer finished and which ranked above the last.
    EarlierDraft,
    /// A person committed it. They say that it is done by asking for the verdict.
    Person,
    /// It was on the branch before this run.
    EarlierRun,
    /// It was on the branch before this run, in a commit that is marked as unfinished.
    UnfinishedRun,
}

/// What is known about a run at its end, besides the results of its checks and its review.
pub struct EndedRun<'a> {
    pub intent: &'a Intent,
    /// The evidence of the run before.
    pub earlier: Option<&'a Evidence>,
    /// How the writer ended its last draft.
    pub ending: &'a Ending,
    /// The first error outside the writer, such as one of a check, a review or a commit hook.
    pub failure: Option<&'a Error>,
    pub code: CodeOrigin,
    /// Whether the turn is a revision for which no code has been committed.
    pub is_revision_unwritten: bool,
}

/// What the evidence stores about the end of a run.
#[derive(Debug, PartialEq)]
pub struct RunOutcome {
    pub stop_reason: StopReason,
    /// Why the work is not done, whatever its checks say.
    pub unfinished: Option<String>,
}

/// Decides the outcome of `run`. The stop reason in `evidence` is the one that its checks alone give.
pub fn decide(run: &EndedRun, evidence: &Evidence) -> RunOutcome {
    let unfinished = why_unfinished(run, evidence);
    let by_checks = evidence.stop_reason;
    let stop_reason = if let Some(error) = run.ending.error().or(run.failure) {
        early_reason(error)
    } else if run.intent.open_question().is_some() {
        StopReason::NeedsAnswer
    } else if matches!(run.ending, Ending::GaveUp(_)) {
        StopReason::Unfinished
    } else if matches!(by_checks, StopReason::NoChange | StopReason::ChecksFailed) {
        by_checks
    } else if review_with(evidence, ReviewResult::OffIntent).is_some() {
        StopReason::OffIntent
    } else if unfinished.is_some() {
        StopReason::Unfinished
    } else {
        by_checks
    };
    RunOutcome {
        stop_reason,
        unfinished,
    }
}

/// The stop reason of a run that `error` ended before its work did.
pub fn early_reason(error: &Error) -> StopReason {
    match error.kind {
        Kind::Interrupted => StopReason::Interrupted,
        Kind::Budget => StopReason::Budget,
        Kind::Input | Kind::Failure | Kind::Setup => StopReason::Error,
    }
}

/// Says why the work is not done, if it is not. The first rule that applies decides.
fn why_unfinished(run: &EndedRun, evidence: &Evidence) -> Option<String> {
    match run.ending {
        // This holds even if an earlier draft was committed, since the writer knew that draft.
        Ending::GaveUp(reason) => return Some(reason.clone()),
        Ending::CutShort(_) if run.code == CodeOrigin::LastDraft => return Some(CUT_SHORT.into()),
        Ending::Asked(_) if !evidence.changed_files.is_empty() => return Some(ASKED.into()),
        Ending::CutShort(_) | Ending::Failed(_) | Ending::Asked(_) | Ending::Done => {}
    }

    // While nothing new is written, the reason of the run before still holds.
    let is_old_code = matches!(run.code, CodeOrigin::EarlierRun | CodeOrigin::UnfinishedRun);
    let standing_reason = match run.earlier {
        Some(earlier) if is_old_code => earlier.unfinished.clone(),
        _ => None,
    };
    // A review that likes the change does not stand in for an edit that is still missing.
    if standing_reason.is_some() {
        let mut untouched = writer::named_files(run.intent);
        untouched.retain(|path| !evidence.changed_files.contains(path));
        if !untouched.is_empty() {
            return Some(writer::untouched_reason(&untouched));
        }
    }
    if review_with(evidence, ReviewResult::OnCourse).is_some() {
        return None;
    }
    if run.is_revision_unwritten {
        return Some(NEVER_WRITTEN.into());
    }
    // Checks that prove every criterion count for more than a model's opinion.
    let mut criteria = run.intent.success_criteria.iter();
    if let Some(review) = review_with(evidence, ReviewResult::NeedsWork)
        && !criteria.all(|criterion| is_proven(criterion, evidence))
    {
        return Some(format!("the review asks for more: {}", review.notes));
    }
    if standing_reason.is_none() && run.code == CodeOrigin::UnfinishedRun {
        return Some(CUT_SHORT.into());
    }
    standing_reason
}

/// The evidence's review, if it came to this result.
fn review_with(evidence: &Evidence, result: ReviewResult) -> Option<&Review> {
    let review = evidence.review.as_ref()?;
    (review.review_result == result).then_some(review)
}

/// Whether a check shows that `criterion` is met.
fn is_proven(criterion: &Criterion, evidence: &Evidence) -> bool {
    // An example states the very value that is wanted, so it need not have failed before.
    let is_example = criterion.origin.is_some();
    evidence
        .verifier_result
        .iter()
        .filter(|result| criterion.check.as_ref() == Some(&result.check.command))
        .any(|result| result.is_proof() || (is_example && !result.has_failed()))
}

#[cfg(test)]
mod tests {
    use super::CodeOrigin::{EarlierDraft, EarlierRun, LastDraft, Person, UnfinishedRun};
    use super::*;
    use crate::record::ReviewResult::{NeedsWork, OffIntent, OnCourse};
    use crate::record::StopReason::{
        Budget, ChecksFailed, Interrupted, NeedsAnswer, NoChange, Unfinished, Unverified, Verified,
    };
    use crate::record::{Check, CheckKind, CheckResult, Origin, Outcome, Question, TaskId};

    const ASKS_FOR_MORE: &str = "the review asks for more: Noted.";

    /// One way in which a run differs from the plain case, where the writer finishes its only draft
    /// and the checks verify it.
    #[derive(Debug)]
    enum Given {
        Ends(Ending),
        Fails(Error),
        Holds(CodeOrigin),
        ChecksGive(StopReason),
        Reviewed(ReviewResult),
        WasUnfinished,
        UnwrittenRevision,
        OpenQuestion,
        UntouchedReadme,
        /// The criterion's check passes now, and had this outcome before.
        PassingCheck(Outcome),
        CriterionIsExample,
    }
    use Given::*;

    fn passing_result(before: Outcome) -> CheckResult {
        let check = Check {
            name: CheckKind::Criterion,
            command: "check".into(),
            detected: false,
        };
        CheckResult::new(check, before, Outcome::Passed)
    }

    fn review(review_result: ReviewResult) -> Review {
        Review {
            review_result,
            next_step: String::new(),
            recommend_continue: false,
            notes: "Noted.".into(),
            unread: Vec::new(),
            sensitive: Vec::new(),
        }
    }

    #[track_caller]
    fn assert_outcome(given: &[Given], stop_reason: StopReason, unfinished: Option<&str>) {
        let request = "trim slugs, and say so in README.md";
        let id = TaskId::generate(request);
        let mut intent = Intent::blank(id, "Ada".into(), request, "main", String::new());
        intent.success_criteria.push(Criterion::passing("check"));
        let mut evidence = Evidence::empty(&intent, Verified, String::new());
        let mut earlier = evidence.clone();
        let mut ending = &Ending::Done;
        let mut failure = None;
        let mut code = LastDraft;
        let mut is_revision_unwritten = false;
        for difference in given {
            match difference {
                Ends(how) => ending = how,
                Fails(error) => failure = Some(error),
                Holds(origin) => code = *origin,
                ChecksGive(reason) => evidence.stop_reason = *reason,
                Reviewed(result) => evidence.review = Some(review(*result)),
                WasUnfinished => earlier.unfinished = Some("stuck before".into()),
                UnwrittenRevision => is_revision_unwritten = true,
                UntouchedReadme => intent.files.push("README.md".into()),
                PassingCheck(before) => evidence.verifier_result.push(passing_result(*before)),
                CriterionIsExample => intent.success_criteria[0].origin = Some(Origin::Request),
                OpenQuestion => {
                    intent.question = Some(Question {
                        turn_id: intent.turn_id(),
                        text: "Both ends?".into(),
                        choices: Vec::new(),
                        answer: None,
                    });
                }
            }
        }
        let run = EndedRun {
            intent: &intent,
            earlier: Some(&earlier),
            ending,
            failure,
            code,
            is_revision_unwritten,
        };
        let expected = RunOutcome {
            stop_reason,
            unfinished: unfinished.map(String::from),
        };
        assert_eq!(decide(&run, &evidence), expected, "{given:?}");
    }

    fn gave_up() -> Given {
        Ends(Ending::GaveUp("stuck".into()))
    }

    fn out_of_tokens() -> Given {
        Ends(Ending::CutShort(Error::budget(String::from("9 tokens"))))
    }

    #[test]
    fn finished_work_ends_as_its_checks_say() {
        for reason in [Verified, Unverified, ChecksFailed, NoChange] {
            assert_outcome(&[ChecksGive(reason)], reason, None);
        }
    }

    #[test]
    fn a_writer_that_gives_up_leaves_the_work_unfinished_whatever_else_holds() {
        for other in [
            ChecksGive(ChecksFailed),
            ChecksGive(NoChange),
            Holds(EarlierDraft),
            Holds(EarlierRun),
            Reviewed(OnCourse),
            Reviewed(OffIntent),
        ] {
            assert_outcome(&[gave_up(), other], Unfinished, Some("stuck"));
        }
    }

    #[test]
    fn only_the_draft_that_was_cut_short_is_unfinished() {
        assert_outcome(&[out_of_tokens()], Budget, Some(CUT_SHORT));
        assert_outcome(&[out_of_tokens(), Holds(EarlierDraft)], Budget, None);
        assert_outcome(&[out_of_tokens(), Holds(EarlierRun)], Budget, None);
        let crashed = Ends(Ending::Failed(Error::failure("status 3")));
        assert_outcome(&[crashed, Holds(EarlierDraft)], StopReason::Error, None);
    }

    #[test]
    fn the_first_error_names_the_stop_reason() {
        for (other, reason, unfinished) in [
            (ChecksGive(ChecksFailed), Interrupted, None),
            (OpenQuestion, Interrupted, None),
            (gave_up(), Interrupted, Some("stuck")),
            (out_of_tokens(), Budget, Some(CUT_SHORT)),
        ] {
            assert_outcome(&[other, Fails(Error::interrupted())], reason, unfinished);
        }
    }

    #[test]
    fn an_open_question_is_why_nothing_changed() {
        assert_outcome(&[OpenQuestion, ChecksGive(NoChange)], NeedsAnswer, None);
    }

    #[test]
    fn failed_checks_come_before_a_review_that_rejects_the_change() {
        assert_outcome(&[Reviewed(OffIntent)], StopReason::OffIntent, None);
        let failing = [Reviewed(OffIntent), ChecksGive(ChecksFailed)];
        assert_outcome(&failing, ChecksFailed, None);
    }

    #[test]
    fn a_review_that_asks_for_more_yields_only_to_proof() {
        assert_outcome(&[Reviewed(NeedsWork)], Unfinished, Some(ASKS_FOR_MORE));
        let proven = [Reviewed(NeedsWork), PassingCheck(Outcome::Failed)];
        assert_outcome(&proven, Verified, None);
        let passed_before = [Reviewed(NeedsWork), PassingCheck(Outcome::Passed)];
        assert_outcome(&passed_before, Unfinished, Some(ASKS_FOR_MORE));
        let example = [
            Reviewed(NeedsWork),
            PassingCheck(Outcome::Passed),
            CriterionIsExample,
        ];
        assert_outcome(&example, Verified, None);
    }

    #[test]
    fn unfinished_work_stays_so_until_new_code_comes() {
        for (origin, reason, unfinished) in [
            (EarlierRun, Unfinished, Some("stuck before")),
            (UnfinishedRun, Unfinished, Some("stuck before")),
            (LastDraft, Verified, None),
            (EarlierDraft, Verified, None),
            (Person, Verified, None),
        ] {
            assert_outcome(&[WasUnfinished, Holds(origin)], reason, unfinished);
        }
        assert_outcome(&[Holds(UnfinishedRun)], Unfinished, Some(CUT_SHORT));
        assert_outcome(&[UnwrittenRevision], Unfinished, Some(NEVER_WRITTEN));
    }

    #[test]
    fn a_review_on_course_finishes_old_work_unless_a_named_file_is_untouched() {
        for other in [WasUnfinished, UnwrittenRevision, UntouchedReadme] {
            assert_outcome(
                &[Holds(UnfinishedRun), Reviewed(OnCourse), other],
                Verified,
                None,
            );
        }
        assert_outcome(
            &[
                Holds(EarlierRun),
                Reviewed(OnCourse),
                WasUnfinished,
                UntouchedReadme,
            ],
            Unfinished,
            Some("the request names README.md, which the model did not change"),
        );
    }
}
