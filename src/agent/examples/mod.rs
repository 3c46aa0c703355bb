//! Finds the examples in a request or a docstring: a call with literal arguments, and its result.
//!
//! A wrong example would condemn correct code, so a sentence that could be read in two ways gives none.

mod callable;
mod literal;
mod wording;

use std::sync::LazyLock;

use regex::{Match, Regex};

pub use callable::Callable;
pub use wording::{in_documentation, in_request};

use crate::text::pattern;

/// The most bytes in a call's arguments or in its result.
const LONGEST: usize = 300;

/// A call of a function, whose arguments are all literals.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    /// The arguments as they were written, with their parentheses.
    pub arguments: String,
}

/// What a call should do.
#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    /// It returns this literal.
    Value(String),
    /// It raises an exception of this name.
    Error(String),
}

/// A call together with what it should do.
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub call: Call,
    pub expected: Expected,
}

/// The first name at or after `start` that a parenthesis follows, unless it is an argument itself.
fn next_callee(text: &str, start: usize) -> Option<Match<'_>> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[^A-Za-z0-9_(])(?<name>[A-Za-z_][A-Za-z0-9_]*)\("));
    NAME.captures_at(text, start)?.name("name")
}

impl Call {
    /// Each call in `text`, with the text between it and the next.
    pub fn all_in(text: &str) -> Vec<(Self, &str)> {
        let mut calls = Vec::new();
        let mut next = next_callee(text, 0);
        while let Some(name) = next {
            let arguments =
                literal::at_start(&text[name.end()..]).filter(|literal| literal.len() <= LONGEST);
            let end = name.end() + arguments.map_or(1, str::len);
            // A call of anything else than literals is no example, but still ends the text before it.
            next = next_callee(text, end);
            if let Some(arguments) = arguments {
                let call = Self {
                    name: name.as_str().into(),
                    arguments: one_line(arguments),
                };
                calls.push((
                    call,
                    &text[end..next.map_or(text.len(), |next| next.start())],
                ));
            }
        }
        calls
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.name, self.arguments)
    }

    /// Whether two spellings are of the same call.
    pub fn is_like(&self, other: &Self) -> bool {
        self.plain_text() == other.plain_text()
    }

    fn plain_text(&self) -> String {
        self.text().replace(", ", ",").replace('\'', "\"")
    }
}

/// Joins a literal's lines. That keeps its value, since line breaks can only stand between its items.
fn one_line(literal: &str) -> String {
    literal.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

impl Expected {
    /// The value that `text` starts with, if a sentence could end after it. "3 items" is no value.
    pub fn value(text: &str) -> Option<Self> {
        static EMPTY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(?:an|the) empty (string|list|array)\b|^空(字符串|列表|数组)")
        });
        static END: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^`?( *(\n|$|#|//)|[.,;!?](\s|$)|[。，；、)]|而不是| (and|but|instead|not|rather|because|since|so|too|again)\b)",
            )
        });
        let text = text.trim_start_matches('`');
        let (value, length) = match EMPTY.find(text) {
            // Of the words in the pattern, only "string" and its Chinese form end in these
            // characters.
            Some(empty) if empty.as_str().ends_with(['g', '串']) => ("\"\"", empty.end()),
            Some(empty) => ("[]", empty.end()),
            None => literal::at_start(text).map(|literal| (literal, literal.len()))?,
        };
        // In "should return 3, 1" the value is a pair, and not its first item.
        let goes_on = text[length..]
            .strip_prefix([',', '、', '，'])
            .is_some_and(|rest| literal::at_start(rest.trim_start()).is_some());
        if goes_on || length > LONGEST || !END.is_match(&text[length..]) {
            return None;
        }
        Some(Self::Value(one_line(value)))
    }
}

impl Example {
    /// Words the example as a criterion, which [`in_request`] reads back.
    pub fn text(&self) -> String {
        match &self.expected {
            Expected::Value(value) => format!("`{}` should return {value}", self.call.text()),
            Expected::Error(name) => format!("`{}` should raise {name}", self.call.text()),
        }
    }
}
