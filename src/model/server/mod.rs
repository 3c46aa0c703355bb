//! A model behind a server: a provider's, or one such as Ollama or llama-server.

mod client;
mod connect;
mod protocol;
mod quirks;
mod refusal;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use serde_json::Value;

pub use connect::offered;

use super::address::{Address, Protocol};
use super::{Model, Prompt, Reply, Role, SIDE_BY_SIDE, Take, ToolCall, Usage, reply, tool};
use crate::error::Result;
use crate::event::{Events, Unit};
use crate::interrupt;
use client::{ServerClient, StreamProgress};
use protocol::{FinishReason, StreamedReply};
use quirks::Quirks;
use refusal::{RequestFailure, overflow};

/// The tokens that a model that thinks gets beyond a reply's budget.
const THINKING_TOKENS: usize = 16_384;

/// One model of a server, with what is known of both.
pub struct Server {
    client: ServerClient,
    address: Address,
    protocol: Protocol,
    /// The model's name, as the server calls it.
    model: String,
    /// The name for the record, which includes the host.
    name: String,
    /// The other machine that prompts end up on, if any.
    remote_host: Option<String>,
    context: usize,
    /// The most tokens that the model writes at once.
    max_reply_tokens: usize,
    /// Whether thinking can be turned off through the chat template.
    takes_template_options: bool,
    quirks: Quirks,
}

/// A request that is under way.
struct PendingRequest {
    request: Value,
    /// The request's limit on the reply.
    max_tokens: usize,
    /// The tokens so far. They are estimated until the server states them, at the reply's end.
    usage: Usage,
}

impl PendingRequest {
    /// Replaces this request's estimate, here and in `total`, by what the server has stated. A
    /// request that failed counts for nothing.
    fn settle_usage(&mut self, ending: &Result<StreamedReply, RequestFailure>, total: &mut Usage) {
        let stated = match ending {
            Ok(reply) => reply.usage.unwrap_or(self.usage),
            Err(_) => Usage::default(),
        };
        total.tokens_in = total.tokens_in - self.usage.tokens_in + stated.tokens_in;
        total.tokens_out = total.tokens_out - self.usage.tokens_out + stated.tokens_out;
        total.tokens_cached += stated.tokens_cached;
        self.usage = stated;
    }
}

/// What a request's thread tells the thread that waits for the replies.
enum RequestUpdate {
    Progress(StreamProgress),
    End(Result<StreamedReply, RequestFailure>),
}

impl Model for Server {
    fn name(&self) -> &str {
        &self.name
    }

    fn remote_host(&self) -> Option<&str> {
        self.remote_host.as_deref()
    }

    fn context(&self) -> usize {
        self.context
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context.saturating_sub(estimate_tokens(prompt)))
    }

    /// Returning hangs up on the requests that are left, which makes the server stop writing.
    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let (sender, updates) = mpsc::channel();
        let mut waiting = VecDeque::from_iter(0..prompts.len());
        let mut calls = HashMap::new();
        loop {
            while calls.len() < SIDE_BY_SIDE
                && let Some(index) = waiting.pop_front()
            {
                let call = self.send(&prompts[index], index, sender.clone())?;
                usage.tokens_in += call.usage.tokens_in;
                calls.insert(index, call);
            }
            if calls.is_empty() {
                return Ok(());
            }
            // The wait is short, so that Ctrl-C is noticed while the server is silent.
            interrupt::check()?;
            let Ok((index, update)) = updates.recv_timeout(Duration::from_millis(50)) else {
                continue;
            };
            match update {
                RequestUpdate::Progress(StreamProgress::Retry(why)) => {
                    events.notice(format!("{why}; trying again"))
                }
                RequestUpdate::Progress(StreamProgress::Text(text)) => {
                    // An event is about one token.
                    if let Some(call) = calls.get_mut(&index) {
                        call.usage.tokens_out += 1;
                    }
                    usage.tokens_out += 1;
                    if index == 0 && prompts[0].is_reply_for_people() {
                        events.stream(text);
                    } else {
                        events.progress(usage.tokens_out as u64, 0, Unit::Written);
                    }
                }
                RequestUpdate::End(ending) => {
                    let Some(mut call) = calls.remove(&index) else {
                        continue;
                    };
                    call.settle_usage(&ending, usage);
                    let Some(reply) = self.conclude(&prompts[index], &call, ending, events)? else {
                        waiting.push_front(index);
                        continue;
                    };
                    if take(index, reply)?.is_break() {
                        return Ok(());
                    }
                }
            }
        }
    }
}

impl Server {
    /// The limit on a reply to `prompt`, with its thinking. Fails if the prompt leaves no room.
    fn max_tokens(&self, prompt: &Prompt) -> Result<usize> {
        let thinking = if self.quirks.thinks {
            THINKING_TOKENS
        } else {
            0
        };
        let room = self.room(prompt)?;
        if room == 0 {
            let detail = format!(
                "about {} tokens, for {}",
                estimate_tokens(prompt),
                self.context
            );
            return Err(overflow(&detail));
        }
        let wanted = prompt.generation.max_new_tokens.saturating_add(thinking);
        let accepted = self.quirks.lowered_limit.unwrap_or(self.max_reply_tokens);
        Ok(wanted.min(room).min(accepted))
    }

    /// Starts a request on a thread of its own, so that Ctrl-C need not wait for the server.
    fn send(
        &self,
        prompt: &Prompt,
        index: usize,
        updates: Sender<(usize, RequestUpdate)>,
    ) -> Result<PendingRequest> {
        let max_tokens = self.max_tokens(prompt)?;
        let request = self.request(prompt, max_tokens);
        let client = self.client.clone();
        let protocol = self.protocol;
        let body = request.clone();
        std::thread::spawn(move || {
            // Sending fails once nobody waits for the reply, and that ends the request.
            let ending = client.chat(protocol, &body, &|piece| {
                updates
                    .send((index, RequestUpdate::Progress(piece)))
                    .is_ok()
            });
            if let Some(ending) = ending.transpose() {
                let _ = updates.send((index, RequestUpdate::End(ending)));
            }
        });
        let usage = Usage {
            tokens_in: estimate_tokens(prompt),
            ..Usage::default()
        };
        Ok(PendingRequest {
            request,
            max_tokens,
            usage,
        })
    }

    /// Makes a reply of a request that has ended. `None` means that it has shown a quirk of the
    /// server, and that the prompt is to be sent again.
    fn conclude(
        &mut self,
        prompt: &Prompt,
        call: &PendingRequest,
        ending: Result<StreamedReply, RequestFailure>,
        events: &Events,
    ) -> Result<Option<Reply>> {
        let streamed = match ending {
            // Another request has shown a quirk meanwhile, which may be the cause here too.
            Err(RequestFailure::Rejected(..))
                if self.request(prompt, self.max_tokens(prompt)?) != call.request =>
            {
                return Ok(None);
            }
            Err(RequestFailure::Rejected(error, said)) => {
                let change = self
                    .quirks
                    .adapt(&call.request, call.max_tokens, &said)
                    .ok_or_else(|| error.clone())?;
                events.info(format!("{error}; going on {change}"));
                return Ok(None);
            }
            ending => ending?,
        };
        let Usage {
            tokens_in,
            tokens_out,
            ..
        } = call.usage;
        if streamed.usage.is_some() && self.has_truncated(prompt, tokens_in) {
            return Err(overflow(&format!(
                "it read only {tokens_in} of about {} tokens",
                estimate_tokens(prompt)
            )));
        }
        if let Some(FinishReason::Unreadable(fault)) = &streamed.end {
            return Ok(Some(Reply {
                text: String::new(),
                calls: Vec::new(),
                cut_off: false,
                fault: Some(fault.clone()),
                tokens_in,
                tokens_out,
            }));
        }
        let text = reply::after_thinking(&streamed.text);
        if let Some(phase) = streamed.phase {
            self.quirks.phases.insert(text.into(), phase);
        }
        let cut_off = streamed.end == Some(FinishReason::CutOff);
        let has_thought = streamed.has_thought || text.len() < streamed.text.len();
        // The thinking has used up tokens that were meant for the answer. The next request has room
        // for both, so this happens only once to a prompt.
        if cut_off && has_thought {
            self.quirks.thinks = true;
            if self.max_tokens(prompt)? > call.max_tokens {
                events.info("The model thinks before it answers, so its replies get more room");
                return Ok(None);
            }
        }
        let mut calls: Vec<_> = streamed.calls.into_iter().map(|(_, call)| call).collect();
        if let Some(first) = calls.first_mut()
            && !streamed.thoughts.is_empty()
        {
            self.keep_thoughts(first, streamed.thoughts.into_values().collect());
        }
        // Some servers leave a call in the text. JSON that prose goes on from may be only a
        // quotation, so it must end the reply, or begin one whose end is lost.
        let holds_calls = if cut_off {
            starts_with_json(text)
        } else {
            ends_in_json(text)
        };
        if calls.is_empty() && !prompt.tools.is_empty() && holds_calls {
            calls = tool::calls_in(text);
        }
        Ok(Some(Reply {
            text: text.into(),
            calls,
            cut_off,
            fault: None,
            tokens_in,
            tokens_out,
        }))
    }

    /// Keeps a reply's thinking under the id of its first call, which gets a new id if it has none
    /// of its own.
    fn keep_thoughts(&mut self, first: &mut ToolCall, thoughts: Vec<Value>) {
        if first.id.is_empty() || self.quirks.thoughts.contains_key(&first.id) {
            first.id = format!("call{:016x}", fastrand::u64(..));
        }
        self.quirks.thoughts.insert(first.id.clone(), thoughts);
    }

    /// Whether the server's count shows that it dropped a part of the prompt.
    fn has_truncated(&self, prompt: &Prompt, read: usize) -> bool {
        if self.protocol == Protocol::Ollama {
            // An old Ollama leaves cached tokens out of its count, so a low count shows nothing. It
            // cuts a prompt to the context's size.
            return read >= self.context;
        }
        // A word takes a token or more.
        let words: usize = prompt
            .messages
            .iter()
            .map(|message| message.content.split_whitespace().count())
            .sum();
        read > 0 && words > 500 && read < words * 3 / 4
    }
}

/// Whether a JSON object is the first thing in `text`, but for the mark that opens a call.
fn starts_with_json(text: &str) -> bool {
    let unmarked = text.trim_start().trim_start_matches("<tool_call>");
    unmarked.trim_start().starts_with('{')
}

/// Whether a JSON object is the last thing in `text`, but for the marks that close a call.
fn ends_in_json(text: &str) -> bool {
    text.trim_end()
        .trim_end_matches("</tool_call>")
        .trim_end_matches(['`', ']', ' ', '\n'])
        .ends_with('}')
}

/// Estimates a prompt's tokens, since only the server has the tokenizer.
fn estimate_tokens(prompt: &Prompt) -> usize {
    // Code has three to four bytes a token, and Chinese three.
    const BYTES_PER_TOKEN: usize = 3;
    // A template puts a role and some marks around each message.
    const TOKENS_PER_MESSAGE: usize = 8;
    let mut tokens = 0;
    for message in &prompt.messages {
        let mut bytes = message.content.len();
        // A tool's result names its call too, but does not repeat the arguments.
        if message.role == Role::Assistant {
            for call in &message.calls {
                bytes += call.arguments.len();
            }
        }
        for tool in &message.offers {
            bytes += tool.declaration().to_string().len();
        }
        tokens += bytes / BYTES_PER_TOKEN + TOKENS_PER_MESSAGE;
    }
    tokens
}
