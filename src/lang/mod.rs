//! What is known about each programming language, behind the [`Language`] trait.
//!
//! To add a language, write a file like `go.rs` and name it in [`LANGUAGES`]. The rest of the
//! program asks this module about a path or a text, and names no language itself. Everything here
//! is pure.

mod answers;
pub mod blocks;
pub mod clauses;
mod doctests;
mod edits;
mod effects;
mod emptying;
pub mod examples;
pub mod imports;
mod mixed;
mod mutants;
mod others;
pub mod outline;
mod role;
pub mod signs;
mod syntax;
mod test_settings;
mod tokens;
mod watch;

mod go;
mod java;
mod javascript;
mod python;
mod ruby;
mod rust;

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::error::Result;
pub use answers::Answer;
pub use edits::reversals;
use effects::Semantics;
pub use emptying::with_functions_emptied;
use examples::Caller;
pub use mixed::with_tests_of;
pub use mutants::mutations;
use role::FileNames;
pub use role::{
    Role, is_build_file, is_declarations, is_manifest, is_program, is_test, supports_tests,
};
use signs::Signs;
pub use syntax::Parsed;
use syntax::{DefinitionKind, Syntax};
use watch::Watched;
pub use watch::with_calls_watched;

/// Every language that has a grammar. `others.rs` has the little that is known about the rest.
const LANGUAGES: &[&dyn Language] = &[
    &python::Python,
    &javascript::JavaScript,
    &rust::Rust,
    &go::Go,
    &java::Java,
    &ruby::Ruby,
];

/// A programming language, with the test libraries and the package managers that go with it.
pub trait Language: Sync {
    /// The kinds of file that the language is written in. The first gives the language its name.
    fn dialects(&self) -> &'static [Dialect];

    /// The names of its manifests, its tests and its tools' settings.
    fn file_names(&self) -> FileNames;

    /// What the nodes of its grammar stand for.
    fn syntax(&self) -> Syntax;

    /// What those nodes do when they run, and what could stand in their place.
    fn semantics(&self, dialect: &Dialect) -> Semantics;

    /// The pieces of text that mark a comment, an import, an assertion, a mock and the like.
    fn signs(&self) -> Signs;

    /// Each test in a file, skipped ones too: its title as a runner reports it, and its lines.
    fn tests(&self, file: &Parsed) -> Vec<(String, Range<usize>)>;

    /// Whether its tests need a build, which is slow in a folder that has had none.
    fn is_compiled(&self) -> bool {
        false
    }

    /// What a node defines, where that depends on more than the node's kind.
    fn other_definition(&self, _node: Node) -> Option<DefinitionKind> {
        None
    }

    /// The name of what `node` defines, given the text of the node that names it.
    fn definition_name(&self, _node: Node, name: &str) -> String {
        name.into()
    }

    /// The lines between a function's signature and its code: its docstring, or an empty range.
    /// `None` where the code does not start on a line of its own.
    fn docstring(&self, function: Node) -> Option<Range<usize>> {
        syntax::after_opening_brace(function)
    }

    /// A line that makes the file fail as it is loaded or compiled.
    ///
    /// The line should be valid code that offends no linter. A linter inside the test command would
    /// also notice a syntax error, and that shows nothing about the tests.
    fn break_file(&self, lines: &[&str]) -> Insertion {
        others::syntax_error(lines)
    }

    /// Whether a statement at the top of a file only declares, and has nothing that a test could run.
    fn only_declares(&self, file: &Parsed, statement: Node) -> bool;

    /// The file with the calls of these functions watched. `None` if none of them can be.
    fn with_calls_watched(&self, _file: &Parsed, _functions: &[Watched]) -> Option<String> {
        None
    }

    /// `code` with the examples in the documentation of `tests`. `None` if those are the same.
    fn with_doctests_of(&self, _code: &Parsed, _tests: &Parsed) -> Option<String> {
        None
    }

    /// How to part tests from source, in a language that keeps both in one file.
    fn inline_tests(&self) -> Option<&'static dyn InlineTests> {
        None
    }

    /// How to call the functions of the file at `path` from a shell. `None` where that cannot be
    /// done. `exists` says whether the repository has some other file.
    fn caller(
        &self,
        _path: &str,
        _exists: &dyn Fn(&str) -> Result<bool>,
    ) -> Result<Option<Box<dyn Caller>>> {
        Ok(None)
    }

    /// Whether its runners group tests by their file, and not by their package.
    fn groups_tests_by_file(&self) -> bool {
        true
    }
}

/// A kind of source file with a grammar of its own, as TypeScript is for JavaScript.
pub struct Dialect {
    /// The word that marks a Markdown code block as being in this dialect.
    pub tag: &'static str,
    /// The extensions of its files, without the dot.
    pub extensions: &'static [&'static str],
    pub grammar: fn() -> tree_sitter::Language,
    /// The tree-sitter queries that together colour its code.
    pub highlights: &'static [&'static str],
}

/// Takes tests out of the source file that holds them, and puts them into another version of it.
pub trait InlineTests {
    /// Parts a file into its code and its tests.
    fn split(&self, text: &str) -> SplitFile;

    /// The code of one version of a file, under the tests of another.
    fn join(&self, code_from: &SplitFile, tests_from: &SplitFile) -> String;
}

/// A source file with its inline tests taken out.
#[derive(Debug, Default, PartialEq)]
pub struct SplitFile {
    /// The file with its tests blanked, so that the other lines keep their numbers.
    pub code: String,
    /// The text of all its tests.
    pub tests: String,
    /// The same text, by the full name of the module that it stood in. That is empty at the top.
    by_module: BTreeMap<String, String>,
}

/// Text to add to a file, as a line of its own.
#[derive(Debug, PartialEq)]
pub struct Insertion {
    /// The line before which it goes, from 0.
    pub line: usize,
    pub text: String,
}

impl Insertion {
    /// Puts `text` after the last line.
    fn at_end(lines: &[&str], text: &str) -> Self {
        Self {
            line: lines.len(),
            text: text.into(),
        }
    }
}

/// What follows a path's last dot.
fn extension(path: &str) -> Option<&str> {
    let (stem, extension) = path.rsplit_once('.')?;
    (!stem.is_empty()).then_some(extension)
}

/// The language and the dialect that a file is written in.
fn identify(path: &str) -> Option<(&'static dyn Language, &'static Dialect)> {
    let extension = extension(path)?;
    LANGUAGES.iter().find_map(|&language| {
        let mut dialects = language.dialects().iter();
        let dialect = dialects.find(|dialect| dialect.extensions.contains(&extension))?;
        Some((language, dialect))
    })
}

/// The language of a file, if it is one of [`LANGUAGES`].
pub fn of(path: &str) -> Option<&'static dyn Language> {
    identify(path).map(|(language, _)| language)
}

/// The dialect of a file, if it has a grammar.
pub fn dialect(path: &str) -> Option<&'static Dialect> {
    identify(path).map(|(_, dialect)| dialect)
}

/// The dialects of all languages.
pub fn dialects() -> impl Iterator<Item = &'static Dialect> {
    LANGUAGES.iter().flat_map(|language| language.dialects())
}

/// The tag for a Markdown code block, where the path is a known kind of text file.
pub fn tag(path: &str) -> Option<&'static str> {
    match dialect(path) {
        Some(dialect) => Some(dialect.tag),
        None => others::tag(extension(path)?),
    }
}

/// The name of a program's language, which its dialects share: TypeScript gives `javascript`.
pub fn family(path: &str) -> Option<&'static str> {
    if !is_program(path) {
        return None;
    }
    match of(path) {
        Some(language) => Some(language.dialects()[0].tag),
        None => tag(path),
    }
}

/// Whether a group of tests in a runner's report is a file. A package may be named like one.
pub fn is_file_of_tests(group: &str) -> bool {
    is_program(group) && of(group).is_none_or(|language| language.groups_tests_by_file())
}

/// A program's text, changed so that it fails as it is loaded or compiled.
pub fn unloadable(path: &str, text: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let insertion = match of(path) {
        Some(language) => language.break_file(&lines),
        None => others::break_file(path, &lines),
    };
    lines.insert(insertion.line, &insertion.text);
    lines.join("\n") + "\n"
}

/// How to part this file's tests from its source, if its language keeps both in one file.
pub fn inline_tests(path: &str) -> Option<&'static dyn InlineTests> {
    of(path)?.inline_tests()
}

/// A file's text with its inline tests blanked. The other lines keep their numbers.
pub fn without_inline_tests(path: &str, text: &str) -> String {
    match inline_tests(path) {
        Some(inline) => inline.split(text).code,
        None => text.into(),
    }
}

/// `after` with the inline tests or the test settings of `before`. `None` where those are the same.
pub fn with_old_tests(path: &str, before: &str, after: &str) -> Option<String> {
    if inline_tests(path).is_some() {
        return with_tests_of(path, after, before);
    }
    test_settings::restore(path, before, after)
}

/// Whether a file holds more than types, declarations, comments and docstrings. A file that no
/// grammar can read is taken to.
pub fn has_code_to_run(path: &str, text: &str) -> bool {
    let code = without_inline_tests(path, text);
    let (Some(language), Some(file)) = (of(path), Parsed::new(path, &code)) else {
        return true;
    };
    let mut statements = effects::parts(file.root()).into_iter();
    file.error().is_some() || statements.any(|statement| !language.only_declares(&file, statement))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_and_declarations_have_nothing_to_run() {
        for (path, declarations, code) in [
            ("a.py", "", "from .b import c\n"),
            ("a.py", "'''Doc.'''\n# Why.\n", "A = 1\n"),
            (
                "a.py",
                "from b import C\nclass A(Protocol):\n    def f(self) -> C: ...\ntype D = A\n",
                "class E(Protocol):\n    def f(self): return 1\n",
            ),
            (
                "a.cts",
                "export interface B { a: A }\nexport type { A };\nexport { type B };\n",
                "export { d } from 'd';\n",
            ),
            (
                "a.ts",
                "import type { A } from 'a';\nexport type C = A;\nexport {};\n",
                "import './setup';\n",
            ),
            ("a.js", "/** @typedef {number} A */\n", "console.log(1);\n"),
            (
                "a.rs",
                "use a::B;\nmod c;\n#[derive(Debug)]\nstruct D(B);\ntrait E { fn f(); }\n",
                "trait G { fn f() {} }\n",
            ),
            (
                "a.go",
                "package a\nimport \"b\"\ntype C struct{ d b.D }\n",
                "var e = 1\n",
            ),
            (
                "A.java",
                "package a;\nimport b.C;\ninterface A { C f(); }\n",
                "interface B { default void f() {} }\n",
            ),
            (
                "a.rb",
                "# Why.\nmodule A\n  class B; end\nend\n",
                "module A\n  C = 1\nend\n",
            ),
        ] {
            assert!(!has_code_to_run(path, declarations), "{declarations}");
            assert!(
                has_code_to_run(path, &format!("{declarations}{code}")),
                "{code}"
            );
        }
        assert!(has_code_to_run("a.php", "<?php"));
    }
}
