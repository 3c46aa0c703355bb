//! Fits Markdown into GitHub's limits, and carries our own data in hidden lines.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::report::markdown::{code, defused, escape};
use crate::secrets;

/// Every hidden line of ours starts with this. Escaped text cannot hold it.
pub const MARKER: &str = "<!-- git-agent:";

/// GitHub's limit is 65,536 characters.
const MOST_CHARACTERS: usize = 65_000;

/// Puts `data` in a line that GitHub does not show.
pub fn hidden(kind: &str, data: &impl Serialize) -> String {
    let mut json = serde_json::to_value(data).unwrap_or_default();
    secrets::scrub_json(&mut json);
    // In base64, nothing in the data can end the HTML comment.
    let encoded = BASE64_STANDARD.encode(json.to_string());
    format!("{MARKER}{kind} {encoded} -->\n")
}

/// Whether a comment starts with a hidden line of this kind.
pub fn is_of_kind(body: &str, kind: &str) -> bool {
    body.starts_with(&format!("{MARKER}{kind} "))
}

/// Reads the data of a comment that starts with a hidden line of this kind.
pub fn revealed<T: DeserializeOwned>(kind: &str, body: &str) -> Option<T> {
    let (data, _) = body
        .strip_prefix(&format!("{MARKER}{kind} "))?
        .split_once(" -->")?;
    serde_json::from_slice(&BASE64_STANDARD.decode(data).ok()?).ok()
}

/// Writes lists and tables, and cuts the long ones short.
#[derive(Clone, Copy)]
pub struct MarkdownPage {
    max_rows: usize,
}

impl MarkdownPage {
    /// Calls `write` with ever fewer rows, until its text and `reserved` more characters are within
    /// GitHub's limit.
    pub fn fitted(reserved: usize, write: impl Fn(Self) -> String) -> String {
        for max_rows in [40, 10, 3, 1] {
            let text = write(Self { max_rows });
            if text.chars().count() + reserved <= MOST_CHARACTERS {
                return text;
            }
        }
        write(Self { max_rows: 0 })
    }

    /// Writes the first rows, and says how many more there are.
    fn rows(self, rows: &[String]) -> String {
        let mut text = String::new();
        for row in rows.iter().take(self.max_rows) {
            text += &format!("{row}\n");
        }
        if rows.len() > self.max_rows {
            text += &format!("\nand {} more\n", rows.len() - self.max_rows);
        }
        text
    }

    /// Writes a list below its title, also if it is empty. The items are Markdown.
    pub fn list(self, title: &str, items: impl IntoIterator<Item = String>) -> String {
        let items: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
        if items.is_empty() {
            return format!("\n**{title}**\n\nnothing\n");
        }
        format!("\n**{title}**\n\n{}", self.rows(&items))
    }

    /// Writes a table, or nothing if there are no rows. The cells are Markdown.
    pub fn table<const N: usize>(
        self,
        head: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> String {
        let rows: Vec<_> = rows
            .into_iter()
            .map(|cells| format!("| {} |", cells.join(" | ")))
            .collect();
        if rows.is_empty() {
            return String::new();
        }
        let head = head.join(" | ");
        let rule = "---|".repeat(N);
        format!("\n| {head} |\n|{rule}\n{}", self.rows(&rows))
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
        let text = MarkdownPage::fitted(0, |page| page.list("Long", vec!["x".repeat(3000); 50]));
        assert!(text.len() < MOST_CHARACTERS && text.ends_with("and 40 more\n"));
    }
}
