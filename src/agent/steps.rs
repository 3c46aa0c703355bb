//! The tool loop: ask the model, carry out its calls, and stop when it ends or gets nowhere.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use super::{ANSWER_ROOM, Agent};
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::model::{Message, Reply, Role, Tool, ToolCall};
use crate::record::Cost;
use crate::text;

/// A call's line in the terminal and the record has at most this many characters.
const LINE_LENGTH: usize = 120;

/// The tools of one stage of a task.
pub trait Toolbox {
    type End;

    fn tools(&self) -> Vec<Tool>;

    /// The tree that the tools work on.
    fn tree(&self) -> Oid;

    /// An input error is the model's to mend, and goes back to it.
    fn call(&mut self, call: &ToolCall) -> Result<Effect<Self::End>>;
}

pub enum Effect<End> {
    Seen(Observation),
    /// With a line for people.
    End(String, End),
}

pub struct Observation {
    /// For people.
    pub line: String,
    /// For the model.
    pub text: String,
}

/// When a model is stopped.
pub struct Patience<'a> {
    pub replies: usize,
    /// Replies in a row that bring nothing new. Twice as many in all are the limit too, once they
    /// are a third of the replies.
    pub wasted: usize,
    /// Replies in a row that change no file.
    pub idle: usize,
    /// Given the cost so far and the tokens of the latest prompt.
    pub is_spent: &'a dyn Fn(Cost, usize) -> bool,
}

#[derive(Default)]
struct Progress {
    replies: usize,
    wasted_in_row: usize,
    wasted: usize,
    idle: usize,
    /// The tool of the latest call.
    last_tool: String,
    /// The calls that worked, each with the tree that it was made on, and the tree that it left.
    made: HashMap<(String, String, Oid), Oid>,
}

impl Progress {
    fn why_stop(&self, patience: &Patience) -> Option<String> {
        if self.wasted_in_row >= patience.wasted
            || self.wasted >= (2 * patience.wasted).max(self.replies / 3)
        {
            Some("the model kept repeating itself, or its calls kept failing".into())
        } else if self.idle >= patience.idle {
            Some(format!(
                "the model changed nothing in {}",
                text::count(self.idle, "step")
            ))
        } else {
            let limit = || {
                format!(
                    "the model reached its limit of {}",
                    text::count(self.replies, "step")
                )
            };
            (self.replies >= patience.replies).then(limit)
        }
    }
}

/// The arguments of `call`, or an error for the model.
pub fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T> {
    let json = if call.arguments.trim().is_empty() {
        "{}"
    } else {
        &call.arguments
    };
    serde_json::from_str(json)
        .map_err(|cause| Error::input(format!("the arguments do not fit the tool: {cause}")))
}

impl Agent {
    /// Returns what the model ended with, or why it was stopped.
    pub fn work<T: Toolbox>(
        &mut self,
        toolbox: &mut T,
        patience: &Patience,
    ) -> Result<Result<T::End, String>> {
        let mut progress = Progress::default();
        loop {
            let (tree, reply) = (
                toolbox.tree(),
                self.next_reply(toolbox.tools(), &mut progress)?,
            );
            let (is_new, end) = self.carry_out(&reply, toolbox, &mut progress)?;
            if let Some(end) = end {
                return Ok(Ok(end));
            }
            progress.replies += 1;
            progress.wasted += usize::from(!is_new);
            progress.wasted_in_row = if is_new {
                0
            } else {
                progress.wasted_in_row + 1
            };
            progress.idle = if toolbox.tree() == tree {
                progress.idle + 1
            } else {
                0
            };
            let is_spent = (patience.is_spent)(self.cost, reply.tokens_in);
            if let Some(reason) = progress
                .why_stop(patience)
                .or(is_spent.then(|| "its share is spent".into()))
            {
                return Ok(Err(reason));
            }
        }
    }

    fn next_reply(&mut self, tools: Vec<Tool>, progress: &mut Progress) -> Result<Reply> {
        let (mut prompt, has_dropped) =
            self.continued(None, ANSWER_ROOM.max(self.context() / 8))?;
        if has_dropped {
            progress.made.clear();
        }
        prompt.tools = tools;
        // A model that is stuck on one tool has to try another.
        if progress.wasted_in_row > 1 && prompt.tools.len() > 1 {
            prompt.tools.retain(|tool| {
                tool.name != progress.last_tool
                    || ["finish", "intent", "report"].contains(&tool.name)
            });
        }
        // The likeliest reply has just led nowhere, and would come again.
        prompt.generation.do_sample = progress.wasted_in_row > 0 && self.generation.do_sample;
        let mut reply = self.ask(prompt)?;
        for (number, call) in reply
            .calls
            .iter_mut()
            .enumerate()
            .filter(|(_, call)| call.id.is_empty())
        {
            call.id = format!("call{:03}{number:02}", self.asked);
        }
        // Half a reply would only be an example to follow.
        let said = if reply.cut_off && reply.calls.is_empty() {
            "[cut off]"
        } else {
            &reply.text
        };
        self.conversation.add(Message {
            calls: reply.calls.clone(),
            ..Message::new(Role::Assistant, said)
        });
        Ok(reply)
    }

    /// Returns whether any call brought something new, and the end if one was that.
    fn carry_out<T: Toolbox>(
        &mut self,
        reply: &Reply,
        toolbox: &mut T,
        progress: &mut Progress,
    ) -> Result<(bool, Option<T::End>)> {
        let cut_off =
            "Your reply was cut off, being too long or repeating itself. Do less in one reply.";
        if reply.calls.is_empty() {
            self.note_step(if reply.cut_off {
                "a reply was cut off"
            } else {
                "a reply called no tool"
            });
            let advice = if reply.cut_off {
                cut_off
            } else {
                "Go on by calling one of your tools."
            };
            self.conversation.add(Message::new(Role::User, advice));
        }
        let (mut is_new, mut has_failed, mut end) = (false, false, None);
        for call in &reply.calls {
            let key = (call.name.clone(), call.arguments.clone(), toolbox.tree());
            progress.last_tool.clone_from(&call.name);
            let names: Vec<_> = toolbox.tools().iter().map(|tool| tool.name).collect();
            let effect = match call.name.as_str() {
                _ if end.is_some() => Err(Error::input(
                    "it came after your last call, and was not carried out",
                )),
                "report"
                    if reply
                        .calls
                        .iter()
                        .filter(|other| other.name == call.name)
                        .count()
                        > 1 =>
                {
                    Err(Error::input("give one report, with all that you found"))
                }
                "finish" if has_failed => Err(Error::input("an earlier call of this reply failed")),
                name if !names.contains(&name) => Err(Error::input(format!(
                    "there is no such tool now. You have: {}",
                    names.join(", ")
                ))),
                _ if reply.cut_off && arguments::<serde_json::Value>(call).is_err() => {
                    Err(Error::input(cut_off))
                }
                _ if progress.made.get(&key) == Some(&key.2) => Err(Error::input(
                    "you have made this very call, and nothing has changed since. Do something else",
                )),
                _ => toolbox.call(call),
            };
            let Observation { line, text } = match effect {
                Ok(Effect::Seen(observation)) => {
                    is_new |= progress.made.insert(key, toolbox.tree()).is_none();
                    observation
                }
                Ok(Effect::End(line, value)) => {
                    end = Some(value);
                    Observation {
                        line,
                        text: "Noted.".into(),
                    }
                }
                Err(error) if error.kind == Kind::Input => {
                    has_failed = true;
                    let first = error.message.lines().next().unwrap_or_default();
                    Observation {
                        line: format!("{} failed: {first}", call.name),
                        text: format!("Error: {error}"),
                    }
                }
                Err(error) => return Err(error),
            };
            self.note_step(&line);
            self.conversation.add(Message {
                calls: vec![call.clone()],
                ..Message::new(Role::Tool, text)
            });
        }
        Ok((is_new, end))
    }

    /// Shows a step, and keeps it for the record.
    pub fn note_step(&mut self, line: &str) {
        let line = text::shorten(line, LINE_LENGTH);
        self.events.step(&line);
        self.steps.push((line, std::mem::take(&mut self.latest)));
    }

    /// For a step that was noted before its prompt was sent.
    pub fn charge_last_step(&mut self) {
        if let Some((_, tokens)) = self.steps.last_mut() {
            *tokens = std::mem::take(&mut self.latest);
        }
    }
}
