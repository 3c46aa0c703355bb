//! A reply as it grows. It streams whole characters, and never a part of a stop sequence.

use crate::event::Events;
use crate::model::Prompt;

pub struct Text<'a> {
    prompt: &'a Prompt,
    bytes: Vec<u8>,
    shown: usize,
    has_ended: bool,
}

impl<'a> Text<'a> {
    pub fn new(prompt: &'a Prompt) -> Self {
        Self {
            prompt,
            bytes: Vec::new(),
            shown: 0,
            has_ended: false,
        }
    }

    /// Returns whether a stop sequence or the watch has ended the reply.
    pub fn push(&mut self, piece: &[u8], events: &Events) -> bool {
        if self.has_ended {
            return true;
        }
        self.has_ended = self.grow(piece, events);
        self.has_ended
    }

    fn grow(&mut self, piece: &[u8], events: &Events) -> bool {
        self.bytes.extend(piece);
        let stops = || {
            self.prompt
                .stop
                .iter()
                .map(String::as_bytes)
                .filter(|stop| !stop.is_empty())
        };
        let mut unshown = self.shown..self.bytes.len();
        if let Some(at) = unshown
            .clone()
            .find(|&at| stops().any(|s| self.bytes[at..].starts_with(s)))
        {
            self.bytes.truncate(at);
            self.is_ended_by_watch(at);
            return true;
        }
        if let Some(last) = piece.iter().rposition(|&byte| byte == b'\n')
            && self.is_ended_by_watch(self.bytes.len() - piece.len() + last + 1)
        {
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

    /// Shows the watch the first `length` bytes, and keeps what it wants kept.
    fn is_ended_by_watch(&mut self, length: usize) -> bool {
        let lines = str::from_utf8(&self.bytes[..length]).ok();
        let kept = self
            .prompt
            .watch
            .as_ref()
            .zip(lines)
            .and_then(|(watch, lines)| watch.0(lines));
        kept.inspect(|&kept| self.bytes.truncate(kept)).is_some()
    }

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
        let mut text = Text::new(&prompt);
        let ended = "你好\n`x\n```more"
            .bytes()
            .position(|byte| text.push(&[byte], &events));
        assert_eq!(ended, Some(12));
        assert_eq!(text.finish(&events), "你好\n`x");
        assert_eq!(*shown.lock().unwrap(), "你好\n`x");
    }
}
