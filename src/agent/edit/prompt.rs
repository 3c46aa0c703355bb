//! Words the request for one part of one candidate.

use minijinja::context;

use super::part::{Function, Part};
use super::{Brief, Draft, Target, ending};
use crate::agent::request::Words;
use crate::agent::{Agent, Excerpt, about, render};
use crate::error::{Error, Result};
use crate::model::{Message, Prompt, Role, Watch};
use crate::record::Approach;

impl Agent {
    /// The prompt, and the code that its reply continues.
    ///
    /// A repair continues the first conversation, so the model reads only what is new. Where the
    /// context is short, the extras go, and the user is told.
    pub(super) fn edit_prompt(
        &self,
        brief: &Brief,
        target: &Target,
        part: &Part,
        draft: &Draft,
        words: &Words,
    ) -> Result<(Prompt, String)> {
        let (approach, function) = (draft.plan.approach, part.function.as_ref());
        let is_begun = |function: &&Function| match approach {
            Approach::Rewrite => false,
            Approach::Repair => !function.docstring.is_empty() && !words.changes_interface(),
            Approach::Body | Approach::Afresh | Approach::Line => true,
        };
        let begun =
            function.filter(is_begun).map(|function| function.start(draft.plan.kept)).unwrap_or_default();
        let afresh = matches!(approach, Approach::Afresh | Approach::Line);
        let excerpt = match function.filter(|_| afresh) {
            Some(function) => Excerpt { text: function.start(0), ..part.excerpt.clone() },
            None => part.excerpt.clone(),
        };
        let begun = if self.model.borrow().continues() { begun } else { String::new() };
        let is_unwritten = afresh || function.is_some_and(|function| function.is_stub());
        let fence = format!("{}{}\n", excerpt.fence, excerpt.language);

        let build =
            |context: &[Excerpt], failure: &str, previous: Option<(&String, &String)>| -> Result<Prompt> {
                let (name, exists) = (function.map(|function| &function.name), target.exists);
                let values =
                    context! { context, excerpt, exists, failure, name, is_unwritten, ..about(brief.intent) };
                let mut prompt = self.prompt("edit.md", values)?;
                if let Some((code, problem)) = previous {
                    let retry = render("retry.md", context! { problem, path => excerpt.path })?;
                    let content = format!("{fence}{}\n{}", code.trim_end(), excerpt.fence);
                    prompt.messages.push(Message { role: Role::Assistant, content });
                    prompt.messages.push(Message { role: Role::User, content: retry });
                }
                Ok(Prompt {
                    opening: format!("{fence}{begun}"),
                    stop: vec![format!("\n{}", excerpt.fence)],
                    watch: Some(if approach == Approach::Line {
                        Watch::new(ending::after_line)
                    } else {
                        watch(part, &begun, words)
                    }),
                    generation: draft.plan.draw.apply(self.generation.clone()),
                    ..prompt
                })
            };
        let previous = brief.previous.filter(|_| approach == Approach::Repair);
        let previous = previous.and_then(|p| Some((p.replies.get(draft.edit.replies.len())?, &p.problem)));
        let needed = excerpt.text.len() / 3 + 128;
        let mut prompt = build(&draft.context, if is_unwritten { "" } else { brief.failure }, previous)?;
        if !self.fits(&prompt, needed)? {
            prompt = build(&[], "", None)?;
            let path = &excerpt.path;
            if !self.fits(&prompt, needed)? {
                return Err(Error::failure(format!(
                    "the prompt for {path} does not fit the model's context with room for a reply"
                ))
                .hint("name a smaller function, shorten AGENTS.md, or use a model with a larger context"));
            }
            self.events.notice(format!(
                "the context is too small to show check output or other edits beside {path}"
            ));
        }
        Ok((prompt, begun))
    }
}

fn watch(part: &Part, begun: &str, words: &Words) -> Watch {
    let (begun, original) = (begun.to_owned(), part.excerpt.text.clone());
    let function = part.function.as_ref().filter(|_| !words.restructures());
    let function = function.map(|function| (function.name.clone(), function.neighbours.clone()));
    Watch::new(move |reply| {
        let code = format!("{begun}{reply}");
        let whole =
            function.as_ref().and_then(|(name, neighbours)| ending::after_function(&code, name, neighbours));
        whole
            .map(|length| length.saturating_sub(begun.len()))
            .or(ending::repeats(&code, &original).then_some(reply.len()))
    })
}
