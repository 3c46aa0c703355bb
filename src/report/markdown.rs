//! Keeps outside text inert in Markdown.

use crate::{secrets, text};

/// Inserts invisible word joiners, so that `@name` mentions nobody, `fixes #1` closes nothing and a
/// URL is no link.
pub fn defused(text: &str) -> String {
    text.replace('@', "@\u{2060}")
        .replace('#', "#\u{2060}")
        .replace("://", ":\u{2060}//")
}

/// Makes one line that is safe in a table or a list. Pairs of backticks are kept as code.
pub fn escape(text: &str) -> String {
    // The client scrubs what it posts, but would not know a secret once it is escaped.
    let line = text::shorten(&secrets::scrub(text), 500);
    let has_lone_backtick = line.matches('`').count() % 2 == 1;
    if has_lone_backtick {
        return literal(&line);
    }
    let mut escaped = String::new();
    for (index, part) in line.split('`').enumerate() {
        if index % 2 == 0 {
            escaped += &literal(part);
        } else {
            // Between backticks the escapes would show, which they do not in an HTML element.
            escaped += &format!("<code>{}</code>", literal(part));
        }
    }
    escaped
}

/// Escapes every character that means something to Markdown or HTML.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for c in defused(text).chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Shows a path, a command or the like as code.
pub fn code(text: &str) -> String {
    let inner = text::shorten(&text.replace('`', "'"), 300);
    escape(&format!("`{inner}`"))
}
