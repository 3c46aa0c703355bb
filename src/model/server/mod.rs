//! A model behind a server: a provider's, or one such as Ollama or llama-server.

mod client;
mod connect;
mod learnt;
mod protocol;
mod refusal;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use serde_json::Value;

pub use connect::offered;

use super::address::{Address, Protocol};
use super::{Message, Model, Prompt, Reply, Role, SIDE_BY_SIDE, Take, Usage, reply, tool};
use crate::error::Result;
use crate::event::{Events, Unit};
use crate::interrupt;
use client::{Client, Piece};
use learnt::Learnt;
use protocol::{End, Heard};
use refusal::{Fault, overflow};

/// What a model that thinks gets beyond a reply's budget.
const THINKING_TOKENS: usize = 16_384;

pub struct Server {
    client: Client,
    address: Address,
    protocol: Protocol,
    /// As the server calls it.
    model: String,
    name: String,
    remote_host: Option<String>,
    context: usize,
    /// The most tokens that the model writes at once.
    most_reply: usize,
    /// Thinking can be turned off through the chat template.
    takes_template_options: bool,
    learnt: Learnt,
}

/// A request that is under way.
struct Call {
    request: Value,
    could_think: bool,
    /// Estimated until the server states it, which it does only at a reply's end.
    usage: Usage,
}

enum News {
    Piece(Piece),
    End(Result<Heard, Fault>),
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
        Ok(self.context.saturating_sub(estimate(prompt)))
    }

    /// Returning hangs up on the requests that are left, which makes the server stop writing.
    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let (sender, news) = mpsc::channel();
        let (mut waiting, mut calls) = (VecDeque::from_iter(0..prompts.len()), HashMap::new());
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
            interrupt::check()?;
            match news.recv_timeout(Duration::from_millis(50)) {
                Err(_) => {}
                Ok((_, News::Piece(Piece::Retry(why)))) => {
                    events.notice(format!("{why}; trying again"))
                }
                Ok((index, News::Piece(Piece::Text(text)))) => {
                    calls
                        .entry(index)
                        .and_modify(|call| call.usage.tokens_out += 1);
                    usage.tokens_out += 1;
                    match index == 0 && prompts[0].tools.is_empty() {
                        true => events.stream(text),
                        false => events.progress(usage.tokens_out as u64, 0, Unit::Written),
                    }
                }
                Ok((index, News::End(ending))) => {
                    let Some(call) = calls.remove(&index) else {
                        continue;
                    };
                    let stated = ending
                        .as_ref()
                        .map_or(Usage::default(), |heard| heard.usage.unwrap_or(call.usage));
                    usage.tokens_in = usage.tokens_in - call.usage.tokens_in + stated.tokens_in;
                    usage.tokens_out = usage.tokens_out - call.usage.tokens_out + stated.tokens_out;
                    usage.tokens_cached += stated.tokens_cached;
                    let call = Call {
                        usage: stated,
                        ..call
                    };
                    match self.conclude(&prompts[index], &call, ending, events)? {
                        None => waiting.push_front(index),
                        Some(reply) => {
                            if take(index, reply)?.is_break() {
                                return Ok(());
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Server {
    fn most_tokens(&self, prompt: &Prompt) -> Result<usize> {
        let thinking = if self.learnt.thinks && !self.learnt.has_low_limit {
            THINKING_TOKENS
        } else {
            0
        };
        match self.room(prompt)? {
            0 => Err(overflow(&format!(
                "about {} tokens, for {}",
                estimate(prompt),
                self.context
            ))),
            room => Ok(prompt
                .generation
                .max_new_tokens
                .saturating_add(thinking)
                .min(room)
                .min(self.most_reply)),
        }
    }

    /// The request has a thread of its own, so that Ctrl-C need not wait for the server.
    fn send(&self, prompt: &Prompt, index: usize, news: Sender<(usize, News)>) -> Result<Call> {
        let request = self.request(prompt, self.most_tokens(prompt)?);
        let (client, protocol, body) = (self.client.clone(), self.protocol, request.clone());
        std::thread::spawn(move || {
            let ending = client.chat(protocol, &body, &|piece| {
                news.send((index, News::Piece(piece))).is_ok()
            });
            ending
                .transpose()
                .map(|ending| news.send((index, News::End(ending))).is_ok())
        });
        let usage = Usage {
            tokens_in: estimate(prompt),
            ..Usage::default()
        };
        Ok(Call {
            request,
            could_think: self.learnt.thinks,
            usage,
        })
    }

    /// `None` if the prompt is to be sent again, by what has been learnt.
    fn conclude(
        &mut self,
        prompt: &Prompt,
        call: &Call,
        ending: Result<Heard, Fault>,
        events: &Events,
    ) -> Result<Option<Reply>> {
        let heard = match ending {
            // Another reply has brought the same lesson meanwhile.
            Err(Fault::Request(..))
                if self.request(prompt, self.most_tokens(prompt)?) != call.request =>
            {
                return Ok(None);
            }
            Err(Fault::Request(error, said)) => {
                let change = self
                    .learnt
                    .adapt(&call.request, &said)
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
        if heard.usage.is_some() && self.has_cut(prompt, tokens_in) {
            return Err(overflow(&format!(
                "it read only {tokens_in} of about {} tokens",
                estimate(prompt)
            )));
        }
        let (text, cut_off) = (
            reply::after_thinking(&heard.text),
            heard.end == Some(End::CutOff),
        );
        if cut_off && !call.could_think && (heard.has_thought || text.len() < heard.text.len()) {
            events.info("The model thinks before it answers, so its replies get more room");
            self.learnt.thinks = true;
            return Ok(None);
        }
        let mut calls: Vec<_> = heard.calls.into_iter().map(|(_, call)| call).collect();
        if let Some(first) = calls.first_mut().filter(|_| !heard.thoughts.is_empty()) {
            if first.id.is_empty() || self.learnt.thoughts.contains_key(&first.id) {
                first.id = format!("call{:016x}", fastrand::u64(..));
            }
            self.learnt
                .thoughts
                .insert(first.id.clone(), heard.thoughts.into_values().collect());
        }
        // One that prose goes on from may be only a quotation.
        let ends_in_json = text
            .trim_end()
            .trim_end_matches("</tool_call>")
            .trim_end_matches(['`', ']', ' ', '\n'])
            .ends_with('}');
        if calls.is_empty() && !prompt.tools.is_empty() && !cut_off && ends_in_json {
            calls = tool::calls_in(text);
        }
        Ok(Some(Reply {
            text: text.into(),
            calls,
            cut_off,
            tokens_in,
            tokens_out,
        }))
    }

    /// Whether the server's count shows that it dropped a part of the prompt.
    fn has_cut(&self, prompt: &Prompt, read: usize) -> bool {
        if self.protocol == Protocol::Ollama {
            // An old one leaves cached tokens out of its count, and cuts a prompt to the context's size.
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

/// The tokenizer is the server's secret. Code has three to four bytes a token, and Chinese three.
fn estimate(prompt: &Prompt) -> usize {
    let tokens = |message: &Message| {
        let calls = message
            .calls
            .iter()
            .filter(|_| message.role == Role::Assistant);
        let tools = message
            .offers
            .iter()
            .map(|tool| tool.declaration().to_string().len());
        (message.content.len()
            + calls
                .map(|call| call.arguments.len())
                .chain(tools)
                .sum::<usize>())
            / 3
            + 8
    };
    prompt.messages.iter().map(tokens).sum()
}
