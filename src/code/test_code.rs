//! Finds the tests in a file, and Rust's test code among its source.

use std::ops::Range;

use similar::{DiffTag, TextDiff};
use tree_sitter::Node;

use super::outline::Definition;
use super::syntax::{Parsed, lines_of};

impl Parsed<'_> {
    /// Each test's title and lines, skipped ones too. A title has no quotes and no backslashes.
    pub fn tests(&self) -> Vec<(String, Range<usize>)> {
        let lines: Vec<_> = self.text.lines().collect();
        let is_test = |d: &Definition| {
            let mut marks = lines
                .get(d.lines.start..d.header)
                .unwrap_or_default()
                .iter();
            let is_mark = |mark: &str| {
                ["test]", "::test(", "@Test"]
                    .iter()
                    .any(|own| mark.contains(own))
            };
            !d.has_members
                && (d.name.to_lowercase().starts_with("test") && d.name != "TestMain"
                    || d.name.starts_with("Example")
                    || marks.any(|mark| is_mark(mark))
                    || lines
                        .get(d.header)
                        .is_some_and(|header| header.contains("#[test]")))
        };
        let mut tests: Vec<_> = self
            .definitions()
            .into_iter()
            .filter(is_test)
            .map(|d| (d.name, d.lines))
            .collect();
        self.walk(|node| {
            let callee = node
                .child_by_field_name("function")
                .filter(|_| node.kind() == "call_expression");
            // Also `it.skip(…)` and `test.each(rows)(…)`.
            let first = callee.and_then(|callee| self.spelling(callee).split('.').next());
            let is_test =
                first.is_some_and(|name| ["test", "it", "xit", "xtest", "fit"].contains(&name));
            let title = node
                .child_by_field_name("arguments")
                .and_then(|arguments| arguments.named_child(0));
            let title = title
                .filter(|title| is_test && ["string", "template_string"].contains(&title.kind()));
            let quoted = title.map(|title| self.spelling(title));
            let unquoted = quoted.and_then(|quoted| quoted.get(1..quoted.len().checked_sub(1)?));
            tests.extend(unquoted.map(|title| (title.replace('\\', ""), lines_of(node))));
            title.is_none()
        });
        tests
    }

    /// The outermost Rust items that exist only for tests, with their attributes.
    fn test_items(&self) -> Vec<Range<usize>> {
        let root = self.root();
        let (mut items, mut start, mut is_test) = (Vec::new(), None, false);
        for node in root
            .children(&mut root.walk())
            .filter(|node: &Node| !node.kind().ends_with("comment"))
        {
            let first = *start.get_or_insert(node.start_byte());
            if node.kind() == "attribute_item" {
                let mark = self.spelling(node).replace(' ', "");
                is_test |= ["#[cfg(test)", "#[cfg(all(test,", "#[test]"]
                    .iter()
                    .any(|own| mark.starts_with(own));
            } else {
                items.extend(is_test.then(|| first..node.end_byte()));
                (start, is_test) = (None, false);
            }
        }
        items
    }
}

/// A Rust file, taken apart.
#[derive(Debug, Default, PartialEq)]
pub struct RustFile {
    /// With the tests blanked, so that its lines keep their numbers.
    pub code: String,
    pub tests: String,
}

impl RustFile {
    pub fn new(text: &str) -> Self {
        let (mut file, mut at) = (Self::default(), 0);
        for item in Parsed::new("a.rs", text)
            .map(|parsed| parsed.test_items())
            .unwrap_or_default()
        {
            file.code += &text[at..item.start];
            file.code.extend(text[item.clone()].matches('\n'));
            file.tests += &format!("\n{}\n", &text[item.clone()]);
            at = item.end;
        }
        file.code += &text[at..];
        file
    }

    /// This file's code under the tests of `other`, the examples in its documentation included.
    pub fn with_tests_of(&self, other: &Self) -> String {
        let diff = TextDiff::from_lines(&other.code, &self.code);
        let is_doc = |line: &&str| {
            ["///", "//!"]
                .iter()
                .any(|mark| line.trim_start().starts_with(mark))
        };
        let fences = |lines: &[&str]| lines.iter().filter(|line| line.contains("```")).count();
        let mut code = String::new();
        for (tag, theirs, ours) in diff.ops().iter().map(|op| op.as_tag_tuple()) {
            let (theirs, ours) = (&diff.old_slices()[theirs], &diff.new_slices()[ours]);
            let is_example = tag == DiffTag::Replace
                && theirs.iter().chain(ours).all(is_doc)
                && (fences(theirs) > 0 || theirs.iter().any(|line| line.contains("assert")))
                && fences(theirs) == fences(ours);
            code.extend(if is_example { theirs } else { ours }.iter().copied());
        }
        code + &other.tests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_in_each_style() {
        for (path, text, name) in [
            (
                "a.py",
                "def helper(): pass\nclass T:\n    def test_a(s): pass\n",
                "test_a",
            ),
            (
                "a.js",
                "describe('x', () => {\n\n  it('it\\'s', () => {});\n});\n",
                "it's",
            ),
            (
                "a.ts",
                "\n\ntest.skip.each([1])(`adds`, () => {});\n",
                "adds",
            ),
            (
                "a.rs",
                "mod t {\nfn helper() {}\n#[test]\nfn adds() {}\n}\n",
                "adds",
            ),
            ("A.java", "class A {\n\n@Test\nvoid adds() {}\n}\n", "adds"),
        ] {
            let tests = Parsed::new(path, text).unwrap().tests();
            assert_eq!(
                (tests.len(), tests[0].0.as_str(), tests[0].1.start),
                (1, name, 2)
            );
        }
    }

    #[test]
    fn an_example_that_was_told_not_to_run_runs_again() {
        let version =
            |mark| RustFile::new(&format!("/// ```{mark}\n/// f();\n/// ```\nfn f() {{}}\n"));
        assert_eq!(
            version("no_run").with_tests_of(&version("")),
            version("").code
        );
    }

    #[test]
    fn rust_code_gets_another_versions_tests_and_examples() {
        let version = |n| {
            format!(
                "/// assert!(f() == {n});\n#[inline]\nfn f() -> u8 {{ {n} }}\n#[cfg(test)]\nmod t {{\n{n}\n}}\nfn g() {{}}\n"
            )
        };
        let [old, new] = [1, 2].map(|n| RustFile::new(&version(n)));
        assert_eq!(
            new.with_tests_of(&old),
            "/// assert!(f() == 1);\n#[inline]\nfn f() -> u8 { 2 }\n\n\n\n\nfn g() {}\n\n#[cfg(test)]\nmod t {\n1\n}\n"
        );
    }
}
