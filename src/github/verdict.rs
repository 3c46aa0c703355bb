//! Judges a pull request or a merge group, and posts the result. Success is the very last thing
//! written, so whatever goes wrong leaves the status pending or failed.

use serde::Serialize;

use super::api::{Pull, State};
use super::handoff::Checked;
use super::thread::{Memory, Thread};
use super::{Job, comment, opinions, subject};
use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::{self, Facts, Verdict};
use crate::record::Code;

/// Starts the fix for a blocker of another pull request.
pub const TWIN: &str = "settle that in";

/// What the event says of the checks.
pub enum Checks {
    Unknown,
    /// Results that may be of an older commit. They count only where none are remembered.
    Earlier(Checked),
    /// Their job has ended for this commit, with results or without.
    Ran {
        head: String,
        checked: Option<Checked>,
    },
}

#[derive(Serialize)]
pub struct Posted {
    pub number: Option<u64>,
    pub commit: String,
    pub state: State,
    pub description: String,
    pub gate: Option<Verdict>,
}

/// The verdict of `gate --run`, as far as it is known.
pub struct Judged {
    pub subject: Subject,
    pub facts: Facts,
    pub verdict: Verdict,
    /// The state and the reason while the checks' results are missing.
    pub awaiting: Option<(State, &'static str)>,
    checked: Option<Checked>,
}

impl Judged {
    fn new(subject: Subject, mut facts: Facts, checks: &Checks, remembered: Option<Checked>) -> Self {
        facts.trusts_claims = false;
        let needed = facts.needed(facts.own(subject.task.as_ref()));
        let remembered = remembered.filter(|checked| checked.results(&facts.tree, &needed).is_some());
        let waiting = (State::Pending, "Waiting for the checks");
        let (candidate, missing) = match checks {
            Checks::Ran { head, checked } if *head == subject.tip.to_string() => (
                checked.clone(),
                (State::Error, "The checks gave no usable result: read their log, and run them again"),
            ),
            Checks::Earlier(checked) => (remembered.or(Some(checked.clone())), waiting),
            _ => (remembered, waiting),
        };
        if facts.has_checks_to_run() {
            facts.fresh = candidate.and_then(|checked| checked.results(&facts.tree, &needed));
        }
        let (checked, awaiting) = (Checked::of(&facts), facts.has_checks_to_run() && facts.fresh.is_none());
        if awaiting {
            // Recorded evidence must not stand in for them.
            facts.fresh = Some(Default::default());
        }
        let mut verdict = gate::judge(&facts);
        verdict.blockers.retain(|blocker| !awaiting || blocker.code != Code::NoChecks);
        Self { subject, facts, verdict, awaiting: awaiting.then_some(missing), checked }
    }

    fn posted(self, number: Option<u64>) -> Posted {
        let tier = self.verdict.tier;
        let (state, description) = match (self.awaiting, self.verdict.blockers.first()) {
            (Some((state, why)), _) => (state, why.into()),
            (None, Some(blocker)) => (State::Failure, format!("Blocked at {tier}: {}", blocker.message)),
            (None, None) => (State::Success, format!("Allowed at {tier}")),
        };
        let gate = self.awaiting.is_none().then_some(self.verdict);
        Posted { number, commit: self.subject.tip.to_string(), state, description, gate }
    }
}

/// Sets the status to pending, and then to what `judge` gives, unless that is `None`.
fn post(job: &Job, sha: &str, judge: impl FnOnce() -> Result<Option<Posted>>) -> Result<Option<Posted>> {
    let set = |state, description: &str| job.api.set_status(sha, state, description, job.run_url.as_deref());
    set(State::Pending, "Judging")?;
    let posted = judge().inspect_err(|error| drop(set(State::Error, &format!("Cannot judge: {error}"))))?;
    posted.map(|posted| set(posted.state, &posted.description).map(|()| posted)).transpose()
}

/// `None` if the pull request is closed, or was pushed to meanwhile.
pub fn refresh(job: &Job, number: u64, checks: &Checks) -> Result<Option<Posted>> {
    job.in_turn(number, || refresh_in_turn(job, number, checks))
}

fn refresh_in_turn(job: &Job, number: u64, checks: &Checks) -> Result<Option<Posted>> {
    let pull = job.api.pull(number)?;
    if pull.state != "open" {
        return Ok(None);
    }
    post(job, &pull.head.sha, || {
        let mut thread = Thread::load(job, number)?;
        let (judged, memory) = judge_pull(job, &pull, &thread, checks).inspect_err(|error| {
            let _ = thread.show(&thread.memory(), |_| comment::failure(&pull, error));
        })?;
        thread.show(&memory, |reserved| comment::verdict(&pull, &judged, reserved))?;
        let now = job.api.pull(number)?;
        if (&now.head.sha, &now.base.branch) != (&pull.head.sha, &pull.base.branch) {
            job.workspace
                .events()
                .notice("the pull request has changed meanwhile, so the status stays pending");
            return Ok(None);
        }
        Ok(Some(judged.posted(Some(number))))
    })
}

fn judge_pull(job: &Job, pull: &Pull, thread: &Thread, checks: &Checks) -> Result<(Judged, Memory)> {
    let repo = &job.workspace.repo;
    job.fetch_pull(pull)?;
    let subject = subject::of_pull(repo, pull)?;
    let mut facts = audit::branch_facts(repo, &subject)?;
    let (reviews, notices) = opinions::add(job, pull, thread, &mut facts)?;
    let open = job.api.open_pulls()?;
    let twins = open.iter().filter(|other| other.number != pull.number && other.head.sha == pull.head.sha);
    let (same, elsewhere): (Vec<_>, Vec<_>) = twins.partition(|twin| twin.base.branch == pull.base.branch);
    // What is judged includes the pull requests that this one is stacked on, and a status is shared
    // by all that have its commit. So their reviews count here too.
    let below = |above: &&Pull| {
        let is_stacked = above.base.branch != subject.target.name;
        open.iter()
            .find(|other| is_stacked && other.head.branch == above.base.branch && !other.is_from_fork())
    };
    for other in std::iter::successors(below(&pull), below).take(open.len()).chain(same) {
        opinions::add(job, other, &Thread::load(job, other.number)?, &mut facts)?;
    }
    let mut judged = Judged::new(subject, facts, checks, thread.memory().checked);
    judged.verdict.notices.extend(notices);
    for twin in elsewhere {
        if judged.verdict.allowed() {
            let subject = subject::of_pull(repo, twin)?;
            let mut facts = audit::branch_facts(repo, &subject)?;
            opinions::add(job, twin, &Thread::load(job, twin.number)?, &mut facts)?;
            let theirs = Judged::new(subject, facts, checks, judged.checked.clone());
            judged.awaiting = judged.awaiting.or(theirs.awaiting);
            judged.verdict.blockers.extend(theirs.verdict.blockers.into_iter().map(|mut blocker| {
                blocker.message = format!(
                    "pull request {} has this commit too, and there {}",
                    twin.number, blocker.message
                );
                blocker.fix = format!("{TWIN} #{}, or close it and comment `/agent status`", twin.number);
                blocker
            }));
        }
    }
    let memory = Memory { checked: judged.checked.clone(), reviews };
    Ok((judged, memory))
}

/// Each pull request in the group brings its own approvals.
pub fn judge_group(job: &Job, branch: &str, sha: &str, checks: &Checks) -> Result<Posted> {
    let repo = &job.workspace.repo;
    let posted = post(job, sha, || {
        job.fetch_branches()?;
        job.fetch_commit(sha);
        let subject = subject::of_group(repo, branch, sha)?;
        let mut facts = audit::branch_facts(repo, &subject)?;
        let ahead = repo
            .origin_branches()?
            .into_iter()
            .filter(|(name, tip)| subject::queue_entry(name).is_some() && repo.reaches(subject.tip, *tip));
        let names = ahead.map(|(name, _)| name).chain([branch.into()]);
        let numbers: std::collections::BTreeSet<_> =
            names.filter_map(|name| Some(subject::queue_entry(&name)?.1)).collect();
        for number in numbers {
            let pull = job.api.pull(number)?;
            job.fetch_pull(&pull)?;
            opinions::add(job, &pull, &Thread::load(job, number)?, &mut facts)?;
        }
        Ok(Some(Judged::new(subject, facts, checks, None).posted(None)))
    })?;
    posted.ok_or_else(|| crate::error::Error::failure("the merge group got no verdict"))
}
