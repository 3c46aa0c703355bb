//! A reply as it grows. It streams whole characters, and never a part of a stop sequence.

use crate::event::Events;
use crate::model::Prompt;

/// The bytes of a reply so far. A token may end inside a character, so they are not yet a string.
pub struct ReplyText<'a> {
    prompt: &'a Prompt,
    bytes: Vec<u8>,
    /// How many of the bytes have been streamed.
    shown: usize,
    has_ended: bool,
}

impl<'a> ReplyText<'a> {
    pub fn new(prompt: &'a Prompt) -> Self {
        Self {
            prompt,
            bytes: Vec::new(),
            shown: 0,
            has_ended: false,
        }
    }

    /// Adds a token's bytes. Returns whether a stop sequence or the watch has ended the reply.
    pub fn push(&mut self, piece: &[u8], events: &Events) -> bool {
        if self.has_ended {
            return true;
        }
        self.has_ended = self.grow(piece, events);
        self.has_ended
    }

    fn grow(&mut self, piece: &[u8], events: &Events) -> bool {
        self.bytes.extend(piece);
        if let Some(stop_at) = self.find_unshown(|rest, stop| rest.starts_with(stop)) {
            self.bytes.truncate(stop_at);
            // The reply ends either way, but the watch may want it shorter still.
            self.is_ended_by_watch(stop_at);
            return true;
        }
        if let Some(last_break) = piece.iter().rposition(|&byte| byte == b'\n') {
            let lines_end = self.bytes.len() - piece.len() + last_break + 1;
            if self.is_ended_by_watch(lines_end) {
                return true;
            }
        }
        // What may yet become a stop sequence is held back, and so is half a character.
        let held = self.find_unshown(|rest, stop| stop.starts_with(rest));
        let ready = &self.bytes[self.shown..held.unwrap_or(self.bytes.len())];
        let length = match str::from_utf8(ready) {
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            _ => ready.len(),
        };
        events.stream(String::from_utf8_lossy(&ready[..length]));
        self.shown += length;
        false
    }

    /// The first place that is not streamed yet where `matches` holds for the bytes from there on
    /// and one of the stop sequences.
    fn find_unshown(&self, matches: impl Fn(&[u8], &[u8]) -> bool) -> Option<usize> {
        (self.shown..self.bytes.len()).find(|&at| {
            let mut stops = self.prompt.stop.iter().filter(|stop| !stop.is_empty());
            stops.any(|stop| matches(&self.bytes[at..], stop.as_bytes()))
        })
    }

    /// Shows the watch the first `length` bytes, and keeps what it wants kept.
    fn is_ended_by_watch(&mut self, length: usize) -> bool {
        if let Some(watch) = &self.prompt.watch
            && let Ok(lines) = str::from_utf8(&self.bytes[..length])
            && let Some(kept) = watch.0(lines)
        {
            self.bytes.truncate(kept);
            return true;
        }
        false
    }

    /// Streams what was held back, and returns the whole text.
    pub fn finish(self, events: &Events) -> String {
        events.stream(String::from_utf8_lossy(
            self.bytes.get(self.shown..).unwrap_or_default(),
        ));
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
        let prompt = Prompt {
            stop: vec!["\n```".into()],
            ..Prompt::default()
        };
        let mut text = ReplyText::new(&prompt);
        let ended = "你好\n`x\n```more"
            .bytes()
            .position(|byte| text.push(&[byte], &events));
        assert_eq!(ended, Some(12));
        assert_eq!(text.finish(&events), "你好\n`x");
        assert_eq!(*shown.lock().unwrap(), "你好\n`x");
    }
}
