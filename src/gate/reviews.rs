//! Which approvals and rejections count, and what they cover.

use super::chain::Chains;
use super::{Attested, Facts, RatedFile, is_same_person};
use crate::record::{Decision, Evidence};

/// What a review needs in order to be believed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    /// Where the target lists no reviewers, an unsigned approval is taken at its word.
    Claims,
    /// An approval needs a signature, or GitHub's word.
    ProofOnly,
}

/// Why a review does not count.
#[derive(Clone, Debug, PartialEq)]
pub enum ReviewFlaw {
    /// The approval has brought its change into the target once, and that was taken back.
    AlreadyLanded { target: String },
    /// Only signatures are believed, and the target lists no keys to check one against.
    NoReviewers { target: String },
    /// It is not signed by a key that the target lists.
    NoValidSignature { target: String },
    /// The approver, known by this name, had a hand in the change.
    OwnChange { name: String },
    /// The reviewer on GitHub cannot write to the repository.
    NoWriteAccess,
    /// The branch was rewritten after an approval on GitHub, so what it covered is not known.
    BranchRewritten,
}

/// The reviews of a change that count.
pub struct Reviews<'a> {
    facts: &'a Facts,
    trust: Trust,
    pub approvals: Vec<&'a Attested>,
    /// The rejections that their reviewer has not lifted.
    pub rejections: Vec<&'a Attested>,
}

impl<'a> Reviews<'a> {
    /// The reviews that count on this machine, where an unsigned one may.
    pub fn of(facts: &'a Facts) -> Self {
        Self::trusting(facts, Trust::Claims)
    }

    pub(super) fn trusting(facts: &'a Facts, trust: Trust) -> Self {
        let mut reviews = Self {
            facts,
            trust,
            approvals: Vec::new(),
            rejections: Vec::new(),
        };
        for attested in &facts.statements {
            if reviews.flaw(attested).is_some() {
                continue;
            }
            match attested.statement.decision {
                Decision::Approve => reviews.approvals.push(attested),
                Decision::Reject => reviews.rejections.push(attested),
            }
        }
        let approvals = &reviews.approvals;
        reviews
            .rejections
            .retain(|rejection| !approvals.iter().any(|approval| lifts(approval, rejection)));
        reviews
    }

    /// Why a statement about this change does not count, if it does not.
    pub fn flaw(&self, attested: &Attested) -> Option<ReviewFlaw> {
        let target = self.facts.target.clone();
        // A rejection can only hold a change back, so it needs less proof than an approval.
        let approves = attested.statement.decision == Decision::Approve;
        // The contents would match again when a reverted change is brought back, but that needs a
        // new approval.
        if attested.has_landed {
            return Some(ReviewFlaw::AlreadyLanded { target });
        }
        if !self.facts.has_reviewers && !attested.on_github {
            let needs_proof = approves && self.trust == Trust::ProofOnly;
            return needs_proof.then_some(ReviewFlaw::NoReviewers { target });
        }
        if attested.signer.is_empty() {
            return Some(ReviewFlaw::NoValidSignature { target });
        }
        if !approves || self.facts.rules.allow_self {
            return None;
        }
        let name = attested.signer.iter().find(|name| {
            let mut authors = attested.authors.iter();
            authors.any(|author| is_same_person(name, author))
        })?;
        Some(ReviewFlaw::OwnChange { name: name.clone() })
    }

    /// Every step of every file that an approval has seen.
    pub fn chains(&self) -> Chains<'a> {
        chains_of(&self.approvals)
    }

    /// Whether one of the reviewers whom the policy names for a file has approved each of its steps.
    pub(super) fn has_named_reviewer(&self, file: &RatedFile) -> bool {
        let mut theirs = self.approvals.clone();
        theirs.retain(|approval| file.reviewers.iter().any(|name| approval.is_by(name)));
        chains_of(&theirs).covers(&file.change)
    }

    /// Whether a person approved the very code that `evidence` is about.
    pub(super) fn accept(&self, evidence: &Evidence) -> bool {
        if self.approvals.is_empty() {
            return false;
        }
        let mut approved_trees = self.approvals.iter().map(|it| &it.statement.tree);
        if approved_trees.any(|tree| *tree == evidence.tree) {
            return true;
        }
        let approved = self.chains();
        self.facts
            .files
            .iter()
            .filter(|file| evidence.changed_files.contains(&file.change.path))
            .all(|file| approved.covers(&file.change))
    }
}

/// Whether an approval lifts a rejection. It must name it, and be by the same reviewer.
fn lifts(approval: &Attested, rejection: &Attested) -> bool {
    approval.reviewer() == rejection.reviewer() && approval.statement.lifts.contains(&rejection.id)
}

fn chains_of<'a>(approvals: &[&'a Attested]) -> Chains<'a> {
    approvals
        .iter()
        .flat_map(|approval| &approval.statement.files)
        .collect()
}
