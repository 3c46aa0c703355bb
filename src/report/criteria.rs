//! Each success criterion beside what shows it.

use serde::Serialize;

use crate::finding::Ground;
use crate::record::{
    CheckResult, Criterion, CriterionResult, Evidence, Intent, Standing, TestPlace,
};
use crate::text::shorten;

/// How far one criterion is shown to hold, as the page and the pull request present it.
#[derive(Debug, Serialize)]
pub struct CriterionStanding {
    pub text: String,
    /// Whether it is proven or kept.
    pub proven: bool,
    pub standing: Standing,
    pub reason: String,
    pub tests: Vec<TestPlace>,
}

/// The standing of each of the intent's criteria, in their order. `evidence` is about the code in
/// question, if any is. `results` decide about a criterion that has a command of its own.
pub fn standings(
    intent: &Intent,
    evidence: Option<&Evidence>,
    results: &[CheckResult],
) -> Vec<CriterionStanding> {
    let recorded = evidence.map_or(&[][..], |evidence| &evidence.proof.criteria);
    let criteria = intent.success_criteria.iter();
    criteria.map(|it| standing(it, recorded, results)).collect()
}

fn standing(
    criterion: &Criterion,
    recorded: &[CriterionResult],
    results: &[CheckResult],
) -> CriterionStanding {
    let own = recorded.iter().find(|result| result.text == criterion.text);
    let (standing, reason) = match own {
        Some(own) if criterion.check.is_none() => (own.standing, own.reason.clone()),
        _ => {
            let ground = Ground::of_check(criterion, results);
            (ground.standing(), self::reason(&ground))
        }
    };
    CriterionStanding {
        text: criterion.text.clone(),
        proven: standing != Standing::Unproven,
        standing,
        reason,
        tests: own.map(|own| own.tests.clone()).unwrap_or_default(),
    }
}

/// Why a criterion stands as it does, to follow its text.
pub fn reason(ground: &Ground) -> String {
    match ground {
        Ground::FailsWithout(test) => format!("{test} fails without the change"),
        Ground::CatchesMutant(test) => format!("{test} fails on a mutant of the change"),
        Ground::CommandNeedsChange => "its check passes, and did not before".into(),
        Ground::TestKept(test) => format!("{test} passes before and after"),
        Ground::CommandKept => "its check passes before and after".into(),
        Ground::WentWithItsCode(test) => format!("{test} no longer holds, and went with its code"),
        Ground::CommandIgnoresChange => {
            "its check also passes with the changed files broken".into()
        }
        Ground::CommandShowsNothing => "its check passed before the change too".into(),
        Ground::CommandFails => "its check does not pass".into(),
        Ground::CommandNotRun => "its check has not run".into(),
        Ground::Weakened => "its tests were weakened".into(),
        Ground::NoPassingTest(name) => format!("no passing test is called {name}"),
        Ground::TestsUnnamed => {
            "the checks do not report tests by name, so only a command can show it".into()
        }
        Ground::NoticesNothing(test) => {
            format!("{test} fails on the old code only for a missing name, and caught no mutant")
        }
        Ground::NoTestNeedsChange => {
            "no test fails without the change, which is right only for a refactor".into()
        }
        Ground::LeftToReviewer => "no test can show it, so it is left for the reviewer".into(),
        Ground::Untied => "no test is tied to it".into(),
    }
}

/// The line about a criterion that nothing shows. `number` is its place in the intent, from 1.
pub fn unproven(number: usize, result: &CriterionResult) -> String {
    format!(
        "criterion {number}, \"{}\", is unproven: {}",
        shorten(&result.text, 200),
        result.reason
    )
}
