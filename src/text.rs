//! Keeps text from users, repositories and models inert wherever it is placed.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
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

/// Makes text safe on a terminal. Line breaks and tabs stay, and other controls become U+FFFD.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace(|c| is_active(c) && c != '\n' && c != '\t', "\u{FFFD}")
}

/// Matches a character that takes no room on a screen, or passes for a plain space or a line break.
static UNSEEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}--[ \t\n]]"));

/// Spells out each character that cannot be seen, as `<U+200B>`, for code that is under review.
pub fn revealed(text: &str) -> String {
    UNSEEN
        .replace_all(&text.replace("\r\n", "\n"), code_points)
        .into()
}

fn code_points(found: &Captures) -> String {
    let mut spelt = String::new();
    for c in found[0].chars() {
        let _ = write!(spelt, "<U+{:04X}>", u32::from(c));
    }
    spelt
}

/// Writes indented JSON, which is safe on a terminal and reads back as the same values.
pub fn json(value: &impl serde::Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value).context("write JSON")?;
    // Serde has escaped the controls below a space, so this spares most output compiling `UNSEEN`.
    if json.bytes().all(|byte| byte < 0x7F) {
        return Ok(json);
    }
    Ok(UNSEEN.replace_all(&json, json_escapes).into())
}

fn json_escapes(found: &Captures) -> String {
    let mut escaped = String::new();
    for unit in found[0].encode_utf16() {
        let _ = write!(escaped, "\\u{unit:04x}");
    }
    escaped
}

/// Puts text on one line, where it is safe in a commit's subject, a trailer or a list item.
pub fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Puts text on one line of at most `most` characters, which ends in `…` if it was cut.
pub fn shorten(text: &str, most: usize) -> String {
    let line = one_line(text);
    if line.chars().count() <= most {
        return line;
    }
    line.chars().take(most - 1).chain(['…']).collect()
}

/// Cuts text to about `most` bytes: its start and its end, with a note of what lies between.
pub fn abridge(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    // The end gets the larger share, since that is where a command says why it failed.
    let mut head_end = text.floor_char_boundary(most / 3);
    let mut tail_start = text.ceil_char_boundary(text.len() - most * 2 / 3);
    // Half a line could be read as a whole one, so the cuts move to line breaks that are near.
    if let Some(at) = text[..head_end]
        .rfind('\n')
        .filter(|at| *at >= head_end / 2)
    {
        head_end = at;
    }
    if let Some(at) = text[tail_start..].find('\n').filter(|at| *at < most / 6) {
        tail_start += at + 1;
    }
    let head = &text[..head_end];
    let tail = &text[tail_start..];
    format!("{head}\n[{} bytes left out]\n{tail}", tail_start - head_end).into()
}

/// Puts text in a Markdown code block, with a fence that the text cannot close.
pub fn fenced(language: &str, text: &str) -> String {
    // Only a run of backticks that is at least as long closes a fence.
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    let body = text.strip_suffix('\n').unwrap_or(text);
    format!("{fence}{language}\n{body}\n{fence}")
}

/// Quotes one word for a command that the user may paste.
pub fn shell_word(word: &str) -> String {
    printable(&shlex::try_quote(word).unwrap_or_default())
}

/// Writes a number with its noun, as in "1 file" and "2 files".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Lists the first few items, and says how many more there are.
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

/// Splits a path or an identifier into lower-case words: `OAuth2Client.rs` has `o`, `auth`, `2`,
/// `client` and `rs`.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut previous = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_boundary = !c.is_alphanumeric()
            || previous.is_some_and(|previous| starts_word(previous, c, chars.peek().copied()));
        if is_boundary && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if c.is_alphanumeric() {
            word.extend(c.to_lowercase());
        }
        previous = Some(c);
    }
    if !word.is_empty() {
        words.push(word);
    }
    words
}

/// Whether a letter or a digit starts a word, going by its neighbours.
fn starts_word(previous: char, c: char, next: Option<char>) -> bool {
    // In `JWTAuth`, only the small letter after it shows that the `A` starts a word.
    let is_initial =
        c.is_uppercase() && (previous.is_lowercase() || next.is_some_and(char::is_lowercase));
    is_initial || c.is_numeric() != previous.is_numeric()
}

/// Writes rising numbers as ranges, such as `3-5, 9`.
pub fn ranges(numbers: &[usize]) -> String {
    let runs: Vec<_> = numbers
        .chunk_by(|number, next| number + 1 == *next)
        .map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        })
        .collect();
    shorten(&runs.join(", "), 200)
}

/// Writes text as one part of a URL's path or query.
pub fn url_encoded(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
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
