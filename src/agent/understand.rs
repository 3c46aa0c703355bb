//! The model reads the code, and then states the intent or asks its one question.

use minijinja::context;
use serde::Deserialize;
use serde_json::{Value, json};

use super::browse::{self, Browser, ListArguments, ReadArguments, SearchArguments};
use super::history::{BlameArguments, PathArguments};
use super::reading::{Reading, sifted};
use super::steps::{Effect, StepLimits, Toolbox, read_arguments};
use super::{Agent, command, sentence};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::ledger::Options;
use crate::model::Tool;
use crate::record::{Cost, Question, Trace};
use crate::text;
use crate::workdir::Workdir;

/// Reading may take one in so many of a round's usual replies. The model can read on afterwards.
const REPLIES_SHARE: usize = 5;

/// Reading may take one part in so many of the context, and of a budget.
const READING_SHARE: usize = 4;

/// What the model is to understand.
pub struct Asked<'a> {
    pub request: &'a str,
    /// What people said after the request, oldest first.
    pub notes: &'a [&'a str],
    pub options: &'a Options,
    /// Whether the model may ask a question in place of stating the intent.
    pub may_ask: bool,
}

/// The schema of a list.
fn list(least: usize, most: usize, items: &Value) -> Value {
    json!({"type": "array", "items": items, "minItems": least, "maxItems": most})
}

/// The schema of a list of paths.
fn files() -> Value {
    list(0, 30, &json!({"type": "string", "maxLength": 200}))
}

fn intent_tool() -> Tool {
    let fields = json!({
        "understanding": sentence(),
        "success_criteria": list(1, 6, &sentence()),
        "files": files(),
        "assumptions?": list(0, 3, &sentence()),
        "constraints?": list(0, 3, &sentence()),
    });
    Tool::new(
        "intent",
        "State the task in one sentence, each result that it asks for, and only the files that must change",
        fields,
    )
}

/// Reads a call of `ask` as the question of this turn.
pub fn read_question(arguments: Value, turn_id: u32) -> Result<Question> {
    let Reading {
        question, choices, ..
    } = RawReading::of_question(arguments)?.reading;
    Ok(Question {
        turn_id,
        text: text::one_line(&question),
        choices: choices.iter().map(|one| text::one_line(one)).collect(),
        answer: None,
    })
}

pub fn ask_tool() -> Tool {
    let fields = json!({
        "question": {"type": "string", "maxLength": 300},
        "choices": list(2, 4, &sentence()),
        "files?": files(),
    });
    Tool::new(
        "ask",
        "Ask the user one question, with the likeliest answer first",
        fields,
    )
}

impl Asked<'_> {
    /// The tools that end the reading.
    fn ending_tools(&self) -> Vec<Tool> {
        if self.may_ask {
            vec![intent_tool(), ask_tool()]
        } else {
            vec![intent_tool()]
        }
    }

    /// The tools that are there before the intent is committed.
    pub(super) fn tools(&self) -> Vec<Tool> {
        [browse::tools(), self.ending_tools()].concat()
    }

    /// Whether reading has used its share of the user's limits on tokens and time.
    fn is_budget_share_spent(&self, cost: Cost) -> bool {
        let tokens = cost.tokens() * READING_SHARE;
        let seconds = cost.model_seconds as u64 * READING_SHARE as u64;
        self.options.max_tokens.is_some_and(|most| tokens > most)
            || self.options.max_seconds.is_some_and(|most| seconds > most)
    }
}

/// A call of a tool before the intent is committed. The last two keep their arguments as the model
/// gave them, for the trace.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ReadingCall {
    List(ListArguments),
    Search(SearchArguments),
    Read(ReadArguments),
    Log(PathArguments),
    Blame(BlameArguments),
    Run { command: String },
    Intent(Value),
    Ask(Value),
}

/// The tools with which the model comes to understand a request.
struct RequestReader<'a, 'w> {
    /// Reads the commit that the task starts from.
    browser: Browser<'a>,
    /// Where commands are tried out, if they may be.
    workdir: Option<&'a mut Workdir<'w>>,
    tools: Vec<Tool>,
}

/// What the model made of a request, before it is sifted.
#[derive(Default)]
struct RawReading {
    reading: Reading,
    /// The arguments of its call.
    model_said: String,
}

impl RawReading {
    fn of_intent(arguments: Value) -> Result<Self> {
        let model_said = arguments.to_string();
        // A question counts only through `ask`, which is not always on offer.
        let reading = Reading {
            question: String::new(),
            ..read_arguments(arguments)?
        };
        Ok(Self {
            reading,
            model_said,
        })
    }

    fn of_question(arguments: Value) -> Result<Self> {
        let model_said = arguments.to_string();
        let said: Reading = read_arguments(arguments)?;
        if said.question.trim().is_empty() || said.choices.len() < 2 {
            return Err(Error::input("give the question, and at least two choices"));
        }
        let reading = Reading {
            question: said.question,
            choices: said.choices,
            files: said.files,
            ..Reading::default()
        };
        Ok(Self {
            reading,
            model_said,
        })
    }
}

impl Toolbox for RequestReader<'_, '_> {
    type Call = ReadingCall;
    type End = Option<RawReading>;

    fn tools(&self) -> Vec<Tool> {
        self.tools.clone()
    }

    fn tree(&self) -> Oid {
        self.browser.tree
    }

    fn call(&mut self, call: ReadingCall) -> Result<Effect<Self::End>> {
        let tip = self.browser.tree;
        Ok(match call {
            ReadingCall::Log(arguments) => Effect::Seen(self.browser.log(tip, &arguments)?),
            ReadingCall::Blame(arguments) => Effect::Seen(self.browser.blame(tip, &arguments)?),
            ReadingCall::Run { command } => {
                let Some(workdir) = &mut self.workdir else {
                    return Err(Error::input("no command can be run before the intent"));
                };
                Effect::Seen(self.browser.try_out(workdir, &command)?)
            }
            ReadingCall::List(arguments) => Effect::Seen(self.browser.list(&arguments)?),
            ReadingCall::Search(arguments) => Effect::Seen(self.browser.search(&arguments)?),
            ReadingCall::Read(arguments) => Effect::Seen(self.browser.read(&arguments)?),
            ReadingCall::Intent(arguments) => {
                let reading = RawReading::of_intent(arguments)?;
                Effect::End("state the intent".into(), Some(reading))
            }
            ReadingCall::Ask(arguments) => {
                let reading = RawReading::of_question(arguments)?;
                Effect::End("ask a question".into(), Some(reading))
            }
        })
    }

    fn stopped(_reason: String) -> Self::End {
        None
    }
}

impl Agent {
    /// Has the model state the intent, in a conversation that has begun. Files that the user listed
    /// take the place of the model's. With a `workdir` it may try out commands there first.
    pub fn understand(
        &mut self,
        browser: Browser,
        asked: &Asked,
        workdir: Option<&mut Workdir>,
    ) -> Result<(Reading, Trace)> {
        let workdir = workdir.filter(|workdir| workdir.can_run_models_commands());
        let mut more_tools = browser.history_tools();
        if workdir.is_some() {
            more_tools.push(command::tool());
        }
        self.events.step("Reading the request and the code");
        let values = context! {
            request => asked.request,
            notes => asked.notes,
            may_ask => asked.may_ask,
            may_run => workdir.is_some(),
            leaves_open => asked.options.has_several_writers() && !asked.options.assume,
            listed => asked.options.files,
        };
        self.instruct("understand.md", values, more_tools.clone())?;

        let context = self.context();
        let mut limits = StepLimits {
            replies: self.usual_steps() / REPLIES_SHARE,
            wasted: 2,
            // No tool here changes a file, so every reply would count as idle.
            idle: usize::MAX,
            is_spent: &|cost, prompt_tokens| {
                prompt_tokens * READING_SHARE > context || asked.is_budget_share_spent(cost)
            },
        };
        let mut reader = RequestReader {
            browser,
            workdir,
            tools: [asked.tools(), more_tools].concat(),
        };
        let mut end = self.work(&mut reader, &limits)?;
        // A model that was stopped while it read can still say what it has understood.
        if end.is_none() {
            reader.tools = asked.ending_tools();
            // The share may be what stopped the model, and would stop it again after one failed
            // call.
            limits.is_spent = &|_, _| false;
            self.tell("Now state the intent. You can read on afterwards.");
            end = self.work(&mut reader, &limits)?;
        }
        if end.is_none() {
            self.events
                .notice("the model stated no intent, so the request stands as the understanding");
        }
        let raw = end.unwrap_or_default();
        Ok(sifted(
            raw.reading,
            raw.model_said,
            asked.request,
            &asked.options.files,
        ))
    }
}
