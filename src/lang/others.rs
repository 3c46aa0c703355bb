//! What is known about the kinds of file that have no [`Language`](super::Language), and what all
//! languages share.

use super::Insertion;
use super::role::FileNames;
use super::signs::Signs;
use super::test_settings::TestSettings;

/// The code-block tag of each other programming language, with its extensions.
const PROGRAMS: &[(&str, &[&str])] = &[
    ("c", &["c", "h"]),
    ("cpp", &["cpp", "cc", "hpp"]),
    ("csharp", &["cs"]),
    ("dart", &["dart"]),
    ("elixir", &["ex", "exs"]),
    ("kotlin", &["kt"]),
    ("lua", &["lua"]),
    ("php", &["php"]),
    ("scala", &["scala"]),
    ("sh", &["sh"]),
    ("swift", &["swift"]),
];

/// The code-block tag of each kind of text that is not run by itself, with its extensions.
const DATA: &[(&str, &[&str])] = &[
    ("css", &["css"]),
    ("html", &["html"]),
    ("ini", &["ini"]),
    ("json", &["json"]),
    ("markdown", &["md"]),
    ("proto", &["proto"]),
    ("scss", &["scss"]),
    ("sql", &["sql"]),
    ("svelte", &["svelte"]),
    ("text", &["txt", "rst"]),
    ("toml", &["toml"]),
    ("vue", &["vue"]),
    ("xml", &["xml"]),
    ("yaml", &["yaml", "yml"]),
];

/// The code-block tag for an extension.
pub fn tag(extension: &str) -> Option<&'static str> {
    let mut kinds = PROGRAMS.iter().chain(DATA);
    let (tag, _) = kinds.find(|(_, extensions)| extensions.contains(&extension))?;
    Some(tag)
}

/// Whether files with this tag hold something other than code to run.
pub fn is_data(tag: &str) -> bool {
    DATA.iter().any(|(own, _)| *own == tag)
}

/// Whether files with this tag are written for people alone.
pub fn is_prose(tag: &str) -> bool {
    ["markdown", "text"].contains(&tag)
}

/// The file names of other ecosystems, and those that belong to none.
pub fn file_names() -> FileNames {
    FileNames {
        manifests: &["composer.json", "composer.lock", ".gitmodules"],
        test_support: &[
            "phpunit.xml*",
            "testutil*",
            "testhelper*",
            "testsupport*",
            ".env.test*",
            "*.snap",
            "*.golden",
        ],
        build_files: &["makefile", "justfile", "cmakelists.txt", "*.config.*"],
        test_settings: &[TestSettings {
            file: "composer.json",
            keys: &["scripts"],
        }],
        ..FileNames::default()
    }
}

/// The signs that several languages spell alike, and those of other languages.
pub fn signs() -> Signs {
    Signs {
        imports: &["^using ", "^#include"],
        assertions: &[r"\bassert\w*", r"\bexpect\w*[(.]"],
        exact_matchers: &["==", "!=", r"(?-u:\b|[a-z])[eE]qual\w*\("],
        vague_matchers: &[
            "assert(True|In|IsNotNone|IsInstance|Greater|Less|Not)",
            "approx",
            r"\b[aA]bs\(",
            " [<>]=? ",
            r"\.[cC]ontains\(",
        ],
        escapes: &[
            r"\bcatch\s*(\(\w*\))?\s*\{\s*\}",
            r"^\s*return;?\s*$",
            r"\|\| true\b",
            r"\bif \(?false\b",
        ],
        mocks: &[r"\b(stub|mock)\(", r"^\s*\w+\.\w+ = \w*Mock"],
        test_library_calls: &["^(?i:assert|expect|test|error|fatal)", "(?i:equal)"],
        runner_detection: &["GIT_AGENT_(INSIDE|REPORT)"],
        equality_tests: &["==", "qual", r"\.contains\("],
        value_wrappers: &["^(String|Decimal)$"],
        logging: &[
            "^(print|println|warn|debug)$",
            r"(?i)(\b|_)(log|logger)(\(\))?\??\.(trace|debug|info|warn|error|exception|critical|fatal|log|print|fine|severe)\w*$",
            r"(?i)\bstderr\.(write|puts)$",
        ],
        error_makers: &[r"(Error|Exception|Warning)(\.new|::new)?$"],
        suppressions: &[
            r"#\s*shellcheck disable\b",
            r"//\s*(NOLINT|swiftlint:disable|phpcs:(ignore|disable)|ignore(_for_file)?:)",
            r"@(phpstan-ignore|psalm-suppress|Suppress\()",
            r"#pragma (warning disable|(GCC|clang) diagnostic ignored)",
        ],
        ..Signs::default()
    }
}

/// A line that makes a program without a grammar fail as it is loaded or compiled.
pub fn break_file(path: &str, lines: &[&str]) -> Insertion {
    if super::tag(path) != Some("sh") {
        return syntax_error(lines);
    }
    // A shell reads as it goes, and may exit before a mistake at the end.
    Insertion {
        line: usize::from(lines.first().is_some_and(|line| line.starts_with("#!"))),
        text: "exit 97".into(),
    }
}

/// A last line that no language accepts.
pub fn syntax_error(lines: &[&str]) -> Insertion {
    Insertion::at_end(lines, "}) broken on purpose ({")
}
