//! Times the engine for `model bench`, in the way that llama.cpp's own tools time theirs.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use engine::{Feed, Sequence};
use serde_json::{Value, json};

use super::Local;
use super::generate::{feed, read};
use super::recent::Recent;
use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::{Event, Events, Unit};
use crate::model::speed::{Speed, Work};
use crate::model::{Message, Model, Prompt, Role, Usage};

const PREFILL: usize = 512;
const DECODE: usize = 64;

type Figures = Vec<(&'static str, Value)>;

fn rate(tokens: usize, since: Instant) -> Value {
    json!(tokens as f64 / since.elapsed().as_secs_f64())
}

impl Local {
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
            device: self.decoder.device.clone(),
            figures,
            ..Speed::default()
        })
    }

    /// The tokens are random, and none is guessed.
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
        let decode = |sequence: &mut Sequence, count: usize| -> Result<Value> {
            let (began, start) = (Instant::now(), sequence.tokens().len());
            for tokens in tokens[start..start + count].chunks(1) {
                feed(
                    &self.decoder,
                    &mut [Feed {
                        sequence,
                        tokens,
                        wanted: 1,
                    }],
                )?;
            }
            Ok(rate(count, began))
        };
        let prefill = |sequence: &mut Sequence| -> Result<Value> {
            let (began, end) = (Instant::now(), sequence.tokens().len() + PREFILL);
            let last = end - PREFILL.min(self.decoder.chunk);
            read(&self.decoder, sequence, &tokens[..last], events)?;
            feed(
                &self.decoder,
                &mut [Feed {
                    sequence,
                    tokens: &tokens[last..end],
                    wanted: 1,
                }],
            )?;
            Ok(rate(PREFILL, began))
        };
        decode(&mut Sequence::default(), 1)?;

        events.step(format!("Reading {PREFILL} tokens"));
        let mut sequence = Sequence::default();
        let mut figures = vec![("prefill_tokens_per_second", prefill(&mut sequence)?)];
        events.step(format!("Writing {DECODE} tokens"));
        figures.push((
            "decode_tokens_per_second",
            decode(&mut Sequence::default(), DECODE)?,
        ));
        if let Some(depth) = depth {
            events.step(format!("Writing {DECODE} tokens after {depth}"));
            sequence.rewind(depth);
            read(&self.decoder, &mut sequence, &tokens[..depth], events)?;
            figures.push((
                "decode_at_depth_tokens_per_second",
                decode(&mut sequence.clone(), DECODE)?,
            ));
            if depth + PREFILL <= self.context() {
                events.step(format!("Reading {PREFILL} tokens after {depth}"));
                figures.push((
                    "prefill_at_depth_tokens_per_second",
                    prefill(&mut sequence)?,
                ));
            }
        }
        Ok(figures)
    }

    fn time_reply(&mut self, prompt: &Prompt) -> Result<Figures> {
        let (began, first) = (Instant::now(), Arc::new(OnceLock::new()));
        let seen = first.clone();
        let watch = Events::new(move |event| {
            if matches!(event, Event::Stream(_)) {
                seen.get_or_init(Instant::now);
            }
        });
        let reply = self.complete(prompt, &mut Usage::default(), &watch)?;
        let first = *first.get_or_init(Instant::now);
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

    /// The prompt is read beforehand, and both ways write the same replies.
    fn time_candidates(&mut self, prompt: &Prompt, count: usize) -> Result<Figures> {
        let seeded = |seed| Prompt {
            generation: Generation {
                seed,
                ..prompt.generation
            },
            ..prompt.clone()
        };
        let prompts: Vec<_> = (0..count as u64).map(seeded).collect();
        let (mut start, tokens) = (Sequence::default(), self.admit(prompt)?);
        read(
            &self.decoder,
            &mut start,
            &tokens[..tokens.len() - 1],
            &Events::silent(),
        )?;
        start.snapshot();
        let mut time = |at_once: usize| -> Result<Value> {
            self.recent = Recent::new(self.capacity.tokens());
            self.recent.keep(start.clone(), start.tokens().len());
            let (began, mut usage) = (Instant::now(), Usage::default());
            for prompts in prompts.chunks(at_once) {
                self.complete_each(prompts, &mut usage, &Events::silent(), &mut |_, _| {
                    Ok(ControlFlow::Continue(()))
                })?;
            }
            Ok(rate(usage.tokens_out, began))
        };
        Ok(vec![
            ("side_by_side_tokens_per_second", time(count)?),
            ("one_by_one_tokens_per_second", time(1)?),
        ])
    }

    /// Each run of 512 tokens is read afresh, and its second half is scored.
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
        let (mut surprise, mut scored) = (0.0, 0);
        for (index, run) in tokens.chunks_exact(PREFILL).enumerate() {
            events.progress((index * PREFILL) as u64, tokens.len() as u64, Unit::Tokens);
            let sequence = &mut Sequence::default();
            read(
                &self.decoder,
                sequence,
                &run[..PREFILL / 2],
                &Events::silent(),
            )?;
            for (tokens, next) in run[PREFILL / 2..]
                .chunks(DECODE)
                .zip(run[PREFILL / 2 + 1..].chunks(DECODE))
            {
                let rows = feed(
                    &self.decoder,
                    &mut [Feed {
                        sequence,
                        tokens,
                        wanted: tokens.len(),
                    }],
                )?;
                for (logits, &next) in rows.iter().zip(next) {
                    let chosen = logits[next as usize];
                    surprise += logits
                        .iter()
                        .map(|logit| f64::from(logit - chosen).exp())
                        .sum::<f64>()
                        .ln();
                    scored += 1;
                }
            }
        }
        Ok(vec![
            ("scored_tokens", json!(scored)),
            ("perplexity", json!((surprise / f64::from(scored)).exp())),
        ])
    }
}
