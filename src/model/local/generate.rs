//! The generation loop: read what is new in the prompt, then write until something ends the reply.

use super::decoder::Decoder;
use super::gguf;
use super::sampler::Sampler;
use super::vocabulary::Vocabulary;
use crate::error::{Context, Result};
use crate::event::{Events, Unit};
use crate::interrupt;
use crate::model::{Prompt, Reply};

/// Prompt tokens per step. It bounds the attention scores in memory and the wait for Ctrl-C.
const CHUNK: usize = 128;

/// `tokens` is the encoded prompt, which must leave room in the context.
pub fn reply(
    decoder: &mut Decoder,
    vocabulary: &Vocabulary,
    mut sampler: Sampler,
    mut tokens: Vec<u32>,
    prompt: &Prompt,
    events: &Events,
) -> Result<Reply> {
    let tokens_in = tokens.len();
    let limit = tokens_in.saturating_add(prompt.generation.max_new_tokens).min(decoder.context());
    read(decoder, &tokens[..tokens_in - 1], events)?;
    let mut text = Text::new(&prompt.stop);
    let cut_off = 'reply: loop {
        // A guessed token is kept only where the sampler draws the same one, so a guess saves
        // time and changes no choice.
        let last = tokens.len() - 1;
        let guess = guess(&tokens, limit - tokens.len());
        let step = [&tokens[last..], guess.as_slice()].concat();
        decoder.rewind(last);
        for (index, logits) in feed(decoder, &step, step.len())?.into_iter().enumerate() {
            let Some(token) = sampler.next(logits, &tokens[tokens_in..])? else { break 'reply false };
            tokens.push(token);
            if text.push(vocabulary.bytes(token), events) || sampler.is_complete() {
                break 'reply false;
            }
            if tokens.len() >= limit {
                break 'reply true;
            }
            if guess.get(index) != Some(&token) {
                break;
            }
        }
    };
    Ok(Reply { text: text.finish(events), cut_off, tokens_in, tokens_out: tokens.len() - tokens_in })
}

/// Brings the cache to `tokens`, keeping the start that it shares with them.
fn read(decoder: &mut Decoder, tokens: &[u32], events: &Events) -> Result<()> {
    let shared = decoder.seen().iter().zip(tokens).take_while(|(a, b)| a == b).count();
    decoder.rewind(shared);
    for chunk in tokens[shared..].chunks(CHUNK) {
        events.progress(decoder.seen().len() as u64, tokens.len() as u64, Unit::Tokens);
        feed(decoder, chunk, 0)?;
    }
    Ok(())
}

fn feed(decoder: &mut Decoder, tokens: &[u32], wanted: usize) -> Result<Vec<Vec<f32>>> {
    interrupt::check()?;
    decoder.feed(tokens, wanted).map_err(gguf::error).context("run the model")
}

/// Guesses what comes next from the longest earlier match of the last tokens, since an edit mostly
/// copies its input. A longer match earns a longer guess.
fn guess(tokens: &[u32], most: usize) -> Vec<u32> {
    let matched = |end: usize| {
        let pairs = tokens[..end].iter().rev().zip(tokens.iter().rev());
        pairs.take(12).take_while(|(a, b)| a == b).count()
    };
    let (length, end) = (1..tokens.len()).map(|end| (matched(end), end)).max().unwrap_or_default();
    let count = match length {
        0..3 => 0,
        3..8 => 3,
        _ => 7,
    };
    tokens[end..].iter().take(count.min(most)).copied().collect()
}

/// A reply as it grows. It streams whole characters, and never a part of a stop sequence.
struct Text<'a> {
    stop: &'a [String],
    bytes: Vec<u8>,
    shown: usize,
}

impl<'a> Text<'a> {
    fn new(stop: &'a [String]) -> Self {
        Self { stop, bytes: Vec::new(), shown: 0 }
    }

    /// Returns whether a stop sequence has ended the reply.
    fn push(&mut self, piece: &[u8], events: &Events) -> bool {
        self.bytes.extend(piece);
        let stops = || self.stop.iter().map(String::as_bytes).filter(|stop| !stop.is_empty());
        let mut unshown = self.shown..self.bytes.len();
        if let Some(at) = unshown.clone().find(|&at| stops().any(|s| self.bytes[at..].starts_with(s))) {
            self.bytes.truncate(at);
            return true;
        }
        let held = unshown.find(|&at| stops().any(|stop| stop.starts_with(&self.bytes[at..])));
        let ready = &self.bytes[self.shown..held.unwrap_or(self.bytes.len())];
        let length = match str::from_utf8(ready) {
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            _ => ready.len(),
        };
        events.stream(String::from_utf8_lossy(&ready[..length]));
        self.shown += length;
        false
    }

    fn finish(self, events: &Events) -> String {
        events.stream(String::from_utf8_lossy(&self.bytes[self.shown..]));
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::event::Event;

    #[test]
    fn streaming_splits_no_character_and_leaks_no_stop_sequence() {
        let shown = Arc::new(Mutex::new(String::new()));
        let sink = shown.clone();
        let events = Events::new(move |event| {
            if let Event::Stream(piece) = event {
                sink.lock().unwrap().push_str(&piece);
            }
        });
        let stop = ["\n```".to_owned()];
        let mut text = Text::new(&stop);
        let ended = "你好\n`x\n```more".bytes().position(|byte| text.push(&[byte], &events));
        assert_eq!(ended, Some(12));
        assert_eq!(text.finish(&events), "你好\n`x");
        assert_eq!(*shown.lock().unwrap(), "你好\n`x");
    }

    #[test]
    fn a_guess_continues_the_earlier_match() {
        assert_eq!(guess(&[1, 2, 3, 4, 5, 6, 7, 1, 2, 3], 9), [4, 5, 6]);
        assert_eq!(guess(&[1, 2, 3, 4, 5, 6, 7, 1, 2, 3], 1), [4]);
        assert!(guess(&[1, 2, 3, 4, 2, 3], 9).is_empty());
    }
}
