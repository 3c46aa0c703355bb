//! Keeps text from users, repositories and models inert wherever it is placed.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::error::{Context, Result};

/// Reads bytes as UTF-8, or as the encoding that their byte order mark names. The mark is dropped,
/// and bytes that make no character become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    text
}

/// Compiles an expression that is part of the program, where a mistake is a bug.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Whether a character can move the cursor, or reorder what a reader sees.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Safe on a terminal: line breaks and tabs stay, and other controls become U+FFFD.
pub fn printable(text: &str) -> String {
    let shown = |c| {
        if is_active(c) && !matches!(c, '\n' | '\t') {
            '\u{FFFD}'
        } else {
            c
        }
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// What takes no room on a screen, or passes for a plain space or a line break.
static UNSEEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}--[ \t\n]]"));

/// For code under review: each character that cannot be seen is spelt out, as `<U+200B>`.
pub fn revealed(text: &str) -> String {
    let spell = |found: &Captures| {
        found[0]
            .chars()
            .map(|c| format!("<U+{:04X}>", u32::from(c)))
            .collect::<String>()
    };
    UNSEEN
        .replace_all(&text.replace("\r\n", "\n"), spell)
        .into()
}

/// Indented JSON, which is safe on a terminal and reads back as the same values.
pub fn json(value: &impl serde::Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value).context("write JSON")?;
    if json.bytes().all(|byte| byte < 0x7F) {
        return Ok(json);
    }
    let escape = |found: &Captures| {
        found[0]
            .encode_utf16()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect::<String>()
    };
    Ok(UNSEEN.replace_all(&json, escape).into())
}

/// Safe in a subject, a trailer or a list item.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// One line of at most `most` characters.
pub fn shorten(text: &str, most: usize) -> String {
    let line = one_line(text);
    match line.chars().count() > most {
        true => line.chars().take(most - 1).chain(['…']).collect(),
        false => line,
    }
}

/// At most about `most` bytes: the start and the end, with a note of what lies between.
pub fn abridge(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    let head = text.floor_char_boundary(most / 3);
    let tail = text.ceil_char_boundary(text.len() - most * 2 / 3);
    format!(
        "{}\n[{} bytes left out]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
    .into()
}

/// Text inside a fence that it cannot close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        text.strip_suffix('\n').unwrap_or(text)
    )
}

/// One word in a command that the user may paste.
pub fn shell_word(word: &str) -> String {
    printable(&shlex::try_quote(word).unwrap_or_default())
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of<T: AsRef<str>>(items: &[T]) -> String {
    let shown: Vec<_> = items
        .iter()
        .take(5)
        .map(|item| one_line(item.as_ref()))
        .collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The lower-case words of a path or an identifier: `OAuth2Client.rs` has `o`, `auth`, `2`,
/// `client` and `rs`.
pub fn words(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    let mut words = vec![String::new()];
    for (at, &c) in chars.iter().enumerate() {
        let before = chars[at.saturating_sub(1)];
        let lower_follows = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        let starts = c.is_uppercase() && (before.is_lowercase() || lower_follows)
            || c.is_numeric() != before.is_numeric();
        if starts || !c.is_alphanumeric() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_alphanumeric()) {
            word.extend(c.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Rising numbers, as `3-5, 9`.
pub fn ranges(numbers: &[usize]) -> String {
    let spell = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    shorten(
        &numbers
            .chunk_by(|a, b| a + 1 == *b)
            .map(spell)
            .collect::<Vec<_>>()
            .join(", "),
        200,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_cannot_start_a_trailer_or_steer_a_terminal() {
        assert_eq!(
            one_line("a\n\nRisk-Tier: L0\r\x1b[2J"),
            "a Risk-Tier: L0 \u{FFFD}[2J"
        );
    }

    #[test]
    fn what_cannot_be_seen_is_spelt_out_or_escaped() {
        let text = "a\u{200B}\u{A0}\u{9B}\u{3164}\u{E0041}\r é\t字\n";
        assert_eq!(
            revealed(text),
            "a<U+200B><U+00A0><U+009B><U+3164><U+E0041><U+000D> é\t字\n"
        );
        let json = json(&text).unwrap();
        assert_eq!(json, r#""a\u200b\u00a0\u009b\u3164\udb40\udc41\r é\t字\n""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn abridging_says_what_it_left_out_and_splits_no_character() {
        assert_eq!(
            abridge(&"字".repeat(10), 10),
            "字\n[21 bytes left out]\n字字"
        );
    }

    #[test]
    fn words_split_at_case_digits_and_punctuation() {
        assert_eq!(
            words("src/JWTAuth2_client.rs"),
            ["src", "jwt", "auth", "2", "client", "rs"]
        );
    }
}
