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

/// What a name says about the value after it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    /// It is a password, which a person may have made of words or digits.
    Password,
    /// It is a key or a token.
    Key,
    /// It may be a secret or only about one, as with `STRIPE_KEY`, `S3_KEY` and `PASSWORD_HASHER`.
    Unsure,
    Ordinary,
}

/// `word_before` stands before the name in the text, as "API" does in "the API key".
fn naming(name: &str, word_before: &str) -> Naming {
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
    // The last word decides, so endings as in `SECRET_KEY_BASE` and `API_KEY_2` are dropped.
    words.retain(|word| word != "base" && word != "value" && word.parse::<u32>().is_err());
    let last = words.last().map_or("", String::as_str);
    let qualifier = match words.as_slice() {
        [.., qualifier, _] => qualifier.clone(),
        _ => word_before.to_ascii_lowercase(),
    };
    let is_pass = last == "pass" && (words.len() > 1 || is_upper_case(name));
    let has_telling_word = words
        .iter()
        .any(|word| always_means_secret(word) || may_mean_secret(word) && is_upper_case(name));
    if name == "PWD"
        || words.len() > 1
            && ORDINARY_KEYS.contains(&qualifier.as_str())
            && !is_pass
            && !last.contains("passw")
    {
        Naming::Ordinary
    } else if is_pass || last == "pwd" || last.contains("passw") || last == "passphrase" {
        Naming::Password
    } else if always_means_secret(last)
        || last == "authorization"
        || last == "key" && SECRET_KEYS.contains(&qualifier.as_str())
    {
        Naming::Key
    } else if has_telling_word {
        Naming::Unsure
    } else {
        Naming::Ordinary
    }
}

/// Whether a withheld variable's value is the secret itself, and not a setting such as `argon2id`.
pub fn is_worth_hiding(name: &str, value: &str) -> bool {
    let is_long_or_odd = value.len() >= 16 || value.len() > 8 && is_distinctive(value);
    matches!(naming(name, ""), Naming::Password | Naming::Key) || is_long_or_odd
}

/// Whether this is a call or an index, such as `get_token()` or `tokens[0]`.
fn is_call(value: &str) -> bool {
    value.split_once(['(', '[']).is_some_and(|(callee, _)| {
        let is_name = callee
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.:".contains(c));
        is_name && !callee.is_empty() && !is_random(callee.rsplit('.').next().unwrap_or(callee))
    })
}

/// Whether this could be a variable or a path, such as `args.password2` or `oauth2_scheme`.
fn is_reference(value: &str) -> bool {
    let is_snake_case =
        value.contains('_') && (is_upper_case(value) || value == value.to_lowercase());
    (is_snake_case || value.contains(['.', '/'])) && is_words(value) && !is_random(value)
}

pub fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// Whether most of this is words with a capital each, as in `e2eTestUser1Password`.
fn is_camel_case(value: &str) -> bool {
    let in_words: usize = value
        .split(|c: char| c.is_ascii_uppercase())
        .map(|piece| piece.bytes().take_while(u8::is_ascii_lowercase).count())
        .filter(|&length| length >= 3)
        .map(|length| length + 1)
        .sum();
    value.contains(|c: char| c.is_ascii_uppercase()) && 3 * in_words >= 2 * value.len()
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
    characters.len() >= SHORTEST
        && 4 * changes >= characters.len()
        && !value.contains(' ')
        && !is_camel_case(value)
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
                "密码",
                "密钥",
                "令牌",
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
    let before = &text[..place.start];
    let after = &text[place.end..];
    // Options and Dockerfiles put only a space between a name and its value.
    let rest = if name.starts_with("--") || before.ends_with("ENV ") {
        after.strip_prefix(' ').or_else(|| after_separator(after))?
    } else {
        after_separator(after)?
    };
    let word_before = before
        .strip_suffix(' ')
        .and_then(|rest| rest.rsplit(|c| !is_in_name(c)).next());
    // The only names beyond ASCII are those with a Chinese stem, whose words `naming` does not
    // know.
    let naming = if name.is_ascii() {
        naming(name, word_before.unwrap_or_default())
    } else {
        Naming::Password
    };
    let start = text.len() - rest.len();
    let range = value_at(text, start, before.ends_with(['?', '&']));
    let value = &text[range.clone()];
    let is_quoted = range.start > start;
    if value.len() < SHORTEST_VALUE
        || value.starts_with([':', '='])
        || is_placeholder(value)
        || !is_quoted && is_call(value)
    {
        return None;
    }
    // `password: required` is a sentence, but in `DB_PASSWORD=swordfish` any word is the password.
    let is_variable = name.is_ascii()
        && is_upper_case(name)
        && (after.starts_with('=') || is_quoted && after.trim_start().starts_with('='));
    let is_one_word = !value.contains(' ') && !is_reference(value);
    let is_secret = match naming {
        Naming::Password => is_variable || is_random(value) || is_one_word && has_digit(value),
        Naming::Key => is_variable || is_one_word && is_distinctive(value),
        // A fingerprint or an object's key is random too, and mostly in one case.
        Naming::Unsure => is_random(value) && !is_upper_case(value) && !is_uuid(value),
        Naming::Ordinary => false,
    };
    is_secret.then_some(range)
}

/// What follows the `=`, `:` or "is" after a name, if one is there.
fn after_separator(after_name: &str) -> Option<&str> {
    const SEPARATORS: [&str; 9] = ["=>", ":=", "=", ": str =", ":", "：", ">", "is ", "是"];
    const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
    // The name may be in quotes, or in Markdown's bold.
    let rest = after_name.trim_start_matches(['"', '\'', '`', '*', ']', ' ']);
    let rest = SEPARATORS.iter().find_map(|mark| rest.strip_prefix(mark))?;
    let rest = rest.trim_start_matches([' ', '*']);
    let unquoted = rest.trim_start_matches(['"', '\'']);
    let scheme_end = unquoted
        .find(|c: char| !c.is_ascii_alphabetic())
        .unwrap_or(0);
    let (scheme, after_scheme) = unquoted.split_at(scheme_end);
    match after_scheme.strip_prefix(' ') {
        Some(value) if SCHEMES.contains(&scheme.to_ascii_lowercase().as_str()) => Some(value),
        _ => Some(rest),
    }
}

/// The place of the value that begins at `start`, without its quotes.
fn value_at(text: &str, start: usize, is_in_query: bool) -> Range<usize> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_VALUE)];
    if let Some(quote) = rest.chars().next().filter(|first| QUOTES.contains(first)) {
        let quoted = rest[1..].split([quote, '\n']).next().unwrap_or_default();
        return start + 1..start + 1 + quoted.len();
    }
    let mut bare = rest
        .split(|c: char| !c.is_ascii_graphic() || QUOTES.contains(&c) || is_in_query && c == '&')
        .next()
        .unwrap_or_default();
    // A closing tag ends it, and so does the next setting of a connection string.
    bare = bare.split("</").next().unwrap_or(bare);
    if let Some((value, more)) = bare.split_once(';')
        && (more.contains('=') || value.len() >= SHORTEST_VALUE)
    {
        bare = value;
    }
    // Punctuation at the end belongs to the sentence or the call around it.
    start..start + bare.trim_end_matches(['.', ',', ')', '}', '\\']).len()
}
