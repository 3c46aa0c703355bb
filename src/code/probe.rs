//! Breaks a source file on purpose, to learn whether the tests reach it.

use std::collections::HashSet;

use super::Source;
use crate::lang::outline::{self, Definition};
use crate::lang::{self, Insertion};

/// The ways to break one file. Each is made when it is asked for, since it is a copy of the file.
pub struct Probes<'a> {
    path: &'a str,
    /// The file's text before the change.
    before: &'a str,
    /// The file after the change.
    source: Source,
}

impl<'a> Probes<'a> {
    /// Prepares to break the file `after`. `None` if it is not a program.
    pub fn new(path: &'a str, before: &'a str, after: &[u8]) -> Option<Self> {
        if !lang::is_program(path) {
            return None;
        }
        Some(Self {
            path,
            before,
            source: Source::decode(after)?,
        })
    }

    fn lines(&self) -> Vec<&str> {
        self.source.text().split_terminator('\n').collect()
    }

    /// The functions that the change adds or edits, inline tests aside.
    pub fn changed_functions(&self) -> Vec<Definition> {
        let old: Vec<_> = self.before.split_terminator('\n').collect();
        let code = lang::without_inline_tests(self.path, self.source.text());
        let new: Vec<_> = code.split_terminator('\n').collect();
        // Functions are compared by their text from the header on, so moving one or editing the
        // comment above it is no change.
        let known: HashSet<_> = outline::of_file(self.path, &old)
            .iter()
            .map(|definition| &old[definition.header..definition.lines.end])
            .collect();
        let mut changed = outline::of_file(self.path, &new);
        changed.retain(|definition| {
            let text = &new[definition.header..definition.lines.end];
            !definition.has_members && !is_type(new[definition.header]) && !known.contains(text)
        });
        changed
    }

    /// The file with a function that fails as it starts. `None` where no break can be placed.
    pub fn with_broken(&self, function: &Definition) -> Option<Vec<u8>> {
        self.with(&lang::of(self.path)?.break_function(&self.lines(), function)?)
    }

    /// The file, changed so that it fails as it is loaded or compiled.
    pub fn unloadable(&self) -> Option<Vec<u8>> {
        self.with(&lang::break_file(self.path, &self.lines()))
    }

    fn with(&self, insertion: &Insertion) -> Option<Vec<u8>> {
        let mut lines = self.lines();
        lines.insert(insertion.line, &insertion.text);
        self.source.encode(&(lines.join("\n") + "\n")).ok()
    }
}

/// Whether a header declares a type. Without a grammar, the outline lists those as functions.
fn is_type(header: &str) -> bool {
    header
        .split_whitespace()
        .any(|word| ["struct", "enum"].contains(&word))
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
