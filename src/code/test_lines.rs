//! Finds where a file defines a test, from the name that a runner gives it.

use crate::lang::Parsed;

/// A test's definition in a file.
pub struct DefinedTest {
    pub title: String,
    /// The line that it starts on, from 1.
    pub line: usize,
}

/// The tests that `source` defines, which are none in a language that we cannot parse.
pub fn defined_tests(path: &str, source: &str) -> Vec<DefinedTest> {
    let Some(parsed) = Parsed::new(path, source) else {
        return Vec::new();
    };
    let mut tests = Vec::new();
    for (title, lines) in parsed.tests() {
        let line = lines.start + 1;
        tests.push(DefinedTest { title, line });
    }
    tests
}

/// The one of `tests` that a runner calls `name`.
pub fn find<'a>(tests: &'a [DefinedTest], name: &str) -> Option<&'a DefinedTest> {
    let name = name.replace('\\', "");
    // One case of a parametrized test has its arguments in brackets after the title.
    let without_case = name.split_once('[').map_or(&*name, |(start, _)| start);
    let matching = tests.iter().filter(|test| {
        ends_with_title(&name, &test.title) || ends_with_title(without_case, &test.title)
    });
    // "is empty" also ends the name of the test "list is empty".
    matching.rev().max_by_key(|test| test.title.len())
}

/// Whether `name` ends with the whole of `title`, and not in the middle of a longer word.
fn ends_with_title(name: &str, title: &str) -> bool {
    !title.is_empty()
        && name
            .strip_suffix(title)
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '_'))
}

/// Whether the test that a runner calls `name` may be defined in the file at `path`. `is_file` says
/// whether a path is that of a file.
pub fn may_be_in_file(name: &str, path: &str, is_file: impl Fn(&str) -> bool) -> bool {
    let Some((group, _)) = name.split_once("::") else {
        return true;
    };
    // The group can also be a module, or a Go package, whose name has slashes too.
    let looks_like_path = group.contains('/') && !path.ends_with(".go");
    !(looks_like_path || is_file(group)) || path.ends_with(group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_the_longest_title_that_ends_it() {
        let source = "test('is empty', () => {});\ntest('list is empty', () => {});\n";
        let tests = defined_tests("sum.test.js", source);
        let line = |name| find(&tests, name).map(|test| test.line);
        assert_eq!(line("sum.test.js::list is empty"), Some(2));
        assert_eq!(line("sum.test.js::is empty"), Some(1));
        assert_eq!(line("sum.test.js::this empty"), None);

        let tests = defined_tests("test_a.py", "\ndef test_a(n):\n    assert n\n");
        assert_eq!(find(&tests, "test_a.py::test_a[1]").unwrap().line, 2);
    }
}
