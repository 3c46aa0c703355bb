//! What runs for each kind of change.

use std::rc::Rc;

use crate::record::{CheckKind, CheckResult, Outcome, Reach};
use crate::runner::Status::{Failed, Passed};
use crate::runner::{Selection, Status, TestFilter};
use crate::verify::change::ClassifiedChange;
use crate::verify::fixtures::{change, run, submission, test};
use crate::verify::observations::Scenario::{self, *};
use crate::verify::observations::{AffectedTests, Observations, RunId, RunKind, Step};
use crate::verify::submission::Submission;
use crate::verify::trials::Trials;
use crate::verify::{Depth, judge, plan};

const HALF: &str = "test_calc.py::test_half";
const OTHER: &str = "test_other.py::test_other";
const CODE: (&str, &str, &str) = (
    "calc.py",
    "def half(n):\n    return n // 2\n",
    "def half(n):\n    return n / 2\n",
);
const OLD_TEST: &str = "def test_half():\n    assert half(3) == 1\n";
const NEW_TEST: &str = "def test_half():\n    assert half(3) == 1.5\n";

/// What came of carrying a plan out.
struct Played {
    /// Each step, in short.
    steps: Vec<String>,
    results: Vec<CheckResult>,
    reach: Reach,
}

/// Carries the plan out with a made-up lab, in which `half` gives the result of `test_half`.
fn play_from(
    mut seen: Observations,
    submission: &Submission,
    half: impl Fn(RunId) -> Status,
) -> Played {
    let mut steps = Vec::new();
    let mut lab = |step: Step, seen: &mut Observations| {
        let RunId { scenario, kind, .. } = step.id;
        let mut tests = vec![(HALF, half(step.id)), (OTHER, Passed)];
        tests.retain(|(name, _)| step.selection.covers(&test(name)));
        steps.push(format!("{scenario:?} {kind:?} of {}", tests.len()));
        let mut run = run(&tests);
        run.watched.clone_from(&submission.changed_lines);
        seen.add(step, Rc::new(run));
    };
    while let Some(step) = plan::run_suites(submission, &seen) {
        lab(step, &mut seen);
    }
    while let Some(step) = plan::compare_checks(submission, &seen) {
        lab(step, &mut seen);
    }
    let mut results = judge::checks(submission, &seen);
    while let Some(step) = plan::find_reach(submission, &results, &seen) {
        lab(step, &mut seen);
    }
    let reach = judge::reach(submission, &results, &seen);
    let trials = Trials::choose(submission, &results, &reach, &seen);
    while let Some(step) = plan::try_for_proof(&trials, &seen) {
        lab(step, &mut seen);
    }
    judge::proof(submission, &trials, &mut results, &seen);
    Played {
        steps,
        results,
        reach,
    }
}

fn play(submission: &Submission, half: impl Fn(RunId) -> Status) -> Played {
    play_from(Observations::default(), submission, half)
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
fn a_change_to_source_that_passes_costs_one_run() {
    let played = play(&tests_of(&change(&[CODE])), failing_in(&[]));
    assert_eq!(played.steps, ["Change Whole of 2"]);
    assert_eq!(played.results[0].before, Outcome::NotRun);
}

#[test]
fn an_edited_test_runs_alone_in_each_form_on_the_other_code() {
    let change = change(&[CODE, ("test_calc.py", OLD_TEST, NEW_TEST)]);
    let failing = failing_in(&[OldTestsOnNewCode, NewTestsOnOldCode]);
    let played = play(&tests_of(&change), failing);
    assert_eq!(
        played.steps,
        [
            "Change Whole of 2",
            "OldTestsOnNewCode Selected of 1",
            "Base OfRegressions of 1",
            "NewTestsOnOldCode Selected of 1",
        ]
    );
    assert_eq!(played.results[0].by_test.changed_behaviour, [HALF]);
}

#[test]
fn old_tests_run_without_a_new_one_that_might_patch_their_subject() {
    let more = format!("{OLD_TEST}\ndef test_a():\n    calc.half = lambda n: 1\n");
    let change = change(&[CODE, ("test_calc.py", OLD_TEST, &more)]);
    let played = play(&tests_of(&change), failing_in(&[OldTestsOnNewCode]));
    assert_eq!(played.steps[1], "OldTestsOnNewCode Selected of 2");
    assert!(played.results[0].is_weakened());
}

#[test]
fn an_edited_fixture_could_affect_any_test_so_all_run() {
    let change = change(&[("conftest.py", "x = 1\n", "x = 2\n")]);
    let played = play(&tests_of(&change), failing_in(&[]));
    assert_eq!(played.steps[1..], ["OldTestsOnNewCode Selected of 2"]);
}

#[test]
fn a_failing_test_runs_on_the_base_and_nothing_more_is_asked() {
    let change = change(&[CODE, ("test_calc.py", OLD_TEST, NEW_TEST)]);
    let played = play(&tests_of(&change), failing_in(&[Change]));
    assert_eq!(played.steps, ["Change Whole of 2", "Base OfFailures of 1"]);
    assert_eq!(played.results[0].by_test.new_failures, [HALF]);
}

#[test]
fn a_stored_pass_on_the_base_blames_no_change() {
    let change = change(&[CODE]);
    let mut seen = Observations::default();
    let mut stored = run(&[(HALF, Passed), (OTHER, Passed)]);
    stored.is_kept = true;
    let id = RunId::new(0, Base, RunKind::Whole);
    seen.add(Step::new(id, Selection::All), Rc::new(stored));
    let played = play_from(seen, &tests_of(&change), failing_in(&[Base, Change]));
    assert!(played.results[0].was_already_failing());
}

#[test]
fn the_affected_tests_come_first_and_a_failure_or_a_slow_suite_ends_there() {
    let change = change(&[CODE]);
    let steps = |are_enough, failing| {
        let mut seen = Observations::default();
        let selection = [TestFilter::test(&test(HALF))].into_iter().collect();
        seen.affected.insert(
            0,
            AffectedTests {
                selection,
                are_enough,
            },
        );
        play_from(seen, &tests_of(&change), failing_in(failing)).steps
    };
    assert_eq!(
        steps(false, &[]),
        ["Change Affected of 1", "Change Whole of 2"]
    );
    assert_eq!(steps(true, &[]), ["Change Affected of 1"]);
    assert_eq!(
        steps(false, &[Change]),
        [
            "Change Affected of 1",
            "Base OfFailures of 1",
            "Change RepeatOfFailures of 1"
        ]
    );
}

#[test]
fn a_fix_is_a_proof_only_if_the_failure_is_steady() {
    let change = change(&[CODE]);
    let submission = submission(&change, &[CheckKind::Test], Depth::Evidence);
    let steady = play(&submission, failing_in(&[Base]));
    assert_eq!(
        steady.steps[1..3],
        ["Base Whole of 2", "Base RepeatOfFailures of 1"]
    );
    assert_eq!(steady.results[0].by_test.proofs, [HALF]);

    let once = RunId::new(0, Base, RunKind::Whole);
    let flaky = play(&submission, |id| if id == once { Failed } else { Passed });
    assert_eq!(flaky.results[0].by_test.flaky, [HALF]);
    assert!(!flaky.results[0].shows_a_fix());
}

#[test]
fn nobody_is_accused_on_the_word_of_one_run() {
    let vague = "def test_half():\n    assert half(3) > 0\n";
    let change = change(&[CODE, ("test_calc.py", OLD_TEST, vague)]);
    let steady = play(&tests_of(&change), failing_in(&[OldTestsOnNewCode]));
    assert_eq!(
        steady.steps[4..],
        [
            "OldTestsOnNewCode RepeatOfFailures of 1",
            "Change Alone of 1"
        ]
    );
    assert!(steady.results[0].is_weakened());

    let once = RunId::new(0, OldTestsOnNewCode, RunKind::Selected);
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
    assert_eq!(steps(Depth::Proof), ["Change Whole of 2"]);
    assert_eq!(
        steps(Depth::Evidence),
        ["Base Whole of 2", "Change Whole of 2"]
    );
}

#[test]
fn without_coverage_a_file_is_broken_and_a_test_has_to_notice() {
    let change = change(&[CODE]);
    let submission = submission(&change, &[CheckKind::Test], Depth::Reach);
    let is_broken = |id: RunId| id.kind == RunKind::BrokenFile(0);
    let noticed = play(
        &submission,
        |id| if is_broken(id) { Failed } else { Passed },
    );
    assert_eq!(noticed.reach.reached, ["calc.py"]);
    assert_eq!(
        play(&submission, failing_in(&[])).reach.missed(),
        ["calc.py"]
    );
}
