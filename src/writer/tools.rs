//! The tools that the model has once the intent is committed, and the form of their calls.

use serde::Deserialize;
use serde_json::json;

use super::claims::NamedProof;
use super::files::{self, EditArguments};
use crate::agent::{
    BlameArguments, Browser, ListArguments, PathArguments, ReadArguments, SearchArguments,
    ask_tool, command, says_nothing,
};
use crate::model::Tool;
use crate::text;

/// The most characters that the evidence keeps of a reason that the model gives.
const REASON_LENGTH: usize = 300;

/// The tools that come on top of those that read.
pub fn writing_tools(browser: &Browser, may_ask: bool) -> Vec<Tool> {
    // A long `maxLength` is more than llama-server can make a grammar of.
    let text = json!({"type": "string"});
    let mut tools = [browser.history_tools(), files::tools()].concat();
    if may_ask {
        tools.push(ask_tool());
    }
    tools.push(Tool::new(
        "diff",
        "Show your change so far",
        json!({"path?": {"type": "string", "maxLength": 200}}),
    ));
    tools.push(command::tool());
    tools.push(Tool::new(
        "finish",
        "End the task: done, with its commit message, or stuck, with the reason. \
         `untested` says why no test can show the change, and `unchanged` why a file \
         that the task names needs no change. `proofs` gives, for each criterion by its number, \
         the names of the tests that show it, or else a command that does, or neither if nothing can",
        json!({
            "outcome": {"enum": ["done", "stuck"]},
            "message": text,
            "untested?": text,
            "unchanged?": text,
            "proofs?": {"type": "array", "items": {
                "type": "object",
                "required": ["criterion", "tests"],
                "additionalProperties": false,
                "properties": {
                    "criterion": {"type": "integer"},
                    "tests": {"type": "array", "items": text},
                    "command": text,
                },
            }},
        }),
    ));
    tools
}

/// A call of a tool while the model writes.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WritingCall {
    List(ListArguments),
    Search(SearchArguments),
    Read(ReadArguments),
    Edit(EditArguments),
    Create { path: String, content: String },
    Delete { path: String },
    Move { path: String, to: String },
    Revert { path: String },
    Diff(PathArguments),
    Log(PathArguments),
    Blame(BlameArguments),
    Run { command: String },
    Ask(serde_json::Value),
    Finish(FinishCall),
}

/// A call of `finish`, in the form that its `outcome` names.
#[derive(Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum FinishCall {
    Done(DoneArguments),
    Stuck { message: String },
}

/// What the model says about work that it calls done.
#[derive(Deserialize)]
pub struct DoneArguments {
    /// The commit message.
    pub message: String,
    untested: Option<String>,
    unchanged: Option<String>,
    #[serde(default)]
    pub proofs: Vec<NamedProof>,
}

impl DoneArguments {
    /// The model's reason why no test shows the change.
    pub fn why_untested(&self) -> Option<String> {
        let reason = text::shorten(self.untested.as_deref()?, REASON_LENGTH);
        (!reason.is_empty()).then_some(reason)
    }

    /// The model's reason why a file that the request names is left as it was.
    pub fn why_unchanged(&self) -> Option<String> {
        let reason = text::shorten(self.unchanged.as_deref()?, REASON_LENGTH);
        (!says_nothing(&reason)).then_some(reason)
    }
}
