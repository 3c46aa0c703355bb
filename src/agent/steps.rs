//! The tool loop: ask the model, carry out its calls, and stop when it ends or gets nowhere.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ANSWER_ROOM, Agent, Browser};
use crate::error::{Error, Kind, Result};
use crate::git::Oid;
use crate::model::{Message, Reply, Role, Tool, ToolCall};
use crate::record::Cost;
use crate::text;

/// A call's line in the terminal and the record has at most this many characters.
const LINE_LENGTH: usize = 120;

/// The tools that end a stage. They stay on offer however often the model has misused them.
const ENDING_TOOLS: [&str; 3] = ["finish", "intent", "report"];

/// What the model is told of a reply that was cut off.
fn cut_off_advice(reply: &Reply) -> String {
    format!(
        "the reply was cut off after {}, being too long or repeating itself. \
         Its complete calls were carried out. Do the rest in shorter replies",
        text::count(reply.tokens_out, "token")
    )
}

/// The tools of one stage of a task.
pub trait Toolbox {
    /// An enum with a variant for each tool, which has the tool's name and holds its arguments.
    type Call: DeserializeOwned;

    /// What the stage ends with.
    type End;

    /// The tools that the model may call now.
    fn tools(&self) -> Vec<Tool>;

    /// The tree that the tools work on.
    fn tree(&self) -> Oid;

    /// Carries out one call. An input error is the model's mistake, and goes back to it. Any other,
    /// such as a failure of git or of the disk, ends the stage.
    fn call(&mut self, call: Self::Call) -> Result<Effect<Self::End>>;

    /// What the stage ends with when the model is stopped at a limit, for this reason.
    fn stopped(reason: String) -> Self::End;

    /// The files as they are now and the task's base, if a model that is stuck in this stage gets a
    /// fresh start from them.
    fn state_of_work(&self) -> Option<(Browser<'_>, Oid)> {
        None
    }
}

/// What came of a call that worked.
pub enum Effect<End> {
    /// The stage goes on.
    Seen(Observation),
    /// The stage is over. The text is the step's line for people.
    End(String, End),
}

/// A tool's result, worded for both of its readers.
pub struct Observation {
    /// The step's line in the terminal and the record.
    pub line: String,
    /// What the model is told.
    pub text: String,
}

/// The limits at which a model is stopped.
pub struct StepLimits<'a> {
    /// The most replies in all.
    pub replies: usize,
    /// The most replies in a row that bring nothing new. Twice as many in all are the limit too,
    /// once they are a third of the replies.
    pub wasted: usize,
    /// The most replies in a row that change no file.
    pub idle: usize,
    /// Says whether the stage has used its share, given the cost so far and the tokens of the
    /// latest prompt.
    pub is_spent: &'a dyn Fn(Cost, usize) -> bool,
}

/// A call together with the tree that it was made on. The same one would give the same result.
#[derive(PartialEq, Eq, Hash)]
struct CallKey {
    name: String,
    arguments: String,
    tree: Oid,
}

impl CallKey {
    fn new(call: &ToolCall, tree: Oid) -> Self {
        Self {
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            tree,
        }
    }
}

/// How a stage has gone so far, counted as in [`StepLimits`].
#[derive(Default)]
struct StageProgress {
    replies: usize,
    wasted_in_row: usize,
    wasted: usize,
    idle: usize,
    has_started_afresh: bool,
    /// The tool of the latest call.
    last_tool: String,
    /// The calls that worked, each with the tree that it left.
    made: HashMap<CallKey, Oid>,
}

impl StageProgress {
    /// Counts a reply that did not end the stage.
    fn count<End>(&mut self, outcome: &ReplyOutcome<End>) {
        self.replies += 1;
        if outcome.is_new {
            self.wasted_in_row = 0;
        } else {
            self.wasted += 1;
            self.wasted_in_row += 1;
        }
        if outcome.has_changed_tree {
            self.idle = 0;
        } else {
            self.idle += 1;
        }
    }

    fn is_stuck(&self, limits: &StepLimits) -> bool {
        let most_wasted = (2 * limits.wasted).max(self.replies / 3);
        self.wasted_in_row >= limits.wasted || self.wasted >= most_wasted
    }

    /// Why the model is stopped, if it has reached one of `limits`.
    fn why_stop(&self, limits: &StepLimits) -> Option<String> {
        if self.is_stuck(limits) {
            Some("the model kept repeating itself, or its calls kept failing".into())
        } else if self.idle >= limits.idle {
            let steps = text::count(self.idle, "step");
            Some(format!("the model changed nothing in {steps}"))
        } else if self.replies >= limits.replies {
            let steps = text::count(self.replies, "step");
            Some(format!("the model reached its limit of {steps}"))
        } else {
            None
        }
    }

    /// Fails for a call that has been made on this tree and left it as it was. One that changed the
    /// tree may come again, because the model may have undone it.
    fn require_new(&self, key: &CallKey) -> Result<()> {
        if self.made.get(key) == Some(&key.tree) {
            return Err(Error::input(
                "you have made this very call, and nothing has changed since. Do something else",
            ));
        }
        Ok(())
    }
}

/// What the calls of one reply have brought.
struct ReplyOutcome<End> {
    /// Whether a call worked that had not been made before.
    is_new: bool,
    has_changed_tree: bool,
    has_failed: bool,
    end: Option<End>,
}

impl<End> ReplyOutcome<End> {
    /// Fails where the other calls of `reply` rule out `call`.
    fn require_room_for(&self, call: &ToolCall, reply: &Reply) -> Result<()> {
        let of_same_tool = reply.calls.iter().filter(|other| other.name == call.name);
        let problem = if self.end.is_some() {
            "it came after your last call, and was not carried out"
        } else if call.name == "report" && of_same_tool.count() > 1 {
            // The first would end the review, and the findings in the others would be lost.
            "give one report, with all that you found"
        } else if call.name == "finish" && self.has_failed {
            // The model wrote "done" before it could know of the failure.
            "an earlier call of this reply failed"
        } else {
            return Ok(());
        };
        Err(Error::input(problem))
    }
}

/// Reads a tool's arguments as `T`, or gives an error for the model.
pub fn read_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).map_err(|cause| misfit(&cause))
}

fn misfit(cause: &serde_json::Error) -> Error {
    // A person is shown only the first line, and the parser's words are for the model.
    Error::input(format!("the arguments do not fit the tool\n{cause}"))
}

/// Turns what the model wrote in `reply` into a call of one of the tools on offer.
fn parse_call<T: Toolbox>(toolbox: &T, call: &ToolCall, reply: &Reply) -> Result<T::Call> {
    let names: Vec<_> = toolbox.tools().into_iter().map(|tool| tool.name).collect();
    if !names.contains(&call.name) {
        return Err(Error::input(format!(
            "there is no such tool now. You have: {}",
            names.join(", ")
        )));
    }
    let arguments = match serde_json::from_str(&call.arguments) {
        Ok(arguments) => arguments,
        // The JSON is broken only because it was cut, so the model is told to do less.
        Err(_) if reply.cut_off => return Err(Error::input(cut_off_advice(reply))),
        // Some servers send no text at all for a call without arguments.
        Err(_) if call.arguments.trim().is_empty() => json!({}),
        Err(cause) => return Err(misfit(&cause)),
    };
    // Serde spells a variant as an object whose one key is the variant's name.
    read_arguments(json!({call.name.as_str(): arguments}))
}

impl Agent {
    /// Lets the model work with `toolbox` until it ends the stage or is stopped.
    pub fn work<T: Toolbox>(&mut self, toolbox: &mut T, limits: &StepLimits) -> Result<T::End> {
        let mut progress = StageProgress::default();
        loop {
            let reply = self.next_reply(toolbox.tools(), &mut progress)?;
            let outcome = self.carry_out(&reply, toolbox, &mut progress)?;
            if let Some(end) = outcome.end {
                return Ok(end);
            }
            progress.count(&outcome);
            if progress.is_stuck(limits)
                && !progress.has_started_afresh
                && progress.replies < limits.replies
                && let Some((browser, base)) = toolbox.state_of_work()
            {
                self.start_afresh(&browser, base)?;
                progress = StageProgress {
                    replies: progress.replies,
                    has_started_afresh: true,
                    ..StageProgress::default()
                };
            }
            if let Some(reason) = progress.why_stop(limits) {
                return Ok(T::stopped(reason));
            }
            if (limits.is_spent)(self.cost, reply.tokens_in) {
                return Ok(T::stopped("its share is spent".into()));
            }
        }
    }

    /// Asks for the next step, and adds the reply to the conversation.
    fn next_reply(&mut self, tools: Vec<Tool>, progress: &mut StageProgress) -> Result<Reply> {
        if self.make_room(None, ANSWER_ROOM.max(self.context() / 8))? {
            // What was dropped may have to be read again.
            progress.made.clear();
        }
        let mut prompt = self.greedy(self.conversation.messages(None));
        prompt.tools = tools;
        // The usual limit spares a processor minutes of runaway text. A server is quick, and its
        // model may write several files at once.
        if !self.is_in_process() && self.generation.given.max_new_tokens.is_none() {
            prompt.generation.max_new_tokens = self.context();
        }
        // A model that is stuck on one tool has to try another.
        if progress.wasted_in_row > 1 && prompt.tools.len() > 1 {
            prompt.tools.retain(|tool| {
                tool.name != progress.last_tool || ENDING_TOOLS.contains(&tool.name.as_str())
            });
        }
        // The likeliest reply has just led nowhere, and would come again.
        prompt.generation.do_sample |= progress.wasted_in_row > 0 && self.generation.do_sample;

        prompt.generation.do_sample |= self.always_samples;

        let mut reply = self.ask(prompt)?;
        // Servers match a result to its call by an id, which not every model gives.
        for (number, call) in reply.calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call{:03}{number:02}", self.asked);
            }
        }
        // Half a reply would only be an example to follow.
        let said = if reply.cut_off && reply.calls.is_empty() {
            "[cut off]"
        } else if reply.fault.is_some() {
            "[unreadable]"
        } else {
            &reply.text
        };
        self.conversation.add(Message {
            calls: reply.calls.clone(),
            ..Message::new(Role::Assistant, said)
        });
        Ok(reply)
    }

    /// Carries out the calls of `reply`, and adds the result of each to the conversation.
    fn carry_out<T: Toolbox>(
        &mut self,
        reply: &Reply,
        toolbox: &mut T,
        progress: &mut StageProgress,
    ) -> Result<ReplyOutcome<T::End>> {
        if reply.calls.is_empty() {
            self.ask_for_a_call(reply);
        }
        let tree_before = toolbox.tree();
        let mut outcome = ReplyOutcome {
            is_new: false,
            has_changed_tree: false,
            has_failed: false,
            end: None,
        };
        for call in &reply.calls {
            let key = CallKey::new(call, toolbox.tree());
            progress.last_tool.clone_from(&call.name);
            let effect = outcome.require_room_for(call, reply).and_then(|()| {
                let parsed = parse_call(toolbox, call, reply)?;
                progress.require_new(&key)?;
                toolbox.call(parsed)
            });
            let observation = match effect {
                Ok(Effect::Seen(observation)) => {
                    outcome.is_new |= progress.made.insert(key, toolbox.tree()).is_none();
                    observation
                }
                Ok(Effect::End(line, end)) => {
                    outcome.end = Some(end);
                    Observation {
                        line,
                        text: "Noted.".into(),
                    }
                }
                Err(error) if error.kind == Kind::Input => {
                    outcome.has_failed = true;
                    let first_line = error.message.lines().next().unwrap_or_default();
                    Observation {
                        line: format!("{} failed: {first_line}", call.name),
                        text: format!("Error: {error}"),
                    }
                }
                Err(error) => return Err(error),
            };
            self.conversation.seen_tree = Some(toolbox.tree());
            self.note_step(&observation.line);
            self.conversation.add(Message {
                calls: vec![call.clone()],
                ..Message::new(Role::Tool, observation.text)
            });
        }
        // A call that was cut in the middle has had this as its error.
        if reply.cut_off
            && let Some(last) = reply.calls.last()
            && serde_json::from_str::<Value>(&last.arguments).is_ok()
        {
            self.tell(&format!("Note: {}.", cut_off_advice(reply)));
        }
        outcome.has_changed_tree = toolbox.tree() != tree_before;
        Ok(outcome)
    }

    /// Answers a reply that called no tool.
    fn ask_for_a_call(&mut self, reply: &Reply) {
        if reply.cut_off {
            self.note_step("a reply was cut off");
            self.tell(&format!("Error: {}.", cut_off_advice(reply)));
        } else if let Some(fault) = &reply.fault {
            self.note_step("the server could not read a call");
            self.tell(&format!(
                "Error: your call could not be read ({fault}). Write it again, in the tool's exact form."
            ));
        } else {
            self.note_step("a reply called no tool");
            self.tell("Go on by calling one of your tools.");
        }
    }

    /// Shows a step, and keeps it for the record.
    pub fn note_step(&mut self, line: &str) {
        let line = text::shorten(line, LINE_LENGTH);
        self.events.step(&line);
        self.steps.push((line, std::mem::take(&mut self.latest)));
    }

    /// Gives the latest prompt's tokens to a step that was noted before that prompt was sent.
    pub fn charge_last_step(&mut self) {
        if let Some((_, tokens)) = self.steps.last_mut() {
            *tokens = std::mem::take(&mut self.latest);
        }
    }
}
