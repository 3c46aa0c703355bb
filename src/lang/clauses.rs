//! Takes code apart into its conditions, comparisons, calls and the like, in any language that has
//! a grammar. Each is spelt in one way, whatever its layout, so that two versions can be compared.

use std::ops::Range;

use tree_sitter::Node;

use super::Parsed;
use super::effects::{arguments, parts};
use super::syntax::walk;

/// About how many bytes of a clause are spelt. Calls nest, so no limit would mean quadratic time.
const LONGEST_CLAUSE: usize = 1000;

/// An arm of a branch with more lines than this does work of its own, and is no mere reaction.
const LONGEST_REACTION: usize = 6;

/// The operators that ask whether something is the same as another, or among others.
const IDENTITY_OPERATORS: [&str; 8] = ["==", "!=", "===", "!==", "is", "is not", "in", "not in"];

/// A piece of code that decides or does one thing.
#[derive(Debug)]
pub struct Clause {
    pub kind: ClauseKind,
    /// Its code, without layout, comments, the wording of messages and the bodies of closures.
    pub text: String,
    /// Its lines, from 0. Those of a condition reach to the end of its branch.
    pub lines: Range<usize>,
    pub scope: Scope,
}

/// What a clause does.
#[derive(Debug)]
pub enum ClauseKind {
    /// The condition of a branch, with those of its arms that are short.
    Condition {
        reactions: Vec<String>,
    },
    /// A test of whether two values are the same, or one is among the other.
    Comparison {
        operands: [String; 2],
        has_literal: bool,
    },
    /// A call, a decorator or a class's parent.
    Call(Call),
    Assignment {
        target: String,
    },
    /// One parameter of a function, with its type and its default.
    Parameter,
}

/// The parts of `receiver.name(arguments)`.
#[derive(Debug, Default)]
pub struct Call {
    /// This is empty for a plain function.
    pub receiver: String,
    pub name: String,
    pub arguments: Vec<String>,
}

impl Call {
    /// A call of `callee`, which may have a receiver before its last name.
    fn of(callee: &str, arguments: Vec<String>) -> Self {
        let (receiver, name) = callee.rsplit_once(['.', ':']).unwrap_or(("", callee));
        Self {
            receiver: receiver.trim_end_matches([':', '?']).into(),
            name: name.into(),
            arguments,
        }
    }
}

/// What a clause stands in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// The top of a file, or the body of a class.
    Outside,
    Decorator,
    Function,
}

impl Parsed<'_> {
    /// All the file's clauses, the outer ones first.
    pub fn clauses(&self) -> Vec<Clause> {
        let mut clauses = Vec::new();
        let mut function_end = 0;
        let mut decorator_end = 0;
        self.walk(|node| {
            if !node.is_named() {
                return false;
            }
            if self.is_decorator(node) {
                decorator_end = decorator_end.max(node.end_byte());
            } else if self.syntax.functions.contains(&node.kind()) || self.is_closure(node) {
                function_end = function_end.max(node.end_byte());
            }
            let scope = if node.start_byte() < decorator_end {
                Scope::Decorator
            } else if node.start_byte() < function_end {
                Scope::Function
            } else {
                Scope::Outside
            };
            for (kind, part) in self.clauses_at(node) {
                let whole = match kind {
                    ClauseKind::Condition { .. } => node,
                    _ => part,
                };
                clauses.push(Clause {
                    kind,
                    text: self.clause_text(part),
                    lines: whole.start_position().row..whole.end_position().row + 1,
                    scope,
                });
            }
            true
        });
        clauses
    }

    /// The file without its layout, its comments and the wording of its messages. Two versions that
    /// are the same in this do the same.
    pub fn essence(&self) -> String {
        let mut essence = self.spell(self.root(), usize::MAX, |_| false);
        // The same tokens can make another tree, where indentation or a line's end has a meaning.
        self.walk(|node| {
            let is_string = self.semantics.strings.contains(&node.kind());
            if !node.is_named() || is_string || self.is_layout(node) {
                return false;
            }
            let children = parts(node).into_iter().filter(|it| !self.is_layout(*it));
            essence += &format!(" {}", children.count());
            true
        });
        essence
    }

    fn is_decorator(&self, node: Node) -> bool {
        let kind = node.kind();
        self.syntax.annotations.contains(&kind)
            || matches!(kind, "annotation" | "marker_annotation")
    }

    fn is_closure(&self, node: Node) -> bool {
        self.semantics.closures.contains(&node.kind()) || node.kind() == "do_block"
    }

    /// The clauses that a node makes, each with the node that holds its text.
    fn clauses_at<'t>(&self, node: Node<'t>) -> Vec<(ClauseKind, Node<'t>)> {
        let kind = node.kind();
        let mut found = Vec::new();
        if self.semantics.branches.contains(&kind) {
            found.extend(self.condition(node));
        } else if self.semantics.calls.contains(&kind) {
            found.push((ClauseKind::Call(self.call(node)), node));
        } else if self.is_decorator(node) {
            found.extend(self.decorator(node).map(|call| (call, node)));
        } else if let Some(parents) = parent_classes(node) {
            // A class runs its parents' code, so each stands for a call of it.
            for parent in parts(parents) {
                let call = Call::of(&self.clause_text(parent), Vec::new());
                found.push((ClauseKind::Call(call), parent));
            }
        } else if kind.ends_with("parameters") || kind == "parameter_list" {
            for parameter in parts(node) {
                found.push((ClauseKind::Parameter, parameter));
            }
        } else if self.semantics.blocks.contains(&kind) {
            // Ruby calls a method by its bare name.
            for statement in parts(node) {
                if statement.kind() == "identifier" {
                    let call = Call::of(self.text_of(statement), Vec::new());
                    found.push((ClauseKind::Call(call), statement));
                }
            }
        } else if let Some(clause) = self.comparison(node).or_else(|| self.assignment(node)) {
            found.push((clause, node));
        }
        found
    }

    fn condition<'t>(&self, branch: Node<'t>) -> Option<(ClauseKind, Node<'t>)> {
        // Python's `a if condition else b` gives its parts no names.
        let condition = branch
            .child_by_field_name("condition")
            .or_else(|| branch.named_child(1))?;
        let mut reactions = Vec::new();
        for arm in parts(branch) {
            let lines = arm.end_position().row - arm.start_position().row;
            let is_branch = self.semantics.branches.contains(&arm.kind());
            if arm != condition && !is_branch && lines <= LONGEST_REACTION {
                reactions.push(self.clause_text(arm));
            }
        }
        Some((ClauseKind::Condition { reactions }, condition))
    }

    fn call(&self, node: Node) -> Call {
        let list = arguments(node).map(parts).unwrap_or_default();
        let arguments = list.into_iter().map(|it| self.clause_text(it)).collect();
        match self.field_text(node, &["method", "name"]) {
            Some(name) => Call {
                receiver: self
                    .field_text(node, &["receiver", "object"])
                    .unwrap_or_default(),
                name,
                arguments,
            },
            None => {
                let callee = self.field_text(node, &["function", "macro", "constructor", "type"]);
                Call::of(&callee.unwrap_or_default(), arguments)
            }
        }
    }

    /// A decorator as a call. `None` where it holds a call, which is a clause already.
    fn decorator(&self, node: Node) -> Option<ClauseKind> {
        if self.semantics.calls.contains(&node.named_child(0)?.kind()) {
            return None;
        }
        let text = self.clause_text(node);
        let text = text.trim_matches(['@', '#', '[', ']']);
        let call = match text.split_once('(') {
            Some((callee, rest)) => Call::of(callee, vec![rest.trim_end_matches(')').into()]),
            None => Call::of(text, Vec::new()),
        };
        Some(ClauseKind::Call(call))
    }

    /// The two sides of `a == b` or the like.
    fn identity_operands<'t>(&self, node: Node<'t>) -> Option<[Node<'t>; 2]> {
        if !self.semantics.operations.contains(&node.kind()) {
            return None;
        }
        let [left, right] = parts(node)[..] else {
            return None;
        };
        let operator = self.text().get(left.end_byte()..right.start_byte())?;
        if !IDENTITY_OPERATORS.contains(&operator.trim()) {
            return None;
        }
        Some([left, right])
    }

    fn comparison(&self, node: Node) -> Option<ClauseKind> {
        let [left, right] = self.identity_operands(node)?;
        Some(ClauseKind::Comparison {
            operands: [self.clause_text(left), self.clause_text(right)],
            has_literal: self.is_plain_value(left) || self.is_plain_value(right),
        })
    }

    fn is_plain_value(&self, node: Node) -> bool {
        let text = self.text_of(node);
        self.syntax.literals.contains(&node.kind())
            || self.semantics.booleans.contains(&text)
            || matches!(text, "None" | "nil" | "null" | "undefined")
    }

    fn assignment(&self, node: Node) -> Option<ClauseKind> {
        let kind = node.kind();
        let declares = matches!(
            kind,
            "variable_declarator" | "let_declaration" | "short_var_declaration"
        );
        if !declares && !self.semantics.assignments.contains(&kind) {
            return None;
        }
        Some(ClauseKind::Assignment {
            target: self.field_text(node, &["left", "name", "pattern"])?,
        })
    }

    /// The text of the first of these fields that the node has.
    fn field_text(&self, node: Node, fields: &[&str]) -> Option<String> {
        let mut fields = fields.iter();
        let child = fields.find_map(|field| node.child_by_field_name(field))?;
        Some(self.clause_text(child))
    }

    fn clause_text(&self, node: Node) -> String {
        self.spell(node, LONGEST_CLAUSE, |inner| self.is_closure(inner))
    }

    /// The tokens of `top`, up to about `limit` bytes, without the nodes that are `left_out`.
    fn spell(&self, top: Node, limit: usize, left_out: impl Fn(Node) -> bool) -> String {
        let mut text = String::new();
        walk(top, |node| {
            if text.len() > limit || left_out(node) || self.is_layout(node) {
                return false;
            }
            if node.is_named() && self.semantics.strings.contains(&node.kind()) {
                text += &self.string_text(node);
                return false;
            }
            if node.child_count() == 0 {
                let token = self.text_of(node);
                if text.ends_with(is_in_word) && token.starts_with(is_in_word) {
                    text.push(' ');
                }
                text += token;
            }
            true
        });
        text
    }

    /// A string literal in double quotes. A sentence for people is left empty, since its wording
    /// decides nothing.
    fn string_text(&self, node: Node) -> String {
        let literal = self.text_of(node);
        let Some(inner) = literal
            .strip_prefix(['"', '\''])
            .and_then(|rest| rest.strip_suffix(['"', '\'']))
        else {
            return literal.into();
        };
        // Single quotes keep Ruby from filling in `#{…}`, so such a string keeps its own.
        if inner.contains(['{', '\\']) {
            return literal.into();
        }
        if is_sentence(inner) && !self.is_compared(node) {
            return "\"…\"".into();
        }
        format!("\"{inner}\"")
    }

    fn is_compared(&self, node: Node) -> bool {
        let parent = node.parent();
        parent.is_some_and(|parent| self.identity_operands(parent).is_some())
    }

    /// Whether a node is a comment, a docstring or a trailing comma.
    fn is_layout(&self, node: Node) -> bool {
        match node.kind() {
            "," => {
                let rest = self.text().get(node.end_byte()..).unwrap_or_default();
                // The comma of `(a,)` is what makes it a tuple.
                rest.trim_start().starts_with([')', ']', '}'])
                    && node.parent().is_some_and(|list| list.kind() != "tuple")
            }
            "expression_statement" if self.semantics.has_indented_blocks => {
                let text = self.text_of(node);
                let is_lone_string = node.named_child_count() == 1
                    && node.named_child(0).is_some_and(|it| it.kind() == "string");
                is_lone_string && text.starts_with(['"', '\''])
            }
            kind => kind.ends_with("comment"),
        }
    }
}

/// The list of the classes that `node` extends, if it is a class that has one.
fn parent_classes(node: Node) -> Option<Node> {
    node.child_by_field_name("superclasses")
        .or_else(|| node.child_by_field_name("superclass"))
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Whether text is written as a sentence is. A name such as `Site admin group` has no full stop.
fn is_sentence(text: &str) -> bool {
    text.starts_with(char::is_uppercase)
        && text.ends_with(['.', '!', '?'])
        && text.contains(' ')
        && text
            .chars()
            .all(|it| it.is_alphanumeric() || " .,!?'-".contains(it))
}
