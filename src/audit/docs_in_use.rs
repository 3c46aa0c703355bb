//! Finds the changed L0 files that the tests are likely to use, such as rules written in Markdown.
//!
//! This goes by committed text alone, so that the answer is the same on every machine.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

use crate::error::{Context, Result};
use crate::git::{Change, Oid, Repo};
use crate::projects::Projects;
use crate::{lang, text};

/// A larger program is generated, and is not searched.
const MAX_PROGRAM_BYTES: usize = 500_000;

/// A string without spaces. The group `plus` is there if the string is appended to something.
static STRING: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"(?<plus>\+\s*)?["'`](?<value>[^"'`\s]+)["'`]"#));

/// A sign that a line of code is about files.
static ABOUT_FILES: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r#"(?i-u)path|dir|folder|glob|walk|open|read|join|resolve|include|/ *["']"#)
});

/// Those of `docs` that are likely to be used, with the programs in `tree` that use them.
pub(super) fn docs_in_use(
    repo: &Repo,
    projects: &Projects,
    tree: Oid,
    docs: &[&Change],
) -> Result<BTreeSet<String>> {
    let mut in_use = BTreeSet::new();
    let tests = projects.checks().filter(|check| check.name.runs_tests());
    let words: Vec<_> = tests
        .flat_map(|check| check.command.split([' ', '=', '\'', '"']))
        .collect();
    if docs.is_empty() || words.is_empty() {
        return Ok(in_use);
    }
    for doc in docs {
        let before = repo.text_of(doc.before)?;
        let after = repo.text_of(doc.after)?;
        let is_in_a_command = words.iter().any(|word| is_argument_for(word, &doc.path));
        if is_in_a_command || examples(&doc.path, &before) != examples(&doc.path, &after) {
            in_use.insert(doc.path.clone());
        }
    }

    // Whatever string leads to a file holds its name, or that of a folder around it.
    let names: BTreeSet<_> = docs.iter().flat_map(|doc| doc.path.split('/')).collect();
    let names = AhoCorasick::new(names).context("search the source")?;
    let mut programs = repo.blobs(tree)?;
    programs.retain(|(path, _)| may_run_in_tests(path));
    let uses = repo.map(&programs, |repo, (program, blob)| {
        let bytes = repo
            .small_blob(*blob, MAX_PROGRAM_BYTES)
            .unwrap_or_default();
        let mut paths = Vec::new();
        if !names.is_match(&bytes) {
            return Ok(paths);
        }
        let source = text::decode(&bytes);
        for line in source.lines().filter(|line| names.is_match(line)) {
            for string in paths_in(line) {
                for doc in docs.iter().filter(|doc| leads_to(string, &doc.path)) {
                    paths.extend([doc.path.clone(), program.clone()]);
                }
            }
        }
        Ok(paths)
    })?;
    in_use.extend(uses.into_iter().flatten());
    Ok(in_use)
}

/// Whether a file is a program, other than one that packages the project or builds its manual.
/// Those two name the docs as a matter of course.
fn may_run_in_tests(path: &str) -> bool {
    let builds_the_manual = ["doc/", "docs/"].iter().any(|it| path.starts_with(it));
    let builds = builds_the_manual || lang::is_build_file(path) || lang::is_manifest(path);
    lang::is_program(path) && (lang::is_test(path) || !builds)
}

/// Whether a word of a command stands for the file at `path`.
fn is_argument_for(word: &str, path: &str) -> bool {
    match word.strip_prefix('*') {
        Some(ending) => ending.starts_with('.') && path.ends_with(ending),
        None => word.contains('.') && leads_to(word, path),
    }
}

/// The strings in a line of code that could be the path of a file in the repository.
fn paths_in(line: &str) -> Vec<&str> {
    let line = line.trim_start();
    if let Some(patterns) = line.strip_prefix("//go:embed ") {
        return patterns.split_whitespace().collect();
    }
    let mut paths = Vec::new();
    if ["//", "# ", "* "].iter().any(|sign| line.starts_with(sign)) {
        return paths;
    }
    for string in STRING.captures_iter(line) {
        let value = string.name("value").map_or("", |value| value.as_str());
        // "/docs" is a route unless it follows a folder, and a bare "docs" may be any word.
        let is_route = value.starts_with('/') && string.name("plus").is_none();
        let is_word = !value.contains(['/', '.']) && !ABOUT_FILES.is_match(line);
        if !is_route && !is_word && !value.contains("://") {
            paths.push(value);
        }
    }
    paths
}

/// Whether a string names the file at `path`, or a folder around it. Where the string starts from
/// is not known, so it may match anywhere in the path.
fn leads_to(string: &str, path: &str) -> bool {
    let is_variable = |part: &&str| part.contains(['*', '{', '$', '%']);
    let fixed: Vec<_> = string
        .split('/')
        .skip_while(|part| ["", ".", ".."].contains(part) || is_variable(part))
        .take_while(|part| !part.is_empty() && !is_variable(part))
        .collect();
    // "docs/*.json" is not about the Markdown beside those files.
    if let Some((_, extension)) = string.rsplit_once('.')
        && extension.chars().all(char::is_alphanumeric)
        && string.rsplit('/').next().is_some_and(|it| is_variable(&it))
        && !path.ends_with(extension)
    {
        return false;
    }
    let parts: Vec<_> = path.split('/').collect();
    !fixed.is_empty() && parts.windows(fixed.len()).any(|window| window == fixed)
}

/// The lines of a file that a doctest would run or expect.
fn examples<'a>(path: &str, text: &'a str) -> Vec<&'a str> {
    // A code block is run only where it stands in a program's comment, as in Rust.
    let runs_blocks = lang::is_program(path);
    let mut lines = Vec::new();
    let mut is_in_session = false;
    let mut is_in_block = false;
    for line in text.lines().map(str::trim) {
        is_in_session = line.starts_with(">>> ") || is_in_session && !line.is_empty();
        is_in_block ^= runs_blocks && line.contains("```");
        if is_in_session || is_in_block {
            lines.push(line);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(line: &str, path: &str) -> bool {
        paths_in(line).iter().any(|string| leads_to(string, path))
    }

    #[test]
    fn a_line_names_a_file_by_its_path_or_its_folder() {
        for line in [
            "open('rules/one.md')",
            "NAME = 'one.md'",
            r#"#![doc = include_str!("../rules/one.md")]"#,
            r#"RULES = HERE / "rules""#,
            "fs.readdirSync(__dirname + '/rules')",
            "load(`${root}/rules/${name}.md`)",
            "//go:embed rules/*.md",
        ] {
            assert!(names(line, "app/rules/one.md"), "{line}");
        }
        for line in [
            "open('rules/two.md')",
            "glob('rules/*.json')",
            "if kind == 'rules':",
            "@app.get('/rules')",
            "URL = 'https://example.com/rules/one.md'",
            "print('see rules/one.md')",
            "# See `rules/one.md`.",
        ] {
            assert!(!names(line, "app/rules/one.md"), "{line}");
        }
    }

    #[test]
    fn examples_leave_out_the_prose_around_them() {
        let session = "Halves.\n\n>>> half(3)\n1.5\n\nThat is all.\n";
        assert_eq!(examples("a.md", session), [">>> half(3)", "1.5"]);
        let block = "/// Halves.\n/// ```\n/// half(3);\n/// ```\nfn half() {}\n";
        assert_eq!(examples("a.rs", block), ["/// ```", "/// half(3);"]);
        assert!(examples("a.md", "```\nmake\n```\n").is_empty());
    }
}
