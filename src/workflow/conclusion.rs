//! What an attempt's results amount to. Pure: it says only what the results show.

use crate::gate::Facts;
use crate::gate::checks::{Results, Shortfall, shortfalls};
use crate::git::{Change, Oid};
use crate::paths;
use crate::record::{
    self, Check, CheckKind, CheckResult, Cost, DeepReview, Evidence, Intent, Outcome, Reach, Review,
    ReviewResult, Round, StopReason, Tier,
};
use crate::text::{self, one_line};

/// A tree, and what is known about it.
#[derive(Clone)]
pub struct Attempt {
    pub tree: Oid,
    pub tier: Tier,
    pub changes: Vec<Change>,
    /// Lines added and removed.
    pub size: usize,
    pub results: Vec<CheckResult>,
    pub reach: Reach,
    pub review: Option<Review>,
}

impl Attempt {
    pub fn stop_reason(&self) -> StopReason {
        let shortfalls =
            shortfalls(self.tier, Results { checks: &self.results, unreached: &self.reach.files });
        if self.changes.is_empty() {
            StopReason::NoChange
        } else if shortfalls.iter().any(|shortfall| matches!(shortfall, Shortfall::Failed(_))) {
            StopReason::ChecksFailed
        } else if self.review_result() == ReviewResult::OffIntent {
            StopReason::OffIntent
        } else if shortfalls.is_empty() {
            StopReason::Verified
        } else {
            StopReason::Unverified
        }
    }

    pub fn review_result(&self) -> ReviewResult {
        self.review.as_ref().map_or(ReviewResult::OnCourse, |review| review.review_result)
    }
}

pub struct Context<'a> {
    pub intent: &'a Intent,
    pub project_checks: &'a [Check],
    pub earlier: Option<&'a Evidence>,
    pub remarks: &'a [String],
    pub rounds: &'a [Round],
    pub invented: Option<&'a str>,
    pub deep_review: Option<DeepReview>,
    /// Its name, and what it left open.
    pub sandbox: (&'static str, Option<&'static str>),
    pub changed_tests: Vec<String>,
    pub tree: String,
    pub model: Option<String>,
    pub sent_to: Option<String>,
    pub cost: Cost,
}

pub fn evidence(context: Context, mut attempt: Attempt, stop: Option<StopReason>) -> Evidence {
    // Only a review that finds the change on course lifts an earlier `off_intent`.
    let standing = context
        .earlier
        .and_then(|earlier| earlier.review.clone())
        .filter(|r| r.review_result == ReviewResult::OffIntent);
    if standing.is_some()
        && attempt.review.as_ref().is_none_or(|review| review.review_result == ReviewResult::NeedsWork)
    {
        attempt.review = standing;
    }
    let (intent, stop_reason) = (context.intent, stop.unwrap_or(attempt.stop_reason()));
    let mut code_sent_to = context.earlier.map(|earlier| earlier.code_sent_to.clone()).unwrap_or_default();
    code_sent_to.extend(context.sent_to.clone().filter(|host| !code_sent_to.contains(host)));
    Evidence {
        changed_files: attempt.changes.iter().map(|change| change.path.clone()).collect(),
        uncovered: uncovered(&context, &attempt),
        invented_tests: invented_tests(&context),
        changed_check_definitions: check_definitions(&attempt),
        changed_tests: context.changed_tests,
        sandbox: Some(context.sandbox.0.into()),
        unreached: attempt.reach,
        verifier_result: attempt.results,
        review: attempt.review,
        deep_review: context.deep_review,
        tier: attempt.tier,
        cost: context.cost,
        model: context.model,
        code_sent_to,
        rounds: context.rounds.into(),
        ..Evidence::empty(intent, stop_reason, context.tree)
    }
}

fn invented_tests(context: &Context) -> Vec<String> {
    let earlier = context.earlier.into_iter().flat_map(|earlier| &earlier.invented_tests);
    earlier.map(String::as_str).chain(context.invented).map(String::from).collect()
}

/// Joins a new deep review with what an earlier one said about files that have not changed since.
pub fn deep_review(earlier: Option<&Evidence>, new: Option<DeepReview>, facts: &Facts) -> Option<DeepReview> {
    let mut kept = earlier.and_then(|earlier| earlier.deep_review.clone()).unwrap_or_default();
    kept.files.retain(|read| facts.files.iter().any(|file| file.change == *read));
    kept.findings.retain(|finding| kept.files.iter().any(|read| read.path == finding.path));
    kept.unread.retain(|unread| facts.files.iter().any(|file| file.change.path == unread.path));
    match new {
        Some(new) => Some(DeepReview {
            files: [kept.files, new.files].concat(),
            findings: [kept.findings, new.findings].concat(),
            ..new
        }),
        None => (!kept.files.is_empty()).then_some(kept),
    }
}

/// Changed build files, and changed scripts that a check's command names.
fn check_definitions(attempt: &Attempt) -> Vec<String> {
    let is_program = |path: &str| {
        let mut commands =
            attempt.results.iter().flat_map(|result| result.check.command.split(['&', ';', '|']));
        commands.any(|command| {
            let mut words = command
                .split_whitespace()
                .skip_while(|word| ["sh", "bash", "python", "python3", "node"].contains(word));
            words.next().is_some_and(|word| word.trim_start_matches("./") == path)
        })
    };
    let paths = attempt.changes.iter().map(|change| &change.path);
    paths.filter(|path| paths::is_build_file(path) || is_program(path)).cloned().collect()
}

fn uncovered(context: &Context, attempt: &Attempt) -> Vec<String> {
    let results = &attempt.results;
    let mut lines = context.remarks.to_vec();
    for result in results {
        let example = context.intent.example(&result.check);
        let command = one_line(&result.check.command);
        let skipped = result.tests.map_or(0, |tests| tests.skipped as usize);
        lines.extend(match result.after {
            Outcome::Failed | Outcome::TimedOut if example.is_some() => {
                example.map(|example| format!("this does not hold: {}", example.text))
            }
            _ if result.was_already_failing() => {
                Some(format!("`{command}` fails, and was already failing before the change"))
            }
            Outcome::Failed => Some(format!("`{command}` fails")),
            Outcome::TimedOut => Some(format!("`{command}` ran past its time limit")),
            Outcome::NoTests => Some(format!("`{command}` ran no test")),
            Outcome::Unavailable => Some(format!("`{command}` could not run: it is not installed")),
            Outcome::Passed => {
                (skipped > 0).then(|| format!("`{command}` skipped {}", text::count(skipped, "test")))
            }
        });
    }
    for criterion in &context.intent.success_criteria {
        let result = results.iter().find(|result| Some(&result.check.command) == criterion.check.as_ref());
        lines.extend(match result {
            None if criterion.check.is_some() => {
                Some(format!("the check did not run for the criterion: {}", one_line(&criterion.text)))
            }
            None => Some(format!("no check is tied to the criterion: {}", one_line(&criterion.text))),
            // An example that held before still guards against a regression.
            Some(result)
                if result.after == Outcome::Passed && !result.is_proof() && criterion.origin.is_none() =>
            {
                Some(format!(
                    "`{}` passed before the change too, so it proves nothing about it",
                    one_line(&result.check.command)
                ))
            }
            Some(_) => None,
        });
    }
    if results.iter().any(CheckResult::is_passing_test)
        && !results.iter().any(CheckResult::shows_a_fix)
        && attempt.reach.files.is_empty()
    {
        lines.push("no test went from failing to passing, so the evidence shows only no regressions".into());
    }
    lines.extend(
        attempt
            .reach
            .files
            .iter()
            .map(|path| format!("no test is shown to reach {path}: breaking it on purpose failed none")),
    );
    lines
        .extend(attempt.reach.functions.iter().map(|function| format!("no test is known to run {function}")));
    lines.extend(
        invented_tests(context)
            .iter()
            .map(|test| format!("the model invented a test, which no person has read: {test}")),
    );
    let deleted = attempt
        .changes
        .iter()
        .filter(|change| change.after.is_none() && paths::program_language(&change.path).is_some());
    let deleted: Vec<_> = deleted.map(|change| &change.path).collect();
    lines.extend(
        (!deleted.is_empty())
            .then(|| format!("untested code may still need what was deleted: {}", text::some_of(&deleted))),
    );
    for (what, paths) in
        [("tests", &context.changed_tests), ("what defines the checks", &check_definitions(attempt))]
    {
        lines.extend(
            (!paths.is_empty())
                .then(|| format!("the change edits {what}, which nothing checks: {}", text::some_of(paths))),
        );
    }
    lines.extend(context.sandbox.1.filter(|_| !results.is_empty()).map(String::from));
    let lacked = |kind: &CheckKind| {
        kind.is_needed_at(attempt.tier) && !context.project_checks.iter().any(|check| check.name == *kind)
    };
    let lacking: Vec<_> = CheckKind::OF_PROJECT.into_iter().filter(lacked).map(record::word).collect();
    if !lacking.is_empty() {
        lines.push(format!("the project has no check of these kinds: {}", lacking.join(", ")));
    }
    let unread = context.deep_review.iter().flat_map(|review| &review.unread);
    lines.extend(
        unread.map(|unread| {
            format!("the deep review did not read {}: {}", one_line(&unread.path), unread.reason)
        }),
    );
    match &attempt.review {
        None if !attempt.changes.is_empty() => lines.push("no model reviewed the change".into()),
        Some(review) if !review.unread.is_empty() => {
            lines.push(format!("the review did not read {}", text::some_of(&review.unread)))
        }
        _ => {}
    }
    lines
}
