//! Finds the changed L0 files that the tests are likely to use, such as rules written in Markdown.
//!
//! This goes by committed text alone, so that the answer is the same on every machine.

use std::collections::{BTreeMap, BTreeSet};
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

    let mut docs_by_name: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    for doc in docs {
        for name in doc.path.split('/') {
            docs_by_name.entry(name).or_default().push(&doc.path);
        }
    }
    // Whatever string leads to a file holds its name, or that of a folder around it.
    for (string, programs) in paths_with(docs_by_name.keys().copied(), repo, tree)? {
        let innermost = fixed_parts(&string).last().copied().unwrap_or_default();
        let mut used = docs_by_name.get(innermost).cloned().unwrap_or_default();
        used.retain(|path| leads_to(&string, path));
        if !used.is_empty() {
            in_use.extend(used.into_iter().cloned());
            in_use.extend(programs);
        }
    }
    Ok(in_use)
}

/// The paths in the programs of `tree` that hold one of `names`, each with the programs that have it.
fn paths_with<'a>(
    names: impl Iterator<Item = &'a str>,
    repo: &Repo,
    tree: Oid,
) -> Result<BTreeMap<String, Vec<String>>> {
    let names = AhoCorasick::new(names).context("search the source")?;
    let mut programs = repo.blobs(tree)?;
    programs.retain(|(path, _)| may_run_in_tests(path));
    let found = repo.map(&programs, |repo, (_, blob)| {
        let bytes = repo
            .small_blob(*blob, MAX_PROGRAM_BYTES)
            .unwrap_or_default();
        let mut paths = BTreeSet::new();
        if names.is_match(&bytes) {
            let source = text::decode(&bytes);
            for line in source.lines().filter(|line| names.is_match(line)) {
                paths.extend(paths_in(line).into_iter().map(String::from));
            }
        }
        Ok(paths)
    })?;
    let mut by_path: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for ((program, _), paths) in programs.iter().zip(found) {
        for path in paths {
            by_path.entry(path).or_default().push(program.clone());
        }
    }
    Ok(by_path)
}

/// Whether a file is a program, other than one that packages the project, releases it or builds its
/// manual. Those name the docs as a matter of course.
fn may_run_in_tests(path: &str) -> bool {
    let folders = ["doc/", "docs/", "scripts/"];
    let is_for_maintainers = folders.iter().any(|folder| path.starts_with(folder))
        || lang::is_build_file(path)
        || lang::is_manifest(path);
    lang::is_program(path) && (lang::is_test(path) || !is_for_maintainers)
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
    let fixed = fixed_parts(string);
    // "docs/*.json" is not about the Markdown beside those files.
    if let Some((_, extension)) = string.rsplit_once('.')
        && extension.chars().all(char::is_alphanumeric)
        && string.rsplit('/').next().is_some_and(is_variable)
        && !path.ends_with(extension)
    {
        return false;
    }
    let parts: Vec<_> = path.split('/').collect();
    !fixed.is_empty() && parts.windows(fixed.len()).any(|window| window == fixed)
}

/// The first run of names in a path that are spelled out, as `rules` is in `{root}/rules/*.md`.
fn fixed_parts(path: &str) -> Vec<&str> {
    path.split('/')
        .skip_while(|part| ["", ".", ".."].contains(part) || is_variable(part))
        .take_while(|part| !part.is_empty() && !is_variable(part))
        .collect()
}

/// Whether a part of a path is a pattern, or is filled in when the program runs.
fn is_variable(part: &str) -> bool {
    part.contains(['*', '{', '$', '%'])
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
