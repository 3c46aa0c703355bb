//! Says what kind of failure a check's output shows, and which of its lines would help to mend it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{runners, strip_noise};
use crate::lang;
use crate::record::{CheckKind, Failure, Outcome};
use crate::text::{self, pattern};

/// How many bytes of a check's output a prompt gets.
const SHOWN_BYTES: usize = 900;
/// How many lines of a check's output a prompt gets.
const SHOWN_LINES: usize = 14;
/// How many places in the code are named for one failure.
const SHOWN_PLACES: usize = 3;

/// Matches errors that no change to the code can mend.
static MACHINE_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern("No space left on device|Disk quota exceeded|Too many open files"));

/// Matches errors about a host, a folder or a program that is out of reach.
static OUT_OF_REACH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "Network is unreachable|Connection refused|ECONNREFUSED|ENOTFOUND|EAI_AGAIN",
        "|[Tt]emporary failure in name resolution|Could not resolve host",
        "|Read-only file system|command not found",
    ))
});

static SYNTAX_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"SyntaxError|IndentationError|TabError|syntax error|error TS1\d{3}\b",
        "|error: (expected|unexpected|mismatched closing|this file contains an unclosed)",
    ))
});

/// Matches errors about a wrong type or an unknown name.
static TYPE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(Type|Name|Attribute|UnboundLocal|Import|ModuleNotFound|Reference)Error\b",
        r"|error\[E\d+\]|error TS\d+|cannot find symbol|incompatible types",
        r"|\[build failed\]|Cannot find (module|package)",
    ))
});

/// Says what kind of failure `output` shows. `before` is the same check's output without the change.
pub fn classify(kind: CheckKind, outcome: Outcome, output: &str, before: &str) -> Failure {
    if outcome == Outcome::TimedOut {
        return Failure::Timeout;
    }
    // A tool or a host that only the change needs is the change's fault.
    let was_out_of_reach = OUT_OF_REACH
        .find(output)
        .is_some_and(|error| before.contains(error.as_str()));
    if was_out_of_reach || MACHINE_ERROR.is_match(output) {
        return Failure::Environment;
    }
    if SYNTAX_ERROR.is_match(output) {
        return Failure::Syntax;
    }
    match kind {
        CheckKind::Lint => Failure::Lint,
        CheckKind::Types => Failure::Type,
        _ if TYPE_ERROR.is_match(output) => Failure::Type,
        _ => Failure::Assertion,
    }
}

/// The package or module that `output` says cannot be imported.
pub fn missing_module(output: &str) -> Option<&str> {
    const LEAD_INS: [&str; 4] = [
        "No module named '",
        "Cannot find module '",
        "Cannot find package '",
        "no matching package named `",
    ];
    let (_, rest) = LEAD_INS
        .iter()
        .find_map(|lead_in| output.split_once(lead_in))?;
    rest.split(['\'', '`']).next()
}

/// Whether a linter, a formatter or a type checker complains in `output`.
pub fn has_lint_errors(output: &str) -> bool {
    const COMPLAINTS: [&str; 6] = [
        " problem (",
        " problems (",
        "Code style issues",
        "error TS",
        "no-unreachable",
        "would be reformatted",
    ];
    COMPLAINTS
        .iter()
        .any(|complaint| output.contains(complaint))
}

/// The first error with the code that it points to, where the output's form is known, and
/// otherwise the output's start and its end.
pub fn useful_lines(output: &str) -> String {
    let output = strip_noise(output);
    let lines: Vec<_> = output.lines().collect();
    let explanation = runners::ALL
        .iter()
        .find_map(|runner| runner.explain_failure(&lines))
        .or_else(|| from_first_heading(&lines));
    let Some(mut useful) = explanation else {
        return text::abridge(&output, SHOWN_BYTES).into();
    };
    // Several tests often fail with the same words.
    let mut seen = HashSet::new();
    useful.retain(|line| seen.insert(*line));
    useful.truncate(SHOWN_LINES);
    text::abridge(&useful.join("\n"), SHOWN_BYTES).into()
}

/// The lines from the first one that starts to describe a failure.
fn from_first_heading<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        // These two come from a language, under whichever runner.
        let mut patterns = vec![
            r"^\s*(Assertion|Type|Reference|Syntax|Range)Error\b",
            r"error TS\d+",
        ];
        for runner in runners::ALL {
            patterns.extend_from_slice(runner.failure_headings());
        }
        pattern(&patterns.join("|"))
    });
    let start = lines.iter().position(|line| HEADING.is_match(line))?;
    Some(lines[start..].to_vec())
}

/// The first few lines of the project's own code that `output` names, as `path:line`.
pub fn places(output: &str) -> Vec<String> {
    // It matches `a.rs:4`, `"a.py", line 4` and `a.ts(4`, but no absolute path.
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(?:^|[\s"'(]|file://)(?:\./)?(\w[\w./-]*)(?::|", line |\()(\d+)"#)
    });
    let mut places = Vec::new();
    for found in PLACE.captures_iter(output) {
        let (_, [path, line]) = found.extract();
        let is_own = lang::is_program(path) && !path.contains("node_modules/");
        let place = format!("{path}:{line}");
        if is_own && !places.contains(&place) {
            places.push(place);
        }
    }
    places.truncate(SHOWN_PLACES);
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_failure_is_told_apart() {
        for (kind, output, before, expected) in [
            (CheckKind::Lint, "E999 SyntaxError", "", Failure::Syntax),
            (CheckKind::Lint, "F401 unused import", "", Failure::Lint),
            (
                CheckKind::Test,
                "error[E0308]: mismatched types",
                "",
                Failure::Type,
            ),
            (
                CheckKind::Test,
                "ModuleNotFoundError: No module named 'made_up'",
                "",
                Failure::Type,
            ),
            (CheckKind::Test, "assert 1 == 2", "", Failure::Assertion),
            (
                CheckKind::Test,
                "Connection refused",
                "2 passed",
                Failure::Assertion,
            ),
            (
                CheckKind::Test,
                "Connection refused",
                "Connection refused",
                Failure::Environment,
            ),
            (
                CheckKind::Test,
                "No space left on device",
                "",
                Failure::Environment,
            ),
        ] {
            assert_eq!(
                classify(kind, Outcome::Failed, output, before),
                expected,
                "{output}"
            );
        }
        assert_eq!(
            classify(CheckKind::Test, Outcome::TimedOut, "", ""),
            Failure::Timeout
        );
    }

    #[test]
    fn the_lines_that_a_failure_names_are_found_in_any_runners_words() {
        for (output, expected) in [
            (
                "tests/test_a.py:7: AssertionError\n…/runner.py:341: in call",
                "tests/test_a.py:7",
            ),
            (
                "  File \"./test_a.py\", line 9, in test_a\n  File \"<string>\", line 1",
                "test_a.py:9",
            ),
            ("thread 'a' panicked at src/lib.rs:4:5:", "src/lib.rs:4"),
            (
                "at f (node_modules/x/i.js:1:2)\nat g (file://./a.test.js:3:1)\n(node:fs:5:1)",
                "a.test.js:3",
            ),
            ("    a_test.go:12: got 1 at 10:30", "a_test.go:12"),
            ("src/a.ts(3,1): error TS2322", "src/a.ts:3"),
        ] {
            assert_eq!(places(output), [expected], "{output}");
        }
    }

    #[test]
    fn the_model_gets_the_error_and_not_the_runners_chatter() {
        let pytest = "collected 9 items\n    def test_a():\n>       assert a() == 2\nE       assert 1 == 2\n1 failed";
        assert_eq!(useful_lines(pytest), "assert a() == 2\nassert 1 == 2");
        let traceback = "Traceback (most recent call last):\n  File \"t.py\", line 1\n    main()\n  File \"t.py\", line 2\n    a([])\n  File \"a.py\", line 3\n    x[0]\n    ~^^^\nIndexError: out of range\nRan 1 test";
        assert_eq!(
            useful_lines(traceback),
            "a([])\nx[0]\nIndexError: out of range"
        );
        assert_eq!(
            useful_lines("warning: unused\nerror[E0425]: no x\n --> a.rs:1"),
            "error[E0425]: no x\n --> a.rs:1"
        );
    }
}
