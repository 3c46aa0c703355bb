//! Puts a reply in the place of the lines that it rewrites, or says why that would do damage.
//!
//! Models leave things out: other functions, imports, comments. What the request did not ask to
//! remove is kept, and a reply that cannot be placed with certainty is refused whole.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::outline::{self, Definition, indent, is_blank, is_import, mentions, starts_import};
use crate::agent::request::Words;
use crate::text::pattern;

type Lines = Vec<String>;

/// The error completes the sentence "The reply was refused because …".
pub fn apply(file: &[&str], scope: Range<usize>, reply: &str, words: &Words) -> Result<String, String> {
    let scope = trim(file, scope);
    let old = &file[scope.clone()];
    let reply: Vec<_> = reply.lines().collect();
    let reply = unwrapped(file, &scope, &reply);
    let mut new = &reply[trim(&reply, 0..reply.len())];
    if let Some(line) =
        new.iter().find(|line| elides(line) && !old.iter().any(|old| old.trim() == line.trim()))
    {
        return Err(format!("`{}` stands in place of real code", line.trim()));
    }
    let mut imports = Vec::new();
    if file[..scope.start].iter().any(|line| !is_blank(line)) && !old.iter().any(|line| starts_import(line)) {
        new = take_imports(new, &mut imports);
    }
    let before = outermost(old);
    if new.is_empty() && (before.is_empty() || !before.iter().all(|d| words.retires(&d.name))) {
        return Err("it is empty".into());
    }
    let new = if words.is_about_indentation() || new.is_empty() { owned(new) } else { indent_like(old, new) };
    let new = borrowed(&new);
    let mut merged =
        if leaves_out(old, &new, words) { fill_in(old, &new, &mut imports)? } else { owned(&new) };
    if !(words.is_about_comments() && words.shortens()) {
        merged = keep_comments(old, &borrowed(&merged), words);
    }
    let merged = borrowed(&merged);
    check_losses(old, &merged, words)?;
    imports.retain(|import| !is_unused(import, &merged) || words.restructures());
    imports.extend(dropped_imports(old, &merged).map(String::from));

    let after = &file[scope.end..];
    let gap = if merged.is_empty() { after.iter().take_while(|line| is_blank(line)).count() } else { 0 };
    let mut all = [&file[..scope.start], &merged, &after[gap..]].concat();
    let count = |lines: &[&str], name: &str| outermost(lines).iter().filter(|d| d.name == name).count();
    let elsewhere = [&file[..scope.start], after].concat();
    if let Some(twin) = outermost(&merged)
        .iter()
        .find(|d| count(old, &d.name) == 0 && count(&elsewhere, &d.name) > 0 && count(&all, &d.name) > 1)
    {
        return Err(format!("{} is already defined in another part of the file", twin.name));
    }
    add_imports(&mut all, &imports);
    Ok(all.iter().flat_map(|line| [line, "\n"]).collect())
}

/// A reply for one part may come with its surroundings: the `package` line, or a method's class.
/// Of that class it keeps the method, and the members that are new.
fn unwrapped<'a>(file: &[&str], scope: &Range<usize>, reply: &[&'a str]) -> Vec<&'a str> {
    let is_repeated = |line: &&str| line.starts_with("package ") && file[..scope.start].contains(line);
    let reply: Vec<_> = reply.iter().copied().filter(|line| !is_repeated(line)).collect();
    let (own, all) = (outermost(&file[scope.clone()]), outline::with_members(file, 0..file.len()));
    let holds_part = |name: &str| {
        all.iter().any(|d| d.name == name && d.header < scope.start && d.lines.contains(&scope.start))
    };
    let Some(class) = outermost(&reply).into_iter().find(|d| d.has_members && holds_part(&d.name)) else {
        return reply;
    };
    let is_wanted = |member: &Definition| {
        own.iter().any(|d| d.name == member.name) || all.iter().all(|d| d.name != member.name)
    };
    let members =
        outline::definitions(&reply, class.header + 1..class.lines.end).into_iter().filter(is_wanted);
    let imports = reply[..class.lines.start].iter().copied().filter(|line| is_import(line));
    imports.chain(members.flat_map(|member| [""].into_iter().chain(reply[member.lines].to_vec()))).collect()
}

/// Adds `code` after the lines of `neighbour` and at their depth, and changes no other line.
pub fn insert(file: &[&str], neighbour: Range<usize>, code: &str, imports: &[String]) -> String {
    let lines: Vec<_> = code.lines().collect();
    let own_depth = lines.first().map_or("", |first| indent(first));
    let lines: Vec<_> = lines.iter().map(|line| line.strip_prefix(own_depth).unwrap_or(line)).collect();
    let depth = indent(file[neighbour.start]);
    let flat: Vec<_> =
        file[neighbour.clone()].iter().map(|line| line.strip_prefix(depth).unwrap_or(line)).collect();
    let deepen = |line: String| if is_blank(&line) { line } else { format!("{depth}{line}") };
    let new: Lines = indent_like(&flat, &lines).into_iter().map(deepen).collect();
    let gap = file[..neighbour.start].iter().rev().take_while(|line| is_blank(line)).count().max(1);
    let mut all = [&file[..neighbour.end], &vec![""; gap], &borrowed(&new), &file[neighbour.end..]].concat();
    add_imports(&mut all, imports);
    all.iter().flat_map(|line| [line, "\n"]).collect()
}

/// Moves the leading imports, each with all its lines, to `imports`, and returns the rest.
fn take_imports<'a, 'b>(mut lines: &'a [&'b str], imports: &mut Lines) -> &'a [&'b str] {
    while let Some(first) = lines.first().filter(|line| is_blank(line) || starts_import(line)) {
        let closes = |line: &&str| line.starts_with([')', '}']);
        let end = if is_blank(first) || is_import(first) { Some(0) } else { lines.iter().position(closes) };
        let Some(end) = end else { break };
        imports.extend((!is_blank(first)).then(|| lines[..=end].join("\n")));
        lines = &lines[end + 1..];
    }
    lines
}

/// Whether a Python import brings in nothing that `code` uses. A small model adds such out of habit.
fn is_unused(import: &str, code: &[&str]) -> bool {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:from [a-z][\w.]* )?import ([\w, ]+)$"));
    let is_used = |name: &str| code.iter().any(|line| mentions(line, name));
    PLAIN
        .captures(import)
        .is_some_and(|names| !names[1].split([',', ' ']).filter(|name| !name.is_empty()).any(is_used))
}

/// The imports that the reply left out although its code still needs them.
fn dropped_imports<'a>(old: &[&'a str], new: &[&str]) -> impl Iterator<Item = &'a str> {
    let in_imports = |name: &str| new.iter().any(|line| starts_import(line) && mentions(line, name));
    let is_orphan = move |name: &str| {
        !name.is_empty() && !in_imports(name) && new.iter().any(|line| mentions(line, name))
    };
    old.iter().copied().filter(move |line| {
        let names = line.split_once(" import ").map_or(*line, |(_, names)| names);
        let names = names.split(" from ").next().and_then(|names| names.split('=').next()).unwrap_or(names);
        let mut names = names.split(',').filter_map(|name| {
            name.trim_end_matches([';', '}', '"', ' ']).rsplit([' ', ':', '{', '/', '"']).next()
        });
        is_import(line) && !new.contains(line) && names.any(is_orphan)
    })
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
        pattern(concat!(
            r"(?i)^\s*(#|//|/\*|\{/\*|<!--|--|\(|\[|\.\.\.|…)\W*(",
            r"(the )?(rest|remainder) of (the |your )?(\w+ )?(file|code|function|class|module|method|implementation|document)",
            r"|(keep |your |all )?(existing|previous|original|remaining|other) (code|functions?|methods?|imports?|content|implementation|logic)\W*(here|\.\.\.|…|$|\w* ?(unchanged|the same|omitted|as before))",
            r"|(\w+ ){0,2}(code|rest|else|functions?|methods?|file|class|imports?) (remains?|stays?|is|are) (the same|unchanged)\W*$|unchanged\W*$|same as (before|above)|omitted for brevity",
            r"|(其余|其他|其它|原有|以下).{0,6}(不变|省略))",
            r"|^\s*(#|//|/\*|<!--)\s*(\.\.\.|…)\W*$"
        ))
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
    // A reply that uses both means them: a recipe, or the inside of a string.
    let convert = |line: &&str| match (tabs(old), step(old), step(new)) {
        (true, None, Some(step)) if !tabs(new) => {
            let depth = indent(line).len();
            format!("{}{}{}", "\t".repeat(depth / step), " ".repeat(depth % step), line.trim_start())
        }
        (false, Some(step), None) => {
            format!("{}{}", indent(line).replace('\t', &" ".repeat(step)), line.trim_start())
        }
        _ => (*line).to_owned(),
    };
    let mut lines: Lines = new
        .iter()
        .zip(inside_strings(new))
        .map(|(line, inside)| if inside { (*line).into() } else { convert(line) })
        .collect();
    let missing = old.first().and_then(|first| indent(first).strip_prefix(indent(&lines[0]))).unwrap_or("");
    for (line, _) in
        lines.iter_mut().zip(inside_strings(new)).filter(|(line, inside)| !is_blank(line) && !inside)
    {
        line.insert_str(0, missing);
    }
    lines
}

/// For each line, whether its indentation is part of a string's value. A docstring's is not.
fn inside_strings(lines: &[&str]) -> Vec<bool> {
    let mut open = None;
    let inside = |line: &&str| {
        let was_inside = open == Some(true);
        if outline::toggles_string(line) {
            open =
                open.is_none().then(|| !line.trim_start().trim_start_matches('r').starts_with(['"', '\'']));
        }
        was_inside
    };
    lines.iter().map(inside).collect()
}

/// The lines outside every definition.
fn loose<'a>(lines: &[&'a str], definitions: &[Definition]) -> Vec<&'a str> {
    let outside =
        |(at, line): &(usize, &&str)| !is_blank(line) && !definitions.iter().any(|d| d.lines.contains(at));
    lines.iter().enumerate().filter(outside).map(|(_, line)| *line).collect()
}

/// The definitions that are gone without the request's leave. One that it names may also give way
/// to a new one, as when a name is corrected.
fn lost<'a>(before: &'a [Definition], after: &[Definition], words: &Words) -> Option<&'a Definition> {
    let has = |all: &[Definition], name: &str| all.iter().any(|d| d.name == name);
    let renames = words.is_about_names() && !words.adds() && after.iter().any(|d| !has(before, &d.name));
    let may_go = |d: &Definition| words.prunes() || words.retires(&d.name) || renames && words.names(&d.name);
    let goes_with_holder = |d: &Definition| {
        before
            .iter()
            .any(|outer| outer.lines.contains(&d.header) && !has(after, &outer.name) && may_go(outer))
    };
    before.iter().find(|d| !has(after, &d.name) && !goes_with_holder(d))
}

/// Whether the reply holds some definitions in place of the whole.
fn leaves_out(old: &[&str], new: &[&str], words: &Words) -> bool {
    let (before, after) = (outermost(old), outermost(new));
    if before.is_empty() || after.is_empty() {
        return false;
    }
    let statements = |lines, definitions| -> Vec<&str> {
        loose(lines, definitions).into_iter().filter(|line| !is_import(line)).collect()
    };
    let (had, has) = (statements(old, &before), statements(new, &after));
    let is_retired =
        |line: &&str| words.identifiers().iter().any(|name| mentions(line, name) && words.retires(name));
    let exports = |lines: &[&str]| lines.iter().any(|line| line.starts_with("export "));
    let drops_statements =
        has.is_empty() && !had.is_empty() && !had.iter().any(is_retired) && exports(old) == exports(new);
    drops_statements || lost(&before, &after, words).is_some()
}

/// Replaces each definition that the reply has, adds its new ones, and keeps all else.
fn fill_in(old: &[&str], new: &[&str], imports: &mut Lines) -> Result<Lines, String> {
    let (before, after) = (outermost(old), outermost(new));
    for line in loose(new, &after).into_iter().filter(|line| !old.contains(line)) {
        match is_import(line) {
            true => imports.push(line.into()),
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
fn keep_comments(old: &[&str], new: &[&str], words: &Words) -> Lines {
    let [before, after] = [old, new].map(|lines| outline::with_members(lines, 0..lines.len()));
    let mut lines = owned(new);
    for now in after.iter().rev() {
        let mut namesakes = before.iter().filter(|d| d.name == now.name);
        let (Some(was), None) = (namesakes.next(), namesakes.next()) else { continue };
        if after.iter().filter(|d| d.name == now.name).count() > 1 {
            continue;
        }
        if let (Some(had), Some(has)) = (docstring(old, was), docstring(new, now))
            && has.is_empty()
            && !had.is_empty()
            && indent(old[had.start]) == indent(new[has.start])
        {
            lines.splice(has, owned(&old[had]));
        }
        let lead = &old[was.lines.start..was.header];
        let is_decorator =
            |line: &&&str| line.trim_start().starts_with('@') || line.trim_start().starts_with("#[");
        let is_meant = lead
            .iter()
            .filter(is_decorator)
            .any(|line| words.identifiers().iter().any(|name| mentions(line, name)));
        if now.lines.start == now.header
            && !is_meant
            && !lead.iter().all(|line| new[..now.header].contains(line))
        {
            lines.splice(now.header..now.header, owned(lead));
        }
    }
    lines
}

fn check_losses(old: &[&str], new: &[&str], words: &Words) -> Result<(), String> {
    let [before, after] = [old, new].map(|lines| outline::with_members(lines, 0..lines.len()));
    if let Some(lost) = lost(&before, &after, words) {
        return Err(format!("it drops {}", lost.name));
    }
    // A function may well shrink, so only what stands outside the definitions is weighed.
    let [had, has] = [old, new].map(|lines| loose(lines, &outermost(lines)).len());
    match had >= 6 && has * 2 < had && !words.shortens() {
        true => Err(format!("it drops {} of {had} lines", had - has)),
        false => Ok(()),
    }
}

/// Adds the missing ones after the file's last import, or else before its first definition.
fn add_imports<'a>(lines: &mut Vec<&'a str>, imports: &'a [String]) {
    let text = format!("\n{}\n", lines.join("\n"));
    let mut imports: Vec<_> =
        borrowed(imports).into_iter().filter(|import| !text.contains(&format!("\n{import}\n"))).collect();
    imports.dedup();
    let first = outermost(lines).first().map_or(0, |first| first.lines.start);
    let last_import =
        lines[..first].iter().rposition(|line| starts_import(line) || line.starts_with("package "));
    if last_import.is_none() && !imports.is_empty() {
        imports.push("");
    }
    let closed = |last: usize| {
        (last..first).find(|&at| {
            is_import(lines[at]) || lines[at].starts_with([')', '}']) || lines[at].starts_with("package ")
        })
    };
    let at = last_import.map_or(first, |last| closed(last).unwrap_or(last) + 1);
    // Python takes these only before all others.
    let (early, late): (Vec<_>, Vec<_>) =
        imports.into_iter().partition(|import| import.starts_with("from __future__"));
    lines.splice(at..at, late);
    let top = lines[..at].iter().position(|line| starts_import(line)).unwrap_or(at);
    lines.splice(top..top, early);
}

#[cfg(test)]
mod tests;
