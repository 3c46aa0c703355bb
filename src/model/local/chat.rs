//! Lays a conversation out as tokens, by the model's own chat template.

use engine::Gguf;
use minijinja::{Environment, ErrorKind, context};
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::calls::{CallFormat, TRIAL_NAME, TRIAL_RESULT};
use super::vocabulary::Vocabulary;
use crate::error::{Context, Result};
use crate::event::Events;
use crate::model::plain::{self, Support};
use crate::model::{Message, Tool};
use crate::text::pattern;

const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n\
                      {{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";

/// Put inside each control token or other mark that a message spells, so that only the template's own are
/// recognised. Unicode reserves this code point for such internal use.
const DISARM: char = '\u{FDD0}';

const TAG: &str = "</?[a-z_]+>";

pub struct Template {
    source: String,
    bos: String,
    eos: String,
    controls: Option<Regex>,
    /// Added tokens, and tags such as `</think>`, at which a template may cut a message.
    marks: Regex,
    support: Support,
    call_format: CallFormat,
    /// The head of a reply, and what the template puts after it in a new reply and takes out of an old
    /// one: an empty thought. It is put back, or all that follows would have to be read again.
    dropped: Option<(String, String)>,
}

impl Template {
    pub fn load(gguf: &Gguf, vocabulary: &Vocabulary, events: &Events) -> Self {
        let spelling = |key: &str| {
            let id = gguf.number(key).ok()?;
            let (text, _) = vocabulary
                .controls()
                .iter()
                .find(|(_, found)| **found as usize == id)?;
            Some(text.clone())
        };
        let any_of = |mut texts: Vec<String>| {
            texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
            let escaped: Vec<_> = texts.iter().map(|text| regex::escape(text)).collect();
            Regex::new(&escaped.join("|"))
                .ok()
                .filter(|_| !texts.is_empty())
        };
        let marks =
            any_of(vocabulary.marks()).and_then(|own| Regex::new(&format!("{own}|{TAG}")).ok());
        let template = Self {
            source: CHATML.into(),
            bos: spelling("tokenizer.ggml.bos_token_id").unwrap_or_default(),
            eos: spelling("tokenizer.ggml.eos_token_id").unwrap_or_default(),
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
        if let Err(cause) = self.render(&trial, &[], true) {
            events.notice(format!("{cause}; using ChatML instead"));
            self.source = fallback;
        }
        self.learn_tools(&trial);
        self.dropped = self.find_dropped(&trial);
        self
    }

    fn find_dropped(&self, start: &[Value]) -> Option<(String, String)> {
        let later = [("assistant", TRIAL_RESULT), ("user", "x")]
            .map(|(role, said)| json!({"role": role, "content": said}));
        let old = self.render(&[start, &later].concat(), &[], true).ok()?;
        let (before, new) = (
            old.split_once(TRIAL_RESULT)?.0,
            self.render(start, &[], true).ok()?,
        );
        let dropped = new
            .strip_prefix(before)
            .filter(|dropped| !dropped.is_empty())?;
        Some((
            before[self.controls.as_ref()?.find_iter(before).last()?.start()..].into(),
            dropped.into(),
        ))
    }

    /// Finds out what the template makes of tools, by trying it on conversations that go on from `start`.
    fn learn_tools(&mut self, start: &[Value]) {
        let tools = [Tool::new(TRIAL_NAME, "x", json!({"a": {"type": "string"}})).declaration()];
        let laid_out = |more: &[Value], opens_reply| {
            self.render(&[start, more].concat(), &tools, opens_reply)
                .unwrap_or_default()
        };
        let said = json!({"role": "assistant", "content": "x"});
        let results = laid_out(
            &[said, json!({"role": "tool", "content": TRIAL_RESULT})],
            true,
        );
        let call =
            json!({"type": "function", "function": {"name": TRIAL_NAME, "arguments": {"a": "b"}}});
        let called = laid_out(
            &[json!({"role": "assistant", "content": "", "tool_calls": [call]})],
            false,
        );
        let opening = laid_out(&[], true);
        let turn = called.strip_prefix(&opening).unwrap_or_default();
        let end = self
            .controls
            .as_ref()
            .and_then(|controls| controls.find(turn));
        self.call_format =
            CallFormat::shown_in(end.map_or(turn, |end| &turn[..end.start()])).unwrap_or_default();
        let tools = opening.contains(TRIAL_NAME);
        self.support = Support {
            tools,
            results: tools && results.contains(TRIAL_RESULT),
        };
    }

    pub fn call_format(&self) -> &CallFormat {
        &self.call_format
    }

    pub fn encode(
        &self,
        messages: &[Message],
        opening: &str,
        vocabulary: &Vocabulary,
    ) -> Result<Vec<u32>> {
        let offered = messages
            .first()
            .filter(|_| self.support.tools)
            .map_or(&[][..], |first| &first.offers);
        let tools: Vec<_> = offered.iter().map(Tool::declaration).collect();
        let mut messages = plain::messages(messages, self.support, &self.call_format.example());
        messages
            .iter_mut()
            .for_each(|message| message.content = self.disarm(&message.content));
        let mut text = self.render(&messages, &tools, true)?;
        if let Some((head, dropped)) = &self.dropped {
            let whole = format!("{head}{dropped}");
            text = text.replace(&whole, head).replace(head, &whole);
        }
        text += &self.disarm(opening);
        let plain = |text: &str| vocabulary.encode(&text.replace(DISARM, ""));
        let (mut tokens, mut at) = (Vec::new(), 0);
        for control in self
            .controls
            .iter()
            .flat_map(|controls| controls.find_iter(&text))
        {
            tokens.extend(plain(&text[at..control.start()])?);
            tokens.extend(vocabulary.controls().get(control.as_str()));
            at = control.end();
        }
        tokens.extend(plain(&text[at..])?);
        Ok(tokens)
    }

    fn disarm(&self, text: &str) -> String {
        let spread = |found: &regex::Captures| -> String {
            found[0].chars().flat_map(|c| [c, DISARM]).collect()
        };
        self.marks.replace_all(text, spread).into_owned()
    }

    fn render(
        &self,
        messages: &[impl Serialize],
        tools: &[Value],
        opens_reply: bool,
    ) -> Result<String> {
        let mut jinja = Environment::new();
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        jinja.set_keep_trailing_newline(self.source == CHATML);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function(
            "raise_exception",
            |message: String| -> Result<(), minijinja::Error> {
                Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
            },
        );
        // The same day for ever, so that a seed gives the same reply tomorrow.
        jinja.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, jiff::civil::date(2026, 1, 1).at(0, 0, 0, 0))
                .unwrap_or_default()
        });
        // As in Python, where templates tell by this whether they have been given tools.
        jinja.add_test("iterable", |value: minijinja::Value| {
            !value.is_none() && value.try_iter().is_ok()
        });
        // Models learnt their tools in the spelling of Python's `json.dumps`, which escapes no HTML.
        jinja.add_filter(
            "tojson",
            |value: minijinja::Value, _: minijinja::value::Rest<minijinja::Value>| {
                spaced(&serde_json::to_value(value).unwrap_or_default())
            },
        );
        let tools = (!tools.is_empty()).then(|| minijinja::Value::from_serialize(tools));
        let values = context! {
            messages, tools, add_generation_prompt => opens_reply, enable_thinking => false,
            bos_token => self.bos, eos_token => self.eos,
        };
        jinja
            .render_str(&self.source, values)
            .context("apply the model's chat template")
    }
}

/// JSON on one line, with a blank after each comma and colon.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(spaced).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}
