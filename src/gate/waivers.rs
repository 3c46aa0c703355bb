//! Whether a reviewer's waiver covers a blocker.

use super::chain::Chains;
use super::{Attested, Blocker, Facts, RatedFile};
use crate::record::{Code, Tier, WaivedFinding};
use crate::text::shorten;

/// Evidence keeps this much of a name, and a run on the spot must give the same finding.
const LONGEST_NAME: usize = 200;

/// How a waiver of a blocker's kind bears on that blocker.
pub(super) enum Waiver<'a> {
    Holds,
    /// These files, which the blocker is about, have changed since.
    Outdated(Vec<&'a RatedFile>),
    /// The reviewer accepted other findings of that kind.
    OfOtherFindings,
}

/// The reviewer who has last waived this kind of blocker, if any has, and what comes of that.
pub(super) fn waiver<'a>(
    facts: &'a Facts,
    approvals: &[&'a Attested],
    blocker: &Blocker,
) -> Option<(&'a str, Waiver<'a>)> {
    let code = blocker.code();
    // Anyone who writes a statement by hand can list any code in it.
    if !Code::WAIVABLE.contains(&code) {
        return None;
    }
    let mut waiving = approvals.to_vec();
    waiving.retain(|approval| approval.statement.waives.contains(&code));
    let last_reviewer = waiving.last()?.reviewer();

    // A waiver that was given before any check had run names no finding, and stands for its files.
    let is_named = findings_of(blocker).iter().all(|finding| {
        let mut statements = waiving.iter().map(|approval| &approval.statement);
        statements.any(|statement| statement.findings.contains(finding))
    });
    waiving.retain(|approval| is_named || !names_findings(approval, code));
    let Some(last) = waiving.last() else {
        return Some((last_reviewer, Waiver::OfOtherFindings));
    };

    let mut steps = Vec::new();
    for approval in &waiving {
        steps.extend(&approval.statement.files);
        // Only a named finding can be seen to have come through a merge as it was.
        if names_findings(approval, code) {
            steps.extend(&approval.merged_files);
        }
    }
    let waived: Chains = steps.into_iter().collect();
    let mut uncovered = match code {
        Code::DeepReviewMissing => facts.without_deep_review(Tier::L4),
        Code::NoChecks => facts.files_from(Tier::L2).collect(),
        // A later edit of the docs keeps the waiver, unless docs are all that there is.
        _ => facts.files_from(Tier::L1.min(facts.tier())).collect(),
    };
    uncovered.retain(|file| !waived.covers(&file.change));
    if uncovered.is_empty() {
        Some((last.reviewer(), Waiver::Holds))
    } else {
        Some((last.reviewer(), Waiver::Outdated(uncovered)))
    }
}

fn names_findings(approval: &Attested, code: Code) -> bool {
    let mut findings = approval.statement.findings.iter();
    findings.any(|finding| finding.code == code)
}

/// What a blocker is about. Lines and wording are left out, since a merge moves the one and a new
/// release may change the other.
pub fn findings_of(blocker: &Blocker) -> Vec<WaivedFinding> {
    let bare = WaivedFinding {
        code: blocker.code(),
        command: None,
        path: None,
        test: None,
    };
    let of_path = |path: &str| WaivedFinding {
        path: Some(shorten(path, LONGEST_NAME)),
        ..bare.clone()
    };
    let of_command = |command: &str| WaivedFinding {
        command: Some(command.into()),
        ..bare.clone()
    };
    match blocker {
        Blocker::CheckFailed(check) => {
            let mut findings = vec![of_command(&check.command)];
            let by_test = &check.by_test;
            for test in by_test.new_failures.iter().chain(&by_test.old_failures) {
                findings.push(WaivedFinding {
                    test: Some(shorten(test, LONGEST_NAME)),
                    ..of_command(&check.command)
                });
            }
            findings
        }
        Blocker::CheckUnavailable { command } => vec![of_command(command)],
        Blocker::TestWeakened(weakening) => vec![WaivedFinding {
            test: Some(shorten(&weakening.test, LONGEST_NAME)),
            ..of_path(&weakening.path)
        }],
        Blocker::ConflictMarkers { places } => places
            .iter()
            .filter_map(|place| place.rsplit_once(':'))
            .map(|(path, _line)| of_path(path))
            .collect(),
        Blocker::Unreached { paths } | Blocker::DeepReviewMissing { paths } => {
            paths.iter().map(|path| of_path(path)).collect()
        }
        Blocker::LacksProof(finding) => vec![of_path(&finding.path)],
        _ => vec![bare.clone()],
    }
}
