//! What runs for each kind of change.

use std::rc::Rc;

use crate::record::{CheckKind, CheckResult, Reach};
use crate::runner::Status;
use crate::runner::Status::{Failed, Passed};
use crate::verify::change::ClassifiedChange;
use crate::verify::fixtures::{change, run, submission};
use crate::verify::observations::Scenario::{self, *};
use crate::verify::observations::{Observations, RunId, RunKind, Step};
use crate::verify::submission::{SourceFile, Submission};
use crate::verify::{Depth, judge, plan};

const HALF: &str = "test_calc.py::test_half";
const OTHER: &str = "test_other.py::test_other";
const CODE: (&str, &str, &str) = (
    "calc.py",
    "def half(n):\n    return n // 2\n",
    "def half(n):\n    return n / 2\n",
);
const OLD_TEST: &str = "def test_half():\n    assert half(3) == 1\n";

/// What came of carrying a plan out.
struct Played {
    /// Each step, in short.
    steps: Vec<String>,
    results: Vec<CheckResult>,
    reach: Reach,
}

/// Carries the plan out with a made-up lab, in which `half` gives the result of `test_half`.
fn play(submission: &Submission, half: impl Fn(RunId) -> Status) -> Played {
    let mut seen = Observations::default();
    let mut steps = Vec::new();
    let mut lab = |step: Step, seen: &mut Observations| {
        let RunId {
            check,
            scenario,
            kind,
        } = step.id;
        let mut line = format!("{} on {scenario:?}", submission.checks[check].check.command);
        if kind != RunKind::First {
            line += &format!(", {kind:?}");
        }
        let mut tests = vec![(HALF, half(step.id))];
        if step.left_out.is_empty() {
            tests.push((OTHER, Passed));
        } else {
            line += &format!(", without {}", step.left_out.join(" "));
        }
        steps.push(line);
        seen.add(step, Rc::new(run(&tests)));
    };
    while let Some(step) = plan::compare_checks(submission, &seen) {
        lab(step, &mut seen);
    }
    let results = judge::checks(submission, &seen);
    while let Some(step) = plan::find_reach(submission, &results, &seen) {
        lab(step, &mut seen);
    }
    let reach = judge::reach(submission, &results, &seen);
    Played {
        steps,
        results,
        reach,
    }
}

fn tests_of(change: &ClassifiedChange) -> Submission<'_> {
    submission(change, &[CheckKind::Test], Depth::Tests)
}

/// `test_half` fails in these scenarios, each time.
fn failing_in(scenarios: &[Scenario]) -> impl Fn(RunId) -> Status {
    move |id| {
        if scenarios.contains(&id.scenario) {
            Failed
        } else {
            Passed
        }
    }
}

#[test]
fn a_change_to_source_alone_runs_before_and_after() {
    let played = play(&tests_of(&change(&[CODE])), failing_in(&[]));
    assert_eq!(played.steps, ["Test on Base", "Test on Change"]);
}

#[test]
fn an_edited_test_also_runs_in_each_form_on_the_other_code_and_only_its_file_does() {
    let new_test = OLD_TEST.replace("== 1", "== 1.5");
    let change = change(&[CODE, ("test_calc.py", OLD_TEST, &new_test)]);
    let played = play(
        &tests_of(&change),
        failing_in(&[OldTestsOnNewCode, NewTestsOnOldCode]),
    );
    assert_eq!(
        played.steps,
        [
            "Test on Base",
            "Test on Change",
            "Test on OldTestsOnNewCode, without test_other.py",
            "Test on NewTestsOnOldCode, without test_other.py",
        ]
    );
    assert_eq!(played.results[0].by_test.changed_behaviour, [HALF]);
}

#[test]
fn an_edited_fixture_could_affect_any_test_so_all_run() {
    let change = change(&[("conftest.py", "x = 1\n", "x = 2\n")]);
    let played = play(&tests_of(&change), failing_in(&[]));
    assert_eq!(played.steps[2..], ["Test on OldTestsOnNewCode"]);
}

#[test]
fn a_change_that_fails_is_asked_nothing_more() {
    let change = change(&[
        CODE,
        ("test_calc.py", OLD_TEST, "def test_half():\n    assert 0\n"),
    ]);
    let played = play(&tests_of(&change), failing_in(&[Change]));
    assert_eq!(played.steps, ["Test on Base", "Test on Change"]);
    assert_eq!(played.results[0].by_test.new_failures, [HALF]);
}

#[test]
fn a_fix_is_a_proof_only_if_the_failure_is_steady() {
    let change = change(&[CODE]);
    let steady = play(&tests_of(&change), failing_in(&[Base]));
    assert_eq!(
        steady.steps[2..],
        ["Test on Base, RepeatOfFailures, without test_other.py"]
    );
    assert_eq!(steady.results[0].by_test.proofs, [HALF]);

    let once = RunId::first(0, Base);
    let flaky = play(
        &tests_of(&change),
        |id| if id == once { Failed } else { Passed },
    );
    assert_eq!(flaky.steps[3..], ["Test on Base, RepeatOfAll"]);
    assert_eq!(flaky.results[0].by_test.flaky, [HALF]);
    assert!(!flaky.results[0].shows_a_fix());
}

#[test]
fn nobody_is_accused_on_the_word_of_one_run() {
    let change = change(&[
        CODE,
        (
            "test_calc.py",
            OLD_TEST,
            "def test_half():\n    assert half(3) > 0\n",
        ),
    ]);
    let steady = play(&tests_of(&change), failing_in(&[OldTestsOnNewCode]));
    assert_eq!(
        steady.steps[4..],
        ["Test on OldTestsOnNewCode, RepeatOfFailures, without test_other.py"]
    );
    assert!(steady.results[0].is_weakened());

    let once = RunId::first(0, OldTestsOnNewCode);
    let flaky = play(
        &tests_of(&change),
        |id| if id == once { Failed } else { Passed },
    );
    assert!(!flaky.results[0].is_weakened());
}

#[test]
fn a_passing_linter_runs_on_the_base_for_evidence_and_not_for_a_verdict() {
    let change = change(&[CODE]);
    let steps = |depth| {
        play(
            &submission(&change, &[CheckKind::Lint], depth),
            failing_in(&[]),
        )
        .steps
    };
    assert_eq!(steps(Depth::Files), ["Lint on Change"]);
    assert_eq!(steps(Depth::Functions), ["Lint on Base", "Lint on Change"]);
}

#[test]
fn without_coverage_a_file_is_broken_until_a_test_notices_or_the_time_is_up() {
    let change = change(&[CODE]);
    let mut submission = submission(&change, &[CheckKind::Test], Depth::Functions);
    submission
        .sources
        .push(SourceFile::new(&change.files[0], CODE.2.into()));

    let noticed = play(
        &submission,
        failing_in(&[BrokenFunction {
            source: 0,
            function: 0,
        }]),
    );
    assert_eq!(noticed.steps.len(), 3);
    assert_eq!(noticed.reach.reached, ["calc.py"]);

    let only_loaded = play(&submission, failing_in(&[BrokenFile { source: 0 }]));
    assert_eq!(only_loaded.reach.reached, ["calc.py"]);
    assert_eq!(only_loaded.reach.functions, ["calc.py: half"]);

    assert_eq!(play(&submission, failing_in(&[])).reach.files, ["calc.py"]);

    // A file that was not tried is never written down as unreached.
    submission.time_for_breaking = std::time::Duration::from_secs(1);
    let cut_short = play(&submission, failing_in(&[])).reach;
    assert!(cut_short.files.is_empty() && cut_short.unknown.len() == 1);
}
