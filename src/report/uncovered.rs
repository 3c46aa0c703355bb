//! Words the lines that the evidence lists under Uncovered.

use super::{criteria, findings};
use crate::finding::{Gap, Limitation};
use crate::record::{self, CheckResult, Outcome};
use crate::text::{self, one_line, some_of};

/// A line for each gap. Two checks may run the same tests, so no line is repeated.
pub fn lines(gaps: &[Gap]) -> Vec<String> {
    let mut lines = Vec::new();
    for line in gaps.iter().flat_map(words) {
        let line = one_line(&line);
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

fn words(gap: &Gap) -> Vec<String> {
    let line = match gap {
        Gap::TestNotices(result) => return findings::notices(&result.by_test),
        Gap::ExampleFails(example) => format!("this does not hold: {}", example.text),
        Gap::CheckDidNotPass(result) => match &result.cause {
            Some(cause) => cause.clone(),
            None => format!("`{}` {}", result.check.command, shortcoming(result)),
        },
        Gap::Obstacle(why) => format!("it may have failed because {why}"),
        Gap::Weakened(weakening) => format!("the tests are weakened at {weakening}"),
        Gap::UnreachedFile(path) => format!("no test is shown to reach {path}"),
        Gap::Line(finding) => finding.to_string(),
        Gap::Unproven(number, result) => criteria::unproven(*number, result),
        Gap::UnknownReach(file) => format!(
            "it is not known whether a test reaches {}: {}",
            file.path, file.reason
        ),
        Gap::BeyondIntent(paths) => {
            format!(
                "the change goes beyond the intent's files: {}",
                some_of(paths)
            )
        }
        Gap::DeletedSource(paths) => {
            format!(
                "untested code may still need what was deleted: {}",
                some_of(paths)
            )
        }
        Gap::ChangedCheckDefinitions(paths) => {
            format!(
                "the change edits what defines the checks: {}",
                some_of(paths)
            )
        }
        Gap::BorrowedFolder(path) => format!(
            "the checks needed the ignored {path}/ of your checkout, which was not made from this code"
        ),
    };
    vec![line]
}

/// The one closing line about what is not particular to this change, if there is anything.
pub fn closing_line(limitations: &[Limitation]) -> Option<String> {
    let parts: Vec<_> = limitations.iter().map(limitation).collect();
    (!parts.is_empty()).then(|| one_line(&format!("in general: {}", parts.join("; "))))
}

fn limitation(limitation: &Limitation) -> String {
    match limitation {
        Limitation::MissingChecks(kinds) => {
            let kinds: Vec<_> = kinds.iter().copied().map(record::word).collect();
            match kinds.split_last() {
                Some((last, others)) if !others.is_empty() => {
                    format!("the project has no {} or {last} check", others.join(", "))
                }
                _ => format!("the project has no {} check", kinds.concat()),
            }
        }
        Limitation::ExitStatusOnly(result) => format!(
            "`{}` names no tests, so its exit status is all that is known",
            result.check.command
        ),
        Limitation::SkippedTests(count) => {
            format!(
                "the checks skipped {}",
                text::count(*count as usize, "test")
            )
        }
        Limitation::NoSandbox => "the checks ran without a sandbox".into(),
        Limitation::SandboxLeftOpen(open) => format!("the checks could use {open}"),
        Limitation::NoReview => "no model reviewed the change".into(),
    }
}

/// Goes on from a check's command.
fn shortcoming(result: &CheckResult) -> String {
    let failures = findings::failures(&result.by_test);
    if result.was_already_failing() {
        return format!("fails, and was already failing before the change{failures}");
    }
    match result.after {
        Outcome::Failed => format!("fails{failures}"),
        Outcome::TimedOut => "ran past its time limit".into(),
        Outcome::NoTests => "ran no test".into(),
        Outcome::Unavailable => "could not run: it is not installed".into(),
        Outcome::NotRun => "did not run".into(),
        Outcome::Passed => "passes".into(),
    }
}
