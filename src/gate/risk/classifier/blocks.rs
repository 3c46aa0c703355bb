//! Splits code into its definitions by indentation, which every language has in practice.

use std::ops::Range;

/// What holds definitions, and is too large to be one.
const HOLDERS: [&str; 11] = [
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
/// Deeper holders count as one definition.
const MOST_DEPTH: usize = 8;

fn indent(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .filter(|word| !word.is_empty())
}

fn is_annotation(line: &[u8]) -> bool {
    matches!(
        line.trim_ascii_start(),
        [b'@' | b'[', ..] | [b'#', b'[', ..]
    )
}

/// Whether a line at a definition's own depth goes on with it.
fn continues(line: &[u8]) -> bool {
    const WORDS: [&str; 10] = [
        "end", "else", "elif", "elsif", "except", "finally", "rescue", "ensure", "when", "where",
    ];
    let line = line.trim_ascii_start();
    matches!(
        line,
        [b')' | b']' | b'}' | b'{' | b'.', ..] | [b'<', b'/', ..] | [b'*', b'/', ..]
    ) || words(line).next().is_some_and(|first| {
        line.starts_with(first) && WORDS.iter().any(|word| word.as_bytes() == first)
    })
}

/// A function or a statement outside functions, with the annotations above it.
pub struct Block {
    pub lines: Range<usize>,
    pub header: usize,
}

/// `lines` has no blank ones. Each is in exactly one block, and the blocks are in order.
pub fn of(lines: &[&[u8]]) -> Vec<Block> {
    let mut all = Vec::new();
    split(lines, 0..lines.len(), 0, &mut all);
    all
}

fn split(lines: &[&[u8]], within: Range<usize>, depth: usize, all: &mut Vec<Block>) {
    let mut start = within.start;
    while start < within.end {
        let (level, mut header, mut end) = (indent(lines[start]), start, start + 1);
        while let Some(line) = lines[..within.end].get(end) {
            if indent(line) <= level && !continues(line) {
                match is_annotation(lines[header]) {
                    true => header = end,
                    false => break,
                }
            }
            end += 1;
        }
        let signature = lines[header]
            .split(|byte| b"(=<\"'".contains(byte))
            .next()
            .unwrap_or_default();
        let holds = words(signature)
            .take(4)
            .any(|word| HOLDERS.iter().any(|holder| holder.as_bytes() == word));
        let body = (header + 1..end)
            .find(|&at| indent(lines[at]) > level)
            .filter(|_| holds && depth < MOST_DEPTH);
        all.push(Block {
            lines: start..body.unwrap_or(end),
            header,
        });
        if let Some(body) = body {
            split(lines, body..end, depth + 1, all);
        }
        start = end;
    }
}

/// The name that a header defines: the last word before its parameters or its value.
pub fn name(header: &[u8]) -> &[u8] {
    let header = header.trim_ascii_start();
    // Go names the receiver first.
    let receiver = header
        .strip_prefix(b"func (")
        .and_then(|rest| rest.splitn(2, |byte| *byte == b')').nth(1));
    let before = receiver
        .unwrap_or(header)
        .split(|byte| b"(=:{<,\"'".contains(byte))
        .next()
        .unwrap_or_default();
    words(before).last().unwrap_or_default()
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
