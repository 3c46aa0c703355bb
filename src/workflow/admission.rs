//! Decides whether another round is worth its time, what it is told, and which attempt is kept.

use super::conclusion::Attempt;
use crate::record::{CheckResult, Outcome, ReviewResult};
use crate::text;

/// How much of the checks' output a prompt gets.
const SHOWN_BYTES: usize = 1200;

/// A failure that an edit can be asked to mend. A linter that was already red is not the task's.
pub fn is_mendable(result: &CheckResult) -> bool {
    result.has_failed() && (!result.was_already_failing() || result.check.name.is_about_the_task())
}

pub fn describe_failure(command: &str, output: &str) -> String {
    format!("`{command}` fails:\n{}", text::abridge(output, SHOWN_BYTES))
}

/// What the next round should mend; `None` admits no further round.
pub fn problem(attempt: &Attempt) -> Option<String> {
    if let Some(failed) = attempt.results.iter().find(|result| is_mendable(result)) {
        return Some(describe_failure(&failed.check.command, &failed.output));
    }
    let review = attempt.review.as_ref()?;
    let again = match review.review_result {
        ReviewResult::OnCourse => false,
        ReviewResult::NeedsWork => review.recommend_continue,
        ReviewResult::OffIntent => true,
    };
    again.then(|| format!("The review says: {} Next step: {}", review.notes, review.next_step))
}

/// The fewest broken checks, then the most tests passed, the best review and the smallest diff.
/// Where each attempt `builds_on` the one before, the latest takes the place of the smallest.
pub fn best(attempts: Vec<Attempt>, builds_on: bool) -> Option<Attempt> {
    attempts.into_iter().rev().min_by_key(|attempt| {
        let failed = || attempt.results.iter().filter(|result| result.has_failed());
        let broken = failed().filter(|result| result.before == Outcome::Passed).count();
        let passed: u64 = failed().filter_map(|result| Some(result.tests?.passed)).sum();
        (
            failed().count(),
            broken,
            std::cmp::Reverse(passed),
            attempt.reach.files.len(),
            attempt.review_result(),
            if builds_on { 0 } else { attempt.size },
        )
    })
}
