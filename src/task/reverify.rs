//! The `verify` command: a run that writes no code, and only records fresh evidence for a branch.

use super::download::{Purpose, model_to_load};
use super::journal::Journal;
use super::noted_requests::add_to_intent;
use super::reopen::{ReopenedTask, add_checks, mention_uncommitted, reopen};
use super::run::TaskRun;
use crate::agent::Agent;
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::land::describe_branch;
use crate::ledger::{NotedRequest, Options};
use crate::record::{Criterion, Evidence, ReviewResult, State, TaskId, Tier};
use crate::report::Summary;
use crate::workspace::Workspace;
use crate::writer;

/// Runs the checks on a branch as it stands, and commits fresh evidence.
pub fn verify(workspace: &Workspace, subject: Subject, given: Options) -> Result<Summary> {
    verify_taking(workspace, subject, None, given, |_| Ok(Vec::new()))
}

/// Verifies a branch, and takes the requests that `choose` gives into its intent. `choose` is asked
/// only once there is a change to verify. `new_id` names the record of a branch that has none yet.
pub fn verify_taking(
    workspace: &Workspace,
    mut subject: Subject,
    new_id: Option<TaskId>,
    given: Options,
    choose: impl FnOnce(&Subject) -> Result<Vec<NotedRequest>>,
) -> Result<Summary> {
    let repo = &workspace.repo;
    require_change(workspace, &subject)?;
    let is_new = subject.task.is_none();
    let ReopenedTask {
        mut intent,
        evidence: earlier,
        mut options,
    } = reopen_or_describe(workspace, &subject, new_id)?;
    let lock = workspace.lock(&intent.id)?;
    subject.task = Some(intent.id.clone());

    let requests = choose(&subject)?;
    // What the user really asked for replaces the request that was made up from the commits.
    if is_new && !requests.is_empty() {
        intent.turns.clear();
    }
    add_to_intent(&mut intent, &requests, &repo.identity()?);
    let has_new_target = subject.retarget(repo, &mut intent)?;
    let has_new_checks = add_checks(&mut intent, &mut options, given.checks)?;
    // A branch that was written by hand has said what it is for in its commits alone.
    let lacks_criteria = intent.success_criteria.is_empty();
    if lacks_criteria {
        let criterion = Criterion::stated(intent.understanding.clone());
        intent.success_criteria.push(criterion);
    }
    let claims = writer::typed_claims(&given.proofs, &intent)?;
    let is_amended = has_new_target || has_new_checks || lacks_criteria || !requests.is_empty();

    // A model is a long wait, so it is loaded only when asked for, or when only it can lift a block.
    let names_model = given.model.is_some();
    let wants_review = names_model || earlier.as_ref().is_some_and(awaits_review);
    let facts = audit::branch_facts(repo, &subject)?;
    let needs_deep_review = !facts.without_deep_review(Tier::L4).is_empty();
    options.model = given.model.or(options.model);
    let wanted = workspace.model_for(&mut options)?;
    let model = if wants_review || needs_deep_review {
        model_to_load(workspace, wanted, &options, Purpose::Reading)
    } else {
        None
    };
    let agent = match Agent::open(
        workspace,
        model.as_ref(),
        &subject.target,
        subject.target.tip,
    ) {
        Ok(agent) => agent,
        // A model that the user named must load. When any other fails to, the checks are still
        // worth running.
        Err(error) if names_model => return Err(error),
        Err(error) => {
            let notice = format!("going on without a model's review: {error}");
            workspace.events().notice(notice);
            None
        }
    };

    let journal = Journal::open(workspace, &lock, subject, intent)?;
    let workdir = journal.open_workdir()?;
    let mut run = TaskRun::open(journal, options, agent, workdir)?;
    run.claims.extend(claims);
    if is_new {
        let intent = &mut run.journal.intent;
        intent.enter(State::Admitted, "verify made a record of the branch");
    }
    if is_new || is_amended {
        run.journal.commit_intent(&run.workdir, &run.options)?;
        // The requests are forgotten only once git has them, so that a failed commit loses none.
        for request in &requests {
            request.forget(repo);
        }
    }
    run.journal
        .intent
        .enter(State::Running, "verify runs the checks");
    // The model was loaded for nothing but a review. The stored options stay as they were.
    run.options.no_review = false;
    run.verify(wants_review)
}

/// Fails for a branch that has no committed change against its target.
fn require_change(workspace: &Workspace, subject: &Subject) -> Result<()> {
    let has_uncommitted = mention_uncommitted(workspace, subject)?;
    let fork = subject.fork(&workspace.repo)?;
    if !audit::code_changes(&workspace.repo, fork, subject.tip)?.is_empty() {
        return Ok(());
    }
    let target = &subject.target.name;
    let problem = format!(
        "{} has no committed change against {target}",
        subject.word()
    );
    let hint = if has_uncommitted {
        "commit your work, then verify again"
    } else {
        "commit a change, or name another branch or --base"
    };
    Err(Error::input(problem).hint(hint))
}

/// The branch's task. A branch that has none gets one whose code a person has written.
fn reopen_or_describe(
    workspace: &Workspace,
    subject: &Subject,
    new_id: Option<TaskId>,
) -> Result<ReopenedTask> {
    if let Some(id) = &subject.task {
        return reopen(workspace, subject, id);
    }
    Ok(ReopenedTask {
        intent: describe_branch(workspace, subject, new_id)?,
        evidence: None,
        options: Options {
            manual: true,
            ..Options::default()
        },
    })
}

/// Whether the evidence holds the task back in a way that a new review could lift.
fn awaits_review(evidence: &Evidence) -> bool {
    let review = evidence.review.as_ref();
    evidence.unfinished.is_some()
        || review.is_some_and(|review| review.review_result == ReviewResult::OffIntent)
}
