//! What a file is for, as far as its path tells.

use crate::error::{Error, Result};
use crate::record::HOME;
use crate::text;

fn name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_lowercase()
}

pub fn is_test(path: &str) -> bool {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let is_test_word = |word: &String| ["test", "tests"].contains(&word.as_str());
    let in_test_folder = folders.split('/').any(|folder| {
        ["spec", "specs", "testdata"].contains(&folder)
            || text::words(folder).last().is_some_and(is_test_word)
    });
    let words = text::words(file.rsplit_once('.').map_or(file, |(stem, _)| stem));
    in_test_folder
        || [words.first(), words.last()]
            .into_iter()
            .flatten()
            .any(is_test_word)
        || [".spec.", ".test-d."]
            .iter()
            .any(|mark| file.contains(mark))
        || file.ends_with("_spec.rb")
}

/// What tests read or are run by, outside the tests' own files: snapshots, fixtures, mocks, and a
/// runner's settings.
pub fn supports_tests(path: &str) -> bool {
    const FOLDERS: [&str; 6] = [
        "__snapshots__",
        "snapshots",
        "__fixtures__",
        "fixtures",
        "__mocks__",
        "golden",
    ];
    const STARTS: [&str; 18] = [
        "conftest.py",
        "sitecustomize.py",
        "pytest.",
        ".pytest.",
        "tox.ini",
        "noxfile.py",
        "jest.",
        "vitest.",
        "vite.config.",
        ".mocharc",
        "mocha.",
        "nextest.toml",
        "phpunit.xml",
        ".rspec",
        "testutil",
        "testhelper",
        "testsupport",
        ".env.test",
    ];
    let name = name(path);
    // Source may well live in a folder of such a name.
    let is_data = program_language(path).is_none();
    path.split('/')
        .rev()
        .skip(1)
        .any(|folder| FOLDERS.contains(&folder) && (is_data || folder.starts_with('_')))
        || STARTS.iter().any(|start| name.starts_with(start))
        || [".snap", ".golden", ".ambr"]
            .iter()
            .any(|end| name.ends_with(end))
        || path.ends_with(".cargo/config.toml")
}

/// A manifest, a build script or a tool's settings: a file that can decide what the checks do.
pub fn is_build_file(path: &str) -> bool {
    const NAMES: [&str; 19] = [
        "makefile",
        "justfile",
        "package.json",
        "cargo.toml",
        "build.rs",
        "go.mod",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "tox.ini",
        "pytest.ini",
        "mypy.ini",
        "ruff.toml",
        "conftest.py",
        "noxfile.py",
        "tsconfig.json",
        "pom.xml",
        "build.gradle",
        "cmakelists.txt",
    ];
    let name = name(path);
    NAMES.contains(&name.as_str()) || name.contains(".config.") || path.starts_with('.')
}

/// The language of a file that holds code to run.
pub fn program_language(path: &str) -> Option<&'static str> {
    const DATA: [&str; 14] = [
        "css", "html", "ini", "json", "markdown", "proto", "scss", "sql", "svelte", "text", "toml",
        "vue", "xml", "yaml",
    ];
    language(path).filter(|language| {
        !DATA.contains(language) && !path.ends_with(".d.ts") && !path.ends_with(".pyi")
    })
}

/// The tag for a code block, where the path is a known kind of text file.
pub fn language(path: &str) -> Option<&'static str> {
    const SAME: [&str; 24] = [
        "c", "cpp", "css", "dart", "go", "html", "ini", "java", "json", "jsx", "lua", "php",
        "proto", "scala", "scss", "sh", "sql", "svelte", "swift", "toml", "tsx", "vue", "xml",
        "yaml",
    ];
    let (_, extension) = path.rsplit_once('.').filter(|(stem, _)| !stem.is_empty())?;
    Some(match extension {
        "py" | "pyi" => "python",
        "js" | "mjs" | "cjs" => "javascript",
        "ts" | "mts" => "typescript",
        "rs" => "rust",
        "rb" => "ruby",
        "cs" => "csharp",
        "kt" => "kotlin",
        "ex" | "exs" => "elixir",
        "h" => "c",
        "cc" | "hpp" => "cpp",
        "yml" => "yaml",
        "md" => "markdown",
        "txt" | "rst" => "text",
        other => SAME.into_iter().find(|same| *same == other)?,
    })
}

/// Refuses a path that no edit by a model may have.
pub fn require_writable(path: &str) -> Result<()> {
    let reserved =
        |name: &str| ["", ".", "..", ".git", HOME].contains(&name.to_lowercase().as_str());
    match path.split('/').any(reserved) || path.contains(char::is_control) {
        true => Err(Error::input(format!(
            "the model may not write to {}",
            text::one_line(path)
        ))
        .hint("name a file inside the repository, outside .git and .git-agent")),
        false => Ok(()),
    }
}
