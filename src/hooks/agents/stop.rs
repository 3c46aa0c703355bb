//! The stop hook: it sends the agent back with what the agent can repair, and tells the person the rest.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::session::{Memory, Session};
use super::{Call, Reply};
use crate::error::{Error, Kind, Result};
use crate::gate::Verdict;
use crate::git::Oid;
use crate::interrupt::Alarm;
use crate::workspace::Workspace;
use crate::{interrupt, land, report, text};

const NOT_DONE: &str = "git-agent checked your work, and it is not done.";

const NOT_PROVEN: &str = "git-agent checked your work, and has a doubt.";

const WAY_OUT: &str = "Mend this, and the checks run again when you stop. If you cannot, or the user asked for \
                       it, change nothing more and tell the user plainly what is still wrong: you may then stop.";

const LEFT_UNDONE: &str = "git-agent: work was left undone before you edited the checkout, and is no longer \
                           counted\n  fix: git agent check\n";

/// How often the agent is sent back for one prompt. Some clients would go on for ever.
const MAX_BLOCKS: u32 = 5;

/// The most of the hook's time that is kept for ending the checks and removing their worktree.
const MAX_CLEANUP: Duration = Duration::from_secs(20);

/// What there is to say about one tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Judged {
    tree: String,
    /// The blockers that the agent can repair, in words.
    for_agent: String,
    /// The findings that the agent can answer with a test, in words.
    #[serde(default)]
    doubts: String,
    /// What only a person can act on, in words.
    for_person: String,
    /// What each client's hook has said, since one stop may call the hooks of two.
    said: BTreeMap<String, Said>,
}

/// How much of a verdict has been passed on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Said {
    /// The agent has been sent back, and the person has yet to hear.
    ToAgent,
    /// Nothing is left to say.
    All,
}

/// Whether a prompt is our own reason for sending the agent back. Some clients pass that through
/// the prompt hook, with words of their own around it.
pub fn is_reason(text: &str) -> bool {
    (text.contains(NOT_DONE) || text.contains(NOT_PROVEN)) && text.contains(WAY_OUT)
}

/// Checks the agent's work within `limit`, which is how long the client waits. Whatever fails, the
/// agent may stop and the person is told.
pub fn stop(workspace: &Workspace, client: &str, call: &Call, limit: Duration) -> Reply {
    let deadline = Instant::now() + limit - (limit / 5).min(MAX_CLEANUP);
    let _alarm = Alarm::new(move || (Instant::now() >= deadline).then(|| out_of_time(limit)));
    answer(workspace, client, call).unwrap_or_else(|error| Reply::Tell(not_checked(&error)))
}

fn out_of_time(limit: Duration) -> Error {
    Error::budget(text::count(limit.as_secs() as usize, "second") + " for a hook")
}

fn answer(workspace: &Workspace, client: &str, call: &Call) -> Result<Reply> {
    let mut session = Session::open(&workspace.repo, &call.session)?;
    let tree = session.look()?;
    let mut judged = match session.memory.judged.take() {
        Some(judged) if judged.tree == tree.to_string() => judged,
        _ => judge(workspace, session.start()?, tree)?,
    };
    if std::mem::take(&mut session.memory.has_left_undone) {
        judged.for_person += LEFT_UNDONE;
    }
    let Memory {
        blocks,
        has_asked_for_tests,
        ..
    } = &mut session.memory;
    let reply = judged.reply(
        client,
        blocks.entry(client.into()).or_default(),
        has_asked_for_tests,
    );
    session.memory.judged = Some(judged);
    if !matches!(reply, Reply::SendBack(_)) {
        session.memory.blocks.remove(client);
        session.end_turn()?;
    }
    // A block that is not remembered could repeat for ever, so a failure here lets the agent stop.
    session.save()?;
    Ok(reply)
}

/// Judges the step from the commit `start` to `tree`.
fn judge(workspace: &Workspace, start: Oid, tree: Oid) -> Result<Judged> {
    let repo = &workspace.repo;
    let mut judged = Judged {
        tree: tree.to_string(),
        ..Judged::default()
    };
    if repo.fingerprint(start)? == repo.fingerprint(tree)? {
        return Ok(judged);
    }
    match land::check_since(workspace, start, tree) {
        Ok(verdict) => judged.word(&verdict),
        // This is remembered like a verdict, or each later stop would spend as long again.
        Err(error) if error.kind == Kind::Budget => {
            interrupt::clear();
            judged.for_person = not_checked(&error);
        }
        Err(error) => return Err(error),
    }
    Ok(judged)
}

fn not_checked(error: &Error) -> String {
    let fix = error.hint.as_deref().unwrap_or("git agent check");
    text::printable(&format!(
        "git-agent: this work was not checked: {error}\n  fix: {fix}"
    ))
}

impl Judged {
    /// Whether the agent has something left to repair.
    pub(super) fn is_undone(&self) -> bool {
        !self.for_agent.is_empty()
    }

    /// Has work that is not done mentioned again after a new prompt, whatever the agent then says.
    pub(super) fn remind(&mut self) {
        if self.is_undone() {
            for said in self.said.values_mut() {
                *said = Said::ToAgent;
            }
        }
    }

    /// Divides a verdict's blockers between the agent and the person.
    fn word(&mut self, verdict: &Verdict) {
        self.for_agent = report::blockers_for_agent(verdict);
        self.doubts = report::doubts_for_agent(verdict);
        let blockers = report::blockers_for_person(verdict);
        if !blockers.is_empty() {
            self.for_person = format!("git-agent: before this can be merged\n{blockers}");
        }
        let notices = report::notices_for_person(verdict);
        if !notices.is_empty() {
            self.for_person += &format!("git-agent: worth knowing\n{notices}");
        }
    }

    /// The next thing to say through this client's hook, which has sent the agent back `blocks` times.
    fn reply(&mut self, client: &str, blocks: &mut u32, has_asked_for_tests: &mut bool) -> Reply {
        let earlier = self.said.get(client).copied();
        // The agent is sent back once for a tree, so it can always give up by changing nothing.
        if earlier.is_none() && self.is_undone() && *blocks < MAX_BLOCKS {
            *blocks += 1;
            self.said.insert(client.into(), Said::ToAgent);
            return Reply::SendBack(format!("{NOT_DONE}\n\n{}\n{WAY_OUT}", self.for_agent));
        }
        // A doubt blocks nothing, so it is raised once for a prompt.
        if earlier.is_none()
            && !self.is_undone()
            && !self.doubts.is_empty()
            && !*has_asked_for_tests
        {
            *has_asked_for_tests = true;
            self.said.insert(client.into(), Said::ToAgent);
            return Reply::SendBack(format!("{NOT_PROVEN}\n\n{}\n\n{WAY_OUT}", self.doubts));
        }
        self.said.insert(client.into(), Said::All);
        let mut message = String::new();
        if self.is_undone() {
            message += "git-agent: the agent stopped, and this is not done\n";
            message += &self.for_agent;
        }
        message += &self.for_person;
        if message.trim_end().is_empty() || earlier == Some(Said::All) {
            return Reply::Nothing;
        }
        Reply::Tell(message.trim_end().into())
    }
}
