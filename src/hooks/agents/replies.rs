//! Decides what the stop hook says next. The agent hears of a fault once, and the person hears of
//! what is left.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::report::agent_hook;

/// How often the agent is sent back for one prompt. Some clients would go on for ever.
const MAX_BLOCKS: u32 = 5;

/// What there is to say about an agent's work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Judged {
    /// The checkout's tree.
    pub tree: String,
    /// The digest of the agent's own edits.
    pub work: String,
    /// The blockers that the agent can repair, in words.
    pub for_agent: String,
    /// The findings that the agent can answer with a test, in words.
    pub doubts: String,
    /// What only a person can act on, in words.
    pub for_person: String,
    /// The part of that which is about changed tests. The person hears it even if the agent is sent
    /// back, since they may want to step in.
    pub about_tests: String,
}

impl Judged {
    /// Whether the agent has something left to repair.
    fn is_undone(&self) -> bool {
        !self.for_agent.is_empty()
    }
}

/// How much of a verdict has been passed on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Said {
    /// The agent has been sent back, and the person has yet to hear.
    ToAgent,
    /// Nothing is left to say.
    All,
}

/// What the stop hook has found and said in one conversation.
#[derive(Default, Serialize, Deserialize)]
pub struct Replies {
    judged: Judged,
    /// What each client's hook has said of that verdict, since one stop may call the hooks of two.
    said: BTreeMap<String, Said>,
    /// How often each client's hook has sent the agent back since the last prompt.
    blocks: BTreeMap<String, u32>,
    /// Whether the agent has been asked for more tests since the last prompt.
    has_asked_for_tests: bool,
    /// Whether a verdict with blockers has been forgotten, and the person is yet to be told.
    has_left_undone: bool,
}

impl Replies {
    /// Starts to count afresh. Work that is not done is mentioned again, whatever the agent then says.
    pub fn begin_turn(&mut self) {
        self.blocks.clear();
        self.has_asked_for_tests = false;
        if self.judged.is_undone() {
            for said in self.said.values_mut() {
                *said = Said::ToAgent;
            }
        }
    }

    /// Forgets the verdict on work that the agent no longer answers for.
    pub fn forget_verdict(&mut self) {
        self.has_left_undone |= self.judged.is_undone();
        self.judged = Judged::default();
        self.said.clear();
    }

    /// The last verdict, if it is on the same files and edits as `unjudged` and can be relied on. One
    /// with blockers cannot, since an ignored file or an install may have mended them.
    pub fn standing_verdict(&self, unjudged: &Judged) -> Option<Judged> {
        let judged = &self.judged;
        let stands =
            judged.tree == unjudged.tree && judged.work == unjudged.work && !judged.is_undone();
        stands.then(|| judged.clone())
    }

    /// The next thing to say of `judged` through this client's hook.
    pub fn next(&mut self, client: &str, judged: Judged) -> Reply {
        // The agent is sent back once for the same edits, so it can give up by changing nothing.
        if judged.work != self.judged.work || judged.is_undone() != self.judged.is_undone() {
            self.said.clear();
        }
        self.judged = judged;
        let earlier = self.said.get(client).copied();
        if earlier.is_none()
            && let Some(reason) = self.reason_to_go_on(client)
        {
            self.said.insert(client.into(), Said::ToAgent);
            let note = self.judged.about_tests.trim_end().into();
            return Reply::SendBack { reason, note };
        }
        self.said.insert(client.into(), Said::All);
        self.blocks.remove(client);
        let mut message = String::new();
        if earlier != Some(Said::All) {
            if self.judged.is_undone() {
                message += &agent_hook::given_up(&self.judged.for_agent);
            }
            message += &self.judged.for_person;
        }
        if std::mem::take(&mut self.has_left_undone) {
            message += agent_hook::LEFT_UNDONE;
        }
        Reply::Tell(message)
    }

    fn reason_to_go_on(&mut self, client: &str) -> Option<String> {
        if self.judged.is_undone() {
            let blocks = self.blocks.entry(client.into()).or_default();
            *blocks += 1;
            return (*blocks <= MAX_BLOCKS).then(|| agent_hook::not_done(&self.judged.for_agent));
        }
        // A doubt blocks nothing, so it is raised once for a prompt.
        if self.judged.doubts.is_empty() || self.has_asked_for_tests {
            return None;
        }
        self.has_asked_for_tests = true;
        Some(agent_hook::not_proven(&self.judged.doubts))
    }
}
