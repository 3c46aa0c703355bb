//! Replaces a piece of a file's text, or says why that cannot be done. Pure.

use std::ops::Range;

use super::Parsed;
use super::outline::{self, Definition, indent, is_blank};
use crate::text::{self, count};

/// `old` must stand in `text` once, unless `all` are to be replaced. Whole lines are found whatever
/// their indentation, and `new` is then moved as far.
pub fn replace_text(text: &str, old: &str, new: &str, all: bool) -> Result<String, String> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old.trim().is_empty() {
        return Err(
            "`old` is empty. To add text, give the line before it as `old`, and both as `new`"
                .into(),
        );
    }
    let lines: Vec<_> = text.lines().collect();
    let wanted: Vec<_> = old.trim_matches('\n').lines().collect();
    let line_of = |(at, _): (usize, &str)| text[..at].matches('\n').count();
    let mut places: Vec<_> = text.match_indices(&old).map(line_of).collect();
    if places.len() == 1 || all && !places.is_empty() {
        return Ok(text.replace(&old, &new));
    }
    if places.is_empty() {
        let is_alike = |window: &[&str]| {
            window
                .iter()
                .map(|a| a.trim())
                .eq(wanted.iter().map(|b| b.trim()))
        };
        places.extend(
            lines
                .windows(wanted.len())
                .enumerate()
                .filter(|(_, w)| is_alike(w))
                .map(|(at, _)| at),
        );
    }
    match places[..] {
        [] => Err(format!(
            "`old` is not in the file.{}",
            nearest(&lines, &wanted)
        )),
        [at] => {
            let new = reindented(new.trim_matches('\n'), indent(wanted[0]), indent(lines[at]));
            Ok(spliced(&lines, at..at + wanted.len(), &new))
        }
        _ => {
            let numbers: Vec<_> = places.iter().map(|at| (at + 1).to_string()).collect();
            Err(format!(
                "`old` stands in {}, at the lines {}. Include more of the lines around it, or set `all`",
                count(places.len(), "place"),
                text::some_of(&numbers)
            ))
        }
    }
}

/// Refuses a definition that the file has already, which was surely meant to be replaced.
pub fn append(path: &str, text: &str, new: &str) -> Result<String, String> {
    let new = new.replace("\r\n", "\n");
    let defined = |text: &str| outline::of_file(path, &text.lines().collect::<Vec<_>>());
    let (old, added) = (defined(text), defined(&new));
    match added
        .first()
        .filter(|added| old.iter().any(|old| old.name == added.name))
    {
        Some(twin) => Err(format!(
            "{path} has {0} already. To replace it, give `definition`: {0}",
            twin.name
        )),
        None => Ok(format!(
            "{text}{}{}\n",
            if new.starts_with('\n') || text.is_empty() {
                ""
            } else {
                "\n"
            },
            new.trim_end()
        )),
    }
}

/// As [`replace_text`], within some of a file's lines.
pub fn replace_within(
    lines: &[&str],
    range: Range<usize>,
    old: &str,
    new: &str,
    all: bool,
) -> Result<String, String> {
    // Empty lines in front keep the line numbers of an error true.
    let padding = "\n".repeat(range.start);
    let part = replace_text(
        &format!("{padding}{}\n", lines[range.clone()].join("\n")),
        old,
        new,
        all,
    )?;
    Ok(spliced(
        lines,
        range,
        part.strip_prefix(&padding)
            .unwrap_or(part.trim_start_matches('\n')),
    ))
}

/// The lines that are most like `wanted`, for another try.
fn nearest(lines: &[&str], wanted: &[&str]) -> String {
    const ALIKE: f64 = 0.6;
    const MOST_LINES: usize = 12;
    let wanted = &wanted[..wanted.len().min(MOST_LINES)];
    let likeness = |window: &[&str]| -> f64 {
        window
            .iter()
            .zip(wanted)
            .map(|(a, b)| strsim::sorensen_dice(a, b))
            .sum::<f64>()
            / wanted.len() as f64
    };
    let windows = lines
        .windows(wanted.len())
        .zip(1..)
        .map(|(window, at)| (likeness(window), at, window));
    match windows
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(likeness, ..)| *likeness >= ALIKE)
    {
        Some((_, at, window)) => {
            format!(" The closest text is at line {at}:\n{}", window.join("\n"))
        }
        None => " Read the file, and copy the text exactly".into(),
    }
}

/// The one definition called `name` or `Holder.name`.
pub fn definition(path: &str, lines: &[&str], name: &str) -> Result<Definition, String> {
    let mut found = outline::named(path, lines, name);
    match found.len() {
        1 => Ok(found.remove(0).1),
        0 => {
            let mut names: Vec<_> = outline::qualified(path, lines)
                .into_iter()
                .map(|(name, _)| name)
                .collect();
            names.sort_by(|a, b| {
                strsim::sorensen_dice(b, name).total_cmp(&strsim::sorensen_dice(a, name))
            });
            let others = if names.is_empty() {
                "none".into()
            } else {
                text::some_of(&names)
            };
            Err(format!(
                "{path} has no definition called {name}. It has: {others}"
            ))
        }
        _ => {
            let places: Vec<_> = found
                .iter()
                .map(|(name, d)| format!("{name} at line {}", d.header + 1))
                .collect();
            Err(format!(
                "{name} is not unique in {path}: {}",
                text::some_of(&places)
            ))
        }
    }
}

/// The comments and decorators above `old` stay, unless `new` brings its own.
pub fn replace_definition(lines: &[&str], old: &Definition, new: &str) -> String {
    let new = new.replace("\r\n", "\n");
    let new = new.trim_matches('\n').trim_end();
    let first = new.lines().next().unwrap_or_default();
    let is_lead =
        |line: &str| crate::lang::signs::is_comment(line) || line.trim_start().starts_with('@');
    let start = match lines[old.lines.start..old.header]
        .iter()
        .position(|line| line.trim() == first.trim())
    {
        _ if new.is_empty() => old.lines.start,
        Some(at) => old.lines.start + at,
        None if is_lead(first) => old.lines.start,
        None => old.header,
    };
    spliced(
        lines,
        start..old.lines.end,
        &reindented(new, indent(first), indent(lines[old.header])),
    )
}

fn reindented(text: &str, from: &str, to: &str) -> String {
    let moved = |line: &str| match line.strip_prefix(from) {
        Some(rest) if !is_blank(line) => format!("{to}{rest}\n"),
        _ => format!("{line}\n"),
    };
    text.lines().map(moved).collect()
}

fn spliced(lines: &[&str], old: Range<usize>, new: &str) -> String {
    let joined = |lines: &[&str]| {
        lines
            .iter()
            .flat_map(|line| [line, "\n"])
            .collect::<String>()
    };
    joined(&lines[..old.start]) + new + &joined(&lines[old.end..])
}

/// Refuses what is about a file and not its content: a diff, a model's thinking, or a code block.
/// What the file held before, it may hold again.
pub fn require_content(path: &str, old: &str, new: &str) -> Result<(), String> {
    let is_prose = [".md", ".mdx", ".markdown"]
        .iter()
        .any(|ending| path.ends_with(ending));
    let signs = |text: &str| {
        let (blocks, outside) = crate::model::reply::blocks_in(text);
        let fence = text
            .trim_start()
            .lines()
            .next()
            .filter(|line| line.starts_with("```") || line.starts_with("~~~"));
        let is_wrapped = blocks.len() == 1 && outside.concat().trim().is_empty();
        let is_block = fence.is_some_and(|fence| {
            !is_prose || is_wrapped && (fence.ends_with("md") || fence.ends_with("markdown"))
        });
        // A document may show a diff, and a program may have one in a string.
        let is_free = Parsed::new(path, text).is_none_or(|parsed| parsed.error().is_some());
        let has = |start: &str| {
            is_free
                && (outside.iter().any(|line| line.starts_with(start))
                    || is_wrapped && blocks[0].lines().any(|line| line.starts_with(start)))
        };
        let is_diff = has("@@ -")
            || has("--- a/") && has("+++ b/")
            || has("<<<<<<< SEARCH")
            || has("*** Begin Patch");
        [
            (
                is_diff && !path.ends_with(".patch") && !path.ends_with(".diff"),
                "a diff",
            ),
            (has("</think>"), "your thinking"),
            (is_block, "a code block"),
        ]
    };
    match signs(new)
        .into_iter()
        .zip(signs(old))
        .find(|((is, _), (was, _))| *is && !was)
    {
        Some(((_, what), _)) => Err(format!(
            "that would put {what} into {path}. Give the text itself, as the file is to have it"
        )),
        None => Ok(()),
    }
}

/// Fails if `new` has a syntax error, unless the grammar does not understand `old` either.
pub fn require_syntax(path: &str, old: &str, new: &str) -> Result<(), String> {
    let error = |text: &str| Parsed::new(path, text)?.error();
    match error(new).filter(|_| error(old).is_none()) {
        None => Ok(()),
        Some(at) => {
            // A parser that is lost blames the whole file.
            let at = at.max(
                old.lines()
                    .zip(new.lines())
                    .take_while(|(old, new)| old == new)
                    .count(),
            );
            let line = text::shorten(new.lines().nth(at).unwrap_or_default(), 120);
            Err(format!(
                "{path} would no longer parse, at line {}: {line}",
                at + 1
            ))
        }
    }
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
