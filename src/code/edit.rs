//! Replaces a piece of a file's text, or says why that cannot be done.
//!
//! Everything here is pure. Each error is a sentence for the model that asked for the edit.

use std::ops::Range;

use crate::lang::outline::{self, Definition, indent, is_blank};
use crate::lang::{Parsed, signs};
use crate::model::reply;
use crate::text::{self, count};

/// Replaces `old`, which must stand in `text` once unless `all` are to be replaced.
///
/// Whole lines are found whatever their indentation, and `new` is then moved as far.
pub fn replace_text(text: &str, old: &str, new: &str, all: bool) -> Result<String, String> {
    // The text comes from `Source`, where every line ends with LF, so a CRLF would never match.
    let old = old.replace("\r\n", "\n");
    let new = new.replace("\r\n", "\n");
    if old.trim().is_empty() {
        return Err(
            "`old` is empty. To add text, give the line before it as `old`, and both as `new`"
                .into(),
        );
    }
    let exact: Vec<_> = text.match_indices(&old).map(|(at, _)| at).collect();
    if exact.len() == 1 || all && !exact.is_empty() {
        return Ok(text.replace(&old, &new));
    }
    if !exact.is_empty() {
        let places: Vec<_> = exact
            .iter()
            .map(|&at| text[..at].matches('\n').count())
            .collect();
        return Err(not_unique(&places));
    }

    // A model often gets the indentation wrong, and the lines themselves right.
    let lines: Vec<_> = text.lines().collect();
    let wanted: Vec<_> = old.trim_matches('\n').lines().collect();
    let places = find_at_any_indentation(&lines, &wanted);
    match places[..] {
        [] => Err(format!(
            "`old` is not in the file.{}",
            nearest(&lines, &wanted)
        )),
        [at] => {
            let moved = reindented(new.trim_matches('\n'), indent(wanted[0]), indent(lines[at]));
            Ok(spliced(&lines, at..at + wanted.len(), &moved))
        }
        _ => Err(not_unique(&places)),
    }
}

/// The first line of each place where `wanted` stands, apart from the space around its lines.
fn find_at_any_indentation(lines: &[&str], wanted: &[&str]) -> Vec<usize> {
    let mut places = Vec::new();
    for (at, window) in lines.windows(wanted.len()).enumerate() {
        if window
            .iter()
            .zip(wanted)
            .all(|(own, other)| own.trim() == other.trim())
        {
            places.push(at);
        }
    }
    places
}

/// The error for text that starts on each of these lines, from 0.
fn not_unique(places: &[usize]) -> String {
    let numbers: Vec<_> = places.iter().map(|at| (at + 1).to_string()).collect();
    format!(
        "`old` stands in {}, at the lines {}. Include more of the lines around it, or set `all`",
        count(places.len(), "place"),
        text::some_of(&numbers)
    )
}

/// Adds `new` at the end. Refuses a definition that the file has already, which was surely meant to
/// be replaced.
pub fn append(path: &str, text: &str, new: &str) -> Result<String, String> {
    let new = new.replace("\r\n", "\n");
    if let Some(name) = defined_names(path, &new).first()
        && defined_names(path, text).contains(name)
    {
        return Err(format!(
            "{path} has {name} already. To replace it, give `definition`: {name}"
        ));
    }
    let needs_empty_line = !text.is_empty() && !new.starts_with('\n');
    let gap = if needs_empty_line { "\n" } else { "" };
    Ok(format!("{text}{gap}{}\n", new.trim_end()))
}

fn defined_names(path: &str, text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().collect();
    let definitions = outline::of_file(path, &lines).into_iter();
    definitions.map(|definition| definition.name).collect()
}

/// Does what [`replace_text`] does, within some of a file's lines.
pub fn replace_within(
    lines: &[&str],
    range: Range<usize>,
    old: &str,
    new: &str,
    all: bool,
) -> Result<String, String> {
    // Empty lines in front keep the line numbers of an error true.
    let padding = "\n".repeat(range.start);
    let padded = format!("{padding}{}\n", lines[range.clone()].join("\n"));
    let edited = replace_text(&padded, old, new, all)?;
    let part = edited
        .strip_prefix(&padding)
        .unwrap_or(edited.trim_start_matches('\n'));
    Ok(spliced(lines, range, part))
}

/// A sentence that shows the lines most like `wanted`, for another try.
fn nearest(lines: &[&str], wanted: &[&str]) -> String {
    const MIN_LIKENESS: f64 = 0.6;
    const MAX_LINES: usize = 12;
    let wanted = &wanted[..wanted.len().min(MAX_LINES)];
    let closest = lines
        .windows(wanted.len())
        .map(|window| likeness(window, wanted))
        .enumerate()
        .max_by(|(_, one), (_, other)| one.total_cmp(other));
    match closest {
        Some((at, likeness)) if likeness >= MIN_LIKENESS => {
            let shown = lines[at..at + wanted.len()].join("\n");
            format!(" The closest text is at line {}:\n{shown}", at + 1)
        }
        _ => " Read the file, and copy the text exactly".into(),
    }
}

/// How alike two equally long lists of lines are, from 0 to 1.
fn likeness(lines: &[&str], others: &[&str]) -> f64 {
    let pairs = lines.iter().zip(others);
    let total: f64 = pairs
        .map(|(line, other)| strsim::sorensen_dice(line, other))
        .sum();
    total / lines.len() as f64
}

/// The one definition called `name` or `Class.name`.
pub fn definition(path: &str, lines: &[&str], name: &str) -> Result<Definition, String> {
    let mut found = outline::named(path, lines, name);
    if found.len() > 1 {
        let places: Vec<_> = found
            .iter()
            .map(|(name, definition)| format!("{name} at line {}", definition.header + 1))
            .collect();
        return Err(format!(
            "{name} is not unique in {path}: {}",
            text::some_of(&places)
        ));
    }
    match found.pop() {
        Some((_, definition)) => Ok(definition),
        None => Err(format!(
            "{path} has no definition called {name}. It has: {}",
            closest_names(path, lines, name)
        )),
    }
}

/// A list of the file's definitions, with those most like `name` first.
fn closest_names(path: &str, lines: &[&str], name: &str) -> String {
    let definitions = outline::qualified(path, lines).into_iter();
    let mut names: Vec<_> = definitions.map(|(name, _)| name).collect();
    if names.is_empty() {
        return "none".into();
    }
    names.sort_by(|one, other| {
        strsim::sorensen_dice(other, name).total_cmp(&strsim::sorensen_dice(one, name))
    });
    text::some_of(&names)
}

/// Puts `new` in the place of `old`. The comments and decorators above that stay, unless `new`
/// brings its own.
pub fn replace_definition(lines: &[&str], old: &Definition, new: &str) -> String {
    let new = new.replace("\r\n", "\n");
    let new = new.trim_matches('\n').trim_end();
    if new.is_empty() {
        return spliced(lines, with_spacing(lines, old), "");
    }
    let first = new.lines().next().unwrap_or_default();
    let mut above = old.lines.start..old.header;
    let start = if let Some(repeated) = above.find(|&at| lines[at].trim() == first.trim()) {
        repeated
    } else if signs::is_comment(first) || first.trim_start().starts_with('@') {
        old.lines.start
    } else {
        old.header
    };
    let moved = reindented(new, indent(first), indent(lines[old.header]));
    spliced(lines, start..old.lines.end, &moved)
}

/// The lines that go when a definition is deleted: its own, its comments, and the blank lines on
/// one side of it.
fn with_spacing(lines: &[&str], definition: &Definition) -> Range<usize> {
    let Range { start, end } = definition.lines;
    let before = lines[..start].iter().rev();
    let blank_before = before.take_while(|line| is_blank(line)).count();
    let blank_after = lines[end..]
        .iter()
        .take_while(|line| is_blank(line))
        .count();
    let depth = indent(lines[definition.header]).len();
    let next = lines.get(end + blank_after);
    // The blank lines after the last member set its class apart from what follows.
    if next.is_none_or(|line| indent(line).len() < depth) {
        start - blank_before..end
    } else {
        start..end + blank_after
    }
}

/// `text` with the indentation `from` at the start of each line changed to `to`.
fn reindented(text: &str, from: &str, to: &str) -> String {
    text.lines()
        .map(|line| match line.strip_prefix(from) {
            Some(rest) if !is_blank(line) => format!("{to}{rest}\n"),
            _ => format!("{line}\n"),
        })
        .collect()
}

/// The text of `lines`, with `new` in the place of the `old` ones.
fn spliced(lines: &[&str], old: Range<usize>, new: &str) -> String {
    joined(&lines[..old.start]) + new + &joined(&lines[old.end..])
}

fn joined(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

/// Refuses what is about a file and not its content: a diff, a model's thinking, or a code block.
/// What the file held before, it may hold again.
pub fn require_content(path: &str, old: &str, new: &str) -> Result<(), String> {
    let known = signs_of_a_reply(path, old);
    let mut found = signs_of_a_reply(path, new).into_iter();
    match found.find(|what| !known.contains(what)) {
        Some(what) => Err(format!(
            "that would put {what} into {path}. Give the text itself, as the file is to have it"
        )),
        None => Ok(()),
    }
}

/// Names the parts of `text` that belong in a reply, and not in the file at `path`.
fn signs_of_a_reply(path: &str, text: &str) -> Vec<&'static str> {
    let (blocks, outside) = reply::blocks_in(text);
    let is_one_block = blocks.len() == 1 && outside.concat().trim().is_empty();
    // A document may show a diff in a block, and a program that parses may have one in a string.
    let mut bare_lines: Vec<&str> = Vec::new();
    if Parsed::new(path, text).is_none_or(|parsed| parsed.error().is_some()) {
        bare_lines.extend(&outside);
        if is_one_block {
            bare_lines.extend(blocks[0].lines());
        }
    }

    let mut found = Vec::new();
    if is_diff(&bare_lines) && !path.ends_with(".patch") && !path.ends_with(".diff") {
        found.push("a diff");
    }
    if any_starts_with(&bare_lines, "</think>") {
        found.push("your thinking");
    }
    if let Some(fence) = opening_fence(text) {
        // A Markdown file may start with a code block, unless that wraps the whole document.
        let wraps_markdown = is_one_block && (fence.ends_with("md") || fence.ends_with("markdown"));
        if wraps_markdown || !is_markdown(path) {
            found.push("a code block");
        }
    }
    found
}

/// Whether these lines are in one of the formats that models write edits in.
fn is_diff(lines: &[&str]) -> bool {
    any_starts_with(lines, "@@ -")
        || any_starts_with(lines, "--- a/") && any_starts_with(lines, "+++ b/")
        || any_starts_with(lines, "<<<<<<< SEARCH")
        || any_starts_with(lines, "*** Begin Patch")
}

fn any_starts_with(lines: &[&str], start: &str) -> bool {
    lines.iter().any(|line| line.starts_with(start))
}

/// A text's first line, if that opens a code block.
fn opening_fence(text: &str) -> Option<&str> {
    let first = text.trim_start().lines().next();
    first.filter(|line| line.starts_with("```") || line.starts_with("~~~"))
}

fn is_markdown(path: &str) -> bool {
    [".md", ".mdx", ".markdown"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// Fails if `new` has a syntax error, unless the grammar does not understand `old` either.
pub fn require_syntax(path: &str, old: &str, new: &str) -> Result<(), String> {
    let Some(blamed) = first_error(path, new) else {
        return Ok(());
    };
    // The file may use syntax that the grammar lacks, or the edit may be one step in repairing it.
    if first_error(path, old).is_some() {
        return Ok(());
    }
    // A parser that is lost blames the whole file, but the fault cannot be before the first edit.
    let pairs = old.lines().zip(new.lines());
    let first_edit = pairs.take_while(|(was, is)| was == is).count();
    let at = blamed.max(first_edit);
    let line = text::shorten(new.lines().nth(at).unwrap_or_default(), 120);
    Err(format!(
        "{path} would no longer parse, at line {}: {line}",
        at + 1
    ))
}

fn first_error(path: &str, text: &str) -> Option<usize> {
    Parsed::new(path, text)?.error()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_a_draft_or_a_block_is_no_content_and_a_document_may_show_one() {
        let diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n";
        for (path, text, is_content) in [
            ("README.md", diff.to_owned(), false),
            ("README.md", format!("```diff\n{diff}```\n"), false),
            (
                "a.css",
                "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n".into(),
                false,
            ),
            (
                "a.css",
                "```css\na {}\n```\nThat styles links.".into(),
                false,
            ),
            ("a.txt", "draft\n</think>\nanswer".into(), false),
            ("README.md", format!("# Use\n```diff\n{diff}```\n"), true),
            ("a.py", format!("DIFF = \"\"\"\n{diff}\"\"\"\n"), true),
            ("fix.patch", diff.into(), true),
        ] {
            assert_eq!(
                require_content(path, "", &text).is_ok(),
                is_content,
                "{path}: {text}"
            );
        }
    }

    const CLASSES: &str = "class A:\n    @cache\n    def f(self):\n        return 1\n\nclass B:\n    def f(self):\n        return 1\n";

    #[test]
    fn text_is_replaced_only_where_it_is_unique_and_a_miss_shows_the_closest() {
        assert!(
            replace_text(CLASSES, "return 1", "", false)
                .unwrap_err()
                .contains("2 places, at the lines 4, 8")
        );
        assert_eq!(
            replace_text(CLASSES, "return 1", "return 2", true).unwrap(),
            CLASSES.replace('1', "2")
        );
        assert!(
            replace_text(CLASSES, "@cached", "", false)
                .unwrap_err()
                .ends_with("line 2:\n    @cache")
        );
        assert!(
            replace_text("", "a\nb", "", false)
                .unwrap_err()
                .contains("not in the file")
        );
    }

    #[test]
    fn lines_are_found_at_any_indentation_and_replaced_at_their_own() {
        let edited = replace_text(
            CLASSES,
            "@cache\ndef f(self):",
            "def g(self):\n    pass",
            false,
        )
        .unwrap();
        assert!(
            edited.starts_with("class A:\n    def g(self):\n        pass\n        return 1\n"),
            "{edited}"
        );
    }

    #[test]
    fn a_definition_is_named_with_its_class_and_keeps_its_decorator_and_depth() {
        let lines: Vec<_> = CLASSES.lines().collect();
        let find = |name| definition("a.py", &lines, name);
        assert!(
            find("f")
                .unwrap_err()
                .ends_with("A.f at line 3, B.f at line 7")
        );
        assert!(find("g").unwrap_err().contains("no definition called g"));
        for new in [
            "def f(self):\n    return 2",
            "    @cache\n    def f(self):\n        return 2\n",
        ] {
            assert_eq!(
                replace_definition(&lines, &find("A.f").unwrap(), new),
                CLASSES.replacen('1', "2", 1)
            );
        }
    }

    #[test]
    fn a_deleted_definition_leaves_the_spacing_as_if_it_had_never_been_there() {
        let class = "class A:\n    def a(self): ...\n\n    def b(self): ...\n";
        let text = format!("{class}\n\ndef c(): ...\n\n\ndef d(): ...\n");
        let lines: Vec<_> = text.lines().collect();
        for (name, gone) in [
            ("a", "    def a(self): ...\n\n"),
            ("b", "\n    def b(self): ...\n"),
            ("c", "def c(): ...\n\n\n"),
            ("d", "\n\ndef d(): ...\n"),
        ] {
            let found = definition("a.py", &lines, name).unwrap();
            assert_eq!(
                replace_definition(&lines, &found, ""),
                text.replace(gone, "")
            );
        }
    }

    #[test]
    fn within_a_range_the_rest_stays_and_lines_keep_their_numbers() {
        let lines: Vec<_> = CLASSES.lines().collect();
        assert_eq!(
            replace_within(&lines, 5..8, "B", "C", false).unwrap(),
            CLASSES.replace('B', "C")
        );
        assert!(
            replace_within(&lines, 5..8, ":", "", false)
                .unwrap_err()
                .contains("lines 6, 7")
        );
    }

    #[test]
    fn text_is_appended_unless_it_defines_something_again() {
        assert_eq!(append("a.md", "# A\n", "More.").unwrap(), "# A\n\nMore.\n");
        assert!(
            append("a.py", CLASSES, "class B:\n    pass")
                .unwrap_err()
                .contains("has B already")
        );
    }

    #[test]
    fn only_an_edit_that_breaks_the_syntax_is_refused() {
        assert!(
            require_syntax("a.py", "x = 1\n", "x = (\n")
                .unwrap_err()
                .contains("line 1: x = (")
        );
        assert!(
            require_syntax("a.py", "x = (\n", "y = (\n").is_ok()
                && require_syntax("a.txt", "", "(").is_ok()
        );
    }
}
