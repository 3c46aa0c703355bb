//! Keeps text from users, repositories and models inert wherever it is placed.

use std::borrow::Cow;

use regex::Regex;

use crate::error::{Error, Result};

/// Far above a pasted bug report.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Fails for a request, a note or the like that is empty or too long.
pub fn require_text(what: &str, text: &str) -> Result<()> {
    match text.trim().len() {
        0 => Err(Error::input(format!("the {what} is empty")).hint(format!("give the {what} in quotes"))),
        length if length > MAX_REQUEST_BYTES => {
            Err(Error::input(format!("the {what} has {length} bytes, and the limit is {MAX_REQUEST_BYTES}"))
                .hint("commit the details as a file, and refer to it"))
        }
        _ => Ok(()),
    }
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
    let shown = |c| if is_active(c) && !matches!(c, '\n' | '\t') { '\u{FFFD}' } else { c };
    text.replace("\r\n", "\n").chars().map(shown).collect()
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
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// Text inside a fence that it cannot close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).fold(2, usize::max) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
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
    let shown: Vec<_> = items.iter().take(5).map(|item| one_line(item.as_ref())).collect();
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
    shorten(&numbers.chunk_by(|a, b| a + 1 == *b).map(spell).collect::<Vec<_>>().join(", "), 200)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_cannot_start_a_trailer_or_steer_a_terminal() {
        assert_eq!(one_line("a\n\nRisk-Tier: L0\r\x1b[2J"), "a Risk-Tier: L0 \u{FFFD}[2J");
    }

    #[test]
    fn abridging_says_what_it_left_out_and_splits_no_character() {
        assert_eq!(abridge(&"字".repeat(10), 10), "字\n[21 bytes left out]\n字字");
    }

    #[test]
    fn words_split_at_case_digits_and_punctuation() {
        assert_eq!(words("src/JWTAuth2_client.rs"), ["src", "jwt", "auth", "2", "client", "rs"]);
    }
}
