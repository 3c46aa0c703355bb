//! People's word on GitHub, by review or by command, as statements that the gate can weigh.

use std::collections::BTreeMap;

use super::subject;
use crate::error::Result;
use crate::gate::{Attested, Facts};
use crate::git::Oid;
use crate::github::Job;
use crate::github::api::{Pull, Review, User};
use crate::github::comments::thread::{Opinion, Pinned, Seen, Thread};
use crate::record::{Decision, FORMAT, Statement, TaskId};
use crate::{audit, ledger};

/// The diff that GitHub shows for `commit`.
pub fn seen(job: &Job, pull: &Pull, commit: Oid) -> Result<Seen> {
    let repo = &job.workspace.repo;
    let from = repo.merge_base(subject::branch(repo, &pull.base.branch)?, commit)?;
    Ok(Seen {
        from: from.to_string(),
        to: commit.to_string(),
    })
}

/// Who opened the pull request, asked for one of its tasks or wrote any of its code.
pub fn authors(job: &Job, pull: &Pull, head: Oid) -> Result<Vec<String>> {
    let repo = &job.workspace.repo;
    let base = subject::branch(repo, &pull.base.branch)?;
    let code = audit::code_commits(repo, head, base)?;
    let is_code = |sha: &str| code.iter().any(|commit| commit.id.to_string() == sha);
    let accounts = job
        .api
        .commits(pull.number)?
        .into_iter()
        .filter(|commit| is_code(&commit.sha));
    let users = accounts
        .filter_map(|commit| commit.author)
        .chain(pull.user.clone());
    let mut authors: Vec<_> = users.map(|user| user.login).collect();
    for id in ledger::unmerged(repo, head, base)? {
        authors.extend(ledger::load(repo, head, &id).map(|(intent, _)| intent.requester));
    }
    authors.extend(audit::authors(repo, head, base)?);
    Ok(authors)
}

/// Adds what counts of the pull request's reviews and commands to `facts`. Returns the reviews to
/// remember, and a notice for each that does not count.
pub fn add(
    job: &Job,
    pull: &Pull,
    thread: &Thread,
    facts: &mut Facts,
) -> Result<(Vec<Pinned>, Vec<String>)> {
    let mut by_person = BTreeMap::<String, Vec<Opinion>>::new();
    for opinion in thread.receipts().filter_map(|receipt| receipt.opinion) {
        by_person
            .entry(opinion.reviewer.to_lowercase())
            .or_default()
            .push(opinion);
    }
    for login in by_person.keys().cloned().collect::<Vec<_>>() {
        if !job.api.can_write(&login)? {
            by_person.remove(&login);
        }
    }
    let (mut pins, mut notices, remembered) = (Vec::new(), Vec::new(), thread.memory().reviews);
    for (user, review) in deciding(job.api.reviews(pull.number)?) {
        let Some(at) = review.submitted_at else {
            continue;
        };
        if !job.api.can_write(&user.login)? {
            notices.push(format!(
                "a review by {} does not count: they have no write access",
                user.login
            ));
            continue;
        }
        let decision = if review.state == "APPROVED" {
            Decision::Approve
        } else {
            Decision::Reject
        };
        let mut seen = remembered
            .iter()
            .find(|pin| pin.id == review.id)
            .map(|pin| pin.seen.clone());
        // The rewrites are asked for after the reviews, so that none that moved this one is missed.
        if decision == Decision::Approve
            && seen.is_none()
            && job.api.last_rewrite(pull.number)? < Some(at)
        {
            let commit = review
                .commit_id
                .as_deref()
                .and_then(|sha| job.fetch_commit(sha));
            seen = commit
                .map(|commit| self::seen(job, pull, commit))
                .transpose()?;
        }
        pins.extend(seen.clone().map(|seen| Pinned {
            id: review.id,
            seen,
        }));
        let note = review
            .body
            .filter(|body| !body.trim().is_empty())
            .or(Some("changes are requested".into()));
        let opinion = Opinion {
            reviewer: user.login.clone(),
            decision,
            at,
            seen,
            waives: Vec::new(),
            note,
        };
        // Within one second, a rejection has the last word.
        let own = by_person.entry(user.login.to_lowercase()).or_default();
        own.insert(
            if decision == Decision::Approve {
                0
            } else {
                own.len()
            },
            opinion,
        );
    }

    let head = job
        .fetch_commit(&pull.head.sha)
        .filter(|_| !by_person.is_empty());
    let authors = head
        .map(|head| authors(job, pull, head))
        .transpose()?
        .unwrap_or_default();
    for mut opinions in by_person.into_values() {
        opinions.sort_by_key(|opinion| opinion.at);
        let rejection = opinions
            .iter()
            .rposition(|opinion| opinion.decision == Decision::Reject);
        let standing = rejection.map_or(0, |at| (at + 1).min(opinions.len() - 1));
        for opinion in opinions.split_off(standing) {
            let reviewer = opinion.reviewer.clone();
            match attest(job, pull, opinion, &authors)? {
                Some(attested) => facts.statements.push(attested),
                None => notices.push(format!(
                    "an approval by {reviewer} does not count: the branch was rewritten, and what they saw is not known"
                )),
            }
        }
    }
    Ok((pins, notices))
}

/// Each person's last review that approves, requests changes or was dismissed, unless it was that.
fn deciding(reviews: Vec<Review>) -> impl Iterator<Item = (User, Review)> {
    let mut last = BTreeMap::new();
    for review in reviews {
        let decides =
            ["APPROVED", "CHANGES_REQUESTED", "DISMISSED"].contains(&review.state.as_str());
        if let Some(user) = review.user.clone().filter(|user| decides && !user.is_bot()) {
            last.insert(user.login.clone(), (user, review));
        }
    }
    last.into_values()
        .filter(|(_, review)| review.state != "DISMISSED")
}

/// `None` for an approval whose content cannot be had.
fn attest(
    job: &Job,
    pull: &Pull,
    opinion: Opinion,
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
        on_github: true,
    }))
}
