//! The wording of the gate's verdict: for the terminal, in JSON for the page, for a coding agent
//! and on GitHub.

use serde::{Serialize, Serializer};

use super::{criteria, doubts, findings};
use crate::config;
use crate::gate::{Blocker, EvidenceGap, FailedCheck, Invocation, Notice, ReviewFlaw, Verdict};
use crate::record::{self, Code, Tier};
use crate::text::{count, one_line, shell_word, some_of};

/// The verdict as a terminal shows it.
pub fn verdict(verdict: &Verdict) -> String {
    verdict_beside(verdict, &[])
}

/// Whether the change is allowed, and at which tier.
pub(super) fn headline(verdict: &Verdict) -> String {
    let outcome = if verdict.allowed() {
        "Allowed"
    } else {
        "Blocked"
    };
    format!("{outcome} at {}", super::tier(verdict.tier()))
}

/// The verdict without those of its notices that have been `said`.
pub(super) fn verdict_beside(verdict: &Verdict, said: &[String]) -> String {
    let invocation = verdict.invocation();
    let mut text = headline(verdict) + "\n";
    for blocker in verdict.blockers() {
        text += &entry(blocker, &quoted_output(blocker), invocation);
        if let Some(command) = alternative(blocker, invocation) {
            text += &format!("  or, by a reviewer: {command}\n");
        }
    }
    for notice in notices(verdict)
        .iter()
        .filter(|notice| !said.contains(notice))
    {
        text += &format!("  note: {}\n", one_line(notice));
    }
    text
}

/// The blockers that a coding agent can mend. It is not told of waivers, which are not its to give.
pub fn blockers_for_agent(verdict: &Verdict) -> String {
    verdict
        .blockers()
        .iter()
        .filter(|blocker| blocker.is_for_the_writer())
        .map(|blocker| entry(blocker, &quoted_output(blocker), verdict.invocation()))
        .collect()
}

/// The blockers that a coding agent cannot mend, in brief, for the person who works with it.
pub fn blockers_for_person(verdict: &Verdict) -> String {
    verdict
        .blockers()
        .iter()
        .filter(|blocker| !blocker.is_for_the_writer())
        .map(|blocker| entry(blocker, "", verdict.invocation()))
        .collect()
}

/// The findings that a coding agent can answer with a test, or nothing if there are none.
pub fn doubts_for_agent(verdict: &Verdict) -> String {
    let mut lines = Vec::new();
    for notice in verdict.notices() {
        if let Notice::Finding(finding) = notice
            && finding.kind.asks_for_a_test()
        {
            lines.push(finding.to_string());
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    doubts::request_for_tests(&lines)
}

/// The wanted notices about the work of a person's agent, each on a line.
pub fn notices_for_person(verdict: &Verdict, is_wanted: fn(&Notice) -> bool) -> String {
    let mut text = String::new();
    for notice in verdict.notices().iter().filter(|notice| is_wanted(notice)) {
        for line in notice_lines(notice, verdict.invocation()) {
            text += &format!("  {}\n", one_line(&line));
        }
    }
    text
}

fn entry(blocker: &Blocker, output: &str, invocation: &Invocation) -> String {
    let message = one_line(&blocker_message(blocker));
    format!("  {message}\n{output}  fix: {}\n", fix(blocker, invocation))
}

fn quoted_output(blocker: &Blocker) -> String {
    let Blocker::CheckFailed(check) = blocker else {
        return String::new();
    };
    let lines = check.excerpt.lines.lines();
    lines.map(|line| format!("    | {line}\n")).collect()
}

#[derive(Serialize)]
struct VerdictJson {
    allowed: bool,
    tier: Tier,
    blockers: Vec<BlockerJson>,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct BlockerJson {
    code: Code,
    message: String,
    fix: String,
    alternative: Option<String>,
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let blockers = self.blockers().iter().map(|blocker| BlockerJson {
            code: blocker.code(),
            message: blocker_message(blocker),
            fix: fix(blocker, self.invocation()),
            alternative: alternative(blocker, self.invocation()),
        });
        let json = VerdictJson {
            allowed: self.allowed(),
            tier: self.tier(),
            blockers: blockers.collect(),
            notices: notices(self),
        };
        json.serialize(serializer)
    }
}

/// What is wrong, in words that suit every reader.
pub fn blocker_message(blocker: &Blocker) -> String {
    match blocker {
        Blocker::UnreadableFile { problem } => problem.clone(),
        Blocker::NoValidEvidence(gap) => evidence_gap(gap),
        Blocker::CheckFailed(check) => failed_check(check),
        Blocker::ConflictMarkers { places } => {
            format!("a conflict marker is left at {}", some_of(places))
        }
        Blocker::CheckUnavailable { command } => {
            format!("`{}` could not run: it is not installed", one_line(command))
        }
        Blocker::TestWeakened(weakening) => one_line(&weakening.to_string()),
        Blocker::NoTestRan { .. } => "no test ran on this change".into(),
        Blocker::Unreached { paths } => format!("no test is shown to reach {}", some_of(paths)),
        Blocker::Hindered { obstacle } => {
            format!("tests were skipped and changed code never ran, perhaps because {obstacle}")
        }
        Blocker::LacksProof(finding) => one_line(&finding.to_string()),
        Blocker::Unproven { number, criterion } => {
            one_line(&criteria::unproven(*number, criterion))
        }
        Blocker::OffIntent { notes, .. } => {
            let notes = one_line(notes);
            format!("the review found the change off its intent: {notes}")
        }
        Blocker::Unfinished { reason, .. } => {
            format!("the task is unfinished: {}", one_line(reason))
        }
        Blocker::DeepReviewMissing { paths } => {
            format!("no deep review has read {}", some_of(paths))
        }
        Blocker::Diverged { target, paths } => {
            let paths = some_of(paths);
            format!("{target} has changed {paths} too, so nobody has seen the merged content")
        }
        Blocker::ApprovalVoid { paths } => {
            format!("the approval is void: {} changed after it", some_of(paths))
        }
        Blocker::Unapproved { paths, reason } => match reason {
            Some(reason) => format!("a person must review {}: {reason}", some_of(paths)),
            None => format!("a person must review {}", some_of(paths)),
        },
        Blocker::NeedsNamedReviewer { paths, reviewers } => {
            format!("{} must review {}", any_of(reviewers), some_of(paths))
        }
        Blocker::Rejected { reviewer, note } => {
            format!("{} rejected it: {}", one_line(reviewer), one_line(note))
        }
        Blocker::OfTwin {
            number, blocker, ..
        } => {
            let message = blocker_message(blocker);
            format!("pull request {number} has this commit too, and there {message}")
        }
    }
}

fn any_of(people: &[String]) -> String {
    match people {
        [only] => one_line(only),
        _ => format!("one of {}", some_of(people)),
    }
}

fn evidence_gap(gap: &EvidenceGap) -> String {
    match gap {
        EvidenceGap::Missing => "no checks are recorded for this change".into(),
        EvidenceGap::OfOtherCode => "the code changed after its checks ran".into(),
        EvidenceGap::TurnUnderWay { task, turn } => format!("turn {turn} of {task} has not ended"),
        EvidenceGap::LacksCheck { command } => {
            format!("the evidence lacks the check `{}`", one_line(command))
        }
        EvidenceGap::ToleratesOldFailures => "the policy no longer lets old failures stand".into(),
    }
}

fn failed_check(check: &FailedCheck) -> String {
    if let Some(cause) = &check.cause {
        return one_line(cause);
    }
    let mut text = format!("`{}` failed", check.command);
    if check.was_already_failing {
        text += ", as it did before the change";
    }
    text += &findings::failures(&check.by_test);
    if !check.excerpt.places.is_empty() {
        text += &format!(" ({})", check.excerpt.places.join(", "));
    }
    one_line(&text)
}

/// One of our commands, applied to the judged change.
pub(super) fn command(verb: &str, invocation: &Invocation) -> String {
    let Invocation {
        subject,
        base_option,
        ..
    } = invocation;
    format!("git agent {verb} {subject}{base_option}")
}

/// What moves a blocked change on, for someone at a terminal.
pub(super) fn fix(blocker: &Blocker, invocation: &Invocation) -> String {
    let verify = command("verify", invocation);
    let approve = command("approve", invocation);
    let is_checkout = invocation.is_checkout;
    match blocker {
        Blocker::UnreadableFile { .. } => {
            format!("correct or remove that file, commit, then {verify}")
        }
        Blocker::NoValidEvidence(_) => verify,
        Blocker::CheckFailed(_) if is_checkout => "make the code pass it".into(),
        Blocker::CheckFailed(_) => edit("what to change", invocation),
        Blocker::ConflictMarkers { .. } => edit("resolve the conflict", invocation),
        Blocker::CheckUnavailable { .. } if is_checkout => {
            "install it, then git agent check".into()
        }
        Blocker::CheckUnavailable { .. } => format!("install it, then {verify}"),
        Blocker::TestWeakened(_) if is_checkout => {
            "make the code pass the test as it was. If you were asked to change that test, tell \
             your user that a person must approve it"
                .into()
        }
        Blocker::Hindered { .. } => format!("let the tests have it, then {verify}"),
        Blocker::LacksProof(_) => edit("add a test, or take the edit back", invocation),
        Blocker::Unproven { number, .. } => format!("{verify} --proof {number}=TEST"),
        Blocker::TestWeakened(_) => edit("make the code pass the test as it was", invocation),
        Blocker::NoTestRan { target } if is_checkout => {
            format!("name the project's tests in {}, on {target}", config::PATH)
        }
        Blocker::Unreached { .. } if is_checkout => {
            "add a test that fails without the change".into()
        }
        Blocker::NoTestRan { .. } | Blocker::Unreached { .. } => {
            format!("{verify} --check \"a command that fails without the change\"")
        }
        Blocker::Unfinished {
            task,
            was_cut_short: true,
            ..
        } => format!("git agent run {task}"),
        Blocker::OffIntent { task, .. } | Blocker::Unfinished { task, .. } => {
            format!("git agent revise {task} \"what to change\"")
        }
        Blocker::DeepReviewMissing { .. } => deep_review_command(invocation),
        Blocker::Diverged { target, .. } => {
            format!("rebase the branch on {target}, then {verify} and {approve}")
        }
        Blocker::ApprovalVoid { .. } | Blocker::Unapproved { .. } => approve,
        Blocker::NeedsNamedReviewer { reviewers, .. } => {
            format!("{} runs {approve}", any_of(reviewers))
        }
        Blocker::Rejected { reviewer, .. } => {
            format!(
                "once that is settled, {} runs {approve}",
                one_line(reviewer)
            )
        }
        Blocker::OfTwin { number, .. } => settle_twin(*number),
    }
}

/// How to have the code changed as `instruction` says.
fn edit(instruction: &str, invocation: &Invocation) -> String {
    if invocation.is_checkout {
        instruction.into()
    } else if invocation.is_task {
        format!("git agent revise {} \"{instruction}\"", invocation.subject)
    } else {
        format!("commit a fix, then {}", command("verify", invocation))
    }
}

fn deep_review_command(invocation: &Invocation) -> String {
    format!("{} --model default", command("verify", invocation))
}

fn settle_twin(number: u64) -> String {
    format!("settle that in #{number}, or close it and comment `/agent status`")
}

/// The command by which a reviewer can let the change pass all the same, where there is one.
fn alternative(blocker: &Blocker, invocation: &Invocation) -> Option<String> {
    let approve = match blocker {
        Blocker::OfTwin {
            invocation: of_twin,
            ..
        } => command("approve", of_twin),
        _ => command("approve", invocation),
    };
    match blocker.code() {
        Code::OffIntent | Code::Unfinished => Some(approve),
        code if Code::WAIVABLE.contains(&code) => {
            Some(format!("{approve} --waive {}", record::word(code)))
        }
        _ => None,
    }
}

/// What moves a blocked pull request on, in Markdown. `head` is its newest commit.
pub fn fix_on_github(blocker: &Blocker, head: &str, is_from_fork: bool) -> String {
    let approve = format!("/agent approve {head}");
    let fix = match blocker {
        Blocker::OfTwin { number, .. } => return settle_twin(*number),
        // The workflow runs the checks itself, so only a damaged record leaves it without results.
        Blocker::UnreadableFile { .. } | Blocker::NoValidEvidence(_) => {
            "correct or remove that file, and push".into()
        }
        Blocker::CheckFailed(_) | Blocker::CheckUnavailable { .. } => "push a fix".into(),
        Blocker::ConflictMarkers { .. } => "resolve the conflict, and push".into(),
        Blocker::TestWeakened(_) => "make the code pass the test as it was, and push".into(),
        Blocker::Hindered { .. } => "let the tests have it, in the target's policy".into(),
        Blocker::LacksProof(_) | Blocker::Unproven { .. } => {
            "push a test, or take the edit back".into()
        }
        Blocker::NoTestRan { .. } | Blocker::Unreached { .. } => {
            "push a test that covers the change".into()
        }
        Blocker::OffIntent { .. } | Blocker::Unfinished { .. } => {
            format!("`/agent revise NOTE`, or `{approve}`")
        }
        // The workflow cannot push to a fork.
        Blocker::DeepReviewMissing { .. } if is_from_fork => {
            "run `git agent verify` and push".into()
        }
        Blocker::DeepReviewMissing { .. } => "comment `/agent verify`".into(),
        Blocker::Diverged { .. } => "bring the branch up to date, then have it approved".into(),
        Blocker::ApprovalVoid { .. } | Blocker::Unapproved { .. } => format!(
            "someone with write access who is not its author approves, by a review or with `{approve}`"
        ),
        Blocker::NeedsNamedReviewer { .. } => format!(
            "a reviewer whose login the policy names for those files approves, by a review or with \
             `{approve}`; one whose address it names runs `git agent approve --push`"
        ),
        Blocker::Rejected { .. } => "that reviewer approves".into(),
    };
    if Code::WAIVABLE.contains(&blocker.code()) {
        let code = record::word(blocker.code());
        format!("{fix}; or a reviewer comments `{approve} --waive {code}`")
    } else {
        fix
    }
}

/// The verdict's notices, each line once, although two checks or two reviews may give the same.
pub fn notices(verdict: &Verdict) -> Vec<String> {
    let mut lines = Vec::new();
    for notice in verdict.notices() {
        for line in notice_lines(notice, verdict.invocation()) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines
}

fn notice_lines(notice: &Notice, invocation: &Invocation) -> Vec<String> {
    let line = match notice {
        Notice::Tests(by_test) => {
            return findings::notices(by_test)
                .iter()
                .map(|it| one_line(it))
                .collect();
        }
        Notice::Finding(finding) => one_line(&finding.to_string()),
        Notice::OnlyAffectedTests { command, ran } => format!(
            "`{}` is slow, so only the {} that the change affects ran; `git agent verify` runs the rest",
            one_line(command),
            count(*ran as usize, "test")
        ),
        Notice::FirstPolicy { target, path } => {
            format!("{target} has no policy yet, so the first {path} needs no approval")
        }
        Notice::Untested => "no test ran on this change".into(),
        Notice::CheckExcused { command } => format!(
            "`{}` did not work before the change either, and no policy requires it",
            one_line(command)
        ),
        Notice::Obstacle { cause } => format!("it may have failed because {}", one_line(cause)),
        Notice::DeepReviewAdvised => {
            format!(
                "a deep review is advised: {}",
                deep_review_command(invocation)
            )
        }
        Notice::ReviewIgnored { reviewer, flaw } => {
            let review = match flaw {
                ReviewFlaw::BranchRewritten => "an approval",
                _ => "a review",
            };
            format!(
                "{review} by {reviewer} does not count: {}",
                review_flaw(flaw)
            )
        }
        Notice::ApprovedOnGitHub { reviewer } => format!("{reviewer} approved it on GitHub"),
        Notice::ApprovedWithKey { reviewer, task } => {
            format!("{reviewer} signed an approval of {task}")
        }
        Notice::ApprovedUnchecked { reviewer, task } => {
            format!("{reviewer} approved {task}; nobody's identity was checked")
        }
        Notice::Waived { reviewer, blocker } => {
            let code = record::word(blocker.code());
            format!("{reviewer} waived {code}: {}", blocker_message(blocker))
        }
        Notice::WaiverOutdated {
            reviewer,
            code,
            paths,
        } => format!(
            "{reviewer}'s waiver of {} does not cover {} as it is now",
            record::word(code),
            some_of(paths)
        ),
        Notice::WaiverOfOtherFindings { reviewer, code } => format!(
            "{reviewer}'s waiver of {} was for another finding",
            record::word(code)
        ),
        Notice::SquashedBase { target, commit } => format!(
            "{target} has the task below this one as other commits, which only `git agent merge` \
             allows for. Before any other merge, run on this branch: \
             git rebase --onto {} {commit:.12}",
            shell_word(target)
        ),
        Notice::NeedsBranch => format!(
            "records need a branch, so use a branch's name in those commands: git branch NAME {}",
            invocation.subject
        ),
        Notice::NeedsCommit => {
            "evidence and approvals are for commits, so commit on a branch first".into()
        }
    };
    vec![line]
}

/// Why a review does not count, to follow the words "it does not count:".
pub fn review_flaw(flaw: &ReviewFlaw) -> String {
    match flaw {
        ReviewFlaw::AlreadyLanded { target } => {
            format!("it has already brought this change into {target} once")
        }
        ReviewFlaw::NoReviewers { target } => {
            format!("--run accepts only signatures, and {target} lists no reviewers")
        }
        ReviewFlaw::NoValidSignature { target } => {
            format!("it has no valid signature from a key in the reviewers file on {target}")
        }
        ReviewFlaw::OwnChange { name } => format!(
            "{name} asked for, wrote or committed this change, so another reviewer must approve it"
        ),
        ReviewFlaw::NoWriteAccess => "they have no write access".into(),
        ReviewFlaw::BranchRewritten => {
            "the branch was rewritten, and what they saw is not known".into()
        }
    }
}
