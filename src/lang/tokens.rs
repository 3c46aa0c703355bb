//! Reduces a file to its tokens, so that two versions can be compared apart from their layout.

use tree_sitter::Node;

use super::outline::indent;
use super::{Parsed, others, signs};

/// A word, a literal or a sign. One that spans lines is cut into a token for each.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: usize,
    /// How deeply it is nested, in a language where only indentation shows that.
    depth: usize,
    /// False in imports, types, logging and messages. Comments give no tokens at all.
    pub has_effect: bool,
    /// Whether it belongs to the language itself, as a keyword or a bracket does.
    is_reserved: bool,
    is_string: bool,
}

/// Tokens are equal if they mean the same, on whichever line they stand.
impl PartialEq for Token<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.depth == other.depth && self.is_string == other.is_string
    }
}

impl<'a> Token<'a> {
    /// The names that it holds. A string may hold some, as a key or between braces.
    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_sentence = self.is_string && self.text.contains(' ') && !self.text.contains('{');
        let has_names = !self.is_reserved && !is_sentence;
        names(if has_names { self.text } else { "" })
    }

    /// 1 for an opening bracket, and -1 for a closing one.
    pub fn brackets_opened(&self) -> isize {
        match self.text {
            "(" | "[" | "{" if self.is_reserved => 1,
            ")" | "]" | "}" if self.is_reserved => -1,
            _ => 0,
        }
    }
}

/// The words in a text that could be names.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(|c: char| !c.is_numeric()))
}

/// The tokens of `text`, from its syntax tree if it has one.
pub fn of<'a>(path: &str, text: &'a str, parsed: Option<&Parsed<'a>>) -> Vec<Token<'a>> {
    match parsed {
        Some(file) => from_tree(file),
        None => from_lines(path, text),
    }
}

fn from_tree<'a>(file: &Parsed<'a>) -> Vec<Token<'a>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut block_ends = Vec::new();
    let mut message = 0..0;
    file.walk(|node| {
        let kind = node.kind();
        if kind.ends_with("comment") || kind == ";" || kind == "line_continuation" {
            return false;
        }
        block_ends.retain(|&end| end > node.start_byte());
        if file.semantics.has_indented_blocks && file.semantics.blocks.contains(&kind) {
            block_ends.push(node.end_byte());
        }
        if let Some(arguments) = file.message_arguments(node) {
            message = arguments.byte_range();
        }
        let is_string = node.is_named() && file.semantics.strings.contains(&kind);
        let is_message = is_string && message.contains(&node.start_byte());
        let is_inert = is_message || file.is_inert(node);
        if node.child_count() > 0 && !is_string && !is_inert {
            return true;
        }
        if tokens
            .last()
            .is_some_and(|last| is_layout_before(last, node))
        {
            tokens.pop();
        }
        let is_prose = is_message
            || kind == "expression_statement" && file.text_of(node).ends_with(['"', '\'']);
        if is_prose {
            return false;
        }
        let mut text = file.text_of(node);
        if is_string {
            text = without_quotes(text);
        }
        for (offset, piece) in text.split('\n').enumerate() {
            // White space counts only inside a string.
            let piece = if is_string { piece } else { piece.trim() };
            if is_string || !piece.is_empty() {
                tokens.push(Token {
                    text: piece,
                    line: node.start_position().row + offset,
                    depth: block_ends.len(),
                    has_effect: !is_inert,
                    is_reserved: !node.is_named() || is_keyword_literal(kind),
                    is_string,
                });
            }
        }
        false
    });
    // A heredoc's body comes in the tree before the rest of the line that opens it.
    tokens.sort_by_key(|token| token.line);
    tokens
}

/// Whether a token means nothing before this node: a trailing comma, or what leads to a type.
fn is_layout_before(token: &Token, node: Node) -> bool {
    match node.kind() {
        ")" | "]" | "}" => token.is_reserved && token.text == ",",
        "type" => token.is_reserved && [":", "->"].contains(&token.text),
        _ => false,
    }
}

fn is_keyword_literal(kind: &str) -> bool {
    ["true", "false", "none", "null", "nil", "this", "self"].contains(&kind)
}

/// A string without its quotes, since it is the same in single and in double ones.
fn without_quotes(literal: &str) -> &str {
    let inner = literal.strip_prefix(['"', '\'']);
    inner
        .and_then(|inner| inner.strip_suffix(['"', '\'']))
        .unwrap_or(literal)
}

/// The tokens of a file without a grammar, which are what stands between white space.
fn from_lines<'a>(path: &str, text: &'a str) -> Vec<Token<'a>> {
    let tag = super::tag(path).unwrap_or_default();
    let is_program = super::is_program(path);
    let mut tokens = Vec::new();
    for (number, line) in text.lines().enumerate() {
        if !others::is_prose(tag) && is_comment(line) {
            continue;
        }
        let callee = line.split('(').next().unwrap_or(line).trim();
        let is_inert = is_program && (signs::is_import(line) || signs::LOGGING.is_match(callee));
        for word in line.split_whitespace() {
            tokens.push(Token {
                text: word,
                line: number,
                depth: if tag == "yaml" { indent(line).len() } else { 0 },
                has_effect: !is_inert,
                is_reserved: false,
                is_string: false,
            });
        }
    }
    tokens
}

/// Whether a line is a comment in a language that we know little of.
fn is_comment(line: &str) -> bool {
    let text = line.trim();
    // `#define` and a style sheet's `#id` only look like comments.
    if let Some(rest) = text.strip_prefix('#') {
        return rest.is_empty() || rest.starts_with([' ', '#']);
    }
    signs::is_comment(line)
        || text.starts_with("-- ")
        || text.starts_with("<!--")
        || text == "*/"
        || text.starts_with("* ") && !text.contains(['{', ';'])
}
