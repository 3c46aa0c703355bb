//! Lays a conversation out as tokens, by the model's own chat template.

use engine::Gguf;
use minijinja::context;
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::calls::{CallFormat, TRIAL_NAME, TRIAL_RESULT};
use super::jinja;
use super::vocabulary::Vocabulary;
use crate::error::{Context, Result};
use crate::event::Events;
use crate::model::plain::{self, Support};
use crate::model::{Message, Tool};
use crate::text::pattern;

/// The template for a model that has none that works.
const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n\
                      {{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";

/// Put inside each control token or other mark that a message spells, so that only the template's
/// own are recognised. Unicode reserves this code point for such internal use.
const DISARM: char = '\u{FDD0}';

/// Matches a tag such as `<tool_response>` or `</think>`.
const TAG: &str = "</?[a-z_]+>";

/// A model's chat template, with what trial conversations have shown of it.
#[derive(Clone)]
pub struct ChatTemplate {
    /// The template, in Jinja.
    source: String,
    /// How the token that starts a text is spelled.
    bos: String,
    /// How the token that ends a text is spelled.
    eos: String,
    /// Matches the spelling of any control token.
    controls: Option<Regex>,
    /// Matches added tokens, and tags such as `</think>`, at which a template may cut a message.
    marks: Regex,
    support: Support,
    call_format: CallFormat,
    /// What the template starts a new reply with, and takes out of an old one.
    dropped: Option<DroppedThought>,
}

/// An empty thought that a template writes into a new reply, and leaves out once the reply is
/// history. It is put back there, or the cache would be useless for all that follows.
#[derive(Clone)]
struct DroppedThought {
    /// What opens each of the assistant's turns, such as `<|im_start|>assistant\n`.
    turn_start: String,
    /// What follows that in a new reply.
    thought: String,
}

impl ChatTemplate {
    /// Loads the file's own template, or ChatML where it has none.
    pub fn load(gguf: &Gguf, vocabulary: &Vocabulary, events: &Events) -> Self {
        let marks =
            any_of(vocabulary.marks()).and_then(|own| Regex::new(&format!("{own}|{TAG}")).ok());
        let template = Self {
            source: CHATML.into(),
            bos: control_spelling(gguf, vocabulary, "tokenizer.ggml.bos_token_id"),
            eos: control_spelling(gguf, vocabulary, "tokenizer.ggml.eos_token_id"),
            controls: any_of(vocabulary.controls().keys().cloned().collect()),
            marks: marks.unwrap_or_else(|| pattern(TAG)),
            support: Support::default(),
            call_format: CallFormat::default(),
            dropped: None,
        };
        match gguf.text("tokenizer.chat_template") {
            Ok(source) => template.preferring(source, events),
            Err(_) => template,
        }
    }

    /// Takes `source` as the template, if it can lay out a conversation.
    pub fn preferring(mut self, source: &str, events: &Events) -> Self {
        // Transformers' own tag marks what to train on, and changes no text.
        let source =
            pattern(r"(\{%-?\s*)(end)?generation(\s*-?%\})").replace_all(source, "$1${2}with$3");
        let fallback = std::mem::replace(&mut self.source, source.into());
        let trial = ["system", "user"].map(|role| json!({"role": role, "content": "x"}));
        if let Err(cause) = self.render(&trial, &[], RenderUntil::OpenReply) {
            events.notice(format!("{cause}; using ChatML instead"));
            self.source = fallback;
        }
        self.learn_tools(&trial);
        self.dropped = self.find_dropped(&trial);
        self
    }

    /// Compares how a reply to the messages in `start` opens when it is new and when it is old.
    fn find_dropped(&self, start: &[Value]) -> Option<DroppedThought> {
        let later = [
            json!({"role": "assistant", "content": TRIAL_RESULT}),
            json!({"role": "user", "content": "x"}),
        ];
        let as_old = self
            .render(&[start, &later].concat(), &[], RenderUntil::OpenReply)
            .ok()?;
        let as_new = self.render(start, &[], RenderUntil::OpenReply).ok()?;
        let (before_reply, _) = as_old.split_once(TRIAL_RESULT)?;
        let thought = as_new.strip_prefix(before_reply)?;
        if thought.is_empty() {
            return None;
        }
        let last_control = self.controls.as_ref()?.find_iter(before_reply).last()?;
        Some(DroppedThought {
            turn_start: before_reply[last_control.start()..].into(),
            thought: thought.into(),
        })
    }

    /// Finds out what the template makes of tools, by trying it on conversations that go on from
    /// `start`.
    fn learn_tools(&mut self, start: &[Value]) {
        let opening = self.render_trial(start, &[], RenderUntil::OpenReply);

        // The assistant's turn is what a call adds to the opening, up to the token that ends it.
        let call =
            json!({"type": "function", "function": {"name": TRIAL_NAME, "arguments": {"a": "b"}}});
        let calling = [json!({"role": "assistant", "content": "", "tool_calls": [call]})];
        let with_call = self.render_trial(start, &calling, RenderUntil::LastMessage);
        let mut turn = with_call.strip_prefix(&opening).unwrap_or_default();
        if let Some(controls) = &self.controls
            && let Some(end) = controls.find(turn)
        {
            turn = &turn[..end.start()];
        }
        // A template may start the last reply with an empty thought, whatever that reply says. The
        // model is not asked to write it, so it is no part of a call.
        let saying = [json!({"role": "assistant", "content": TRIAL_RESULT})];
        let with_text = self.render_trial(start, &saying, RenderUntil::LastMessage);
        if let Some(text_turn) = with_text.strip_prefix(&opening)
            && let Some((preamble, _)) = text_turn.split_once(TRIAL_RESULT)
        {
            turn = turn.strip_prefix(preamble).unwrap_or(turn);
        }
        self.call_format = CallFormat::shown_in(turn).unwrap_or_default();

        let answered = [
            json!({"role": "assistant", "content": "x"}),
            json!({"role": "tool", "content": TRIAL_RESULT}),
        ];
        let with_result = self.render_trial(start, &answered, RenderUntil::OpenReply);
        let shows_tools = opening.contains(TRIAL_NAME);
        self.support = Support {
            tools: shows_tools,
            results: shows_tools && with_result.contains(TRIAL_RESULT),
        };
    }

    /// Lays out `start` and `more` with one made-up tool. Empty if the template refuses them.
    fn render_trial(&self, start: &[Value], more: &[Value], until: RenderUntil) -> String {
        let tool = Tool::new(TRIAL_NAME, "x", json!({"a": {"type": "string"}}));
        self.render(&[start, more].concat(), &[tool.declaration()], until)
            .unwrap_or_default()
    }

    pub fn call_format(&self) -> &CallFormat {
        &self.call_format
    }

    /// The tokens of a conversation, up to and including the `opening` of the reply.
    pub fn encode(
        &self,
        messages: &[Message],
        opening: &str,
        vocabulary: &Vocabulary,
    ) -> Result<Vec<u32>> {
        self.tokenize(&self.lay_out(messages, opening)?, vocabulary)
    }

    /// The same conversation as text, for a person to read.
    pub fn text(&self, messages: &[Message], opening: &str) -> Result<String> {
        Ok(self.lay_out(messages, opening)?.replace(DISARM, ""))
    }

    fn lay_out(&self, messages: &[Message], opening: &str) -> Result<String> {
        let tools = match messages.first() {
            Some(first) if self.support.tools => {
                first.offers.iter().map(Tool::declaration).collect()
            }
            _ => Vec::new(),
        };
        let mut messages = plain::messages(messages, self.support, &self.call_format.example());
        for message in &mut messages {
            message.content = self.disarm(&message.content);
        }
        let mut text = self.render(&messages, &tools, RenderUntil::OpenReply)?;
        if let Some(DroppedThought {
            turn_start,
            thought,
        }) = &self.dropped
        {
            // The thought is first taken out of the turns that have it, so that none has it twice.
            let with_thought = format!("{turn_start}{thought}");
            text = text
                .replace(&with_thought, turn_start)
                .replace(turn_start, &with_thought);
        }
        Ok(text + &self.disarm(opening))
    }

    /// Encodes a rendered conversation. Only the template's own marks become control tokens, since
    /// those of the messages are disarmed.
    fn tokenize(&self, text: &str, vocabulary: &Vocabulary) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        let mut at = 0;
        if let Some(controls) = &self.controls {
            for control in controls.find_iter(text) {
                tokens.extend(vocabulary.encode(&text[at..control.start()].replace(DISARM, ""))?);
                tokens.extend(vocabulary.controls().get(control.as_str()));
                at = control.end();
            }
        }
        tokens.extend(vocabulary.encode(&text[at..].replace(DISARM, ""))?);
        Ok(tokens)
    }

    /// Puts [`DISARM`] after each character of every mark in `text`.
    fn disarm(&self, text: &str) -> String {
        self.marks
            .replace_all(text, |mark: &regex::Captures| {
                mark[0]
                    .chars()
                    .flat_map(|c| [c, DISARM])
                    .collect::<String>()
            })
            .into_owned()
    }

    /// Runs the template with the variables that Python's transformers gives it.
    fn render(
        &self,
        messages: &[impl Serialize],
        tools: &[Value],
        until: RenderUntil,
    ) -> Result<String> {
        let mut jinja = jinja::environment();
        // A model's own template is read as Jinja reads it, without its last line break.
        jinja.set_keep_trailing_newline(self.source == CHATML);
        // Templates may test for `none`, and would take an empty list for an offer of tools.
        let tools = (!tools.is_empty()).then(|| minijinja::Value::from_serialize(tools));
        let values = context! {
            messages,
            tools,
            add_generation_prompt => until == RenderUntil::OpenReply,
            enable_thinking => false,
            bos_token => self.bos,
            eos_token => self.eos,
        };
        jinja
            .render_str(&self.source, values)
            .context("apply the model's chat template")
    }
}

/// Where a rendered conversation stops.
#[derive(Clone, Copy, PartialEq)]
enum RenderUntil {
    /// After its last message.
    LastMessage,
    /// After the opening of a new turn of the assistant.
    OpenReply,
}

/// The spelling of the control token whose id is the setting `key`. Empty if there is none.
fn control_spelling(gguf: &Gguf, vocabulary: &Vocabulary, key: &str) -> String {
    let Ok(wanted) = gguf.number(key) else {
        return String::new();
    };
    let found = vocabulary
        .controls()
        .iter()
        .find(|(_, id)| **id as usize == wanted);
    found.map(|(text, _)| text.clone()).unwrap_or_default()
}

/// A pattern that matches any of `texts`, if there are some.
fn any_of(mut texts: Vec<String>) -> Option<Regex> {
    if texts.is_empty() {
        return None;
    }
    // The first alternative that matches wins, so a text must come before its own prefixes.
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let escaped: Vec<_> = texts.iter().map(|text| regex::escape(text)).collect();
    Regex::new(&escaped.join("|")).ok()
}
