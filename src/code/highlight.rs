//! Finds the comments, strings and keywords of a file, by its grammar's own queries.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use crate::lang::{self, Dialect};

/// The kinds of code that the page has a colour for.
const KINDS: [&str; 7] = [
    "constant", "comment", "string", "keyword", "number", "type", "function",
];

/// The size of the largest file that is coloured. A longer one would keep its reader waiting.
const MAX_BYTES: usize = 256 << 10;

fn compile(dialect: &Dialect) -> Option<HighlightConfiguration> {
    let query = dialect.highlights.join("\n");
    let mut configuration =
        HighlightConfiguration::new((dialect.grammar)(), dialect.tag, &query, "", "").ok()?;
    configuration.configure(&KINDS);
    Some(configuration)
}

/// The compiled queries for a file's dialect.
fn configuration(path: &str) -> Option<&'static HighlightConfiguration> {
    // Compiling a query is slow, so each dialect's is compiled once, when it is first needed.
    static COMPILED: LazyLock<HashMap<&str, OnceLock<Option<HighlightConfiguration>>>> =
        LazyLock::new(|| {
            lang::dialects()
                .map(|dialect| (dialect.tag, OnceLock::new()))
                .collect()
        });
    let dialect = lang::dialect(path)?;
    COMPILED
        .get(dialect.tag)?
        .get_or_init(|| compile(dialect))
        .as_ref()
}

/// The ranges of bytes to colour, each with its kind. They are in order, and none is inside
/// another.
pub fn highlight(path: &str, text: &str) -> Vec<(Range<usize>, &'static str)> {
    if text.len() > MAX_BYTES {
        return Vec::new();
    }
    let Some(configuration) = configuration(path) else {
        return Vec::new();
    };
    let mut highlighter = Highlighter::new();
    let events = highlighter.highlight(configuration, text.as_bytes(), None, None, |_| None);
    let mut open_kinds = Vec::new();
    let mut found = Vec::new();
    for event in events.into_iter().flatten().map_while(Result::ok) {
        match event {
            HighlightEvent::HighlightStart(kind) => open_kinds.push(KINDS[kind.0]),
            HighlightEvent::HighlightEnd => {
                open_kinds.pop();
            }
            // Where kinds nest, as code does in a template string, the innermost wins.
            HighlightEvent::Source { start, end } => {
                if let Some(&kind) = open_kinds.last() {
                    found.push((start..end, kind));
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_over_several_lines_is_one_in_every_language() {
        for (path, text) in [
            ("a.py", "x = '''a\nif'''"),
            ("a.js", "x = `a\nif`"),
            ("a.ts", "x = `a\nif`"),
            ("a.tsx", "x = `a\nif`"),
            ("a.rs", "const X: u8 = \"a\nif\";"),
            ("a.go", "package a\nvar x = `a\nif`"),
            ("A.java", "class A { String x = \"\"\"\na\nif\"\"\"; }"),
        ] {
            let at = text.find("if").unwrap();
            assert!(
                highlight(path, text)
                    .iter()
                    .any(|(range, kind)| range.contains(&at) && *kind == "string"),
                "{path}"
            );
        }
    }
}
