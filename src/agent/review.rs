//! The self-review: does the change do what the intent says?

use minijinja::context;
use serde::Serialize;
use serde_json::json;

use super::{ANSWER_ROOM, Agent, about, sentence};
use crate::error::Result;
use crate::record::{CheckResult, Intent, Review, ReviewResult};
use crate::text;

/// Bounds the time that a very large change can take.
const MOST_PROMPTS: usize = 6;

#[derive(Serialize)]
struct Diff {
    path: String,
    text: String,
}

impl Agent {
    /// `diffs` holds each path with its patch, or `None` for a binary file. A large change is read
    /// in parts, and the worst result stands. `None` if no part could be reviewed.
    pub fn review(
        &mut self,
        intent: &Intent,
        diffs: &[(String, Option<String>)],
        results: &[CheckResult],
        may_raise: bool,
    ) -> Result<Option<Review>> {
        let mut unread: Vec<_> = diffs.iter().map(|(path, _)| path.clone()).collect();
        let shown = |(path, patch): &(String, Option<String>)| {
            Some(Diff {
                path: path.clone(),
                text: text::fenced("diff", &text::revealed(patch.as_ref()?)),
            })
        };
        let texts: Vec<_> = diffs.iter().filter_map(shown).collect();
        let paths = unread.clone();
        // An example's command says no more than its criterion.
        let (examples, results): (Vec<_>, Vec<_>) = results
            .iter()
            .partition(|result| intent.example(&result.check).is_some());
        let failing = examples
            .iter()
            .filter(|result| result.has_failed())
            .filter_map(|result| intent.example(&result.check));
        let examples = context! { count => examples.len(), failing => failing.map(|example| &example.text).collect::<Vec<_>>() };
        let prompt = |agent: &Self, diffs: &[Diff]| {
            let elsewhere: Vec<_> = paths
                .iter()
                .filter(|path| diffs.iter().all(|diff| diff.path != **path))
                .collect();
            let elsewhere = text::some_of(&elsewhere);
            agent.prompt(
                "review.md",
                context! { elsewhere, diffs, results, examples, may_raise, ..about(intent) },
            )
        };
        let mut fields = json!({
            "notes": sentence(),
            "review_result": {"enum": ["on_course", "needs_work", "off_intent"]},
            "next_step": sentence(),
            "recommend_continue": {"type": "boolean"},
        });
        if may_raise {
            let file = json!({
                "type": "object", "required": ["reason", "path"], "additionalProperties": false,
                "properties": {"reason": sentence(), "path": {"enum": paths}},
            });
            fields["sensitive"] = json!({"type": "array", "items": file, "maxItems": 3});
        }
        let (mut reviews, mut rest, mut asked) = (Vec::new(), texts.as_slice(), 0);
        while !rest.is_empty() && asked < MOST_PROMPTS {
            let mut count = 0;
            while count < rest.len() && self.fits(&prompt(self, &rest[..=count])?, ANSWER_ROOM)? {
                count += 1;
            }
            let part = &rest[..count];
            rest = &rest[count.max(1)..];
            if !part.is_empty() {
                asked += 1;
                self.events.step("Reviewing the change");
                if let Some(review) = self.ask_for::<Review>(prompt(self, part)?, fields.clone())? {
                    unread.retain(|path| !part.iter().any(|read| read.path == *path));
                    reviews.push(review);
                }
            }
        }
        let sensitive = reviews.iter().flat_map(|review| review.sensitive.clone());
        let sensitive = sensitive
            .filter(|raise| may_raise && paths.contains(&raise.path))
            .collect();
        Ok(reviews
            .into_iter()
            .max_by_key(|review| review.review_result)
            .map(|worst| Review {
                next_step: text::one_line(&worst.next_step),
                notes: text::one_line(&worst.notes),
                // A model also says "continue" for "go ahead".
                recommend_continue: worst.recommend_continue
                    && worst.review_result != ReviewResult::OnCourse,
                unread,
                sensitive,
                ..worst
            }))
    }
}
