//! Takes the edits of a change back one at a time, to learn whether any test needs them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::Parsed;
use super::outline::{self, Definition};
use super::tokens::{self, Token};

/// How many bytes of reversals are made for a file, since each is a copy that has to be parsed.
const MAX_BYTES: usize = 2_000_000;

/// How many edits are tried in a file of any size.
const MIN_EDITS: usize = 4;

/// How alike two lines must be, from 0 to 1, for one to count as the other's new form.
const LEAST_LIKENESS: f64 = 0.6;

/// A hunk of more lines than this is a rewrite, whose lines have no counterparts.
const MOST_PAIRED_LINES: usize = 12;

/// A file with one edit taken back.
#[derive(Clone, Debug, PartialEq)]
pub struct Reversal {
    /// The line of the new version that stands for the edit, from 0.
    pub line: usize,
    pub text: String,
    /// Whether only one line of a longer edit is taken back.
    pub is_part: bool,
}

/// `after` with each edit that has an effect taken back in turn, in the order of the file.
///
/// Single lines of longer edits come first, since a second change can hide beside the first.
pub fn reversals(path: &str, before: &str, after: &str) -> Vec<Reversal> {
    if before.trim().is_empty() || after.trim().is_empty() {
        return Vec::new();
    }
    let old_code = super::without_inline_tests(path, before);
    let new_code = super::without_inline_tests(path, after);
    let change = Change {
        old: Version::new(path, before, &old_code),
        new: Version::new(path, after, &new_code),
    };
    let wholes = change.edits();
    let mut edits = Vec::new();
    for hunk in wholes.iter().flatten() {
        for line in change.altered_lines(hunk) {
            edits.push((vec![line], true));
        }
    }
    edits.extend(wholes.into_iter().map(|edit| (edit, false)));
    edits.retain(|(edit, _)| edit.iter().any(|hunk| change.alters_existing_code(hunk)));
    edits.truncate((MAX_BYTES / after.len()).max(MIN_EDITS));

    let mut found = Vec::new();
    for (edit, is_part) in edits {
        let text = change.without(&edit);
        let code = super::without_inline_tests(path, &text);
        let parsed = Parsed::new(path, &code);
        // A grammar that cannot read the new version is no judge of this one.
        if change.new.parses && parsed.as_ref().is_some_and(|file| file.error().is_some()) {
            continue;
        }
        // Formatting may move code from one hunk to another, which only the whole file shows.
        let tokens = tokens::of(path, &code, parsed.as_ref());
        if effect(&tokens) != effect(&change.new.tokens) {
            let line = change.line_of(&edit);
            found.push(Reversal {
                line,
                text,
                is_part,
            });
        }
    }
    found
}

/// Those of some tokens that have an effect.
fn effect<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let effective = tokens.iter().filter(|token| token.has_effect);
    effective.copied().collect()
}

/// One version of the file.
struct Version<'a> {
    /// Its lines, each with its line break.
    lines: Vec<&'a str>,
    tokens: Vec<Token<'a>>,
    names: HashSet<&'a str>,
    definitions: Vec<(String, Definition)>,
    parses: bool,
    rejects_unused_names: bool,
}

impl<'a> Version<'a> {
    /// Reads `text`, of which `code` is a copy without inline tests.
    fn new(path: &str, text: &'a str, code: &'a str) -> Self {
        let parsed = Parsed::new(path, code);
        let tokens = tokens::of(path, code, parsed.as_ref());
        Self {
            lines: text.split_inclusive('\n').collect(),
            names: tokens.iter().flat_map(Token::names).collect(),
            tokens,
            definitions: outline::qualified(path, &code.lines().collect::<Vec<_>>()),
            parses: parsed.as_ref().is_some_and(|file| file.error().is_none()),
            rejects_unused_names: parsed.is_some_and(|file| file.semantics.rejects_unused_names),
        }
    }

    fn tokens_on(&self, lines: &Range<usize>) -> &[Token<'a>] {
        let start = self
            .tokens
            .partition_point(|token| token.line < lines.start);
        let end = self.tokens.partition_point(|token| token.line < lines.end);
        &self.tokens[start..end]
    }

    /// The names on some lines that the other version has nowhere.
    fn own_names(&self, lines: &Range<usize>, other: &Version) -> Vec<&'a str> {
        let names = self.tokens_on(lines).iter().flat_map(Token::names);
        names.filter(|name| !other.names.contains(name)).collect()
    }

    /// How many more brackets some lines open than they close.
    fn open_brackets(&self, lines: &Range<usize>) -> isize {
        let tokens = self.tokens_on(lines).iter();
        tokens.map(Token::brackets_opened).sum()
    }

    fn is_in_function(&self, line: usize) -> bool {
        self.definitions
            .iter()
            .any(|(_, definition)| !definition.has_members && definition.lines.contains(&line))
    }

    /// The definitions on some lines that the other version lacks.
    fn own_definitions(&self, lines: &Range<usize>, other: &Version) -> Vec<&Definition> {
        let mut own = Vec::new();
        for (name, definition) in &self.definitions {
            if lines.contains(&definition.header)
                && !other.definitions.iter().any(|(known, _)| known == name)
            {
                own.push(definition);
            }
        }
        own
    }

    /// The effect of some lines, apart from whole definitions that the other version lacks.
    fn shared_effect(&self, lines: &Range<usize>, other: &Version) -> Vec<Token<'a>> {
        let own = self.own_definitions(lines, other);
        let mut tokens = self.tokens_on(lines).to_vec();
        tokens.retain(|token| {
            !own.iter().any(|own| own.lines.contains(&token.line))
                && !self.lists_own_definition(token, other)
        });
        effect(&tokens)
    }

    /// Whether a token only lists a definition that the other version lacks, as an export does.
    fn lists_own_definition(&self, token: &Token, other: &Version) -> bool {
        !other.names.contains(token.text)
            && self
                .definitions
                .iter()
                .any(|(_, own)| own.name == token.text)
            && !self.is_in_function(token.line)
    }
}

/// Some lines of the old version, and those that took their place.
#[derive(Clone)]
struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

/// What ties hunks together.
#[derive(PartialEq, Eq, Hash)]
enum Tie<'a> {
    /// A name that only one version has.
    Name(&'a str),
    /// Code that left one place and came to another.
    Moved(Vec<&'a str>),
}

struct Change<'a> {
    old: Version<'a>,
    new: Version<'a>,
}

impl<'a> Change<'a> {
    fn hunks(&self) -> Vec<Hunk> {
        let deadline = Instant::now() + Duration::from_secs(2);
        let steps = capture_diff_slices_deadline(
            Algorithm::Patience,
            &self.old.lines,
            &self.new.lines,
            Some(deadline),
        );
        // The positions are counted here, since a step gives none for the side that it leaves alone.
        let mut hunks: Vec<Hunk> = Vec::new();
        let mut old_line = 0;
        let mut new_line = 0;
        for step in steps {
            let old = old_line..old_line + step.old_range().len();
            let new = new_line..new_line + step.new_range().len();
            old_line = old.end;
            new_line = new.end;
            if step.tag() != DiffTag::Equal {
                hunks.push(Hunk { old, new });
            }
        }
        hunks
    }

    /// The hunks, in groups that can only be taken back together.
    fn edits(&self) -> Vec<Vec<Hunk>> {
        let hunks = self.hunks();
        // Each hunk points at an earlier one of its group, and the first at itself.
        let mut leaders: Vec<usize> = (0..hunks.len()).collect();
        let mut first_with = HashMap::new();
        let mut open_brackets = 0;
        for (at, hunk) in hunks.iter().enumerate() {
            // A block that is put around old code opens in one hunk, and closes in a later one.
            if open_brackets != 0 && self.new.parses && self.old.parses {
                unite(&mut leaders, at - 1, at);
            }
            open_brackets += self.new.open_brackets(&hunk.new) - self.old.open_brackets(&hunk.old);
            for tie in self.ties(hunk) {
                let first = *first_with.entry(tie).or_insert(at);
                unite(&mut leaders, first, at);
            }
        }
        let mut edits = vec![Vec::new(); hunks.len()];
        for (at, hunk) in hunks.into_iter().enumerate() {
            edits[leader(&leaders, at)].push(hunk);
        }
        edits.retain(|edit| !edit.is_empty());
        edits
    }

    /// The lines of a longer hunk that were altered in place, and that can be taken back alone.
    fn altered_lines(&self, hunk: &Hunk) -> Vec<Hunk> {
        let mut altered = Vec::new();
        if hunk.old.len().max(hunk.new.len()) > MOST_PAIRED_LINES {
            return altered;
        }
        let mut unpaired = hunk.new.clone();
        for old in hunk.old.clone() {
            let likeness = |new: &usize| {
                strsim::normalized_levenshtein(
                    self.old.lines[old].trim(),
                    self.new.lines[*new].trim(),
                )
            };
            let best = unpaired
                .clone()
                .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            let Some(new) = best.filter(|new| likeness(new) >= LEAST_LIKENESS) else {
                continue;
            };
            unpaired.start = new + 1;
            let line = Hunk {
                old: old..old + 1,
                new: new..new + 1,
            };
            if self.stands_alone(&line) && self.has_other_effect(hunk, &line) {
                altered.push(line);
            }
        }
        altered
    }

    /// Whether a line's old form fits among the new lines, in its shape and in its names.
    fn stands_alone(&self, line: &Hunk) -> bool {
        let old_indent = outline::indent(self.old.lines[line.old.start]);
        old_indent == outline::indent(self.new.lines[line.new.start])
            && self.old.open_brackets(&line.old) == self.new.open_brackets(&line.new)
            && self.old.own_names(&line.old, &self.new).is_empty()
    }

    /// Whether a hunk does more than one of its lines does.
    fn has_other_effect(&self, hunk: &Hunk, line: &Hunk) -> bool {
        let above = Hunk {
            old: hunk.old.start..line.old.start,
            new: hunk.new.start..line.new.start,
        };
        let below = Hunk {
            old: line.old.end..hunk.old.end,
            new: line.new.end..hunk.new.end,
        };
        self.alters_existing_code(&above) || self.alters_existing_code(&below)
    }

    fn ties(&self, hunk: &Hunk) -> Vec<Tie<'a>> {
        let removed = effect(self.old.tokens_on(&hunk.old));
        let added = effect(self.new.tokens_on(&hunk.new));
        let mut names = self.old.own_names(&hunk.old, &self.new);
        // A new import can stay, and would otherwise tie all that it imports into one edit.
        if removed != added || self.new.rejects_unused_names {
            names.extend(self.new.own_names(&hunk.new, &self.old));
        }
        let mut ties: Vec<_> = names.into_iter().map(Tie::Name).collect();
        if removed.is_empty() != added.is_empty() {
            let code: Vec<_> = removed
                .iter()
                .chain(&added)
                .map(|token| token.text)
                .collect();
            ties.push(Tie::Moved(code));
        }
        ties
    }

    /// Whether a hunk has an effect, other than to add or remove whole definitions and export them.
    fn alters_existing_code(&self, hunk: &Hunk) -> bool {
        let mut removed = self.old.shared_effect(&hunk.old, &self.new);
        let mut added = self.new.shared_effect(&hunk.new, &self.old);
        let has_definitions = removed != effect(self.old.tokens_on(&hunk.old))
            || added != effect(self.new.tokens_on(&hunk.new));
        if has_definitions {
            // An export leaves its comma behind, and a diff may take the brace that closes one
            // definition for that of its neighbour.
            for tokens in [&mut removed, &mut added] {
                tokens.retain(|token| ![",", "}", "end"].contains(&token.text));
            }
        }
        removed != added
    }

    /// The new version, with the old lines of these hunks.
    fn without(&self, edit: &[Hunk]) -> String {
        let mut lines: Vec<&str> = Vec::new();
        let mut copied = 0;
        for hunk in edit {
            lines.extend(&self.new.lines[copied..hunk.new.start]);
            lines.extend(&self.old.lines[hunk.old.clone()]);
            copied = hunk.new.end;
        }
        lines.extend(&self.new.lines[copied..]);
        let mut text = String::new();
        for line in lines {
            // What was the last line of one version may lack its line break.
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text += line;
        }
        text
    }

    /// The line that stands for an edit. One in a function is best, since tests are mapped to those.
    fn line_of(&self, edit: &[Hunk]) -> usize {
        let mut lines = Vec::new();
        for hunk in edit.iter().filter(|hunk| self.alters_existing_code(hunk)) {
            let added = self.new.tokens_on(&hunk.new).iter();
            let count = lines.len();
            lines.extend(
                added
                    .filter(|token| token.has_effect)
                    .map(|token| token.line),
            );
            if lines.len() == count {
                lines.push(self.line_beside(hunk));
            }
        }
        lines.dedup();
        let in_function = lines.iter().find(|&&line| self.new.is_in_function(line));
        in_function.or(lines.first()).copied().unwrap_or(0)
    }

    /// The line of code next to the place from which a hunk removed lines.
    fn line_beside(&self, hunk: &Hunk) -> usize {
        let tokens = &self.new.tokens;
        let split = tokens.partition_point(|token| token.line < hunk.new.start);
        let previous = tokens[..split].iter().rfind(|token| token.has_effect);
        let next = tokens[split..].iter().find(|token| token.has_effect);
        let (Some(previous), Some(next)) = (previous, next) else {
            return previous.or(next).map_or(0, |token| token.line);
        };
        // After a function's last statement comes only its end, or another function.
        let goes_on = self.new.definitions.iter().all(|(_, definition)| {
            definition.lines.contains(&previous.line) == definition.lines.contains(&next.line)
        });
        if goes_on && !["}", "end"].contains(&next.text) {
            next.line
        } else {
            previous.line
        }
    }
}

/// The first hunk of the group that a hunk is in.
fn leader(leaders: &[usize], mut at: usize) -> usize {
    while leaders[at] != at {
        at = leaders[at];
    }
    at
}

/// Makes one group of the groups that two hunks are in.
fn unite(leaders: &mut [usize], one: usize, other: usize) {
    let one = leader(leaders, one);
    let other = leader(leaders, other);
    leaders[one.max(other)] = one.min(other);
}

#[cfg(test)]
mod tests;
