//! Asks for the code, one file or one part of a file at a time. An edit is whole or it is refused.

mod source;
mod splice;

use std::ops::Range;

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

pub use source::Source;

use super::request::Words;
use super::{Agent, Excerpt, about, outline, render};
use crate::error::{Error, Result};
use crate::model::{Message, Prompt, Role};
use crate::record::Intent;
use crate::text;

/// How many parts of a large file are offered to choose from.
const OFFERED: usize = 16;

pub struct Brief<'a> {
    pub intent: &'a Intent,
    /// Each file with its content; `None` for one to create.
    pub files: &'a [(String, Option<Vec<u8>>)],
    /// What the checks say before the edit.
    pub failure: &'a str,
    pub previous: Option<&'a Previous>,
}

/// An attempt to improve on.
pub struct Previous {
    pub replies: Vec<String>,
    pub problem: String,
}

pub struct Edit {
    /// What the model wrote, a reply for each part.
    pub replies: Vec<String>,
    /// The new contents, or why none of them may be written.
    pub files: Result<Vec<(String, Vec<u8>)>, String>,
}

impl Excerpt {
    pub(super) fn of_lines(path: &str, lines: &[&str], scope: Range<usize>) -> Self {
        let text: String = lines[scope.clone()].iter().flat_map(|line| [line, "\n"]).collect();
        Self { partial: scope.len() < lines.len(), ..Self::new(path, &format!("{}\n", text.trim_end())) }
    }
}

impl Agent {
    pub fn edit(&mut self, brief: &Brief) -> Result<Edit> {
        let words = Words::new(&brief.intent.request, &brief.intent.notes());
        let (mut replies, mut files, mut context) = (Vec::new(), Vec::new(), Vec::new());
        for (path, bytes) in brief.files {
            let source =
                bytes.as_deref().map_or(Ok(Source::empty()), |bytes| Source::of_file(path, bytes))?;
            let mut text = source.text().to_owned();
            let scopes = self.scopes(path, &text, brief.intent, &words)?;
            let length = text.lines().count();
            for scope in scopes {
                let lines: Vec<_> = text.split_terminator('\n').collect();
                // Every earlier edit, and each import that it added, lies above this part.
                let scope = scope.start + lines.len() - length..scope.end + lines.len() - length;
                let excerpt = Excerpt::of_lines(path, &lines, scope.clone());
                let previous = brief
                    .previous
                    .and_then(|p| Some((p.replies.get(replies.len())?.as_str(), p.problem.as_str())));
                let prompt = self.edit_prompt(brief, &excerpt, bytes.is_some(), &context, previous)?;
                self.events.step(format!("Writing {path}"));
                let reply = self.ask(prompt)?;
                let code = without_stray_fence(&reply.text);
                replies.push(code.to_owned());
                let applied = match reply.cut_off {
                    true => Err("it was cut off at the token limit (generation.max_new_tokens)".into()),
                    false => splice::apply(&lines, scope, code, &words),
                };
                match applied.and_then(|new| Ok((source.encode(&new)?, new))) {
                    Ok((encoded, new)) => {
                        files.retain(|(other, _)| other != path);
                        files.push((path.clone(), encoded));
                        text = new;
                    }
                    Err(why) => {
                        return Ok(Edit {
                            replies,
                            files: Err(format!("The reply for {path} was refused because {why}.")),
                        });
                    }
                }
                context.push(Excerpt { partial: excerpt.partial, ..Excerpt::new(path, code) });
            }
        }
        Ok(Edit { replies, files: Ok(files) })
    }

    fn scopes(
        &mut self,
        path: &str,
        text: &str,
        intent: &Intent,
        words: &Words,
    ) -> Result<Vec<Range<usize>>> {
        let lines: Vec<_> = text.split_terminator('\n').collect();
        let mut scopes = outline::scopes(&lines, words);
        if scopes.is_empty() {
            scopes.extend(self.choose(path, &lines, intent, words)?);
        }
        Ok(scopes)
    }

    /// Asks which part of a large file to rewrite, among those that share most words with the request.
    fn choose(
        &mut self,
        path: &str,
        lines: &[&str],
        intent: &Intent,
        words: &Words,
    ) -> Result<Option<Range<usize>>> {
        #[derive(Deserialize)]
        struct Answer {
            part: String,
        }
        let wanted: Vec<_> = words.identifiers().iter().map(|word| word.to_lowercase()).collect();
        let mut found = outline::parts(lines, outline::editable(lines, words));
        found.sort_by_cached_key(|(_, range)| {
            let text = lines[range.clone()].join("\n").to_lowercase();
            std::cmp::Reverse(wanted.iter().filter(|word| text.contains(*word)).count())
        });
        found.truncate(OFFERED);
        let label = |(at, _): &(usize, _)| format!("line {}: {}", at + 1, text::shorten(lines[*at], 80));
        let parts: Vec<_> = found.iter().map(label).collect();
        let mut chosen = 0;
        if parts.len() > 1 {
            self.events.step(format!("Finding the place in {path}"));
            let prompt = self.prompt("choose.md", context! { path, parts, ..about(intent) })?;
            let (_, answer) = self.ask_for::<Answer>(prompt, json!({"part": {"enum": parts}}))?;
            chosen =
                answer.and_then(|answer| parts.iter().position(|part| *part == answer.part)).unwrap_or(0);
        }
        Ok(found.into_iter().nth(chosen).map(|(_, range)| range))
    }

    /// A retry continues the first conversation, so the model reads only what is new. Where the
    /// context is short, the extras go, and the user is told.
    fn edit_prompt(
        &self,
        brief: &Brief,
        excerpt: &Excerpt,
        exists: bool,
        context: &[Excerpt],
        previous: Option<(&str, &str)>,
    ) -> Result<Prompt> {
        let opening = format!("{}{}\n", excerpt.fence, excerpt.language);
        let build = |context: &[Excerpt], failure: &str, previous: Option<(&str, &str)>| -> Result<Prompt> {
            let mut prompt = self
                .prompt("edit.md", context! { context, excerpt, exists, failure, ..about(brief.intent) })?;
            if let Some((code, problem)) = previous {
                let retry = render("retry.md", context! { problem, path => excerpt.path })?;
                prompt.messages.push(Message {
                    role: Role::Assistant,
                    content: format!("{opening}{code}\n{}", excerpt.fence),
                });
                prompt.messages.push(Message { role: Role::User, content: retry });
            }
            Ok(Prompt { opening: opening.clone(), stop: vec![format!("\n{}", excerpt.fence)], ..prompt })
        };
        let needed = excerpt.text.len() / 3 + 128;
        let full = build(context, brief.failure, previous)?;
        if self.fits(&full, needed)? {
            return Ok(full);
        }
        let bare = build(&[], "", None)?;
        if !self.fits(&bare, needed)? {
            return Err(Error::failure(format!(
                "the prompt for {} does not fit the model's context with room for a reply",
                excerpt.path
            ))
            .hint("name a smaller function, shorten AGENTS.md, or use a model with a larger context"));
        }
        self.events.notice(format!(
            "the context is too small to show check output or other edits beside {}",
            excerpt.path
        ));
        Ok(bare)
    }
}

/// A model may close a long fence with a short one, which the stop sequence does not catch.
fn without_stray_fence(reply: &str) -> &str {
    let unpaired = reply.lines().filter(|line| line.starts_with("```")).count() % 2 == 1;
    reply.trim_end().strip_suffix("```").filter(|_| unpaired).unwrap_or(reply)
}
