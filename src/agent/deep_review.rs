//! Reads a risky change for security, architecture and business logic: in one pass with a large
//! model, and otherwise in three. A further reading checks what was found.

use std::collections::{BTreeSet, HashSet};

use minijinja::value::merge_maps;
use minijinja::{Value, context};
use serde::Deserialize;

use super::browse::{ListArguments, ReadArguments, SearchArguments};
use super::conversation::Conversation;
use super::findings::{CheckForm, PASSES, PassForm, ReportForm};
use super::parts::{self, Piece, Surroundings};
use super::{
    ANSWER_ROOM, Agent, Browser, Effect, StepLimits, Toolbox, about, browsing_tools, render,
};
use crate::error::{Kind, Result};
use crate::git::Oid;
use crate::model::{Message, Role, Tool};
use crate::record::{self, DeepReview, FileChange, Finding, Intent, Unread};

/// A model with this many tokens of context is taken to keep all three topics in mind at once.
const ONE_PASS_CONTEXT: usize = 64_000;

/// How often one reading may look at other code.
const MOST_LOOKS: usize = 8;

/// A call of a tool during a deep review.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ReviewCall {
    List(ListArguments),
    Search(SearchArguments),
    Read(ReadArguments),
    /// The arguments stay loose JSON, so that no finding is lost for its form.
    Report(serde_json::Value),
}

/// The tools that read, and one that ends the reading.
struct ReviewReader<'a, Form> {
    browser: Browser<'a>,
    form: &'a Form,
    /// How often the model has looked at other code.
    looks: usize,
}

impl<Form: ReportForm> Toolbox for ReviewReader<'_, Form> {
    type Call = ReviewCall;
    type End = Option<Form::Content>;

    fn tools(&self) -> Vec<Tool> {
        let mut tools = Vec::new();
        if self.looks < MOST_LOOKS {
            tools = browsing_tools();
        }
        tools.push(self.form.tool());
        tools
    }

    fn tree(&self) -> Oid {
        self.browser.tree
    }

    fn call(&mut self, call: ReviewCall) -> Result<Effect<Self::End>> {
        let seen = match call {
            ReviewCall::List(arguments) => self.browser.list(&arguments),
            ReviewCall::Search(arguments) => self.browser.search(&arguments),
            ReviewCall::Read(arguments) => self.browser.read(&arguments),
            ReviewCall::Report(report) => {
                return Ok(Effect::End("report".into(), Some(self.form.read(&report)?)));
            }
        };
        self.looks += 1;
        seen.map(Effect::Seen)
    }

    fn stopped(_reason: String) -> Self::End {
        None
    }
}

/// One part of a change, with what every reading of it needs.
struct PartUnderReview<'a> {
    browser: Browser<'a>,
    intent: &'a Intent,
    pieces: &'a [Piece],
    surroundings: Surroundings,
    /// What its steps are shown under, such as "Deep review, part 1 of 2".
    title: String,
}

impl Agent {
    /// Reviews `diffs`, which holds each change with its patch, or `None` for a binary file, the
    /// riskiest first. `whole` holds all of the task's changes in that form, and `browser` shows the
    /// code after them.
    pub fn deep_review(
        &mut self,
        browser: Browser,
        intent: &Intent,
        diffs: &[(FileChange, Option<String>)],
        whole: &[(FileChange, Option<String>)],
    ) -> Result<DeepReview> {
        let (parts, unread) = parts::cut(diffs, self.context());
        let mut review = DeepReview {
            model: self.model_name(),
            unread,
            ..DeepReview::default()
        };
        for (index, pieces) in parts.iter().enumerate() {
            let part = PartUnderReview {
                browser,
                intent,
                pieces,
                surroundings: parts::surroundings(pieces, whole, self.context()),
                title: format!("Deep review, part {} of {}", index + 1, parts.len()),
            };
            let found = self.run_passes(&part, &mut review.unread)?;
            let mistaken = self.check_findings(&part, &found)?;
            for (position, finding) in found.into_iter().enumerate() {
                if mistaken.contains(&position) {
                    review.dismissed.push(finding);
                } else {
                    review.findings.push(finding);
                }
            }
        }
        // A file counts as read only if every pass has read all of its pieces.
        let mut unread_paths = HashSet::new();
        review
            .unread
            .retain(|unread| unread_paths.insert(unread.path.clone()));
        for (change, _) in diffs {
            if !unread_paths.contains(&change.path) {
                review.files.push(change.clone());
            }
        }
        Ok(review)
    }

    /// The findings of all passes over `part`. Where a pass gives no report, the part's files are
    /// added to `unread`.
    fn run_passes(
        &mut self,
        part: &PartUnderReview,
        unread: &mut Vec<Unread>,
    ) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        let mut passes = vec![None];
        if self.context() < ONE_PASS_CONTEXT {
            passes = PASSES.map(Some).into();
        }
        for pass in passes {
            let topic = match pass {
                Some(pass) => record::word(pass).replace('_', " "),
                None => "security, architecture and business logic".into(),
            };
            self.events.step(format!("{}: {topic}", part.title));
            let form = PassForm {
                pieces: part.pieces,
                pass,
            };
            match self.read_part(part, context! { pass, found => () }, &form)? {
                Ok(more) => found.extend(more),
                Err(reason) => unread.extend(part.pieces.iter().map(|piece| Unread {
                    path: piece.path.clone(),
                    reason: reason.into(),
                })),
            }
        }
        Ok(found)
    }

    /// The positions of the findings that do not stand a second reading.
    fn check_findings(
        &mut self,
        part: &PartUnderReview,
        found: &[Finding],
    ) -> Result<BTreeSet<usize>> {
        if found.is_empty() {
            return Ok(BTreeSet::new());
        }
        self.events
            .step(format!("{}: checking the findings", part.title));
        // A check that fails drops nothing.
        match self.read_part(part, context! { found }, &CheckForm { found }) {
            Err(error) if error.kind == Kind::Failure => {
                self.events
                    .notice(format!("the findings stand unchecked: {error}"));
                Ok(BTreeSet::new())
            }
            checked => Ok(checked?.unwrap_or_default()),
        }
    }

    /// A conversation that ends with `question`, if one fits the context. A local model goes on
    /// from what it has read as the writer, which spares it minutes. Any other starts anew, and is
    /// not swayed by the writer's words.
    fn reviewers_conversation(&self, question: Message) -> Result<Option<Conversation>> {
        let mut starts = Vec::new();
        if self.has_read_conversation() {
            starts.push(self.conversation.clone());
        }
        starts.push_mut(Conversation::default()).pin(Message {
            offers: browsing_tools(),
            ..Message::new(Role::System, &self.system)
        });
        for mut own in starts {
            own.pin(question.clone());
            if self.fits(&self.greedy(own.messages(None)), ANSWER_ROOM)? {
                return Ok(Some(own));
            }
        }
        Ok(None)
    }

    /// One reading, in a conversation of its own. Returns its report, or why the part counts as unread.
    fn read_part<Form: ReportForm>(
        &mut self,
        part: &PartUnderReview,
        question: Value,
        form: &Form,
    ) -> Result<Result<Form::Content, &'static str>> {
        // The question comes last in the prompt, so that all readings share the cache for the diff.
        let values = context! { diffs => part.pieces, surroundings => part.surroundings, ..merge_maps([question, about(part.intent)]) };
        let question = Message {
            offers: vec![form.tool()],
            ..Message::new(Role::User, render("deep_review.md", values)?)
        };
        let Some(own) = self.reviewers_conversation(question)? else {
            return Ok(Err("it does not fit the model's context"));
        };

        // The reviewer's steps are not the task's, and no later reading sees them.
        let writers_conversation = std::mem::replace(&mut self.conversation, own);
        let writers_steps = self.steps.len();
        let limits = StepLimits {
            // The replies beyond the looks are for the report, which may be sent back.
            replies: MOST_LOOKS + 3,
            wasted: 3,
            // No tool here changes a file, so every reply would count as idle.
            idle: usize::MAX,
            is_spent: &|_, _| false,
        };
        let mut reader = ReviewReader {
            browser: part.browser,
            form,
            looks: 0,
        };
        let mut ended = self.work(&mut reader, &limits);
        // A model that has lost its way among the files may still judge what it has seen.
        if matches!(ended, Ok(None)) && (1..MOST_LOOKS).contains(&reader.looks) {
            // This withdraws the tools that read, and leaves only `report`.
            reader.looks = MOST_LOOKS;
            self.tell("Now give your report.");
            ended = self.work(&mut reader, &limits);
        }
        // An error is passed on only after this, so that the writer always gets its own back.
        self.conversation = writers_conversation;
        self.steps.truncate(writers_steps);
        Ok(ended?.ok_or("the model gave no report that could be understood"))
    }
}
