//! Lists the definitions in a file.
//!
//! [`of_file`] is the one way in. It asks the grammar where the language has one, and otherwise
//! looks for the usual keywords among the blocks that indentation gives.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::blocks::{self, Block};
use super::signs::{is_comment, is_import};
use super::syntax::{DefinitionKind, Parsed};
use crate::text::pattern;

/// A function, a class or the like. Its lines count from 0.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// Its lines, with the comments and decorators above it.
    pub lines: Range<usize>,
    /// The line that holds its name.
    pub header: usize,
    /// Whether it is a class or the like, whose members are definitions too.
    pub has_members: bool,
    /// The lines between a function's signature and its code, where those are known.
    pub docstring: Option<Range<usize>>,
}

impl Definition {
    /// Whether its name starts with "test", which makes a function a test for many runners.
    pub(super) fn is_named_as_test(&self) -> bool {
        self.name.to_lowercase().starts_with("test")
    }
}

/// The definitions of a whole file, each followed by its members.
pub fn of_file(path: &str, lines: &[&str]) -> Vec<Definition> {
    if let Some(parsed) = Parsed::new(path, &lines.join("\n")) {
        return parsed.definitions();
    }
    if super::tag(path).is_some_and(super::others::is_prose) {
        return Vec::new();
    }
    by_indentation(lines)
}

/// The definitions of a whole file, each with its full name, such as `Class.method`.
pub fn qualified(path: &str, lines: &[&str]) -> Vec<(String, Definition)> {
    with_full_names(of_file(path, lines))
}

/// Gives each of a file's definitions its full name.
pub(super) fn with_full_names(definitions: Vec<Definition>) -> Vec<(String, Definition)> {
    let mut all: Vec<(String, Definition)> = Vec::new();
    for definition in definitions {
        // Members follow their container, so the last one that holds this line is the innermost.
        let container = all
            .iter()
            .rfind(|(_, outer)| outer.has_members && outer.lines.contains(&definition.header));
        let name = match container {
            Some((outer, _)) => {
                format!("{}.{}", outer.trim_start_matches("impl "), definition.name)
            }
            None => definition.name.clone(),
        };
        all.push((name, definition));
    }
    all
}

/// The definitions with this full name, or else those whose full name ends in it.
pub fn named(path: &str, lines: &[&str], name: &str) -> Vec<(String, Definition)> {
    let name = name.trim().trim_end_matches("()").replace("::", ".");
    let mut found = qualified(path, lines);
    if found.iter().any(|(own, _)| *own == name) {
        found.retain(|(own, _)| *own == name);
    } else {
        let ending = format!(".{name}");
        found.retain(|(own, _)| own.ends_with(&ending));
    }
    found
}

/// The name that a line at the top level sets.
pub fn constant(line: &str) -> Option<&str> {
    let (left, _) = line.split_once('=')?;
    // After a parenthesis, the `=` belongs to an argument or a parameter, as in `f(a=1)`.
    if !indent(line).is_empty() || left.contains('(') {
        return None;
    }
    // Keywords may come before the name, and a type after its colon.
    left.split(':').next()?.split_whitespace().last()
}

/// The white space that a line starts with.
pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Whether a line has nothing but white space.
pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// The definitions of a file that has no grammar.
fn by_indentation(lines: &[&str]) -> Vec<Definition> {
    let skeleton = Skeleton::of(lines);
    let mut found = Vec::new();
    skeleton.find_definitions(0..skeleton.code.len(), 0, &mut found);
    found
}

/// A file reduced to the lines whose indentation shows its structure.
struct Skeleton<'a> {
    /// All the lines of the file.
    lines: &'a [&'a str],
    /// The lines that are left without blanks, comments, labels and the insides of strings.
    code: Vec<&'a [u8]>,
    /// For each line of `code`, the lines of the file that it spans with a string that it opens.
    spans: Vec<Range<usize>>,
}

impl<'a> Skeleton<'a> {
    fn of(lines: &'a [&'a str]) -> Self {
        let mut code = Vec::new();
        let mut spans: Vec<Range<usize>> = Vec::new();
        let mut in_string = false;
        for (at, line) in lines.iter().enumerate() {
            if in_string {
                if let Some(span) = spans.last_mut() {
                    span.end = at + 1;
                }
            } else if is_blank(line) || is_note(line) || is_label(line) {
                continue;
            } else {
                code.push(line.as_bytes());
                spans.push(at..at + 1);
            }
            in_string ^= toggles_string(line);
        }
        Self { lines, code, spans }
    }

    /// Adds the definitions among `code[within]` to `found`, each followed by its members.
    fn find_definitions(&self, within: Range<usize>, depth: usize, found: &mut Vec<Definition>) {
        for block in blocks::outermost(&self.code, within) {
            let header = self.spans[block.header].start;
            if let Some((name, kind)) = read_header(self.lines[header]) {
                found.push(Definition {
                    name,
                    lines: self.lines_of(&block),
                    header,
                    has_members: kind == DefinitionKind::Container,
                    docstring: None,
                });
                if kind == DefinitionKind::Function {
                    continue;
                }
            }
            // What defines nothing itself, such as a namespace, may still hold definitions.
            if depth < blocks::MAX_DEPTH
                && let Some(body) = block.body(&self.code)
            {
                self.find_definitions(body, depth + 1, found);
            }
        }
    }

    /// The lines of the file that a block spans, with the comments right above it.
    fn lines_of(&self, block: &Block) -> Range<usize> {
        // The last member's block also takes in the brace that closes its class.
        let level = blocks::indent(self.code[block.header]);
        let end = (block.header..block.lines.end)
            .find(|&at| blocks::indent(self.code[at]) < level)
            .unwrap_or(block.lines.end);
        let header = self.spans[block.header].start;
        let above = self.lines[..header].iter().rev();
        let introduction = above.take_while(|line| introduces(line)).count();
        header - introduction..self.spans[end - 1].end
    }
}

/// Whether a line is a comment, or the inside of one that has a star on each line.
fn is_note(line: &str) -> bool {
    let text = line.trim();
    is_comment(line) || text == "*" || text.starts_with("* ") || text.starts_with("*/")
}

/// Whether a line is a label such as `public:`, which often stands left of the code around it.
fn is_label(line: &str) -> bool {
    let name = line.trim().strip_suffix(':');
    name.is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// Whether a line right above a definition belongs to it, as a comment or a decorator does.
fn introduces(line: &str) -> bool {
    let text = line.trim_start();
    let is_about_the_file = text.starts_with("#!") || is_import(line);
    (is_comment(line) || text.starts_with(['*', '@'])) && !is_about_the_file
}

/// Whether a string of several lines starts or ends on this one.
fn toggles_string(line: &str) -> bool {
    let quotes = ["\"\"\"", "'''", "`"].map(|quote| line.matches(quote).count());
    quotes.iter().sum::<usize>() % 2 == 1
}

/// The name and the kind of what a line defines, going by the keywords of many languages.
fn read_header(line: &str) -> Option<(String, DefinitionKind)> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:(?:pub(?:\([^)]*\))?|export|default|async|static|public|private|protected|internal|final|abstract|unsafe|const) +)*(?:",
            r"(?:def|fn|fun|func|function\*?|struct|enum) +(?:\([^)]*\) *|self\.)?(?<function>\w+)",
            r"|(?:class|trait|interface|module|mod) +(?<container>\w+)(?:\s*$|\s*[{:(<]| (?:extends|implements) )",
            r"|(?:const|let|var) +(?<closure>\w+) *= *(?:async *)?(?:function\b|(?:\([^)]*\)[^=]*|\w+ *)=>)",
            r"|(?:[\w<>\[\],*&:?]+ +)*\*?(?<method>\w+)\([^;()]*\)[^;=(){}]*\{\s*$)"
        ))
    });
    const STATEMENTS: [&str; 9] = [
        "if", "for", "while", "switch", "catch", "match", "else", "return", "function",
    ];

    let text = line.trim_start();
    let found = HEADER.captures(text)?;
    if let Some(name) = found.name("container") {
        return Some((name.as_str().into(), DefinitionKind::Container));
    }
    if let Some(name) = found.name("function").or(found.name("closure")) {
        return Some((name.as_str().into(), DefinitionKind::Function));
    }
    // A method has no keyword, so `while(more) {` has its shape too.
    let name = found.name("method")?.as_str();
    let first_word = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()?;
    if STATEMENTS.contains(&first_word) || STATEMENTS.contains(&name) {
        return None;
    }
    Some((name.into(), DefinitionKind::Function))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> Vec<(String, Range<usize>)> {
        let lines: Vec<_> = text.lines().collect();
        by_indentation(&lines)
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
        let cpp = "namespace n {\n  /**\n   * Doc.\n   */\n  class A {\n  public:\n    int b(int c) {\n#if X\n      goto out;\nout:\n      return c;\n    }\n  };\n}\n";
        assert_eq!(outline(cpp), [("A".into(), 1..13), ("b".into(), 6..12)]);
        let script =
            "export const a = (x) => {\n  x;\n};\nif (a) {\n}\nclass B {\n  async c(d) {\n  }\n}\n";
        assert_eq!(
            outline(script),
            [("a".into(), 0..3), ("B".into(), 5..9), ("c".into(), 6..8)]
        );
    }
}
