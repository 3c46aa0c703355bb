//! Merges a branch that the gate allows.

use super::judge::{Scope, run_checks};
use crate::audit::{self, Subject};
use crate::error::{Error, Result};
use crate::gate::{self, Facts, Mode, Verdict};
use crate::git::Oid;
use crate::lock::Lock;
use crate::record::Code;
use crate::report::{Merge, MergeResult, commit};
use crate::workdir::Workdir;
use crate::workspace::Workspace;
use crate::{input, text};

/// What a person asks of one merge. The policy decides whatever is left open.
#[derive(Default)]
pub struct MergeOptions {
    pub squash: Option<bool>,
    pub delete_branch: Option<bool>,
    /// The message of the squash or the merge commit, in place of one that is made up.
    pub message: Option<String>,
}

/// What becomes of the branch's commits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum History {
    /// They land as they are, by a fast-forward or a merge commit.
    Kept,
    /// They land as one commit.
    Squashed,
    /// Those after this one land as one commit. The target has the others as a squash already.
    SquashedSince(Oid),
}

/// The commit that the target would move to, with the verdict on it.
struct Landing {
    commit: Oid,
    verdict: Verdict,
}

/// Moves the target only after the tree that it would get has passed the gate.
pub fn merge(workspace: &Workspace, subject: &Subject, options: &MergeOptions) -> Result<Merge> {
    let repo = &workspace.repo;
    if let Some(message) = &options.message {
        input::admit("message", message)?;
    }
    let target_name = &subject.require_target()?.name;
    if repo.reaches(subject.target.tip, subject.tip) {
        return Ok(outcome(
            subject,
            MergeResult::AlreadyMerged,
            Verdict::default(),
        ));
    }
    // Merges take turns, and each is judged against what the one before has left.
    let _turn = Lock::wait_for(&repo.local_folder().join("merge.lock"))?;
    let Some(old_tip) = repo.branch_tip(target_name) else {
        let message = format!("there is no local branch {target_name} to merge into");
        let hint = "check the target out once, and name the branch to merge";
        return Err(Error::input(message).hint(hint));
    };
    let mut subject = subject.clone();
    // The target may have moved since it was read, as by a merge that had its turn first.
    if !repo.reaches(subject.target.tip, old_tip) {
        let moved = subject.target.moved_to(repo, old_tip)?;
        subject.target = moved.caught_up(repo, subject.tip)?;
    }
    let subject = &subject;
    // The task's lock keeps a run from adding to the branch while it is merged.
    let _task_lock = match &subject.task {
        Some(id) => Some(workspace.lock(id)?),
        None => None,
    };

    let facts = audit::branch_facts(repo, subject)?;
    let fork = subject.fork(repo)?;
    let changes_code = !audit::code_changes(repo, fork, subject.tip)?.is_empty();
    // After a squash the target has all that the branch did, and none of its commits.
    let brings_nothing =
        facts.files.is_empty() && facts.tasks.is_empty() && facts.first_policy.is_empty();
    if fork == subject.tip || (changes_code && brings_nothing) {
        return Ok(outcome(
            subject,
            MergeResult::AlreadyMerged,
            Verdict::default(),
        ));
    }
    let verdict = gate::judge(&facts, Mode::Recorded);
    if !verdict.allowed() && !is_only_stale(&verdict, &facts) {
        return Ok(outcome(subject, MergeResult::Blocked, verdict));
    }
    if !changes_code {
        let word = subject.word();
        let message = format!("{word} changes no file, so there is nothing to merge");
        return Err(Error::input(message).hint(format!("git agent show {word}")));
    }

    let landing = prepare_landing(workspace, subject, facts, verdict, options)?;
    if !landing.verdict.allowed() {
        return Ok(outcome(subject, MergeResult::Blocked, landing.verdict));
    }
    // Naming the old tip makes this fail if something else has moved the target during the checks.
    repo.advance(target_name, Some(old_tip), landing.commit)?;
    remove_worktree(workspace, subject);
    workspace.forget_merged_attempts(landing.commit);
    let mut merge = outcome(subject, MergeResult::Merged, landing.verdict);
    if options
        .delete_branch
        .unwrap_or(subject.target.policy.merge.delete_branch)
    {
        match delete_branch(workspace, subject) {
            Ok(deleted) => merge.deleted_branch = deleted,
            // The merge stands all the same.
            Err(error) => workspace
                .events()
                .notice(format!("the branch stays: {error}")),
        }
    }
    Ok(merge)
}

/// Deletes the local branch of a change that has landed, and returns its name if there was one.
fn delete_branch(workspace: &Workspace, subject: &Subject) -> Result<Option<String>> {
    let repo = &workspace.repo;
    let Some(branch) = &subject.branch else {
        return Ok(None);
    };
    let Some(tip) = repo.branch_tip(branch) else {
        return Ok(None);
    };
    if audit::is_protected(repo, branch)? {
        return Ok(None);
    }
    if !repo.reaches(subject.tip, tip) {
        return Err(Error::failure(format!(
            "{branch} has commits that were not merged"
        )));
    }
    if repo.checkout_of(branch)?.is_some() || repo.is_being_rebased(branch) {
        return Err(Error::failure(format!("{branch} is checked out")));
    }
    repo.delete_branch(branch, tip)?;
    Ok(Some(branch.clone()))
}

fn choose_history(
    workspace: &Workspace,
    subject: &Subject,
    options: &MergeOptions,
) -> Result<History> {
    let squashes = options.squash.unwrap_or(subject.target.policy.merge.squash);
    let Some(base) = subject.landed_base(&workspace.repo)? else {
        return Ok(if squashes {
            History::Squashed
        } else {
            History::Kept
        });
    };
    // Keeping its commits would bring those of the task below it into the history after all.
    let cause = format!(
        "{} is stacked on a task that {} has as other commits",
        subject.word(),
        subject.target.name
    );
    if options.squash == Some(false) {
        let hint = format!("to keep its own commits: {}", rebase_command(subject, base));
        return Err(Error::input(cause).hint(hint));
    }
    if !squashes {
        let notice = format!("{cause}, so its own change lands as one commit");
        workspace.events().notice(notice);
    }
    Ok(History::SquashedSince(base))
}

/// The command that moves the commits after `base` onto the target.
fn rebase_command(subject: &Subject, base: Oid) -> String {
    let target = text::shell_word(&subject.target.name);
    let branch = match &subject.branch {
        Some(branch) => text::shell_word(branch),
        None => subject.tip.to_string(),
    };
    format!(
        "git rebase --onto {target} {:.12} {branch}",
        base.to_string()
    )
}

fn outcome(subject: &Subject, result: MergeResult, verdict: Verdict) -> Merge {
    Merge::new(result, subject.word(), subject.target.name.clone(), verdict)
}

/// Whether running the checks again is all that the change needs, which a merge does by itself.
fn is_only_stale(verdict: &Verdict, facts: &Facts) -> bool {
    matches!(verdict.blockers(), [only] if only.code() == Code::StaleEvidence)
        && facts.every_turn_has_ended()
}

/// Makes the commit that would land, and checks it unless the evidence is about that very tree.
/// `verdict` is that on the branch, which is allowed or only stale.
fn prepare_landing(
    workspace: &Workspace,
    subject: &Subject,
    mut facts: Facts,
    verdict: Verdict,
    options: &MergeOptions,
) -> Result<Landing> {
    let repo = &workspace.repo;
    let target = &subject.target;
    let is_stale = !verdict.allowed();
    let history = choose_history(workspace, subject, options)?;
    let needs_commit = history != History::Kept
        || options.message.is_some()
        || !repo.reaches(subject.tip, target.tip)
        || repo.config("merge.ff").as_deref() == Some("false");
    let mut commit = subject.tip;
    if !needs_commit && !is_stale {
        return Ok(Landing { commit, verdict });
    }
    let mut workdir = Workdir::open(workspace, target, target.tip, target.tip)?;
    if needs_commit {
        commit = commit_aside(
            workspace,
            &mut workdir,
            subject,
            &facts,
            history,
            options.message.as_deref(),
        )?;
        // The merge or a commit hook may have made a tree that the branch never had.
        facts = audit::facts(repo, subject, target.tip, commit)?;
    }
    if facts.recorded().is_err() && facts.needs_checks() {
        workspace
            .events()
            .info("No evidence is about the merged tree, so it is checked");
        // Current evidence has already shown that the tests reach the branch's code.
        let scope = if is_stale {
            Scope::ChecksAndReach
        } else {
            Scope::Checks
        };
        run_checks(workspace, &mut workdir, subject, &mut facts, commit, scope)?;
    }
    let verdict = gate::judge(&facts, Mode::Recorded);
    Ok(Landing { commit, verdict })
}

/// Makes the merge commit in a worktree of its own, with the user's hooks and signing.
fn commit_aside(
    workspace: &Workspace,
    workdir: &mut Workdir,
    subject: &Subject,
    facts: &Facts,
    history: History,
    typed_message: Option<&str>,
) -> Result<Oid> {
    let repo = &workspace.repo;
    let target = &subject.target;
    let identity = repo.identity()?;
    // The user's commit hooks may need the project's tools.
    workdir.prepare(target.tip)?;
    let worktree = workdir.worktree();
    let conflicts = match history {
        History::Kept => worktree.merge(subject.tip, false)?,
        History::Squashed => worktree.merge(subject.tip, true)?,
        History::SquashedSince(base) => worktree.pick(repo.loose_commit(subject.tip, base)?)?,
    };
    if !conflicts.is_empty() {
        return Err(conflict_error(subject, history, &conflicts));
    }
    let style = workspace.style(target)?;
    let name = subject.branch.clone().unwrap_or_else(|| subject.word());
    let message = match history {
        History::Kept => commit::merge(&name, subject.task.as_ref(), typed_message, style),
        History::Squashed | History::SquashedSince(_) => {
            let mut commits =
                audit::code_commits(repo, subject.tip, subject.landed_history(repo)?)?;
            commits.reverse();
            let tasks: Vec<_> = facts.tasks.iter().map(|task| &task.intent.id).collect();
            commit::squash(&name, &commits, &tasks, &identity, typed_message, style)
        }
    };
    workdir.worktree().commit(&message, None)
}

fn conflict_error(subject: &Subject, history: History, conflicts: &[String]) -> Error {
    let word = subject.word();
    let target = &subject.target.name;
    let paths = text::some_of(conflicts);
    let message = format!("{word} conflicts with {target} in {paths}; nothing was changed");
    let first_step = match history {
        History::SquashedSince(base) => rebase_command(subject, base),
        History::Kept | History::Squashed => format!("merge {target} into the branch"),
    };
    let hint = format!("{first_step}, resolve the conflict, then git agent verify {word}");
    Error::failure(message).hint(hint)
}

/// Removes the worktree of a `--manual` task. The merge stands even if that fails.
fn remove_worktree(workspace: &Workspace, subject: &Subject) {
    if let Some(branch) = &subject.branch
        && let Err(error) = workspace.remove_own_worktree(branch)
    {
        let hint = error.hint.as_deref().unwrap_or_default();
        workspace
            .events()
            .notice(format!("{error}, so it stays: {hint}"));
    }
}
