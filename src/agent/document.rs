//! Has a small model bring a short document up to date by writing all of it again. Such a model
//! copies a text with one change more reliably than it quotes a passage for the `edit` tool.

use minijinja::context;

use super::browse::excerpt;
use super::{Agent, about};
use crate::error::Result;
use crate::lang;
use crate::record::Intent;

/// A longer document takes minutes to write, where an edit takes seconds.
const MOST_BYTES: usize = 2500;

/// The tokens that a new text may have beyond half of the old one's bytes.
const GROWTH: usize = 400;

/// How many replies are tried. The first is the model's likeliest, and the others are sampled.
const TRIES: usize = 3;

impl Agent {
    /// The new text of the document at `path`, once `change` has been made to the code. `None` if the
    /// file is not fit to be written whole, or if no reply is of use.
    pub fn rewrite_document(
        &mut self,
        path: &str,
        old: &str,
        change: &str,
        intent: &Intent,
    ) -> Result<Option<String>> {
        let Some(language @ ("markdown" | "text")) = lang::tag(path) else {
            return Ok(None);
        };
        // A fence in the document would end the reply in its middle.
        if old.len() > MOST_BYTES || old.contains("```") {
            return Ok(None);
        }
        let lines: Vec<_> = old.lines().collect();
        let document = excerpt(path, &lines, 0..lines.len());
        let values = context! { change, document, path, ..about(intent) };
        let mut prompt = self.aside("document.md", values)?;
        prompt.opening = format!("```{language}\n");
        prompt.stop = vec!["\n```".into()];
        let generation = &mut prompt.generation;
        generation.max_new_tokens = generation.max_new_tokens.min(old.len() / 2 + GROWTH);

        for _ in 0..TRIES {
            self.note_step(&format!("write {path}"));
            let reply = self.ask(prompt.clone())?;
            self.charge_last_step();
            // No check reads a document, so one that has lost lines would go unnoticed.
            let is_whole = !reply.cut_off && filled_lines(&reply.text) >= filled_lines(old);
            if is_whole && reply.text.trim() != old.trim() {
                // The reply stops before its closing fence, so the old text's ending is put back.
                let last_line_end = &old[old.trim_end().len()..];
                return Ok(Some(format!("{}{last_line_end}", reply.text.trim_end())));
            }
            // The likeliest reply has failed, and would only come again.
            prompt.generation.do_sample = self.generation.do_sample;
        }
        Ok(None)
    }
}

/// How many lines of `text` are not blank.
fn filled_lines(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}
