//! Recognises a copy of a private file, also after it has been edited or renamed.
//!
//! Likeness alone cannot decide, because an honest `.env.example` has most of the lines of `.env`.
//! What tells them apart is whether a secret value has come along.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::{secrets, text};

/// Only this much of a file's start is compared line by line.
pub const COMPARED_BYTES: usize = 1 << 20;

/// A larger file is data, and not settings.
const MAX_SETTINGS_BYTES: usize = 64 << 10;

/// The most lines that are looked up among the committed files.
const MAX_SHARED_LINES: usize = 200;

/// What editors and tools add to the name of a backup.
const BACKUP_SUFFIXES: [&str; 10] = [
    "", "bak", "backup", "old", "orig", "save", "swp", "swo", "un", "gz",
];

/// A value that stands for a secret, or that everybody uses on their own machine.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?i)^[<$\{\[/.]|your|change.?me|example|placeholder|xxx|^(?:true|false|none|null|test|dev|root|admin|guest|postgres|pass|password|secret|todo)$",
    )
});

static TEMPLATE_NAME: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i)\b(?:example|sample|template|tmpl|dist|defaults?)\b"));

/// A file's text, prepared for comparing.
pub struct Content {
    /// The last part of the file's path.
    name: String,
    text: String,
    /// The lines at its start that say something, without their indentation.
    lines: HashSet<String>,
}

/// Why a file seems to be a copy. What is committed already is not private, so the caller has yet
/// to look these texts up.
#[derive(Debug, Default, PartialEq)]
pub struct Likeness {
    /// The file is named as a backup of the private one, which is enough.
    pub is_backup: bool,
    /// The private file's secrets that it holds, if it is little more than those.
    pub secrets: Vec<String>,
    /// The lines that the two share, if those are most of both.
    pub lines: Vec<String>,
}

impl Content {
    pub fn new(path: &str, bytes: &[u8]) -> Self {
        let text = text::decode(bytes).into_owned();
        let lines = text[..text.floor_char_boundary(COMPARED_BYTES)]
            .split(['\n', '\0'])
            .map(str::trim)
            .filter(|line| line.contains(char::is_alphanumeric))
            .map(String::from)
            .collect();
        let name = path.rsplit('/').next().unwrap_or(path).to_owned();
        Self { name, text, lines }
    }
}

/// A file that must not be committed, in any form.
pub struct PrivateFile {
    content: Content,
    /// The texts that would give a secret away, wherever they stand.
    secrets: Vec<String>,
}

impl PrivateFile {
    pub fn new(content: Content) -> Self {
        let mut secrets = Vec::new();
        if content.text.len() <= MAX_SETTINGS_BYTES {
            secrets = telling_texts(&content);
        }
        Self { content, secrets }
    }

    /// Finds what `other` has in common with this file.
    pub fn likeness(&self, other: &Content) -> Likeness {
        Likeness {
            is_backup: is_backup_name(&other.name, &self.content.name),
            secrets: self.copied_secrets(other),
            lines: self.shared_lines(other),
        }
    }

    /// A file of the writer's own that merely gains one secret is no copy. Leaving it out would lose
    /// that work, so it is committed, and the gate asks for a person.
    fn copied_secrets(&self, other: &Content) -> Vec<String> {
        let mut held = self.secrets.clone();
        held.retain(|secret| other.text.contains(secret));
        let copied_lines = other.lines.iter().filter(|line| {
            self.content.lines.contains(*line) || held.iter().any(|secret| line.contains(secret))
        });
        let is_mostly_copied = 2 * copied_lines.count() >= other.lines.len();
        // The same settings in another syntax share no line, but have most of the secrets.
        let holds_most = held.len() >= 2 && 2 * held.len() > self.secrets.len();
        if is_mostly_copied || holds_most {
            held
        } else {
            Vec::new()
        }
    }

    fn shared_lines(&self, other: &Content) -> Vec<String> {
        let own = &self.content.lines;
        let shared: Vec<&String> = own.intersection(&other.lines).collect();
        let is_most = shared.len() * 2 >= own.len().max(other.lines.len());
        // A template is meant to be like the real file, as long as it has left something out.
        let is_template = TEMPLATE_NAME.is_match(&other.name) && shared.len() < own.len();
        if !is_most || is_template {
            return Vec::new();
        }
        shared.into_iter().take(MAX_SHARED_LINES).cloned().collect()
    }
}

/// The texts that would give one of a file's secrets away.
fn telling_texts(content: &Content) -> Vec<String> {
    let mut texts = Vec::new();
    for secret in secrets::in_settings(&content.text) {
        if secret.is_distinctive {
            texts.push(secret.value);
        } else if !PLACEHOLDER.is_match(&secret.value) {
            // A plain word could stand in any text, so it counts only with its setting.
            let lines = content
                .lines
                .iter()
                .filter(|line| line.contains(&secret.value));
            texts.extend(lines.cloned());
        }
    }
    texts
}

/// Whether `name` is one such as `.env.bak`, `.env~`, `#.env#` or `..env.swp`, for `.env`.
fn is_backup_name(name: &str, original: &str) -> bool {
    let stem = original.trim_start_matches('.');
    let Some(suffix) = name.trim_start_matches(['.', '#']).strip_prefix(stem) else {
        return false;
    };
    let word = suffix.trim_matches(['.', '~', '#', '-', '_']);
    !suffix.is_empty() && BACKUP_SUFFIXES.contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENV: &str = "API_KEY=Zx81fakeQ7w3Lm9\nSMTP_PASSWORD=sesame\nDB_PASSWORD=postgres\n\
                       CACHE_URL=redis://:k33pOut99@cache\nPORT=3000\nDEBUG=0\nHOST=localhost\n";

    fn seems_a_copy(path: &str, text: &str) -> bool {
        let env = PrivateFile::new(Content::new(".env", ENV.as_bytes()));
        env.likeness(&Content::new(path, text.as_bytes())) != Likeness::default()
    }

    fn with_placeholders() -> String {
        ENV.replace("Zx81fakeQ7w3Lm9", "your-key")
            .replace("sesame", "")
            .replace("k33pOut99", "PASSWORD")
    }

    #[test]
    fn a_file_of_the_writers_own_that_gains_a_secret_is_no_copy() {
        assert!(!seems_a_copy(
            "README.md",
            "# Shop\nIt sells.\nUse Zx81fakeQ7w3Lm9 for now.\n"
        ));
    }

    #[test]
    fn a_file_that_is_little_more_than_the_secrets_is_a_copy_under_any_name() {
        let json = "{\n\"a\": \"Zx81fakeQ7w3Lm9\",\n\"b\": \"k33pOut99\",\n\"c\": 1,\n\"d\": 2,\n\"e\": 3\n}";
        assert!(seems_a_copy("settings.json", json));
        assert!(seems_a_copy(".env.example", ENV));
        assert!(seems_a_copy("notes.md", "Use Zx81fakeQ7w3Lm9 for now."));
        assert!(seems_a_copy("run.sh", "export SMTP_PASSWORD=sesame\n"));
        assert!(seems_a_copy("cache.json", r#"{"auth": "k33pOut99"}"#));
    }

    #[test]
    fn a_backup_is_a_copy_whatever_it_holds() {
        for name in [".env.bak", ".env~", "#.env#", "a/..env.swp", ".env.un~"] {
            assert!(seems_a_copy(name, "x"), "{name}");
        }
    }

    #[test]
    fn a_file_with_most_of_the_lines_is_a_copy_unless_it_is_a_template() {
        assert!(seems_a_copy("settings.txt", &with_placeholders()));
        assert!(!seems_a_copy(".env.example", &with_placeholders()));
    }

    #[test]
    fn ordinary_words_and_settings_make_no_copy() {
        assert!(!seems_a_copy("env.py", "open_sesame = True\n"));
        assert!(!seems_a_copy("ci.env", "DB_PASSWORD=postgres\nPORT=3000\n"));
    }
}
