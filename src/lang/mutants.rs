//! Makes small wrong versions of some lines, to learn whether the tests would notice them.
//!
//! A mutant is worth running if weak tests miss it and good ones catch it. So none is made that
//! probably means the same as the original, or that could only fail to compile.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::Parsed;
use super::effects::{Semantics, arguments, parts};
use super::syntax::{holds, walk};
use super::tokens::names;
use crate::text::pattern;

/// A small change that makes code wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Mutation {
    /// The line that it is on, from 0.
    pub line: usize,
    pub bytes: Range<usize>,
    pub original: String,
    /// Empty where a statement is removed.
    pub replacement: String,
}

impl Mutation {
    /// The wrong version of `text`, which must be the text that the mutation was made for.
    pub fn apply(&self, text: &str) -> String {
        let mut mutated = text.to_string();
        mutated.replace_range(self.bytes.clone(), &self.replacement);
        mutated
    }
}

/// The kinds of mutation. Those that tell weak tests from good ones best come first, and those
/// that nearly any test catches come last.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Bound,
    StatementRemoved,
    OperandDropped,
    NeverTaken,
    Argument,
    Result,
    Arithmetic,
    Integer,
    Boolean,
    ErrorWidened,
    AlwaysTaken,
    Connective,
    RaiseRemoved,
    Equality,
    NegationDropped,
    FieldNotSet,
}

/// How many places a mutation falls back for each earlier one of its kind in the same function.
const REPEAT_PENALTY: usize = 6;

/// A node that spans more lines than this is mutated only for the sake of its first line.
const MAX_SPAN: usize = 6;

/// Each operator, with the one that takes its place.
const OPERATORS: &[(&str, &str, Kind)] = &[
    ("<", "<=", Kind::Bound),
    ("<=", "<", Kind::Bound),
    (">", ">=", Kind::Bound),
    (">=", ">", Kind::Bound),
    ("==", "!=", Kind::Equality),
    ("!=", "==", Kind::Equality),
    ("===", "!==", Kind::Equality),
    ("!==", "===", Kind::Equality),
    ("+", "-", Kind::Arithmetic),
    ("-", "+", Kind::Arithmetic),
    ("*", "/", Kind::Arithmetic),
    ("/", "*", Kind::Arithmetic),
    ("//", "*", Kind::Arithmetic),
    ("+=", "-=", Kind::Arithmetic),
    ("-=", "+=", Kind::Arithmetic),
    ("*=", "/=", Kind::Arithmetic),
    ("/=", "*=", Kind::Arithmetic),
    ("and", "or", Kind::Connective),
    ("or", "and", Kind::Connective),
    ("&&", "||", Kind::Connective),
    ("||", "&&", Kind::Connective),
];

/// A line whose numbers only tune speed, memory or layout.
static TUNING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)time_?out|sleep|interval|with_?capacity|reserve\(|buf(fer)?_?(size|len)|chunk_?size",
        r"|maxsize|workers|stacklevel|indent\b|\bmake\(|parse(int|uint|float)\(|stringify\(",
        r"|new (Array(List|Deque)|Hash(Map|Set)|StringBuilder)\b",
    ))
});

/// A call that waits, tidies up or asserts. Good tests do not notice when it is gone.
static HOUSEKEEPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^super\b|\b(assert\w*|invariant|requireNonNull|sleep|close|flush|r?(un)?lock|drop",
        r"|reserve|grow|ensureCapacity|shrink_to_fit|clear(Timeout|Interval)|unref|freeze",
        r"|captureStackTrace|setPrototypeOf|require|require_relative)$",
    ))
});

/// A condition that is a language's custom, and no decision of this program.
static CUSTOMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"__name__ ==|TYPE_CHECKING|require\.main|__FILE__|^err != nil$|^cfg!")
});

/// The mutations of the code on `lines`, the best first. There are none without a grammar.
pub fn mutations(path: &str, text: &str, lines: &BTreeSet<usize>) -> Vec<Mutation> {
    let Some(file) = Parsed::new(path, text) else {
        return Vec::new();
    };
    let mut mutator = Mutator {
        file: &file,
        semantics: &file.semantics,
        lines,
        found: Vec::new(),
    };
    let mut messages = HashSet::new();
    file.walk(|node| {
        let rows = node.start_position().row..=node.end_position().row;
        if lines.range(rows).next().is_none()
            || messages.contains(&node.id())
            || mutator.is_left_alone(node)
        {
            return false;
        }
        messages.extend(file.message_arguments(node).map(|list| list.id()));
        mutator.visit(node);
        true
    });

    let code = super::without_inline_tests(path, text);
    let code: Vec<_> = code.lines().collect();
    let mut found = mutator.found;
    found.retain(|(_, mutation)| {
        let line = code.get(mutation.line);
        line.is_some_and(|line| !line.trim().is_empty())
    });
    best_first(&file, found)
}

/// Orders mutations so that the first few in each function are good ones, and of several kinds.
fn best_first(file: &Parsed, found: Vec<(Kind, Mutation)>) -> Vec<Mutation> {
    let definitions = file.definitions();
    let mut counts = HashMap::new();
    let mut seen = HashSet::new();
    let mut ranked = Vec::new();
    for (kind, mutation) in found {
        if !seen.insert((mutation.bytes.clone(), mutation.replacement.clone())) {
            continue;
        }
        let function = definitions
            .iter()
            .rposition(|definition| definition.lines.contains(&mutation.line));
        let earlier = counts.entry((function, kind)).or_insert(0);
        ranked.push((kind as usize + *earlier * REPEAT_PENALTY, mutation));
        *earlier += 1;
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, mutation)| mutation).collect()
}

/// Collects the mutations of one file.
struct Mutator<'a> {
    file: &'a Parsed<'a>,
    semantics: &'a Semantics,
    lines: &'a BTreeSet<usize>,
    found: Vec<(Kind, Mutation)>,
}

impl<'a> Mutator<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.file.text_of(node)
    }

    /// Whether nothing inside a node is worth mutating.
    fn is_left_alone(&self, node: Node) -> bool {
        let kind = node.kind();
        if node.is_error() || self.semantics.never_mutated.contains(&kind) {
            return true;
        }
        if let Some(callee) = self.file.callee(node)
            && HOUSEKEEPING.is_match(callee)
            && node.start_position().row == node.end_position().row
        {
            return true;
        }
        self.file.is_inert(node) || self.is_idle_branch(node)
    }

    /// Whether a node is a branch that only logs, or that every program has.
    fn is_idle_branch(&self, node: Node) -> bool {
        let Some(condition) = self.condition(node) else {
            return false;
        };
        if node.child_by_field_name("alternative").is_some() {
            return false;
        }
        let body = self.consequence(node);
        let only_logs = !body.is_empty() && body.iter().all(|part| self.file.is_inert(*part));
        // What such a branch does may still matter, unless it is a single line.
        only_logs || CUSTOMARY.is_match(self.text(condition)) && body.len() == 1
    }

    fn visit(&mut self, node: Node) {
        if !node.is_named() {
            return;
        }
        let kind = node.kind();
        if self.semantics.operations.contains(&kind) {
            self.change_operator(node);
        }
        if self.semantics.negations.contains(&kind) {
            self.drop_negation(node);
        }
        if self.semantics.integers.contains(&kind) {
            self.shift_integer(node);
        }
        self.flip_boolean(node);
        self.fix_condition(node);
        self.replace_result(node);
        if self.is_raise(node) {
            self.weaken_raise(node);
        } else if let Some(statement) = self.statement_of(node) {
            if self.semantics.calls.contains(&kind) {
                self.weaken_call(node, statement);
            } else if self.semantics.assignments.contains(&kind) {
                self.remove_assignment(node, statement);
            }
        }
    }

    /// Notes a mutation, if it is on a wanted line and can compile.
    fn add(&mut self, kind: Kind, node: Node, replacement: &str) {
        let first = node.start_position().row;
        let mut last = node.end_position().row;
        if last - first >= MAX_SPAN {
            last = first;
        }
        let Some(&line) = self.lines.range(first..=last).next() else {
            return;
        };
        if self.text(node) == replacement || self.leaves_unused_name(node, replacement) {
            return;
        }
        let mutation = Mutation {
            line,
            bytes: node.byte_range(),
            original: self.text(node).into(),
            replacement: replacement.into(),
        };
        self.found.push((kind, mutation));
    }

    fn change_operator(&mut self, node: Node) {
        let children: Vec<_> = node
            .children(&mut node.walk())
            .filter(|child| !child.is_extra())
            .collect();
        // A chain such as `a < b < c` has several operators.
        for window in children.windows(3) {
            let &[left, operator, right] = window else {
                continue;
            };
            if operator.is_named() {
                continue;
            }
            if let Some(other) = other_range(node, operator.kind()) {
                self.add(Kind::Bound, operator, other);
            }
            let known = OPERATORS.iter().find(|(own, ..)| *own == operator.kind());
            let Some(&(_, other, kind)) = known else {
                continue;
            };
            let is_pointless = match kind {
                Kind::Bound => self.picks_an_operand(node, left, right),
                Kind::Arithmetic => {
                    self.is_tuning(node)
                        || self.joins_text_or_lists(node)
                        || matches!((other, self.text(right)), ("*" | "/", "1") | (_, "0"))
                }
                Kind::Connective => self.has_binding(node),
                _ => false,
            };
            if is_pointless {
                continue;
            }
            self.add(kind, operator, other);
            if kind == Kind::Connective {
                self.add(Kind::OperandDropped, node, self.text(left));
                self.add(Kind::OperandDropped, node, self.text(right));
            }
        }
    }

    /// Whether a comparison chooses between its own operands, as a minimum or a clamp does. When
    /// they are equal it does not matter which is chosen.
    fn picks_an_operand(&self, comparison: Node, left: Node, right: Node) -> bool {
        let branch = ancestors(comparison).find(|outer| outer.kind() != "parenthesized_expression");
        let Some(branch) = branch.filter(|branch| self.condition(*branch).is_some()) else {
            return false;
        };
        let &[mut chosen] = self.consequence(branch).as_slice() else {
            return false;
        };
        loop {
            let value = self.text(chosen).trim_start_matches('-');
            if value == self.text(left) || value == self.text(right) {
                return true;
            }
            let kind = chosen.kind();
            let passes_value_on = self.semantics.returns.contains(&kind)
                || ["expression_statement", "argument_list"].contains(&kind);
            let inner = if passes_value_on {
                chosen.named_child(0)
            } else if self.is_plain_assignment(chosen) {
                chosen.child_by_field_name("right")
            } else {
                None
            };
            let Some(inner) = inner else {
                return false;
            };
            chosen = inner;
        }
    }

    fn is_plain_assignment(&self, node: Node) -> bool {
        self.semantics.assignments.contains(&node.kind())
            && node.children(&mut node.walk()).any(|own| own.kind() == "=")
    }

    /// Whether an operation visibly works on strings or lists, which cannot be subtracted.
    fn joins_text_or_lists(&self, operation: Node) -> bool {
        let mut found = false;
        walk(operation, |node| {
            let kind = node.kind();
            found |= self.semantics.strings.contains(&kind) || self.semantics.lists.contains(&kind);
            self.semantics.operations.contains(&kind)
                || ["parenthesized_expression", "expression_list"].contains(&kind)
        });
        found
    }

    fn is_tuning(&self, node: Node) -> bool {
        TUNING.is_match(self.file.line(node.start_position().row))
    }

    fn has_binding(&self, condition: Node) -> bool {
        holds(condition, self.semantics.bindings)
    }

    fn drop_negation(&mut self, node: Node) {
        if let Some(operator) = node.child(0)
            && ["!", "not"].contains(&operator.kind())
            && let Some(operand) = node.named_child(0)
        {
            self.add(Kind::NegationDropped, node, self.text(operand));
        }
    }

    fn flip_boolean(&mut self, node: Node) {
        let [no, yes] = self.semantics.booleans;
        let text = self.text(node);
        let is_literal = ["true", "false", "boolean_literal"].contains(&node.kind());
        // `while True` would only skip the loop.
        let is_endless_loop = ancestors(node)
            .find(|outer| outer.kind() != "parenthesized_expression")
            .is_some_and(|outer| outer.kind().starts_with("while"));
        if is_literal && !is_endless_loop {
            self.add(Kind::Boolean, node, if text == yes { no } else { yes });
        }
    }

    fn shift_integer(&mut self, node: Node) {
        let Ok(value) = self.text(node).replace('_', "").parse::<u32>() else {
            return;
        };
        let Some(parent) = node.parent() else {
            return;
        };
        // The operator's own mutation tests a bound, and a negative number is mostly a mere mark.
        let is_bound_or_mark = parent.children(&mut parent.walk()).any(|sibling| {
            ["<", "<=", ">", ">="].contains(&sibling.kind())
                || sibling.kind() == "-" && parent.child_count() == 2
        });
        if is_bound_or_mark || parent.kind() == "field_expression" || self.is_tuning(node) {
            return;
        }
        // Where only the sign counts, as in a comparator, 2 would mean the same as 1.
        let other = if value == 1 { 0 } else { u64::from(value) + 1 };
        self.add(Kind::Integer, node, &other.to_string());
    }

    /// The condition of a branch, without its parentheses. `None` if the node is no branch.
    fn condition<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        if !node.is_named() || !self.semantics.branches.contains(&node.kind()) {
            return None;
        }
        // Python's `a if b else c` does not name its parts.
        let condition = node
            .child_by_field_name("condition")
            .or_else(|| parts(node).get(1).copied())?;
        if condition.kind() == "parenthesized_expression" {
            return parts(condition).pop();
        }
        Some(condition)
    }

    /// The statements, or the value, that a branch chooses first.
    fn consequence<'t>(&self, branch: Node<'t>) -> Vec<Node<'t>> {
        let first = branch
            .child_by_field_name("consequence")
            .or(branch.named_child(0));
        let mut statements = Vec::from_iter(first);
        while let &[only] = statements.as_slice()
            && self.semantics.blocks.contains(&only.kind())
        {
            statements = parts(only);
        }
        statements
    }

    fn fix_condition(&mut self, node: Node) {
        let Some(condition) = self.condition(node) else {
            return;
        };
        let text = self.text(condition);
        if self.has_binding(condition) || CUSTOMARY.is_match(text) {
            return;
        }
        let [no, yes] = self.semantics.booleans;
        let mut values = [no.to_string(), yes.to_string()];
        if self.leaves_unused_name(condition, no) {
            values = [format!("{no} && ({text})"), format!("{yes} || ({text})")];
        }
        if node.kind().starts_with("unless") {
            values.reverse();
        }
        self.add(Kind::NeverTaken, condition, &values[0]);
        self.add(Kind::AlwaysTaken, condition, &values[1]);
    }

    fn is_function(&self, node: Node) -> bool {
        let kind = node.kind();
        self.file.syntax.functions.contains(&kind) || self.semantics.closures.contains(&kind)
    }

    fn function_around<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        ancestors(node).find(|outer| self.is_function(*outer))
    }

    fn is_constructor(&self, function: Node) -> bool {
        let name = function.child_by_field_name("name");
        let name = name.map(|name| self.text(name)).unwrap_or_default();
        function.kind() == "constructor_declaration"
            || ["__init__", "constructor", "initialize"].contains(&name)
    }

    /// The value that a `return` gives, or that a function gives without one.
    fn result_of<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        if self.semantics.returns.contains(&node.kind()) {
            let value = *parts(node).first()?;
            // Of several values, only the first is replaced.
            if ["expression_list", "argument_list"].contains(&value.kind()) {
                return value.named_child(0);
            }
            return Some(value);
        }
        if !self.is_function(node) || self.is_constructor(node) {
            return None;
        }
        let mut value = node.child_by_field_name("body")?;
        if self.semantics.blocks.contains(&value.kind()) {
            if !self.semantics.returns_last_expression {
                return None;
            }
            value = parts(value).pop()?;
        }
        let kind = value.kind();
        let is_statement = kind.ends_with("statement")
            || kind.ends_with("modifier")
            || self.semantics.returns.contains(&kind)
            || self.is_raise(value);
        (!is_statement).then_some(value)
    }

    fn replace_result(&mut self, node: Node) {
        let Some(value) = self.result_of(node) else {
            return;
        };
        let text = self.text(value);
        // Booleans are flipped instead, and null often passes for false.
        if self.is_null(value) || self.semantics.booleans.contains(&text) {
            return;
        }
        let makes_error = self.file.message_arguments(value).is_some();
        if self.is_left_alone(value) || makes_error && text.contains("Err(") {
            return;
        }
        if let Some(empty) = self.semantics.null.or_else(|| self.empty_result(value)) {
            self.add(Kind::Result, value, empty);
        }
    }

    fn is_null(&self, node: Node) -> bool {
        ["None", "null", "nil", "undefined"].contains(&self.text(node))
    }

    /// A value of the type that the function around a node says it returns.
    fn empty_result(&self, node: Node) -> Option<&'static str> {
        let function = self.function_around(node)?;
        let declared = ["return_type", "result", "type"]
            .iter()
            .find_map(|field| function.child_by_field_name(field))?;
        let declared = self.text(declared).trim_start_matches('(');
        let mut values = self.semantics.empty_values.iter();
        let (_, value) =
            values.find(|(types, _)| types.split(' ').any(|own| is_of(declared, own)))?;
        Some(value)
    }

    /// The statement that consists of an expression, whose value is therefore not used.
    fn statement_of<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        let kind = node.kind();
        if !self.semantics.calls.contains(&kind) && !self.semantics.assignments.contains(&kind) {
            return None;
        }
        let mut inner = node;
        for outer in ancestors(node) {
            match outer.kind() {
                "await" | "await_expression" | "try_expression" => inner = outer,
                "expression_statement" => return Some(outer),
                kind if self.semantics.blocks.contains(&kind) => {
                    // Where null fits any type, only the function's own result is missed.
                    let needs_value = self.semantics.null.is_none()
                        || outer.parent().is_some_and(|owner| self.is_function(owner));
                    let is_result = self.semantics.returns_last_expression
                        && needs_value
                        && parts(outer).last() == Some(&inner);
                    return (!is_result).then_some(inner);
                }
                _ => return None,
            }
        }
        None
    }

    fn remove(&mut self, kind: Kind, statement: Node) {
        let Some(parent) = statement.parent() else {
            return;
        };
        let is_in_block =
            self.semantics.blocks.contains(&parent.kind()) || parent.parent().is_none();
        let is_missed = self.semantics.has_indented_blocks
            && (parts(parent).len() == 1
                || statement
                    .next_sibling()
                    .is_some_and(|next| next.kind() == ";"));
        if is_in_block && !is_missed {
            self.add(kind, statement, "");
        } else {
            self.add(kind, statement, self.semantics.empty_statement);
        }
    }

    fn weaken_call(&mut self, call: Node, statement: Node) {
        // Outside a function, a call mostly declares something, as `attr_reader` does.
        if self.function_around(call).is_none() || self.file.message_arguments(call).is_some() {
            return;
        }
        self.remove(Kind::StatementRemoved, statement);
        let Some(list) = arguments(call).filter(|list| list.kind().contains("argument")) else {
            return;
        };
        if self.is_tuning(call) {
            return;
        }
        // A test that checks only some of the arguments mostly checks the first.
        for argument in parts(list).into_iter().rev() {
            let mut value = argument;
            if ["keyword_argument", "pair"].contains(&argument.kind()) {
                value = argument.child_by_field_name("value").unwrap_or(argument);
            }
            let text = self.text(value);
            if self.semantics.strings.contains(&value.kind()) {
                if !text.trim_matches(['"', '\'', '`']).is_empty() {
                    self.add(Kind::Argument, value, "\"\"");
                }
            } else if let Some(null) = self.semantics.null
                && !self.is_null(value)
                && !self.is_function(value)
                && !self.semantics.booleans.contains(&text)
                && !text.starts_with(['*', '.', '&'])
                && !text.ends_with(':')
            {
                self.add(Kind::Argument, value, null);
            }
        }
    }

    fn remove_assignment(&mut self, assignment: Node, statement: Node) {
        let Some(function) = self.function_around(assignment) else {
            return;
        };
        let Some(target) = assignment.named_child(0) else {
            return;
        };
        if self.is_constructor(function) {
            self.remove(Kind::FieldNotSet, statement);
            return;
        }
        // Without the first assignment to a variable, its next use could only crash.
        let name = self.text(target);
        let is_variable = !name.contains(['.', '[', '@', '*']);
        let earlier = &self.text(function)[..statement.start_byte() - function.start_byte()];
        let may_declare = self.semantics.null.is_some() && self.is_plain_assignment(assignment);
        if name == "_" || is_variable && may_declare && !names(earlier).any(|own| own == name) {
            return;
        }
        self.remove(Kind::StatementRemoved, statement);
    }

    fn is_raise(&self, node: Node) -> bool {
        self.semantics.raises.contains(&node.kind())
            || matches!(self.file.callee(node), Some("raise" | "fail"))
    }

    fn weaken_raise(&mut self, raise: Node) {
        if self.text(raise).contains("NotImplemented") {
            return;
        }
        // Where the result's type is declared, a function without its `throw` may not compile.
        if self.semantics.null.is_some() {
            self.remove(Kind::RaiseRemoved, raise);
        }
        let thrown = arguments(raise).unwrap_or(raise).named_child(0);
        let (Some(thrown), Some(base)) = (thrown, self.semantics.base_error) else {
            return;
        };
        let class = ["function", "constructor", "type", "receiver"]
            .iter()
            .find_map(|field| thrown.child_by_field_name(field))
            .unwrap_or(thrown);
        let name = self.text(class).rsplit(['.', ':']).next();
        let is_class = name.is_some_and(|name| name.starts_with(char::is_uppercase));
        if is_class && !self.semantics.strings.contains(&class.kind()) {
            self.add(Kind::ErrorWidened, class, base);
        }
    }

    /// Whether replacing a node would take away the last use of a variable or an import, in a
    /// language that then refuses to compile.
    fn leaves_unused_name(&self, node: Node, replacement: &str) -> bool {
        if !self.semantics.rejects_unused_names {
            return false;
        }
        let original = self.text(node);
        let function = ancestors(node)
            .filter(|outer| self.is_function(*outer))
            .last();
        let body = function.and_then(|function| function.child_by_field_name("body"));
        let body = body.map(|body| self.text(body)).unwrap_or_default();
        let file = self.text(self.file.root());
        names(original).any(|name| {
            let lost = occurrences(original, name).saturating_sub(occurrences(replacement, name));
            let scope = if declares(body, name) {
                body
            } else if file.contains(&format!("{name}\"\n")) {
                file
            } else {
                return false;
            };
            // The one that is left is the declaration.
            lost > 0 && occurrences(scope, name) <= lost + 1
        })
    }
}

/// The operator that makes a range take in its end, or leave it out.
fn other_range(node: Node, operator: &str) -> Option<&'static str> {
    match (node.kind(), operator) {
        ("range_expression", "..") => Some("..="),
        ("range_expression", "..=") | ("range", "...") => Some(".."),
        ("range", "..") => Some("..."),
        _ => None,
    }
}

fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

fn occurrences(text: &str, name: &str) -> usize {
    names(text).filter(|own| *own == name).count()
}

/// Whether a function's body declares a variable, with `:=` or `var`.
fn declares(body: &str, name: &str) -> bool {
    body.lines().any(|line| {
        let declared = match line.split_once(":=") {
            Some((left, _)) => left,
            None => line.trim_start().strip_prefix("var ").unwrap_or_default(),
        };
        occurrences(declared, name) > 0
    })
}

/// Whether a type starts with `start`, and not merely with a longer name.
fn is_of(declared: &str, start: &str) -> bool {
    declared.strip_prefix(start).is_some_and(|rest| {
        !start.ends_with(char::is_alphanumeric)
            || !rest.starts_with(|next: char| next.is_alphanumeric() || next == '[')
    })
}

#[cfg(test)]
mod tests;
