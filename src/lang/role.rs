//! Decides what a file is for.
//!
//! [`Role`] gives each file one answer. A file can be several things at once, though:
//! `tests/conftest.py` is among the tests, supports them and configures their runner. A caller that
//! means just one of these asks the function of that name.
//!
//! The risk rules in `gate/risk/classifier/rules.yaml` ask another question, which is how much
//! review a file needs. They take fewer files for tests, since that lowers a tier, and more for
//! manifests, since that raises it.

use std::sync::LazyLock;

use super::test_settings::TestSettings;
use super::{LANGUAGES, others};
use crate::text;

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Code of the program itself.
    Source,
    /// A test, or another file among the tests.
    Test,
    /// What tests read or are run by: a snapshot, a fixture, a mock or a runner's settings.
    TestSupport,
    /// A source file whose inline tests were changed, or a manifest whose test settings were.
    Mixed,
    /// A file that says what the project depends on.
    Manifest,
    /// Documentation, data, and whatever else is not run.
    Other,
}

impl Role {
    /// The role that a path suggests. It is never `Mixed`, which only a change can show.
    pub fn of_path(path: &str) -> Self {
        // The order settles a file that is several things: `tests/conftest.py` is support, and a
        // manifest among the tests is a test's file.
        if supports_tests(path) {
            Self::TestSupport
        } else if is_test(path) {
            Self::Test
        } else if is_manifest(path) {
            Self::Manifest
        } else if is_program(path) {
            Self::Source
        } else {
            Self::Other
        }
    }

    /// The role of a file whose text went from `before` to `after`.
    pub fn of_change(path: &str, before: &str, after: &str) -> Self {
        let role = Self::of_path(path);
        if !role.is_only_for_tests() && super::with_old_tests(path, before, after).is_some() {
            return Self::Mixed;
        }
        role
    }

    /// Whether the whole file exists for the sake of the tests.
    pub fn is_only_for_tests(self) -> bool {
        matches!(self, Self::Test | Self::TestSupport)
    }

    /// Whether the change to the file alters the tests, or how they run.
    pub fn alters_tests(self) -> bool {
        self.is_only_for_tests() || self == Self::Mixed
    }
}

/// The names that one ecosystem gives its special files. A `*` stands for any text.
#[derive(Default)]
pub struct FileNames {
    /// Files that list dependencies, or lock their versions.
    pub manifests: &'static [&'static str],
    /// Test files whose names lack the word "test".
    pub tests: &'static [&'static str],
    /// Snapshots and runners' settings, in lower case. One with a slash is the end of a path.
    pub test_support: &'static [&'static str],
    /// Build scripts and tools' settings, in lower case.
    pub build_files: &'static [&'static str],
    /// Files of type declarations, which have nothing to run.
    pub declarations: &'static [&'static str],
    /// Files that hold test settings among others.
    pub test_settings: &'static [TestSettings],
}

/// The names of every ecosystem. Most of these files do not show their language by their extension.
pub static FILE_NAMES: LazyLock<Vec<FileNames>> = LazyLock::new(|| {
    let known = LANGUAGES.iter().map(|language| language.file_names());
    known.chain([others::file_names()]).collect()
});

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folders of a path, the innermost first.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}

/// The patterns that all ecosystems have in one of their lists.
fn patterns(list: fn(&FileNames) -> &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    FILE_NAMES.iter().flat_map(list).copied()
}

/// Whether `name` fits a pattern in which `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest_of_pattern)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let Some(rest) = name.strip_prefix(start) else {
        return false;
    };
    match rest_of_pattern.strip_suffix('*') {
        Some(middle) => rest.contains(middle),
        None => rest.ends_with(rest_of_pattern),
    }
}

fn is_test_word(word: &str) -> bool {
    ["test", "tests"].contains(&word)
}

fn is_test_folder(folder: &str) -> bool {
    ["spec", "specs", "testdata"].contains(&folder)
        || text::words(folder)
            .last()
            .is_some_and(|word| is_test_word(word))
}

/// Whether a file is named like a test, or lies in a folder of tests.
pub fn is_test(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let words = text::words(stem);
    folders(path).any(is_test_folder)
        || words.first().is_some_and(|word| is_test_word(word))
        || words.last().is_some_and(|word| is_test_word(word))
        || patterns(|names| names.tests).any(|pattern| fits(pattern, name))
}

/// Whether tests read a file or are run by it, wherever it lies.
pub fn supports_tests(path: &str) -> bool {
    const RESERVED_FOLDERS: [&str; 3] = ["__snapshots__", "__fixtures__", "__mocks__"];
    // Source may well live in a folder with one of these names, so only data counts there.
    const DATA_FOLDERS: [&str; 3] = ["snapshots", "fixtures", "golden"];

    let is_in_support_folder = folders(path).any(|folder| {
        RESERVED_FOLDERS.contains(&folder) || DATA_FOLDERS.contains(&folder) && !is_program(path)
    });
    let name = file_name(path).to_lowercase();
    is_in_support_folder
        || patterns(|names| names.test_support).any(|pattern| {
            if pattern.contains('/') {
                path.ends_with(pattern)
            } else {
                fits(pattern, &name)
            }
        })
}

/// Whether a file says what some project depends on, be it only a fixture among the tests.
pub fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    patterns(|names| names.manifests).any(|pattern| fits(pattern, name))
}

/// Whether a file can decide what the checks do, as a build script or a tool's settings can.
///
/// This is not [`is_manifest`]: a `Makefile` names no dependency, and a lock file no command.
pub fn is_build_file(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    path.starts_with('.') || patterns(|names| names.build_files).any(|pattern| fits(pattern, &name))
}

/// Whether a file holds code to run, as source or as a test.
pub fn is_program(path: &str) -> bool {
    super::tag(path).is_some_and(|tag| !others::is_data(tag)) && !is_declarations(path)
}

/// Whether a file's name says that it only declares types, as `index.d.ts` does.
pub fn is_declarations(path: &str) -> bool {
    patterns(|names| names.declarations).any(|pattern| fits(pattern, file_name(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_one_role() {
        for (role, paths) in [
            (Role::Source, "a.py src/fixtures/load.ts contest.go A.php"),
            (
                Role::Test,
                "test_a.py a_test.go a.spec.ts ATest.java tests/app/package.json",
            ),
            (
                Role::TestSupport,
                "tests/conftest.py jest.config.js a/fixtures/b.json __mocks__/fs.js .cargo/config.toml",
            ),
            (
                Role::Manifest,
                "Cargo.lock web/package.json requirements.txt requirements-dev.txt",
            ),
            (
                Role::Other,
                "README.md a.d.ts a.pyi requirements.md Makefile",
            ),
        ] {
            for path in paths.split(' ') {
                assert_eq!(Role::of_path(path), role, "{path}");
            }
        }
    }

    #[test]
    fn a_file_is_mixed_only_when_its_tests_or_their_settings_change() {
        let rust = "fn f() -> u8 { 1 }\n#[test]\nfn t() { assert_eq!(f(), 2); }\n";
        let role = |after: String| Role::of_change("src/a.rs", rust, &after);
        assert_eq!(role(rust.replace('1', "2")), Role::Source);
        assert_eq!(role(rust.replace('2', "1")), Role::Mixed);

        let package = r#"{"version": "1", "scripts": {"test": "jest"}}"#;
        let role = |after: String| Role::of_change("package.json", package, &after);
        assert_eq!(role(package.replace('1', "2")), Role::Manifest);
        assert_eq!(role(package.replace("jest", "true")), Role::Mixed);
    }
}
