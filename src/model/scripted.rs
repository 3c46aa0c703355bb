//! A model for tests, which gives prepared replies and keeps the prompts. A reply of several lines
//! of JSON makes several calls.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::{Model, Prompt, Reply, Take, Usage, tool};
use crate::error::{Error, Result};
use crate::event::Events;

/// Ends a scripted reply that ran into the token limit.
pub const CUT_OFF: &str = "<cut off>";

/// A model that gives prepared replies in order. Its clones share the replies and the prompts.
#[derive(Clone)]
pub struct Scripted {
    replies: Arc<Mutex<VecDeque<String>>>,
    prompts: Arc<Mutex<Vec<String>>>,
    /// The size of the context, counted at four bytes a token.
    pub context: usize,
    pub continues: bool,
    pub has_cache: bool,
    pub host: Option<&'static str>,
}

impl Scripted {
    pub fn new(replies: &[&str]) -> Self {
        let replies = replies.iter().map(|reply| reply.to_string()).collect();
        Self {
            replies: Arc::new(Mutex::new(replies)),
            prompts: Arc::default(),
            context: 8192,
            continues: false,
            has_cache: false,
            host: None,
        }
    }

    /// The text of each prompt that it has been sent.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.lock().unwrap().clone()
    }
}

/// A prompt's messages and the names of its tools, as one text that tests can search.
fn text(prompt: &Prompt) -> String {
    let tools: Vec<_> = prompt.tools.iter().map(|tool| tool.name.as_str()).collect();
    let messages: String = prompt
        .messages
        .iter()
        .map(|message| format!("{}\n", message.content))
        .collect();
    format!("{messages}Tools: {}.", tools.join(" "))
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

    fn context(&self) -> usize {
        self.context
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context.saturating_sub(text(prompt).len() / 4))
    }

    fn has_read(&self, _: &Prompt) -> bool {
        self.has_cache
    }

    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        _: &Events,
        take: Take,
    ) -> Result<()> {
        for (index, prompt) in prompts.iter().enumerate() {
            assert!(
                self.room(prompt)? > 0,
                "the pipeline sent a prompt that does not fit"
            );
            self.prompts.lock().unwrap().push(text(prompt));
            let reply = self.replies.lock().unwrap().pop_front();
            let reply = reply.ok_or_else(|| Error::failure("the script has ended"))?;
            let tokens_in = text(prompt).len() / 4;
            let tokens_out = reply.len() / 4;
            usage.tokens_in += tokens_in;
            usage.tokens_out += tokens_out;
            let text = reply.trim_end_matches(CUT_OFF).to_owned();
            let cut_off = reply.ends_with(CUT_OFF);
            let calls = text.lines().flat_map(tool::calls_in).collect();
            let reply = Reply {
                text,
                calls,
                cut_off,
                fault: None,
                tokens_in,
                tokens_out,
            };
            if take(index, reply)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
