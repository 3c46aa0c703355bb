//! Rates what a change does to a file that its path does not settle.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::blocks::{self, Block};
use super::sensitive::{CodeLine, Hints, Passage, Signal};
use crate::text;

/// How long a diff may take. After that the comparison is coarser, so more counts as touched.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// A block of more lines than this is read only around its edits.
const LONG_BLOCK: usize = 40;
/// How many lines before and after those edits are read.
const CONTEXT: usize = 5;

/// The file before or after the change.
struct Version<'a> {
    lines: Vec<CodeLine<'a>>,
    blocks: Vec<Block>,
    /// For each line, whether it was removed, added or moved.
    is_edited: Vec<bool>,
}

fn texts<'a>(lines: &[CodeLine<'a>]) -> Vec<&'a [u8]> {
    lines.iter().map(|line| line.text).collect()
}

impl<'a> Version<'a> {
    fn of(code: &'a [u8]) -> Self {
        let lines = CodeLine::all(code);
        Self {
            is_edited: vec![false; lines.len()],
            blocks: blocks::of(&texts(&lines)),
            lines,
        }
    }

    /// The blocks that have an edited line.
    fn touched(&self) -> impl Iterator<Item = &Block> {
        self.blocks
            .iter()
            .filter(|block| self.is_edited[block.lines.clone()].contains(&true))
    }

    fn name(&self, block: &Block) -> &'a [u8] {
        blocks::name(self.lines[block.header].text)
    }

    fn names(&self) -> HashSet<&'a [u8]> {
        self.blocks.iter().map(|block| self.name(block)).collect()
    }

    fn edited(&self) -> Vec<&CodeLine<'a>> {
        let lines = self.lines.iter().zip(&self.is_edited);
        let edited = lines.filter(|(_, is_edited)| **is_edited);
        edited.map(|(line, _)| line).collect()
    }

    /// The edited lines of the definitions that `other` has too.
    fn edited_in_common_with(&self, other: &Self) -> Vec<&CodeLine<'a>> {
        let names = other.names();
        self.touched()
            .filter(|block| names.contains(self.name(block)))
            .flat_map(|block| block.lines.clone())
            .filter(|&at| self.is_edited[at])
            .map(|at| &self.lines[at])
            .collect()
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
    fn refusal_after_edit(&self) -> Option<&'static str> {
        let pairs = self.lines.windows(2).zip(&self.is_edited);
        pairs
            .filter(|(pair, is_edited)| **is_edited && pair[0].is_condition())
            .find_map(|(pair, _)| pair[1].phrase_of(Signal::Check))
    }

    /// How many edited lines name each secret.
    fn edited_secrets(&self) -> BTreeMap<&'static str, usize> {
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
    fn sensitive_definition(&self, path: &Hints, is_file_sensitive: bool) -> Option<String> {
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

/// The phrase with `signal` on one of `lines` that `other` does not have among its own edited
/// lines. A line that only moved is on both sides, and so changes nothing.
fn unmatched(lines: &[&CodeLine], other: &Version, signal: Signal) -> Option<&'static str> {
    let mut theirs = HashMap::<&[u8], usize>::new();
    for line in other.edited() {
        if line.phrase_of(signal).is_some() {
            *theirs.entry(line.text.trim_ascii()).or_default() += 1;
        }
    }
    for line in lines.iter().filter(|line| !line.is_import()) {
        let Some(phrase) = line.phrase_of(signal) else {
            continue;
        };
        match theirs.get_mut(line.text.trim_ascii()) {
            Some(count) if *count > 0 => *count -= 1,
            _ => return Some(phrase),
        }
    }
    None
}

/// The two versions of a file, compared line by line.
pub struct CodeChange<'a> {
    old: Version<'a>,
    new: Version<'a>,
    /// Whether the file is neither added nor deleted.
    is_edit: bool,
}

impl<'a> CodeChange<'a> {
    pub fn new(before: Option<&'a [u8]>, after: Option<&'a [u8]>) -> Self {
        let mut old = Version::of(before.unwrap_or_default());
        let mut new = Version::of(after.unwrap_or_default());
        let operations = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &texts(&old.lines),
            &texts(&new.lines),
            Some(Instant::now() + DIFF_TIME),
        );
        for operation in operations {
            if operation.tag() != DiffTag::Equal {
                old.is_edited[operation.old_range()].fill(true);
                new.is_edited[operation.new_range()].fill(true);
            }
        }
        Self {
            old,
            new,
            is_edit: before.is_some() && after.is_some(),
        }
    }

    fn removed(&self, signal: Signal) -> Option<&'static str> {
        unmatched(&self.old.edited(), &self.new, signal)
    }

    fn added(&self, signal: Signal) -> Option<&'static str> {
        unmatched(&self.new.edited(), &self.old, signal)
    }

    /// What the change does to an access check, if anything. Code that only uses such a check is
    /// ordinary, until a change touches the check.
    pub fn touched_guard(&self) -> Option<String> {
        // A file that is added or deleted is judged as a whole, by `sensitive_code`.
        if !self.is_edit {
            return None;
        }
        let (what, phrase) = if let Some(phrase) = self.removed(Signal::Check) {
            ("an access check is removed or changed", phrase)
        } else if let Some(phrase) = self.added(Signal::Exemption) {
            ("an exemption from a check is added", phrase)
        } else if let Some(phrase) = self.check_added_to_old_code() {
            ("an access check is added", phrase)
        } else if let Some(phrase) = self.old.refusal_after_edit() {
            ("the condition of a refusal is changed", phrase)
        } else {
            ("a condition on the owner is lost", self.lost_owner()?)
        };
        Some(format!("{what} (`{phrase}`)"))
    }

    /// The phrase of an access check that is added to an existing definition. A new definition that
    /// brings its own check changes nobody's access.
    fn check_added_to_old_code(&self) -> Option<&'static str> {
        let lines = self.new.edited_in_common_with(&self.old);
        unmatched(&lines, &self.old, Signal::Check)
    }

    /// The phrase, if the definitions that stay have fewer lines that tie their data to a user.
    fn lost_owner(&self) -> Option<&'static str> {
        let removed = self.old.edited_in_common_with(&self.new);
        let lost: Vec<_> = removed.into_iter().filter_map(CodeLine::owner).collect();
        let gained = self.new.edited().into_iter().filter_map(CodeLine::owner);
        (lost.len() > gained.count()).then(|| lost[0])
    }

    /// A secret that the edited lines of one version name more often than those of the other.
    fn changed_secret(&self) -> Option<&'static str> {
        let old = self.old.edited_secrets();
        let new = self.new.edited_secrets();
        let mut phrases = old.keys().chain(new.keys()).copied();
        phrases.find(|phrase| old.get(phrase) != new.get(phrase))
    }

    /// Why the changed code is sensitive, if it is. `path` holds what the file's path hints at.
    pub fn sensitive_code(&self, path: &Hints) -> Option<String> {
        let whole_file = Passage(&self.old.lines)
            .sensitive(path)
            .or_else(|| Passage(&self.new.lines).sensitive(path));
        if !self.is_edit {
            return whole_file;
        }
        let on_a_line = self
            .removed(Signal::Defence)
            .or_else(|| self.added(Signal::Defence))
            .or_else(|| self.changed_secret());
        if let Some(phrase) = on_a_line {
            return Some(format!(
                "a security setting or a secret (a changed line has `{phrase}`)"
            ));
        }
        // An edit is judged by the definitions that it touches, and the rest only lowers the bar.
        let is_file_sensitive = whole_file.is_some();
        // Both versions are read, since an edit may remove the very words that made a definition
        // sensitive.
        self.old
            .sensitive_definition(path, is_file_sensitive)
            .or_else(|| self.new.sensitive_definition(path, is_file_sensitive))
    }
}
