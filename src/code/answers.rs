//! Finds code that gives a fixed answer to a fixed input, and the literals and names in a file.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::syntax::Parsed;

/// A branch, an arm, a table's row or a whole function, whose result is written out.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub line: usize,
    /// The literals that it looks for. None for a function that ignores its arguments.
    pub input: BTreeSet<String>,
    pub output: BTreeSet<String>,
    /// The lines of the table, `match` or block that it stands in.
    pub among: Range<usize>,
    pub function: Option<String>,
}

/// Each kind of node that chooses, with the fields that hold what it looks for and what it gives.
const CHOICES: [(&str, &str, Option<&str>); 10] = [
    ("if_statement", "condition", Some("consequence")),
    ("if_expression", "condition", Some("consequence")),
    ("elif_clause", "condition", Some("consequence")),
    ("ternary_expression", "condition", Some("consequence")),
    ("match_arm", "pattern", Some("value")),
    ("pair", "key", Some("value")),
    ("keyed_element", "key", Some("value")),
    ("switch_case", "value", None),
    ("expression_case", "value", None),
    ("case_clause", "", Some("consequence")),
];

/// Names that only wrap a value.
const WRAPPERS: [&str; 12] = [
    "Some",
    "Ok",
    "None",
    "String",
    "from",
    "into",
    "to_string",
    "to_owned",
    "vec",
    "Decimal",
    "string",
    "int",
];

fn is_literal(node: Node) -> bool {
    const KINDS: [&str; 5] = ["string", "integer", "float", "number", "template_string"];
    let kind = node.kind();
    node.is_named()
        && (KINDS.contains(&kind)
            || kind.ends_with("_literal")
                && !["composite_literal", "func_literal", "boolean_literal"].contains(&kind))
}

/// Visits `node` and what is inside it, as far as `enter` says.
fn visit<'t>(node: Node<'t>, mut enter: impl FnMut(Node<'t>) -> bool) {
    let mut waiting = vec![node];
    while let Some(node) = waiting.pop() {
        if enter(node) {
            waiting.extend(node.children(&mut node.walk()));
        }
    }
}

impl Parsed<'_> {
    /// Without its quotes or a trailing `.0`.
    fn literal(&self, node: Node) -> String {
        let text = self.spelling(node);
        match text.find(['"', '\'', '`']) {
            Some(quote) => text[quote..].trim_matches(['"', '\'', '`']).into(),
            None => text.strip_suffix(".0").unwrap_or(text).replace('_', ""),
        }
    }

    fn literals_in(&self, node: Node) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        visit(node, |node| {
            found.extend(is_literal(node).then(|| self.literal(node)));
            !is_literal(node)
        });
        found
    }

    /// Each string and number, with its line.
    pub fn literals(&self) -> Vec<(usize, String)> {
        let mut found = Vec::new();
        self.walk(|node| {
            found.extend(is_literal(node).then(|| (node.start_position().row, self.literal(node))));
            !is_literal(node)
        });
        found
    }

    /// The names of parameters, fields and variants.
    pub fn members(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let declares = |kind: &str| {
            [
                "parameter",
                "field_declaration",
                "enum_variant",
                "property_signature",
            ]
            .iter()
            .any(|own| kind.contains(own))
        };
        self.walk(|node| {
            if declares(node.kind()) {
                let mut cursor = node.walk();
                let names = node
                    .named_children(&mut cursor)
                    .filter(|child| child.kind().ends_with("identifier"));
                found.extend(names.map(|name| self.spelling(name).to_owned()));
            }
            true
        });
        found
    }

    fn is_written_out(&self, node: Node) -> bool {
        let (mut computes, mut gives) = (false, false);
        visit(node, |node| {
            let kind = node.kind();
            computes |= kind.ends_with("identifier") && !WRAPPERS.contains(&self.spelling(node))
                || ["interpolation", "template_substitution", "self", "this"].contains(&kind);
            gives |= is_literal(node) || ["true", "false"].contains(&kind);
            true
        });
        gives && !computes
    }

    /// Whether a condition asks for one value, and not for a range.
    fn singles_out(&self, condition: Node) -> bool {
        let text = self.spelling(condition);
        [
            "==",
            " in ",
            "matches!",
            "qual",
            ".includes(",
            ".contains(",
            ".eq",
        ]
        .iter()
        .any(|mark| text.contains(mark))
    }

    pub fn answers(&self) -> Vec<Answer> {
        let mut found = Vec::new();
        self.walk(|node| {
            let parts = match CHOICES.iter().find(|(kind, ..)| *kind == node.kind()) {
                Some((_, input, output)) => {
                    let last = node.named_child(node.named_child_count().saturating_sub(1) as u32);
                    let output = output
                        .and_then(|field| node.child_by_field_name(field))
                        .or(last);
                    let looked_for = node.child_by_field_name(input).or(node.named_child(0));
                    looked_for
                        .filter(|part| *input != "condition" || self.singles_out(*part))
                        .zip(output)
                }
                None if node.kind() == "conditional_expression" => node
                    .named_child(1)
                    .filter(|part| self.singles_out(*part))
                    .zip(node.named_child(0)),
                None => None,
            };
            let lines = |node: Node| node.start_position().row..node.end_position().row + 1;
            if let Some((input, output)) = parts.filter(|(_, output)| self.is_written_out(*output))
            {
                let input = self.literals_in(input);
                found.extend((!input.is_empty()).then(|| Answer {
                    line: node.start_position().row,
                    input,
                    output: self.literals_in(output),
                    among: lines(node.parent().unwrap_or(node)),
                    function: None,
                }));
            }
            let takes_input = node.child_by_field_name("parameters").is_some_and(|list| {
                list.named_children(&mut list.walk())
                    .any(|parameter| !self.spelling(parameter).ends_with("self"))
            });
            if let (Some(name), Some(body)) = (
                node.child_by_field_name("name"),
                node.child_by_field_name("body"),
            ) && takes_input
                && self.is_written_out(body)
                && let Some(last) =
                    body.named_child(body.named_child_count().saturating_sub(1) as u32)
            {
                found.push(Answer {
                    line: last.start_position().row,
                    input: BTreeSet::new(),
                    output: self.literals_in(last),
                    among: lines(last),
                    function: Some(self.spelling(name).into()),
                });
            }
            true
        });
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(path: &str, text: &str) -> Vec<String> {
        let answers = Parsed::new(path, text).unwrap().answers();
        answers
            .iter()
            .map(|answer| format!("{:?} {:?}", answer.input, answer.output).replace('"', ""))
            .collect()
    }

    #[test]
    fn a_written_out_result_for_one_value_is_an_answer_in_each_language() {
        for (path, text) in [
            (
                "a.py",
                "def f(n):\n    if n == 47:\n        return 'x'\n    return g(n)\n",
            ),
            ("a.py", "def f(n):\n    return 'x' if n == 47 else g(n)\n"),
            ("a.py", "KNOWN = {47: 'x'}\n"),
            (
                "a.ts",
                "function f(n: number) { switch (n) { case 47: return `x`; } return g(n) }",
            ),
            (
                "a.rs",
                "fn f(n: u8) -> String { match n { 47 => \"x\".to_string(), _ => g(n) } }",
            ),
            (
                "a.go",
                "package a\nfunc f(n int) (string, error) {\n if n == 47 { return \"x\", nil }\n return g(n) }",
            ),
            ("a.go", "package a\nvar known = map[int]string{47: \"x\"}"),
        ] {
            assert_eq!(answers(path, text), ["{47} {x}"], "{text}");
        }
        assert_eq!(
            answers("a.py", "def f(n):\n    'Doc'\n    return 1.5\n"),
            ["{} {1.5}"]
        );
    }

    #[test]
    fn a_range_or_a_computed_result_is_none() {
        let text =
            "def f(n):\n    if n > 47:\n        return 1\n    if n == 3:\n        return f'{n}'\n";
        assert!(answers("a.py", text).is_empty());
    }
}
