//! A fresh start for a model that is stuck, with what it had read and without its own steps.

use std::collections::HashSet;

use super::Agent;
use super::browse::{Browser, ReadArguments};
use crate::error::{Kind, Result};
use crate::git::Oid;

/// How many of its latest steps the model is reminded of at a fresh start.
const RECAPPED_STEPS: usize = 12;

impl Agent {
    /// Takes the model's own steps out of the conversation, since a model that is stuck copies
    /// them. It keeps its instructions, and is told what it has read, tried and changed.
    pub(super) fn start_afresh(&mut self, browser: &Browser, base: Oid) -> Result<()> {
        let mut tried = String::new();
        let mut seen = HashSet::new();
        let recent = self.steps.len().saturating_sub(RECAPPED_STEPS);
        for (line, _) in &self.steps[recent..] {
            if seen.insert(line) {
                tried += &format!("\n- {line}");
            }
        }
        let mut reads = Vec::new();
        for call in self.conversation.take_steps() {
            if call.name == "read" {
                reads.push(call.arguments);
            }
        }
        self.read_again(browser, &reads)?;
        self.tell(&browser.change_since(base)?);
        self.tell(&format!(
            "You got stuck, and start afresh from here. Your last steps were:{tried}\n\
             Do not repeat what failed. Take another way, or call finish."
        ));
        self.note_step("start afresh");
        Ok(())
    }

    /// Carries out calls of `read` again, given their arguments, on the files as they are now. The
    /// latest are preferred, within about a quarter of the context.
    fn read_again(&mut self, browser: &Browser, reads: &[String]) -> Result<()> {
        // A token has about four bytes.
        let mut room = self.context();
        let mut texts = Vec::new();
        for arguments in reads.iter().rev() {
            let Ok(arguments) = serde_json::from_str::<ReadArguments>(arguments) else {
                continue;
            };
            let text = match browser.read(&arguments) {
                Ok(seen) => seen.text,
                // The call was mistaken, or the file has gone since.
                Err(error) if error.kind == Kind::Input => continue,
                Err(error) => return Err(error),
            };
            if text.len() <= room && !texts.contains(&text) && !self.conversation.shows(&text) {
                room -= text.len();
                texts.push(text);
            }
        }
        if !texts.is_empty() {
            self.tell("You read this earlier. It is shown as it is now.");
        }
        for text in texts.iter().rev() {
            self.tell(text);
        }
        Ok(())
    }
}
