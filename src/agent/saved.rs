//! Carries a task's conversation from one turn to the next, which is another process.

use serde::{Deserialize, Serialize};

use super::conversation::Conversation;
use super::{Agent, Browser};
use crate::error::Result;
use crate::ledger::Local;

/// When a turn goes on with the conversation of the last.
#[derive(Clone, Copy, PartialEq)]
pub enum Resume {
    Always,
    /// Only if the model need not read it again.
    IfCached,
}

#[derive(Serialize, Deserialize)]
struct SavedConversation {
    /// Its calls are written in this model's own way.
    model: String,
    /// The system message, whose rules may have changed since.
    system: String,
    seen_tree: String,
    /// How many prompts it has had, from which the ids of calls are made.
    asked: u64,
    conversation: Conversation,
}

impl Agent {
    /// Keeps the conversation with the task's local files, if there is one.
    pub fn save_conversation(&self, local: &Local) -> Result<()> {
        let Some(seen_tree) = self.conversation.seen_tree else {
            return Ok(());
        };
        let mut conversation = self.conversation.clone();
        conversation.drop_unanswered_step();
        // The next process may not know a secret that was typed in this one, and would send it.
        if conversation.holds_a_secret() {
            local.forget_conversation();
            return Ok(());
        }
        local.save_conversation(&SavedConversation {
            model: self.model_name(),
            system: self.system.clone(),
            seen_tree: seen_tree.to_string(),
            asked: self.asked,
            conversation,
        })
    }

    /// Goes on with the last turn's conversation, if that can be done, and shows the model what has
    /// changed since. `browser` has the code as it is now.
    pub fn resume(&mut self, local: &Local, browser: &Browser, when: Resume) -> Result<()> {
        let Some(saved) = local.conversation::<SavedConversation>() else {
            return Ok(());
        };
        if saved.model != self.model_name() || saved.system != self.system {
            return Ok(());
        }
        // A tree that was never committed is pruned in time.
        let repo = browser.repo;
        let seen = repo.tree_with_id(&saved.seen_tree);
        let Some(seen) = seen.or_else(|| repo.commit_with_id(&saved.seen_tree)) else {
            return Ok(());
        };
        self.conversation = saved.conversation;
        if when == Resume::IfCached && !self.has_read_conversation() {
            self.conversation = Conversation::default();
            return Ok(());
        }
        self.asked = saved.asked;
        self.tell(&browser.unseen_changes(seen)?);
        self.conversation.seen_tree = Some(browser.tree);
        Ok(())
    }
}
