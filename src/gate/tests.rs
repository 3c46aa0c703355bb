//! What each mode makes of the same facts.

use super::risk::FileRisk;
use super::*;
use crate::record::{Code, FileChange, FileState, Tier};

/// A branch that adds one L4 file, and has no records.
fn sensitive_change() -> Facts {
    let file = RatedFile {
        change: FileChange {
            path: "auth.py".into(),
            before: None,
            after: Some(FileState {
                mode: "100644".into(),
                blob: "a".into(),
            }),
        },
        risk: FileRisk {
            path: "auth.py".into(),
            tier: Tier::L4,
            reason: "auth".into(),
        },
        diverged: false,
        reviewers: Vec::new(),
    };
    Facts {
        has_branch: true,
        files: vec![file],
        ..Facts::default()
    }
}

fn codes(facts: &Facts, mode: Mode) -> Vec<Code> {
    let verdict = judge(facts, mode);
    verdict.blockers().iter().map(Blocker::code).collect()
}

fn pull_request(twin: Option<Twin>) -> Mode {
    Mode::PullRequest {
        ignored_reviews: &[],
        twin,
    }
}

#[test]
fn a_mode_blocks_only_for_what_it_asks_about() {
    use Code::{DeepReviewMissing, NoEvidence, ReviewRequired};
    let facts = sensitive_change();
    let all = [NoEvidence, DeepReviewMissing, ReviewRequired];
    assert_eq!(codes(&facts, Mode::Recorded), all);
    assert_eq!(codes(&facts, Mode::BeforeChecks), all[1..]);
    assert_eq!(codes(&facts, pull_request(None)), all[1..]);
    assert_eq!(codes(&facts, Mode::MergeResult), [ReviewRequired]);
}

#[test]
fn a_damaged_record_blocks_before_the_checks_have_run() {
    let facts = Facts {
        damaged: vec!["intent.yaml cannot be read".into()],
        ..Facts::default()
    };
    assert_eq!(codes(&facts, Mode::BeforeChecks), [Code::NoEvidence]);
    assert_eq!(codes(&facts, pull_request(None)), [Code::NoEvidence]);
}

#[test]
fn an_agents_turn_answers_for_its_own_checks_and_the_branchs_reviews() {
    let mut turn = sensitive_change();
    turn.fresh = Some(Default::default());
    let harmless = Facts::default();
    let mode = Mode::AgentTurn { branch: &harmless };
    assert_eq!(codes(&turn, mode), [Code::NoChecks]);
    let mode = Mode::AgentTurn { branch: &turn };
    assert_eq!(codes(&harmless, mode), [Code::ReviewRequired]);
}

#[test]
fn a_pull_request_is_blocked_while_its_twin_is() {
    let verdict = judge(&sensitive_change(), Mode::MergeResult);
    let twin = Twin {
        number: 7,
        verdict: &verdict,
    };
    let mode = pull_request(Some(twin));
    assert_eq!(codes(&Facts::default(), mode), [Code::ReviewRequired]);
}
