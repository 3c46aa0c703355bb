//! Breaks a source file on purpose, to learn whether the tests reach it.
//!
//! Where the language allows, the break is valid code that fails when it runs. A syntax error would
//! also be noticed by a linter inside the test command, and that shows nothing.

use std::collections::HashSet;

use super::Source;
use super::outline::{self, Definition, indent, is_blank};
use crate::paths;

/// Throws, and unlike `throw` it offends no linter: no code is unreachable, and there are no quotes.
const SCRIPT_FAILURE: &str = "JSON.parse(String())";

/// The ways to break one file. Each is made when it is asked for, since it is a copy of the file.
pub struct Probes<'a> {
    path: &'a str,
    language: &'static str,
    before: &'a str,
    source: Source,
}

impl<'a> Probes<'a> {
    /// `None` for what is not source.
    pub fn new(path: &'a str, before: &'a str, after: &[u8]) -> Option<Self> {
        Some(Self {
            path,
            language: paths::program_language(path)?,
            before,
            source: Source::decode(after)?,
        })
    }

    fn lines(&self) -> Vec<&str> {
        self.source.text().split_terminator('\n').collect()
    }

    pub fn changed_functions(&self) -> Vec<Definition> {
        let (old, new) = (
            self.before.split_terminator('\n').collect::<Vec<_>>(),
            self.lines(),
        );
        let known: HashSet<_> = outline::of_file(self.path, &old)
            .into_iter()
            .map(|d| &old[d.header..d.lines.end])
            .collect();
        let code = outline::without_tests(&new);
        let is_changed = |d: &Definition| {
            let is_function = !d.has_members && !is_type(new[d.header]) && code.contains(&d.header);
            is_function && !known.contains(&new[d.header..d.lines.end])
        };
        outline::of_file(self.path, &new)
            .into_iter()
            .filter(is_changed)
            .collect()
    }

    /// `None` where no break can be placed.
    pub fn with_broken(&self, function: &Definition) -> Option<Vec<u8>> {
        self.with(|lines, end| in_function(self.language, lines, function, end))
    }

    pub fn unloadable(&self) -> Option<Vec<u8>> {
        self.with(|lines, end| Some(on_load(self.language, lines, end)))
    }

    fn with(
        &self,
        insertion: impl Fn(&[&str], &str) -> Option<(usize, String)>,
    ) -> Option<Vec<u8>> {
        let lines = self.lines();
        let (at, text) = insertion(
            &lines,
            if lines.iter().any(|line| line.ends_with(';')) {
                ";"
            } else {
                ""
            },
        )?;
        self.source
            .encode(
                &([&lines[..at], &[text.as_str()], &lines[at..]]
                    .concat()
                    .join("\n")
                    + "\n"),
            )
            .ok()
    }
}

fn is_type(header: &str) -> bool {
    header
        .split_whitespace()
        .any(|word| ["struct", "enum"].contains(&word))
}

/// Where to insert what, to fail as the function starts.
fn in_function(
    language: &str,
    lines: &[&str],
    function: &Definition,
    end: &str,
) -> Option<(usize, String)> {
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
    let body = lines[opens + 1..function.lines.end]
        .iter()
        .find(|line| !is_blank(line))?;
    Some((opens + 1, format!("{}{statement}", indent(body))))
}

/// Where to insert what, to fail as the file is loaded or compiled.
fn on_load(language: &str, lines: &[&str], end: &str) -> (usize, String) {
    let last = lines.len();
    match language {
        // A script may exit before its last line.
        "python" => (
            lines
                .iter()
                .position(|line| line.starts_with("if __name__"))
                .unwrap_or(last),
            "raise SystemError".into(),
        ),
        "javascript" | "typescript" | "jsx" | "tsx" => (last, format!("{SCRIPT_FAILURE}{end}")),
        "rust" => (last, "compile_error!(\"probe\");".into()),
        "go" => (last, "\nfunc init() { panic(0) }".into()),
        "ruby" => (last, "raise".into()),
        "sh" => (
            usize::from(lines.first().is_some_and(|line| line.starts_with("#!"))),
            "exit 97".into(),
        ),
        _ => (last, "}) broken on purpose ({".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_functions_are_broken_and_then_the_file() {
        let before = "def a():\n    return 1\n\ndef b(\n    x={1:\n 2},\n):\n    return 2\n";
        let after = before.replace("return 2", "return 3");
        let probes = Probes::new("m.py", before, after.as_bytes()).unwrap();
        let broken: Vec<_> = probes
            .changed_functions()
            .iter()
            .map(|f| probes.with_broken(f))
            .collect();
        assert_eq!(
            broken,
            [Some(
                after
                    .replace("    return 3", "    raise SystemError\n    return 3")
                    .into()
            )]
        );
        assert_eq!(
            probes.unloadable(),
            Some(format!("{after}raise SystemError\n").into())
        );
        assert!(
            Probes::new("settings.json", "", b"{}").is_none()
                && Probes::new("types.d.ts", "", b"x").is_none()
        );
    }
}
