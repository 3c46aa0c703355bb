//! Parses a file with its language's tree-sitter grammar, and finds its definitions.

use std::cell::OnceCell;
use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::answers::Choice;
use super::effects::Semantics;
use super::outline::{self, Definition};
use super::{Dialect, Language};

/// What the kinds of node in one language's grammar stand for.
#[derive(Default)]
pub struct Syntax {
    /// The kinds that define a function.
    pub functions: &'static [&'static str],
    /// The kinds that define something with members, such as a class.
    pub containers: &'static [&'static str],
    /// The kinds that stand around a definition and belong to it, such as an export.
    pub wrappers: &'static [&'static str],
    /// The kinds that stand above a definition and belong to it, such as a decorator.
    pub annotations: &'static [&'static str],
    /// The kinds of strings and numbers.
    pub literals: &'static [&'static str],
    /// The kinds other than identifiers whose value is not written out.
    pub variables: &'static [&'static str],
    /// Parts of the names of those kinds that declare parameters, fields or variants.
    pub member_lists: &'static [&'static str],
    /// The kinds that choose a result for an input.
    pub choices: &'static [Choice],
}

/// What a node defines.
#[derive(Clone, Copy, PartialEq)]
pub enum DefinitionKind {
    Function,
    /// A class or the like, whose members are definitions too.
    Container,
}

/// A file's text with its syntax tree.
pub struct Parsed<'a> {
    language: &'static dyn Language,
    pub(super) syntax: Syntax,
    pub(super) semantics: Semantics,
    pub(super) dialect: &'static Dialect,
    tree: Tree,
    text: &'a str,
    /// The text's lines, once they have been asked for.
    lines: OnceCell<Vec<&'a str>>,
}

impl<'a> Parsed<'a> {
    /// Parses `text` in the language of `path`. `None` if that has no grammar.
    pub fn new(path: &str, text: &'a str) -> Option<Self> {
        let (language, dialect) = super::identify(path)?;
        let mut parser = Parser::new();
        parser.set_language(&(dialect.grammar)()).ok()?;
        Some(Self {
            language,
            syntax: language.syntax(),
            semantics: language.semantics(dialect),
            dialect,
            tree: parser.parse(text, None)?,
            text,
            lines: OnceCell::new(),
        })
    }

    /// Visits the file's nodes in order, and goes inside those for which `enter` returns true.
    pub(super) fn walk<'t>(&'t self, enter: impl FnMut(Node<'t>) -> bool) {
        walk(self.root(), enter);
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn text(&self) -> &'a str {
        self.text
    }

    /// The file's text, with other text in place of some ranges of bytes that do not overlap.
    pub(super) fn spliced(&self, mut splices: Vec<(Range<usize>, String)>) -> String {
        splices.sort_by_key(|(bytes, _)| bytes.start);
        let mut text = self.text.to_string();
        for (bytes, other) in splices.into_iter().rev() {
            text.replace_range(bytes, &other);
        }
        text
    }

    /// The text that a node spans.
    pub(super) fn text_of(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn lines(&self) -> &[&'a str] {
        self.lines.get_or_init(|| self.text.lines().collect())
    }

    /// The line with this number, from 0.
    pub(super) fn line(&self, number: usize) -> &'a str {
        self.lines().get(number).copied().unwrap_or_default()
    }

    /// The comments and annotations above a definition's name.
    pub(super) fn lines_above(&self, definition: &Definition) -> &[&'a str] {
        let above = definition.lines.start..definition.header;
        self.lines().get(above).unwrap_or_default()
    }

    /// The line of the first syntax error, from 0.
    pub fn error(&self) -> Option<usize> {
        if !self.root().has_error() {
            return None;
        }
        let mut line = None;
        self.walk(|node| {
            if line.is_none() && (node.is_error() || node.is_missing()) {
                line = Some(node.start_position().row);
            }
            line.is_none() && node.has_error()
        });
        // A missing token that the grammar hides has no node.
        Some(line.unwrap_or(0))
    }

    /// Each test, skipped ones too: its title as a runner reports it, and its lines.
    pub fn tests(&self) -> Vec<(String, Range<usize>)> {
        self.language.tests(self)
    }

    /// The name and the lines of each function that is `wanted`.
    pub(super) fn functions_where(
        &self,
        wanted: impl Fn(&Definition) -> bool,
    ) -> Vec<(String, Range<usize>)> {
        self.definitions()
            .into_iter()
            .filter(|definition| !definition.has_members && wanted(definition))
            .map(|function| (function.name, function.lines))
            .collect()
    }

    /// The file's definitions, each followed by its members. What a function holds is left out.
    pub(super) fn definitions(&self) -> Vec<Definition> {
        let found = self.definitions_with_nodes().into_iter();
        found.map(|(definition, _)| definition).collect()
    }

    /// The node of each definition, with its full name, such as `Class.method`.
    pub(super) fn named_nodes(&self) -> Vec<(String, Node<'_>)> {
        let (definitions, nodes): (Vec<_>, Vec<_>) =
            self.definitions_with_nodes().into_iter().unzip();
        let names = outline::with_full_names(definitions).into_iter();
        names.map(|(name, _)| name).zip(nodes).collect()
    }

    fn definitions_with_nodes(&self) -> Vec<(Definition, Node<'_>)> {
        let mut found = Vec::new();
        self.walk(|node| {
            let Some(kind) = self.definition_kind(node) else {
                return true;
            };
            if let Some(definition) = self.definition(node, kind) {
                found.push((definition, node));
            }
            kind == DefinitionKind::Container
        });
        found
    }

    fn definition_kind(&self, node: Node) -> Option<DefinitionKind> {
        let kind = node.kind();
        if self.syntax.functions.contains(&kind) {
            Some(DefinitionKind::Function)
        } else if self.syntax.containers.contains(&kind) {
            Some(DefinitionKind::Container)
        } else {
            self.language.other_definition(node)
        }
    }

    /// Describes what `node` defines. `None` if it has no name.
    fn definition(&self, node: Node, kind: DefinitionKind) -> Option<Definition> {
        // The order matters: a Java method has a `type` beside its `name`, and a Rust `impl` has
        // only the `type`.
        const NAME_FIELDS: [&str; 5] = ["name", "property", "key", "left", "type"];
        let name = NAME_FIELDS
            .iter()
            .find_map(|field| node.child_by_field_name(field))?;
        // `exports.parse = …` defines `parse`.
        let last_part = name.child_by_field_name("property").unwrap_or(name);
        let docstring = match kind {
            DefinitionKind::Function => self.language.docstring(node),
            DefinitionKind::Container => None,
        };
        Some(Definition {
            name: self.language.definition_name(node, self.text_of(last_part)),
            lines: self.lines_of(node),
            header: name.start_position().row,
            has_members: kind == DefinitionKind::Container,
            docstring,
        })
    }

    /// The lines of a node, with what wraps it and the comments and annotations right above.
    pub(super) fn lines_of(&self, node: Node) -> Range<usize> {
        let mut outer = node;
        // A wrapper that ends on a later line holds other definitions as well.
        while let Some(parent) = outer.parent()
            && self.syntax.wrappers.contains(&parent.kind())
            && parent.end_position().row == outer.end_position().row
        {
            outer = parent;
        }
        let mut first = outer;
        while let Some(above) = first.prev_sibling()
            && self.introduces(above, first)
        {
            first = above;
        }
        first.start_position().row..end_line(outer)
    }

    /// Whether `above` is a comment or an annotation that belongs to the node after it.
    fn introduces(&self, above: Node, node: Node) -> bool {
        let is_note =
            above.kind().ends_with("comment") || self.syntax.annotations.contains(&above.kind());
        // A comment at the end of a line of code is about that code.
        let follows_code = above
            .prev_sibling()
            .is_some_and(|before| end_line(before) > above.start_position().row);
        is_note && !follows_code && end_line(above) == node.start_position().row
    }
}

/// Visits `top` and the nodes inside it in order, as far as `enter` returns true.
pub fn walk<'t>(top: Node<'t>, mut enter: impl FnMut(Node<'t>) -> bool) {
    // This does not recurse, since generated code can nest deeper than the stack.
    let mut cursor = top.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// Whether `top` is or holds a node of one of these kinds.
pub fn holds(top: Node, kinds: &[&str]) -> bool {
    let mut found = false;
    walk(top, |node| {
        found |= kinds.contains(&node.kind());
        !found
    });
    found
}

/// The number of the first line after a node.
fn end_line(node: Node) -> usize {
    // A node that includes its line break ends at the start of the next line.
    let end = node.end_position();
    end.row + usize::from(end.column > 0)
}

/// The empty range of lines after the brace that opens a function's body. `None` where the body has
/// no braces, or starts on the brace's line.
pub fn after_opening_brace(function: Node) -> Option<Range<usize>> {
    let body = function.child_by_field_name("body")?;
    let start = body.start_position().row + 1;
    let is_block = body.child(0).is_some_and(|brace| brace.kind() == "{");
    let shares_line = body
        .named_child(0)
        .is_some_and(|first| first.start_position().row < start);
    (is_block && !shares_line && body.end_position().row >= start).then_some(start..start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(path: &str, text: &str) -> String {
        let parsed = Parsed::new(path, text).unwrap();
        assert_eq!(parsed.error(), None, "{path}");
        let describe = |d: Definition| {
            format!(
                "{} {:?} {:?}",
                d.name,
                d.lines,
                d.docstring.unwrap_or_default()
            )
        };
        parsed
            .definitions()
            .into_iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn each_language_gives_its_definitions_with_their_leads() {
        let python = "x = 1  # no\n@a\ndef f(\n    b,\n):\n    '''Doc\ndef no():'''\n    def inner(): pass\n\nclass C:\n    def m(s): pass\n";
        assert_eq!(
            outline("a.py", python),
            "f 1..8 5..7, C 9..11 0..0, m 10..11 0..0"
        );
        let script =
            "/** Doc */\nexport const f = (a) => {\n  a;\n};\nexports.g = function () {\n};\n";
        assert_eq!(outline("a.js", script), "f 0..4 2..2, g 4..6 5..5");
        let typed =
            "interface I { a: 1 }\nclass C {\n  m<T>(\n    a: T,\n  ): T {\n    return a\n  }\n}\n";
        assert_eq!(
            outline("a.ts", typed),
            "I 0..1 0..0, C 1..8 0..0, m 2..7 5..5"
        );
        let rust = "impl<T> A for B<T> {\n    /// Doc.\n    #[inline]\n    fn f() {\n        \"\n}\";\n    }\n}\n";
        assert_eq!(outline("a.rs", rust), "impl B<T> 0..8 0..0, f 1..7 4..4");
        let go = "package a\n\ntype T struct{}\n\n// F does.\nfunc (t T) F() {\n\tg()\n}\n";
        assert_eq!(outline("a.go", go), "T 2..3 0..0, F 4..8 6..6");
        let java =
            "class A {\n  @Override\n  int f(int a,\n      int b) {\n    return a;\n  }\n}\n";
        assert_eq!(outline("A.java", java), "A 0..7 0..0, f 1..6 4..4");
        assert!(Parsed::new("a.php", "<?php").is_none());
    }

    #[test]
    fn an_error_has_its_line() {
        assert_eq!(
            Parsed::new("a.rs", "fn a() {}\nfn b() { let = ; }\n")
                .unwrap()
                .error(),
            Some(1)
        );
    }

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
            (
                "a.go",
                "package a\nfunc TestMain() {}\nfunc ExampleF() {}\n",
                "ExampleF",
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
    fn every_kind_of_node_that_a_language_names_is_in_its_grammar() {
        for language in crate::lang::LANGUAGES {
            let syntax = language.syntax();
            let semantics = language.semantics(&language.dialects()[0]);
            let kinds = [
                semantics.inert,
                semantics.never_mutated,
                semantics.operations,
                semantics.negations,
                semantics.branches,
                semantics.bindings,
                semantics.blocks,
                semantics.calls,
                semantics.assignments,
                semantics.returns,
                semantics.raises,
                semantics.closures,
                semantics.integers,
                semantics.strings,
                semantics.lists,
                syntax.functions,
                syntax.containers,
                syntax.wrappers,
                syntax.annotations,
                syntax.literals,
                syntax.variables,
            ];
            for kind in kinds.concat() {
                let mut grammars = language
                    .dialects()
                    .iter()
                    .map(|dialect| (dialect.grammar)());
                assert!(
                    grammars.any(|grammar| grammar.id_for_node_kind(kind, true) != 0),
                    "{kind}"
                );
            }
        }
    }
}
