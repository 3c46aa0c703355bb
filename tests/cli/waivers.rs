//! A waiver covers its finding, also after a clean merge.

use crate::sandbox::{POLICY, Sandbox};

const CODE: &str = "def half(n):\n    return n / 2\n\n\ndef twice(n):\n    return n * 2\n";
const TESTS: &str = "import unittest
import calc


class T(unittest.TestCase):
    def test_twice(self):
        self.assertEqual(calc.twice(4), 8)

    def test_half(self):
        self.assertEqual(calc.half(3), 1.5)
";
const BREAK: &str = "perl -pi -e 's|/|//|' calc.py";

/// A repository whose task `t` is made by `edit`, and has the blocker `code` waived.
fn waived(edit: &str, code: &str) -> Sandbox {
    let repo = Sandbox::with_reviewers();
    repo.commit(&[
        (POLICY, "checks: {test: python3 -B -m unittest}\n"),
        ("calc.py", CODE),
        ("test_calc.py", TESTS),
    ]);
    repo.task("t", edit, &["--rounds", "1"]).exits(1);
    assert_eq!(repo.blockers(&["t"]), [code]);
    repo.approve("t", "bob", &["--waive", code]).exits(0);
    repo
}

#[test]
fn a_waiver_survives_a_clean_merge_of_its_files() {
    let delete_test = format!("{BREAK}; perl -ni -e 'print unless /half/' test_calc.py");
    for (edit, code) in [(BREAK, "check_failed"), (&delete_test, "tests_weakened")] {
        let repo = waived(edit, code);
        repo.commit(&[
            ("calc.py", &CODE.replace("n * 2", "n + n")),
            ("test_calc.py", &format!("# Tests of calc.\n{TESTS}")),
        ]);
        repo.agent(&["merge", "t"])
            .exits(0)
            .says(&format!("waived {code}"));
    }
}

#[test]
fn a_waiver_does_not_cover_what_the_merge_breaks_besides() {
    let repo = waived(BREAK, "check_failed");
    repo.commit(&[("test_more.py", &TESTS.replace("(3), 1.5", "(5), 2.5"))]);
    repo.agent(&["merge", "t"])
        .exits(1)
        .says("waiver of check_failed was for another finding");
}

#[test]
fn a_waiver_does_not_cover_an_edit_that_is_made_in_the_merge() {
    let repo = waived(BREAK, "check_failed");
    repo.commit(&[("calc.py", &CODE.replace("n * 2", "n + n"))]);
    repo.shell("git switch agent/t; git merge main");
    assert!(repo.blockers(&["t", "--run"]).is_empty());
    repo.shell("perl -pi -e 's|// 2|// 3|' calc.py; git commit -a --amend");
    assert_eq!(repo.blockers(&["t", "--run"]), ["check_failed"]);
}
