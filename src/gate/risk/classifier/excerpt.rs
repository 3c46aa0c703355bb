//! Parses some of a file's definitions into clauses, without the cost of parsing the others.

use super::blocks::{self, Block};
use super::version::Version;
use crate::lang::Parsed;
use crate::lang::clauses::Clause;
use crate::text;

/// More code than this is generated, and is left to the rules that read words.
pub const MOST_BYTES_PARSED: usize = 1 << 19;

/// The clauses of the `wanted` blocks, each with its block. Their lines are places in
/// `version.lines`. `None` if the language has no grammar.
pub fn clauses_of<'v>(
    path: &str,
    version: &'v Version,
    wanted: impl Fn(&Block) -> bool,
) -> Option<Vec<(&'v Block, Clause)>> {
    // Parsing is slow, so the other definitions are left out, and only the classes around them stay.
    let mut rows = Vec::new();
    for block in &version.blocks {
        let level = blocks::indent(version.lines[block.lines.start].text);
        let is_kept = wanted(block) || blocks::opens_container(version.lines[block.header].text);
        for at in block.lines.clone() {
            if is_kept || blocks::indent(version.lines[at].text) < level {
                rows.push(at);
            }
        }
    }
    let mut excerpt = parse_rows(path, version, &rows)?;
    // Indentation can mislead, as in a long string, and then only the whole file will do.
    if excerpt.has_error && rows.len() < version.lines.len() {
        let all: Vec<_> = (0..version.lines.len()).collect();
        excerpt = parse_rows(path, version, &all).unwrap_or(excerpt);
    }
    let mut found = Vec::new();
    for clause in excerpt.clauses {
        let blocks = &version.blocks;
        let index = blocks.partition_point(|block| block.lines.end <= clause.lines.start);
        if let Some(block) = blocks.get(index).filter(|block| wanted(block)) {
            found.push((block, clause));
        }
    }
    Some(found)
}

/// What some lines of a file hold.
struct Excerpt {
    clauses: Vec<Clause>,
    has_error: bool,
}

/// Parses these lines as if they were the whole file.
fn parse_rows(path: &str, version: &Version, rows: &[usize]) -> Option<Excerpt> {
    let mut code = String::new();
    for &at in rows {
        code += &text::decode(version.lines[at].text);
        code.push('\n');
    }
    if code.len() > MOST_BYTES_PARSED {
        return None;
    }
    let parsed = Parsed::new(path, &code)?;
    let mut clauses = parsed.clauses();
    for clause in &mut clauses {
        let first = rows.get(clause.lines.start).or(rows.last())?;
        let last = rows.get(clause.lines.end - 1).or(rows.last())?;
        clause.lines = *first..last + 1;
    }
    Some(Excerpt {
        clauses,
        has_error: parsed.error().is_some(),
    })
}
