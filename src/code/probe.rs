//! Breaks a source file on purpose, to learn whether the tests reach it.
//!
//! Where the language allows, the break is valid code that fails when it runs. A syntax error would
//! also be noticed by a linter inside the test command, and that shows nothing.

use super::Source;
use super::outline::{self, Definition, indent, is_blank};
use crate::paths;

/// Throws, and unlike `throw` it offends no linter: no code is unreachable, and there are no quotes.
const SCRIPT_FAILURE: &str = "JSON.parse(String())";

/// Whether a Rust file's closing test module differs.
pub fn changes_inline_tests(before: &[u8], after: &[u8]) -> bool {
    let tests = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        let lines: Vec<_> = text.lines().collect();
        lines[outline::without_tests(&lines).end..].join("\n")
    };
    tests(before) != tests(after)
}

pub struct Probe {
    /// The changed function that it breaks; `None` breaks the loading of the whole file.
    pub function: Option<String>,
    /// `None` where no break could be placed.
    pub content: Option<Vec<u8>>,
}

/// A probe for each changed function, and last the one for the file. None for what is not source.
pub fn probes(path: &str, before: &[u8], after: &[u8]) -> Vec<Probe> {
    let (Some(language), Some(source)) = (paths::program_language(path), Source::decode(after)) else {
        return Vec::new();
    };
    let old = Source::decode(before).unwrap_or_else(Source::empty);
    let [old, new] = [old.text(), source.text()].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let with = |(at, text): (usize, String)| {
        let lines = [&new[..at], &[text.as_str()], &new[at..]].concat();
        source.encode(&(lines.join("\n") + "\n")).ok()
    };
    let end = if new.iter().any(|line| line.ends_with(';')) { ";" } else { "" };
    let known: Vec<_> =
        outline::of_file(path, &old).into_iter().map(|d| &old[d.header..d.lines.end]).collect();
    let is_changed = |d: &Definition| {
        !d.has_members && !known.contains(&&new[d.header..d.lines.end]) && !is_type(new[d.header])
    };
    let code = outline::without_tests(&new);
    let changed =
        outline::of_file(path, &new).into_iter().filter(|d| code.contains(&d.header)).filter(is_changed);
    let mut probes: Vec<_> = changed
        .map(|d| Probe {
            content: in_function(language, &new, &d, end).and_then(with),
            function: Some(d.name),
        })
        .collect();
    probes.push(Probe { function: None, content: with(on_load(language, &new, end)) });
    probes
}

fn is_type(header: &str) -> bool {
    header.split_whitespace().any(|word| ["struct", "enum"].contains(&word))
}

/// Where to insert what, to fail as the function starts.
fn in_function(language: &str, lines: &[&str], function: &Definition, end: &str) -> Option<(usize, String)> {
    let statement = match language {
        "python" => "raise SystemError".into(),
        "javascript" | "typescript" | "jsx" | "tsx" => format!("{SCRIPT_FAILURE}{end}"),
        "rust" => "if true { panic!() }".into(),
        "go" => "panic(0)".into(),
        _ => return None,
    };
    let opener = if language == "python" { ':' } else { '{' };
    // The signature ends at the first opener that is not inside its parentheses.
    let mut depth = 0;
    let opens = (function.header..function.lines.end).find(|&at| {
        depth += lines[at].matches('(').count() as isize - lines[at].matches(')').count() as isize;
        depth <= 0 && lines[at].trim_end().ends_with(opener)
    })?;
    let body = lines[opens + 1..function.lines.end].iter().find(|line| !is_blank(line))?;
    Some((opens + 1, format!("{}{statement}", indent(body))))
}

/// Where to insert what, to fail as the file is loaded or compiled.
fn on_load(language: &str, lines: &[&str], end: &str) -> (usize, String) {
    let last = lines.len();
    match language {
        // A script may exit before its last line.
        "python" => (
            lines.iter().position(|line| line.starts_with("if __name__")).unwrap_or(last),
            "raise SystemError".into(),
        ),
        "javascript" | "typescript" | "jsx" | "tsx" => (last, format!("{SCRIPT_FAILURE}{end}")),
        "rust" => (last, "compile_error!(\"probe\");".into()),
        "go" => (last, "\nfunc init() { panic(0) }".into()),
        "ruby" => (last, "raise".into()),
        "sh" => (usize::from(lines.first().is_some_and(|line| line.starts_with("#!"))), "exit 97".into()),
        _ => (last, "}) broken on purpose ({".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn broken(path: &str, before: &str, after: &str) -> Vec<(Option<String>, String)> {
        let text = |content: Option<Vec<u8>>| String::from_utf8(content.unwrap_or_default()).unwrap();
        probes(path, before.as_bytes(), after.as_bytes())
            .into_iter()
            .map(|probe| (probe.function, text(probe.content)))
            .collect()
    }

    #[test]
    fn only_changed_functions_are_broken_and_then_the_file() {
        let before = "def a():\n    return 1\n\ndef b(\n    x={1:\n 2},\n):\n    return 2\n";
        let after = before.replace("return 2", "return 3");
        let function = after.replace("    return 3", "    raise SystemError\n    return 3");
        assert_eq!(
            broken("m.py", before, &after).last().unwrap(),
            &(None, format!("{after}raise SystemError\n"))
        );
        assert_eq!(broken("m.py", before, &after)[..1], [(Some("b".into()), function)]);
        assert!(broken("settings.json", "", "{}").is_empty() && broken("types.d.ts", "", "x").is_empty());
    }
}
