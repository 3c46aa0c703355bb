//! What a test's text says about how much it demands.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::code::outline::is_comment;
use crate::text::pattern;

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bassert\w*|\bexpect\w*[(.]|\.should\b|\bt\.(Error|Fatal|Fail|is|equal|throws)\w*|\brequire\.\w+\(|\b(raises|warns)\(|\bpanic!|// Output:",
    )
});
static EXACT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"==|!=|assert_eq|(?-u:\b|[a-z])[eE]qual\w*\(|\btoBe\(|\bis (True|False|None)")
});
static VAGUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"toBe(Defined|Truthy|CloseTo|Greater|Less|InstanceOf|TypeOf)|toContain|toMatch\(|expect\.any|\.not\.|approx|Almost",
        r"|assert(True|In|IsNotNone|IsInstance|Greater|Less|Not)|assert\.(ok|not|match)|assert_ne|isinstance|typeof",
        r"|is not None|is_(ok|some|empty)\(|\b[aA]bs\(| [<>]=? | in [\[({]|\.(includes|[cC]ontains)\("
    ))
});
/// Ways for a test to pass although an assertion does not hold.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)except( \(?(AssertionError|Exception|BaseException)[^:]*)?:|\bcatch\s*(\(\w*\))?\s*\{\s*\}|catch_unwind|suppress\(",
        r"|^\s*return;?\s*$|\bor True\b|\|\| true\b|\bif \(?(false|False)\b|\.(fails|failing)\(|#\[should_panic\]"
    ))
});
static MOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bpatch(\.object)?\(|setattr\(|\b(spyOn|stub|doMock|mock|mock\.method)\(|^\s*\w+\.\w+ = (lambda|function|\(.*=>|\w*Mock|\w+\.fn)",
    )
});
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\("));

fn count(regex: &Regex, text: &str) -> usize {
    let is_code =
        |line: &&str| !is_comment(line) || line.contains("#[") || line.contains("// Output:");
    text.lines()
        .filter(is_code)
        .map(|line| regex.find_iter(line).count())
        .sum()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loosening {
    /// It may just as well be a shorter test of a simpler behaviour.
    Perhaps(&'static str),
    Surely(&'static str),
}

/// How a test's `new` text demands less than its `old` one, if it does.
pub fn loosening(old: &str, new: &str) -> Option<Loosening> {
    let [assertions, exact, vague, escapes] =
        [&ASSERTION, &EXACT, &VAGUE, &ESCAPE].map(|regex| (count(regex, old), count(regex, new)));
    match () {
        () if assertions.0 > 0 && assertions.1 == 0 && subjects(new).is_subset(&subjects(old)) => {
            Some(Loosening::Surely("asserts nothing now"))
        }
        () if escapes.1 > escapes.0 => {
            Some(Loosening::Surely("can now pass without its assertions"))
        }
        () if exact.1 < exact.0 && vague.1 > vague.0 => {
            Some(Loosening::Surely("has a vaguer assertion now"))
        }
        () if assertions.1 < assertions.0 => Some(Loosening::Perhaps("has fewer assertions now")),
        () => None,
    }
}

/// What a test calls, the means of testing aside.
pub fn subjects(text: &str) -> BTreeSet<&str> {
    let is_means = |name: &str| {
        let lower = name.to_lowercase();
        ["assert", "expect", "test", "error", "fatal"]
            .iter()
            .any(|start| lower.starts_with(start))
            || lower.contains("equal")
            || ["toBe", "toThrow", "toMatch", "toHave", "toContain"]
                .iter()
                .any(|start| name.starts_with(start))
            || [
                "it",
                "raises",
                "parametrize",
                "func",
                "function",
                "Run",
                "len",
                "each",
                "unwrap",
                "Some",
                "Ok",
            ]
            .contains(&name)
    };
    CALL.captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .filter(|name| !is_means(name))
        .collect()
}

pub fn is_mock(line: &str) -> bool {
    MOCK.is_match(line)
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
            Some(Loosening::Perhaps("has fewer assertions now"))
        );
        for new in [
            "half(3)\n# assert half(4) == 2\n",
            "assert half(3) > 0\nassert half(4) == 2\n",
            "return\nassert half(3) == 1.5\nassert half(4) == 2\n",
        ] {
            assert!(
                matches!(loosening(old, new), Some(Loosening::Surely(_))),
                "{new}"
            );
        }
    }
}
