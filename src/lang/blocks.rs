//! Splits code into blocks by indentation, which every language has in practice.
//!
//! [`outline`](super::outline) finds definitions among these blocks where a language has no
//! grammar. The risk rules use them in every language, since they need each line to be in a block,
//! whatever its bytes, and have time to parse only the blocks that a change touches.

use std::ops::Range;

/// The keywords of what holds definitions, and is too large to be one block.
const CONTAINERS: [&str; 11] = [
    "class",
    "module",
    "defmodule",
    "namespace",
    "impl",
    "trait",
    "interface",
    "object",
    "mod",
    "enum",
    "struct",
];

/// The keywords that go on with the statement before them.
const CONTINUATIONS: [&str; 10] = [
    "end", "else", "elif", "elsif", "except", "finally", "rescue", "ensure", "when", "where",
];

/// How deep blocks are split. The limit keeps odd input from using up the stack.
pub(super) const MAX_DEPTH: usize = 8;

/// A function, or a statement outside functions, with the annotations above it.
pub struct Block {
    pub lines: Range<usize>,
    /// Its first line that is not an annotation.
    pub header: usize,
}

/// How many bytes of white space a line starts with.
pub fn indent(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// The identifiers, keywords and numbers of a line.
pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .filter(|word| !word.is_empty())
}

fn is_among(word: &[u8], keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| keyword.as_bytes() == word)
}

/// The part of a line before the first of these bytes.
fn before_any<'a>(line: &'a [u8], ends: &[u8]) -> &'a [u8] {
    let end = line.iter().position(|byte| ends.contains(byte));
    &line[..end.unwrap_or(line.len())]
}

fn is_annotation(line: &[u8]) -> bool {
    matches!(
        line.trim_ascii_start(),
        [b'@' | b'[', ..] | [b'#', b'[', ..]
    )
}

/// Whether a line at a block's own depth goes on with that block.
fn continues(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    let starts_with_punctuation = matches!(
        line,
        [b')' | b']' | b'}' | b'{' | b'.', ..] | [b'<', b'/', ..] | [b'*', b'/', ..]
    );
    starts_with_punctuation
        || words(line)
            .next()
            .is_some_and(|first| line.starts_with(first) && is_among(first, &CONTINUATIONS))
}

/// Whether a header opens a class or the like.
pub fn opens_container(header: &[u8]) -> bool {
    // The keyword may follow a few modifiers, but not a parenthesis or a quote.
    let mut first_words = words(before_any(header, b"(=<\"'")).take(4);
    first_words.any(|word| is_among(word, &CONTAINERS))
}

/// The outermost blocks of `lines[within]`, which has no blank lines.
pub(super) fn outermost(lines: &[&[u8]], within: Range<usize>) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut start = within.start;
    while start < within.end {
        let level = indent(lines[start]);
        let mut header = start;
        let mut end = start + 1;
        while end < within.end {
            if indent(lines[end]) <= level && !continues(lines[end]) {
                // An annotation belongs to what follows it, so the block goes on with a new header.
                if !is_annotation(lines[header]) {
                    break;
                }
                header = end;
            }
            end += 1;
        }
        blocks.push(Block {
            lines: start..end,
            header,
        });
        start = end;
    }
    blocks
}

impl Block {
    /// The block's lines from the first one that is indented under its header.
    pub(super) fn body(&self, lines: &[&[u8]]) -> Option<Range<usize>> {
        let level = indent(lines[self.lines.start]);
        let first = (self.header + 1..self.lines.end).find(|&at| indent(lines[at]) > level)?;
        Some(first..self.lines.end)
    }
}

/// Splits `lines`, of which none is blank, so that each is in exactly one block. The blocks are in
/// order. A class gives a block for its header, and one for each member.
pub fn of(lines: &[&[u8]]) -> Vec<Block> {
    let mut all = Vec::new();
    split(lines, 0..lines.len(), 0, &mut all);
    all
}

fn split(lines: &[&[u8]], within: Range<usize>, depth: usize, all: &mut Vec<Block>) {
    for block in outermost(lines, within) {
        if depth < MAX_DEPTH
            && opens_container(lines[block.header])
            && let Some(body) = block.body(lines)
        {
            all.push(Block {
                lines: block.lines.start..body.start,
                header: block.header,
            });
            split(lines, body, depth + 1, all);
        } else {
            all.push(block);
        }
    }
}

/// The name that a header defines: the last word before its parameters or its value.
pub fn name(header: &[u8]) -> &[u8] {
    let header = header.trim_ascii_start();
    // Go names the receiver first, in parentheses of its own.
    let after_receiver = header
        .strip_prefix(b"func (")
        .and_then(|rest| rest.splitn(2, |byte| *byte == b')').nth(1));
    let signature = before_any(after_receiver.unwrap_or(header), b"(=:{<,\"'");
    words(signature).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(code: &str) -> Vec<String> {
        let lines: Vec<_> = code.lines().map(str::as_bytes).collect();
        let spell = |block: Block| {
            format!(
                "{} {:?}",
                name(lines[block.header]).escape_ascii(),
                block.lines
            )
        };
        of(&lines).into_iter().map(spell).collect()
    }

    #[test]
    fn a_member_is_a_block_with_its_annotations_in_each_style() {
        assert_eq!(
            outline("A = 1\nclass B:\n  @c(\n    1)\n  def d(s):\n    e\n  f = 2"),
            ["A 0..1", "B 1..2", "d 2..6", "f 6..7"]
        );
        assert_eq!(
            outline("class A\n{\n  [B]\n  void C()\n  {\n  }\n}"),
            ["A 0..2", "C 2..7"]
        );
        assert_eq!(
            outline("func (a *A) B(\n\tc,\n) {\n}\nvar d = 1"),
            ["B 0..4", "d 4..5"]
        );
    }
}
