//! Pairs the old and the new version of each definition that a change touches.

use std::collections::{BTreeMap, BTreeSet};

use super::access;
use super::blocks::{self, Block};
use super::callees::Callees;
use super::comparison::Comparison;
use super::excerpt::clauses_of;
use super::version::Version;
use crate::lang::clauses::{Clause, ClauseKind, Scope};
use crate::{lang, text};

/// A branch of more lines than this does more than turn people away.
const LONGEST_GUARD: usize = 8;

/// Before the change, or after it.
#[derive(Clone, Copy)]
pub enum Side {
    Old,
    New,
}

/// What tells a definition from the others in its file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    name: &'a [u8],
    /// The path in `app.get("/path", …)`, since all such routes have one name.
    route: &'a [u8],
}

fn key<'a>(version: &Version<'a>, block: &Block) -> Key<'a> {
    let header = version.lines[block.header].text;
    let mut pieces = header.split(|byte| matches!(byte, b'"' | b'\''));
    let route = pieces.nth(1).filter(|quoted| quoted.starts_with(b"/"));
    Key {
        name: version.name(block),
        route: route.unwrap_or_default(),
    }
}

/// The clauses of one touched definition. A side that lacks the definition is `None`.
#[derive(Default)]
struct Definition {
    old: Option<Vec<Clause>>,
    new: Option<Vec<Clause>>,
    /// Whether it is inside a class or the like.
    is_member: bool,
    /// Whether it is a function, which does nothing until it is called.
    is_function: bool,
}

impl Definition {
    fn clauses(&self, side: Side) -> Vec<&Clause> {
        let clauses = match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        };
        clauses.iter().flatten().collect()
    }

    /// The clauses of one side, which from now on has the definition.
    fn clauses_mut(&mut self, side: Side) -> &mut Vec<Clause> {
        let clauses = match side {
            Side::Old => &mut self.old,
            Side::New => &mut self.new,
        };
        clauses.get_or_insert_default()
    }

    fn is_new_function(&self) -> bool {
        self.is_function && self.old.is_none()
    }

    /// Whether deleting this definition takes no protection from other code. An inherited method may
    /// take a method's place, and a function that checks access may be a framework's hook.
    fn guards_only_itself(&self, name: &str) -> bool {
        self.is_function
            && !self.is_member
            && !access::checks_access(name, &self.clauses(Side::Old))
    }
}

/// The definitions that a change touches, on both sides.
pub struct StructuralChange<'a> {
    definitions: BTreeMap<Key<'a>, Definition>,
}

impl<'a> StructuralChange<'a> {
    /// `None` if the language has no grammar.
    pub fn new(path: &str, old: &Version<'a>, new: &Version<'a>) -> Option<Self> {
        lang::of(path)?;
        let mut touched = BTreeSet::new();
        for version in [old, new] {
            touched.extend(version.touched().map(|block| key(version, block)));
        }
        let mut definitions = BTreeMap::<Key, Definition>::new();
        for (version, side) in [(old, Side::Old), (new, Side::New)] {
            let is_touched = |block: &Block| touched.contains(&key(version, block));
            for block in version.blocks.iter().filter(|block| is_touched(block)) {
                let definition = definitions.entry(key(version, block)).or_default();
                // A definition is there even if it has no clauses.
                definition.clauses_mut(side);
                definition.is_member |= blocks::indent(version.lines[block.header].text) > 0;
            }
            for (block, clause) in clauses_of(path, version, is_touched)? {
                let definition = definitions.entry(key(version, block)).or_default();
                definition.is_function |= clause.scope == Scope::Function;
                definition.clauses_mut(side).push(clause);
            }
        }
        Some(Self { definitions })
    }

    /// The lines of one side's decorators, and of its branches that turn people away.
    pub fn guard_lines(&self, side: Side) -> Vec<usize> {
        let mut lines = Vec::new();
        for definition in self.definitions.values() {
            let clauses = definition.clauses(side);
            let mut guards = access::guards(&clauses);
            guards.retain(|guard| access::turns_away(guard) && guard.lines.len() <= LONGEST_GUARD);
            guards.extend(clauses.iter().filter(|it| it.scope == Scope::Decorator));
            lines.extend(guards.iter().flat_map(|guard| guard.lines.clone()));
        }
        lines
    }

    /// What the change does to who may do what, if anything.
    pub fn changed_access(&self, callees: &Callees) -> Option<String> {
        let may_be_renamed = self.definitions.values().any(Definition::is_new_function);
        // The definitions that only one side has. All that went is held against all that came.
        let mut unpaired = Comparison::default();
        for (key, definition) in &self.definitions {
            let name = text::decode(key.name);
            let comparison = match (&definition.old, &definition.new) {
                (Some(old), Some(new)) => self.comparison(old, new),
                // A statement in a class, such as `before_action`, acts on the code that is there.
                (None, Some(new)) if definition.is_member && !definition.is_function => {
                    self.comparison(&[], new)
                }
                (Some(old), None) if may_be_renamed || !definition.guards_only_itself(&name) => {
                    unpaired.old.extend(old);
                    continue;
                }
                (None, Some(new)) => {
                    unpaired.new.extend(new);
                    continue;
                }
                _ => continue,
            };
            let reason = comparison
                .loss(callees)
                .or_else(|| comparison.gain(callees))
                .or_else(|| comparison.changed_predicate(&name));
            if reason.is_some() {
                return reason;
            }
        }
        unpaired.loss(callees)
    }

    /// Compares two versions of a definition. What was moved into a new helper still belongs to it.
    fn comparison<'c>(&'c self, old: &'c [Clause], new: &'c [Clause]) -> Comparison<'c> {
        let mut comparison = Comparison {
            old: old.iter().collect(),
            new: Vec::new(),
        };
        for clause in new {
            match self.new_helper(clause) {
                Some(helper) => comparison.new.extend(helper),
                None => comparison.new.push(clause),
            }
        }
        comparison
    }

    /// The clauses of the function that `clause` calls, if this change adds that function.
    fn new_helper(&self, clause: &Clause) -> Option<&[Clause]> {
        let ClauseKind::Call(call) = &clause.kind else {
            return None;
        };
        let name = call.name.trim_end_matches(['?', '!']).as_bytes();
        let (_, helper) = self.definitions.iter().find(|(key, _)| key.name == name)?;
        if !helper.is_new_function() {
            return None;
        }
        helper.new.as_deref()
    }
}
