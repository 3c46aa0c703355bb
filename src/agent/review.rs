//! The self-review: does the change do what the intent says?

use minijinja::context;
use serde_json::json;

use super::{ANSWER_ROOM, Agent, Excerpt, about, sentence};
use crate::error::Result;
use crate::record::{CheckResult, Intent, Review, ReviewResult, Trigger};
use crate::text;

/// Bounds the time that a very large change can take.
const MOST_PROMPTS: usize = 6;

impl Agent {
    /// `diffs` holds each path with its patch, or `None` for a binary file. A large change is read
    /// in parts, and the worst result stands. `None` if no part could be reviewed.
    pub fn review(
        &mut self,
        intent: &Intent,
        diffs: &[(String, Option<String>)],
        results: &[CheckResult],
    ) -> Result<Option<Review>> {
        let mut unread: Vec<_> = diffs.iter().map(|(path, _)| path.clone()).collect();
        let texts: Vec<_> =
            diffs.iter().filter_map(|(path, patch)| Some(Excerpt::new(path, patch.as_ref()?))).collect();
        // The code as it was gives the model its bearings, and has been read already.
        let is_first_change = intent.turns.iter().all(|turn| turn.trigger != Trigger::Revision);
        let excerpts = if is_first_change && texts.len() == 1 && texts[0].text.len() < 4000 {
            self.shown.clone()
        } else {
            Vec::new()
        };
        // An example's command says no more than its criterion.
        let (examples, results): (Vec<_>, Vec<_>) =
            results.iter().partition(|result| intent.example(&result.check).is_some());
        let failing = examples
            .iter()
            .filter(|result| result.has_failed())
            .filter_map(|result| intent.example(&result.check));
        let examples = context! { count => examples.len(), failing => failing.map(|example| &example.text).collect::<Vec<_>>() };
        let prompt = |agent: &Self, diffs: &[Excerpt]| {
            agent.prompt("review.md", context! { excerpts, diffs, results, examples, ..about(intent) })
        };
        let fields = json!({
            "notes": sentence(),
            "review_result": {"enum": ["on_course", "needs_work", "off_intent"]},
            "next_step": sentence(),
            "recommend_continue": {"type": "boolean"},
        });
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
                if let (_, Some(review)) = self.ask_for::<Review>(prompt(self, part)?, fields.clone())? {
                    unread.retain(|path| !part.iter().any(|read| read.path == *path));
                    reviews.push(review);
                }
            }
        }
        Ok(reviews.into_iter().max_by_key(|review| review.review_result).map(|worst| Review {
            next_step: text::one_line(&worst.next_step),
            notes: text::one_line(&worst.notes),
            // A model also says "continue" for "go ahead".
            recommend_continue: worst.recommend_continue && worst.review_result != ReviewResult::OnCourse,
            unread,
            ..worst
        }))
    }
}
