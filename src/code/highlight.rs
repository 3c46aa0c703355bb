//! Finds the comments, strings and keywords of a file, by its grammar's own queries.

use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use super::syntax::grammar;
use crate::paths;

const KINDS: [&str; 7] = [
    "constant", "comment", "string", "keyword", "number", "type", "function",
];
const JAVASCRIPT: &str = tree_sitter_javascript::HIGHLIGHT_QUERY;
const QUERIES: [(&str, &[&str]); 8] = [
    ("python", &[tree_sitter_python::HIGHLIGHTS_QUERY]),
    ("javascript", &[JAVASCRIPT]),
    ("jsx", &[JAVASCRIPT]),
    (
        "typescript",
        &[JAVASCRIPT, tree_sitter_typescript::HIGHLIGHTS_QUERY],
    ),
    (
        "tsx",
        &[JAVASCRIPT, tree_sitter_typescript::HIGHLIGHTS_QUERY],
    ),
    ("rust", &[tree_sitter_rust::HIGHLIGHTS_QUERY]),
    ("go", &[tree_sitter_go::HIGHLIGHTS_QUERY]),
    ("java", &[tree_sitter_java::HIGHLIGHTS_QUERY]),
];
/// A longer file would keep its reader waiting.
const MOST_BYTES: usize = 256 << 10;

fn configuration(path: &str) -> Option<&'static HighlightConfiguration> {
    static COMPILED: [OnceLock<Option<HighlightConfiguration>>; QUERIES.len()] =
        [const { OnceLock::new() }; _];
    let index = QUERIES
        .iter()
        .position(|(language, _)| paths::language(path) == Some(language))?;
    let compile = || {
        let (language, queries) = QUERIES[index];
        let mut configuration =
            HighlightConfiguration::new(grammar(path)?, language, &queries.join("\n"), "", "")
                .ok()?;
        configuration.configure(&KINDS);
        Some(configuration)
    };
    COMPILED[index].get_or_init(compile).as_ref()
}

/// Ranges of bytes in order, none inside another.
pub fn highlight(path: &str, text: &str) -> Vec<(Range<usize>, &'static str)> {
    let Some(configuration) = configuration(path).filter(|_| text.len() <= MOST_BYTES) else {
        return Vec::new();
    };
    let (mut highlighter, mut open, mut found) = (Highlighter::new(), Vec::new(), Vec::new());
    let events = highlighter.highlight(configuration, text.as_bytes(), None, None, |_| None);
    for event in events.into_iter().flatten().map_while(Result::ok) {
        match event {
            HighlightEvent::HighlightStart(kind) => open.push(KINDS[kind.0]),
            HighlightEvent::HighlightEnd => drop(open.pop()),
            HighlightEvent::Source { start, end } => {
                found.extend(open.last().map(|&kind| (start..end, kind)))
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
