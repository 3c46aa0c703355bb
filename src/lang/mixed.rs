//! Swaps the tests of a file that is named as source, and in which a runner still finds tests.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::effects::parts;
use super::outline::Definition;
use super::{Parsed, signs};
use crate::text::pattern;

/// The libraries that only tests import.
static TEST_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(pytest|unittest|node:test|assert|vitest|chai|ava|@?jest|minitest|rspec)\b")
});

/// The code of one version of a file, under the tests and doctests of another. `None` if both
/// versions have the same tests.
pub fn with_tests_of(path: &str, code_from: &str, tests_from: &str) -> Option<String> {
    let language = super::of(path)?;
    if let Some(inline) = language.inline_tests() {
        let code = inline.split(code_from);
        let mixed = inline.join(&code, &inline.split(tests_from));
        // Joining moves the tests to the end, so the text itself is no use for the comparison.
        return (mixed != inline.join(&code, &code)).then_some(mixed);
    }
    let tests = Parsed::new(path, tests_from)?;
    let with_doctests = language.with_doctests_of(&Parsed::new(path, code_from)?, &tests);
    let code = Parsed::new(path, with_doctests.as_deref().unwrap_or(code_from))?;
    swap_tests(&code, &tests).or_else(|| with_doctests.clone())
}

/// A statement that holds tests and no code, such as a test, a `describe` or a class of tests.
struct TestBlock {
    lines: Range<usize>,
    /// The full name of the class or module that it stands in.
    owner: Option<String>,
    text: String,
}

fn swap_tests(code: &Parsed, tests: &Parsed) -> Option<String> {
    let own = test_blocks(code);
    let wanted = test_blocks(tests);
    let own_texts = own.iter().map(|block| &block.text);
    if own_texts.eq(wanted.iter().map(|block| &block.text)) {
        return None;
    }
    // Each entry stands for a line, so the numbers hold while text is put in and taken out.
    let mut lines: Vec<_> = code
        .text()
        .lines()
        .map(|line| format!("{line}\n"))
        .collect();
    lines.push(String::new());
    for block in &own {
        lines[block.lines.clone()].fill(String::new());
    }
    let imports = test_imports(tests);
    for (line, library) in test_imports(code) {
        if imports.iter().any(|(_, other)| *other == library) {
            lines[line].clear();
        }
    }
    for block in wanted.iter().rev() {
        if let Some(line) = place_for(code, block.owner.as_deref()) {
            lines[line].insert_str(0, &block.text);
        }
    }
    let first_code = parts(code.root())
        .into_iter()
        .find(|node| !code.is_inert(*node) && node.kind() != "hash_bang_line");
    let line = first_code.map_or(lines.len() - 1, |node| node.start_position().row);
    for (import, _) in imports.iter().rev() {
        lines[line].insert_str(0, &format!("{}\n", tests.line(*import)));
    }
    Some(lines.concat())
}

/// The line before which tests go, so that all the code of their owner stands above them. `None`
/// if the file has no such owner.
fn place_for(code: &Parsed, owner: Option<&str>) -> Option<usize> {
    let Some(owner) = owner else {
        // A script may start its tests itself, and what follows `__END__` is only data.
        let end = code.text().lines().position(|line| {
            line == "__END__"
                || line.starts_with("if ")
                    && (line.contains("__name__") || line.contains("__FILE__"))
        });
        return Some(end.unwrap_or(code.text().lines().count()));
    };
    let (_, node) = code
        .named_nodes()
        .into_iter()
        .find(|(name, _)| name == owner)?;
    let end = code.lines_of(node).end;
    Some(end - usize::from(!code.semantics.has_indented_blocks))
}

/// Each line that imports a test library at the top level, with the library.
fn test_imports<'a>(file: &Parsed<'a>) -> Vec<(usize, &'a str)> {
    let mut imports = Vec::new();
    for (number, line) in file.text().lines().enumerate() {
        if signs::is_import(line)
            && let Some(library) = TEST_LIBRARY.find(line)
        {
            imports.push((number, library.as_str()));
        }
    }
    imports
}

fn test_blocks(file: &Parsed) -> Vec<TestBlock> {
    let mut tests = file.tests();
    tests.extend(file.functions_where(|function| is_fixture(file, function)));
    let named = file.named_nodes();
    let mut blocks = Vec::new();
    file.walk(|node| {
        let rows = node.start_position().row..=node.end_position().row;
        let holds_tests = tests.iter().any(|(_, test)| rows.contains(&(test.end - 1)));
        if !node.is_named() || !holds_tests {
            return false;
        }
        if holds_code(file, node) {
            return true;
        }
        let lines = file.lines_of(node);
        // A comment or a name may share the last line of a test.
        if !tests
            .iter()
            .any(|(_, test)| lines.start <= test.start && test.end <= lines.end)
            || blocks
                .last()
                .is_some_and(|last: &TestBlock| last.lines.end > lines.start)
        {
            return false;
        }
        let owner = named.iter().rfind(|(_, outer)| {
            outer.start_byte() < node.start_byte() && node.end_byte() <= outer.end_byte()
        });
        let text = lines.clone().map(|line| format!("{}\n", file.line(line)));
        blocks.push(TestBlock {
            text: text.collect(),
            owner: owner.map(|(name, _)| name.clone()),
            lines,
        });
        false
    });
    blocks
}

fn is_fixture(file: &Parsed, function: &Definition) -> bool {
    let mut above = file.lines_above(function).iter();
    above.any(|line| line.trim_start().starts_with('@') && line.contains("fixture"))
}

/// Whether a node with tests inside may hold the program's own code beside them.
fn holds_code(file: &Parsed, node: Node) -> bool {
    let kind = node.kind();
    if file.syntax.containers.contains(&kind) {
        let header = file.line(node.start_position().row);
        return !header.contains("Test") && !header.contains("Case");
    }
    node.parent().is_none()
        || file.semantics.blocks.contains(&kind)
        || ["class_body", "export_statement"].contains(&kind)
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    #[test]
    fn python_gets_added_edited_and_deleted_tests() {
        let code = "\
def half(n):
    return n // 2
def test_edited():
    assert half(2)
def test_deleted():
    pass
if __name__ == '__main__':
    main()
";
        let tests = "\
import pytest
def half(n):
    return n / 2
@pytest.mark.slow
def test_edited():
    assert half(3)
class TestAdded:
    def test_one(self):
        pass
";
        assert_snapshot!(with_tests_of("a.py", code, tests).unwrap(), @r"
        import pytest
        def half(n):
            return n // 2
        @pytest.mark.slow
        def test_edited():
            assert half(3)
        class TestAdded:
            def test_one(self):
                pass
        if __name__ == '__main__':
            main()
        ");
        assert_eq!(with_tests_of("a.py", code, &code.replace("//", "/")), None);
    }

    #[test]
    fn doctests_go_to_their_own_functions() {
        let code = "def a():\n    '''>>> a()\n    1'''\n    return 1\ndef b():\n    return 1\ndef c():\n    '''>>> c()'''\n";
        let tests = "def b():\n    '''>>> b()\n    2'''\n    return 2\ndef a():\n    '''>>> a()\n    2'''\n    return 2\n";
        assert_snapshot!(with_tests_of("a.py", code, tests).unwrap(), @r#"
        def a():
            '''>>> a()
            2'''
            return 1
        def b():
            '''>>> b()
            2'''
            return 1
        def c():
            ""
        "#);
        let reworded = code.replace("'''>>> a", "'''Gives one.\n\n    >>> a");
        assert_eq!(with_tests_of("a.py", code, &reworded), None);
    }

    #[test]
    fn javascript_gets_whole_groups_with_their_imports() {
        let code = "import { it } from 'node:test';\nconst one = 1;\nit('a', () => {});\n";
        let tests = "import { describe, it } from 'node:test';\nconst one = 2;\ndescribe('b', () => {\n  it('c', () => {});\n});\n";
        assert_snapshot!(with_tests_of("a.js", code, tests).unwrap(), @r"
        import { describe, it } from 'node:test';
        const one = 1;
        describe('b', () => {
          it('c', () => {});
        });
        ");
    }

    #[test]
    fn ruby_tests_stay_in_their_module() {
        let version = |code, test| {
            format!(
                "module A\n  ONE = {code}\n  class OneTest < Minitest::Test\n    def test_one = {test}\n  end\nend\n"
            )
        };
        assert_eq!(
            with_tests_of("a.rb", &version(1, 1), &version(2, 2)),
            Some(version(1, 2))
        );
    }
}
