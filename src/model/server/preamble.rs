//! Drops what a server's model writes before the reply proper.
//!
//! No part of the API makes every server continue a given opening. So its model opens the code
//! block itself, perhaps after a sentence or a `<think>` block. A reply that opens none is empty,
//! since it may well be an apology.

pub struct Preamble {
    /// The reply proper starts after a line that opens a fence.
    is_fenced: bool,
    /// `None` once the reply proper has begun.
    held: Option<String>,
}

impl Preamble {
    pub fn new(opening: &str) -> Self {
        Self { is_fenced: opening.starts_with("```"), held: Some(String::new()) }
    }

    /// The part of the reply proper that `piece` brings.
    pub fn pass(&mut self, piece: &str) -> String {
        let Some(held) = &mut self.held else { return piece.into() };
        held.push_str(piece);
        let mut text = after_thinking(held);
        if self.is_fenced {
            text = text.and_then(|text| {
                let mut lines = text.split_inclusive('\n');
                let fence =
                    lines.find(|line| line.trim_start().starts_with("```") && line.ends_with('\n'))?;
                Some(&text[text.find(fence)? + fence.len()..])
            });
        }
        let Some(text) = text.map(String::from) else { return String::new() };
        self.held = None;
        text
    }
}

/// `None` while that cannot be known.
fn after_thinking(text: &str) -> Option<&str> {
    match text.trim_start() {
        start if "<think>".starts_with(start) => None,
        start if start.starts_with("<think>") => Some(start.split_once("</think>")?.1),
        _ => Some(text),
    }
}
