//! Keeps outside text inert in Markdown, and carries our own data in hidden lines.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{secrets, text};

/// Starts every hidden line of ours. Escaped text cannot hold it.
pub const MARKER: &str = "<!-- git-agent:";

/// GitHub's limit is 65,536 characters.
const MOST_CHARACTERS: usize = 65_000;

/// So that `@name` mentions nobody, and `fixes #1` closes nothing.
pub fn defused(text: &str) -> String {
    text.replace('@', "@\u{2060}")
        .replace('#', "#\u{2060}")
        .replace("://", ":\u{2060}//")
}

/// One line that is safe in a table or a list. Pairs of backticks are kept as code.
pub fn escape(text: &str) -> String {
    let plain = |part: &str| {
        let character = |c: char| match c {
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '&' => "&amp;".into(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' => format!("\\{c}"),
            _ => c.to_string(),
        };
        defused(part).chars().map(character).collect::<String>()
    };
    // The client scrubs what it posts, but would not know a secret once it is escaped.
    let line = text::shorten(&secrets::scrub(text), 500);
    let parts: Vec<_> = line.split('`').collect();
    if parts.len() % 2 == 0 {
        return plain(&line);
    }
    let part = |(at, part): (usize, &&str)| {
        if at % 2 == 0 {
            plain(part)
        } else {
            format!("<code>{}</code>", plain(part))
        }
    };
    parts.iter().enumerate().map(part).collect()
}

pub fn code(text: &str) -> String {
    escape(&format!(
        "`{}`",
        text::shorten(&text.replace('`', "'"), 300)
    ))
}

/// A line that GitHub does not show.
pub fn hidden(kind: &str, data: &impl Serialize) -> String {
    let mut json = serde_json::to_value(data).unwrap_or_default();
    secrets::scrub_json(&mut json);
    let encoded = BASE64_STANDARD.encode(json.to_string());
    format!("{MARKER}{kind} {encoded} -->\n")
}

pub fn is_of_kind(body: &str, kind: &str) -> bool {
    body.starts_with(&format!("{MARKER}{kind} "))
}

/// The data of a comment that starts with such a line.
pub fn revealed<T: DeserializeOwned>(kind: &str, body: &str) -> Option<T> {
    let (data, _) = body
        .strip_prefix(&format!("{MARKER}{kind} "))?
        .split_once(" -->")?;
    serde_json::from_slice(&BASE64_STANDARD.decode(data).ok()?).ok()
}

/// Writes lists and tables of at most `most` rows.
#[derive(Clone, Copy)]
pub struct Page {
    most: usize,
}

impl Page {
    /// The longest that `write` can make of it within GitHub's limit, less `reserved` characters.
    pub fn fitted(reserved: usize, write: impl Fn(Self) -> String) -> String {
        let fits = |text: &String| text.chars().count() + reserved <= MOST_CHARACTERS;
        [40, 10, 3, 1]
            .into_iter()
            .map(|most| write(Self { most }))
            .find(fits)
            .unwrap_or_else(|| write(Self { most: 0 }))
    }

    fn rows(self, rows: &[String]) -> String {
        let more = rows.len().saturating_sub(self.most);
        let shown: String = rows
            .iter()
            .take(self.most)
            .map(|row| format!("{row}\n"))
            .collect();
        if more == 0 {
            shown
        } else {
            format!("{shown}\nand {more} more\n")
        }
    }

    /// `items` are Markdown.
    pub fn list(self, title: &str, items: impl IntoIterator<Item = String>) -> String {
        let items: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
        format!(
            "\n**{title}**\n\n{}",
            if items.is_empty() {
                "nothing\n".into()
            } else {
                self.rows(&items)
            }
        )
    }

    /// Nothing if there are no rows. The cells are Markdown.
    pub fn table<const N: usize>(
        self,
        head: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> String {
        let rows: Vec<_> = rows
            .into_iter()
            .map(|cells| format!("| {} |", cells.join(" | ")))
            .collect();
        match rows.is_empty() {
            true => String::new(),
            false => format!(
                "\n| {} |\n|{}\n{}",
                head.join(" | "),
                "---|".repeat(N),
                self.rows(&rows)
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_mention_forge_a_marker_or_end_a_cell() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [
            MARKER, "@ada", "&#64;ada", "|", "\\", "`", "``", "\n", "#1", "![", "](x)", "</code>",
            "字", " ",
        ];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..12))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            let shown = escape(&text)
                .replace("<code>", "")
                .replace("</code>", "")
                .replace("\\\\", "");
            let bare = ["\\|", "\\`", "\\[", "&amp;", "&lt;", "&gt;"]
                .iter()
                .fold(shown, |rest, safe| rest.replace(safe, "."));
            assert!(
                !bare.contains(['<', '|', '`', '\n', '[', '&'])
                    && !bare.contains("@ada")
                    && !bare.contains("#1"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_page_gives_up_rows_until_it_fits() {
        let text = Page::fitted(0, |page| page.list("Long", vec!["x".repeat(3000); 50]));
        assert!(text.len() < MOST_CHARACTERS && text.ends_with("and 40 more\n"));
    }
}
