//! Finds code that gives a fixed answer to a fixed input, and the literals and names in a file.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::signs::{EQUALITY_TESTS, VALUE_WRAPPERS};
use super::syntax::{Parsed, walk};

/// A branch, an arm, a table's row or a whole function, whose result is written out.
#[derive(Debug, PartialEq)]
pub struct Answer {
    /// The line on which it starts, from 0.
    pub line: usize,
    /// The literals that it looks for. A function that ignores its arguments has none.
    pub input: BTreeSet<String>,
    /// The literals in its result.
    pub output: BTreeSet<String>,
    /// The lines of the table, `match` or block that it stands in.
    pub among: Range<usize>,
    /// The function's name, if the answer is a whole function.
    pub function: Option<String>,
}

/// A kind of node that gives a result for some input, such as an `if` or a table's row.
pub struct Choice {
    kind: &'static str,
    input: Part,
    output: Part,
    /// Whether the input is a condition, which may hold for many values.
    is_condition: bool,
}

/// Where a node keeps one of its parts.
#[derive(Clone, Copy)]
pub enum Part {
    /// In the field with this name.
    Field(&'static str),
    /// In the named child at this position.
    Child(u32),
    LastChild,
}

impl Choice {
    /// A node with the fields `condition` and `consequence`.
    pub const fn branch(kind: &'static str) -> Self {
        Self::condition(kind, Part::Field("condition"), Part::Field("consequence"))
    }

    /// A node that gives `output` if the condition in `input` holds.
    pub const fn condition(kind: &'static str, input: Part, output: Part) -> Self {
        Self {
            kind,
            input,
            output,
            is_condition: true,
        }
    }

    /// A row of a table or a case of a switch, which gives `output` for the value in `input`.
    pub const fn entry(kind: &'static str, input: Part, output: Part) -> Self {
        Self {
            kind,
            input,
            output,
            is_condition: false,
        }
    }
}

impl Part {
    fn of(self, node: Node) -> Option<Node> {
        match self {
            Self::Field(name) => node.child_by_field_name(name),
            Self::Child(position) => node.named_child(position),
            Self::LastChild => node.named_child(node.named_child_count().checked_sub(1)? as u32),
        }
    }
}

fn rows(node: Node) -> Range<usize> {
    node.start_position().row..node.end_position().row + 1
}

impl Parsed<'_> {
    fn is_literal(&self, node: Node) -> bool {
        // TypeScript's keywords `string` and `number` have the kinds of its literals.
        node.is_named() && self.syntax.literals.contains(&node.kind())
    }

    /// A literal's text, without its quotes, its digit separators or a trailing `.0`.
    fn literal(&self, node: Node) -> String {
        const QUOTES: [char; 3] = ['"', '\'', '`'];
        let text = self.text_of(node);
        match text.find(QUOTES) {
            // Starting at the quote drops a prefix such as Python's `r` or `b`.
            Some(quote) => text[quote..].trim_matches(QUOTES).into(),
            None => text.strip_suffix(".0").unwrap_or(text).replace('_', ""),
        }
    }

    /// Each string and number inside a node, with its line.
    fn literals_in(&self, top: Node) -> Vec<(usize, String)> {
        let mut found = Vec::new();
        walk(top, |node| {
            if !self.is_literal(node) {
                return true;
            }
            found.push((node.start_position().row, self.literal(node)));
            false
        });
        found
    }

    fn values_in(&self, node: Node) -> BTreeSet<String> {
        let literals = self.literals_in(node).into_iter();
        literals.map(|(_, value)| value).collect()
    }

    /// Each string and number in the file, with its line.
    pub fn literals(&self) -> Vec<(usize, String)> {
        self.literals_in(self.root())
    }

    /// The names of the file's parameters, fields and variants.
    pub fn members(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        self.walk(|node| {
            let kind = node.kind();
            if self
                .syntax
                .member_lists
                .iter()
                .any(|part| kind.contains(part))
            {
                for child in node.named_children(&mut node.walk()) {
                    if child.kind().ends_with("identifier") {
                        found.insert(self.text_of(child).to_owned());
                    }
                }
            }
            true
        });
        found
    }

    /// Whether a node has a value that is spelt out, and uses no variable or function.
    fn is_written_out(&self, top: Node) -> bool {
        let mut computes = false;
        let mut has_value = false;
        walk(top, |node| {
            let kind = node.kind();
            computes |= kind.ends_with("identifier")
                && !VALUE_WRAPPERS.is_match(self.text_of(node))
                || self.syntax.variables.contains(&kind);
            has_value |= self.is_literal(node) || ["true", "false"].contains(&kind);
            !computes
        });
        has_value && !computes
    }

    /// Every place in the file that gives a written-out result.
    pub fn answers(&self) -> Vec<Answer> {
        let mut found = Vec::new();
        self.walk(|node| {
            found.extend(self.answer_of_choice(node));
            found.extend(self.answer_of_function(node));
            true
        });
        found
    }

    /// The answer of a node that singles out a value, and gives a written-out result for it.
    fn answer_of_choice(&self, node: Node) -> Option<Answer> {
        let kind = node.kind();
        let choice = self
            .syntax
            .choices
            .iter()
            .find(|choice| choice.kind == kind)?;
        let input = choice.input.of(node)?;
        let output = choice.output.of(node)?;
        if choice.is_condition && !EQUALITY_TESTS.is_match(self.text_of(input)) {
            return None;
        }
        let looked_for = self.values_in(input);
        if looked_for.is_empty() || !self.is_written_out(output) {
            return None;
        }
        Some(Answer {
            line: node.start_position().row,
            input: looked_for,
            output: self.values_in(output),
            among: rows(node.parent().unwrap_or(node)),
            function: None,
        })
    }

    /// The answer of a function that takes arguments, and gives one written-out result for all.
    fn answer_of_function(&self, node: Node) -> Option<Answer> {
        let parameters = node.child_by_field_name("parameters")?;
        let name = node.child_by_field_name("name")?;
        let body = node.child_by_field_name("body")?;
        // A method that takes only `self` and returns a constant has no argument to ignore.
        let takes_input = parameters
            .named_children(&mut parameters.walk())
            .any(|parameter| !self.text_of(parameter).ends_with("self"));
        if !takes_input || !self.is_written_out(body) {
            return None;
        }
        // What comes before the last statement is at most a docstring.
        let last = Part::LastChild.of(body)?;
        Some(Answer {
            line: last.start_position().row,
            input: BTreeSet::new(),
            output: self.values_in(last),
            among: rows(last),
            function: Some(self.text_of(name).into()),
        })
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
