//! Finds definitions: in a file by tree-sitter, and in any other language by their keywords and
//! indentation.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::Parsed;
use crate::text::pattern;

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// With the comments and decorators above it.
    pub lines: Range<usize>,
    pub header: usize,
    /// A class or the like, whose members are definitions too.
    pub has_members: bool,
    /// The lines between a function's signature and its code, where those are known.
    pub docstring: Option<Range<usize>>,
}

/// The definitions of a whole file, each followed by its members.
pub fn of_file(path: &str, lines: &[&str]) -> Vec<Definition> {
    let text = lines.join("\n");
    match Parsed::new(path, &text) {
        Some(parsed) => parsed.definitions(),
        None if crate::paths::language(path)
            .is_some_and(|name| ["markdown", "text"].contains(&name)) =>
        {
            Vec::new()
        }
        None => with_members(lines, 0..lines.len()),
    }
}

/// The definitions of a whole file, each with its name after those of its holders: `Class.method`.
pub fn qualified(path: &str, lines: &[&str]) -> Vec<(String, Definition)> {
    let mut all: Vec<(String, Definition)> = Vec::new();
    for definition in of_file(path, lines) {
        let holder = all
            .iter()
            .rfind(|(_, outer)| outer.has_members && outer.lines.contains(&definition.header));
        let name = match holder {
            Some((holder, _)) => {
                format!("{}.{}", holder.trim_start_matches("impl "), definition.name)
            }
            None => definition.name.clone(),
        };
        all.push((name, definition));
    }
    all
}

/// The definitions with this full name, or else those whose name ends in it.
pub fn named(path: &str, lines: &[&str], name: &str) -> Vec<(String, Definition)> {
    let name = name.trim().trim_end_matches("()").replace("::", ".");
    let (exact, mut others): (Vec<_>, Vec<_>) = qualified(path, lines)
        .into_iter()
        .partition(|(own, _)| *own == name);
    others.retain(|(own, _)| own.ends_with(&format!(".{name}")));
    if exact.is_empty() { others } else { exact }
}

/// The name that a line at the top level sets.
pub fn constant(line: &str) -> Option<&str> {
    let (left, _) = line
        .split_once('=')
        .filter(|(left, _)| indent(line).is_empty() && !left.contains('('))?;
    left.split(':').next()?.split_whitespace().last()
}

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn header(line: &str) -> Option<(String, bool)> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:(?:pub(?:\([^)]*\))?|export|default|async|static|public|private|protected|internal|final|abstract|unsafe|const) +)*(?:",
            r"(?:def|fn|fun|func|function\*?|struct|enum) +(?:\([^)]*\) *|self\.)?(?<function>\w+)",
            r"|(?:class|trait|interface|module|mod) +(?<holder>\w+)(?:\s*$|\s*[{:(<]| (?:extends|implements) )",
            r"|(?<implementation>impl[ <][^{]*)",
            r"|(?:const|let|var) +(?<closure>\w+) *= *(?:async *)?(?:function\b|(?:\([^)]*\)[^=]*|\w+ *)=>)",
            r"|(?:[\w<>\[\],*&:?]+ +)*\*?(?<method>\w+)\([^;()]*\)[^;=(){}]*\{\s*$)"
        ))
    });
    let found = HEADER.captures(line.trim_start())?;
    let name = |group| {
        found
            .name(group)
            .map(|name| name.as_str().trim().to_owned())
    };
    let statement = [
        "if", "for", "while", "switch", "catch", "match", "else", "return", "function",
    ];
    let first = line
        .trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap_or_default();
    let method = name("method")
        .filter(|name| !statement.contains(&first) && !statement.contains(&name.as_str()));
    let holder = name("holder")
        .or(name("implementation").as_deref().map(without_generics))
        .map(|name| (name, true));
    holder.or(name("function")
        .or(name("closure"))
        .or(method)
        .map(|name| (name, false)))
}

/// `impl<T> Stack<T>` is still `impl Stack`. A trait's arguments stay, since they tell one
/// implementation from another.
fn without_generics(header: &str) -> String {
    static GENERICS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(impl)<[^>]*>+|<[^ ]*(, [^ ]*)*>$"));
    GENERICS.replace_all(header, "$1").into_owned()
}

/// The outermost definitions among `lines[within]`.
fn definitions(lines: &[&str], within: Range<usize>) -> Vec<Definition> {
    let mut found: Vec<Definition> = Vec::new();
    let mut at = within.start;
    while at < within.end {
        let Some((name, has_members)) = header(lines[at]) else {
            at += 1;
            continue;
        };
        let floor = found.last().map_or(within.start, |last| last.lines.end);
        let leads = |line: &&&str| {
            let text = line.trim_start();
            ["#", "//", "/*", "*", "@"]
                .iter()
                .any(|mark| text.starts_with(mark))
                && !text.starts_with("#!")
                && !is_import(line)
        };
        let start = at - lines[floor..at].iter().rev().take_while(leads).count();
        let end = end_of(&lines[..within.end], at);
        found.push(Definition {
            name,
            lines: start..end,
            header: at,
            has_members,
            docstring: None,
        });
        at = end;
    }
    found
}

/// The definitions of `lines[within]`, each followed by its members.
fn with_members(lines: &[&str], within: Range<usize>) -> Vec<Definition> {
    let expand = |outer: Definition| {
        let inside = if outer.has_members {
            outer.header + 1..outer.lines.end
        } else {
            0..0
        };
        std::iter::once(outer).chain(with_members(lines, inside))
    };
    definitions(lines, within)
        .into_iter()
        .flat_map(expand)
        .collect()
}

pub fn is_comment(line: &str) -> bool {
    ["#", "//", "/*"]
        .iter()
        .any(|mark| line.trim_start().starts_with(mark))
}

/// Whether a string of several lines starts or ends on this one.
fn toggles_string(line: &str) -> bool {
    let backticks = if is_comment(line) || line.trim_start().starts_with('*') {
        0
    } else {
        line.matches('`').count()
    };
    (line.matches("\"\"\"").count() + line.matches("'''").count() + backticks) % 2 == 1
}

/// A comment ends nothing, wherever it stands, and between braces neither does a label.
fn end_of(lines: &[&str], header: usize) -> usize {
    let depth = indent(lines[header]).len();
    let (mut end, mut in_string) = (header + 1, toggles_string(lines[header]));
    let mut is_braced = lines[header].trim_end().ends_with('{');
    for (at, line) in lines
        .iter()
        .enumerate()
        .skip(header + 1)
        .filter(|(_, line)| !is_blank(line))
    {
        let (text, level) = (line.trim(), indent(line).len());
        if !in_string && level <= depth {
            if level == depth && (text.starts_with('}') && !text.ends_with('{') || text == "end") {
                return at + 1;
            }
            if is_comment(line) || is_braced && text.ends_with(':') {
                continue;
            }
            if level < depth || !(text.starts_with([')', '{', '}', ']']) || text == "where") {
                break;
            }
            is_braced |= text.ends_with('{');
        }
        in_string ^= toggles_string(line);
        end = at + 1;
    }
    end
}

/// An import that is whole on this line.
pub fn is_import(line: &str) -> bool {
    starts_import(line) && !line.trim_end().ends_with(['(', '{', ',', '\\'])
}

fn starts_import(line: &str) -> bool {
    let starts = ["import ", "use ", "using ", "#include", "require "]
        .iter()
        .any(|word| line.starts_with(word));
    starts
        || line.starts_with("from ") && line.contains(" import ")
        || line.starts_with("const ") && line.contains("= require(")
}

/// The lines before Rust's test module at the end of a file.
pub fn without_tests(lines: &[&str]) -> Range<usize> {
    let last = definitions(lines, 0..lines.len()).pop();
    let tests = last.filter(|d| lines[d.lines.start..d.header].contains(&"#[cfg(test)]"));
    0..tests.map_or(lines.len(), |tests| tests.lines.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> Vec<(String, Range<usize>)> {
        let lines: Vec<_> = text.lines().collect();
        with_members(&lines, 0..lines.len())
            .into_iter()
            .map(|d| (d.name, d.lines))
            .collect()
    }

    #[test]
    fn definitions_span_their_decorators_signatures_and_strings() {
        let python = "import re\n\n@cache\ndef a(\n    x,\n):\n    return '''\ntext\n'''\n\nclass B:\n    def c(self):\n        pass\nx = 1\n";
        assert_eq!(
            outline(python),
            [
                ("a".into(), 2..9),
                ("B".into(), 10..13),
                ("c".into(), 11..13)
            ]
        );
        let rust = "/// Doc.\npub(crate) fn a() {\n    if b() {\n    }\n}\nimpl A for B {\n    fn c() {}\n}\n";
        assert_eq!(
            outline(rust),
            [
                ("a".into(), 0..5),
                ("impl A for B".into(), 5..8),
                ("c".into(), 6..7)
            ]
        );
        let script =
            "export const a = (x) => {\n  x;\n};\nif (a) {\n}\nclass B {\n  async c(d) {\n  }\n}\n";
        assert_eq!(
            outline(script),
            [("a".into(), 0..3), ("B".into(), 5..9), ("c".into(), 6..8)]
        );
    }
}
