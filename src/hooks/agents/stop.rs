//! The stop hook: it sends the agent back with what the agent can repair, and tells the person the rest.

use std::time::{Duration, Instant};

use super::journal::Journal;
use super::replies::Judged;
use super::snapshot::Snapshot;
use super::{Call, Reply};
use crate::error::{Error, Kind, Result};
use crate::gate::Blocker;
use crate::git::Oid;
use crate::interrupt::Alarm;
use crate::report::agent_hook;
use crate::workspace::Workspace;
use crate::{interrupt, land, report, text};

/// The most of the hook's time that is kept for ending the checks and removing their worktree.
const MAX_CLEANUP: Duration = Duration::from_secs(20);

/// Checks the agent's work within `limit`, which is how long the client waits. Whatever fails, the
/// agent may stop and the person is told.
pub fn stop(workspace: &Workspace, client: &str, call: &Call, limit: Duration) -> Reply {
    // The agent that has started a subagent answers for it.
    if call.is_subagent {
        return Reply::Nothing;
    }
    let deadline = Instant::now() + limit - (limit / 5).min(MAX_CLEANUP);
    let _alarm = Alarm::new(move || (Instant::now() >= deadline).then(|| out_of_time(limit)));
    match answer(workspace, client, call) {
        Ok(Reply::Tell(message)) => tell(&message),
        Ok(reply) => reply,
        Err(error) => tell(&agent_hook::not_checked(&error)),
    }
}

fn tell(message: &str) -> Reply {
    match message.trim_end() {
        "" => Reply::Nothing,
        message => Reply::Tell(message.into()),
    }
}

fn out_of_time(limit: Duration) -> Error {
    Error::budget(text::count(limit.as_secs() as usize, "second") + " for a hook")
}

fn answer(workspace: &Workspace, client: &str, call: &Call) -> Result<Reply> {
    let repo = &workspace.repo;
    let mut journal = Journal::open(repo)?;
    let now = journal.stop(call)?;
    // Work that is half done is checked at a later stop. The client wakes the agent for one when
    // its subagents have finished.
    if call.is_aborted || call.background.has_subagents {
        journal.save()?;
        return Ok(Reply::Nothing);
    }

    let conversation = journal.conversation(&call.session);
    let mut judged = Judged {
        tree: now.tree.to_string(),
        work: conversation.work.digest(),
        ..Judged::default()
    };
    if let Some(standing) = conversation.replies.standing_verdict(&judged) {
        judged = standing;
    } else if !conversation.work.is_empty() {
        journal.save()?;
        let start = journal.start_of(&call.session, &now)?;
        // The checks can take minutes, for which the other conversations' hooks must not wait.
        drop(journal);
        judge(workspace, start, &now, &mut judged)?;
        journal = Journal::open(repo)?;
    }

    let conversation = journal.conversation(&call.session);
    let mut reply = conversation.replies.next(client, judged);
    if let Reply::Tell(message) = &mut reply {
        let unclaimed = conversation.take_unclaimed();
        if !unclaimed.is_empty() {
            *message += &agent_hook::unclaimed(&unclaimed);
        }
        conversation.end_turn(repo, &call.session)?;
    }
    // A block that is not remembered could repeat for ever, so a failure here lets the agent stop.
    journal.save()?;
    Ok(reply)
}

/// Judges the step from the commit `start` to `now`, and words the verdict in `judged`.
fn judge(workspace: &Workspace, start: Oid, now: &Snapshot, judged: &mut Judged) -> Result<()> {
    let repo = &workspace.repo;
    if repo.fingerprint(start)? == repo.fingerprint(now.tree)? {
        return Ok(());
    }
    let verdict = match land::check_since(workspace, start, now.tree) {
        Ok(verdict) => verdict,
        // This is remembered like a verdict, or each later stop would spend as long again.
        Err(error) if error.kind == Kind::Budget => {
            interrupt::clear();
            judged.for_person = agent_hook::not_checked(&error);
            return Ok(());
        }
        Err(error) => return Err(error),
    };
    judged.for_agent = report::blockers_for_agent(&verdict);
    judged.doubts = report::doubts_for_agent(&verdict);
    judged.for_person = agent_hook::for_person(&verdict);
    judged.about_tests = agent_hook::about_tests(&verdict);

    let mut blockers = verdict.blockers().iter();
    let failed = blockers.find(|blocker| matches!(blocker, Blocker::CheckFailed(_)));
    if let Some(failed) = failed
        && !now.left_out.is_empty()
    {
        let note = agent_hook::left_out(&now.left_out);
        if failed.is_for_the_writer() {
            judged.for_agent += &note;
        } else {
            judged.for_person += &note;
        }
    }
    Ok(())
}
