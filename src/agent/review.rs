//! The self-review: does the change do what the intent says?

use minijinja::{Value, context};
use serde::Serialize;
use serde_json::json;

use super::{ANSWER_ROOM, Agent, about, render, sentence};
use crate::error::Result;
use crate::model::{Message, Prompt, Role};
use crate::record::{self, Intent, Review, ReviewResult};
use crate::verify::Findings;
use crate::{report, text};

/// The most parts in which one review reads a change. It bounds the time that a large one takes.
const MOST_PROMPTS: usize = 6;

/// One file's patch, as the prompt shows it.
#[derive(Serialize)]
struct ShownPatch {
    path: String,
    text: String,
}

/// What every prompt of one review shares.
struct ReviewBrief {
    /// Every changed file, binary ones included.
    paths: Vec<String>,
    /// The template's values, apart from the patches.
    values: Value,
    /// Whether a prompt follows the writer's conversation, where both fit the context.
    follows_conversation: bool,
}

/// The template's values for the intent and the checks' results.
fn shared_values(intent: &Intent, findings: &Findings, may_raise: bool) -> Value {
    let mut results = Vec::new();
    let mut count = 0;
    let mut failing = Vec::new();
    for result in &findings.results {
        // An example's command says no more than its criterion, so examples are only counted.
        let Some(example) = intent.example(&result.check) else {
            results.push(result);
            continue;
        };
        count += 1;
        if result.has_failed() {
            failing.push(&example.text);
        }
    }
    let examples = context! { count, failing };
    let evidence = evidence_lines(findings);
    context! { results, examples, may_raise, evidence, ..about(intent) }
}

/// What the tests were seen to prove and to miss, a line for each thing.
fn evidence_lines(findings: &Findings) -> Vec<String> {
    let mut lines = Vec::new();
    for result in &findings.results {
        if !result.by_test.proofs.is_empty() {
            let tests = text::some_of(&result.by_test.proofs);
            lines.push(format!("These tests fail without the change: {tests}"));
        }
        lines.extend(report::findings::notices(&result.by_test));
    }
    for (number, criterion) in (1..).zip(&findings.proof.criteria) {
        // A command's result is shown already.
        if criterion.command.is_none() {
            let standing = record::word(criterion.standing);
            lines.push(format!(
                "Criterion {number} is {standing}: {}",
                criterion.reason
            ));
        }
    }
    let examples = findings.proof.behaviour.iter().flat_map(|it| &it.examples);
    lines.extend(examples.map(|example| format!("Seen in the tests: {example}")));
    lines.extend(
        findings
            .lines
            .iter()
            .map(|it| format!("Worth a look: {it}")),
    );
    lines
}

/// The fields of a review. With `may_raise`, the model may name sensitive files among `paths`.
fn reply_fields(paths: &[String], may_raise: bool) -> serde_json::Value {
    // The notes come first, so that the model reasons before it gives its result.
    let mut fields = json!({
        "notes": sentence(),
        "review_result": {"enum": ["on_course", "needs_work", "off_intent"]},
        "next_step": sentence(),
        "recommend_continue": {"type": "boolean"},
    });
    if may_raise {
        let file = json!({
            "type": "object",
            "required": ["reason", "path"],
            "additionalProperties": false,
            "properties": {"reason": sentence(), "path": {"enum": paths}},
        });
        fields["sensitive"] = json!({"type": "array", "items": file, "maxItems": 3});
    }
    fields
}

/// The worst of the parts' reviews, with the sensitive files that any of them names.
fn worst_of(reviews: Vec<Review>, unread: Vec<String>) -> Option<Review> {
    let sensitive = reviews
        .iter()
        .flat_map(|review| review.sensitive.clone())
        .collect();
    let worst = reviews
        .into_iter()
        .max_by_key(|review| review.review_result)?;
    Some(Review {
        next_step: text::one_line(&worst.next_step),
        notes: text::one_line(&worst.notes),
        // A model also says "continue" for "go ahead".
        recommend_continue: worst.recommend_continue
            && worst.review_result != ReviewResult::OnCourse,
        unread,
        sensitive,
        ..worst
    })
}

impl Agent {
    /// Reviews `diffs`, which holds each path with its patch, or `None` for a binary file. A large
    /// change is read in parts, and the worst result stands. `None` if no part could be reviewed.
    pub fn review(
        &mut self,
        intent: &Intent,
        diffs: &[(String, Option<String>)],
        findings: &Findings,
        may_raise: bool,
    ) -> Result<Option<Review>> {
        let brief = ReviewBrief {
            paths: diffs.iter().map(|(path, _)| path.clone()).collect(),
            values: shared_values(intent, findings, may_raise),
            follows_conversation: self.has_read_conversation(),
        };
        let mut patches = Vec::new();
        for (path, patch) in diffs {
            if let Some(patch) = patch {
                patches.push(ShownPatch {
                    path: path.clone(),
                    text: text::fenced("diff", &text::revealed(patch)),
                });
            }
        }

        let mut unread = brief.paths.clone();
        let mut reviews = Vec::new();
        for part in self.review_parts(&brief, &patches)? {
            self.events.step("Reviewing the change");
            let prompt = self.review_prompt(&brief, part)?;
            let fields = reply_fields(&brief.paths, may_raise);
            if let Some(mut review) = self.ask_for::<Review>(prompt, fields)? {
                unread.retain(|path| part.iter().all(|read| read.path != *path));
                // Not every server holds its model to the schema.
                review
                    .sensitive
                    .retain(|raise| may_raise && brief.paths.contains(&raise.path));
                reviews.push(review);
            }
        }
        Ok(worst_of(reviews, unread))
    }

    /// Cuts `patches` into runs that each fit one prompt. A patch too large for any is left out.
    fn review_parts<'p>(
        &self,
        brief: &ReviewBrief,
        patches: &'p [ShownPatch],
    ) -> Result<Vec<&'p [ShownPatch]>> {
        let mut parts = Vec::new();
        let mut rest = patches;
        while !rest.is_empty() && parts.len() < MOST_PROMPTS {
            let mut count = 0;
            while count < rest.len()
                && self.fits(&self.review_prompt(brief, &rest[..=count])?, ANSWER_ROOM)?
            {
                count += 1;
            }
            if count > 0 {
                parts.push(&rest[..count]);
            }
            // A patch that fits no prompt is stepped over, and so stays in the list of unread
            // files.
            rest = &rest[count.max(1)..];
        }
        Ok(parts)
    }

    /// The prompt for one part. It names the other changed files, so that the model does not take
    /// their edits to be missing.
    fn review_prompt(&self, brief: &ReviewBrief, part: &[ShownPatch]) -> Result<Prompt> {
        let mut others = brief.paths.clone();
        others.retain(|path| part.iter().all(|shown| shown.path != *path));
        let elsewhere = text::some_of(&others);
        let values = context! { elsewhere, diffs => part, ..brief.values.clone() };
        if brief.follows_conversation {
            let question = Message::new(Role::User, render("review.md", values.clone())?);
            let prompt = self.greedy(self.conversation.messages(Some(&question)));
            if self.fits(&prompt, ANSWER_ROOM)? {
                return Ok(prompt);
            }
        }
        self.prompt("review.md", values)
    }
}
