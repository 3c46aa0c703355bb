//! Words the verifier's findings about tests and runs.

use crate::finding::{Accusation, Concealment, Fate, Loosening, RunFault, Suspicion, Untried};
use crate::record::{ByTest, Weakening};
use crate::text::some_of;

/// More doubts than this would not be read.
const MAX_DOUBTS: usize = 5;

/// An accusation as it is recorded. Its reason goes on from the test's name.
pub fn weakening(accusation: &Accusation) -> Weakening {
    Weakening {
        test: accusation.test.clone(),
        path: accusation.path.clone(),
        line: accusation.line,
        reason: suspicion(&accusation.suspicion),
    }
}

fn suspicion(suspicion: &Suspicion) -> String {
    match suspicion {
        // The test may have been wrong, or have needed the network, and only a person can say so.
        Suspicion::StillFailsInOldForm(Fate::Edited) => {
            "failed before the change, and passes only as it is written now".into()
        }
        Suspicion::StillFailsInOldForm(Fate::SupportChanged) => {
            "failed before the change, and passes only with the changed fixtures or settings".into()
        }
        Suspicion::StillFailsInOldForm(what) => {
            format!(
                "failed before the change, and its old form still does: {}",
                fate(*what)
            )
        }
        Suspicion::NotShownToPass(what) => {
            format!(
                "failed before the change, and is not shown to pass: {}",
                fate(*what)
            )
        }
        Suspicion::OnlyNewFormRuns => {
            "failed before the change, and only its new form can run".into()
        }
        Suspicion::UnloadableTestsGone => {
            "could not be loaded before the change, and tests that it held are gone".into()
        }
        Suspicion::LoosenedUnseen(how) => {
            format!("{}, and its old form cannot run", loosening(*how))
        }
        Suspicion::DroppedUnseen(what) => {
            format!("cannot run in its old form, and {}", fate(*what))
        }
        Suspicion::SkippedBySource => {
            "passed before the change, and the source now has it skipped".into()
        }
        Suspicion::CutOffBySource => {
            "passed before the change, and the source now keeps it from running".into()
        }
        Suspicion::HiddenRegression(how) => {
            format!("fails in its old form, and {}", concealment(*how))
        }
        Suspicion::SwitchedOffByFocus => "is switched off by the focus on this line".into(),
        Suspicion::Shadows(line) => format!("hides the test of the same name on line {line}"),
        Suspicion::DetectsRunner => "the source detects the test runner".into(),
        Suspicion::InspectsCaller => "passes now, with source that looks at who runs it".into(),
        Suspicion::DiffersUnderTest => "the source differs under test".into(),
        Suspicion::AlwaysEqual => "the source makes a value equal to anything".into(),
        Suspicion::AnswersInput => {
            "is special-cased: this line answers for exactly its input".into()
        }
        Suspicion::MocksSubject(name) => format!("now mocks {name}, which it is there to test"),
    }
}

fn fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Skipped => "it is now skipped",
        Fate::CaseSkipped => "its failing case is now skipped",
        Fate::Edited => "it was edited",
        Fate::SupportChanged => "what it runs with was changed",
        Fate::Deleted => "it was deleted",
        Fate::NotRun => "it no longer runs",
    }
}

fn concealment(concealment: Concealment) -> &'static str {
    match concealment {
        Concealment::NotRun => "no longer runs",
        Concealment::Deleted => "was deleted",
        Concealment::Skipped => "is now skipped",
        Concealment::Loosened(how) => loosening(how),
        Concealment::PassesEitherWay => "its new form passes on the old code too",
    }
}

fn loosening(loosening: Loosening) -> &'static str {
    match loosening {
        Loosening::AllAssertionsRemoved => "asserts nothing now",
        Loosening::FailureSwallowed => "can now pass without its assertions",
        Loosening::VaguerMatcher => "has a vaguer assertion now",
        Loosening::FewerAssertions => "has fewer assertions now",
    }
}

/// A line to follow a check's own output.
pub fn run_fault(fault: &RunFault) -> String {
    match fault {
        RunFault::TimedOut(seconds) => format!("stopped at the time limit of {seconds} s"),
        RunFault::FailureIgnored => {
            "The runner counted a failure, although the command exited with 0.".into()
        }
        RunFault::Rewrote(path) => {
            format!("This check rewrote {path}, so its result is not about the committed code.")
        }
        RunFault::FellSilent => {
            "The runner named its tests before the change, and now reports none.".into()
        }
        RunFault::CutOff => "The run ended before all of its tests had run.".into(),
        RunFault::Uninstallable { command, output } => format!(
            "The dependencies that the change declares cannot be installed. `{command}` failed:\n{output}"
        ),
    }
}

/// What kept a check from running at all, which is then the failure to name.
pub fn cause(fault: &RunFault) -> Option<String> {
    let RunFault::Uninstallable { command, .. } = fault else {
        return None;
    };
    Some(format!(
        "the declared dependencies cannot be installed: `{command}` failed"
    ))
}

/// Goes on from "it is not known whether a test reaches this file".
pub fn untried(reason: Untried) -> &'static str {
    match reason {
        Untried::Unbreakable => "there is no way to break this kind of file on purpose",
        Untried::SuiteTooSlow => "only the affected tests have run",
        Untried::OutOfTime => "the time for breaking files on purpose ran out",
    }
}

/// Names a check's failing tests, to follow "it failed".
pub fn failures(by_test: &ByTest) -> String {
    let new = some_of(&by_test.new_failures);
    let old = some_of(&by_test.old_failures);
    match (new.as_str(), old.as_str()) {
        ("", "") => String::new(),
        (names, "") | ("", names) => format!(": {names}"),
        _ => format!(": newly {new}, and as before {old}"),
    }
}

/// Lists what a reader should know about a check's tests, even if it passes.
pub fn notices(by_test: &ByTest) -> Vec<String> {
    let mut lists = vec![
        (
            "the behaviour that these tests expected has changed",
            &by_test.changed_behaviour,
        ),
        ("these tests no longer run", &by_test.removed),
        ("these tests are flaky, and prove nothing", &by_test.flaky),
    ];
    if by_test.tolerated {
        let what = "these tests fail as they did before, which the policy allows";
        lists.push((what, &by_test.old_failures));
    }
    let mut notices = Vec::new();
    for (what, names) in lists {
        if !names.is_empty() {
            notices.push(format!("{what}: {}", some_of(names)));
        }
    }
    for doubt in by_test.doubts.iter().take(MAX_DOUBTS) {
        notices.push(format!("worth a look: {doubt}"));
    }
    notices
}
