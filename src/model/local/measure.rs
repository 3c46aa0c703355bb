//! Times the engine for `model bench`, in the way that llama.cpp's own tools time theirs.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use engine::{Decoder, Sequence};
use serde_json::{Value, json};

use super::Local;
use super::generate::{feed_one, read};
use super::prefix_cache::PrefixCache;
use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::{Event, Events, Unit};
use crate::model::speed::{Speed, Work};
use crate::model::{Message, Model, Prompt, Role, Usage};

/// The tokens that are read to time reading.
const PREFILL: usize = 512;
/// The tokens that are written to time writing.
const DECODE: usize = 64;

/// Measurements, each with its name in the report.
type Figures = Vec<(&'static str, Value)>;

/// Tokens per second.
fn rate(tokens: usize, since: Instant) -> Value {
    json!(tokens as f64 / since.elapsed().as_secs_f64())
}

impl Local {
    /// The weights, which have been waited for before anything is timed.
    fn decoder(&self) -> Result<&Decoder> {
        self.wait_for_weights(&Events::silent())
    }

    /// Does `work`, and returns its figures without the time that loading took.
    pub fn measure(&mut self, work: &Work, events: &Events) -> Result<Speed> {
        let figures = match work {
            Work::Tokens { depth } => self.time_tokens(*depth, events)?,
            Work::Perplexity(text) => self.perplexity(text, events)?,
            Work::Reply {
                message,
                tokens,
                candidates,
            } => {
                let prompt = Prompt {
                    messages: vec![Message::new(Role::User, message)],
                    generation: Generation {
                        max_new_tokens: *tokens,
                        do_sample: candidates.is_some(),
                        ..Generation::default()
                    },
                    ..Prompt::default()
                };
                events.step("Writing");
                match candidates {
                    Some(count) => self.time_candidates(&prompt, *count)?,
                    None => self.time_reply(&prompt)?,
                }
            }
        };
        let figures = figures
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect();
        Ok(Speed {
            model: self.name.clone(),
            device: self.decoder()?.device.clone(),
            figures,
            ..Speed::default()
        })
    }

    /// Times reading and writing, also after `depth` tokens. The tokens are random, and none is
    /// guessed.
    fn time_tokens(&self, depth: Option<usize>, events: &Events) -> Result<Figures> {
        let needed = depth.unwrap_or(0).saturating_add(DECODE).max(PREFILL);
        if needed > self.context() {
            let context = self.context();
            return Err(Error::input(format!(
                "that needs a context of {needed} tokens, and {} holds {context}",
                self.name
            ))
            .hint("give a smaller --depth, or another model"));
        }
        let mut random = fastrand::Rng::with_seed(0);
        let tokens: Vec<_> = (0..needed + PREFILL)
            .map(|_| random.u32(..self.vocabulary.len() as u32))
            .collect();
        // The first step pays for starting threads and for touching memory, so it is not timed.
        self.time_decode(&mut Sequence::default(), &tokens, 1)?;

        let mut figures = Vec::new();
        events.step(format!("Reading {PREFILL} tokens"));
        let mut sequence = Sequence::default();
        let speed = self.time_prefill(&mut sequence, &tokens, events)?;
        figures.push(("prefill_tokens_per_second", speed));

        events.step(format!("Writing {DECODE} tokens"));
        let speed = self.time_decode(&mut Sequence::default(), &tokens, DECODE)?;
        figures.push(("decode_tokens_per_second", speed));

        let Some(depth) = depth else {
            return Ok(figures);
        };
        events.step(format!("Writing {DECODE} tokens after {depth}"));
        sequence.rewind(depth);
        read(self.decoder()?, &mut sequence, &tokens[..depth], events)?;
        let speed = self.time_decode(&mut sequence.clone(), &tokens, DECODE)?;
        figures.push(("decode_at_depth_tokens_per_second", speed));

        if depth + PREFILL <= self.context() {
            events.step(format!("Reading {PREFILL} tokens after {depth}"));
            let speed = self.time_prefill(&mut sequence, &tokens, events)?;
            figures.push(("prefill_at_depth_tokens_per_second", speed));
        }
        Ok(figures)
    }

    /// The rate at which `sequence` takes the next `count` of `tokens`, one in each step.
    fn time_decode(&self, sequence: &mut Sequence, tokens: &[u32], count: usize) -> Result<Value> {
        let start = sequence.tokens().len();
        let began = Instant::now();
        for &token in &tokens[start..start + count] {
            feed_one(self.decoder()?, sequence, &[token], 1)?;
        }
        Ok(rate(count, began))
    }

    /// The rate at which `sequence` takes the next [`PREFILL`] of `tokens`, as a prompt.
    fn time_prefill(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        events: &Events,
    ) -> Result<Value> {
        let end = sequence.tokens().len() + PREFILL;
        // The last chunk is fed apart, since a real prompt needs the logits of its last token.
        let last_chunk = end - PREFILL.min(self.decoder()?.chunk);
        let began = Instant::now();
        read(self.decoder()?, sequence, &tokens[..last_chunk], events)?;
        feed_one(self.decoder()?, sequence, &tokens[last_chunk..end], 1)?;
        Ok(rate(PREFILL, began))
    }

    /// Times a real reply, with its guesses: the wait for the first token, and the rate after it.
    fn time_reply(&mut self, prompt: &Prompt) -> Result<Figures> {
        let began = Instant::now();
        let first_token_at = Arc::new(OnceLock::new());
        let seen = first_token_at.clone();
        let watch = Events::new(move |event| {
            if matches!(event, Event::Stream(_)) {
                seen.get_or_init(Instant::now);
            }
        });
        let reply = self.complete(prompt, &mut Usage::default(), &watch)?;
        let first = *first_token_at.get_or_init(Instant::now);
        Ok(vec![
            ("prompt_tokens", json!(reply.tokens_in)),
            ("first_token_seconds", json!((first - began).as_secs_f64())),
            ("reply_tokens", json!(reply.tokens_out)),
            (
                "reply_tokens_per_second",
                rate(reply.tokens_out.saturating_sub(1), first),
            ),
            ("reply", json!(reply.text)),
        ])
    }

    /// Times `count` replies side by side, and then the same replies one by one. The prompt is read
    /// beforehand.
    fn time_candidates(&mut self, prompt: &Prompt, count: usize) -> Result<Figures> {
        let mut prompts = vec![prompt.clone(); count];
        for (seed, prompt) in (0..).zip(&mut prompts) {
            prompt.generation.seed = seed;
        }
        let tokens = self.admit(prompt)?;
        let mut start = Sequence::default();
        read(
            self.decoder()?,
            &mut start,
            &tokens[..tokens.len() - 1],
            &Events::silent(),
        )?;
        start.snapshot();
        let side_by_side = self.time_batches(&start, &prompts, count)?;
        let one_by_one = self.time_batches(&start, &prompts, 1)?;
        Ok(vec![
            ("side_by_side_tokens_per_second", side_by_side),
            ("one_by_one_tokens_per_second", one_by_one),
        ])
    }

    /// The rate at which `prompts` are answered, `at_once` at a time, when only `start` is cached.
    fn time_batches(
        &mut self,
        start: &Sequence,
        prompts: &[Prompt],
        at_once: usize,
    ) -> Result<Value> {
        self.prefix_cache = PrefixCache::new(self.capacity.tokens());
        self.prefix_cache.keep(start.clone(), start.tokens().len());
        let mut usage = Usage::default();
        let began = Instant::now();
        for batch in prompts.chunks(at_once) {
            self.complete_each(batch, &mut usage, &Events::silent(), &mut |_, _| {
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(rate(usage.tokens_out, began))
    }

    /// Scores `text` as llama.cpp does: each run of 512 tokens is read afresh, and its second half
    /// is scored.
    fn perplexity(&self, text: &str, events: &Events) -> Result<Figures> {
        let tokens = self.vocabulary.encode(text)?;
        if tokens.len() < PREFILL {
            return Err(Error::input(format!(
                "the text has {} tokens, and perplexity needs {PREFILL}",
                tokens.len()
            ))
            .hint("give a longer text"));
        }
        events.step("Scoring the text");
        let mut total_loss = 0.0;
        let mut scored = 0;
        for (index, run) in tokens.chunks_exact(PREFILL).enumerate() {
            events.progress((index * PREFILL) as u64, tokens.len() as u64, Unit::Tokens);
            let (context, tested) = run.split_at(PREFILL / 2);
            let mut sequence = Sequence::default();
            read(self.decoder()?, &mut sequence, context, &Events::silent())?;
            // A token's logits are scored against the token after it.
            for (chunk, following) in tested.chunks(DECODE).zip(tested[1..].chunks(DECODE)) {
                let rows = feed_one(self.decoder()?, &mut sequence, chunk, chunk.len())?;
                for (logits, &next) in rows.iter().zip(following) {
                    total_loss += negative_log_likelihood(logits, next);
                    scored += 1;
                }
            }
        }
        Ok(vec![
            ("scored_tokens", json!(scored)),
            ("perplexity", json!((total_loss / f64::from(scored)).exp())),
        ])
    }
}

/// −ln of the probability that the softmax of `logits` gives to `token`.
fn negative_log_likelihood(logits: &[f32], token: u32) -> f64 {
    let chosen = logits[token as usize];
    let odds = logits.iter().map(|logit| f64::from(logit - chosen).exp());
    odds.sum::<f64>().ln()
}
