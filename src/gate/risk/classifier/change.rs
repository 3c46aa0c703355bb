//! Rates what a change does to a file that its path does not settle.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::blocks::{self, Block};
use super::sensitive::{Hints, Line, Reading, Signal};

/// After this the comparison is coarser, so that more counts as touched.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// In lines.
const LONG: usize = 40;
const NEAR: usize = 5;

/// The file before or after the change.
struct Side<'a> {
    lines: Vec<Line<'a>>,
    blocks: Vec<Block>,
    /// For each line, whether it was removed, added or moved.
    is_edited: Vec<bool>,
}

impl<'a> Side<'a> {
    fn of(code: &'a [u8]) -> Self {
        let lines = Line::all(code);
        let blocks = blocks::of(&lines.iter().map(|line| line.text).collect::<Vec<_>>());
        Self {
            is_edited: vec![false; lines.len()],
            lines,
            blocks,
        }
    }

    fn touched(&self) -> impl Iterator<Item = &Block> {
        self.blocks
            .iter()
            .filter(|block| self.is_edited[block.lines.clone()].contains(&true))
    }

    fn name(&self, block: &Block) -> &'a [u8] {
        blocks::name(self.lines[block.header].text)
    }

    /// Of a long block, such as a whole template, only the stretch around its edits.
    fn near_edits(&self, block: &Block) -> Reading<'_> {
        let mut edited = block.lines.clone().filter(|&at| self.is_edited[at]);
        match edited.next().filter(|_| block.lines.len() > LONG) {
            Some(first) => {
                let end = edited.next_back().unwrap_or(first) + 1 + NEAR;
                Reading(
                    &self.lines[first.saturating_sub(NEAR).max(block.lines.start)
                        ..end.min(block.lines.end)],
                )
            }
            None => Reading(&self.lines[block.lines.clone()]),
        }
    }

    /// The check on the line after an edited `if`.
    fn refusal_after_edit(&self) -> Option<&'static str> {
        let pairs = self.lines.windows(2).zip(&self.is_edited);
        pairs
            .filter(|(pair, is_edited)| **is_edited && pair[0].is_condition())
            .find_map(|(pair, _)| pair[1].has(Signal::Check))
    }

    /// The edited lines of the touched blocks that are `wanted`.
    fn edited(&self, wanted: impl Fn(&Block) -> bool) -> impl Iterator<Item = &Line<'a>> {
        let numbers = self
            .touched()
            .filter(move |block| wanted(block))
            .flat_map(|block| block.lines.clone());
        numbers
            .filter(|&at| self.is_edited[at])
            .map(|at| &self.lines[at])
    }
}

pub struct Change<'a> {
    sides: [Side<'a>; 2],
    /// The file is neither added nor deleted.
    is_edit: bool,
}

impl<'a> Change<'a> {
    pub fn new(contents: [Option<&'a [u8]>; 2]) -> Self {
        let mut sides = contents.map(|code| Side::of(code.unwrap_or_default()));
        let [old, new] = sides
            .each_ref()
            .map(|side| side.lines.iter().map(|line| line.text).collect::<Vec<_>>());
        let deadline = Some(Instant::now() + DIFF_TIME);
        for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
            if let (DiffTag::Delete | DiffTag::Insert | DiffTag::Replace, old, new) =
                op.as_tag_tuple()
            {
                sides[0].is_edited[old].fill(true);
                sides[1].is_edited[new].fill(true);
            }
        }
        Self {
            sides,
            is_edit: contents.iter().all(Option::is_some),
        }
    }

    /// A phrase on an edited line that the other side does not have elsewhere.
    fn only_in(
        &self,
        side: usize,
        signal: Signal,
        wanted: impl Fn(&Block) -> bool,
    ) -> Option<&'static str> {
        let mut theirs = HashMap::<_, usize>::new();
        for line in self.sides[1 - side]
            .edited(|_| true)
            .filter(|line| line.has(signal).is_some())
        {
            *theirs.entry(line.text.trim_ascii()).or_default() += 1;
        }
        self.sides[side]
            .edited(wanted)
            .filter(|line| !line.is_import())
            .find_map(|line| {
                let phrase = line.has(signal)?;
                match theirs
                    .get_mut(line.text.trim_ascii())
                    .filter(|count| **count > 0)
                {
                    Some(count) => *count -= 1,
                    None => return Some(phrase),
                }
                None
            })
    }

    /// Code that only uses an access check is ordinary, until a change touches the check.
    pub fn of_guards(&self) -> Option<String> {
        let [old, new] = self.is_edit.then_some(&self.sides)?;
        let known: HashSet<_> = old.blocks.iter().map(|block| old.name(block)).collect();
        let say = |what: &str, phrase: Option<&str>| Some(format!("{what} (`{}`)", phrase?));
        say(
            "an access check is removed or changed",
            self.only_in(0, Signal::Check, |_| true),
        )
        .or_else(|| {
            say(
                "an exemption from a check is added",
                self.only_in(1, Signal::Exemption, |_| true),
            )
        })
        .or_else(|| {
            say(
                "an access check is added",
                self.only_in(1, Signal::Check, |block| known.contains(new.name(block))),
            )
        })
        .or_else(|| {
            say(
                "the condition of a refusal is changed",
                old.refusal_after_edit(),
            )
        })
        .or_else(|| say("a condition on the owner is lost", self.lost_owner()))
    }

    /// The definitions that stay have fewer lines that tie their data to a user.
    fn lost_owner(&self) -> Option<&'static str> {
        let [old, new] = &self.sides;
        let kept: HashSet<_> = new.blocks.iter().map(|block| new.name(block)).collect();
        let lost: Vec<_> = old
            .edited(|block| kept.contains(old.name(block)))
            .filter_map(Line::owner)
            .collect();
        lost.first()
            .copied()
            .filter(|_| lost.len() > new.edited(|_| true).filter_map(Line::owner).count())
    }

    /// One that the edited lines of a side name more often than those of the other.
    fn secret(&self) -> Option<&'static str> {
        let [old, new] = self.sides.each_ref().map(|side| {
            let mut named: Vec<_> = side
                .edited(|_| true)
                .filter(|line| !line.is_import())
                .filter_map(|line| line.has(Signal::Secret))
                .collect();
            named.sort_unstable();
            named
        });
        let count = |named: &[_], phrase| {
            named.partition_point(|own| *own <= phrase) - named.partition_point(|own| *own < phrase)
        };
        old.iter()
            .chain(&new)
            .copied()
            .find(|phrase| count(&old, *phrase) != count(&new, *phrase))
    }

    pub fn of_code(&self, hints: &Hints) -> Option<String> {
        let whole = self
            .sides
            .iter()
            .find_map(|side| Reading(&side.lines).sensitive(hints));
        if !self.is_edit {
            return whole;
        }
        let on_line = (0..2)
            .find_map(|side| self.only_in(side, Signal::Defence, |_| true))
            .or_else(|| self.secret());
        let on_line = on_line.map(|phrase| {
            format!("a security setting or a secret (a changed line has `{phrase}`)")
        });
        on_line.or_else(|| {
            self.sides
                .iter()
                .find_map(|side| sensitive_definition(side, hints, whole.is_some()))
        })
    }
}

fn sensitive_definition(side: &Side, hints: &Hints, is_file_sensitive: bool) -> Option<String> {
    let reason = |block: &Block| {
        let header = &side.lines[block.header];
        let name = if header.is_import() {
            "".into()
        } else {
            String::from_utf8_lossy(side.name(block))
        };
        let marked = Reading(&side.lines[block.lines.clone()]).marked();
        marked.or_else(|| {
            side.near_edits(block)
                .sensitive_definition(&Hints::of(&name), hints, is_file_sensitive)
        })
    };
    side.touched().find_map(reason).or_else(|| {
        // A cost factor or a helper says nothing by itself, and the code that uses it does.
        let touched: HashSet<_> = side
            .touched()
            .map(|block| side.name(block))
            .filter(|name| name.len() > 3)
            .collect();
        let uses = |line: &Line| {
            line.is_mark() && blocks::words(line.text).any(|word| touched.contains(word))
        };
        let user = side
            .blocks
            .iter()
            .find(|block| side.lines[block.lines.clone()].iter().any(uses))?;
        reason(user)
    })
}
