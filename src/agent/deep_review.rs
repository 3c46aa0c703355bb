//! Three separate passes over a risky change: security, architecture and business logic. A fourth
//! reading checks what they found.

use minijinja::{Value, context};

use super::conversation::Conversation;
use super::findings::{self, Report};
use super::parts::{self, Piece};
use super::{
    ANSWER_ROOM, Agent, Browser, Effect, Patience, Toolbox, about, browsing_tools, render,
};
use crate::error::{Kind, Result};
use crate::git::Oid;
use crate::model::{Message, Role, Tool, ToolCall};
use crate::record::{self, DeepReview, FileChange, Finding, Intent, Pass, Unread};

const PASSES: [Pass; 3] = [Pass::Security, Pass::Architecture, Pass::BusinessLogic];

/// How often one reading may look at other code.
const MOST_LOOKS: usize = 8;

/// The tools that read, and one that ends the reading.
struct Reader<'a, T> {
    browser: Browser<'a>,
    report: &'a Report<'a, T>,
    looks: usize,
}

impl<T> Toolbox for Reader<'_, T> {
    type End = T;

    fn tools(&self) -> Vec<Tool> {
        let reading = browsing_tools()
            .into_iter()
            .filter(|_| self.looks < MOST_LOOKS);
        reading.chain([self.report.tool.clone()]).collect()
    }

    fn tree(&self) -> Oid {
        self.browser.tree
    }

    fn call(&mut self, call: &ToolCall) -> Result<Effect<T>> {
        if call.name == self.report.tool.name {
            return (self.report.read)(call).map(|end| Effect::End("report".into(), end));
        }
        self.looks += 1;
        self.browser.call(call).map(Effect::Seen)
    }
}

impl Agent {
    /// `diffs` holds each change with its patch, or `None` for a binary file, the riskiest first.
    /// `browser` shows the code after the change.
    pub fn deep_review(
        &mut self,
        browser: Browser,
        intent: &Intent,
        diffs: &[(FileChange, Option<String>)],
    ) -> Result<DeepReview> {
        let (parts, unread) = parts::cut(diffs, self.context());
        let mut review = DeepReview {
            model: self.model_name(),
            unread,
            ..DeepReview::default()
        };
        for (number, part) in (1..).zip(&parts) {
            let step =
                |what: &str| format!("Deep review, part {number} of {}: {what}", parts.len());
            let mut found = Vec::new();
            for pass in PASSES {
                self.events
                    .step(step(&record::word(pass).replace('_', " ")));
                match self.read(
                    browser,
                    intent,
                    part,
                    context! { pass, found => () },
                    &findings::of_pass(part, pass),
                )? {
                    Ok(more) => found.extend(more),
                    Err(reason) => {
                        let unread = |piece: &Piece| Unread {
                            path: piece.path.clone(),
                            reason: reason.into(),
                        };
                        review.unread.extend(part.iter().map(unread));
                    }
                }
            }
            if !found.is_empty() {
                self.events.step(step("checking the findings"));
                // A check that fails drops nothing.
                let dropped = match self.read(
                    browser,
                    intent,
                    part,
                    context! { found },
                    &findings::check(&found),
                ) {
                    Err(error) if error.kind == Kind::Failure => {
                        self.events
                            .notice(format!("the findings stand unchecked: {error}"));
                        Default::default()
                    }
                    checked => checked?.unwrap_or_default(),
                };
                for (at, finding) in found.into_iter().enumerate() {
                    let list: &mut Vec<Finding> = if dropped.contains(&at) {
                        &mut review.dismissed
                    } else {
                        &mut review.findings
                    };
                    list.push(finding);
                }
            }
        }
        let mut named = std::collections::HashSet::new();
        review
            .unread
            .retain(|unread| named.insert(unread.path.clone()));
        review.files = diffs
            .iter()
            .map(|(change, _)| change)
            .filter(|change| !named.contains(&change.path))
            .cloned()
            .collect();
        Ok(review)
    }

    /// One reading, in a conversation of its own. Returns its report, or why the part counts as unread.
    /// The question comes last in the prompt, so that all readings share the cache for the diff.
    fn read<T>(
        &mut self,
        browser: Browser,
        intent: &Intent,
        part: &[Piece],
        question: Value,
        report: &Report<T>,
    ) -> Result<Result<T, &'static str>> {
        let (mut reader, mut own) = (
            Reader {
                browser,
                report,
                looks: 0,
            },
            Conversation::default(),
        );
        let asked = render(
            "deep_review.md",
            context! { diffs => part, ..minijinja::value::merge_maps([question, about(intent)]) },
        )?;
        own.pin(Message {
            offers: browsing_tools(),
            ..Message::new(Role::System, &self.system)
        });
        own.pin(Message {
            offers: vec![report.tool.clone()],
            ..Message::new(Role::User, asked)
        });
        if !self.fits(&self.greedy(own.messages(None)), ANSWER_ROOM)? {
            return Ok(Err("it does not fit the model's context"));
        }
        let (writers, steps) = (
            std::mem::replace(&mut self.conversation, own),
            self.steps.len(),
        );
        let patience = Patience {
            replies: MOST_LOOKS + 3,
            wasted: 3,
            idle: usize::MAX,
            is_spent: &|_, _| false,
        };
        let mut ended = self.work(&mut reader, &patience);
        // A model that has lost its way among the files may still judge what it has seen.
        if matches!(ended, Ok(Err(_))) && (1..MOST_LOOKS).contains(&reader.looks) {
            reader.looks = MOST_LOOKS;
            self.tell("Now give your report.");
            ended = self.work(&mut reader, &patience);
        }
        self.conversation = writers;
        self.steps.truncate(steps);
        Ok(ended?.map_err(|_| "the model gave no report that could be understood"))
    }
}
