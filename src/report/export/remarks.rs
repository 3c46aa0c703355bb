//! A verdict's blockers and findings, each at a line of a file.

use crate::config;
use crate::gate::{Blocker, Notice, Verdict};
use crate::record;
use crate::report::blocker_message;
use crate::text::one_line;

/// One thing that a host shows beside the code.
pub struct Remark {
    /// Its kind: a blocker's code, or a finding's.
    pub rule: String,
    pub blocks: bool,
    pub message: String,
    pub path: String,
    /// The line, from 1.
    pub line: usize,
}

/// Lists the blockers, and then the findings.
pub fn of(verdict: &Verdict) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for blocker in verdict.blockers() {
        let mut places = places(blocker);
        // Hosts refuse a remark without a place. The policy is what asks for the checks.
        if places.is_empty() {
            places.push((config::PATH, 1));
        }
        for (path, line) in places {
            remarks.push(Remark {
                rule: record::word(blocker.code()),
                blocks: true,
                message: one_line(&blocker_message(blocker)),
                path: path.into(),
                line: line.max(1),
            });
        }
    }
    for notice in verdict.notices() {
        if let Notice::Finding(finding) = notice {
            remarks.push(Remark {
                rule: record::word(finding.kind),
                blocks: false,
                message: one_line(&finding.message),
                path: finding.path.clone(),
                line: finding.line.max(1),
            });
        }
    }
    remarks
}

/// The files that a blocker is about, each with a line. One about a whole file has the first line.
fn places(blocker: &Blocker) -> Vec<(&str, usize)> {
    match blocker {
        Blocker::TestWeakened(weakening) => vec![(&weakening.path, weakening.line)],
        Blocker::LacksProof(finding) => vec![(&finding.path, finding.line)],
        Blocker::ConflictMarkers { places } => {
            places.iter().filter_map(|it| split_place(it)).collect()
        }
        Blocker::Unreached { paths }
        | Blocker::DeepReviewMissing { paths }
        | Blocker::Diverged { paths, .. }
        | Blocker::ApprovalVoid { paths }
        | Blocker::Unapproved { paths, .. }
        | Blocker::NeedsNamedReviewer { paths, .. } => {
            paths.iter().map(|path| (path.as_str(), 1)).collect()
        }
        _ => Vec::new(),
    }
}

/// Reads `PATH:LINE`.
fn split_place(place: &str) -> Option<(&str, usize)> {
    let (path, line) = place.rsplit_once(':')?;
    Some((path, line.parse().ok()?))
}
