//! Chooses each token of a reply, by the generation settings and the reply's grammar.

use candle_core::{Device, Tensor};
use candle_transformers::generation::{LogitsProcessor, Sampling};
use candle_transformers::utils::apply_repeat_penalty;
use llguidance::Matcher;

use super::file;
use super::vocabulary::Vocabulary;
use crate::config::Generation;
use crate::error::{Context, Result};

/// Tokens that are e^this times less likely than the best are not worth sorting.
const NEGLIGIBLE: f32 = 18.0;

/// Draws the tokens of one reply.
pub struct Sampler<'a> {
    settings: &'a Generation,
    pub vocabulary: &'a Vocabulary,
    /// The bytes that the next token must start with, where it replaces an opening's last token.
    pub required_prefix: &'a [u8],
    processor: LogitsProcessor,
    /// What holds the reply to a schema or to a tool call, if anything does.
    grammar: Option<Matcher>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        settings: &'a Generation,
        grammar: Option<Matcher>,
        vocabulary: &'a Vocabulary,
    ) -> Self {
        let Generation {
            temperature, top_p, ..
        } = *settings;
        let sampling = if settings.do_sample && temperature > 1e-6 {
            Sampling::TopP {
                p: top_p,
                temperature,
            }
        } else {
            Sampling::ArgMax
        };
        let processor = LogitsProcessor::from_sampling(settings.seed, sampling);
        Self {
            settings,
            vocabulary,
            required_prefix: &[],
            processor,
            grammar,
        }
    }

    /// The token that follows `reply`, or `None` where the reply ends.
    pub fn next(&mut self, mut logits: Vec<f32>, reply: &[u32]) -> Result<Option<u32>> {
        let ends = self.vocabulary.ends();
        // A model may have more rows of logits than its tokenizer has tokens.
        logits.truncate(self.vocabulary.len());
        let mask = self.grammar.as_mut().map(Matcher::compute_mask_or_eos);
        let mask = mask.transpose().context("follow the reply's schema")?;
        let may_end = reply.len() >= self.settings.min_new_tokens;
        // The prefix is taken away, since it binds the reply's first token only.
        let required_prefix = std::mem::take(&mut self.required_prefix);
        for (token, logit) in (0..).zip(&mut logits) {
            let allowed = match &mask {
                Some(mask) => mask.is_allowed(token),
                None if !required_prefix.is_empty() => {
                    self.vocabulary.bytes(token).starts_with(required_prefix)
                }
                None if ends.contains(&token) => may_end,
                // Control and padding tokens have no bytes, and no place in a reply.
                None => !self.vocabulary.bytes(token).is_empty(),
            };
            if !allowed {
                *logit = f32::NEG_INFINITY;
            }
        }
        let token = self
            .draw(logits, reply)
            .map_err(file::error)
            .context("sample a token")?;
        if required_prefix.is_empty() && ends.contains(&token) {
            return Ok(None);
        }
        if let Some(grammar) = &mut self.grammar {
            grammar
                .consume_token(token)
                .context("follow the reply's schema")?;
        }
        Ok(Some(token))
    }

    /// Whether the grammar allows nothing more.
    pub fn is_complete(&self) -> bool {
        self.grammar.as_ref().is_some_and(Matcher::is_stopped)
    }

    /// The tokens of the text that the grammar leaves no choice about.
    pub fn forced(&mut self) -> Result<Vec<u32>> {
        let Some(grammar) = &mut self.grammar else {
            return Ok(Vec::new());
        };
        match str::from_utf8(&grammar.compute_ff_bytes()) {
            Ok(text) if !text.is_empty() => self.vocabulary.encode(text),
            _ => Ok(Vec::new()),
        }
    }

    /// Draws a token. The penalty for repetition counts the reply alone, since an edit must be free
    /// to copy its prompt.
    fn draw(&mut self, mut logits: Vec<f32>, reply: &[u32]) -> candle_core::Result<u32> {
        let penalty = self.settings.repetition_penalty as f32;
        if penalty != 1.0 {
            logits = apply_repeat_penalty(&Tensor::new(logits, &Device::Cpu)?, penalty, reply)?
                .to_vec1()?;
        }
        let best = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if !best.is_finite() {
            candle_core::bail!("the model's scores are not numbers; its file may be damaged");
        }
        let least = best - NEGLIGIBLE * self.settings.temperature.max(0.0) as f32;
        let (tokens, logits): (Vec<u32>, Vec<f32>) = (0..)
            .zip(logits)
            .filter(|(_, logit)| *logit >= least)
            .unzip();
        let drawn = self.processor.sample(&Tensor::new(logits, &Device::Cpu)?)?;
        Ok(tokens[drawn as usize])
    }
}
