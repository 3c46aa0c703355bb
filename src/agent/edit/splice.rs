//! Puts a reply in the place of the lines that it rewrites, or says why that would do damage.
//!
//! Models leave things out: other functions, imports, comments. What the request did not ask to
//! remove is kept, and a reply that cannot be placed with certainty is refused whole.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::outline::{self, Definition, indent, is_blank, is_import};
use crate::agent::request::Words;

type Lines = Vec<String>;

/// The error completes the sentence "The reply was refused because …".
pub fn apply(file: &[&str], scope: Range<usize>, reply: &str, words: &Words) -> Result<String, String> {
    let scope = trim(file, scope);
    let old = &file[scope.clone()];
    let reply: Vec<_> = reply.lines().collect();
    let mut new = &reply[trim(&reply, 0..reply.len())];
    if let Some(line) =
        new.iter().find(|line| elides(line) && !old.iter().any(|old| old.trim() == line.trim()))
    {
        return Err(format!("`{}` stands in place of real code", line.trim()));
    }
    let mut imports = Vec::new();
    if file[..scope.start].iter().any(|line| !is_blank(line)) && !old.iter().any(|line| is_import(line)) {
        let count = new.iter().take_while(|line| is_import(line) || is_blank(line)).count();
        imports.extend(new[..count].iter().copied().filter(|line| is_import(line)));
        new = &new[count..];
    }
    if new.is_empty() {
        return Err("it is empty".into());
    }
    let new = if words.is_about_indentation() { owned(new) } else { indent_like(old, new) };
    let new = borrowed(&new);
    let mut merged =
        if leaves_out(old, &new, words) { fill_in(old, &new, &mut imports)? } else { owned(&new) };
    if !(words.is_about_comments() && words.removes()) {
        merged = keep_comments(old, &borrowed(&merged));
    }
    check_losses(old, &borrowed(&merged), words)?;
    let mut all = [&file[..scope.start], &borrowed(&merged), &file[scope.end..]].concat();
    add_imports(&mut all, imports);
    Ok(all.iter().flat_map(|line| [line, "\n"]).collect())
}

fn owned(lines: &[&str]) -> Lines {
    lines.iter().map(|&line| line.into()).collect()
}

fn borrowed(lines: &[String]) -> Vec<&str> {
    lines.iter().map(String::as_str).collect()
}

fn outermost(lines: &[&str]) -> Vec<Definition> {
    outline::definitions(lines, 0..lines.len())
}

/// Without the blank lines at either end.
fn trim(lines: &[&str], range: Range<usize>) -> Range<usize> {
    let start = range.clone().find(|&at| !is_blank(lines[at])).unwrap_or(range.start);
    start..range.rev().find(|&at| !is_blank(lines[at])).map_or(start, |last| last + 1)
}

fn elides(line: &str) -> bool {
    static ELISION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(concat!(
            r"(?i)^\s*(#|//|/\*|\{/\*|<!--|--|\(|\[|\.\.\.|…)\W*(",
            r"(the )?(rest|remainder) of (the |your )?(\w+ )?(file|code|function|class|module|method|implementation|document)",
            r"|(keep |your |all )?(existing|previous|original|remaining|other) (code|functions?|methods?|imports?|content|implementation|logic)\W*(here|\.\.\.|…|$|\w* ?(unchanged|the same|omitted|as before))",
            r"|(\w+ ){0,4}(remains?|stays?) (the same|unchanged)\W*$|unchanged\W*$|same as (before|above)|omitted for brevity",
            r"|(其余|其他|其它|原有|以下).{0,6}(不变|省略))",
            r"|^\s*(#|//|/\*|<!--)\s*(\.\.\.|…)\W*$"
        ))
        .expect("a valid pattern")
    });
    ELISION.is_match(line)
}

/// Gives the reply the file's tabs or spaces, and the depth of the part that it replaces.
fn indent_like(old: &[&str], new: &[&str]) -> Lines {
    let step = |lines: &[&str]| {
        let depths = lines.iter().filter(|line| !is_blank(line)).map(|line| indent(line));
        depths.filter(|d| d.len() > 1 && !d.contains('\t')).map(str::len).min()
    };
    let tabs = |lines: &[&str]| lines.iter().any(|line| line.starts_with('\t'));
    let convert = |line: &&str| match (tabs(old), step(old), step(new)) {
        (true, None, Some(step)) if !indent(line).contains('\t') => {
            let depth = indent(line).len();
            format!("{}{}{}", "\t".repeat(depth / step), " ".repeat(depth % step), line.trim_start())
        }
        (false, Some(step), _) => {
            format!("{}{}", indent(line).replace('\t', &" ".repeat(step)), line.trim_start())
        }
        _ => (*line).to_owned(),
    };
    let mut lines: Lines = new.iter().map(convert).collect();
    let missing = old.first().and_then(|first| indent(first).strip_prefix(indent(&lines[0]))).unwrap_or("");
    for line in lines.iter_mut().filter(|line| !is_blank(line)) {
        line.insert_str(0, missing);
    }
    lines
}

/// The lines outside every definition.
fn loose<'a>(lines: &[&'a str], definitions: &[Definition]) -> Vec<&'a str> {
    let outside =
        |(at, line): &(usize, &&str)| !is_blank(line) && !definitions.iter().any(|d| d.lines.contains(at));
    lines.iter().enumerate().filter(outside).map(|(_, line)| *line).collect()
}

/// Whether the request lets the definition called `name` go. One that names what to remove allows
/// only that.
fn may_go(name: &str, all: &[Definition], words: &Words) -> bool {
    words.removes() && (words.names(name) || !all.iter().any(|d| words.names(&d.name)))
}

/// Whether the reply holds some definitions in place of the whole.
fn leaves_out(old: &[&str], new: &[&str], words: &Words) -> bool {
    let (before, after) = (outermost(old), outermost(new));
    let (Some(first), Some(last), false) = (before.first(), before.last(), after.is_empty()) else {
        return false;
    };
    let lacks_all = |lines: &[&str]| {
        let mut lines = lines.iter().filter(|line| !is_blank(line)).peekable();
        lines.peek().is_some() && lines.all(|line| !new.contains(line))
    };
    let adds_loose = loose(new, &after).iter().any(|line| !is_import(line) && !old.contains(line));
    before.iter().any(|d| !after.iter().any(|a| a.name == d.name) && !may_go(&d.name, &before, words))
        || !adds_loose
            && !words.removes()
            && (lacks_all(&old[..first.lines.start]) || lacks_all(&old[last.lines.end..]))
}

/// Replaces each definition that the reply has, adds its new ones, and keeps all else.
fn fill_in<'a>(old: &[&str], new: &[&'a str], imports: &mut Vec<&'a str>) -> Result<Lines, String> {
    let (before, after) = (outermost(old), outermost(new));
    for line in loose(new, &after).into_iter().filter(|line| !old.contains(line)) {
        match is_import(line) {
            true => imports.push(line),
            false => return Err("it leaves out existing code".into()),
        }
    }
    let members = outline::with_members(old, 0..old.len());
    let gap = if old.windows(2).any(|pair| pair.iter().all(|line| is_blank(line))) { 2 } else { 1 };
    let mut places: Vec<(Range<usize>, Lines)> = Vec::new();
    for definition in &after {
        let text = &new[definition.lines.clone()];
        let namesakes: Vec<_> = members.iter().filter(|d| d.name == definition.name).collect();
        places.push(match namesakes[..] {
            [] => {
                let end = before.last().map_or(old.len(), |last| last.lines.end);
                (end..end, [vec![String::new(); gap], owned(text)].concat())
            }
            [one] => (one.lines.clone(), indent_like(&old[one.lines.clone()], text)),
            _ => {
                return Err(format!(
                    "it leaves out existing code, and several things are called {}",
                    definition.name
                ));
            }
        });
    }
    places.sort_by_key(|(place, _)| place.start);
    if places.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return Err("it defines the same thing twice".into());
    }
    let mut lines = owned(old);
    for (place, text) in places.into_iter().rev() {
        lines.splice(place, text);
    }
    Ok(lines)
}

/// The Python docstring of a definition, or the empty range where one would stand.
fn docstring(lines: &[&str], definition: &Definition) -> Option<Range<usize>> {
    let end = definition.lines.end;
    let start = (definition.header..end).find(|&at| lines[at].trim_end().ends_with(':'))? + 1;
    let first = (start..end).find(|&at| !is_blank(lines[at]))?;
    let opening = lines[first].trim_start().trim_start_matches('r');
    let Some(quotes) = ["\"\"\"", "'''"].into_iter().find(|quotes| opening.starts_with(quotes)) else {
        return Some(start..start);
    };
    let last = (first..end).find(|&at| lines[at].matches(quotes).count() > usize::from(at == first))?;
    Some(start..last + 1)
}

/// Gives back to each definition the comments, decorators and docstring that the reply dropped.
fn keep_comments(old: &[&str], new: &[&str]) -> Lines {
    let [before, after] = [old, new].map(|lines| outline::with_members(lines, 0..lines.len()));
    let mut lines = owned(new);
    for now in after.iter().rev() {
        let mut namesakes = before.iter().filter(|d| d.name == now.name);
        let (Some(was), None) = (namesakes.next(), namesakes.next()) else { continue };
        if let (Some(had), Some(has)) = (docstring(old, was), docstring(new, now))
            && has.is_empty()
            && !had.is_empty()
            && indent(old[had.start]) == indent(new[has.start])
        {
            lines.splice(has, owned(&old[had]));
        }
        let lead = &old[was.lines.start..was.header];
        if now.lines.start == now.header && !lead.iter().all(|line| new[..now.header].contains(line)) {
            lines.splice(now.header..now.header, owned(lead));
        }
    }
    lines
}

fn check_losses(old: &[&str], new: &[&str], words: &Words) -> Result<(), String> {
    let [before, after] = [old, new].map(|lines| outline::with_members(lines, 0..lines.len()));
    let is_lost =
        |d: &&Definition| !after.iter().any(|a| a.name == d.name) && !may_go(&d.name, &before, words);
    if let Some(lost) = before.iter().find(is_lost) {
        return Err(format!("it drops {}", lost.name));
    }
    // A function may well shrink, so only what stands outside the definitions is weighed.
    let [had, has] = [old, new].map(|lines| loose(lines, &outermost(lines)).len());
    match had >= 6 && has * 2 < had && !words.removes() {
        true => Err(format!("it drops {} of {had} lines", had - has)),
        false => Ok(()),
    }
}

/// Adds the missing ones after the file's last import, or else before its first definition.
fn add_imports<'a>(lines: &mut Vec<&'a str>, mut imports: Vec<&'a str>) {
    imports.retain(|import| !lines.contains(import));
    let first = outermost(lines).first().map_or(0, |first| first.lines.start);
    let last_import = lines[..first].iter().rposition(|line| is_import(line));
    if last_import.is_none() && !imports.is_empty() {
        imports.push("");
    }
    let at = last_import.map_or(first, |last| last + 1);
    lines.splice(at..at, imports);
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str =
        "import re\n\n\ndef a():\n    \"\"\"Doc.\"\"\"\n    return 1\n\n\n# Lead.\ndef b():\n    return 2\n";

    fn rewrite(file: &str, reply: &str, request: &str) -> Result<String, String> {
        let lines: Vec<_> = file.lines().collect();
        apply(&lines, 0..lines.len(), reply, &Words::new(request, &[]))
    }

    #[test]
    fn a_comment_in_place_of_code_is_refused() {
        for comment in [
            "# rest of the file unchanged",
            "// ... existing code ...",
            "# ...",
            "# 其余代码不变",
            "/* other methods remain the same */",
        ] {
            let refusal = rewrite(TWO, &format!("def a():\n    return 3\n{comment}\n"), "fix a").unwrap_err();
            assert!(refusal.contains("in place of real code"), "{comment}: {refusal}");
        }
        assert!(!elides("    # Other code calls this, so keep the rest of the name.") && !elides("    ..."));
    }

    #[test]
    fn a_reply_with_one_function_replaces_only_that_function() {
        let expected = TWO.replace("import re\n", "import re\nimport os\n").replace("return 1", "return 3");
        assert_eq!(rewrite(TWO, "import os\ndef a():\n    return 3\n", "fix a").unwrap(), expected);
        assert_eq!(
            rewrite(TWO, "def b():\n    return 3\n", "fix b").unwrap(),
            TWO.replace("return 2", "return 3")
        );
    }

    #[test]
    fn a_reply_with_only_a_new_function_is_added_before_the_exports() {
        let file = "function a() {\n}\n\nmodule.exports = { a };\n";
        let expected = "function a() {\n}\n\nfunction b() {\n}\n\nmodule.exports = { a };\n";
        assert_eq!(rewrite(file, "function b() {\n}\n", "add b").unwrap(), expected);
    }

    #[test]
    fn code_goes_only_when_the_request_says_so() {
        let without_b = "import re\n\n\ndef a():\n    \"\"\"Doc.\"\"\"\n    return 1\n";
        assert_eq!(rewrite(TWO, without_b, "remove b").unwrap(), without_b);
        assert_eq!(rewrite(TWO, without_b, "simplify a").unwrap(), TWO);
        assert_eq!(rewrite(TWO, "print(1)\n", "fix a").unwrap_err(), "it drops a");
        assert_eq!(
            rewrite("class A:\n  def b(s): 1\n  def c(s): 2\n", "class A:\n  def b(s): 3\n", "fix b")
                .unwrap_err(),
            "it drops c"
        );
        assert_eq!(
            rewrite(&"text\n".repeat(10), "text\n", "fix a typo").unwrap_err(),
            "it drops 9 of 10 lines"
        );
        assert_eq!(rewrite(TWO, "\n", "fix a").unwrap_err(), "it is empty");
    }

    #[test]
    fn tabs_stay_tabs() {
        let reply = "func a() {\n    if b {\n        c()\n    }\n}\n";
        assert_eq!(rewrite("func a() {\n\tc()\n}\n", reply, "fix a").unwrap(), reply.replace("    ", "\t"));
    }

    #[test]
    fn a_method_keeps_its_depth_and_its_import_goes_to_the_top() {
        let file = ["import re", "class A:", "    def b(self):", "        return 1", "    def c(self): pass"];
        let new =
            apply(&file, 2..4, "import os\n\ndef b(self):\n    return os.sep\n", &Words::new("fix b", &[]));
        assert_eq!(
            new.unwrap(),
            "import re\nimport os\nclass A:\n    def b(self):\n        return os.sep\n    def c(self): pass\n"
        );
    }

    #[test]
    fn no_reply_panics_or_loses_a_definition() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = [
            "def a():",
            "def b():",
            "class C:",
            "    def d(self):",
            "    x = 1",
            "\ty",
            "",
            "'''",
            "}",
            "fn e() {",
            "# c",
            "import z",
            "\u{3000}字",
        ];
        let mut text = || {
            (0..random.usize(..10))
                .map(|_| format!("{}\n", random.choice(pieces).unwrap()))
                .collect::<String>()
        };
        let names = |text: &str| {
            let lines: Vec<_> = text.lines().collect();
            outermost(&lines).into_iter().map(|d| d.name).collect::<Vec<_>>()
        };
        for _ in 0..3000 {
            let (file, reply) = (text(), text());
            if let Ok(new) = rewrite(&file, &reply, "fix it") {
                assert!(
                    names(&file).iter().all(|name| new.contains(&format!(" {name}"))),
                    "{file}---\n{reply}"
                );
            }
        }
    }
}
