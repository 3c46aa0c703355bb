//! Has the model write one function again, as plain code and several times side by side.

use std::ops::ControlFlow;

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::browse::{Browser, excerpt};
use super::{Agent, about};
use crate::code::outline::{self, Definition, indent, is_blank};
use crate::code::{Mentions, edit};
use crate::error::Result;
use crate::model::{Watch, reply};
use crate::paths;
use crate::record::{Approach, Intent};

/// The most functions that the model chooses among.
const MOST_CHOICES: usize = 200;
/// Tokens that a rewrite may have beyond half of the old body's bytes.
const GROWTH: usize = 400;

pub struct Function {
    pub path: String,
    pub name: String,
    /// Of its whole file.
    text: String,
    definition: Definition,
    /// The line after its signature and docstring.
    body: usize,
}

impl Function {
    /// Those of the intent's files, tests aside, whose body starts on a line of its own.
    fn all_in(browser: &Browser, intent: &Intent) -> Vec<Self> {
        let mut all = Vec::new();
        for path in intent.files.iter().filter(|path| !paths::is_test(path)) {
            let Ok(source) = browser.source(path) else {
                continue;
            };
            for (name, definition) in
                outline::qualified(path, &source.text().lines().collect::<Vec<_>>())
            {
                let Some(body) = definition.docstring.as_ref().map(|docstring| docstring.end)
                else {
                    continue;
                };
                all.push(Self {
                    path: path.clone(),
                    name,
                    text: source.text().into(),
                    definition,
                    body,
                });
            }
        }
        all
    }

    /// The one of them that the request names.
    pub fn named_in(browser: &Browser, intent: &Intent) -> Option<Self> {
        let (mut all, words) = (
            Self::all_in(browser, intent),
            Mentions::new(&intent.request, &intent.notes()),
        );
        all.retain(|function| words.names(&function.definition.name));
        all.pop().filter(|_| all.is_empty())
    }

    fn lines(&self) -> Vec<&str> {
        self.text.lines().collect()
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

    /// The file with this function as a reply in a model's own words has it: the last block that defines
    /// it anew, since a model may first quote the fault, and afterwards show a call.
    fn as_replied(&self, reply: &str) -> Result<String, String> {
        let (lines, (mut blocks, _)) = (self.lines(), reply::blocks_in(reply));
        if blocks.is_empty()
            && reply
                .trim_start()
                .starts_with(lines[self.definition.header].trim())
        {
            blocks.push(reply.into());
        }
        let file = |block: &String| {
            edit::require_content(&self.path, "", block)?;
            let new = edit::replace_definition(&lines, &self.definition, block);
            edit::require_syntax(&self.path, &self.text, &new)?;
            let defined = outline::qualified(&self.path, &new.lines().collect::<Vec<_>>());
            let is_there = defined.iter().any(|(name, _)| *name == self.name);
            if is_there {
                Ok(new)
            } else {
                Err(format!("it does not define {}", self.name))
            }
        };
        let rank = |file: &Result<String, String>| {
            file.as_ref()
                .map_or(0, |new| 1 + u8::from(*new != self.text))
        };
        blocks
            .iter()
            .map(file)
            .max_by_key(rank)
            .unwrap_or(Err("it holds no code block".into()))
    }

    /// Ends a reply where the body does: before a line at the signature's depth, or after its brace.
    fn end_of_body(&self) -> Watch {
        let depth = indent(self.lines()[self.definition.header]).len();
        Watch::new(move |reply| {
            let mut length = 0;
            for line in reply.split_inclusive('\n') {
                if !is_blank(line) && indent(line).len() <= depth {
                    return Some(
                        length
                            + if line.trim_start().starts_with('}') {
                                line.len()
                            } else {
                                0
                            },
                    );
                }
                length += line.len();
            }
            None
        })
    }
}

impl Agent {
    /// The one function that the task is about. The model is asked unless the request names it.
    pub fn one_function(&mut self, browser: &Browser, intent: &Intent) -> Result<Option<Function>> {
        #[derive(Deserialize)]
        struct Answer {
            function: String,
        }
        if let Some(named) = Function::named_in(browser, intent) {
            return Ok(Some(named));
        }
        let mut all = Function::all_in(browser, intent);
        if all.len() <= 1 || all.len() > MOST_CHOICES {
            return Ok(all.pop().filter(|_| all.is_empty()));
        }
        let names: Vec<_> = all
            .iter()
            .map(|function| function.name.as_str())
            .chain(["several"])
            .collect();
        let prompt = self.aside("place.md", context! {})?;
        let answer = self.ask_for::<Answer>(prompt, json!({"function": {"enum": names}}))?;
        // The last of several with one name is the one that counts, after its overloads.
        Ok(answer.and_then(|answer| {
            all.into_iter()
                .rfind(|function| function.name == answer.function)
        }))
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
        let Function {
            path,
            name,
            text,
            definition,
            body,
        } = function;
        let (lines, continues) = (function.lines(), self.continues());
        let is_shown = self
            .conversation
            .shows(&lines[definition.lines.clone()].join("\n"));
        let code = (!is_shown && approach != Approach::Afresh)
            .then(|| excerpt(path, &lines, definition.lines.clone()));
        let values = context! { code, name, ..about(intent) };
        let mut prompt = match approach {
            Approach::Afresh => self.prompt("rewrite.md", values)?,
            _ => self.aside("rewrite.md", values)?,
        };
        let head = lines[definition.header..*body].join("\n") + "\n";
        if continues {
            prompt.opening = format!("```{}\n{head}", paths::language(path).unwrap_or_default());
            (prompt.stop, prompt.watch) = (vec!["\n```".into()], Some(function.end_of_body()));
            let most = &mut prompt.generation.max_new_tokens;
            *most = (function.body_bytes() / 2 + GROWTH).min(*most);
        }
        let draw = |&is_sampled: &bool| {
            let mut prompt = prompt.clone();
            prompt.generation.do_sample = is_sampled && self.generation.do_sample;
            prompt
        };
        let mut files = Vec::new();
        self.ask_each(sampled.iter().map(draw).collect(), &mut |index, reply| {
            let new =
                edit::replace_definition(&lines, definition, &format!("{head}{}", reply.text));
            let file = match () {
                () if reply.cut_off => Err("it was cut off at the token limit".into()),
                () if reply.text.trim().is_empty() => Err("it is empty".into()),
                () if !continues => function.as_replied(&reply.text),
                () => edit::require_syntax(path, text, &new).map(|()| new),
            };
            files.push((index, file));
            Ok(ControlFlow::Continue(()))
        })?;
        files.sort_by_key(|(index, _)| *index);
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }

    /// `subjects` are the repository's latest.
    pub fn commit_message(&mut self, subjects: &[String]) -> Result<Option<String>> {
        let prompt = self.aside("message.md", context! { subjects })?;
        let fields = json!({"message": {"type": "string", "maxLength": 100}});
        let answer = self.ask_for::<serde_json::Value>(prompt, fields)?;
        Ok(answer.and_then(|answer| Some(answer["message"].as_str()?.into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_function_is_found_among_quotations_and_chat_and_a_diff_is_refused() {
        let (path, text) = ("a.py".to_owned(), "def f(x):\n    return x\n".to_owned());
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
