//! Has the model write one function again, as plain code and several times side by side.

use std::ops::ControlFlow;

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::browse::{Browser, excerpt};
use super::{Agent, about};
use crate::code::{Mentions, edit};
use crate::error::Result;
use crate::lang;
use crate::lang::outline::{self, Definition, indent, is_blank};
use crate::model::{Prompt, Reply, Watch, reply};
use crate::record::{Approach, Intent};

/// The most functions that the model chooses among.
const MOST_CHOICES: usize = 200;
/// Tokens that a rewrite may have beyond half of the old body's bytes.
const GROWTH: usize = 400;

/// A function that can be written again.
pub struct Function {
    pub path: String,
    /// Its name, after that of its class if it has one.
    pub name: String,
    /// The text of its whole file.
    text: String,
    definition: Definition,
    /// The line after its signature and docstring.
    body: usize,
}

#[derive(Deserialize)]
struct ChosenFunction {
    function: String,
}

#[derive(Deserialize)]
struct CommitMessage {
    message: String,
}

/// The length of `reply` up to the end of a body whose signature is indented by `depth`: before a
/// line that is indented no deeper, or after it if that is the closing brace.
fn body_length(reply: &str, depth: usize) -> Option<usize> {
    let mut length = 0;
    for line in reply.split_inclusive('\n') {
        if !is_blank(line) && indent(line).len() <= depth {
            if line.trim_start().starts_with('}') {
                length += line.len();
            }
            return Some(length);
        }
        length += line.len();
    }
    None
}

impl Function {
    /// The functions in the intent's files, tests aside, whose body starts on a line of its own.
    fn all_in(browser: &Browser, intent: &Intent) -> Vec<Self> {
        let mut all = Vec::new();
        for path in intent.files.iter().filter(|path| !lang::is_test(path)) {
            let Ok(source) = browser.source(path) else {
                continue;
            };
            let lines: Vec<_> = source.text().lines().collect();
            for (name, definition) in outline::qualified(path, &lines) {
                let Some(docstring) = &definition.docstring else {
                    continue;
                };
                all.push(Self {
                    path: path.clone(),
                    name,
                    text: source.text().into(),
                    body: docstring.end,
                    definition,
                });
            }
        }
        all
    }

    /// The function in the intent's files that the request names, if it names exactly one.
    pub fn named_in(browser: &Browser, intent: &Intent) -> Option<Self> {
        let words = Mentions::new(&intent.request, &intent.notes());
        let mut named = Self::all_in(browser, intent);
        named.retain(|function| words.names(&function.definition.name));
        if named.len() == 1 { named.pop() } else { None }
    }

    fn lines(&self) -> Vec<&str> {
        self.text.lines().collect()
    }

    /// Its signature and docstring, with a line end after them.
    fn head(&self) -> String {
        self.lines()[self.definition.header..self.body].join("\n") + "\n"
    }

    pub fn body_bytes(&self) -> usize {
        self.lines()[self.body..self.definition.lines.end]
            .iter()
            .map(|line| line.len() + 1)
            .sum()
    }

    pub fn has_docstring(&self) -> bool {
        self.definition
            .docstring
            .as_ref()
            .is_some_and(|docstring| !docstring.is_empty())
    }

    /// The file with `code` in the place of this function, if it then still parses.
    fn replaced_by(&self, code: &str) -> Result<String, String> {
        let new = edit::replace_definition(&self.lines(), &self.definition, code);
        edit::require_syntax(&self.path, &self.text, &new)?;
        Ok(new)
    }

    /// The file with a reply's code `block` in the place of this function, if the block defines it.
    fn with_block(&self, block: &str) -> Result<String, String> {
        edit::require_content(&self.path, "", block)?;
        let new = self.replaced_by(block)?;
        let defined = outline::qualified(&self.path, &new.lines().collect::<Vec<_>>());
        if defined.iter().all(|(name, _)| *name != self.name) {
            return Err(format!("it does not define {}", self.name));
        }
        Ok(new)
    }

    /// The file with this function as a reply in a model's own words has it.
    fn as_replied(&self, reply: &str) -> Result<String, String> {
        let (mut blocks, _) = reply::blocks_in(reply);
        let signature = self.lines()[self.definition.header].trim();
        if blocks.is_empty() && reply.trim_start().starts_with(signature) {
            blocks.push(reply.into());
        }
        // The last block that defines it anew counts, since a model may first quote the fault, and
        // afterwards show a call.
        blocks
            .iter()
            .map(|block| self.with_block(block))
            .max_by_key(|file| file.as_ref().ok().map(|new| *new != self.text))
            .unwrap_or(Err("it holds no code block".into()))
    }

    /// The file as `reply` leaves it, or why the reply is of no use. With `is_body`, the reply goes
    /// on from the function's head.
    fn file_after(&self, reply: &Reply, is_body: bool) -> Result<String, String> {
        if reply.cut_off {
            Err("it was cut off at the token limit".into())
        } else if reply.text.trim().is_empty() {
            Err("it is empty".into())
        } else if is_body {
            self.replaced_by(&(self.head() + &reply.text))
        } else {
            self.as_replied(&reply.text)
        }
    }

    /// Ends a reply where the body does.
    fn end_of_body(&self) -> Watch {
        let depth = indent(self.lines()[self.definition.header]).len();
        Watch::new(move |reply| body_length(reply, depth))
    }
}

impl Agent {
    /// The one function that the task is about. The model is asked unless the request names it.
    pub fn one_function(&mut self, browser: &Browser, intent: &Intent) -> Result<Option<Function>> {
        if let Some(named) = Function::named_in(browser, intent) {
            return Ok(Some(named));
        }
        let mut all = Function::all_in(browser, intent);
        if all.len() <= 1 {
            return Ok(all.pop());
        }
        if all.len() > MOST_CHOICES {
            return Ok(None);
        }
        let mut names: Vec<_> = all.iter().map(|function| function.name.as_str()).collect();
        // This lets the model say that no one function is to blame. The search below then finds
        // none.
        names.push("several");
        let prompt = self.aside("place.md", context! {})?;
        let fields = json!({"function": {"enum": names}});
        let Some(chosen) = self.ask_for::<ChosenFunction>(prompt, fields)? else {
            return Ok(None);
        };
        // The last of several with one name is the one that counts, after its overloads.
        Ok(all
            .into_iter()
            .rfind(|function| function.name == chosen.function))
    }

    /// The function's file as each reply leaves it, or why a reply is of no use. There is one for each
    /// of `sampled`, where `false` asks for the model's likeliest.
    pub fn rewrite(
        &mut self,
        function: &Function,
        intent: &Intent,
        approach: Approach,
        sampled: &[bool],
    ) -> Result<Vec<Result<String, String>>> {
        let prompt = self.rewrite_prompt(function, intent, approach)?;
        let mut prompts = Vec::new();
        for &is_sampled in sampled {
            let mut prompt = prompt.clone();
            prompt.generation.do_sample |=
                self.always_samples || is_sampled && self.generation.do_sample;
            prompts.push(prompt);
        }
        let is_body = self.continues();
        let mut files = Vec::new();
        self.ask_each(prompts, &mut |index, reply| {
            files.push((index, function.file_after(&reply, is_body)));
            Ok(ControlFlow::Continue(()))
        })?;
        // Replies end in any order, and a seed must give the same result each time.
        files.sort_by_key(|(index, _)| *index);
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }

    fn rewrite_prompt(
        &mut self,
        function: &Function,
        intent: &Intent,
        approach: Approach,
    ) -> Result<Prompt> {
        let lines = function.lines();
        let range = function.definition.lines.clone();
        let is_afresh = approach == Approach::Afresh;
        let code = if is_afresh || self.conversation.shows(&lines[range.clone()].join("\n")) {
            None
        } else {
            Some(excerpt(&function.path, &lines, range))
        };
        let values = context! { code, name => function.name, ..about(intent) };
        // The conversation holds the old body, which a fresh attempt must not see.
        let mut prompt = if is_afresh {
            self.prompt("rewrite.md", values)?
        } else {
            self.aside("rewrite.md", values)?
        };
        // A reply that starts inside the function can neither chat nor change the signature.
        if self.continues() {
            let language = lang::tag(&function.path).unwrap_or_default();
            prompt.opening = format!("```{language}\n{}", function.head());
            prompt.stop = vec!["\n```".into()];
            prompt.watch = Some(function.end_of_body());
            let most = function.body_bytes() / 2 + GROWTH;
            prompt.generation.max_new_tokens = prompt.generation.max_new_tokens.min(most);
        }
        Ok(prompt)
    }

    /// Asks for a commit message in the style of `subjects`, which are the repository's latest.
    pub fn commit_message(&mut self, subjects: &[String]) -> Result<Option<String>> {
        let prompt = self.aside("message.md", context! { subjects })?;
        let fields = json!({"message": {"type": "string", "maxLength": 100}});
        let reply = self.ask_for::<CommitMessage>(prompt, fields)?;
        Ok(reply.map(|reply| reply.message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_function_is_found_among_quotations_and_chat_and_a_diff_is_refused() {
        let path = "a.py".to_owned();
        let text = "def f(x):\n    return x\n".to_owned();
        let (name, definition) =
            outline::qualified(&path, &text.lines().collect::<Vec<_>>()).remove(0);
        let function = Function {
            path,
            name,
            text,
            definition,
            body: 1,
        };
        let fixed = "def f(x):\n    return -x\n";
        let chat = format!(
            "The bug:\n```\nreturn x\n```\nFix:\n```py\n{fixed}```\nWas:\n```\n{}```\n```sh\npytest\n```",
            function.text
        );
        for reply in [&chat, fixed] {
            assert_eq!(function.as_replied(reply).as_deref(), Ok(fixed));
        }
        for reply in [
            "Sorry.",
            "```\nf(1)\n```",
            "```diff\n@@ -1,2 +1,2 @@\n def f(x):\n-    return x\n+    return -x\n```",
        ] {
            assert!(function.as_replied(reply).is_err(), "{reply}");
        }
    }
}
