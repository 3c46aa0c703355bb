//! Turns an example into a command that anyone can run again.

use super::{Example, Expected};
use crate::code::{Mentions, Source};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::lang;
use crate::lang::examples::{Caller, is_name};
use crate::lang::outline::{self, indent};

/// A file whose top-level functions can be called from outside.
pub struct Callable {
    caller: Box<dyn Caller>,
    functions: Vec<String>,
    /// The documentation of the functions that the request names, each with its name.
    pub documentation: Vec<(String, String)>,
}

/// Whether a function's documentation speaks of what it prints and not of what it returns. A doctest
/// shows both alike.
fn is_about_printing(documentation: &str) -> bool {
    let text = documentation.to_lowercase();
    text.contains("print") && !text.contains("return")
}

impl Callable {
    /// Reads the file at `path`, which may be yet to be written. `None` if it cannot be imported.
    pub fn open(repo: &Repo, commit: Oid, path: &str, words: &Mentions) -> Result<Option<Self>> {
        let Some(language) = lang::of(path) else {
            return Ok(None);
        };
        let Some(caller) =
            language.caller(path, &|other| Ok(repo.entry(commit, other)?.is_some()))?
        else {
            return Ok(None);
        };
        let source = repo
            .read(commit, path)?
            .and_then(|bytes| Source::decode(&bytes))
            .unwrap_or_else(Source::empty);
        let lines: Vec<_> = source.text().lines().collect();
        let mut functions = Vec::new();
        let mut documentation = Vec::new();
        for definition in outline::of_file(path, &lines) {
            let header = lines[definition.header];
            let is_plain = indent(header).is_empty() && caller.can_call(header);
            if definition.has_members || !is_plain || !is_name(&definition.name) {
                continue;
            }
            if let Some(docstring) = &definition.docstring
                && words.names(&definition.name)
            {
                let text = lines[definition.lines.start..docstring.end].join("\n") + "\n";
                if !is_about_printing(&text) {
                    documentation.push((definition.name.clone(), text));
                }
            }
            functions.push(definition.name);
        }
        Ok(Some(Self {
            caller,
            functions,
            documentation,
        }))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function == name)
    }

    /// Whether a new function of this name could be imported from it.
    pub fn could_define(&self, name: &str) -> bool {
        self.caller.could_define(name)
    }

    /// A command that passes if the example holds. A failure says what the call returned.
    pub fn check(&self, Example { call, expected }: &Example) -> String {
        let script = match expected {
            Expected::Value(value) => self.caller.assert_returns(&call.text(), value),
            Expected::Error(name) => self.caller.assert_raises(&call.text(), name),
        };
        self.caller.command(&call.name, &script)
    }
}
