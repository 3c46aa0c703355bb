//! People's word on GitHub, by review or by command, as statements that the gate can weigh.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::subject;
use crate::error::Result;
use crate::gate::{Attested, Facts, Notice, ReviewFlaw};
use crate::git::Oid;
use crate::github::ActionsJob;
use crate::github::api::{Pull, PullReview, User};
use crate::github::comments::thread::{PinnedReview, ReviewedRange, ReviewerOpinion, Thread};
use crate::record::{Decision, FORMAT, Statement, TaskId};
use crate::{audit, ledger};

/// Each person's opinions, under their login in lower case.
type OpinionsByPerson = BTreeMap<String, Vec<ReviewerOpinion>>;

/// What is left to do after a pull request's reviews have been added to the facts.
#[derive(Default)]
pub struct ReviewRemarks {
    /// The reviews to remember for the next verdict.
    pub pinned: Vec<PinnedReview>,
    /// A notice for each review or approval that does not count.
    pub notices: Vec<Notice>,
}

/// Finds the diff that GitHub shows for `commit`.
pub fn reviewed_range(job: &ActionsJob, pull: &Pull, commit: Oid) -> Result<ReviewedRange> {
    let repo = &job.workspace.repo;
    let base = subject::branch(repo, &pull.base.branch)?;
    Ok(ReviewedRange {
        from: repo.merge_base(base, commit)?.to_string(),
        to: commit.to_string(),
    })
}

/// Lists who opened the pull request, asked for one of its tasks or wrote any of its code.
pub fn authors(job: &ActionsJob, pull: &Pull, head: Oid) -> Result<Vec<String>> {
    let repo = &job.workspace.repo;
    let base = subject::branch(repo, &pull.base.branch)?;
    // A reviewer who has only committed an approval is no author.
    let code_commits = audit::code_commits(repo, head, base)?;
    let mut authors = Vec::new();
    for commit in job.api.commits(pull.number)? {
        let changes_code = code_commits
            .iter()
            .any(|known| known.id.to_string() == commit.sha);
        if changes_code && let Some(account) = commit.author {
            authors.push(account.login);
        }
    }
    if let Some(opener) = &pull.user {
        authors.push(opener.login.clone());
    }
    for id in ledger::unmerged(repo, head, base)? {
        if let Ok((intent, _)) = ledger::load(repo, head, &id) {
            authors.push(intent.requester);
        }
    }
    authors.extend(audit::authors(repo, head, base)?);
    Ok(authors)
}

/// Adds what counts of the pull request's reviews and commands to `facts`.
pub fn add(
    job: &ActionsJob,
    pull: &Pull,
    thread: &Thread,
    facts: &mut Facts,
) -> Result<ReviewRemarks> {
    let mut by_person = opinions_by_command(job, thread)?;
    let mut remarks = add_reviews(job, pull, thread, &mut by_person)?;
    let authors = match job.fetch_commit(&pull.head.sha) {
        Some(head) if !by_person.is_empty() => authors(job, pull, head)?,
        _ => Vec::new(),
    };
    for opinion in by_person.into_values().flat_map(still_standing) {
        let reviewer = opinion.reviewer.clone();
        match attest(job, pull, opinion, &authors)? {
            Some(attested) => facts.statements.push(attested),
            None => remarks.notices.push(Notice::ReviewIgnored {
                reviewer,
                flaw: ReviewFlaw::BranchRewritten,
            }),
        }
    }
    Ok(remarks)
}

/// Collects what was said with `/agent approve` and `/agent reject`.
fn opinions_by_command(job: &ActionsJob, thread: &Thread) -> Result<OpinionsByPerson> {
    let mut all = OpinionsByPerson::new();
    for opinion in thread.receipts().filter_map(|receipt| receipt.opinion) {
        let login = opinion.reviewer.to_lowercase();
        all.entry(login).or_default().push(opinion);
    }
    // Someone may have lost their write access since they gave the command.
    let mut counting = OpinionsByPerson::new();
    for (login, opinions) in all {
        if job.api.can_write(&login)? {
            counting.insert(login, opinions);
        }
    }
    Ok(counting)
}

/// Adds what was said in ordinary reviews to `by_person`.
fn add_reviews(
    job: &ActionsJob,
    pull: &Pull,
    thread: &Thread,
    by_person: &mut OpinionsByPerson,
) -> Result<ReviewRemarks> {
    let mut remarks = ReviewRemarks::default();
    let remembered = thread.memory().reviews;
    for (user, review) in deciding(job.api.reviews(pull.number)?) {
        let Some(at) = review.submitted_at else {
            continue;
        };
        let login = user.login;
        if !job.api.can_write(&login)? {
            remarks.notices.push(Notice::ReviewIgnored {
                reviewer: login,
                flaw: ReviewFlaw::NoWriteAccess,
            });
            continue;
        }
        let approves = review.state == "APPROVED";
        let seen = match remembered.iter().find(|pin| pin.id == review.id) {
            Some(pin) => Some(pin.seen.clone()),
            None if approves => range_of_new_review(job, pull, &review, at)?,
            None => None,
        };
        if let Some(seen) = seen.clone() {
            remarks.pinned.push(PinnedReview {
                id: review.id,
                seen,
            });
        }
        let note = match review.body {
            Some(body) if !body.trim().is_empty() => body,
            _ => "changes are requested".into(),
        };
        let opinions = by_person.entry(login.to_lowercase()).or_default();
        let opinion = ReviewerOpinion {
            reviewer: login,
            decision: if approves {
                Decision::Approve
            } else {
                Decision::Reject
            },
            at,
            seen,
            waives: Vec::new(),
            note: Some(note),
        };
        // The sort by time is stable, so within one second a rejection has the last word.
        if approves {
            opinions.insert(0, opinion);
        } else {
            opinions.push(opinion);
        }
    }
    Ok(remarks)
}

/// Finds the diff that a review was about, unless the branch has been rewritten since.
fn range_of_new_review(
    job: &ActionsJob,
    pull: &Pull,
    review: &PullReview,
    submitted_at: Timestamp,
) -> Result<Option<ReviewedRange>> {
    // The rewrites are asked for after the reviews, so that none that moved this one is missed.
    let last_rewrite = job.api.last_rewrite(pull.number)?;
    if last_rewrite.is_some_and(|rewritten_at| rewritten_at >= submitted_at) {
        return Ok(None);
    }
    let sha = review.commit_id.as_deref();
    match sha.and_then(|sha| job.fetch_commit(sha)) {
        Some(commit) => reviewed_range(job, pull, commit).map(Some),
        None => Ok(None),
    }
}

/// Keeps what still holds of one person's opinions: their last rejection, or else the approvals
/// that came after it.
fn still_standing(mut opinions: Vec<ReviewerOpinion>) -> Vec<ReviewerOpinion> {
    opinions.sort_by_key(|opinion| opinion.at);
    let last_rejection = opinions
        .iter()
        .rposition(|opinion| opinion.decision == Decision::Reject);
    match last_rejection {
        Some(index) if index + 1 == opinions.len() => opinions.split_off(index),
        Some(index) => opinions.split_off(index + 1),
        None => opinions,
    }
}

/// Finds each person's last review that approves or requests changes, unless it was dismissed.
fn deciding(reviews: Vec<PullReview>) -> impl Iterator<Item = (User, PullReview)> {
    let mut last = BTreeMap::new();
    for review in reviews {
        // A review that only comments leaves the person's earlier one in force.
        let decides = matches!(
            review.state.as_str(),
            "APPROVED" | "CHANGES_REQUESTED" | "DISMISSED"
        );
        if decides
            && let Some(user) = review.user.clone()
            && !user.is_bot()
        {
            last.insert(user.login.clone(), (user, review));
        }
    }
    last.into_values()
        .filter(|(_, review)| review.state != "DISMISSED")
}

/// Turns an opinion into a statement for the gate. Returns `None` for an approval whose content
/// cannot be had.
fn attest(
    job: &ActionsJob,
    pull: &Pull,
    opinion: ReviewerOpinion,
    authors: &[String],
) -> Result<Option<Attested>> {
    let repo = &job.workspace.repo;
    let commits = opinion
        .seen
        .and_then(|seen| job.fetch_commit(&seen.to).zip(job.fetch_commit(&seen.from)));
    let (tree, files) = match commits {
        Some((to, from)) => (
            repo.fingerprint(to)?,
            repo.changes(from, to)?.iter().map(Into::into).collect(),
        ),
        None if opinion.decision == Decision::Approve => return Ok(None),
        // A rejection holds whatever the content is.
        None => (String::new(), Vec::new()),
    };
    let statement = Statement {
        format: FORMAT,
        task: TaskId::numbered("pull", pull.number),
        decision: opinion.decision,
        reviewer: opinion.reviewer.clone(),
        created_at: opinion.at,
        note: opinion.note,
        waives: opinion.waives,
        findings: Vec::new(),
        tier: None,
        lifts: Vec::new(),
        authors: Vec::new(),
        tree,
        base: None,
        files,
    };
    Ok(Some(Attested {
        statement,
        id: String::new(),
        signer: vec![opinion.reviewer],
        authors: authors.into(),
        has_landed: false,
        merged_files: Vec::new(),
        on_github: true,
    }))
}
