//! Finds the answer in a reply, whatever the model has put around it.

use serde_json::Value;

/// The part of a reply that follows the model's thinking. A template may have opened the thinking
/// itself, so that only its end is in the reply.
pub fn after_thinking(text: &str) -> &str {
    let is_opened = text.trim_start().starts_with("<think>");
    for (at, mark) in text.match_indices("</think>") {
        let after = &text[at + mark.len()..];
        // Within a line, the mark may be code or a quotation.
        let is_at_line_edge =
            at == 0 || text[..at].ends_with('\n') || after.starts_with(['\n', '\r']);
        if is_opened || is_at_line_edge {
            return after.trim_start_matches(['\n', '\r']);
        }
    }
    // Thinking that never ends was cut off before any answer.
    if is_opened { "" } else { text }
}

/// The outermost JSON objects, in their order. What follows one that breaks off is inside it.
pub fn objects_in(mut text: &str) -> Vec<Value> {
    let mut all = Vec::new();
    while let Some(start) = text.find('{') {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        match values.next() {
            Some(Ok(value)) => all.push(value),
            // The brace was prose or code, so the search goes on behind it.
            Some(Err(error)) if !error.is_eof() => {}
            _ => break,
        }
        text = &text[start + values.byte_offset().max(1)..];
    }
    all
}

/// The lines in each closed fence, and the lines outside all fences.
pub fn blocks_in(text: &str) -> (Vec<String>, Vec<&str>) {
    let mut blocks = Vec::new();
    let mut outside = Vec::new();
    // The fence that opened the current block, and the block's lines so far.
    let mut open: Option<(&str, Vec<&str>)> = None;
    for line in text.lines() {
        let bare = line.trim();
        match (&mut open, fence_at_start(bare)) {
            // As in Markdown, a closing fence stands alone and is at least as long as the opening
            // one.
            (Some((fence, lines)), Some(mark)) if mark == bare && mark.starts_with(*fence) => {
                blocks.push(lines.join("\n"));
                open = None;
            }
            (Some((_, lines)), _) => lines.push(line),
            (None, Some(mark)) => open = Some((mark, Vec::new())),
            (None, None) => outside.push(line),
        }
    }
    (blocks, outside)
}

/// The run of three or more backticks or tildes that `line` starts with.
fn fence_at_start(line: &str) -> Option<&str> {
    let sign = line
        .chars()
        .next()
        .filter(|sign| matches!(sign, '`' | '~'))?;
    let length = line.len() - line.trim_start_matches(sign).len();
    (length >= 3).then(|| &line[..length])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn thinking_goes_with_or_without_its_start_and_a_quoted_mark_stays() {
        for (text, answer) in [
            ("<think>a</think>b", "b"),
            ("a draft\n</think>\n\nb", "b"),
            ("\n<think>cut off", ""),
            ("end = \"</think>\"", "end = \"</think>\""),
        ] {
            assert_eq!(after_thinking(text), answer);
        }
    }

    #[test]
    fn json_is_found_in_fences_and_chat_and_never_inside_a_broken_object() {
        let found = objects_in("Use {x}:\n```json\n{\"a\": {\"b\": 1}}\n```\n{\"c\": [{\"d\": 2}");
        assert_eq!(found, [json!({"a": {"b": 1}})]);
    }

    #[test]
    fn a_longer_fence_holds_a_shorter_one() {
        let (blocks, outside) = blocks_in("Here:\r\n````md\n```sh\nls\n```\n````\nDone\n```\nopen");
        assert_eq!(
            (blocks, outside),
            (vec!["```sh\nls\n```".to_owned()], vec!["Here:", "Done"])
        );
    }
}
