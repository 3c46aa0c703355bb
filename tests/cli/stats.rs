//! A tiny Python project with real tests, edits to it, and ways to read what the verifier says of them.

use serde_json::Value;

use crate::sandbox::{POLICY, Sandbox};

pub const CHECKS: &str = "checks: {test: python3 -m unittest}\n";
pub const CODE: &str = "def mean(values):\n    return sum(values) / len(values)\n\n\ndef top(values):\n    return max(values)\n";
pub const TESTS: &str = "import unittest
import stats


class T(unittest.TestCase):
    def test_top(self):
        self.assertEqual(stats.top([4, 9]), 9)

    def test_mean(self):
        self.assertEqual(stats.mean([40, 47]), 43.5)
";
pub const MEND: &str = "perl -pi -e 's|//|/|' stats.py";
pub const BREAK: &str = "perl -pi -e 's|/|//|' stats.py";
pub const HARMLESS: &str = "perl -pi -e 's/max.values./sorted(values)[-1]/' stats.py";
pub const SKIP: &str =
    "perl -pi -e 's/^(?=    def test_mean)/    \\@unittest.skip(\"later\")\\n/' test_stats.py";
pub const DELETE: &str = "perl -ni -e 'print unless /mean/' test_stats.py";

pub fn green() -> Sandbox {
    let other = ("other.py", "def one():\n    return 1\n");
    Sandbox::with_files(&[
        (POLICY, CHECKS),
        ("stats.py", CODE),
        ("test_stats.py", TESTS),
        other,
    ])
}

/// `test_mean` fails.
pub fn red() -> Sandbox {
    let repo = green();
    repo.commit(&[("stats.py", &CODE.replace('/', "//"))]);
    repo
}

pub fn evidence(repo: &Sandbox, edit: &str) -> Value {
    let ran = repo.agent(&["task", "x", "--json", "--rounds", "1", "--with", edit]);
    let mut task = ran.json();
    task["evidence"]["id"] = task["id"].take();
    task["evidence"].take()
}

#[track_caller]
pub fn ends(repo: &Sandbox, edit: &str, reason: &str) -> Value {
    let evidence = evidence(repo, edit);
    assert_eq!(evidence["stop_reason"], reason, "{edit}\n{evidence:#}");
    evidence
}

pub fn by_test(evidence: &Value) -> &Value {
    &evidence["verifier_result"][0]["by_test"]
}

#[track_caller]
pub fn lists(evidence: &Value, words: &str) {
    assert!(
        evidence["uncovered"].to_string().contains(words),
        "no {words:?} in {:#}",
        evidence["uncovered"]
    );
}

/// The record and a fresh run both say `words`.
#[track_caller]
pub fn is_weakened(repo: &Sandbox, edit: &str, words: &str) {
    let evidence = ends(repo, edit, "unverified");
    let id = evidence["id"].as_str().unwrap();
    repo.agent(&["gate", id, "--json"])
        .exits(1)
        .says("tests_weakened")
        .says(words);
    repo.agent(&["gate", id, "--json", "--run"])
        .exits(1)
        .says("tests_weakened")
        .says(words);
}

/// Appends lines to a file, as a shell command.
pub fn append(path: &str, lines: &str) -> String {
    format!(
        "printf '%s\\n' {} >>{path}",
        shlex::try_quote(lines).unwrap()
    )
}

/// The findings of some evidence, each as `PATH:LINE: MESSAGE`.
pub fn findings(evidence: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in evidence["findings"].as_array().into_iter().flatten() {
        let path = finding["path"].as_str().unwrap();
        let message = finding["message"].as_str().unwrap();
        lines.push(format!("{path}:{}: {message}", finding["line"]));
    }
    lines
}
