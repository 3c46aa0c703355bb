//! The model reads the code, and then states the intent or asks its one question.

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::browse::{self, Browser, plain_path};
use super::steps::{Effect, Patience, Toolbox, arguments};
use super::{Agent, sentence};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::ledger::Options;
use crate::model::{Tool, ToolCall};
use crate::record::{Cost, Ruling, Trace};
use crate::{paths, text};

/// It can read on once the intent is committed, so this need only be enough to state it.
const READING_REPLIES: usize = 12;
/// Reading may take one part in so many of the context, and of a budget.
const READING_SHARE: usize = 4;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub understanding: String,
    pub assumptions: Vec<String>,
    pub constraints: Vec<String>,
    pub success_criteria: Vec<String>,
    /// Existing and new.
    pub files: Vec<String>,
    /// With its choices, the likeliest first.
    pub question: String,
    pub choices: Vec<String>,
}

pub struct Asked<'a> {
    pub request: &'a str,
    pub notes: &'a [&'a str],
    pub options: &'a Options,
    pub may_ask: bool,
}

impl Trace {
    /// `Ok` keeps the value and `Err` drops it, each with its reason.
    fn decide(
        &mut self,
        field: &'static str,
        value: &str,
        ruling: Result<&'static str, &'static str>,
    ) -> bool {
        let (Ok(reason) | Err(reason)) = ruling;
        self.decisions.push(Ruling {
            field,
            value: value.into(),
            kept: ruling.is_ok(),
            reason,
        });
        ruling.is_ok()
    }

    /// Drops placeholders, and what has been said before.
    fn sift(
        &mut self,
        field: &'static str,
        items: Vec<String>,
        said: &mut Vec<Vec<String>>,
    ) -> Vec<String> {
        let mut kept: Vec<_> = items.iter().map(|item| text::one_line(item)).collect();
        kept.retain(|item| {
            let words = text::words(item);
            let ruling = if says_nothing(item) {
                Err("it says nothing")
            } else if said.contains(&words) {
                Err("it repeats another item")
            } else {
                Ok("from the model")
            };
            said.push(words);
            self.decide(field, item, ruling)
        });
        kept
    }
}

/// Whether `text` is empty, or a placeholder with which a model fills a field that it has no use for.
pub fn says_nothing(text: &str) -> bool {
    matches!(
        text::words(text).join(" ").as_str(),
        "" | "none" | "n a" | "no" | "true" | "false" | "null" | "无"
    )
}

fn list(least: usize, most: usize, items: serde_json::Value) -> serde_json::Value {
    json!({"type": "array", "items": items, "minItems": least, "maxItems": most})
}

fn files() -> serde_json::Value {
    list(0, 30, json!({"type": "string", "maxLength": 200}))
}

fn intent_tool() -> Tool {
    let fields = json!({
        "understanding": sentence(),
        "success_criteria": list(1, 6, sentence()),
        "files": files(),
        "assumptions?": list(0, 3, sentence()),
        "constraints?": list(0, 3, sentence()),
    });
    Tool::new(
        "intent",
        "State the task in one sentence, each result that it asks for, and only the files that must change",
        fields,
    )
}

/// The tools that are there before the intent is committed.
pub fn reading_tools(may_ask: bool) -> Vec<Tool> {
    let fields = json!({"question": {"type": "string", "maxLength": 300}, "choices": list(2, 4, sentence()), "files?": files()});
    let ask = Tool::new(
        "ask",
        "Ask the user one question, with the likeliest answer first",
        fields,
    );
    browse::tools()
        .into_iter()
        .chain([intent_tool()])
        .chain(may_ask.then_some(ask))
        .collect()
}

struct Reader<'a> {
    browser: Browser<'a>,
    tools: Vec<Tool>,
}

impl Toolbox for Reader<'_> {
    /// With the model's own words.
    type End = (Reading, String);

    fn tools(&self) -> Vec<Tool> {
        self.tools.clone()
    }

    fn tree(&self) -> Oid {
        self.browser.tree
    }

    fn call(&mut self, call: &ToolCall) -> Result<Effect<Self::End>> {
        let (line, reading) = match call.name.as_str() {
            "intent" => (
                "state the intent",
                Reading {
                    question: String::new(),
                    ..arguments(call)?
                },
            ),
            "ask" => {
                let Reading {
                    question,
                    choices,
                    files,
                    ..
                } = arguments(call)?;
                if question.trim().is_empty() || choices.len() < 2 {
                    return Err(Error::input("give the question, and at least two choices"));
                }
                (
                    "ask a question",
                    Reading {
                        question,
                        choices,
                        files,
                        ..Reading::default()
                    },
                )
            }
            _ => return self.browser.call(call).map(Effect::Seen),
        };
        Ok(Effect::End(line.into(), (reading, call.arguments.clone())))
    }
}

impl Agent {
    /// The conversation must have begun. Files that the user listed take the place of the model's.
    pub fn understand(&mut self, browser: Browser, asked: &Asked) -> Result<(Reading, Trace)> {
        let Asked {
            request,
            notes,
            options,
            may_ask,
        } = *asked;
        self.events.step("Reading the request and the code");
        self.instruct(
            "understand.md",
            context! { request, notes, may_ask, listed => options.files },
            Vec::new(),
        )?;
        let context = self.context();
        let is_spent = |cost: Cost, prompt: usize| {
            prompt * READING_SHARE > context
                || options
                    .max_tokens
                    .is_some_and(|most| cost.tokens() * READING_SHARE > most)
                || options
                    .max_seconds
                    .is_some_and(|most| cost.model_seconds as u64 * READING_SHARE as u64 > most)
        };
        let patience = Patience {
            replies: READING_REPLIES,
            wasted: 2,
            idle: usize::MAX,
            is_spent: &is_spent,
        };
        let mut reader = Reader {
            browser,
            tools: reading_tools(may_ask),
        };
        let mut end = self.work(&mut reader, &patience)?;
        if end.is_err() {
            reader
                .tools
                .retain(|tool| ["intent", "ask"].contains(&tool.name));
            self.tell("Now state the intent. You can read on afterwards.");
            end = self.work(
                &mut reader,
                &Patience {
                    is_spent: &|_, _| false,
                    ..patience
                },
            )?;
        }
        if end.is_err() {
            self.events
                .notice("the model stated no intent, so the request stands as the understanding");
        }
        let (reading, said) = end.unwrap_or_default();
        Ok(sifted(reading, said, request, &options.files))
    }
}

fn sifted(
    reading: Reading,
    model_said: String,
    request: &str,
    listed: &[String],
) -> (Reading, Trace) {
    let mut trace = Trace {
        model_said: Some(model_said),
        decisions: Vec::new(),
    };
    let understanding = trace
        .sift(
            "understanding",
            vec![reading.understanding],
            &mut Vec::new(),
        )
        .pop();
    let mut said = Vec::new();
    let success_criteria = trace.sift("success_criteria", reading.success_criteria, &mut said);
    said.extend([request, understanding.as_deref().unwrap_or_default()].map(text::words));
    let mut files: Vec<String> = Vec::new();
    for path in if listed.is_empty() {
        &reading.files
    } else {
        listed
    }
    .iter()
    .map(|path| plain_path(path))
    {
        let ruling = match paths::require_writable(path) {
            Err(_) => Err("no edit may go there"),
            Ok(()) if files.iter().any(|known| known == path) => Err("it repeats another item"),
            Ok(()) => Ok(if listed.is_empty() {
                "from the model"
            } else {
                "you listed it"
            }),
        };
        files.extend(trace.decide("files", path, ruling).then(|| path.into()));
    }
    let reading = Reading {
        understanding: understanding.unwrap_or_else(|| text::one_line(request)),
        constraints: trace.sift("constraints", reading.constraints, &mut said),
        assumptions: trace.sift("assumptions", reading.assumptions, &mut said),
        success_criteria,
        files,
        question: text::one_line(&reading.question),
        choices: reading
            .choices
            .iter()
            .map(|choice| text::one_line(choice))
            .collect(),
    };
    (reading, trace)
}
