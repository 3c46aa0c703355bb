//! One version of a changed file, as lines and blocks, with the lines that the change edits.

use std::collections::{BTreeMap, HashSet};

use super::blocks::{self, Block};
use super::sensitive::{CodeLine, Hints, Passage, Signal};
use crate::text;

/// A block of more lines than this is read only around its edits.
const LONG_BLOCK: usize = 40;
/// How many lines before and after those edits are read.
const CONTEXT: usize = 5;

/// The file before or after the change.
pub struct Version<'a> {
    pub lines: Vec<CodeLine<'a>>,
    pub blocks: Vec<Block>,
    /// For each line, whether it was removed, added or moved.
    pub is_edited: Vec<bool>,
}

/// The text of each line.
pub fn texts<'a>(lines: &[CodeLine<'a>]) -> Vec<&'a [u8]> {
    lines.iter().map(|line| line.text).collect()
}

impl<'a> Version<'a> {
    /// Reads `code`, in which no line counts as edited yet.
    pub fn of(code: &'a [u8]) -> Self {
        let lines = CodeLine::all(code);
        Self {
            is_edited: vec![false; lines.len()],
            blocks: blocks::of(&texts(&lines)),
            lines,
        }
    }

    /// The blocks that have an edited line.
    pub fn touched(&self) -> impl Iterator<Item = &Block> {
        self.blocks
            .iter()
            .filter(|block| self.is_edited[block.lines.clone()].contains(&true))
    }

    /// The name that a block defines.
    pub fn name(&self, block: &Block) -> &'a [u8] {
        blocks::name(self.lines[block.header].text)
    }

    fn names(&self) -> HashSet<&'a [u8]> {
        self.blocks.iter().map(|block| self.name(block)).collect()
    }

    /// The lines that the change removes, adds or moves.
    pub fn edited(&self) -> Vec<&CodeLine<'a>> {
        let lines = self.lines.iter().zip(&self.is_edited);
        let edited = lines.filter(|(_, is_edited)| **is_edited);
        edited.map(|(line, _)| line).collect()
    }

    /// The edited lines of the definitions that `other` has too.
    pub fn edited_in_common_with(&self, other: &Self) -> Vec<&CodeLine<'a>> {
        let names = other.names();
        self.touched()
            .filter(|block| names.contains(self.name(block)))
            .flat_map(|block| block.lines.clone())
            .filter(|&at| self.is_edited[at])
            .map(|at| &self.lines[at])
            .collect()
    }

    /// Keeps the words on these lines from showing a topic, except where the lines are edited.
    pub fn pass_over(&mut self, lines: &[usize]) {
        for &at in lines {
            if !self.is_edited[at] {
                self.lines[at].forget_terms();
            }
        }
    }

    /// A block's lines. Of a long block, such as a template, only those around its edits are given.
    fn near_edits(&self, block: &Block) -> Passage<'_> {
        let mut range = block.lines.clone();
        let mut edited = block.lines.clone().filter(|&at| self.is_edited[at]);
        if range.len() > LONG_BLOCK
            && let Some(first) = edited.next()
        {
            let last = edited.next_back().unwrap_or(first);
            range.start = range.start.max(first.saturating_sub(CONTEXT));
            range.end = range.end.min(last + 1 + CONTEXT);
        }
        Passage(&self.lines[range])
    }

    /// The phrase of an access check on the line after an edited `if`.
    pub fn refusal_after_edit(&self) -> Option<&'static str> {
        let pairs = self.lines.windows(2).zip(&self.is_edited);
        pairs
            .filter(|(pair, is_edited)| **is_edited && pair[0].is_condition())
            .find_map(|(pair, _)| pair[1].phrase_of(Signal::Check))
    }

    /// How many edited lines name each secret.
    pub fn edited_secrets(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for line in self.edited() {
            if !line.is_import()
                && let Some(phrase) = line.phrase_of(Signal::Secret)
            {
                *counts.entry(phrase).or_default() += 1;
            }
        }
        counts
    }

    /// Why a touched definition is sensitive, if one is.
    pub fn sensitive_definition(&self, path: &Hints, is_file_sensitive: bool) -> Option<String> {
        for block in self.touched() {
            if let Some(reason) = self.sensitive_block(block, path, is_file_sensitive) {
                return Some(reason);
            }
        }
        // A cost factor or a helper says nothing by itself, and the code that uses it does.
        self.sensitive_block(self.marked_user()?, path, is_file_sensitive)
    }

    fn sensitive_block(
        &self,
        block: &Block,
        path: &Hints,
        is_file_sensitive: bool,
    ) -> Option<String> {
        if let Some(reason) = Passage(&self.lines[block.lines.clone()]).marked() {
            return Some(reason);
        }
        // An import defines nothing, whatever it is called.
        let name = if self.lines[block.header].is_import() {
            Hints::of("")
        } else {
            Hints::of(&text::decode(self.name(block)))
        };
        self.near_edits(block)
            .sensitive_definition(&name, path, is_file_sensitive)
    }

    /// The first block that names a touched definition on a line with a topic's mark.
    fn marked_user(&self) -> Option<&Block> {
        // A very short name would match by chance.
        let touched: HashSet<_> = self
            .touched()
            .map(|block| self.name(block))
            .filter(|name| name.len() > 3)
            .collect();
        self.blocks.iter().find(|block| {
            self.lines[block.lines.clone()].iter().any(|line| {
                line.is_mark() && blocks::words(line.text).any(|word| touched.contains(word))
            })
        })
    }
}
