//! Secrets that their name gives away, as in `API_KEY=…`, `password: …` or `--token …`.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::formats::{self, has_digit, is_placeholder};
use crate::text;

/// A shorter value cannot be told from other text.
pub const SHORTEST_VALUE: usize = 6;
const LONGEST_VALUE: usize = 4096;

/// Whether an environment variable holds, or leads to, a secret.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    // The shell's own `PWD` is a folder.
    let is_telling = name != "PWD"
        && text::words(name)
            .iter()
            .any(|word| always_means_secret(word) || may_mean_secret(word));
    is_telling
        || !formats::tokens(value).is_empty()
        || !formats::url_passwords(value).is_empty()
        || !values(value).is_empty()
}

fn always_means_secret(word: &str) -> bool {
    const PARTS: [&str; 4] = ["secret", "passw", "credential", "passphrase"];
    const ENDS: [&str; 4] = ["token", "apikey", "accesskey", "privatekey"];
    word == "pwd"
        || PARTS.iter().any(|part| word.contains(part))
        || ENDS.iter().any(|end| word.ends_with(end))
}

/// These words mean a secret in a variable's name, and much else in code.
fn may_mean_secret(word: &str) -> bool {
    ["key", "keys", "pat", "pass", "auth", "dsn", "cookie"].contains(&word)
}

fn is_upper_case(name: &str) -> bool {
    !name.contains(|c: char| c.is_ascii_lowercase())
}

/// Whether the value after this name is a secret. The last word decides: `PASSWORD_HASHER` and
/// `token_url` are only about one.
fn names_a_secret(name: &str) -> bool {
    const SECRET_KEYS: [&str; 10] = [
        "api",
        "access",
        "account",
        "auth",
        "encryption",
        "license",
        "master",
        "private",
        "secret",
        "signing",
    ];
    const ORDINARY_KEYS: [&str; 7] = [
        "cache",
        "foreign",
        "idempotency",
        "partition",
        "primary",
        "public",
        "sort",
    ];
    let mut words = text::words(name);
    words.retain(|word| word != "base" && word != "value" && word.parse::<u32>().is_err());
    let Some(last) = words.pop() else {
        return false;
    };
    let before = words.last().map_or("", String::as_str);
    if always_means_secret(&last) || last == "authorization" {
        return name != "PWD";
    }
    if last == "key" && SECRET_KEYS.contains(&before) {
        return true;
    }
    may_mean_secret(&last) && is_upper_case(name) && !ORDINARY_KEYS.contains(&before)
}

/// Whether this could be an expression or a path, such as `args.password2` or `tokens[0]`.
fn is_code(value: &str) -> bool {
    let has_brackets = [('(', ')'), ('[', ']')].iter().any(|&(open, close)| {
        value.split_once(open).is_some_and(|(callee, rest)| {
            is_words(callee) && (rest.contains(close) || rest.len() < 20)
        })
    });
    has_brackets || value.contains(['_', '.', '/']) && is_words(value)
}

/// Whether this is made of ordinary words, each with a short number at most.
fn is_words(value: &str) -> bool {
    value.split(['_', '.', '/', '-', ':']).all(|piece| {
        let word = piece.trim_end_matches(|c: char| c.is_ascii_digit());
        piece.len() - word.len() <= 3 && word.chars().all(char::is_alphabetic)
    })
}

/// Whether a value is unlikely to stand anywhere by chance, as a word or a number may.
pub fn is_distinctive(value: &str) -> bool {
    let is_mixed = has_digit(value) && value.contains(char::is_alphabetic);
    is_mixed && !is_words(value) || is_random(value)
}

/// Whether a machine made this value up: it keeps changing between digits and each case of letter.
pub fn is_random(value: &str) -> bool {
    const SHORTEST: usize = 15;
    let characters: Vec<_> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    // A small letter after a capital is how any word starts, so that is no change.
    let changes = characters
        .windows(2)
        .filter(|pair| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
        })
        .count();
    characters.len() >= SHORTEST && 4 * changes >= characters.len() && !value.contains(' ')
}

/// Finds the values that follow a secret's name.
pub fn values(text: &str) -> Vec<Range<usize>> {
    static STEMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build([
                "secret",
                "pass",
                "pwd",
                "credential",
                "token",
                "key",
                "auth",
                "_pat",
                "dsn",
                "cookie",
            ])
            .expect("a few short words")
    });
    let mut found = Vec::new();
    let mut read_to = 0;
    for stem in STEMS.find_iter(text) {
        if stem.start() < read_to {
            continue;
        }
        let start = text[..stem.start()].trim_end_matches(is_in_name).len();
        read_to = text.len() - text[stem.end()..].trim_start_matches(is_in_name).len();
        if let Some(value) = value_after(text, start..read_to) {
            read_to = value.end;
            found.push(value);
        }
    }
    found
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The value that the name at `place` is given, if both look like a secret's.
fn value_after(text: &str, place: Range<usize>) -> Option<Range<usize>> {
    let name = &text[place.clone()];
    let rest = after_separator(name, &text[place.end..])?;
    if !names_a_secret(name) {
        return None;
    }
    let is_in_query = text[..place.start].ends_with(['?', '&']);
    let range = value_at(text, text.len() - rest.len(), is_in_query);
    let value = &text[range.clone()];
    if value.len() < SHORTEST_VALUE
        || value.starts_with([':', '='])
        || is_placeholder(value)
        || is_code(value) && !is_random(value)
    {
        return None;
    }
    // `password: required` is a sentence, but in `DB_PASSWORD=swordfish` any word is the password.
    let is_variable = is_upper_case(name) && text[place.end..].starts_with('=');
    let is_made_up = has_digit(value) && !value.contains(' ') || is_random(value);
    (is_variable || is_made_up).then_some(range)
}

/// What follows the `=`, `:` or "is" after a name, if one is there.
fn after_separator<'a>(name: &str, after_name: &'a str) -> Option<&'a str> {
    const SEPARATORS: [&str; 5] = ["=>", ":=", "=", ":", "is "];
    const SCHEMES: [&str; 4] = ["Bearer ", "Basic ", "Token ", "token "];
    // The name may be in quotes, or in Markdown's bold.
    let rest = after_name.trim_start_matches(['"', '\'', '`', '*', ']', ' ']);
    let rest = match SEPARATORS.iter().find_map(|mark| rest.strip_prefix(mark)) {
        Some(rest) => rest.trim_start_matches([' ', '*']),
        None if name.starts_with("--") => after_name.strip_prefix(' ')?,
        None => return None,
    };
    let unquoted = rest.trim_start_matches(['"', '\'']);
    let after_scheme = SCHEMES.iter().find_map(|name| unquoted.strip_prefix(name));
    Some(after_scheme.unwrap_or(rest))
}

/// The place of the value that begins at `start`, without its quotes.
fn value_at(text: &str, start: usize, is_in_query: bool) -> Range<usize> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_VALUE)];
    if let Some(quote) = rest.chars().next().filter(|first| QUOTES.contains(first)) {
        let quoted = rest[1..].split([quote, '\n']).next().unwrap_or_default();
        return start + 1..start + 1 + quoted.len();
    }
    let bare = rest
        .split(|c: char| {
            !c.is_ascii_graphic() || QUOTES.contains(&c) || c == ';' || is_in_query && c == '&'
        })
        .next()
        .unwrap_or_default();
    // Punctuation at the end belongs to the sentence or the call around it.
    start..start + bare.trim_end_matches(['.', ',', ')', '}', '\\']).len()
}
