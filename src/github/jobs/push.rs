//! When a branch moves, judges again the pull requests whose verdict that could alter.

use super::event::Push;
use super::handoff;
use crate::audit::{self, Subject, Target};
use crate::error::Result;
use crate::gate::{self, Mode};
use crate::git::{Oid, Repo};
use crate::github::Job;
use crate::github::api::{Pull, State};
use crate::github::policy::judged::{Checks, Posted};
use crate::github::policy::{landed, subject, verdict};

pub fn judge_pulls(job: &Job, push: &Push, default_branch: &str) -> Result<Vec<Posted>> {
    let Some(branch) = push.name.strip_prefix("refs/heads/") else {
        return Ok(Vec::new());
    };
    job.fetch_branches()?;
    let (repo, before) = (&job.workspace.repo, job.fetch_commit(&push.before));
    let policy = |tip| repo.entry(tip, crate::config::PATH).ok().flatten();
    // That policy says which branch each pull request is judged against.
    let alters_all =
        branch == default_branch && before.map(policy) != repo.remote_tip(branch).map(policy);
    let mut pulls = job.api.open_pulls()?;
    // One that cannot even be compared is judged, which says why.
    pulls.retain(|pull| alters_all || is_altered(job, pull, branch, before).unwrap_or(true));
    let pending = |pull: &Pull| {
        job.api.set_status(
            &pull.head.sha,
            State::Pending,
            "Judging",
            job.run_url.as_deref(),
        )
    };

    // Whatever fails, the others get their turn.
    let marked: Vec<_> = pulls.iter().map(pending).collect();
    let judged: Vec<_> = pulls
        .iter()
        .map(|pull| verdict::refresh(job, pull.number, &Checks::Unknown))
        .collect();
    if let Some((before, after)) = before.zip(job.fetch_commit(&push.after)) {
        landed::note_approvals(job, branch, before, after)?;
    }
    marked.into_iter().collect::<Result<()>>()?;
    judged.into_iter().filter_map(Result::transpose).collect()
}

/// It takes no call of the API, whose limit a busy repository would soon reach.
fn is_altered(job: &Job, pull: &Pull, branch: &str, before: Option<Oid>) -> Result<bool> {
    let repo = &job.workspace.repo;
    if subject::target(repo, &pull.base.branch)?.name != branch {
        return Ok(false);
    }
    let Some(before) = before else {
        return Ok(true);
    };
    if repo.commit_with_id(&pull.head.sha).is_none() {
        job.fetch_pull(pull)?;
    }
    let now = subject::of_pull(repo, pull)?;
    let then = Subject {
        target: Target::at(repo, branch, before)?,
        ..now.clone()
    };
    Ok(grounds(repo, &now)? != grounds(repo, &then)?)
}

/// All that the target gives to a verdict.
fn grounds(repo: &Repo, subject: &Subject) -> Result<impl PartialEq + use<>> {
    let facts = audit::branch_facts(repo, subject)?;
    let files: Vec<_> = facts
        .files
        .iter()
        .map(|it| (it.change.clone(), it.risk.tier, it.diverged))
        .collect();
    let needed = facts.needed(facts.own(subject.task.as_ref()));
    let verdict = gate::judge(&facts, Mode::Recorded);
    Ok((
        handoff::basis(repo, subject)?,
        files,
        needed,
        verdict.blockers().to_vec(),
        verdict.notices().to_vec(),
    ))
}
