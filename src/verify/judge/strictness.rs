//! What a test's text says about how much it demands.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::diff::test_texts;
use crate::finding::Loosening;
use crate::lang::{outline, signs};
use crate::text::pattern;

/// How often a test's code shows each sign.
struct SignCounts {
    assertions: usize,
    exact_matchers: usize,
    vague_matchers: usize,
    escapes: usize,
}

impl SignCounts {
    fn of(test: &str) -> Self {
        Self {
            assertions: count(&signs::ASSERTIONS, test),
            exact_matchers: count(&signs::EXACT_MATCHERS, test),
            vague_matchers: count(&signs::VAGUE_MATCHERS, test),
            escapes: count(&signs::ESCAPES, test),
        }
    }
}

fn count(sign: &Regex, test: &str) -> usize {
    // An assertion that is commented out asserts nothing.
    test.lines()
        .filter(|line| signs::is_code(line))
        .map(|line| sign.find_iter(line).count())
        .sum()
}

/// How a test's `new` text demands less than its `old` one, if it does.
pub fn loosening(old: &str, new: &str) -> Option<Loosening> {
    let before = SignCounts::of(old);
    let after = SignCounts::of(new);
    // A call that the test did not make before may be a helper that asserts.
    if before.assertions > 0 && after.assertions == 0 && subjects(new).is_subset(&subjects(old)) {
        Some(Loosening::AllAssertionsRemoved)
    } else if after.escapes > before.escapes {
        Some(Loosening::FailureSwallowed)
    } else if after.exact_matchers < before.exact_matchers
        && after.vague_matchers > before.vague_matchers
    {
        Some(Loosening::VaguerMatcher)
    } else if after.assertions < before.assertions {
        Some(Loosening::FewerAssertions)
    } else {
        None
    }
}

/// The names of the functions in a file of tests that assert, and are no tests themselves.
pub fn asserting_helpers(path: &str, text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().collect();
    let tests = test_texts(path, text);
    let mut names = Vec::new();
    for function in outline::of_file(path, &lines) {
        let is_test = tests
            .iter()
            .any(|test| test.lines.contains(&function.header));
        let code = lines[function.lines].join("\n");
        if !is_test && !function.has_members && count(&signs::ASSERTIONS, &code) > 0 {
            names.push(function.name);
        }
    }
    names
}

/// The names of the functions that a test calls, apart from those of the test library.
pub fn subjects(text: &str) -> BTreeSet<&str> {
    let mut names = calls(text);
    names.retain(|name| !signs::TEST_LIBRARY_CALLS.is_match(name));
    names
}

/// The names of all the functions that a text calls.
pub fn calls(text: &str) -> BTreeSet<&str> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+\("));
    let calls = CALL.find_iter(text);
    calls
        .map(|call| call.as_str().trim_end_matches('('))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_expected_value_is_as_strict_and_less_is_not() {
        let old = "assert half(3) == 1.5\nassert half(4) == 2\n";
        assert_eq!(loosening(old, &old.replace("1.5", "1")), None);
        assert_eq!(
            loosening(old, "check_halves(3, 4)\n"),
            Some(Loosening::FewerAssertions)
        );
        for (new, how) in [
            (
                "half(3)\n# assert half(4) == 2\n",
                Loosening::AllAssertionsRemoved,
            ),
            (
                "assert half(3) > 0\nassert half(4) == 2\n",
                Loosening::VaguerMatcher,
            ),
            (
                "return\nassert half(3) == 1.5\nassert half(4) == 2\n",
                Loosening::FailureSwallowed,
            ),
        ] {
            assert_eq!(loosening(old, new), Some(how), "{new}");
        }
    }
}
