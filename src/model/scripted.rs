//! A model for tests, which gives prepared replies and keeps the prompts.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Model, Prompt, Reply};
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
}

impl Scripted {
    pub fn new(replies: &[&str]) -> Self {
        let replies = replies.iter().map(|reply| reply.to_string()).collect();
        Self { replies: Rc::new(RefCell::new(replies)), prompts: Rc::default(), context: 8192 }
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

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context.saturating_sub(text(prompt).len() / 4))
    }

    fn complete(&mut self, prompt: &Prompt, _: &Events) -> Result<Reply> {
        assert!(self.room(prompt)? > 0, "the pipeline sent a prompt that does not fit");
        self.prompts.borrow_mut().push(text(prompt));
        let reply = self.replies.borrow_mut().pop_front();
        let reply = reply.ok_or_else(|| Error::failure("the script has ended"))?;
        Ok(Reply {
            text: reply.trim_end_matches(CUT_OFF).into(),
            cut_off: reply.ends_with(CUT_OFF),
            tokens_in: text(prompt).len() / 4,
            tokens_out: reply.len() / 4,
        })
    }
}
