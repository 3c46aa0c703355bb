//! Chooses the parts of a file that an edit rewrites, and what else of it the model needs to see.

use std::ops::Range;

use super::outline::{self, Definition, constant, indent, is_blank, mentions, starts_import};
use super::request::Words;

/// A file up to this size may be rewritten whole.
const WHOLE_LINES: usize = 120;
const WHOLE_BYTES: usize = 5000;
/// Of the imports, constants and helpers shown beside a part.
const REFERENCE_BYTES: usize = 1200;
/// A longer helper is shown by its signature.
const HELPER_LINES: usize = 12;

fn is_small(lines: &[&str]) -> bool {
    lines.len() <= WHOLE_LINES && lines.iter().map(|line| line.len()).sum::<usize>() <= WHOLE_BYTES
}

pub struct File<'a> {
    pub lines: Vec<&'a str>,
    /// The lines that are open to an edit, and the definitions among them.
    editable: Range<usize>,
    pub definitions: Vec<Definition>,
}

impl<'a> File<'a> {
    pub fn new(path: &str, text: &'a str, words: &Words) -> Self {
        let lines: Vec<_> = text.split_terminator('\n').collect();
        let editable = if words.is_about_tests() { 0..lines.len() } else { outline::without_tests(&lines) };
        let mut definitions = outline::of_file(path, &lines);
        definitions.retain(|d| d.lines.end <= editable.end);
        Self { lines, editable, definitions }
    }

    /// The definitions that the request names, or else the one function that a failing check does.
    /// A name that is written as code outranks one that may be a plain word.
    fn named(&self, words: &Words) -> Vec<&Definition> {
        let fits = |d: &&Definition| !d.has_members || is_small(&self.lines[d.lines.clone()]);
        let by = |names: &dyn Fn(&str) -> bool| -> Vec<_> {
            self.definitions.iter().filter(|d| names(&d.name)).filter(fits).collect()
        };
        let mut named = by(&|name| words.names(name));
        if named.iter().any(|d| !d.has_members && words.stresses(&d.name)) {
            named.retain(|d| words.stresses(&d.name) || words.lists(&d.name));
        }
        // Of namesakes, the request means those whose class it names. If that leaves several, the
        // model is asked.
        let is_qualified = |d: &Definition| {
            let holders =
                self.definitions.iter().filter(|outer| outer.has_members && outer.lines.contains(&d.header));
            let names_type = |header: usize| {
                words.identifiers().iter().any(|word| {
                    *word != d.name
                        && word.starts_with(char::is_uppercase)
                        && mentions(self.lines[header], word)
                })
            };
            holders.map(|outer| outer.header).chain([d.header]).any(names_type)
        };
        let all = named.clone();
        named.retain(|d| {
            let rivals = || all.iter().filter(|other| other.name == d.name && other.header != d.header);
            rivals().next().is_none()
                || words.retires(&d.name)
                || is_qualified(d) && !rivals().any(|rival| is_qualified(rival))
        });
        if all.is_empty() {
            named = by(&|name| mentions(words.clues(), name));
            named.retain(|d| !d.has_members);
            named.truncate(usize::from(named.len() == 1));
        }
        let holds = |outer: &Definition, inner: &Definition| {
            inner.header > outer.header && outer.lines.contains(&inner.header)
        };
        named.iter().filter(|outer| !named.iter().any(|inner| holds(outer, inner))).copied().collect()
    }

    /// The parts to rewrite. A small file is one part, unless the request is about one function in
    /// it. Of a large one, they are the definitions and constants that the request names, with the
    /// users of any that it renames or removes; there may be none.
    pub fn scopes(&self, words: &Words, widen: bool) -> Vec<Range<usize>> {
        let named = self.named(words);
        let sets_constant = |line: &&str| constant(line).is_some_and(|name| words.names(name));
        if is_small(&self.lines[self.editable.clone()]) {
            let reaches_further = |d: &Definition| {
                let wanted =
                    words.implements().is_some_and(|name| self.definitions.iter().all(|d| d.name != name));
                let outside = self.lines[..d.lines.start].iter().chain(&self.lines[d.lines.end..]);
                wanted
                    || words.restructures()
                    || outside.copied().any(|line| sets_constant(&line))
                    || widen && self.used_by(d.lines.clone()).next().is_some()
            };
            return match named[..] {
                [one] if !one.has_members && !reaches_further(one) => vec![one.lines.clone()],
                _ => vec![self.editable.clone()],
            };
        }
        let retired: Vec<_> = named.iter().map(|d| &d.name).filter(|name| words.retires(name)).collect();
        let is_wanted = |line: &&str| sets_constant(line) || retired.iter().any(|name| mentions(line, name));
        let others = self
            .parts()
            .into_iter()
            .map(|(_, part)| part)
            .filter(|part| self.lines[part.clone()].iter().any(is_wanted));
        let mut scopes: Vec<Range<usize>> = Vec::new();
        for part in named.iter().map(|d| d.lines.clone()).chain(others) {
            if scopes.iter().all(|scope| scope.end <= part.start || part.end <= scope.start) {
                scopes.push(part);
            }
        }
        scopes.sort_by_key(|scope| scope.start);
        scopes
    }

    fn uses(&self, scope: &Range<usize>, name: &str) -> bool {
        self.lines[scope.clone()].iter().any(|line| mentions(line, name))
    }

    /// The other definitions that these lines mention.
    fn used_by(&self, scope: Range<usize>) -> impl Iterator<Item = &Definition> {
        let is_apart = move |d: &Definition, scope: &Range<usize>| {
            d.lines.end <= scope.start || scope.end <= d.lines.start
        };
        self.definitions.iter().filter(move |d| is_apart(d, &scope) && self.uses(&scope, &d.name))
    }

    /// What a part needs from the rest of its file: its class, the constants and helpers that it
    /// uses, and the imports, as far as there is room.
    pub fn reference(&self, scope: &Range<usize>) -> String {
        let is_whole_small = is_small(&self.lines[self.editable.clone()]);
        let holders =
            self.definitions.iter().filter(|d| d.header < scope.start && d.lines.contains(&scope.start));
        let mut wanted: Vec<_> = holders.map(|d| d.header..d.header + 1).collect();
        let statement = |at: usize| {
            let goes_on = |line: &&&str| {
                !is_blank(line) && (!indent(line).is_empty() || line.starts_with([')', ']', '}']))
            };
            at..at + 1 + self.lines[at + 1..].iter().take_while(goes_on).count()
        };
        let outside = || self.editable.clone().filter(|at| !scope.contains(at));
        let is_needed = |at: &usize| {
            constant(self.lines[*at]).is_some_and(|name| is_whole_small || self.uses(scope, name))
        };
        let is_free = |at: &usize| self.definitions.iter().all(|d| !d.lines.contains(at));
        wanted.extend(outside().filter(is_needed).filter(is_free).map(statement));
        let neighbours =
            self.definitions.iter().filter(|d| is_whole_small && !d.has_members && d.lines != *scope);
        wanted.extend(
            self.used_by(scope.clone()).chain(neighbours.filter(|d| !scope.contains(&d.header))).map(|d| {
                let signature_end = d.docstring.as_ref().map_or(d.header + 1, |docstring| docstring.start);
                d.header..if d.lines.end - d.header <= HELPER_LINES { d.lines.end } else { signature_end }
            }),
        );
        wanted.extend(outside().filter(|&at| starts_import(self.lines[at])).map(statement));

        let (mut shown, mut room) = (std::collections::BTreeSet::new(), REFERENCE_BYTES);
        for range in wanted {
            let size =
                range.clone().filter(|at| !shown.contains(at)).map(|at| self.lines[at].len() + 1).sum();
            if let Some(left) = room.checked_sub(size) {
                room = left;
                shown.extend(range);
            }
        }
        shown.into_iter().flat_map(|at| [self.lines[at], "\n"]).collect()
    }

    /// Divides the file for the model to choose from: into functions, and between them into runs
    /// of paragraphs. Each part comes with the line that stands for it.
    pub fn parts(&self) -> Vec<(usize, Range<usize>)> {
        let (mut parts, mut at, end) = (Vec::new(), 0, self.editable.end);
        let functions =
            self.definitions.iter().filter(|d| !d.has_members).map(|d| (d.header, d.lines.clone()));
        for (header, next) in functions.chain([(end, end..end)]) {
            if next.start < at {
                continue;
            }
            while let Some(start) = (at..next.start).find(|&at| !is_blank(self.lines[at])) {
                let ends = |&end: &usize| end - start >= 60 || end - start >= 20 && is_blank(self.lines[end]);
                at = (start..next.start).find(ends).unwrap_or(next.start);
                parts.push((start, start..at));
            }
            at = next.end;
            parts.extend((!next.is_empty()).then_some((header, next)));
        }
        parts
    }
}

#[cfg(test)]
#[expect(clippy::single_range_in_vec_init)]
mod tests {
    use super::*;

    const SMALL: &str = "import os\nLIMIT = 5\n\ndef foo():\n    return LIMIT\n\ndef value():\n    foo()\n\n";

    fn scopes(text: &str, words: Words, widen: bool) -> Vec<Range<usize>> {
        File::new("a.py", text, &words).scopes(&words, widen)
    }

    #[test]
    fn a_large_file_offers_what_the_request_or_a_failing_check_names() {
        let text = format!("{SMALL}{}", "def other():\n    pass\n".repeat(100));
        let of = |request| scopes(&text, Words::new(request, &[]), false);
        assert_eq!(of("rename foo to bar"), [3..5, 6..8]);
        assert_eq!(of("set LIMIT to 30 for foo"), [0..3, 3..5]);
        assert_eq!(of("foo() gives the wrong value"), [3..5]);
        assert_eq!(of("fix foo() and value"), [3..5, 6..8]);
        assert_eq!(scopes(&text, Words::new("it crashes", &[]).with_clues("line 5, in foo"), false), [3..5]);
        assert_eq!(
            File::new("a.py", &text, &Words::new("", &[])).reference(&(6..8)),
            "import os\ndef foo():\n    return LIMIT\n"
        );
    }

    #[test]
    fn of_namesakes_only_the_one_in_the_named_class_is_rewritten() {
        let class = |name| format!("class {name}:\n    def area(self):\n        pass\n");
        let text =
            format!("{}{}{}", class("Circle"), class("Square"), "def other():\n    pass\n".repeat(100));
        assert_eq!(scopes(&text, Words::new("fix Square.area", &[]), false), [4..6]);
        assert!(scopes(&text, Words::new("fix area()", &[]), false).is_empty());
    }

    #[test]
    fn a_small_file_is_rewritten_whole_unless_one_function_is_meant() {
        let of = |request, widen| scopes(SMALL, Words::new(request, &[]), widen);
        assert_eq!(of("fix value", false), [6..8]);
        for (request, widen) in
            [("fix value", true), ("add bar beside foo", false), ("implement bar like foo", false)]
        {
            assert_eq!(of(request, widen), [0..9], "{request}");
        }
    }
}
