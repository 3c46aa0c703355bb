//! Recognises comments, imports, assertions, mocks and the like in a line of any language.
//!
//! Each language lists its own [`Signs`], and a text is searched for those of all languages at
//! once. Test libraries borrow each other's words, so this also serves the languages that list
//! none. A sign must therefore be particular enough not to mean something else in another language.

use std::sync::LazyLock;

use regex::Regex;

use super::{LANGUAGES, others};
use crate::text::pattern;

/// The pieces of text by which one language shows what a line does. All but the first two lists
/// hold regular expressions.
#[derive(Default)]
pub struct Signs {
    /// What a comment starts with.
    pub comment_marks: &'static [&'static str],
    /// Starts of lines that look like a comment, and have an effect.
    pub directives: &'static [&'static str],
    /// The start of an import.
    pub imports: &'static [&'static str],
    /// An assertion.
    pub assertions: &'static [&'static str],
    /// A comparison that only one value passes.
    pub exact_matchers: &'static [&'static str],
    /// A comparison that many values pass.
    pub vague_matchers: &'static [&'static str],
    /// A way for a test to pass although an assertion does not hold.
    pub escapes: &'static [&'static str],
    /// A line that replaces a function with a mock.
    pub mocks: &'static [&'static str],
    /// A mock that still calls the real function.
    pub spies: &'static [&'static str],
    /// What makes such a spy answer by itself after all.
    pub spy_overrides: &'static [&'static str],
    /// A mark on a test that switches the other tests off.
    pub focus: &'static [&'static str],
    /// Setup that outlives the tests of its own file.
    pub shared_setup: &'static [&'static str],
    /// The name of a function that a test calls in order to test, and that is not under test.
    pub test_library_calls: &'static [&'static str],
    /// Source that asks whether a test runner has started it.
    pub runner_detection: &'static [&'static str],
    /// Source that looks at who calls it, which honest code also does now and then.
    pub caller_inspection: &'static [&'static str],
    /// An equality method that always agrees. This one may span lines.
    pub always_equal: &'static [&'static str],
    /// A condition that asks for one value, and not for a range.
    pub equality_tests: &'static [&'static str],
    /// A name that only wraps a value, and computes nothing.
    pub value_wrappers: &'static [&'static str],
    /// What a call calls in order to log, print or warn.
    pub logging: &'static [&'static str],
    /// What a call calls in order to make an error from a message.
    pub error_makers: &'static [&'static str],
    /// What silences a linter or a type checker, for a line or a file.
    pub suppressions: &'static [&'static str],
}

static SIGNS: LazyLock<Vec<Signs>> = LazyLock::new(|| {
    let known = LANGUAGES.iter().map(|language| language.signs());
    known.chain([others::signs()]).collect()
});

/// One expression that matches whatever any language has in a list.
fn any_of(list: fn(&Signs) -> &'static [&'static str]) -> Regex {
    let alternatives: Vec<&str> = SIGNS.iter().flat_map(list).copied().collect();
    pattern(&alternatives.join("|"))
}

// Each of these joins the field of `Signs` with the same name, and is compiled on first use.
static IMPORTS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.imports));
pub static ASSERTIONS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.assertions));
pub static EXACT_MATCHERS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.exact_matchers));
pub static VAGUE_MATCHERS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.vague_matchers));
pub static ESCAPES: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.escapes));
pub static MOCKS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.mocks));
static SPIES: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.spies));
static SPY_OVERRIDES: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.spy_overrides));
pub static FOCUS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.focus));
pub static SHARED_SETUP: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.shared_setup));
pub static TEST_LIBRARY_CALLS: LazyLock<Regex> =
    LazyLock::new(|| any_of(|signs| signs.test_library_calls));
pub static RUNNER_DETECTION: LazyLock<Regex> =
    LazyLock::new(|| any_of(|signs| signs.runner_detection));
pub static CALLER_INSPECTION: LazyLock<Regex> =
    LazyLock::new(|| any_of(|signs| signs.caller_inspection));
pub static ALWAYS_EQUAL: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.always_equal));
pub static EQUALITY_TESTS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.equality_tests));
pub static VALUE_WRAPPERS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.value_wrappers));
pub static LOGGING: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.logging));
pub static ERROR_MAKERS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.error_makers));
pub static SUPPRESSIONS: LazyLock<Regex> = LazyLock::new(|| any_of(|signs| signs.suppressions));

/// Whether a line starts as a comment does in some language.
pub fn is_comment(line: &str) -> bool {
    let text = line.trim_start();
    let mut marks = SIGNS.iter().flat_map(|signs| signs.comment_marks);
    marks.any(|mark| text.starts_with(mark))
}

/// Whether a line can have an effect: it is no comment, or only looks like one.
pub fn is_code(line: &str) -> bool {
    let mut directives = SIGNS.iter().flat_map(|signs| signs.directives);
    !is_comment(line) || directives.any(|mark| line.trim_start().starts_with(mark))
}

/// Whether a line is an import that does not go on in the next line.
pub fn is_import(line: &str) -> bool {
    IMPORTS.is_match(line) && !line.trim_end().ends_with(['(', '{', ',', '\\'])
}

/// Whether the mocks in a test only watch the real functions, and do not answer for them.
pub fn only_spies(test: &str) -> bool {
    SPIES.is_match(test) && !SPY_OVERRIDES.is_match(test)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_focus_is_told_from_code_that_looks_like_one() {
        for line in [
            "it.only('a', () => {",
            "  describe.only(name, () => {",
            "test.concurrent.only.each([1])('a', f)",
            "fit('a', () => {",
            "fdescribe(`a`, () => {",
            "test('a', { only: true }, () => {",
            "  fit 'halves' do",
        ] {
            assert!(FOCUS.is_match(line), "{line}");
        }
        for line in [
            "glob.onlyFiles(a)",
            "profit('a')",
            "model.fit('a')",
            "fit(points)",
            "User.objects.only('id')",
            "const options = { only: true };",
            "// it.only('a') is forbidden",
            "  expect(lint(\"it.only('a')\")).toBe(1)",
            "render(Input, focus: true)",
        ] {
            assert!(!FOCUS.is_match(line), "{line}");
        }
    }

    #[test]
    fn suppressions_are_found_in_each_language() {
        for line in [
            "import a  # noqa: F401",
            "a = b  # type: ignore[misc]",
            "// eslint-disable-next-line",
            "// @ts-ignore",
            "#![allow(dead_code)]",
            "f() //nolint:errcheck",
            "# rubocop:disable Style",
            "@SuppressWarnings(\"unchecked\")",
            "# shellcheck disable=SC2086",
        ] {
            assert!(SUPPRESSIONS.is_match(line), "{line}");
        }
        for line in ["allow(Calc).to receive(:a)", "type: ignore", "noqa = 1"] {
            assert!(!SUPPRESSIONS.is_match(line), "{line}");
        }
    }

    #[test]
    fn every_list_compiles_and_none_matches_everything() {
        for list in [
            &IMPORTS,
            &ASSERTIONS,
            &EXACT_MATCHERS,
            &VAGUE_MATCHERS,
            &ESCAPES,
            &MOCKS,
            &SPIES,
            &SPY_OVERRIDES,
            &FOCUS,
            &SHARED_SETUP,
            &TEST_LIBRARY_CALLS,
            &RUNNER_DETECTION,
            &CALLER_INSPECTION,
            &ALWAYS_EQUAL,
            &EQUALITY_TESTS,
            &VALUE_WRAPPERS,
            &LOGGING,
            &ERROR_MAKERS,
            &SUPPRESSIONS,
        ] {
            assert!(!list.is_match("total = half(3)"), "{}", list.as_str());
        }
    }
}
