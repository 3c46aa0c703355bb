//! Recognises a copy of a private file, also after it has been edited or renamed.
//!
//! Likeness alone cannot decide, because an honest `.env.example` has most of the lines of `.env`.
//! What tells them apart is whether a secret value has come along.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// Only this much of a file's start is compared line by line.
pub const COMPARED_BYTES: usize = 1 << 20;

/// A larger file is data and not settings, and its random-looking words are ids.
const MAX_SETTINGS_BYTES: usize = 64 << 10;

/// The most lines that are looked up among the committed files.
const MAX_SHARED_LINES: usize = 200;

/// What editors and tools add to the name of a backup.
const BACKUP_SUFFIXES: [&str; 10] = [
    "", "bak", "backup", "old", "orig", "save", "swp", "swo", "un", "gz",
];

/// A setting whose name says that its value is secret.
static SECRET_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r#"(?i)(?:key|secret|token|pass|password|passwd|passphrase|pwd|credentials?|salt)["']?\s*[=:]\s*["']?([^\s"',;]+)"#,
    )
});

/// The password in a connection string.
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"://[^\s:/@]*:([^\s/@]+)@"));

/// A word that is too long to be one of a language.
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| text::pattern("[A-Za-z0-9]{14,}"));

/// A line whose long words are checksums, which any two lock files share.
static CHECKSUM: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i)sha\d|integrity|checksum|hash|resolved|\brev\b|h1:"));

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
    /// The private file's secrets that it holds. One of them is enough.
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
            secrets.extend(content.lines.iter().flat_map(|line| secrets_in(line)));
        }
        Self { content, secrets }
    }

    /// Finds what `other` has in common with this file.
    pub fn likeness(&self, other: &Content) -> Likeness {
        let secrets = self.secrets.iter();
        Likeness {
            is_backup: is_backup_name(&other.name, &self.content.name),
            secrets: secrets
                .filter(|secret| other.text.contains(secret.as_str()))
                .cloned()
                .collect(),
            lines: self.shared_lines(other),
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

/// The parts of a line of settings that would give a secret away.
fn secrets_in(line: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    let settings = SECRET_SETTING.captures_iter(line);
    for found in settings.chain(URL_PASSWORD.captures_iter(line)) {
        let value = &found[1];
        if PLACEHOLDER.is_match(value) {
            continue;
        }
        // A short or plain word could stand in any text, so it counts only with its setting.
        if value.len() >= 8 && mixes_letters_and_digits(value) {
            secrets.push(value.to_owned());
        } else if !value.ends_with(['(', ')']) {
            secrets.push(line.to_owned());
        }
    }
    if !CHECKSUM.is_match(line) {
        for word in LONG_WORD.find_iter(line) {
            if looks_random(word.as_str()) {
                secrets.push(word.as_str().to_owned());
            }
        }
    }
    secrets
}

fn mixes_letters_and_digits(word: &str) -> bool {
    word.contains(char::is_alphabetic) && word.contains(char::is_numeric)
}

/// Whether a word has digits in several places, which a name such as `Base64UrlEncoder` has not.
fn looks_random(word: &str) -> bool {
    let numbers = word.split(char::is_alphabetic);
    numbers.filter(|number| !number.is_empty()).count() >= 3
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
    fn a_file_with_one_of_the_secrets_is_a_copy_under_any_name() {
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
