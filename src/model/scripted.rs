//! A model for tests, which gives prepared replies and keeps the prompts.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Model, Prompt, Reply, Take, Usage};
use crate::error::{Error, Result};
use crate::event::Events;

/// Ends a scripted reply that ran into the token limit.
pub const CUT_OFF: &str = "<cut off>";

#[derive(Clone)]
pub struct Scripted {
    replies: Rc<RefCell<VecDeque<String>>>,
    prompts: Rc<RefCell<Vec<String>>>,
    /// Counted at four bytes a token.
    pub context: usize,
    pub continues: bool,
    pub host: Option<&'static str>,
}

impl Scripted {
    pub fn new(replies: &[&str]) -> Self {
        let replies = replies.iter().map(|reply| reply.to_string()).collect();
        Self {
            replies: Rc::new(RefCell::new(replies)),
            prompts: Rc::default(),
            context: 8192,
            continues: false,
            host: None,
        }
    }

    pub fn prompts(&self) -> Vec<String> {
        self.prompts.borrow().clone()
    }
}

fn text(prompt: &Prompt) -> String {
    prompt.messages.iter().map(|message| format!("{}\n", message.content)).collect()
}

impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn remote_host(&self) -> Option<&str> {
        self.host
    }

    fn continues(&self) -> bool {
        self.continues
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context.saturating_sub(text(prompt).len() / 4))
    }

    fn complete_each(&mut self, prompts: &[Prompt], usage: &mut Usage, _: &Events, take: Take) -> Result<()> {
        for (index, prompt) in prompts.iter().enumerate() {
            assert!(self.room(prompt)? > 0, "the pipeline sent a prompt that does not fit");
            self.prompts.borrow_mut().push(text(prompt));
            let reply = self.replies.borrow_mut().pop_front();
            let reply = reply.ok_or_else(|| Error::failure("the script has ended"))?;
            let (tokens_in, tokens_out) = (text(prompt).len() / 4, reply.len() / 4);
            usage.tokens_in += tokens_in;
            usage.tokens_out += tokens_out;
            let (text, cut_off) = (reply.trim_end_matches(CUT_OFF).into(), reply.ends_with(CUT_OFF));
            if take(index, Reply { text, cut_off, tokens_in, tokens_out })?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
