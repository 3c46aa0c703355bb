//! Tells the code that decides what a program does from the code that only describes or reports it.

use tree_sitter::Node;

use super::{Parsed, signs};

/// What the kinds of node in one language's grammar do when they run.
#[derive(Default)]
pub struct Semantics {
    /// The kinds that decide no result, such as imports and type annotations.
    pub inert: &'static [&'static str],
    /// Starts of the annotations that only speak to the compiler or a linter.
    pub inert_annotations: &'static [&'static str],
    /// The kinds in which nothing is mutated although they have an effect, such as decorators.
    pub never_mutated: &'static [&'static str],
    /// The kinds that have an operator between two operands.
    pub operations: &'static [&'static str],
    /// The kinds that may be a `not`.
    pub negations: &'static [&'static str],
    /// The kinds that choose by a condition. Loops are not among them, since they would never end.
    pub branches: &'static [&'static str],
    /// The kinds that declare a variable inside a condition.
    pub bindings: &'static [&'static str],
    /// The kinds that hold a row of statements.
    pub blocks: &'static [&'static str],
    pub calls: &'static [&'static str],
    pub assignments: &'static [&'static str],
    pub returns: &'static [&'static str],
    pub raises: &'static [&'static str],
    /// The kinds of function without a name.
    pub closures: &'static [&'static str],
    pub integers: &'static [&'static str],
    pub strings: &'static [&'static str],
    /// The kinds of written-out lists.
    pub lists: &'static [&'static str],
    /// How false and true are spelt.
    pub booleans: [&'static str; 2],
    /// The value that may stand for any other, in a language that has one.
    pub null: Option<&'static str>,
    /// Starts of types, between spaces, with a value of those types. The first that fits counts.
    pub empty_values: &'static [(&'static str, &'static str)],
    /// The error from which the others descend.
    pub base_error: Option<&'static str>,
    /// What does nothing, where a statement must stand.
    pub empty_statement: &'static str,
    /// Whether a function's last expression is its result.
    pub returns_last_expression: bool,
    /// Whether indentation alone says where a block ends.
    pub has_indented_blocks: bool,
    /// Whether an unused variable or import does not compile.
    pub rejects_unused_names: bool,
}

impl Parsed<'_> {
    /// Whether a node decides no result: a comment, a docstring, an import, a type or logging.
    pub(super) fn is_inert(&self, node: Node) -> bool {
        let kind = node.kind();
        if !node.is_named() {
            return false;
        }
        if kind.ends_with("comment") || self.semantics.inert.contains(&kind) {
            return true;
        }
        if self.syntax.annotations.contains(&kind) || kind.ends_with("annotation") {
            let mut starts = self.semantics.inert_annotations.iter();
            return starts.any(|start| self.text_of(node).starts_with(start));
        }
        if kind == "expression_statement" {
            return node.named_child(0).is_some_and(|inner| {
                self.semantics.strings.contains(&inner.kind()) || self.is_inert(inner)
            });
        }
        self.callee(node)
            .is_some_and(|callee| signs::LOGGING.is_match(callee))
    }

    /// The text of what a call calls. `None` if the node is no call.
    pub(super) fn callee(&self, node: Node) -> Option<&str> {
        if !self.semantics.calls.contains(&node.kind()) {
            return None;
        }
        let text = self.text_of(node);
        let rest = arguments(node).or(node.child_by_field_name("block"));
        let length = rest.map_or(text.len(), |rest| rest.start_byte() - node.start_byte());
        Some(text.get(..length)?.trim_end())
    }

    /// The arguments of a call that makes an error, whose strings are a message for people.
    pub(super) fn message_arguments<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        if signs::ERROR_MAKERS.is_match(self.callee(node)?) {
            return arguments(node);
        }
        None
    }
}

/// The list of arguments of a call or a macro.
pub fn arguments(call: Node) -> Option<Node> {
    call.child_by_field_name("arguments").or_else(|| {
        call.children(&mut call.walk())
            .find(|child| child.kind() == "token_tree")
    })
}

/// A node's named children, without comments.
pub fn parts(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.kind().ends_with("comment"))
        .collect()
}
