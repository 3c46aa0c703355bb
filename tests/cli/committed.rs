//! The checks that a change needs are run, and on just what it commits.

use crate::sandbox::{POLICY, Sandbox};

const UNITTEST: &str = "checks:\n  test: python3 -B -m unittest\n";

/// A project whose one test runs `body`.
fn testing(body: &str, more: &[(&str, &str)]) -> Sandbox {
    let test = format!(
        "import json, unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        {body}\n"
    );
    let files = [(POLICY, UNITTEST), ("test_it.py", test.as_str())];
    Sandbox::with_files(&[&files, more].concat())
}

/// Runs a task of one round, and returns how it ends.
fn stop_reason(repo: &Sandbox, id: &str, command: &str) -> String {
    let ran = repo.task(id, command, &["--rounds", "1"]);
    let reason = ran.json()["evidence"]["stop_reason"].clone();
    serde_json::from_value(reason).unwrap_or_else(|_| panic!("{ran:?}"))
}

#[test]
fn a_conflict_marker_blocks_at_any_tier() {
    let repo = testing("pass", &[("NEWS.md", "News\n")]);
    let heading = "echo ======= >>NEWS.md";
    assert_eq!(stop_reason(&repo, "heading", heading), "verified");

    let conflict = r"printf '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> wide\n' >>NEWS.md";
    assert_eq!(stop_reason(&repo, "conflict", conflict), "checks_failed");
    assert_eq!(repo.blockers(&["conflict"]), ["check_failed"]);

    repo.shell(conflict);
    repo.agent(&["check"]).exits(1).says("NEWS.md:2");
}

#[test]
fn a_translation_is_tested() {
    let repo = testing(
        "json.load(open('locales/en.json'))",
        &[("locales/en.json", "{}\n")],
    );
    let edit = "echo '{' >locales/en.json";
    assert_eq!(stop_reason(&repo, "t", edit), "checks_failed");
}

#[test]
fn docs_are_tested_only_where_a_program_names_them() {
    let repo = testing(
        "self.assertIn('id:', open('rules/one.md').read())",
        &[
            ("rules/one.md", "id: one\n"),
            ("setup.py", "open('README.md')\n"),
        ],
    );
    repo.commit_on("rule", &[("rules/one.md", "Be brief.\n")]);
    assert_eq!(repo.blockers(&["rule"]), ["no_evidence"]);
    assert_eq!(repo.blockers(&["rule", "--run"]), ["check_failed"]);

    repo.commit_on("readme", &[("README.md", "Hello.\n")]);
    repo.agent(&["gate", "readme"])
        .exits(0)
        .says("note: no test ran on this change");
}

#[test]
fn a_project_without_tests_can_change_its_styles() {
    let repo = Sandbox::with_files(&[("site.css", "a {}\n")]);
    repo.commit_on("style", &[("site.css", "b {}\n")]);
    repo.agent(&["gate", "style"])
        .exits(0)
        .says("note: no test ran on this change");
}
