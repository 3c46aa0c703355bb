//! Asks for candidates of the code, one file or one part of a file at a time. A candidate is whole
//! and parses, or it is refused.

mod ending;
mod part;
mod plan;
mod prompt;
mod source;
mod splice;

use std::ops::{ControlFlow, Range};

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

pub(super) use ending::repeats;
pub(super) use part::Part;
pub(super) use plan::Draw;
pub use source::Source;
pub(super) use splice::insert;

use super::request::Words;
use super::scope::File;
use super::syntax::Parsed;
use super::{Agent, Excerpt, about};
use crate::error::Result;
use crate::model::Reply;
use crate::record::{Approach, Intent};
use crate::text;
use plan::{Plan, Round, WAVE};

/// How many parts of a large file are offered to choose from.
const OFFERED: usize = 16;

pub struct Brief<'a> {
    pub intent: &'a Intent,
    /// Each file with its content; `None` for one to create.
    pub files: &'a [(String, Option<Vec<u8>>)],
    /// The useful lines of a check that fails before the edit.
    pub failure: &'a str,
    /// All that the failing checks say.
    pub clues: &'a str,
    pub previous: Option<&'a Previous>,
    pub is_first_round: bool,
    /// The most candidates.
    pub most: usize,
}

/// An attempt to improve on.
pub struct Previous {
    pub replies: Vec<String>,
    pub problem: String,
}

pub struct Edit {
    pub approach: Approach,
    /// What the model wrote, a reply for each part.
    pub replies: Vec<String>,
    /// The new contents, or why none of them may be written.
    pub files: Result<Vec<(String, Vec<u8>)>, String>,
}

/// A file as it is before the edit.
struct Target<'a> {
    path: &'a str,
    exists: bool,
    source: Source,
    parts: Vec<Part>,
    /// If tree-sitter cannot read it as it is, it cannot judge the edit either.
    parses: bool,
}

/// A candidate on its way through the parts.
struct Draft {
    plan: Plan,
    edit: Edit,
    /// The present file, with this candidate's edits so far.
    text: String,
    /// Those edits, for later parts to see.
    context: Vec<Excerpt>,
}

impl Draft {
    fn add(&mut self, target: &Target, part: &Part, begun: &str, reply: &Reply, words: &Words) {
        let mut code = format!("{begun}{}", without_stray_fence(&reply.text));
        if let Some(function) = part.function.as_ref().filter(|_| self.plan.approach == Approach::Line) {
            code = format!("{}\n{}", code.trim_end(), function.body[self.plan.kept + 1..].concat());
        }
        let placed = match reply.cut_off {
            true => Err("it was cut off at the token limit (generation.max_new_tokens)".into()),
            false if repeats(&code, &part.excerpt.text) => Err("it repeats itself".into()),
            false => self.place(target, part, &code, words),
        };
        match (placed, &mut self.edit.files) {
            (Ok(bytes), Ok(files)) => {
                files.retain(|(other, _)| other != target.path);
                files.push((target.path.into(), bytes));
            }
            (Err(why), files) => {
                *files = Err(format!("The reply for {} was refused because {why}.", target.path))
            }
            (Ok(_), Err(_)) => {}
        }
        self.context.push(Excerpt { partial: part.excerpt.partial, ..Excerpt::new(target.path, &code) });
        self.edit.replies.push(code);
    }

    fn place(&mut self, target: &Target, part: &Part, code: &str, words: &Words) -> Result<Vec<u8>, String> {
        let lines: Vec<_> = self.text.split_terminator('\n').collect();
        // Every earlier edit, and each import that it added, lies above this part.
        let moved = |at: usize| at + lines.len() - target.source.text().split_terminator('\n').count();
        let new = splice::apply(&lines, moved(part.scope.start)..moved(part.scope.end), code, words)?;
        if let Some(line) =
            Parsed::new(target.path, &new).filter(|_| target.parses).and_then(|parsed| parsed.error())
        {
            return Err(format!(
                "it has a syntax error at `{}`",
                text::shorten(new.lines().nth(line).unwrap_or_default(), 100)
            ));
        }
        self.text = new;
        target.source.encode(&self.text)
    }
}

impl Agent {
    /// Hands over candidates until `take` has had enough. The likeliest comes first, and the others
    /// as they are finished.
    pub fn edit(
        &mut self,
        brief: &Brief,
        take: &mut dyn FnMut(Edit) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let words = Words::new(&brief.intent.request, &brief.intent.notes()).with_clues(brief.clues);
        let targets =
            brief.files.iter().map(|(path, bytes)| self.target(path, bytes.as_deref(), brief, &words));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let parts: Vec<_> = targets.iter().flat_map(|target| &target.parts).collect();
        let symptoms =
            format!("{} {}", brief.intent.request, brief.failure.split_once('\n').unwrap_or_default().1);
        let plans = plan::plans(&Round {
            parts: &parts,
            words: &words,
            most: brief.most,
            is_first: brief.is_first_round,
            has_feedback: brief.previous.is_some(),
            may_sample: self.generation.do_sample,
            symptoms: Some(symptoms.as_str())
                .filter(|_| !brief.failure.is_empty() && self.model.borrow().continues()),
        });
        // With no failing check to tell candidates apart, the first will probably be taken.
        let (first, rest) = plans.split_at(usize::from(brief.failure.is_empty() && brief.is_first_round));
        let waves = first.chunks(1).chain(rest.chunks(if parts.len() > 1 { WAVE } else { usize::MAX }));
        for wave in waves {
            if self.wave(wave, &targets, brief, &words, take)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Carries some candidates through the parts side by side.
    fn wave(
        &mut self,
        plans: &[Plan],
        targets: &[Target],
        brief: &Brief,
        words: &Words,
        take: &mut dyn FnMut(Edit) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let draft = |&plan: &Plan| {
            let edit = Edit { approach: plan.approach, replies: Vec::new(), files: Ok(Vec::new()) };
            Draft { plan, edit, text: String::new(), context: Vec::new() }
        };
        let mut drafts: Vec<_> = plans.iter().map(draft).collect();
        let count: usize = targets.iter().map(|target| target.parts.len()).sum();
        for target in targets {
            drafts.iter_mut().for_each(|draft| draft.text = target.source.text().into());
            for part in &target.parts {
                let asked = drafts.iter().map(|draft| self.edit_prompt(brief, target, part, draft, words));
                let (prompts, begun): (Vec<_>, Vec<_>) =
                    asked.collect::<Result<Vec<_>>>()?.into_iter().unzip();
                let mut waiting: Vec<_> = drafts.drain(..).map(Some).collect();
                self.events.step(format!("Writing {}", target.path));
                let flow = self.ask_each(prompts, &mut |index, reply| {
                    let Some(mut draft) = waiting[index].take() else { return Ok(ControlFlow::Continue(())) };
                    draft.add(target, part, &begun[index], &reply, words);
                    if draft.edit.files.is_err() || draft.edit.replies.len() == count {
                        return take(draft.edit);
                    }
                    drafts.push(draft);
                    Ok(ControlFlow::Continue(()))
                })?;
                if flow.is_break() || drafts.is_empty() {
                    return Ok(flow);
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn target<'a>(
        &mut self,
        path: &'a str,
        bytes: Option<&[u8]>,
        brief: &Brief,
        words: &Words,
    ) -> Result<Target<'a>> {
        let source = bytes.map_or(Ok(Source::empty()), |bytes| Source::of_file(path, bytes))?;
        let file = File::new(path, source.text(), words);
        let mut scopes = file.scopes(words, !brief.is_first_round);
        if scopes.is_empty() {
            scopes.extend(self.choose(path, &file, brief.intent, words)?);
        }
        let parts = scopes.into_iter().map(|scope| Part::new(path, &file, scope)).collect();
        let parses = Parsed::new(path, source.text()).is_some_and(|parsed| parsed.error().is_none());
        Ok(Target { path, exists: bytes.is_some(), source, parts, parses })
    }

    /// Asks which part of a large file to rewrite, among those that share most words with the request.
    fn choose(
        &mut self,
        path: &str,
        file: &File,
        intent: &Intent,
        words: &Words,
    ) -> Result<Option<Range<usize>>> {
        #[derive(Deserialize)]
        struct Answer {
            part: String,
        }
        let wanted: Vec<_> = [words.identifiers(), words.clue_names()]
            .concat()
            .iter()
            .map(|word| word.to_lowercase())
            .collect();
        let mut found = file.parts();
        found.sort_by_cached_key(|(_, range)| {
            let text = file.lines[range.clone()].join("\n").to_lowercase();
            std::cmp::Reverse(wanted.iter().filter(|word| text.contains(*word)).count())
        });
        found.truncate(OFFERED);
        let label = |(at, _): &(usize, _)| format!("line {}: {}", at + 1, text::shorten(file.lines[*at], 80));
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
}

/// A model may close a long fence with a short one, which the stop sequence does not catch.
fn without_stray_fence(reply: &str) -> &str {
    let unpaired = reply.lines().filter(|line| line.starts_with("```")).count() % 2 == 1;
    reply.trim_end().strip_suffix("```").filter(|_| unpaired).unwrap_or(reply)
}
