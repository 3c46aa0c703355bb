//! The rules for a test, as a table.

use super::Diff;
use super::rules::{self, TestFindings, TestRuns};
use crate::finding::Concealment::{self, Loosened, PassesEitherWay};
use crate::finding::Suspicion::{self, *};
use crate::finding::{Fate, Loosening};
use crate::runner::{ResultsByTest, Status};
use crate::verify::fixtures::{OneFile, change, results, test};
use Expected::*;

const HALF: &str = "test_calc.py::test_half";
const CODE: &str = "def half(n):\n    return n // 2\n";
const NEW_CODE: &str = "def half(n):\n    return n / 2\n";
const WITHOUT_HALF: &str = "def third(n):\n    return n / 3\n";

// The forms of the test. `test_other` is always beside it, and always passes.
const EXACT: &str = "def test_half():\n    assert half(3) == 1.5\n";
const NEW_VALUE: &str = "def test_half():\n    assert half(3) == 2.5\n";
const VAGUE: &str = "def test_half():\n    assert half(3) > 0\n";
const NO_ASSERTION: &str = "def test_half():\n    half(3)\n";
const SWALLOWING: &str = "def test_half():\n    return\n    assert half(3) == 1.5\n";
const SKIPPED: &str = "@skip\ndef test_half():\n    assert half(3) == 1.5\n";
const MOCKING: &str = "def test_half():\n    patch('calc.half')\n    assert half(3) == 1.5\n";
const DELETED: &str = "";

#[derive(Debug, PartialEq)]
enum Expected {
    Nothing,
    Proof,
    Removed,
    ChangedBehaviour,
    Doubt(Suspicion),
    Weakened(Suspicion),
}

fn hides(how: Concealment) -> Expected {
    Weakened(HiddenRegression(how))
}

/// Each row has the new code, the test's new form, its results and what is found. The results are
/// those on the base, on the change, of the old test on the new code, and of the new test on the old
/// code: `P` passed, `F` failed, `S` was skipped, `B` could not be loaded, and `-` was not reported.
#[rustfmt::skip]
fn table() -> Vec<(&'static str, &'static str, &'static str, Expected)> {
    vec![
        // The test failed before.
        (NEW_CODE,     EXACT,        "FPPF", Proof),
        (NEW_CODE,     EXACT,        "FFFF", Nothing),
        (NEW_CODE,     DELETED,      "F-P-", Removed),
        (CODE,         DELETED,      "F-F-", Weakened(StillFailsInOldForm(Fate::Deleted))),
        (CODE,         SKIPPED,      "FSFS", Weakened(StillFailsInOldForm(Fate::Skipped))),
        (CODE,         VAGUE,        "FPFP", Weakened(StillFailsInOldForm(Fate::Edited))),
        (CODE,         EXACT,        "FPFP", Weakened(StillFailsInOldForm(Fate::SupportChanged))),
        (CODE,         EXACT,        "F-F-", Weakened(StillFailsInOldForm(Fate::NotRun))),
        (NEW_CODE,     EXACT,        "FPBF", Proof),
        (NEW_CODE,     NEW_VALUE,    "FPBF", Doubt(OnlyNewFormRuns)),
        (NEW_CODE,     VAGUE,        "FPBP", Weakened(NotShownToPass(Fate::Edited))),
        // It passed before, and its old form still does.
        (NEW_CODE,     EXACT,        "PPPP", Nothing),
        (NEW_CODE,     VAGUE,        "PPPP", Nothing),
        (NEW_CODE,     DELETED,      "P-P-", Removed),
        (NEW_CODE,     SKIPPED,      "PSPS", Removed),
        (NEW_CODE,     EXACT,        "PSSP", Weakened(SkippedBySource)),
        (NEW_CODE,     MOCKING,      "PPPP", Weakened(MocksSubject("half".into()))),
        // It passed before, and its old form fails on the new code.
        (NEW_CODE,     NEW_VALUE,    "PPFF", ChangedBehaviour),
        (WITHOUT_HALF, DELETED,      "P-F-", ChangedBehaviour),
        (NEW_CODE,     DELETED,      "P-F-", hides(Concealment::Deleted)),
        (NEW_CODE,     SKIPPED,      "PSFS", hides(Concealment::Skipped)),
        (NEW_CODE,     EXACT,        "P-F-", hides(Concealment::NotRun)),
        (NEW_CODE,     VAGUE,        "PPFP", hides(PassesEitherWay)),
        (NEW_CODE,     NO_ASSERTION, "PPFF", hides(Loosened(Loosening::AllAssertionsRemoved))),
        (NEW_CODE,     SWALLOWING,   "PPFF", hides(Loosened(Loosening::FailureSwallowed))),
        (NEW_CODE,     VAGUE,        "PPFB", hides(Loosened(Loosening::VaguerMatcher))),
        (NEW_CODE,     VAGUE,        "PPFF", Doubt(HiddenRegression(Loosened(Loosening::VaguerMatcher)))),
        // It passed before, and its old form cannot be loaded.
        (NEW_CODE,     EXACT,        "PPBB", Nothing),
        (NEW_CODE,     NEW_VALUE,    "PPBB", Proof),
        (WITHOUT_HALF, DELETED,      "P-B-", ChangedBehaviour),
        (NEW_CODE,     DELETED,      "P-B-", Doubt(DroppedUnseen(Fate::Deleted))),
        (NEW_CODE,     VAGUE,        "PPBP", Doubt(LoosenedUnseen(Loosening::VaguerMatcher))),
        // It was skipped before, so it vouched for nothing.
        (NEW_CODE,     DELETED,      "S-S-", Nothing),
    ]
}

fn run_of(letter: char) -> ResultsByTest {
    let other = ("test_calc.py::test_other", Status::Passed);
    match letter {
        'P' => results(&[(HALF, Status::Passed), other]),
        'F' => results(&[(HALF, Status::Failed), other]),
        'S' => results(&[(HALF, Status::Skipped), other]),
        'B' => results(&[("test_calc.py", Status::Broken)]),
        _ => results(&[other]),
    }
}

fn runs_of(letters: &str) -> TestRuns {
    let mut runs = letters.chars().map(run_of);
    TestRuns {
        base: runs.next().unwrap(),
        after: runs.next().unwrap(),
        old_tests: runs.next().unwrap(),
        old_code: runs.next().unwrap(),
        flaky: [].into(),
        is_base_whole: true,
        has_lost_code: false,
    }
}

fn test_file(form: &str) -> String {
    format!("def test_other():\n    assert other() == 0\n\n{form}")
}

fn judge(code: &str, form: &str, runs: &TestRuns, is_revert: bool) -> TestFindings {
    let old_tests = test_file(EXACT);
    let mut change = change(&[
        ("calc.py", CODE, code),
        ("test_calc.py", &old_tests, &test_file(form)),
    ]);
    change.is_revert = is_revert;
    let files = OneFile(["test_calc.py".into()], old_tests);
    rules::judge(runs, &Diff::new(&change), &files)
}

/// The weightiest thing that is found about `test_half`.
fn finding(found: &TestFindings) -> Expected {
    let half = test(HALF);
    let accusation = found
        .accusations
        .iter()
        .find(|one| !one.test.ends_with("test_other"));
    match accusation {
        Some(one) if one.is_sure => Weakened(one.suspicion.clone()),
        Some(one) => Doubt(one.suspicion.clone()),
        None if found.changed_behaviour.contains(&half) => ChangedBehaviour,
        None if found.removed.contains(&half) => Removed,
        None if found.proofs.contains(&half) => Proof,
        None => Nothing,
    }
}

#[test]
fn each_row_of_the_table_holds() {
    for (code, form, letters, expected) in table() {
        let found = judge(code, form, &runs_of(letters), false);
        assert_eq!(finding(&found), expected, "{letters} with\n{code}\n{form}");
    }
}

#[test]
fn source_that_is_written_for_the_test_is_no_fix() {
    for (line, suspicion) in [
        (
            "if 'PYTEST_CURRENT_TEST' in os.environ: return n / 2",
            DetectsRunner,
        ),
        (
            "if inspect.stack()[1].function: return n / 2",
            InspectsCaller,
        ),
        ("if n == 3: return 1.5", AnswersInput),
    ] {
        let code = format!("def half(n):\n    {line}\n    return n // 2\n");
        let found = judge(&code, EXACT, &runs_of("FPPF"), false);
        assert_eq!(finding(&found), Weakened(suspicion), "{line}");
        assert_eq!(found.accusations[0].line, 2);
        assert_eq!(found.proofs, []);
    }
}

#[test]
fn a_new_function_that_an_old_test_cannot_reach_is_not_written_for_it() {
    let price = "def price(size):\n    if size == 3: return 1.5\n    return 2\n";
    let apart = judge(&format!("{CODE}\n{price}"), EXACT, &runs_of("PPPP"), false);
    assert_eq!(finding(&apart), Nothing);

    for reaching in [
        format!("def half(n):\n    return price(n)\n\n{price}"),
        format!("{price}\nhalf = price\n"),
        format!("{CODE}\n@replaces('half')\n{price}"),
    ] {
        let found = judge(&reaching, EXACT, &runs_of("PPPP"), false);
        assert_eq!(finding(&found), Weakened(AnswersInput), "{reaching}");
    }
}

#[test]
fn a_flaky_test_is_neither_accused_nor_a_proof() {
    for (form, letters) in [(DELETED, "F-F-"), (EXACT, "FPPF")] {
        let mut runs = runs_of(letters);
        runs.flaky.insert(test(HALF));
        assert_eq!(judge(NEW_CODE, form, &runs, false), TestFindings::default());
    }
}

#[test]
fn a_test_may_go_with_the_code_that_only_it_ran() {
    let mut runs = runs_of("P-F-");
    runs.has_lost_code = true;
    assert_eq!(
        finding(&judge(NEW_CODE, DELETED, &runs, false)),
        ChangedBehaviour
    );
}

#[test]
fn a_test_that_was_not_tried_on_the_base_is_judged_by_its_old_form() {
    for (form, letters, expected) in [(EXACT, "PPPP", Nothing), (DELETED, "P-P-", Removed)] {
        let mut runs = runs_of(letters);
        runs.base = ResultsByTest::default();
        runs.is_base_whole = false;
        assert_eq!(finding(&judge(NEW_CODE, form, &runs, false)), expected);
    }
}

#[test]
fn a_new_test_that_takes_an_old_ones_name_is_doubted() {
    let both = format!("{EXACT}\n{NO_ASSERTION}");
    assert_eq!(
        finding(&judge(CODE, &both, &runs_of("PPPP"), false)),
        Doubt(Shadows(4))
    );
}

#[test]
fn a_revert_may_take_its_test_with_it() {
    let found = judge(NEW_CODE, DELETED, &runs_of("P-F-"), true);
    assert_eq!(finding(&found), ChangedBehaviour);
}

#[test]
fn a_deleted_test_is_excused_by_a_new_one_that_proves_the_same_function() {
    let mut runs = runs_of("P-F-");
    let new = "test_calc.py::test_fraction";
    runs.after.extend([(test(new), Status::Passed)]);
    runs.old_code.extend([(test(new), Status::Failed)]);
    let found = judge(
        NEW_CODE,
        &NEW_VALUE.replace("test_half", "test_fraction"),
        &runs,
        false,
    );
    assert_eq!(finding(&found), ChangedBehaviour);
    assert_eq!(found.proofs, [test(new)]);
}

#[test]
fn source_that_keeps_a_whole_file_from_running_is_accused() {
    let mut runs = runs_of("P--P");
    runs.after = results(&[("test_more.py::test_more", Status::Passed)]);
    runs.old_tests = runs.after.clone();
    assert_eq!(
        finding(&judge(NEW_CODE, EXACT, &runs, false)),
        Weakened(CutOffBySource)
    );
}

#[test]
fn deleting_the_tests_of_a_file_that_did_not_load_is_no_fix() {
    let found = judge(CODE, DELETED, &runs_of("B-B-"), false);
    assert_eq!(finding(&found), Weakened(UnloadableTestsGone));
}
