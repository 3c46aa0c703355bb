//! Lays a conversation out as tokens, by the model's own chat template.

use minijinja::{Environment, ErrorKind, context};
use regex::Regex;

use super::gguf::Gguf;
use super::vocabulary::Vocabulary;
use crate::error::{Context, Result};
use crate::event::Events;
use crate::model::{Message, Role};
use crate::text::pattern;

const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n\
                      {{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";

/// Put inside each control token that a message spells, so that only the template's own are
/// recognised. Unicode reserves this code point for such internal use.
const DISARM: char = '\u{FDD0}';

pub struct Template {
    source: String,
    bos: String,
    eos: String,
    controls: Option<Regex>,
}

impl Template {
    pub fn load(gguf: &Gguf, vocabulary: &Vocabulary, events: &Events) -> Self {
        let spelling = |key: &str| {
            let id = gguf.number(key).ok()?;
            let (text, _) = vocabulary.controls().iter().find(|(_, found)| **found as usize == id)?;
            Some(text.clone())
        };
        let mut controls: Vec<_> = vocabulary.controls().keys().map(|c| regex::escape(c)).collect();
        controls.sort_by_key(|control| std::cmp::Reverse(control.len()));
        let template = Self {
            source: CHATML.into(),
            bos: spelling("tokenizer.ggml.bos_token_id").unwrap_or_default(),
            eos: spelling("tokenizer.ggml.eos_token_id").unwrap_or_default(),
            controls: Regex::new(&controls.join("|")).ok().filter(|_| !controls.is_empty()),
        };
        match gguf.text("tokenizer.chat_template") {
            Ok(source) => template.preferring(source, events),
            Err(_) => template,
        }
    }

    /// Takes `source` as the template, if it can lay out a conversation.
    pub fn preferring(mut self, source: &str, events: &Events) -> Self {
        // Transformers' own tag marks what to train on, and changes no text.
        let source = pattern(r"(\{%-?\s*)(end)?generation(\s*-?%\})").replace_all(source, "$1${2}with$3");
        let fallback = std::mem::replace(&mut self.source, source.into());
        let trial = [Role::System, Role::User].map(|role| Message { role, content: "x".into() });
        if let Err(cause) = self.render(&trial) {
            events.notice(format!("{cause}; using ChatML instead"));
            self.source = fallback;
        }
        self
    }

    pub fn encode(&self, messages: &[Message], opening: &str, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
        let disarmed = |m: &Message| Message { role: m.role, content: self.disarm(&m.content) };
        let messages: Vec<_> = messages.iter().map(disarmed).collect();
        let text = self.render(&messages)? + &self.disarm(opening);
        let plain = |text: &str| vocabulary.encode(&text.replace(DISARM, ""));
        let (mut tokens, mut at) = (Vec::new(), 0);
        for control in self.controls.iter().flat_map(|controls| controls.find_iter(&text)) {
            tokens.extend(plain(&text[at..control.start()])?);
            tokens.extend(vocabulary.controls().get(control.as_str()));
            at = control.end();
        }
        tokens.extend(plain(&text[at..])?);
        Ok(tokens)
    }

    fn disarm(&self, text: &str) -> String {
        let Some(controls) = &self.controls else { return text.into() };
        let spread =
            |found: &regex::Captures| -> String { found[0].chars().flat_map(|c| [c, DISARM]).collect() };
        controls.replace_all(text, spread).into_owned()
    }

    fn render(&self, messages: &[Message]) -> Result<String> {
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        jinja.set_keep_trailing_newline(self.source == CHATML);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| -> Result<(), minijinja::Error> {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        // The same day for ever, so that a seed gives the same reply tomorrow.
        jinja.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, jiff::civil::date(2026, 1, 1).at(0, 0, 0, 0))
                .unwrap_or_default()
        });
        let values = context! {
            messages, add_generation_prompt => true, enable_thinking => false,
            bos_token => self.bos, eos_token => self.eos,
        };
        jinja.render_str(&self.source, values).context("apply the model's chat template")
    }
}
