//! A model behind an OpenAI-compatible server, such as llama-server, Ollama or vLLM.

mod client;
mod preamble;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use serde_json::{Value, json};

use super::catalog::Address;
use super::settings::Settings;
use super::text::Text;
use super::{Model, Prompt, Reply, SIDE_BY_SIDE, Sources, Take, Usage};
use crate::error::{Error, Result};
use crate::event::{Events, Unit};
use crate::{interrupt, text};
use client::{Client, Piece};
use preamble::Preamble;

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
        let stated = || {
            let entry = listed.iter().find(|entry| entry["id"] == model).unwrap_or(&Value::Null);
            let properties = || client.get(&format!("{}/props", address.base.strip_suffix("/v1")?)).ok()?;
            let sizes = [&entry["max_model_len"], &entry["context_length"]];
            let size = sizes.into_iter().find_map(Value::as_u64);
            size.or_else(|| properties()?["default_generation_settings"]["n_ctx"].as_u64())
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
        Ok(Self { client, address: address.clone(), model, name, context })
    }

    fn request(&self, prompt: &Prompt) -> Result<Value> {
        let (settings, room) = (&prompt.generation, self.room(prompt)?);
        if room == 0 {
            return Err(client::overflow(&format!(
                "about {} tokens, for {}",
                estimate(prompt),
                self.context
            )));
        }
        let mut request = json!({
            "model": self.model,
            "messages": prompt.messages,
            "stream": true,
            "stream_options": {"include_usage": true},
            "max_tokens": settings.max_new_tokens.min(room),
            "temperature": if settings.do_sample { settings.temperature } else { 0.0 },
            "top_p": settings.top_p,
            // Servers differ in how wide a seed may be.
            "seed": (settings.seed ^ settings.seed >> 32 << 16) & 0x7FFF_FFFF,
        });
        // These are not in OpenAI's API, so they are sent only when the policy sets them.
        if settings.repetition_penalty != 1.0 {
            request["repetition_penalty"] = json!(settings.repetition_penalty);
            request["repeat_penalty"] = json!(settings.repetition_penalty);
        }
        if settings.min_new_tokens > 0 {
            request["min_tokens"] = json!(settings.min_new_tokens);
        }
        if let Some(schema) = &prompt.schema {
            let schema = json!({"name": "reply", "schema": without_patterns(schema.clone())});
            request["response_format"] = json!({"type": "json_schema", "json_schema": schema});
        }
        Ok(request)
    }
}

/// The tokenizer is the server's secret. Code has three to four bytes a token, and Chinese three.
fn estimate(prompt: &Prompt) -> usize {
    prompt.messages.iter().map(|message| message.content.len() / 3 + 8).sum()
}

/// Servers read patterns in different ways, and some then let a quote end the string.
fn without_patterns(mut schema: Value) -> Value {
    if let Some(keys) = schema.as_object_mut() {
        keys.retain(|key, value| key != "pattern" || !value.is_string());
        keys.values_mut().for_each(|value| *value = without_patterns(value.take()));
    }
    schema
}

/// A reply in progress. Dropping it hangs up, which makes the server stop writing.
struct Call<'a> {
    preamble: Preamble,
    text: Text<'a>,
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
        Self { preamble, text: Text::new(prompt), events, usage, abandoned: Abandon(Arc::default()) }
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

    fn finish(self, cut_off: bool) -> Reply {
        let Usage { tokens_in, tokens_out } = self.usage;
        Reply { text: self.text.finish(&self.events), cut_off, tokens_in, tokens_out }
    }
}

impl Model for Server {
    fn name(&self) -> &str {
        &self.name
    }

    fn remote_host(&self) -> Option<&str> {
        Some(self.address.host.as_str()).filter(|_| !self.address.is_loopback())
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context.saturating_sub(estimate(prompt)))
    }

    /// Tokens are estimated until the server states them, which it does only at a reply's end.
    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let (sender, pieces) = mpsc::channel();
        let mut calls: Vec<Option<Call>> = Vec::new();
        loop {
            while let Some(prompt) =
                prompts.get(calls.len()).filter(|_| calls.iter().flatten().count() < SIDE_BY_SIDE)
            {
                let call =
                    Call::new(prompt, if calls.is_empty() { events.clone() } else { Events::silent() });
                call.send(self.client.clone(), self.request(prompt)?, calls.len(), sender.clone());
                usage.tokens_in += call.usage.tokens_in;
                calls.push(Some(call));
            }
            if calls.iter().all(Option::is_none) {
                return Ok(());
            }
            interrupt::check()?;
            let Ok((index, piece)) = pieces.recv_timeout(Duration::from_millis(50)) else { continue };
            let is_streaming = calls[0].is_some();
            let Some(call) = &mut calls[index] else { continue };
            let cut_off = match piece? {
                Piece::Retry(why) => {
                    events.notice(format!("{why}; trying again"));
                    let prompt = &prompts[index];
                    (call.preamble, call.text) = (Preamble::new(&prompt.opening), Text::new(prompt));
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
                && take(index, call.finish(cut_off))?.is_break()
            {
                return Ok(());
            }
        }
    }
}
