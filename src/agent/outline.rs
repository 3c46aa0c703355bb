//! Finds a file's definitions by their keywords and indentation, in any common language.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::request::Words;
use crate::text::pattern;

/// A file up to this size is rewritten whole.
const WHOLE_LINES: usize = 120;
const WHOLE_BYTES: usize = 5000;

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// With the comments and decorators above it.
    pub lines: Range<usize>,
    pub header: usize,
    /// A class or the like, whose members are definitions too.
    pub has_members: bool,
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
    let name = |group| found.name(group).map(|name| name.as_str().trim().to_owned());
    let statement = ["if", "for", "while", "switch", "catch", "match", "else", "return", "function"];
    let first =
        line.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let method =
        name("method").filter(|name| !statement.contains(&first) && !statement.contains(&name.as_str()));
    let holder =
        name("holder").or(name("implementation").as_deref().map(without_generics)).map(|name| (name, true));
    holder.or(name("function").or(name("closure")).or(method).map(|name| (name, false)))
}

/// `impl<T> Stack<T>` is still `impl Stack`. A trait's arguments stay, since they tell one
/// implementation from another.
fn without_generics(header: &str) -> String {
    static GENERICS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(impl)<[^>]*>+|<[^ ]*(, [^ ]*)*>$"));
    GENERICS.replace_all(header, "$1").into_owned()
}

/// The outermost definitions among `lines[within]`.
pub fn definitions(lines: &[&str], within: Range<usize>) -> Vec<Definition> {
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
            ["#", "//", "/*", "*", "@"].iter().any(|mark| text.starts_with(mark))
                && !text.starts_with("#!")
                && !is_import(line)
        };
        let start = at - lines[floor..at].iter().rev().take_while(leads).count();
        let end = end_of(&lines[..within.end], at);
        found.push(Definition { name, lines: start..end, header: at, has_members });
        at = end;
    }
    found
}

/// The definitions of `lines[within]`, each followed by its members.
pub fn with_members(lines: &[&str], within: Range<usize>) -> Vec<Definition> {
    let expand = |outer: Definition| {
        let inside = if outer.has_members { outer.header + 1..outer.lines.end } else { 0..0 };
        std::iter::once(outer).chain(with_members(lines, inside))
    };
    definitions(lines, within).into_iter().flat_map(expand).collect()
}

fn end_of(lines: &[&str], header: usize) -> usize {
    let depth = indent(lines[header]).len();
    let toggles_string = |line: &str| (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
    let (mut end, mut in_string) = (header + 1, toggles_string(lines[header]));
    for (at, line) in lines.iter().enumerate().skip(header + 1).filter(|(_, line)| !is_blank(line)) {
        let (text, level) = (line.trim(), indent(line).len());
        if !in_string && level <= depth {
            if level == depth && (text.starts_with('}') && !text.ends_with('{') || text == "end") {
                return at + 1;
            }
            if level < depth || !(text.starts_with([')', '{', '}', ']']) || text == "where") {
                break;
            }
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

pub fn starts_import(line: &str) -> bool {
    let starts =
        ["import ", "use ", "using ", "#include", "require "].iter().any(|word| line.starts_with(word));
    starts
        || line.starts_with("from ") && line.contains(" import ")
        || line.starts_with("const ") && line.contains("= require(")
}

pub fn is_small(lines: &[&str]) -> bool {
    lines.len() <= WHOLE_LINES && lines.iter().map(|line| line.len()).sum::<usize>() <= WHOLE_BYTES
}

/// The lines before Rust's test module at the end of a file.
pub fn without_tests(lines: &[&str]) -> Range<usize> {
    let last = definitions(lines, 0..lines.len()).pop();
    let tests = last.filter(|d| lines[d.lines.start..d.header].contains(&"#[cfg(test)]"));
    0..tests.map_or(lines.len(), |tests| tests.lines.start)
}

/// The lines that are open to an edit.
pub fn editable(lines: &[&str], words: &Words) -> Range<usize> {
    if words.is_about_tests() { 0..lines.len() } else { without_tests(lines) }
}

pub fn mentions(line: &str, name: &str) -> bool {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}

/// The parts of a file to rewrite: all of a small one, and of a large one the definitions and
/// constants that the request names, with the users of any that it renames or removes. Empty where the request names none.
pub fn scopes(lines: &[&str], words: &Words) -> Vec<Range<usize>> {
    let editable = editable(lines, words);
    if is_small(&lines[editable.clone()]) {
        return vec![editable];
    }
    let mut named = with_members(lines, editable.clone());
    named.retain(|d| words.names(&d.name) && (!d.has_members || is_small(&lines[d.lines.clone()])));
    let holds_another = |outer: &Definition| {
        named.iter().any(|d| d.header != outer.header && outer.lines.contains(&d.header))
    };
    let mut scopes: Vec<_> = named.iter().filter(|d| !holds_another(d)).map(|d| d.lines.clone()).collect();
    let retired: Vec<_> = named.iter().map(|d| &d.name).filter(|name| words.retires(name)).collect();
    let sets_constant = |line: &str| {
        let declared =
            line.split_once('=').and_then(|(left, _)| left.split(':').next()?.split_whitespace().last());
        indent(line).is_empty() && declared.is_some_and(|name| words.names(name))
    };
    for (_, part) in parts(lines, editable) {
        let is_wanted = lines[part.clone()]
            .iter()
            .any(|line| sets_constant(line) || retired.iter().any(|name| mentions(line, name)));
        if is_wanted && scopes.iter().all(|scope| scope.end <= part.start || part.end <= scope.start) {
            scopes.push(part);
        }
    }
    scopes.sort_by_key(|scope| scope.start);
    scopes
}

/// Divides a large file for the model to choose from: into functions, and between them into runs
/// of paragraphs. Each part comes with the line that stands for it.
pub fn parts(lines: &[&str], within: Range<usize>) -> Vec<(usize, Range<usize>)> {
    let mut parts = Vec::new();
    let mut at = within.start;
    let functions = with_members(lines, within.clone()).into_iter().filter(|d| !d.has_members);
    for (header, next) in functions.map(|d| (d.header, d.lines)).chain([(within.end, within.end..within.end)])
    {
        while let Some(start) = (at..next.start).find(|&at| !is_blank(lines[at])) {
            let ends = |&end: &usize| end - start >= 60 || end - start >= 20 && is_blank(lines[end]);
            at = (start..next.start).find(ends).unwrap_or(next.start);
            parts.push((start, start..at));
        }
        at = next.end;
        parts.extend((!next.is_empty()).then_some((header, next)));
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> Vec<(String, Range<usize>)> {
        let lines: Vec<_> = text.lines().collect();
        with_members(&lines, 0..lines.len()).into_iter().map(|d| (d.name, d.lines)).collect()
    }

    #[test]
    fn a_large_file_offers_a_named_constant_and_the_callers_of_what_is_renamed() {
        let text = format!(
            "TIMEOUT = 5\n\ndef foo():\n    pass\n\ndef caller():\n    foo()\n\n{}",
            "def other():\n    pass\n".repeat(100)
        );
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(scopes(&lines, &Words::new("rename foo to bar", &[])), [2..4, 5..7]);
        assert_eq!(scopes(&lines, &Words::new("set TIMEOUT to 30 for foo", &[])), [0..2, 2..4]);
    }

    #[test]
    fn definitions_span_their_decorators_signatures_and_strings() {
        let python = "import re\n\n@cache\ndef a(\n    x,\n):\n    return '''\ntext\n'''\n\nclass B:\n    def c(self):\n        pass\nx = 1\n";
        assert_eq!(outline(python), [("a".into(), 2..9), ("B".into(), 10..13), ("c".into(), 11..13)]);
        let rust =
            "/// Doc.\npub(crate) fn a() {\n    if b() {\n    }\n}\nimpl A for B {\n    fn c() {}\n}\n";
        assert_eq!(outline(rust), [("a".into(), 0..5), ("impl A for B".into(), 5..8), ("c".into(), 6..7)]);
        let script = "export const a = (x) => {\n  x;\n};\nif (a) {\n}\nclass B {\n  async c(d) {\n  }\n}\n";
        assert_eq!(outline(script), [("a".into(), 0..3), ("B".into(), 5..9), ("c".into(), 6..8)]);
    }
}
