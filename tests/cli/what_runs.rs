//! A tree costs one run of the whole suite, and every other question runs only its own tests.

use std::fs;

use crate::sandbox::{POLICY, Sandbox};
use crate::stats::*;

/// Adds a test that has nothing to do with `stats.py`. It counts its runs, and fails without `../up`.
fn with_bystander(repo: Sandbox) -> Sandbox {
    let home = repo.home.display();
    repo.write("../tally/runs", "");
    repo.write("../up", "");
    let test = format!(
        "import os, unittest\n\n\nclass T(unittest.TestCase):\n    def test_elsewhere(self):\n        \
         with open('{home}/tally/runs', 'a') as tally:\n            tally.write('.')\n        \
         self.assertTrue(os.path.exists('{home}/up'))\n"
    );
    let policy = format!("{CHECKS}sandbox: {{writable: ['{home}/tally']}}\n");
    repo.commit(&[
        (POLICY, &policy),
        ("test_elsewhere.py", &test),
        ("README.md", "# Stats\n"),
    ]);
    repo
}

fn whole_runs(repo: &Sandbox) -> usize {
    repo.read("../tally/runs").len()
}

fn fix_with_its_test() -> String {
    let test = "\n    def test_odd(self):\n        self.assertEqual(stats.mean([1, 2]), 1.5)";
    format!("{MEND} && {}", append("test_stats.py", test))
}

#[test]
fn every_door_shares_one_run_and_an_edit_to_the_readme_keeps_it() {
    let repo = with_bystander(red());
    repo.git(&["switch", "-c", "fix"]);
    repo.shell(&fix_with_its_test());
    repo.agent(&["check"]).exits(0);
    repo.git(&["commit", "-am", "Mend the mean"]);
    repo.agent(&["verify"]).exits(0);
    repo.commit(&[("README.md", "# Statistics\n")]);
    repo.agent(&["verify"]).exits(0);
    repo.git(&["switch", "main"]);
    repo.agent(&["merge", "fix"]).exits(0);
    assert_eq!(whole_runs(&repo), 1);
}

#[test]
fn the_gate_makes_one_run_of_its_own() {
    let repo = with_bystander(red());
    repo.task("t", &fix_with_its_test(), &[]).exits(0);
    // A task also tries the checks on its base, before anything is written.
    assert_eq!(whole_runs(&repo), 2);
    assert_eq!(repo.blockers(&["t", "--run"]), [""; 0]);
    assert_eq!(whole_runs(&repo), 3);
}

#[test]
fn an_edit_to_a_file_that_the_tests_read_does_not_keep_the_run() {
    let repo = with_bystander(green());
    let test =
        "\n    def test_title(self):\n        self.assertIn('# Stats', open('README.md').read())\n";
    repo.commit(&[("test_stats.py", &format!("{TESTS}{test}"))]);
    repo.shell(HARMLESS);
    repo.agent(&["check"]).exits(0);
    repo.write("README.md", "# Numbers\n");
    repo.agent(&["check"]).exits(1).says("test_title");
}

#[test]
fn a_stored_pass_of_the_base_does_not_blame_the_change() {
    let repo = with_bystander(green());
    repo.task("first", HARMLESS, &[]).exits(0);
    repo.agent(&["merge", "first"]).exits(0);
    fs::remove_file(repo.home.join("up")).unwrap();
    let evidence = evidence(
        &repo,
        "perl -pi -e 's/sum.values./sum(values, 0)/' stats.py",
    );
    assert_eq!(
        by_test(&evidence)["old_failures"][0],
        "test_elsewhere.py::T::test_elsewhere"
    );
    assert!(by_test(&evidence)["new_failures"].is_null());
}

#[test]
fn packages_that_are_committed_as_fixtures_do_not_cost_the_stored_run() {
    let repo = with_bystander(red());
    repo.commit(&[
        ("fixtures/app/package.json", "{}\n"),
        ("fixtures/app/node_modules/a/index.js", "\n"),
    ]);
    repo.shell(&fix_with_its_test());
    repo.agent(&["check"]).exits(0);
    repo.agent(&["check"]).exits(0);
    assert_eq!(whole_runs(&repo), 1);
}
