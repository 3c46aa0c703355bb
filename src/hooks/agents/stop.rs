//! The stop hook: it sends the agent back with what the agent can mend, and tells the person the rest.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{Call, Reply};
use crate::error::{Error, Kind, Result};
use crate::gate::Verdict;
use crate::git::Oid;
use crate::interrupt::Alarm;
use crate::workspace::Workspace;
use crate::{interrupt, land, report, text};

const NOT_DONE: &str = "git-agent checked your work, and it is not done.";

const WAY_OUT: &str = "Mend this, and the checks run again when you stop. If you cannot, or the user asked for \
                       it, change nothing more and tell the user plainly what is still wrong: you may then stop.";

/// For one prompt. Some clients would go on for ever.
const MOST_BLOCKS: u32 = 5;

/// What there is to say about one tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Judged {
    tree: String,
    for_agent: String,
    for_person: String,
    /// By the client's name, since one stop may call the hooks of two.
    said: BTreeMap<String, Said>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Said {
    ToAgent,
    All,
}

/// Some clients pass a reason through the prompt hook, with words of their own around it.
pub fn is_reason(text: &str) -> bool {
    text.contains(NOT_DONE) && text.contains(WAY_OUT)
}

/// `limit` is how long the client waits. Whatever fails, the agent is let go and the person is told.
pub fn stop(workspace: &Workspace, client: &str, call: &Call, limit: Duration) -> Reply {
    // What is left of the limit goes to ending the checks and removing their worktree.
    let deadline = Instant::now() + limit - (limit / 5).min(Duration::from_secs(20));
    let spent =
        move || Error::budget(text::count(limit.as_secs() as usize, "second") + " for a hook");
    let _alarm = Alarm::new(move || (Instant::now() >= deadline).then(spent));
    answer(workspace, client, call).unwrap_or_else(|error| Reply::Tell(not_checked(&error)))
}

fn answer(workspace: &Workspace, client: &str, call: &Call) -> Result<Reply> {
    let mut session = Session::open(&workspace.repo, &call.session)?;
    let tree = session.look()?;
    let mut judged = match session
        .memory
        .judged
        .take()
        .filter(|judged| judged.tree == tree.to_string())
    {
        Some(judged) => judged,
        None => judge(workspace, session.start()?, tree)?,
    };
    if std::mem::take(&mut session.memory.has_left_undone) {
        judged.for_person += "git-agent: work was left undone before you edited the checkout, and is no longer \
                              counted\n  fix: git agent check\n";
    }
    let reply = judged.reply(
        client,
        session.memory.blocks.entry(client.into()).or_default(),
    );
    session.memory.judged = Some(judged);
    if !matches!(reply, Reply::SendBack(_)) {
        session.memory.blocks.remove(client);
        session.end_turn()?;
    }
    // A block that is not remembered could repeat for ever.
    session.save().map(|()| reply)
}

fn judge(workspace: &Workspace, start: Oid, tree: Oid) -> Result<Judged> {
    let repo = &workspace.repo;
    let is_untouched = repo.fingerprint(start)? == repo.fingerprint(tree)?;
    let verdict = if is_untouched {
        Ok(Verdict::default())
    } else {
        land::check_since(workspace, start, tree)
    };
    let (for_agent, for_person) = match verdict {
        Ok(verdict) => {
            let others = report::blockers_for_person(&verdict);
            let title = if others.is_empty() {
                ""
            } else {
                "git-agent: before this can be merged\n"
            };
            (
                report::blockers_for_agent(&verdict),
                format!("{title}{others}"),
            )
        }
        // Each later stop would spend as long again.
        Err(error) if error.kind == Kind::Budget => {
            interrupt::clear();
            (String::new(), not_checked(&error))
        }
        Err(error) => return Err(error),
    };
    Ok(Judged {
        tree: tree.to_string(),
        for_agent,
        for_person,
        said: BTreeMap::new(),
    })
}

fn not_checked(error: &Error) -> String {
    let fix = error.hint.as_deref().unwrap_or("git agent check");
    text::printable(&format!(
        "git-agent: this work was not checked: {error}\n  fix: {fix}"
    ))
}

impl Judged {
    pub(super) fn is_undone(&self) -> bool {
        !self.for_agent.is_empty()
    }

    /// Work that is not done is mentioned again after each prompt, whatever the agent then says.
    pub(super) fn remind(&mut self) {
        if self.is_undone() {
            self.said
                .values_mut()
                .for_each(|said| *said = Said::ToAgent);
        }
    }

    /// The agent is sent back once for a tree, so it can always give up by changing nothing.
    fn reply(&mut self, client: &str, blocks: &mut u32) -> Reply {
        let Self {
            for_agent,
            for_person,
            said,
            ..
        } = self;
        let earlier = said.insert(client.into(), Said::All);
        if earlier.is_none() && !for_agent.is_empty() && *blocks < MOST_BLOCKS {
            *blocks += 1;
            said.insert(client.into(), Said::ToAgent);
            return Reply::SendBack(format!("{NOT_DONE}\n\n{for_agent}\n{WAY_OUT}"));
        }
        let title = if for_agent.is_empty() {
            ""
        } else {
            "git-agent: the agent stopped, and this is not done\n"
        };
        match format!("{title}{for_agent}{for_person}").trim_end() {
            message if message.is_empty() || earlier == Some(Said::All) => Reply::Nothing,
            message => Reply::Tell(message.into()),
        }
    }
}
