//! Reads Python, JavaScript, TypeScript, Rust, Go and Java with tree-sitter.

use std::ops::Range;

use tree_sitter::{Language, Node, Parser, Tree};

use super::outline::Definition;
use crate::paths;

pub struct Parsed<'a> {
    tree: Tree,
    pub(super) text: &'a str,
}

pub(super) fn grammar(path: &str) -> Option<Language> {
    let grammar = match paths::language(path)? {
        "python" => tree_sitter_python::LANGUAGE,
        "javascript" | "jsx" => tree_sitter_javascript::LANGUAGE,
        "typescript" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "rust" => tree_sitter_rust::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        _ => return None,
    };
    Some(grammar.into())
}

/// Whether a node of this kind defines something with members, a function, or neither.
fn has_members(node: Node) -> Option<bool> {
    let is_function =
        |value: Node| ["arrow_function", "function_expression"].contains(&value.kind());
    match node.kind() {
        "function_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_item"
        | "method_definition"
        | "method_declaration"
        | "constructor_declaration"
        | "macro_definition" => Some(false),
        "variable_declarator" | "public_field_definition" | "field_definition" | "pair" => node
            .child_by_field_name("value")
            .is_some_and(is_function)
            .then_some(false),
        "assignment_expression" => node
            .child_by_field_name("right")
            .is_some_and(is_function)
            .then_some(false),
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "type_alias_declaration"
        | "type_spec"
        | "struct_item"
        | "enum_item"
        | "trait_item"
        | "impl_item" => Some(true),
        "mod_item" => node.child_by_field_name("body").map(|_| true),
        _ => None,
    }
}

/// The lines of a node, with what wraps it and the comments and attributes right above.
pub(super) fn lines_of(mut node: Node) -> Range<usize> {
    const WRAPPERS: [&str; 6] = [
        "decorated_definition",
        "export_statement",
        "lexical_declaration",
        "variable_declaration",
        "expression_statement",
        "type_declaration",
    ];
    let is_alone = |node: Node, parent: Node| node.end_position().row == parent.end_position().row;
    while let Some(parent) = node
        .parent()
        .filter(|&parent| WRAPPERS.contains(&parent.kind()) && is_alone(node, parent))
    {
        node = parent;
    }
    let end = |node: Node| node.end_position().row + usize::from(node.end_position().column > 0);
    let mut lines = node.start_position().row..end(node);
    while let Some(above) = node.prev_sibling() {
        let leads = above.kind().ends_with("comment")
            || ["attribute_item", "decorator"].contains(&above.kind());
        let trails = above
            .prev_sibling()
            .is_some_and(|before| end(before) > above.start_position().row);
        if !leads || trails || end(above) != lines.start {
            break;
        }
        (node, lines.start) = (above, above.start_position().row);
    }
    lines
}

impl<'a> Parsed<'a> {
    /// `None` for any other language.
    pub fn new(path: &str, text: &'a str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&grammar(path)?).ok()?;
        Some(Self {
            tree: parser.parse(text, None)?,
            text,
        })
    }

    /// Visits nodes in order, and goes inside those for which `enter` says so. It does not recurse,
    /// since generated code can nest deeper than the stack.
    pub(super) fn walk<'t>(&'t self, mut enter: impl FnMut(Node<'t>) -> bool) {
        let mut cursor = self.tree.walk();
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

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn spelling(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The line of the first syntax error.
    pub fn error(&self) -> Option<usize> {
        let mut line = None;
        self.walk(|node| {
            line =
                line.or((node.is_error() || node.is_missing()).then(|| node.start_position().row));
            line.is_none() && node.has_error()
        });
        line.or(self.tree.root_node().has_error().then_some(0))
    }

    /// Each followed by its members. What a function holds is left out.
    pub fn definitions(&self) -> Vec<Definition> {
        let mut found = Vec::new();
        self.walk(|node| {
            let Some(has_members) = has_members(node) else {
                return true;
            };
            let name = ["name", "property", "key", "left", "type"]
                .iter()
                .find_map(|field| node.child_by_field_name(field));
            found.extend(name.map(|name| {
                let spelt = self.spelling(name.child_by_field_name("property").unwrap_or(name));
                Definition {
                    name: if node.kind() == "impl_item" {
                        format!("impl {spelt}")
                    } else {
                        spelt.into()
                    },
                    lines: lines_of(node),
                    header: name.start_position().row,
                    has_members,
                    docstring: docstring(node).filter(|_| !has_members),
                }
            }));
            has_members
        });
        found
    }
}

/// The lines between a function's signature and its code: its docstring, or an empty range.
/// `None` where the code does not start on a line of its own.
fn docstring(function: Node) -> Option<Range<usize>> {
    let holder = ["value", "right"]
        .iter()
        .find_map(|field| function.child_by_field_name(field))
        .unwrap_or(function);
    let body = holder.child_by_field_name("body")?;
    if function.kind() != "function_definition" {
        let start = body.start_position().row + 1;
        let shares_line = body
            .named_child(0)
            .is_some_and(|first| first.start_position().row < start);
        let is_block = body.child(0).is_some_and(|brace| brace.kind() == "{");
        return (is_block && !shares_line && body.end_position().row >= start)
            .then_some(start..start);
    }
    let colon = function
        .children(&mut function.walk())
        .find(|child| child.kind() == ":")?;
    let (start, first) = (colon.end_position().row + 1, body.named_child(0)?);
    let is_text =
        first.kind() == "expression_statement" && first.named_child(0)?.kind() == "string";
    (first.start_position().row >= start).then(|| {
        start..if is_text {
            first.end_position().row + 1
        } else {
            start
        }
    })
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
        assert!(Parsed::new("a.rb", "def").is_none());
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
}
