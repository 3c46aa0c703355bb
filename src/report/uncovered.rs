//! Words the lines that the evidence lists under Uncovered.

use super::findings;
use crate::finding::Gap;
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
        Gap::CheckDidNotPass(result) => {
            format!("`{}` {}", result.check.command, shortcoming(result))
        }
        Gap::SkippedTests(result, count) => format!(
            "`{}` skipped {}",
            result.check.command,
            text::count(*count as usize, "test")
        ),
        Gap::Obstacle(why) => format!("it may have failed because {why}"),
        Gap::ExitStatusOnly(result) => format!(
            "`{}` names no tests, so its exit status is all that is known",
            result.check.command
        ),
        Gap::Weakened(weakening) => format!("the tests are weakened at {weakening}"),
        Gap::CriterionNotRun(criterion) => {
            format!(
                "the check did not run for the criterion: {}",
                criterion.text
            )
        }
        Gap::CriterionUntied(criterion) => {
            format!("no check is tied to the criterion: {}", criterion.text)
        }
        Gap::ProvesNothing(result) => format!(
            "`{}` passed before the change too, so it proves nothing about it",
            result.check.command
        ),
        Gap::OnlyNoRegressions => {
            "no test went from failing to passing, so the evidence shows only no regressions".into()
        }
        Gap::UnreachedFile(path) => {
            format!("no test is shown to reach {path}: breaking it on purpose failed none")
        }
        Gap::UnreachedFunction(function) => format!("no test is known to run {function}"),
        Gap::UnrunLines(unrun) => format!(
            "no test ran these changed lines of {}: {}",
            unrun.path,
            text::ranges(&unrun.lines)
        ),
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
        Gap::ChangedTests(paths) => format!("the change adds or edits tests: {}", some_of(paths)),
        Gap::ChangedCheckDefinitions(paths) => {
            format!(
                "the change edits what defines the checks: {}",
                some_of(paths)
            )
        }
        Gap::NoSandbox => "the checks ran without a sandbox".into(),
        Gap::SandboxLeftOpen(open) => format!("the checks could use {open}"),
        Gap::MissingChecks(kinds) => {
            let kinds: Vec<_> = kinds.iter().copied().map(record::word).collect();
            format!(
                "the project has no check of these kinds: {}",
                kinds.join(", ")
            )
        }
        Gap::BorrowedFolder(path) => format!(
            "the checks needed the ignored {path}/ of your checkout, which was not made from this code"
        ),
    };
    vec![line]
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
        Outcome::Passed => "passes".into(),
    }
}
