//! A model behind an OpenAI-compatible server, such as llama-server, Ollama or vLLM.

mod client;
mod preamble;
mod request;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use serde_json::Value;

use super::catalog::Address;
use super::settings::Settings;
use super::text::Text;
use super::{Model, Prompt, Reply, SIDE_BY_SIDE, Sources, Take, ToolCall, Usage, tool};
use crate::error::{Error, Result};
use crate::event::{Events, Unit};
use crate::{interrupt, text};
use client::{Client, Piece};
use preamble::Preamble;
use request::estimate;

/// For a server that does not state its context. Ollama has this much by default, and silently
/// cuts a longer prompt.
const ASSUMED_CONTEXT: usize = 4096;
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Server {
    client: Client,
    address: Address,
    /// As the server calls it.
    model: String,
    name: String,
    context: usize,
    /// Otherwise tools are described in the prompt, and a call is a reply that is held to a schema.
    has_tool_calls: bool,
}

impl Server {
    pub fn connect(
        address: &Address,
        sources: &Sources,
        settings: &Settings,
        events: &Events,
    ) -> Result<Self> {
        let host = &address.host;
        events.step(format!("Connecting to {host}"));
        let client = Client::new(address, sources.server_key.clone(), settings.timeout.unwrap_or(TIMEOUT))?;
        let listing = client.get(&format!("{}/models", address.base))?.unwrap_or_default();
        let listed = listing["data"].as_array().map_or(&[][..], Vec::as_slice);
        let ids: Vec<_> = listed.iter().filter_map(|model| model["id"].as_str()).collect();
        let model = match (&address.model, ids.as_slice()) {
            (Some(named), _) => named.clone(),
            (None, [only]) => (*only).into(),
            (None, []) => {
                return Err(Error::input(format!("{}/models lists no model", address.base))
                    .hint("check the URL, or name the model after it: URL#MODEL"));
            }
            (None, _) => {
                return Err(Error::input(format!(
                    "{host} has several models: {}",
                    text::one_line(&text::some_of(&ids))
                ))
                .hint(format!("name one: --model '{}#MODEL'", address.base)));
            }
        };
        let properties = LazyCell::new(|| {
            let root = address.base.strip_suffix("/v1");
            root.and_then(|root| client.get(&format!("{root}/props")).ok()?).unwrap_or_default()
        });
        let stated = || {
            let entry = listed.iter().find(|entry| entry["id"] == model).unwrap_or(&Value::Null);
            let sizes = [&entry["max_model_len"], &entry["context_length"]];
            let size = sizes.into_iter().find_map(Value::as_u64);
            size.or_else(|| properties["default_generation_settings"]["n_ctx"].as_u64())
                .filter(|&size| size > 0)
        };
        let context = settings.context.or_else(|| stated().map(|size| size as usize)).unwrap_or_else(|| {
            events.notice(format!(
                "{host} does not state its context, so {ASSUMED_CONTEXT} tokens are assumed; `git config agent.context N` sets it"
            ));
            ASSUMED_CONTEXT
        });
        if !address.is_loopback() {
            let clear = if address.base.starts_with("http:") { ", without encryption" } else { "" };
            events.notice(format!("code will leave this machine for {host}{clear}"));
        }
        // llama-server calls a model by its file's path.
        let is_path = model.starts_with(['/', '.', '~']) || model.ends_with(".gguf");
        let short = model.rsplit(['/', '\\']).next().filter(|_| is_path).unwrap_or(&model);
        let name = format!("{} at {host}", text::shorten(short, 100));
        let has_tool_calls = properties["chat_template_caps"]["supports_tools"] != false;
        Ok(Self { client, address: address.clone(), model, name, context, has_tool_calls })
    }
}

/// A reply in progress. Dropping it hangs up, which makes the server stop writing.
struct Call<'a> {
    preamble: Preamble,
    text: Text<'a>,
    tool_calls: Vec<(usize, ToolCall)>,
    events: Events,
    usage: Usage,
    abandoned: Abandon,
}

struct Abandon(Arc<AtomicBool>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'a> Call<'a> {
    fn new(prompt: &'a Prompt, events: Events) -> Self {
        let usage = Usage { tokens_in: estimate(prompt), tokens_out: 0 };
        let preamble = Preamble::new(&prompt.opening);
        Self {
            preamble,
            text: Text::new(prompt),
            tool_calls: Vec::new(),
            events,
            usage,
            abandoned: Abandon(Arc::default()),
        }
    }

    /// It has a thread of its own, so that Ctrl-C need not wait for the server.
    fn send(&self, client: Client, request: Value, index: usize, pieces: Sender<(usize, Result<Piece>)>) {
        let abandoned = self.abandoned.0.clone();
        std::thread::spawn(move || {
            let pass_on =
                |piece| pieces.send((index, Ok(piece))).is_ok() && !abandoned.load(Ordering::Relaxed);
            if let Err(error) = client.chat(&request, &pass_on) {
                let _ = pieces.send((index, Err(error)));
            }
        });
    }

    /// A piece with a name opens a call, since some servers give every call the same place.
    fn extend_call(&mut self, place: usize, piece: ToolCall) {
        let is_same = |(at, call): &&mut (usize, ToolCall)| {
            *at == place && (piece.name.is_empty() || !piece.id.is_empty() && piece.id == call.id)
        };
        match self.tool_calls.iter_mut().rfind(is_same) {
            Some((_, call)) => call.arguments += &piece.arguments,
            None => self.tool_calls.push((place, piece)),
        }
    }

    fn finish(self, prompt: &Prompt, cut_off: bool) -> Reply {
        let Usage { tokens_in, tokens_out } = self.usage;
        let text = self.text.finish(&self.events);
        let mut calls: Vec<_> = self.tool_calls.into_iter().map(|(_, call)| call).collect();
        if calls.is_empty() && !prompt.tools.is_empty() {
            calls.extend(tool::call_in(&text));
        }
        Reply { text, calls, cut_off, tokens_in, tokens_out }
    }
}

impl Model for Server {
    fn name(&self) -> &str {
        &self.name
    }

    fn remote_host(&self) -> Option<&str> {
        Some(self.address.host.as_str()).filter(|_| !self.address.is_loopback())
    }

    fn context(&self) -> usize {
        self.context
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context.saturating_sub(estimate(prompt)))
    }

    /// Servers do not say whether they take tools, except by refusing them.
    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let offers_tools = self.has_tool_calls && prompts.iter().any(|prompt| !prompt.tools.is_empty());
        let is_about_tools =
            |said: &str| said.contains("answered HTTP") && said.to_lowercase().contains("tool");
        match self.exchange(prompts, usage, events, take) {
            Err(error) if offers_tools && is_about_tools(&error.message) => {
                events.notice(format!("{error}; describing the tools in the prompt instead"));
                self.has_tool_calls = false;
                self.exchange(prompts, usage, events, take)
            }
            outcome => outcome,
        }
    }
}

impl Server {
    /// Tokens are estimated until the server states them, which it does only at a reply's end.
    fn exchange(&self, prompts: &[Prompt], usage: &mut Usage, events: &Events, take: Take) -> Result<()> {
        let (sender, pieces) = mpsc::channel();
        let mut calls: Vec<Option<Call>> = Vec::new();
        loop {
            while let Some(prompt) =
                prompts.get(calls.len()).filter(|_| calls.iter().flatten().count() < SIDE_BY_SIDE)
            {
                let is_streamed = calls.is_empty() && prompt.tools.is_empty();
                let call = Call::new(prompt, if is_streamed { events.clone() } else { Events::silent() });
                call.send(self.client.clone(), self.request(prompt)?, calls.len(), sender.clone());
                usage.tokens_in += call.usage.tokens_in;
                calls.push(Some(call));
            }
            if calls.iter().all(Option::is_none) {
                return Ok(());
            }
            interrupt::check()?;
            let Ok((index, piece)) = pieces.recv_timeout(Duration::from_millis(50)) else { continue };
            let is_streaming = calls[0].is_some() && prompts[0].tools.is_empty();
            let Some(call) = &mut calls[index] else { continue };
            let cut_off = match piece? {
                Piece::Retry(why) => {
                    events.notice(format!("{why}; trying again"));
                    let prompt = &prompts[index];
                    (call.preamble, call.text) = (Preamble::new(&prompt.opening), Text::new(prompt));
                    call.tool_calls.clear();
                    continue;
                }
                Piece::Call(place, piece) => {
                    call.extend_call(place, piece);
                    continue;
                }
                Piece::Text(text) => {
                    call.usage.tokens_out += 1;
                    usage.tokens_out += 1;
                    if !is_streaming {
                        events.progress(usage.tokens_out as u64, 0, Unit::Written);
                    }
                    if !call.text.push(call.preamble.pass(&text).as_bytes(), &call.events) {
                        continue;
                    }
                    false
                }
                Piece::End { cut_off, stated } => {
                    let stated = stated.unwrap_or(call.usage);
                    usage.tokens_in = usage.tokens_in - call.usage.tokens_in + stated.tokens_in;
                    usage.tokens_out = usage.tokens_out - call.usage.tokens_out + stated.tokens_out;
                    call.usage = stated;
                    cut_off
                }
            };
            if let Some(call) = calls[index].take()
                && take(index, call.finish(&prompts[index], cut_off))?.is_break()
            {
                return Ok(());
            }
        }
    }
}
