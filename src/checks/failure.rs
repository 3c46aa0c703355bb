//! Says what kind of failure a check's output shows, and which of its lines would help to mend it.

use std::sync::LazyLock;

use regex::Regex;

use super::strip_noise;
use crate::paths;
use crate::record::{CheckKind, Failure, Outcome};
use crate::text::{self, pattern};

/// How much of a check's output a prompt gets.
const SHOWN_BYTES: usize = 900;
const SHOWN_LINES: usize = 14;

/// `before` is the same check's output without the change. A module, a tool or a host that only the change
/// needs is the change's fault.
pub fn classify(kind: CheckKind, outcome: Outcome, output: &str, before: &str) -> Failure {
    static SIGNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"No space left on device|Disk quota exceeded|Too many open files",
            r"Network is unreachable|Connection refused|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|[Tt]emporary failure in name resolution|Could not resolve host|Read-only file system|command not found",
            r"SyntaxError|IndentationError|TabError|syntax error|error: (expected|unexpected|mismatched closing|this file contains an unclosed)|error TS1\d{3}\b",
            r"\b(TypeError|NameError|AttributeError|UnboundLocalError|ImportError|ModuleNotFoundError|ReferenceError)\b|error\[E\d+\]|error TS\d+|cannot find symbol|incompatible types|\[build failed\]|Cannot find (module|package)",
        ]
        .map(pattern)
    });
    let [machine, surroundings, syntax, types] = &*SIGNS;
    match kind {
        _ if outcome == Outcome::TimedOut => Failure::Timeout,
        _ if machine.is_match(output) => Failure::Environment,
        _ if surroundings
            .find(output)
            .is_some_and(|sign| before.contains(sign.as_str())) =>
        {
            Failure::Environment
        }
        _ if syntax.is_match(output) => Failure::Syntax,
        CheckKind::Lint => Failure::Lint,
        CheckKind::Types => Failure::Type,
        _ if types.is_match(output) => Failure::Type,
        _ => Failure::Assertion,
    }
}

/// The first error with the code that it points to, where the output's form is known, and
/// otherwise its start and its end.
pub fn useful_lines(output: &str) -> String {
    static FIRST_ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^error(\[E\d+\])?: |panicked at |^\s*--- FAIL|^\s*● |^\s*not ok |^\s*(Assertion|Type|Reference|Syntax|Range)Error\b|error TS\d+",
        )
    });
    let output = strip_noise(output);
    let lines: Vec<_> = output.lines().collect();
    let is_marked = |line: &&str| line.starts_with("E  ") || line.starts_with(">  ");
    let mut useful: Vec<_> = if lines.iter().any(|line| line.starts_with("E  ")) {
        // pytest marks the failing line and its explanation.
        let marked = lines
            .iter()
            .copied()
            .filter(is_marked)
            .filter(|line| !line[1..].trim().is_empty());
        marked.map(|line| line[1..].trim()).collect()
    } else if let Some(start) = lines
        .iter()
        .position(|line| line.starts_with("Traceback (most recent"))
    {
        let frames = lines[start + 1..]
            .iter()
            .take_while(|line| line.starts_with(' '));
        let end = start + 1 + frames.clone().count();
        let code: Vec<_> = frames
            .filter(|line| !line.starts_with("  File ") && line.len() < 300)
            .map(|line| line.trim())
            .collect();
        [
            &code[code.len().saturating_sub(2)..],
            lines.get(end..=end).unwrap_or_default(),
        ]
        .concat()
    } else if let Some(start) = lines.iter().position(|line| FIRST_ERROR.is_match(line)) {
        lines[start..].into()
    } else {
        return text::abridge(&output, SHOWN_BYTES).into();
    };
    let mut said = std::collections::HashSet::new();
    useful.retain(|line| said.insert(*line));
    text::abridge(
        &useful[..useful.len().min(SHOWN_LINES)].join("\n"),
        SHOWN_BYTES,
    )
    .into()
}

/// The first few lines of the project's own code that `output` names, as `path:line`.
pub fn places(output: &str) -> Vec<String> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(?:^|[\s"'(]|file://)(?:\./)?(\w[\w./-]*)(?::|", line |\()(\d+)"#)
    });
    let mut places = Vec::new();
    for (_, [path, line]) in PLACE.captures_iter(output).map(|found| found.extract()) {
        let is_own = paths::program_language(path).is_some() && !path.contains("node_modules/");
        places.extend(
            Some(format!("{path}:{line}")).filter(|place| is_own && !places.contains(place)),
        );
    }
    places.truncate(3);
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
